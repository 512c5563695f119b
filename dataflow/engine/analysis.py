"""An analysis, bound to one function and ready to solve; and the route for analyses written in Python."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Generic

from attrs import frozen

from dataflow.engine.flow import EXIT, SPARE, Flow
from dataflow.engine.lattices import Lattice, Shown, T
from dataflow.engine.solver import Direction, Equations
from dataflow.ir import Function, Instruction


class Bound(Generic[T]):
    """What the engine needs of any analysis. Subclasses give `transfers`, and may add shortcuts."""

    widen: Callable[[int, T, T], T] | None = None  # of a loop head, its old fact and its new one
    narrow: Callable[[int, T, T], T] | None = None
    refine: Callable[[int, int, T], T] | None = None  # on the edge between two blocks, before its phis
    monotone = False
    max_changes = 1000

    def __init__(self, name: str, flow: Flow, direction: Direction, lattice: Lattice[T], boundary: T) -> None:
        self.name, self.flow, self.direction = name, flow, direction
        self.lattice, self.boundary = lattice, boundary
        self.forward = direction == "forward"

    def transfers(self, segment: int) -> Sequence[Callable[[T], T]]:
        """The transfer function of each step, in program order."""
        raise NotImplementedError

    def value(self, fact: T) -> Any:
        """A fact as callers of `Result.before` and `Result.after` get it."""
        return fact

    def shown(self, fact: T) -> Shown:
        """A fact as reports give it."""
        shown = self.lattice.show(fact)
        if isinstance(shown, dict):
            return {key: value for key, value in shown.items() if key != SPARE}
        return [name for name in shown if name != SPARE] if isinstance(shown, list) else shown

    def notes(self) -> list[str]:
        """What a reader must know to read this result rightly."""
        return []

    def replay(self, segment: int, fact: T) -> list[T]:
        """The facts before, between and after the steps, in program order, given the one that flows in."""
        steps = list(zip(self.flow.segments[segment], self.transfers(segment)))
        facts = [fact]
        for step, transfer in steps if self.forward else reversed(steps):
            fact = self.lattice.meet(fact, transfer(fact)) if step.op == "clobber" else transfer(fact)
            facts.append(fact)
        return facts if self.forward else facts[::-1]

    def across(self, segment: int, fact: T) -> T:
        return self.replay(segment, fact)[-1 if self.forward else 0]

    def along(self, source: int, target: int, fact: T) -> T:
        """A fact carried over an edge, whose ends are in program order."""
        if self.refine and target != EXIT:
            fact = self.refine(source, target, fact)
        segment = self.flow.edges.get((source, target))
        return fact if segment is None else self.across(segment, fact)

    def equations_to_solve(self) -> Equations[T]:
        """For one run of the solver and nothing else: the transfer function may remember its results."""
        return self.equations()

    def equations(self) -> Equations[T]:
        return Equations(
            self.direction,
            self.lattice,
            self.across,
            lambda node: self.boundary if self.forward else self.along(node, EXIT, self.boundary),
            self.along if self.refine or self.flow.edges else None,
            self.widen,
            self.narrow,
            self.monotone,
            self.max_changes,
        )


@frozen
class Analysis(Generic[T]):
    """An analysis in Python, for what a spec cannot say.

    `transfer(instruction, fact)` returns the fact after the instruction, or before it if the
    direction is backward, and leaves its argument unchanged. `boundary(function)` flows into the
    entry or into every exit, and defaults to the lattice's top.
    """

    lattice: Lattice[T]
    transfer: Callable[[Instruction, T], T]
    direction: Direction = "forward"
    boundary: Callable[[Function], T] | None = None
    widen: Callable[[T, T], T] | None = None
    narrow: Callable[[T, T], T] | None = None
    name: str = "analysis"

    def bind(self, flow: Flow) -> Bound[T]:
        return _BoundAnalysis(self, flow)


class _BoundAnalysis(Bound[T]):
    def __init__(self, analysis: Analysis[T], flow: Flow) -> None:
        boundary = analysis.boundary(flow.function) if analysis.boundary else analysis.lattice.top
        super().__init__(analysis.name, flow, analysis.direction, analysis.lattice, boundary)
        self.transfer = analysis.transfer
        if widen := analysis.widen:
            self.widen = lambda _, old, new: widen(old, new)
        if narrow := analysis.narrow:
            self.narrow = lambda _, old, new: narrow(old, new)
        self.max_changes = 1000 + 2 * sum(map(len, flow.segments))

    def transfers(self, segment: int) -> Sequence[Callable[[T], T]]:
        return [partial(self.transfer, step) for step in self.flow.segments[segment]]
