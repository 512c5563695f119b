"""Take one LLVM instruction apart, keeping the types and constants that the plain reader leaves out.

What does not look like clang's output raises ValueError or IndexError.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from dataflow.formats.llvm.instructions import closing, split, typed
from dataflow.formats.llvm.names import NAME, STRING

CASTS = frozenset({
    "trunc", "zext", "sext", "bitcast", "addrspacecast", "ptrtoint", "inttoptr",
    "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp",
})  # fmt: skip
_ONE_TYPE = frozenset({
    "add", "sub", "mul", "sdiv", "udiv", "srem", "urem", "shl", "ashr", "lshr", "and", "or", "xor", "icmp",
    "fadd", "fsub", "fmul", "fdiv", "frem", "fcmp",
})  # fmt: skip
_HEAD = re.compile(
    r"(?:(?:must|no)?tail )?((?:[if]cmp(?: samesign| fast| nnan| ninf| nsz| arcp| contract| afn| reassoc)*"
    r"|atomicrmw(?: volatile)?) \w+|\w+)"
    r"((?: (?:volatile|atomic|weak|inbounds|nsw|nuw|nusw|nneg|exact|disjoint|fast|nnan|ninf|nsz|arcp|contract|afn"
    r"|reassoc|noundef|noalias|nonnull|signext|zeroext|inreg|\w+cc|align \d+"
    r"|(?:dereferenceable\w*|range|nofpclass)\([^)]*\)))*)"
    r"(?: |$)"
)
_CONSTANT_EXPRESSION = re.compile(rf"\b(?:getelementptr|blockaddress|select|{'|'.join(sorted(CASTS | _ONE_TYPE))})\b")
_ORDERING = re.compile(r'(?: syncscope\("\w*"\))?(?: (?:unordered|monotonic|acquire|release|acq_rel|seq_cst))+$')
# Most of what clang prints has one of these forms.
_PLAIN_LOAD = re.compile(r"load ([\w%.*]+), [\w%.*]+ (%[\w.]+), align \d+")
_PLAIN_STORE = re.compile(r"store ([\w%.*]+) ([-%\w.]+), [\w%.*]+ (%[\w.]+), align \d+")
_PLAIN_BRANCH = re.compile(r"br i1 (%[\w.]+), label %([\w.]+), label %([\w.]+)")
_PLAIN_CAST = re.compile(r"(\w+) ([\w%.*]+) (%[\w.]+) to ([\w%.*]+)")
_PLAIN_ADDRESS = re.compile(r"getelementptr inbounds ([\w%.*]+), [\w%.*]+ (%[\w.]+), ([-\w%., ]+)")
_PLAIN_ARGUMENT = re.compile(r"([\w%.*]+)(?: noundef)? ([-%@\w.]+)")
_PLAIN_ARITHMETIC = re.compile(r"(\w+) (?:(nsw|eq|ne|[su][lg][te]) )?(i\d+) ([-%\w.]+), ([-%\w.]+)")
_LABEL = re.compile(rf"label %({NAME})")
_CALLEE = re.compile(rf"[@%](?:{NAME})(?=\()|asm [a-z ]*{STRING}, {STRING}")


class Typed(NamedTuple):
    type: str
    value: str  # `%x`, `@g`, or the text of a constant


class Operation(NamedTuple):
    op: str
    type: str = ""  # of the result; of the thing addressed, for `alloca` and `getelementptr`
    args: tuple[Typed, ...] = ()  # a call's first is what it calls
    flags: tuple[str, ...] = ()  # a comparison's first is its predicate; those of `extractvalue` are indices
    labels: tuple[str, ...] = ()


def is_pointer(type: str) -> bool:
    return type.endswith("*") or type.startswith("ptr")


def unescaped(text: str) -> bytes:
    """The bytes of what stands between LLVM's quotes."""
    return re.sub(
        rb"\\([0-9A-Fa-f]{2}|\\)", lambda m: b"\\" if m[1] == b"\\" else bytes([int(m[1], 16)]), text.encode()
    )


def plain_name(text: str) -> str:
    return unescaped(text[1:-1]).decode(errors="replace") if text.startswith('"') else text


@lru_cache(maxsize=8192)
def argument(text: str) -> Typed:
    """A type and a value, less any attributes between them."""
    if plain := _PLAIN_ARGUMENT.fullmatch(text):
        return Typed(plain[1], plain[2])
    type, rest = typed(text)
    if " " not in rest or rest[0] in "[{<" or rest.startswith('c"'):
        return Typed(type, rest)
    if rest.endswith(")") and (start := _CONSTANT_EXPRESSION.search(rest)):
        return Typed(type, rest[start.start() :])
    return Typed(type, _ORDERING.sub("", rest).rpartition(" ")[2])


def _arguments(parts: list[str]) -> tuple[Typed, ...]:
    return tuple([argument(part) for part in parts if " " in part and not part.startswith(("align ", "label "))])


@lru_cache(maxsize=32768)
def operation(text: str) -> Operation:
    """An instruction after its `=`, or a constant expression."""
    if plain := _PLAIN_LOAD.fullmatch(text):
        return Operation("load", plain[1], (Typed("ptr", plain[2]),))
    if plain := _PLAIN_STORE.fullmatch(text):
        return Operation("store", "", (Typed(plain[1], plain[2]), Typed("ptr", plain[3])))
    if text.startswith("br label %"):
        return Operation("br", labels=(text.removeprefix("br label %"),))
    if plain := _PLAIN_BRANCH.fullmatch(text):
        return Operation("br", "", (Typed("i1", plain[1]),), (), (plain[2], plain[3]))
    if (plain := _PLAIN_CAST.fullmatch(text)) and plain[1] in CASTS:
        return Operation(plain[1], plain[4], (Typed(plain[2], plain[3]),))
    if plain := _PLAIN_ADDRESS.fullmatch(text):
        return Operation("getelementptr", plain[1], (Typed("ptr", plain[2]), *map(argument, plain[3].split(", "))))
    if (plain := _PLAIN_ARITHMETIC.fullmatch(text)) and plain[1] in _ONE_TYPE:
        op, flag, type, a, b = plain.groups()
        return Operation(op, "i1" if op == "icmp" else type, (Typed(type, a), Typed(type, b)), (flag,) if flag else ())
    return _any_operation(text)


def _any_operation(text: str) -> Operation:
    head = _HEAD.match(text)
    if not head:
        raise ValueError(text)
    op, *modifiers = head[1].split()
    flags, rest = (*modifiers[-1:], *head[2].split()), text[head.end() :]
    if op in ("call", "invoke", "callbr"):
        return _call(rest, flags)
    if rest.startswith("("):
        rest = rest[1:-1]
    if op in CASTS:
        value, _, type = rest.rpartition(" to ")
        return Operation(op, type, (argument(value),))
    if op == "switch":
        tested, _, cases = rest.partition(" [")
        constants = [Typed(*case) for case in re.findall(r"(i\d+) (-?\w+), label", cases)]
        return Operation(op, "", (argument(split(tested)[0]), *constants), (), tuple(_LABEL.findall(rest)))
    if op in ("br", "indirectbr"):
        return Operation(op, "", _arguments(split(rest)[:1]), (), tuple(_LABEL.findall(rest)))
    parts = split(rest)
    if op in ("load", "alloca", "getelementptr"):
        return Operation(op, parts[0], _arguments(parts[1:]), flags)
    if op == "phi":
        type, first = typed(parts[0])
        pairs = [split(pair[1:-1]) for pair in (first, *parts[1:])]
        return Operation(op, type, tuple(Typed(type, v) for v, _ in pairs), (), tuple(b[1:] for _, b in pairs))
    if op in _ONE_TYPE:
        left = argument(parts[0])
        right = argument(parts[1]) if text.endswith(")") and " (" in head.string[: head.end() + 1] else None
        type = "i1" if op.endswith("cmp") and left.type[0] != "<" else left.type
        return Operation(op, type, (left, right or Typed(left.type, parts[1])), flags)
    if op in ("fence", "landingpad") or rest == "void":
        return Operation(op)
    args = _arguments(parts)
    if op == "extractvalue":
        return Operation(op, "", args, tuple(parts[1:]))
    return Operation(op, args[-1].type if op in ("select", "fneg", "atomicrmw", "va_arg") else "", args, flags)


def _call(text: str, flags: tuple[str, ...]) -> Operation:
    type, rest = typed(text)
    if type.endswith(")"):  # the whole signature, as for a function with `...`
        type = next(type[:at].strip() for at in range(len(type)) if type[at] == "(" and closing(type, at) == len(type))
    named = _CALLEE.match(rest)
    start = named.end() if named else closing(rest, rest.index("("))
    end = closing(rest, start)
    args = _arguments(split(rest[start + 1 : end - 1]))
    return Operation("call", type, (Typed("ptr", rest[:start]), *args), flags, tuple(_LABEL.findall(rest, end)))
