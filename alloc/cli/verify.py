"""alloc verify"""

import re
from fractions import Fraction

import click

from alloc.audit.reasons import Reason, find_reason
from alloc.audit.records import reason_record, verdict_record
from alloc.audit.verify import Verdict
from alloc.audit.verify import verify as judge
from alloc.cli import options
from alloc.formats import read_input
from alloc.formats.assignments import read_allocations
from alloc.oracle.clock import Deadline
from alloc.render.reports import verdict_parts
from dataflow.cli import common


def _gap(_context: click.Context, _parameter: click.Parameter, text: str | None) -> str | None:
    if text is not None and not re.fullmatch(r"[0-9]{1,100}(\.[0-9]{1,30})?%?", text):
        raise click.BadParameter("give a cost, such as 0 or 25, or a share of the optimum, such as 10%")
    return text


@click.command(
    epilog=common.example(
        "alloc verify graph.col mine.json -k 8 --max-gap 10%", "alloc verify prog.tac allocated.tac -k 3"
    )
)
@click.argument("file")
@click.argument("allocation")
@options.registers_option
@options.cost_option
@click.option(
    "--max-gap",
    metavar="COST|PERCENT%",
    callback=_gap,
    help="Exit 1 if the cost is further than this above the optimum.",
)
@options.timeout_option
@common.function_option
@options.from_option
@click.option(
    "--allocation-from",
    type=click.Choice(["tac", "bril"]),
    help="ALLOCATION is a rewritten program in this format.",
)
@common.format_option()
def verify(
    file: str,
    allocation: str,
    registers: int | None,
    cost: str,
    max_gap: str | None,
    timeout: float,
    function_name: str | None,
    input_format: str | None,
    allocation_from: str | None,
    format: str,
) -> None:
    """Check an allocation, and set it beside the optimum.

    ALLOCATION is an assignment of names to registers (JSON, or a line each) or the rewritten program.
    """
    given = read_input(file, input_format)
    subjects = given.select(function_name)
    options.warn_about(subjects, format)
    answers = read_allocations(allocation, [s.name for s in subjects], allocation_from, only=len(given.subjects) == 1)

    def explain(verdict: Verdict, deadline: Deadline) -> Reason | None:
        best = verdict.optimum
        return find_reason(best.problem, best.registers, deadline) if best and best.lower_bound else None

    results, interrupted = options.until_interrupted(
        subjects, timeout, lambda s: judge(s, answers[s.name], registers, cost=cost, timeout=timeout), explain
    )
    common.report(
        format,
        lambda: [verdict_record(verdict) | reason_record(reason) for verdict, reason in results],
        lambda: [part for result in results for part in verdict_parts(*result)],
    )
    if interrupted:
        raise SystemExit(common.INTERRUPTED)
    if not all([_passes(verdict, max_gap) for verdict, _ in results]):  # noqa: C419 (each prints its cause)
        raise SystemExit(common.WRONG)


def _passes(verdict: Verdict, max_gap: str | None) -> bool:
    if max_gap is None or not verdict.valid:
        return verdict.valid
    relative = max_gap.endswith("%")
    within = verdict.within(Fraction(max_gap.rstrip("%")) / (100 if relative else 1), relative)
    if within is None:
        common.warn(f"{verdict.name}: time ran out before the gap was known to be within {max_gap}; raise --timeout")
    elif not within:
        common.warn(f"{verdict.name}: the gap is above {max_gap}")
    return within is not False
