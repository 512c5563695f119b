"""Rows that every allocation meets, against points of the model that need more moves than they pay for.

A *clash* (after Grund and Hack 2007). Follow a register back from a join along two ways. If they reach two values at
one moment, the register cannot hold both, so it is gained on one of the ways:

    L:  t = a + b; a = b; b = t; goto L         a's register was b's one trip before, when a was live too

A *deadlock*. If some registers are all full, and each holds the only copy of a value, then one more instruction must
make room before any of them can be gained:

    call f, b, a                                with a in a0 and b in a1, this takes three moves and not two

A *long cycle*. Exchanges save one instruction for each cycle, and the model takes any two values for one. But in any
order of the registers, each cycle has a value that goes to an earlier register.
"""

import heapq
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from alloc.oracle.clock import Deadline
from alloc.oracle.split.copies.build import TICKS
from alloc.oracle.split.copies.model import ByGroup, CopyModel
from alloc.oracle.split.copies.places import MEMORY
from alloc.oracle.split.network import Arc, Node
from alloc.oracle.split.program import Sum, negated, times
from dataflow.ir.machine import RegisterClass

_SLACK = 1e-3
_NEIGHBORS = 8


class Link(NamedTuple):
    """A step along an arc, or against it."""

    start: Node
    end: Node
    arc: Arc


Way = tuple[Link, ...]
Tree = dict[Node, Link | None]  # by node: the link by which a search came to it


def _way_to(node: Node, tree: Tree) -> list[Link]:
    """From the node back to the root."""
    way = []
    while link := tree[node]:
        way.append(link)
        node = link.start
    return way


def _way_between(first: list[Link], second: list[Link]) -> Way:
    """From the node of one way to that of the other, less the links that they share."""
    while first and second and first[-1] == second[-1]:
        del first[-1], second[-1]
    return (*(Link(link.end, link.start, link.arc) for link in first), *reversed(second))


class Cuts:
    """Unless they must be `true`, ways may turn anywhere, which gives better plans."""

    def __init__(self, model: CopyModel, deadline: Deadline, true: bool = True) -> None:
        self.true = true
        self.model, self.network, self.deadline = model, model.network, deadline
        feeds = model.pressure.values.feeds
        joins = (self.network.start[edge[1]].get(value) for edge in feeds for value in feeds[edge])
        self.joins = [join for join in dict.fromkeys(joins) if join]
        self._ways: set[Way] = set()  # those that have their cuts
        self.point: Sequence[float] = []
        self._searched: dict[int, set[Node]] = {}  # by group: what a search that turns has reached, for this point
        self._making_room: dict[Arc, Sum] = {}  # by the first arc of a class at one point

    def add(self, point: Sequence[float]) -> int:
        """Those that the point breaks. It may be fractional. Returns how many."""
        self.point, program = point, self.model.program
        self._searched = {}
        if rows := self._broken_limits():
            return sum(program.require(row) is not None for row in rows)
        rows = [row for join in self.deadline.watching(self.joins, every=8) for row in self._clashes(join)]
        for arcs in self.deadline.watching([*self.network.before.values(), *self.network.on_edge.values()]):
            rows += self._deadlocks(arcs) if len(arcs) > 1 else ()
        rows += [row for _, arcs in self.network.exchange_points for row in self._long_cycles(arcs)]
        return sum(program.require(row) is not None for row in rows)

    def _broken_limits(self) -> list[Sum]:
        """Neighbors are much alike, so of each few only the worst is taken."""
        deferred, point = self.model.deferred, self.point
        room = [sum([n if column is None else n * point[column] for n, column in row]) for row in deferred]
        runs = (range(first, min(first + _NEIGHBORS, len(room))) for first in range(0, len(room), _NEIGHBORS))
        return [deferred[worst] for run in runs if room[worst := min(run, key=room.__getitem__)] < -_SLACK]

    def _at(self, terms: Sum) -> float:
        """A column that is newer than the point counts as 0."""
        point = self.point
        return sum([n if column is None else n * point[column] for n, column in terms if (column or 0) < len(point)])

    def _clashes(self, join: Node) -> Iterator[Sum]:
        """A clash that is found in one group holds in all."""
        model = self.model
        groups = list(model.groups[join.value])
        groups += [MEMORY] if self.network.follows_slots else []
        for way in dict.fromkeys(way for group in groups for way in self._clashes_in(join, group)):
            if way not in self._ways:
                self._ways.add(way)
                yield from (self._cut(way, group) for group in groups)

    def _cut(self, way: Way, group: int) -> Sum:
        """The places of the first node are all lost on the way to the last."""
        lost = [term for link in way for term in self._lost(link, group)]
        return lost + negated(self.model.held(way[0].start, group))

    def _lost(self, link: Link, group: int) -> Sum:
        """At least as many as the places that hold the start of the link, and do not hold its end."""
        model = self.model
        gains = model.gained(link.arc, group)
        if link.start is not link.arc.source:
            return gains
        return gains + model.held(link.start, group) + negated(model.held(link.end, group))

    def _clashes_in(self, join: Node, group: int) -> Iterator[Way]:
        """Two nodes before the join may clash. So may one after it with one before it, which is the lost copy.

        A way that turns more often needs the true number of copies at each turn.
        """
        model = self.model
        turns = join.value in model.fully_counted or not self.true
        if join in (searched := self._searched.setdefault(group, set())):
            return
        earlier = self._search(join, group, backward=True, forward=turns)
        searched.update(earlier if turns else ())
        if len({node.value for node in earlier}) < 2:
            return
        by_block: dict[int, list[Node]] = {}
        for node in earlier:
            by_block.setdefault(model.block_of(node), []).append(node)
        later = {} if turns else self._search(join, group, backward=False, forward=True)
        for tree in earlier, later:
            reported: set[frozenset[int]] = set()
            for node in tree:
                for other in by_block.get(model.block_of(node), ()):
                    if node.value != other.value and model.stretches[node].meets(model.stretches[other]):
                        if (pair := frozenset((node.value, other.value))) in reported:
                            continue
                        way = _way_between(_way_to(node, tree), _way_to(other, earlier))
                        if self._at(self._cut(way, group)) < -_SLACK:
                            reported.add(pair)
                            yield way

    def _search(self, root: Node, group: int, backward: bool, forward: bool) -> Tree:
        """The nodes with a copy in the group that can be reached with less than one gain, the fewest gains first."""
        model, turn = self.model, count()
        tree: Tree = {}
        frontier: list[tuple[float, int, Node, Link | None]] = [(0.0, next(turn), root, None)]
        while frontier:
            gained, _, node, link = heapq.heappop(frontier)
            if node not in tree and self._at(model.held(node, group)) > _SLACK:
                tree[node] = link
                links = [Link(node, arc.source, arc) for arc in node.arcs_in if backward]
                links += [Link(node, target, arc) for arc in node.arcs_out if forward for target in arc.targets]
                for link in links:
                    if (further := gained + self._at(model.gained(link.arc, group))) < 1 - _SLACK:
                        heapq.heappush(frontier, (further, next(turn), link.end, link))
        return tree

    def _long_cycles(self, arcs: list[Arc]) -> Iterator[Sum]:
        """The registers are put in the order in which the point's values give them away, each to the one before."""
        model = self.model
        if self._at(cycles := model.cycles[arcs[0]]) < _SLACK:
            return

        def chief(by_group: ByGroup) -> int:
            return max(
                (g for g in by_group if self._at(by_group[g]) > _SLACK), key=lambda g: self._at(by_group[g]), default=0
            )

        waiting = {arc: chief(model.exchanged_out[arc]) for arc in arcs}
        going_back: Sum = []
        earlier = taken = 0
        while waiting:
            arc = next((arc for arc, given in waiting.items() if given & taken), next(iter(waiting)))
            given, taken = waiting.pop(arc), chief(model.exchanged_in[arc])
            earlier |= given
            goes_on = given and taken and not taken & earlier
            going_back += [
                t for g, terms in model.exchanged_in[arc].items() if g & earlier or not goes_on for t in terms
            ]
            going_back += [
                t for g, terms in model.exchanged_out[arc].items() if g & ~earlier and goes_on for t in terms
            ]
        if self._at(going_back) < self._at(cycles) - _SLACK:
            yield going_back + negated(cycles)

    def _deadlocks(self, arcs: list[Arc]) -> Iterator[Sum]:
        model = self.model
        gained = [(arc, group) for arc in arcs for group, terms in model.gains[arc].items() if self._at(terms) > _SLACK]
        if len(gained) < 2:
            return
        for arc, group in gained:
            its_class = model.classes[arc.source.value]
            if its_class in self.network.exchanging or not arc.weight:
                continue
            ours = [each for each in arcs if model.classes[each.source.value] is its_class]
            tenants = self._tenants(ours, its_class)
            registers, before = group, 0
            while registers != before:  # add the registers that its tenants want
                before = registers
                for other, wanted in gained:
                    if other.source in tenants and self._at(self._within(other.source, registers)) > _SLACK:
                        registers |= wanted
            inside = {node: way for node, way in tenants.items() if self._at(self._within(node, registers)) > 0.5}
            ((_, column),) = model.gains[arc][group]
            most = model.program.uppers[column or 0] or 1
            room = self._room(inside, registers, its_class)
            if most * self._at(room + self._making_room.get(ours[0], [])) < self._at(model.gains[arc][group]) - _SLACK:
                if ours[0] not in self._making_room:
                    self._making_room[ours[0]] = [(1, model.program.column("room", 1, arc.weight))]
                model.detours.update(inside)
                yield times(most, room + self._making_room[ours[0]]) + negated(model.gains[arc][group])

    def _tenants(self, arcs: list[Arc], its_class: RegisterClass) -> dict[Node, Arc | None]:
        """The values that must outlast these edits, each with its arc if it has one here."""
        model, stretches = self.model, self.model.stretches
        found: dict[Node, Arc | None] = {arc.source: arc for arc in arcs}
        tick = stretches[arcs[0].source].last
        if tick % TICKS == 0:  # before a step, and not on an edge
            passing = self.network.nodes_in[model.block_of(arcs[0].source)]
            found |= {n: None for n in passing if stretches[n].first <= tick < stretches[n].last}
        return {n: arc for n, arc in found.items() if not n.is_constant and model.classes[n.value] is its_class}

    def _within(self, node: Node, registers: int) -> Sum:
        return [term for group, terms in self.model.copies[node].items() if not group & ~registers for term in terms]

    def _room(self, tenants: dict[Node, Arc | None], registers: int, its_class: RegisterClass) -> Sum:
        """This is 0 only if the registers are full of sole copies, none of which gains a place elsewhere."""
        model = self.model
        callee_saved = model.places.callee_saved & model.places.of_class[its_class]
        room: Sum = [(registers.bit_count() - len(tenants), None)]
        if not callee_saved & ~registers:
            room += [(-callee_saved.bit_count(), None), *model.saved[its_class]]
        for node, arc in tenants.items():
            room += [*model.in_register[node], *negated(self._within(node, registers)), *model.slots[node]]
            if arc:
                room += model.stores[arc]
                room += [term for group, terms in model.gains[arc].items() if group & ~registers for term in terms]
        return room
