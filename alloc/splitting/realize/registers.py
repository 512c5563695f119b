"""Walk the blocks, and give registers to what the policy wants in them (Hack 2007, with the bias of Braun et al. 2010).

A value keeps its register for as long as it can. A new one prefers that of the values that it joins, then one that
outlasts a call if it meets one, or else the fixed register that it is bound for. Slots come later.
"""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from alloc.model.code import ENTRY, Site
from alloc.model.cost import Weights
from alloc.splitting.realize.operands import Operands, Seating
from alloc.splitting.realize.policy import Policy
from alloc.splitting.values.steps import ValueStep
from alloc.splitting.values.values import Values
from dataflow.ir.machine import Register, RegisterClass
from dataflow.union_find import UnionFind

Where = dict[int, Register]  # by value
Copies = list[tuple[int, Register]]  # values with registers, where one value may have several


class Visit(NamedTuple):
    """What the registers hold around a step."""

    step: ValueStep
    constants: list[tuple[Site, Register]]  # those that run where the text has them
    head: Where  # after those, and before any edit
    arriving: Copies  # each value that is not yet in a register where the step needs it
    seating: Seating
    after: Where
    staying: Sequence[tuple[int, Register]] = ()  # further copies that the edits must leave alone


class Walk(NamedTuple):
    start: Where
    visits: list[Visit]
    end: Where
    copies_at_start: Sequence[tuple[int, Register]] = ()  # all of them, where a value may have several
    copies_at_end: Sequence[tuple[int, Register]] = ()


class RegisterFile:
    def __init__(self, values: Values, weights: Weights, policy: Policy) -> None:
        self.values, self.weights, self.policy = values, weights, policy
        machine = values.code.machine
        self.usable = {each: [r for r in each.registers if r in policy.registers] for each in machine.classes}
        # A constant takes no register that would have to be saved for it alone.
        self.free_of_charge = set(machine.registers) - machine.callee_saved
        self.walks: dict[int, Walk] = {}
        self.where: Where = {}
        self._group = _groups(values)
        self._register_of_group: Where = {}
        self._bound_for: Where = {}
        for step in reversed(values.steps):
            if not step.is_plain:
                self._bound_for.update(
                    (self._group[v], use.fixed) for v, use in zip(step.reads, step.uses) if use.fixed
                )
        self._meets_call = {self._group[value] for value in _across_calls(values)}
        self._awaited: dict[int, set[Register]] = {}  # by the header of each open loop: where its changing values go
        self._passing: dict[RegisterClass, list[Register]] = {}  # in the order for a value that meets no call
        self._lasting: dict[RegisterClass, list[Register]] = {}
        self._rank()

    def run(self, watch: Callable[[], None]) -> dict[int, Walk]:
        for block in self.policy.order:
            start = self._enter(block)
            self.where = dict(start)
            visits = []
            for step in self.values.blocks[block]:
                watch()
                visits.append(self._visit(step))
            self.walks[block] = Walk(start, visits, self.where)
            for header in self._awaited.keys() & set(self.values.successors[block]):
                if all(source in self.walks for source in self.values.predecessors[header]):
                    del self._awaited[header]
                    self._rank()
        return self.walks

    def preferred(self, value: int) -> Sequence[Register]:
        group, its_class = self._group[value], self.values.classes[value]
        meets_call = group in self._meets_call
        registers = (self._lasting if meets_call else self._passing)[its_class]
        hint = self._register_of_group.get(group) or (None if meets_call else self._bound_for.get(group))
        if not hint or hint not in registers:
            return registers
        position = registers.index(hint)
        return [hint, *registers[:position], *registers[position + 1 :]]

    def _enter(self, block: int) -> Where:
        """Values stay where the busiest edge that has been seen leaves them."""
        values, live = self.values, self.values.live_in[block]
        if block == ENTRY:
            return {}
        seen = [source for source in values.predecessors[block] if source in self.walks]
        seen.sort(key=lambda source: -self.weights.edges[source, block])
        heads_loop = len(seen) < len(values.predecessors[block])
        brought = [self._brought(source, block) for source in seen]
        held = {source: where.keys() - values.constants.keys() for source, where in zip(seen, brought)}
        wanted = (
            value for value in self.policy.entering(block, held) if value in live and value not in values.constants
        )
        start = self._settle(self.policy.fitting(wanted), brought, heads_loop)
        self.free_of_charge.update(start.values())
        if brought:
            start |= self._constants_left(brought, set(start.values()), heads_loop)
        if heads_loop:
            joined = values.feeds[seen[0], block] if seen else {}
            self._awaited[block] = {register for value, register in start.items() if value in joined}
            self._rank()
        return start

    def _brought(self, source: int, block: int) -> Where:
        """Where the edge leaves the values of its target."""
        end, feeds = self.walks[source].end, self.values.feeds[source, block]
        return {
            value: end[old] for value in sorted(self.values.live_in[block]) if (old := feeds.get(value, value)) in end
        }

    def _settle(self, wanted: list[int], brought: list[Where], heads_loop: bool) -> Where:
        start: Where = {}
        taken: set[Register] = set()
        for where in brought:
            for value in wanted:
                if heads_loop and self._is_exposed(value, where.get(value)):
                    continue  # it moves to safety once, and not on every trip
                if value in where and value not in start and where[value] not in taken:
                    start[value] = where[value]
                    taken.add(where[value])
        for value in wanted:
            if value not in start:
                here = next((where[value] for where in brought if value in where), None)
                spare = [r for r in self.preferred(value) if r not in taken]
                safe = (r for r in spare if not self._is_exposed(value, r))
                start[value] = next(safe, here if here and here not in taken else spare[0])
                taken.add(start[value])
            self._register_of_group[self._group[value]] = start[value]
        return start

    def _constants_left(self, brought: list[Where], taken: set[Register], heads_loop: bool) -> Where:
        """Those that every edge brings in one register, which no value has taken."""
        return {
            value: register
            for value, register in brought[0].items()
            if value in self.values.constants
            and register not in taken
            and all(where.get(value) == register for where in brought)
            and not (heads_loop and self._is_exposed(value, register))
        }

    def _is_exposed(self, value: int, register: Register | None) -> bool:
        return register in self.values.code.machine.caller_saved and self._group[value] in self._meets_call

    def _rank(self) -> None:
        """Of registers that cost the same, those that a loop's next trip waits for come last."""
        machine, awaited = self.values.code.machine, set[Register]().union(*self._awaited.values())
        for each, registers in self.usable.items():
            self._passing[each] = sorted(registers, key=lambda r: (r in machine.callee_saved, r in awaited))
            self._lasting[each] = sorted(self._passing[each], key=machine.caller_saved.__contains__)

    def _free(self, value: int, taken: Collection[Register], idle: Collection[Register]) -> Register | None:
        """The best register that is not taken. An `idle` one holds a constant, which can go if it must."""
        spare = [register for register in self.preferred(value) if register not in taken]
        empty = (register for register in spare if register not in idle and register in self.free_of_charge)
        return (next(empty, spare[0]) if idle else spare[0]) if spare else None

    def _visit(self, step: ValueStep) -> Visit:
        placed = self._set_constants(step) if step.constants else []
        values, where, constants = self.values, self.where, self.values.constants
        held = [value for value in where if value not in constants]
        wanted = [v for v in self.policy.keeping(step, held) if v not in step.dying and v not in constants]
        in_slots = self.policy.in_slots(step, held)
        seating = self._seat_plainly(step, wanted, in_slots) if step.is_plain else None
        seating = seating or Operands(values, step, where, self.preferred).seat(wanted, in_slots)
        if len(seating.kept) < len(wanted):
            self.policy.evicted(step, [value for value in wanted if value not in seating.kept])
        arriving = arrivals(values, step, where, seating)
        after = dict(seating.kept)
        for value, register in zip(step.writes, seating.results):
            if register and value not in step.dying:
                after[value] = self._register_of_group[self._group[value]] = register
        self.free_of_charge.update(filter(None, seating.results), (register for _, register in arriving))
        self.where = after
        visit = Visit(step, placed, where, arriving, seating, after)
        self._keep_idle_constants(visit)
        return visit

    def _keep_idle_constants(self, visit: Visit) -> None:
        """A constant stays in its register until something else is put there."""
        values, step, seating = self.values, visit.step, visit.seating
        present = (*zip(step.reads, seating.uses), *visit.head.items())
        if constants := [(value, register) for value, register in present if register and value in values.constants]:
            overwritten = {register: value for value, register in visit.arriving}
            lost = {*step.clobbers, *seating.results, *visit.after.values()}
            for value, register in constants:
                survives = register not in lost and overwritten.get(register, value) == value
                if survives and value not in step.dying and value not in values.undefined:
                    visit.after.setdefault(value, register)

    def _set_constants(self, step: ValueStep) -> list[tuple[Site, Register]]:
        """A constant runs where the text has it if a register is free. Else it waits until it is read."""
        placed = []
        self.where = dict(self.where)
        for site, value in step.constants:
            if value not in self.where and value not in self.values.undefined:
                taken, allowed = set(self.where.values()), site.results[0].registers
                usable = (r for r in self.preferred(value) if r not in taken and r in self.free_of_charge)
                if register := next((r for r in usable if r in allowed), None):
                    self.where[value] = register
                    placed.append((site, register))
        return placed

    def _seat_plainly(self, step: ValueStep, wanted: list[int], in_slots: Collection[int]) -> Seating | None:
        """The common case, with no search: every operand is in a register, and all that is wanted fits."""
        where, constants = self.where, self.values.constants
        if in_slots and any(o.may_be_slot for o in (*step.uses, *step.results)):
            return None
        if not self.values.undefined.isdisjoint(step.reads):
            return None
        needed = dict.fromkeys([*wanted, *step.reads])
        before = {value: where[value] for value in needed if value in where}
        idle = [register for value, register in where.items() if value in constants and value not in step.dying]
        for value in needed:
            if value not in where:
                if not (register := self._free(value, set(before.values()), idle)):
                    return None
                before[value] = register
        kept = {value: before[value] for value in wanted}
        results: list[Register | None] = []
        taken = set(kept.values())
        for value in step.writes:
            if not (register := self._free(value, taken, idle)):
                return None
            results.append(register)
            taken.add(register)
        return Seating([before[value] for value in step.reads], results, kept)


def arrivals(values: Values, step: ValueStep, where: Where, seating: Seating) -> Copies:
    needed = dict.fromkeys([*seating.kept.items(), *zip(step.reads, seating.uses)])
    return [(v, r) for v, r in needed if r and where.get(v) != r and v not in values.undefined]


def _groups(values: Values) -> list[int]:
    """Values that an edge or a tie joins would like one register."""
    groups = UnionFind(len(values))
    pairs = [pair for feeds in values.feeds.values() for pair in feeds.items()]
    pairs += [pair for step in values.steps if not step.is_plain for pair in step.ties]
    for value, source in pairs:
        if source not in values.constants:
            groups.merge(value, source)
    return groups.resolved()


def _across_calls(values: Values) -> set[int]:
    """The values that are live across a step that loses every caller-saved register."""
    found: set[int] = set()
    lost = values.code.machine.caller_saved
    for block, steps in values.blocks.items():
        if lost and any(step.clobbers for step in steps):
            live = set(values.live_out[block])
            for step in reversed(steps):
                live.difference_update(step.writes)
                if step.clobbers and lost <= step.clobbers:
                    found |= live
                live.update(step.reads)
    return found
