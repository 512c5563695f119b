"""Leave SSA: the phis of each edge become copies on that edge (Briggs, Cooper, Harvey and Simpson 1998).

A copy runs on its own edge and no other, which is what prevents the lost copy; `edge_copies` orders
them, which prevents the swap.
"""

from attrs import evolve

from dataflow.cfg import without_unreachable
from dataflow.ir import Function, Instruction
from dataflow.ir.copies import edge_copies
from dataflow.passes.edges import split_edges
from dataflow.text import fresh


def from_ssa(function: Function) -> Function:
    """The function without phis, and without unreachable code."""
    function = without_unreachable(function)
    if not function.has_phis:
        return function
    taken = set(function.variables)
    blocks = {block.name: block for block in function.blocks}
    at_start: dict[str, list[Instruction]] = {}
    at_end: dict[str, list[Instruction]] = {}
    on_edge: dict[tuple[str, str], list[Instruction]] = {}
    for block in function.blocks:
        sources = function.predecessors[block.name] if block.phis else []
        for source in sources:
            spare = fresh(f"swap.{len(taken)}", taken)
            needed = [copy for copy in edge_copies(block, source, spare) if copy.copied != copy.dest]
            copies = [copy if copy.label is None else evolve(copy, label=None) for copy in needed]
            if any(copy.dest == spare for copy in copies):
                taken.add(spare)
            jump = blocks[source].terminator
            if len(function.successors[source]) == 1 and not (jump and jump.uses):
                at_end[source] = copies
            elif len(sources) == 1:
                at_start[block.name] = copies
            elif copies:
                on_edge[source, block.name] = copies
    plain = function.holding(
        block.holding([*at_start.get(block.name, ()), *block.body]).appending(at_end.get(block.name, ()))
        for block in function.blocks
    )
    return split_edges(plain, on_edge)
