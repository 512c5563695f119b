"""What a machine demands of each instruction of a function.

Machine code states its own constraints. Any other code gets them from the calling convention.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

from attrs import evolve

from dataflow.errors import UnsupportedError
from dataflow.ir import Const, Expr, Function, Instruction, Operand
from dataflow.ir.constraints import Constraint, Signature
from dataflow.ir.machine import Machine, Register, RegisterClass

TAKE_SLOTS = ("call", "print", "param")  # the opcodes whose operands need no register
IN_REGISTER = Constraint()
ANYWHERE = Constraint(may_be_slot=True)
_NONE: frozenset[Register] = frozenset()


class Demands(NamedTuple):
    """A constraint for each mention of a variable. A result is `tied` to a position in `uses`."""

    uses: list[tuple[str, Constraint]]
    results: list[tuple[str, Constraint]]
    clobbers: frozenset[Register] = _NONE
    most_slots: int | None = None


class Convention:
    def __init__(self, function: Function, machine: Machine) -> None:
        self.function, self.machine = function, machine
        self.is_machine_code = any(map(attrgetter("signature"), function.instructions()))
        self._precolored = {name: Constraint(fixed=name) for name in function.precolored}
        self._class_by_type: dict[str | None, RegisterClass] = {}
        self._stated = dict(self._stated_classes()) if self.is_machine_code else {}
        passed = () if machine.is_uniform else self._passed(function.params, "arguments")
        self._parameters = dict(zip(function.params, passed))

    def class_of(self, name: str) -> RegisterClass:
        """In machine code, a variable with the name of a register is of that register's class."""
        if (self.is_machine_code or name in self._precolored) and (register := self.machine.register(name)):
            return self.machine.class_of[register]
        return self._stated.get(name) or self._class_for(self.function.types.get(name))

    def arrival(self, name: str) -> Constraint:
        if self.is_machine_code:
            return Constraint(fixed=name) if self.machine.register(name) else ANYWHERE
        return self._parameters.get(name) or self.leaving(name)

    def leaving(self, name: str) -> Constraint:
        """`live-out:` takes a variable from wherever it is, unless it is precolored."""
        return self._precolored.get(name, ANYWHERE)

    def wants_only_registers(self, instruction: Instruction) -> bool:
        """Whether its operands are not nested, and `demands` is a register for each, any at all. Most are so."""
        is_plain = not instruction.signature and Expr not in map(type, instruction.args)
        if instruction.op in TAKE_SLOTS or not is_plain:
            return False
        if self._precolored and not self._precolored.keys().isdisjoint((*instruction.uses, *instruction.results)):
            return False
        return self.machine.is_uniform or not (instruction.op == "ret" or instruction.opcode.calls)

    def demands(self, instruction: Instruction) -> Demands:
        if instruction.signature and instruction.copied is None:
            return self._of_signature(instruction, instruction.signature)
        uses = list(_mentions(instruction.op, instruction.args))
        results = [(name, IN_REGISTER) for name in instruction.results]
        if self._precolored and instruction.copied is None:
            uses, results = ([(name, self._precolored.get(name, c)) for name, c in each] for each in (uses, results))
        if self.machine.is_uniform:
            return Demands(uses, results)
        if instruction.op in ("call", "ret") and not any(isinstance(a, Expr) for a in instruction.args):
            values = instruction.tree.arguments if instruction.op == "call" else instruction.args
            passed = list(self._passed(values, "arguments" if instruction.op == "call" else "results"))
            passed[:0] = [None] * (len(instruction.args) - len(values))  # the target of a call through a variable
            mentioned = [fixed for a, fixed in zip(instruction.args, passed) if isinstance(a, str)]
            uses = [(name, fixed or constraint) for (name, constraint), fixed in zip(uses, mentioned)]
        if instruction.op == "call":
            returned = self._passed(instruction.results, "results")
            results = [(name, fixed or constraint) for (name, constraint), fixed in zip(results, returned)]
        calls = any(e.opcode.calls for e in instruction.operations())
        return Demands(uses, results, self.machine.caller_saved if calls else _NONE)

    def _of_signature(self, instruction: Instruction, signature: Signature) -> Demands:
        positions = [n for n, a in enumerate(instruction.args) if isinstance(a, str)]
        uses = [(str(instruction.args[n]), signature.args[n]) for n in positions]
        results = []
        for name, constraint in zip(instruction.results, signature.results, strict=True):
            if constraint.tied is not None:
                if instruction.args[constraint.tied] != name:
                    message = f"in `{instruction}`, {name} is tied to another variable; copy that into {name} first"
                    raise UnsupportedError(message, self.function.file, instruction.line)
                constraint = evolve(constraint, tied=positions.index(constraint.tied))
            results.append((name, constraint))
        clobbers = frozenset(filter(None, map(self.machine.register, signature.clobbers)))
        return Demands(uses, results, clobbers, signature.most_slots)

    def _passed(self, operands: Iterable[Operand], role: str) -> Iterator[Constraint | None]:
        """The nth value of a class goes in that class's nth register for the role. Further ones go anywhere."""
        passed: Counter[str] = Counter()
        for operand in operands:
            if isinstance(operand, str):
                its_class = self.class_of(operand)
            else:
                is_float = isinstance(operand, Const) and isinstance(operand.value, float)
                its_class = self._class_for("float" if is_float else None)
            registers = its_class.arguments if role == "arguments" else its_class.results
            position = passed[its_class.name]
            passed[its_class.name] += 1
            yield Constraint(fixed=registers[position]) if position < len(registers) else None

    def _class_for(self, type: str | None) -> RegisterClass:
        if type not in self._class_by_type:
            if (found := self.machine.class_for(type)) is None:
                message = f"{self.machine.name} has no registers for {f'the type {type}' if type else 'untyped values'}"
                raise UnsupportedError(f"{message}; a class with no `types` takes all others", self.function.file)
            self._class_by_type[type] = found
        return self._class_by_type[type]

    def _stated_classes(self) -> Iterator[tuple[str, RegisterClass]]:
        """The classes that constraints give to variables."""
        for i in self.function.instructions():
            if i.signature:
                for name, constraint in (*zip(i.args, i.signature.args), *zip(i.results, i.signature.results)):
                    fixed = self.machine.register(constraint.fixed)
                    registers = (fixed,) if fixed else self.machine.registers_in(constraint.register_class)
                    if registers and isinstance(name, str):
                        yield name, self.machine.class_of[registers[0]]


def register_operands(instruction: Instruction) -> tuple[str, ...]:
    """The variables that it must read from registers: all but the operands of calls and prints."""
    if instruction.op not in TAKE_SLOTS and not any(isinstance(a, Expr) for a in instruction.args):
        return instruction.uses
    needed = {a for e in instruction.operations() if e.op not in TAKE_SLOTS for a in e.args if isinstance(a, str)}
    return tuple(name for name in instruction.uses if name in needed)


def _mentions(op: str, args: tuple[Operand, ...]) -> Iterator[tuple[str, Constraint]]:
    """Calls and prints take their operands from anywhere; all else needs registers."""
    for a in args:
        if isinstance(a, str):
            yield a, ANYWHERE if op in TAKE_SLOTS else IN_REGISTER
        elif isinstance(a, Expr):
            yield from _mentions(a.op, a.args)
