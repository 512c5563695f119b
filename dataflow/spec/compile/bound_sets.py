"""A set spec on one function: outgoing = gen | (incoming - kill), on int bit vectors.

A step that may write several variables acts as a write of each in turn, and each may or may not happen.
Such a write gives the meet of the two outcomes: under union it kills nothing, and under intersection it
generates nothing.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

from dataflow.bits import without
from dataflow.cfg import FlowGraph
from dataflow.engine.bound import Bound
from dataflow.engine.equations import Equations, GraphEquations
from dataflow.engine.lattices import Lattice, Shown
from dataflow.engine.memory import is_possible, may_write
from dataflow.spec.compile.set_compiler import OPERATORS, Column, Compiler
from dataflow.spec.language.set_terms import LOOKUPS, SetSpec
from dataflow.spec.language.terms import Term
from dataflow.text import natural


class Write(NamedTuple):
    """The words that tell one possible write of a step from the next."""

    defs: int = 0
    definition: int = 0


_WHOLE_STEP = Write()


class Formulas:
    """GEN and KILL as functions of a step's row, the incoming fact and a `Write`.

    The row holds the parts that read none of the `varying` words, which are worked out by columns.
    """

    def __init__(self, spec: SetSpec, compiler: Compiler, varying: Sequence[str]) -> None:
        self.compiler, self.varying = compiler, varying
        self.columns: list[Column] = []
        self.gen, self.kill = self._closure(spec.gen), self._closure(spec.kill)

    def rows(self, segment: int) -> list[Sequence[Any]]:
        steps = self.compiler.flow.segments[segment]
        return list(zip(*[column(segment) for column in self.columns], steps))

    def varies(self, term: Term) -> bool:
        return term.op in self.varying or (term.op != "all_successors" and any(map(self.varies, term.args)))

    def _closure(self, term: Term) -> Callable[[Sequence[Any], int, Write], int]:
        if not self.varies(term):
            slot = len(self.columns)
            self.columns.append(self.compiler.column(term))
            return lambda row, _incoming, _write: row[slot]
        if term.op == "incoming":
            return lambda _row, incoming, _write: incoming
        if term.op in Write._fields:
            field = Write._fields.index(term.op)
            return lambda _row, _incoming, write: write[field]
        function = cache(self.compiler.looking_up(term)) if term.op in LOOKUPS else OPERATORS[term.op]
        parts = [self._closure(argument) for argument in term.args]
        match parts:  # the usual forms, spelled out for speed
            case [test, yes, no] if term.op == "if":
                return lambda row, incoming, write: (yes if test(row, incoming, write) else no)(row, incoming, write)
            case [only]:
                return lambda row, incoming, write: function(only(row, incoming, write))
            case [left, right]:
                return lambda row, incoming, write: function(left(row, incoming, write), right(row, incoming, write))
        return lambda row, incoming, write: function(*[part(row, incoming, write) for part in parts])


class BoundSets(Bound[int]):
    def __init__(self, spec: SetSpec, compiler: Compiler) -> None:
        self.spec, self.compiler = spec, compiler
        self.universe = universe = compiler.universes[spec.facts]
        self.union = union = spec.meet == "union"
        lattice = Lattice(0 if union else universe.everything, operator.or_ if union else operator.and_, universe.show)
        start = next(iter(compiler.column(spec.boundary)(0)))
        super().__init__(spec.name, compiler.flow, spec.direction, lattice, start)
        self.monotone = spec.separable
        self.max_changes = 1000 + universe.size
        self._summary = cache(lambda segment: self.compose(self.gen_kill(segment)))
        self._certain = Formulas(spec, compiler, ["incoming"])

    @cached_property
    def _possible(self) -> Formulas:
        return Formulas(self.spec, self.compiler, ["incoming", *Write._fields])

    def transfers(self, segment: int) -> Sequence[Callable[[int], int]]:
        if self.spec.separable:
            return [partial(_apply, gen, kill) for gen, kill in self.gen_kill(segment)]
        transfers = [partial(self._step, row) for row in self._certain.rows(segment)]
        for position, row in self._possible_steps(segment):
            transfers[position] = partial(self._perhaps, segment, position, row)
        return transfers

    def _step(self, row: Sequence[Any], incoming: int) -> int:
        formulas = self._certain
        return _apply(formulas.gen(row, incoming, _WHOLE_STEP), formulas.kill(row, incoming, _WHOLE_STEP), incoming)

    def _perhaps(self, segment: int, position: int, row: Sequence[Any], fact: int) -> int:
        gen, kill = self._possible.gen, self._possible.kill
        for write in self._writes(segment, position):
            if self.union:
                fact |= gen(row, fact, write)
            else:
                fact = without(fact, without(kill(row, fact, write), gen(row, fact, write)))
        return fact

    def _possible_steps(self, segment: int) -> list[tuple[int, Sequence[Any]]]:
        """The position and the row of each step that may or may not happen."""
        if self.flow.plain:
            return []
        positions = [n for n, step in enumerate(self.flow.segments[segment]) if is_possible(step)]
        rows = self._possible.rows(segment) if positions else []
        return [(position, rows[position]) for position in positions]

    def _writes(self, segment: int, position: int) -> Iterator[Write]:
        """In the direction of flow."""
        universes, written = self.compiler.universes, may_write(self.flow.segments[segment][position])
        index = universes.variables.index
        definitions = universes.definitions.made(segment, position) if self._reads_definition else None
        if not written:
            yield Write()
        for n in range(len(written))[:: 1 if self.forward else -1]:
            yield Write(1 << index[written[n]], 1 << definitions[n] if definitions else 0)

    @cached_property
    def _reads_definition(self) -> bool:
        return any(term.op == "definition" for root in (self.spec.gen, self.spec.kill) for term in root.walk())

    def gen_kill(self, segment: int) -> list[tuple[int, int]]:
        """GEN and KILL of each step of a separable spec, in program order."""
        gens, kills = self._certain.columns
        pairs = list(zip(gens(segment), kills(segment)))
        if self.flow.plain:
            return pairs
        for position, row in self._possible_steps(segment):
            if self.union and not self._possible.varies(self.spec.gen):
                pairs[position] = pairs[position][0], 0
            else:
                changed = self._perhaps(segment, position, row, self.lattice.top) ^ self.lattice.top
                pairs[position] = (changed, 0) if self.union else (0, changed)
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

    def transfer(self, node: int, fact: int) -> int:
        return _apply(*self._summary(node), fact) if self.spec.separable else super().transfer(node, fact)

    def for_one_run(self) -> Equations[int]:
        """A separable spec's facts move one way only, so a block's last result can stand in for one of its two
        masks. With wide facts, that is a fifth of the memory."""
        if not self.spec.separable:
            return self
        union, everything = self.union, self.universe.everything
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

        return GraphEquations(self.direction, self.lattice, transfer, self.boundary, self.edge, monotone=True)

    def value(self, fact: int) -> frozenset[str]:
        return frozenset(self.universe.show(fact))

    def shown(self, fact: int | frozenset[str]) -> Shown:
        if isinstance(fact, int):
            return self.universe.show(fact)
        return [name for name in self.universe.bit_of if name in fact]

    def notes(self) -> list[str]:
        spec, cfg = self.spec, self.flow.cfg
        start = "the empty set" if self.union else "the full set"
        where = "the entry" if self.forward else "every exit"
        boundary = spec.source.data.get("boundary", "{}")
        notes = [f"{spec.direction.capitalize()}, {spec.meet}: facts start as {start}; {where} gets {boundary}."]
        if not self.forward:
            reaching = set(FlowGraph(cfg.predecessors, cfg.exits).postorder)
            if endless := [name for node, name in enumerate(cfg.names) if node not in reaching]:
                vacuous = "" if self.union else ", so whatever nothing kills holds there vacuously"
                notes.append(f"No path leads from {', '.join(endless)} to an exit{vacuous}.")
        for needed in spec.all_needs:
            if not self.compiler.solve(needed).solution.monotone:
                notes.append(f"Warning: the needed {needed.name} is not monotone, so these facts are in doubt.")
        return notes + self._doubtful_reads()

    def _doubtful_reads(self) -> list[str]:
        """A read that may not happen is no ground for a claim about every path."""
        key = self.spec.trusts_uses
        possible = {name for steps in self.flow.segments for step in steps for name in step.indirect} if key else ()
        if not possible:
            return []
        return [
            f"Warning: `{key}` takes `uses` for certain, but at a call or a load it also holds what only may be read: "
            f"{', '.join(sorted(possible, key=natural))}. `operands` holds just the variables that a statement names."
        ]


def _apply(gen: int, kill: int, fact: int) -> int:
    return gen | (fact ^ (fact & kill))
