"""What every allocator and the oracle are asked: a function or a bare graph, with its spill costs."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import count, islice

from attrs import evolve

from alloc.graph.graph import Graph
from alloc.machine.machine import COST_MODELS, Cost, TooFewRegistersError, access_weight
from alloc.model.interference import Code, build
from dataflow.cfg import loop_depths
from dataflow.errors import InputError
from dataflow.ir import Function
from dataflow.passes.unssa import from_ssa
from dataflow.text import count as counted
from dataflow.text import unknown


class Problem:
    """Variables are the nodes that the user named. Colors count from 0."""

    name: str
    file: str
    cost_model: str
    names: Sequence[str]
    variables: Sequence[int]
    weights: Mapping[int, Cost]
    in_memory: frozenset[int] = frozenset()  # spilled, whatever the allocator wants
    fixed: Mapping[int, int] = {}  # the color of each precolored node
    restarts = False  # whether a spill brings spill code, and so another round
    widest_line = 0  # of the instruction that needs the most registers
    notes: tuple[str, ...] = ()

    def graph(self, spilled: Collection[int] = ()) -> Graph:
        """The graph to color once these variables are spilled."""
        raise NotImplementedError

    def given_graph(self) -> Graph:
        """The graph before any spill, as users see it: with its reserved nodes, which no allocator colors."""
        return self.graph()

    def graph_with_costs(self) -> Graph:
        return evolve(self.given_graph(), weights=self.weights)

    def whole_graph(self, spillable: Collection[int]) -> Graph:
        """Every variable, and the temporaries of the spillable ones. `graph` is an induced subgraph of it."""
        return self.graph()

    def owner(self, node: int) -> int | None:
        """The spilled variable that a temporary carries."""
        return None

    def register_names(self, registers: int) -> list[str]:
        return [f"r{color}" for color in range(registers)]

    def require(self, registers: int) -> None:
        """Raise if it is plain that so few registers cannot work."""

    def accesses(self, variable: int) -> Cost:
        return self.weights[variable]

    def loop_depth(self, variable: int) -> int:
        return 0

    def cost(self, spilled: Iterable[int]) -> Cost:
        return sum(self.weights[variable] for variable in spilled)


def _colors_of(names: Sequence[str], reserved: Collection[str]) -> dict[str, int]:
    """`r3` is the fourth register, less the reserved ones below it; any other name takes the first free color."""
    numbers = {name: int(name[1:]) for name in (*names, *reserved) if re.fullmatch(r"r[0-9]{1,9}", name)}
    skipped = [numbers[name] for name in reserved if name in numbers]
    colors = {name: numbers[name] - sum(n < numbers[name] for n in skipped) for name in names if name in numbers}
    taken = set(colors.values())
    free = (color for color in count() if color not in taken)
    return colors | {name: next(free) for name in dict.fromkeys(names) if name not in colors}


class GraphProblem(Problem):
    def __init__(self, graph: Graph, cost_model: str) -> None:
        self.source, self.name, self.file, self.notes = graph, graph.name, graph.file, graph.notes
        self.names, self.variables = graph.names, list(graph.neighbors)
        self.cost_model = "variables" if cost_model == "variables" else "weights"
        self.weights = dict.fromkeys(graph.weights, 1) if cost_model == "variables" else graph.weights
        self._reserved = {graph.precolored[node] for node in graph.reserved}
        usable = {node: name for node, name in graph.precolored.items() if node not in graph.reserved}
        colors = _colors_of(list(usable.values()), self._reserved)
        self._named = {color: name for name, color in colors.items()}
        self.fixed = {node: colors[name] for node, name in usable.items()}

    def graph(self, spilled: Collection[int] = ()) -> Graph:
        return self.source.without({*spilled, *self.source.reserved})

    def given_graph(self) -> Graph:
        return self.source

    def register_names(self, registers: int) -> list[str]:
        numbered = (name for n in count() if (name := f"r{n}") not in self._reserved)
        return [self._named.get(color, name) for color, name in enumerate(islice(numbered, registers))]

    def require(self, registers: int) -> None:
        for node, color in self.fixed.items():
            if color >= registers:
                message = f"node {self.names[node]} is precolored {self._named[color]}"
                raise TooFewRegistersError(f"{message}, so K must be {color + 1} or more", self.file)


class ProgramProblem(Problem):
    restarts = True

    def __init__(self, function: Function, cost_model: str) -> None:
        self.source, self.name, self.file, self.cost_model = function, function.name, function.file, cost_model
        self.function = from_ssa(function)
        self.code = code = Code(self.function)
        self.names, self.variables = code, range(len(code.variables))
        self.in_memory = frozenset(code.number[name] for name in self.function.addressed)
        self._accesses, self._depths = Counter(code.arriving), dict.fromkeys(self.variables, 0)
        weights = Counter(code.arriving)
        for sites, depth in zip(code.sites, loop_depths(code.cfg)):
            touched = [v for site in sites for v in site.uses] + [site.dest for site in sites if site.dest is not None]
            self._accesses.update(touched)
            weight = access_weight(cost_model, depth)
            for variable in touched:
                weights[variable] += weight
                if depth > self._depths[variable]:
                    self._depths[variable] = depth
        self.weights = {v: 1 if cost_model == "variables" else weights[v] for v in self.variables}
        widest = max(code.all_sites, key=lambda site: len(site.loaded), default=None)
        self.widest_line = widest.instruction.line if widest else 0
        self.notes = tuple(self._notes())

    def _notes(self) -> Iterator[str]:
        if dead := [name for name in self.source.successors if name not in self.function.successors]:
            yield f"Unreachable, and dropped: {', '.join(dead)}."
        if self.source.has_phis:
            yield "Phis were lowered to copies first."
        if self.in_memory:
            yield f"Always in memory, as their address is taken: {', '.join(self.function.addressed)}."
        if self.source.language == "llvm":
            yield "LLVM's values are allocated on the abstract machine; this says nothing of LLVM's own back end."

    @cached_property
    def unspilled(self) -> Graph:
        """The graph before any spill that an allocator chooses."""
        return self._graph(self.in_memory, self.in_memory)

    def _graph(self, absent: Collection[int], carried: Collection[int]) -> Graph:
        neighbors, moves = build(self.code, set(absent), set(carried))
        return Graph(self.names, neighbors, self.weights, moves, name=self.name, file=self.file)

    def graph(self, spilled: Collection[int] = ()) -> Graph:
        gone = self.in_memory.union(spilled)
        return self.unspilled if gone == self.in_memory else self._graph(gone, gone)

    def whole_graph(self, spillable: Collection[int]) -> Graph:
        return self._graph(self.in_memory, self.in_memory.union(spillable))

    def owner(self, node: int) -> int | None:
        return self.code.temporary(node).variable if node >= len(self.variables) else None

    def require(self, registers: int) -> None:
        for site in (site for site in self.code.all_sites if len(site.loaded) > registers):
            apart: list[int] = []  # operands that are copies of each other might share a register
            for v in site.loaded:
                if v in self.in_memory or all(u in self.in_memory or u in self.unspilled.neighbors[v] for u in apart):
                    apart.append(v)
            if len(apart) > registers:
                names = ", ".join(self.names[v] for v in apart)
                message = f"`{site.instruction}` needs {counted(len(apart), 'register')} at once, for {names}"
                raise TooFewRegistersError(f"{message}; K is {registers}", self.file, site.instruction.line)

    def accesses(self, variable: int) -> Cost:
        return self._accesses[variable]

    def loop_depth(self, variable: int) -> int:
        return self._depths[variable]


def problem_of(subject: Function | Graph, cost_model: str = "loops") -> Problem:
    if cost_model not in COST_MODELS:
        raise InputError(unknown("cost model", cost_model, COST_MODELS))
    return GraphProblem(subject, cost_model) if isinstance(subject, Graph) else ProgramProblem(subject, cost_model)
