"""Global next-use distances (Braun and Hack 2009): liveness, with a distance in place of each bit.

    L:  x = x + a          at L, a is 0 steps away, and b is 100,002: the edge that leaves a loop counts as very long,
        if x goto L        so every use inside the loop comes before any use after it
        print b

It is a backward analysis on the engine. Where paths meet, the shorter distance wins.
"""

from typing import TypeAlias

from alloc.model.code import ENTRY
from alloc.model.values.values import Values
from dataflow.cfg import LoopForest
from dataflow.engine.lattices import Lattice
from dataflow.engine.solver import Equations, fixpoint

Distances: TypeAlias = dict[int, int]  # by value; one that no path reads is left out
LEAVING_A_LOOP = 100_000


def _shorter(first: Distances, second: Distances) -> Distances:
    return first | {value: min(distance, first.get(value, distance)) for value, distance in second.items()}


def next_uses(values: Values, loops: LoopForest) -> tuple[dict[int, Distances], dict[int, Distances]]:
    """The distances at the start of each block, and those at its end."""

    def through_block(block: int, at_end: Distances) -> Distances:
        steps = values.blocks[block]
        found = {value: distance + len(steps) for value, distance in at_end.items()}
        for position, step in reversed(list(enumerate(steps))):
            found.update(dict.fromkeys(step.reads, position))
        return {value: found[value] for value in values.entering(block) if value in found}

    def along_edge(source: int, target: int, at_start: Distances) -> Distances:
        loops_left = 0 if source == ENTRY else loops.depth(source) - loops.edge_depth(source, target)
        found: Distances = {}
        for value, distance in at_start.items():
            earlier, further = values.source((source, target), value), distance + LEAVING_A_LOOP * loops_left
            found[earlier] = min(further, found.get(earlier, further))
        return found

    lattice: Lattice[Distances] = Lattice({}, _shorter)
    equations = Equations("backward", lattice, through_block, lambda _: {}, along_edge, monotone=True)
    at_start, at_end = fixpoint(values.code.cfg, equations).in_program_order("backward")
    return dict(enumerate(at_start)), {ENTRY: along_edge(ENTRY, 0, at_start[0]), **dict(enumerate(at_end))}
