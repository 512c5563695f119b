"""Compile a set spec to operations on int bit vectors.

A term becomes a column: a function that gives its value at every step of a segment. That keeps the
work per instruction inside `map` and comprehensions, and no wide mask outlives its block.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property, partial, reduce
from itertools import repeat
from typing import Any, TypeAlias

from attrs import evolve

from dataflow.bits import mask, members, without
from dataflow.cfg import FlowGraph
from dataflow.engine.analysis import Bound
from dataflow.engine.flow import Flow
from dataflow.engine.lattices import Lattice
from dataflow.engine.result import Result
from dataflow.engine.solver import Equations
from dataflow.spec.compile.universes import Universes
from dataflow.spec.language.set_terms import LOOKUPS, SetSpec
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
    """Shared by the specs that run on one function, so that each is solved once."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.universes = Universes(flow)
        self._results: dict[SetSpec, Result[int]] = {}
        self._replays: dict[SetSpec, Callable[[int], list[int]]] = {}
        self._columns: dict[Term, Column] = {}

    def solve(self, spec: SetSpec) -> Result[int]:
        if spec not in self._results:
            self._results[spec] = Result(BoundSets(spec, self))
        return self._results[spec]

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
            return self._lookup(universes.indexed(term.type).of, term.args[0])
        match term.op:
            case "uses":
                index = universes.variables.index
                return lambda s: [  # one or two operands are the rule, and this is the hottest loop
                    1 << index[u[0]] | 1 << index[u[-1]]
                    if 0 < len(u := step.uses) < 3
                    else mask(map(index.__getitem__, u))
                    for step in segments[s]
                ]
            case "defs":
                index = universes.variables.index
                return lambda s: [1 << index[step.dest] if step.dest else 0 for step in segments[s]]
            case "definition":
                bits = universes.definitions.bits
                return lambda s: [0 if bit is None else 1 << bit for bit in bits[s]]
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
                return cache(
                    lambda s: [any(e.callee in term.detail for e in step.operations()) for step in segments[s]]
                )
            case "before" | "after":
                if term.detail not in self._replays:
                    self._replays[term.detail] = cache(self.solve(term.detail).facts)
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

    def _lookup(self, of: Callable[[str | None], int], argument: Term) -> Column:
        if argument.op == "defs":
            return lambda s: [of(step.dest) for step in self.flow.segments[s]]
        column, names = self.column(argument), self.universes.variables.names
        return lambda s: [reduce(operator.or_, [of(names[bit]) for bit in members(bits)], 0) for bits in column(s)]

    def _all_successors(self, column: Column) -> Column:
        first = cache(lambda s: next(iter(column(s))))

        def shifted(segment: int) -> list[int]:
            onward = [first(s) for s in self.flow.following(segment)]
            return [*list(column(segment))[1:], reduce(operator.and_, onward) if onward else 0]

        return shifted


class BoundSets(Bound[int]):
    def __init__(self, spec: SetSpec, compiler: Compiler) -> None:
        self.spec, self.compiler = spec, compiler
        self.universe = universe = compiler.universes[spec.facts]
        union = spec.meet == "union"
        lattice = Lattice(0 if union else universe.everything, operator.or_ if union else operator.and_, universe.show)
        boundary = next(iter(compiler.column(spec.boundary)(0)))
        super().__init__(spec.name, compiler.flow, spec.direction, lattice, boundary)
        self.monotone = spec.separable
        self.max_changes = 1000 + universe.size
        # What does not depend on `incoming` is worked out by columns; closures do the rest.
        self._fixed: list[Column] = []
        self._summary = cache(lambda segment: self.compose(self.gen_kill(segment)))
        self._gen, self._kill = self._closure(spec.gen), self._closure(spec.kill)

    def _closure(self, term: Term) -> Callable[[Sequence[Any], int], Any]:
        if not term.dynamic:
            slot = len(self._fixed)
            self._fixed.append(self.compiler.column(term))
            return lambda row, _: row[slot]
        if term.op == "incoming":
            return lambda _, incoming: incoming
        function, parts = OPERATORS[term.op], [self._closure(a) for a in term.args]
        return lambda row, incoming: function(*[part(row, incoming) for part in parts])

    def _step(self, row: Sequence[Any], incoming: int) -> int:
        gen: int = self._gen(row, incoming)
        return gen | without(incoming, self._kill(row, incoming))

    def transfers(self, segment: int) -> Sequence[Callable[[int], int]]:
        return [partial(self._step, row) for row in zip(*[column(segment) for column in self._fixed])]

    def gen_kill(self, segment: int) -> list[tuple[int, int]]:
        """GEN and KILL of each step of a separable spec, in program order."""
        gens, kills = self._fixed
        pairs = list(zip(gens(segment), kills(segment)))
        if self.flow.function.addressed:
            # A step that may not happen acts as its meet with the identity.
            for n, (step, (gen, kill)) in enumerate(zip(self.flow.segments[segment], pairs)):
                if step.op == "clobber":
                    pairs[n] = (gen, 0) if self.spec.meet == "union" else (0, without(kill, gen))
        return pairs

    def compose(self, pairs: Sequence[tuple[int, int]]) -> tuple[int, int]:
        """GEN and KILL of steps that follow one another."""
        gen = kill = 0
        for step_gen, step_kill in pairs if self.forward else reversed(pairs):
            if step_kill:
                gen ^= gen & step_kill
                kill |= step_kill
            gen |= step_gen
        return gen, kill

    @cached_property
    def summaries(self) -> list[tuple[int, int]]:
        """GEN and KILL of each segment of a separable spec."""
        return [self._summary(segment) for segment in range(len(self.flow.segments))]

    def across(self, segment: int, fact: int) -> int:
        if not self.monotone:
            return super().across(segment, fact)
        gen, kill = self._summary(segment)
        return gen | without(fact, kill)

    def equations_to_solve(self) -> Equations[int]:
        """A separable spec's facts move one way only, so a block's last result can stand in for one of its two
        masks. With wide facts, that is a fifth of the memory."""
        if not self.monotone:
            return self.equations()
        union, everything = self.spec.meet == "union", self.universe.everything
        results, masks = [], []
        for block in range(len(self.flow.cfg)):
            gen, kill = self.compose(self.gen_kill(block))
            results.append(gen if union else gen | (everything ^ kill))
            masks.append(kill if union else gen)

        def transfer(block: int, fact: int) -> int:
            last = results[block]
            fact = last | (fact ^ (fact & masks[block])) if union else last & (fact | masks[block])
            if fact == last:
                return last  # the solver holds this object already
            results[block] = fact
            return fact

        return evolve(self.equations(), transfer=transfer)

    def value(self, fact: int) -> frozenset[str]:
        return frozenset(self.universe.show(fact))

    def notes(self) -> list[str]:
        spec, cfg = self.spec, self.flow.cfg
        start = "the empty set" if spec.meet == "union" else "the full set"
        where = "the entry" if self.forward else "every exit"
        boundary = spec.source.data.get("boundary", "{}")
        notes = [f"{spec.direction.capitalize()}, {spec.meet}: facts start as {start}; {where} gets {boundary}."]
        if not self.forward:
            reaching = set(FlowGraph(cfg.predecessors, cfg.exits).postorder)
            if endless := [name for node, name in enumerate(cfg.names) if node not in reaching]:
                vacuous = ", so whatever nothing kills holds there vacuously" if spec.meet == "intersection" else ""
                notes.append(f"No path leads from {', '.join(endless)} to an exit{vacuous}.")
        for needed in spec.all_needs:
            if not needed.separable and not self.compiler.solve(needed).solution.monotone:
                notes.append(f"Warning: the needed {needed.name} is not monotone, so these facts are in doubt.")
        return notes
