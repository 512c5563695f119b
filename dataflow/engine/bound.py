"""The equations of an analysis on one function: its nodes are blocks, and each block is a run of steps."""

from collections.abc import Callable, Sequence
from typing import Any

from dataflow.engine.equations import Direction, Equations
from dataflow.engine.flow import EXIT, Flow
from dataflow.engine.lattices import Lattice, Shown, T


class Bound(Equations[T]):
    """A subclass gives `transfers`, and may add shortcuts. `start` is the fact at the entry, or at every exit."""

    def __init__(
        self,
        name: str,
        flow: Flow,
        direction: Direction,
        lattice: Lattice[T],
        start: T,
        refine: Callable[[int, int, T], T] | None = None,
    ) -> None:
        """`refine` is what taking an edge between two blocks does to a fact, apart from the edge's steps."""
        super().__init__(direction, lattice)
        self.name, self.flow, self.start, self.refine = name, flow, start, refine
        self.edge = self.along if refine or flow.edges else None

    def transfers(self, segment: int) -> Sequence[Callable[[T], T]]:
        """The transfer function of each step, in program order."""
        raise NotImplementedError

    def replay(self, segment: int, fact: T) -> list[T]:
        """The facts before, between and after the steps, in program order, given the one that flows in."""
        transfers = self.transfers(segment)
        facts = [fact]
        for transfer in transfers if self.forward else reversed(transfers):
            facts.append(transfer(facts[-1]))
        return facts if self.forward else facts[::-1]

    def transfer(self, node: int, fact: T) -> T:
        """Across a block, or any other segment."""
        return self.replay(node, fact)[-1 if self.forward else 0]

    def boundary(self, node: int) -> T:
        return self.start if self.forward else self.along(node, EXIT, self.start)

    def along(self, source: int, target: int, fact: T) -> T:
        """A fact carried over an edge, whose ends are in program order. A run takes the branch, then the steps."""
        refine = self.refine if target != EXIT else None
        if refine and self.forward:
            fact = refine(source, target, fact)
        if (segment := self.flow.edges.get((source, target))) is not None:
            fact = self.transfer(segment, fact)
        return refine(source, target, fact) if refine and not self.forward else fact

    def for_one_run(self) -> Equations[T]:
        """Equations for one run of the solver and nothing else, so `transfer` may remember its results."""
        return self

    def value(self, fact: T) -> Any:
        """A fact as the callers of `Result` get it."""
        return fact

    def shown(self, fact: Any) -> Shown:
        """A fact, or its `value`, as reports give it."""
        shown, hidden = self.lattice.show(fact), self.flow.hidden
        if isinstance(shown, dict):
            return {key: value for key, value in shown.items() if key not in hidden}
        return [name for name in shown if name not in hidden] if isinstance(shown, list) else shown

    def notes(self) -> list[str]:
        """What a reader must know to read this result rightly."""
        return []
