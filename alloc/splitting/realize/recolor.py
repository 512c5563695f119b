"""Remove moves by exchanging two registers over part of the code, as along a Kempe chain.

    L:  r1 = r0 + 1                     L:  r0 = r0 + 1
        r0 = load r1        becomes         r1 = load r0
        print r0                            print r1
        r0 = r1; goto L                     goto L

The sum takes r0, so the loaded value, which had r0 at the same time, must take r1. Such an exchange may call for new
moves where its segments meet others. So it spreads across the dearest of those, and stops where it has gained most.
No value changes between register and slot, so the loads and stores stay as they are.
"""

import heapq
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable
from itertools import count
from operator import attrgetter
from typing import NamedTuple

from alloc.splitting.realize.segments import Segment, Segments
from dataflow.ir.machine import Register

_ROUNDS = 4
_LONGEST = 400  # segments in one exchange
_EFFORT = 20  # segments looked at, for each one that there is
_ROUNDING = 1e-9  # a gain below this share of a move's price is none
_LAST = attrgetter("last")


class Exchange(NamedTuple):
    gain: float
    registers: dict[Segment, Register]  # the new one of each


def recolor(segments: Segments, watch: Callable[[], None]) -> None:
    """The dearest moves first. It finds a local minimum at best."""
    board = _Board(segments.all)
    moves = sorted(segments.moves, key=lambda move: -move[2])
    tried_at: dict[int, int] = {}  # by move: how many exchanges had been made by then
    for _ in range(_ROUNDS):
        has_gained = False
        for number, (source, target, price) in enumerate(moves):
            if source.register != target.register and board.effort_left > 0:
                if tried_at.get(number, -1) >= max(
                    board.changed_at[source.register], board.changed_at[target.register]
                ):
                    continue
                tried_at[number] = board.exchanges
                watch()
                best = max(board.towards(source, target), board.towards(target, source), key=attrgetter("gain"))
                if best.gain > price * _ROUNDING:
                    board.make(best)
                    has_gained = True
        if not has_gained:
            return


class _Board:
    def __init__(self, segments: list[Segment]) -> None:
        self.effort_left = _EFFORT * len(segments)
        self.exchanges = 0
        self.changed_at: dict[Register, int] = defaultdict(int)  # the last exchange that each took part in
        self.tenants: dict[Register, list[Segment]] = defaultdict(list)  # in the order of time
        for segment in sorted(segments, key=_LAST):
            self.tenants[segment.register].append(segment)

    def make(self, exchange: Exchange) -> None:
        for segment in exchange.registers:
            tenants = self.tenants[segment.register]
            del tenants[bisect_left(tenants, segment.last, key=_LAST)]
        self.exchanges += 1
        for segment, register in exchange.registers.items():
            self.changed_at[segment.register] = self.changed_at[register] = self.exchanges
            segment.register = register
            insort(self.tenants[register], segment, key=_LAST)

    def towards(self, start: Segment, goal: Segment) -> Exchange:
        """The best exchange that gives `start` the register of `goal`."""
        other = {start.register: goal.register, goal.register: start.register}
        changed: dict[Segment, Register] = {}
        gain, best_gain, best_length = 0.0, 0.0, 0
        mendable = 0.0  # the prices of the new moves that are still on the frontier
        turn = count()
        frontier = [(0.0, next(turn), start)]  # the dearest first
        while frontier and len(changed) < _LONGEST:
            negated_price, _, reached = heapq.heappop(frontier)
            mendable += negated_price
            for segment in () if reached in changed else self._chain(reached, other, goal):
                new = changed[segment] = other[segment.register]
                for partner, price in segment.partners:
                    theirs = changed.get(partner, partner.register)
                    if theirs == new:
                        gain += price
                    elif theirs == segment.register:
                        gain -= price
                        if partner not in changed:
                            heapq.heappush(frontier, (-price, next(turn), partner))
                            mendable += price
            if gain > best_gain:
                best_gain, best_length = gain, len(changed)
            if gain + mendable <= best_gain:
                break
        return Exchange(best_gain, dict(list(changed.items())[:best_length]))

    def _chain(self, start: Segment, other: dict[Register, Register], goal: Segment) -> list[Segment]:
        """What must change with `start`: each is in the way of one before. Empty if one of them cannot."""
        chain, seen = [start], {start}
        for segment in chain:
            self.effort_left -= 1
            if segment is goal or other[segment.register] not in segment.allowed or len(chain) > _LONGEST:
                return []
            tenants = self.tenants[other[segment.register]]
            position = bisect_left(tenants, segment.first, key=_LAST)
            while position < len(tenants) and (rival := tenants[position]).first <= segment.last:
                if rival not in seen:
                    seen.add(rival)
                    chain.append(rival)
                position += 1
        return chain
