"""The memory of a running C program: blocks of bytes. A pointer is a block's number and an offset, in one integer."""

import struct
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from dataflow.ir.integers import width
from dataflow.ir.operations import Trap
from dataflow.ir.runtime import Frame, Missing

BYTES = 2**30  # that may be in use at once
_OFFSET_BITS = 32
_FORMATS = {"f32": "<f", "f64": "<d", "ptr": "<q"}


@cache
def size_of(type: str | None) -> int:
    """No type means a pointer."""
    if type is None or type == "ptr":
        return 8
    return int(type.split()[0]) if type.endswith("bytes") else -(-int(type[1:]) // 8)


def decoded(type: str | None, data: bytes) -> Any:
    """An array or a structure stays bytes."""
    if within := width(type):
        return within.convert(int.from_bytes(data, "little"))
    format = _FORMATS.get(type or "ptr")
    return struct.unpack(format, data)[0] if format else data


class Memory:
    """A fresh block holds zeros."""

    def __init__(self) -> None:
        self.blocks: dict[int, bytearray] = {}
        self._count = self._in_use = 0

    def allocate(self, size: int) -> int:
        if not 0 <= size <= BYTES - self._in_use:
            raise Trap(f"cannot allocate {size} bytes")
        self._count += 1
        self._in_use += size
        self.blocks[self._count] = bytearray(size)
        return self._count << _OFFSET_BITS

    def holding(self, data: bytes) -> int:
        address = self.allocate(len(data))
        self.write(address, data)
        return address

    def release(self, address: int) -> bytearray:
        block = self.blocks.pop(address >> _OFFSET_BITS)
        self._in_use -= len(block)
        return block

    def _find(self, address: int, size: int) -> tuple[bytearray, int]:
        number, offset = divmod(address, 1 << _OFFSET_BITS)
        block = self.blocks.get(number)
        if number == 0:
            raise Trap("the pointer is null")
        if block is None and offset < BYTES and number <= self._count:
            raise Trap("this memory was freed, or its function has returned")
        if block is None or not 0 <= size <= len(block) - offset:
            raise Trap("the access is outside its allocation")
        return block, offset

    def read(self, address: int, size: int) -> bytes:
        block, offset = self._find(address, size)
        return bytes(block[offset : offset + size])

    def write(self, address: int, data: bytes) -> None:
        block, offset = self._find(address, len(data))
        block[offset : offset + len(data)] = data

    def string(self, address: int, longest: int | None = None) -> bytes:
        block, offset = self._find(address, 0)
        end = block.find(0, offset)
        length = (end if end >= 0 else len(block) + 1) - offset
        return self.read(address, length if longest is None else min(length, longest))

    def load(self, type: str | None, address: int) -> Any:
        return decoded(type, self.read(address, size_of(type)))

    def store(self, type: str | None, address: int, value: Any) -> None:
        if isinstance(value, Missing):  # copying a variable that has no value is no error yet
            return
        if width(type):
            value = (value % (1 << 8 * size_of(type))).to_bytes(size_of(type), "little")
        elif format := _FORMATS.get(type or "ptr"):
            value = struct.pack(format, value)
        self.write(address, value + b"")


class CFrame(Frame):
    """The variables of one call. Those in `homes` live in memory."""

    def __init__(self, memory: Memory, homes: dict[str, int], types: Mapping[str, str]) -> None:
        self.memory, self.homes, self.types = memory, homes, types
        self.owned: list[int] = []  # the blocks that end with the call

    def __missing__(self, name: str) -> Any:
        return self.memory.load(self.types[name], self.homes[name]) if name in self.homes else Missing(name)

    def __setitem__(self, name: str | None, value: Any) -> None:
        if name in self.homes:
            self.memory.store(self.types[name], self.homes[name], value)
        else:
            super().__setitem__(name, value)

    def reserve(self, size: int) -> int:
        self.owned.append(self.memory.allocate(size))
        return self.owned[-1]


Action = Callable[..., Any]
