"""The part of C's library that a program may call when it is run here."""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any

from dataflow.formats.c.memory import Action, Memory
from dataflow.ir.integers import Width, single
from dataflow.ir.operations import Trap
from dataflow.ir.world import Halt

_CONVERSION = re.compile(rb"%([-+ #0]*)(\*|\d{0,4})(?:\.(\*|\d{0,4}))?(hh|h|ll|l|z|j|t)?(.?)", re.DOTALL)
_BITS = {None: 32, b"hh": 8, b"h": 16}
_MATH = ("sqrt", "pow", "fabs", "floor", "ceil", "fmod", "exp", "log", "sin", "cos", "ldexp")


def _order(a: bytes, b: bytes) -> int:
    return (a > b) - (a < b)


def _mathematical(name: str) -> Action:
    def compute(*operands: float) -> float:
        try:
            return float(getattr(math, name)(*operands))
        except (ValueError, OverflowError):
            raise Trap(f"{name} has no finite result here") from None

    return compute


class Library:
    def __init__(self, memory: Memory, words: Iterator[object], write: Callable[[str], None]) -> None:
        self.memory, self.words, self.write = memory, words, write
        self.unfinished = b""  # the line that is being printed
        self.heap: set[int] = set()
        self.status: int | None = None  # what `exit` was given
        string, read = memory.string, memory.read
        self.functions: dict[str, Action] = {
            "printf": lambda format, *values: self._print(self._formatted(string(format), iter(values))),
            "puts": lambda text: self._print(string(text) + b"\n"),
            "putchar": lambda code: self._print(bytes([code & 255])) and code & 255,
            "scanf": self._scan,
            "malloc": self._malloc,
            "calloc": lambda count, size: self._malloc(count * size),
            "realloc": self._realloc,
            "free": self._free,
            "memset": lambda to, byte, size: self._put(to, bytes([byte & 255]) * len(read(to, size))),
            "memcpy": lambda to, source, size: self._put(to, read(source, size) if size else b""),
            "memmove": lambda to, source, size: self._put(to, read(source, size) if size else b""),
            "memcmp": lambda a, b, size: _order(read(a, size), read(b, size)),
            "strlen": lambda text: len(string(text)),
            "strcpy": lambda to, source: self._put(to, string(source) + b"\0"),
            "strcmp": lambda a, b: _order(string(a), string(b)),
            "strncmp": lambda a, b, size: _order(string(a, size), string(b, size)),
            "atoi": lambda text: int(found[0]) if (found := re.match(rb"\s*[-+]?\d{1,18}", string(text))) else 0,
            "abs": abs,
            "labs": abs,
            "exit": self._exit,
            "abort": lambda: _fail("the program aborted"),
            "__assert_fail": lambda test, *_: _fail(f"the assertion {string(test).decode(errors='replace')} failed"),
            **{name: _mathematical(name) for name in _MATH},
            **{f"{name}f": lambda *xs, name=name: single(_mathematical(name)(*xs)) for name in _MATH},
        }

    def _print(self, data: bytes) -> int:
        *lines, self.unfinished = (self.unfinished + data).split(b"\n")
        for line in lines:
            self.write(line.decode(errors="replace"))
        return len(data)

    def flush(self) -> None:
        if self.unfinished:
            self._print(b"\n")

    def _formatted(self, format: bytes, values: Iterator[Any]) -> bytes:
        def take() -> Any:
            return next(values, None)

        def convert(found: re.Match[bytes]) -> bytes:
            flags, wide, precision, length, kind = found.groups()
            if kind == b"%":
                return kind
            wide, precision = (b"%d" % take() if part == b"*" else part for part in (wide, precision))
            plain, value = b"%" + flags + wide + (b"" if precision is None else b"." + precision), take()
            if not kind or kind not in b"diuxXocsfFeEgG" or (b"#" in flags and kind == b"o"):
                raise Trap(f"printf's {found[0].decode(errors='replace')} is not supported here")
            if kind == b"s":
                value = self.memory.string(value, None if precision is None else int(precision or 0))
            elif kind in b"diuxXoc":
                value = Width(8 if kind == b"c" else _BITS.get(length, 64), kind in b"di").number(value)
            return bytes((plain + kind) % value)

        return _CONVERSION.sub(convert, format)

    def _scan(self, format: int, *places: int) -> int:
        """Whole numbers only."""
        text = self.memory.string(format)
        if not re.fullmatch(rb"(\s*%(hh|h|ll|l)?[du])*\s*", text):
            raise Trap("scanf reads only whole numbers here, as with %d")
        for count, (found, place) in enumerate(zip(_CONVERSION.finditer(text), places)):
            word = next(self.words, None)
            if word is None or not re.fullmatch(r"[-+]?[0-9]{1,20}", str(word)):
                return count or (-1 if word is None else 0)
            self.memory.store(f"i{_BITS.get(found[4], 64)}", place, int(str(word)))
        return len(places)

    def _put(self, address: int, data: bytes) -> int:
        if data:
            self.memory.write(address, data)
        return address

    def _malloc(self, size: int) -> int:
        self.heap.add(address := self.memory.allocate(size))
        return address

    def _free(self, address: int) -> bytes:
        if not address:
            return b""
        if address not in self.heap:
            raise Trap("this is not the start of a live allocation")
        self.heap.remove(address)
        return bytes(self.memory.release(address))

    def _realloc(self, address: int, size: int) -> int:
        return self._put(self._malloc(size), self._free(address)[:size])

    def _exit(self, status: int) -> None:
        self.status = status
        raise Halt


def _fail(why: str) -> None:
    raise Trap(why)
