"""alloc compare"""

import json
import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

import click
from attrs import asdict

from alloc.audit.allocate import METHODS, register_count
from alloc.audit.batch import compare_all, gather
from alloc.audit.compare import COMPARE_TIMEOUT
from alloc.audit.compare import compare as compare_one
from alloc.audit.records import Record, comparison_record, failure_record
from alloc.audit.workers import Settings
from alloc.cli import options
from alloc.formats import Subject
from alloc.render.comparison import comparison_parts, totals
from dataflow.cli import common
from dataflow.errors import MeetpointError

T = TypeVar("T")


@click.command(
    epilog=common.example(
        "alloc compare prog.bril -k 4",
        "alloc compare prog.tac -k 3 --format html > lecture.html",
        "alloc compare src/ -k 8 --jobs 4 --resume results.jsonl",
    )
)
@click.argument("files", nargs=-1, required=True)
@options.registers_option
@click.option(
    "--method",
    "methods",
    multiple=True,
    type=click.Choice(METHODS),
    help="Only these of ours; exact always runs.",
)
@options.allocator_option
@options.command_option
@options.cost_option
@options.spill_choice_option
@common.timeout_option(COMPARE_TIMEOUT, "For the oracle on each function, and for each call of your allocator.")
@click.option("--jobs", type=click.IntRange(1, 1024), default=1, show_default=True, help="How many processes to use.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option(
    "--resume",
    metavar="PATH",
    help="Append each result to this JSON Lines file, and skip what it already holds.",
)
@common.function_option
@options.from_option
@common.format_option(*common.TABLES, "jsonl", "html")
def compare(
    files: tuple[str, ...],
    registers: int | None,
    methods: tuple[str, ...],
    allocators: tuple[str, ...],
    commands: tuple[str, ...],
    cost: str,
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
    items = gather(files, input_format, function_name, common.warn)
    for subject in (item for item in items if not isinstance(item, dict)):
        register_count(subject, registers)
    settings = Settings(
        registers, methods or METHODS, options.plugins(allocators, commands), cost, spill_choice, timeout
    )
    if format == "html":
        if jobs > 1 or scheduler or resume:
            raise click.UsageError("a page is made in one process; leave out --jobs, --scheduler and --resume")
        raise SystemExit(_write_page(items, settings))
    finished: dict[int, Record] = {}
    interrupted = False
    try:
        for number, record in _with_progress(compare_all(items, settings, jobs, scheduler, resume), len(items), format):
            finished[number] = record
            if format == "jsonl":
                print(json.dumps(record), flush=True)
    except KeyboardInterrupt:
        interrupted = True
    records = [finished[number] for number in sorted(finished)]
    if format != "jsonl":
        common.report(
            format,
            lambda: {"functions": records, "totals": totals(records)},
            lambda: comparison_parts(records),
        )
    if interrupted:  # said last, or the tables would scroll it away
        common.warn(f"Interrupted after {len(finished)} of {len(items)} functions.")
        raise SystemExit(common.INTERRUPTED)
    raise SystemExit(max(map(_status, records)))


def _write_page(items: Iterable[Subject | Record], settings: Settings) -> int:
    """A page needs the traces, which the records of a batch leave out."""
    from alloc.render.allocation_page import comparison_page

    comparisons, failures = [], []
    for item in items:
        if isinstance(item, dict):
            failures.append(item)
            continue
        try:
            comparisons.append(compare_one(item, **asdict(settings, recurse=False), trace=True))
        except MeetpointError as error:
            failures.append(failure_record(item.file, item.name, error, bad_input=True))
    if comparisons:
        common.write(comparison_page(comparisons, [f["error"] for f in failures]))
    return max(map(_status, [*failures, *map(comparison_record, comparisons)]))


def _status(record: Record) -> int:
    if "error" in record:
        common.warn(
            record["error"] if record["bad_input"] else f"{record['file']}: {record['name']}: {record['error']}"
        )
        return common.BAD_INPUT if record["bad_input"] else common.WRONG
    return 0 if all(result["valid"] for result in record["methods"].values()) else common.WRONG


def _with_progress(items: Iterable[T], total: int, format: str) -> Iterator[T]:
    if not sys.stderr.isatty() or (format == "jsonl" and sys.stdout.isatty()):
        yield from items
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        yield from progress.track(items, total, description="Allocating")
