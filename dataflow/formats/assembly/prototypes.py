"""C prototypes, and so which registers a function reads and returns. They come from the user and from the C library.

Only declarations of functions and typedefs are read. A function that takes or returns a structure by value, or a type
that is not known, has no prototype here: then nothing is assumed of it.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from dataflow.errors import InputError
from dataflow.formats.assembly import c_library
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.text import lines


class CType(NamedTuple):
    bits: int  # 0 for a word
    is_float: bool = False


class Declaration(NamedTuple):
    results: tuple[CType, ...]  # none for `void`
    parameters: tuple[CType, ...]
    is_variadic: bool  # so is `f()`, which says nothing of its parameters


class Prototype(NamedTuple):
    """Registers, each with the bits that count."""

    arguments: Mapping[str, int]
    results: Mapping[str, int]
    is_variadic: bool
    uses_stack: bool
    extended: frozenset[str]  # the arguments that come as 32-bit values, extended by the caller
    returns_extended: bool
    is_certain: bool  # if not, the name is one that a course's own runtime may use for something else


_WORD, _INT, _LONG_LONG = CType(0), CType(32), CType(64)
_TYPES = {
    **dict.fromkeys(("char", "short", "int", "signed", "unsigned", "_Bool", "bool", "wchar_t"), _INT),
    **{f"{sign}int{bits}_t": CType(max(bits, 32)) for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **dict.fromkeys(("long", "size_t", "ssize_t", "ptrdiff_t", "intptr_t", "uintptr_t"), _WORD),
    "float": CType(32, is_float=True),
    "double": CType(64, is_float=True),
}
_QUALIFIERS = {"const", "volatile", "restrict", "__restrict", "extern", "static", "inline", "register", "_Noreturn"}
_NOT_DECLARATIONS = re.compile(
    r'/\*(?s:.*?)\*/|//.*|^[ \t]*#(?:.*\\\n)*.*|extern\s*"C"\s*\{|__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)', re.M
)
_POINTER_TO_FUNCTION = re.compile(r"\(\s*\*\s*(\w*)\s*\)\s*\([^()]*\)")
_FUNCTION = re.compile(r"(?P<result>[\w\s*]*[\s*])(?P<name>[\w$.]+)\s*\((?P<parameters>[^()]*)\)")


@lru_cache(maxsize=16)
def parse_declarations(text: str, file: str = "") -> dict[str, Declaration]:
    types: dict[str, CType | None] = dict(_TYPES)
    for name in re.findall(r"(?m)^[ \t]*#\s*define\s+(\w+)", text):  # as in `#define int long long`
        if name in ("char", "short", "int", "long", "float", "double", "void"):
            raise InputError(f"a macro changes what `{name}` means; give the file as `cpp -P` prints it", file)
    found = {}
    for line, statement in _statements(text):
        statement = _POINTER_TO_FUNCTION.sub(r"*\1", statement)
        if statement.startswith("typedef"):
            if "(" not in statement:
                types[re.findall(r"\w+", re.sub(r"\[.*", "", statement))[-1]] = _type_of(statement[7:], types)
        elif function := _FUNCTION.fullmatch(statement):
            if declaration := _declaration(function["result"], function["parameters"], types):
                found[function["name"]] = declaration
        elif "(" in statement and "=" not in statement:
            message = f"`{statement}` is no prototype; write one such as `long f(int n, char *p);`"
            raise InputError(message, file, line)
    return found


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Each with its line, and without what stands in braces. So the definition of a function gives its prototype."""
    text = _NOT_DECLARATIONS.sub(lambda found: " " + "\n" * found[0].count("\n"), "\n".join(lines(text)))
    line, start, depth, words = 1, 0, 0, ""
    for piece in re.findall(r"[{};\n]|[^{};\n]+", text + ";"):
        ends = not depth and (piece == ";" or (piece == "{" and words.rstrip().endswith(")")))
        if ends:
            yield start, " ".join(words.split())
            start, words = 0, ""
        elif not depth and piece not in "{}":
            start, words = start or (line if piece.strip() else 0), words + piece
        depth = max(0, depth + (piece == "{") - (piece == "}"))
        line += piece == "\n"


def _declaration(result: str, parameters: str, types: Mapping[str, CType | None]) -> Declaration | None:
    listed = [each.strip() for each in parameters.split(",")]
    returned = [] if _words(result) == ["void"] and "*" not in result else [_type_of(result, types)]
    taken = [_type_of(each, types) for each in listed if each not in ("void", "...", "")]
    if None in returned or None in taken:
        return None
    return Declaration(tuple(filter(None, returned)), tuple(filter(None, taken)), listed[-1] in ("...", ""))


def _words(text: str) -> list[str]:
    return [word for word in re.findall(r"\w+", text) if word not in _QUALIFIERS]


def _type_of(text: str, types: Mapping[str, CType | None]) -> CType | None:
    words = _words(text)
    if "*" in text or "[" in text:
        return _WORD
    if not words or {"long", "double"} <= set(words) or {"__int128", "_Complex", "complex"} & set(words):
        return None
    if "long" in words:
        return _LONG_LONG if words.count("long") > 1 else _WORD
    return _INT if words[0] == "enum" else types.get(words[0])


class Prototypes:
    def __init__(self, machine: AssemblyMachine) -> None:
        self.machine = machine
        self.stated = parse_declarations(machine.compiler.signatures)

    def of(self, name: str, in_file: bool = False) -> Prototype | None:
        """A function of the file itself is not the library's, whatever its name."""
        tables = [(self.stated, True)]
        if not in_file:
            tables += [(parse_declarations(c_library.ISO), True), (parse_declarations(c_library.OTHERS), False)]
        elif name == "main":
            tables += [(parse_declarations(c_library.MAIN), False)]
        for declarations, is_certain in tables:
            if name in declarations:
                declaration = declarations[name]
                if self._may_be_soft(declaration, is_stated=declarations is self.stated):
                    return None
                return self._in_registers(declaration, is_certain)
        return None

    def _may_be_soft(self, declaration: Declaration, is_stated: bool) -> bool:
        """RISC-V and MIPS also have conventions that pass floats in integer registers."""
        has_floats = any(each.is_float for each in (*declaration.results, *declaration.parameters))
        return has_floats and self.machine.sign_extends and not (is_stated and self.machine.names_floats)

    def _in_registers(self, declaration: Declaration, is_certain: bool) -> Prototype | None:
        """The nth value of a class goes in that class's nth register. Where that may not hold, there is no answer."""
        machine, integers = self.machine, self.machine.integers
        floats = next(iter(machine.floats), None)

        def placed(values: tuple[CType, ...], role: str) -> dict[str, CType] | None:
            in_floats = [each for each in values if each.is_float]
            if any(each.bits > machine.word for each in values if not each.is_float):
                return None
            if in_floats and (floats is None or len(getattr(floats, role)) < len(in_floats)):
                return None
            # MIPS has fewer registers for floats than for integers, and counts both kinds together.
            if in_floats and floats and role == "arguments" and len(floats.arguments) < len(integers.arguments):
                return None
            found = dict(zip(getattr(integers, role), (each for each in values if not each.is_float)))
            return found | dict(zip(getattr(floats, role), in_floats) if floats else ())

        def bits(value: CType) -> int:
            """A machine that extends signs has the caller do so, and then the whole register may be read."""
            return value.bits if value.is_float or (value.bits and not machine.sign_extends) else machine.word

        def is_extended(value: CType) -> bool:
            return machine.sign_extends and value == _INT and machine.word > value.bits

        arguments, results = placed(declaration.parameters, "arguments"), placed(declaration.results, "results")
        if arguments is None or results is None:
            return None
        return Prototype(
            {register: bits(value) for register, value in arguments.items()},
            {register: bits(value) for register, value in results.items()},
            declaration.is_variadic,
            len(arguments) < len(declaration.parameters),
            frozenset(register for register, value in arguments.items() if is_extended(value)),
            any(map(is_extended, results.values())),
            is_certain,
        )
