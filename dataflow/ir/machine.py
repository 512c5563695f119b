"""The machine that the readers of machine code, the allocators and the checkers assume. See docs/machine-model.md."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple, TypeAlias

from attrs import field, frozen

from dataflow import limits
from dataflow.errors import InputError


class Register(str):
    """A register, by its first name. No slot of the same machine has that name."""

    __slots__ = ()


class Slot(str):
    """A cell of the stack frame, by name."""

    __slots__ = ()


Location: TypeAlias = Register | Slot
Lines: TypeAlias = tuple[str, ...]  # of assembly, each with holes in the manner of `str.format`


class Moves(NamedTuple):
    """How assembly moves the values of one class. The holes are {to} and {source}, and in a swap {a} and {b}."""

    copy: Lines = ()
    load: Lines = ()
    store: Lines = ()
    swap: Lines = ()
    wide_load: Lines = ()  # for a value of more than the class's `bits`
    wide_store: Lines = ()


def _registers(names: Iterable[str]) -> tuple[Register, ...]:
    return tuple(map(Register, names))


@frozen(eq=False)
class RegisterClass:
    """Registers that can stand in for each other. No register is in two classes."""

    name: str
    caller_saved: tuple[Register, ...] = field(default=(), converter=_registers)  # lost in a call
    callee_saved: tuple[Register, ...] = field(default=(), converter=_registers)  # cost a store and a load, if used
    types: tuple[str, ...] = ()  # of the variables that it holds; with none, it takes all others
    arguments: tuple[Register, ...] = field(default=(), converter=_registers)
    results: tuple[Register, ...] = field(default=(), converter=_registers)
    preserved: tuple[Register, ...] = field(default=(), converter=_registers)  # survive a call at no cost
    bits: int = 0  # of a value, and so of a slot, if the machine has an assembly language
    moves: Moves = field(factory=Moves)

    @cached_property
    def registers(self) -> tuple[Register, ...]:
        """In the order of preference: those that cost nothing come first."""
        return (*self.caller_saved, *self.preserved, *self.callee_saved)


@frozen(eq=False, repr=False)
class Machine:
    """Classes of registers, a calling convention, and any number of slots."""

    name: str
    classes: tuple[RegisterClass, ...]
    subclasses: Mapping[str, tuple[Register, ...]] = field(factory=dict)  # each is part of one class
    aliases: Mapping[str, str] = field(factory=dict)  # from another name of a register to its first
    reserved: frozenset[str] = frozenset()  # in no class, and never allocated
    description: str = ""

    @classmethod
    def uniform(cls, registers: int, names: Iterable[str] | None = None) -> "Machine":
        """K interchangeable registers that calls preserve: what `-k K` means.

        >>> Machine.uniform(2).registers
        ('r0', 'r1')
        """
        check_register_count(registers)
        names = (f"r{n}" for n in range(registers)) if names is None else names
        return cls(f"K = {registers}", (RegisterClass("any", preserved=names),))

    def __repr__(self) -> str:
        return f"<Machine {self.name}>"

    @cached_property
    def registers(self) -> tuple[Register, ...]:
        return tuple(register for each in self.classes for register in each.registers)

    @cached_property
    def is_uniform(self) -> bool:
        only, *others = self.classes
        return not (others or only.caller_saved or only.callee_saved or only.arguments or only.results)

    @cached_property
    def caller_saved(self) -> frozenset[Register]:
        return frozenset(register for each in self.classes for register in each.caller_saved)

    @cached_property
    def callee_saved(self) -> frozenset[Register]:
        return frozenset(register for each in self.classes for register in each.callee_saved)

    @cached_property
    def class_of(self) -> dict[str, RegisterClass]:
        """By register."""
        return {register: each for each in self.classes for register in each.registers}

    def class_for(self, type: str | None) -> RegisterClass | None:
        """The class that holds values of this type, or that has this name."""
        named = (each for each in self.classes if type in each.types or (type == each.name and each.types))
        return next(named, None) or next((each for each in self.classes if not each.types), None)

    def registers_in(self, name: str) -> tuple[Register, ...] | None:
        """Those of a class or a subclass."""
        return self.subclasses.get(name) or next((each.registers for each in self.classes if each.name == name), None)

    def register(self, name: str) -> Register | None:
        """The register that can be allocated and has this among its names."""
        name = self.aliases.get(name, name)
        return Register(name) if name in self.class_of else None

    def slot(self, number: int) -> Slot:
        """`s0`, or `slot0` where that would look like a register."""
        return Slot(f"{self._slot_prefix}{number}")

    @cached_property
    def _slot_prefix(self) -> str:
        names, prefix = {*self.registers, *self.aliases, *self.reserved}, "s"
        while any(re.fullmatch(prefix + "[0-9]+", name) for name in names):
            prefix = "slot" if prefix == "s" else prefix + "_"
        return prefix


def is_slot(location: str) -> bool:
    return re.fullmatch(r"(s|slot)[0-9]+|\[.+\]", location) is not None


def check_register_count(registers: int) -> None:
    if not isinstance(registers, int) or registers < 1:
        raise InputError(f"the number of registers must be a whole number from 1, not {registers!r}")
    limits.enforce(registers, limits.REGISTERS, "registers")
