"""The names of values and blocks in the text of LLVM IR."""

import re
from collections.abc import Mapping, Sequence

from attrs import define

from dataflow.ir import UNDEF, Instruction, Operand
from dataflow.ir.spelling import operand_text

STRING = r'"[^"\n]*"'
NAME = rf"[-\w$.]+|{STRING}"
TYPE_WORD = (
    r"(?:i\d+|ptr|void|label|float|double|half|bfloat|fp128|x86_(?:fp80|mmx|amx)|ppc_fp128|token|metadata|target)"
    r"(?![-\w$.])"
)
HIDDEN = "\0"  # in place of the `%` of a type that has the name of a value
# The block of a `blockaddress` may be another function's, and a `%` in a string is no name.
_MENTION = re.compile(rf"(%(?:{NAME})|blockaddress\s*\(\s*@(?:{NAME})\s*,\s*%(?:{NAME})\s*\)|{STRING})")
_PLAIN_MENTION = re.compile(r"(%[-\w$.]+)")  # much quicker, and enough for most text
_PLAIN_NAME = re.compile(r"%([-\w$.]+)")
CROWDED = re.compile(r"%(?<=\w%)")  # `i32%x` must not become `i325`
_PLAIN = re.compile(r'[0-9]+|[-a-zA-Z$._][-\w$.]*|".*"', re.ASCII)
_ESCAPE = re.compile(r"\\(\\|[0-9a-fA-F]{2})")
_BUNDLE = re.compile(rf'{STRING}(\s*\((?:[^()"]|{STRING}|\([^()]*\))*\))')


def unquoted(name: str) -> str:
    """`%"x"` and `%"\\78"` are `%x`; but `%"7"` is not `%7`, and keeps its quotes."""
    if name[0] != '"':
        return name
    inside = _ESCAPE.sub(_as_llvm_prints_it, name[1:-1])
    return inside if inside.strip("0123456789") else f'"{inside}"'


def _as_llvm_prints_it(escape: re.Match[str]) -> str:
    character = "\\" if escape[1] == "\\" else chr(int(escape[1], 16))
    if character == "\\":
        return "\\\\"
    return character if " " <= character <= "~" and character != '"' else f"\\{ord(character):02X}"


def _is_plain(text: str) -> bool:
    return '"' not in text and "blockaddress" not in text


def names_in(text: str) -> list[str]:
    """The values, blocks and types that the text names with a `%`."""
    if _is_plain(text):
        return _PLAIN_NAME.findall(text)
    return [unquoted(found[1:]) for found in _MENTION.findall(text) if found[0] == "%"]


def value_text(operand: Operand) -> str:
    if not isinstance(operand, str):
        return operand_text(operand)
    return f"%{operand}" if _PLAIN.fullmatch(operand) else f'%"{operand}"'


def with_values(text: str, spellings: Mapping[str, str]) -> str:
    """The text with each key spelled anew. A key is `%` and an unquoted name."""
    parts = (_PLAIN_MENTION if _is_plain(text) else _MENTION).split(text)
    mentions = parts[1::2]
    keys = [f"%{unquoted(m[1:])}" if m.startswith('%"') else m for m in mentions] if '%"' in text else mentions
    parts[1::2] = map(spellings.get, keys, mentions)
    return "".join(parts)


def respelled(text: str, old: Sequence[Operand], new: Sequence[Operand], droppable: bool = False) -> str:
    """The text of an instruction with new operands; empty unless each old name has one replacement."""
    if len(old) != len(new):
        return ""
    chosen: dict[Operand, Operand] = {}
    spellings = {}
    gap = " " if CROWDED.search(text) else ""
    for before, after in zip(old, new):
        if chosen.setdefault(before, after) != after:
            return ""
        if before != after:
            if not isinstance(before, str):
                return ""
            spellings[f"%{before}"] = gap + value_text(after)
    if droppable:  # an assumption such as `"nonnull"(ptr undef)` would be false, so it is withdrawn
        lost = {before for before, after in chosen.items() if after == UNDEF}
        text = _BUNDLE.sub(lambda b: b[0] if lost.isdisjoint(names_in(b[1])) else f'"ignore"{b[1]}', text)
    return with_values(text, spellings) if spellings else text


@define(eq=False)
class Text:
    """The `Syntax` of an instruction: its text after any `=`, and the operands and targets that this names."""

    text: str
    op: str
    args: tuple[Operand, ...]
    targets: tuple[str, ...]

    def operation(self, instruction: Instruction) -> str:
        if instruction.op != self.op:
            return ""
        old, new = self.args + self.targets, instruction.args + instruction.targets
        text = self.text if old == new else respelled(self.text, old, new, instruction.opcode.droppable)
        return text.replace(HIDDEN, "%")

    def statement(self, instruction: Instruction) -> str:
        text = self.operation(instruction)
        return f"{value_text(instruction.dest)} = {text}" if text and instruction.dest else text
