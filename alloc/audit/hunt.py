"""Search for a small input on which an allocator is invalid or worse than the optimum."""

import random
from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Any, Generic, TypeVar

from attrs import frozen

from alloc.audit.allocate import METHODS
from alloc.audit.compare import COMPARE_TIMEOUT, Comparison, Outcome, attempt
from alloc.audit.plugins import Plugin, as_plugin
from alloc.formats import Subject
from alloc.formats.node_link import from_data
from alloc.machine.machine import TooFewRegistersError, check_register_count
from alloc.model.problem import problem_of
from alloc.oracle.clock import Deadline
from dataflow.errors import InputError
from dataflow.formats import parse, unparse
from dataflow.teach.generate import random_source
from dataflow.text import unknown

Case = TypeVar("Case")
_Edges = tuple[int, frozenset[tuple[int, int]]]  # the number of nodes, and the edges
_TRIES_A_SIZE = 150


@frozen
class Counterexample:
    subject: Subject
    method: str
    comparison: Comparison
    tries: int
    minimal: bool  # nothing more can be removed; false if time ran out first


@frozen
class _Kind(Generic[Case]):
    generate: Callable[[random.Random, int], Case]
    smaller: Callable[[Case], Iterator[Case]]
    subject: Callable[[Case], Subject]


def _random_graph(rng: random.Random, size: int) -> _Edges:
    density = rng.uniform(0.3, 0.8)
    return size, frozenset(pair for pair in combinations(range(size), 2) if rng.random() < density)


def _smaller_graphs(graph: _Edges) -> Iterator[_Edges]:
    """Without a node, without an edge, or with two nodes made one, which shortens a cycle."""
    size, edges = graph

    def dropping(gone: int, heir: int | None) -> _Edges:
        pairs = ([heir if v == gone else v for v in edge] for edge in edges)
        kept = (sorted(v - (v > gone) for v in pair if v is not None) for pair in pairs)
        return size - 1, frozenset((pair[0], pair[-1]) for pair in kept if pair[0] != pair[-1])

    yield from (dropping(node, None) for node in range(size))
    yield from ((size, edges - {edge}) for edge in sorted(edges))
    yield from (dropping(b, a) for a, b in combinations(range(size), 2))


def _graph_subject(graph: _Edges) -> Subject:
    names = [chr(ord("a") + n) if n < 26 else f"n{n}" for n in range(graph[0])]
    return from_data({"name": "case", "nodes": names, "edges": [(names[a], names[b]) for a, b in sorted(graph[1])]}, "")


def _smaller_programs(lines: list[str]) -> Iterator[list[str]]:
    return (lines[:n] + lines[n + 1 :] for n in range(len(lines)))


KINDS: dict[str, _Kind[Any]] = {
    "graphs": _Kind(_random_graph, _smaller_graphs, _graph_subject),
    "programs": _Kind(  # written and read again, so that messages give the lines of the saved file
        lambda rng, size: random_source(rng, rng.randint(1, 4), size).splitlines(),
        _smaller_programs,
        lambda lines: parse(unparse(parse("\n".join(lines))))["main"],
    ),
}


def _symptom(outcome: Outcome) -> str:
    """Shrinking keeps this, or a conflict could end as some other bug, such as a crash on the empty graph."""
    if outcome.failure:
        return str(outcome.failure).partition(":")[0]
    return outcome.faults[0].kind if outcome.faults else "cost"


def hunt(
    method: Plugin | str | Callable[[Any, int], Any],
    registers: int,
    *,
    kind: str = "graphs",
    seed: int = 0,
    cost: str = "loops",
    timeout: float = COMPARE_TIMEOUT,
) -> Counterexample | None:
    """`method` is one of ours by name, or a user's allocator. Finding nothing proves nothing.

    >>> len(hunt("chaitin", registers=2).subject.names)
    4
    """
    check_register_count(registers)
    if kind not in KINDS:
        raise InputError(unknown("kind of case", kind, KINDS))
    if isinstance(method, str) and ":" not in method and method not in METHODS:
        raise InputError(unknown("method", method, METHODS))
    entrant = method if isinstance(method, str) and method in METHODS else as_plugin(method)
    name = entrant if isinstance(entrant, str) else entrant.name
    cases, rng, deadline = KINDS[kind], random.Random(seed), Deadline(timeout)
    each = max(1.0, timeout / 5)

    def loss(case: Any, like: Comparison | None = None) -> Comparison | None:
        """The comparison, if the method loses; while shrinking, in the same way as before."""
        try:
            problem = problem_of(cases.subject(case), cost)
        except InputError:  # a line that others need is gone
            return None
        try:
            problem.require(registers)
            theirs = attempt(problem, registers, entrant, each)
            if theirs.allocation and not theirs.allocation.cost:
                return None
            if like and _symptom(like.outcomes[name]) != _symptom(theirs):
                return None
            best = attempt(problem, registers, "exact", each)
        except TooFewRegistersError:
            return None
        if not best.allocation or (theirs.allocation and theirs.allocation.exact_cost <= best.allocation.exact_cost):
            return None
        return Comparison(problem, registers, {name: theirs, "exact": best})

    tries, found = 0, None
    while found is None:
        tries += 1
        if not deadline.remaining:
            return None
        case = cases.generate(rng, registers + 2 + min(tries // _TRIES_A_SIZE, rng.randint(2, 8)))
        found = loss(case)
    shrinking = Deadline(timeout)
    while True:
        for smaller in cases.smaller(case):
            if not shrinking.remaining:
                return Counterexample(cases.subject(case), name, found, tries, minimal=False)
            if again := loss(smaller, found):
                case, found = smaller, again
                break
        else:
            return Counterexample(cases.subject(case), name, found, tries, minimal=True)
