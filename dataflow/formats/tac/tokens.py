"""The tokens of one line of three-address code, with a cursor over them."""

import json
import re
import unicodedata
from typing import NoReturn

from dataflow.errors import InputError
from dataflow.ir.spelling import KEYWORDS, is_letter

_PASTED = {
    "←": ":=", "⟵": ":=", "≔": ":=", "<>": "!=", "≠": "!=", "≤": "<=", "⩽": "<=", "≥": ">=", "⩾": ">=",
    "–": "-", "−": "-", "‐": "-", "‑": "-", "—": "-", "∗": "*", "×": "*", "·": "*", "⋅": "*", "÷": "/",
    "∧": "&&", "∨": "||", "¬": "!",
}  # fmt: skip
_FOREIGN = rf"[^\x00-\x7f\s{''.join(sign for sign in _PASTED if len(sign) == 1)}]"
NUMBER = re.compile(r"0[xX][0-9a-fA-F]+|[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_TOKEN = re.compile(
    rf"""(?:[A-Za-z_$]|{_FOREIGN})(?:[A-Za-z0-9_$']+|\.(?=\w)|{_FOREIGN})*+
    | (?:{NUMBER.pattern})\w*
    | \#.* | //.* | `(?:[^`\\]|\\.)*+`? | "(?:[^"\\]|\\.)*+"?
    | <<= | >>= | [-+*/%&|^:=!<>]= | <- | <> | << | >> | && | \|\| | \*\* | \+\+ | -- | \S""",
    re.VERBOSE,
)
END = ""


def is_number(token: str) -> bool:
    return "0" <= token[:1] <= "9"


def is_name(token: str) -> bool:
    first = token[:1]
    return first.isalpha() or first in ("_", "$") or first > "\x7f" or (first == "`" and len(token) > 2)


class Tokens:
    def __init__(self, text: str, file: str, line: int) -> None:
        self.file, self.line, self.at = file, line, 0
        plain = text.isascii()
        self.items: list[str] = _TOKEN.findall(text if plain else unicodedata.normalize("NFC", text))
        if self.items and self.items[-1].startswith(("#", "//")):
            self.items.pop()
        if not plain or "<>" in text:
            self.items = [self._ordinary(token) for token in self.items]
        self.items += [END] * 6  # room to look ahead

    def _ordinary(self, token: str) -> str:
        token = _PASTED.get(token, token)
        for character in token if token[0] not in '`"' else "":
            if character > "\x7f" and not is_letter(character):
                name = unicodedata.name(character, "unnamed").lower()
                self.fail(f"unexpected character U+{ord(character):04X} ({name}); retype it in ASCII")
        return token

    def fail(self, message: str) -> NoReturn:
        raise InputError(message, self.file, self.line)

    def expected(self, what: str) -> NoReturn:
        found = repr(self.peek()[:40]) if self.peek() else "the end of the line"
        self.fail(f"expected {what}, found {found}")

    def peek(self, ahead: int = 0) -> str:
        return self.items[self.at + ahead]

    def next(self) -> str:
        self.at += 1
        return self.items[self.at - 1]

    def take(self, *words: str) -> bool:
        """Step past the next token if it is one of these signs or keywords."""
        found = self.items[self.at].lower() in words
        self.at += found
        return found

    def need(self, word: str) -> None:
        if not self.take(word):
            self.expected(repr(word))

    def ended(self) -> bool:
        return self.items[self.at] in (END, ";", "}")

    def quoted(self) -> str:
        token = self.next()
        if len(token) < 2 or token[-1] != token[0]:
            self.fail(f"{token[:40]} has no closing {token[0]}")
        try:
            return str(json.loads(f'"{token[1:-1]}"', strict=False).encode().decode())
        except ValueError:
            self.fail(rf"cannot read {token[:40]}; inside it, write \" for a quote and \\ for a backslash")

    def name(self, what: str) -> str:
        if not is_name(self.peek()):
            self.expected(what)
        return self.quoted() if self.peek()[0] == "`" else self.next()

    def variable(self) -> str:
        token = self.items[self.at]
        if token.lower() in KEYWORDS:
            self.fail(f"expected a variable, found the keyword {token!r}; as a name, write it `{token}`")
        if "." in token and token[0] != "`" and re.search(r"\.\D", token):
            self.fail(f"fields such as {token!r} are not supported; if it is one name, write it `{token}`")
        return self.name("a variable")

    def label(self) -> str:
        """The target of a jump: `L1`, `.L1`, `7` or `(7)`."""
        bracketed = self.take("(")
        self.take(".")
        if is_number(self.peek()) and not self.peek().isdigit():
            self.fail(f"{self.peek()[:40]!r} is neither a name nor a label; after a line's number, leave a space")
        label = self.next() if self.peek().isascii() and self.peek().isdigit() else self.name("a label")
        if bracketed:
            self.need(")")
        return label
