"""Make room for the code that needs a register for a moment, where none is dead.

A far slot is reached through a register, and so is a copy between slots. If all are live, one is borrowed:

    slot300 = t1        becomes        spare = t0
                                       slot300 = t1      t0 is dead now, and the emitter takes it
                                       t0 = spare

The borrowing so stands in the allocated function, and is priced like any other store and load.
"""

from alloc.targets.assembly.emitter import Emitter
from alloc.targets.assembly.layout import SPARE, Layout
from dataflow.formats.assembly.lowering import PASS
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.steps import Cell
from dataflow.formats.liveness import with_live_after
from dataflow.formats.returns_twice import safe_for_longjmp
from dataflow.ir import Const, Function, Instruction


def with_borrowed_registers(function: Function, machine: AssemblyMachine) -> Function:
    """The function itself, if it needs none."""
    function = safe_for_longjmp(function, machine.names)
    if SPARE[0] in function.variables or not _may_borrow(function, layout := Layout(function, machine)):
        return function
    if _borrowing(function, layout) is function:
        return function
    return _borrowing(function, Layout(function, machine, spare=True))


def addressing_of(function: Function, machine: AssemblyMachine) -> dict[str, int]:
    """By block, how many instructions the writer adds to reach far slots."""
    layout, counts = Layout(function, machine), {}
    if max(layout.slots.values(), default=0) > machine.largest_offset:
        for block, annotated in with_live_after(function):
            emitter = Emitter(layout)
            for instruction, live in annotated:
                emitter.instruction(instruction, live)
            counts[block.name] = emitter.addressing
    return counts


def _may_borrow(function: Function, layout: Layout) -> bool:
    """A quick test, which most functions fail."""

    def needs_register(instruction: Instruction) -> bool:
        if instruction.copied is not None:
            return instruction.copied in layout.slots and instruction.results[0] in layout.slots
        return instruction.op in ("swap", PASS.name)

    cells = (
        a.value for i in function.instructions() for a in i.args if isinstance(a, Const) and isinstance(a.value, Cell)
    )
    furthest = max([layout.size, *map(layout.offset, cells)])
    return furthest > layout.machine.largest_offset or any(map(needs_register, function.instructions()))


def _borrowing(function: Function, layout: Layout) -> Function:
    emitter, blocks, has_borrowed = Emitter(layout), [], False
    for block, annotated in with_live_after(function):
        code = []
        for instruction, live in annotated:
            emitter.instruction(instruction, live)
            pairs, line = list(zip(SPARE, dict.fromkeys(emitter.borrowed))), instruction.line
            code += [Instruction("id", slot, (register,), line=line) for slot, register in pairs]
            code.append(instruction)
            code += [Instruction("id", register, (slot,), line=line) for slot, register in pairs]
            has_borrowed |= bool(pairs)
        blocks.append(block.holding(code))
    return function.holding(blocks) if has_borrowed else function
