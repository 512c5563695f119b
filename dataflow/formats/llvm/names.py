"""The names of values and blocks in the text of LLVM IR."""

import re
from collections.abc import Mapping, Sequence

from attrs import frozen

from dataflow.ir import Instruction, Operand
from dataflow.ir.spelling import operand_text

STRING = r'"[^"\n]*"'
NAME = rf"[-\w$.]+|{STRING}"
# The block of a `blockaddress` may be another function's, and a `%` in a string is no name.
_MENTION = re.compile(rf"(%(?:{NAME})|blockaddress\(@(?:{NAME}), *%(?:{NAME})\)|{STRING})")
_CROWDED = re.compile(r"%(?<=\w%)")  # `i32%x` must not become `i325`
_PLAIN = re.compile(r'[0-9]+|[-a-zA-Z$._][-\w$.]*|".*"', re.ASCII)


def unquoted(name: str) -> str:
    """`%"x"` is `%x`; but `%"7"` is not `%7`, and keeps its quotes."""
    return name[1:-1] if name[0] == '"' and name[1:-1].strip("0123456789") else name


def names_in(text: str) -> list[str]:
    """The values, blocks and types that the text names with a `%`."""
    return [unquoted(found[1:]) for found in _MENTION.findall(text) if found[0] == "%"]


def value_text(operand: Operand) -> str:
    if not isinstance(operand, str):
        return operand_text(operand)
    return f"%{operand}" if _PLAIN.fullmatch(operand) else f'%"{operand}"'


def with_values(text: str, spellings: Mapping[str, str]) -> str:
    """The text with each key, such as `%7`, spelled anew."""
    parts = _MENTION.split(text)
    mentions = parts[1::2]
    parts[1::2] = map(spellings.get, mentions, mentions)
    return "".join(parts)


def respelled(text: str, old: Sequence[Operand], new: Sequence[Operand]) -> str:
    """The text of an instruction with new operands; empty unless each old name has one replacement."""
    if len(old) != len(new):
        return ""
    chosen: dict[Operand, Operand] = {}
    spellings = {}
    gap = " " if _CROWDED.search(text) else ""
    for before, after in zip(old, new):
        if chosen.setdefault(before, after) != after:
            return ""
        if before != after:
            if not isinstance(before, str):
                return ""
            spellings[f"%{before}"] = gap + value_text(after)
            if not before.isdigit():
                spellings[f'%"{before}"'] = spellings[f"%{before}"]
    return with_values(text, spellings) if spellings else text


@frozen
class Text:
    """The `Syntax` of an instruction: its text after any `=`, and the operands and targets that this names."""

    text: str
    op: str
    args: tuple[Operand, ...]
    targets: tuple[str, ...]

    def operation(self, instruction: Instruction) -> str:
        if instruction.op != self.op:
            return ""
        if instruction.args == self.args and instruction.targets == self.targets:
            return self.text
        return respelled(self.text, self.args + self.targets, instruction.args + instruction.targets)

    def statement(self, instruction: Instruction) -> str:
        text = self.operation(instruction)
        return f"{value_text(instruction.dest)} = {text}" if text and instruction.dest else text
