"""What `alloc compare`, `verify` and `hunt` share."""

import json
from collections.abc import Callable, Sequence

import click

from alloc.judge.allocate import SPLIT, WHOLE
from alloc.judge.batch import judge_all
from alloc.judge.jobs import Job, Settings
from alloc.judge.records import Record
from alloc.render.reports import target_title
from dataflow.cli import common
from dataflow.cli.batch import with_progress
from dataflow.ir.machine import Machine

resume_option = click.option(
    "--resume", metavar="PATH", help="Append each result to this JSON Lines file, and skip what it already holds."
)
rewrites_option = click.option(
    "--rewrites", is_flag=True, help="Your allocator takes a function, not a graph, and gives it back rewritten."
)


def against_option(help: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option("--against", type=click.Choice((WHOLE, SPLIT)), help=help)


def run_batch(
    items: Sequence[Job | Record],
    settings: Settings,
    jobs: int,
    scheduler: str | None,
    resume: str | None,
    format: str,
    view: Callable[[Record], Record],
    report: Callable[[list[Record]], None],
) -> list[Record]:
    """For jsonl, print the `view` of each record as it finishes. Else `report` them all at the end, or on Ctrl-C."""
    finished: dict[int, Record] = {}
    interrupted = False
    try:
        results = judge_all(items, settings, jobs, scheduler, resume, common.warn)
        for number, record in with_progress(results, len(items), "Judging", format == "jsonl"):
            finished[number] = record
            if format == "jsonl":
                print(json.dumps(view(record)), flush=True)
    except KeyboardInterrupt:
        interrupted = True
    records = [finished[number] for number in sorted(finished)]
    if format != "jsonl":
        report(records)
    if interrupted:  # said last, or the tables would scroll it away
        common.warn(f"Interrupted after {len(finished)} of {len(items)} functions.")
        raise SystemExit(common.INTERRUPTED)
    return records


def write_page(
    doing: str, registers: int | None, machine: Machine | None, records: Sequence[Record], total: int
) -> None:
    """`total` is how many records a run has if it is not interrupted."""
    from alloc.render.code_base.page import code_base_page

    common.write(code_base_page(doing + target_title(machine, registers), records, total))


def failure_status(record: Record) -> int:
    """Say why a function or a file has no result."""
    common.warn(record["error"] if record["bad_input"] else f"{record['file']}: {record['name']}: {record['error']}")
    return common.BAD_INPUT if record["bad_input"] else common.WRONG
