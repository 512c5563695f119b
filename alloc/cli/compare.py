"""alloc compare"""

from collections.abc import Iterable

import click

from alloc.audit.allocate import ALL_METHODS, METHODS, target_of
from alloc.audit.batch import Reader, gather
from alloc.audit.compare import COMPARE_TIMEOUT
from alloc.audit.compare import compare as compare_one
from alloc.audit.records import Record, comparison_record, failure_record
from alloc.audit.workers import Settings, Task
from alloc.cli import judging, options
from alloc.machine.machine import Machine
from alloc.render.comparison import comparison_parts, totals
from dataflow.cli import batch, common
from dataflow.errors import MeetpointError


@click.command(
    epilog=common.example(
        "alloc compare prog.bril -k 4",
        "alloc compare prog.tac -k 3 --format html > lecture.html",
        "alloc compare src/ -k 8 --jobs 4 --resume results.jsonl",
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
    type=click.Choice(ALL_METHODS),
    help="These of ours, in place of those that spill whole variables. The two oracles always run.",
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
    cost: str,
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
    reader = Reader(input_format, function_name, machine, judging.profiler(cost, arguments, words))
    items = gather(files, reader, common.warn)
    for task in (item for item in items if isinstance(item, Task)):
        target_of(task.subject, registers, task.machine)
    plugins = options.plugins(allocators, commands)
    settings = Settings(registers, methods or METHODS, plugins, cost, spill_choice, timeout, rewrites)
    if format == "html":
        if jobs > 1 or scheduler or resume:
            raise click.UsageError("a page is made in one process; leave out --jobs, --scheduler and --resume")
        raise SystemExit(_write_page(items, settings))

    def report(records: list[Record]) -> None:
        common.report(
            format, lambda: {"functions": records, "totals": totals(records)}, lambda: comparison_parts(records)
        )

    status = max(map(_status, judging.run_batch(items, settings, jobs, scheduler, resume, format, report)))
    raise SystemExit(status or (common.BAD_INPUT if reader.incomplete else 0))


def _write_page(items: Iterable[Task | Record], settings: Settings) -> int:
    """A page needs the traces, which the records of a batch leave out."""
    from alloc.render.allocation_page import comparison_page

    comparisons, failures = [], []
    for item in items:
        if isinstance(item, dict):
            failures.append(item)
            continue
        try:
            comparisons.append(compare_one(item.subject, **settings.for_task(item), trace=True))
        except MeetpointError as error:
            failures.append(failure_record(item.subject.file, item.subject.name, error, bad_input=True))
    if comparisons:
        common.write(comparison_page(comparisons, [f["error"] for f in failures]))
    return max(map(_status, [*failures, *map(comparison_record, comparisons)]))


def _status(record: Record) -> int:
    if "error" in record:
        return judging.failure_status(record)
    return 0 if all(result["valid"] for result in record["methods"].values()) else common.WRONG
