"""Read Bril's text form, by way of its JSON form."""

import re
from typing import Any, NoReturn

from attrs import evolve

from dataflow import limits
from dataflow.errors import InputError
from dataflow.formats.bril.reader import SHAPES, from_data
from dataflow.ir import Program
from dataflow.text import lines

ESCAPES = dict(zip("0abtnvfr", "\0\a\b\t\n\v\f\r"))
NAME = re.compile(r"(?:[^\W\d]|%)[\w%.]*")
PORTABLE_NAME = re.compile(NAME.pattern, re.ASCII)  # we read any letter, but Bril's own parser does not
_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_TOKEN = re.compile(rf"[@.]?{NAME.pattern}|#.*|'(?:\\.|.)'|(?>{_NUMBER.pattern})(?![\w.])|[@.]?[\w%.]+|\S")


def read(text: str, file: str) -> Program:
    program = from_data({"functions": _Parser(text, file).functions()}, file)
    found = re.search(r"#[ \t]*ARGS:([^\r\n]*)", text)
    return evolve(program, arguments=tuple(found[1].split())) if found else program


class _Parser:
    def __init__(self, text: str, file: str) -> None:
        self.file = file
        self.tokens: list[tuple[str, int]] = [
            (token, number)
            for number, line in enumerate(lines(text), 1)
            for token in _TOKEN.findall(line)
            if token[0] != "#"
        ]
        self.tokens.append(("", self.tokens[-1][1] if self.tokens else 1))
        self.tokens.reverse()

    @property
    def token(self) -> str:
        return self.tokens[-1][0]

    @property
    def line(self) -> int:
        return self.tokens[-1][1]

    def expected(self, what: str) -> NoReturn:
        found = repr(self.token[:40]) if self.token else "the end of the file"
        raise InputError(f"expected {what}, found {found}", self.file, self.line)

    def take(self, sign: str) -> bool:
        return self.token == sign and bool(self.tokens.pop())

    def need(self, sign: str) -> None:
        if not self.take(sign):
            self.expected(repr(sign))

    def name(self, what: str, sigil: str = "") -> str:
        if not (self.token[:1] == sigil and self.token[1:] if sigil else NAME.match(self.token)):
            self.expected(what)
        return self.tokens.pop()[0][len(sigil) :]

    def functions(self) -> list[dict[str, Any]]:
        found = []
        while self.token:
            if self.token in ("from", "struct"):
                extension = "import" if self.token == "from" else "struct"
                raise InputError(f"Bril's {extension} extension is not supported", self.file, self.line)
            function: dict[str, Any] = {"pos": {"row": self.line}, "args": [], "instrs": []}
            function["name"] = self.name("a function such as @main", "@")
            if self.take("("):
                while not self.take(")"):
                    name = self.name("a parameter")
                    self.need(":")
                    function["args"].append({"name": name, "type": self.type()})
                    self.take(",")
            if self.take(":"):
                function["type"] = self.type()
            self.need("{")
            while not self.take("}"):
                function["instrs"].append(self.instruction())
            found.append(function)
        return found

    def type(self, depth: int = 0) -> Any:
        limits.enforce(depth, limits.NESTING, "nested types", self.file, self.line)
        name = self.name("a type")
        if not self.take("<"):
            return name
        inner = self.type(depth + 1)
        self.need(">")
        return {name: inner}

    def instruction(self) -> dict[str, Any]:
        item: dict[str, Any] = {"pos": {"row": self.line}}
        if self.token[:1] == ".":
            item["label"] = self.name("a label", ".")
            self.need(":")
            return item
        item["op"] = self.name("an instruction or `}`")
        if self.token in (":", "="):
            item["dest"] = item["op"]
            if self.take(":"):
                item["type"] = self.type()
            self.need("=")
            item["op"] = self.name("an operation")
        if item["op"] == "const":
            item["value"] = self.literal()
        while not self.take(";"):
            sigil = self.token[:1] if self.token[:1] in ("@", ".") else ""
            if self.token in (":", "=", "}", "") or (self.token in SHAPES and self.line > item["pos"]["row"]):
                raise InputError("this instruction has no `;` at its end", self.file, item["pos"]["row"])
            key = {"@": "funcs", ".": "labels", "": "args"}[sigil]
            item.setdefault(key, []).append(self.name("a variable, a label or `;`", sigil))
        return item

    def literal(self) -> Any:
        text = self.token
        limits.enforce(len(text), limits.NUMBER_DIGITS, "digits", self.file, self.line)
        value: Any
        if text in ("true", "false"):
            value = text == "true"
        elif _NUMBER.fullmatch(text):
            value = int(text) if text.lstrip("+-").isdigit() else float(text)
        elif text[:1] == "'" and (len(text) == 3 or text[2:3] in ESCAPES):
            value = text[1] if len(text) == 3 else ESCAPES[text[2]]
        else:
            self.expected("a number, a character, true or false")
        self.tokens.pop()
        return value
