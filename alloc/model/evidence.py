"""What the splitting oracle knows beyond its bound: the prices that prove it, and what they say of each line."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from attrs import field, frozen


class Prices(NamedTuple):
    """By row of the model: a numerator. Rows that are left out have the price 0."""

    numerators: Mapping[int, int]
    denominator: int = 1


class Split(NamedTuple):
    """Two cases: the column is at most this, or it is more."""

    column: int
    at_most: int


# A tree in prefix order: a split is followed by the proofs of its two cases.
Proof: TypeAlias = Sequence[Prices | Split]


@frozen(eq=False)
class Evidence:
    bound: int = 0  # that the proof gives
    proof: Proof = (Prices({}),)
    all_limits: bool = True  # whether the model had every limit on registers, or only the tightest
    worth: Mapping[int, Fraction] = field(factory=dict)  # by line, highest first: the price of a register there
