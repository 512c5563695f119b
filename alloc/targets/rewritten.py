"""Somebody's allocated code, as a reader hands it to the checker."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from attrs import field, frozen

from dataflow.formats.returns_twice import overwritten_slots
from dataflow.ir import Function

SAY_IT_IS_FINAL = (
    "If a function never returns, put the comment `never returns` beside one of its calls in the original. "
    "For a system call, say so in the machine's [system_calls]."
)


class Flaw(NamedTuple):
    """What a reader found wrong, as in the frame.

    One that is not `certain` only means that it cannot tell. If it has no `advice` either, the code was not
    understood, and is not checked any further.
    """

    message: str
    line: int = 0
    certain: bool = True
    advice: str = ""  # what would settle a doubt
    summary: str = ""  # the flaw without its lines and instructions


def doubts_after_setjmp(allocated: Function, registers: Collection[str]) -> Iterator[Flaw]:
    """The store may be of the same value again, or of a variable that C does not promise to keep."""
    advice = "Give each value that is live across `setjmp` a slot that nothing else is ever stored in."
    for (call, slot), line in sorted(overwritten_slots(allocated, registers).items()):
        message = f"this overwrites {slot}, which is read again if the call at line {call} returns a second time"
        yield Flaw(message, line, certain=False, advice=advice)


class Unknowns(NamedTuple):
    """What the text of the original leaves open. A wrong read that rests on one of these is only a doubt."""

    advice: str = ""  # how to say what calls and returns read
    may_not_return: frozenset[str] = frozenset()  # functions that it calls
    may_be_narrow: frozenset[int] = frozenset()  # lines whose results may fit in 32 bits; 0 stands for the entry
    may_be_kept: frozenset[tuple[int, str]] = frozenset()  # lines, each with a result that some systems do not write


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
    unknowns: Unknowns = field(factory=Unknowns)
    extended_on_entry: frozenset[str] = frozenset()  # the registers that are known to bring a 32-bit value, extended
    assembles: bool = False  # the reader has seen to it that each instruction can take its operands
    saved_late: Mapping[str, str] = field(factory=dict)  # the block that saves a register, if the entry does not
    addressing: Mapping[str, int] = field(factory=dict)  # by block: the instructions that only reach far slots
    unwritten: str = ""  # a block that stands for no instruction of the text, and so costs nothing
    # What the machine's opcodes have in common, beyond those of the IR.
    mirrored: Mapping[str, str] = field(factory=dict)  # `blt a, b` is `bgt b, a`
    negated: Mapping[str, str] = field(factory=dict)  # `blt` is `bge` with its two targets exchanged
