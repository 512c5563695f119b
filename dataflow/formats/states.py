"""The engine as the readers of machine code use it: the facts are a dict, which each instruction changes in place."""

from collections.abc import Callable
from typing import TypeVar

from dataflow.cfg import FlowGraph
from dataflow.engine.equations import Direction, GraphEquations
from dataflow.engine.lattices import Lattice
from dataflow.engine.solver import fixpoint

K = TypeVar("K")
V = TypeVar("V")
Size = TypeVar("Size", int, tuple[int, int])


def solve_states(
    graph: FlowGraph,
    direction: Direction,
    boundary: dict[K, V],
    run_block: Callable[[int, dict[K, V]], None],
    join: Callable[[dict[K, V], dict[K, V]], dict[K, V]],
) -> tuple[list[dict[K, V]], list[dict[K, V]]]:
    """The states before and after each block, in program order. A block's last run sees the fixpoint.

    A block keeps all that has ever reached it, so the iteration ends even where `run_block` is not monotone.
    """
    reached: dict[int, dict[K, V]] = {}

    def meet(first: dict[K, V] | None, second: dict[K, V] | None) -> dict[K, V] | None:
        if first is None or second is None:
            return second if first is None else first
        return first if first is second else join(first, second)

    def transfer(node: int, incoming: dict[K, V] | None) -> dict[K, V] | None:
        if incoming is None and direction == "backward":  # no exit can be reached from an endless loop
            incoming = boundary
        if (start := meet(reached.get(node), incoming)) is None:
            return None
        reached[node], state = start, dict(start)
        run_block(node, state)
        return state

    lattice: Lattice[dict[K, V] | None] = Lattice(None, meet)
    solution = fixpoint(graph, GraphEquations(direction, lattice, transfer, lambda _: boundary, monotone=True))
    before, after = solution.in_program_order(direction)
    return [state or {} for state in before], [state or {} for state in after]


def largest_of_each(first: dict[K, Size], second: dict[K, Size]) -> dict[K, Size]:
    """The join of an analysis of widths."""
    return first | {key: size for key, size in second.items() if key not in first or size > first[key]}
