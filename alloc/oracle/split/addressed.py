"""The optimum for one block, where a store needs a free register for its address, as in ILOC.

The general model stores a value as soon as it is made. Here that may be impossible:

    x = load ...     with K = 3, and a and b in registers: none is free, so x cannot be stored yet
    c = a + b        now one is

A value leaves its register only once it is stored, and it can be stored only at a point with a free register.
Point t lies after step t. A constant counts only where it is read, since it can be loaded again.

    stored[v, t] <= stored[v, t - 1] + free[t],  and <= spilled[v]
    held[v, t]   >= 1 - stored[v, t - 1],        and >= kept[the gap of v around t]
    sum of held[v, t] + results + free[t] <= K
    sum of held[v, t] of the values that step t does not read + its operands <= K

To keep this small, a spilled value counts as stored once a window of points has passed. That can only lower the
bound. If the answer then cannot be carried out, the window is doubled.
"""

from collections.abc import Sequence
from itertools import pairwise

from alloc.model.cost import Tally, Weights, charges
from alloc.model.solution import Edit, Move, Placement, Recompute, Solution
from alloc.oracle.clock import Deadline
from alloc.oracle.split.highs import branch, relax
from alloc.oracle.split.program import ONE, Program, Sum, negated
from alloc.oracle.split.search import BRANCHING, EXACT, SplitOptimum
from alloc.splitting.values.steps import ValueStep
from alloc.splitting.values.values import Values
from dataflow.ir.machine import Register

_FIRST_WINDOW = 4


def is_one_block(values: Values) -> bool:
    """With no more inputs than registers, since ILOC cannot say that one arrives in a slot."""
    cfg = values.code.cfg
    return len(cfg) == 1 and not cfg.successors[0] and len(values.steps[0].writes) <= len(values.code.machine.registers)


def block_optimum(values: Values, weights: Weights, deadline: Deadline) -> SplitOptimum | None:
    """None if no allocation was found in time."""
    window = _FIRST_WINDOW
    while True:
        model = _Model(values, weights.blocks[0], window, deadline)
        relaxed = relax(model.program, deadline)
        _, certified = model.program.best_prices(relaxed.duals, relaxed.value)
        point, branched = (relaxed.whole, 0) if relaxed.whole else branch(model.program, deadline)
        if point is None:
            return None
        try:
            solution = _Follower(model, point).solution
        except _NoRegister:
            window *= 2
            continue
        cost = Tally.of(charges(solution), weights).cost
        if certified < branched <= cost:
            return SplitOptimum(solution, cost, branched, BRANCHING)
        return SplitOptimum(solution, cost, certified, EXACT)


class _NoRegister(Exception):
    """A value that the model took for stored found no free register within the window."""


class _Model:
    def __init__(self, values: Values, weight: int, window: int, deadline: Deadline) -> None:
        self.values, self.window, self.program = values, window, Program()
        self.times: dict[int, list[int]] = {}  # by value: the step that makes it, and those that read it
        for time, step in enumerate(values.steps):
            for value in dict.fromkeys([*step.reads, *step.writes]):
                if value not in values.constants:
                    self.times.setdefault(value, []).append(time)
        program = self.program
        self.spilled = {value: program.column("spilled", 1, weight) for value in self.times}
        self.kept: dict[tuple[int, int], int] = {}  # by value, and the step at which the gap opens
        for value, times in self.times.items():
            for opens, _ in pairwise(times):
                kept = self.kept[value, opens] = program.column("kept", 1)
                program.charge([*ONE, (-1, kept)], weight)
                program.require([(1, kept), (1, self.spilled[value])], 1)
        self._stored: dict[int, Sum] = {}  # of each live value, by the last point
        self._gap: dict[int, int] = {}
        for time, step in enumerate(deadline.watching(values.steps)):
            self._add_step(time, step)

    def _add_step(self, time: int, step: ValueStep) -> None:
        program, registers = self.program, len(self.values.code.machine.registers)
        for value in dict.fromkeys([*step.reads, *step.writes]):
            if value in self._gap:  # whole numbers imply this, but fractions do not
                program.require([(1, self._gap[value]), *self._stored[value]], 1)
            if (value, time) in self.kept:
                self._gap[value] = self.kept[value, time]
            else:
                self._gap.pop(value, None)
                self._stored.pop(value, None)
        held = {value: self._held(value) for value in self._stored}
        passing = [term for value, terms in held.items() if value not in step.reads for term in terms]
        staying = [term for terms in held.values() for term in terms]
        program.require(negated(passing), len(set(step.reads)) - registers)
        program.require(negated(staying), len(step.writes) - registers)
        self._stored.update((value, []) for value in step.writes if value in self._gap)
        if len(self._stored) < registers:  # a register is free, whatever is kept
            self._stored = {value: [(1, self.spilled[value])] for value in self._stored}
            return
        free = program.column("free", 1)
        program.require([*negated(staying), (-1, free)], len(self._stored) - len(held) - registers)
        for value, before in self._stored.items():
            if time - self.times[value][0] >= self.window:
                self._stored[value] = [(1, self.spilled[value])]
            elif before != [(1, self.spilled[value])]:
                stored = program.column("stored", 1)
                program.require([*before, (1, free), (-1, stored)])
                program.require([(1, self.spilled[value]), (-1, stored)])
                self._stored[value] = [(1, stored)]

    def _held(self, value: int) -> Sum:
        stored, kept = self._stored[value], (1, self._gap[value])
        if not stored or stored == [(1, self.spilled[value])]:
            return [kept] if stored else ONE
        held = self.program.column("held", 1)
        self.program.require([(1, held), *stored], 1)
        self.program.require([(1, held), *negated([kept])])
        return [(1, held)]


class _Follower:
    """Stores each spilled value at the first point with a free register. The model does so no sooner."""

    def __init__(self, model: _Model, point: Sequence[int]) -> None:
        self.values, self.machine = model.values, model.values.code.machine
        self.solution = Solution(self.values.code)
        self.held: dict[int, Register] = {}
        self.slots: dict[int, int] = {}
        spilled = {value for value, column in model.spilled.items() if point[column]}
        leaving: set[int] = set()  # the values whose present gap is not kept
        for time, step in enumerate(self.values.steps):
            edits = list(self._stores(spilled, leaving))
            edits += [self._fetch(value, step) for value in dict.fromkeys(step.reads) if value not in self.held]
            uses = tuple(self.held[value] for value in step.reads)
            for value in {*step.reads, *step.writes}.intersection(model.times):
                column = model.kept.get((value, time))
                leaving = leaving | {value} if column is not None and not point[column] else leaving - {value}
            self._release({value for value in step.reads if value in step.dying} | (leaving & self.slots.keys()))
            results = tuple(self.held.setdefault(value, self._free(())) for value in step.writes)
            self._release(step.dying.intersection(step.writes))
            if step.site:
                self.solution.before[step.site.number] = edits
                self.solution.placements[step.site.number] = Placement(uses, results)
            elif time == 0:
                self.solution.arrivals = {result.variable: at for result, at in zip(step.results, results)}

    def _release(self, values: set[int] | frozenset[int]) -> None:
        self.held = {value: register for value, register in self.held.items() if value not in values}

    def _stores(self, spilled: set[int], leaving: set[int]) -> list[Edit]:
        waiting = [value for value in self.held if value in spilled and value not in self.slots]
        if not waiting or sum(value not in self.values.constants for value in self.held) == len(self.machine.registers):
            return []
        self._free(())  # for the address
        self.slots.update({value: len(self.slots) + n for n, value in enumerate(waiting)})
        stores: list[Edit] = [
            Move(self.held[value], self.machine.slot(self.slots[value]), self.values.variable[value])
            for value in waiting
        ]
        self._release(leaving.intersection(waiting))
        return stores

    def _fetch(self, value: int, step: ValueStep) -> Edit:
        register = self.held[value] = self._free(step.reads)
        if value in self.slots:
            return Move(self.machine.slot(self.slots[value]), register, self.values.variable[value])
        constant = self.values.constants[value].instruction
        assert constant
        return Recompute(constant, register)

    def _free(self, needed: Sequence[int]) -> Register:
        """An empty register, or else that of the constant that was loaded longest ago."""
        taken = set(self.held.values())
        if empty := next((register for register in self.machine.registers if register not in taken), None):
            return empty
        for value in self.held:
            if value in self.values.constants and value not in needed:
                return self.held.pop(value)
        raise _NoRegister
