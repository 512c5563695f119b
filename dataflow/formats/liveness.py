"""Which registers a writer may not touch, when spill code needs one more. The engine lies above the formats."""

from collections.abc import Iterator

from dataflow.ir import Block, Function, Instruction

Annotated = list[tuple[Instruction, frozenset[str]]]


def with_live_after(function: Function) -> Iterator[tuple[Block, Annotated]]:
    """Each block with its instructions, and what is live after each."""
    live_in: dict[str, set[str]] = {block.name: set() for block in function.blocks}

    def walk(block: Block) -> tuple[set[str], Annotated]:
        live = set[str]().union(*(live_in[successor] for successor in function.successors[block.name]))
        annotated = []
        for instruction in reversed(block.instructions):
            annotated.append((instruction, frozenset(live)))
            live.difference_update(() if instruction.op == "phi" else instruction.results)  # a swap reads both
            live.update(instruction.uses)
        return live, annotated[::-1]

    blocks = {block.name: block for block in function.blocks}
    work = dict(blocks)
    while work:
        name, block = work.popitem()
        if (live := walk(block)[0]) != live_in[name]:
            live_in[name] = live
            work.update({predecessor: blocks[predecessor] for predecessor in function.predecessors[name]})
    return ((block, walk(block)[1]) for block in function.blocks)
