"""The values of a running program that are not plain numbers: pointers, records, and the lack of a value."""

import math
import operator
from collections.abc import Container, Mapping
from functools import cached_property, total_ordering
from typing import Any, NoReturn

from attrs import define, field, frozen

from dataflow.ir.operands import FunctionName
from dataflow.ir.operations import Trap


@define(eq=False)
class Region:
    """Cells of memory. A size of None is an array of any length."""

    size: int | None = None
    cells: dict[Any, Any] = field(factory=dict)
    zeroed: bool = False  # a cell that was never written holds 0


@frozen
class Record:
    """Fields by name, or the elements of an array by number. It is a value: a copy does not change with it."""

    fields: Mapping[int | str, Any]

    def member(self, name: int | str) -> Any:
        if name not in self.fields:
            raise Trap(f"the record has no field {name}")
        return self.fields[name]


@total_ordering
@frozen(eq=False)
class Pointer:
    region: Region
    offset: int = 0
    variable: str | None = None  # for `&x`, whose region holds a whole frame
    path: tuple[int | str, ...] = ()  # the way to a part of the record in that cell

    def __bool__(self) -> bool:
        return self.region is not _NOWHERE

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Pointer):
            return self._place == other._place
        return other == 0 and not self  # C writes 0 for null

    def __hash__(self) -> int:
        return hash(self._place) if self else hash(0)

    def __lt__(self, other: "Pointer") -> bool:
        return self.distance(other) < 0

    @property
    def _place(self) -> tuple[object, ...]:
        return self.region, self.offset, self.variable, self.path

    def distance(self, other: "Pointer") -> int:
        if other.moved(self.offset - other.offset) != self:
            raise Trap("the pointers are not into one array")
        return self.offset - other.offset

    def moved(self, offset: int) -> "Pointer":
        offset = operator.index(offset)
        if self.path and isinstance(element := self.path[-1], int):
            return Pointer(self.region, self.offset, self.variable, (*self.path[:-1], element + offset))
        return Pointer(self.region, self.offset + offset, self.variable, self.path)

    def field(self, name: int | str) -> "Pointer":
        return Pointer(self.region, self.offset, self.variable, (*self.path, name))

    def _cell(self) -> int | str:
        size = self.region.size
        if size is not None and not 0 <= self.offset < size:
            if self.region is _NOWHERE:
                raise Trap("the pointer is null")
            raise Trap(f"offset {self.offset} is outside its allocation" if size else "this memory was freed")
        return self.variable or self.offset

    def load(self) -> Any:
        region = self.region
        if region.zeroed and self.path == ("length",) and not isinstance(region.cells.get(self.offset), Record):
            return region.size  # of one of Java's arrays
        value = region.cells.get(self._cell())
        for name in self.path:
            value = value.fields.get(name) if isinstance(value, Record) else None
        if value is None and region.zeroed:
            return 0
        return Missing("a cell that was never written") if value is None else value

    def store(self, value: Any) -> None:
        cell = self._cell()
        self.region.cells[cell] = _with_part(self.region.cells.get(cell), self.path, value) if self.path else value


def _with_part(whole: Any, path: tuple[int | str, ...], value: Any) -> Any:
    if not path:
        return value
    fields = whole.fields if isinstance(whole, Record) else {}
    return Record({**fields, path[0]: _with_part(fields.get(path[0]), path[1:], value)})


_NOWHERE = Region(0)
NULL_POINTER = Pointer(_NOWHERE)


class Missing:
    """No value. It can be copied, and indexed as an empty array; any other use traps."""

    def __init__(self, what: str) -> None:
        self.what = what
        self.array = Pointer(Region())

    def moved(self, offset: int) -> Pointer:
        return self.array.moved(offset)

    def field(self, name: int | str) -> Pointer:
        return self.array.field(name)

    def trap(self, *_: object) -> NoReturn:
        raise Trap(f"{self.what} has no value")

    __bool__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __index__ = __abs__ = __neg__ = trap
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __and__ = __rand__ = trap
    __or__ = __ror__ = __xor__ = __rxor__ = __lshift__ = __rshift__ = trap


class Frame(dict[str | None, Any]):
    """The variables of one call."""

    def __missing__(self, name: str) -> Missing:
        value = self[name] = Missing(name)
        return value

    @cached_property
    def region(self) -> Region:
        return Region(1, self)

    def address(self, name: str) -> Pointer:
        return Pointer(self.region, 0, name)


class FrameWithGlobals(Frame):
    """The `names` are not its own, but those of the frame that all calls share."""

    def __init__(self, names: Container[str | None], shared: Frame) -> None:
        self.names, self.shared = names, shared

    def __missing__(self, name: str) -> Any:
        return self.shared[name] if name in self.names else super().__missing__(name)

    def __setitem__(self, name: str | None, value: Any) -> None:
        dict.__setitem__(self.shared if name in self.names else self, name, value)

    def address(self, name: str) -> Pointer:
        return self.shared.address(name) if name in self.names else super().address(name)


def shown(value: Any, booleans: bool) -> str:
    """What `print` writes."""
    if isinstance(value, Missing):
        value.trap()
    if isinstance(value, bool):
        return str(value).lower() if booleans else str(int(value))
    if isinstance(value, float):
        if not math.isfinite(value):
            return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
        return format(value, ".17e" if value and abs(math.log10(abs(value))) >= 10 else ".17f")
    if isinstance(value, Record):
        return "{" + ", ".join(f"{name}: {shown(part, booleans)}" for name, part in value.fields.items()) + "}"
    if isinstance(value, Pointer):
        return "<pointer>" if value else "null"
    return f"<function {value.text}>" if isinstance(value, FunctionName) else str(value)
