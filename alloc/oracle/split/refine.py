"""A finer model, for the few functions whose bound no plan of the first can meet.

The first model counts slots without naming them, and takes a copy between slots to need no register. Here every step
has nodes of its own, and the second is put right. The first is left to `cuts`, which adds rows as they are needed.
"""

from collections.abc import Sequence

from alloc.model.cost import Weights
from alloc.oracle.clock import Deadline
from alloc.oracle.split.build import build
from alloc.oracle.split.model import Model
from alloc.oracle.split.network import Arc, Node
from alloc.oracle.split.pressure import Pressure
from alloc.oracle.split.program import Sum, negated, times


class FineModel(Model):
    """It holds for allocations that cost no more than `ceiling`, which limits the stores in any one place."""

    def __init__(self, pressure: Pressure, weights: Weights, ceiling: int, deadline: Deadline) -> None:
        network = build(pressure, weights, set(range(len(pressure.values))) - pressure.ignored, deadline, fine=True)
        for node in network.nodes:
            node.most = None
        self.ceiling = ceiling
        self.has_slot: dict[Node, Sum] = {}
        self.carried: dict[Arc, Sum] = {}  # whether the value keeps a register all through the edits
        super().__init__(pressure, weights, network, deadline)
        for arcs in deadline.watching([*network.before.values(), *network.on_edge.values()]):
            self._leave_a_register(arcs)

    def _add_node(self, node: Node) -> None:
        super()._add_node(node)
        self.has_slot[node] = self.slots[node]
        if node.slots is None and not node.is_result:
            has_slot = self.has_slot[node] = [(1, self.program.column("stored", 1))]
            self.program.require(self.slots[node] + negated(has_slot))
            self.program.require(has_slot + ([] if node.homes else self.in_register[node]), 1)

    def _add_arc(self, arc: Arc) -> None:
        program, source = self.program, arc.source
        can_load = arc.weight is not None and source.value not in self.pressure.values.constants
        loads = self.loads[arc] = [(1, program.column("load", 1, arc.weight or 0))] if can_load else []
        stores = self.stores[arc] = [] if arc.weight is None else [(1, program.column("stores", None, arc.weight))]
        wanted = [(arc.overwritten, None), *(term for target in arc.targets for term in self.slots[target])]
        program.require(stores + self.slots[source] + negated(wanted))
        program.require(stores + self.has_slot[source] + negated(loads))
        for target in arc.targets:
            program.require(loads + self.in_register[source] + negated(self.in_register[target]))
            program.require(stores + self.has_slot[source] + negated(self.has_slot[target]))
        if arc.weight and source.register != 1:
            program.require(self._enough(arc, loads + self.in_register[source]) + negated(stores))

    def count_slots(self, node: Node, point: Sequence[int]) -> int:
        return super().count_slots(node, point) if self.evaluate(self.has_slot[node], point) else 0

    def _enough(self, arc: Arc, terms: Sum) -> Sum:
        """The terms, times as many stores as the arc can have below the ceiling."""
        return times(self.ceiling // (arc.weight or 1), terms)

    def _leave_a_register(self, arcs: list[Arc]) -> None:
        """A load, or the store of a constant, needs a register that no value keeps all through these edits."""
        values, program = self.pressure.values, self.program
        for each, free in self.pressure.free.items():
            ours = [arc for arc in arcs if arc.weight and values.classes[arc.source.value] is each]
            variables = [arc for arc in ours if arc.source.value not in values.constants]
            if len(variables) + (len(variables) < len(ours)) <= free:
                continue
            taken: Sum = [(1, scratch := program.column("scratch", 1))]
            for arc in ours:
                if arc.source.value in values.constants:
                    program.require(self._enough(arc, [(1, scratch)]) + negated(self.stores[arc]))
                    for target in arc.targets:
                        program.require([(1, scratch), *self.has_slot[arc.source], *negated(self.has_slot[target])])
                    continue
                program.require([(1, scratch), *negated(self.loads[arc])])
                self.carried[arc] = [(1, program.column("carried", 1))]
                taken += self.carried[arc]
                for target in arc.targets:
                    program.require(self.carried[arc] + self.loads[arc] + negated(self.in_register[target]))
            program.require(self.saved[each] + negated(taken), -free)
