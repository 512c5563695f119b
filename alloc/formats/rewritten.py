"""Somebody's allocated code, as a reader hands it to the checker."""

from collections.abc import Mapping
from typing import NamedTuple

from attrs import field, frozen

from dataflow.ir import Function


class Flaw(NamedTuple):
    """What a reader found wrong, as in the frame. One that is not `certain` only means that it cannot tell."""

    message: str
    line: int = 0
    certain: bool = True


@frozen
class Rewritten:
    """A function whose variables are registers and slots.

    Moves, loads and stores are plain copies, and an exchange is a `swap` with two results. An instruction of
    machine code may leave out its last operands and results, where the original fixes their registers.
    """

    function: Function
    slots: frozenset[str] | None = None  # by default, the names that the machine gives to slots: s0, s1...
    flaws: tuple[Flaw, ...] = ()
    notes: tuple[str, ...] = ()
    saved: frozenset[str] = frozenset()  # the callee-saved registers that the frame stores, used or not
    # What the machine's opcodes have in common, beyond those of the IR. The first two concern the first two operands.
    commutative: frozenset[str] = frozenset()
    mirrored: Mapping[str, str] = field(factory=dict)  # `blt a, b` is `bgt b, a`
    negated: Mapping[str, str] = field(factory=dict)  # `blt` is `bge` with its two targets exchanged
