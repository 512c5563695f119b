"""The engine on a caller's own networkx DiGraph."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

from dataflow.cfg import FlowGraph
from dataflow.engine.lattices import Lattice, T, powerset
from dataflow.engine.solver import Direction, Equations, fixpoint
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
    equations = Equations(
        direction, lattice, lambda n, fact: transfer(nodes[n], fact), lambda _: start, max_changes=100_000
    )
    solution = fixpoint(flow, equations, names=nodes)
    sides = solution.incoming, solution.outgoing
    return dict(zip(nodes, zip(*(sides if direction == "forward" else sides[::-1]))))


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
    gens, kills = ({node: frozenset(sets.get(node, ())) for node in graph} for sets in (gen, kill))
    start = frozenset(boundary)
    lattice = powerset(None if meet == "union" else start.union(*gens.values(), *kills.values()))
    return solve_graph(
        graph,
        entry,
        lattice,
        lambda node, fact: gens[node] | (fact - kills[node]),
        direction=direction,
        boundary=start,
    )
