"""Read assembly with virtual registers. See docs/assembly.md."""

import re
import warnings
from collections.abc import Mapping
from typing import NamedTuple

from attrs import field, frozen

from dataflow.errors import InputError, InputWarning, UnsupportedError
from dataflow.formats.assembly.callees import cut_after_final_calls, follow_system_calls, refuse_bound_functions
from dataflow.formats.assembly.frame import Other, State, follow_frame
from dataflow.formats.assembly.legal import legalized
from dataflow.formats.assembly.listing import Listing, read_listing
from dataflow.formats.assembly.lowering import Lowering
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.matching import Matcher
from dataflow.formats.assembly.other_machines import as_the_file_has_it
from dataflow.formats.assembly.passing import find_passed
from dataflow.formats.assembly.routines import Cutter
from dataflow.formats.assembly.stack import Needs, find_needs
from dataflow.formats.assembly.steps import Routine, Step
from dataflow.formats.assembly.stores import uses_of_callers_stack
from dataflow.formats.assembly.widths import Widths, find_widths
from dataflow.ir import Function, Program
from dataflow.ir.machine import Machine
from dataflow.text import first_repeat, lines

# In Essentials of Compilation, a block `conclusion` that is still empty stands for the epilogue, and leads to no other.
_EMPTY_CONCLUSION = re.compile(r"^[\w.]*conclusion:(?=\s*(?:\.align\b.*\s*)?(?:[\w.]+:|\Z))", re.MULTILINE)


class Original(NamedTuple):
    routine: Routine
    needs: Needs
    blocks: Mapping[str, int]  # the position of each block's run


@frozen(eq=False)
class Origin:
    """What the writer and the reader of allocated code need of the file."""

    machine: AssemblyMachine
    listing: Listing
    functions: Mapping[str, Original]
    never_returning: frozenset[str]
    refused: Mapping[str, UnsupportedError] = field(factory=dict)  # the functions that were not understood


def listing_of(text: str, file: str, machine: AssemblyMachine) -> Listing:
    """With the replacements that make assembly of what the compiler prints. Each line keeps its number."""
    for pattern, replacement in machine.compiler.replacements.items():
        text = "\n".join(re.sub(pattern, replacement, line).replace("\n", ";") for line in lines(text))
    return read_listing(text, file, machine.comment)


def read(text: str, file: str, machine: Machine | None = None) -> Program:
    if not isinstance(machine, AssemblyMachine):
        raise InputError(
            "assembly is read by `alloc`, and needs --machine: x86-64, rv64, rv32, mips, eoc, tiger or your own spec",
            file,
        )
    listing = listing_of(_EMPTY_CONCLUSION.sub("", text), file, machine)
    machine = as_the_file_has_it(machine, listing)
    cutter = Cutter(listing, machine, allocated=False)
    routines = cutter.routines()
    for routine in routines:
        if routine.name not in cutter.called:
            _name_by_start_block(routine, listing, machine)
    if twice := first_repeat(routine.name for routine in routines):
        raise InputError(f"two functions would be called {twice}; put a label before the first instruction", file)
    cut_after_final_calls([routine for routine in routines if not routine.faults], listing)
    for routine in routines:
        if not routine.faults:
            _follow(routine, cutter.matcher)
        else:  # it stays as it is, and may still use its caller's stack
            follow_frame(routine, machine, allocated=True, kept=())
    # Only now are the system calls known, and so the functions that exit by one.
    final = cut_after_final_calls([routine for routine in routines if not routine.faults], listing)
    stack_uses = uses_of_callers_stack(routines, machine, cutter.addressed)
    for call in (step for routine in routines for step in routine.steps() if step.kind in ("call", "tail")):
        call.stack_use = None if call.target in listing.weak else stack_uses.get(call.target)
    understood = [routine for routine in routines if not routine.faults]
    # A listing that exports nothing does not say which functions are local, and one that is refused may call any.
    knows_all_callers = listing.exported and len(understood) == len(routines)
    visible = listing.exported | cutter.addressed if knows_all_callers else set(listing.labels)
    comments = {each.line: each.text for each in listing.statements if each.kind == "comment"}
    find_passed(understood, machine, comments, visible, listing.weak)
    lowered = [each for routine in understood if (each := _lowered(routine, machine, listing))]
    bound = refuse_bound_functions(routines)
    lowered = [(function, original) for function, original in lowered if not original.routine.faults]
    faults = {each.name: min(each.faults, key=lambda fault: fault.line) for each in routines if each.faults}
    if faults and not lowered:
        raise next(faults[each.name] for each in sorted(routines, key=lambda each: each in bound))
    refused = {name: UnsupportedError(fault.message, file, fault.line) for name, fault in faults.items()}
    for name, error in refused.items():
        warnings.warn(f"{error}; {name} is left out", InputWarning, stacklevel=2)
    origin = Origin(machine, listing, {function.name: original for function, original in lowered}, final, refused)
    return Program(tuple(function for function, _ in lowered), "assembly", file=file, origin=origin)


def _name_by_start_block(routine: Routine, listing: Listing, machine: AssemblyMachine) -> None:
    """In Essentials of Compilation, f begins at `f_start`, and gets its own label only with its frame."""
    named = re.fullmatch(r"(.*?)[_.]?start", routine.name)
    if not named or routine.name in listing.exported or (name := named[1] or "main") in listing.labels:
        return
    code = (each.text for each in listing.statements if each.kind == "instruction")
    if machine.compiler.prelude or any("conclusion" in text for text in code):
        routine.name = name


def _follow(routine: Routine, matcher: Matcher) -> None:
    machine = matcher.machine
    try:
        for run in routine.runs:
            run.steps = [each for step in run.steps for each in legalized(step, routine, matcher)]
    except UnsupportedError as error:
        routine.faults.append(error)
        return
    kept = tuple(dict.fromkeys(filter(None, (*machine.kept, machine.frame_pointer))))  # even if it is reserved
    at_exit = follow_frame(routine, machine, allocated=False, kept=kept)
    if follow_system_calls(routine, machine):
        at_exit = follow_frame(routine, machine, allocated=False, kept=kept)
    _refuse_other_return_address(routine, machine, at_exit)


def _refuse_other_return_address(routine: Routine, machine: AssemblyMachine, at_exit: Mapping[Step, State]) -> None:
    """The frame would put the old one back."""
    held = (state.get(machine.return_address) for step, state in at_exit.items() if step.kind != "stop")
    lines = {value.line for value in held if isinstance(value, Other)}
    for step in routine.steps() if lines else ():
        if (
            step.line in lines
            and machine.return_address in dict(step.writes())
            and not any(m.memory and m.role.reads for m in step.mentions)
        ):
            routine.unclear(step, f"`{step.text}` changes where the function returns to; write a call or a jump")


def _lowered(routine: Routine, machine: AssemblyMachine, listing: Listing) -> tuple[Function, Original] | None:
    needs = find_needs(routine, machine)
    widths = find_widths(routine, machine, allocated=False)
    _refuse_hidden_inputs(routine, machine, widths)
    _refuse_hidden_results(routine, machine)
    _refuse_hidden_memory(routine, listing, widths)
    for step in routine.steps():
        if step.kind in ("frame", "constant") and step.flags_needed:
            routine.unclear(step, f"`{step.text}` only keeps the frame, but its flags are tested later")
        elif step.kind == "call" and step.flags_needed:
            routine.unclear(step, f"the flags are tested after `{step.text}`, but a new frame would change them")
            routine.binds_callees = True
        elif twice := first_repeat(place for place, _ in step.writes()):
            routine.unclear(step, f"`{step.text}` has two results in {twice}, which is not read")
    if routine.faults:
        return None
    for name, line in possible_globals(routine, machine).items():
        message = f"{name} is read but never written; if it is no virtual register, put `.extern {name}` in the file"
        warnings.warn(f"{routine.file}:{line}: Warning: {message}", InputWarning, stacklevel=2)
    lowering = Lowering(routine, machine, needs, widths)
    positions = {name: n for n, name in enumerate(lowering.names.values())}
    return lowering.function(), Original(routine, needs, positions)


def possible_globals(routine: Routine, machine: AssemblyMachine) -> dict[str, int]:
    """Virtual registers that nothing writes, and that could be memory as they are spelled; each with a line."""
    written = {place for step in routine.steps() for place, _ in step.writes()}
    return {
        mention.place: step.line
        for step in routine.steps()
        for mention in step.mentions
        if mention.place in routine.classes and mention.place not in written
        if mention.role.memory and not mention.place.startswith(machine.register_prefix)
    }


def _refuse_hidden_inputs(routine: Routine, machine: AssemblyMachine, widths: Widths) -> None:
    for register in (register for register in machine.kept if register in widths.on_entry):
        step = next(step for step in routine.steps() if any(place == register for place, _ in step.reads()))
        message = f"{machine.spelled(register)} is read before it is written, and passes no argument"
        routine.unclear(step, f'{message}; to set it aside, give --machine a spec with reserved = ["{register}"]')
        routine.binds_callers |= register != machine.return_address


def _refuse_hidden_results(routine: Routine, machine: AssemblyMachine) -> None:
    """The text does not say whether such a register brings a result, or is meant to keep its value."""
    for step in (step for step in routine.steps() if step.reads_lost):
        is_idle = step.kind == "move" and (step.destination.cell or not any(step.needed.values()))
        if not (is_idle and step.source.place == step.reads_lost):
            message = f"`{step.text}` reads {machine.spelled(step.reads_lost)}, which a call before it may change"
            routine.unclear(step, f"{message}; if it is a result or callee-saved, give --machine a spec that says so")
            routine.binds_callees = True


def _refuse_hidden_memory(routine: Routine, listing: Listing, widths: Widths) -> None:
    """Some compilers print an array that has no place yet as `8(%name)`, and a global as `%name`."""
    for name in (name for name in routine.classes if name[0] in "%$" and name[1:] in listing.symbols):
        steps = [step for step in routine.steps() if name in dict(step.reads())]
        if name in widths.on_entry or not steps:
            step = next(iter(steps), None) or next(step for step in routine.steps() if name in dict(step.writes()))
            routine.unclear(step, f"{name} is spelled as a virtual register, but seems to be the global {name[1:]}")
    unwritten = routine.classes.keys() - {place for step in routine.steps() for place, _ in step.writes()}
    for step in routine.steps():
        for base in (m.memory.base for m in step.mentions if m.memory and m.memory.base in unwritten):
            message = f"`{step.text}` addresses memory by {base}, which nothing writes"
            routine.unclear(step, f"{message}; if that is an array, print its place on the stack")
