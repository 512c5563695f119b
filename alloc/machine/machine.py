"""The machine that every allocator, the oracle and the checkers assume. See docs/machine-model.md."""

import re
from fractions import Fraction
from typing import TypeAlias

from dataflow import limits
from dataflow.errors import InputError, MeetpointError
from dataflow.ir import Expr, Instruction

Cost: TypeAlias = int | Fraction
COST_MODELS = ("loops", "accesses", "variables")
_TAKE_SLOTS = ("call", "print", "param")


class TooFewRegistersError(MeetpointError):
    """No amount of spilling fits the input into this many registers."""


class AllocatorError(MeetpointError):
    """An allocator gave no answer, or one that the checker rejects."""


def is_slot(location: str) -> bool:
    return re.fullmatch(r"s[0-9]+", location) is not None


def check_register_count(registers: int) -> None:
    if not isinstance(registers, int) or registers < 1:
        raise InputError(f"the number of registers must be a whole number from 1, not {registers!r}")
    limits.enforce(registers, limits.REGISTERS, "registers")


def register_operands(instruction: Instruction) -> tuple[str, ...]:
    """The variables that it must read from registers: all but the operands of calls and prints."""
    if instruction.op not in _TAKE_SLOTS and not any(isinstance(a, Expr) for a in instruction.args):
        return instruction.uses
    needed = {a for e in instruction.operations() if e.op not in _TAKE_SLOTS for a in e.args if isinstance(a, str)}
    return tuple(name for name in instruction.uses if name in needed)


def access_weight(cost_model: str, loop_depth: int) -> int:
    limits.enforce(loop_depth if cost_model == "loops" else 0, limits.LOOP_DEPTH, "nested loops for --cost loops")
    return int(10**loop_depth) if cost_model == "loops" else 1


def plain(cost: Cost) -> int | float:
    """A cost as JSON and people take it."""
    return int(cost) if cost.denominator == 1 else float(cost)
