"""Judge somebody's allocation: is it valid, and how far from the optimum?"""

from fractions import Fraction
from typing import Any

from attrs import frozen

from alloc.audit.allocate import TIMEOUT, checked, register_count, run_method
from alloc.check.assignment import Assignment, check_function, check_graph, in_registers, sharing
from alloc.check.fault import Fault
from alloc.check.needed import Needed
from alloc.check.pricing import bill
from alloc.check.rewritten import check_rewritten
from alloc.formats import Subject, as_subject
from alloc.formats.assignments import from_mapping
from alloc.graph.graph import Graph
from alloc.machine.machine import Cost, TooFewRegistersError, is_slot, plain
from alloc.model.allocation import Allocation
from alloc.model.cost import Tally
from alloc.model.problem import Problem, ProgramProblem, problem_of
from alloc.oracle.clock import Deadline, Interrupted
from dataflow.display import Displayed
from dataflow.errors import InputError, UnsupportedError
from dataflow.ir import Function


def gap_range(cost: Cost, best: Allocation) -> tuple[Cost, Cost]:
    """The least and the most by which a cost can exceed the optimum. They agree once it is proved."""
    return cost - best.exact_cost, cost - (best.bound or 0)


def proved_gap(gaps: tuple[Cost, Cost] | None) -> int | float | None:
    return plain(gaps[0]) if gaps and gaps[0] == gaps[1] else None


@frozen
class Verdict(Displayed):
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
        return proved_gap(self.gap_range)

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


def verify(
    subject: Any, allocation: Any, registers: int | None = None, *, cost: str = "loops", timeout: float = TIMEOUT
) -> Verdict:
    """Check an assignment (a mapping from name to register), an `Allocation`, or a rewritten function.

    >>> import networkx
    >>> verify(networkx.Graph([("a", "b")]), {"a": 0, "b": 0}, registers=2).errors
    ['a and b interfere, but share r0']
    """
    deadline, subject = Deadline(timeout), as_subject(subject)
    registers = register_count(subject, registers)
    problem = problem_of(subject, cost)
    if isinstance(allocation, Function):
        faults, spent = _judge_rewritten(problem, allocation, registers)
        notes = list(problem.notes)
        how = "splits live ranges or recomputes values"
    else:
        assignment = from_mapping(allocation.assignment if isinstance(allocation, Allocation) else allocation)
        faults, spent = check_assignment(subject, problem, assignment, registers), assignment_cost(problem, assignment)
        notes = [*problem.notes, *_slot_warnings(problem, assignment)]
        how = "leaves no spare register for the copies of its phis, and so needs swaps or moves within memory"
    if faults:
        return Verdict(subject.name, registers, tuple(faults), notes=tuple(notes))

    def beside(optimum: Allocation) -> Verdict:
        if spent < (optimum.bound or 0):
            notes.append(f"It beats the optimum, which spills whole variables only: it {how}. That is no error.")
        return Verdict(subject.name, registers, (), spent, checked(optimum), tuple(notes))

    try:
        return beside(run_method(problem, registers, "exact", deadline))
    except Interrupted as interrupt:
        raise Interrupted(beside(interrupt.best)) from None
    except TooFewRegistersError:
        notes.append("Spilling whole variables cannot fit so few registers, so there is no optimum to compare with.")
        return Verdict(subject.name, registers, (), spent, None, tuple(notes))


def check_assignment(subject: Subject, problem: Problem, assignment: Assignment, registers: int) -> list[Fault]:
    """An assignment for SSA is valid if it works with the phis acting together, or as the copies that we make."""
    if isinstance(subject, Graph):
        return check_graph(subject, assignment, registers)
    assert isinstance(problem, ProgramProblem)
    if subject.has_phis and not check_function(problem.function, assignment, registers, subject.variables):
        return []
    return check_function(subject, assignment, registers, problem.function.variables)


def assignment_cost(problem: Problem, assignment: Assignment) -> Cost:
    spilled = assignment.keys() - in_registers(assignment).keys()
    return problem.cost(v for v in problem.weights if problem.names[v] in spilled)


def _slot_warnings(problem: Problem, assignment: Assignment) -> list[str]:
    slots = {name: place for name, place in assignment.items() if place and is_slot(place)}
    clashes = sharing(Needed(problem.function), slots) if slots and isinstance(problem, ProgramProblem) else []
    return [f"Warning: a slot only means spilled here, but taken literally these clash: {c}." for c in clashes[:1]]


def _judge_rewritten(problem: Problem, rewritten: Function, registers: int) -> tuple[list[Fault], Cost]:
    """Its faults, and its cost: the reads and writes of slots, weighted as a spill's are."""
    if not isinstance(problem, ProgramProblem):
        raise InputError("a graph is checked against an assignment, not against a program", rewritten.file)
    if problem.cost_model == "variables":
        raise UnsupportedError("a rewritten program has no count of spilled variables; use the cost loops or accesses")
    inputs = [problem.names[v] for v in problem.arriving[len(problem.function.params) :]]
    reading = check_rewritten(problem.function, rewritten, registers, inputs)
    return reading.faults, 0 if reading.faults else Tally.of(*bill(reading, problem.model, inputs)).cost
