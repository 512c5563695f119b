"""All that tells one splitting allocator from another: which values it wants in registers."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

from alloc.model.solution import Edge
from alloc.splitting.values.steps import ValueStep
from alloc.splitting.values.values import Values
from dataflow.ir.machine import Register, RegisterClass


class Policy:
    """This one keeps whatever fits. Any answers give a valid solution: what does not fit is dropped from the end.

    Blocks are visited in `order`, and each step once. A live value that is in no register is in a slot. It is stored
    as it leaves its register, unless a slot holds it already. No policy sees a constant that it did not ask for: those
    take the registers that are left over, and are recomputed.
    """

    def __init__(self, values: Values) -> None:
        self.values = values
        self.order: Sequence[int] = values.order  # `ENTRY` comes first
        # Others are used only where an instruction leaves no choice.
        self.registers: Collection[Register] = values.code.machine.registers

    @cached_property
    def _room(self) -> dict[RegisterClass, int]:
        return {each: sum(r in self.registers for r in each.registers) for each in self.values.code.machine.classes}

    def fitting(self, wanted: Iterable[int]) -> list[int]:
        """From the front, as many of each class as it has registers."""
        room, found = dict(self._room), []
        for value in dict.fromkeys(wanted):
            if room[self.values.classes[value]]:
                room[self.values.classes[value]] -= 1
                found.append(value)
        return found

    def entering(self, block: int, held: Mapping[int, Collection[int]]) -> Sequence[int]:
        """Of `values.entering(block)`, those to have in registers, the most wanted first.

        `held` gives, for each predecessor that was visited, those of them that it ends with in registers.
        """
        return [value for value in self.values.entering(block) if any(value in each for each in held.values())]

    def keeping(self, step: ValueStep, held: Collection[int]) -> Sequence[int]:
        """The values to keep in registers across the step, the most wanted first.

        `held` are in registers now, and all are live. Any other that is named gets loaded. Results need not be named.
        """
        return [value for value in dict.fromkeys([*step.reads, *held]) if value not in step.dying]

    def in_slots(self, step: ValueStep, held: Collection[int]) -> Collection[int]:
        """The operands and results to leave in slots, where the step allows it. A tied pair follows its result."""
        absent = {value for value in step.reads if value not in held and value not in self.values.constants}
        tied = (result for result, source in step.ties if source in absent)
        return absent.union(tied)

    def loads(self, constant: int) -> bool:
        """Whether to load this constant, and not to make it anew, where a slot holds it already."""
        return False

    def evicted(self, step: ValueStep, values: Sequence[int]) -> None:
        """Hears which of those that it wanted to keep did not fit."""

    def slots_at_start(self, block: int) -> Mapping[int, int] | None:
        """How many slots hold each value. With None, one holds whatever is in a slot on every edge seen so far."""
        return None

    def slots_at_end(self, block: int) -> Mapping[int, int]:
        """The values to store by the end of the block, and not on its edges, with how many slots each."""
        return {}

    def stores_on(self, edge: Edge, value: int) -> bool:
        """Whether a store on this edge is expected for this value of its target, so that others choose slots first."""
        return False

    def changing_slots(self, step: ValueStep) -> Collection[int]:
        """The values that give up a slot before this step, for a new one."""
        return ()

    def clashed(self, edge: Edge, value: int) -> None:
        """Hears that this value of the edge's target could not take over a slot of its source, and so is copied."""
