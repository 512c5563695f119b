"""Check and price somebody's answer: an assignment of names to registers, or a rewritten function."""

import re
from collections.abc import Iterable, Sequence
from typing import NoReturn

from attrs import evolve

from alloc.check.assignment import check_function, check_graph, in_registers, sharing
from alloc.check.fault import Fault, TimeBudget
from alloc.check.liveness import LiveVariables
from alloc.check.reading import Reading
from alloc.check.rewritten import check_rewritten
from alloc.coloring.formats.assignments import Places
from alloc.coloring.formats.node_link import to_data
from alloc.coloring.formats.places import as_typed, one_spelling
from alloc.coloring.graph import Graph
from alloc.judge.allocate import faults_of
from alloc.judge.allocation import Allocation, CheckedCode
from alloc.judge.plugins import Plugin
from alloc.judge.pricing import bill, departures
from alloc.judge.verdict import YOURS, Answer, Verdict
from alloc.model.machine_spec import load_machine
from alloc.oracle.clock import Deadline
from alloc.oracle.whole.reloads import completed
from alloc.targets.rewritten import Rewritten
from alloc.task import Task
from dataflow.errors import InputError, UnsupportedError
from dataflow.formats import speller
from dataflow.ir.machine import is_slot


def check_answer(task: Task, answer: Answer, deadline: Deadline, method: str = YOURS) -> Verdict:
    """The verdict has its faults and its cost, and is not yet beside any optimum."""
    if isinstance(answer, Rewritten):
        return _check_rewritten(Verdict(task, method, answer), answer, deadline)
    verdict = _check_assignment(Verdict(task, method, answer), answer, deadline)
    if verdict.faults and task.has_code and task.source().has_phis and not task.machine:
        return _check_with_phis(verdict, answer)
    return verdict


def colored_by(plugin: Plugin, task: Task, timeout: float | None, name: str) -> Verdict:
    """A plug-in colors graphs. While its reloads find no register, it is asked again, with the spill code."""
    problem = task.problem
    if not task.has_code:
        answer = plugin.assign(to_data(task.graph(), task.registers), timeout)
        return check_answer(task, answer, Deadline(timeout), name)
    spilled = set(problem.in_memory)
    while True:
        graph = problem.graph(spilled)
        answer = plugin.assign(to_data(graph, task.registers), timeout)
        temporaries = {name for node, name in graph.distinct_names.items() if problem.owner(node) is not None}
        assignment: Places = {problem.names[v]: None for v in sorted(spilled)}
        assignment |= {name: place for name, place in answer.items() if name not in temporaries}
        verdict = _check_assignment(Verdict(task, name, assignment), assignment, Deadline(timeout))
        kept = in_registers(assignment, task.machine)
        now_spilled = {v for v in problem.weights if problem.names[v] not in kept}
        if now_spilled <= spilled or {fault.kind for fault in verdict.faults} != {"reload"}:
            return verdict
        spilled |= now_spilled


def _check_rewritten(verdict: Verdict, given: Rewritten, deadline: Deadline) -> Verdict:
    task = verdict.task
    if not task.has_code:
        raise InputError("a graph is checked against an assignment, not against a program", given.function.file)
    if not task.can_split:
        raise UnsupportedError("a rewritten program has no count of spilled variables; use the cost loops or accesses")
    inputs, budget = task.inputs, TimeBudget(lambda: not deadline.remaining)
    spell = speller(given.function.language)
    reading = check_rewritten(task.function, given, task.machine or task.registers, inputs, budget, spell)
    remarks = (*given.notes, *_arrival_notes(task, given, reading))
    verdict = evolve(verdict, faults=tuple(reading.faults), remarks=remarks)
    # A fault of the stack frame leaves the registers and slots right, so they still have their price.
    if reading.solution is None or any(fault.kind != "frame" for fault in reading.faults):
        return verdict
    priced = Allocation(task, verdict.method, CheckedCode(given, reading, bill(reading, task.cost, inputs)))
    return evolve(verdict, priced=priced, exact_cost=priced.exact_cost, departures=tuple(departures(reading, inputs)))


def _arrival_notes(task: Task, given: Rewritten, reading: Reading) -> list[str]:
    function, inputs = task.function, task.inputs
    arrived = {name: reading.inputs[name] for name in inputs if name in reading.inputs and name not in function.globals}
    if not arrived or not function.traits.implicit_inputs:
        return []
    notes = [f"The inputs are taken to arrive so: {', '.join(f'{name} in {at}' for name, at in arrived.items())}."]
    declared = given.function.params[len(function.params) :]
    if any(arrived.get(name, place) != place for name, place in zip(inputs, declared)):
        order = f"`live-in:` names {', '.join(declared)}, and the original takes {', '.join(inputs)}"
        notes.append(f"Warning: {order}. Given the same arguments in the same order, the two may differ.")
    return notes


def _check_assignment(verdict: Verdict, assignment: Places, deadline: Deadline) -> Verdict:
    task, subject, machine = verdict.task, verdict.task.subject, verdict.task.machine
    if not machine:
        _refuse_aliases(in_registers(assignment).values(), task.file)
    if isinstance(subject, Graph):
        if not machine:
            known = [*subject.precolored.values(), *task.problem.register_names(task.registers)]
            assignment = one_spelling(assignment, known)
        faults = check_graph(subject, assignment, task.registers, machine)
    else:
        if machine and task.code.is_machine_code:  # registers in the code stand for themselves
            assignment = {name: name for name in task.function.variables if machine.register(name)} | assignment
        assignment, moved = _with_precolored(task, assignment)
        verdict = evolve(verdict, remarks=tuple(_slot_warnings(task, assignment)))
        faults = moved + check_function(task.function, assignment, task.registers, subject.variables, machine)
    coloring = faults or completed(task.problem, task.registers, assignment, deadline)
    if isinstance(coloring, list):
        return evolve(verdict, faults=tuple(coloring))
    allocation = Allocation(task, verdict.method, coloring)
    if task.has_code and (faults := faults_of(allocation)):  # what only its spill code shows
        return evolve(verdict, faults=tuple(faults))
    return evolve(verdict, priced=allocation, exact_cost=allocation.exact_cost)


def _refuse_aliases(registers: Iterable[str], file: str) -> None:
    """With no machine, `x10` and `a0` would pass for two registers, and hide a clash if RISC-V is meant."""
    names = sorted(set(registers))

    def refuse(first: str, second: str, machine: str) -> NoReturn:
        message = f"{as_typed(first)} and {as_typed(second)} are one register on {machine}"
        raise InputError(f"{message}; say --machine, or keep to one name for each register", file)

    for high in (name for name in names if re.fullmatch("%?[abcd]h", name)):
        if whole := next((name for name in names if re.fullmatch(f"%?[er]?{high[-2]}x", name)), None):
            refuse(high, whole, "x86-64")
    for machine, numbered in ("rv64", r"[xf]\d+"), ("mips", r"\$\d+"):
        by_number = [name for name in names if re.fullmatch(numbered, name)]
        if 0 < len(by_number) < len(names):
            seen: dict[str, str] = {}
            for name, register in in_registers({name: name for name in names}, load_machine(machine)).items():
                if seen.setdefault(register, name) != name:
                    refuse(seen[register], name, machine)


def _with_precolored(task: Task, assignment: Places) -> tuple[Places, list[Fault]]:
    """A precolored variable may be left out. The faults are of those that it puts elsewhere."""
    if not task.code.precolored:
        return assignment, []
    own: Places = {task.code.variables[variable]: str(at) for variable, at in task.code.precolored.items()}
    assignment = own | (assignment if task.machine else one_spelling(assignment, task.function.precolored))
    kept = in_registers(assignment, task.machine)
    faults = [
        Fault(
            "precolored", f"{name} is precolored, but is {f'in {kept[name]}' if name in kept else 'spilled'}", (name,)
        )
        for name, register in own.items()
        if kept.get(name) != register
    ]
    return assignment, faults


def _check_with_phis(verdict: Verdict, assignment: Places) -> Verdict:
    """An assignment for SSA may be right for the phis acting together, and not for our copies of them."""
    task, problem = verdict.task, verdict.task.problem
    assignment, moved = _with_precolored(task, assignment)
    if faults := moved + check_function(task.source(), assignment, task.registers, task.function.variables):
        return evolve(verdict, faults=tuple(faults))
    if task.counts_instructions:
        message = "this assignment relies on its phis acting together, so it does not say which moves they take"
        raise UnsupportedError(f"{message}; to count instructions, give the rewritten program", task.file)
    spilled = assignment.keys() - in_registers(assignment).keys()
    cost = problem.cost(variable for variable in problem.weights if problem.names[variable] in spilled)
    departure = "leaves no spare register for the copies of its phis, and so needs swaps or moves within memory"
    return evolve(verdict, faults=(), exact_cost=cost, departures=(departure,))


def _slot_warnings(task: Task, assignment: Places) -> Sequence[str]:
    kept = in_registers(assignment, task.machine)
    slots = {name: at for name, at in assignment.items() if at and name not in kept and is_slot(at) and at[1].isdigit()}
    clashes = sharing(LiveVariables(task.function), slots) if slots else []
    return [f"Warning: a slot only means spilled here, but taken literally these clash: {c}." for c in clashes[:1]]
