"""The instructions of a rewritten function that have no twin, as edits."""

from collections.abc import Mapping

from attrs import evolve

from alloc.check.places import Places
from alloc.check.state import HALF, NarrowMove, Scratch
from alloc.model.solution import Edit, Move, Recompute, Swap
from dataflow.ir import Address, Expr, Function, Instruction, Operand
from dataflow.ir.constraints import Constraint
from dataflow.ir.machine import Location, Register, Slot
from dataflow.text import fresh

SCRATCH = Scratch("a scratch register")
_NO_VARIABLE = 0  # an edit names a variable only for its type, which matters to nobody here


def is_swap(instruction: Instruction) -> bool:
    return instruction.op == "swap" and len(instruction.results) == 2 and instruction.args == instruction.results[::-1]


def exchanged_by_xor(three: tuple[Instruction, ...]) -> tuple[str, str] | None:
    """The two places that `a ^= b; b ^= a; a ^= b` exchanges."""
    if len(three) != 3 or any(i.op != "xor" or len(i.args) != 2 or len(i.results) != 1 for i in three):
        return None
    first, second, third = (str(i.dest) for i in three)
    exchanges = first == third != second and all(set(i.args) == {first, second} for i in three)
    return (first, second) if exchanges else None


class Edits:
    def __init__(self, original: Function, places: Places, homes: Mapping[str, str]) -> None:
        self.original, self.places = original, places
        self._owner = {slot: variable for variable, slot in homes.items()}
        self.bypasses_registers = False  # whether something went to a slot with no register on the way

    def of(self, new: Instruction) -> list[Edit]:
        """For a copy, a constant or a swap; none for a jump."""
        if is_swap(new):
            return self._exchange(new)
        if new.dest is None:
            return []
        is_own = new.signature is not None and new.signature.extends
        target, source = self.places(new.dest), self.places(new.uses[0]) if is_own or new.copied else None
        written = new.signature.results[0] if new.signature else Constraint()
        bypasses = isinstance(target, Slot) and not isinstance(source, Register)
        bypasses = bypasses and (written.may_be_slot or self.places.was_phi(new))
        self.bypasses_registers |= bypasses
        extends = written.bits == HALF and not isinstance(target, Slot)

        def move(source: Location) -> Move:
            if not written.bits:
                return Move(source, target, _NO_VARIABLE)
            return NarrowMove(source, target, _NO_VARIABLE, written.bits, extends, is_own)

        if source is not None:
            return [Move(source, SCRATCH, _NO_VARIABLE), move(SCRATCH)] if bypasses else [move(source)]
        if bypasses:
            return [self.recompute(new, SCRATCH), move(SCRATCH)]
        if written.bits and not extends:
            return [self.recompute(new, target), NarrowMove(target, target, _NO_VARIABLE, written.bits, is_own=True)]
        return [self.recompute(new, target)]

    def _exchange(self, new: Instruction) -> list[Edit]:
        """Where the machine can exchange a register with a slot, that is a load and a store."""
        first, second = sorted(map(self.places, new.results), key=lambda place: isinstance(place, Slot))
        if not (new.signature and isinstance(second, Slot)):
            return [self.swap(*new.results)]
        self.bypasses_registers = True
        moves = (second, SCRATCH), (first, second), (SCRATCH, first)
        return [Move(source, target, _NO_VARIABLE) for source, target in moves]

    def swap(self, first: str, second: str) -> Swap:
        # If either is a slot, the checker will say so.
        return Swap(self.places(first), self.places(second), (_NO_VARIABLE, _NO_VARIABLE))  # type: ignore[arg-type]

    def recompute(self, constant: Instruction, target: Register | Slot) -> Recompute:
        """In the original's terms, so with the address of each variable for that of its home."""
        args = tuple(map(self._translated, constant.args))
        constant = constant if args == constant.args else constant.with_operands(constant.dest, args)
        return Recompute(constant, target)  # type: ignore[arg-type]

    def _translated(self, operand: Operand) -> Operand:
        if isinstance(operand, Address):
            return Address(self._owner.get(operand.variable) or self.homeless_name(operand.variable))
        if isinstance(operand, Expr):
            return evolve(operand, args=tuple(map(self._translated, operand.args)))
        return operand

    def homeless_name(self, slot: str) -> str:
        """A name for a slot that is no known home. No variable has it."""
        return fresh(slot, self.original.addressed)
