"""The opcodes, and what the pure ones compute. Integers are 64-bit and wrap; division truncates."""

import math
import operator
import struct
from collections.abc import Callable
from typing import Any

from dataflow.ir.operands import Const, Expr

MIN, MAX = -(2**63), 2**63 - 1
_MASK = 2**64 - 1


class Trap(Exception):
    """An operation has no result."""


def wrap(n: int) -> int:
    return ((n - MIN) & _MASK) + MIN


def divide(a: int, b: int) -> int:
    if b == 0:
        raise Trap("division by zero")
    quotient = abs(a) // abs(b)
    return wrap(quotient if (a < 0) == (b < 0) else -quotient)


def _divide_floats(a: float, b: float) -> float:
    if b:
        return a / b
    return math.nan if a == 0 or math.isnan(a) else math.copysign(math.inf, a) * math.copysign(1, b)


def _character(code: int) -> str:
    if not 0 <= code <= 0x10FFFF or 0xD800 <= code <= 0xDFFF:
        raise Trap(f"{code} is not a character")
    return chr(code)


COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")

INTEGER_UNARY: dict[str, Callable[..., Any]] = {
    "neg": lambda a: wrap(-a),
    "not": operator.not_,
    "bitnot": lambda a: wrap(-1 - a),
}
INTEGER_BINARY: dict[str, Callable[..., Any]] = {
    "add": lambda a, b: wrap(a + b),
    "sub": lambda a, b: wrap(a - b),
    "mul": lambda a, b: wrap(a * b),
    "div": divide,
    "mod": lambda a, b: wrap(a - divide(a, b) * b),
    "shl": lambda a, b: wrap(a << (b & 63)),
    "shr": lambda a, b: a >> (b & 63),
    "bitand": lambda a, b: wrap(a & b),
    "bitor": lambda a, b: wrap(a | b),
    "xor": lambda a, b: wrap(a ^ b),
    "and": lambda a, b: bool(a) and bool(b),
    "or": lambda a, b: bool(a) or bool(b),
    **{op: getattr(operator, op) for op in COMPARISONS},
}
_OTHER_UNARY: dict[str, Callable[..., Any]] = {
    "char2int": ord,
    "int2char": _character,
    "float2bits": lambda a: struct.unpack("<q", struct.pack("<d", a))[0],
    "bits2float": lambda a: struct.unpack("<d", struct.pack("<q", a))[0],
}
_OTHER_BINARY: dict[str, Callable[..., Any]] = {
    "fadd": lambda a, b: float(a) + float(b),
    "fsub": lambda a, b: float(a) - float(b),
    "fmul": lambda a, b: float(a) * float(b),
    "fdiv": lambda a, b: _divide_floats(float(a), float(b)),
    "ptradd": lambda pointer, offset: pointer.moved(offset),
    **{kind + op: getattr(operator, op) for kind in "fc" for op in COMPARISONS if op != "ne"},
}
INTEGER = INTEGER_UNARY | INTEGER_BINARY
EVALUATE = INTEGER | _OTHER_UNARY | _OTHER_BINARY
ARITY = dict.fromkeys([*INTEGER_UNARY, *_OTHER_UNARY, "alloc", "free"], 1) | dict.fromkeys(
    [*INTEGER_BINARY, *_OTHER_BINARY], 2
)

# These evaluate only their first operand for certain.
SHORT_CIRCUIT = frozenset({"and", "or", "select"})
_LLVM_PURE = {
    "getelementptr", "icmp", "fcmp", "fneg", "frem", "lshr", "udiv", "urem", "trunc", "zext", "sext",
    "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp", "ptrtoint", "inttoptr", "bitcast",
    "addrspacecast", "extractvalue", "insertvalue", "extractelement", "insertelement", "shufflevector",
}  # fmt: skip
PURE = frozenset({*EVALUATE, "select", *_LLVM_PURE})
EXITS = frozenset({"ret", "halt", "unreachable", "resume"})
HARMLESS = PURE | {"id", "const", "addr", "unknown", "alloca", "nop", "phi"}
OPCODES = HARMLESS | EXITS | {
    "jmp", "br", "switch", "call", "param", "pending", "print", "read", "load", "store", "alloc", "free",
    "exit", "clobber",
}  # fmt: skip


def may_trap(expression: Expr) -> bool:
    """Whether this pure operation, apart from its operands, can fail."""
    if expression.op in ("div", "mod", "udiv", "urem"):
        divisor = expression.args[-1]
        return not isinstance(divisor, Const) or type(divisor.value) is not int or divisor.value in (0, -1)
    return expression.op == "int2char"
