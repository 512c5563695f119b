"""What is known of the functions that a file calls: whether they return, and whether they lead out of the file."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence, Set

from attrs import evolve

from dataflow.formats.assembly.c_library import NEVER_RETURNS
from dataflow.formats.assembly.listing import Listing
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.rows import Row
from dataflow.formats.assembly.statements import split_instruction
from dataflow.formats.assembly.steps import RUNS_OFF, Mention, Routine, Step, forward

_OMINOUS = {"exit", "abort", "error", "err", "fail", "failure", "panic", "bounds", "raise", "trap", "throw", "die"}


def cut_after_final_calls(routines: Sequence[Routine], listing: Listing) -> frozenset[str]:
    """Returns the functions that never return. One of the file's own joins them once it has no way out left."""
    final = _known_final(listing)
    while True:
        for routine in routines:
            stop_after_calls(routine, final)
        stuck = {label for each in routines if not _may_return(each, final) for label in each.runs[0].labels}
        stuck -= listing.weak
        if stuck <= final:
            return final
        final |= stuck


def _may_return(routine: Routine, final: Set[str]) -> bool:
    return any(
        step.kind == "return" or step.text == RUNS_OFF or (step.kind == "tail" and step.target not in final)
        for step in routine.steps()
    )


def said_to_be_final(listing: Listing) -> set[int]:
    """The lines with the comment `never returns`. In `never returns NULL` the words mean something else."""
    comments = (each for each in listing.statements if each.kind == "comment")
    return {each.line for each in comments if re.search(r"never returns(?!\s*[-\w])", each.text)}


def _known_final(listing: Listing) -> frozenset[str]:
    """Those of the C library, and those that a comment beside one of their calls says so of."""
    said, found = said_to_be_final(listing), set()
    for statement in listing.statements:
        if statement.kind == "instruction":
            name = re.split(r"[\s,]", statement.text)[-1].partition("@")[0]
            is_said = statement.line in said and split_instruction(statement.text)[1]
            if is_said or (NEVER_RETURNS.fullmatch(name) and name not in listing.labels):
                found.add(name)
    return frozenset(found)


def refuse_bound_functions(routines: Sequence[Routine]) -> set[Routine]:
    """Returns those that were understood, but may share the convention for which another function is refused."""
    by_label = {label: routine for routine in routines for label in routine.runs[0].labels}
    calls = [(routine, step) for routine in routines for step in routine.steps() if step.kind in ("call", "tail")]
    down = [(caller, by_label[call.target]) for caller, call in calls if call.target in by_label]
    causes: dict[Routine, Routine] = {}
    for edges, sources in (
        (down, [each for each in routines if each.binds_callees]),
        ([edge[::-1] for edge in down], [each for each in routines if each.binds_callers]),
    ):
        reached = {each: each for each in sources}
        while more := {end: reached[start] for start, end in edges if start in reached and end not in reached}:
            reached |= more
        causes |= {routine: cause for routine, cause in reached.items() if not routine.faults}
    for routine, cause in causes.items():
        message = f"{routine.name} may share a calling convention with {cause.name}, which is refused for it"
        routine.unclear(next(routine.steps()), message)
    return set(causes)


def sounds_final(name: str) -> bool:
    """Whether a word of the name suggests that it never returns, as in `_eta_out_of_bounds` or `raiseError`."""
    return not _OMINOUS.isdisjoint(word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name))


def stop_after_calls(routine: Routine, callees: Set[str]) -> None:
    """Cut off what only a return from one of these would reach."""
    _stop_after(routine, lambda step: step.kind == "call" and step.target in callees)


def _stop_after(routine: Routine, is_final: Callable[[Step], bool]) -> None:
    for run in routine.runs:
        for position, step in enumerate(run.steps):
            if is_final(step):
                run.steps[position + 1 :], run.successors = [Step(Row("", ()), [], step.text, step.line, "stop")], []
                break
    routine.drop_unreached()


def follow_system_calls(routine: Routine, machine: AssemblyMachine) -> bool:
    """Apply the machine's table to those whose numbers `frame` has found. Returns whether there were any."""
    table = machine.compiler.system_calls
    known = {step: table[n] for step in routine.steps() if (n := step.call_number) is not None and n in table}
    for step in (step for step in routine.steps() if "numbered" in step.row.properties and step not in known):
        routine.unclear(step, f"what `{step.text}` changes depends on its number, which is not one in [system_calls]")
    for step, call in known.items():
        writes = dict(step.row.writes) | {register: machine.bits_of(register) for register in call.writes}
        clobbers = tuple(dict.fromkeys((*step.row.clobbers, *call.clobbers)))
        step.row = evolve(step.row, writes=tuple(writes.items()), clobbers=clobbers)
    if known:
        _stop_after(routine, lambda step: step in known and not (known[step].returns or known[step].is_ambiguous))
    return bool(known)


def may_end_the_run(step: Step, machine: AssemblyMachine) -> bool:
    """Whether it is a system call that only some systems take for an exit."""
    call = None if step.call_number is None else machine.compiler.system_calls.get(step.call_number)
    return call is not None and call.is_ambiguous and not call.returns


def realigns(step: Step, machine: AssemblyMachine) -> bool:
    return "masks" in step.row.properties and machine.stack_pointer in step.pointers


def _relying_on_alignment(routine: Routine, machine: AssemblyMachine) -> set[str]:
    """The targets of its calls, less those for which it has aligned the stack itself on every path."""
    if routine.faults or not any(realigns(step, machine) for step in routine.steps()):
        return {step.target for step in routine.steps() if step.kind in ("call", "tail")}
    targets, pointer = set(), machine.stack_pointer

    def apply(step: Step, state: dict[str, bool]) -> None:
        if step.kind == "tail" or (step.kind == "call" and not state["aligned"]):
            targets.add(step.target)
        elif pointer in dict(step.writes()):
            state["aligned"] = realigns(step, machine) or (state["aligned"] and pointer in step.pointers)

    forward(routine, {"aligned": False}, apply, lambda a, b: {"aligned": a["aligned"] and b["aligned"]})
    return targets


def self_contained(
    routines: Iterable[Routine], machine: AssemblyMachine, without_pointers: Set[Routine] = frozenset()
) -> set[str]:
    """The labels of the functions that need no aligned stack: each chain of calls realigns it, or stays in the file.

    One that has an aligned operand in its frame does need it. Those `without_pointers` into their frames show which.
    """

    def may_be_in_frame(operand: Mention, routine: Routine) -> bool:
        if not operand.memory or isinstance(operand.memory.displacement, str):
            return False
        return operand.offset is not None or routine not in without_pointers

    calls: Mapping[str, set[str]] = {
        label: _relying_on_alignment(routine, machine)
        for routine in routines
        if not any(m.role.is_aligned and may_be_in_frame(m, routine) for step in routine.steps() for m in step.mentions)
        for label in routine.runs[0].labels
    }
    found = set(calls)
    while leading_out := {label for label in found if not calls[label] <= found}:
        found -= leading_out
    return found
