"""The one interface between an analysis and the solver, after rustc's `Analysis` trait."""

from collections.abc import Callable
from typing import Generic, Literal, TypeAlias

from dataflow.engine.lattices import Lattice, T

Direction: TypeAlias = Literal["forward", "backward"]
DIRECTIONS = ("forward", "backward")


class Equations(Generic[T]):
    """outgoing[n] = transfer(n, incoming[n]), where incoming[n] meets all that the edges bring to n.

    A subclass gives `transfer` and `boundary`, and sets the hooks that it has.
    """

    edge: Callable[[int, int, T], T] | None = None  # of the source and the target, in program order, and a fact
    widen: Callable[[int, T, T], T] | None = None  # of a loop's header, its old fact and its new one
    narrow: Callable[[int, T, T], T] | None = None
    monotone = False  # known for certain, so there is no need to watch
    max_changes = 1000  # of one node's fact

    def __init__(self, direction: Direction, lattice: Lattice[T]) -> None:
        self.direction, self.lattice = direction, lattice
        self.forward = direction == "forward"

    def transfer(self, node: int, fact: T) -> T:
        raise NotImplementedError

    def boundary(self, node: int) -> T:
        """What flows into an entry (forward) or an exit (backward)."""
        raise NotImplementedError


class GraphEquations(Equations[T]):
    """Equations given as two functions."""

    def __init__(
        self,
        direction: Direction,
        lattice: Lattice[T],
        transfer: Callable[[int, T], T],
        boundary: Callable[[int], T],
        edge: Callable[[int, int, T], T] | None = None,
        *,
        monotone: bool = False,
        max_changes: int = Equations.max_changes,
    ) -> None:
        super().__init__(direction, lattice)
        self.transfer, self.boundary = transfer, boundary  # type: ignore[assignment, method-assign]
        self.edge, self.monotone, self.max_changes = edge, monotone, max_changes
