"""The classic allocators, in a table by name."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from attrs import evolve

from alloc.coloring.graph import Coloring
from alloc.coloring.heuristics.coalescing import IteratedCoalescing
from alloc.coloring.heuristics.coloring import color
from alloc.coloring.heuristics.linear_scan import linear_scan
from alloc.coloring.heuristics.rounds import Attempt, Run
from alloc.model.errors import AllocatorError

HEURISTICS: dict[str, Callable[[Run], Attempt]] = {
    "briggs": partial(color, optimistic=True),
    "chaitin": partial(color, optimistic=False),
    "irc": lambda run: IteratedCoalescing(run).color(),
    "linear-scan": linear_scan,
}


def color_by(method: str, run: Run) -> Coloring:
    try:
        return run.until_colored(HEURISTICS[method])
    except AllocatorError:
        if method != "linear-scan" or not (shared := _shared_registers(run)):
            raise
    if run.trace is not None:
        run.trace.clear()
    return evolve(run, spilled=set(), fixed={**shared, **run.fixed}).until_colored(linear_scan)


def _shared_registers(run: Run) -> dict[int, int]:
    """After `y = x`, `x + y` fits in one register, which two overlapping intervals can never share.

    So where a scan fails, the copies that a coloring keeps in one register are precolored, and it tries again.
    """
    for method in "briggs", "irc", "chaitin":
        with suppress(AllocatorError):
            found = Run(run.problem, run.registers).until_colored(HEURISTICS[method])
            colors = {node: color for node, color in found.colors.items() if node in run.problem.weights}
            moves = [move for move in run.problem.graph().moves if colors.get(move[0], -1) == colors.get(move[1])]
            return {node: colors[node] for move in moves for node in move}
    return {}
