"""ILOC's operations, each as an operation of the IR. One table serves reading and writing."""

import re
from collections.abc import Callable
from typing import NamedTuple

from attrs import frozen

from dataflow.ir import Const, Expr, Instruction, Opcode, Operand
from dataflow.ir.integers import Width
from dataflow.ir.template import bare

WORD = Width(32, signed=True)
WORD_BYTES = 4
FIRST_SLOT = 32768  # by the rule of the labs, memory from here on belongs to the allocator


class Operation(NamedTuple):
    """In `shape`, a digit is the register at that position of `args`, and after # a constant. `d` is the result."""

    op: str
    shape: str
    wrapped: str = ""  # an operation that its operands go through first

    @property
    def holes(self) -> list[str]:
        return re.findall(r"#?[0-9]|d|L", self.shape)


def _both(name: str, op: str) -> dict[str, Operation]:
    return {name: Operation(op, "0, 1 => d"), f"{name}I": Operation(op, "0, #1 => d")}


_COMPARISONS = ("lt", "le", "eq", "ge", "gt", "ne")
OPERATIONS = {
    "nop": Operation("nop", ""),
    **_both("add", "add"),
    **_both("sub", "sub"),
    **_both("mult", "mul"),
    **_both("div", "div"),
    **_both("lshift", "lshift"),
    **_both("rshift", "rshift"),
    **_both("and", "bitand"),
    **_both("or", "bitor"),
    **_both("xor", "xor"),
    "rsubI": Operation("sub", "1, #0 => d"),
    "rdivI": Operation("div", "1, #0 => d"),
    "loadI": Operation("const", "#0 => d"),
    "i2i": Operation("id", "0 => d"),
    "load": Operation("load", "0 => d"),
    "loadAI": Operation("load", "0, #1 => d"),
    "loadAO": Operation("load", "0, 1 => d"),
    "store": Operation("store", "1 => 0"),
    "storeAI": Operation("store", "2 => 0, #1"),
    "storeAO": Operation("store", "2 => 0, 1"),
    **{f"cmp_{op.upper()}": Operation(op, "0, 1 => d") for op in _COMPARISONS},
    "comp": Operation("comp", "0, 1 => d"),
    "cbr": Operation("br", "0 -> L, L"),
    **{f"cbr_{op.upper()}": Operation("br", "0 -> L, L", f"is_{op}") for op in _COMPARISONS},
    "jumpI": Operation("jmp", "-> L"),
    "br": Operation("jmp", "-> L"),
    "output": Operation("print", "#0", "load"),
    "outputAI": Operation("print", "0, #1", "load"),
    "write": Operation("print", "0", "convert"),  # wrapped, since the IR's own `print` can read a slot
    "read": Operation("read", "=> d"),
    "halt": Operation("halt", ""),
}


def _row(name: str, arity: int, evaluate: Callable[..., int]) -> tuple[str, Opcode]:
    return name, Opcode(name, arity, pure=True, evaluate=evaluate)


def _left(a: int, b: int) -> int:
    return WORD.number(a << b % WORD.bits)


def _right(a: int, b: int) -> int:
    return a >> b % WORD.bits


def _compared(a: int, b: int) -> int:
    return (a > b) - (a < b)


_SIGNS = {"lt": (-1,), "le": (-1, 0), "eq": (0,), "ge": (0, 1), "gt": (1,), "ne": (-1, 1)}
ROWS = dict(
    [
        _row("lshift", 2, _left),
        _row("rshift", 2, _right),
        _row("comp", 2, _compared),
        *(_row(f"is_{op}", 1, signs.__contains__) for op, signs in _SIGNS.items()),
    ]
)


def text_of(instruction: Instruction) -> str | None:
    """None if ILOC has no such operation."""
    args, wrapped = instruction.args, ""
    if len(args) == 1 and isinstance(args[0], Expr):
        wrapped, args = args[0].op, args[0].args
    kinds = {f"#{n}" if isinstance(a, Const) else str(n) if isinstance(a, str) else "?" for n, a in enumerate(args)}
    for name, operation in OPERATIONS.items():
        if (operation.op, operation.wrapped) == (instruction.op, wrapped) and set(operation.holes) - {
            "d",
            "L",
        } == kinds:
            return f"{name} {_filled(operation.shape, instruction, args)}".strip()
    return None


def _filled(shape: str, instruction: Instruction, args: tuple[Operand, ...]) -> str:
    targets = iter(instruction.targets)

    def operand(hole: re.Match[str]) -> str:
        if hole[0] in "dL":
            return str(instruction.dest) if hole[0] == "d" else next(targets)
        return bare(args[int(hole[0][-1])])

    return re.sub(r"#?[0-9]|d|L", operand, shape)


@frozen
class _Syntax:
    def statement(self, instruction: Instruction) -> str:
        return text_of(instruction) or ""

    def operation(self, instruction: Instruction) -> str:
        return ""


SYNTAX = _Syntax()
