"""An interference graph, and a coloring of one."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from attrs import evolve, field, frozen

from alloc.model.units import Cost
from dataflow.text import fresh


@frozen(eq=False, repr=False)
class Graph:
    """Nodes are numbers that index `names`; ties break towards the lower.

    A node with no weight cannot be spilled: it is precolored, or a temporary of the spill code.
    """

    names: Sequence[str]
    neighbors: Mapping[int, set[int]]
    weights: Mapping[int, Cost]
    moves: Sequence[tuple[int, int]] = ()
    precolored: Mapping[int, str] = field(factory=dict)  # the name of its register
    reserved: frozenset[int] = frozenset()  # precolored with a register that nobody else may take
    name: str = "graph"
    file: str = ""
    registers: int | None = None  # the K that the file names
    notes: tuple[str, ...] = ()
    allowed: Mapping[int, frozenset[str]] = field(factory=dict)  # the registers of a node that may not take just any

    def __repr__(self) -> str:
        return f"<Graph {self.name}: {len(self.neighbors)} nodes>"

    def weight(self, node: int) -> Cost:
        """For export: a temporary weighs more than all the variables together."""
        return self.weights.get(node, self._prohibitive)

    @cached_property
    def _prohibitive(self) -> Cost:
        return 1000 * (sum(self.weights.values()) + 1)

    @cached_property
    def distinct_names(self) -> dict[int, str]:
        """Two statements on one line give their temporaries the same name."""
        found: dict[str, int] = {}
        for node in self.neighbors:
            found[fresh(self.names[node], found)] = node
        return {node: name for name, node in found.items()}

    def edges(self) -> Iterator[tuple[int, int]]:
        return ((a, b) for a, near in self.neighbors.items() for b in sorted(near) if a < b)

    def without(self, nodes: Collection[int]) -> "Graph":
        gone = set(nodes)
        if not gone:
            return self
        neighbors = {node: near - gone for node, near in self.neighbors.items() if node not in gone}
        moves = [move for move in self.moves if gone.isdisjoint(move)]
        precolored = {node: register for node, register in self.precolored.items() if node not in gone}
        return evolve(self, neighbors=neighbors, moves=moves, precolored=precolored, reserved=self.reserved - gone)


@frozen
class Coloring:
    """The spilled variables, and a color for every node of the graph that remains."""

    spilled: frozenset[int]
    colors: Mapping[int, int]


def induced(neighbors: Mapping[int, set[int]], nodes: Iterable[int]) -> dict[int, set[int]]:
    kept = set(nodes)
    return {node: neighbors[node] & kept for node in sorted(kept)}


def lowest_free(taken: Collection[int | None]) -> int:
    color = 0
    while color in taken:
        color += 1
    return color
