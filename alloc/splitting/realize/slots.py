"""Find the stores that one block needs, once its registers are chosen.

Whatever reads a slot asks for an interval in which its value is in one. If there is none, the value is stored at the
last moment that it was in a register. So nothing is stored twice or for nothing, and intervals are as short as can be.

    x = read            in r0
    a = read            in r1
    b = read            in r0: the last step to find x there, so x is stored just before it
    print a + b
    print x + 1         this load asks for the interval
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from alloc.model.code import ENTRY
from alloc.splitting.realize.policy import Policy
from alloc.splitting.realize.registers import Visit, Walk
from alloc.splitting.realize.slot_intervals import LOAD, READ, STORE, TICKS, WRITE, SlotInterval
from dataflow.ir.machine import Register

# An interval is copied, and a constant (None) is recomputed, through a scratch register.
Source = Register | SlotInterval | None


class Store(NamedTuple):
    value: int
    source: Source
    target: SlotInterval


class Window(NamedTuple):
    """The steps before which an interval can be copied."""

    interval: SlotInterval
    first: int
    last: int


class BlockSlots:
    """`at_start` and `at_end` say how many slots are to hold each value. Steps go by their numbers."""

    def __init__(
        self,
        policy: Policy,
        walk: Walk,
        at_start: Mapping[int, int],
        at_end: Mapping[int, int],
        usable: Collection[Register],
    ) -> None:
        self.policy, self.values, self.walk, self.usable = policy, policy.values, walk, usable
        self.first, self.last = walk.visits[0].step.number, walk.visits[-1].step.number
        self.intervals: list[SlotInterval] = []
        self.stores: dict[int, list[Store]] = {}  # by step
        self.loads: dict[tuple[int, int], SlotInterval] = {}  # by step and value
        self.uses: dict[tuple[int, int], SlotInterval] = {}  # by step and position
        self.results: dict[tuple[int, int], SlotInterval] = {}
        self.end: dict[int, list[SlotInterval]] = {}  # by value: the intervals that can still go on
        self._since: dict[SlotInterval, int] = {}  # the first step before which it holds its present value
        self._lost: dict[int, Window] = {}  # by value: the last interval that was overwritten
        self._at_home: dict[int, tuple[int, SlotInterval]] = {}  # by variable: the last value there
        self._passing: dict[int, tuple[int, Source]] = {}  # by value: the last step whose edits have it in a register
        self._held: dict[int, Visit] = {}  # by value: the last step that found it in a register
        self.start = {v: [self._interval(v, self.first, LOAD) for _ in range(count)] for v, count in at_start.items()}
        for visit in walk.visits:
            self._held.update(dict.fromkeys(visit.head, visit))
            self._run(visit)
        for value, count in at_end.items():
            self._finish(value, count)
        for step, stores in self.stores.items():
            for store in stores:
                store.target.is_crowded = not self._has_room(step, store.value, while_held=True)

    def last_to_the_end(self, value: int) -> list[SlotInterval]:
        for interval in (intervals := self.end.get(value, [])):
            interval.last = self.last * TICKS + WRITE
        return intervals

    def _interval(self, value: int, step: int, tick: int) -> SlotInterval:
        interval = SlotInterval(self.values.classes[value], step * TICKS + tick, step * TICKS + tick)
        self.intervals.append(interval)
        self.end.setdefault(value, []).append(interval)
        self._since[interval] = step if tick == LOAD else step + 1
        return interval

    def _run(self, visit: Visit) -> None:
        step, seating, now = visit.step, visit.seating, visit.step.number
        for value, _ in visit.arriving:
            if value not in visit.head:
                if value not in self.values.constants or (self.end.get(value) and self.policy.loads(value)):
                    self.loads[now, value] = self._read(value, now, LOAD)
                self._passing[value] = now, self.loads.get((now, value))
        for value in self.policy.changing_slots(step):
            if (
                old := next((interval for interval in self.end.get(value, ()) if interval.home is None), None)
            ) is not None:
                self._store(value, now, now)
                self.end[value].remove(old)
        for variable, value in step.reads_homes:
            self._bring_home(variable, value, now)
        if None in seating.uses:
            self._read_slots(visit)
        for variable, value in step.writes_homes:
            self._leave_home(variable, now)
            self._settle(variable, value, self._interval(value, now, WRITE))
        for position, register in enumerate(seating.results):
            if register is None and step.results[position].tied is None:
                interval = self._interval(step.writes[position], now, READ if step.results[position].early else WRITE)
                interval.last, self.results[now, position] = now * TICKS + WRITE, interval

    def _read_slots(self, visit: Visit) -> None:
        """A tied result takes over the interval of its operand. So what is read late needs another, and comes last."""
        step, now = visit.step, visit.step.number
        overwriting = {result.tied: position for position, result in enumerate(step.results)}
        in_slots = [position for position, register in enumerate(visit.seating.uses) if register is None]
        for position in sorted(in_slots, key=lambda p: 1 if p in overwriting else 2 * step.uses[p].late):
            value = step.reads[position]
            interval = self.uses[now, position] = self._read(value, now, WRITE if step.uses[position].late else READ)
            if position in overwriting:
                self._lose(value, interval, now)
                self.end[step.writes[overwriting[position]]] = [interval]
                self.results[now, overwriting[position]] = interval
                interval.last, self._since[interval] = now * TICKS + WRITE, now + 1

    def _read(self, value: int, step: int, tick: int) -> SlotInterval:
        if not self.end.get(value):
            self._store(value, self.first, step - (tick == LOAD))
        interval = self.end[value][0]
        interval.last = max(interval.last, step * TICKS + tick)
        return interval

    def _lose(self, value: int, interval: SlotInterval, step: int) -> None:
        """It is overwritten by this step, or by the edits before it."""
        self.end[value].remove(interval)
        if self._since[interval] <= step:
            self._lost[value] = Window(interval, self._since[interval], step)

    def _chance(self, value: int) -> tuple[int, Source] | None:
        """The last step before which the value can be stored with no other cost."""
        visit, passing = self._held.get(value), self._passing.get(value)
        if visit and not (passing and passing[0] > visit.step.number):
            return visit.step.number, visit.head[value]
        return passing

    def _store(self, value: int, first: int, last: int) -> SlotInterval:
        """A new interval, which begins before one of these steps."""
        source: Source
        if value in self.values.undefined:
            return self._interval(value, last, STORE)
        if (chance := self._chance(value)) and chance[0] >= first:
            step, source = chance
        elif value in self.values.constants:
            step, source = self._with_room(value, first, last), None
        elif (window := self._window(value, last)) and window.last >= first:
            step, source = self._with_room(value, max(first, window.first), window.last), window.interval
            source.last = max(source.last, step * TICKS + LOAD)
        else:  # it has to wait for its home in some other slot
            assert first > self.first, "a live value is in a register or a slot"
            self._store(value, self.first, last)
            return self._store(value, first, last)
        interval = self._interval(value, step, STORE)
        self.stores.setdefault(step, []).append(Store(value, source, interval))
        self._passing[value] = step, source
        return interval

    def _window(self, value: int, last: int) -> Window | None:
        lasting = (Window(interval, self._since[interval], last) for interval in self.end.get(value, ()))
        return next((window for window in lasting if window.first <= last), self._lost.get(value))

    def _with_room(self, value: int, first: int, last: int) -> int:
        """The last of these steps before which a register is free, or else the last of all."""
        return next((step for step in range(last, first - 1, -1) if self._has_room(step, value)), last)

    def _has_room(self, step: int, value: int, while_held: bool = False) -> bool:
        visit = self.walk.visits[step - self.first]
        needed = {*visit.seating.kept, *(v for v, register in zip(visit.step.reads, visit.seating.uses) if register)}
        needed.update([value] if while_held else ())
        busy = {r for v, r in visit.head.items() if v in needed and v not in self.values.constants}
        return any(r in self.usable and r not in busy for r in self.values.classes[value].registers)

    def _bring_home(self, variable: int, value: int, now: int) -> None:
        tenant, interval = self._at_home.get(variable, (None, None))
        if interval is None or tenant != value:
            taken_until = interval.last if interval else -1
            ready = (each for each in self.end.get(value, ()) if each.home is None and each.first > taken_until)
            vacant_from = max(self.first, (taken_until + TICKS - STORE) // TICKS)
            interval = next(ready, None) or self._store(value, vacant_from, now)
            self._leave_home(variable, interval.first // TICKS)
            self._settle(variable, value, interval)
        interval.last = now * TICKS + READ

    def _settle(self, variable: int, value: int, interval: SlotInterval) -> None:
        interval.home, self._at_home[variable] = variable, (value, interval)

    def _leave_home(self, variable: int, step: int) -> None:
        if variable in self._at_home:
            self._lose(*self._at_home.pop(variable), step)

    def _finish(self, value: int, count: int) -> None:
        """A store that would have to borrow a register is left to the edges."""
        if value not in self.walk.end and value not in self.values.constants:
            self._read(value, self.last, WRITE)
        while len(self.end.get(value, ())) < count and self.walk.visits[0].step.block != ENTRY:
            can_copy = value in self.values.constants or self._window(value, self.last)
            has_room = can_copy and self._has_room(self._with_room(value, self.first, self.last), value)
            if not (has_room or self._chance(value)):
                break
            self._store(value, self.first, self.last)
