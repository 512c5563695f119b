"""Turn the phis of an edge, which act together, into copies that act one after another."""

from collections import Counter

from dataflow.ir.code import Block
from dataflow.ir.instruction import Instruction, assign
from dataflow.ir.operands import Operand


def edge_copies(block: Block, predecessor: str, spare: str) -> list[Instruction]:
    """A copy waits until nothing still reads its destination; `spare` breaks each cycle."""
    pairs = block.copies_from(predecessor)
    phis = {phi.dest: phi for phi, _ in pairs if phi.dest}
    waiting: dict[str, Operand] = {phi.dest: source for phi, source in pairs if phi.dest}
    readers = Counter(source for dest, source in waiting.items() if source != dest)
    ready = [dest for dest in reversed(waiting) if not readers[dest]]
    saved: Operand | None = None
    copies = []
    while waiting:
        if not ready:
            saved = next(iter(waiting))
            copies.append(assign(spare, saved, phis[saved].type, phis[saved].line, span=phis[saved].span))
            ready.append(saved)
        dest = ready.pop()
        source = waiting.pop(dest)
        phi = phis[dest]
        copies.append(phi.computing(spare if source == saved else source))
        readers[source] -= 1
        if isinstance(source, str) and source in waiting and not readers[source]:
            ready.append(source)
    return copies
