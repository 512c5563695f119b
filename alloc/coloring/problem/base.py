"""What an allocator of whole variables is asked: to color a graph, and what each spill costs.

A bare graph and a function each answer these questions in their own way, so no allocator asks which it has.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import count

from alloc.coloring.graph import Coloring, Graph
from alloc.coloring.intervals import Interval
from alloc.coloring.pressure import Point
from alloc.model.solution import Solution
from alloc.model.units import Cost
from dataflow.ir.machine import Location, Machine, Register, Slot


class Problem:
    """Variables are the nodes that the user named. Colors count from 0."""

    name: str
    file: str
    names: Sequence[str]
    variables: Sequence[int]
    weights: Mapping[int, Cost]
    machine: Machine | None = None  # with none, the K that goes with the problem means `Machine.uniform(K)`
    in_memory: frozenset[int] = frozenset()  # spilled, whatever the allocator wants
    fixed: Mapping[int, int] = {}  # the color of each precolored node
    allowed: Mapping[int, frozenset[int]] = {}  # the colors of each node that may not take just any
    preferred: Mapping[int, Sequence[int]] = {}  # colors that would save a node a move
    color_costs: Mapping[int, int] = {}  # what it costs to use a color at all: those of callee-saved registers
    always_used: frozenset[int] = frozenset()  # colors that the code itself demands
    restarts = False  # whether a spill brings spill code, and so another round

    @property
    def widest_line(self) -> int:
        """Of the instruction that needs the most registers."""
        return 0

    def graph(self, spilled: Collection[int] = ()) -> Graph:
        """The graph to color once these variables are spilled."""
        raise NotImplementedError

    def given_graph(self) -> Graph:
        """The graph before any spill, as users see it: with its reserved nodes, which no allocator colors."""
        return self.graph()

    def whole_graph(self, spillable: Collection[int]) -> Graph:
        """Every variable, and the temporaries of the spillable ones. `graph` is an induced subgraph of it."""
        return self.graph()

    def intervals(self, spilled: Collection[int]) -> list[Interval]:
        """Of the nodes of `graph(spilled)` that are not precolored."""
        raise NotImplementedError

    def points(self, above: int = -1) -> Iterable[Point]:
        """Where in the code more than so many registers may be needed."""
        return ()

    def owner(self, node: int) -> int | None:
        """The spilled variable that a temporary carries."""
        return None

    def line_of(self, node: int) -> int:
        """Of a temporary."""
        return 0

    def register_names(self, registers: int) -> list[str]:
        """By color."""
        raise NotImplementedError

    def require(self, registers: int) -> None:
        """Raise if it is plain that so few registers cannot work."""

    def accesses(self, variable: int) -> Cost:
        return self.weights[variable]

    def loop_depth(self, variable: int) -> int:
        return 0

    def cost(self, spilled: Iterable[int], colors: Iterable[int] = ()) -> Cost:
        used = self.always_used.union(colors) if self.color_costs else ()
        return sum(self.weights[variable] for variable in spilled) + sum(self.color_costs.get(c, 0) for c in used)

    def choices(self, node: int, registers: int) -> Sequence[int]:
        """The colors that a node may take, cheapest first."""
        if node not in self.allowed:
            return range(registers)
        return [color for color in self._in_order[self.allowed[node]] if color < registers]

    @cached_property
    def _in_order(self) -> dict[frozenset[int], list[int]]:
        return {colors: sorted(colors) for colors in set(self.allowed.values())}

    def locations(self, coloring: Coloring, registers: int) -> dict[int, Location]:
        """By node. Spilled variables share a slot where they can."""
        names, machine = list(map(Register, self.register_names(registers))), self.machine or Machine.uniform(1)
        slots = self._homes()
        private = set(slots.values())
        for variable, rivals in self._slot_rivals(sorted(coloring.spilled - self.in_memory)).items():
            taken = {slots.get(other) for other in rivals} | private
            slots[variable] = next(slot for slot in map(machine.slot, count()) if slot not in taken)
        found: dict[int, Location] = {node: names[color] for node, color in coloring.colors.items()}
        return found | slots

    def solution(self, locations: Mapping[int, Location]) -> Solution | None:
        """The code with each node in its location; None if there is no code."""
        return None

    def _homes(self) -> dict[int, Slot]:
        return {}

    def _slot_rivals(self, spilled: Sequence[int]) -> dict[int, set[int]]:
        """For each, the variables that it may not share a slot with."""
        neighbors = self.graph().neighbors if spilled else {}
        return {variable: neighbors[variable] for variable in spilled}
