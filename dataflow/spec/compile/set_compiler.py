"""Compile the terms of a set spec to operations on int bit vectors.

A term becomes a column: a function that gives its value at every step of a segment. That keeps the
work per instruction inside `map` and comprehensions, and no wide mask outlives its block.
"""

import operator
from collections.abc import Callable, Iterable
from functools import cache, partial, reduce
from itertools import repeat
from typing import Any, TypeAlias

from dataflow.bits import mask, members, without
from dataflow.engine.flow import Flow
from dataflow.engine.memory import named, reads
from dataflow.engine.result import Result
from dataflow.ir import Expr, Instruction
from dataflow.ir.operands import walk
from dataflow.spec.compile.universes import Universes
from dataflow.spec.language.set_terms import LOOKUPS
from dataflow.spec.language.terms import Term

Column: TypeAlias = Callable[[int], Iterable[Any]]

OPERATORS: dict[str, Callable[..., Any]] = {
    "|": operator.or_,
    "&": operator.and_,
    "-": without,
    "if": lambda test, yes, no: yes if test else no,
    "and": lambda *tests: all(tests),
    "or": lambda *tests: any(tests),
    "not": operator.not_,
    "nonempty": bool,
}


class Compiler:
    """The columns of one function. `solve` gives the results of the specs that the terms read."""

    def __init__(self, flow: Flow, solve: Callable[[Any], Result[Any]]) -> None:
        self.flow, self.solve = flow, solve
        self.universes = Universes(flow)
        self._replays: dict[object, Callable[[int], list[int]]] = {}
        self._columns: dict[Term, Column] = {}
        self._variables = cache(self.universes.variables_mask)  # a memory model gives the same sets many times

    def column(self, term: Term) -> Column:
        """The value of a term that does not depend on `incoming`, at each step."""
        if term not in self._columns:
            self._columns[term] = self._compile(term)
        return self._columns[term]

    def _compile(self, term: Term) -> Column:
        segments, universes = self.flow.segments, self.universes
        if term.op in OPERATORS:
            function, columns = OPERATORS[term.op], [self.column(a) for a in term.args]
            return lambda s: map(function, *[column(s) for column in columns])
        if term.op in LOOKUPS:
            return self._lookup(term)
        match term.op:
            case "uses":
                index = universes.variables.index
                return lambda s: [  # one or two operands are the rule, and this is the hottest loop
                    1 << index[u[0]] | 1 << index[u[-1]] if 0 < len(u := step.uses) < 3 else self._uses(step)
                    for step in segments[s]
                ]
            case "operands":
                return lambda s: [universes.variables_mask(named(step)) for step in segments[s]]
            case "defs" if self.flow.plain:
                index = universes.variables.index
                return lambda s: [1 << index[step.dest] if step.dest else 0 for step in segments[s]]
            case "defs":
                return lambda s: [self._variables(step.results) for step in segments[s]]
            case "definition":
                return universes.definitions.masks
            case "computed" | "copy":
                made = (universes.copies if term.op == "copy" else universes.expressions).bits
                return lambda s: map(mask, made[s])
            case "block":
                return lambda s: repeat(1 << s if s < len(self.flow.cfg) else 0, len(segments[s]))
            case "effectful":
                return cache(lambda s: [step.effectful for step in segments[s]])
            case "is" if term.args[0].op == "op":
                return lambda s: [step.op in term.detail for step in segments[s]]
            case "is":
                return cache(lambda s: [not _callees(step).isdisjoint(term.detail) for step in segments[s]])
            case "before" | "after":
                if term.detail not in self._replays:
                    self._replays[term.detail] = cache(partial(self._needed, term))
                facts = self._replays[term.detail]
                return (lambda s: facts(s)[:-1]) if term.op == "before" else (lambda s: facts(s)[1:])
            case "all_successors":
                return self._all_successors(self.column(term.args[0]))
        constant = self._constant(term)
        return lambda s: repeat(constant, len(segments[s]))

    def _constant(self, term: Term) -> int:
        match term.op:
            case "params":
                return mask(self.universes.variables.index[name] for name in self.flow.function.params)
            case "param_definitions":
                return self.universes.definitions.of_params
            case "everything":
                return self.universes[term.type].everything
        return 0

    def _needed(self, term: Term, segment: int) -> list[int]:
        """A needed spec's facts, as bits. A spec by pattern has sets of names, or None where no run arrives."""
        facts = self.solve(term.detail).facts(segment)
        if isinstance(facts[0], int):
            return facts
        bit_of = {name: bit for bit, name in enumerate(self.universes[term.type].names)}
        return [mask(bit_of[name] for name in fact or () if name in bit_of) for fact in facts]

    def _uses(self, step: Instruction) -> int:
        return self.universes.variables_mask(reads(step)) | self._variables(step.indirect)

    def looking_up(self, term: Term) -> Callable[[int], int]:
        """The function of a set of variables that `definitions_of` and its like are."""
        of, names = self.universes.indexed(term.type).of, self.universes.variables.names
        return lambda bits: reduce(operator.or_, [of(names[bit]) for bit in members(bits)], 0)

    def _lookup(self, term: Term) -> Column:
        if term.args[0].op != "defs":
            look_up, column = self.looking_up(term), self.column(term.args[0])
            return lambda s: map(look_up, column(s))
        of = self.universes.indexed(term.type).of
        several = cache(lambda results: reduce(operator.or_, map(of, results)))
        return lambda s: [several(i.results) if i.more_results else of(i.dest) for i in self.flow.segments[s]]

    def _all_successors(self, column: Column) -> Column:
        first = cache(lambda s: next(iter(column(s))))

        def shifted(segment: int) -> list[int]:
            onward = [first(s) for s in self.flow.following(segment)]
            return [*list(column(segment))[1:], reduce(operator.and_, onward) if onward else 0]

        return shifted


def _callees(step: Instruction) -> set[str]:
    """Those of all its operations; one that is no call has an empty one."""
    nested = walk(step.args) if Expr in map(type, step.args) else ()
    return {step.callee, *(node.callee for node in nested if isinstance(node, Expr))}
