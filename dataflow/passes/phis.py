"""Where phis go, and the walk that renames (Cytron, Ferrante, Rosen, Wegman and Zadeck 1991).

SSA construction uses this for variables, and mem2reg for cells. The entry block has no predecessor.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import TypeAlias

from attrs import frozen

from dataflow.cfg import Cfg, Dominators
from dataflow.ir import Instruction, Operand


@frozen
class Placed:
    """The search for the phis of one variable or cell, over the names of blocks."""

    name: str
    defining: tuple[str, ...]
    using: tuple[str, ...]  # the blocks that read it before they write it
    phis: tuple[tuple[str, str], ...]  # each with the block whose frontier holds it
    declined: tuple[str, ...]  # in such a frontier too, but the form has no phi there


@frozen
class Renamed:
    """The walk has passed an instruction, which left `name` with this stack."""

    block: str
    before: Instruction
    after: Instruction | None  # None for a phi, whose operands come later, and for what is deleted
    name: str
    stack: tuple[Operand, ...]


@frozen
class Filled:
    """The walk has given the phi for `name` in `successor` its operand from `block`."""

    block: str
    successor: str
    name: str
    operand: Operand


Event: TypeAlias = Placed | Renamed | Filled


class Placement:
    def __init__(self, cfg: Cfg) -> None:
        self.cfg = cfg
        self.dominators = Dominators(cfg)

    def always_written(self, defining: Collection[int], using: Collection[int]) -> bool:
        """Whether one block alone defines it, and is on every path to a use."""
        return len(defining) == 1 and all(
            self.dominators.strictly_dominates(definition, use) for definition in defining for use in using
        )

    def live_in(self, defining: Collection[int], using: Collection[int]) -> set[int]:
        """The blocks where it is live in, as far as they matter: the entry, and those that a write reaches.

        Going all the way back for each variable that may be unset would take quadratic time.
        """
        first = min((self._first_reached[block] for block in defining), default=len(self.cfg))
        live, worklist, predecessors = set(), list(using), self.cfg.predecessors
        while worklist:
            block = worklist.pop()
            if block < first:
                live.add(0)
            elif block not in live:
                live.add(block)
                for source in predecessors[block]:
                    if source not in defining and source not in live:
                        worklist.append(source)
        return live

    @cached_property
    def _first_reached(self) -> dict[int, int]:
        """For each block, the first one in the text that it can reach."""
        found: dict[int, int] = {}
        for first in range(len(self.cfg)):
            worklist = [first]
            while worklist:
                if (block := worklist.pop()) not in found:
                    found[block] = first
                    worklist += self.cfg.predecessors[block]
        return found

    def event(self, name: str, defining: Collection[int], using: Collection[int], phis: dict[int, int]) -> Placed:
        def named(blocks: Collection[int]) -> tuple[str, ...]:
            return tuple(self.cfg.names[block] for block in sorted(blocks))

        met = {join for block in (*defining, *phis) for join in self.dominators.frontiers[block]}
        causes = tuple((self.cfg.names[join], self.cfg.names[cause]) for join, cause in phis.items())
        return Placed(name, named(defining), named(using), causes, named(met - phis.keys()))


class Stacks:
    """For each name, the values given to it in the blocks that dominate the current one."""

    def __init__(self) -> None:
        self.of: dict[str, list[Operand]] = defaultdict(list)
        self._pushed: list[str] = []

    def push(self, name: str, value: Operand) -> None:
        self.of[name].append(value)
        self._pushed.append(name)

    def top(self, name: str, default: Operand) -> Operand:
        stack = self.of.get(name)
        return stack[-1] if stack else default

    def walk(self, dominators: Dominators, only: Collection[int] | None = None) -> Iterator[int]:
        """The blocks down the dominator tree. What a block pushes is popped once its subtree is done."""
        above: list[tuple[int, int]] = []  # each block on the way down, with the pushes made before it
        for block in dominators.preorder if only is None else sorted(only, key=dominators.preorder_number):
            while above and not dominators.dominates(above[-1][0], block):
                _, earlier = above.pop()
                while len(self._pushed) > earlier:
                    self.of[self._pushed.pop()].pop()
            above.append((block, len(self._pushed)))
            yield block


class Versions:
    """Hands out `x.1`, `x.2`..., skipping the names that are taken."""

    def __init__(self, taken: Collection[str]) -> None:
        self._taken = set(taken)
        self.stems: dict[str, str] = {}  # of each name that was handed out
        self._counts: dict[str, int] = defaultdict(int)

    def next(self, stem: str) -> str:
        while True:
            number = self._counts[stem] = self._counts[stem] + 1
            if (name := f"{stem}.{number}") not in self._taken:
                self.stems[name] = stem
                self._taken.add(name)
                return name
