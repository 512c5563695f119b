"""A bare graph as a problem: there is no spill code, and a spilled node costs its weight."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import count, islice

from alloc.coloring.graph import Coloring, Graph
from alloc.coloring.intervals import Interval, graph_intervals
from alloc.coloring.problem.base import Problem
from alloc.model.cost import CostModel, own_weights
from alloc.model.errors import TooFewRegistersError
from dataflow.errors import InputError
from dataflow.ir.machine import Location, Machine, Register
from dataflow.text import natural, unknown


def _colors_of(names: Sequence[str], reserved: Collection[str]) -> dict[str, int]:
    """`r3` is the fourth register, less the reserved ones below it; any other name takes the first free color."""
    numbers = {name: int(name[1:]) for name in (*names, *reserved) if re.fullmatch(r"r[0-9]{1,9}", name)}
    skipped = [numbers[name] for name in reserved if name in numbers]
    colors = {name: numbers[name] - sum(n < numbers[name] for n in skipped) for name in names if name in numbers}
    taken = set(colors.values())
    free = (color for color in count() if color not in taken)
    return colors | {name: next(free) for name in dict.fromkeys(names) if name not in colors}


def _colors_on(machine: Machine, names: Sequence[str], file: str) -> dict[str, int]:
    colors = {}
    for name in names:
        if (register := machine.register(name)) is None:
            raise InputError(unknown(f"register of {machine.name}", name, machine.registers), file)
        colors[name] = machine.registers.index(register)
    return colors


class GraphProblem(Problem):
    """On a machine, a node that lists no registers may take those of the class for untyped values."""

    def __init__(self, graph: Graph, cost_model: CostModel, machine: Machine | None = None) -> None:
        self.source, self.name, self.file = graph, graph.name, graph.file
        self.names, self.variables, self.machine = graph.names, list(graph.neighbors), machine
        self.weights = dict.fromkeys(graph.weights, 1) if cost_model == "variables" else graph.weights
        if isinstance(cost_model, Mapping):
            own = own_weights(cost_model, (graph.names[node] for node in graph.weights))
            self.weights = {node: own.get(graph.names[node], weight) for node, weight in graph.weights.items()}
        self._reserved = {graph.precolored[node] for node in graph.reserved}
        usable = {node: name for node, name in graph.precolored.items() if node not in graph.reserved}
        lists = {node: names - self._reserved for node, names in graph.allowed.items() if node not in graph.precolored}
        named = [*usable.values(), *sorted(set().union(*lists.values()), key=natural)]
        colors = _colors_on(machine, named, graph.file) if machine else _colors_of(named, self._reserved)
        self._named = {color: name for name, color in colors.items()}
        self.fixed = {node: colors[name] for node, name in usable.items()}
        self.allowed = {node: frozenset(colors[name] for name in names) for node, names in lists.items()}
        if machine:
            its_class = machine.class_for(None) or machine.classes[0]
            barred = {machine.register(name) for name in self._reserved}
            usual = frozenset(machine.registers.index(r) for r in its_class.registers if r not in barred)
            self.allowed = {node: self.allowed.get(node, usual) for node in graph.neighbors if node not in self.fixed}

    def graph(self, spilled: Collection[int] = ()) -> Graph:
        return self.source.without({*spilled, *self.source.reserved})

    def given_graph(self) -> Graph:
        return self.source

    def intervals(self, spilled: Collection[int]) -> list[Interval]:
        return graph_intervals(self.graph(spilled))

    def register_names(self, registers: int) -> list[str]:
        numbered = (
            self.machine.registers if self.machine else (f"r{n}" for n in count() if f"r{n}" not in self._reserved)
        )
        return [self._named.get(color, name) for color, name in enumerate(islice(numbered, registers))]

    def require(self, registers: int) -> None:
        for node, color in self.fixed.items():
            if color >= registers:
                message = f"node {self.names[node]} is precolored {self._named[color]}"
                raise TooFewRegistersError(f"{message}, so K must be {color + 1} or more", self.file)
        # Leaving out `r5` of a list is plain when K is 4; which of `eax` and `ebx` to leave out is not.
        for color, name in self._named.items():
            if color >= registers and not re.fullmatch(r"r[0-9]{1,9}", name):
                message = f"the nodes name {len(self._named)} registers, such as {name}"
                raise TooFewRegistersError(f"{message}, so K must be {max(self._named) + 1} or more", self.file)

    def locations(self, coloring: Coloring, registers: int) -> dict[int, Location]:
        precolored: dict[int, Location] = {node: Register(name) for node, name in self.source.precolored.items()}
        return precolored | super().locations(coloring, registers)
