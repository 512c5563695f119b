"""Compare the data of two listings, and the names that they give to numbers."""

import codecs
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from alloc.targets.rewritten import Flaw
from dataflow.formats.assembly.expressions import evaluate
from dataflow.formats.assembly.jump_tables import symbols_of
from dataflow.formats.assembly.listing import SYMBOL, Listing, symbols_in
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.reader import Origin
from dataflow.formats.assembly.statements import Statement, split_instruction

_BYTES = {"byte": 1, "2byte": 2, "half": 2, "short": 2, "value": 2, "4byte": 4, "int": 4, "long": 4, "word": 4}
_BYTES |= {"8byte": 8, "quad": 8, "dword": 8}
_SECTION = re.compile(r"\.(text|[rs]?data|s?bss|rodata|(push|pop)?section|previous)\b")
_READ_ONLY = re.compile(r"\.s?ro?data\b")
_ALIGN = re.compile(r"\.(b|p2)?align\s+([0-9]{1,4})\b")
_NAMED_ROOM = re.compile(r"\.l?comm\b")
# Its escapes mean the same in Python. Each matches in one way only, or a mismatch would take exponential time.
_PLAIN_STRING = re.compile(r'"(?:[^"\\]|\\(?![4-7][0-7]{2})[0-7bfnrt"\\])*"')
_PREFIX = 16  # bytes
_ADVICE = "Print the same data in both files."


class Datum(NamedTuple):
    """What follows a label. A piece is a byte, a run of zeros, or the text of what only the linker can work out."""

    line: int
    pieces: list[int | range | str]
    names: set[str]  # that it mentions
    alignment: int = 1  # that a directive asks for just before it
    is_writable: bool = True
    previous: str = ""  # the label before it in its section
    prefix: tuple[int | range | str, ...] = ()  # what stands just before it, where a length or a tag may be


def data_flaws(origin: Origin, after: Listing) -> dict[str, list[Flaw]]:
    """By function. Data that differs is a fault of those that lead to it, or of all if another file may read it."""
    before, machine = origin.listing, origin.machine
    mentions = {name: set[str]().union(*map(symbols_of, f.routine.steps())) for name, f in origin.functions.items()}
    # A label that nothing names only marks a place within the data before it.
    named = set[str]().union(before.exported, before.mentioned, *mentions.values())
    steps = (step for each in origin.functions.values() for step in each.routine.steps())
    tables = {step.target for step in steps if step.kind == "switch"}
    old, new = (_data(listing, named, machine) for listing in (before, after))
    for table in (data[name] for data in (old, new) for name in tables & data.keys()):
        # Its labels may change, and the checker follows each case. What is left of an entry is its size and its form.
        table.pieces[:] = [re.sub(SYMBOL, "label", str(piece)) for piece in table.pieces]
    new = {name: each._replace(previous="a table") if each.previous in tables else each for name, each in new.items()}
    found: dict[str, list[Flaw]] = {function: [] for function in mentions}
    for name in (name for name in old if name in new or name not in tables):
        where = f"line {old[name].line} of the original" if old[name].line else "its definition in the original"
        if name in new and old[name].pieces != new[name].pieces:
            is_certain = _differ_in_a_byte(old[name].pieces, new[name].pieces)
            flaw = Flaw(f"{name} is not what it is at {where}", new[name].line, is_certain, _ADVICE)
        elif name in new and (difference := _other_difference(old[name], new[name])):
            flaw = Flaw(f"{name} {difference} at {where}", new[name].line, False, _ADVICE)
        elif name not in new and name not in after.labels and name not in after.definitions:
            flaw = Flaw(f"{name} is defined at {where}, and not here", 0, False, _ADVICE)
        else:
            continue
        leading = _names_leading_to(name, old)
        users = [function for function, names in mentions.items() if not leading.isdisjoint(names)]
        for function in users or (() if leading.isdisjoint(before.exported) else mentions):
            found[function].append(flaw if users else flaw._replace(certain=False))
    return found


def _other_difference(old: Datum, new: Datum) -> str:
    """These may or may not matter."""
    if new.alignment < old.alignment:
        return "is not aligned as it is"
    if old.is_writable and not new.is_writable:
        return "cannot be written, as it can"
    return (
        "does not follow the data that it follows"
        if old.prefix and old.previous == new.previous and new.prefix != old.prefix
        else ""
    )


def _names_leading_to(name: str, data: dict[str, Datum]) -> set[str]:
    """The name itself, and those of the data that holds its address, however indirectly."""
    found = {name}
    while more := {other for other, datum in data.items() if not found.isdisjoint(datum.names)} - found:
        found |= more
    return found


def _differ_in_a_byte(first: list[int | range | str], second: list[int | range | str]) -> bool:
    """Data that is only longer, or is spelled in a way that is not worked out here, may be as good."""
    for old, new in zip(first, second):
        if old != new:
            return not isinstance(old, str) and not isinstance(new, str) and int in (type(old), type(new))
    return False


def _data(listing: Listing, named: set[str], machine: AssemblyMachine) -> dict[str, Datum]:
    found: dict[str, Datum] = {}
    current: list[Datum] = []  # several labels may stand together
    alignment, is_read_only = 1, False
    previous, since = "", list[int | range | str]()
    for statement in listing.statements:
        if statement.kind == "label":
            if statement.text in named and statement.text in listing.symbols:
                is_writable = not (statement.in_code or is_read_only)
                found[statement.text] = Datum(
                    statement.line, [], set(), alignment, is_writable, previous, tuple(since[-_PREFIX:])
                )
                current = [*(datum for datum in current if not datum.pieces), found[statement.text]]
            if since or not previous:
                previous, since = statement.text, []
        elif statement.kind == "data":
            alignment = 1
            pieces = list(_pieces(statement, listing, machine))
            _extend(since, pieces)
            for datum in current:
                _extend(datum.pieces, pieces)
                datum.names.update(symbols_in(statement.text))
        elif statement.kind == "instruction":
            current, alignment, previous, since = [], 1, "", []
        elif _SECTION.match(statement.text):
            current, alignment, previous, since = [], 1, "", []
            is_read_only = bool(_READ_ONLY.search(statement.text))
        elif asked := _ALIGN.match(statement.text):
            counts_bytes = asked[1] == "b" or (machine.narrow_names and not asked[1])
            alignment = max(alignment, int(asked[2]) if counts_bytes else 1 << int(asked[2]))
        elif statement.kind == "directive" and _NAMED_ROOM.match(statement.text):
            name, size, *_ = *split_instruction(statement.text)[1], "", ""
            found[name] = Datum(statement.line, [_zeros(size, listing)], set())
    # A name for a number is worked into the instructions that use it. One for an address is not.
    for name, value in listing.numbers.items():
        if isinstance(value, str) or name in listing.exported:
            found[name] = Datum(0, [str(value)], symbols_in(str(value)))
    return found


def _extend(pieces: list[int | range | str], more: Iterable[int | range | str]) -> None:
    for piece in more:
        piece = range(1) if piece == 0 else piece
        if isinstance(piece, range) and pieces and isinstance(last := pieces[-1], range):
            pieces[-1] = range(last.stop + piece.stop)
        elif piece != range(0):
            pieces.append(piece)


def _zeros(size: str, listing: Listing) -> range | str:
    value = evaluate(size, listing.definitions)
    return range(value.number) if value and not value.symbols else f"{size} zeros"


def _pieces(statement: Statement, listing: Listing, machine: AssemblyMachine) -> Iterator[int | range | str]:
    if not statement.text.startswith("."):  # the list of the line before goes on
        yield " ".join(statement.text.replace(",", " ").split())
        return
    directive, operands = split_instruction(statement.text)
    kind = directive.removeprefix(".")
    size = 2 if kind == "word" and machine.narrow_names else _BYTES.get(kind, 0)
    if kind in ("zero", "space", "skip") and len(operands) == 1:
        yield _zeros(operands[0], listing)
        return
    for operand in operands:
        value = evaluate(operand, listing.definitions) if size else None
        if value and not value.symbols:
            yield from (value.number % 256**size).to_bytes(size, "little")
        elif kind.startswith(("asci", "string")) and _PLAIN_STRING.fullmatch(operand):
            yield from codecs.escape_decode(operand[1:-1].encode())[0]
            yield from [] if kind == "ascii" else [0]
        else:
            yield f"{size or directive} {value or operand}"
