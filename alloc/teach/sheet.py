"""Answer sheets: write one, and read one as students fill it in.

An answer is a row of an assignment (`a = r0`, `b spill`), several such to a line, or a place and what it
holds (`r0: a, b`). A sheet may also be an assignment in JSON.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence

from attrs import frozen

from alloc.coloring.formats.assignments import Places, parse_assignment
from alloc.coloring.formats.places import one_spelling, place_name
from dataflow.errors import InputError
from dataflow.explain.typed import EMPTY, Names
from dataflow.ir.machine import is_slot
from dataflow.teach.homework import sheet_lines
from dataflow.text import hint, printable

_WORD = r""""[^"]*"|(?:(?!->)[^\s,;=:|"→←↦{}()\[\]])+"""
_LONGEST = 20_000
_ARROW = re.compile(r":=|=>|->|<-|[=:→←↦]")
_REMARK = re.compile(r"(?<=\S)\s+\([^()]*\)\.?\s*$")
_BLANK = re.compile(r"[_?.…•\-–—─]*")
_COLORS = ("red", "green", "blue", "yellow", "orange", "purple", "black", "white", "gray")
_PLACE = re.compile(r"[rs][0-9]+|spill")
_ASKED = r"(?i:colou?r|reg(?:ister)?|place|location)s?"
_PERHAPS_MEMORY = re.compile(r"s|ram|(?:m|mem|slot|stack)_?[0-9]*")


@frozen
class Sheet:
    assignment: Places  # blank answers are left out
    lines: dict[str, int]
    skipped: list[int]  # the lines among the answers that hold none


def write_sheet(registers: int, places: Mapping[str, str]) -> str:
    head = [
        f"# Give each variable one of the registers r0 to r{registers - 1}, or write spill.",
        "# Spill as cheaply as you can. A blank is no answer.",
        "Name:",
        "",
    ]
    return printable("\n".join([*head, *(f"{name} = {at}".rstrip() for name, at in places.items())]) + "\n")


def read_sheet(text: str, file: str, variables: Sequence[str]) -> Sheet:
    if re.match(r'\s*\{\s*"', text):
        return Sheet(parse_assignment(text, file), {}, [])
    reader, sheet, seen = _Reader(variables), Sheet({}, {}, []), False
    rows = []
    for number, line in sheet_lines(text):
        try:
            rows.append((number, line, list(reader.answers(line))))
        except InputError as error:
            raise InputError(error.message, file, number) from None
    colored = {name for _, _, answers in rows for name, word in answers if word and place_name(word)}
    for number, line, answers in rows:
        if re.match(r"(?i)\W*stack\b", line) and any(
            word and not place_name(word) and name in colored for name, word in answers
        ):
            sheet.skipped.append(number)  # this is the stack of simplify and select, and no list of spills
            continue
        if seen and not answers and reader.is_remark(line):
            sheet.skipped.append(number)
        seen = seen or bool(answers)
        for name, word in answers:
            if word is None:
                continue
            if sheet.assignment.setdefault(name, place_name(word)) != place_name(word):
                cause = f"{name} has another answer at line {sheet.lines[name]}; keep the final one"
                raise InputError(cause, file, number)
            sheet.lines.setdefault(name, number)
    if not seen:
        example = variables[0] if variables else "a"
        raise InputError(f"no answers here; write one a line, as in `{example} = r0`", file)
    _check_slots(sheet, file)
    sheet.assignment.update(one_spelling(sheet.assignment))
    return sheet


def _check_slots(sheet: Sheet, file: str) -> None:
    """`s0` is a slot beside `r0`, but on MIPS and RISC-V it is a register."""
    places = {name: place for name, place in sheet.assignment.items() if place}
    slotted = [name for name, place in places.items() if is_slot(place)]
    if slotted and not any(_is_place(place) and not is_slot(place) for place in places.values()):
        slot = places[slotted[0]]
        cause = f"cannot tell if {slot} is a register or a stack slot; write ${slot} if it is a register, or else spill"
        raise InputError(cause, file, sheet.lines[slotted[0]])


class _Reader:
    def __init__(self, variables: Sequence[str]) -> None:
        self.variables = variables
        self.columns: list[str] = []  # the variables along the top of a table
        self.names = Names((name, n) for n, name in enumerate(variables))
        # A variable's name is one word, whatever signs it holds.
        odd = sorted((name for name in variables if not re.fullmatch(r"\w*", name)), key=len, reverse=True)
        self.word = re.compile("|".join([*(rf"{re.escape(name)}(?![^\s,;=:|}}])" for name in odd), _WORD]))

    def variable(self, word: str) -> str | None:
        number = self.names.find(word)
        return None if number is None else self.variables[number]

    def is_remark(self, line: str) -> bool:
        words = self._words(line)
        if words and _is_place(words[0]):  # `spilled: none` is a whole answer
            words = [word for word in words[1:] if word.lower() not in EMPTY]
        return bool(words)

    def _words(self, line: str) -> list[str]:
        """Less bullets, dashes and the `?` or `___` of a blank."""
        line = re.sub(r"^\s*\d+[.)](?=\s+\S+\s*[=:→])", "", re.sub("<-|->|=>", "=", line))
        line = re.sub(rf"\b{_ASKED}[\[(]([^()\[\]]+)[\])](?=\s*[=:→])", r"\1", line)  # color(a) = 1
        if "r" not in self.names.exact:
            line = re.sub(r"\b([rR]) (?=\d)", r"\1", line)
        words = [
            word if word in self.names.exact else unicodedata.normalize("NFKC", word).strip("\"`*.!“”' ")
            for word in self.word.findall(line)
        ]
        return [word for word in words if word in self.names.exact or not _BLANK.fullmatch(word)]

    def answers(self, line: str) -> Iterator[tuple[str, str | None]]:
        """Each name with the word for its place, or None for a blank. A line with no answer is a remark."""
        if len(line) > _LONGEST:
            raise InputError("this line is too long to be an answer")
        if not (words := self._words(_REMARK.sub(self._unless_remark, line))):
            return
        names = list(map(self.variable, words))
        if not names[0] and len(words) > 2 and not _is_place(words[0]):
            if self.columns and re.fullmatch(_ASKED, words[0]):
                if len(words) != len(self.columns) + 1:
                    raise InputError(f"expected a place for each of {', '.join(self.columns)}")
                yield from zip(self.columns, map(_checked, words[1:]))
                return
            if all(names[1:]) and re.fullmatch(r"(?i)(var(iable)?|node|temp(orary)?|name)s?", words[0]):
                self.columns = list(map(str, names[1:]))
                return
        if words[0] not in self.names.exact:
            # In `A sheet by me` and `I think so`, the capital is no variable.
            prose = not _ARROW.search(line) and not any(map(_is_place, words[:2]))
            if prose or words[0].lower() == "name":
                return
        if not names[0]:
            yield from self._by_place(words, names)
        elif len(words) == 1:
            yield names[0], None
        elif len(words) % 2 == 0 and all(names[::2]) and all(map(self._may_be_place, words[1::2])):
            yield from zip(map(str, names[::2]), map(_checked, words[1::2]))
        elif all(names[:-1]) and not names[-1] and len(_ARROW.findall(line)) == 1:
            yield from ((str(name), _checked(words[-1])) for name in names[:-1])  # a, b = r0
        else:
            found = f"found {line.strip()[:40]!r}; a remark starts with #"
            raise InputError(f"expected one place for {names[0]}, such as r0 or spill, {found}")

    def _unless_remark(self, bracketed: re.Match[str]) -> str:
        """`a = r0 (b has r1 here)` ends in a remark, but `r0: (a, b)` does not, nor `a = r0 (or r1)`."""
        words = self._words(bracketed[0])
        others = [word for word in words if not self.variable(word) and not _is_place(word)]
        return "" if others and len(words) > 1 and others[0].lower() != "or" else bracketed[0]

    def _may_be_place(self, word: str) -> bool:
        """`a = b` names no register; but the nodes of a graph may be numbers, as colors are."""
        return word not in self.names.exact or _is_place(word)

    def _by_place(self, words: list[str], names: list[str | None]) -> Iterator[tuple[str, str | None]]:
        """`r0: a, b`, perhaps followed by `r1: c`; or else a name that the program lacks."""
        if _is_place(words[0]) and any(names):
            place = words[0]
            for word, name in zip(words[1:], names[1:]):
                if not name and _is_place(word) and word.lower() not in EMPTY:
                    place = word
                elif name or word.lower() not in EMPTY:
                    yield name or word, place
        elif len(words) == 2 and not _is_place(words[0]) and _PLACE.fullmatch(words[1].lower()):
            yield words[0], words[1]


def _is_place(word: str) -> bool:
    """Whether the word is surely one. After a variable, other words may name registers too."""
    return bool(_PLACE.fullmatch(place_name(word) or "spill")) or word.lower() in _COLORS


def _checked(word: str) -> str:
    """A register may have any name, so a mistyped `spill` would pass for one more register."""
    mend = hint("spill" if _PERHAPS_MEMORY.fullmatch(word.lower()) else word, ["spill", "spilled", "memory"])
    if not _is_place(word) and (mend or not re.fullmatch(r"[%$]?\w+", word)):
        raise InputError(f"{word[:40]!r} is neither a register nor a spill{mend}")
    return word
