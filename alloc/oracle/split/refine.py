"""A finer model, for the few functions whose bound no plan of the first can meet.

The first model counts slots without naming them, and takes a copy between slots to need no register. Here every step
has nodes of its own, and both are put right. Names come in as cuts, only where a point needs them:

    L:  t = a; a = b; b = t; ...; goto L

With a and b in one slot each and no store in the loop, a's slot is b's after one trip, though both are live at L. So
on that path there is a store, or some value has a second slot, or one has none.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import pairwise

from alloc.model.cost import Weights
from alloc.oracle.clock import Deadline
from alloc.oracle.split.build import build
from alloc.oracle.split.model import ONE, Model
from alloc.oracle.split.network import Arc, Node
from alloc.oracle.split.plan import Plan
from alloc.oracle.split.pressure import Pressure
from alloc.oracle.split.program import Sum, negated

Vertex = Node | int  # a number is the home of that variable


class FineModel(Model):
    """It holds for allocations that cost no more than `ceiling`, which limits the stores in any one place."""

    def __init__(self, pressure: Pressure, weights: Weights, ceiling: int, deadline: Deadline) -> None:
        network = build(pressure, weights, set(range(len(pressure.values))) - pressure.ignored, deadline, fine=True)
        for node in network.nodes:
            node.most = None
        self.ceiling = ceiling
        self.has_slot: dict[Node, Sum] = {}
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

    def _enough(self, arc: Arc, terms: Sum) -> Sum:
        most = self.ceiling // (arc.weight or 1)
        return [(most * coefficient, column) for coefficient, column in terms]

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
                taken.append((1, program.column("carried", 1)))
                for target in arc.targets:
                    program.require(taken[-1:] + self.loads[arc] + negated(self.in_register[target]))
            program.require(self.saved[each] + negated(taken), -free)

    def cut(self, plan: Plan, point: Sequence[int]) -> int:
        """Add a row against each path that makes one slot hold two values at once. Returns how many."""
        joined: dict[Vertex, dict[Vertex, Arc | None]] = {}
        for arc, stores in self.stores.items():
            if plan.slots[arc.source] and self.evaluate(self.slots[arc.source], point) == 1:
                for target in arc.targets if not self.evaluate(stores, point) else ():
                    if plan.slots[target]:
                        joined.setdefault(arc.source, {})[target] = joined.setdefault(target, {})[arc.source] = arc
        for variable, node in self.network.at_home:
            if self.evaluate(self.slots[node], point) == 1:
                joined.setdefault(variable, {})[node] = joined.setdefault(node, {})[variable] = None
        paths = list(_clashes(joined, [*self.network.moments, sorted({v for v, _ in self.network.at_home})]))
        for path in paths:
            self.program.require(list(self._ways_out(path, [joined[a][b] for a, b in pairwise(path)])), 1)
        return len(paths)

    def _ways_out(self, path: list[Vertex], arcs: list[Arc | None]) -> Iterator[tuple[int, int | None]]:
        """Follow a slot back from each latest node of the path. Where two meet, a single slot makes them one."""
        for arc in arcs:
            yield from self.stores[arc] if arc else ()
        for position, node in enumerate(path):
            if isinstance(node, Node):
                beside = arcs[max(position - 1, 0) : position + 1]
                from_later = [arc for arc in beside if arc is None or arc.source is node]
                if not from_later:
                    yield from ONE + negated(self.has_slot[node])
                elif len(from_later) == 2:
                    yield from self.slots[node] + negated(self.has_slot[node])


def _clashes(
    joined: dict[Vertex, dict[Vertex, Arc | None]], moments: Sequence[Sequence[Vertex]]
) -> Iterator[list[Vertex]]:
    """For each pair of values that one web has at one moment, a shortest path between them."""
    web: dict[Vertex, Vertex] = {}
    for vertex in joined:
        if vertex not in web:
            web.update(dict.fromkeys(_search(joined, vertex), vertex))
    reported = set()
    for moment in moments:
        first: dict[Vertex, Vertex] = {}
        for vertex in (vertex for vertex in moment if vertex in web):
            other = first.setdefault(web[vertex], vertex)
            pair = tuple(each.value if isinstance(each, Node) else ~each for each in (other, vertex))
            if other != vertex and pair not in reported:
                reported.add(pair)
                came_from, path = _search(joined, other), [vertex]
                while path[-1] != other:
                    path.append(came_from[path[-1]])
                yield path


def _search(joined: dict[Vertex, dict[Vertex, Arc | None]], start: Vertex) -> dict[Vertex, Vertex]:
    came_from, queue = {start: start}, deque([start])
    while queue:
        for neighbor in joined[vertex := queue.popleft()]:
            if neighbor not in came_from:
                came_from[neighbor] = vertex
                queue.append(neighbor)
    return came_from
