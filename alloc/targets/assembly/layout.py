"""The frame that the writer gives a function. From the stack pointer up:

    arguments going out | spare words | saved registers | slots | the function's own memory

What is used most lies lowest, where a short offset reaches it.
But own memory that may hold arguments lies lowest of all.
"""

from collections import Counter
from collections.abc import Iterator

from dataflow.errors import UnsupportedError
from dataflow.formats.assembly.frame_needs import FrameNeeds
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.steps import Cell
from dataflow.ir import Function
from dataflow.ir.machine import RegisterClass
from dataflow.union_find import UnionFind

SPARE = ("spare word 0", "spare word 1")  # slots that hold a register while the code borrows it


def _rounded_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


class NoRoom(UnsupportedError):
    """The allocation is right, but no frame can be laid out for it."""


class Layout:
    def __init__(self, function: Function, machine: AssemblyMachine, spare: bool = False) -> None:
        """With `spare`, it has the spare words even if the function does not name them yet."""
        self.machine, needs, word = machine, function.traits.frame, machine.word_bytes
        assert isinstance(needs, FrameNeeds)
        instructions = list(function.instructions())
        calls = any(instruction.op == "call" for instruction in instructions)
        written = {result for instruction in instructions for result in instruction.results}
        uses = Counter(name for each in instructions for name in (*each.uses, *each.results))
        slots = [name for name in function.variables if name not in machine.names and name not in SPARE]
        if len(slots) * word > machine.largest_offset // 2:
            slots.sort(key=uses.__getitem__, reverse=True)
        if spare or SPARE[0] in uses:
            slots[:0] = SPARE
        self.is_wide = needs.is_wide
        self.class_of_slot = dict(self._classes_of_slots(function, slots))

        self._top = max(machine.home_area if calls else 0, needs.outgoing)
        if needs.at_bottom:
            self._top = machine.home_area + len(needs.extent)
        self.slots = {slot: self._place(self.class_of_slot[slot]) for slot in slots if slot in SPARE}
        saved = (r for r in machine.kept if r in written or (calls and r == machine.return_address))
        self.saved = {register: self._place(machine.class_or_integers(register)) for register in saved}
        self.slots |= {slot: self._place(self.class_of_slot[slot]) for slot in slots if slot not in SPARE}

        classes = [*self.class_of_slot.values(), *(machine.class_or_integers(r) for r in self.saved)]
        if machine.family == "mips" and any(self.bytes_for(its_class) > machine.alignment for its_class in classes):
            message = (
                f"{function.name} would keep a float on the stack, which MIPS allows only at a multiple of 8 bytes"
            )
            raise NoRoom(
                f"{message}; if your stack is so aligned, give a spec with alignment = 8", function.file, function.line
            )

        size = self._top
        # The function's own memory moves by a multiple of the alignment, and so keeps whatever alignment it had.
        self.shift = 0 if needs.is_pinned else -needs.extent.stop // machine.alignment * machine.alignment
        if needs.extent and not needs.at_bottom:
            size -= needs.extent.start + self.shift
        if calls or size:
            is_start = function.name == "_start" and all(instruction.op != "ret" for instruction in instructions)
            pushed = 0 if is_start else machine.pushed_by_call  # no call leads to the start of a process
            size = _rounded_up(size + pushed, machine.alignment) - pushed
        self.size = size
        if needs.at_bottom:
            self.shift = machine.home_area - needs.extent.start - size
        if needs.depth:
            self._fill_holes(function, needs)

    def _fill_holes(self, function: Function, needs: FrameNeeds) -> None:
        """A frame that must keep its size has room only in the words that its old allocation used."""
        machine, word = self.machine, self.machine.word_bytes
        self.size, free = needs.depth, {needs.depth + hole for hole in needs.holes}
        classes = self.class_of_slot | {register: machine.class_or_integers(register) for register in self.saved}
        for name in sorted(classes, key=lambda name: -self.bytes_for(classes[name])):
            size = self.bytes_for(classes[name])
            start = next(
                (at for at in sorted(free) if not at % size and free.issuperset(range(at, at + size, word))), None
            )
            if start is None:
                message = f"the frame of {function.name} must keep its size, and this allocation does not fit in it"
                raise NoRoom(message, function.file, function.line)
            free.difference_update(range(start, start + size))
            (self.saved if name in self.saved else self.slots)[name] = start

    def bytes_for(self, its_class: RegisterClass) -> int:
        return 16 if self.is_wide and its_class.moves.wide_load else its_class.bits // 8

    def _place(self, its_class: RegisterClass) -> int:
        size = self.bytes_for(its_class)
        self._top = _rounded_up(self._top, size) + size
        return self._top - size

    def _classes_of_slots(self, function: Function, slots: list[str]) -> Iterator[tuple[str, RegisterClass]]:
        """A slot is as large as the largest value that it holds, or that a slot which it is copied from holds."""
        machine, alike = self.machine, UnionFind(len(slots))
        number = {slot: position for position, slot in enumerate(slots)}
        held: list[tuple[str, RegisterClass]] = []
        for each in function.instructions():
            if each.copied is not None:
                ends = each.copied, each.results[0]
                if all(end in number for end in ends):
                    alike.merge(number[ends[0]], number[ends[1]])
                held += [(a, machine.class_of[b]) for a, b in (ends, ends[::-1]) if b in machine.class_of]
            elif each.signature:
                constrained = *zip(each.args, each.signature.args), *zip(each.results, each.signature.results)
                held += [(a, machine.class_named(c.register_class)) for a, c in constrained if isinstance(a, str)]
        widest: dict[int, RegisterClass] = {}
        for name, its_class in held:
            if name in number and self.bytes_for(its_class) > machine.word_bytes:
                widest[alike.find(number[name])] = its_class
        largest = max(
            (its_class for its_class in machine.classes if self.bytes_for(its_class) <= machine.alignment),
            key=self.bytes_for,
            default=machine.integers,
        )
        return ((s, largest if s in SPARE else widest.get(alike.find(number[s]), machine.integers)) for s in slots)

    def offset(self, cell: Cell) -> int:
        """From the stack pointer, once the frame is made."""
        if cell.area == "outgoing":
            return cell.offset
        return self.size + cell.offset + (self.shift if cell.area == "local" else 0)
