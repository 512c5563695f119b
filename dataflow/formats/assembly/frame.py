"""Follow the stack pointer, and the values that a function must give back.

An abstract interpretation. Each register and each word of the stack holds a pointer into the stack, a number,
the value that a register had on entry, or something else:

    addi sp, sp, -16     sp = Pointer(-16)
    sd   s1, 8(sp)       word -8 = Entry(s1)
    sd   a0, 8(sp)       word -8 = Other(line 3), so s1 can no longer come back
"""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from attrs import frozen

from dataflow.formats.assembly.expressions import signed
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.steps import RUNS_OFF, Mention, Routine, Step, forward


@frozen
class Pointer:
    offset: int  # from the stack pointer on entry


@frozen
class Entry:
    register: str


@frozen
class Other:
    line: int  # where it was written
    by_join: bool = False


Value: TypeAlias = Pointer | Entry | Other | int
# By register, or by the offset of a word. A register's name in a tuple gives the line that spoiled its save.
State: TypeAlias = dict[str | int | tuple[str], Value]


def follow_frame(
    routine: Routine, machine: AssemblyMachine, allocated: bool, kept: Sequence[str], trusts_memory: bool = True
) -> dict[Step, State]:
    """Note on each step where its stack operands lie, and which `kept` register it saves. Returns each exit's state.

    Unless it `trusts_memory`, a pointer or a number is forgotten once it is stored, since a callee may change it.
    """
    entry: State = {register: Entry(register) for register in kept}
    entry[machine.stack_pointer] = Pointer(0)
    if not allocated and _assumes_frame_pointer(routine, machine):
        entry[machine.frame_pointer] = Pointer(-machine.pushed_by_call)
        forward(routine, entry, _Follower(machine, trusts_memory).apply, _join)
        entry[machine.stack_pointer] = Pointer(_depth_after_missing_prologue(routine, machine))
    follower = _Follower(machine, trusts_memory)
    forward(routine, entry, follower.apply, _join)
    return follower.at_exit


def check_exits(routine: Routine, machine: AssemblyMachine, at_exit: Mapping[Step, State], kept: Sequence[str]) -> None:
    """Of allocated code."""
    for step, state in at_exit.items():
        if step.kind == "return" and step.text == RUNS_OFF:
            routine.wrong(step, "the function runs on past this line, with no return")
        elif step.kind != "stop":
            _check_exit(routine, machine, step, state, kept)


def _assumes_frame_pointer(routine: Routine, machine: AssemblyMachine) -> bool:
    """Code with no prologue yet may still say `16(%rbp)`, and mean the usual frame."""
    pointer = machine.frame_pointer
    is_written = any(place == pointer for step in routine.steps() for place, _ in step.writes())
    return not is_written and any(place == pointer for step in routine.steps() for place, _ in step.reads())


def _depth_after_missing_prologue(routine: Routine, machine: AssemblyMachine) -> int:
    """What the function pushes or passes must lie below what it reaches from the frame pointer that it assumes."""
    stack_pointer, pushed = machine.stack_pointer, machine.pushed_by_call
    own, stacked, looking = [], [], None
    for step in routine.steps():
        spans = [mention.span for mention in step.mentions if mention.span]
        is_address = step.address is not None and step.destination.place not in ("", stack_pointer)
        if stack_pointer not in step.pointers:
            own += [span.start for span in spans if span.start < 0] + [step.address or 0] * is_address
        elif not step.expanded and (is_address or any(m.span and m.role.reads for m in step.mentions)):
            looking = looking or step
        elif any(mention.span and mention.role.writes for mention in step.mentions):
            stacked.append((step, spans[-1].stop))
    if not own:  # it only finds its arguments there
        return 0
    lowest = min(-pushed, *own)
    clashing = [(step, top) for step, top in stacked if top > lowest]
    if not looking:
        routine.lacks_prologue = True
        excess = max((top - lowest for _, top in clashing), default=0)
        return min(-pushed, -excess // machine.word_bytes * machine.word_bytes)
    if any(step.expanded for step, _ in clashing) or (pushed and any(step.depth for step in routine.steps())):
        message = f"`{looking.text}` uses the stack pointer, whose distance from the frame pointer is not known"
        routine.unclear(looking, f"{message}; write the prologue")
    return 0


def _join(first: State, second: State) -> State:
    joined: State = {key: value for state in (second, first) for key, value in state.items() if isinstance(key, tuple)}
    for place, value in first.items():
        other = second.get(place)
        if value == other:
            joined[place] = value
        elif other is not None and not isinstance(place, tuple):
            unknown = [each for each in (value, other) if isinstance(each, Other) and not each.by_join]
            joined[place] = min(unknown, key=lambda each: each.line) if unknown else Other(0, by_join=True)
    return joined


class _Follower:
    def __init__(self, machine: AssemblyMachine, trusts_memory: bool) -> None:
        self.machine, self.trusts_memory = machine, trusts_memory
        self.at_exit: dict[Step, State] = {}

    def apply(self, step: Step, state: State) -> None:
        machine = self.machine
        step.depth = _offset(state.get(machine.stack_pointer))
        step.pointers = {place: at for place, _ in step.reads() if (at := _offset(state.get(place))) is not None}
        for mention in step.mentions:
            if memory := mention.memory:
                is_known = memory.base in step.pointers and isinstance(memory.displacement, int)
                mention.offset = step.pointers[memory.base] + int(memory.displacement) if is_known else None
        if step.row.passes and step.row.reads:
            number = state.get(step.row.reads[0][0])
            step.call_number = number if isinstance(number, int) else None
        if step.exits:
            self.at_exit[step] = dict(state)
        value = self._result(step, state)
        step.address, step.makes_pointer = _offset(value), isinstance(value, Pointer)
        step.saves = value.register if isinstance(value, Entry) else ""
        written = [mention for mention in step.mentions if mention.role.writes]
        values = [self._read(mention, state) for mention in written[::-1]] if step.kind == "swap" else None
        for position, mention in enumerate(written):
            self._write(mention, values[position] if values else value, step, state)
        lost = step.clobbers(machine)
        state.update(dict.fromkeys([*lost, *(register for register, _ in step.row.writes)], Other(step.line)))
        step.depth_after = _offset(state.get(machine.stack_pointer))
        if step.depth_after is not None and (step.kind == "call" or step.depth_after != step.depth):
            lowest = step.depth_after - (0 if step.kind == "call" else machine.red_zone)
            _spoil([word for word in state if isinstance(word, int) and word < lowest], step, state)

    def _result(self, step: Step, state: State) -> Value | None:
        properties = step.row.properties
        if step.kind == "move":
            is_whole = (step.source.role.is_whole and step.destination.role.is_whole) or step.source.number is not None
            return self._read(step.source, state) if is_whole else None
        for mention in step.mentions:
            if mention.role.word == "address" and mention.memory and not mention.memory.index:
                return None if mention.offset is None else Pointer(mention.offset)
        read = sorted((m for m in step.mentions if m.role.reads), key=lambda mention: not mention.role.writes)
        values = [self._read(mention, state) for mention in read]
        # The size of a large frame is made in two steps, as by `lui` and `addiw`.
        match values:
            case [int(upper)] if step.row.name == "lui" and (room := read[0].role.numbers):
                return signed(upper * (1 << 32) // len(room), 32)
            case [int(first), int(second)] if "adds" in properties and abs(first + second) < 1 << 31:
                return first + second if min(mention.role.bits for mention in read) >= 32 else None
        if any(mention.role.bits != self.machine.word for mention in read):
            return None
        match values:
            case [Pointer(offset), int(amount)] | [int(amount), Pointer(offset)] if "adds" in properties:
                return Pointer(offset + amount)
            case [Pointer(offset), int(amount)] if "subtracts" in properties:
                return Pointer(offset - amount)
            case [Pointer(offset), int(mask)] if "masks" in properties and mask == -self.machine.alignment:
                return Pointer(offset - (offset - self.machine.pushed_by_call) % self.machine.alignment)
        return None

    def _bytes_of(self, value: Value) -> int:
        return self.machine.bits_of(value.register) // 8 if isinstance(value, Entry) else self.machine.word_bytes

    def _read(self, mention: Mention, state: State) -> Value | None:
        if mention.memory:
            value = None if mention.offset is None or mention.memory.index else state.get(mention.offset)
            return None if isinstance(value, Entry) and mention.bytes < self._bytes_of(value) else value
        return state.get(mention.place) if mention.place else mention.number

    def _write(self, mention: Mention, value: Value | None, step: Step, state: State) -> None:
        is_partial = mention.memory or mention.role.keeps_rest
        if not mention.role.is_whole and (is_partial or not isinstance(value, int) or value < 0):
            value = None
        if mention.memory and not (self.trusts_memory or isinstance(value, Entry)):
            value = None
        if mention.memory and mention.offset is not None and not mention.memory.index:
            near = range(mention.offset - 7, mention.offset + mention.bytes)
            touched = [at for at in near if at in state and at + self._bytes_of(state[at]) > mention.offset]
            _spoil(touched, step, state)
            if isinstance(value, Entry):
                state.pop((value.register,), None)
            state[mention.offset] = Other(step.line) if value is None or isinstance(value, Other) else value
        elif mention.place in self.machine.names:
            state[mention.place] = Other(step.line) if value is None else value
        elif value is None or isinstance(value, Other):  # there may be many virtual registers, so keep few
            state.pop(mention.place, None)
        elif mention.place:
            state[mention.place] = value


def _spoil(words: list[int], step: Step, state: State) -> None:
    for word in words:
        if isinstance(saved := state[word], Entry):
            state[saved.register,] = Other(step.line)
        state[word] = Other(step.line)


def _offset(value: Value | None) -> int | None:
    return value.offset if isinstance(value, Pointer) else None


def _check_exit(routine: Routine, machine: AssemblyMachine, step: Step, state: State, kept: Sequence[str]) -> None:
    pointer = state[machine.stack_pointer]
    if isinstance(pointer, Other) and not pointer.by_join:
        routine.unclear(step, f"the stack pointer cannot be followed past line {pointer.line}")
        return
    if pointer != Pointer(0):
        how = "depends on the path that was taken"
        if isinstance(pointer, Pointer):
            how = f"is {abs(pointer.offset)} bytes {'below' if pointer.offset < 0 else 'above'} where it was on entry"
        message = f"the stack is not balanced at `{step.text}`: {machine.spelled(machine.stack_pointer)} {how}"
        routine.wrong(step, message, "the stack is not balanced on leaving")
    for register in kept:
        if state[register] != Entry(register):
            _report_lost(routine, machine, step, state, register)


def _keeps_a_single(steps: list[Step], writers: list[Step], register: str) -> bool:
    stores = (step for step in steps if step.row.kind == "move" and step.destination.offset is not None)
    is_stored = any(step.source.place == register and not step.source.role.is_whole for step in stores)
    return is_stored and bool(writers) and all(dict(step.writes()).get(register) == 32 for step in writers)


def _report_lost(routine: Routine, machine: AssemblyMachine, leaving: Step, state: State, register: str) -> None:
    """Name the instruction that lost the register's value, where one can be found."""
    name, value, steps = machine.spelled(register), state[register], list(routine.steps())
    role = "holds the return address" if register == machine.return_address else "is callee-saved"
    saves = [step for step in steps if step.saves == register and step.destination.place != register]
    spoiled = state.get((register,))
    if isinstance(spoiled, Other) and spoiled.line != leaving.line:
        culprit = next(step for step in steps if step.line == spoiled.line)
        is_store = any(m.role.writes and m.memory for step in steps if step.line == spoiled.line for m in step.mentions)
        what = f"overwrites the saved {name}" if is_store else f"leaves the saved {name} below the stack pointer"
        stored = next(step.line for step in saves if step.destination.memory)
        message = f"`{culprit.text}` {what}, which line {stored} put there, so {name} is not restored"
        if is_store or value == spoiled:
            routine.wrong(culprit, message, f"an instruction {what}")
            return
    writers = [
        s for s in steps if register in dict(s.writes()) or (s.kind == "call" and register in machine.lost_in_calls)
    ]
    if machine.family == "mips" and not saves and _keeps_a_single(steps, writers, register):
        message = f"{name} is saved as a single, which is right only if it is one of a pair of 32-bit registers"
        routine.doubtful(writers[0], message, "Save a callee-saved float register with `s.d`.")
        return
    if writers and not saves:
        summary = f"{name} {role}, but is written and never saved"
        routine.wrong(writers[0], f"{name} {role}, but `{writers[0].text}` writes it, and it is never saved", summary)
        return
    held = "something else, on some path"
    if isinstance(value, Entry):
        held = f"what {machine.spelled(value.register)} held"
    elif isinstance(value, Other) and not value.by_join:
        writer = next(step for step in steps if step.line == value.line)
        held = f"what `{writer.text}` at line {value.line} left"
    summary = f"{name} {role}, but is not restored"
    routine.wrong(leaving, f"{summary}: at `{leaving.text}` it holds {held}", summary)
