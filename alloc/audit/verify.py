"""Judge somebody's allocation: is it valid, and how far from the optimum?"""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from attrs import frozen

from alloc.audit.allocate import TIMEOUT, checked, register_count, run_method
from alloc.check.assignment import Assignment, check_function, check_graph, in_registers, sharing
from alloc.check.fault import Fault
from alloc.check.needed import Needed
from alloc.check.symbolic import check_rewritten
from alloc.formats import Subject, as_subject
from alloc.formats.assignments import from_mapping
from alloc.model.allocation import Allocation
from alloc.model.graph import Graph
from alloc.model.machine import Cost, TooFewRegistersError, access_weight, is_slot, plain
from alloc.model.problem import Problem, ProgramProblem, problem_of
from alloc.oracle.clock import Deadline
from dataflow.cfg import Cfg, loop_depths
from dataflow.errors import InputError, UnsupportedError
from dataflow.ir import Function
from dataflow.passes.unssa import from_ssa


def gap_range(cost: Cost, best: Allocation) -> tuple[Cost, Cost]:
    """The least and the most by which a cost can exceed the optimum. They agree once it is proved."""
    return cost - best.exact_cost, cost - (best.bound or 0)


@frozen
class Verdict:
    """`optimum` is the oracle's answer, which says whether it is proved. An invalid allocation has none."""

    name: str
    registers: int
    faults: tuple[Fault, ...]
    exact_cost: Cost | None = None
    optimum: Allocation | None = None
    notes: tuple[str, ...] = ()

    @property
    def valid(self) -> bool:
        return not self.faults

    @property
    def errors(self) -> list[str]:
        return list(map(str, self.faults))

    @property
    def cost(self) -> int | float | None:
        return None if self.exact_cost is None else plain(self.exact_cost)

    @property
    def gap_range(self) -> tuple[Cost, Cost] | None:
        return gap_range(self.exact_cost, self.optimum) if self.optimum and self.exact_cost is not None else None

    @property
    def gap(self) -> int | float | None:
        """The cost less the optimum, if that is proved. Splitting live ranges can make it negative."""
        gaps = self.gap_range
        return plain(gaps[0]) if gaps and gaps[0] == gaps[1] else None

    def within(self, max_gap: Cost | float, relative: bool = False) -> bool | None:
        """Whether the gap is at most this, or at most this share of the optimum. None if that is not known."""
        if self.exact_cost is None or self.optimum is None:
            return self.valid
        gap = Fraction(str(max_gap))
        surely, possibly = (
            self.exact_cost - optimum <= (gap * optimum if relative else gap)
            for optimum in (self.optimum.bound or 0, self.optimum.exact_cost)
        )
        return surely if surely == possibly else None

    def _repr_html_(self) -> str:
        from alloc.render.notebook import notebook_html

        return notebook_html(self)


def verify(
    subject: Any,
    allocation: Any,
    registers: int | None = None,
    *,
    cost: str = "loops",
    timeout: float = TIMEOUT,
) -> Verdict:
    """Check an assignment (a mapping from name to register), an `Allocation`, or a rewritten function.

    >>> import networkx
    >>> verify(networkx.Graph([("a", "b")]), {"a": 0, "b": 0}, registers=2).errors
    ['a and b interfere, but share r0']
    """
    deadline, subject = Deadline(timeout), as_subject(subject)
    registers = register_count(subject, registers)
    problem = problem_of(subject, cost)
    notes = list(problem.notes)
    if isinstance(allocation, Allocation):
        allocation = allocation.assignment
    if isinstance(allocation, Function):
        if not isinstance(subject, Function):
            raise InputError("a graph is checked against an assignment, not against a program", allocation.file)
        if cost == "variables":
            raise UnsupportedError(
                "a rewritten program has no count of spilled variables; use the cost loops or accesses"
            )
        faults, arrivals = check_rewritten(subject, allocation, registers)
        spent = _traffic(allocation, {*allocation.params, *arrivals.values()}, cost)
    else:
        assignment = from_mapping(allocation)
        faults, spent = (
            check_assignment(subject, problem, assignment, registers),
            assignment_cost(problem, assignment),
        )
        slots = {name: place for name, place in assignment.items() if place and is_slot(place)}
        if isinstance(problem, ProgramProblem) and (clashes := sharing(Needed(problem.function), slots)):
            notes.append(f"Warning: a slot only means spilled here, but taken literally these clash: {clashes[0]}.")
    if faults:
        return Verdict(subject.name, registers, tuple(faults), notes=tuple(notes))
    try:
        optimum = checked(run_method(problem, registers, "exact", deadline))
    except TooFewRegistersError:
        notes.append("Spilling whole variables cannot fit so few registers, so there is no optimum to compare with.")
        return Verdict(subject.name, registers, (), spent, None, tuple(notes))
    if spent < (optimum.bound or 0):
        how = (
            "splits live ranges or recomputes values"
            if isinstance(allocation, Function)
            else "resolves the phis after allocation"
        )
        notes.append(f"It beats the optimum, which spills whole variables only: it {how}. That is no error.")
    return Verdict(subject.name, registers, (), spent, optimum, tuple(notes))


def check_assignment(subject: Subject, problem: Problem, assignment: Assignment, registers: int) -> list[Fault]:
    """An assignment for SSA is valid if it works with the phis acting together, or as the copies that we make."""
    if isinstance(subject, Graph):
        return check_graph(subject, assignment, registers)
    assert isinstance(problem, ProgramProblem)
    if subject.has_phis and not check_function(problem.function, assignment, registers, subject.variables):
        return []
    return check_function(subject, assignment, registers, problem.function.variables)


def assignment_cost(problem: Problem, assignment: Mapping[str, str | None]) -> Cost:
    spilled = assignment.keys() - in_registers(assignment).keys()
    return problem.cost(v for v in problem.weights if problem.names[v] in spilled)


def _traffic(function: Function, arrivals: set[str], cost_model: str) -> Cost:
    """The cost of a rewritten function: its reads and writes of slots, weighted as a spill's are."""
    cfg = Cfg.of(from_ssa(function))
    return sum(map(is_slot, arrivals)) + sum(
        access_weight(cost_model, depth)
        * sum(is_slot(name) for i in block.instructions for name in (*i.uses, i.dest or ""))
        for block, depth in zip(cfg.blocks, loop_depths(cfg))
    )
