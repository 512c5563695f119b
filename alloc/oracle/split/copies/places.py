"""Sets of places as bit masks, and the groups of places that a value cannot tell apart.

A value that is passed in a0 and lives across a call has four groups:

    a0  |  the other caller-saved registers  |  the callee-saved registers  |  memory
"""

from collections.abc import Iterable

from dataflow.bits import mask, members
from dataflow.ir.machine import Machine, Register, RegisterClass

MEMORY = 1  # one bit stands for all the slots


class Places:
    def __init__(self, machine: Machine) -> None:
        self._registers = machine.registers
        self._bit = {register: n for n, register in enumerate(machine.registers, 1)}
        self._masks: dict[Iterable[Register], int] = {}
        self.of_class: dict[RegisterClass, int] = {each: self.mask(each.registers) for each in machine.classes}
        self.callee_saved = self.mask(machine.callee_saved)

    def mask(self, registers: tuple[Register, ...] | frozenset[Register]) -> int:
        if registers not in self._masks:
            self._masks[registers] = mask(self._bit[register] for register in registers)
        return self._masks[registers]

    def registers(self, places: int) -> list[Register]:
        return [self._registers[bit - 1] for bit in members(places & ~MEMORY)]


def groups_of(registers: int, distinctions: Iterable[int]) -> tuple[int, ...]:
    """The fewest groups such that each of the distinctions holds all of a group or none of it."""
    groups = [registers]
    for distinction in distinctions:
        groups = [part for group in groups for part in (group & distinction, group & ~distinction) if part]
    return tuple(sorted(groups))


def one_by_one(places: int) -> list[int]:
    return [1 << bit for bit in members(places)]
