"""Tell a type from a value of the same name, as in `%0 = alloca %0`.

The `%` of each type is hidden, so that whatever finds or renames values passes it by.
"""

import re

from dataflow.formats.llvm.names import HIDDEN, NAME, STRING, TYPE_WORD

_COMMENT = r";.*|/\*(?s:.*?)\*/"
_TOKEN = re.compile(rf"{_COMMENT}|blockaddress\s*\([^)]*\)|[%@!]?(?:{NAME})|{STRING}|\S")
_TYPE_WORD = re.compile(TYPE_WORD)
# Their second operand has no type of its own.
_BINARY = re.compile(r"f?(add|sub|mul)|[usf](div|rem)|shl|[la]shr|and|x?or|[if]cmp")
_RESULT = re.compile(rf"%(?:{NAME})(?:\s|{_COMMENT})*+=")


def with_hidden_types(statement: str) -> str:
    """A `%name` is a value if a type comes before it in the same operand, and otherwise is that type.

    >>> with_hidden_types("%1 = load %1, ptr %0").replace(HIDDEN, "#")
    '%1 = load #1, ptr %0'
    """
    result = _RESULT.match(statement)
    start = result.end() if result else 0
    characters = list(statement)
    op = ""
    has_type = [False]  # for the operand being read, and those whose brackets it is in
    for found in _TOKEN.finditer(statement, start):
        token = found[0]
        if token.startswith((";", "/*")):
            continue
        op = op or token
        outermost = len(has_type) == 1
        incoming = op == "phi" and len(has_type) == 2 and has_type[0]  # within `[ %value, %block ]`
        if token in "([{<":
            has_type.append(False)
        elif token in ")]}>" and not outermost:
            has_type.pop()
            has_type[-1] |= token != ")"
        elif token == ",":
            has_type[-1] = outermost and (op == "phi" or bool(_BINARY.fullmatch(op)))
        elif token in ("to", "catch", "filter"):
            has_type[-1] = False
        elif token in ("within", "from") or (token != "metadata" and _TYPE_WORD.match(token)):
            has_type[-1] = True
        elif token[0] == "%" and not has_type[-1] and not incoming:
            characters[found.start()] = HIDDEN
            has_type[-1] = True
    return "".join(characters)
