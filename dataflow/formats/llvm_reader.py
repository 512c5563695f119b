"""Read the text of LLVM IR, as clang 14 to 19 print it. Only the flow of values is modeled."""

import re
from collections.abc import Iterator
from typing import NoReturn

from attrs import define, field

from dataflow.errors import InputError
from dataflow.formats.blocks import check_phis, check_unique, missing_label
from dataflow.ir import UNDEF, Block, Const, Function, Instruction, Operand, Program, Symbol
from dataflow.ir.llvm_names import LOCAL, NAME, unquoted
from dataflow.ir.operations import EXITS, wrap
from dataflow.text import lines

LABEL = re.compile(rf"\s*({NAME}):")
_HEAD = re.compile(rf"\s*(?:%({NAME})\s*=\s*)?((?:(?:must|no)?tail\s+)?([a-z_]\w*)\s*(.*))", re.DOTALL)
_TYPE = re.compile(rf"\s*%({NAME})\s*=\s*type\b")
_DEFINE = re.compile(rf"\s*define\b[^@]*@({NAME})\s*\(")
_TARGET = re.compile(rf"\blabel\s+%({NAME})")
_CALLEE = re.compile(rf"([@%])({NAME})\(")
_COMMENT = re.compile(r'("[^"]*")|;.*')
_ATTACHMENTS = re.compile(r"(?:,\s*![\w.]+\s+!\w+)+$")
_PUNCTUATION = re.compile(r'"[^"]*"|[][(){}<>,]')
_SIMPLE_TYPE = re.compile(rf"(?:%(?:{NAME})|\w+)")
_TYPE_SUFFIX = re.compile(r"\s*(?:\*|addrspace\(\d+\)|(?=\())")
_FLAGS = re.compile(
    r"(?:(?:volatile|atomic|inalloca|nsw|nuw|exact|disjoint|fast|nnan|ninf|nsz|arcp|contract|afn|reassoc)\s+)*"
)
_TOP_LEVEL = re.compile(
    r"\s*(?:$|[;@%!$^]|(?:declare|attributes|source_filename|target|module|uselistorder\w*)\b)"
)
_SPANS_LINES = re.compile("switch |invoke |landingpad |callbr ")
_CONTINUATION = re.compile(r"\s*(?:to label|unwind label|cleanup\s*$|catch\s|filter\s)")
_ARITHMETIC = {
    "add": "add", "sub": "sub", "mul": "mul", "sdiv": "div", "srem": "mod", "shl": "shl", "ashr": "shr",
    "and": "bitand", "or": "bitor", "xor": "xor",
}  # fmt: skip


@define
class Origin:
    """The text that a program came from, for the writer to edit. Lines count from 1."""

    lines: list[str]
    functions: dict[str, Function] = field(factory=dict)
    last_lines: dict[int, int] = field(factory=dict)  # of each function and instruction, by its first


def is_debug_record(line: str) -> bool:
    return "dbg" in line and (line.lstrip().startswith("#dbg_") or "call void @llvm.dbg." in line)


def read(text: str, file: str) -> Program:
    origin = Origin(lines(text))
    _Reader(origin, file).read()
    if not origin.functions:
        raise InputError("it defines no function", file, 1)
    return Program(tuple(origin.functions.values()), "llvm", file=file, origin=origin)


def _closing(text: str, start: int) -> int:
    """The position after the bracket that closes the one at `start`."""
    depth = 0
    for found in _PUNCTUATION.finditer(text, start):
        depth += (found[0] in "[({<") - (found[0] in "])}>")
        if depth == 0:
            return found.end()
    raise ValueError("unbalanced brackets")


def _split(text: str) -> list[str]:
    """Cut at the commas outside brackets."""
    parts, depth, start = [], 0, 0
    for found in _PUNCTUATION.finditer(text):
        sign = found[0]
        if sign != ",":
            depth += (sign in "[({<") - (sign in "])}>")
        elif depth == 0:
            parts.append(text[start : found.start()].strip())
            start = found.end()
    return [*parts, text[start:].strip()]


def _typed(text: str) -> tuple[str, str]:
    """The type that the text starts with, and the rest."""
    simple = _SIMPLE_TYPE.match(text)
    end = simple.end() if simple else _closing(text, 0)
    while suffix := _TYPE_SUFFIX.match(text, end):
        end = suffix.end() if suffix[0].strip() else _closing(text, suffix.end())
    return text[:end], text[end:].strip()


def _value(text: str) -> Operand:
    if text[0] == "%":
        found = LOCAL.match(text)
        if not found:
            raise ValueError(text)
        return unquoted(found[1])
    if text.lstrip("-").isdigit() and wrap(int(text)) == int(text):
        return Const(int(text))
    return UNDEF if text == "undef" else Const(Symbol(text))


class _Reader:
    def __init__(self, origin: Origin, file: str) -> None:
        self.origin, self.file, self.line = origin, file, 0
        self.types = {
            unquoted(found[1]) for line in origin.lines if "type" in line and (found := _TYPE.match(line))
        }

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

    def statements(self, start: int) -> Iterator[tuple[int, str]]:
        """The labels and instructions up to the closing brace, each on one line and without comments."""
        source = self.origin.lines
        while self.line < len(source):
            text = self.code_on(self.line)
            self.line = first = self.line + 1
            if text == "}":
                self.origin.last_lines[start] = first
                return
            if not text or is_debug_record(text) or (text == "{" and first == start + 1):
                continue
            if _SPANS_LINES.search(text):
                parts, cases_open = [text], text.startswith("switch") and "]" not in text
                while self.line < len(source) and (cases_open or _CONTINUATION.match(source[self.line])):
                    parts.append(self.code_on(self.line))
                    cases_open &= "]" not in parts[-1]
                    self.line += 1
                self.origin.last_lines[first] = self.line
                text = " ".join(parts)
            yield first, text
        self.fail("this function has no closing `}` on a line of its own", start)

    def code_on(self, index: int) -> str:
        text = self.origin.lines[index]
        return (_COMMENT.sub(r"\1", text) if ";" in text else text).strip()

    def function(self, header: re.Match[str]) -> Function:
        start, text = self.line, header.string
        params: list[str] = []
        unnamed = 0
        for part in _split(text[header.end() : _closing(text, header.end() - 1) - 1]):
            if part not in ("", "..."):
                named = re.search(rf"\s%({NAME})$", part)
                params.append(unquoted(named[1]) if named else str(unnamed))
                unnamed += params[-1].isdigit()
        groups: list[tuple[str, int, list[Instruction]]] = []
        for line, statement in self.statements(start):
            if ":" in statement and (label := LABEL.match(statement)):
                groups.append((unquoted(label[1]), line, []))
                if statement[label.end() :]:
                    self.fail("put the label on a line of its own, as `opt -S` does")
                continue
            if not groups:
                groups.append((str(unnamed), line, []))
            elif groups[-1][2] and groups[-1][2][-1].ends_block:
                self.fail("the block after a terminator needs a label")
            groups[-1][2].extend(self.instructions(statement, line))
        blocks = tuple(Block(name, tuple(code), (), line) for name, line, code in groups)
        function = Function(
            unquoted(header[1]), blocks, tuple(params), language="llvm", file=self.file, line=start
        )
        self.check(function)
        return function

    def check(self, function: Function) -> None:
        labels = {block.name for block in function.blocks}
        values = [*function.params, *[i.dest for i in function.instructions() if i.dest]]
        check_unique([*values, *(b.name for b in function.blocks)], "the name", self.file, function.line)
        defined = set(values)
        if both := defined & self.types:
            self.fail(f"%{min(both)} names both a type and a value; rename one", function.line)
        if not function.blocks:
            self.fail("this function has no block", function.line)
        for block in function.blocks:
            if not block.terminator:
                self.fail(f"block {block.name} does not end with a terminator", block.line)
            for instruction in block.instructions:
                if not defined.issuperset(instruction.uses):
                    self.fail(f"%{min(set(instruction.uses) - defined)} is not defined", instruction.line)
                if not labels.issuperset(instruction.targets):
                    raise missing_label(
                        min(set(instruction.targets) - labels), labels, self.file, instruction.line
                    )
        check_phis(function)

    def values(self, text: str) -> tuple[Operand, ...]:
        names = [unquoted(name) for name in LOCAL.findall(text) if name]
        return tuple([name for name in names if name not in self.types])

    def instructions(self, text: str, line: int) -> list[Instruction]:
        head = _HEAD.match(_ATTACHMENTS.sub("", text) if "!" in text else text)
        if not head:
            self.fail(f"expected an instruction, found {text[:40]!r}")
        dest, spelling, op, rest = head.groups()
        dest = dest and unquoted(dest)
        type, callee = None, ""
        targets: tuple[str, ...] = ()
        args: tuple[Operand, ...]
        if op in ("load", "store", "alloca", "phi") or op in _ARITHMETIC:
            op, type, args, targets = self.typed_operands(op, rest)
        else:
            if "label" in rest:
                targets = tuple(unquoted(name) for name in _TARGET.findall(rest))
                rest = _TARGET.sub("", rest)
            args = self.values(rest)
            if op in ("call", "invoke", "callbr"):
                found = _CALLEE.search(rest)
                callee = unquoted(found[2]) if found and found[1] == "@" else "<indirect>"
                if op != "call":  # the call, and then a jump to wherever it comes back
                    call = Instruction("call", dest, args, (), callee, None, None, line, spelling)
                    return [call, Instruction("jmp", targets=targets, line=line)]
            elif op == "br":
                op = "br" if args and len(targets) == 2 else "jmp"
            elif op in ("id", "const", "addr", "jmp", "nop", "clobber", "exit") or (op in EXITS and targets):
                self.fail(f"{op} is not an instruction of LLVM")
        return [Instruction(op, dest, args, targets, callee, type, None, line, spelling)]

    def typed_operands(self, op: str, rest: str) -> tuple[str, str, tuple[Operand, ...], tuple[str, ...]]:
        flags = _FLAGS.match(rest)
        parts = _split(rest[flags.end() if flags else 0 :])
        type, first = _typed(parts[0])
        if op == "phi":
            pairs = [_split(pair[1:-1]) for pair in (first, *parts[1:])]
            edges = {str(_value(source)): _value(value) for value, source in pairs}
            return op, type, tuple(edges.values()), tuple(edges)
        if op in _ARITHMETIC:
            return _ARITHMETIC[op], type, (_value(first), _value(parts[1])), ()
        if op == "alloca":
            return op, type, self.values(rest), ()
        pointer = _value(_typed(parts[1])[1])
        return op, type, (pointer,) if op == "load" else (pointer, _value(first)), ()
