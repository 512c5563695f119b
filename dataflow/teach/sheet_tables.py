"""Tables in an answer sheet, as a spreadsheet, Markdown or a terminal writes them."""

import csv
import re

from attrs import frozen

from dataflow.teach.typed import SIDE, masked, side_of, split_outside

_DELIMITERS = ("|", "\t", ";", ",", "  ", " ")
_NAME_COLUMNS = ("block", "statement", "node", "name", "label", "l", "ℓ")
_SIDE_TITLE = re.compile(rf"{SIDE}(?: ?[\[(](?:\w|\\ell)[\])])?", re.IGNORECASE)


@frozen
class Header:
    delimiter: str
    sides: list[str]  # of each column: IN, OUT, GEN, KILL or nothing
    name_column: int

    @property
    def spaced(self) -> bool:
        return self.delimiter.startswith(" ")

    def cells(self, row: str) -> list[str]:
        cells = _cells(row, self.delimiter)
        if self.delimiter == "  " and len(cells) < len(self.sides):
            tight = _cells(row, " ")
            return tight if len(tight) == len(self.sides) else cells
        return cells


def read_header(line: str) -> Header | None:
    """A header names IN and OUT once each, or only GEN and KILL, and holds no answer."""
    if re.search(r"[=∅]|(?<!_)\{", line):
        return None
    for delimiter in _DELIMITERS:
        titles = _cells(line, delimiter)
        sides = [_side(title.strip("$* ")) for title in titles]
        prose = delimiter == " " and sides.count("") > 1
        pair = ("IN", "OUT") if "IN" in sides or "OUT" in sides else ("GEN", "KILL")
        if prose or any(sides.count(side) != 1 for side in pair):
            continue
        named = [n for n, title in enumerate(titles) if title.casefold() in _NAME_COLUMNS]
        if not sides[0] and (titles[0] or not named):
            return Header(delimiter, sides, 0)
        return Header(delimiter, sides, named[0]) if named else Header(delimiter, ["", *sides], 0)
    return None


def _side(title: str) -> str:
    if title.casefold() in ("entry", "exit"):
        return side_of(title)
    return side_of(found["side"]) if (found := _SIDE_TITLE.fullmatch(title)) else ""


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter.startswith(" "):
        words = r"[^\s{]+(?: [^\s{]+)*" if delimiter == "  " else r"\S+"
        cells = [line[cell.start() : cell.end()] for cell in re.finditer(rf"\{{_*\}}|{words}", masked(line))]
    elif delimiter == "|":
        cells = re.split(r"(?<!\\)\|", line.strip().removeprefix("|").removesuffix("|"))
        cells = [re.sub(r"\\([^\w{}])|\\(_)", r"\1\2", cell) for cell in cells]
    elif '"' in line or delimiter == "\t":
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = split_outside(line, delimiter)
    return [cell.strip() for cell in cells] or [""]
