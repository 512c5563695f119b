"""Values as terms, so that two values are equal if they were computed alike, whichever instruction did it.

Terms are hash-consed, as in value numbering: there is one object for each, and operands that commute are sorted.
"""

from collections.abc import Hashable, Sequence
from typing import TypeAlias

from attrs import frozen

_MOST_TRIES = 1000


@frozen(eq=False)
class Term:
    number: int
    outline: int  # the same for terms that differ only in their unknowns
    operands: tuple["Term", ...] = ()
    commutes: bool = False


class Terms:
    def __init__(self) -> None:
        self._known: dict[Hashable, Term] = {}
        self._outlines: dict[Hashable, int] = {}

    def of(self, operation: Hashable, operands: Sequence[Term] = (), commutes: bool = False) -> Term:
        operands = tuple(sorted(operands, key=lambda each: (each.outline, each.number)) if commutes else operands)
        if (key := (operation, operands)) not in self._known:
            outline = self._outlines.setdefault((operation, *(each.outline for each in operands)), len(self._outlines))
            self._known[key] = Term(len(self._known), outline, operands, commutes)
        return self._known[key]

    def unknown(self, name: Hashable) -> Term:
        """It may stand for any one other unknown."""
        return self._known.setdefault((name,), Term(len(self._known), outline=-1))


Pairs: TypeAlias = list[tuple[Term, Term]]


def unifier(goals: Pairs) -> dict[Term, Term] | None:
    """Pair the unknowns one to one so that each goal is an equation; the terms above them are paired too.

    Returns None if that cannot be done, and pairs nothing if the search gives up.
    """
    if any(first.outline != second.outline for first, second in goals):
        return None
    # A choice is between the two orders of operands that commute. Choices wait, as the other goals decide most.
    ways: list[tuple[Pairs, Pairs, dict[Term, Term]]] = [(goals, [], {})]
    for _ in range(_MOST_TRIES):
        if not ways:
            return None
        goals, choices, partner = ways.pop()
        while goals or choices:
            if not goals:
                first, second = choices.pop()
                goals = list(zip(first.operands, second.operands))
                ways.append((list(zip(first.operands, second.operands[::-1])), list(choices), dict(partner)))
            first, second = goals.pop()
            if first is second or partner.get(first) is second:
                continue
            if first in partner or second in partner:
                break
            partner[first], partner[second] = second, first
            if first.commutes and first.operands[0].outline == first.operands[1].outline:
                choices.append((first, second))
            else:
                goals += zip(first.operands, second.operands)
        else:
            return partner
    return {}
