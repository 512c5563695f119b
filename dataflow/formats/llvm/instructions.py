"""The operands of one LLVM instruction. What does not look like LLVM raises ValueError or IndexError."""

import re
from collections.abc import Container
from functools import lru_cache
from typing import NamedTuple

from dataflow.formats.llvm.names import NAME, STRING, names_in, unquoted
from dataflow.ir import INDIRECT, OPCODES, UNDEF, Const, Operand, Symbol
from dataflow.ir.operations import wrap

_OPCODE = re.compile(r"(?:(?:must|no)?tail\s+)?([a-z_]\w*)\s*")
_LOCAL = re.compile(rf"%({NAME})(?!\S)")
_WORD = re.compile(rf"[-+\w$.@ ]+|@{STRING}[\w ]*")
_TARGET = re.compile(rf"\blabel\s+%({NAME})")
_CALLEE = re.compile(rf"([@%])({NAME})\s*\(")
_BRACKET = re.compile(r'["([{<]')
_OPENING = re.compile(r'[\w @]*(["([{<])')
_PUNCTUATION = re.compile(rf"{STRING}|[][(){{}}<>,]")
_SIMPLE_TYPE = re.compile(rf"%(?:{NAME})|\w+")
_TYPE_SUFFIX = re.compile(r"\s*(?:\*|addrspace\(\d+\)|(?=\())")
_FLAGS = re.compile(
    r"(?:(?:volatile|atomic|inalloca|swifterror|nsw|nuw|exact|disjoint"
    r"|fast|nnan|ninf|nsz|arcp|contract|afn|reassoc)\s+)*"
)
# Half of what clang prints at -O0 has one of these two forms.
_PLAIN_LOAD = re.compile(r"load ([\w%.]+\**), [\w%.]+\** %([\w.]+), align \d+")
_PLAIN_STORE = re.compile(r"store ([\w%.]+\**) %([\w.]+), [\w%.]+\** %([\w.]+), align \d+")
_ARITHMETIC = {
    "add": "add", "sub": "sub", "mul": "mul", "sdiv": "div", "srem": "mod", "shl": "shl", "ashr": "shr",
    "and": "bitand", "or": "bitor", "xor": "xor",
}  # fmt: skip
# Words that mean something in the other languages, and nothing in LLVM.
_FOREIGN = {
    "id", "const", "addr", "jmp", "nop", "clobber", "exit", "halt", "unknown", "param", "pending", "print",
    "read", "alloc", "free", "neg", "not", "div", "mod", "shr", "bitnot", "bitand", "bitor", "ptradd",
    "eq", "ne", "lt", "le", "gt", "ge", "convert", "pow", "field", "record", "member", "new", "error", "when",
}  # fmt: skip


class Operation(NamedTuple):
    op: str
    args: tuple[Operand, ...]
    targets: tuple[str, ...] = ()
    callee: str = ""
    type: str | None = None


def operation(text: str, types: Container[str]) -> Operation:
    """Read what follows the `=`, if any. `types` are the names after `%` that are not values."""
    if plain := _PLAIN_LOAD.fullmatch(text):
        return Operation("load", (plain[2],), (), "", plain[1])
    if plain := _PLAIN_STORE.fullmatch(text):
        return Operation("store", (plain[3], plain[2]), (), "", plain[1])
    head = _OPCODE.match(text)
    if not head or head[1] in _FOREIGN or text.count('"') % 2:
        raise ValueError(text)
    if "=" in text and "=" in re.sub(STRING, "", text):  # two instructions on one line
        raise ValueError(text)
    op, rest = head[1], text[head.end() :]
    if op in ("load", "store", "alloca", "phi") or op in _ARITHMETIC:
        return _typed_operation(op, rest, types)
    targets: tuple[str, ...] = ()
    if "label" in rest:
        targets = tuple(map(unquoted, _TARGET.findall(rest)))
        rest = _TARGET.sub("", rest)
    args = _values(rest, types)
    if op in ("call", "invoke", "callbr"):
        found = _CALLEE.search(rest)
        if bool(targets) == (op == "call"):
            raise ValueError(text)
        return Operation("call", args, targets, unquoted(found[2]) if found and found[1] == "@" else INDIRECT)
    if op == "br":
        if (len(args), len(targets)) not in ((0, 1), (0, 2), (1, 2)):
            raise ValueError(text)
        return Operation("br" if args else "jmp", args, targets)
    if targets and op in OPCODES and op != "switch":
        raise ValueError(text)
    return Operation(op, args, targets)


def _typed_operation(op: str, rest: str, types: Container[str]) -> Operation:
    flags = _FLAGS.match(rest)
    parts = split(rest[flags.end() if flags else 0 :])
    type, first = typed(parts[0])
    if op == "phi":
        pairs = [split(pair[1:-1]) for pair in (first, *parts[1:])]
        edges = {names_in(source)[0]: _value(value) for value, source in pairs}
        return Operation(op, tuple(edges.values()), tuple(edges), type=type)
    if op in _ARITHMETIC:
        return Operation(_ARITHMETIC[op], (_value(first), _value(parts[1])), type=type)
    if op == "alloca":
        return Operation(op, _values(rest, types), type=type)
    pointer = _value(typed(parts[1])[1])
    return Operation(op, (pointer,) if op == "load" else (pointer, _value(first)), type=type)


def closing(text: str, start: int) -> int:
    """The position after the bracket that closes the one at `start`."""
    depth = 0
    for found in _PUNCTUATION.finditer(text, start):
        depth += (found[0] in "[({<") - (found[0] in "])}>")
        if depth == 0:
            return found.end()
    raise ValueError("unbalanced brackets")


def split(text: str) -> list[str]:
    """Cut at the commas outside brackets."""
    if not _BRACKET.search(text):
        return [part.strip() for part in text.split(",")]
    parts, depth, start = [], 0, 0
    for found in _PUNCTUATION.finditer(text):
        sign = found[0]
        if sign != ",":
            depth += (sign in "[({<") - (sign in "])}>")
        elif depth == 0:
            parts.append(text[start : found.start()].strip())
            start = found.end()
    return [*parts, text[start:].strip()]


@lru_cache(maxsize=4096)
def typed(text: str) -> tuple[str, str]:
    """The type that the text starts with, and the rest."""
    simple = _SIMPLE_TYPE.match(text)
    end = simple.end() if simple else closing(text, 0)
    while suffix := _TYPE_SUFFIX.match(text, end):
        end = suffix.end() if suffix[0].strip() else closing(text, suffix.end())
    return text[:end], text[end:].strip()


_typed = typed


def _value(text: str) -> Operand:
    if local := _LOCAL.match(text):
        return unquoted(local[1])
    if not _WORD.fullmatch(text):  # an aggregate or a constant expression
        opening = _OPENING.match(text)
        if not opening:
            raise ValueError(text)
        if opening[1] != '"':
            closing(text, opening.start(1))
    if text.lstrip("-").isdigit() and wrap(int(text)) == int(text):
        return Const(int(text))
    return UNDEF if text == "undef" else Const(Symbol(text))


def _values(text: str, types: Container[str]) -> tuple[Operand, ...]:
    return tuple([name for name in names_in(text) if name not in types])
