"""Statements that fit a pattern, in three-address code: for counterexamples, and for exercises."""

from collections.abc import Callable

from dataflow.ir.spelling import BINARY, UNARY, callee_text
from dataflow.spec.language.patterns import Pattern, Slot

_SIGNS = {op: sign for sign, (op, _) in BINARY.items()}
_UNARY_SIGNS = {op: sign for sign, op in UNARY.items() if op != "load"}


def examples(pattern: Pattern, variable: Callable[[str], str], literal: int = 1) -> list[str]:
    """`variable` gives the variable for each of the pattern's names."""

    def operand(slot: Slot) -> str:
        fixed = {"literal": str(literal), "number": str(slot.number), "null": "null", "field": '"f"'}
        return fixed.get(slot.kind) or ("&" if slot.kind == "address" else "") + variable(slot.name)

    operands = list(map(operand, pattern.slots))
    assigns = f"{variable(pattern.dest)} = " if pattern.dest else ""
    a, b = [*operands, variable("_"), variable("_")][:2]
    place = f"{a}[{b}]" if len(operands) > 1 else f"*{a}"
    match pattern.op:
        case "any":
            values = [f"{a} + {b}", a, str(literal), f"*{a}", f"&{a}", f"f({a})"]
            others = [] if pattern.dest else [f"print {a}", f"*{a} = {b}", f"f(&{a})"]
            return [*(f"{assigns or variable('_') + ' = '}{value}" for value in values), *others]
        case "call":
            lists = [operands, [*operands, variable("_")]] if pattern.more else [operands]
            callee = min(pattern.callees or ["f"], key=lambda name: (not name.isidentifier(), len(name), name))
            return [f"{assigns}{callee_text(callee)}({', '.join(listed)})" for listed in lists]
        case "store" if pattern.stored:
            return [f"{place} = {operand(pattern.stored)}"]
        case "access":
            return [f"{variable('_')} = {place}", f"{place} = {variable('_')}"]
        case "read":
            return [f"read {variable(pattern.dest or '_')}"]
        case "br":
            return [f"if {a} goto after"]
        case "ret" | "print":
            return [f"{'return' if pattern.op == 'ret' else 'print'} {', '.join(operands or [a])}"]
    fixed = {"load": place, "ptradd": f"&{a}[{b}]", "addr": f"&{a}", "undef": "undef", "unknown": "?"}
    values = [fixed.get(pattern.op, a)]
    if pattern.op in (*_SIGNS, "binary"):
        values = [f"{a} {sign} {b}" for sign in ([_SIGNS[pattern.op]] if pattern.op in _SIGNS else "+-*")]
    elif pattern.op in (*_UNARY_SIGNS, "unary"):
        values = [f"{_UNARY_SIGNS.get(pattern.op, '-')}({a})"]
    return [f"{assigns or variable('_') + ' = '}{value}" for value in values]


def condition(pattern: Pattern, variable: Callable[[str], str]) -> str:
    """A test that fits the pattern of an edge."""
    return examples(pattern, variable)[0].partition(" = ")[2]
