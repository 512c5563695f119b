"""What the heuristics share: try, spill, and start over; and the choice of what to spill."""

import heapq
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from attrs import define, field

from alloc.coloring.graph import Coloring, Graph
from alloc.coloring.problem import Problem
from alloc.model.errors import AllocatorError
from alloc.model.trace import Event, MoveTest
from alloc.model.units import Cost, plain

Attempt: TypeAlias = tuple[dict[int, int], list[int]]  # the colors, and the nodes that got none

# The node with the lowest key goes first. No key falls as the degree does, which `Candidates` relies on.
SPILL_CHOICES: dict[str, Callable[[Problem, int, Cost, int], Any]] = {
    "cost-over-degree": lambda problem, node, cost, degree: cost / max(degree, 1),
    "most-conflicts": lambda problem, node, cost, degree: -degree,
    "fewest-accesses": lambda problem, node, cost, degree: problem.accesses(node),
    "outside-loops": lambda problem, node, cost, degree: (problem.loop_depth(node), cost / max(degree, 1)),
}


@define
class Run:
    """One allocator at work on one problem."""

    problem: Problem
    registers: int
    spill_choice: str = "cost-over-degree"
    trace: list[Event] | None = None
    spilled: set[int] = field(factory=set)
    fixed: Mapping[int, int] = field()
    tests: list[MoveTest] = field(factory=list)  # those that wait for the next step of the trace

    @fixed.default
    def _precolored(self) -> Mapping[int, int]:
        return self.problem.fixed

    def graph(self) -> Graph:
        return self.problem.graph(self.spilled)

    def choices(self, node: int) -> Sequence[int]:
        return self.problem.choices(node, self.registers)

    def room(self, nodes: Iterable[int]) -> dict[int, int]:
        """How many colors each node may take: K, unless it is constrained."""
        if not self.problem.allowed:
            return dict.fromkeys(nodes, self.registers)
        return {node: len(self.choices(node)) for node in nodes}

    def note(
        self,
        kind: str,
        nodes: Iterable[int],
        reason: str,
        *values: object,
        color: int | None = None,
        ties: Iterable[int] = (),
    ) -> None:
        """Record a step. The reason is a format for the values."""
        if self.trace is not None:
            tests, self.tests = tuple(self.tests), []
            rule = self.spill_choice if kind == "candidate" else ""
            why = reason.format(*values)
            self.trace.append(Event(kind, tuple(nodes), why, color, tests=tests, ties=tuple(ties), rule=rule))

    def name_of(self, node: int) -> str:
        """For the trace alone: a temporary's name takes time to make."""
        return "" if self.trace is None else self.problem.names[node]

    def until_colored(self, attempt: Callable[["Run"], Attempt]) -> Coloring:
        """Each round spills a variable that no later round can spill again, so this stops."""
        problem = self.problem
        self.spilled |= problem.in_memory
        while True:
            self.note("build", sorted(self.spilled), "with the spill code" if self.spilled else "from liveness")
            colors, uncolored = attempt(self)
            spills = [node for node in uncolored if node in problem.weights]
            if uncolored and not spills:
                target = problem.machine.name if problem.machine else f"K = {self.registers}"
                message = f"this method finds no way to fit the operands into {target}; try --method exact"
                raise AllocatorError(message, problem.file, problem.widest_line)
            self.spilled.update(spills)
            if not spills or not problem.restarts:
                return Coloring(frozenset(self.spilled), colors)
            self.note("restart", sorted(spills), "load before each use, store after each definition, start over")


class Candidates:
    """The nodes that might be spilled, best first. `degree` is the allocator's own, and holds the nodes that remain.

    Keys are brought up to date only when they reach the front.
    """

    def __init__(
        self, run: Run, degree: Mapping[int, int], costs: Mapping[int, Cost], nodes: Iterable[int] = ()
    ) -> None:
        self.run, self.degree, self.costs = run, degree, costs
        self.heap = sorted(map(self._entry, nodes))

    def _entry(self, node: int) -> tuple[bool, Any, int]:
        if node not in self.costs:  # a temporary, as a last resort
            return True, 0, node
        key = SPILL_CHOICES[self.run.spill_choice](self.run.problem, node, self.costs[node], self.degree[node])
        return False, key, node

    def add(self, node: int) -> None:
        heapq.heappush(self.heap, self._entry(node))

    def take(self) -> int:
        while True:
            entry = heapq.heappop(self.heap)
            if (node := entry[-1]) in self.degree:
                if entry == self._entry(node):
                    break
                self.add(node)
        run, cost = self.run, plain(self.costs[node]) if node in self.costs else "infinite"
        reason = "no degree is below {}; first by {} (cost {}, degree {})"
        run.note("candidate", [node], reason, len(run.choices(node)), run.spill_choice, cost, self.degree[node])
        return node
