"""DIMACS graphs: `p edge NODES EDGES`, `e A B`, and `n NODE WEIGHT`."""

from alloc.coloring.formats.builder import GraphBuilder
from alloc.coloring.graph import Graph
from alloc.model.units import plain
from dataflow import limits
from dataflow.errors import UnsupportedError
from dataflow.ir.spelling import label_text
from dataflow.text import lines


def read(text: str, file: str) -> list[Graph]:
    graph = GraphBuilder(file)
    declared, listed = None, 0

    def node(word: str) -> int:
        number = graph.whole_number(word, "a node's number")
        if not 1 <= number <= len(graph.number):
            graph.fail(f"there is no node {number}: the `p` line declares the nodes 1 to {len(graph.number)}")
        return number - 1

    for graph.line, line in enumerate(lines(text), 1):
        match line.lower().split():
            case ["e", a, b] if declared is not None:
                graph.add_edge(node(a), node(b))
                listed += 1
            case []:
                pass
            case [word, *_] if word[0] in "c#%":
                pass
            case ["p", "edge" | "edges" | "col" | "clq", nodes, edges] if declared is None:
                size = graph.whole_number(nodes, "the number of nodes")
                limits.enforce(size, limits.GRAPH_NODES, "nodes", file, graph.line)
                declared = graph.whole_number(edges, "the number of edges")
                for number in range(1, size + 1):
                    graph.add_node(str(number))
            case ["p", "band", *_]:
                graph.fail("`p band` describes bandwidth coloring, which is another problem")
            case ["f", *_]:
                graph.fail("`f` lines describe list coloring, which is another problem")
            case ["d" | "v" | "x", _, *_]:  # a generator's dimensions, coordinates and parameters
                pass
            case _ if declared is None:
                graph.fail(f"expected `p edge NODES EDGES`, found {line.strip()[:40]!r}; comments start with `c`")
            case ["n", a, weight]:
                graph.weigh(node(a), weight)
            case _:
                graph.fail(f"expected `e NODE NODE` or `n NODE WEIGHT`, found {line.strip()[:40]!r}")
    if declared is None:
        graph.line = 1
        graph.fail("there is no `p edge NODES EDGES` line")
    if declared > 2 * listed or listed < declared < 2 * listed:  # files count each edge once or twice
        graph.notes.append(f"Warning: the `p` line declares {declared} edges, but only {listed} are listed.")
    return [graph.graph()]


def write(graph: Graph) -> str:
    """Names and moves go in comments."""
    if graph.precolored:
        raise UnsupportedError("DIMACS cannot hold precolored nodes; write JSON", graph.file)
    if graph.allowed:
        raise UnsupportedError("DIMACS cannot hold the registers that a node allows; write JSON", graph.file)
    number = {node: n for n, node in enumerate(graph.neighbors, 1)}
    edges = [f"e {number[a]} {number[b]}" for a, b in graph.edges()]
    rows = [
        f"c node {n} is {label_text(graph.names[node])}" for node, n in number.items() if graph.names[node] != str(n)
    ]
    rows += [f"c move {number[a]} {number[b]}" for a, b in graph.moves]
    rows += [f"p edge {len(number)} {len(edges)}", *edges]
    rows += [f"n {n} {plain(graph.weight(node))}" for node, n in number.items() if graph.weight(node) != 1]
    return "\n".join(rows) + "\n"
