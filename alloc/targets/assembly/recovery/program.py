"""From finished assembly to the program before allocation, with the given allocation beside it.

1. Follow the stack pointer, and check that each function keeps to the calling convention (frame.py, addresses.py).
2. Find the registers that calls and returns read (call_graph.py, contents.py, passing.py).
3. Find the cells of the frame that are variables (stack_webs.py, cells.py, variables.py).
4. Drop the frame. What is left is the given allocation, with registers and slots for its variables.
5. Give each web of definitions and uses a name of its own (webs.py). That is the program before allocation.

A wrong allocation would so become the reference. This measures the gap, and not whether the compiler was right.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import TypeVar

from attrs import evolve, frozen

from alloc.targets.assembly.allocated import check_alignment
from alloc.targets.assembly.far_slots import addressing_by_block
from alloc.targets.assembly.recovery.addresses import (
    drop_frame_keeping,
    fold_addresses,
    mark_fences,
    name_stack_pointer,
)
from alloc.targets.assembly.recovery.call_graph import CallGraph, calls_in
from alloc.targets.assembly.recovery.cells import Frame
from alloc.targets.assembly.recovery.compiler_notes import CompilerNotes, Variable
from alloc.targets.assembly.recovery.passing import Passing
from alloc.targets.assembly.recovery.variables import Promotion
from alloc.targets.assembly.recovery.webs import webs_named, with_all_defined, with_numbers_stored
from alloc.targets.rewritten import Flaw, Rewritten
from alloc.targets.source_map import SourceMap
from dataflow.errors import InputError, MeetpointError, UnsupportedError
from dataflow.formats.assembly.c_library import RETURNS_TWICE
from dataflow.formats.assembly.callees import (
    cut_after_final_calls,
    follow_system_calls,
    realigns,
    self_contained,
    sounds_final,
)
from dataflow.formats.assembly.frame import check_exits, follow_frame
from dataflow.formats.assembly.listing import Listing
from dataflow.formats.assembly.lowering import Lowering
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.other_machines import as_the_file_has_it
from dataflow.formats.assembly.reader import Origin, Original, listing_of
from dataflow.formats.assembly.routines import Cutter
from dataflow.formats.assembly.steps import RUNS_OFF, Routine, StackUse, Step
from dataflow.formats.assembly.stores import uses_of_callers_stack
from dataflow.ir import Function, Program
from dataflow.text import first_repeat

T = TypeVar("T")
_ENDS_FUNCTION = re.compile(r"\.(cfi_endproc|size|end)\b")
# The linker rewrites the calls for thread-local storage, and a profiler's hook looks into the frame.
_FIXED_SEQUENCE = re.compile(r"(?i)@tls(gd|ld|desc|call)|\b(_?mcount|__fentry__)\b")
# With -Oz, LLVM moves code that repeats, epilogues included, under such a name. It keeps no calling convention.
_OUTLINED = re.compile(r"OUTLINED_FUNCTION_[0-9]+")


@frozen
class Given:
    """One function as the compiler left it."""

    allocation: Rewritten
    source_map: SourceMap
    left_out: int  # the accesses to its stack that are taken for the program's own, though they may be spill code


@frozen
class Recovered:
    program: Program  # before allocation
    given: Mapping[str, Given]
    refused: Mapping[str, MeetpointError]
    unsafe_to_change: frozenset[str]  # the functions that `-o` must leave as they are


def recover(text: str, file: str, machine: AssemblyMachine) -> Recovered:
    listing = listing_of(text, file, machine)
    return _Recovery(listing, as_the_file_has_it(machine, listing)).recovered()


class _Recovery:
    """Each stage goes over the whole file, since it needs what the one before found of the callees."""

    def __init__(self, listing: Listing, machine: AssemblyMachine) -> None:
        self.listing, self.machine = listing, machine
        self.cutter = Cutter(listing, machine, allocated=True)
        self.routines = self.cutter.routines()
        self.notes = CompilerNotes(listing, machine)
        self.declared: dict[Routine, list[Variable]] = {}
        self.refused: dict[Routine, MeetpointError] = {}
        self.must_stay: set[Routine] = set()  # they may run on into what follows them, or their frames cannot be remade
        self.functions: list[Function] = []  # before allocation
        self.originals: dict[str, Original] = {}

    def recovered(self) -> Recovered:
        listing, machine = self.listing, self.machine
        if twice := first_repeat(routine.name for routine in self.routines):
            message = f"two functions would be called {twice}; put a label before the first instruction"
            raise InputError(message, listing.file)
        never_returning = cut_after_final_calls([each for each in self.routines if not each.faults], listing)
        self._for_each(self._follow)
        self._keep_room_for_unseen_callees()
        graph = CallGraph(
            [each for each in self.routines if each not in self.refused], list(self.refused), listing, machine
        )
        passing = Passing(graph)
        frames = self._for_each(lambda routine: self._frame(routine, passing))
        uses = {routine: dict(self._callees_use_of_stack(frame, frames)) for routine, frame in frames.items()}
        self.need_no_alignment = self_contained(
            self.routines, machine, {each for each in frames if not frames[each].escaping}
        )
        self._count_on_no_alignment(graph)
        given = self._for_each(lambda routine: self._without_frame(frames[routine], uses[routine]))
        origin = Origin(machine, listing, self.originals, never_returning)
        unsafe = self._unsafe_to_change(graph)
        return Recovered(
            Program(tuple(self.functions), "assembly", file=listing.file, origin=origin),
            {routine.name: each for routine, each in given.items()},
            {routine.name: self.refused[routine] for routine in self.routines if routine in self.refused},
            frozenset(routine.name for routine in given if routine in unsafe),
        )

    def _keep_room_for_unseen_callees(self) -> None:
        """One that is refused, or is called through a register, may still write in its caller's frame."""
        machine = self.machine
        for routine in self.refused:
            follow_frame(routine, machine, allocated=True, kept=())
        uses = uses_of_callers_stack(self.routines, machine, self.cutter.addressed)
        unseen = {"", *(label for routine in self.refused for label in routine.runs[0].labels)} & uses.keys()
        writing = {name for name in unseen if max(uses[name].home_area, default=-1) >= machine.home_area}
        self.must_stay.update(each for each in self.routines if any(call.target in writing for call in calls_in(each)))

    def _unsafe_to_change(self, graph: CallGraph) -> set[Routine]:
        """A new allocation counts on the calling convention, so a function that may call one that breaks it stays."""
        breaking = {each for each in self.routines if any(isinstance(fault, InputError) for fault in each.faults)}

        def may_break(routine: Routine) -> Iterator[bool]:
            for call in calls_in(routine):
                is_unseen = call.target in graph.opaque or not call.target
                yield is_unseen and bool(breaking)
            yield routine in breaking

        found = {routine for routine, answers in graph.gathered(may_break).items() if True in answers}
        # An epilogue may change the flags, and with them a result that is returned there.
        with_flags = (graph.callee(call) for each in graph.routines for call in calls_in(each) if call.flags_needed)
        return found.union(self.must_stay, filter(None, with_flags))

    def _count_on_no_alignment(self, graph: CallGraph) -> None:
        """gcc does not align the stack for a callee that has no need of it. Ours must then have no need either."""
        machine = self.machine
        depths = (call.depth or 0 for routine in graph.routines for call in calls_in(routine) if call.kind == "call")
        if not (graph.with_hidden_callers or any((machine.pushed_by_call - at) % machine.alignment for at in depths)):
            return
        # A new frame would count on the caller, and so drop the instruction that aligns the stack.
        self.must_stay.update(each for each in graph.routines if any(realigns(step, machine) for step in each.steps()))
        for routine in (each for each in graph.routines if each.name in self.need_no_alignment):
            for mention in (each for step in routine.steps() for each in step.mentions):
                if mention.role.is_aligned and mention.place:
                    mention.role = evolve(mention.role, memory=False)

    def _for_each(self, stage: Callable[[Routine], T]) -> dict[Routine, T]:
        """A function that a stage cannot take is refused, and does not cost the others."""
        results = {}
        for routine in self.routines:
            try:
                if routine not in self.refused:
                    results[routine] = stage(routine)
            except MeetpointError as error:
                self.refused[routine] = error
        return results

    def _follow(self, routine: Routine) -> None:
        """The faults of its frame stay in `routine.faults`, and do not stand in the way of the rest."""
        machine, file = self.machine, routine.file
        if routine.faults:
            raise min(routine.faults, key=lambda fault: fault.line)
        for step, name in routine.leftovers[:1]:
            advice = f"give code from before allocation to `alloc verify`, or if that is memory add `.extern {name}`"
            if name.endswith("'"):  # the mark of a register's name without its prefix
                name, advice = name[:-1], f"the real one is written {machine.register_prefix}{name[:-1]}"
            raise InputError(f"`{step.text}` has the virtual register {name}; {advice}", file, step.line)
        for step in routine.steps():
            if step.kind == "call" and RETURNS_TWICE.fullmatch(step.target):
                message = f"{step.target} returns twice, so a cell of the frame may be needed when it seems dead"
                raise UnsupportedError(message, file, step.line)
            if _FIXED_SEQUENCE.search(step.text):
                message = f"`{step.text}` is part of a sequence that must stay just as it is"
                raise UnsupportedError(message, file, step.line)
            if outlined := _OUTLINED.fullmatch(step.target) or _OUTLINED.fullmatch(routine.name):
                message = f"{outlined[0]} is a piece of the functions that use it; compile with -mno-outline"
                raise UnsupportedError(message, file, step.line)
        mark_fences(routine)
        at_exit = follow_frame(routine, machine, allocated=True, kept=machine.kept, trusts_memory=False)
        if follow_system_calls(routine, machine):
            at_exit = follow_frame(routine, machine, allocated=True, kept=machine.kept, trusts_memory=False)
        self._check_ends(routine)
        self.declared[routine] = self.notes.variables_of(routine)
        check_exits(routine, machine, at_exit, machine.kept)
        fold_addresses(routine, machine)

    def _check_ends(self, routine: Routine) -> None:
        """Where the text of a function just ends, its last call is taken not to return."""
        has_way_out = any(step.kind in ("return", "tail") and step.text != RUNS_OFF for step in routine.steps())
        for run in routine.runs:
            for end in (step for each in run.successors for step in each.steps if step.text == RUNS_OFF):
                end.kind = "stop"
                if self._is_said_to_end(end.line):
                    continue
                last = end.final_call
                if not (last and (has_way_out or last.row.passes or sounds_final(last.target))):
                    raise UnsupportedError(
                        "the function runs on past this line, with no return", routine.file, end.line
                    )
                self.must_stay.add(routine)

    def _is_said_to_end(self, line: int) -> bool:
        """A compiler that ends a function after a call knows that the call never returns."""
        statements = self.listing.statements
        for statement in islice(statements, bisect_right(statements, line, key=lambda each: each.line), None):
            if statement.kind == "instruction" or _ENDS_FUNCTION.match(statement.text):
                return statement.kind == "directive"
        return False

    def _frame(self, routine: Routine, passing: Passing) -> Frame:
        drop_frame_keeping(routine, passing)
        name_stack_pointer(routine, passing)
        return Frame(routine, passing, self.notes, self.declared[routine])

    def _callees_use_of_stack(self, frame: Frame, frames: Mapping[Routine, Frame]) -> Iterator[tuple[Step, StackUse]]:
        for call in calls_in(frame.routine):
            prototype = frame.passing.graph.prototype(call)
            if prototype and not (prototype.is_variadic or prototype.uses_stack):
                yield call, StackUse(frozenset(), frozenset(), is_complete=True)
            elif (callee := frame.passing.graph.callee(call)) and callee in frames:
                yield call, (use := frames[callee].use_of_callers_stack)
                frames[callee].may_answer_on_stack |= call.kind == "tail" or frame.reads_answer(call, use)

    def _without_frame(self, frame: Frame, uses: Mapping[Step, StackUse]) -> Given:
        routine, machine = frame.routine, self.machine
        frame.settle(uses)
        promotion = Promotion(routine, frame.passing, self.cutter.matcher)
        widths = promotion.promote(frame.variables)
        frame.describe_memory(set(promotion.variables))
        if not frame.can_be_remade or any(call.target in machine.compiler.collectors for call in calls_in(routine)):
            self.must_stay.add(routine)
        for step in routine.steps():
            if step.kind in ("frame", "constant") and step.flags_needed:
                message = f"`{step.text}` computes an address in the frame, and its flags are tested"
                raise UnsupportedError(message, routine.file, step.line)
        check_alignment(routine, machine, self.need_no_alignment)
        if unclear := [fault for fault in routine.faults if isinstance(fault, UnsupportedError)]:
            raise unclear[0]
        lowering = Lowering(routine, machine, frame.needs, widths, pinned=False)
        function = with_all_defined(lowering.function(), machine)
        blocks = {name: position for position, name in enumerate(lowering.names.values())}
        self.originals[routine.name] = Original(routine, frame.needs, blocks)
        flaws = dict.fromkeys(Flaw(each.message, each.line) for each in sorted(routine.faults, key=lambda f: f.line))
        self.functions.append(webs_named(function, routine.classes, machine))
        function = with_numbers_stored(function, routine.classes)
        doubts = tuple(frame.passing.doubts[routine])
        allocation = Rewritten(function, frozenset(routine.classes), tuple(flaws), doubts, frame.saved_registers)
        late = {register: lowering.names[run] for register, run in frame.late_saves() if register in allocation.saved}
        allocation = evolve(
            allocation, saved_late=late, addressing=addressing_by_block(lowering.names, routine.classes, machine)
        )
        source_map = self.notes.source_map(routine, self.declared[routine], promotion.variables)
        return Given(allocation, source_map, frame.left_out)
