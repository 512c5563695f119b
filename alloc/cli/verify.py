"""alloc verify"""

import os
import re
from fractions import Fraction

import click

from alloc.cli import judging, options
from alloc.judge.batch import Reader, gather
from alloc.judge.jobs import Job, Settings, judge_job, reason_for
from alloc.judge.records import Record, optimum_by, reason_record, record_of, verify_totals, verify_view
from alloc.judge.verdict import YOURS, gap_within
from alloc.oracle.clock import Deadline
from alloc.render.code_base.listings import listings_of
from alloc.render.verdict import summary_parts, verdict_parts
from dataflow.cli import batch, common
from dataflow.ir.machine import Machine


def _gap(_context: click.Context, _parameter: click.Parameter, text: str | None) -> str | None:
    if text is not None and not re.fullmatch(r"[0-9]{1,100}(\.[0-9]{1,30})?%?", text):
        raise click.BadParameter("give a cost, such as 0 or 25, or a share of the optimum, such as 10%")
    return text


@click.command(
    epilog=common.example(
        "alloc verify graph.col mine.json -k 8 --max-gap 10%",
        "alloc verify prog.tac allocated.tac -k 3",
        "alloc verify before.s after.s --machine x86-64",
        "alloc verify before/ after/ -k 8 --jobs 4 --resume verdicts.jsonl",
        "alloc verify before/ after/ -k 8 --format html > report.html",
    )
)
@click.argument("file")
@click.argument("allocation")
@options.registers_option
@options.machine_option
@options.profiled_cost_options
@click.option(
    "--max-gap",
    metavar="COST|PERCENT%",
    callback=_gap,
    help="Exit 1 unless the cost is shown to be within this of the optimum.",
)
@judging.against_option("The optimum of --max-gap.  [default: exact for accesses with -k, and else exact-split]")
@options.timeout_option
@batch.jobs_option
@batch.scheduler_option
@judging.resume_option
@common.function_option
@options.from_option
@click.option(
    "--allocation-from",
    type=click.Choice(["tac", "bril"]),
    help="ALLOCATION is a rewritten program in this format.",
)
@common.format_option(*common.TABLES, "jsonl", "html")
def verify(
    file: str,
    allocation: str,
    registers: int | None,
    machine: Machine | None,
    cost: str | None,
    count: str,
    arguments: str,
    words: str,
    max_gap: str | None,
    against: str | None,
    timeout: float,
    jobs: int,
    scheduler: str | None,
    resume: str | None,
    function_name: str | None,
    input_format: str | None,
    allocation_from: str | None,
    format: str,
) -> None:
    """Check an allocation, and set it beside the optimum.

    ALLOCATION is an assignment of names to registers (JSON, or a line each) or the rewritten program.
    If the two are folders, each file of the first has its allocation at the same place in the second.
    """
    in_folders = os.path.isdir(file)
    if in_folders != os.path.isdir(allocation) and os.path.exists(file) and os.path.exists(allocation):
        raise click.UsageError("give two files or two folders")
    if in_folders and not os.path.exists(allocation):
        raise click.UsageError(f"there is no folder {allocation}")
    cost_of = options.cost_model(cost, count, arguments, words)
    reader = Reader(input_format, function_name, machine, cost_of, allocation_from, registers)
    items = (
        gather([file], reader, common.warn, allocation)
        if in_folders
        else reader.jobs(reader.read(file, allocation, required=True))
    )
    readable = [item for item in items if isinstance(item, Job)]
    options.warn_about([job.task.subject for job in readable], format)
    settings = Settings(timeout, against=against, listings=listings_of if format == "html" else None)

    def report(records: list[Record]) -> None:
        if format == "html":
            marked = [record | {"warning": _gap_complaint(record, max_gap)[1]} for record in records]
            judging.write_page("Your allocations", registers, machine, marked, len(items))
        else:
            data = {"functions": list(map(verify_view, records)), "totals": verify_totals(records)}
            common.report(format, lambda: data, lambda: summary_parts(records))

    if in_folders or jobs > 1 or scheduler or resume or format in ("jsonl", "html"):
        records = judging.run_batch(items, settings, jobs, scheduler, resume, format, verify_view, report)
    else:
        records = _one_by_one(readable, settings, format)
    status = max([_status(record, max_gap, in_folders) for record in records], default=0)
    raise SystemExit(status or (common.BAD_INPUT if reader.incomplete else 0))


def _one_by_one(jobs: list[Job], settings: Settings, format: str) -> list[Record]:
    """In this process, and with the full report of each."""
    results, interrupted = options.until_interrupted(
        jobs, settings.timeout, lambda job: judge_job(job, settings, Deadline(settings.timeout)), reason_for
    )
    records = [record_of(comparison) | reason_record(reason) for comparison, reason in results]
    common.report(
        format,
        lambda: list(map(verify_view, records)),
        lambda: verdict_parts(records),
    )
    if interrupted:
        raise SystemExit(common.INTERRUPTED)
    return records


def _status(record: Record, max_gap: str | None, with_file: bool) -> int:
    if "error" in record:
        return judging.failure_status(record)
    if not record["methods"][YOURS]["valid"]:
        return common.WRONG
    within, complaint = _gap_complaint(record, max_gap)
    if complaint:
        name = f"{record['file']}: {record['name']}" if with_file else record["name"]
        common.warn(f"{name}: {complaint}")
    return 0 if within else common.WRONG


def _gap_complaint(record: Record, max_gap: str | None) -> tuple[bool | None, str]:
    """Whether a valid allocation is within `--max-gap`, and what to say if that is false or not known."""
    if max_gap is None or "error" in record or not record["methods"][YOURS]["valid"]:
        return True, ""
    oracle = record["against"]
    if (best := optimum_by(record, oracle)) is None:
        return None, f"{oracle} has no answer, so the gap is not known to be within {max_gap}; raise --timeout"
    cost, bound, best_cost = (
        Fraction(str(n)) for n in (record["methods"][YOURS]["cost"], best["lower_bound"], best["cost"])
    )
    relative = max_gap.endswith("%")
    within = gap_within(cost, (bound, best_cost), Fraction(max_gap.rstrip("%")) / (100 if relative else 1), relative)
    if within is None and not best["timed_out"]:
        return None, f"the gap is not known to be within {max_gap}; --passing explicit or --signatures would settle it"
    if within is None:
        return None, f"time ran out before the gap was known to be within {max_gap}; raise --timeout"
    return within, "" if within else f"the gap is above {max_gap}"
