"""A function as allocators and the checker see it: numbered variables, and operands that carry their constraints.

The interface is regalloc2's. An instruction reads its operands, loses its clobbers, and then writes its results.
A copy has no constraint: it only gives a value another name, and the moves that it needs are edits.
There is no liveness here, since the checker works that out for itself.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from alloc.model.convention import Convention
from dataflow import ir
from dataflow.cfg import Cfg
from dataflow.errors import UnsupportedError
from dataflow.ir import Function, Instruction
from dataflow.ir.constraints import Constraint
from dataflow.ir.machine import Machine, Register, RegisterClass, Slot
from dataflow.ir.operations import may_trap
from dataflow.text import unknown

ENTRY = -1  # the source of the edge by which the function is entered
_NO_CLOBBERS: frozenset[Register] = frozenset()


class Operand(NamedTuple):
    """One mention of a variable."""

    variable: int
    registers: tuple[Register, ...]  # those that will do, in the order of preference
    may_be_slot: bool = False
    fixed: Register | None = None  # then `registers` holds this alone
    tied: int | None = None  # of a result: which of the site's `uses` it overwrites, in the same location
    early: bool = False  # of a result: it shares a register with no operand, other than one that it is tied to
    late: bool = False  # of a use: it outlasts the clobbers, and shares a register with no result

    @property
    def takes_slot(self) -> bool:
        return self.may_be_slot and not self.fixed


class Site(NamedTuple):
    """An instruction. `uses` has an operand for each mention of a variable, left to right, so `x + x` has two."""

    number: int
    block: int
    instruction: Instruction
    uses: tuple[Operand, ...]
    results: tuple[Operand, ...]
    clobbers: frozenset[Register]
    most_slots: int | None  # how many operands may be slots at once; a tied pair counts as one
    wants_only_registers: bool = False  # any of its class for each operand; a short cut for the commonest case

    @property
    def is_copy(self) -> bool:
        return self.instruction.op == "id" and self.instruction.copied is not None

    @property
    def is_constant(self) -> bool:
        """Whether it gives the same value wherever it runs, so that the value can be recomputed and not stored."""
        return len(self.results) == 1 and not self.uses and not self.clobbers and is_constant(self.instruction)


def is_constant(instruction: Instruction) -> bool:
    if instruction.uses or len(instruction.results) != 1:
        return False
    return all(e.op in ("const", "addr") or (e.opcode.pure and not may_trap(e)) for e in instruction.operations())


def constant_value(instruction: Instruction) -> ir.Operand:
    """Two constants are the same if these are equal. The text of machine code names its result, so it is left out."""
    if instruction.op in ("const", "addr") and len(instruction.args) == 1:
        return instruction.args[0]
    tree = instruction.tree
    return ir.Expr(tree.op, tree.args, tree.callee) if instruction.signature else tree


class Code:
    """The function has no phis and no unreachable block. Blocks are numbered as in `cfg`."""

    def __init__(self, function: Function, machine: Machine) -> None:
        self.function, self.machine, self.cfg = function, machine, Cfg.of(function)
        mentioned = [name for block in function.blocks for i in block.instructions for name in i.uses + i.results]
        leaving = [name for block in function.blocks for name in block.live_out]
        self.variables = tuple(dict.fromkeys([*function.params, *mentioned, *leaving, *function.addressed]))
        self.number = {name: n for n, name in enumerate(self.variables)}
        self.in_memory = frozenset(self.number[name] for name in function.addressed)  # each has a slot for a home
        # By variable: the register that it is.
        self.precolored = {
            self.number[name]: register
            for name in function.precolored
            if name in self.number and (register := machine.register(name))
        }
        self._convention = Convention(function, machine)
        self.classes: list[RegisterClass] = (
            [machine.classes[0]] * len(self.variables)
            if machine.is_uniform and not machine.classes[0].types
            else list(map(self._convention.class_of, self.variables))
        )
        self._operands: dict[tuple[str, Constraint], Operand] = {}
        self._in_register = {name: Operand(n, self.classes[n].registers) for name, n in self.number.items()}
        self.sites: list[Site] = []
        self.blocks: list[list[Site]] = []
        for node, block in enumerate(self.cfg.blocks):
            first = len(self.sites)
            self.sites += [self._site(number, node, i) for number, i in enumerate(block.instructions, first)]
            self.blocks.append(self.sites[first:])
        # What `live-out:` reads on leaving each block. It costs nothing.
        self.leaving = [
            tuple(self._operand(name, self._convention.leaving(name)) for name in block.live_out)
            for block in self.cfg.blocks
        ]

    @property
    def is_machine_code(self) -> bool:
        return self._convention.is_machine_code

    def arrival(self, variable: int) -> Operand:
        """Where a parameter or an input may be on entry."""
        name = self.variables[variable]
        return self._operand(name, self._convention.arrival(name))

    def homes(self) -> dict[int, Slot]:
        """The slots of the variables that live in memory. They are numbered from 0, but a global is its own home."""
        shared = {self.number[name]: Slot(name) for name in self.function.globals}
        for name in shared.values():
            if self.machine.register(name) or re.fullmatch(r"(s|slot)[0-9]+", name):
                raise UnsupportedError(f"the global {name} has the name of a register or a slot", self.function.file)
        return {v: self.machine.slot(n) for n, v in enumerate(sorted(self.in_memory - shared.keys()))} | shared

    def edges(self) -> Iterator[tuple[int, int]]:
        yield ENTRY, 0
        yield from ((source, target) for source, targets in enumerate(self.cfg.successors) for target in targets)

    def fits_source(self, edge: tuple[int, int]) -> bool:
        """Whether edits on the edge can go at the end of its source."""
        if edge[0] == ENTRY:
            return False
        jump = self.cfg.blocks[edge[0]].terminator
        return len(self.cfg.successors[edge[0]]) == 1 and not (jump and (jump.uses or jump.results))

    def needs_block(self, edge: tuple[int, int]) -> bool:
        """Whether the edge is critical: edits on it fit neither in its source nor in its target."""
        ways_in = len(self.cfg.predecessors[edge[1]]) + (edge[1] == 0)
        return ways_in > 1 and not self.fits_source(edge)

    def needs_jump(self, edge: tuple[int, int]) -> bool:
        """Whether edits on the edge add a jump. They do not if their block can fall into the target, or if it
        takes over the jump that follows a branch in machine code."""
        source, target = edge
        if source == ENTRY or target == source + 1 or not self.needs_block(edge):
            return False
        branch = self.cfg.blocks[source].terminator
        is_second_way = branch is not None and branch.targets[1:] == (self.cfg.names[target],)
        return not (self.is_machine_code and is_second_way)

    def _site(self, number: int, block: int, instruction: Instruction) -> Site:
        if self._convention.wants_only_registers(instruction):
            uses = tuple([self._in_register[a] for a in instruction.args if isinstance(a, str)])
            results = tuple(map(self._in_register.__getitem__, instruction.results))
            return Site(number, block, instruction, uses, results, _NO_CLOBBERS, None, True)
        demands = self._convention.demands(instruction)
        uses = tuple([self._operand(name, constraint) for name, constraint in demands.uses])
        results = tuple([self._operand(name, constraint) for name, constraint in demands.results])
        return Site(number, block, instruction, uses, results, demands.clobbers, demands.most_slots)

    def _operand(self, name: str, constraint: Constraint) -> Operand:
        if (operand := self._operands.get((name, constraint))) is None:
            variable = self.number[name]
            registers = self._registers(variable, constraint)
            fixed = registers[0] if constraint.fixed else None
            operand = self._operands[name, constraint] = Operand(
                variable, registers, constraint.may_be_slot, fixed, constraint.tied, constraint.early, constraint.late
            )
        return operand

    def _registers(self, variable: int, constraint: Constraint) -> tuple[Register, ...]:
        machine = self.machine
        if constraint.fixed:
            if register := machine.register(constraint.fixed):
                return (register,)
            raise UnsupportedError(unknown("register", constraint.fixed, machine.registers), self.function.file)
        if not constraint.register_class:
            return self.classes[variable].registers
        if registers := machine.registers_in(constraint.register_class):
            return registers
        known = [*(each.name for each in machine.classes), *machine.subclasses]
        raise UnsupportedError(unknown("register class", constraint.register_class, known), self.function.file)
