"""Allocated ILOC. Its spill code is a load or a store at a constant address of 32768 or more."""

from collections.abc import Iterator

from attrs import evolve

from alloc.targets.machine_code import Target
from alloc.targets.rewritten import Flaw, Rewritten
from dataflow import formats
from dataflow.formats.iloc.addresses import addresses, own_addresses
from dataflow.formats.iloc.operations import FIRST_SLOT, WORD_BYTES
from dataflow.formats.iloc.writer import exchange
from dataflow.ir import Instruction, Opcode, Program, Template
from dataflow.ir.machine import Machine
from dataflow.ir.template import literal

_SWAP = Opcode("swap")


def read_allocated(text: str, file: str, before: Program, machine: Machine | None) -> dict[str, Rewritten]:
    """A file of ILOC is one function."""
    original = before.functions[0]
    allocated = formats.parse(text, "iloc", file, allow_empty=False, machine=machine).functions[0]
    own, slots, flaws = own_addresses(original), set(), []
    replaced = []
    for i, address in addresses(allocated):
        if address is None or address < FIRST_SLOT or address in own or i.op == "print":
            replaced.append(i)
            continue
        if address % WORD_BYTES:
            message = f"`{i}` uses the address {address}, which is no multiple of {WORD_BYTES}, so slots may overlap"
            flaws.append(Flaw(message, i.line))
        slots.add(slot := f"@{address}")
        dest, source = (i.dest, slot) if i.op == "load" else (slot, i.args[-1])
        replaced.append(Instruction("id", dest, (source,), line=i.line, syntax=Template(literal(str(i)))))
    remaining = iter(replaced)
    blocks = [block.holding(_with_swaps([next(remaining) for _ in block.instructions])) for block in allocated.blocks]
    function = evolve(allocated.holding(blocks), name=original.name)
    return {function.name: Rewritten(function, frozenset(slots), tuple(flaws))}


def _with_swaps(code: list[Instruction]) -> Iterator[Instruction]:
    position = 0
    while position < len(code):
        i = code[position]
        if i.op == "xor" and len(i.uses) == 2 and code[position : position + 3] == exchange(*i.uses):
            yield Instruction("swap", i.uses[0], i.uses[::-1], line=i.line, more_results=i.uses[1:], row=_SWAP)
            position += 3
        else:
            yield i
            position += 1


TARGET = Target(read_allocated)
