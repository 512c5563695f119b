"""The intervals in which values lie in slots, and the webs of intervals that share a slot.

An interval lies within one block. Time there passes in ticks, four to a step, and its ticks are the bits of a mask.
Two intervals that an edge joins need no copy if they are in one web, and two webs can merge if they share no tick.
"""

from collections.abc import Mapping, Sequence
from itertools import count

from attrs import define

from dataflow.ir.machine import Machine, RegisterClass, Slot
from dataflow.union_find import UnionFind

# Within a step: the edits before it read, and write, all at once; then the instruction does.
LOAD, STORE, READ, WRITE = range(4)
TICKS = 4


@define(eq=False)
class SlotInterval:
    """From tick `first` to `last`."""

    its_class: RegisterClass
    first: int
    last: int
    home: int | None = None  # the variable whose slot it must be in
    is_crowded: bool = False  # no register is free as it is stored, so no load can empty its slot just then

    @property
    def span(self) -> int:
        first = self.first - (STORE - LOAD) if self.is_crowded else self.first
        return ((2 << (self.last - first)) - 1) << first


@define(eq=False)
class Web:
    """Intervals that share a slot."""

    its_class: RegisterClass
    ticks: int
    home: int | None
    edges: int = 0  # a bit for each edge on which it is loaded or stored


class Webs:
    """At first each interval is a web of its own, but for those in one home."""

    def __init__(self, intervals: Sequence[SlotInterval]) -> None:
        self.intervals, self._same = intervals, UnionFind(len(intervals))
        self._number = {interval: number for number, interval in enumerate(intervals)}
        self._webs = [Web(interval.its_class, interval.span, interval.home) for interval in intervals]
        at_home: dict[int, SlotInterval] = {}
        for interval in intervals:
            if interval.home is not None:
                self._join(interval, at_home.setdefault(interval.home, interval))

    def of(self, interval: SlotInterval) -> Web:
        return self._webs[self._same.find(self._number[interval])]

    def merge(self, first: SlotInterval, second: SlotInterval) -> bool:
        """Put them in one web, if that can be."""
        ours, theirs = self.of(first), self.of(second)
        if ours is not theirs and (ours.ticks & theirs.ticks or None not in (ours.home, theirs.home)):
            return False
        self._join(second, first)
        return True

    def _join(self, interval: SlotInterval, into: SlotInterval) -> None:
        lost, kept = self.of(interval), self.of(into)
        if lost is not kept:
            self._same.merge(self._number[interval], self._number[into])
            kept.ticks, lost.ticks = kept.ticks | lost.ticks, 0
            kept.home = lost.home if kept.home is None else kept.home


@define
class _SharedSlot:
    slot: Slot
    its_class: RegisterClass
    ticks: int = 0  # of all its webs
    edges: int = 0

    def suits(self, web: Web) -> bool:
        return web.its_class is self.its_class and not (web.ticks & self.ticks or web.edges & self.edges)


def name_slots(webs: Webs, homes: Mapping[int, Slot], machine: Machine) -> dict[SlotInterval, Slot]:
    """Each web takes the first slot of its class that is free whenever it needs one."""
    taken = set(homes.values())
    fresh = (slot for slot in map(machine.slot, count()) if slot not in taken)
    slots: dict[Web, Slot] = {}
    in_use: list[_SharedSlot] = []
    for web in dict.fromkeys(map(webs.of, webs.intervals)):
        if web.home is not None:
            slots[web] = homes[web.home]
            continue
        if (shared := next((each for each in in_use if each.suits(web)), None)) is None:
            in_use.append(shared := _SharedSlot(next(fresh), web.its_class))
        # Webs keep a tick apart, so that no store waits for a load.
        shared.ticks |= web.ticks | web.ticks << 1 | web.ticks >> 1
        shared.edges |= web.edges
        slots[web] = shared.slot
    return {interval: slots[webs.of(interval)] for interval in webs.intervals}
