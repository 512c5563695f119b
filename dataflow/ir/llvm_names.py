"""The names of values and blocks in the text of LLVM IR."""

import re
from collections.abc import Mapping, Sequence

from dataflow.ir.operands import Operand
from dataflow.ir.spelling import operand_text

NAME = r'[-\w$.]+|"[^"]*"'
# The block of a `blockaddress` may be another function's, and a `%` in a string is no name.
LOCAL = re.compile(rf'%({NAME})|blockaddress\(@(?:{NAME}), *%(?:{NAME})\)|"[^"]*"')
_PLAIN = re.compile(r'[0-9]+|[-a-zA-Z$._][-\w$.]*|".*"', re.ASCII)


def unquoted(name: str) -> str:
    """`%"x"` is `%x`; but `%"7"` is not `%7`, and keeps its quotes."""
    return name[1:-1] if name[0] == '"' and name[1:-1].strip("0123456789") else name


def value_text(operand: Operand) -> str:
    if not isinstance(operand, str):
        return operand_text(operand)
    return f"%{operand}" if _PLAIN.fullmatch(operand) else f'%"{operand}"'


def with_values(text: str, spellings: Mapping[str, str]) -> str:
    """The text with these names spelled anew."""
    return LOCAL.sub(
        lambda found: spellings.get(unquoted(found[1]), found[0]) if found[1] else found[0], text
    )


def respelled(text: str, old: Sequence[Operand], new: Sequence[Operand]) -> str:
    """The text of an instruction with new operands; empty unless each old name has one replacement."""
    if len(old) != len(new):
        return ""
    spellings: dict[str, str] = {}
    for before, after in zip(old, new):
        if isinstance(before, str):
            spelled = value_text(after)
            if spellings.setdefault(before, spelled) != spelled:
                return ""
        elif before != after:
            return ""
    return text if old == new else with_values(text, spellings)
