"""What a function keeps on the stack before allocation: arguments on their way in or out, and its own memory.

There are no slots yet, so every access shows a need. With offsets from the stack pointer on entry:

    movq 8(%rsp), a      an argument that came in, at +8
    subq $32, %rsp
    leaq 24(%rsp), p     the address -8, which may lead anywhere in -32 to 0: its own memory, in one piece
    pushq a              never read back, so an argument that goes out, at 0 from the stack pointer of the call
    callq f
"""

from collections.abc import Iterator
from itertools import chain

from attrs import define, evolve, field

from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.pointers import Escapes, drop_pointers_to_saves, find_escapes
from dataflow.formats.assembly.spelling import intel_operand
from dataflow.formats.assembly.steps import Cell, Mention, Routine, Step
from dataflow.formats.assembly.stores import Store, Stores
from dataflow.text import fresh

Access = tuple[Step, Mention, int]  # with its offset


@define
class Needs:
    """Offsets are from the stack pointer on entry."""

    cells: set[int] = field(factory=set)  # of its own memory, those that it names
    bytes: set[int] = field(factory=set)  # of those cells, but for any that also serve to pass an argument
    addresses: set[int] = field(factory=set)  # that it computes
    derived: set[int] = field(factory=set)  # that it computes from those
    reached: set[int] = field(factory=set)  # the cells that it is seen to reach through those
    escapes: Escapes = field(factory=Escapes)
    is_pinned: bool = False  # it hands out the top of its frame, as a static link, so its own memory cannot move
    reach: range = range(0)  # what those addresses may lead to
    extent: range = range(0)  # all of its own memory
    outgoing: dict[Step, dict[int, int]] = field(factory=dict)  # by call and offset from its stack pointer: the bytes
    may_be_padding: set[tuple[Step, int]] = field(factory=set)  # of those, the pushes that may only align the stack
    incoming: dict[int, int] = field(factory=dict)  # the arguments that it only reads, with their widths
    changed: set[int] = field(factory=set)  # the arguments that it may write
    at_bottom: list[Step] = field(factory=list)  # calls that may find arguments in its own memory, which lies lowest
    depth: int = 0  # if not 0, its own memory may hold arguments, so the frame must have just this size
    holes: tuple[int, ...] = ()  # the words of such a frame that are free for saved registers and slots

    def owns(self, address: int) -> bool:
        """Whether the address moves with its own memory. One just past the end does."""
        return address in self.extent or (bool(self.reach) and address == self.reach.stop)


def find_needs(routine: Routine, machine: AssemblyMachine) -> Needs:
    """The calls must know what they are passed."""
    drop_pointers_to_saves(routine, machine)
    survey = _Survey(routine, machine)
    survey.find_outgoing()
    survey.find_own_memory()
    survey.find_calls_at_bottom()
    survey.refuse_hidden_passing()
    survey.refuse_hidden_arguments()
    survey.refuse_pushes_over_own_memory()
    needs = survey.needs
    others = [(step, mention, offset) for step, mention, offset in accesses(routine) if not mention.cell]
    is_exposed = needs.is_pinned or any(address >= 0 and not needs.owns(address) for address in needs.addresses)
    written = {byte for _, mention, _ in others if mention.role.writes for byte in mention.span}
    needs.changed = {at for _, m, at in others if at >= 0 and (is_exposed or not written.isdisjoint(m.span))}
    for step, mention, offset in others:
        if step.saves and offset < 0:
            make_slot(routine, mention)
            continue
        mention.cell = Cell.at("local" if offset < 0 else "incoming", offset)
        if offset >= 0 and offset not in needs.changed:
            needs.incoming[offset] = mention.role.bits
    finish(routine, machine, needs, 0)
    return needs


class _Survey:
    def __init__(self, routine: Routine, machine: AssemblyMachine) -> None:
        self.routine, self.machine, self.needs = routine, machine, Needs()
        self.stores = Stores(routine)
        self.depths_at_addresses: set[int] = set()  # how deep the stack is where an address is taken
        self.pointed_below: set[range] = set()  # from where a pointer leads, up to the stack pointer at that time
        self._find_addresses()
        self.has_frame_pointer = any(machine.frame_pointer in step.pointers for step in routine.steps())
        self.saves = [mention.span for step, mention, at in accesses(routine) if step.saves and at < 0]
        self.points = {at for at in self.needs.addresses | self.needs.derived | self.needs.reached if at < 0}
        self.lowest = min(self.points, default=0)
        self.floor = self._floor()

    def _find_addresses(self) -> None:
        routine, machine, needs = self.routine, self.machine, self.needs
        anchors = machine.stack_pointer, machine.frame_pointer
        if any(_may_take_address(step, anchors) for step in routine.steps()):
            needs.escapes = find_escapes(routine, machine)
        for step in routine.steps():
            others = {} if step.saves else {place: at for place, at in step.pointers.items() if place not in anchors}
            needs.derived.update(others.values())
            reached = [at for m, at in accessed_by(step) if m.memory and m.memory.base in others]
            needs.reached.update(reached)
            keep_only_anchored(step, step.pointers.keys() - others.keys())
            taken = [at for mention, at in accessed_by(step) if mention.memory and mention.memory.index]
            if step.address is not None and step.destination.place not in anchors:
                taken.append(step.address)
                needs.is_pinned |= step.address == step.pointers.get(machine.frame_pointer) == -machine.pushed_by_call
            needs.addresses.update(taken)
            self.pointed_below.update(filter(None, (range(at, step.depth or 0) for at in (*taken, *reached))))
            self.depths_at_addresses.update([step.depth] if taken and step.depth is not None else [])
        # The address of the top may lead both up to the arguments and down to the function's own memory.
        if any(0 <= address <= machine.pushed_by_call for address in needs.addresses):
            goes_up = any(at > 0 for at in needs.derived) or any(at >= 0 for at in needs.reached)
            is_link = any(at >= 0 for at in needs.escapes.handed_out)
            needs.is_pinned |= goes_up or is_link or 0 not in needs.addresses or not machine.pushed_by_call

    def _floor(self) -> int:
        """The bottom of the room that was made for what the lowest address leads to."""
        needs, steps, lowest = self.needs, list(self.routine.steps()), self.lowest
        if not (self.points or any(address <= self.machine.pushed_by_call for address in needs.addresses)):
            return 0
        if lowest == 0 or any(lowest in save for save in self.saves):  # it points just past the end
            floor = min(lowest, max(self.depths_at_addresses, default=0))
        else:
            resting = {step.depth for step in steps if step.depth is not None and step.depth == step.depth_after}
            floor = max((depth for depth in resting if depth <= lowest), default=lowest)
        deepest = min(step.depth or 0 for step in steps)
        is_in_red_zone = lowest < deepest or (lowest == deepest == 0 and needs.escapes.wanders)
        if is_in_red_zone and needs.escapes.wanders and not self.stores.at_call and not needs.is_pinned:
            return min(floor, deepest - self.machine.red_zone)
        return floor

    def find_outgoing(self) -> None:
        """An argument is stored since the last call and never read back. With no frame, it may lie at 0(sp)."""
        routine, needs, padding = self.routine, self.needs, set[Step]()
        for call, stacked in self.stores.at_call.items():
            for position, reaching in stacked.items():
                for step in (
                    store.step for store in reaching if store.is_fresh and self._is_argument(store.step, call)
                ):
                    mention = step.destination
                    if step.pushes_nothing:
                        padding.add(step)
                        continue
                    if mention.cell and mention.cell.offset != position:
                        routine.unclear(step, f"`{step.text}` gives an argument to two calls, in different positions")
                    mention.cell = Cell.at("outgoing", position)
                    needs.outgoing.setdefault(call, {})[position] = mention.bytes
                    if step.optional:
                        needs.may_be_padding.add((call, position))
        for step in padding:
            step.kind, step.destination.offset = "frame", None
        for call, stacked in self.stores.at_call.items():
            for position, reaching in stacked.items():
                for step in sorted((store.step for store in reaching if not store.is_fresh), key=lambda s: s.line):
                    cell = step.destination.cell
                    if cell and (step.expanded or cell.offset < position) and call.takes_stack is not False:
                        message = f"the argument of line {step.line} is still on the stack at this second call"
                        advice = "push arguments just before their call, and pop them after it"
                        routine.unclear(call, f"{message}; {advice}")

    def _is_argument(self, store: Step, call: Step) -> bool:
        mention = store.destination
        if store.saves or mention.offset is None or not mention.memory or mention.memory.index:
            return False
        if mention.offset >= 0:
            has_no_frame = store.depth == call.depth == 0 and mention.memory.base == self.machine.stack_pointer
            return has_no_frame and not self._may_change_own_argument(store, call)
        if mention.offset >= self.lowest or store in self.stores.read_back:
            return False
        position = mention.offset - (call.depth or 0)
        if mention.memory.base != self.machine.stack_pointer:
            return not self.routine.lacks_prologue and self._is_read_by_callee(call, position)
        if store.expanded or mention.offset < self.floor or self.routine.lacks_prologue:
            return True
        if not self.needs.is_pinned:
            return bool(call.takes_stack)
        return self.has_frame_pointer or self._is_argument_beside_link(store, call, position)

    def _is_read_by_callee(self, call: Step, position: int) -> bool:
        """Of a cell at the frame pointer, which is far likelier a variable that nothing reads than an argument."""
        if (use := call.stack_use) and (call.target or not self.needs.is_pinned):
            return use.has_argument_at(position)
        return bool(call.takes_stack) and not self.needs.is_pinned

    def _is_argument_beside_link(self, store: Step, call: Step, position: int) -> bool:
        """A variable that only a nested function reads, through the static link, is never read back either."""
        machine, use = self.machine, call.stack_use
        if use and call.target and (use.has_argument_at(position) or use.is_complete):
            return use.has_argument_at(position)
        stores = (each for reaching in self.stores.at_call[call].values() for each in reaching if each.is_fresh)
        filled = {byte - (call.depth or 0) for each in stores for byte in each.step.destination.span}
        first = machine.usual_home_area
        follows_others = filled.issuperset(range(first, position - machine.word_bytes + 1, machine.word_bytes))
        may_be_read = call.takes_stack or position == first > 0 or (use and position in use.reads)
        if follows_others and may_be_read:  # arguments leave no gap
            message = f"`{store.text}` may store an argument of `{call.text}`, or a variable behind the static link"
            self.routine.unclear(store, f"{message}; push arguments, or address variables from the frame pointer")
        return False

    def _may_change_own_argument(self, store: Step, call: Step) -> bool:
        """With no frame, the arguments that arrive and those that go out have the same offsets."""
        tails = [step for step in self.routine.steps() if step.kind == "tail" and step.takes_stack is not False]
        may_be_handed_on = tails and not call.takes_stack
        if store not in self.stores.read_back and not may_be_handed_on:
            return False
        if call.takes_stack is not False:
            message = f"`{store.text}` may change an argument of this function, or store one for `{call.text}`"
            advice = "make room for arguments that go out, or give the callee's prototype with --signatures FILE"
            self.routine.unclear(store, f"{message}; {advice}")
        return True

    def find_own_memory(self) -> None:
        """A pointer may lead anywhere between the things that the frame itself keeps."""
        routine, machine, needs = self.routine, self.machine, self.needs
        passing = set[int]()
        for step, mention, offset in accesses(routine):
            if mention.cell:
                passing.update(mention.span)
            elif offset < 0 and not step.saves:
                needs.cells.add(offset)
                needs.bytes.update(mention.span)
        start = min(self.floor, *self.depths_at_addresses) if self.points and self.depths_at_addresses else self.floor
        if any(start <= byte < self.floor for byte in passing):
            start = self.floor
        # The usual prologue keeps the return address and the old frame pointer in the top two words.
        has_link = needs.is_pinned and self.has_frame_pointer
        kept = [save.start for save in self.saves] + [machine.pushed_by_call - 2 * machine.word_bytes] * has_link
        kept += [at for step in routine.steps() if (at := step.pointers.get(machine.frame_pointer, 0)) < 0]
        inside = [at for at in self.points if at not in kept or at in needs.reached] + list(needs.cells)
        highest = max(inside, default=start - 1)
        stop = min((at for at in kept if highest < at and start <= at), default=0)
        below = [byte + 1 for byte in passing] + [save.stop for save in self.saves]
        start = max([start, *(end for end in below if end <= min(inside, default=stop))])
        needs.reach = range(start, stop) if start < stop and (self.points or self.floor) else range(0)
        if owned := [*needs.bytes, *needs.reach[:1], *needs.reach[-1:]]:
            needs.extent = range(min(owned), max(owned) + 1)
        needs.bytes -= passing

    def find_calls_at_bottom(self) -> None:
        """What lies at the stack pointer may be an argument as well as the function's own, so it must stay there."""
        needs, machine = self.needs, self.machine
        for call, stacked in self.stores.at_call.items():
            if call.takes_stack is False or call.depth is None:
                continue
            stores = [store.step for store in stacked.get(machine.home_area, ()) if store.is_fresh]
            own = [step for step in stores if not step.saves and not step.destination.cell]
            if self.routine.lacks_prologue and not any(machine.stack_pointer in step.pointers for step in own):
                continue
            is_unexplained = any(
                step not in self.stores.read_back
                and machine.stack_pointer in step.pointers
                and step.destination.offset is not None
                and step.destination.offset < self.lowest
                for step in own
            )
            is_likely = call.depth < 0 and bool(own) and (bool(call.takes_stack) or is_unexplained)
            is_likely |= self._may_be_structure(call)
            # A `pop` after the call may only take an argument off the stack.
            is_pushed = any(step.expanded and not step.pushes_nothing for step in own)
            is_likely |= is_pushed and not machine.compiler.is_explicit
            can_stay = call.depth == needs.extent.start - machine.home_area and not (needs.outgoing or needs.is_pinned)
            can_stay &= len(needs.extent) < machine.largest_offset // 2  # the slots above it must be within reach
            if needs.extent and can_stay and (is_likely or is_pushed or not machine.compiler.is_explicit):
                needs.at_bottom.append(call)
            elif is_likely:
                message = f"`{call.text}` may take an argument from what also seems to be the function's own memory"
                self.routine.unclear(call, f"{message}; give the callee's prototype with --signatures FILE")

    def refuse_hidden_passing(self) -> None:
        """The new frame has another size, so no other function would find its way into it."""
        routine = self.routine
        for step, mention, offset in accesses(routine):
            is_own = offset < 0 and offset not in self.needs.reach and not self.needs.is_pinned
            is_restore = any(place in self.machine.kept for place, _ in step.writes())  # an epilogue with no prologue
            if is_own and mention.role.reads and step not in self.stores.finding_a_store and not is_restore:
                routine.unclear(step, f"`{step.text}` reads a cell of the stack that only another function can write")
                routine.binds_callees = True
        for step in routine.steps():
            if step.kind in ("return", "tail") and (step.depth or 0) > 0:
                routine.unclear(step, f"at `{step.text}` the function has taken its caller's arguments off the stack")
                routine.binds_callers = routine.binds_callees = True  # or else it takes off what a callee has left
            elif step.kind == "return" and (store := self._result_on_stack(step)):
                routine.unclear(store, f"`{store.text}` may leave a result on the stack, as nothing else reads it")
                routine.binds_callers = True

    def refuse_hidden_arguments(self) -> None:
        """All that a callee reads above its frame must be in the same place in the new one."""
        needs, word = self.needs, self.machine.word_bytes
        for call in (step for step in self.routine.steps() if step.kind == "call" and step.target and step.stack_use):
            assert call.stack_use
            # One that was stored for an earlier call is not there for this one, as that callee may have changed it.
            stacked = self.stores.at_call.get(call, {})
            anew = [(at, n) for at, n in needs.outgoing.get(call, {}).items() if all(s.is_fresh for s in stacked[at])]
            passed = {byte // word for at, size in anew for byte in range(at, at + size)}
            staying = needs.extent if call in needs.at_bottom else range(0)
            reads = (at for at in call.stack_use.reads if at // word not in passed)
            if missing := sorted(at for at in reads if (call.depth or 0) + at not in staying):
                where = f"{missing[0]}({self.machine.spelled(self.machine.stack_pointer)})"
                message = f"{call.target} reads {where} of `{call.text}`, which is not seen to be an argument"
                self.routine.unclear(call, f"{message}; make room for arguments, and store them just before their call")

    def refuse_pushes_over_own_memory(self) -> None:
        """While the size of the frame is still 0, its variables lie below the stack pointer, where arguments go."""
        if self.routine.lacks_prologue or not self.stores.at_call:
            return
        stores = [(step, at) for step, m, at in accesses(self.routine) if m.role.writes and not step.saves]
        hanging = [(step, at) for step, at in stores if at < (step.depth or 0) and not step.expanded]
        below = [range(at, step.depth or 0) for step, at in hanging if not step.destination.cell]
        loads = (step for step, m, at in accesses(self.routine) if m.role.reads and at < (step.depth or 0))
        loaded = {store for load in loads if not load.expanded for store in self.stores.finding_a_store.get(load, ())}
        for step, at in stores:
            variables = chain(self.pointed_below, below if self.needs.is_pinned or step in loaded else ())
            is_in_room = step.expanded or at >= (step.depth or 0)
            if any(at in each for each in variables) if is_in_room else self._may_be_behind_link(step):
                message = f"`{step.text}` may mix an argument with a variable that has no room yet; write the prologue"
                return self.routine.unclear(step, message)

    def _may_be_behind_link(self, store: Step) -> bool:
        """Of a store below the stack pointer that seems to be an argument. A nested function is in the same file."""
        cell = store.destination.cell
        if not (cell and self.needs.is_pinned) or self.has_frame_pointer:
            return False
        at_call = self.stores.at_call.items()
        calls = (call for call, stacked in at_call if Store(store, True) in stacked.get(cell.offset, ()))
        return any(
            not call.target or (call.stack_use and not call.stack_use.has_argument_at(cell.offset)) for call in calls
        )

    def _result_on_stack(self, leaving: Step) -> Step | None:
        """With the epilogue left out the stack may be deeper at a return, but then its top has served a purpose."""
        if (
            not leaving.depth
            or self.routine.lacks_prologue
            or leaving.depth in self.needs.reach
            or self.machine.compiler.is_explicit
        ):
            return None
        on_top = (s for s, m, at in accesses(self.routine) if at == leaving.depth and m.role.writes and not m.cell)
        return next((s for s in on_top if not (s.saves or s.pushes_nothing or s in self.stores.read_back)), None)

    def _may_be_structure(self, call: Step) -> bool:
        """One that is passed by value is filled through a pointer, just above any other arguments, and never read."""
        needs, machine = self.needs, self.machine
        passed = needs.outgoing.get(call, {})
        top = (call.depth or 0) + max((at + size for at, size in passed.items()), default=machine.home_area)
        starts = [at for at in needs.addresses if at < 0 and 0 <= at - top < machine.alignment]
        if needs.is_pinned or not starts:
            return False
        named = {offset for _, _, offset in accesses(self.routine)}
        piece = range(min(starts), min((at for at in needs.addresses | named if at > min(starts)), default=0))
        return piece.start not in named and not any(at is None or at in piece for at in needs.escapes.consulted)


def _may_take_address(step: Step, anchors: tuple[str, str]) -> bool:
    """Whether it does more with the stack than to move its pointers, or to load and store at a known offset."""
    if step.address is not None:
        return step.destination.place not in anchors
    return any(m.memory and m.offset is not None and (m.memory.index or m.role.is_aligned) for m in step.mentions)


def accesses(routine: Routine) -> Iterator[Access]:
    return ((step, mention, offset) for step in routine.steps() for mention, offset in accessed_by(step))


def accessed_by(step: Step) -> list[tuple[Mention, int]]:
    """To compute an address is no access."""
    if step.address is not None and step.kind != "move":
        return []
    return [(mention, mention.offset) for mention in step.mentions if mention.offset is not None]


def keep_only_anchored(step: Step, anchors: set[str]) -> None:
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


def make_slot(routine: Routine, mention: Mention) -> None:
    """It is named as it was first written."""
    assert mention.offset is not None
    if mention.offset not in routine.slot_names:
        text = intel_operand(mention.text) if routine.is_intel else mention.text
        name = routine.slot_names[mention.offset] = fresh(text, routine.slots)
        routine.slots[name] = mention.offset
    mention.place, mention.memory = routine.slot_names[mention.offset], None


def finish(routine: Routine, machine: AssemblyMachine, needs: Needs, shift: int) -> None:
    """Mark the steps that move the stack pointer or compute an address, and refuse any other use of it."""
    for step in routine.steps():
        for mention in step.mentions:
            if mention.cell and mention.memory:
                mention.memory = evolve(mention.memory, base="")
        if any(place == machine.stack_pointer for place, _ in step.writes()):
            step.kind = "frame"
            if step.depth_after is None and step.depth is not None:
                routine.unclear(step, f"`{step.text}` moves the stack pointer by an amount that cannot be known")
        elif step.kind == "frame":
            continue
        elif step.address is not None and step.destination.place:
            is_own = needs.owns(step.address - shift) or (step.address < 0 and step.address not in needs.addresses)
            step.kind = "constant"
            step.destination.cell = (
                Cell.at("local", step.address - shift) if is_own else Cell.at("incoming", step.address)
            )
        elif any(place == machine.stack_pointer or place in step.pointers for place, _ in step.reads()):
            how = "where its depth is not known" if step.depth is None else "other than by a constant offset"
            routine.unclear(step, f"`{step.text}` uses the stack {how}; compute the address first")
