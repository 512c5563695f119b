"""alloc hunt"""

import json
from pathlib import Path

import click

from alloc.audit.compare import COMPARE_TIMEOUT
from alloc.audit.hunt import KINDS, Counterexample
from alloc.audit.hunt import hunt as search
from alloc.audit.plugins import Plugin
from alloc.audit.records import comparison_record
from alloc.cli import options
from alloc.formats import node_link
from alloc.graph.graph import Graph
from alloc.heuristics import HEURISTICS
from alloc.render.reports import counterexample_parts
from dataflow import formats
from dataflow.cli import common
from dataflow.ir import Program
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
    required=True,
    metavar="K",
    help="How many registers there are.",
)
@click.option("--method", type=click.Choice(list(HEURISTICS)), help="One of ours.  [default: briggs]")
@options.allocator_option
@options.command_option
@common.choice("--kind", KINDS, "What to generate.")
@click.option("--seed", type=int, default=0, show_default=True, help="The same seed gives the same case.")
@options.cost_option
@common.timeout_option(COMPARE_TIMEOUT, "For the search, and again for shrinking.")
@click.option(
    "-o",
    "--output",
    metavar="FOLDER",
    help="Where to save the case.  [default: a new folder, counterexample]",
)
@common.format_option()
def hunt(
    registers: int,
    method: str | None,
    allocators: tuple[str, ...],
    commands: tuple[str, ...],
    kind: str,
    seed: int,
    cost: str,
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
    found = search(entrants[0], registers, kind=kind, seed=seed, cost=cost, timeout=timeout)
    if found is None:
        common.report(
            format,
            list,
            lambda: [f"No case was found in {timeout:g} s. That is not a proof that there is none."],
        )
        return
    saved = _save(found, Path(output or fresh("counterexample", {path.name for path in Path().iterdir()})))
    record = comparison_record(found.comparison) | {
        "file": saved[0],
        "tries": found.tries,
        "minimal": found.minimal,
    }
    common.report(format, lambda: [record], lambda: [*counterexample_parts(found), f"Saved {', '.join(saved)}."])
    raise SystemExit(common.WRONG)


def _save(found: Counterexample, folder: Path) -> list[str]:
    subject, methods = found.subject, comparison_record(found.comparison)["methods"]
    files = (
        {"case.json": node_link.write(subject)}
        if isinstance(subject, Graph)
        else {"case.tac": formats.unparse(Program((subject,)))}
    )
    for name, method in ("losing.json", found.method), ("optimum.json", "exact"):
        files[name] = json.dumps(methods[method]["assignment"], indent=1) + "\n"
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        write_text(folder / name, text)
    return [str(folder / name) for name in files]
