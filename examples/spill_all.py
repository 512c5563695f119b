"""A small allocator that rewrites: every variable lives in a slot, and is in a register only for one instruction.

As a plug-in:  alloc compare FILE -k 3 --rewrites --allocator examples/spill_all.py:rewrite
As a program:  python examples/spill_all.py < program.tac
"""

import sys

from attrs import evolve

import dataflow
from dataflow import Function, Instruction


def rewrite(function: Function, k: int = 0) -> Function:
    """For code with no phis and no `&x`, whose inputs are declared."""
    slot = {name: f"s{n}" for n, name in enumerate(function.variables)}

    def expanded(old: Instruction) -> list[Instruction]:
        register = {name: f"r{n}" for n, name in enumerate(old.uses)}
        loads = [Instruction("id", register[v], (slot[v],), type=function.types.get(v)) for v in old.uses]
        new = evolve(old.reading(register.__getitem__), dest=old.dest and "r0", label=None)
        stores = [Instruction("id", slot[old.dest], ("r0",), type=old.type)] if old.dest else []
        return [*loads, new, *stores]

    blocks = [
        evolve(
            block,
            instructions=tuple(new for old in block.instructions for new in expanded(old)),
            live_out=tuple(slot[name] for name in block.live_out),
        )
        for block in function.blocks
    ]
    return evolve(function, blocks=tuple(blocks), params=tuple(slot[name] for name in function.params))


if __name__ == "__main__":
    text = sys.stdin.read()
    program = dataflow.parse(text, "json" if text.startswith("{") else "tac")
    print(dataflow.unparse(rewrite(program.functions[0])))
