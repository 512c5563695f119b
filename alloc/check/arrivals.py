"""Guess where each input arrives, from where its reads look for it. The check proper confirms or refutes the guess."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

from alloc.check.alignment import Alignment, Reads, Step
from alloc.check.holdings import readings
from alloc.check.witness import Claim, origins
from dataflow.cfg import FlowGraph

_Arrivals: TypeAlias = dict[str, str]  # the place of each variable at the entry
_Choice: TypeAlias = list[_Arrivals]  # what each order of one instruction's operands would need


def arrival_places(
    alignment: Alignment, graph: FlowGraph, params: Mapping[str, str], inputs: Sequence[str]
) -> dict[str, str]:
    steps = [
        (number, position, readings(action, alignment.homes))
        for number, piece in enumerate(alignment.pieces)
        for position, action in enumerate(piece.actions)
        if isinstance(action, Step)
    ]

    def at_entry(chosen: Iterable[tuple[int, int, Reads]]) -> Iterator[Claim | bool]:
        claims = ((n, at, (place, variable)) for n, at, reads in chosen for variable, place in reads)
        return (claim for claim, _ in origins(alignment, graph, claims))

    def guesses(chosen: Iterable[tuple[int, int, Reads]]) -> _Arrivals:
        pairs = [pair for pair in map(_arrival, at_entry(chosen)) if pair]
        return dict(reversed(pairs))  # the nearest read wins

    found = dict(params)
    if inputs:
        found = guesses((n, at, orders[0]) for n, at, orders in steps if len(orders) == 1) | found
    if found.keys() >= set(inputs):
        return found

    # If the other inputs are read at all, it is where operands may be swapped.
    needs = ([_needs(at_entry([(n, at, reads)])) for reads in orders] for n, at, orders in steps if len(orders) > 1)
    chosen = _choose(found, [[way for way in ways if way is not None] for ways in needs])
    return guesses((n, at, orders[0]) for n, at, orders in steps) | chosen


def _arrival(claim: Claim | bool) -> tuple[str, str] | None:
    match claim:
        case (str(place), str(variable)):
            return variable, place
    return None


def _needs(claims: Iterable[Claim | bool]) -> _Arrivals | None:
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


def _choose(known: _Arrivals, choices: list[_Choice]) -> _Arrivals:
    """As in 2-SAT: take a way, follow what it forces, and take another only if that ends in a conflict."""
    choices = [choice for choice in choices if choice and all(choice)]
    while choices:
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
