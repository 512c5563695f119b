"""The values of a running program that are not plain numbers: pointers, and the lack of a value."""

import math
import operator
from typing import Any, NoReturn

from attrs import define, field, frozen

from dataflow.ir.operations import Trap


@define(eq=False)
class Region:
    """Cells of memory. A size of None is an array of any length."""

    size: int | None = None
    cells: dict[Any, Any] = field(factory=dict)


@frozen
class Pointer:
    region: Region
    offset: int = 0
    variable: str | None = None  # for `&x`, whose region holds a whole frame

    def moved(self, offset: int) -> "Pointer":
        return Pointer(self.region, self.offset + operator.index(offset), self.variable)

    def _cell(self) -> int | str:
        size = self.region.size
        if size is not None and not 0 <= self.offset < size:
            raise Trap(f"offset {self.offset} is outside its allocation" if size else "this memory was freed")
        return self.variable or self.offset

    def load(self) -> Any:
        value = self.region.cells.get(self._cell())
        return Missing("a cell that was never written") if value is None else value

    def store(self, value: Any) -> None:
        self.region.cells[self._cell()] = value


class Missing:
    """No value. It can be copied, and indexed as an empty array; any other use traps."""

    def __init__(self, what: str) -> None:
        self.what = what
        self.array = Pointer(Region())

    def moved(self, offset: int) -> Pointer:
        return self.array.moved(offset)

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
    return "<pointer>" if isinstance(value, Pointer) else str(value)
