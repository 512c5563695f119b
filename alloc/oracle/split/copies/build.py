"""Build the network of a function for counting instructions. Every value is in it, and the constants too.

Time passes in ticks, three to a step: before the edits, as the step reads, and as it writes. A node lasts from one tick
to another, and its state is the places that hold the value *all that time*. A value gets a new node where it is read,
where it meets the first of a run of calls, and at the ends of a block:

    x = read        [a register]
    print y         [?]                 a gap
    call f          [?, not caller-saved]       another gap, which is across both calls
    call g
    print x + 1     [a register]

Whatever an allocation does inside a gap can be charged to the arcs at its ends, which weigh the same. A store goes to
the arc before it, and a load or a move to the arc after it. A value that moves from one register to another has no
place all through the gap, so it is said to *wander* there. A `restless` value gets a node at each step instead.

An exchange gains two registers, so where it takes one instruction the model must see both values at that point. It
sees enough if every value gets a new node before each step that tells registers apart. Any other exchange or move can
wait until then, with the two registers renamed meanwhile; so on such a machine nothing wanders.
"""

from collections import Counter
from collections.abc import Collection

from attrs import define, field

from alloc.model.code import ENTRY, Operand
from alloc.model.cost import Weights
from alloc.model.lengths import swap_length
from alloc.oracle.clock import Deadline
from alloc.oracle.split.copies.constants import HeldConstants
from alloc.oracle.split.copies.places import MEMORY, Places
from alloc.oracle.split.network import Arc, Network, Node
from alloc.oracle.split.pressure import Pressure
from alloc.splitting.values.steps import ValueStep
from dataflow.ir.machine import RegisterClass

START, READ, WRITE = range(3)
TICKS = 3


@define(eq=False)
class Stretch:
    """When a node is, and what it must hold. Places are masks."""

    block: int
    first: int
    last: int
    allowed: int
    needs: list[int] = field(factory=list)  # it has a copy in each of these
    is_written: bool = False  # then it has one copy
    is_gap: bool = False
    calls: list[tuple[int, int]] = field(factory=list)  # of a gap: ticks, each with the registers that survive it

    def meets(self, other: "Stretch") -> bool:
        return self.first <= other.last and other.first <= self.last

    @property
    def spans_edits(self) -> bool:
        return -(-self.first // TICKS) * TICKS < self.last


@define(eq=False)
class CopyNetwork(Network):
    stretches: dict[Node, Stretch] = field(factory=dict)
    nodes_in: dict[int, list[Node]] = field(factory=dict)  # by block
    exchanging: set[RegisterClass] = field(factory=set)  # the classes in which an exchange is one instruction
    exchange_points: list[tuple[RegisterClass, list[Arc]]] = field(factory=list)  # each with an arc for every value
    follows_slots: bool = False  # every value is restless, so no store is taken for earlier than it is
    leaders: dict[Node, Node] = field(factory=dict)  # the nodes that take the state of an earlier one
    jumps: list[tuple[int, list[Arc]]] = field(factory=list)  # the weight of each jump, with the arcs that need it


def build(
    pressure: Pressure,
    weights: Weights,
    places: Places,
    held: HeldConstants,
    deadline: Deadline,
    restless: Collection[int] = (),
) -> CopyNetwork:
    builder = _Builder(pressure, weights, places, held, restless)
    for block in pressure.values.order:
        builder.add_block(block, deadline)
    builder.add_edges(deadline)
    return builder.network


class _Builder:
    def __init__(
        self, pressure: Pressure, weights: Weights, places: Places, held: HeldConstants, restless: Collection[int]
    ) -> None:
        self.values, self.ignored, self.weights = pressure.values, pressure.ignored, weights
        self.places, self.held, self.restless = places, held, restless
        self.constants, machine = self.values.constants, self.values.code.machine
        self.network = CopyNetwork(self.constants)
        self.network.exchanging = {each for each in machine.classes if swap_length(machine, each.registers[0]) == 1}
        self.network.follows_slots = len(restless) == len(self.values)
        self.stretches = self.network.stretches
        self.current: dict[int, Node] = {}  # by value
        self.block, self.weight = ENTRY, 0

    def add_block(self, block: int, deadline: Deadline) -> None:
        values, network, steps = self.values, self.network, self.values.blocks[block]
        self.block = block
        self.weight = self.weights.entry if block == ENTRY else self.weights.blocks[block]
        entering = [v for v in (*values.entering(block), *sorted(self.held.entering[block])) if v not in self.ignored]
        self.current = {value: self._node(value, steps[0].number * TICKS + START) for value in entering}
        if self._edge_serves_for_start(block):
            for value, node in self.current.items():
                self.stretches[node].is_gap = value not in self.restless
        network.start[block] = dict(self.current)
        last_read = {value: step for step in steps for value in step.all_reads if value in self.constants}
        for step in deadline.watching(steps):
            renews_all = step is steps[-1] and block != ENTRY and not self._edge_serves_for_end(block)
            if renews_all:
                self._originate(self.held.leaving[block], step.number * TICKS + START)
            spent = {c for c in step.all_reads if last_read.get(c) is step} - self.held.leaving[block]
            self._add_step(step, renews_all, spent.union(step.dying.difference(self.constants)))
        end = steps[-1].number * TICKS + WRITE
        self._originate(self.held.leaving[block], end)
        for node in self.current.values():
            self.stretches[node].last = end
        network.end[block] = self.current

    def add_edges(self, deadline: Deadline) -> None:
        network = self.network
        for edge, feeds in self.values.feeds.items():
            deadline.check()
            ending, fed = network.end[edge[0]], dict[int, list[Node]]()
            for value, node in network.start[edge[1]].items():
                fed.setdefault(feeds.get(value, value), []).append(node)
            weight = self.weights.edges[edge]
            arcs = [network.arc(ending[value], nodes, weight) for value, nodes in fed.items() if value in ending]
            network.on_edge[edge] = arcs
            self._allow_exchanges(network.exchanging, arcs)
            if self.values.code.needs_jump(edge):
                network.jumps.append((weight, arcs))

    def _edge_serves_for_start(self, block: int) -> bool:
        """Whether what could be done first in the block can be done on the way in, for no more."""
        sources = self.values.predecessors[block]
        return len(sources) == 1 and self.weights.edges[sources[0], block] <= self.weight

    def _edge_serves_for_end(self, block: int) -> bool:
        targets, last = self.values.successors[block], self.values.blocks[block][-1]
        if len(targets) != 1 or last.all_reads or last.all_writes or last.clobbers:
            return False
        return self.weights.edges[block, targets[0]] <= self.weight

    def _node(self, value: int, tick: int, lost: int = 0) -> Node:
        node, allowed = self.network.node(value), self.places.of_class[self.values.classes[value]] & ~lost | MEMORY
        self.stretches[node] = Stretch(self.block, tick, tick, allowed)
        self.network.nodes_in.setdefault(self.block, []).append(node)
        return node

    def _originate(self, constants: Collection[int], tick: int) -> None:
        """A constant that has no node yet starts in no place."""
        for constant in sorted(constants):
            if constant not in self.current and constant not in self.ignored:
                self.current[constant] = node = self._node(constant, tick)
                node.slots, self.stretches[node].allowed = 0, 0

    def _advance(self, step: ValueStep, value: int, lost: int = 0) -> Node:
        """A new node, after the edits before the step."""
        old, now = self.current[value], step.number * TICKS
        node = self.current[value] = self._node(value, now + READ, lost)
        self.stretches[old].last = now + START
        self.network.before.setdefault(step.number, []).append(self.network.arc(old, [node], self.weight))
        return node

    def _allow_exchanges(self, classes: Collection[RegisterClass], arcs: list[Arc]) -> None:
        for each in self.values.code.machine.classes if classes else ():
            ours = [a for a in arcs if self.values.classes[a.source.value] is each and self.stretches[a.source].allowed]
            if each in classes and len(ours) > 1 and ours[0].weight:
                self.network.exchange_points.append((each, ours))

    def _told_apart(self, step: ValueStep, lost: int) -> set[RegisterClass]:
        """Of the classes that exchange, those of which the step treats some registers differently from others."""
        if step.is_plain or step.block == ENTRY:
            return set()
        named = [lost, *(self.places.mask(operand.registers) for operand in (*step.uses, *step.results))]
        whole = self.places.of_class
        return {each for each in self.network.exchanging if any(0 < m & whole[each] < whole[each] for m in named)}

    def _add_step(self, step: ValueStep, renews_all: bool, dying: set[int]) -> None:
        network, current, now = self.network, self.current, step.number * TICKS
        lost = self.places.mask(step.clobbers)
        if lost:  # the registers of a call's results need not be among its clobbers
            lost |= self.places.mask(tuple(result.fixed for result in step.results if result.fixed))
        exchanging = network.exchanging if renews_all else self._told_apart(step, lost)
        named = [value for value in dict.fromkeys(step.all_reads) if value not in self.ignored]
        self._originate([value for value in named if value in self.constants], now + START)
        kept: dict[int, Node] = {}
        for value, node in current.items():
            stretch = self.stretches[node]
            if value not in named:
                is_renewed = renews_all or (exchanging and self.values.classes[value] in exchanging)
                if is_renewed or not stretch.is_gap or stretch.allowed & lost:
                    kept[value] = self._advance(step, value, lost)
                    stretch = self.stretches[kept[value]]
                    stretch.is_gap = value not in self.restless
                if lost:
                    stretch.calls.append((now + WRITE, self.places.of_class[self.values.classes[value]] & ~lost))
        read = {value: self._read(step, value) for value in named}
        self._allow_exchanges(exchanging, network.before.get(step.number, []))
        made = {v: self._write(step, position) for position, v in enumerate(step.writes) if v not in self.ignored}
        for value in named:
            self._cross(step, value, made, lost, dying, kept)
        if step.most_slots is not None:
            tied = {result.tied for result in step.results}
            operands = [read[v] for position, v in enumerate(step.own_reads) if v in read and position not in tied]
            if len(optional := [n for n in (*operands, *made.values()) if n.price is not None]) > step.most_slots:
                network.slot_operands.append((optional, step.most_slots))
        network.kept[step.number] = kept
        current.update(made)
        for _, value in step.writes_homes:
            if value not in self.ignored:
                current[value] = node = self._node(value, now + WRITE)
                node.slots, self.stretches[node].allowed, self.stretches[node].is_written = 1, MEMORY, True
        for value in dying.intersection(current):
            stretch = self.stretches[current.pop(value)]
            stretch.last = max(stretch.last, stretch.first)

    def _places_for(self, operand: Operand) -> int:
        return self.places.mask(operand.registers) | (MEMORY if operand.takes_slot else 0)

    def _read(self, step: ValueStep, value: int) -> Node:
        """An operand that may be a slot has a price, which is that of the load that it stands for."""
        node = self._advance(step, value)
        node.homes = Counter(home.value for home in step.reads_homes)[value] if step.reads_homes else 0
        uses = [(position, use) for position, use in enumerate(step.uses) if step.reads[position] == value]
        self.stretches[node].needs = list(dict.fromkeys(self._places_for(use) for _, use in uses))
        if uses and all(use.takes_slot for _, use in uses):
            tied = {result.tied for result in step.results}
            is_free = all(p >= len(step.own_reads) for p, _ in uses) or any(p in tied for p, _ in uses)
            node.price = 0 if is_free else self.weight
            self.network.operands.setdefault(step.number, {})[value] = node
        return node

    def _write(self, step: ValueStep, position: int) -> Node:
        result, value = step.results[position], step.writes[position]
        is_early = result.early and result.tied is None
        node = self._node(value, step.number * TICKS + (READ if is_early else WRITE))
        stretch = self.stretches[node]
        stretch.last, stretch.is_written = step.number * TICKS + WRITE, True
        stretch.allowed = self._places_for(result)
        if result.tied is not None:
            stretch.allowed &= self._places_for(step.uses[result.tied])
        if stretch.allowed & MEMORY:
            node.is_result, node.price = True, self.weight if result.tied is None else 2 * self.weight
            self.network.operands.setdefault(step.number, {})[value] = node
        else:
            node.slots = 0
        return node

    def _cross(
        self, step: ValueStep, value: int, made: dict[int, Node], lost: int, dying: set[int], kept: dict[int, Node]
    ) -> None:
        """Follow a value that the step reads across it. It gains nothing there, and a tied result takes a copy."""
        node, now = self.current[value], step.number * TICKS
        targets = [made[result] for result, source in step.ties if source == value and result in made]
        late = [self._places_for(use) for use, v in zip(step.uses, step.reads) if v == value and use.late]
        if value not in dying or late:
            self.current[value] = kept[value] = self._node(value, now + WRITE, lost)
            stretch = self.stretches[kept[value]]
            stretch.needs, stretch.is_gap = late, not late and value not in self.restless
            if lost:
                stretch.calls.append((now + WRITE, stretch.allowed & ~MEMORY))
            targets.append(kept[value])
        if targets:
            self.network.arc(node, targets, None, node.homes if step.writes_homes else 0)
