"""An allocator's trace, replayed: each event with its names, and the stack or active list that it leaves."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

from attrs import field, frozen

from alloc.coloring.graph import Graph
from alloc.judge.allocate import allocate
from alloc.judge.allocation import Allocation
from alloc.model.cost import CostModel
from alloc.model.trace import Event, MoveTest
from dataflow.display import Displayed
from dataflow.ir.machine import Machine
from dataflow.text import PathLike, listed

KEPT = 64  # of the stack, at each step: all of it at every step would be quadratic


@frozen
class Step:
    """`held` is the last `KEPT` of the stack, top last, or of the active list, by increasing end.

    For a method that splits, it is the variables in registers.
    """

    round: int
    kind: str
    nodes: tuple[int, ...]
    names: tuple[str, ...]
    register: str | None
    reason: str
    held: tuple[int, ...]
    depth: int
    details: tuple[str, ...] = field(default=(), repr=False)  # sentences on how a tie was broken
    # The tests of moves since the step before. The last of a `coalesce` is its own.
    tests: tuple[MoveTest, ...] = field(default=(), repr=False)
    rule: str = field(default="", repr=False)  # of a candidate: the spill choice


@frozen
class Round:
    """One attempt to color, on the graph that is left once `spilled` are spilled."""

    number: int
    spilled: frozenset[int]
    graph: Graph
    steps: Sequence[Step]

    def name(self, node: int) -> str:
        return self.graph.distinct_names.get(node) or self.graph.names[node]

    @cached_property
    def registers(self) -> dict[int, str]:
        """What each node was given, even if linear scan took it away again."""
        return {step.nodes[0]: step.register for step in self.steps if step.register}


@frozen(slots=False)
class Steps(Displayed):
    """The steps of an allocation that was made with `trace=True`. The oracle takes none."""

    allocation: Allocation

    @property
    def scans(self) -> bool:
        """Whether there is an active list, in place of a stack."""
        return self.allocation.method == "linear-scan"

    def __iter__(self) -> Iterator[Step]:
        return (step for round in self.rounds for step in round.steps)

    @cached_property
    def rounds(self) -> list[Round]:
        trace = self.allocation.trace
        if self.allocation.splits:
            return [self._pass(trace)] if trace else []
        starts = [n for n, event in enumerate(trace) if event.kind == "build"]
        spans = zip(starts, [*starts[1:], len(trace)])
        return [self._round(number, trace[start:end]) for number, (start, end) in enumerate(spans, 1)]

    def _pass(self, events: Sequence[Event]) -> Round:
        """A method that splits goes over the code once."""
        problem, steps = self.allocation.task.problem, []
        for event in events:
            names = tuple(problem.names[node] for node in event.nodes)
            steps.append(
                Step(1, event.kind, event.nodes, names, None, event.reason, event.held[-KEPT:], len(event.held))
            )
        return Round(1, problem.in_memory, problem.graph(), steps)

    def _round(self, number: int, events: Sequence[Event]) -> Round:
        problem, spilled = self.allocation.task.problem, frozenset(events[0].nodes)
        graph, registers = problem.graph(spilled), problem.register_names(self.allocation.registers)
        intervals = list(problem.intervals(spilled)) if self.scans else []
        ends = {interval.node: interval.end for interval in intervals}
        scanned = sorted((i.start, i.node) for i in intervals if i.node not in problem.fixed)
        starts_with = {a: b for (start, a), (other, b) in pairwise(scanned) if start == other}
        pushes = ("simplify",) if self.allocation.method == "chaitin" else ("simplify", "candidate")
        held: list[int] = []
        steps = []
        for event in events:
            kind, nodes, reason = event.kind, event.nodes, event.reason
            if kind == "restart":
                held = []
            elif self.scans and kind == "select":
                held = sorted([*held, *nodes], key=ends.__getitem__)
            elif self.scans and kind in ("expire", "spill"):
                held = [node for node in held if node not in nodes]
            elif kind in pushes:
                held += nodes
            elif kind in ("select", "spill") and held[-1:] == list(nodes):
                held.pop()
            if kind == "spill" and nodes[0] not in problem.weights:
                reason += "; but a temporary cannot be spilled, so it waits for the next round"
            if kind == "build" and not problem.restarts:
                reason = "the graph is given"
            names = tuple(graph.distinct_names.get(node) or problem.names[node] for node in nodes)
            register = None if event.color is None else registers[event.color]
            details: tuple[str, ...] = ()
            if event.ties:
                others = listed([graph.distinct_names[node] for node in event.ties], 8)
                details = (f"A tie with {others}: of those that end together, the last to be scanned is spilled.",)
            elif kind == "select" and nodes[0] in starts_with:
                other = graph.distinct_names[starts_with[nodes[0]]]
                details = (f"A tie with {other}: of those that start together, the one named first goes first.",)
            kept = tuple(held[-KEPT:])
            steps.append(
                Step(number, kind, nodes, names, register, reason, kept, len(held), details, event.tests, event.rule)
            )
        return Round(number, spilled, graph, steps)


def steps(
    subject: Any,
    registers: int | None = None,
    method: str = "briggs",
    *,
    cost: CostModel = "loops",
    spill_choice: str = "cost-over-degree",
    machine: Machine | PathLike | None = None,
) -> Steps:
    """Allocate, step by step.

    >>> import networkx
    >>> [step.kind for step in steps(networkx.path_graph(2), registers=2)]
    ['build', 'simplify', 'simplify', 'select', 'select']
    """
    return Steps(
        allocate(subject, registers, method, cost=cost, spill_choice=spill_choice, trace=True, machine=machine)
    )
