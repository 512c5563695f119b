"""An assembly file as a list of statements: labels, instructions, directives and comments."""

import re
from collections import Counter
from collections.abc import Iterator

from attrs import define, field, frozen

from dataflow.errors import InputError
from dataflow.text import lines

SYMBOL = r"(?:[^\W\d]|\.)[\w.$]*"
_LABEL = re.compile(rf"\s*({SYMBOL}|[0-9]+)\s*:")
_STRING = r""""(?:[^"\\\n]|\\.)*"|'(?:\\.|[^\\\n])'"""
_DATA = re.compile(
    r"\.([248]?byte|half|short|value|word|dword|int|long|quad|octa|ascii|asciz|string|float|single|double"
    r"|zero|space|skip|fill|insn|inst)"
)
_DEFINING = (".equ", ".set", ".equiv")
_NAMING = (*_DEFINING, ".comm", ".lcomm", ".extern", ".local")
_EXPANDING = re.compile(r"\.(macro|rept|irpc?|include|if\w*)")


@frozen
class Statement:
    kind: str  # label, instruction, data, directive or comment
    text: str
    line: int
    in_code: bool = True  # whether its section holds instructions


@define
class Listing:
    file: str
    statements: list[Statement] = field(factory=list)
    labels: dict[str, int] = field(factory=dict)  # the position of each
    exported: set[str] = field(factory=set)  # by .globl, or said to be functions
    symbols: set[str] = field(factory=set)  # the names of data and of numbers
    definitions: dict[str, list[str]] = field(factory=dict)  # what .equ and its kin say that each name stands for
    mentioned: set[str] = field(factory=set)  # by data, as in a table of addresses


def split_instruction(text: str) -> tuple[str, list[str]]:
    """The mnemonic and the operands. A comma within parentheses parts nothing."""
    mnemonic, *rest = text.split(None, 1)
    operands, depth = [""], 0
    for piece in re.findall(rf"{_STRING}|[(),]|[^(),'\"]+|.", rest[0] if rest else ""):
        depth += {"(": 1, ")": -1}.get(piece, 0)
        if piece == "," and depth == 0:
            operands.append("")
        else:
            operands[-1] += piece
    return mnemonic.lower(), [operand.strip() for operand in operands] if rest else []


def read_listing(text: str, file: str, comment: str) -> Listing:
    listing = Listing(file)
    sections = _Sections()
    for kind, words, line in _with_numbered_labels_named(list(_statements(text, file, comment))):
        if kind == "directive":
            name, operands = split_instruction(words)
            if name == ".intel_syntax":
                raise InputError("this is Intel syntax, and only AT&T syntax is read", file, line)
            if _EXPANDING.fullmatch(name):
                raise InputError(f"{name} is not read; give the code with it expanded", file, line)
            sections.follow(name, operands)
            if name in (".globl", ".global", ".weak"):
                listing.exported.update(operands)
            elif name == ".type" and "function" in words.lower():
                listing.exported.update(operands[:1])
            elif name in _NAMING:
                listing.symbols.update(operands[:1])
                if name in _DEFINING and len(operands) == 2:
                    listing.definitions.setdefault(operands[0], []).append(operands[1])
            elif _DATA.fullmatch(name):
                kind = "data"
                listing.mentioned.update(re.findall(SYMBOL, re.sub(_STRING, "", " ".join(operands))))
        elif kind == "label":
            if words in listing.labels:
                first = listing.statements[listing.labels[words]].line
                raise InputError(f"the label {words!r} is already on line {first}", file, line)
            listing.labels[words] = len(listing.statements)
        elif kind == "instruction" and (assigned := re.match(rf"({SYMBOL})\s*=", words)):
            kind = "directive"
            listing.symbols.add(assigned[1])
            listing.definitions.setdefault(assigned[1], []).append(words[assigned.end() :].strip())
        elif kind == "instruction" and not sections.in_code:
            raise InputError(f"`{words}` is in a section for data; put .text before it", file, line)
        listing.statements.append(Statement(kind, words, line, sections.in_code))
    listing.symbols.update(_data_labels(listing.statements))
    return listing


def _statements(text: str, file: str, comment: str) -> Iterator[tuple[str, str, int]]:
    tokens = re.compile(
        rf"(?P<note>/\*(?s:.*?)(?:\*/|\Z)|(?:{re.escape(comment)}|//).*)|(?P<end>[;\n])|{_STRING}|[\w \t,]+|."
    )
    line, words = 1, ""
    for token in tokens.finditer("\n".join(lines(text)).replace("\xa0", " ") + "\n"):
        if token["note"]:
            if token[0].startswith("/*") and not token[0].endswith("*/"):
                raise InputError("this comment is never closed", file, line)
            yield from (("comment", f"{comment} {each}", line) for each in _remarks(token[0], comment))
        elif token["end"]:
            while label := _LABEL.match(words):
                yield "label", label[1], line
                words = words[label.end() :]
            if words := words.strip():
                yield "directive" if words.startswith(".") else "instruction", words, line
            words = ""
        else:
            words += token[0]
        line += token[0].count("\n")


def _remarks(note: str, comment: str) -> list[str]:
    if note.startswith("/*"):
        return [each.strip() for each in note[2:-2].split("\n")]
    return [note.removeprefix(comment).removeprefix("//").strip()]


def _with_numbered_labels_named(statements: list[tuple[str, str, int]]) -> Iterator[tuple[str, str, int]]:
    """`1:` may stand many times; `1f` is the next and `1b` the last. Blocks move, so each gets a name."""
    passed: Counter[str] = Counter()

    def named(found: re.Match[str]) -> str:
        return f".Llocal{found[1]}_{passed[found[1]] + (found[2] == 'f')}" if found[1] else found[0]

    numbers = {words for kind, words, _ in statements if kind == "label" and words.isdigit()}
    reference = re.compile(rf"{_STRING}|(?<![\w.$%])({'|'.join(sorted(numbers))})([bf])\b")
    for kind, words, line in statements:
        if kind == "label" and words in numbers:
            passed[words] += 1
            words = f".Llocal{words}_{passed[words]}"
        elif numbers and kind != "comment":
            words = reference.sub(named, words)
        yield kind, words, line


def _data_labels(statements: list[Statement]) -> Iterator[str]:
    data_follows = False
    for statement in reversed(statements):
        if statement.in_code and statement.kind in ("data", "instruction"):
            data_follows = statement.kind == "data"
        elif statement.kind == "label" and (data_follows or not statement.in_code):
            yield statement.text


class _Sections:
    def __init__(self) -> None:
        self.in_code = self.previous = True
        self.pushed: list[bool] = []

    def follow(self, name: str, operands: list[str]) -> None:
        if name == ".pushsection":
            self.pushed.append(self.in_code)
        if name in (".section", ".pushsection"):
            flags = operands[1] if len(operands) > 1 and operands[1].startswith('"') else ""
            now = "x" in flags or any(re.match(r'"?(\.|__)text', operand) for operand in operands[:2])
        elif name in (".text", ".data", ".bss", ".rodata"):
            now = name == ".text"
        elif name == ".previous":
            now = self.previous
        elif name == ".popsection" and self.pushed:
            now = self.pushed.pop()
        else:
            return
        self.previous, self.in_code = self.in_code, now
