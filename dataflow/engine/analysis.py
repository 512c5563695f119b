"""An analysis written in Python."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Generic

from attrs import evolve, frozen

from dataflow.engine.bound import Bound
from dataflow.engine.equations import Direction
from dataflow.engine.flow import Flow
from dataflow.engine.lattices import Lattice, T
from dataflow.engine.memory import is_possible, may_write
from dataflow.ir import Function, Instruction


@frozen
class Analysis(Generic[T]):
    """An analysis in Python, for what a spec cannot say.

    `transfer(instruction, fact)` returns the fact after the instruction, or before it if the
    direction is backward, and leaves its argument unchanged. `boundary(function)` flows into the
    entry or into every exit, and defaults to the lattice's top. `edge(jump, target, fact)` returns
    the fact on the edge from a branch to the block named `target`.
    """

    lattice: Lattice[T]
    transfer: Callable[[Instruction, T], T]
    direction: Direction = "forward"
    boundary: Callable[[Function], T] | None = None
    widen: Callable[[T, T], T] | None = None
    narrow: Callable[[T, T], T] | None = None
    name: str = "analysis"
    edge: Callable[[Instruction, str, T], T] | None = None

    def bind(self, flow: Flow) -> Bound[T]:
        return _BoundAnalysis(self, flow)


class _BoundAnalysis(Bound[T]):
    def __init__(self, analysis: Analysis[T], flow: Flow) -> None:
        start = analysis.boundary(flow.function) if analysis.boundary else analysis.lattice.top
        refine = self._branch if analysis.edge else None
        super().__init__(analysis.name, flow, analysis.direction, analysis.lattice, start, refine)
        self.analysis = analysis
        if widen := analysis.widen:
            self.widen = lambda _, old, new: widen(old, new)
        if narrow := analysis.narrow:
            self.narrow = lambda _, old, new: narrow(old, new)
        self.max_changes = 1000 + 2 * sum(len(step.results) or 1 for steps in flow.segments for step in steps)

    def transfers(self, segment: int) -> Sequence[Callable[[T], T]]:
        return [
            partial(self._perhaps if is_possible(step) else self.analysis.transfer, step)
            for step in self.flow.segments[segment]
        ]

    def _perhaps(self, step: Instruction, fact: T) -> T:
        """The user's function sees one variable at a time, in a write that may or may not happen."""
        if step.op == "when":
            return self.lattice.meet(fact, self.analysis.transfer(step, fact))
        shared = evolve(step, args=step.uses, indirect=(), more_results=())
        for variable in may_write(step) if self.forward else reversed(may_write(step)):
            write = copy(shared)  # `evolve` would work out `uses` again for each variable
            object.__setattr__(write, "dest", variable)
            fact = self.lattice.meet(fact, self.analysis.transfer(write, fact))
        return fact

    def _branch(self, source: int, target: int, fact: T) -> T:
        cfg = self.flow.cfg
        if self.analysis.edge and len(cfg.successors[source]) > 1:
            return self.analysis.edge(self.flow.segments[source][-1], cfg.names[target], fact)
        return fact
