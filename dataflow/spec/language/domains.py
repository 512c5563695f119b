"""The lattices of a value spec. An element stands for a set of integers: none for `UNSET`, all for `ANY`.

`meet` is what the engine does where paths join, so it stands for at least the union of the two sets.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import combinations
from typing import NamedTuple, TypeAlias

from dataflow.engine.lattices import ANY, UNSET, Extreme
from dataflow.errors import UnsupportedError
from dataflow.ir.operations import MAX, MIN


def bound_text(n: int) -> str:
    return {MIN: "MIN", MAX: "MAX"}.get(n, str(n))


class Interval(NamedTuple):
    """The integers from `lo` to `hi`, both included."""

    lo: int
    hi: int

    def __str__(self) -> str:
        return f"[{bound_text(self.lo)}, {bound_text(self.hi)}]"


Value: TypeAlias = Extreme | str | int | Interval


class Domain:
    def abstract(self, n: int) -> Value:
        """The least element that contains n."""
        raise NotImplementedError

    def contains(self, value: Value, n: int) -> bool:
        raise NotImplementedError

    def meet(self, a: Value, b: Value) -> Value:
        raise NotImplementedError

    def hasse(self) -> list[tuple[str, str]]:
        raise UnsupportedError("the lattice of intervals is too tall to draw")


def bounds(value: Value) -> tuple[int, int]:
    """Of a constant or an interval. `UNSET` has its lower bound above its upper."""
    if isinstance(value, Interval):
        return value
    if isinstance(value, int):
        return value, value
    return (MIN, MAX) if value is ANY else (MAX, MIN)


class Intervals(Domain):
    def span(self, lo: int, hi: int) -> Value:
        if lo > hi:
            return UNSET
        return ANY if lo < MIN or hi > MAX or (lo, hi) == (MIN, MAX) else self._proper(lo, hi)

    def _proper(self, lo: int, hi: int) -> Value:
        return Interval(lo, hi)

    def abstract(self, n: int) -> Value:
        return self.span(n, n)

    def contains(self, value: Value, n: int) -> bool:
        lo, hi = bounds(value)
        return lo <= n <= hi

    def meet(self, a: Value, b: Value) -> Value:
        if a == b:
            return a
        (a_lo, a_hi), (b_lo, b_hi) = bounds(a), bounds(b)
        return self.span(min(a_lo, b_lo), max(a_hi, b_hi))


class Constants(Intervals):
    """Intervals of one number each."""

    def _proper(self, lo: int, hi: int) -> Value:
        return lo if lo == hi else ANY

    def hasse(self) -> list[tuple[str, str]]:
        row = ["...", "-1", "0", "1", "... "]  # the space keeps the two ends apart
        return [*(("unset", name) for name in row), *((name, "any") for name in row)]


class Finite(Domain):
    """Declared elements, each with a test for its integers, and pairs (lower, upper) that order them."""

    def __init__(self, meanings: Mapping[str, Callable[[int], bool]], order: Sequence[tuple[Value, Value]]) -> None:
        self.meanings = meanings
        self.elements: list[Value] = [UNSET, *meanings, ANY]
        self.above: dict[Value, set[Value]] = {x: {x, ANY} for x in self.elements}  # x included
        self.above[UNSET] = set(self.elements)
        for lower, upper in order:
            self.above[lower].add(upper)
        for middle in self.elements:  # Warshall's transitive closure
            for x in self.elements:
                if middle in self.above[x]:
                    self.above[x] |= self.above[middle]
        # An element has more above it than anything that it is below.
        self.ascending = sorted(self.elements, key=lambda x: -len(self.above[x]))

    @cached_property
    def flaw(self) -> str | None:
        """Why the order is not a lattice. Being finite and bounded, it is one if every pair has a join."""
        for a, b in combinations(self.elements, 2):
            if a in self.above[b] and b in self.above[a]:
                return f"{a} and {b} are each below the other"
        for a, b in combinations(self.elements, 2):
            least = self.meet(a, b)
            rivals = (self.above[a] & self.above[b]) - self.above[least]
            if rivals:
                rival = next(x for x in self.ascending if x in rivals)
                return f"{a} and {b} have no least upper bound: both {least} and {rival} are minimal"
        return None

    def abstract(self, n: int) -> Value:
        return next(x for x in self.ascending if self.contains(x, n))

    def contains(self, value: Value, n: int) -> bool:
        return self.meanings[value](n) if isinstance(value, str) else value is ANY

    def meet(self, a: Value, b: Value) -> Value:
        if a == b:
            return a
        return next(x for x in self.ascending if x in self.above[a] and x in self.above[b])

    def hasse(self) -> list[tuple[str, str]]:
        return [
            (str(lower), str(upper))
            for lower in self.elements
            for upper in self.elements
            if upper != lower
            and upper in self.above[lower]
            and not any(upper in self.above[x] for x in self.above[lower] - {lower, upper})
        ]
