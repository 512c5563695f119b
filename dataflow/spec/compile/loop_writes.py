"""What each loop writes. Widening and narrowing leave the other variables alone."""

from attrs import frozen

from dataflow.engine.flow import Flow


@frozen
class Loop:
    """The blocks that lead back to a head without passing anything earlier in reverse postorder."""

    blocks: set[int]
    written: set[str | None]
    natural: bool  # it is entered only through its head


def loops_by_head(flow: Flow) -> dict[int, Loop]:
    cfg, found = flow.cfg, {}
    rank = {node: n for n, node in enumerate(reversed(cfg.postorder))}
    writes = [{i.dest for i in (*block.phis, *steps)} for block, steps in zip(cfg.blocks, flow.segments)]
    for head, sources in enumerate(cfg.predecessors):
        if todo := [source for source in sources if rank[source] >= rank[head]]:
            blocks, natural = {head}, True
            while todo:
                node = todo.pop()
                natural &= rank[node] >= rank[head]
                if node not in blocks and rank[node] > rank[head]:
                    blocks.add(node)
                    todo += cfg.predecessors[node]
            found[head] = Loop(blocks, set().union(*(writes[node] for node in blocks)), natural)
    return found
