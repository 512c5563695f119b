"""The engine on a caller's own networkx DiGraph."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

from dataflow.cfg import FlowGraph
from dataflow.engine.equations import Direction, GraphEquations
from dataflow.engine.lattices import Lattice, T, powerset
from dataflow.engine.solver import fixpoint
from dataflow.errors import InputError
from dataflow.text import unknown


def solve_graph(
    graph: Any,
    entry: Hashable,
    lattice: Lattice[T],
    transfer: Callable[[Any, T], T],
    *,
    direction: Direction = "forward",
    boundary: T | None = None,
) -> dict[Any, tuple[T, T]]:
    """The facts before and after each node that `entry` reaches, in program order.

    `boundary` flows into the entry (forward) or into every node with no successor (backward). It
    defaults to the lattice's top.
    """
    if entry not in graph:
        raise InputError(f"the entry {entry!r} is not a node of the graph")
    import networkx

    reached = networkx.descendants(graph, entry)
    nodes = [entry, *(node for node in graph if node in reached)]
    number = {node: n for n, node in enumerate(nodes)}
    flow = FlowGraph([[number[s] for s in graph.successors(node)] for node in nodes])
    start = lattice.top if boundary is None else boundary
    equations = GraphEquations(
        direction, lattice, lambda n, fact: transfer(nodes[n], fact), lambda _: start, max_changes=100_000
    )
    before, after = fixpoint(flow, equations, names=nodes).in_program_order(direction)
    return dict(zip(nodes, zip(before, after)))


def solve_gen_kill(
    graph: Any,
    entry: Hashable,
    gen: Mapping[Any, Iterable[Hashable]],
    kill: Mapping[Any, Iterable[Hashable]],
    *,
    direction: Direction = "forward",
    meet: str = "union",
    boundary: Iterable[Hashable] = (),
) -> dict[Any, tuple[frozenset[Any], frozenset[Any]]]:
    """`solve_graph` for `gen | (fact - kill)`. A node that is left out has empty sets.

    >>> import networkx
    >>> solve_gen_kill(networkx.DiGraph([(1, 2)]), 1, {1: {"d1"}}, {2: {"d1"}})[2]
    (frozenset({'d1'}), frozenset())
    """
    if meet not in ("union", "intersection"):
        raise InputError(unknown("meet", meet, ("union", "intersection")))
    gens, kills, start = _by_node(graph, "gen", gen), _by_node(graph, "kill", kill), _as_set("boundary", boundary)
    lattice = powerset(None if meet == "union" else start.union(*gens.values(), *kills.values()))
    return solve_graph(
        graph,
        entry,
        lattice,
        lambda node, fact: gens[node] | (fact - kills[node]),
        direction=direction,
        boundary=start,
    )


def _by_node(graph: Any, what: str, sets: Mapping[Any, Iterable[Hashable]]) -> dict[Any, frozenset[Any]]:
    for node in sets:
        if node not in graph:
            raise InputError(f"{what} names {node!r}, which is not a node of the graph")
    return {node: _as_set(f"{what}[{node!r}]", sets.get(node, ())) for node in graph}


def _as_set(what: str, facts: Iterable[Hashable]) -> frozenset[Any]:
    if isinstance(facts, str):
        raise InputError(f"{what} is a string, which would be read letter by letter; write {{{facts!r}}}")
    return frozenset(facts)
