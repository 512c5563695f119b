"""The loop forest, after Steensgaard (1993). On a reducible graph its loops are the natural loops.

A loop is a strongly connected component; its headers are the nodes by which it is entered. The
loops inside it are those that remain without its headers. So every cycle passes through a header.

    0 -> 1 -> 2 -> 3 -> 4     {1, 2, 3} is a loop with the header 1. Without 1, the cycle on 2 remains:
         ^   (_)   |          {2} is a loop inside it. The edge 2 -> 2 has depth 2, the edges 1 -> 2,
         +---------+          2 -> 3 and 3 -> 1 have depth 1, and 0 -> 1 and 3 -> 4 have depth 0.
"""

from collections.abc import Iterator

from attrs import field, frozen

from dataflow.cfg.graph import FlowGraph


@frozen(eq=False)
class Loop:
    headers: tuple[int, ...]
    members: frozenset[int]  # with those of the loops inside it
    depth: int  # 1 if it is outermost
    parent: "Loop | None" = field(repr=False)

    @property
    def natural(self) -> bool:
        """Whether it is entered at one node only."""
        return len(self.headers) == 1


class LoopForest:
    def __init__(self, graph: FlowGraph) -> None:
        self.loops: list[Loop] = []  # each before those inside it
        self.innermost: list[Loop | None] = [None] * len(graph)  # for each node
        entries = set(graph.entries)
        regions: list[tuple[set[int], Loop | None]] = [(set(range(len(graph))), None)]
        while regions:
            region, parent = regions.pop()
            for members in _cycles(graph, region):
                entered = [n for n in members if n in entries or not members.issuperset(graph.predecessors[n])]
                headers = sorted(entered) or [min(members)]  # an unreachable loop is never entered
                loop = Loop(tuple(headers), frozenset(members), parent.depth + 1 if parent else 1, parent)
                self.loops.append(loop)
                for node in members:
                    self.innermost[node] = loop
                regions.append((members.difference(headers), loop))
        self.headed_by = {header: loop for loop in self.loops for header in loop.headers}

    def depth(self, node: int) -> int:
        """How many loops the node lies in."""
        loop = self.innermost[node]
        return loop.depth if loop else 0

    def edge_depth(self, source: int, target: int) -> int:
        """How many loops hold both ends: the depth that a block placed on the edge would have."""
        loop = self.innermost[target]
        while loop and source not in loop.members:
            loop = loop.parent
        return loop.depth if loop else 0

    def is_back_edge(self, source: int, target: int) -> bool:
        """Whether it goes from inside a loop to one of that loop's headers. The other edges make no cycle."""
        return target in self.headed_by and source in self.headed_by[target].members


def loop_depths(graph: FlowGraph) -> list[int]:
    """How many loops each node lies in."""
    return list(map(LoopForest(graph).depth, range(len(graph))))


def _cycles(graph: FlowGraph, region: set[int]) -> Iterator[set[int]]:
    """The strongly connected components within the region that hold a cycle (Kosaraju)."""
    # A cycle needs an edge that does not go forward in the numbering, and lies within the span of such edges.
    ends = [end for n in region for s in graph.successors[n] if s <= n and s in region for end in (s, n)]
    if not ends:
        return
    nodes = sorted(region.intersection(range(min(ends), max(ends) + 1)))
    local = {node: n for n, node in enumerate(nodes)}
    inner = FlowGraph([[local[s] for s in graph.successors[n] if s in local] for n in nodes], range(len(nodes)))
    placed = set()
    for root in reversed(inner.postorder):
        component, todo = set(), [root]
        while todo:
            if (node := todo.pop()) not in placed:
                placed.add(node)
                component.add(nodes[node])
                todo += inner.predecessors[node]
        if len(component) > 1 or (component and root in inner.successors[root]):
            yield component
