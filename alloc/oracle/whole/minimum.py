"""The fewest registers that need no spill: the chromatic number of the interference graph."""

from typing import NamedTuple

from alloc.coloring.graph import Coloring
from alloc.coloring.problem import Problem
from alloc.model.errors import AllocatorError, TooFewRegistersError
from alloc.oracle.clock import Deadline, Interrupted, OutOfTime
from alloc.oracle.whole.cliques import greedy_clique
from alloc.oracle.whole.colorability import color_exactly
from alloc.oracle.whole.greedy import by_cardinality, by_saturation, colors_used
from alloc.oracle.whole.rows import lists_of


class FewestColors(NamedTuple):
    coloring: Coloring
    lower_bound: int


def fewest_registers(problem: Problem, deadline: Deadline) -> FewestColors:
    neighbors, fixed = problem.graph().neighbors, problem.fixed
    bound = max(len(greedy_clique(neighbors)), colors_used(fixed))
    best = _within_lists(problem, deadline) if problem.allowed else by_cardinality(neighbors, fixed)

    def result() -> FewestColors:
        return FewestColors(Coloring(problem.in_memory, best), bound)

    try:
        if colors_used(best) > bound and not problem.allowed:
            best = min(best, by_saturation(neighbors, fixed), key=colors_used)
        while bound < colors_used(best):
            found = color_exactly(neighbors, bound, fixed, deadline, lists_of(problem, neighbors, bound))
            if isinstance(found, dict):
                best = found
            else:
                bound = max(len(obstacle.nodes) if obstacle.is_clique else bound + 1 for obstacle in found)
    except OutOfTime:
        pass
    except KeyboardInterrupt:
        raise Interrupted(result()) from None
    return result()


def _within_lists(problem: Problem, deadline: Deadline) -> dict[int, int]:
    """Some coloring, with as many registers as it likes. Nodes that list their registers may have none."""
    neighbors = problem.graph().neighbors
    named = max(
        [*problem.fixed.values(), *(color for colors in problem.allowed.values() for color in colors)], default=0
    )
    plenty = named + max(map(len, neighbors.values())) + 2
    try:
        found = color_exactly(neighbors, plenty, problem.fixed, deadline, lists_of(problem, neighbors, plenty))
    except OutOfTime:
        raise AllocatorError(f"no coloring of {problem.name} was found in time", problem.file) from None
    if not isinstance(found, dict):
        names = ", ".join(problem.names[node] for node in found[0].nodes)
        raise TooFewRegistersError(f"no K avoids a spill: the registers that {names} allow are too few", problem.file)
    return found
