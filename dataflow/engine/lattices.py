"""Lattices, and the blocks to build them from. Facts are immutable and compared with `==`.

Every lattice here is drawn as in the Dragon book: facts start at the top, and `meet` goes down. So the top is
the empty set under union, the full set under intersection, and `unset` among values; `any` is at the bottom.
"""

import enum
import operator
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, Generic, TypeAlias, TypeVar

from attrs import frozen

from dataflow.text import braces, natural

T = TypeVar("T")
Shown: TypeAlias = list[str] | dict[str, Any] | str  # a set, a map to any of these, or a single value


def as_text(shown: Shown) -> str:
    if isinstance(shown, dict):
        return braces(f"{key}: {as_text(value)}" for key, value in shown.items())
    return shown if isinstance(shown, str) else braces(shown)


@frozen
class Lattice(Generic[T]):
    """`top` is the identity of `meet`, and so the value that every fact starts from."""

    top: T
    meet: Callable[[T, T], T]
    show: Callable[[T], Shown] = str


class Extreme(enum.Enum):
    """The top and the bottom of a lattice of values."""

    UNSET = "unset"
    ANY = "any"

    def __str__(self) -> str:
        return self.value


UNSET, ANY = Extreme.UNSET, Extreme.ANY


def powerset(universe: Iterable[Hashable] | None = None) -> Lattice[frozenset[Any]]:
    """Frozensets under union; or, given a universe, its subsets under intersection."""

    def show(fact: frozenset[Any]) -> Shown:
        return sorted(map(str, fact), key=natural)

    if universe is None:
        return Lattice(frozenset(), operator.or_, show)
    return Lattice(frozenset(universe), operator.and_, show)


def flat() -> Lattice[Any]:
    """`UNSET`, any single value, or `ANY` where two values meet."""

    def meet(a: Any, b: Any) -> Any:
        same = type(a) is type(b) and a == b  # 1, 1.0 and true are three values
        return b if a is UNSET else a if b is UNSET or same else ANY

    return Lattice(UNSET, meet)


def mapping(values: Lattice[T]) -> Lattice[Mapping[Any, T]]:
    """Dicts that meet key by key. A missing key stands for the top of `values`."""

    def meet(a: Mapping[Any, T], b: Mapping[Any, T]) -> Mapping[Any, T]:
        if not a or not b or a is b:
            return a or b
        met = dict(a)
        for key, value in b.items():
            if (own := met.setdefault(key, value)) is not value:
                met[key] = values.meet(own, value)
        return met

    def show(fact: Mapping[Any, T]) -> Shown:
        keys = sorted((key for key in fact if fact[key] != values.top), key=lambda key: natural(str(key)))
        return {str(key): as_text(values.show(fact[key])) for key in keys}

    return Lattice({}, meet, show)


def lift(inner: Lattice[T], name: str = "unreachable") -> Lattice[T | None]:
    """The same facts under a new top, None."""
    return Lattice(
        None,
        lambda a, b: b if a is None else a if b is None else inner.meet(a, b),
        lambda fact: name if fact is None else inner.show(fact),
    )


def product(*parts: Lattice[Any]) -> Lattice[tuple[Any, ...]]:
    """Tuples that meet position by position."""
    return Lattice(
        tuple(part.top for part in parts),
        lambda a, b: tuple(part.meet(x, y) for part, x, y in zip(parts, a, b)),
        lambda fact: "(" + ", ".join(as_text(part.show(x)) for part, x in zip(parts, fact)) + ")",
    )
