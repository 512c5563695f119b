"""The classic allocators, in a table by name."""

from collections.abc import Callable
from functools import partial

from alloc.heuristics.coalescing import IteratedCoalescing
from alloc.heuristics.coloring import color
from alloc.heuristics.linear_scan import linear_scan
from alloc.heuristics.rounds import Attempt, Run

HEURISTICS: dict[str, Callable[[Run], Attempt]] = {
    "briggs": partial(color, optimistic=True),
    "chaitin": partial(color, optimistic=False),
    "irc": lambda run: IteratedCoalescing(run).color(),
    "linear-scan": linear_scan,
}
