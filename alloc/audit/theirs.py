"""Somebody's answer, checked and made an `Allocation`: an assignment of names to registers, or a rewritten function."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

from attrs import field, frozen

from alloc.audit.allocate import faults_of
from alloc.audit.pricing import Bill, bill, liberties
from alloc.check.assignment import check_function, check_graph, in_registers, sharing
from alloc.check.fault import Fault, Patience
from alloc.check.needed import Needed
from alloc.check.rewritten import Reading, check_rewritten
from alloc.formats.assignments import Places
from alloc.formats.places import one_spelling
from alloc.formats.rewritten import Rewritten
from alloc.graphs.graph import lowest_free
from alloc.machine.machine import Cost, is_slot
from alloc.model.allocation import Allocation
from alloc.model.cost import Tally, prices_accesses
from alloc.model.problem import Coloring, GraphProblem, Problem, ProgramProblem
from alloc.oracle.clock import Deadline, OutOfTime
from alloc.oracle.whole.colorability import color_exactly
from alloc.oracle.whole.greedy import first_fit
from dataflow.errors import InputError, UnsupportedError
from dataflow.formats.bril.writer import statement_text as bril_text
from dataflow.ir import Function

Answer: TypeAlias = Places | Rewritten
_RELOAD_SECONDS = 5.0  # to find registers for an assignment's reloads, however short the timeout


@frozen(eq=False, repr=False)
class Foreign(Allocation):
    """A rewritten function that the checker accepted. Its text says where values are, so it has no assignment."""

    given: Rewritten = field(kw_only=True)
    reading: Reading = field(kw_only=True)
    bill: Bill = field(kw_only=True)

    @property
    def splits(self) -> bool:
        return True

    @property
    def function(self) -> Function:
        return self.given.function

    @property
    def assignment(self) -> dict[str, str]:
        return {}

    @property
    def moves(self) -> tuple[tuple[str, str], ...]:
        return ()

    @property
    def exact_cost(self) -> Cost:
        return self._total.cost

    @property
    def counts(self) -> dict[str, int]:
        return self._total.counts

    @cached_property
    def _total(self) -> Tally:
        return Tally.of(*self.bill)


class Judged(NamedTuple):
    """With no faults it has a cost, and an allocation unless it relies on phis acting together."""

    faults: Sequence[Fault]
    cost: Cost | None = None
    allocation: Allocation | None = None
    notes: Sequence[str] = ()
    liberties: Sequence[str] = ()  # what it does that the bound of exact-split does not cover


def judge(
    problem: Problem,
    registers: int,
    answer: Answer,
    deadline: Deadline,
    method: str = "yours",
    phis_together: bool = True,
) -> Judged:
    """With `phis_together`, an assignment for SSA may also be right for the phis, and not for our copies of them."""
    if isinstance(answer, Rewritten):
        return _judge_rewritten(problem, registers, answer, deadline, method)
    judged = _judge_assignment(problem, registers, answer, deadline, method)
    if judged.faults and phis_together and isinstance(problem, ProgramProblem) and not problem.machine:
        return _judge_with_phis(problem, registers, answer, judged.notes) if problem.source.has_phis else judged
    return judged


def _judge_rewritten(problem: Problem, registers: int, given: Rewritten, deadline: Deadline, method: str) -> Judged:
    if not isinstance(problem, ProgramProblem):
        raise InputError("a graph is checked against an assignment, not against a program", given.function.file)
    if not prices_accesses(problem.model):
        raise UnsupportedError("a rewritten program has no count of spilled variables; use the cost loops or accesses")
    inputs = [problem.names[variable] for variable in problem.arriving[len(problem.function.params) :]]
    patience = Patience(lambda: not deadline.remaining)
    spell = bril_text if given.function.language == "bril" else str
    reading = check_rewritten(problem.function, given, problem.machine or registers, inputs, patience, spell)
    notes = [*given.notes, *_arrival_notes(problem, given, reading, inputs)]
    if reading.faults:
        return Judged(reading.faults, notes=notes)
    allocation = Foreign(
        problem,
        Coloring(frozenset(), {}),
        method,
        registers,
        given=given,
        reading=reading,
        bill=bill(reading, problem.model, inputs),
    )
    return Judged((), allocation.exact_cost, allocation, notes, list(liberties(reading, inputs)))


def _arrival_notes(problem: ProgramProblem, given: Rewritten, reading: Reading, inputs: Sequence[str]) -> list[str]:
    function = problem.function
    arrived = {name: reading.inputs[name] for name in inputs if name in reading.inputs and name not in function.globals}
    if not arrived or not function.traits.implicit_inputs:
        return []
    notes = [f"The inputs are taken to arrive so: {', '.join(f'{name} in {at}' for name, at in arrived.items())}."]
    declared = given.function.params[len(function.params) :]
    if any(arrived.get(name, place) != place for name, place in zip(inputs, declared)):
        order = f"`live-in:` names {', '.join(declared)}, and the original takes {', '.join(inputs)}"
        notes.append(f"Warning: {order}. Given the same arguments in the same order, the two may differ.")
    return notes


def _judge_assignment(problem: Problem, registers: int, assignment: Places, deadline: Deadline, method: str) -> Judged:
    machine, notes = problem.machine, []
    if isinstance(problem, GraphProblem):
        graph = problem.source
        if not machine:
            assignment = one_spelling(assignment, [*graph.precolored.values(), *problem.register_names(registers)])
        faults = check_graph(graph, assignment, registers, machine)
    else:
        assert isinstance(problem, ProgramProblem)
        source, lowered = problem.source, problem.function
        if machine and problem.code.is_machine_code:  # registers in the code stand for themselves
            assignment = {name: name for name in lowered.variables if machine.register(name)} | assignment
        notes = _slot_warnings(problem, assignment)
        faults = check_function(lowered, assignment, registers, source.variables, machine)
    if faults:
        return Judged(faults, notes=notes)
    coloring = _coloring(problem, registers, assignment, deadline)
    if isinstance(coloring, list):
        return Judged(coloring, notes=notes)
    allocation = Allocation(problem, coloring, method, registers)
    if isinstance(problem, ProgramProblem) and (faults := faults_of(allocation)):
        return Judged(faults, notes=notes)
    return Judged((), allocation.exact_cost, allocation, notes)


def _judge_with_phis(problem: ProgramProblem, registers: int, assignment: Places, notes: Sequence[str]) -> Judged:
    if faults := check_function(problem.source, assignment, registers, problem.function.variables):
        return Judged(faults, notes=notes)
    liberty = "leaves no spare register for the copies of its phis, and so needs swaps or moves within memory"
    return Judged((), assignment_cost(problem, assignment), None, notes, [liberty])


def assignment_cost(problem: Problem, assignment: Places) -> Cost:
    spilled = assignment.keys() - in_registers(assignment).keys()
    return problem.cost(v for v in problem.weights if problem.names[v] in spilled)


def _slot_warnings(problem: ProgramProblem, assignment: Places) -> list[str]:
    kept = in_registers(assignment, problem.machine)
    slots = {name: at for name, at in assignment.items() if at and name not in kept and is_slot(at) and at[1].isdigit()}
    clashes = sharing(Needed(problem.function), slots) if slots else []
    return [f"Warning: a slot only means spilled here, but taken literally these clash: {c}." for c in clashes[:1]]


def _coloring(problem: Problem, registers: int, assignment: Places, deadline: Deadline) -> Coloring | list[Fault]:
    """The assignment in our own terms, with registers for its reloads. One that is not ours takes a free color."""
    kept = in_registers(assignment, problem.machine)
    names = problem.machine.registers if problem.machine else problem.register_names(registers)
    color_of: dict[str, int] = {name: color for color, name in enumerate(names)}
    variables = [v for v in problem.variables if v in problem.weights]
    used = {kept[problem.names[v]] for v in variables if problem.names[v] in kept}
    taken = {*problem.fixed.values(), *(color_of[name] for name in used if name in color_of)}
    for name in sorted(used - color_of.keys()):
        color_of[name] = lowest_free(taken)
        taken.add(color_of[name])
    colors = {v: color_of[kept[problem.names[v]]] for v in variables if problem.names[v] in kept} | dict(problem.fixed)
    spilled = frozenset(variables) - colors.keys()
    neighbors = problem.graph(spilled).neighbors
    if not problem.allowed:
        return Coloring(spilled, first_fit(neighbors, neighbors, colors))
    lists = {
        node: [c for c in problem.choices(node, registers) if c not in map(colors.get, near)]
        for node, near in neighbors.items()
        if node not in colors
    }
    paid_for = problem.always_used.union(colors.values())
    for choices in lists.values():
        choices.sort(key=lambda color: color in problem.color_costs and color not in paid_for)
    among = {node: neighbors[node] & lists.keys() for node in lists}
    try:
        found = color_exactly(among, registers, {}, Deadline(max(deadline.remaining, _RELOAD_SECONDS)), lists)
    except OutOfTime:
        return [Fault("timeout", "time ran out while finding registers for its reloads; raise --timeout")]
    if isinstance(found, dict):
        return Coloring(spilled, colors | found)
    faults = []
    for obstacle in found:
        owners = tuple(dict.fromkeys(problem.names[problem.owner(node) or 0] for node in obstacle.nodes))
        message = f"no register is free for the spill code of {', '.join(owners)}"
        faults.append(Fault("reload", message, owners, problem.line_of(obstacle.nodes[0])))
    return faults
