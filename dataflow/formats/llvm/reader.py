"""Read the text of LLVM IR, versions 14 to 19. Only the flow of values is modeled."""

import re
from typing import NamedTuple, NoReturn

from attrs import define, field

from dataflow.errors import InputError
from dataflow.formats.blocks import check_phis, check_unique, missing_label
from dataflow.formats.llvm.instructions import Operation, operation, split, typed
from dataflow.formats.llvm.layout import Definition, Layout, Statement
from dataflow.formats.llvm.names import HIDDEN, NAME, Text, unquoted
from dataflow.formats.llvm.types import with_hidden_types
from dataflow.ir import Block, Function, Instruction, Program
from dataflow.ir.traits import OPAQUE_SSA
from dataflow.text import lines

_RESULT = re.compile(rf"%({NAME})\s*=\s*")
_PARAMETER = re.compile(rf"(?<=.)%({NAME})$")
_NOT_CODE = re.compile(r"#dbg_|uselistorder\b|(?:tail )?call (?:addrspace\(\d+\) )?void @llvm\.dbg\.")


class Source(NamedTuple):
    """A function as it was read, for the writer to edit."""

    function: Function
    definition: Definition
    statements: list[tuple[Statement, Instruction | None]]  # labels and debug records have no instruction
    starts: list[int]  # of the first statement of each block, after its label
    hides_types: bool  # whether a type of the module may be taken for one of its values


@define
class Origin:
    layout: Layout
    sources: dict[str, Source] = field(factory=dict)


def read(text: str, file: str) -> Program:
    """A module may well define no function."""
    if not text.strip():
        raise InputError("there is no code in it", file, 1)
    if HIDDEN in text:
        raise InputError("this is not text; for LLVM bitcode, run llvm-dis", file, 1)
    origin = Origin(Layout("\n".join(lines(text)) if "\r" in text else text, file))
    reader = _Reader(origin.layout)
    for definition in origin.layout.definitions:
        if definition.name in origin.sources:
            raise InputError(f"function {definition.name!r} is declared twice", file, definition.line)
        origin.sources[definition.name] = reader.source(definition)
    return Program(tuple(source.function for source in origin.sources.values()), "llvm", file=file, origin=origin)


def _next_number(names: list[str]) -> str:
    """What has no name takes the number after the last one that was used."""
    return str(next((int(name) + 1 for name in reversed(names) if name.isdecimal() and len(name) < 20), 0))


class _Reader:
    def __init__(self, layout: Layout) -> None:
        self.layout, self.file = layout, layout.file
        # Operations by their text, which repeats a great deal; apart for the functions that hide types.
        self.known: dict[bool, dict[str, tuple[Operation, Text]]] = {False: {}, True: {}}

    def fail(self, message: str, line: int) -> NoReturn:
        raise InputError(message, self.file, line)

    def source(self, definition: Definition) -> Source:
        statements = list(self.layout.statements(definition))
        source = self.parsed(definition, statements, hides_types=False)
        if source is None:
            source = self.parsed(definition, statements, hides_types=True)
        assert source
        self.check(source.function)
        return source

    def parsed(self, definition: Definition, statements: list[Statement], hides_types: bool) -> Source | None:
        """None if it has to be read again, since one of its names is also that of a type."""
        names: list[str] = []  # of its parameters, blocks and values, in order
        parameters = [parameter for parameter in split(definition.parameters) if parameter not in ("", "...")]
        for parameter in parameters:
            named = _PARAMETER.search(parameter)
            names.append(unquoted(named[1]) if named else _next_number(names))
        try:
            types = tuple([typed(parameter)[0] for parameter in parameters])
        except ValueError:
            self.fail("each parameter needs a type, as in `i32 %x`", definition.line)
        params, known = tuple(names), self.known[hides_types]
        groups: list[tuple[str, int, list[Instruction]]] = []
        code: list[Instruction] = []
        made: list[tuple[Statement, Instruction | None]] = []
        starts: list[int] = []
        is_open = False  # whether the last block still lacks its terminator
        for statement in statements:
            line, text = statement.line, statement.code
            is_label = text[-1] == ":"
            if is_label or (not is_open and not text.startswith("uselistorder")):
                names.append(unquoted(text[:-1]) if is_label else _next_number(names))
                groups.append((names[-1], line, code := []))
                is_open = True
            if not code and not is_label and len(starts) < len(groups):
                starts.append(statement.start)
            if is_label or (text[0] != "%" and _NOT_CODE.match(text)):
                made.append((statement, None))
                continue
            dest = None
            if hides_types:
                text = with_hidden_types(text)
            if result := _RESULT.match(text):
                dest, text = unquoted(result[1]), text[result.end() :]
            found, syntax = known.get(text) or self.new(text, line, hides_types)
            op, args, targets, callee, type, row, has_result = found
            if dest and op == "store":
                self.fail("store has no result", line)
            if dest or has_result:
                names.append(dest := dest or _next_number(names))
            code.append(Instruction(op, dest, args, syntax.targets, callee, type, None, line, row=row, syntax=syntax))
            made.append((statement, code[-1]))
            if targets and op == "call":  # an `invoke`: the call, and then a jump to wherever it comes back
                code.append(Instruction("jmp", targets=targets, line=line))
            is_open = op in ("load", "store") or not code[-1].ends_block
        if not hides_types and not self.layout.types.isdisjoint(names):
            return None
        blocks = tuple(Block(name, tuple(code), (), line) for name, line, code in groups)
        function = Function(
            definition.name, blocks, params, types, None, "llvm", self.file, definition.line, OPAQUE_SSA
        )
        return Source(function, definition, made, starts, hides_types)

    def new(self, text: str, line: int, hides_types: bool) -> tuple[Operation, Text]:
        try:
            found, own_text = operation(text, () if hides_types else self.layout.types)
        except (ValueError, IndexError):
            self.fail("this is not LLVM IR that we can read; `opt -S` checks and tidies a file", line)
        syntax = Text(own_text, found.op, found.args, () if found.op == "call" else found.targets)
        self.known[hides_types][text] = found, syntax
        return found, syntax

    def check(self, function: Function) -> None:
        labels = {block.name for block in function.blocks}
        code = [instruction for block in function.blocks for instruction in block.instructions]
        values = [*function.params, *[i.dest for i in code if i.dest]]
        check_unique([*values, *(b.name for b in function.blocks)], "the name", self.file, function.line)
        defined = set(values)
        if not function.blocks:
            self.fail("this function has no block", function.line)
        if unfinished := next((block for block in function.blocks if not block.terminator), None):
            self.fail(f"block {unfinished.name} does not end with a terminator", unfinished.line)
        for instruction in code:
            if not defined.issuperset(instruction.uses):
                self.fail(f"%{min(set(instruction.uses) - defined)} is not defined", instruction.line)
            if instruction.targets and not labels.issuperset(instruction.targets):
                raise missing_label(min(set(instruction.targets) - labels), labels, self.file, instruction.line)
        if function.predecessors[function.blocks[0].name]:
            self.fail("LLVM allows no jump to the entry block", function.blocks[0].line)
        check_phis(function)
