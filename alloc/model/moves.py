"""Turn moves that act together into edits that act one after another.

    r0 <- r1, r1 <- r0, r2 <- r0, r3 <- s0    becomes    r2 = r0; r0 = r1; r1 = r2; r3 = s0

A register is written once nothing waits to read it. What is left then are cycles. One is done by swaps where a
swap is one instruction. Elsewhere it is broken through a copy that was already made, or else a spare register.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

from alloc.model.lengths import swap_length
from alloc.model.solution import Edit, Move, Swap
from dataflow.ir.machine import Machine, Register, Slot


def in_sequence(moves: Sequence[Move], machine: Machine, spare: Iterable[Register] = ()) -> list[Edit]:
    """Stores come first and loads last, and each slot is loaded once.

    No two moves have one target, none goes from slot to slot, and no slot is both stored and loaded.
    `spare` registers hold nothing that is needed, and are no move's source or target.
    """
    if len(moves) == 1 and moves[0].source != moves[0].target:
        return [moves[0]]
    moves = [move for move in dict.fromkeys(moves) if move.source != move.target]
    stores = [move for move in moves if isinstance(move.target, Slot)]
    loads = [move for move in moves if isinstance(move.source, Slot)]
    shuffle = [move for move in moves if isinstance(move.source, Register) and isinstance(move.target, Register)]
    free = [*spare, *(Register(load.target) for load in loads)]
    edits: list[Edit] = [*stores, *(_between_registers(shuffle, machine, free) if shuffle else ())]
    loaded: dict[str, Register] = {}
    for load in loads:
        edits.append(Move(loaded.get(load.source, load.source), load.target, load.variable))
        loaded.setdefault(load.source, Register(load.target))
    return edits


def _between_registers(moves: list[Move], machine: Machine, free: list[Register]) -> list[Edit]:
    waiting = {Register(move.target): move for move in moves}
    readers = Counter(move.source for move in moves)
    ready = [target for target in reversed(waiting) if not readers[target]]
    copy_of: dict[str, Register] = {}  # a register that has its final value, by the source of that value
    edits: list[Edit] = []
    while ready:
        move = waiting.pop(ready.pop())
        edits.append(move)
        copy_of[move.source] = Register(move.target)
        readers[move.source] -= 1
        if move.source in waiting and not readers[move.source]:
            ready.append(Register(move.source))
    while waiting:
        cycle = [waiting.pop(next(iter(waiting)))]
        while cycle[-1].source in waiting:
            cycle.append(waiting.pop(Register(cycle[-1].source)))
        edits += _around(cycle, machine, free, copy_of)
    return edits


def _around(cycle: list[Move], machine: Machine, free: list[Register], copy_of: dict[str, Register]) -> list[Edit]:
    """Each move's source is the next one's target, and the last reads what the first overwrites."""
    its_class = machine.class_of[cycle[0].target]
    *others, last = cycle
    swaps: list[Edit] = [Swap(Register(m.target), Register(m.source), (last.variable, m.variable)) for m in others]
    if swap_length(machine, last.target) == 1:
        return swaps
    for start, move in enumerate(cycle):
        if (copy := copy_of.get(move.target)) and machine.class_of[copy] is its_class:
            *others, last = cycle[start:] + cycle[:start]
            return [*others, Move(copy, last.target, last.variable)]
    if spare := next((register for register in free if machine.class_of[register] is its_class), None):
        return [Move(last.source, spare, last.variable), *others, Move(spare, last.target, last.variable)]
    return swaps
