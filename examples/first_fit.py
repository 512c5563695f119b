"""A small allocator to judge: each node in turn takes the first register that its neighbors leave free.

As a plug-in:  alloc compare FILE -k 3 --allocator examples/first_fit.py:color
As a program:  python examples/first_fit.py < graph.json
"""

import json
import sys

import networkx


def color(graph: networkx.Graph, k: int) -> dict[str, str | None]:
    assignment: dict[str, str | None] = dict(graph.nodes(data="register"))
    for node in graph:
        if assignment[node] is None:
            taken = {assignment[other] for other in graph[node]}
            assignment[node] = next((f"r{n}" for n in range(k) if f"r{n}" not in taken), None)
    return assignment


if __name__ == "__main__":
    given = networkx.node_link_graph(json.load(sys.stdin), edges="edges")
    print(json.dumps(color(given, given.graph["registers"])))
