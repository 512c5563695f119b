"""Walks taken apart into segments, each a stretch of one block over which a register holds one thing.

Time passes in ticks, three to a step: before the edits, as the step reads, and as it writes. Any new choice of
registers is valid if each segment gets one that it allows, and segments that share a tick get different ones.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from attrs import define, field

from alloc.splitting.realize.edge_frequencies import Frequencies
from alloc.splitting.realize.operands import Seating
from alloc.splitting.realize.registers import Visit, Walk, Where, arrivals
from alloc.splitting.values.values import Values
from dataflow.ir.machine import Register

_TICKS = 3


@define(eq=False)
class Segment:
    register: Register
    first: int
    last: int
    allowed: frozenset[Register]
    partners: list[tuple["Segment", float]] = field(factory=list)  # with the price of a move, if their registers differ


Holding = dict[Register, Segment]  # at one tick, by the register that the walk gave


class _Ticks(NamedTuple):
    head: Holding
    reading: Holding
    writing: Holding
    may_edit: bool  # whether a segment starts between the first two


class Segments:
    """`usable` registers cost nothing more to use."""

    def __init__(
        self, values: Values, frequencies: Frequencies, walks: Mapping[int, Walk], usable: Collection[Register]
    ) -> None:
        self.values, self.frequencies, self.walks = values, frequencies, walks
        self.all: list[Segment] = []
        self.moves: list[tuple[Segment, Segment, float]] = []  # those that there are, and those that there could be
        self._usable = {each: frozenset(each.registers).intersection(usable) for each in values.code.machine.classes}
        self._at: dict[int, _Ticks] = {}  # by step
        for walk in walks.values():
            holding: Holding = {}
            bound: Collection[int] = ()
            for visit in walk.visits:
                holding = self._take_apart(visit, holding, bound)
                bound = () if visit.step.is_plain else visit.step.writes
        for edge in values.code.edges():
            before, after = walks[edge[0]], walks[edge[1]]
            ending, starting = (
                self._at[before.visits[-1].step.number].writing,
                self._at[after.visits[0].step.number].head,
            )
            price = frequencies.edge(edge) * (2 if frequencies.is_critical(edge) else 1)
            for value, register in after.start.items():
                if source := before.end.get(values.source(edge, value)):
                    self._join(ending[source], starting[register], price)

    def _new(self, value: int, register: Register, tick: int) -> Segment:
        self.all.append(Segment(register, tick, tick, self._usable[self.values.classes[value]]))
        return self.all[-1]

    def _join(self, source: Segment, target: Segment, price: float) -> None:
        self.moves.append((source, target, price))
        source.partners.append((target, price))
        target.partners.append((source, price))

    def _take_apart(self, visit: Visit, holding: Holding, bound: Collection[int]) -> Holding:
        """`bound` values were just written under constraints. Such an operand has a short segment of its own."""
        step, seating, now = visit.step, visit.seating, visit.step.number * _TICKS
        head = {register: holding.get(register) or self._new(v, register, now) for v, register in visit.head.items()}
        for site, register in visit.constants:
            head[register].allowed &= frozenset(site.results[0].registers)
        crossing = {register: value for value, register in visit.after.items() if value not in step.writes}
        used = [(value, register) for value, register in zip(step.reads, seating.uses) if register]
        reading: Holding = {}
        may_edit = bool(visit.arriving)
        # An undefined value comes last, since it may borrow another's register.
        for value, register in (*((v, r) for r, v in crossing.items()), *sorted(used, key=self._is_undefined)):
            if register not in reading:
                source = visit.head.get(value)
                is_cut = value in bound or (not step.is_plain and register in seating.uses)
                if source == register and not is_cut:
                    reading[register] = head[register]
                else:
                    reading[register], may_edit = self._new(value, register, now + 1), True
                    if source:
                        self._join(head[source], reading[register], self.frequencies.blocks[step.block])
        writing = {register: reading[register] for register in crossing}
        if not step.is_plain:
            writing |= {r: reading[r] for use, r in zip(step.uses, seating.uses) if r and use.late}
            for segment in writing.values() if step.clobbers else ():
                segment.allowed -= step.clobbers
        for result, value, at in zip(step.results, step.writes, seating.results):
            if at and (result.tied is not None or result.early):
                writing[at] = reading[at] = reading.get(at) or self._new(value, at, now + 1)
            elif at:
                writing[at] = self._new(value, at, now + 2)
        if not step.is_plain:
            for operands, places, held in (step.uses, seating.uses, reading), (step.results, seating.results, writing):
                for operand, at in zip(operands, places):
                    if at:
                        held[at].allowed = held[at].allowed.intersection(operand.registers)
        self._at[step.number] = _Ticks(head, reading, writing, may_edit)
        for tick, held in enumerate((head, reading, writing), now):
            for segment in held.values():
                segment.last = tick
        return {register: writing[register] for register in visit.after.values()}

    def _is_undefined(self, use: tuple[int, Register]) -> bool:
        return use[0] in self.values.undefined

    def as_walks(self) -> dict[int, Walk]:
        """With the registers that the segments have now."""
        walks = {}
        for block, walk in self.walks.items():
            visits = list(map(self._put_together, walk.visits))
            walks[block] = Walk({value: visits[0].head[value] for value in walk.start}, visits, visits[-1].after)
        return walks

    def _put_together(self, visit: Visit) -> Visit:
        step, old, (head, reading, writing, may_edit) = visit.step, visit.seating, self._at[visit.step.number]
        constants = [(site, head[register].register) for site, register in visit.constants]
        seating = Seating(_places(old.uses, reading), _places(old.results, writing), _where(old.kept, reading))
        where = _where(visit.head, head)
        arriving = arrivals(self.values, step, where, seating) if may_edit else []
        return Visit(step, constants, where, arriving, seating, _where(visit.after, writing))


def _where(old: Where, holding: Holding) -> Where:
    return {value: holding[register].register for value, register in old.items()}


def _places(old: Iterable[Register | None], holding: Holding) -> list[Register | None]:
    return [register and holding[register].register for register in old]
