"""Turn a policy into a solution: choose registers, find the stores, join slots across edges, and write the edits."""

from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import count, islice

from alloc.model.code import ENTRY
from alloc.model.cost import INSTRUCTIONS, Weights
from alloc.model.solution import Edge, Edit, Move, Placement, Solution, Swap
from alloc.splitting.realize.edge_frequencies import Frequencies
from alloc.splitting.realize.joins import Crossing, join_slots
from alloc.splitting.realize.policy import Policy
from alloc.splitting.realize.recolor import recolor
from alloc.splitting.realize.registers import RegisterFile, Visit, Walk
from alloc.splitting.realize.segments import Segments
from alloc.splitting.realize.shuffle import Shuffler, Transfer
from alloc.splitting.realize.slot_intervals import SlotInterval, name_slots
from alloc.splitting.realize.slots import BlockSlots, Source
from dataflow.ir.machine import Location, Register, Slot


def realize(
    policy: Policy, weights: Weights, watch: Callable[[], None] = lambda: None, saves_moves: bool = False
) -> Solution:
    """A valid solution, as near to what the policy wants as the machine allows.

    It raises `TooFewRegistersError` only if some instruction cannot run on the machine at all.
    It calls `watch` often, which may raise to stop it.
    If it `saves_moves`, it takes longer, and the code runs fewer moves and jumps.
    """
    registers = RegisterFile(policy.values, weights, policy)
    walks, usable = registers.run(watch), registers.free_of_charge
    if not saves_moves:
        return _Realizer(policy, weights, walks, usable, watch).solution
    frequencies = Frequencies(policy.values, weights)
    recolor(segments := Segments(policy.values, frequencies, walks, usable), watch)
    realizer = _Realizer(policy, weights, segments.as_walks(), usable, watch)
    for block in policy.values.order:
        realizer.hoist(block, frequencies)
    return realizer.solution


def realize_walks(
    policy: Policy, weights: Weights, walks: Mapping[int, Walk], usable: Collection[Register], watch: Callable[[], None]
) -> Solution:
    """The registers are chosen already, and the policy is asked only about slots. `usable` ones may be scratch."""
    return _Realizer(policy, weights, walks, usable, watch).solution


class _Realizer:
    def __init__(
        self,
        policy: Policy,
        weights: Weights,
        walks: Mapping[int, Walk],
        usable: Collection[Register],
        watch: Callable[[], None],
    ) -> None:
        self.policy, self.weights, self.values, self.walks, self.usable = policy, weights, policy.values, walks, usable
        self.code, self.homes = self.values.code, self.values.code.homes()
        self.slots: dict[int, BlockSlots] = {}
        self._wanted: dict[int, set[int]] | None = None
        for block in self.values.order:
            watch()
            at_start, at_end = self._at_start(block), self._at_end(block)
            self.slots[block] = BlockSlots(policy, self.walks[block], at_start, at_end, self.usable)
        webs, stored = join_slots(policy, weights, self.slots, watch)
        self.names = name_slots(webs, self.homes, self.code.machine)
        self.shuffler = Shuffler(self.values, self.usable, self._spare_slot, weights.count == INSTRUCTIONS)
        self.solution = Solution(self.code, homes=self.homes)
        for edge in self.code.edges():
            watch()
            if edits := self.shuffler.edits(self._on_edge(edge, stored.get(edge, []))):
                self.solution.on_edge[edge] = edits
        for block in self.values.order:
            for visit in self.walks[block].visits:
                self._write(visit)

    def _at_start(self, block: int) -> Mapping[int, int]:
        values, start = self.values, self.walks[block].start
        if block == ENTRY:
            return {}
        needed = {value: 1 for value in values.entering(block) if value not in start}
        if (planned := self.policy.slots_at_start(block)) is not None:
            return needed | {value: count for value, count in planned.items() if count}
        if self._wanted is None:
            self._wanted = self._wanted_in_slots()
        seen = [source for source in values.predecessors[block] if source in self.slots]
        changing = values.feeds[seen[0], block] if len(seen) < len(values.predecessors[block]) else {}
        for value in sorted(self._wanted[block].difference(changing, values.constants)):
            if all(self.slots[source].end.get(values.source((source, block), value)) for source in seen):
                needed[value] = 1
        return needed

    def _at_end(self, block: int) -> Mapping[int, int]:
        live = self.values.live_out[block].difference(self.values.constants, self.walks[block].end)
        return dict.fromkeys(sorted(live), 1) | dict(self.policy.slots_at_end(block))

    def _wanted_in_slots(self) -> dict[int, set[int]]:
        """By block: the values at its start that some path reads from a slot."""
        values = self.values
        reads: dict[int, set[int]] = {}
        for block, walk in self.walks.items():
            read = values.live_in[block].difference(walk.start) | values.live_out[block].difference(walk.end)
            for visit in walk.visits:
                read.update(value for value, _ in visit.arriving if value not in visit.head)
                read.update(value for value, register in zip(visit.step.reads, visit.seating.uses) if not register)
                read.update(home.value for home in visit.step.reads_homes)
            reads[block] = read.difference(values.constants)
        return values.needed(lambda block, later: (later | reads[block]) & values.live_in[block])[0]

    def _spare_slot(self, number: int) -> Slot:
        taken = {*self.names.values(), *self.homes.values()}
        return next(islice((slot for slot in map(self.code.machine.slot, count()) if slot not in taken), number, None))

    def _place(self, source: Source) -> Location | None:
        return self.names[source] if isinstance(source, SlotInterval) else source

    def _on_edge(self, edge: Edge, stored: list[Crossing]) -> list[Transfer]:
        values, intervals, before, after = (
            self.values,
            self.slots[edge[0]].end,
            self.walks[edge[0]],
            self.walks[edge[1]],
        )
        goals: list[tuple[int, Location]] = list(after.copies_at_start or after.start.items())
        goals += [(crossing.value, self.names[crossing.interval]) for crossing in stored]
        goals = [(values.source(edge, value), target) for value, target in goals]
        staying = set(goals).intersection(before.copies_at_end)
        end = before.end | dict(sorted(staying)) if staying else before.end
        transfers = []
        for value, target in goals:
            if (value, target) in staying:
                transfers.append(Transfer(value, target, target))
            elif value not in values.undefined:
                is_loaded = value not in values.constants or (intervals.get(value) and self.policy.loads(value))
                source = end.get(value) or (self._place(intervals[value][0]) if is_loaded else None)
                transfers.append(Transfer(value, source, target))
        return transfers

    def _before(self, visit: Visit) -> Iterator[Transfer]:
        slots, now, head = self.slots[visit.step.block], visit.step.number, visit.head
        for value, source, interval in slots.stores.get(now, ()):
            yield Transfer(value, self._place(source), self.names[interval])
        for value, register in visit.arriving:
            yield Transfer(value, head.get(value) or self._place(slots.loads.get((now, value))), register)
        staying = dict.fromkeys([*zip(visit.step.reads, visit.seating.uses), *visit.after.items()])
        yield from (Transfer(value, place, place) for value, place in staying if place and head.get(value) == place)
        yield from (Transfer(value, place, place) for value, place in visit.staying)

    def _write(self, visit: Visit) -> None:
        step, solution, slots = visit.step, self.solution, self.slots[visit.step.block]
        for site, register in visit.constants:
            solution.placements[site.number] = Placement((), (register,))
        has_edits = visit.arriving or step.number in slots.stores
        edits = self.shuffler.edits(list(self._before(visit))) if has_edits else []
        uses = [r or self.names[slots.uses[step.number, n]] for n, r in enumerate(visit.seating.uses)]
        results = [r or self.names[slots.results[step.number, n]] for n, r in enumerate(visit.seating.results)]
        own = len(step.own_reads)
        if step.block == ENTRY:
            solution.arrivals.update(zip([operand.variable for operand in step.results], results))
        elif step.site is None:
            self._at_the_end(step.block, edits)
        elif step.site.is_copy:  # from one class of registers to another
            solution.before[step.site.number] = [*edits, Move(uses[0], results[0], step.results[0].variable)]
        else:
            solution.placements[step.site.number] = Placement(tuple(uses[:own]), tuple(results))
            if edits:
                solution.before[step.site.number] = edits
        if len(uses) > own:
            solution.leaving[step.block] = tuple(uses[own:])

    def hoist(self, block: int, frequencies: Frequencies) -> None:
        """Moves on a critical edge go before the branch, where that spares a jump and the other edges do not mind."""
        values, walk, solution = self.values, self.walks[block], self.solution
        last, edges = walk.visits[-1], [(block, target) for target in values.successors[block]]
        edge = max(
            (e for e in edges if e in solution.on_edge and frequencies.is_critical(e)),
            key=frequencies.edge,
            default=None,
        )
        if edge is None or last.step.site is None or last.step.all_writes or last.step.clobbers:
            return
        edits = solution.on_edge[edge]
        if len(edits) > (len(edits) + 1) * frequencies.shares[edge]:
            return
        wanted = {values.source(other, v) for other in edges if other != edge for v in values.live_in[other[1]]}
        busy = {*last.seating.uses, *(register for value, register in walk.end.items() if value in wanted)}
        is_as_heavy = self.weights.edges[edge] == self.weights.blocks[block]
        for edit in edits:
            if isinstance(edit, Swap) or isinstance(edit.target, Slot) or edit.target in busy:
                return
            if isinstance(edit, Move) and isinstance(edit.source, Slot) and not is_as_heavy:
                return
        solution.before.setdefault(last.step.site.number, []).extend(solution.on_edge.pop(edge))

    def _at_the_end(self, block: int, edits: list[Edit]) -> None:
        """Of a block with no jump. An empty one has no place for edits, so its edges take them."""
        on_edge, successors = self.solution.on_edge, self.values.successors[block]
        if edits and self.code.blocks[block]:
            self.solution.after[self.code.blocks[block][-1].number] = edits
        elif edits and successors:
            on_edge[block, successors[0]] = [*edits, *on_edge.get((block, successors[0]), ())]
        elif edits:
            for source in self.values.predecessors[block]:
                on_edge[source, block] = [*on_edge.get((source, block), ()), *edits]
