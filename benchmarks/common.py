"""Timing and tables."""

import gc
import time
from collections.abc import Callable, Iterable
from typing import TypeVar

from dataflow.render.document import Table, to_markdown

T = TypeVar("T")


def cpu_time(work: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The least CPU time of the repeats. As in `timeit`, the cycle collector is off."""
    times = []
    for _ in range(repeats):
        gc.disable()
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
        gc.enable()
    return min(times), result


def show(title: str, columns: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    cells = [[f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    print(f"### {title}\n\n{to_markdown([Table(list(columns), cells)])}", flush=True)
