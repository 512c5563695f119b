"""The operands of one LLVM instruction. What does not look like LLVM raises ValueError or IndexError."""

import re
from collections.abc import Container
from functools import lru_cache
from typing import NamedTuple

from attrs import evolve

from dataflow.formats.llvm.names import HIDDEN, NAME, STRING, names_in, unquoted
from dataflow.ir import INDIRECT, OPCODES, UNDEF, Const, Opcode, Operand, Symbol
from dataflow.ir.operands import Poison
from dataflow.ir.operations import wrap

_OPCODE = re.compile(r"(?:(?:must|no)?tail\s+)?([a-z_]\w*)\s*")
_LOCAL = re.compile(rf"%({NAME})(?!\S)")
_WORD = re.compile(rf"[-+\w$.@\s]+|[\w\s]*@{STRING}[\w\s]*")
_TARGET = re.compile(rf"({STRING})|(?<![-\w$.%@])label\s*%({NAME})")
_CALLEE = re.compile(rf"([@%])({NAME})\s*\(|{STRING}")
_RETURNS_NOTHING = re.compile(r"(?:\w+(?:\([^()]*\))?\s+)*?(void)\b")
_ATTACHMENT = re.compile(r"![-a-zA-Z$._\\][-\w$.\\]*\s*!")
_PLAIN_ATTACHMENTS = re.compile(r"(?:, ![\w.]+ !\d+)+$")
_ZERO_OFFSET = re.compile(r"i\d+\s+0")
_BRACKET = re.compile(r'["([{<]')
_OPENING = re.compile(r'[\w\s@]*(["([{<])')
_PUNCTUATION = re.compile(rf"{STRING}|[][(){{}}<>,]")
_NEEDLESS_SPACE = re.compile(rf"({STRING})|(?<=[(<\[]) | (?=[])>*,])|(?<=addrspace) |(?<=target) |(?<={{) (?=}})")
_SIMPLE_TYPE = re.compile(rf"[%{HIDDEN}](?:{NAME})|\w+")
_TYPE_SUFFIX = re.compile(r"\s*(?:\*|addrspace\s*\([^()]*\)|(?=\())")
_FLAGS = re.compile(
    r"(?:(?:volatile|atomic|inalloca|swifterror|nsw|nuw|exact|disjoint"
    r"|fast|nnan|ninf|nsz|arcp|contract|afn|reassoc)\b\s*)*"
)
# Most of what clang prints at -O0 has one of these forms.
_PLAIN_LOAD = re.compile(r"load ([\w%.]+\**), [\w%.]+\** %([\w.]+), align \d+")
_PLAIN_STORE = re.compile(r"store ([\w%.]+\**) (?:%([\w.]+)|([0-9]{1,9})), [\w%.]+\** %([\w.]+), align \d+")
_PLAIN_JUMP = re.compile(r"br (?:i1 %([\w.]+), label %([\w.]+), )?label %([\w.]+)")
_ARITHMETIC = {
    "add": "add", "sub": "sub", "mul": "mul", "sdiv": "div", "srem": "mod", "shl": "shl", "ashr": "shr",
    "and": "bitand", "or": "bitor", "xor": "xor",
}  # fmt: skip
_PLAIN_ARITHMETIC = re.compile(rf"({'|'.join(_ARITHMETIC)})(?: nsw)? (i\d+) ([-%]?\w+), ([-%]?\w+)")
# Words that mean something in the other languages, and nothing in LLVM.
_FOREIGN = {
    "id", "const", "addr", "jmp", "nop", "clobber", "exit", "halt", "unknown", "param", "pending", "print",
    "read", "alloc", "free", "neg", "not", "div", "mod", "shr", "bitnot", "bitand", "bitor", "ptradd",
    "eq", "ne", "lt", "le", "gt", "ge", "convert", "pow", "field", "record", "member", "new", "error", "when",
}  # fmt: skip


_NO_RESULT = {
    "store", "fence", "br", "ret", "switch", "indirectbr", "resume", "unreachable", "catchret", "cleanupret",
}  # fmt: skip
_GIVES_A_RESULT = {
    "select", "freeze", "va_arg", "cmpxchg", "atomicrmw", "landingpad", "catchpad", "cleanuppad", "catchswitch",
}  # fmt: skip
_MARKER = evolve(OPCODES["call"], marker=True)
_ASSUMPTION = evolve(OPCODES["call"], droppable=True)
_INVOKE = evolve(OPCODES["call"], may_unwind=True)
_NO_NAME = Const(Symbol("?"))  # the target of a call to inline assembly or to a constant expression


class Operation(NamedTuple):
    op: str
    args: tuple[Operand, ...]
    targets: tuple[str, ...] = ()
    callee: str = ""
    type: str | None = None
    row: Opcode | None = None
    has_result: bool = True  # if so it takes a number, unless it is given a name


def operation(text: str, types: Container[str]) -> tuple[Operation, str]:
    """Read what follows the `=`, if any. `types` are the names after `%` that are not values.

    Also returns the text, less the `, !dbg !7` at its end.
    """
    targets: tuple[str, ...]
    if "!" in text:
        text = _without_attachments(text)
    if plain := _PLAIN_LOAD.fullmatch(text):
        return Operation("load", (plain[2],), (), "", plain[1]), text
    if plain := _PLAIN_STORE.fullmatch(text):
        return Operation("store", (plain[4], plain[2] or Const(int(plain[3]))), (), "", plain[1], None, False), text
    if plain := _PLAIN_JUMP.fullmatch(text):
        op, args, targets = ("br", (plain[1],), (plain[2], plain[3])) if plain[1] else ("jmp", (), (plain[3],))
        return Operation(op, args, targets, "", None, None, False), text
    if plain := _PLAIN_ARITHMETIC.fullmatch(text):
        return Operation(_ARITHMETIC[plain[1]], (_value(plain[3]), _value(plain[4])), (), "", plain[2]), text
    head = _OPCODE.match(text)
    if not head or head[1] in _FOREIGN or text.count('"') % 2:
        raise ValueError(text)
    op, rest = head[1], text[head.end() :]
    if op in ("load", "store", "alloca", "phi") or op in _ARITHMETIC:
        return _typed_operation(op, rest, types), text
    targets = ()
    if "label" in rest:
        targets = tuple(unquoted(label) for _, label in _TARGET.findall(rest) if label)
        rest = _TARGET.sub(r"\1", rest)
    if op in ("call", "invoke", "callbr"):
        if bool(targets) == (op == "call"):
            raise ValueError(text)
        return _call(rest, targets, types), text
    return _untyped_operation(op, rest, targets, types), text


def _without_attachments(text: str) -> str:
    comma = text.find(", !")
    if comma >= 0 and _PLAIN_ATTACHMENTS.match(text, comma):
        return text[:comma]
    parts = split(text)
    while _ATTACHMENT.match(parts[-1]):
        text = text[: text.rindex(parts.pop())].rstrip().removesuffix(",").rstrip()
    return text


def _call(rest: str, targets: tuple[str, ...], types: Container[str]) -> Operation:
    """The callee is the first name that is followed by a bracket and is not a type."""
    if "(" not in rest:
        raise ValueError(rest)
    args = _values(rest, types)
    named = (m for m in _CALLEE.finditer(rest) if m[1] == "@" or (m[1] and unquoted(m[2]) not in types))
    found = next(named, None)
    callee = unquoted(found[2]) if found and found[1] == "@" else INDIRECT
    hint = _MARKER if callee.startswith("llvm.lifetime.") else _ASSUMPTION if callee == "llvm.assume" else None
    void = _RETURNS_NOTHING.match(rest)
    has_result = not void or typed(rest[void.start(1) :])[0].endswith("*")
    row = _INVOKE if targets else hint
    return Operation("call", args if found else (_NO_NAME, *args), targets, callee, None, row, has_result)


def _untyped_operation(op: str, rest: str, targets: tuple[str, ...], types: Container[str]) -> Operation:
    args, row = _values(rest, types), None
    if op == "br":
        if (len(args), len(targets)) not in ((0, 1), (0, 2), (1, 2)):
            raise ValueError(rest)
        return Operation("br" if args else "jmp", args, targets, has_result=False)
    if targets and op in OPCODES and op != "switch":
        raise ValueError(rest)
    if op in ("cleanupret", "indirectbr") and not targets:
        row = Opcode(op, acts=True, ends_block=True, exits=True)
    elif op in ("bitcast", "addrspacecast") or (op == "getelementptr" and len(args) == 1 and _adds_nothing(rest)):
        row = _same_address(op)
    has_result = op not in _NO_RESULT and (op in OPCODES or op in _GIVES_A_RESULT)
    return Operation(op, args, targets, "", None, row, has_result)


def _adds_nothing(operands: str) -> bool:
    if operands.rpartition(" ")[2].lstrip("0").isdigit():  # most end with an index that is not 0
        return False
    return all(map(_ZERO_OFFSET.fullmatch, split(operands)[2:]))


@lru_cache
def _same_address(op: str) -> Opcode:
    return evolve(OPCODES[op], same_address=True)


def _typed_operation(op: str, rest: str, types: Container[str]) -> Operation:
    flags = _FLAGS.match(rest)
    parts = split(rest[flags.end() if flags else 0 :])
    spelled, first = typed(parts[0])
    type = _tidy(spelled)
    if op == "phi":
        pairs = [split(pair[1:-1]) for pair in (first, *parts[1:]) if pair]
        edges = {names_in(source)[0]: _value(value) for value, source in pairs}
        return Operation(op, tuple(edges.values()), tuple(edges), type=type)
    if op in _ARITHMETIC:
        return Operation(_ARITHMETIC[op], (_value(first), _value(parts[1])), type=type)
    if op == "alloca":
        return Operation(op, _values(rest, types), type=type)
    pointer = _value(typed(parts[1])[1])
    row = evolve(OPCODES[op], volatile=True) if flags and "volatile" in flags[0] else None
    return Operation(op, (pointer,) if op == "load" else (pointer, _value(first)), (), "", type, row, op == "load")


@lru_cache(maxsize=4096)
def _tidy(type: str) -> str:
    """The type as LLVM prints it, so that two spellings of one type are equal."""
    tidy = " ".join(re.findall(rf"[%{HIDDEN}]?(?:{NAME})|\S", type))
    return _NEEDLESS_SPACE.sub(r"\1", tidy)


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


@lru_cache(maxsize=4096)
def _value(text: str) -> Operand:
    if local := _LOCAL.match(text):
        return unquoted(local[1])
    if not _WORD.fullmatch(text):  # an aggregate or a constant expression
        opening = _OPENING.match(text)
        if not opening:
            raise ValueError(text)
        if opening[1] != '"':
            closing(text, opening.start(1))
    if re.fullmatch(r"-?[0-9]{1,19}", text) and wrap(int(text)) == int(text):
        return Const(int(text))
    if "poison" in text and re.search(r"(?<![-\w$.@])poison\b", re.sub(STRING, "", text)):
        return Const(Poison(text))
    return UNDEF if text == "undef" else Const(Symbol(text))


def _values(text: str, types: Container[str]) -> tuple[Operand, ...]:
    return tuple([name for name in names_in(text) if name not in types])
