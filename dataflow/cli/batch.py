"""What the commands that take whole code bases share: their options, and the progress bar."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

import click

T = TypeVar("T")

jobs_option = click.option(
    "--jobs", type=click.IntRange(1, 1024), default=1, show_default=True, help="How many processes to use."
)
scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")


def with_progress(items: Iterable[T], total: int, description: str, streaming: bool = False) -> Iterator[T]:
    """The items, with a bar on a terminal, unless results are `streaming` to that terminal."""
    if not sys.stderr.isatty() or (streaming and sys.stdout.isatty()):
        yield from items
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        yield from progress.track(items, total, description=description)
