"""Belady's rule across a whole function (Braun and Hack 2009): evict the value whose next use is furthest away.

Blocks are visited in reverse postorder, so each comes after its dominators, and values get their registers on the
way. The paper's set W is what is in registers.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache

from alloc.model.cost import Weights
from alloc.model.trace import Event
from alloc.splitting.policies.evicting import NEVER, Evicting
from alloc.splitting.policies.next_use import LEAVING_A_LOOP, next_uses
from alloc.splitting.values.steps import ValueStep
from alloc.splitting.values.values import Values
from dataflow.cfg import Loop, LoopForest
from dataflow.ir.machine import RegisterClass


class Belady(Evicting):
    def __init__(
        self,
        values: Values,
        weights: Weights,
        trace: list[Event] | None = None,
        watch: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__(values, weights, trace)
        self.loops = LoopForest(values.code.cfg)
        self.at_start, self.at_end = next_uses(values, self.loops, watch)
        self.peak_in = cache(self._peak_in)

    def rank(self, step: ValueStep, value: int) -> float:
        if (here := self.next_read(step.block, step.number, value)) != NEVER:
            return here - step.number
        steps_left = self.values.blocks[step.block][-1].number - step.number
        return steps_left + 1 + self.at_end[step.block].get(value, NEVER)

    def reason(self, step: ValueStep, value: int) -> str:
        if (distance := self.rank(step, value)) >= LEAVING_A_LOOP:
            return "it has no use before the loop is left" if distance != NEVER else "no instruction reads it again"
        return f"its next use, at a distance of {distance}, is the furthest"

    def start_with(self, block: int, held: Mapping[int, Collection[int]]) -> tuple[Sequence[int], str]:
        distance = self.at_start[block]
        alive = sorted(self.values.entering(block), key=lambda value: distance.get(value, NEVER))
        if loop := self.loops.headed_by.get(block):
            return self.init_loop_header(loop, alive, held), "first the values that the loop reads"
        return self.init_usual(alive, held), "first the values that every edge brings in a register"

    def init_usual(self, alive: list[int], held: Mapping[int, Collection[int]]) -> list[int]:
        frequency = Counter(value for each in held.values() for value in each)
        take = [value for value in alive if frequency[value] == len(held)]
        candidates = [value for value in alive if 0 < frequency[value] < len(held)]
        return take + candidates

    def init_loop_header(self, loop: Loop, alive: list[int], held: Mapping[int, Collection[int]]) -> list[int]:
        """A value that only passes through keeps its register if the loop is sure never to need it."""
        used = self._used_in(loop)
        candidates = [value for value in alive if value in used]
        live_through = [value for value in alive if value not in used]
        classes = self.values.classes
        pressure: Counter[RegisterClass] = Counter()
        for member in loop.members:
            pressure |= self.peak_in(member)
        pressure.subtract(classes[value] for value in live_through)
        for value in live_through:
            is_brought = any(value in each for each in held.values())
            if is_brought and pressure[classes[value]] < len(classes[value].registers):
                pressure[classes[value]] += 1
                candidates.append(value)
        return candidates

    def _used_in(self, loop: Loop) -> set[int]:
        """What its instructions read, and what its edges hand on to another value."""
        values, used = self.values, set[int]()
        for block in loop.members:
            used.update(value for step in values.blocks[block] for value in step.reads)
            for target in loop.members.intersection(values.successors[block]):
                used.update(values.feeds[block, target].values())
        return used

    def _peak_in(self, block: int) -> Counter[RegisterClass]:
        """The most registers of each class that the block needs, if nothing is spilled."""
        values = self.values
        live = values.live_out[block].difference(values.constants)
        present = Counter(values.classes[value] for value in live)
        peak = present.copy()

        def count(changing: Iterable[int], change: int) -> None:
            for value in changing:
                present[its_class := values.classes[value]] += change
                peak[its_class] = max(peak[its_class], present[its_class])

        for step in reversed(values.blocks[block]):
            written, read = set(step.writes), set(step.reads)
            count(written - live, +1)  # a result that nothing reads needs a register too
            count(written, -1)
            live -= written
            count(read - live, +1)
            count(read & values.constants.keys(), -1)
            live |= read - values.constants.keys()
        return peak
