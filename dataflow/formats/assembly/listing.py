"""An assembly file as a list of statements, with what its directives say of them and of its names."""

import re
from collections import Counter
from collections.abc import Iterator

from attrs import define, field

from dataflow.errors import InputError
from dataflow.formats.assembly.expressions import SYMBOL as SYMBOL
from dataflow.formats.assembly.expressions import evaluate
from dataflow.formats.assembly.statements import STRING, read_statements, substituted
from dataflow.formats.assembly.statements import Statement as Statement
from dataflow.formats.assembly.statements import split_instruction as split_instruction
from dataflow.text import lines

_DATA = re.compile(
    r"\.([248]?byte|half|short|value|word|dword|gpword|int|long|quad|octa|ascii|asciii?z|string|float|single|double"
    r"|zero|space|skip|fill|insn|inst)"
)
_DEFINITION = re.compile(rf"(?:\.(?:equ|set|equiv)\s+({SYMBOL})\s*,|({SYMBOL})\s*=)\s*(.+)")
_NASM = re.compile(r"(?i)(section|segment)\s+\.")
_NAMING = (".comm", ".lcomm", ".extern", ".local")
_SYMBOLS = re.compile(rf"{STRING}|%\w+|@\w+|[0-9]\w*|({SYMBOL})")


@define
class Listing:
    file: str
    lines: list[str] = field(factory=list)  # of the file, as they stand
    statements: list[Statement] = field(factory=list)
    labels: dict[str, int] = field(factory=dict)  # the position of each
    exported: set[str] = field(factory=set)  # by .globl, or said to be functions
    weak: set[str] = field(factory=set)  # the linker may put another function in the place of each
    symbols: set[str] = field(factory=set)  # the names of data and of numbers
    definitions: dict[str, str] = field(factory=dict)  # what .equ and its kin say that each name stands for
    mentioned: set[str] = field(factory=set)  # by data that the program can read, as in a table of addresses
    readable: set[int] = field(factory=set)  # the positions of that data

    @property
    def numbers(self) -> dict[str, int | str]:
        """The value of each name that is defined as an expression: a number, or else one text for equal sums."""
        values = {name: evaluate(text, self.definitions) or text for name, text in self.definitions.items()}
        return {name: str(v) if isinstance(v, str) or v.symbols else v.number for name, v in values.items()}


def symbols_in(text: str) -> set[str]:
    """A `$` may be the sign of an immediate, as on x86, or the start of a name, as on MIPS, so both are given."""
    names = set(_SYMBOLS.findall(text)) - {""}
    return names | {name[1:] for name in names if name[0] == "$"}


def read_listing(text: str, file: str, comment: str) -> Listing:
    listing, state = Listing(file, lines(text)), _AssemblerState()
    for statement in _with_redefined_names_replaced(read_statements(text, file, comment)):
        kind, words, line = statement.kind, statement.text, statement.line
        if kind == "label":
            if words in listing.labels:
                first = listing.statements[listing.labels[words]].line
                raise InputError(f"the label {words!r} is already on line {first}", file, line)
            listing.labels[words] = len(listing.statements)
        elif definition := _definition(statement):
            kind = "directive"
            listing.symbols.add(definition[0])
            listing.definitions[definition[0]] = definition[1]
        elif kind == "directive" and _DATA.fullmatch(words.split(None, 1)[0].lower()):
            kind = "data"
            if state.section != "notes":
                listing.mentioned.update(symbols_in(words))
                listing.readable.add(len(listing.statements))
        elif kind == "directive":
            name, operands = split_instruction(words)
            state.follow(name, operands)
            if name in (".globl", ".global", ".weak", ".ent"):
                listing.exported.update(operands)
                listing.weak.update(operands if name == ".weak" else ())
            elif name == ".type" and "function" in words.lower():
                listing.exported.update(operands[:1])
            elif name in _NAMING and operands:
                listing.symbols.update(operands[0].split()[:1])
        elif kind == "instruction" and _NASM.match(words):
            raise InputError("this is NASM's syntax; only the GNU assembler's .intel_syntax is read", file, line)
        elif kind == "instruction" and state.section == "data" and not words[0].isalpha():
            kind = "data"  # SPIM and MARS let a list of numbers go on in the next line
        elif kind == "instruction" and state.section != "code":
            raise InputError(f"`{words}` is in a section for data; put .text before it", file, line)
        in_code = state.section == "code"
        listing.statements.append(Statement(kind, words, line, in_code, state.modes, statement.is_verbatim))
    listing.symbols.update(_data_labels(listing.statements))
    return listing


def _definition(statement: Statement) -> tuple[str, str] | None:
    found = _DEFINITION.fullmatch(statement.text) if statement.kind in ("directive", "instruction") else None
    return found and (found[1] or found[2], found[3])


def _with_redefined_names_replaced(statements: list[Statement]) -> Iterator[Statement]:
    """A name that is set several times means what it was last set to. Blocks move, so instructions get the value."""
    definitions = [each for each in map(_definition, statements) if each]
    repeated = {name for name, times in Counter(name for name, _ in definitions).items() if times > 1}
    values = dict(reversed(definitions))  # a use before any definition gets the first
    for statement in statements:
        if repeated and (definition := _definition(statement)):
            value = evaluate(definition[1], values)
            values[definition[0]] = definition[1] if value is None else str(value)
        elif statement.kind == "instruction" and repeated and (used := repeated & symbols_in(statement.text)):
            text = substituted(statement.text, {name: f"({values[name]})" for name in used})
            statement = statement._replace(text=text, is_verbatim=False)
        yield statement


def _data_labels(statements: list[Statement]) -> Iterator[str]:
    data_follows = False
    for statement in reversed(statements):
        if statement.in_code and statement.kind in ("data", "instruction"):
            data_follows = statement.kind == "data"
        elif statement.kind == "label" and (data_follows or not statement.in_code):
            yield statement.text


class _AssemblerState:
    """The section is one of `code`, `data` and `notes`. Notes are for a debugger, and the program never reads them."""

    def __init__(self) -> None:
        self.section = self.previous = "code"
        self.modes: frozenset[str] = frozenset()
        self.pushed_sections: list[str] = []
        self.pushed_modes: list[frozenset[str]] = []

    def follow(self, name: str, operands: list[str]) -> None:
        if name == ".pushsection":
            self.pushed_sections.append(self.section)
        if name in (".section", ".pushsection"):
            flags = operands[1] if len(operands) > 1 and operands[1].startswith('"') else ""
            is_code = "x" in flags or any(re.match(r'"?(\.|__)text', operand) for operand in operands[:2])
            self._enter("code" if is_code else "notes" if ".debug_" in "".join(operands[:1]) else "data")
        elif name in (".text", ".ktext"):
            self._enter("code")
        elif name in (".data", ".bss", ".rodata", ".rdata", ".sdata", ".sbss", ".kdata"):
            self._enter("data")
        elif name == ".previous":
            self._enter(self.previous)
        elif name == ".popsection" and self.pushed_sections:
            self._enter(self.pushed_sections.pop())
        elif name in (".intel_syntax", ".att_syntax"):
            self.modes = frozenset({"intel", *operands} & {"intel", "noprefix"} if name == ".intel_syntax" else ())
        elif name == ".set" and len(operands) == 1:
            self._set(operands[0])

    def _enter(self, section: str) -> None:
        self.previous, self.section = self.section, section

    def _set(self, option: str) -> None:
        """MIPS assemblers fill delay slots and use `$at`, unless they are told not to."""
        if option in ("noreorder", "noat"):
            self.modes |= {option}
        elif option in ("reorder", "at"):
            self.modes -= {f"no{option}"}
        elif option == "push":
            self.pushed_modes.append(self.modes)
        elif option == "pop" and self.pushed_modes:
            self.modes = self.pushed_modes.pop()
