"""From the reader's steps to instructions whose operands carry their constraints.

    idivq b      reads b, in a register or a slot, and rax and rdx, each fixed; writes those two
    addq b, q    reads b and q; its result is tied to q, and one of the two may be a slot
    movq a, b    a copy, which an allocator may drop
    pushq a      `pass`, if it is an argument; nothing, if it only keeps the frame

What is no variable, such as an offset or a reserved register, is a constant operand. So two instructions are twins just
when they do the same.
"""

from collections.abc import Iterator

from attrs import define, evolve, field

from dataflow.formats.assembly.frame_needs import FrameNeeds
from dataflow.formats.assembly.intel import intel_name
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.rows import EQUALITY, UNORDERED, Role
from dataflow.formats.assembly.spelling import Hole, Pattern
from dataflow.formats.assembly.stack import Needs
from dataflow.formats.assembly.steps import ALL_BITS, Cell, Mention, Routine, Run, Step
from dataflow.formats.assembly.widths import EXTENDED, Widths, is_copy, is_extension, most_bits_read, moved_number
from dataflow.formats.blocks import block_names
from dataflow.ir import INDIRECT, Block, Const, Function, Instruction, Opcode, Operand, Symbol, Template, Traits
from dataflow.ir.constraints import Constraint, Signature
from dataflow.ir.template import literal

MACHINE_CODE = Traits(implicit_inputs=False, opaque=True, runnable=False)
# Operations that stand for several spellings.
ARGUMENT = Opcode("argument", pure=True)  # the value of one that came on the stack
FRAME_ADDRESS = Opcode("frame address", pure=True)
PASS = Opcode("pass", writes_memory=True)  # an argument that goes on the stack
TAIL = Opcode("tail", calls=True, ends_block=True, exits=True)
ARRIVALS = "the entry"  # the block that says which arguments lie in slots; the text has no instruction for it
_SWAP = Opcode("swap")
_OPS = {"call": "call", "return": "ret", "tail": "tail"}


@define
class _Operands:
    args: list[Operand] = field(factory=list)
    results: list[str] = field(factory=list)
    of_args: list[Constraint] = field(factory=list)
    of_results: list[Constraint] = field(factory=list)
    exchangeable: tuple[int, ...] = ()

    def read(self, operand: Operand, constraint: Constraint | None = None, bits: int = 0) -> Hole:
        self.args.append(operand)
        self.of_args.append(constraint or Constraint())
        return Hole("args", len(self.args) - 1, bits)

    def write(self, place: str, constraint: Constraint, bits: int = 0) -> Hole:
        self.results.append(place)
        self.of_results.append(constraint)
        return Hole("results", len(self.results) - 1, bits)


class Lowering:
    """Before allocation a real register stays where it is written, unless it is not to be `pinned`."""

    def __init__(
        self, routine: Routine, machine: AssemblyMachine, needs: Needs, widths: Widths, pinned: bool = True
    ) -> None:
        self.routine, self.machine, self.needs, self.widths = routine, machine, needs, widths
        self.allocated, self.pinned = widths.allocated, pinned and not widths.allocated
        labels = [label for run in routine.runs for label in run.labels]
        given = [run.labels[0] if run.labels else None for run in routine.runs]
        self.names = dict(zip(routine.runs, block_names(given, [run.line for run in routine.runs], labels)))

    def function(self) -> Function:
        routine, machine = self.routine, self.machine
        blocks = []
        for run, following in zip(routine.runs, [*routine.runs[1:], None]):
            code = [instruction for step in run.steps for instruction in self._lowered(step, run)]
            if (
                len(run.successors) == 1
                and not _switches(run)
                and (run.successors[0] is not following or not run.steps or _jumps(run))
            ):
                line = run.steps[-1].line if run.steps else run.line
                jump = Template(machine.write["jump"][0].format(label="{t[0]}"))
                target = self.names[run.successors[0]]
                if run.successors[0] is not following or _jumps(run):
                    code.append(Instruction("jmp", targets=(target,), line=line, signature=Signature(), syntax=jump))
            blocks.append(Block(self.names[run], tuple(code), (), run.line))
        if arrived := [name for name, offset in routine.slots.items() if offset in self.needs.incoming]:
            opening = tuple(self._arrival(name, blocks[0].line) for name in arrived)
            blocks.insert(0, Block(ARRIVALS, opening, (), blocks[0].line))
        params = tuple(register for register in machine.lost_in_calls if register in self.widths.on_entry)
        declared = tuple(routine.classes.items())
        return Function(
            routine.name,
            tuple(blocks),
            params,
            (),
            None,
            "assembly",
            routine.file,
            blocks[0].line,
            evolve(MACHINE_CODE, freed=machine.freed, frame=FrameNeeds.of(routine, self.needs, machine)),
            declared,
        )

    def _arrival(self, slot: str, line: int) -> Instruction:
        """An argument's own cell may serve as its slot."""
        offset = self.routine.slots[slot]
        bits = self.needs.incoming[offset]
        args = Const(Cell.at("incoming", offset)), Const(bits)
        signature = Signature(
            (Constraint(),) * 2, (Constraint(may_be_slot=True, bits=0 if bits >= self.machine.word else bits),)
        )
        syntax = Template(literal(f"the argument in {slot}"))
        return Instruction("argument", slot, args, line=line, signature=signature, row=ARGUMENT, syntax=syntax)

    def _lowered(self, step: Step, run: Run) -> Iterator[Instruction]:
        as_written = Template(literal(step.text))
        is_dead = not (any(step.needed.values()) or step.flags_needed)
        if step.kind in ("frame", "nothing", "jump") or (is_dead and self._only_keeps_frame(step)):
            return
        is_spill_code = is_copy(step) or (self.allocated and is_extension(step))
        if is_spill_code and self._is_variable(step.source.place) and self._is_variable(step.destination.place):
            yield self._copy(step)
        elif step.kind == "swap":
            first, second = (mention.place for mention in step.mentions)
            anywhere = (Constraint(may_be_slot=True),) * 2
            swap = Instruction("swap", first, (second, first), line=step.line, more_results=(second,), row=_SWAP)
            yield evolve(swap, signature=Signature(anywhere, anywhere) if self.allocated else None, syntax=as_written)
        elif step.kind == "stop":
            yield Instruction("unreachable", line=step.line, signature=Signature(), syntax=as_written)
        else:
            instruction = self._constant(step) or self._operation(step, run)
            yield evolve(instruction, syntax=as_written) if self.allocated else instruction

    def _pattern(self, step: Step, parts: tuple[str | Hole, ...]) -> Pattern:
        is_intel = self.routine.is_intel and step.row.roles
        return Pattern(self.machine, parts, intel_name(step.row, self.machine) if is_intel else "")

    def _only_keeps_frame(self, step: Step) -> bool:
        is_address = step.kind == "constant" and step.destination.cell is not None
        return is_address or (bool(step.saves) and is_copy(step))

    def _copy(self, step: Step) -> Instruction:
        source, destination = step.source, step.destination
        signature: Signature | None = None
        if self.allocated:
            result = Constraint(may_be_slot=True, bits=self._bits_written(destination.role))
            signature = Signature((Constraint(),), (result,), extends=is_extension(step))
        holes = {source: Hole("args", 0, source.role.bits), destination: Hole("results", 0, source.role.bits)}
        parts = _joined(step, [[holes.get(mention, mention.text)] for mention in step.mentions])
        return Instruction(
            "id",
            destination.place,
            (source.place,),
            type=destination.role.register_class,
            line=step.line,
            signature=signature,
            syntax=Template(literal(step.text)) if self.allocated else self._pattern(step, parts),
        )

    def _bits_written(self, role: Role) -> int:
        """As a `Constraint` has them: 0 if no value of its class can have more."""
        its_class = self.machine.class_named(role.register_class)
        return role.bits if role.bits < (ALL_BITS if its_class.moves.wide_load else its_class.bits) else 0

    def _is_variable(self, place: str) -> bool:
        """A reserved register is only text."""
        return bool(place) and (place in self.machine.class_of or place not in self.machine.names)

    def _constant(self, step: Step) -> Instruction | None:
        """Those that are the same however they are spelled."""
        if step.kind not in ("move", "constant") or not self._is_variable(step.destination.place):
            return None
        destination = step.destination
        args: tuple[Operand, ...]
        if destination.cell:
            op, args, row = FRAME_ADDRESS.name, (Const(destination.cell),), FRAME_ADDRESS
        elif step.kind == "constant":
            return None
        elif (number := moved_number(step, self.machine)) is not None:
            op, args, row = "const", (Const(number),), None
        elif (cell := step.source.cell) and cell.area == "incoming" and cell.offset in self.needs.incoming:
            op, args, row = ARGUMENT.name, (Const(cell), Const(step.source.role.bits)), ARGUMENT
        else:
            return None
        holes = {destination: Hole("results", 0, destination.role.bits)}
        if row is ARGUMENT:
            holes[step.source] = Hole("args", 0)
        parts = _joined(step, [[holes.get(mention, mention.text)] for mention in step.mentions])
        bits = self._bits_written(destination.role)
        result = Constraint(destination.role.register_class, may_be_slot=self.allocated, bits=bits)
        signature = Signature((Constraint(),) * len(args), (result,))
        syntax = self._pattern(step, parts)
        return Instruction(op, destination.place, args, line=step.line, signature=signature, row=row, syntax=syntax)

    def _operation(self, step: Step, run: Run) -> Instruction:
        machine, operands = self.machine, _Operands()
        passes = step.kind == "move" and step.destination.cell is not None and step.destination.cell.area == "outgoing"
        has_memory = any(mention.memory for mention in step.mentions) and not passes
        spelled = [self._operand(step, mention, operands, has_memory) for mention in step.mentions]
        if step.makes_zero:  # each operand names the result
            spelled = [spelled[step.mentions.index(step.destination)]] * len(spelled)
        parts = _joined(step, spelled)
        self._add_unnamed(step, operands)
        lost = step.clobbers(machine)
        clobbers = frozenset(lost).difference(operands.results)
        extends = is_extension(step) and all(self._is_variable(m.place) for m in (step.source, step.destination))
        signature = Signature(
            tuple(operands.of_args), tuple(operands.of_results), clobbers, 1, operands.exchangeable, extends
        )
        op, row = self._opcode(step, passes, operands)
        if not step.row.roles and step.kind in ("return", "tail"):
            parts = (self._way_out(step),)
        return Instruction(
            op,
            operands.results[0] if operands.results else None,
            tuple(operands.args),
            tuple(self.names[each] for each in run.successors) if step.kind in ("branch", "switch") else (),
            (step.target or INDIRECT) if step.kind in ("call", "tail") else "",
            line=step.line,
            more_results=tuple(operands.results[1:]),
            signature=signature,
            row=row,
            syntax=self._pattern(step, parts),
        )

    def _add_unnamed(self, step: Step, operands: _Operands) -> None:
        """The operands that the text does not show. In allocated code the checker takes a call's from the original."""
        machine = self.machine
        for register, bits in step.row.reads:
            operands.read(register, Constraint(fixed=register, bits=bits))
        for register, bits in () if self.allocated else step.passed.items():
            operands.read(register, Constraint(fixed=register, bits=bits, optional=register in step.optional))
        if step.kind == "switch":
            operands.read(Const(Symbol(f"cases {' '.join(map(str, step.cases))}")))
        for register, bits in step.row.writes:
            merges = register in step.merges and not self.allocated
            if merges:
                bits_kept = step.needed[register]
                operands.read(register, Constraint(fixed=register, bits=bits_kept, optional=step.keeps_unknown_rest))
            is_whole = merges or bits >= machine.bits_of(register)
            operands.write(register, Constraint(fixed=register, bits=0 if is_whole else bits))
        lost = step.clobbers(machine)
        for register in () if self.allocated else lost:
            if step.needed.get(register) and register not in operands.results:
                is_extended = step.returns_extended and register == machine.results[0]
                operands.write(register, Constraint(fixed=register, bits=EXTENDED if is_extended else 0))

    def _way_out(self, step: Step) -> str:
        """For a jump out of the function. RISC-V's `tail` would lose what is passed in t1."""
        machine = self.machine
        text = machine.write[step.kind][0].format(label=step.target)
        if any(register in step.passed for row in machine.rows[text.split()[0]] for register in row.clobbers):
            return machine.write["jump"][0].format(label=step.target)
        return text

    def _opcode(self, step: Step, passes: bool, operands: _Operands) -> tuple[str, Opcode | None]:
        if step.kind in _OPS:
            return _OPS[step.kind], TAIL if step.kind == "tail" else None
        if passes:
            return PASS.name, PASS
        varying = [p for p, _ in step.reads() if p != self.machine.program_counter]
        is_address = any(mention.role.word == "address" for mention in step.mentions)
        is_symbol = step.kind == "move" and not step.source.memory and not step.source.place
        is_constant = (
            (step.kind == "constant" or is_address or is_symbol) and not varying and len(operands.results) == 1
        )
        properties = step.row.properties
        is_symmetric = "commutes" in properties or ("compares" in properties and self._tests_no_order(step))
        commutes = is_symmetric and not step.merges and all(isinstance(arg, str) for arg in operands.args)
        name = "switch" if step.kind == "switch" else step.row.name  # x86 calls it `jmp`, as we do a plain jump
        return name, Opcode(
            name,
            pure=is_constant,
            acts=not is_constant,
            commutative=commutes,
            ends_block=step.kind in ("branch", "switch"),
        )

    def _tests_no_order(self, comparison: Step) -> bool:
        """Whether the flags that are tested later are the same with its operands exchanged."""
        on_floats = any(self.machine.takes_floats(mention.role) for mention in comparison.mentions)
        return comparison.flags_needed <= (EQUALITY | UNORDERED if on_floats else EQUALITY)

    def _operand(self, step: Step, mention: Mention, operands: _Operands, has_memory: bool) -> list[str | Hole]:
        role = mention.role
        if role.word == "label":
            return [Hole("targets", 0)] if step.kind == "branch" else [mention.text]
        if role.exactly:
            return [mention.text]
        if mention.memory:
            return self._address(step, mention, operands)
        if not self._is_variable(mention.place):
            name = mention.place or mention.text.replace(" ", "")
            operands.read(Const(Symbol(name) if mention.number is None else mention.number))
            return [mention.text]
        needed = step.needed.get(mention.place, 0) if role.writes else 0
        by_name = mention.place in self.machine.names and self.pinned and not role.fixed
        merges = role.writes and mention.place in step.merges
        fills_slot = needed <= role.bits or role.keeps_rest
        in_memory = role.memory and fills_slot and not (has_memory or role.fixed or step.makes_zero)
        its_class = self._class_at(step, role.register_class)
        fixed = mention.place if by_name else role.fixed
        constraint = Constraint(its_class, fixed, may_be_slot=in_memory and step.kind != "tail")
        hole = None
        if role.reads or merges:
            bits = max(needed, role.bits) if merges else min(role.bits, most_bits_read(step))
            is_optional = merges and step.keeps_unknown_rest and not role.reads
            is_optional |= step.kind == "move" and mention.place in step.optional
            hole = operands.read(mention.place, evolve(constraint, bits=bits, optional=is_optional), role.bits)
        if role.writes:
            bits = 0 if merges else self._bits_written(role)
            result = evolve(constraint, tied=hole.position if hole else None, early=role.early, bits=bits)
            hole = operands.write(mention.place, result, role.bits)
        assert hole
        return [hole]

    def _class_at(self, step: Step, usual: str) -> str:
        """The epilogue comes before a tail call, and takes the callee-saved registers away."""
        return (step.kind == "tail" and self.machine.tail_class) or usual

    def _address(self, step: Step, mention: Mention, operands: _Operands) -> list[str | Hole]:
        memory, machine = mention.memory, self.machine
        assert memory
        its_class = self._class_at(step, mention.role.address_class or machine.integers.name)

        def register(place: str) -> str | Hole:
            if not self._is_variable(place):
                operands.read(Const(Symbol(place)))
                return machine.spelled(place)
            by_name = place in machine.names and self.pinned
            return operands.read(place, Constraint(its_class, place if by_name else "", bits=memory.bits))

        shape = f"{memory.displacement}({'base' if memory.base else ''},{memory.scale})"
        cell = operands.read(Const(mention.cell or Symbol(shape)))
        base = [register(memory.base)] if memory.base else []
        index = [",", register(memory.index), f",{memory.scale}"] if memory.index else []
        if memory.scale == "1" and self._is_variable(memory.base) and self._is_variable(memory.index):
            operands.exchangeable = len(operands.args) - 2, len(operands.args) - 1
        if mention.cell:
            if index:
                operands.read(Const(Symbol(memory.scale)))
            return [cell._replace(inside=tuple(index))]
        return [str(memory.displacement), "(", *base, *index, ")"] if base or index else [mention.text]


def _switches(run: Run) -> bool:
    return bool(run.steps) and run.steps[-1].kind == "switch"


def _jumps(run: Run) -> bool:
    return bool(run.steps) and run.steps[-1].kind == "jump"


def _joined(step: Step, operands: list[list[str | Hole]]) -> tuple[str | Hole, ...]:
    parts: list[str | Hole] = [step.row.name]
    for position, (mention, operand) in enumerate(zip(step.mentions, operands)):
        parts += [", " if position else " ", mention.role.prefix, *operand]
    return tuple(parts)
