"""What the splitting oracle knows beyond its bound: the prices that prove it, and what they say of each line."""

from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

from attrs import field, frozen


class Prices(NamedTuple):
    """By row of the model: a numerator. Rows that are left out have the price 0."""

    numerators: Mapping[int, int]
    denominator: int = 1


@frozen(eq=False)
class Evidence:
    bound: int = 0  # that the prices give
    prices: Prices = field(factory=lambda: Prices({}))
    all_limits: bool = True  # whether the model had every limit on registers, or only the tightest
    worth: Mapping[int, Fraction] = field(factory=dict)  # by line, highest first: the price of a register there
