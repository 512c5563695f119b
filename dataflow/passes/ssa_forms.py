"""The three forms of SSA differ only in where a variable gets phis.

A: if c goto C                   D is in the frontier of B and C, which write all three variables.
B: t = 1; u = t; v = 1; goto D
C: t = 2; u = t; v = 2           minimal      phis for t, u and v
D: print v; u = 0                semi-pruned  none for t, which no block reads before writing it
E: print u                       pruned       none for u either, which is dead at D
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TypeAlias

from attrs import frozen

from dataflow.cfg import Dominators
from dataflow.ir import Function, Operand
from dataflow.passes.phis import Placement


@frozen
class Variable:
    name: str
    defining: set[int]  # the blocks that write it
    using: set[int]  # those that read it before they write it
    always_written: bool  # by one block, which comes before every use
    live_in: set[int]  # the blocks where it is live in, among the entry and those that may need a phi


Phis: TypeAlias = dict[int, int]  # each block with a phi, and the block in whose frontier it lies
Form: TypeAlias = Callable[[Variable, Dominators], Phis]


def minimal(variable: Variable, dominators: Dominators) -> Phis:
    """Wherever two definitions meet (Cytron et al. 1991)."""
    return dominators.iterated_frontier(variable.defining)


def semi_pruned(variable: Variable, dominators: Dominators) -> Phis:
    """The same, but only for a variable that is live across some block's start (Briggs et al. 1998)."""
    return minimal(variable, dominators) if variable.using else {}


def pruned(variable: Variable, dominators: Dominators) -> Phis:
    """Only where the variable is live (Choi, Cytron and Ferrante 1991)."""
    return dominators.iterated_frontier(variable.defining, within=variable.live_in) if variable.live_in else {}


FORMS: dict[str, Form] = {"pruned": pruned, "semi-pruned": semi_pruned, "minimal": minimal}


def find_variables(function: Function, placement: Placement) -> Iterator[Variable]:
    """Those that are written and do not live in memory. A phi reads its operand at the end of a predecessor."""
    cfg, has_phis = placement.cfg, function.has_phis
    defining: dict[str, set[int]] = defaultdict(set)
    using: dict[str, set[int]] = defaultdict(set)

    def read(name: Operand, block: int) -> None:
        if isinstance(name, str) and block not in defining[name]:
            using[name].add(block)

    for number, block in enumerate(cfg.blocks):
        for instruction in block.instructions:
            for name in instruction.uses if instruction.op != "phi" else ():
                read(name, number)
            for name in instruction.results:
                defining[name].add(number)
        for name in block.live_out:
            read(name, number)
        for successor in cfg.successors[number] if has_phis else ():
            for _, operand in cfg.blocks[successor].copies_from(block.name):
                read(operand, number)
    in_memory = set(function.addressed)
    for name in function.variables:
        if defining[name] and name not in in_memory:
            always_written = placement.always_written(defining[name], using[name])
            live_in = set() if always_written else placement.live_in(defining[name], using[name])
            yield Variable(name, defining[name], using[name], always_written, live_in)
