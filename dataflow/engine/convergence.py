"""Stop a solver whose facts will never settle, and say which ones keep changing."""

from collections import Counter
from collections.abc import Sequence
from typing import Generic

from dataflow.engine.lattices import Lattice, Shown, T, as_text
from dataflow.errors import ConvergenceError

_REVERSALS = 32  # how often one node's fact may climb back before we call it oscillation


class Watch(Generic[T]):
    """Under a monotone transfer function a fact only descends, and in a finite lattice not for long."""

    def __init__(self, lattice: Lattice[T], max_changes: int, names: Sequence[object]) -> None:
        self.lattice, self.max_changes, self.names = lattice, max_changes, names
        self.changes: Counter[int] = Counter()
        self.reversals: Counter[int] = Counter()

    def record(self, node: int, old: T, new: T) -> None:
        show, met = self.lattice.show, new if old is self.lattice.top else self.lattice.meet(old, new)
        self.changes[node] += 1
        if met is not new and met != new and show(met) != show(new):
            self.reversals[node] += 1
        if self.reversals[node] > _REVERSALS:
            cause = "oscillate, so the transfer function is not monotone"
        elif self.changes[node] > self.max_changes:
            cause = f"still change after {self.max_changes:,} visits; an endless descent needs widening"
        else:
            return
        moving = _difference(show(old), show(new))
        raise ConvergenceError(f"no fixpoint: at {self.names[node]}, the facts {moving} {cause}")


def _difference(old: Shown, new: Shown) -> str:
    if isinstance(old, str) or isinstance(new, str):
        return f"{as_text(old)} and {as_text(new)}"
    before, after = (shown if isinstance(shown, dict) else dict.fromkeys(shown, "") for shown in (old, new))
    return as_text([key for key in before | after if before.get(key) != after.get(key)][:10])
