"""Every method, ours or a user's, beside the optimum on one function."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from attrs import field, frozen

from alloc.audit.allocate import METHODS, faults_of, register_count, run_method
from alloc.audit.plugins import Plugin, as_plugin
from alloc.audit.verify import gap_range
from alloc.check.assignment import check_function, check_graph, in_registers
from alloc.check.fault import Fault
from alloc.formats import as_subject
from alloc.formats.assignments import Places
from alloc.formats.node_link import to_data
from alloc.graph.graph import lowest_free
from alloc.machine.machine import AllocatorError, Cost
from alloc.model.allocation import Allocation, Coloring
from alloc.model.problem import GraphProblem, Problem, ProgramProblem, problem_of
from alloc.oracle.clock import Deadline
from alloc.oracle.whole.greedy import first_fit
from dataflow.display import Displayed
from dataflow.errors import InputError, MeetpointError
from dataflow.text import fresh, unknown

COMPARE_TIMEOUT = 10.0


@frozen
class Outcome:
    """An allocation if the method gave a valid one. Otherwise the faults of its answer, or why it gave none."""

    allocation: Allocation | None = None
    faults: Sequence[Fault] = ()
    rejected: Mapping[str, str | None] = field(factory=dict)  # the invalid assignment
    failure: MeetpointError | None = None
    seconds: float = 0.0

    @property
    def valid(self) -> bool:
        return self.allocation is not None

    @property
    def errors(self) -> list[str]:
        return [str(self.failure)] if self.failure else list(map(str, self.faults))


@frozen
class Comparison(Displayed):
    problem: Problem
    registers: int
    outcomes: dict[str, Outcome]  # by method; `exact` is last

    @property
    def optimum(self) -> Allocation | None:
        return self.outcomes["exact"].allocation

    def gap_range(self, method: str) -> tuple[Cost, Cost] | None:
        allocation = self.outcomes[method].allocation
        return gap_range(allocation.exact_cost, self.optimum) if allocation and self.optimum else None


def compare(
    subject: Any,
    registers: int | None = None,
    *,
    methods: Iterable[str] = METHODS,
    allocators: Iterable[Plugin | str | Callable[[Any, int], Any]] = (),
    cost: str = "loops",
    spill_choice: str = "cost-over-degree",
    timeout: float = COMPARE_TIMEOUT,
    trace: bool = False,
) -> Comparison:
    """`allocators` are a user's: each a `function(networkx_graph, k)` or its name as "module:function".

    >>> import networkx
    >>> outcomes = compare(networkx.cycle_graph(4), registers=2).outcomes
    >>> outcomes["chaitin"].allocation.cost, outcomes["exact"].allocation.cost
    (1, 0)
    """
    subject = as_subject(subject)
    registers, problem = register_count(subject, registers), problem_of(subject, cost)
    problem.require(registers)
    problem.graph()  # built once, and charged to no method
    entrants: dict[str, Plugin | str] = {method: method for method in methods if method != "exact"}
    if stranger := next((method for method in entrants if method not in METHODS), None):
        raise InputError(unknown("method", stranger, METHODS))
    for plugin in map(as_plugin, allocators):
        entrants[fresh(plugin.name, {*entrants, *METHODS})] = plugin
    entrants["exact"] = "exact"
    outcomes = {
        name: attempt(problem, registers, entrant, timeout, spill_choice, trace) for name, entrant in entrants.items()
    }
    return Comparison(problem, registers, outcomes)


def attempt(
    problem: Problem,
    registers: int,
    method: Plugin | str,
    timeout: float,
    spill_choice: str = "cost-over-degree",
    trace: bool = False,
) -> Outcome:
    if isinstance(method, Plugin):
        method.prepare()
    start = time.perf_counter()
    try:
        if isinstance(method, str):
            allocation = run_method(problem, registers, method, Deadline(timeout), spill_choice, trace=trace)
        else:
            assignment, faults = _ask(method, problem, registers, timeout)
            if faults:
                return Outcome(None, faults, assignment, seconds=time.perf_counter() - start)
            allocation = Allocation(problem, _coloring(problem, registers, assignment), method.name, registers)
    except MeetpointError as error:
        if isinstance(method, str) and not isinstance(error, AllocatorError):
            raise
        return Outcome(failure=error, seconds=time.perf_counter() - start)
    seconds = time.perf_counter() - start
    faults = faults_of(allocation)
    return (
        Outcome(None, faults, allocation.assignment, None, seconds) if faults else Outcome(allocation, seconds=seconds)
    )


def _ask(plugin: Plugin, problem: Problem, registers: int, timeout: float) -> tuple[Places, list[Fault]]:
    """A plug-in colors graphs. While its reloads find no register, it is asked again, with the spill code."""
    if isinstance(problem, GraphProblem):
        answer = plugin.assign(to_data(problem.graph_with_costs(), registers), timeout)
        return answer, check_graph(problem.source, answer, registers)
    assert isinstance(problem, ProgramProblem)
    spilled = set(problem.in_memory)
    while True:
        graph = problem.graph(spilled)
        answer = plugin.assign(to_data(graph, registers), timeout)
        temporaries = {name for node, name in graph.distinct_names.items() if node not in graph.weights}
        assignment: Places = {problem.names[v]: None for v in sorted(spilled)}
        assignment |= {name: place for name, place in answer.items() if name not in temporaries}
        faults = check_function(problem.function, assignment, registers)
        kept = in_registers(assignment)
        now = {v for v in problem.variables if problem.names[v] not in kept}
        if now <= spilled or {fault.kind for fault in faults} != {"reload"}:
            return assignment, faults
        spilled |= now


def _coloring(problem: Problem, registers: int, assignment: Places) -> Coloring:
    """A valid assignment in our own terms. A register that is not one of ours takes a free color."""
    kept = in_registers(assignment)
    color_of = {name: color for color, name in enumerate(problem.register_names(registers))}
    variables = [v for v in problem.variables if v in problem.weights]
    used = {kept[problem.names[v]] for v in variables if problem.names[v] in kept}
    taken = {*problem.fixed.values(), *(color_of[name] for name in used if name in color_of)}
    for name in sorted(used - color_of.keys()):
        color_of[name] = lowest_free(taken)
        taken.add(color_of[name])
    colors = {v: color_of[kept[problem.names[v]]] for v in variables if problem.names[v] in kept}
    spilled = frozenset(variables) - colors.keys()
    neighbors = problem.graph(spilled).neighbors
    return Coloring(spilled, first_fit(neighbors, neighbors, colors | dict(problem.fixed)))
