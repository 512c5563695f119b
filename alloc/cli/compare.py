"""alloc compare"""

import click
from attrs import evolve

from alloc.cli import judging, options
from alloc.judge.allocate import ALLOCATORS, Options
from alloc.judge.batch import Reader, gather
from alloc.judge.compare import COMPARE_TIMEOUT
from alloc.judge.jobs import Job, Settings, judge_job
from alloc.judge.records import Record, compare_totals, compare_view, record_of
from alloc.oracle.clock import Deadline
from alloc.render.code_base.listings import listings_of
from alloc.render.comparison import comparison_parts
from dataflow.cli import batch, common
from dataflow.ir.machine import Machine


@click.command(
    epilog=common.example(
        "alloc compare prog.bril -k 4",
        "alloc compare prog.tac -k 3 --format html > lecture.html",
        "alloc compare src/ -k 8 --jobs 4 --resume results.jsonl",
        "alloc compare src/ -k 8 --allocator mine.py:color --format html > report.html",
        "alloc compare src/ -k 8 --rewrites --command './regalloc -k {k}'",
    )
)
@click.argument("files", nargs=-1, required=True)
@options.registers_option
@options.machine_option
@click.option(
    "--method",
    "methods",
    multiple=True,
    type=click.Choice(list(ALLOCATORS)),
    help="Only these of our heuristics. The two oracles always run.",
)
@options.allocator_option
@options.command_option
@judging.rewrites_option
@options.profiled_cost_options
@options.spill_choice_option
@common.timeout_option(COMPARE_TIMEOUT, "For each oracle on each function, and for each call of your allocator.")
@batch.jobs_option
@batch.scheduler_option
@judging.resume_option
@common.function_option
@options.from_option
@common.format_option(*common.TABLES, "jsonl", "html")
def compare(
    files: tuple[str, ...],
    registers: int | None,
    machine: Machine | None,
    methods: tuple[str, ...],
    allocators: tuple[str, ...],
    commands: tuple[str, ...],
    rewrites: bool,
    cost: str | None,
    count: str,
    arguments: str,
    words: str,
    spill_choice: str,
    timeout: float,
    jobs: int,
    scheduler: str | None,
    resume: str | None,
    function_name: str | None,
    input_format: str | None,
    format: str,
) -> None:
    """Set every heuristic beside the optimum. FILES may be folders."""
    if rewrites and not (allocators or commands):
        raise click.UsageError("--rewrites goes with --allocator or --command")
    cost_of = options.cost_model(cost, count, arguments, words)
    reader = Reader(input_format, function_name, machine, cost_of, registers=registers)
    items = gather(files, reader, common.warn)
    plugins = options.plugins(allocators, commands)
    listings = listings_of if format == "html" else None
    settings = Settings(timeout, methods or None, plugins, Options(spill_choice), rewrites, listings=listings)
    is_lesson = format == "html" and len(items) == 1 and not (plugins or scheduler or resume)
    if is_lesson and isinstance(items[0], Job):
        status = _write_lesson(items[0], settings)
        raise SystemExit(status or (common.BAD_INPUT if reader.incomplete else 0))

    def report(records: list[Record]) -> None:
        if format == "html":
            judging.write_page("Beside the optimum", registers, machine, records, len(items))
        else:
            data = {"functions": list(map(compare_view, records)), "totals": compare_totals(records)}
            common.report(format, lambda: data, lambda: comparison_parts(records))

    status = max(
        map(_status, judging.run_batch(items, settings, jobs, scheduler, resume, format, compare_view, report))
    )
    raise SystemExit(status or (common.BAD_INPUT if reader.incomplete else 0))


def _write_lesson(job: Job, settings: Settings) -> int:
    """Our methods on one function, step by step if it is small. That needs the traces, which records leave out."""
    from alloc.render.allocation_page import comparison_page, is_small

    traced = evolve(settings, options=settings.options._replace(trace=True))
    comparison = judge_job(job, traced, Deadline(settings.timeout))
    record = record_of(comparison)
    if comparison.optimum and is_small(comparison.optimum):
        common.write(comparison_page([comparison]))
    else:
        records = [record | listings_of(comparison)]
        judging.write_page("Beside the optimum", job.task.registers, job.task.machine, records, 1)
    return _status(record)


def _status(record: Record) -> int:
    if "error" in record:
        return judging.failure_status(record)
    return 0 if all(result["valid"] for result in record["methods"].values()) else common.WRONG
