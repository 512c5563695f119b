"""The integer program of a network. Its optimum is a lower bound on the cost of every allocation.

in_register + slots >= 1                                    at each node
load >= in_register(target) - in_register(source)           on each arc
stores >= sum of slots(target) - slots(source)              on each arc
sum of in_register <= room + saved                          in each row
"""

from collections.abc import Sequence
from math import ceil, floor

from alloc.model.cost import SAVE_AND_RESTORE, Weights
from alloc.oracle.clock import Deadline
from alloc.oracle.split.build import build, contested
from alloc.oracle.split.network import Arc, Network, Node, PressureRow
from alloc.oracle.split.pressure import Pressure
from alloc.oracle.split.program import ONE, Program, Sum, negated, times
from alloc.oracle.split.reduce import count_useful_slots, reduce
from dataflow.ir.machine import RegisterClass

_NUDGE = 1 / 64
_SLACK = 1e-6


class Model:
    def __init__(self, pressure: Pressure, weights: Weights, network: Network, deadline: Deadline) -> None:
        self.pressure, self.weights, self.network, self.program = pressure, weights, network, Program()
        self.in_register: dict[Node, Sum] = {}
        self.slots: dict[Node, Sum] = {}
        self.loads: dict[Arc, Sum] = {}
        self.stores: dict[Arc, Sum] = {}
        self.saved: dict[RegisterClass, Sum] = {}
        self.rows: dict[int, PressureRow] = {}  # by the program's number for it
        program = self.program
        for each in pressure.values.code.machine.classes:
            self.saved[each] = []
            if each.callee_saved:
                self.saved[each] = [
                    (1, program.column("saved", len(each.callee_saved), SAVE_AND_RESTORE * weights.entry))
                ]
                program.require(self.saved[each], len(pressure.forced.intersection(each.callee_saved)))
        roots = list(network.roots())
        for node in deadline.watching(roots):
            self._add_node(node)
        for node in deadline.watching(roots):
            for arc in node.arcs_out:
                self._add_arc(arc)
        for row in deadline.watching(network.rows):
            taken = [(-coefficient, column) for node in row.nodes for coefficient, column in self.in_register[node]]
            if (number := program.require(taken + self.saved[row.its_class], -row.room)) is not None:
                self.rows[number] = row
        for nodes, most in network.slot_operands:
            program.require([term for node in nodes for term in self.in_register[node]], len(nodes) - most)

    def _add_node(self, node: Node) -> None:
        program = self.program
        in_register: Sum = [(1, program.column("register", 1)) if node.register is None else (node.register, None)]
        if node.is_result:
            slots = ONE + negated(in_register)
        else:
            leader = node.leader or node
            if leader not in self.slots:
                self.slots[leader] = [
                    (1, program.column("slots", leader.most)) if node.slots is None else (node.slots, None)
                ]
            slots = self.slots[leader]
            if node.homes:
                program.require(slots, node.homes)
            elif node.register != 1:
                program.require(in_register + slots, 1)
        if node.price:
            program.charge(ONE + negated(in_register), node.price)
        self.in_register[node], self.slots[node] = in_register, slots

    def _needs_register_to_store(self, arc: Arc) -> bool:
        """A value that is in one slot already, and in no register, must be loaded to get into another."""
        return bool(arc.weight) and arc.source.register != 1 and arc.most not in (1, None)

    def _add_arc(self, arc: Arc) -> None:
        self._add_loads(arc)
        self._add_stores(arc)

    def _add_loads(self, arc: Arc) -> None:
        program, source = self.program, arc.source
        self.loads[arc] = []
        if source.register == 1 or arc.weight == 0:
            return
        missing = negated(self.in_register[source])
        if arc.weight is not None and any(target.register == 1 for target in arc.targets):
            self.loads[arc] = ONE + missing
            program.charge(self.loads[arc], arc.weight)
            return
        if arc.weight is not None:
            self.loads[arc] = [(1, program.column("load", 1, arc.weight))]
        for target in arc.targets:
            program.require(self.loads[arc] + self.in_register[source] + negated(self.in_register[target]))

    def _add_stores(self, arc: Arc) -> None:
        program, source = self.program, arc.source
        self.stores[arc] = []
        if arc.weight == 0 or (not arc.overwritten and all(target.slots == 0 for target in arc.targets)):
            return
        if arc.is_simple and self.slots[arc.targets[0]] is self.slots[source]:
            return
        wanted = [(arc.overwritten, None), *(term for target in arc.targets for term in self.slots[target])]
        if arc.weight is not None and source.slots == 0:
            self.stores[arc] = wanted
            program.charge(wanted, arc.weight)
            return
        if arc.weight is not None:
            self.stores[arc] = [(1, program.column("stores", arc.most, arc.weight))]
        program.require(self.stores[arc] + self.slots[source] + negated(wanted))
        if self._needs_register_to_store(arc) and (most := arc.most):
            # With no register at the source it has a slot, which saves one of the stores.
            available = times(most, self.in_register[source]) + times(most - 1, self.loads[arc])
            program.require(available + self.slots[source] + negated(wanted))

    def favoring_saved(self) -> dict[int, float]:
        """Nudges, so that a register is saved where a spill would cost the same. They take less than 1 off a bound."""
        columns = [column for terms in self.saved.values() for _, column in terms]
        return {column: -_NUDGE for column in columns if column is not None and self.program.costs[column]}

    def favoring_simple(self) -> dict[int, float]:
        """Nudges against what is free here, but may not be in a program: slots held for long, and constants in them."""
        program = self.program
        unit = _NUDGE * 32 / (len(program.costs) + 1)
        nudges = {n: unit for n, kind in enumerate(program.kinds) if kind == "slots"}
        for node, terms in self.in_register.items():
            nudges.update(
                (column, -unit * (8 if node.is_constant else 0.25)) for _, column in terms if column is not None
            )
        return nudges | self.favoring_saved()

    def rounded(self, point: Sequence[float]) -> list[int]:
        """A plan near a fractional point: a value that has only a share of a register goes to a slot."""
        kinds = self.program.kinds
        return [floor(x + _SLACK) if kind == "register" else ceil(x - _SLACK) for kind, x in zip(kinds, point)]

    def forbid_slots(self, node: Node) -> None:
        """This rules out some allocations, so from here on the model gives plans, and no bound."""
        self.program.require(negated(self.slots[self.network.root(node)]))

    def count_slots(self, node: Node, point: Sequence[int]) -> int:
        return self.evaluate(self.slots[node], point)

    def evaluate(self, terms: Sum, point: Sequence[int]) -> int:
        return sum(coefficient * (1 if column is None else point[column]) for coefficient, column in terms)


def reduced_model(pressure: Pressure, weights: Weights, deadline: Deadline, merges_loops: bool = True) -> Model:
    network = build(pressure, weights, contested(pressure), deadline, merges_loops=merges_loops)
    count_useful_slots(network)
    reduce(network, deadline)
    return Model(pressure, weights, network, deadline)


def unmerged_model(pressure: Pressure, weights: Weights, deadline: Deadline) -> Model:
    """With the same optimum, and all the ways to reach it."""
    network = build(pressure, weights, contested(pressure), deadline)
    count_useful_slots(network)
    return Model(pressure, weights, network, deadline)


def unreduced_model(pressure: Pressure, weights: Weights, deadline: Deadline) -> Model:
    """With the same optimum. It is what the reductions are tested and timed against."""
    network = build(pressure, weights, set(range(len(pressure.values))) - pressure.ignored, deadline)
    count_useful_slots(network)
    return Model(pressure, weights, network, deadline)
