"""Read the text of LLVM IR, as clang 14 to 19 print it. Only the flow of values is modeled."""

import re
from collections.abc import Iterator
from typing import NoReturn

from attrs import define, field

from dataflow.errors import InputError
from dataflow.formats.blocks import check_phis, check_unique, missing_label
from dataflow.formats.llvm.instructions import Operation, closing, operation, split
from dataflow.formats.llvm.names import NAME, STRING, Text, unquoted
from dataflow.ir import Block, Function, Instruction, Program
from dataflow.ir.traits import OPAQUE_SSA
from dataflow.text import lines

LABEL = re.compile(rf"\s*({NAME}):")
_RESULT = re.compile(rf"%({NAME})\s*=\s*")
_TYPE = re.compile(rf"\s*%({NAME})\s*=\s*type\b")
_DEFINE = re.compile(rf'\s*define\b(?:[^@"]|{STRING})*+@({NAME})\s*\(')
_PARAMETER = re.compile(rf"\s%({NAME})$")
_COMMENT = re.compile(rf"({STRING})|;.*")
_ATTACHMENT = re.compile(r",\s*![\w.]+\s+!\w+")
_TOP_LEVEL = re.compile(
    rf"\s*(?:$|;|[@!$^]|%(?:{NAME})\s*=\s*type\b"
    r"|(?:declare|attributes|source_filename|target|module|uselistorder\w*)\b)"
)
_SPANS_LINES = re.compile(r"(?:switch|invoke|landingpad|callbr)\s")
_CONTINUATION = re.compile(r"\s*(?:(?:to|unwind)\s+label|cleanup\s*(?:$|[,;])|catch\s|filter\s)")


@define
class Origin:
    """The text that a program came from, for the writer to edit. Lines count from 1."""

    lines: list[str]
    functions: dict[str, Function] = field(factory=dict)
    last_lines: dict[int, int] = field(factory=dict)  # of each function and instruction, by its first


def is_debug_record(line: str) -> bool:
    return "dbg" in line and (line.lstrip().startswith("#dbg_") or "call void @llvm.dbg." in line)


def read(text: str, file: str) -> Program:
    """A module may well define no function."""
    if not text.strip():
        raise InputError("there is no code in it", file, 1)
    origin = Origin(lines(text))
    _Reader(origin, file).read()
    return Program(tuple(origin.functions.values()), "llvm", file=file, origin=origin)


def _without_attachments(text: str) -> str:
    """The instruction less the `, !dbg !7` at its end."""
    end = len(text)
    while (comma := text.rfind(",", 0, end)) >= 0 and _ATTACHMENT.fullmatch(text, comma, end):
        end = comma
    return text[:end]


class _Reader:
    def __init__(self, origin: Origin, file: str) -> None:
        self.origin, self.file, self.line = origin, file, 0
        self.types = {unquoted(found[1]) for line in origin.lines if "type" in line and (found := _TYPE.match(line))}
        self.operations: dict[str, tuple[Operation, Text]] = {}  # by their text, which repeats a great deal

    def fail(self, message: str, line: int = 0) -> NoReturn:
        raise InputError(message, self.file, line or self.line)

    def read(self) -> None:
        while self.line < len(self.origin.lines):
            text = self.origin.lines[self.line]
            self.line += 1
            if header := _DEFINE.match(text):
                try:
                    function = self.function(header)
                except (ValueError, IndexError):
                    self.fail("this is not LLVM IR as clang prints it; `opt -S` checks and tidies a file")
                if function.name in self.origin.functions:
                    self.fail(f"function {function.name!r} is declared twice", function.line)
                self.origin.functions[function.name] = function
            elif not _TOP_LEVEL.match(text):
                self.fail(f"expected a definition or a declaration, found {text.strip()[:40]!r}")

    def next_line(self) -> str:
        """Its code, without any comment."""
        text = self.origin.lines[self.line]
        self.line += 1
        if ";" in text:
            text = _COMMENT.sub(r"\1", text) if '"' in text else text.partition(";")[0]
        return text.strip()

    def statements(self, start: int) -> Iterator[tuple[int, str]]:
        """The labels and instructions up to the closing brace, each on one line."""
        source = self.origin.lines
        self.line = start - 1
        text = self.next_line()
        while not text.endswith("{"):
            if self.line == len(source) or (text := self.next_line()) not in ("", "{"):
                self.fail("the `{` of a function must end its line, as `opt -S` prints it", start)
        while self.line < len(source):
            text, first = self.next_line(), self.line
            if text == "}":
                self.origin.last_lines[start] = first
                return
            if not text or is_debug_record(text) or text.startswith("uselistorder "):
                continue
            if _SPANS_LINES.search(text):
                parts, cases_open = [text], text.startswith("switch") and "]" not in text
                while self.line < len(source) and (cases_open or _CONTINUATION.match(source[self.line])):
                    parts.append(self.next_line())
                    cases_open &= "]" not in re.sub(STRING, "", parts[-1])
                self.origin.last_lines[first] = self.line
                text = " ".join(parts)
            yield first, text
        self.fail("this function has no closing `}` on a line of its own", start)

    def function(self, header: re.Match[str]) -> Function:
        start, text = self.line, header.string
        params: list[str] = []
        unnamed = 0
        for part in split(text[header.end() : closing(text, header.end() - 1) - 1]):
            if part not in ("", "..."):
                named = _PARAMETER.search(part)
                params.append(unquoted(named[1]) if named else str(unnamed))
                unnamed += params[-1].isdigit()
        groups: list[tuple[str, int, list[Instruction]]] = []
        code: list[Instruction] = []
        for line, statement in self.statements(start):
            if ":" in statement and (label := LABEL.match(statement)):
                groups.append((unquoted(label[1]), line, code := []))
                if statement[label.end() :]:
                    self.fail("put the label on a line of its own, as `opt -S` does")
                continue
            if not groups:
                groups.append((str(unnamed), line, code))
            elif code and code[-1].ends_block:
                self.fail("the block after a terminator needs a label")
            code += self.instructions(statement, line)
        blocks = tuple(Block(name, tuple(code), (), line) for name, line, code in groups)
        function = Function(unquoted(header[1]), blocks, tuple(params), (), None, "llvm", self.file, start, OPAQUE_SSA)
        self.check(function)
        return function

    def instructions(self, text: str, line: int) -> list[Instruction]:
        dest = None
        if result := _RESULT.match(text):
            dest, text = unquoted(result[1]), text[result.end() :]
        if "!" in text:
            text = _without_attachments(text)
        if text not in self.operations:
            found = operation(text, self.types)
            own_targets = () if found.op == "call" else found.targets
            self.operations[text] = found, Text(text, found.op, found.args, own_targets)
        (op, args, targets, callee, type), syntax = self.operations[text]
        if op == "call" and targets:  # an `invoke`: the call, and then a jump to wherever it comes back
            call = Instruction(op, dest, args, (), callee, type, None, line, syntax=syntax)
            return [call, Instruction("jmp", targets=targets, line=line)]
        if (op == "store") if dest else op in ("phi", "load", "alloca"):
            self.fail(f"{op} has no result" if dest else f"give the result of this {op} a name")
        return [Instruction(op, dest, args, targets, callee, type, None, line, syntax=syntax)]

    def check(self, function: Function) -> None:
        labels = {block.name for block in function.blocks}
        code = [instruction for block in function.blocks for instruction in block.instructions]
        values = [*function.params, *[i.dest for i in code if i.dest]]
        check_unique([*values, *(b.name for b in function.blocks)], "the name", self.file, function.line)
        defined = set(values)
        if both := defined & self.types:
            self.fail(f"%{min(both)} names both a type and a value; rename one", function.line)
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
