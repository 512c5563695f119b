"""Tell apart the uses of the stack: slots, arguments on their way in or out, and the function's own memory.

Before allocation there are no slots, so every access shows what the function needs. After it, the same accesses
stand at other offsets, and all the rest is spill code. Arguments going out are found from the stack pointer at
their call, and the function's own memory must have moved as one piece.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from attrs import define, evolve, field

from dataflow.formats.assembly.instruction_set import InstructionSet
from dataflow.formats.assembly.steps import Cell, Mention, Routine, Step, forward
from dataflow.formats.assembly.twins import is_landmark
from dataflow.text import fresh


@define
class Needs:
    """What a function keeps on the stack before allocation. Offsets are from the stack pointer on entry."""

    cells: set[int] = field(factory=set)  # of its own memory, those that it names
    addresses: set[int] = field(factory=set)  # that it computes
    derived: set[int] = field(factory=set)  # that it computes from those
    reach: range = range(0)  # what those addresses may lead to
    extent: range = range(0)  # all of its own memory
    outgoing: dict[Step, set[int]] = field(factory=dict)  # by call, from the stack pointer there
    incoming: dict[int, int] = field(factory=dict)  # the arguments that it only reads, with their widths
    changed: set[int] = field(factory=set)  # the arguments that it may write


class _Store(NamedTuple):
    step: Step
    is_fresh: bool  # no call has come since


_Reaching = dict[int, frozenset[_Store]]  # by offset


class Stores:
    """Which stores reach each call, and which are ever read back."""

    def __init__(self, routine: Routine) -> None:
        self.at_call: dict[Step, _Reaching] = {}
        self.read_back: set[Step] = set()
        forward(routine, {}, self._apply, self._join)

    @staticmethod
    def _join(first: _Reaching, second: _Reaching) -> _Reaching:
        return first | {offset: stores.union(first.get(offset, ())) for offset, stores in second.items()}

    def _apply(self, step: Step, state: _Reaching) -> None:
        for mention in (m for m in step.mentions if m.offset is not None and m.role.reads):
            assert mention.offset is not None
            for offset in range(mention.offset - 7, mention.offset + mention.bytes):
                stores = (store.step for store in state.get(offset, ()))
                self.read_back.update(s for s in stores if offset + s.destination.bytes > mention.offset)
        if step.depth is None or step.depth_after is None:
            return
        if step.kind == "move" and step.destination.offset is not None:
            state[step.destination.offset] = frozenset({_Store(step, True)})
        elif step.kind == "call":
            self.at_call[step] = {
                offset - step.depth: stores for offset, stores in state.items() if offset >= step.depth
            }
            state.update({at: frozenset(_Store(store.step, False) for store in stores) for at, stores in state.items()})
        elif step.depth_after < step.depth and not step.expanded:
            for offset in [offset for offset in state if step.depth_after <= offset < step.depth]:
                del state[offset]


def find_needs(routine: Routine, machine: InstructionSet) -> Needs:
    """Before allocation."""
    needs, anchors = Needs(), (machine.stack_pointer, machine.frame_pointer)
    for step in routine.steps():
        needs.derived.update(offset for place, offset in step.pointers.items() if place not in anchors)
        _keep_only_anchored(step, {place for place in step.pointers if place in anchors})
        if step.address is not None and step.destination.place not in anchors:
            needs.addresses.add(step.address)
        needs.addresses.update(
            m.offset for m in _accesses(step) if m.memory and m.memory.index and m.offset is not None
        )
    lowest = min((address for address in needs.addresses if address < 0), default=0)
    _find_outgoing(routine, machine, needs, lowest)
    accesses = [
        (step, m, m.offset) for step in routine.steps() for m in _accesses(step) if not m.cell and m.offset is not None
    ]
    own = [(mention, offset) for step, mention, offset in accesses if offset < 0 and not step.saves]
    needs.cells = {offset for _, offset in own}
    if lowest < 0:
        highest = max(offset for offset in needs.cells | needs.addresses if offset < 0)
        above = [offset for step, _, offset in accesses if step.saves and highest < offset < 0]
        above += [at for step in routine.steps() if highest < (at := step.pointers.get(anchors[1], 0)) < 0]
        needs.reach = range(lowest, min(above, default=0))
    if own or lowest < 0:
        end = max([needs.reach.stop if lowest < 0 else -(2**63), *(offset + mention.bytes for mention, offset in own)])
        needs.extent = range(min([lowest, *needs.cells]), end)
    is_exposed = any(address >= 0 for address in needs.addresses)
    needs.changed = {offset for _, m, offset in accesses if offset >= 0 and (m.role.writes or is_exposed)}
    for step, mention, offset in accesses:
        if step.saves and offset < 0:
            _make_slot(routine, mention)
            continue
        mention.cell = Cell.at("local" if offset < 0 else "incoming", offset)
        if offset >= 0 and offset not in needs.changed:
            needs.incoming[offset] = mention.role.bits
    _finish(routine, machine, needs, 0)
    return needs


def _find_outgoing(routine: Routine, machine: InstructionSet, needs: Needs, lowest: int) -> None:
    """An argument is stored since the last call and never read back. With no frame yet, it may lie at 0(sp) and up."""
    stores = Stores(routine)
    for call, stacked in stores.at_call.items():
        for position, reaching in stacked.items():
            for step in (store.step for store in reaching if store.is_fresh and not store.step.saves):
                mention = step.destination
                if mention.offset is None or not mention.memory or mention.memory.index:
                    continue
                has_no_frame = step.depth == call.depth == 0 and mention.memory.base == machine.stack_pointer
                if has_no_frame if mention.offset >= 0 else mention.offset < lowest and step not in stores.read_back:
                    if mention.cell and mention.cell.offset != position:
                        routine.unclear(step, f"`{step.text}` gives an argument to two calls, in different positions")
                    mention.cell = Cell.at("outgoing", position)
                    needs.outgoing.setdefault(call, set()).add(position)
    for call, stacked in stores.at_call.items():
        for position, reaching in stacked.items():
            for step in sorted((store.step for store in reaching if not store.is_fresh), key=lambda each: each.line):
                if (cell := step.destination.cell) and (step.expanded or cell.offset < position):
                    message = f"the argument of line {step.line} is still on the stack at this second call"
                    routine.unclear(call, f"{message}; push arguments just before their call, and pop them after it")


def find_slots(routine: Routine, machine: InstructionSet, before: Routine, needs: Needs) -> None:
    """After allocation."""
    shift = _shift(routine, before, needs)
    addresses = {address + shift if address < 0 else address for address in needs.addresses | needs.derived}
    for step in routine.steps():
        anchors = {
            place for place, at in step.pointers.items() if at not in addresses or place == machine.stack_pointer
        }
        if machine.frame_pointer in step.pointers:  # it may point at the function's own memory by chance
            reached = [mention.offset for mention in step.mentions if mention.offset is not None]
            if any(offset - shift not in needs.extent and offset not in addresses for offset in reached):
                anchors.add(machine.frame_pointer)
        _keep_only_anchored(step, anchors)
    for call, stacked in Stores(routine).at_call.items():
        for position in needs.outgoing.get(call.twin, ()) if call.twin else ():
            for store in (store for store in stacked.get(position, ()) if store.is_fresh):
                store.step.destination.cell = Cell.at("outgoing", position)
    accesses = [
        (step, m, m.offset) for step in routine.steps() for m in _accesses(step) if not m.cell and m.offset is not None
    ]
    reused = {offset for _, mention, offset in accesses if mention.role.writes}
    for step, mention, offset in accesses:
        twin = step.twin.mentions if step.twin else []
        is_as_before = step.kind == "move" or any(m.cell == Cell.at("incoming", offset) for m in twin)
        if offset - shift in needs.cells or offset - shift in needs.reach:
            mention.cell = Cell.at("local", offset - shift)
        elif offset in needs.changed or (offset in needs.incoming and offset not in reused and is_as_before):
            mention.cell = Cell.at("incoming", offset)
        else:
            if mention.role.writes and offset + mention.bytes > 0 and offset not in needs.incoming:
                what = "the return address" if offset < machine.pushed_by_call else "the frame of the caller"
                routine.wrong(step, f"`{step.text}` overwrites {what}")
            elif mention.memory and mention.memory.index:
                routine.unclear(step, f"which slot `{step.text}` names depends on a register")
            _make_slot(routine, mention)
    for step in routine.steps():  # an argument that is passed on from where it came is read as a slot
        if step.kind == "move" and step.source.cell and step.destination.cell and step.source.offset in needs.incoming:
            step.source.cell = None
            _make_slot(routine, step.source)
    _finish(routine, machine, needs, shift)


def _shift(routine: Routine, before: Routine, needs: Needs) -> int:
    """How far the function's own memory has moved: by as much as explains the most of its accesses."""
    wanted = Counter(mark for mark in _marks(before) if mark[0] in needs.cells | needs.addresses and mark[0] < 0)
    if not wanted:
        return 0
    found = Counter(_marks(routine))
    offsets = Counter(mark[0] for mark in found.elements())
    own = Counter(mark[0] for mark in wanted.elements())

    def misfit(shift: int) -> tuple[int, int]:
        missing = sum(max(0, count - found[offset + shift, what]) for (offset, what), count in wanted.items())
        return missing, sum(abs(offsets[offset + shift] - count) for offset, count in own.items())

    ends = {min(own), max(own)}
    return min(sorted({offset - end for offset in offsets for end in ends} | {0}, key=abs), key=misfit)


def _marks(routine: Routine) -> Iterator[tuple[int, object]]:
    """Each use of an offset, once as it is and once with the instruction of the original that it follows."""
    for run in routine.runs:
        last = None
        for step in run.steps:
            if step.address is not None and step.depth_after == step.depth and not step.saves:
                yield step.address, "address"
            for mention in _accesses(step):
                if (
                    mention.offset is not None
                    and not step.saves
                    and not (mention.cell and mention.cell.area == "outgoing")
                ):
                    yield mention.offset, (step.row.name, mention.role.writes)
                    yield mention.offset, (step.row.name, mention.role.writes, last)
            last = (step.twin or step) if is_landmark(step) else last


def _accesses(step: Step) -> Iterator[Mention]:
    if step.address is None or step.kind == "move":
        yield from (mention for mention in step.mentions if mention.offset is not None)


def _keep_only_anchored(step: Step, anchors: set[str]) -> None:
    """Any other pointer into the stack is a value like the rest, which the checker follows."""
    step.pointers = {place: offset for place, offset in step.pointers.items() if place in anchors}
    for mention in step.mentions:
        if mention.memory and mention.memory.base not in anchors:
            mention.offset = None
    computes = any(
        m.place in anchors or (m.role.word == "address" and m.offset is not None)
        for m in step.mentions
        if m.role.word != "def"
    )
    if not computes or (step.kind == "move" and step.destination.memory and step.destination.offset is None):
        step.address = None


def _make_slot(routine: Routine, mention: Mention) -> None:
    """It is named as it was first written."""
    assert mention.offset is not None
    known = next((name for name, offset in routine.slots.items() if offset == mention.offset), None)
    mention.place, mention.memory = known or fresh(mention.text, routine.slots), None
    routine.slots[mention.place] = mention.offset


def _finish(routine: Routine, machine: InstructionSet, needs: Needs, shift: int) -> None:
    """Mark the steps that move the stack pointer or compute an address, and refuse any other use of it."""
    for step in routine.steps():
        for mention in step.mentions:
            if mention.cell and mention.memory:
                mention.memory = evolve(mention.memory, base="")
        if any(place == machine.stack_pointer for place, _ in step.writes()):
            step.kind = "frame"
            if step.depth_after is None and step.depth is not None:
                routine.unclear(step, f"`{step.text}` moves the stack pointer by an amount that cannot be known")
        elif step.address is not None and step.destination.place:
            is_own = step.address - shift in needs.extent or (step.address < 0 and step.address not in needs.addresses)
            step.kind = "constant"
            step.destination.cell = (
                Cell.at("local", step.address - shift) if is_own else Cell.at("incoming", step.address)
            )
        elif any(place == machine.stack_pointer or place in step.pointers for place, _ in step.reads()):
            how = "where its depth is not known" if step.depth is None else "other than by a constant offset"
            routine.unclear(step, f"`{step.text}` uses the stack {how}; compute the address first")
