"""A machine whose assembly can be read and written."""

import pickle
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any

from attrs import asdict, evolve, field, frozen

from dataflow.formats.assembly.compiler import Compiler
from dataflow.formats.assembly.rows import NARROW_NAMES, Role, Row
from dataflow.ir.machine import Lines, Machine, Register, RegisterClass


@frozen(eq=False, repr=False, kw_only=True)
class AssemblyMachine(Machine):
    """It adds the instructions, their syntax and the rules of the stack. docs/machines.md explains each key."""

    rows: Mapping[str, tuple[Row, ...]]
    stack_pointer: str
    write: Mapping[str, Lines]
    word: int = 64  # the bits of an integer register, and of an address
    macros: Mapping[str, Lines] = field(factory=dict)
    opposites: Mapping[str, str] = field(factory=dict)
    mirrors: Mapping[str, str] = field(factory=dict)
    register_forms: Mapping[str, str] = field(factory=dict)  # what takes a register, where this takes a number
    intel_rows: Mapping[str, tuple[Row, ...]] = field(factory=dict)  # by the mnemonics of Intel's syntax
    high_bytes: Mapping[str, str] = field(factory=dict)  # from a name such as `ah` to its register
    compiler: Compiler = field(factory=Compiler)
    family: str = ""  # the built-in instruction set that it is, or is a variant of
    comment: str = "#"
    register_prefix: str = ""
    immediate_prefix: str = ""
    frame_pointer: str = ""
    return_address: str = ""  # if there is none, a call pushes it
    callee_address: str = ""  # a function that is called through this register may read it, to find its own data
    zero: str = ""
    program_counter: str = ""
    narrow_names: bool = False  # a register's other names are its low 32, 16 and 8 bits
    sign_extends: bool = False  # what writing 32 bits does to the rest of a register
    optional_commas: bool = False
    delay_slots: bool = False  # under `.set noreorder`, the instruction after a jump runs before the jump is taken
    assembler_temporary: str = ""  # through which the assembler reaches any offset, unless it is told `.set noat`
    noat_frees: tuple[str, ...] = ()  # reserved registers that code under `.set noat` may use like any other
    freed: tuple[str, ...] = ()  # those of them that the file at hand does
    names_floats: bool = True  # the file at hand names a register in which floats are passed
    repeats_first_operand: tuple[str, ...] = ()  # the assembler takes `div a, b` for `div a, a, b`
    simulator: Mapping[str, Any] = field(factory=dict)  # the settings that differ in a program for SPIM or MARS
    alignment: int = 16
    home_area: int = 0  # the bytes at the stack pointer that a caller leaves for its callee to write
    red_zone: int = 0
    largest_offset: int = 2**31 - 1
    tail_class: str = ""
    extra_arguments: tuple[str, ...] = ()
    refused: tuple[str, ...] = ()
    landing_pads: tuple[str, ...] = ()  # instructions that do nothing, but must stay first where control arrives

    def __reduce__(self) -> tuple[object, ...]:
        """It goes to a worker with each function, and is larger than most. So it is packed and unpacked only once."""
        return _unpacked, (self._packed,)

    @cached_property
    def _packed(self) -> bytes:
        return pickle.dumps(asdict(self, recurse=False))

    @cached_property
    def names(self) -> dict[str, tuple[str, ...]]:
        return register_names(self)

    @cached_property
    def integers(self) -> RegisterClass:
        """It holds addresses too."""
        return integer_class(self)

    @cached_property
    def floats(self) -> tuple[RegisterClass, ...]:
        return tuple(each for each in self.classes if each is not self.integers)

    @cached_property
    def lost_in_calls(self) -> tuple[str, ...]:
        """The caller-saved registers, in the order of the spec."""
        return tuple(register for each in (self.integers, *self.floats) for register in each.caller_saved)

    @cached_property
    def kept(self) -> tuple[str, ...]:
        """The registers that must hold at a return what they held on entry."""
        saved = tuple(
            r for each in (self.integers, *self.floats) for r in each.callee_saved if r != self.return_address
        )
        return (*saved, self.return_address) if self.return_address else saved

    @cached_property
    def arguments(self) -> tuple[str, ...]:
        return tuple(register for each in (self.integers, *self.floats) for register in each.arguments)

    @cached_property
    def results(self) -> tuple[str, ...]:
        return tuple(register for each in (self.integers, *self.floats) for register in each.results)

    @property
    def word_bytes(self) -> int:
        return self.word // 8

    def class_named(self, name: str) -> RegisterClass:
        """A subclass is taken to be one of the integers."""
        return next((each for each in self.floats if each.name == name), self.integers)

    def takes_floats(self, role: Role) -> bool:
        return self.class_named(role.register_class) is not self.integers

    def class_or_integers(self, register: str) -> RegisterClass:
        """A reserved register is in no class, and is taken to hold an integer."""
        return self.class_of.get(register, self.integers)

    def bits_of(self, register: str) -> int:
        """The width of a value in it. A float may be wider than a word."""
        return self.class_or_integers(register).bits

    @property
    def usual_home_area(self) -> int:
        """A program for SPIM needs none, but may keep to O32's all the same."""
        return max(self.home_area, 4 * self.word_bytes if self.family == "mips" else 0)

    @property
    def pushed_by_call(self) -> int:
        return 0 if self.return_address else self.word_bytes

    @cached_property
    def by_spelling(self) -> dict[str, str]:
        return {self.register_prefix + name: register for register, names in self.names.items() for name in names}

    def reaches(self, number: int) -> bool:
        """Whether an instruction has room for this offset or addend."""
        return -self.largest_offset - 1 <= number <= self.largest_offset

    def spelled(self, register: str, bits: int = 0) -> str:
        """By the name of its low `bits`, if it has one."""
        names = self.names[register]
        position = NARROW_NAMES.index(bits) if self.narrow_names and bits in NARROW_NAMES else 0
        return self.register_prefix + (names[position] if position < len(names) else register)


def register_names(machine: Machine) -> dict[str, tuple[str, ...]]:
    """The names of every register, reserved ones too. The first is its own."""
    names: dict[str, tuple[str, ...]] = {r: (r,) for r in map(str, (*machine.registers, *sorted(machine.reserved)))}
    for alias, register in machine.aliases.items():
        if register in names:
            names[register] += (alias,)
    return names


def integer_class(machine: Machine) -> RegisterClass:
    return machine.class_for(None) or machine.classes[0]


@lru_cache(maxsize=64)
def freeing(machine: AssemblyMachine, registers: tuple[str, ...]) -> AssemblyMachine:
    """With these reserved registers as caller-saved integers, as MIPS's `$at` is under `.set noat`.

    None is then left for the assembler.
    """
    old, added = machine.integers, tuple(Register(each) for each in registers if each not in machine.class_of)
    integers = evolve(old, caller_saved=(*old.caller_saved, *added))
    return evolve(
        machine,
        classes=tuple(integers if each is old else each for each in machine.classes),
        subclasses={
            name: (*some, *added) if machine.class_of[some[0]] is old else some
            for name, some in machine.subclasses.items()
        },
        reserved=machine.reserved.difference(added),
        freed=added,
        assembler_temporary="",
    )


@lru_cache(maxsize=8)
def _unpacked(packed: bytes) -> AssemblyMachine:
    return AssemblyMachine(**pickle.loads(packed))
