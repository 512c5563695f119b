"""Loop nesting, after Steensgaard (1993). On a reducible graph these are the natural loops.

A loop is a strongly connected component; its headers are the nodes by which it is entered. The
loops inside it are what remains without the headers.
"""

from collections.abc import Iterator

from dataflow.cfg.graph import FlowGraph


def loop_depths(graph: FlowGraph) -> list[int]:
    """How many loops each node lies in."""
    depths = [0] * len(graph)
    regions = [set(range(len(graph)))]
    while regions:
        for loop in _cycles(graph, regions.pop()):
            for node in loop:
                depths[node] += 1
            regions.append({n for n in loop if n != 0 and loop.issuperset(graph.predecessors[n])})
    return depths


def _cycles(graph: FlowGraph, region: set[int]) -> Iterator[set[int]]:
    """The strongly connected components within the region that hold a cycle (Kosaraju)."""
    nodes = sorted(region)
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
