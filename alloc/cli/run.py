"""alloc run"""

import click

from alloc.audit.allocate import METHODS, allocate
from alloc.audit.reasons import Reason, find_reason
from alloc.audit.records import allocation_record, reason_record
from alloc.cli import options
from alloc.formats import Input, Subject, read_input
from alloc.model.allocation import Allocation
from alloc.oracle.clock import Deadline
from alloc.render.reports import allocation_parts
from dataflow import formats
from dataflow.cli import common
from dataflow.errors import UnsupportedError


@click.command(epilog=common.example("alloc run prog.tac -k 3 --method exact -o allocated.tac"))
@click.argument("file")
@options.registers_option
@common.choice("--method", METHODS, "The allocator; exact is the oracle.")
@options.cost_option
@options.spill_choice_option
@click.option("--coalesce", is_flag=True, help="With exact: the fewest moves among the cheapest spills.")
@click.option(
    "--check/--no-check", default=True, show_default=True, help="Put the result through the checker."
)
@options.timeout_option
@common.output_option
@common.function_option
@options.from_option
@common.format_option()
def run(
    file: str,
    registers: int | None,
    method: str,
    cost: str,
    spill_choice: str,
    coalesce: bool,
    check: bool,
    timeout: float,
    output: str | None,
    function_name: str | None,
    input_format: str | None,
    format: str,
) -> None:
    """Allocate the registers of a program or an interference graph."""
    given = read_input(file, input_format)
    subjects = given.select(function_name)
    options.warn_about(subjects, format)
    if output:
        _check_writable(given)

    def solve(subject: Subject) -> Allocation:
        return allocate(
            subject,
            registers,
            method,
            cost=cost,
            spill_choice=spill_choice,
            coalesce=coalesce,
            timeout=timeout,
            check=check,
        )

    def explain(allocation: Allocation, deadline: Deadline) -> Reason | None:
        if allocation.coloring.spilled == allocation.problem.in_memory:
            return None
        return find_reason(allocation.problem, allocation.registers, deadline if method == "exact" else None)

    results, interrupted = options.until_interrupted(subjects, timeout, solve, explain)
    if output and given.program and len(results) == len(subjects):
        formats.write(given.program.replacing(a.function for a, _ in results if a.function), output)
    common.report(
        format,
        lambda: [allocation_record(allocation) | reason_record(reason) for allocation, reason in results],
        lambda: [
            part
            for allocation, reason in results
            for part in allocation_parts(allocation, reason, code=not output)
        ],
    )
    if interrupted:
        raise SystemExit(common.INTERRUPTED)


def _check_writable(given: Input) -> None:
    if given.program is None:
        raise UnsupportedError(
            "a graph has no program to write; --format json gives the assignment", given.file
        )
    if given.program.language == "llvm":
        raise UnsupportedError(
            "an allocated function cannot be written as LLVM IR, which has no registers", given.file
        )
