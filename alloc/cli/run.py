"""alloc run"""

import click

from alloc.cli import options
from alloc.judge.allocate import ALLOCATORS, allocate
from alloc.judge.allocation import Allocation
from alloc.judge.inputs import Input, read_input
from alloc.judge.records import Record, allocation_record, reason_record
from alloc.oracle.clock import Deadline
from alloc.oracle.whole.reasons import Reason, find_reason
from alloc.render.drawing import PICTURES, Drawing, drawn
from alloc.render.intervals import intervals_data
from alloc.render.reports import allocation_parts
from alloc.render.steps import steps_data, steps_parts
from alloc.task import Subject
from alloc.teach.listing import Listing
from alloc.teach.steps import Steps
from dataflow import formats
from dataflow.cli import common
from dataflow.errors import UnsupportedError
from dataflow.ir.machine import Machine
from dataflow.render.document import Part
from dataflow.text import write_text


@click.command(
    epilog=common.example(
        "alloc run prog.tac -k 3 --method exact -o allocated.tac",
        "alloc run prog.tac -k 3 --method irc --steps",
        "alloc run prog.tac -k 3 --picture intervals --format svg > intervals.svg",
        "alloc run prog.tac -k 3 --format html > lecture.html",
    )
)
@click.argument("file")
@options.registers_option
@options.machine_option
@common.choice("--method", tuple(ALLOCATORS), "The allocator; exact and exact-split are the oracles.")
@options.profiled_cost_options
@options.spill_choice_option
@click.option("--coalesce", is_flag=True, help="With exact: the fewest moves among the cheapest spills.")
@click.option("--check/--no-check", default=True, show_default=True, help="Put the result through the checker.")
@common.steps_option
@click.option(
    "--picture",
    type=click.Choice(PICTURES),
    help="What dot and svg draw (by default the graph); a table gains it.",
)
@click.option("--certificate", metavar="OUT", help="With exact-split: save the bound's proof, for `alloc recheck`.")
@click.option("--lp", metavar="OUT", help="With exact-split: save the model as an LP file, for any solver.")
@options.timeout_option
@common.output_option
@common.function_option
@options.from_option
@common.format_option(*common.TABLES, *common.PICTURES, "html")
def run(
    file: str,
    registers: int | None,
    machine: Machine | None,
    method: str,
    cost: str | None,
    count: str,
    arguments: str,
    words: str,
    spill_choice: str,
    coalesce: bool,
    check: bool,
    steps: bool,
    picture: str | None,
    certificate: str | None,
    lp: str | None,
    timeout: float,
    output: str | None,
    function_name: str | None,
    input_format: str | None,
    format: str,
) -> None:
    """Allocate the registers of a program or an interference graph."""
    if steps and format in common.PICTURES:
        raise click.UsageError(f"--steps gives tables or html, so not --format {format}")
    if picture and format == "html":
        raise click.UsageError("the page draws what the method works on, so it takes no --picture")
    if (certificate or lp) and method != "exact-split":
        raise click.UsageError(f"{'--certificate' if certificate else '--lp'} goes with --method exact-split")
    given = read_input(file, input_format, machine)
    subjects = given.select(function_name)
    options.warn_about(subjects, format)
    if output:
        _check_writable(given)
    model = options.cost_model(cost, count, arguments, words)(given)

    def solve(subject: Subject) -> Allocation:
        return allocate(
            subject,
            registers,
            method,
            cost=model,
            spill_choice=spill_choice,
            coalesce=coalesce,
            timeout=timeout,
            check=check,
            trace=steps or format == "html",
            machine=machine,
        )

    def explain(allocation: Allocation, deadline: Deadline) -> Reason | None:
        task = allocation.task
        if allocation.splits or len(allocation.spilled) == (len(task.code.in_memory) if task.has_code else 0):
            return None
        return find_reason(task, allocation.registers, deadline if method == "exact" else None)

    results, interrupted = options.until_interrupted(subjects, timeout, solve, explain)
    if output and given.program and len(results) == len(subjects):
        formats.write(given.program.replacing(a.function for a, _ in results if a.function), output)
    if certificate and results:
        _certify([allocation for allocation, _ in results], certificate)
    if lp and results:
        from alloc.oracle.certificate import lp_text

        write_text(lp, lp_text(allocation.task for allocation, _ in results))

    def data(allocation: Allocation, reason: Reason | None) -> Record:
        return (
            allocation_record(allocation)
            | reason_record(reason)
            | (steps_data(Steps(allocation)) if steps else {})
            | (intervals_data(Listing(allocation.task)) if picture == "intervals" else {})
        )

    def parts(allocation: Allocation, reason: Reason | None) -> list[Part]:
        return [
            *(Drawing(picture, allocation.task, allocation).parts() if picture else []),
            *(steps_parts(Steps(allocation)) if steps else []),
            *allocation_parts(allocation, reason, code=not output),
        ]

    if format in common.TABLES:
        common.report(
            format,
            lambda: [data(*result) for result in results],
            lambda: [p for r in results for p in parts(*r)],
        )
    elif format == "html" and results:
        from alloc.render.report import page_of

        common.write(page_of([allocation for allocation, _ in results], 0 if interrupted else timeout))
    elif results:
        common.write(drawn([Drawing(picture or "graph", a.task, a) for a, _ in results], format))
    if interrupted:
        raise SystemExit(common.INTERRUPTED)
    if given.leaves_out(function_name):
        raise SystemExit(common.BAD_INPUT)


def _certify(allocations: list[Allocation], path: str) -> None:
    from alloc.oracle.certificate import certificate_text, claim_of

    claims = [claim_of(allocation.task, allocation.evidence) for allocation in allocations]
    write_text(path, certificate_text(claims))
    for allocation, claim in zip(allocations, claims):
        if claim["lower_bound"] != allocation.bound:
            bounds = f"{claim['lower_bound']} for {allocation.name}; the bound of {allocation.bound}"
            common.warn(f"The certificate proves {bounds} rests on {allocation.proof}.")


def _check_writable(given: Input) -> None:
    if given.program is None:
        raise UnsupportedError("a graph has no program to write; --format json gives the assignment", given.file)
    if any(function.traits.ssa for function in given.program):
        raise UnsupportedError("an allocated function cannot be written as LLVM IR, which has no registers", given.file)
