"""The interference graph: a register is a color and a name, a move is dashed, a spill is boxed in red."""

import math
from collections.abc import Mapping

from attrs import define, field

from alloc.coloring.graph import Graph
from alloc.judge.allocation import Allocation
from alloc.model.units import Cost, plain
from dataflow.errors import LimitError
from dataflow.ir.machine import is_slot
from dataflow.render import dot
from dataflow.render.document import Table

# Light enough for dark text on any page, and the first few stay apart under color blindness (Okabe and Ito).
COLORS = (
    "#8ecbf2", "#f7c463", "#79d6b4", "#e9a9cd", "#f4ec84", "#b9aef0",
    "#f0a67e", "#c3dd8c", "#8fe0e6", "#d8c0a4", "#a9bfd9", "#d9d9d9",
)  # fmt: skip
INK, SPILL, MOVE = "#1a1f29", "#b3232b", "#a15ce6"
LAYOUT_NODES, LAYOUT_EDGES = 300, 5000
_CURVED_EDGES = 250  # routing edges round the nodes is slow
_PACKED_NODES = 150  # and so is moving them apart one by one


@define
class Merges:
    """What a page's picture needs to draw coalesced nodes as one."""

    widths: dict[int, int] = field(factory=dict)  # of each merged node's longest label
    links: set[tuple[str, int, int]] = field(factory=set)  # every edge (e) and move (m) that ever shows


def fills(allocation: Allocation) -> dict[str, str]:
    """The color of each register."""
    names = allocation.task.problem.register_names(allocation.registers)
    return {name: COLORS[n % len(COLORS)] for n, name in enumerate(names)}


def move_pairs(graph: Graph) -> list[tuple[int, int]]:
    return sorted({(min(move), max(move)) for move in graph.moves})


def _attributes_to_read_back(graph: Graph, node: int) -> list[str]:
    """Graphviz draws nothing for these, but with them the file is the whole graph."""
    found = {}
    if node in graph.precolored:
        found["register"] = graph.precolored[node]
    elif graph.weight(node) != 1:
        found["weight"] = str(plain(graph.weight(node)))
    if node in graph.reserved:
        found["reserved"] = "true"
    if node in graph.allowed:
        found["allowed"] = " ".join(sorted(graph.allowed[node])) or "none"
    return [f"{key}={dot.quoted(value)}" for key, value in found.items()]


def _edge_length(graph: Graph) -> float:
    """In inches. Nodes that start with too little room are pushed apart into one tall column."""
    area = sum(0.62 * max(0.15 * len(name) + 0.22, 0.73) for name in graph.distinct_names.values())
    return max(1.25, 0.62 * math.sqrt(area))


def graph_dot(
    graph: Graph,
    places: Mapping[int, str] = {},
    colors: Mapping[str, str] = {},
    title: str = "",
    key: str = "",
    merges: Merges | None = None,
) -> str:
    """`places` holds registers, slots and `spill`. A page finds a node by its class: `key`, n, a number."""

    def statement(subject: str, tag: str, *looks: str) -> str:
        if key:
            looks += (f'class="{key}{tag}"',)
        return f"{subject} [{', '.join(looks)}]" if looks else subject

    edges, places = list(graph.edges()), {**graph.precolored, **places}
    moves, merges = move_pairs(graph), merges or Merges()
    given = {("e", a, b) for a, b in edges} | {("m", a, b) for a, b in moves}
    later = sorted(merges.links - given)
    curved = len(edges) + len(later) <= _CURVED_EDGES
    widest = max(map(len, [*colors, *graph.precolored.values(), "spill"]))
    statements = [
        "layout=neato",
        "overlap=vpsc" if curved or len(graph.neighbors) <= _PACKED_NODES else "overlap=scale",
        f"splines={str(curved).lower()}",
        'sep="+11"; esep="+5"; pack=14; outputorder=edgesfirst',
        "node [fixedsize=true, height=0.62, style=filled, fillcolor=white, fontsize=15]",
        f'edge [len={_edge_length(graph):.2f}, color="#5c6677"]',
        *([f"label={dot.quoted(title)}", "labelloc=t"] if title else []),
    ]
    for node, name in graph.distinct_names.items():
        place = places.get(node)
        letters = max(len(name), merges.widths.get(node, 0))
        looks = [f"width={max(0.15 * letters + 0.22, 0.125 * widest + 0.1):.2f}"]
        if place == "spill" or (place and is_slot(place)):
            place = "spill"
            if not key:  # a page shows a spill only from the step that makes it
                looks.append(f'shape=box, color="{SPILL}", fontcolor="{SPILL}", penwidth=2')
        elif place:
            looks.append(f'fillcolor="{colors.get(place, COLORS[-1])}"')
        if node in graph.precolored:
            looks.append("penwidth=3")
        if not key:
            looks += _attributes_to_read_back(graph, node)
        label = dot.quoted(name, place or " ") if place or key else dot.quoted(name)
        statements.append(statement(f"n{node}", f"n{node}", f"label={label}", *looks))
    statements += [statement(f"n{a} -- n{b}", f"e{a}-{b}") for a, b in edges]
    dashed = f'style=dashed, penwidth=2.6, color="{MOVE}"'  # a color of its own, as it may lie on top of an edge
    statements += [statement(f"n{a} -- n{b}", f"m{a}-{b}", dashed) for a, b in moves]
    for letter, a, b in later:
        statements.append(statement(f"n{a} -- n{b}", f"{letter}{a}-{b} later", *([dashed] if letter == "m" else [])))
    return dot.graph(statements, "graph")


def allocation_dot(allocation: Allocation, title: str = "") -> str:
    """The graph before any spill, with where each variable ended up."""
    return graph_dot(allocation.graph, allocation.locations, fills(allocation), title)


def size_of(graph: Graph) -> tuple[int, int]:
    return len(graph.neighbors), sum(map(len, graph.neighbors.values())) // 2 + len(graph.moves)


def check_layout(graph: Graph) -> None:
    nodes, edges = size_of(graph)
    if nodes > LAYOUT_NODES or edges > LAYOUT_EDGES:
        raise LimitError(
            f"{graph.name} has {nodes:,} nodes and {edges:,} edges, too many to draw (the limits are "
            f"{LAYOUT_NODES} and {LAYOUT_EDGES:,}); lay out --format dot yourself",
            graph.file,
        )


def graph_svg(source: str) -> str:
    return dot.to_svg(source, "neato")


def graph_table(graph: Graph, spill_costs: Mapping[int, Cost]) -> Table:
    names = graph.distinct_names
    partners: dict[int, list[str]] = {}
    for a, b in move_pairs(graph):
        partners.setdefault(a, []).append(names[b])
        partners.setdefault(b, []).append(names[a])
    rows = [
        (
            names[node],
            str(plain(spill_costs[node])) if node in spill_costs else graph.precolored.get(node, "never"),
            str(len(near)),
            " ".join(names[other] for other in sorted(near)),
            " ".join(partners.get(node, ())),
        )
        for node, near in graph.neighbors.items()
    ]
    columns = ("node", "spill cost", "degree", "neighbors", "moves")[: 5 if partners else 4]
    return Table(columns, [row[: len(columns)] for row in rows])
