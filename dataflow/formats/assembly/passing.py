"""Which registers a call or a return reads. The text does not say, so there are two answers.

A register *may* be read if it holds anything at all. It *must* be read if it was written for nothing else:

    movq n, %rsi         rsi is FRESH
    cmpq $0, %rdx        rdx was written earlier, and is now USED
    callq f              it must read rsi, and so rdi too. It may read rdx, and whatever else has ARRIVED.
    retq                 rax is LEFT by the call, and may be returned

Evidence brings the two together: a prototype, the table of system calls, a callee in the same file, the callers of a
local function, a comment such as `callq f  # reads: %rdi, %rsi`, or the statement that passing is explicit.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.prototypes import Prototypes
from dataflow.formats.assembly.steps import ALL_BITS, RUNS_OFF, Routine, Step, forward
from dataflow.ir.machine import RegisterClass


class Status(Enum):
    FRESH = auto()  # written by name, and not read since
    CARRIED = auto()  # the same, but a branch has come since, so it may be meant for the other way
    IMPLIED = auto()  # written without being named, as by a division, and not read since
    USED = auto()  # written by name, and read
    SPENT = auto()  # it has served the purpose that it was written for
    ARRIVED = auto()  # the caller may have passed it
    LEFT = auto()  # a call may have returned it
    UNSET = auto()  # it is as it was on entry, and no argument
    LOST = auto()


class Content(NamedTuple):
    status: Status
    bits: int = ALL_BITS  # those above are rubbish
    callee: str = ""  # that left it


class Read(NamedTuple):
    bits: int
    is_certain: bool


State: TypeAlias = dict[str, frozenset[Content]]  # by register, over all paths
Reads: TypeAlias = dict[str, Read]
Candidates: TypeAlias = dict[str, bool]  # by register that may be read, whether it must be
_UNREAD = {Status.FRESH, Status.CARRIED}
_NAMED = {*_UNREAD, Status.USED}
_WRITTEN = {*_NAMED, Status.IMPLIED}
_EMPTY = {Status.UNSET, Status.LOST}
_SPENT, _UNSET, _LOST = (frozenset({Content(status)}) for status in (Status.SPENT, Status.UNSET, Status.LOST))


def find_passed(
    routines: Sequence[Routine],
    machine: AssemblyMachine,
    comments: Mapping[int, str],
    visible: Set[str],
    weak: Set[str],
) -> None:
    """Note on each call and return what it reads. The functions that are `visible` may be called from anywhere,
    and the linker may replace those that are `weak`."""
    prototypes = Prototypes(machine)
    has_vectors = _may_pass_vectors(routines, machine)
    everyone = [_Passing(routine, machine, prototypes, comments, has_vectors) for routine in routines]
    in_file = {label: each for each in everyone for label in each.routine.runs[0].labels if label not in weak}
    for each in everyone:
        each.find_callees(in_file, visible)
    work = dict.fromkeys(everyone)
    while work:
        function, _ = work.popitem()
        work |= dict.fromkeys(function.update())


def _may_pass_vectors(routines: Sequence[Routine], machine: AssemblyMachine) -> bool:
    """Code for single floats also moves and masks whole registers, so those instructions alone do not show it."""
    wide, has_scalars = [], False
    for step in (step for routine in routines for step in routine.steps()):
        roles = [m.role for m in step.mentions if machine.takes_floats(m.role)]
        if any(role.bits == ALL_BITS for role in roles):
            wide.append(step)
        elif roles:
            has_scalars = True
    return any(not has_scalars or not (step.kind or "bitwise" in step.row.properties) for step in wide)


class _Passing:
    """One function. What it reads on entry, and what its callers read of its results, only ever grow."""

    def __init__(
        self,
        routine: Routine,
        machine: AssemblyMachine,
        prototypes: Prototypes,
        comments: Mapping[int, str],
        has_vectors: bool,
    ) -> None:
        self.routine, self.machine, self.prototypes, self.has_vectors = routine, machine, prototypes, has_vectors
        self.is_explicit = machine.compiler.is_explicit
        self.prototype = prototypes.of(routine.name, in_file=True)
        self.inputs: Reads = {}
        self.results_read: Reads = {}  # by the callers in this file
        self.callers: list[_Passing] = []
        self.is_visible = False
        self.in_file: Mapping[str, _Passing] = {}
        self.states: dict[Step, State] = {}  # at each call and return
        self.read_from_calls: dict[str, Reads] = {}  # by callee
        self.read_after_branch: set[str] = set()  # the registers that are read by name while CARRIED
        forward(routine, self._entry(), self._apply, lambda first, second: {r: first[r] | second[r] for r in first})
        self.carried = Counter(
            register
            for step, state in self.states.items()
            for register in (machine.results if step.kind == "return" else state)
            if Status.CARRIED in _statuses(state, register)
        )
        self.stated = {step: self._stated(step, comments) for step in self.states}
        self.candidates = {step: self._by_the_text(step) for step in self.states}

    def _entry(self) -> State:
        machine, prototype = self.machine, self.prototype
        arriving = dict.fromkeys((*machine.arguments, *machine.extra_arguments), ALL_BITS)
        if prototype:
            arriving = (arriving if prototype.is_variadic else {}) | dict(prototype.arguments)
        arrived = {register: frozenset({Content(Status.ARRIVED, bits)}) for register, bits in arriving.items()}
        return {register: arrived.get(register, _UNSET) for register in machine.lost_in_calls}

    def find_callees(self, in_file: Mapping[str, "_Passing"], visible: Set[str]) -> None:
        self.in_file = in_file
        self.is_visible |= not visible.isdisjoint(self.routine.runs[0].labels)
        for step in self.states:
            if callee := in_file.get(step.target):
                callee.callers.append(self)
                callee.is_visible |= step.kind == "tail" and callee is not self

    def update(self) -> list["_Passing"]:
        """Returns the functions that have more to learn from this one."""
        inputs = dict(self.inputs)
        for step, state in self.states.items():
            reads = self._reads(step)
            step.passed = {register: read.bits for register, read in reads.items()}
            step.optional = frozenset(register for register, read in reads.items() if not read.is_certain)
            for register, read in reads.items():
                self._note_source(state.get(register, _SPENT), register, read)
            if step.kind in ("call", "tail"):
                step.takes_stack = self._takes_stack(step)
        learning = list(self.callers) if self.inputs != inputs else []
        for name, reads in self.read_from_calls.items():
            if callee := self.in_file.get(name):
                known = dict(callee.results_read)
                for register, read in reads.items():
                    _add(callee.results_read, register, read)
                learning += [callee] if callee.results_read != known else []
        return learning

    def _note_source(self, contents: frozenset[Content], register: str, read: Read) -> None:
        for content in contents:
            if content.status in (Status.ARRIVED, Status.UNSET):
                _add(self.inputs, register, Read(min(read.bits, content.bits), read.is_certain))
            elif content.callee:
                _add(self.read_from_calls.setdefault(content.callee, {}), register, read)

    # What the evidence says.

    def _reads(self, step: Step) -> Reads:
        state, candidates, machine = self.states[step], self.candidates[step], self.machine
        by_the_text = {register: Read(ALL_BITS, is_certain) for register, is_certain in candidates.items()}
        if step.kind != "return" and machine.narrow_names:  # %al counts the floats of a call like printf's
            by_the_text |= {r: Read(8, candidates[r]) for r in machine.extra_arguments if r in candidates}
        evidence, is_complete = self._evidence(step)
        reads = {} if is_complete else by_the_text
        for register, read in evidence.items():
            statuses = _statuses(state, register)
            if (register in candidates or read.is_certain) and statuses != {Status.LOST}:
                is_sure = read.is_certain and Status.LOST not in statuses
                reads[register] = Read(read.bits, is_sure or candidates.get(register, False))
        if (stated := self.stated[step]) is not None:
            reads = {r: Read(evidence[r].bits if r in evidence else ALL_BITS, True) for r in stated}
        return {
            register: self._no_wider_than_its_value(register, read, state)
            for register, read in sorted(reads.items(), key=lambda item: machine.names[item[0]])
        }

    def _no_wider_than_its_value(self, register: str, read: Read, state: State) -> Read:
        its_class, bits = self.machine.class_or_integers(register), min(read.bits, _bits(state, register))
        if bits > its_class.bits and its_class.moves.wide_load and self.has_vectors:
            return Read(bits, False)  # it may be a vector, or one float with rubbish above it
        return Read(min(bits, its_class.bits), read.is_certain)

    def _evidence(self, step: Step) -> tuple[Reads, bool]:
        """What is known to be read, and whether nothing else is."""
        machine = self.machine
        if step.kind == "return":
            if prototype := self.prototype:
                stated = {r: Read(bits, prototype.is_certain) for r, bits in prototype.results.items()}
                for register, read in () if prototype.is_certain else self.results_read.items():
                    _add(stated, register, read)
                return stated, True
            self.routine.relies_on_callers = bool(self.callers) and not (self.is_visible or self.is_explicit)
            return (self.results_read, True) if self.routine.relies_on_callers else ({}, False)
        if step.row.passes:
            known = machine.compiler.system_calls.get(step.call_number) if step.call_number is not None else None
            if not known or known.is_ambiguous:
                return {}, False
            reads = {r: Read(ALL_BITS, True) for r in known.reads if r in machine.class_of}
            return self._with_contradictions(step, reads), True
        if callee := self.in_file.get(step.target):
            # A function that takes any number of arguments stores all their registers, passed or not.
            stores_all = any(
                its_class.arguments and callee.inputs.keys() >= set(its_class.arguments)
                for its_class in machine.classes
            )
            # A callee that saves the return address reads it, but the call itself supplies that.
            inputs = {r: read for r, read in callee.inputs.items() if r != machine.return_address}
            reads = {r: self._as_passed(step, r, read, stores_all) for r, read in inputs.items()}
            if step.kind == "tail":  # what the callee leaves alone may be this function's result
                ends = [state for each, state in callee.states.items() if each.kind == "return"]
                for register in machine.results:
                    is_left = any(_statuses(state, register) & {Status.ARRIVED, Status.UNSET} for state in ends)
                    if is_left and Status.FRESH in _statuses(self.states[step], register):
                        _add(reads, register, Read(ALL_BITS, False))
            return reads, True
        if not (prototype := self.prototypes.of(step.target)):
            return {}, False
        step.returns_extended = prototype.returns_extended and prototype.is_certain
        reads = {
            r: Read(b if prototype.is_certain else ALL_BITS, prototype.is_certain)
            for r, b in prototype.arguments.items()
        }
        if step.target not in self.prototypes.stated and not prototype.is_variadic:
            reads = self._with_contradictions(step, reads)
        return reads, not prototype.is_variadic

    def _as_passed(self, call: Step, register: str, read: Read, stores_all: bool) -> Read:
        """A callee may read a register for no purpose, as `pushq %rax` does to align the stack."""
        is_meant = register in self.machine.arguments or bool(_statuses(self.states[call], register) & _NAMED)
        if read.is_certain and not is_meant and not self.is_explicit:
            self.candidates[call].setdefault(register, False)
        return Read(read.bits, read.is_certain and is_meant and not stores_all)

    def _with_contradictions(self, step: Step, reads: Reads) -> Reads:
        """If the code passes more than one of our tables says, the table may be about something else."""
        state = self.states[step]
        more = (r for r in self.candidates[step] if r not in reads and Status.FRESH in _statuses(state, r))
        return reads | {r: Read(ALL_BITS, False) for r in more if r not in self.machine.extra_arguments}

    def _takes_stack(self, call: Step) -> bool | None:
        if call.target in self.in_file and (use := call.stack_use):
            return True if use.reads else False if use.is_complete and not use.writes else None
        prototype = self.prototypes.of(call.target)
        if prototype and prototype.is_certain and (prototype.uses_stack or not prototype.is_variadic):
            return prototype.uses_stack
        lasts = (its_class.arguments[-1] for its_class in self.machine.classes if its_class.arguments)
        return True if any(_statuses(self.states[call], register) <= _NAMED for register in lasts) else None

    def _stated(self, step: Step, comments: Mapping[int, str]) -> list[str] | None:
        if step.text == RUNS_OFF or not (stated := re.search(r"\breads:(.*)", comments.get(step.line, ""))):
            return None
        machine, registers = self.machine, []
        for name in stated[1].replace(",", " ").split():
            register = machine.by_spelling.get(name) or machine.by_spelling.get(machine.register_prefix + name, "")
            if register in machine.class_of:
                registers.append(register)
            else:
                self.routine.wrong(step, f"`reads:` takes registers that can be allocated, and {name} is none")
        return registers

    # What the text alone says.

    def _by_the_text(self, step: Step) -> Candidates:
        machine, state = self.machine, self.states[step]
        if step.kind == "return":
            return {r: must for its_class in machine.classes for r, must in self._returned(its_class, state).items()}
        if step.row.passes:
            passes = (register for register in step.row.passes if self._may_hold_value(state, register))
            return {register: self._is_meant(state, register) for register in passes}
        found = {r: must for its_class in machine.classes for r, must in self._arguments(its_class, state).items()}
        passes_floats = any(must and machine.class_of[r] is not machine.integers for r, must in found.items())
        prototype = self.prototypes.of(step.target)
        # A function such as printf must be told how many floats it gets, even if there are none.
        needs_count = passes_floats or bool(prototype and prototype.is_variadic and prototype.is_certain)
        for register in machine.lost_in_calls:  # any other may be passed too, as a static link is
            if register not in machine.arguments and register not in machine.kept:
                statuses, is_extra = _statuses(state, register), register in machine.extra_arguments
                is_passed_on = Status.ARRIVED in statuses and step.kind == "tail" and not self.is_explicit
                if statuses & (_UNREAD if self.is_explicit else _NAMED) or is_passed_on:
                    found[register] = is_extra and needs_count and self._is_meant(state, register)
        return found

    def _may_hold_value(self, state: State, register: str) -> bool:
        statuses = _statuses(state, register)
        return bool(statuses & _NAMED) if self.is_explicit else not statuses <= _EMPTY

    def _is_meant(self, state: State, register: str) -> bool:
        """Whether it was written, on some path, with nothing but this step left to read it."""
        statuses = _statuses(state, register)
        has_one_reader = self.carried[register] == 1 and register not in self.read_after_branch
        is_unread = Status.FRESH in statuses or (Status.CARRIED in statuses and has_one_reader)
        return is_unread and not statuses & _EMPTY

    def _arguments(self, its_class: RegisterClass, state: State) -> Candidates:
        """Arguments fill their registers in order, so one that must be passed says the same of those before it."""
        registers = its_class.arguments
        filled = next((n for n, r in enumerate(registers) if _statuses(state, r) <= _EMPTY), len(registers))
        must = max((n + 1 for n in range(filled) if self._is_meant(state, registers[n])), default=0)
        may = max((n + 1 for n, r in enumerate(registers) if _statuses(state, r) & _UNREAD), default=0)
        while may < len(registers) and self._may_hold_value(state, registers[may]):
            may += 1
        found: Candidates = {}
        for n, register in enumerate(registers):
            statuses = _statuses(state, register)
            if (n < may and not statuses <= _EMPTY) or (statuses & _NAMED and not self.is_explicit):
                found[register] = n < must and not statuses & _EMPTY
        return found

    def _returned(self, its_class: RegisterClass, state: State) -> Candidates:
        """A second result needs a first. If passing is explicit and one return has a result, all may have."""
        if not its_class.results:
            return {}
        first, *others = its_class.results
        returns = [each for step, each in self.states.items() if step.kind == "return"]
        statuses = _statuses(state, first) - _EMPTY - (set() if first in its_class.arguments else {Status.ARRIVED})
        if not statuses or (self.is_explicit and not any(_statuses(each, first) & _WRITTEN for each in returns)):
            return {}
        is_unread = statuses & {Status.FRESH, Status.IMPLIED} or (
            Status.CARRIED in statuses and not self._is_carried_elsewhere(first)
        )
        found: Candidates = {first: bool(is_unread) and Status.LOST not in _statuses(state, first)}
        for register in (register for register in others if self._may_hold_value(state, register)):
            found[register] = all(_statuses(each, register) == {Status.FRESH} for each in returns)
        return found

    def _is_carried_elsewhere(self, register: str) -> bool:
        calls = (state for step, state in self.states.items() if step.kind != "return")
        return register in self.read_after_branch or any(Status.CARRIED in _statuses(each, register) for each in calls)

    # How each step changes what the registers hold.

    def _apply(self, step: Step, state: State) -> None:
        if step.kind in ("jump", "nothing", "frame"):
            return
        for register, bits in () if step.repeats_operand else step.reads():
            if register in state:
                self._read(register, bits, step, state)
        if step.kind == "tail":  # RISC-V's `tail` goes through t1
            state.update({register: _LOST for register in step.row.clobbers if register in state})
        if step.kind in ("call", "tail", "return") or step.row.passes:
            self.states[step] = dict(state)
        if step.kind in ("branch", "switch"):
            _turn(state, Status.FRESH, Status.CARRIED)
        elif step.kind == "call":
            left = frozenset({Content(Status.LEFT, callee=step.target)})
            state.update({register: left if register in self.machine.results else _LOST for register in state})
        for register in step.row.passes:
            if register in state:
                state[register] = frozenset(
                    c._replace(status=Status.SPENT) if c.status in _WRITTEN else c for c in state[register]
                )
        state.update({register: _LOST for register in step.row.clobbers if register in state})
        for register, bits in step.writes():
            if register in state:
                self._write(register, bits, step, state)

    def _read(self, register: str, bits: int, step: Step, state: State) -> None:
        """A shift's %cl has served its purpose. So have a division's results and a `set`'s %al, once they are taken."""
        self._note_source(state[register], register, Read(bits, True))
        statuses = _statuses(state, register)
        if Status.CARRIED in statuses:
            self.read_after_branch.add(register)
        if Status.LOST in statuses and not step.saves:
            step.reads_lost = register
        if step.expanded and step.kind == "move" and step.source.place == register:
            empty = {Status.LOST, Status.UNSET} if self.is_explicit else {Status.LOST}
            empty |= {Status.ARRIVED} if register in self.machine.extra_arguments else set()
            step.pushes_nothing = statuses <= empty
            step.optional = frozenset(() if statuses & _UNREAD else [register])
        into_virtual = any(place not in self.machine.names for place, _ in step.writes())
        is_demanded = any(mention.role.fixed == register for mention in step.mentions)

        def once_read(content: Content) -> Content:
            if content.status not in _WRITTEN:
                return content
            is_taken = into_virtual and (content.status is Status.IMPLIED or content.bits < 32)
            return content._replace(status=Status.SPENT if is_demanded or is_taken else Status.USED)

        # What only keeps a callee-saved register on its way to or from the frame is no value of the program's.
        state[register] = _LOST if step.saves else frozenset(map(once_read, state[register]))
        if Status.IMPLIED in statuses:  # one of two results is taken, so the other is not wanted
            _turn(state, Status.IMPLIED, Status.SPENT)

    def _write(self, register: str, bits: int, step: Step, state: State) -> None:
        machine, old = self.machine, state[register]
        is_named = (register, bits) not in step.row.writes
        status = Status.LEFT if step.row.passes else Status.FRESH if is_named else Status.IMPLIED
        is_integer = machine.class_of[register] is machine.integers  # a narrow float is all that there is of it
        if is_integer and not step.keeps_rest_of(register):
            bits = ALL_BITS
        elif is_integer:
            has_come = {Status.LEFT, Status.ARRIVED} if register in machine.arguments else {Status.LEFT}
            counted = _WRITTEN if self.is_explicit else _WRITTEN | has_come
            bits = max([bits, *(content.bits for content in old if content.status in counted)])
            step.keeps_unknown_rest = any(content.status not in _WRITTEN for content in old)
            self._note_source(old, register, Read(ALL_BITS, False))
        state[register] = frozenset({Content(status, bits)})


def _add(reads: Reads, register: str, read: Read) -> None:
    old = reads.get(register, read)
    reads[register] = Read(max(old.bits, read.bits), old.is_certain or read.is_certain)


def _turn(state: State, old: Status, new: Status) -> None:
    for register, contents in state.items():
        for content in contents:
            if content.status is old:
                state[register] = state[register] - {content} | {content._replace(status=new)}


def _statuses(state: State, register: str) -> set[Status]:
    return {content.status for content in state.get(register, _SPENT)}


def _bits(state: State, register: str) -> int:
    """A value is as wide as its widest path."""
    contents = state.get(register, _SPENT)
    return max((content.bits for content in contents if content.status not in _EMPTY), default=ALL_BITS)
