"""Read allocated assembly beside its original: check each frame, and strip it."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Set
from functools import cached_property

from alloc.targets.assembly.data import data_flaws
from alloc.targets.assembly.far_slots import addressing_by_block
from alloc.targets.assembly.instruction_matching import find_twins
from alloc.targets.assembly.root_stack import drop_clearing, find_root_slots, manages_root_stack
from alloc.targets.assembly.slots import find_slots, spoil_what_callee_writes
from alloc.targets.assembly.unknowns import advice_on_passing, unknowns_of
from alloc.targets.assembly.writer import write
from alloc.targets.machine_code import Target
from alloc.targets.rewritten import SAY_IT_IS_FINAL, Flaw, Rewritten, doubts_after_setjmp
from dataflow.cfg import FlowGraph
from dataflow.errors import InputError, MeetpointError, UnsupportedError
from dataflow.formats.assembly.callees import (
    follow_system_calls,
    may_end_the_run,
    realigns,
    said_to_be_final,
    self_contained,
    sounds_final,
    stop_after_calls,
)
from dataflow.formats.assembly.frame import State, check_exits, follow_frame
from dataflow.formats.assembly.jump_tables import symbols_of
from dataflow.formats.assembly.listing import Listing
from dataflow.formats.assembly.lowering import ARRIVALS, Lowering
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.prototypes import Prototypes
from dataflow.formats.assembly.reader import Origin, Original, listing_of, possible_globals
from dataflow.formats.assembly.routines import Cutter
from dataflow.formats.assembly.steps import Doubt, Routine, StackUse, Step, Wrong
from dataflow.formats.assembly.stores import uses_of_callers_stack
from dataflow.formats.assembly.widths import Widths, find_widths, is_copy
from dataflow.ir import Program
from dataflow.ir.machine import Machine
from dataflow.reachability import reachable_from

_ROOTS_ARE_UNCHECKED = (
    "Warning: the verdict and the gap hold only if the collector moves nothing. The listing does not say which values "
    "are pointers, so neither yours nor the best is checked to have them all on the root stack during a call."
)


def read_allocated(text: str, file: str, before: Program, _machine: Machine | None) -> dict[str, Rewritten]:
    """Those functions of the file that `before` has too."""
    origin = before.origin
    assert isinstance(origin, Origin)
    listing = listing_of(text, file, origin.machine)
    _refuse_if_allocated_already(origin, listing)
    routines = _routines(listing, origin)
    for routine in routines:
        stop_after_calls(routine, origin.never_returning)
    if len(routines) == len(origin.functions) == 1 and not origin.refused:  # the prologue may bring its real name
        (routines[0].name,) = origin.functions
    by_name, after = {routine.name: routine for routine in routines}, _AllocatedFile(origin, listing, routines)
    return {name: after.read(by_name[name], original) for name, original in origin.functions.items() if name in by_name}


def _routines(listing: Listing, origin: Origin) -> list[Routine]:
    """A prologue may stand under a new label, and jump to the old one. The function then begins at the new label."""
    known = {*origin.functions, *origin.refused}
    cutter = Cutter(listing, origin.machine, True, known)
    routines, inner = cutter.routines(), known - listing.exported - cutter.called - cutter.addressed
    added = (routine for routine in routines if routine.name not in known)
    prologues = {each.name: step.target for each in added for step in each.steps() if step.target in inner}
    if prologues:
        routines = Cutter(
            listing, origin.machine, True, known.difference(prologues.values()).union(prologues)
        ).routines()
        for routine in routines:
            routine.name = prologues.get(routine.name, routine.name)
    owners = Counter(position for each in routines for run in each.runs for position in run.statements)
    for routine in routines:
        returns = (run for run in routine.runs if any(step.kind == "return" for step in run.steps))
        shares_a_return = any(owners[position] > 1 for run in returns for position in run.statements)
        if shares_a_return and routine.name in inner and routine.name in routine.runs[0].labels:
            message = f"nothing calls {routine.name}, and it leads into another function, so it may be a dead block"
            routine.unclear(next(routine.steps()), f"{message}; if it is, begin its label with .L")
    return routines


def _refuse_if_allocated_already(origin: Origin, after: Listing) -> None:
    """Its spill code would pass for the program's own, and so any allocation would look like the best."""
    before, originals = origin.listing, origin.functions.values()
    if any(original.routine.classes for original in originals):
        return
    old, new = ([each.text for each in listing.statements if each.kind == "instruction"] for listing in (before, after))
    has_frame = any(original.routine.slots or original.needs.cells for original in originals)
    if old == new and (has_frame or os.path.abspath(before.file) == os.path.abspath(after.file)):
        message = "this file is already allocated: it has no virtual register. Give the listing from before allocation"
        raise InputError(f"{message} first, or judge this one alone with `alloc audit`", before.file)


class _AllocatedFile:
    def __init__(self, origin: Origin, listing: Listing, routines: list[Routine]) -> None:
        self.origin, self.listing, self.machine = origin, listing, origin.machine
        self.need_no_alignment = self_contained(routines, self.machine)
        self.originals = {
            label: each.routine for each in origin.functions.values() for label in each.routine.runs[0].labels
        }
        self.works_on_ints = any(
            mention.role.bits == 32 and mention.role.register_class == self.machine.integers.name
            for original in origin.functions.values()
            for step in original.routine.steps()
            for mention in step.mentions
        )
        targets = {step.target for routine in routines for step in routine.steps()}
        self.calls_collector = not targets.isdisjoint(self.machine.compiler.collectors)
        self.data_flaws = data_flaws(origin, listing)
        self.stack_uses = self._stack_uses(routines)
        self.in_use = {
            each: _values_in(each, Step.reads) | _values_in(each, Step.writes) for each in self.originals.values()
        }

    def _stack_uses(self, routines: list[Routine]) -> dict[str, StackUse]:
        """A callee may write the first words of its caller's frame, as on MIPS. Those of this file show if they do."""
        needs = (original.needs for original in self.origin.functions.values())
        if not (self.machine.home_area or self.origin.refused or any(n.changed or n.at_bottom for n in needs)):
            return {}
        for routine in routines:
            follow_frame(routine, self.machine, allocated=True, kept=())
        addressed = self.listing.mentioned.union(*(symbols_of(step) for each in routines for step in each.steps()))
        return uses_of_callers_stack(routines, self.machine, addressed)

    def read(self, routine: Routine, original: Original) -> Rewritten:
        machine, before, compiler = self.machine, original.routine, self.machine.compiler
        _check_names(routine, before, machine)
        unreadable = list(routine.faults)
        added_calls = set(compiler.prelude).difference(step.target for step in before.steps())
        prelude = [step for step in routine.steps() if step.kind == "call" and step.target in added_calls]
        if compiler.root_stack and not manages_root_stack(before, compiler.root_stack):
            find_root_slots(routine, machine, prelude)
        self._follow(routine, before, prelude)
        shift = find_slots(routine, machine, original, self.originals)
        self._check_calls(routine, original.needs.extent, shift)
        may_merge = any(step.merges and step.row.kind == "move" for step in before.steps())
        widths = find_widths(routine, machine, allocated=True, may_merge=may_merge)
        drop_clearing(routine)
        check_flags(routine)
        lowering = Lowering(routine, machine, original.needs, widths)
        function, saved = lowering.function(), _saved(routine, machine)
        if not any(type(fault) is UnsupportedError for fault in routine.faults):  # or a slot may be none at all
            _report_harms(routine, widths, machine)
        if before.relies_on_callers and not self.listing.exported.isdisjoint(routine.runs[0].labels):
            message = "it is exported here and not in the original, so more callers may read its result"
            routine.doubtful(next(routine.steps()), message, "Export the same functions in both files.")
        flaws = [*map(_as_flaw, unreadable or sorted(routine.faults, key=lambda fault: fault.line))]
        flaws += [*doubts_after_setjmp(function, machine.names), *self.data_flaws[before.name]]
        prototype = Prototypes(machine).of(before.name, in_file=True)
        return Rewritten(
            function,
            frozenset(routine.slots),
            tuple(dict.fromkeys(flaws)),
            tuple(self._notes(before)),
            saved,
            unknowns_of(before, self.origin, self.works_on_ints),
            prototype.extended if prototype else frozenset(),
            assembles=True,
            unwritten=ARRIVALS,
            addressing=addressing_by_block(lowering.names, routine.slots, machine),
            mirrored=machine.mirrors,
            negated=machine.opposites,
        )

    def _follow(self, routine: Routine, before: Routine, prelude: list[Step]) -> None:
        """Follow the frame, find the twins, and check what each exit gives back."""
        machine = self.machine
        untouched = self._untouched(before)
        kept = (*machine.kept, *untouched)
        at_exit = follow_frame(routine, machine, allocated=True, kept=kept)
        if follow_system_calls(routine, machine):
            at_exit = follow_frame(routine, machine, allocated=True, kept=kept)
        if find_twins(before, routine, machine, prelude):  # the frame may have gone through three XORs
            at_exit = follow_frame(routine, machine, allocated=True, kept=kept)
            find_twins(before, routine, machine, prelude)
        check_alignment(routine, machine, self.need_no_alignment)
        self._check_exits(routine, at_exit, (*machine.kept, *{machine.frame_pointer}.intersection(untouched)))
        for call in prelude:
            call.kind, call.spoils = "frame", (*call.spoils, *machine.lost_in_calls)

    def _untouched(self, original: Routine) -> list[str]:
        """The reserved registers in which neither it nor a callee keeps a value. A frame may save and restore them."""
        machine = self.machine
        used = {machine.stack_pointer, machine.zero, machine.program_counter}
        used |= self.in_use[original]
        # Few files keep a value in a reserved register, and only then do the callees matter.
        if reserved := self._reserved_in_use - used:
            start: list[Routine | None] = [original]
            callees = reachable_from(start, self._callees)
            changed = reserved if None in callees else set().union(*(_values_in(c, Step.writes) for c in callees if c))
            used |= reserved & changed
        return [register for register in machine.names if register not in machine.class_of and register not in used]

    @cached_property
    def _reserved_in_use(self) -> set[str]:
        machine = self.machine
        return set().union(*self.in_use.values()) & machine.reserved - {machine.frame_pointer}

    def _callees(self, original: Routine | None) -> list[Routine | None]:
        """None stands for any that is not known."""
        steps = original.steps() if original else ()
        return [self.originals.get(step.target) for step in steps if step.kind in ("call", "tail")]

    def _check_exits(self, routine: Routine, at_exit: Mapping[Step, State], kept: tuple[str, ...]) -> None:
        """An exit may never be reached if it lies behind a function like `panic`, or one with which both texts end."""
        origin = self.origin

        at_exit = {step: state for step, state in at_exit.items() if not self._follows_system_exit(step)}
        last_calls = {step.final_call for step in at_exit if step.twin and step.twin.final_call}

        def may_be_final(step: Step) -> bool:
            seems_final = step in last_calls or (step.kind in ("call", "tail") and sounds_final(step.target))
            return may_end_the_run(step, self.machine) or (seems_final and not self._surely_returns(step))

        finals = {run: next(filter(may_be_final, run.steps), None) for run in routine.runs}
        edges = [[] if finals[run] else onward for run, onward in zip(routine.runs, routine.graph().successors)]
        reached = {routine.runs[number] for number in FlowGraph(edges).postorder}
        surely = {step for run in reached if not finals[run] for step in run.steps}
        check_exits(routine, self.machine, {step: at_exit[step] for step in at_exit if step in surely}, kept)
        certain, routine.faults = routine.faults, []
        others = {s: at_exit[s] for s in at_exit if s not in surely and s.target not in origin.never_returning}
        check_exits(routine, self.machine, others, kept)
        doubts, routine.faults = routine.faults, certain
        for fault in doubts:
            final = min(filter(None, finals.values()), key=lambda call: call.line != fault.line)
            callee = final.target or f"`{final.text}`"
            routine.doubtful(final, f"{fault.message}; that is right if {callee} never returns", SAY_IT_IS_FINAL)

    def _follows_system_exit(self, end: Step) -> bool:
        """Whether both texts end with a system call that a comment, or some system, takes for the end of the run."""
        if not (end.final_call and end.twin and (call := end.twin.final_call)):
            return False
        return may_end_the_run(call, self.machine) or call.line in self._said_to_be_final

    @cached_property
    def _said_to_be_final(self) -> set[int]:
        return said_to_be_final(self.origin.listing)

    def _surely_returns(self, call: Step) -> bool:
        """Those that never do have been cut off already."""
        if call.row.passes:
            return call.call_number in self.machine.compiler.system_calls
        if callee := self.origin.functions.get(call.target):
            return any(step.kind == "return" and not step.final_call for step in callee.routine.steps())
        prototypes = Prototypes(self.machine)
        return call.target not in prototypes.stated and prototypes.of(call.target) is not None

    def _check_calls(self, routine: Routine, own_memory: range, shift: int) -> None:
        machine = self.machine
        for call in routine.steps():
            if call.kind == "tail":
                for register in sorted(call.passed.keys() & call.row.clobbers):
                    message = f"`{call.text}` changes {machine.spelled(register)}, which is passed in the original"
                    routine.doubtful(call, message, advice_on_passing(machine))
            elif call.kind == "call" and call.depth is not None:
                use = self.stack_uses.get(call.target)
                spoil_what_callee_writes(routine, machine, call, use, own_memory, shift)

    def _notes(self, before: Routine) -> Iterator[str]:
        if before.slots and not any(original.routine.classes for original in self.origin.functions.values()):
            yield "The first file has no virtual register. If it is already allocated, the gap means nothing."
        if self.calls_collector and any(step.kind == "call" for step in before.steps()):  # any call may lead there
            yield _ROOTS_ARE_UNCHECKED


def _as_flaw(fault: MeetpointError) -> Flaw:
    advice, summary = (
        fault.advice if isinstance(fault, Doubt) else "",
        fault.summary if isinstance(fault, Wrong) else "",
    )
    return Flaw(fault.message, fault.line, not isinstance(fault, UnsupportedError), advice, summary)


def _values_in(original: Routine, places: Callable[[Step], Iterator[tuple[str, int]]]) -> set[str]:
    """The places that it reads or writes, other than to keep its frame."""
    return {place for step in original.steps() if step.address is None and not step.saves for place, _ in places(step)}


def _check_names(routine: Routine, original: Routine, machine: AssemblyMachine) -> None:
    """For virtual registers that are left, and for reserved ones that the original has no use for."""
    may_be_global = possible_globals(original, machine) if routine.leftovers else {}
    for step, name in routine.leftovers:
        if name in may_be_global:
            advice = f"if that is memory, put `.extern {name}` in both files"
            routine.unclear(step, f"`{step.text}` still has {name}; {advice}")
        else:
            routine.wrong(step, f"`{step.text}` still has the virtual register {name}")
    strangers = machine.names.keys() - machine.class_of.keys()
    strangers -= {machine.stack_pointer, machine.frame_pointer, machine.compiler.root_stack}
    strangers -= {place for step in original.steps() for place, _ in step.writes()}
    if not any(place in strangers for step in routine.steps() for place, _ in step.writes()):
        return
    follow_frame(routine, machine, allocated=True, kept=sorted(strangers))
    for step in routine.steps():
        for register in [place for place, _ in step.writes() if place in strangers and place != step.saves]:
            message = f"`{step.text}` writes {machine.spelled(register)}, which is reserved"
            routine.unclear(step, f"{message}, and the original does not; if spill code needs it, do not reserve it")
            strangers.discard(register)


def check_flags(routine: Routine) -> None:
    """What the frame and the spill code add must leave alone the flags that the program tests."""
    for step in routine.steps():
        if step.flags_needed and step.kind in ("frame", "constant", "move", "swap"):
            flags = " and ".join(sorted(step.flags_needed)) if len(step.flags_needed) < 3 else "the flags"
            message = f"`{step.text}` changes {flags}, which a later instruction tests"
            routine.wrong(step, message, "added code changes flags that are tested later")


def check_alignment(routine: Routine, machine: AssemblyMachine, need_no_alignment: Set[str]) -> None:
    # A process starts with an aligned stack and no return address. If it aligns the stack again, `frame` assumed one.
    is_start = routine.name == "_start" and not any(step.kind == "return" for step in routine.steps())
    pushed = 0 if is_start and not any(realigns(step, machine) for step in routine.steps()) else machine.pushed_by_call
    for step in routine.steps():
        # On MIPS, even a callee that asks for no more needs its own words to be aligned.
        unit = machine.alignment if step.target not in need_no_alignment else 4 if machine.family == "mips" else 0
        if step.kind != "call" or not unit:
            continue
        if step.depth is None:
            routine.unclear(step, f"the depth of the stack at `{step.text}` is not known")
        elif excess := (pushed - step.depth) % unit:
            how = f"it is {excess} bytes below a multiple of {unit}"
            summary = f"the stack is not aligned to {unit} bytes at a call"
            routine.wrong(step, f"the stack is not aligned at `{step.text}`: {how}", summary)


def _report_harms(routine: Routine, widths: Widths, machine: AssemblyMachine) -> None:
    certain = widths.certain_harms() if widths.harms else set()
    for step, message in widths.harms.items():
        if step in certain:
            routine.wrong(step, message)
        else:
            routine.doubtful(
                step, f"{message}, if calls and returns read all that they may", advice_on_passing(machine)
            )


def _saved(routine: Routine, machine: AssemblyMachine) -> frozenset[str]:
    stored = {s.saves for s in routine.steps() if s.saves and is_copy(s) and s.destination.place in routine.slots}
    if any(machine.frame_pointer in step.pointers or _sets_frame_pointer(step, machine) for step in routine.steps()):
        stored.discard(machine.frame_pointer)
    return frozenset(stored.intersection(machine.callee_saved))


def _sets_frame_pointer(step: Step, machine: AssemblyMachine) -> bool:
    return step.kind == "constant" and step.address is not None and step.needed == {machine.frame_pointer: 0}


def _refusals(program: Program) -> Mapping[str, UnsupportedError]:
    return program.origin.refused if isinstance(program.origin, Origin) else {}


TARGET = Target(read_allocated, write, _refusals)
