"""networkx graphs, and their node-link form in JSON.

A node may have a `weight`, a `register` (it is precolored), `reserved`, and a list of the registers that are
`allowed`; the graph may have `moves`.
"""

import json
import re
from typing import Any

from alloc.coloring.formats.builder import GraphBuilder
from alloc.coloring.graph import Graph
from alloc.model.units import plain
from dataflow.errors import InputError
from dataflow.text import hint, natural

_NODE_KEYS = ("weight", "register", "reserved", "allowed")
_MISNAMED = {
    "cost": "weight",
    "spill_cost": "weight",
    "reg": "register",
    "color": "register",
    "registers": "allowed",
    "precolor": "register",
    "precolored": "register",
}


def from_data(data: dict[str, Any], file: str) -> Graph:
    about = data | data["graph"] if isinstance(data.get("graph"), dict) else data
    graph = GraphBuilder(file, about["name"] if isinstance(about.get("name"), str) else None)

    def listed(key: str) -> list[Any]:
        found = data.get(key, about.get(key, []))
        if not isinstance(found, list | tuple):
            graph.fail(f'"{key}" must be a list')
        return list(found)

    def name(value: Any) -> str:
        if value is None or value == "" or isinstance(value, dict):
            graph.fail('every node needs an "id", a name or a number')
        return str(value)

    def ends(item: Any, what: str) -> tuple[int, int]:
        pair = (item.get("source"), item.get("target")) if isinstance(item, dict) else item
        if not isinstance(pair, list | tuple) or len(pair) != 2 or None in pair:
            graph.fail(f'{what} is a pair of nodes, or an object with "source" and "target"; not {str(item)[:60]}')
        for end in map(name, pair):
            if "nodes" not in data:
                graph.node_named(end)
            if end not in graph.number:
                graph.fail(f'{what} names {end!r}, which is not among the "nodes"{hint(end, graph.number)}')
        return graph.number[name(pair[0])], graph.number[name(pair[1])]

    ignored: dict[str, None] = {}
    for item in listed("nodes"):
        item = item if isinstance(item, dict) else {"id": item}
        _describe(graph, graph.add_node(name(item.get("id"))), item)
        ignored |= dict.fromkeys(str(key) for key in item if key not in (*_NODE_KEYS, "id", "temporary"))
    for key in ignored:
        mend = hint(_MISNAMED.get(key.lower(), key), _NODE_KEYS) or f"; those that count are {', '.join(_NODE_KEYS)}."
        graph.notes.append(f"Warning: the node key {key!r} is ignored{mend}")
    for source, others in zip(list(graph.number), listed("adjacency")):  # networkx.adjacency_data
        for other in others if isinstance(others, list) else [others]:
            graph.add_edge(*ends([source, other.get("id") if isinstance(other, dict) else other], "an edge"))
    if data.keys().isdisjoint(("edges", "links", "adjacency")):
        graph.fail('a graph needs a list of "edges", even an empty one')
    for item in listed("edges") + listed("links"):
        graph.add_edge(*ends(item, "an edge"))
    graph.moves = [ends(item, "a move") for item in listed("moves")]
    registers = about.get("registers")
    if whole := re.fullmatch(r"(-?[0-9]{1,18})(\.0*)?", str(registers).strip()):
        return graph.graph(int(whole[1]))
    if registers is not None:
        graph.notes.append(f'Warning: "registers" is ignored, as {str(registers)[:40]} is not a whole number.')
    return graph.graph()


def _describe(graph: GraphBuilder, node: int, item: dict[str, Any]) -> None:
    if item.get("weight") is not None:
        graph.weigh(node, item["weight"])
    if item.get("register") is not None:
        graph.precolor(node, item["register"], bool(item.get("reserved")))
    if isinstance(allowed := item.get("allowed"), list | tuple):
        graph.allow(node, allowed)
    elif isinstance(allowed, set | frozenset):
        graph.allow(node, sorted(allowed, key=str))
    elif allowed is not None:
        graph.fail(f'"allowed" is a list of registers, such as ["r0", "r2"]; not {str(allowed)[:40]!r}')
    if item.get("reserved") and item.get("register") is None:
        graph.notes.append(f'Warning: {item["id"]} is "reserved" but has no "register", so it is a usual node.')


def from_networkx(graph: Any) -> Graph:
    """Nodes are known by `str(node)`."""
    import networkx

    if not isinstance(graph, networkx.Graph):
        raise InputError(f"expected a function, a graph or a path, not a {type(graph).__name__}")
    nodes = [attributes | {"id": str(node)} for node, attributes in graph.nodes(data=True)]
    return from_data({"graph": graph.graph, "nodes": nodes, "edges": list(graph.edges())}, "")


def to_data(graph: Graph, registers: int | None = None) -> dict[str, Any]:
    """Temporaries come first, so that even a first-fit allocator gives them a register."""
    names = graph.distinct_names

    def about(node: int) -> dict[str, Any]:
        if node in graph.reserved:
            return {"register": graph.precolored[node], "reserved": True}
        if node in graph.precolored:
            return {"register": graph.precolored[node]}
        found: dict[str, Any] = {"weight": plain(graph.weight(node))}
        if node not in graph.weights:
            found["temporary"] = True
        if node in graph.allowed:
            found["allowed"] = sorted(graph.allowed[node], key=natural)
        return found

    nodes = [{"id": names[node]} | about(node) for node in sorted(graph.neighbors, key=graph.weights.__contains__)]
    registers = registers or graph.registers
    return {
        "directed": False,
        "multigraph": False,
        "graph": {"name": graph.name} | ({"registers": registers} if registers else {}),
        "nodes": nodes,
        "edges": [{"source": names[a], "target": names[b]} for a, b in graph.edges()],
        "moves": [[names[a], names[b]] for a, b in graph.moves],
    }


def for_export(data: dict[str, Any]) -> dict[str, Any]:
    """With the moves under "graph" too, which is where `networkx.node_link_graph` keeps them."""
    return data | {"graph": data["graph"] | {"moves": data["moves"]}} if data["moves"] else data


def to_networkx(data: dict[str, Any]) -> Any:
    import networkx

    graph = networkx.node_link_graph(data, edges="edges")
    graph.graph["moves"] = [tuple(move) for move in data["moves"]]
    return graph


def write(graph: Graph) -> str:
    return json.dumps(for_export(to_data(graph)), indent=1) + "\n"
