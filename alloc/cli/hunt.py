"""alloc hunt"""

import json
from pathlib import Path

import click

from alloc.cli import judging, options
from alloc.coloring.formats import node_link
from alloc.coloring.graph import Graph
from alloc.judge.allocate import ALLOCATORS
from alloc.judge.compare import COMPARE_TIMEOUT
from alloc.judge.hunt import Counterexample
from alloc.judge.hunt import hunt as search
from alloc.judge.hunt_cases import KINDS
from alloc.judge.plugins import Plugin
from alloc.judge.records import compare_view, record_of
from alloc.render.comparison import counterexample_parts
from dataflow import formats
from dataflow.cli import common
from dataflow.ir import Program
from dataflow.ir.machine import Machine
from dataflow.text import fresh, write_text


@click.command(
    epilog=common.example(
        "alloc hunt -k 2 --method chaitin", "alloc hunt -k 3 --allocator mine:color --kind programs -o found"
    )
)
@click.option(
    "-k",
    "--registers",
    type=click.IntRange(1, 64),
    metavar="K",
    help="How many registers there are.",
)
@options.machine_option
@click.option(
    "--method",
    type=click.Choice([name for name, method in ALLOCATORS.items() if not method.is_oracle]),
    help="One of ours.  [default: briggs]",
)
@options.allocator_option
@options.command_option
@judging.rewrites_option
@click.option("--kind", type=click.Choice(list(KINDS)), help="What to generate.  [default: graphs, where they will do]")
@judging.against_option("The optimum to lose to.  [default: exact-split for what splits or rewrites, and else exact]")
@click.option("--valid-only", is_flag=True, help="Look only for an invalid allocation, whatever the cost.")
@click.option("--seed", type=int, default=0, show_default=True, help="The same seed gives the same case.")
@options.cost_option
@options.count_option
@common.timeout_option(COMPARE_TIMEOUT, "For the search, and again for shrinking.")
@click.option(
    "-o",
    "--output",
    metavar="FOLDER",
    help="Where to save the case.  [default: a new folder, counterexample]",
)
@common.format_option()
def hunt(
    registers: int | None,
    machine: Machine | None,
    method: str | None,
    allocators: tuple[str, ...],
    commands: tuple[str, ...],
    rewrites: bool,
    kind: str | None,
    against: str | None,
    valid_only: bool,
    seed: int,
    cost: str,
    count: str,
    timeout: float,
    output: str | None,
    format: str,
) -> None:
    """Find a smallest case where an allocator is invalid or worse than the optimum. Exits 1 if there is one."""
    entrants: list[Plugin | str] = [
        *([method] if method else []),
        *options.plugins(allocators, commands),
    ] or ["briggs"]
    if len(entrants) > 1:
        raise click.UsageError("give just one of --method, --allocator and --command")
    if rewrites and isinstance(entrants[0], str):
        raise click.UsageError("--rewrites goes with --allocator or --command")
    found = search(
        entrants[0],
        registers,
        kind=kind,
        seed=seed,
        cost=cost,
        count=count,
        timeout=timeout,
        machine=machine,
        rewrites=rewrites,
        against=against,
        valid_only=valid_only,
    )
    if found is None:
        common.report(
            format,
            list,
            lambda: [f"No case was found in {timeout:g} s. That is not a proof that there is none."],
        )
        return
    saved = _save(found, Path(output or fresh("counterexample", {path.name for path in Path().iterdir()})))
    record = compare_view(record_of(found.comparison)) | {
        "file": saved[0],
        "tries": found.tries,
        "minimal": found.minimal,
    }
    common.report(format, lambda: [record], lambda: [*counterexample_parts(found), f"Saved {', '.join(saved)}."])
    raise SystemExit(common.WRONG)


def _save(found: Counterexample, folder: Path) -> list[str]:
    subject, methods = found.subject, record_of(found.comparison)["methods"]
    files = (
        {"case.json": node_link.write(subject)}
        if isinstance(subject, Graph)
        else {"case.tac": formats.unparse(Program((subject,)))}
    )
    for name, method in ("losing", found.method), ("optimum", found.against):
        outcome = found.comparison.outcomes[method]
        split = outcome.allocation.function if outcome.allocation and outcome.allocation.splits else None
        if rewritten := outcome.rewritten or split:
            files[f"{name}.tac"] = formats.unparse(rewritten)
        else:
            files[f"{name}.json"] = json.dumps(methods[method]["assignment"], indent=1) + "\n"
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        write_text(folder / name, text)
    return [str(folder / name) for name in files]
