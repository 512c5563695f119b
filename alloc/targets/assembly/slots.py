"""Tell slots from the other uses of the stack, after allocation, and check that each has its room.

The accesses of the original now stand at other offsets, and all the rest is spill code. Arguments going out are found
from the stack pointer at their call. The function's own memory must have moved as one piece, by the `shift`:

    before                  after, with a shift of -16
    subq $16, %rsp          subq $32, %rsp
    movq a, 8(%rsp)         movq %rdi, 8(%rsp)      the cell -8, now at -24
                            movq %rsi, 16(%rsp)     nothing of the original's lies there, so it is a slot
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cache

from alloc.targets.assembly.instruction_matching import is_landmark
from alloc.targets.assembly.unknowns import advice_on_passing
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.pointers import may_show_bits
from dataflow.formats.assembly.reader import Original
from dataflow.formats.assembly.stack import Needs, accessed_by, accesses, finish, keep_only_anchored, make_slot
from dataflow.formats.assembly.steps import Cell, Routine, StackUse, Step
from dataflow.formats.assembly.stores import Stores


def find_slots(routine: Routine, machine: AssemblyMachine, original: Original, in_file: Mapping[str, Routine]) -> int:
    """Returns the shift. `in_file` has the originals of all the functions, by their labels."""
    before, needs = original.routine, original.needs
    shift, is_certain = (0, False) if needs.is_pinned else _shift(routine, before, needs, machine)
    _drop_other_pointers(routine, machine, before, needs, shift)
    _find_outgoing(routine, machine, before, needs)
    others = [(step, mention, offset) for step, mention, offset in accesses(routine) if not mention.cell]
    written = {byte for _, mention, _ in others if mention.role.writes for byte in mention.span}
    reused = {offset for _, mention, offset in others if not written.isdisjoint(mention.span)}
    loaded = {(offset, mention.bytes) for _, mention, offset in accesses(before)}
    # An argument whose cell serves as a slot is one value, so the original must only load it, and at one width.
    unlike_slots = {at for s, m, at in accesses(before) if s.kind != "move" or m.role.bits != needs.incoming.get(at)}
    for step, mention, offset in others:
        twin = step.twin.mentions if step.twin else []
        is_as_before = (step.kind == "move" and (offset, mention.bytes) in loaded) or any(
            m.cell == Cell.at("incoming", offset) for m in twin
        )
        if offset - shift in needs.cells or offset - shift in needs.reach:
            mention.cell = Cell.at("local", offset - shift)
        elif offset in needs.changed or (offset in needs.incoming and offset not in reused and is_as_before):
            mention.cell = Cell.at("incoming", offset)
        else:
            if mention.memory and mention.memory.index:
                routine.unclear(step, f"which slot `{step.text}` names depends on a register")
            elif offset in needs.incoming and offset in reused and offset in unlike_slots:
                routine.unclear(step, f"the argument at {mention.text} is read in place, and its cell is a slot too")
            make_slot(routine, mention)
        if mention.role.is_aligned and not mention.cell and (offset - machine.pushed_by_call) % mention.bytes:
            routine.wrong(step, f"`{step.text}` needs a slot at a multiple of {mention.bytes} bytes")
        elif mention.role.is_aligned and not mention.cell and mention.bytes > machine.alignment:
            routine.unclear(step, f"`{step.text}` may trap, as the stack is aligned to only {machine.alignment} bytes")
    for step in routine.steps():
        if step.kind == "swap" and any(mention.memory for mention in step.mentions):
            step.kind = ""  # it is no spill code, and so needs a twin
        # An argument that is passed on from where it came is read as a slot.
        if step.kind == "move" and step.source.cell and step.destination.cell and step.source.offset in needs.incoming:
            step.source.cell = None
            make_slot(routine, step.source)
    _refuse_doubles_by_halves(routine, machine)
    if machine.family == "mips":
        _doubt_halves_of_doubles(routine, machine)
    _check_callers_frame(routine, machine, needs)
    _check_alignment_of_accesses(routine, machine, shift)
    _check_arguments_of_tail_calls(routine, machine)
    if needs.extent:
        _check_place_of_own_memory(routine, machine, needs, shift, in_file)
        complain = routine.wrong if is_certain else routine.unclear
        _check_own_memory(routine, machine, needs, shift, complain)
        _check_own_memory_at_calls(routine, machine, before, needs, shift, complain)
    finish(routine, machine, needs, shift)
    return shift


def spoil_what_callee_writes(
    routine: Routine, machine: AssemblyMachine, call: Step, use: StackUse | None, own_memory: range, shift: int
) -> None:
    """A callee may write above its frame: in the home area, or where the `use` of one in the same file shows."""

    def written(call: Step, use: StackUse | None) -> set[int]:
        home = () if use and use.is_complete else range(machine.home_area)
        return {(call.depth or 0) + at for at in (*home, *(use.writes if use else ()))}

    if not (offsets := written(call, use)):
        return
    advice = "If your callees never do, give the machine `home_area = 0`."
    advice = "Leave free the words at the stack pointer that a callee writes." if use and use.writes else advice
    call.spoils += tuple(slot for slot, offset in routine.slots.items() if offset in offsets)
    for save in (step for step in routine.steps() if step.saves and step.destination.place in call.spoils):
        routine.doubtful(save, f"`{save.text}` saves a register in bytes that a callee may overwrite", advice)
    as_before = written(call.twin, call.twin.stack_use) if call.twin else set()
    if any(at - shift in own_memory and at - shift not in as_before for at in offsets):
        routine.doubtful(call, f"`{call.text}` may overwrite the function's own memory", advice)


def _drop_other_pointers(routine: Routine, machine: AssemblyMachine, before: Routine, needs: Needs, shift: int) -> None:
    """Those that the original computes too. The rest only serve to reach the frame."""
    addresses = {at + shift if at < 0 or needs.owns(at) else at for at in needs.addresses | needs.derived}
    pointer = machine.frame_pointer
    has_frame_pointer = any(pointer in step.pointers for step in before.steps())
    for step in routine.steps():
        anchors = {place for place, at in step.pointers.items() if at not in addresses or step.saves}
        anchors.update(step.pointers.keys() & {machine.stack_pointer})
        if pointer in step.pointers and (has_frame_pointer or step.pointers[pointer] == -machine.pushed_by_call):
            # It points where a frame pointer would. It is one, unless it reaches what the original's pointers do.
            cells = [mention.offset - shift for mention in step.mentions if mention.offset is not None]
            is_variable = all(needs.reached and (at in needs.reached or at in needs.reach) for at in cells)
            if not is_variable or (needs.is_pinned and has_frame_pointer):
                anchors.add(pointer)
        keep_only_anchored(step, anchors)


def _find_outgoing(routine: Routine, machine: AssemblyMachine, before: Routine, needs: Needs) -> None:
    if not needs.outgoing:
        return

    def is_unprotected(step: Step) -> bool:
        """A signal handler may overwrite what lies below the stack pointer and its red zone."""
        cell, offset = step.destination.cell, step.destination.offset
        return bool(cell and cell.area == "outgoing") and (offset or 0) < (step.depth or 0) - machine.red_zone

    stores, stores_before = Stores(routine), cache(lambda: Stores(before))  # few calls lack an argument
    had_room = not any(is_unprotected(step) for step in before.steps() if step.kind == "move")
    for call, stacked in stores.at_call.items():
        for position, size in needs.outgoing.get(call.twin, {}).items() if call.twin else ():
            if (
                not stacked.get(position)
                and call.twin
                and call.twin.takes_stack
                and (call.twin, position) not in needs.may_be_padding
                and not _is_written(routine, call, position)
            ):
                where = f"{position}({machine.spelled(machine.stack_pointer)})"
                if _is_surely_argument(call.twin, position, stores_before(), machine):
                    routine.wrong(call, f"`{call.text}` takes an argument at {where}, but nothing stores one there")
                else:
                    message = f"nothing is stored at {where} for `{call.text}`; the original has an argument there"
                    routine.unclear(call, f"{message}, or else a variable that it never reads")
            for step, _, later in (store for store in stacked.get(position, ()) if store.is_fresh):
                step.destination.cell = Cell.at("outgoing", position)
                spoiling = (each for each in later if not _is_other_piece(each, call, position, needs))
                spoiled_by = min(spoiling, key=lambda each: each.line, default=None)
                if spoiled_by and all(m.offset != step.destination.offset for m in spoiled_by.mentions):
                    routine.wrong(spoiled_by, f"`{spoiled_by.text}` overlaps the argument of line {step.line}")
                elif spoiled_by or step in stores.read_before_call:
                    routine.unclear(step, f"`{step.text}` stores an argument, which then serves as a slot too")
                elif had_room and is_unprotected(step):
                    routine.wrong(step, f"`{step.text}` stores an argument below the stack pointer")
                elif step.destination.bytes < size:
                    written = step.destination.bytes
                    routine.unclear(step, f"`{step.text}` passes {written} bytes, where the original passes {size}")


def _is_surely_argument(call: Step, position: int, before: Stores, machine: AssemblyMachine) -> bool:
    """The callee reads it, or it is pushed, or it is the first."""
    if call.stack_use and call.target:
        return position in call.stack_use.reads
    stores = (store.step for store in before.at_call.get(call, {}).get(position, ()))
    return position == machine.home_area or all(store.expanded for store in stores)


def _is_other_piece(store: Step, call: Step, position: int, needs: Needs) -> bool:
    """The pieces of a structure may overlap in the original too. The checker sees that they keep their order."""
    if store.kind != "move" or store.destination.offset is None or not call.twin:
        return False
    at = store.destination.offset - (call.depth or 0)
    return at != position and needs.outgoing[call.twin].get(at) == store.destination.bytes


def _is_written(routine: Routine, call: Step, position: int) -> bool:
    """Whether anything but a plain store of that very cell may write it: an exchange, say, or a wider store."""
    offset = (call.depth or 0) + position
    return any(
        mention.role.writes and at <= offset < at + mention.bytes and (step.kind != "move" or at != offset)
        for step, mention, at in accesses(routine)
    )


def _refuse_doubles_by_halves(routine: Routine, machine: AssemblyMachine) -> None:
    """With words of 32 bits, a double may go from slot to slot in two words. The checker follows only whole values."""
    in_slots = [(step, mention, at) for step, mention, at in accesses(routine) if mention.place]
    stored = {(at, mention.bytes) for _, mention, at in in_slots if mention.role.writes}
    for step, mention, at in in_slots if machine.word == 32 else ():
        if mention.bytes == 8 and (at, 8) not in stored and {(at, 4), (at + 4, 4)} <= stored:
            routine.unclear(step, f"`{step.text}` loads a double that is stored by halves; copy it in one piece")


def _doubt_halves_of_doubles(routine: Routine, machine: AssemblyMachine) -> None:
    """MIPS comes with either order of bytes, so a single may not be loaded from where a double was stored."""
    in_slots = [(step, mention, at) for step, mention, at in accesses(routine) if mention.place]
    doubles = {at for _, mention, at in in_slots if mention.role.writes and mention.bytes == 8}
    loads = (s for s, m, at in in_slots if at in doubles and m.bytes == 4 and m.role.reads and s.kind == "move")
    singles = [load for load in loads if machine.takes_floats(load.destination.role)]
    reaching = Stores(routine).finding_a_store if singles else {}
    for load in singles:
        if any(store.destination.bytes == 8 for store in reaching.get(load, ())):
            message = f"`{load.text}` may load half of a double, and which half depends on the order of bytes"
            routine.doubtful(load, message, "Load a float as wide as it was stored, and give doubles their own slots.")


def _check_callers_frame(routine: Routine, machine: AssemblyMachine, needs: Needs) -> None:
    sizes = ((at, max(bits // 8, machine.word_bytes)) for at, bits in needs.incoming.items())
    arrived = {byte for at, size in sizes for byte in range(at, at + size) if byte >= machine.pushed_by_call}
    for step, mention, offset in accesses(routine):
        fits = arrived.issuperset(mention.span)
        is_argument = mention.cell.area == "incoming" if mention.cell else fits
        is_at_home = 0 <= offset <= machine.home_area - mention.bytes
        if is_at_home and needs.is_pinned and mention.role.writes and not is_argument:
            routine.unclear(step, f"`{step.text}` may overwrite what a nested function reads through the static link")
        is_argument |= is_at_home
        if mention.role.writes and offset + mention.bytes > 0 and not is_argument:
            what = "the return address" if offset < machine.pushed_by_call else "the frame of the caller"
            routine.wrong(step, f"`{step.text}` overwrites {what}", f"a store overwrites {what}")


def _check_alignment_of_accesses(routine: Routine, machine: AssemblyMachine, shift: int) -> None:
    """A load or a store that is not aligned traps on MIPS, and on some RISC-V machines."""
    for step, mention, offset in () if machine.narrow_names else accesses(routine):
        unit = min(mention.bytes, machine.alignment)
        if step.row.kind == "move" and offset % unit and not (mention.cell and (offset - shift) % unit):
            message = f"`{step.text}` uses an address that is no multiple of {unit}"
            if machine.family == "mips":
                routine.wrong(step, message)
            else:
                routine.doubtful(step, f"{message}, which may trap", "Keep each slot at a multiple of its size.")


def _check_arguments_of_tail_calls(routine: Routine, machine: AssemblyMachine) -> None:
    """What came on the stack is still there for a function that this one jumps to."""
    tails = [step.twin for step in routine.steps() if step.kind == "tail" and step.twin]
    unless_explicit = (True,) if machine.compiler.is_explicit else (True, None)
    if tail := next((step for step in tails if step.takes_stack in unless_explicit), None):
        for step, mention, offset in accesses(routine):
            if mention.role.writes and mention.place and offset >= machine.pushed_by_call + machine.home_area:
                message = f"`{step.text}` overwrites an argument that `{tail.text}` may pass on"
                routine.doubtful(step, message, advice_on_passing(machine))


def _check_place_of_own_memory(
    routine: Routine, machine: AssemblyMachine, needs: Needs, shift: int, in_file: Mapping[str, Routine]
) -> None:
    """It must be as well aligned as it was, and stay where a callee may look for arguments."""
    may_trap = not machine.narrow_names and shift % 4
    if may_trap or (
        shift % machine.alignment and not needs.at_bottom and may_show_bits(needs.escapes, in_file, machine)
    ):
        uses = (step for step in routine.steps() if step.address is not None and needs.owns(step.address - shift))
        step = next((step for step in uses if step.depth == step.depth_after), next(routine.steps()))
        message = f"the function's own memory has moved by {abs(shift)} bytes, and so is not aligned as it was"
        advice = f"Move arrays by a multiple of {machine.alignment} bytes, or give the machine a smaller `alignment`."
        routine.doubtful(step, message, advice)
    for call in routine.steps():
        if call.twin and call.twin in needs.at_bottom and call.depth != (call.twin.depth or 0) + shift:
            message = f"`{call.text}` may take arguments from the function's own memory, which no longer lies lowest"
            routine.doubtful(call, message, advice_on_passing(machine))


def _check_own_memory(
    routine: Routine, machine: AssemblyMachine, needs: Needs, shift: int, complain: Callable[[Step, str], None]
) -> None:
    """How much of what lies above an array belongs to it, and how much is padding, the original does not say."""
    whole = f"the {len(needs.reach)} bytes that the original sets aside for its own memory"
    for step, mention, offset in accesses(routine):
        if mention.cell and mention.cell.area == "local":
            if step.depth is not None and offset < step.depth - machine.red_zone:
                complain(step, f"`{step.text}` uses memory below the stack pointer")
            elif step.saves and mention.role.writes:
                routine.unclear(step, f"`{step.text}` saves a register within {whole}")
        elif mention.role.writes:
            written = range(offset - shift, offset - shift + mention.bytes)
            if any(byte in needs.bytes or byte in needs.reach for byte in written):
                complain(step, f"`{step.text}` overlaps the function's own memory")
    if needs.reach and needs.reach.stop + shift > 0:
        step = next((step for step in routine.steps() if step.depth != step.depth_after), next(routine.steps()))
        routine.unclear(step, f"the frame has room for only {-needs.reach.start - shift} of {whole}")


def _check_own_memory_at_calls(
    routine: Routine,
    machine: AssemblyMachine,
    before: Routine,
    needs: Needs,
    shift: int,
    complain: Callable[[Step, str], None],
) -> None:
    """The original has room for it where it has made some, and everywhere if it counts on the usual prologue."""
    has_frame_pointer = any(machine.frame_pointer in step.pointers for step in before.steps())
    for call in routine.steps():
        if call.kind == "call" and call.twin and call.depth is not None and call.twin.depth is not None:
            had_room = has_frame_pointer or needs.is_pinned or call.twin.depth <= needs.extent.start
            if had_room and needs.extent.start + shift < call.depth:
                complain(call, f"at `{call.text}` the function's own memory lies below the stack pointer")


def _shift(routine: Routine, before: Routine, needs: Needs, machine: AssemblyMachine) -> tuple[int, bool]:
    """The one that explains the most of the accesses to its own memory; and whether it explains them all."""
    offsets_of_own = {offset for offset in needs.cells | needs.addresses if offset < 0 or needs.owns(offset)}
    if not offsets_of_own:
        return 0, True
    wanted = Counter(mark for mark in _marks(before, machine) if mark[0] in offsets_of_own)
    if not wanted:
        return 0, False
    found = Counter(_marks(routine, machine))
    offsets = Counter(mark[0] for mark in found.elements())
    own = Counter(mark[0] for mark in wanted.elements())

    def misfit(shift: int) -> tuple[int, int]:
        missing = sum(max(0, count - found[offset + shift, what]) for (offset, what), count in wanted.items())
        return missing, sum(abs(offsets[offset + shift] - count) for offset, count in own.items())

    ends = {min(own), max(own)}
    best = min(sorted({offset - end for offset in offsets for end in ends} | {0}, key=abs), key=misfit)
    return best, misfit(best)[0] == 0


def _marks(routine: Routine, machine: AssemblyMachine) -> Iterator[tuple[int, object]]:
    """Each use of an offset, once as it is and once with the instruction of the original that it follows."""
    anchors = machine.stack_pointer, machine.frame_pointer
    for run in routine.runs:
        last = None
        for step in run.steps:
            # A pointer that is only spilled, or is computed from another, says nothing new.
            is_taken = not step.pointers.keys().isdisjoint(anchors) and not accessed_by(step)
            if step.address is not None and is_taken and step.depth_after == step.depth and not step.saves:
                yield step.address, "address"
            for mention, offset in () if step.saves else accessed_by(step):
                if not (mention.cell and mention.cell.area == "outgoing"):
                    yield offset, (step.row.name, mention.role.writes)
                    yield offset, (step.row.name, mention.role.writes, last)
            last = (step.twin or step) if is_landmark(step) else last
