"""The lines of one allocated instruction, with whatever the machine needs around it.

A copy between slots, a far slot, or an exchange with no instruction needs a register for a moment. A dead one
serves. If none is dead, the emitter notes which it would take, and borrowing.py makes that one dead.
"""

from collections.abc import Iterator, Set
from contextlib import ExitStack, contextmanager

from alloc.model.lengths import number_length
from alloc.targets.assembly.layout import Layout
from dataflow.formats.assembly.lowering import FRAME_ADDRESS, PASS
from dataflow.formats.assembly.spelling import Pattern
from dataflow.formats.assembly.steps import Cell
from dataflow.ir import Const, Instruction, Operand
from dataflow.ir.machine import Lines, RegisterClass


class Emitter:
    def __init__(self, layout: Layout, unwinds: bool = False) -> None:
        """If it `unwinds`, it says at each point where the frame and the saved registers are, for unwind tables."""
        self.machine, self.layout, self.unwinds = layout.machine, layout, unwinds
        self.lines: list[str] = []
        self.live: Set[str] = frozenset()  # the registers that the instruction at hand must leave alone
        self.named: Set[str] = frozenset()  # those that it names, which cannot even be borrowed
        self.borrowed: list[str] = []  # the live registers that the last instruction took
        self.addressing = 0  # how many instructions it has written to reach far slots

    def emit(self, lines: Lines, **holes: object) -> None:
        self.lines += [f"    {line.format(**holes)}" for line in lines]

    def prologue(self, live: Set[str]) -> None:
        self.live = self.named = live
        self._move_stack_pointer("grow", -self.layout.size)
        self._describe_depth(self.layout.size)
        for register, offset in self.layout.saved.items():
            self._store(register, offset)
        self._describe_saved()

    def describe_frame(self) -> None:
        """For code that has an unwind table of its own, and is only reached with the frame made."""
        self._describe_depth(self.layout.size)
        self._describe_saved()

    def _describe(self, directive: str) -> None:
        if self.unwinds and self.layout.size:
            self.lines.append(f"    .cfi_{directive}")

    def _describe_depth(self, size: int) -> None:
        self._describe(f"def_cfa_offset {size + self.machine.pushed_by_call}")

    def _describe_saved(self) -> None:
        top = self.layout.size + self.machine.pushed_by_call
        for register, offset in self.layout.saved.items():
            self._describe(f"offset {self.machine.spelled(register)}, {offset - top}")

    def _epilogue(self) -> None:
        self._describe("remember_state")  # the code after the exit still has the frame
        for register, offset in self.layout.saved.items():
            self._load(register, offset)
        for register in self.layout.saved:
            self._describe(f"restore {self.machine.spelled(register)}")
        self._move_stack_pointer("shrink", self.layout.size)
        self._describe_depth(0)

    def instruction(self, instruction: Instruction, live_after: Set[str]) -> None:
        machine = self.machine
        self.borrowed = []
        self.named = {*instruction.uses, *instruction.results}
        self.live = live_after | self.named
        if instruction.copied is not None:
            self._copy(instruction.results[0], instruction.copied)
        elif instruction.op == "swap":
            self._swap(*instruction.results)
        elif instruction.op == "const":
            self._number(instruction.results[0], _value(instruction.args[0]))
        elif instruction.op == FRAME_ADDRESS.name:
            cell = _value(instruction.args[0])
            assert isinstance(cell, Cell)
            self._address(instruction.results[0], self.layout.offset(cell))
        elif instruction.op == "jmp":
            self.emit(machine.write["jump"], label=instruction.targets[0])
        elif instruction.op == "unreachable":
            self.emit(machine.write["stop"])
        elif instruction.op == PASS.name and (
            slot := next((u for u in instruction.uses if u in self.layout.slots), None)
        ):
            with self._scratch(self._class_of(instruction)) as register:
                self._load(register, self.layout.slots[slot])
                self._as_written(instruction.reading(lambda _: register))
        else:
            self._as_written(instruction)

    def _number(self, register: str, number: object) -> None:
        """The only number that reaches a float register is the 0 of an instruction like `xorps x, x`."""
        machine = self.machine
        its_class, to = machine.class_of[register], machine.spelled(register)
        if its_class is machine.integers:
            self.emit(machine.write["number"], to=to, number=number)
            return
        zeroing = (row for rows in machine.rows.values() for row in rows if "zeroes" in row.properties)
        row = next(row for row in zeroing if row.roles[0].register_class == its_class.name)
        self.lines.append(f"    {row.name} {', '.join(to for _ in row.roles)}")

    def _class_of(self, instruction: Instruction) -> RegisterClass:
        assert instruction.signature
        classes = {constraint.register_class for constraint in instruction.signature.args}
        return next(
            (its_class for its_class in self.machine.classes if its_class.name in classes), self.machine.integers
        )

    def _as_written(self, instruction: Instruction) -> None:
        pattern = instruction.syntax
        assert isinstance(pattern, Pattern)
        if instruction.opcode.exits:
            self._epilogue()
        released = self.layout.size if instruction.opcode.exits else 0
        with ExitStack() as scratches:

            def spell(operand: Operand, bits: int, index: str) -> str:
                if isinstance(operand, str) and operand in self.machine.names:
                    return self.machine.spelled(operand, bits)
                if isinstance(operand, str):
                    return scratches.enter_context(self._memory(self.layout.slots[operand]))
                cell = _value(operand)
                assert isinstance(cell, Cell)
                return scratches.enter_context(self._memory(self.layout.offset(cell) - released, index))

            text = pattern.filled(instruction, spell)
            self.lines.append(f"    {text}")
        if instruction.opcode.exits:
            self._describe("restore_state")

    def _copy(self, to: str, source: str) -> None:
        machine, slots = self.machine, self.layout.slots
        if to == source:
            return
        if to in slots and source in slots:
            with self._scratch(self.layout.class_of_slot[to]) as register:
                self._load(register, slots[source])
                self._store(register, slots[to])
        elif to in slots:
            self._store(source, slots[to])
        elif source in slots:
            self._load(to, slots[source])
        else:
            self.emit(machine.class_of[to].moves.copy, to=machine.spelled(to), source=machine.spelled(source))

    def _swap(self, first: str, second: str) -> None:
        its_class = self.machine.class_of[first]
        if its_class.moves.swap:
            self.emit(its_class.moves.swap, a=self.machine.spelled(first), b=self.machine.spelled(second))
            return
        with self._scratch(its_class) as register:
            for to, source in (register, first), (first, second), (second, register):
                self._copy(to, source)

    def _load(self, register: str, offset: int) -> None:
        machine = self.machine
        its_class = machine.class_or_integers(register)
        with self._memory(offset, through=register if its_class is machine.integers else "") as memory:
            self.emit(
                (self.layout.is_wide and its_class.moves.wide_load) or its_class.moves.load,
                to=machine.spelled(register),
                source=memory,
            )

    def _store(self, register: str, offset: int) -> None:
        machine = self.machine
        its_class = machine.class_or_integers(register)
        with self._memory(offset) as memory:
            self.emit(
                (self.layout.is_wide and its_class.moves.wide_store) or its_class.moves.store,
                to=memory,
                source=machine.spelled(register),
            )

    @contextmanager
    def _memory(self, offset: int, index: str = "", through: str = "") -> Iterator[str]:
        """The operand for a place in the frame. A far one is reached `through` a register."""
        machine = self.machine
        if offset <= machine.largest_offset:
            yield f"{offset}({machine.spelled(machine.stack_pointer)}{index})"
            return
        with ExitStack() as scratches:
            register = through or scratches.enter_context(self._scratch(machine.integers))
            rest = offset % (machine.largest_offset + 1)
            self._address(register, offset - rest)
            if offset in self.layout.slots.values():
                self.addressing += number_length(machine, offset - rest) + 1
            yield f"{rest}({machine.spelled(register)}{index})"

    def _address(self, register: str, offset: int) -> None:
        machine = self.machine
        to, pointer = machine.spelled(register), machine.spelled(machine.stack_pointer)
        if offset <= machine.largest_offset:
            self.emit(machine.write["address"], to=to, number=offset)
        else:
            self.emit(machine.write["number"], to=to, number=offset)
            self.emit(machine.write["add"], to=to, left=pointer, right=to)

    def _move_stack_pointer(self, how: str, amount: int) -> None:
        machine = self.machine
        if abs(amount) > machine.largest_offset:
            # At the entry and the exits only arguments and results are live, so the first register is dead.
            register, pointer = (
                machine.spelled(self._dead(machine.integers) or ""),
                machine.spelled(machine.stack_pointer),
            )
            self.emit(machine.write["number"], to=register, number=amount)
            self.emit(machine.write["add"], to=pointer, left=pointer, right=register)
        elif amount:
            self.emit(machine.write[how], number=abs(amount))

    def _dead(self, its_class: RegisterClass) -> str | None:
        return next((r for r in self._temporaries(its_class) if r not in self.live), None)

    def _temporaries(self, its_class: RegisterClass) -> Iterator[str]:
        return (register for register in its_class.caller_saved if register != self.machine.return_address)

    @contextmanager
    def _scratch(self, its_class: RegisterClass) -> Iterator[str]:
        live, named, dead = self.live, self.named, self._dead(its_class)
        register = dead or next(r for r in self._temporaries(its_class) if r not in named)
        self.live, self.named = live | {register}, named | {register}
        if not dead:
            self.borrowed.append(register)
        yield register
        self.live, self.named = live, named


def _value(operand: Operand) -> object:
    assert isinstance(operand, Const)
    return operand.value
