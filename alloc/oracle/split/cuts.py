"""Rows against points of the finer model that would need one slot for two values at once.

    L:  t = a; a = b; b = t; ...; goto L

With a and b in one slot each and no store in the loop, a's slot is b's after one trip, though both are live at L. So
on that path there is a store, or some value has a second slot, or one has none. Every allocation meets such a row.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, product

from alloc.oracle.split.model import Model
from alloc.oracle.split.network import Arc, Node
from alloc.oracle.split.plan import Plan
from alloc.oracle.split.program import ONE, Sum, negated
from alloc.oracle.split.refine import FineModel
from dataflow.reachability import reachable_from, way_back

Vertex = Node | int  # a number is the home of that variable


def add_cuts(model: FineModel, plan: Plan, point: Sequence[int]) -> int:
    """Returns how many."""
    webs = _Webs(model, plan, point)
    cuts = [*_clashes_behind(model, point, model.network.moments), *webs.clashes(), *webs.deadlocks()]
    for ways_out in cuts:
        model.program.require(ways_out, 1)
    return len(cuts)


def add_cuts_between_blocks(model: Model, point: Sequence[int]) -> int:
    """For an unmerged model, which may take a store for earlier than it is, but not for one in another block."""
    network = model.network
    cuts = list(
        _clashes_behind(model, point, (nodes.values() for nodes in (*network.start.values(), *network.end.values())))
    )
    for ways_out in cuts:
        model.program.require(ways_out, 1)
    return len(cuts)


def _clashes_behind(model: Model, point: Sequence[int], moments: Iterable[Iterable[Node]]) -> Iterator[Sum]:
    """If two ways back from a join reach two values at one moment, and it has a slot, one of them has a store."""
    network, feeds = model.network, model.pressure.values.feeds
    moment_of = {node: number for number, moment in enumerate(moments) for node in moment}
    joins = dict.fromkeys(network.start[edge[1]].get(value) for edge in feeds for value in feeds[edge])
    for join in filter(None, joins):
        if (cut := _clash_behind(model, point, join, moment_of)) is not None:
            yield cut


def _clash_behind(model: Model, point: Sequence[int], join: Node, moment_of: dict[Node, int]) -> Sum | None:
    """Search back along the ways that have fewer stores than the join has slots."""
    slots = model.evaluate(model.slots[join], point)
    stores: dict[Node, Sum] = {join: []}  # on the way back to each node
    met: dict[int, Node] = {}  # by moment
    queue = [join] if slots else []
    for node in queue:
        if node in moment_of and (other := met.setdefault(moment_of[node], node)) is not node:
            both = list(dict.fromkeys(stores[node] + stores[other]))
            if model.evaluate(both, point) < slots:
                return both + ONE + negated(model.slots[join])
        for arc in node.arcs_in:
            if arc.source not in stores and model.evaluate(way := stores[node] + model.stores[arc], point) < slots:
                stores[arc.source] = way
                queue.append(arc.source)
    return None


class _Webs:
    """Nodes are joined where the point leaves them no choice but to share a slot."""

    def __init__(self, model: FineModel, plan: Plan, point: Sequence[int]) -> None:
        self.model, self.plan, self.point = model, plan, point
        self.joined: dict[Vertex, dict[Vertex, Arc | None]] = {}
        for arc, stores in model.stores.items():
            if plan.slots[arc.source] and self._at(model.slots[arc.source]) == 1 and not self._at(stores):
                for target in filter(plan.slots.__getitem__, arc.targets):
                    self._join(arc.source, target, arc)
        for variable, node in model.network.at_home:
            if self._at(model.slots[node]) == 1:
                self._join(variable, node, None)
        self.web: dict[Vertex, Vertex] = {}
        for vertex in self.joined:
            if vertex not in self.web:
                self.web.update(dict.fromkeys(reachable_from([vertex], self.joined.get), vertex))

    def _at(self, terms: Sum) -> int:
        return self.model.evaluate(terms, self.point)

    def _join(self, first: Vertex, second: Vertex, arc: Arc | None) -> None:
        self.joined.setdefault(first, {})[second] = self.joined.setdefault(second, {})[first] = arc

    def clashes(self) -> Iterator[Sum]:
        """Two values that one web has at one moment."""
        network, reported = self.model.network, set()
        moments: list[Sequence[Vertex]] = [*network.moments, sorted({variable for variable, _ in network.at_home})]
        for moment in moments:
            first: dict[Vertex, Vertex] = {}
            for vertex in filter(self.web.__contains__, moment):
                other = first.setdefault(self.web[vertex], vertex)
                pair = tuple(each.value if isinstance(each, Node) else ~each for each in (other, vertex))
                if other != vertex and pair not in reported:
                    reported.add(pair)
                    yield self._ways_out(other, vertex)

    def deadlocks(self) -> Iterator[Sum]:
        """One value is stored to the slot that another is loaded from, and no register is free to hold them both."""
        model, network = self.model, self.model.network
        for arcs in (*network.before.values(), *network.on_edge.values()):
            arcs = [arc for arc in arcs if arc in model.carried]
            storing = [arc for arc in arcs if self._at(model.stores[arc]) and not self._at(model.loads[arc])]
            loading = [arc for arc in arcs if self._at(model.loads[arc]) and arc.source in self.web]
            for store, load in product(storing, loading):
                target = next((t for t in store.targets if self.web.get(t) == self.web[load.source]), None)
                its_class = model.pressure.values.classes[store.source.value]
                others = [
                    a for a in arcs if a is not store and model.pressure.values.classes[a.source.value] is its_class
                ]
                kept = sum(
                    not self._at(model.loads[a]) and any(map(self.plan.in_register.get, a.targets)) for a in others
                )
                free = model.pressure.free[its_class]
                if target and kept + 2 > free + self._at(model.saved[its_class]):
                    yield self._ways_around(store, load, others) + self._ways_out(load.source, target, is_read=True)

    def _ways_around(self, store: Arc, load: Arc, others: list[Arc]) -> Sum:
        """A register is left for each; or the stored value waits in another slot; or the load is not needed."""
        model, program = self.model, self.model.program
        its_class = model.pressure.values.classes[store.source.value]
        has_room, waits = program.column("room", 1), program.column("waits", 1)
        taken = [*(term for arc in others for term in model.carried[arc]), *model.loads[load], (1, has_room)]
        program.require(model.saved[its_class] + negated(taken), -model.pressure.free[its_class])
        program.require([*model.loads[store], (-1, waits)])
        program.require([*model.stores[store], *model.has_slot[store.source], (-2, waits)])
        return [(1, has_room), (1, waits), *model.in_register[load.source], *ONE, *negated(model.loads[load])]

    def _ways_out(self, first: Vertex, last: Vertex, is_read: bool = False) -> Sum:
        """Follow a slot back from each latest node of the path. Where two meet, a single slot makes them one.

        A load of the first vertex, if it `is_read`, counts as such a later node.
        """
        path = way_back(reachable_from([last], self.joined.get), first)
        arcs, model = [self.joined[a][b] for a, b in pairwise(path)], self.model
        terms = [term for arc in arcs if arc for term in model.stores[arc]]
        for position, node in enumerate(path):
            if isinstance(node, Node):
                beside = arcs[max(position - 1, 0) : position + 1] + ([None] if is_read and not position else [])
                from_later = [arc for arc in beside if arc is None or arc.source is node]
                if not from_later:
                    terms += ONE + negated(model.has_slot[node])
                elif len(from_later) == 2:
                    terms += model.slots[node] + negated(model.has_slot[node])
        return terms
