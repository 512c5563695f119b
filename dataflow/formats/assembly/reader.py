"""Read assembly: with virtual registers, or allocated and with its frame. See docs/assembly.md."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from attrs import evolve, frozen

from dataflow.errors import InputError, MeetpointError, UnsupportedError
from dataflow.formats.assembly.frame import follow_frame
from dataflow.formats.assembly.instruction_set import InstructionSet
from dataflow.formats.assembly.listing import Listing, Statement, read_listing
from dataflow.formats.assembly.lowering import Lowering
from dataflow.formats.assembly.matching import Matcher
from dataflow.formats.assembly.passing import find_passed
from dataflow.formats.assembly.routines import Cutter
from dataflow.formats.assembly.rows import WORD, Role
from dataflow.formats.assembly.stack import Needs, find_needs, find_slots
from dataflow.formats.assembly.steps import FLAGS, Mention, Routine, Step
from dataflow.formats.assembly.twins import find_twins
from dataflow.formats.assembly.widths import Widths, is_copy
from dataflow.ir import Function, Program
from dataflow.text import first_repeat, fresh


class Original(NamedTuple):
    routine: Routine
    needs: Needs
    blocks: Mapping[str, int]  # the position of each block's run


@frozen(eq=False)
class Origin:
    """What the writer and the reader of allocated code need of the file."""

    machine: InstructionSet
    listing: Listing
    functions: Mapping[str, Original]


class Allocated(NamedTuple):
    """A function without its frame. A fault that is an `UnsupportedError` only means that the reader cannot tell."""

    function: Function
    slots: frozenset[str]
    saved: frozenset[str]  # the callee-saved registers that the frame stores, but for a frame pointer
    faults: list[MeetpointError]


def read(text: str, file: str, machine: InstructionSet | None = None) -> Program:
    if machine is None:
        raise InputError(
            "assembly is read by `alloc`, and needs --machine rv64, x86-64 or a spec with instructions", file
        )
    listing = read_listing(text, file, machine.comment)
    comments = {each.line: each.text for each in listing.statements if each.kind == "comment"}
    cutter = Cutter(listing, machine, allocated=False)
    functions, originals = [], {}
    for _, routine in cutter.routines():
        _raise_first(routine)
        for run in routine.runs:
            run.steps = [each for step in run.steps for each in _legalized(step, routine, cutter.matcher)]
        follow_frame(routine, machine, allocated=False)
        needs = find_needs(routine, machine)
        find_passed(routine, machine, comments)
        widths = _widths(routine, machine, allocated=False)
        _refuse_hidden_inputs(routine, machine, widths)
        _raise_first(routine)
        lowering = Lowering(routine, machine, needs, widths)
        functions.append(lowering.function())
        originals[routine.name] = Original(routine, needs, {name: n for n, name in enumerate(lowering.names.values())})
    if twice := first_repeat(function.name for function in functions):
        raise InputError(f"two functions would be called {twice}; put a label before the first instruction", file)
    return Program(tuple(functions), "assembly", file=file, origin=Origin(machine, listing, originals))


def read_allocated(text: str, file: str, before: Program) -> dict[str, Allocated]:
    """Those functions of the file that `before` has too."""
    assert isinstance(before.origin, Origin)
    machine, originals = before.origin.machine, before.origin.functions
    listing = read_listing(text, file, machine.comment)
    routines = {routine.name: routine for _, routine in Cutter(listing, machine, True, set(originals)).routines()}
    leaves = {name for name, each in routines.items() if all(s.kind not in ("call", "tail") for s in each.steps())}
    if len(routines) == len(originals) == 1:  # the prologue may bring the function's real name
        routines = dict(zip(originals, routines.values()))
    found = {}
    for name in (name for name in originals if name in routines):
        routine, (original, needs, _) = routines[name], originals[name]
        routine.name, unreadable = name, list(routine.faults)
        follow_frame(routine, machine, allocated=True)
        find_twins(original, routine, machine)
        find_slots(routine, machine, original, needs)
        widths = _widths(routine, machine, allocated=True)
        _check_steps(routine, machine, leaves)
        _report_truncations(routine, original)
        function = Lowering(routine, machine, needs, widths).function()
        faults = unreadable or sorted(routine.faults, key=lambda fault: fault.line)
        found[name] = Allocated(function, frozenset(routine.slots), _saved(routine, machine), faults)
    return found


def _report_truncations(routine: Routine, original: Routine) -> None:
    """A narrow move that is no copy needs a twin. If the original has none to offer, the likely cause is its suffix."""

    def narrow_moves(steps: Iterator[Step]) -> list[Step]:
        return [s for s in steps if s.row.kind == "move" and not s.kind and s.destination.role.bits < WORD]

    if routine.faults or narrow_moves(original.steps()):
        return
    for step in narrow_moves(routine.steps()):
        bits, needed = step.destination.role.bits, step.needed.get(step.destination.place, 0)
        if step.source.place and needed > bits:
            routine.unclear(
                step, f"`{step.text}` moves only {bits} bits, but {needed} are read later, so it is no copy"
            )


def _raise_first(routine: Routine) -> None:
    if routine.faults:
        raise min(routine.faults, key=lambda fault: fault.line)


def _legalized(step: Step, routine: Routine, matcher: Matcher) -> Iterator[Step]:
    """Put in a register what the machine cannot take as it is, as a compiler's last pass would."""
    machine = matcher.machine

    def moved(role: Role, mention: Mention) -> Step:
        """The operand's value, in a new virtual register."""
        bank = next((bank for bank in machine.banks if bank.name == role.register_class), machine.banks[0])
        name = fresh(f"%line{step.line}", routine.classes)
        routine.classes[name] = bank.name
        lines = bank.load if mention.memory else bank.copy if mention.place else machine.write["number"]
        text = lines[0].format(to=name, source=mention.text, number=mention.number)
        move = matcher.forms(text, Statement("instruction", text, step.line))[0]
        if mention.memory and step.kind == "move":  # its own row has the right width
            move = evolve(
                step, mentions=[evolve(m) if m is mention else Mention(m.role, name, name) for m in step.mentions]
            )
        return move

    if step.kind == "swap":
        first, second = step.mentions
        if first.memory or second.memory:
            raise UnsupportedError(f"`{step.text}` exchanges with memory, which is not read", routine.file, step.line)
        yield (keep := moved(first.role, first))
        for to, source in (first, second), (second, keep.destination):
            copy = moved(first.role, source)
            copy.destination.place, copy.destination.text = to.place, to.text
            yield copy
        return
    in_memory = [mention for mention in step.mentions if mention.memory]
    for mention in step.mentions:
        is_number = (
            mention.number is not None and not mention.role.immediate and mention.text not in machine.by_spelling
        )
        if (is_number and step.kind != "move") or (len(in_memory) > 1 and mention is in_memory[0]):
            yield (move := moved(mention.role, mention))
            mention.place = mention.text = move.destination.place
            mention.memory = mention.number = None
    yield step


def _widths(routine: Routine, machine: InstructionSet, allocated: bool) -> Widths:
    """`xor r, r` is the number 0 and reads nothing, unless its flags are tested or it has a twin."""
    zeroes = [step for step in routine.steps() if step.repeats_operand and not step.twin]
    for step in zeroes:
        destination = step.destination
        step.mentions = [
            Mention(evolve(m.role, reads=False), m.text, m.place, offset=m.offset)
            if m is destination
            else Mention(m.role, m.text, number=0)
            for m in step.mentions
        ]
        step.kind = "move"
    widths = Widths(routine, machine, allocated)
    for step in zeroes:
        if step.needed.get(FLAGS) or step.kind != "move":
            cause = "are tested later" if step.needed.get(FLAGS) else "keep the rest of a wider value"
            if allocated and step.needed.get(FLAGS):
                routine.wrong(step, f"`{step.text}` changes the flags, which are tested later")
            else:
                routine.unclear(step, f"`{step.text}` only makes 0, but its flags or upper bits {cause}; write a move")
    return widths


def _refuse_hidden_inputs(routine: Routine, machine: InstructionSet, widths: Widths) -> None:
    for register in (register for register in machine.kept if register in widths.on_entry):
        step = next(step for step in routine.steps() if any(place == register for place, _ in step.reads()))
        message = f"{machine.spelled(register)} is read before it is written, and passes no argument"
        routine.unclear(step, f'{message}; to set it aside, give --machine a spec with reserved = ["{register}"]')


def _check_steps(routine: Routine, machine: InstructionSet, leaves: set[str]) -> None:
    for step in routine.steps():
        if step.kind in ("frame", "constant") and step.needed.get(FLAGS):
            routine.wrong(step, f"`{step.text}` changes the flags, which are tested later")
        if step.kind != "call" or step.target in leaves:
            continue
        if step.depth is None:
            routine.unclear(step, f"the depth of the stack at `{step.text}` is not known")
        elif excess := (machine.pushed_by_call - step.depth) % machine.alignment:
            how = f"it is {excess} bytes below a multiple of {machine.alignment}"
            routine.wrong(step, f"the stack is not aligned at `{step.text}`: {how}")


def _saved(routine: Routine, machine: InstructionSet) -> frozenset[str]:
    stored = {s.saves for s in routine.steps() if s.saves and is_copy(s) and s.destination.place in routine.slots}
    if any(machine.frame_pointer in step.pointers or _sets_frame_pointer(step, machine) for step in routine.steps()):
        stored.discard(machine.frame_pointer)
    return frozenset(stored.intersection(machine.callee_saved))


def _sets_frame_pointer(step: Step, machine: InstructionSet) -> bool:
    return step.kind == "constant" and step.address is not None and step.needed == {machine.frame_pointer: 0}
