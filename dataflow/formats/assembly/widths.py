"""How many bits of each place are still needed, which flags are, and so which narrow moves are mere copies.

`movl a, b` is a copy if only the low 32 bits of b are ever read, or if a is a 32-bit result already. Otherwise it
extends, and an allocator may not drop it. In allocated code every narrow move is spill code, and the checker follows
the bits that it carries.
"""

from attrs import evolve

from dataflow.formats.assembly.expressions import signed
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.rows import FLAGS
from dataflow.formats.assembly.steps import ALL_BITS, Mention, Routine, Step, backward, forward
from dataflow.formats.states import largest_of_each

EXTENDED = 32  # writing so many bits sets the rest of a register; writing fewer leaves the rest as it was
Needed = dict[str, int]


def is_copy(step: Step) -> bool:
    return step.kind == "move" and bool(step.source.place and step.destination.place)


def is_extension(step: Step) -> bool:
    """Whether it is a move between places that matters only for what it does to the upper half."""
    if step.kind or step.row.kind != "move" or not (step.source.place and step.destination.place):
        return False
    return step.destination.role.bits == EXTENDED and not step.destination.role.keeps_rest


def moved_number(step: Step, machine: AssemblyMachine) -> int | None:
    """What a move of a number leaves in a whole register."""
    number, bits = step.source.number, step.destination.role.bits
    if number is None:
        return None
    return signed(number, bits) if bits == machine.word or machine.sign_extends else number % (1 << bits)


def find_widths(routine: Routine, machine: AssemblyMachine, allocated: bool, may_merge: bool = True) -> "Widths":
    """`xor r, r` reads nothing. It is the number 0, unless its flags are tested or it has a twin.

    Allocated code `may_merge` if its original moves anything into a part of a register and keeps the rest.
    """
    zeroes = [step for step in routine.steps() if step.repeats_operand and (not step.twin or step.twin.makes_zero)]
    for step in zeroes:
        destination = step.destination
        step.mentions = [
            Mention(evolve(m.role, reads=False), m.text, m.place, offset=m.offset)
            if m is destination
            else Mention(m.role, m.text, number=0)
            for m in step.mentions
        ]
        step.kind, step.makes_zero = "" if step.twin else "move", True
    widths = Widths(routine, machine, allocated, may_merge)
    for step in zeroes:
        if step.flags_needed and not allocated:
            step.kind = ""
    return widths


class Widths:
    """Notes its findings on the steps. `harms` has what is wrong with the slots of allocated code."""

    def __init__(self, routine: Routine, machine: AssemblyMachine, allocated: bool, may_merge: bool) -> None:
        self.routine, self.machine, self.allocated, self.may_merge = routine, machine, allocated, may_merge
        self.redundant: set[Step] = set()  # narrow moves of a value that is extended already
        self.harms: dict[Step, str] = {}
        self.on_entry = self._solve()
        if any(is_copy(step) and not step.source.role.is_whole for step in routine.steps()):
            forward(routine, {}, self._extend, lambda first, second: {p: True for p in first if p in second})
        if self.redundant and not allocated:
            self.on_entry = self._solve()
        for step in routine.steps():
            if step.kind == "move" and self._does_more_than_move(step):
                step.kind = ""

    def certain_harms(self) -> set[Step]:
        """Those that remain if calls and returns read no more than they must. This spoils the notes on the steps."""
        for step in self.routine.steps():
            step.passed = {register: bits for register, bits in step.passed.items() if register not in step.optional}
        harms, self.harms = self.harms, {}
        self._solve()
        certain, self.harms = set(self.harms), harms
        return certain

    def _solve(self) -> Needed:
        self.harms.clear()
        return backward(self.routine, self._need, largest_of_each)

    def _does_more_than_move(self, step: Step) -> bool:
        destination = step.destination
        if step.needed.get(destination.place, 0) <= destination.role.bits or step in self.redundant:
            return False
        if destination.role.keeps_rest:
            return destination.place in step.merges
        return is_copy(step) and destination.place not in self.routine.slots

    def _need(self, step: Step, needed: Needed) -> None:
        """From what is needed after the step to what is needed before it."""
        machine, row = self.machine, step.row
        written = dict(step.writes())
        lost = step.clobbers(machine)
        if step.kind == "call":
            written |= {register: machine.bits_of(register) for register in machine.results}
        # A later call may read a register that this one spoils. It must then get that rubbish, and no older value.
        written |= {register: machine.bits_of(register) for register in lost if _may_be_passed(register) in needed}
        step.needed = {place: needed.pop(place, 0) for place in written}
        for place in written:
            needed.pop(_may_be_passed(place), None)
        if self.allocated:
            self._check_slots(step, needed, written)
            for register in lost:
                needed.pop(register, None)
        changed, overwritten = (FLAGS, FLAGS) if step.kind == "call" else (row.flags_changed, row.flags_written)
        if changed:
            step.flags_needed = frozenset(flag for flag in changed if flag in needed)
            for flag in overwritten:
                needed.pop(flag, None)
        step.merges = self._merged(step, written)
        reads = [*self._reads(step), *((flag, 1) for flag in row.flags_read)]
        reads += [(place, step.needed[place]) for place in step.merges]
        reads += [(_may_be_passed(register), 1) for register in step.optional]
        for place, bits in reads:
            if bits > needed.get(place, 0):
                needed[place] = bits

    def _merged(self, step: Step, written: Needed) -> tuple[str, ...]:
        """The places of which it writes a part, while the rest is still needed. A twin does as its original does."""
        if step.twin:
            return tuple(place for place in written if step.keeps_rest_of(place)) if step.twin.merges else ()
        if not self.may_merge:
            return ()
        return tuple(
            place for place, bits in written.items() if bits < step.needed[place] and step.keeps_rest_of(place)
        )

    def _reads(self, step: Step) -> list[tuple[str, int]]:
        if is_copy(step):
            source, wanted = step.source, step.needed[step.destination.place]
            passes_all = step in self.redundant and not self.allocated  # we may drop it, so it must be redundant
            reads = [(source.place, wanted if passes_all else min(wanted, source.role.bits))]
            return (
                [*reads, (_box(source.place), source.role.bits)] if wanted and self._loads_boxed_float(step) else reads
            )
        if step.kind == "swap":
            first, second = (mention.place for mention in step.mentions)
            return [(first, step.needed.get(second, 0)), (second, step.needed.get(first, 0))]
        return [] if step.kind in ("frame", "constant") else list(step.reads(most_bits_read(step)))

    def _loads_boxed_float(self, copy: Step) -> bool:
        """RISC-V takes a register to hold a 32-bit float only if its upper half is all ones, as `fsd` stores it."""
        source, machine = copy.source, self.machine
        is_float = machine.takes_floats(copy.destination.role)
        return machine.sign_extends and is_float and source.role.is_whole and source.place in self.routine.slots

    def _check_slots(self, step: Step, needed: Needed, written: Needed) -> None:
        """`needed` lacks what the step itself writes."""
        slots = self.routine.slots
        for place, bits in written.items():
            if place in slots and bits < needed.pop(_box(place), 0):
                self.harms[step] = f"`{step.text}` writes 4 bytes of {place}, but all 8 are read later"
        for place in step.spoils:
            if needed.get(place):
                self.harms[step] = f"{place} is still needed after `{step.text}`, which may overwrite it"
        stores = [m for m in step.mentions if m.role.writes and m.offset is not None and (m.cell or m.place in slots)]
        lowest = None
        if step.depth_after is not None and (step.kind == "call" or step.depth_after != step.depth or stores):
            lowest = step.depth_after - (0 if step.kind == "call" else self.machine.red_zone)
        if lowest is None and not stores:
            return
        for place, bits in (needed | step.needed).items():
            if place not in slots or not bits:
                continue
            start, end = slots[place], slots[place] + bits // 8
            if lowest is not None and start < lowest:
                self.harms[step] = f"{place} is still needed after `{step.text}`, but lies below the stack pointer"
            for store in stores:
                assert store.offset is not None
                if store.place != place and store.offset < end and start < store.offset + store.bytes:
                    self.harms[step] = f"`{step.text}` overlaps the slot {place}, which is still needed"

    def _extend(self, step: Step, extended: dict[str, bool]) -> None:
        """Follow the places that hold a 32-bit value, with the upper half as a write of 32 bits leaves it."""
        machine = self.machine
        was_extended = {place for place, _ in step.reads() if place in extended}
        for register in step.clobbers(machine):
            extended.pop(register, None)
        for place, bits in step.writes():
            is_extended = bits == EXTENDED and not step.keeps_rest_of(place)
            if is_copy(step):
                self.redundant.discard(step)
                if step.source.place in was_extended:
                    self.redundant.update([step] if is_extended else [])
                    is_extended |= step.destination.role.is_whole
                else:  # unless its upper half is needed, it may be dropped, and then extends nothing
                    is_extended &= step.needed[place] > bits and place not in self.routine.slots
            elif step.kind == "swap":
                is_extended = any(m.place in was_extended for m in step.mentions if m.place != place)
            elif step.kind == "move" and bits >= EXTENDED and (number := moved_number(step, machine)) is not None:
                is_extended = (
                    number == signed(number, EXTENDED) if machine.sign_extends else 0 <= number < 1 << EXTENDED
                )
            if is_extended:
                extended[place] = True
            else:
                extended.pop(place, None)


def most_bits_read(step: Step) -> int:
    """A mask of one byte reads no more, so `setl x` and `andq $1, x` need nothing of what x held before."""
    properties = step.row.properties
    if "masks" in properties and any(m.number is not None and 0 <= m.number < 256 for m in step.mentions):
        return 8
    return max([8, *step.needed.values()]) if "bitwise" in properties else ALL_BITS


def _box(slot: str) -> str:
    return f"all of {slot}"


def _may_be_passed(register: str) -> str:
    return f"maybe {register}"
