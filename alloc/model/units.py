"""What a cost is. It is kept exact, so that two optima can be compared."""

from fractions import Fraction
from typing import TypeAlias

Cost: TypeAlias = int | Fraction
COST_MODELS = ("loops", "frequency", "accesses", "variables")


def plain(cost: Cost) -> int | float:
    """A cost as JSON and people take it."""
    return int(cost) if cost.denominator == 1 else float(cost)
