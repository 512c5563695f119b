"""Guess what a rewritten function does not say: where inputs arrive, and which slot is whose home.

Both show in what its reads look for. The check proper confirms or refutes the guess.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias

from alloc.check.claims import Claim, Point, Read, Trace
from dataflow.ir import Address, Expr, Operand
from dataflow.ir.machine import Location

_Arrivals: TypeAlias = dict[int, Location]  # by variable
_Choice: TypeAlias = list[_Arrivals]  # what each order of one instruction's operands would need


def addresses_met(trace: Trace) -> Iterator[tuple[str, str]]:
    """Each pair (x, s) where a read wants `&x` and finds `&s`."""

    def pairs(wanted: Operand, found: Operand) -> Iterator[tuple[str, str]]:
        if isinstance(wanted, Address) and isinstance(found, Address):
            yield wanted.variable, found.variable
        elif isinstance(wanted, Expr) and isinstance(found, Expr) and wanted.op == found.op:
            for both in zip(wanted.args, found.args):
                yield from pairs(*both)

    for found, wanted in trace.clashes:
        yield from pairs(wanted.value, found.value)


def arrival_places(trace: Trace, known: Mapping[int, Location]) -> _Arrivals:
    """For the variables that are read before they are written, beside those whose places are known."""
    if all(variable in known for _, variable, _ in trace.on_entry if isinstance(variable, int)):
        return dict(known)
    rests_on: dict[Point, list[Claim]] = {}
    for claim in trace.on_entry:
        for point in trace.resting_on([(0, claim)]):
            rests_on.setdefault(point, []).append(claim)

    def at_entry(reads: Iterable[Read]) -> Iterator[Claim | None]:
        """None for a read that no arrival can make right."""
        for read in reads:
            if not isinstance(read.claim, bool):
                yield from rests_on.get((read.stretch, read.claim), ())
            if read.claim is False or (read.stretch, read.claim) in trace.false:
                yield None

    def guesses(reads: Iterable[Read]) -> _Arrivals:
        pairs = [pair for pair in map(_arrival, at_entry(reads)) if pair]
        return dict(reversed(pairs))  # the first read wins

    found = guesses(read for ways in trace.reads if len(ways) == 1 for read in ways[0]) | dict(known)
    # If the other inputs are read at all, it is where operands may be swapped.
    needs = ([_needs(at_entry(way)) for way in ways] for ways in trace.reads if len(ways) > 1)
    chosen = _choose(found, [[way for way in ways if way is not None] for ways in needs], trace)
    return guesses(read for ways in trace.reads for read in ways[0]) | chosen


def _arrival(claim: Claim | None) -> tuple[int, Location] | None:
    if claim and isinstance(claim[0], str) and isinstance(claim[1], int):
        return claim[1], claim[0]
    return None


def _needs(claims: Iterable[Claim | None]) -> _Arrivals | None:
    """The arrivals that make all the claims true; None if no arrivals can."""
    found: _Arrivals = {}
    for pair in map(_arrival, claims):
        if not pair or not _agree(found, dict([pair])):
            return None
        found.update([pair])
    return found


def _agree(known: _Arrivals, more: _Arrivals) -> bool:
    """A variable arrives in one place, and a place receives one variable."""
    return all(known[v] == place if v in known else place not in known.values() for v, place in more.items())


def _choose(known: _Arrivals, choices: list[_Choice], trace: Trace) -> _Arrivals:
    """As in 2-SAT: take a way, follow what it forces, and take another only if that ends in a conflict."""
    choices = [choice for choice in choices if choice and all(choice)]
    while choices:
        trace.budget.spend(len(choices))
        ways, *choices = choices
        outcomes = (_propagate(known | way, choices) for way in ways if _agree(known, way))
        if outcome := next(filter(None, outcomes), None):
            known, choices = outcome
    return known


def _propagate(known: _Arrivals, choices: list[_Choice]) -> tuple[_Arrivals, list[_Choice]] | None:
    """Make each choice that has one way left. Returns those that stay open, or None at a conflict."""
    while True:
        size, undecided = len(known), []
        for choice in choices:
            ways = [way for way in choice if _agree(known, way)]
            if not ways:
                return None
            if len(ways) == 1:
                known = known | ways[0]
            else:
                undecided.append(ways)
        choices = undecided
        if len(known) == size:
            return known, choices
