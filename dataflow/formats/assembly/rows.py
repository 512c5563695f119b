"""What an instruction does with its operands, as a machine's spec states it in a row.

    idivq = "use|mem; reads rax rdx; writes rax rdx; may set flags"

The operands come first, in the order of the text. Clauses follow, each after a semicolon.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any

from attrs import evolve, frozen

from dataflow.text import unknown

WIDTHS = (128, 64, 32, 16, 8)
NARROW_NAMES = (64, 32, 16, 8)  # the bits of `rax`, `eax`, `ax` and `al`
_FLAG_NAMES = {name: f"the {name} flag" for name in ("zero", "carry", "sign", "overflow", "parity")}
FLAGS = frozenset(_FLAG_NAMES.values())  # each is a place of its own, with a name that no register has
EQUALITY = frozenset({_FLAG_NAMES["zero"]})  # a comparison sets it the same with its operands exchanged
UNORDERED = frozenset({_FLAG_NAMES["parity"]})  # and so does a comparison of floats, which sets it for a NaN


class RowError(Exception):
    """The spec's loader adds the file and the line."""


@frozen
class Role:
    """One operand of a row."""

    word: str
    reads: bool = False
    writes: bool = False
    register: bool = False  # what it may be
    memory: bool = False
    immediate: bool = False
    bits: int = 0
    is_whole: bool = True  # it has all the bits of a value of its class, or more
    keeps_rest: bool = False  # writing it leaves the other bits of a register as they were
    numbers: range | None = None  # the immediates that it has room for, if the row says
    is_aligned: bool = False  # in memory, it must lie at a multiple of its size
    address_class: str = ""  # the subclass for the registers of its address, if not every one will do
    register_class: str = ""
    fixed: str = ""
    early: bool = False  # it is written before the others are read
    prefix: str = ""  # the `*` of an indirect jump
    exactly: str = ""  # the one text that it may have

    @property
    def number_count(self) -> int:
        """In a browser, `len` of a range overflows at 32 bits."""
        return self.numbers.stop - self.numbers.start if self.numbers else 0


@frozen
class Row:
    """One form of an instruction. `kind` is one of `KINDS`, or empty."""

    name: str
    roles: tuple[Role, ...]
    kind: str = ""
    properties: frozenset[str] = frozenset()
    reads: tuple[tuple[str, int], ...] = ()  # registers that the text does not name, with their widths
    writes: tuple[tuple[str, int], ...] = ()
    clobbers: tuple[str, ...] = ()
    passes: tuple[str, ...] = ()  # it reads those of these that were written for it, as a system call does
    flags_written: frozenset[str] = frozenset()  # whatever they held is lost
    flags_changed: frozenset[str] = frozenset()  # those, and the flags that it may either write or keep
    flags_read: frozenset[str] = frozenset()


KINDS = ("move", "constant", "swap", "jump", "branch", "call", "tail", "return", "stop", "nothing", "unread")
JUMPING = ("jump", "branch", "call", "tail", "return")
PROPERTIES = ("adds", "subtracts", "masks", "zeroes", "commutes", "compares", "bitwise", "numbered", "expands")
_ABOUT_FLAGS = ("sets all flags", "sets flags", "may set flags", "tests flags", "tests equality")
_LISTS = ("reads", "writes", "clobbers", "passes")
_ROLES = {
    "use": Role("use", reads=True, register=True),
    "def": Role("def", writes=True, register=True),
    "use+def": Role("use+def", reads=True, writes=True, register=True),
    "load": Role("load", reads=True, memory=True),
    "store": Role("store", writes=True, memory=True),
    "load+store": Role("load+store", reads=True, writes=True, memory=True),
    "address": Role("address", memory=True),
    "imm": Role("imm", reads=True, immediate=True),
    "label": Role("label"),
}


@frozen
class Vocabulary:
    """The names that a row may use."""

    classes: Collection[str]
    default_class: str
    registers: Mapping[str, tuple[str, int]]  # from each name of a register that can be allocated, with its width
    reserved: Collection[str]
    bits: Mapping[str, int]  # of a value, by class and by subclass

    def register(self, name: str) -> tuple[str, int]:
        if name not in self.registers:
            raise RowError(unknown("register", name, self.registers))
        return self.registers[name]


def parse_row(name: str, text: str, known: Vocabulary, bits: int = 0) -> Row:
    """`bits` is the width of the operands that state none, if that is not the width of their class."""
    operands, *clauses = (" ".join(part.split()) for part in text.split(";"))
    roles = tuple(_role(part.strip(), known, bits) for part in operands.split(",")) if operands else ()
    row = Row(name, roles)
    for clause in filter(None, clauses):
        word, *names = clause.replace(",", " ").split() or [clause]
        if clause in PROPERTIES:
            row = evolve(row, properties=row.properties | {clause})
        elif clause in KINDS:
            if row.kind:
                raise RowError(f"an instruction cannot be both {row.kind} and {clause}")
            row = evolve(row, kind=clause)
        elif about_flags := re.fullmatch(r"(sets|may set|tests) (.+)", clause):
            row = _with_flags(row, about_flags[1], about_flags[2])
        elif word in _LISTS:
            may_be_reserved = word in ("clobbers", "passes")  # no value is kept in those, so nothing is lost
            registers = [known.register(each) for each in names if not (may_be_reserved and each in known.reserved)]
            listed: Any = tuple(registers) if word in ("reads", "writes") else tuple(first for first, _ in registers)
            row = evolve(row, **{word: listed})
        else:
            raise RowError(unknown("clause", clause, [*KINDS, *PROPERTIES, *_ABOUT_FLAGS, *_LISTS]))
    if "compares" in row.properties:
        row = evolve(row, flags_written=row.flags_written or row.flags_changed)
    _check_shape(row)
    return row


def _with_flags(row: Row, verb: str, names: str) -> Row:
    """`sets flags` does not say which, so no flag is taken to be surely written."""
    groups = {"all flags": FLAGS, "flags": FLAGS, "equality": EQUALITY}
    if names in groups:
        flags = groups[names]
    elif all(name in _FLAG_NAMES for name in names.split()):
        flags = frozenset(_FLAG_NAMES[name] for name in names.split())
    else:
        choices = [*_ABOUT_FLAGS, *(f"{verb} {name}" for name in _FLAG_NAMES)]
        raise RowError(unknown("clause", f"{verb} {names}", choices))
    if verb == "tests":
        return evolve(row, flags_read=row.flags_read | flags)
    is_sure = verb == "sets" and names != "flags"
    written = row.flags_written | flags if is_sure else row.flags_written
    return evolve(row, flags_written=written, flags_changed=row.flags_changed | flags)


def _role(text: str, known: Vocabulary, bits: int) -> Role:
    if text.startswith("=") and text[1:].strip():
        return Role("=", exactly=text[1:].strip(), bits=known.bits[known.default_class])
    first, *others = (part.strip() for part in text.removeprefix("*").split("|"))
    word, *qualifiers = (part.strip() for part in first.split(":"))
    if word not in _ROLES:
        raise RowError(unknown("operand", word, _ROLES))
    role = evolve(_ROLES[word], bits=bits, register_class=known.default_class, prefix="*" if text[0] == "*" else "")
    for qualifier in qualifiers:
        if qualifier in map(str, WIDTHS):
            role = evolve(role, bits=int(qualifier))
        elif qualifier in known.classes:
            role = evolve(role, register_class=qualifier)
        elif qualifier in known.registers:
            role = evolve(role, fixed=known.registers[qualifier][0], bits=known.registers[qualifier][1])
        elif qualifier == "early":
            role = evolve(role, early=True)
        elif qualifier == "part":
            role = evolve(role, keeps_rest=True)
        elif qualifier == "aligned":
            role = evolve(role, is_aligned=True)
        elif numbers := _numbers(qualifier):
            role = evolve(role, numbers=numbers)
        else:
            choices = [*known.classes, *map(str, WIDTHS), "early", "part", "aligned", *known.registers]
            raise RowError(unknown("class, width or register", qualifier, choices))
    for alternative in others:
        other, _, limits = alternative.partition(":")
        if limits and not (other == "imm" and _numbers(limits)):
            raise RowError(f"`{alternative}` is not understood; a range of numbers is written as in imm:-2048..2047")
        role = evolve(role, numbers=_numbers(limits) or role.numbers)
        if other not in ("mem", "imm"):
            raise RowError(unknown("alternative", other, ("mem", "imm")))
        if not role.register or (other == "imm" and role.writes):
            raise RowError(f"`{word}` cannot also be `{other}`")
        role = evolve(role, memory=True) if other == "mem" else evolve(role, immediate=True)
    whole = known.bits[role.register_class]
    bits = role.bits or whole
    return evolve(role, bits=bits, is_whole=bits >= whole, keeps_rest=role.keeps_rest or bits < 32)


def _numbers(text: str) -> range | None:
    found = re.fullmatch(r"(-?[0-9]{1,20})\.\.(-?[0-9]{1,20})", text)
    return range(int(found[1]), int(found[2]) + 1) if found else None


def _check_shape(row: Row) -> None:
    shape = sorted((role.reads, role.writes) for role in row.roles if role.reads or role.writes)
    labels = sum(role.word == "label" for role in row.roles)
    read, written, both = (True, False), (False, True), (True, True)
    if row.kind == "move" and shape != [written, read]:
        raise RowError("a move reads one operand and writes another")
    if row.kind == "swap" and shape != [both, both]:
        raise RowError("a swap has two operands, both use+def")
    if row.kind == "constant" and [role.word for role in row.roles if role.word != "imm"] != ["def"]:
        raise RowError("a constant has one def, and its other operands are imm")
    if row.kind in ("move", "swap", "constant", "jump", "nothing") and (row.reads or row.writes or row.clobbers):
        raise RowError(f"`{row.kind}` cannot go with other registers that it reads or changes")
    if row.kind in ("move", "swap", "constant") and row.flags_changed:
        raise RowError(f"`{row.kind}` cannot go with `sets flags`, since an allocator may put one anywhere")
    if row.kind in ("jump", "branch") and labels != 1:
        raise RowError(f"a {row.kind} has one label")
    if labels and row.kind not in ("jump", "branch", "call", "tail"):
        raise RowError("with a label, it must be a jump, a branch, a call or a tail")
