"""What an instruction reads. A variable is a plain string; a longer expression is a tree."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

from attrs import field, frozen


@frozen
class Symbol:
    """A constant that is only a name to us, such as an LLVM global."""

    text: str


@frozen
class Const:
    value: int | float | str | Symbol = field(eq=repr)  # 1, 1.0 and true are three constants


@frozen
class Address:
    """`&x`, which does not read `x`."""

    variable: str


@frozen
class Expr:
    op: str
    args: tuple["Operand", ...]
    callee: str = ""
    spelling: str = ""  # LLVM's own text, whose types and flags tell two operations apart


Operand: TypeAlias = str | Const | Address | Expr

UNDEF = Const(Symbol("undef"))
MEMORY = Const(Symbol("mem"))  # the array that `M[...]` and `mem[...]` index


def walk(operands: Iterable[Operand]) -> Iterator[Operand]:
    """Every node of the trees, operands before their operation."""
    for operand in operands:
        if isinstance(operand, Expr):
            yield from walk(operand.args)
        yield operand


def variables(operands: tuple[Operand, ...]) -> tuple[str, ...]:
    """The distinct variables that are read, left to right."""
    found: dict[str, None] = {}
    for operand in operands:
        if isinstance(operand, str):
            found[operand] = None
        elif isinstance(operand, Expr):
            found.update(dict.fromkeys(variables(operand.args)))
    return tuple(found)


def substitute(operands: tuple[Operand, ...], replace: Callable[[str], Operand]) -> tuple[Operand, ...]:
    """The trees with every variable that is read put through `replace`."""
    return tuple(
        [
            replace(a)
            if isinstance(a, str)
            else Expr(a.op, substitute(a.args, replace), a.callee)
            if isinstance(a, Expr)
            else a
            for a in operands
        ]
    )
