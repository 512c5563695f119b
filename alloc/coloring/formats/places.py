"""Registers and stack slots, as people and assemblers spell them."""

import re
from collections.abc import Iterable, Mapping
from typing import TypeVar

from dataflow.ir.machine import is_slot

Name = TypeVar("Name")
_SPILLED = ("spill", "spilled", "mem", "memory", "stack", "null", "none", "-1")

_BASE = r"(?P<base>[%$]?[a-z]\w{0,9}|\$\d\d?)"
_OFFSET = r"(?P<offset>(?:[-+#] ?){0,3}(?:0x[0-9a-f]{1,16}|[0-9]{1,18}))"
_DISPLACED = re.compile(rf"{_OFFSET}? ?\( ?{_BASE} ?\)")  # -8(%rbp), 8(sp)
_SIZE = r"(?:(?:[dq]?word|byte) (?:ptr ?)?|m|mem)?"
_BRACKETED = re.compile(rf"(?i){_SIZE}\[ ?{_BASE} ?(?:(?:, ?|(?=[-+])){_OFFSET})? ?\]")  # [rbp-8], [sp, #8]
_SUM = re.compile(rf"(?i)(?P<base>[%$]?(?:[er]?[sb]p|fp|rarp)) ?(?=[-+]){_OFFSET}")  # fp-8
_NUMBERED_SLOT = re.compile(r"%?(?:stack|spill|slot|mem|frame|ss)[ _.#]?[\[(]?0*([0-9]+)[\])]?")

# The parts of an x86 register. ah to dh are left out: each can hold a value beside al to dl.
_X86 = {
    **{part: f"r{x}x" for x in "abcd" for part in (f"e{x}x", f"{x}x", f"{x}l")},
    **{part: f"r{xx}" for xx in ("si", "di", "bp", "sp") for part in (f"e{xx}", xx, f"{xx}l")},
    **{f"r{n}{size}": f"r{n}" for n in range(8, 16) for size in "dwbl"},
}
_AARCH64 = {f"w{n}": f"x{n}" for n in range(31)}


class Place(str):
    """A register or a slot under its one name, which remembers how the user typed it."""

    typed: str


def as_typed(place: str) -> str:
    return place.typed if isinstance(place, Place) else place


def place_name(value: object) -> str | None:
    """A register or a slot, in lowercase; None for a word that means spilled.

    >>> [place_name(word) for word in (3, "%RAX", "-8(%rbp)", "[sp, #0x10]", "stack[2]", "mem")]
    ['r3', '%rax', '[rbp-8]', '[sp+16]', 'slot2', None]
    """
    typed = " ".join(str(value).split())
    if (name := _normalized(typed.lower().replace("−", "-"))) is None:
        return None
    place = Place(name)
    place.typed = name if typed[:1].isdigit() and not is_slot(name) else typed  # in code, `3` would read as a number
    return place


def _normalized(text: str) -> str | None:
    if found := re.fullmatch(r"r?0*([0-9]+)(?:\.0+)?", text):
        return f"r{found[1]}"
    if found := _NUMBERED_SLOT.fullmatch(text):
        return f"slot{found[1]}"
    for pattern in _DISPLACED, _BRACKETED, _SUM:
        if found := pattern.fullmatch(text):
            return _address(found)
    return None if text in _SPILLED else text


def _address(found: re.Match[str]) -> str:
    written = (found["offset"] or "0").lower()
    digits = written.lstrip("-+# ")
    offset = int(digits, 16 if "x" in digits else 10)
    sign = "-" if offset and "-" in written else "+"
    return f"[{_bare(found['base'])}{sign}{offset}]"


def with_compact_addresses(line: str) -> str:
    """The line with each address as one word, so that the space, comma and # of `[sp, #8]` separate nothing."""

    def compact(found: re.Match[str]) -> str:
        continues_a_word = re.match(r"[\w\[]", found.string[max(0, found.start() - 1) : found.start()])
        return found[0] if continues_a_word or not re.search("[ ,#]", found[0]) else _address(found)

    return _SUM.sub(compact, _BRACKETED.sub(compact, line))


def _bare(register: str) -> str:
    name = register.lower().lstrip("%$")
    return f"r{name}" if name.isdigit() else name


def _identity(register: str) -> str:
    name = _bare(register)
    return _X86.get(name) or _AARCH64.get(name) or name


class Spellings:
    """Calls each register by the first of its names that was met: `rax`, `%rax` and `eax` are one."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self.first: dict[str, str] = {}
        for register in known:
            self.of(register)

    def of(self, place: str) -> str:
        return place if is_slot(place) else self.first.setdefault(_identity(place), place)


def one_spelling(places: Mapping[Name, str | None], known: Iterable[str] = ()) -> dict[Name, str | None]:
    """The assignment with one name for each register. The `known` names, such as a graph's own, come first."""
    spellings = Spellings(known)
    return {name: place and spellings.of(place) for name, place in places.items()}
