"""Liveness on SSA with no fixpoint: walk back from each use to the definition (Brandner et al. 2011)."""

from dataflow.engine.flow import Flow
from dataflow.ir import Function


def ssa_liveness(function: Function) -> dict[str, tuple[frozenset[str], frozenset[str]]]:
    """What is live in and live out of each reachable block, as the `liveness` spec has it.

    Live in is taken after the phis, and a phi's operand is live out of the block that it comes from.

    >>> import dataflow
    >>> ssa_liveness(dataflow.parse("A: x = 1; goto B; B: y = phi(A: x); return y")["main"])["B"]
    (frozenset({'y'}), frozenset())
    """
    flow = Flow(function)  # its steps also read the variables whose address is taken
    cfg = flow.cfg
    live_in: list[set[str]] = [set() for _ in cfg.blocks]
    live_out: list[set[str]] = [set() for _ in cfg.blocks]
    by_phi = [{phi.dest for phi in block.phis} for block in cfg.blocks]
    defined = [{result for i in block.body for result in i.results} for block in cfg.blocks]

    def mark_out(variable: str, block: int) -> bool:
        """Whether the walk goes on through this block."""
        live_out[block].add(variable)
        return variable not in defined[block]

    def mark_in(variable: str, start: int) -> None:
        worklist = [start]
        while worklist:
            block = worklist.pop()
            if variable not in live_in[block]:
                live_in[block].add(variable)
                if variable not in by_phi[block]:
                    worklist += [p for p in cfg.predecessors[block] if mark_out(variable, p)]

    for number, block in enumerate(cfg.blocks):
        written: set[str] = set()
        for step in flow.segments[number]:
            for variable in step.uses:
                if variable not in written:
                    mark_in(variable, number)
            if step.op != "clobber":
                written.update(step.results)
        on_edges = [a for s in cfg.successors[number] for _, a in cfg.blocks[s].copies_from(block.name)]
        for operand in (*on_edges, *block.live_out):
            if isinstance(operand, str) and mark_out(operand, number):
                mark_in(operand, number)
    return {name: (frozenset(live_in[n]), frozenset(live_out[n])) for n, name in enumerate(cfg.names)}
