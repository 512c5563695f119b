"""How many instructions the machine runs for an exchange, and for a constant that an assembler expands."""

from alloc.model.code import Code, constant_value
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.ir import UNDEF, Const, Instruction
from dataflow.ir.machine import Machine

_SWAP_BY_MOVES = 3  # where the machine has no shorter way
_IN_TWO_HALVES = ("la", "lla", "li.s", "li.d", "PseudoMovAddr", "PseudoLLA")


def swap_length(machine: Machine, register: str) -> int:
    """For exchanging this register with another of its class."""
    lines = machine.class_of[register].moves.swap if register in machine.class_of else ()
    return len(lines) or _SWAP_BY_MOVES


def constant_length(code: Code, constant: Instruction) -> int:
    """On RISC-V and MIPS, an address or a large number is put together from parts. Any other constant is 1."""
    value = constant_value(constant)
    if value == UNDEF:
        return 0
    if not code.is_machine_code:
        return 1
    if constant.op in _IN_TWO_HALVES:
        return 2
    is_in_mir = constant.op in ("PseudoMovImm", "PseudoLI")
    value = constant.args[0] if is_in_mir else value
    if not (isinstance(value, Const) and isinstance(value.value, int)):
        return 1
    if is_in_mir:
        return _riscv_length(_signed(value.value, 64))
    return number_length(code.machine, value.value) if isinstance(code.machine, AssemblyMachine) else 1


def number_length(machine: AssemblyMachine, number: int) -> int:
    number = _signed(number, machine.word)
    if machine.family.startswith("rv"):
        return _riscv_length(number)
    if machine.family == "mips":
        return 1 if -(2**15) <= number < 2**16 or number % 2**16 == 0 else 2
    return 1


def _signed(number: int, bits: int) -> int:
    half = 1 << (bits - 1)
    return (number + half) % (2 * half) - half


def _riscv_length(number: int) -> int:
    """`addi` gives 12 bits and `lui` the 20 above them. Any more are made first, and shifted into place.

    >>> [_riscv_length(number) for number in (-2048, 4096, 100000, 1 << 40, (1 << 40) + 1)]
    [1, 1, 2, 2, 3]
    """
    low = _signed(number, 12)
    high = number - low
    if number == _signed(number, 32):
        return 2 if low and high else 1
    return _riscv_length(high // (high & -high)) + 1 + bool(low)
