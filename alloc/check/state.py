"""Run a solution on symbols: what each place and each variable holds, in terms of what they held at the start."""

from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

from attrs import define, frozen

from alloc.model.code import ENTRY, Site, constant_value
from alloc.model.solution import Edit, Move, Recompute, Solution, Swap
from dataflow.cfg import FlowGraph
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.ir import UNDEF, Const, Instruction, Operand
from dataflow.ir.machine import Location, Machine, Register, Slot

HALF = 32  # a register extends a value of so many bits, with zeros or with its sign as the machine does
ALL_BITS = 1 << 10


class Scratch(Register):
    """Not of the machine: it stands in where foreign code needs no register, as for an immediate operand."""

    __slots__ = ()


@define(unsafe_hash=True)
class NarrowMove(Move):
    """Moves the low bits alone. A register extends 32 of them; after any other, the rest of the target is rubbish."""

    bits: int = HALF
    extends: bool = False
    is_own: bool = False  # it is part of one of the original's own instructions, and so is no added move


@frozen(eq=False)
class Constant:
    """There is one for each distinct constant."""

    value: Operand
    is_extended: bool = False

    @property
    def number(self) -> int | None:
        number = self.value.value if isinstance(self.value, Const) else None
        return number if isinstance(number, int) else None


@frozen(eq=False)
class Written:
    """What one run of an instruction left in a variable. With none, it is the rubbish in a clobbered register."""

    site: Site
    variable: int | None
    is_extended: bool = False


@frozen(eq=False)
class Part:
    """The low bits of a value. Above them is their extension, or else rubbish."""

    whole: Location | int | Constant | Written
    bits: int
    is_extended: bool
    by: Site | Move | None = None  # what cut it


# A location or a variable's number stands for what that held at the start.
Value: TypeAlias = Location | int | Constant | Written | Part


def whole_of(value: Value) -> Location | int | Constant | Written:
    return value.whole if isinstance(value, Part) else value


class Exit(NamedTuple):
    block: int


SolutionStep: TypeAlias = Edit | Site | Exit


class Stretches:
    """The straight runs of a solution. The first is the way in; then come the blocks, and the edges with edits."""

    def __init__(self, solution: Solution) -> None:
        code = solution.code
        self.steps: list[list[SolutionStep]] = [list(solution.on_edge.get((ENTRY, 0), ()))]
        self.block: list[int | None] = [None, *range(len(code.blocks))]
        for block, sites in enumerate(code.blocks):
            steps: list[SolutionStep] = []
            for site in sites:
                steps += (*solution.before.get(site.number, ()), site, *solution.after.get(site.number, ()))
            self.steps.append(steps if code.cfg.successors[block] else [*steps, Exit(block)])
        successors = [[1], *([target + 1 for target in targets] for targets in code.cfg.successors)]
        for source, targets in enumerate(code.cfg.successors):
            for position, target in enumerate(targets):
                if edits := solution.on_edge.get((source, target)):
                    successors[source + 1][position] = len(self.steps)
                    successors.append([target + 1])
                    self.steps.append(list(edits))
                    self.block.append(None)
        self.graph = FlowGraph(successors)


class Constants:
    def __init__(self, machine: Machine) -> None:
        self.undefined = Constant(UNDEF)
        self._known: dict[Hashable, Constant] = {UNDEF: self.undefined}
        self._sign_extends = isinstance(machine, AssemblyMachine) and machine.sign_extends

    def of(self, instruction: Instruction) -> Constant:
        value = constant_value(instruction)
        return self._known.setdefault(value, Constant(value, _bits_written(instruction, 0) == HALF))

    def narrowed(self, value: Value, bits: int, extends: bool, by: Site | Move | None = None) -> Value:
        """What a move of the low bits makes of a value."""
        if isinstance(value, Part) and value.bits < bits:
            return value
        whole = whole_of(value)
        if extends and isinstance(whole, Constant) and whole.number is not None:
            number = whole.number % 2**HALF
            is_negative = self._sign_extends and number >= 2 ** (HALF - 1)
            extended = Const(number - 2**HALF if is_negative else number)
            return self._known.setdefault(extended, Constant(extended))
        if whole is self.undefined or (extends and isinstance(whole, Constant | Written) and whole.is_extended):
            return whole
        return Part(whole, bits, extends, by)


def _bits_written(instruction: Instruction, position: int) -> int:
    """Of one result. It is 0 for all of them."""
    return instruction.signature.results[position].bits if instruction.signature else 0


class State:
    """An edit changes only places, and a copy of the original only variables. So neither needs a twin."""

    def __init__(self, solution: Solution, constants: Constants) -> None:
        self.solution, self.constants = solution, constants
        self.places: dict[Location, Value] = {}
        self.variables: dict[int, Value] = {}

    def in_place(self, place: Location) -> Value:
        return self.places.get(place, place)

    def in_variable(self, variable: int) -> Value:
        return self.variables.get(variable, variable)

    def run(self, step: SolutionStep) -> None:
        if isinstance(step, Site):
            self._run_site(step)
        elif type(step) is NarrowMove:
            self.places[step.target] = self.constants.narrowed(
                self.in_place(step.source), step.bits, step.extends, step
            )
        elif isinstance(step, Move):
            self.places[step.target] = self.in_place(step.source)
        elif isinstance(step, Recompute):
            self.places[step.target] = self.constants.of(step.constant)
        elif isinstance(step, Swap):
            first, second = self.in_place(step.first), self.in_place(step.second)
            self.places[step.first], self.places[step.second] = second, first

    def _run_site(self, site: Site) -> None:
        if site.is_copy:
            self.variables[site.results[0].variable] = self.in_variable(site.uses[0].variable)
            return
        if site.clobbers:
            self.places.update(dict.fromkeys(site.clobbers, Written(site, None)))
        if self.solution.homes and any(e.opcode.writes_memory for e in site.instruction.operations()):
            for variable, home in self.solution.homes.items():
                self.variables[variable] = self.places[home] = Written(site, variable)
        instruction, placement = site.instruction, self.solution.placements.get(site.number)
        if not placement and instruction.signature and instruction.signature.extends:
            source = self.in_variable(site.uses[0].variable)
            self.variables[site.results[0].variable] = self.constants.narrowed(source, HALF, True, site)
            return
        for position, result in enumerate(site.results):
            bits = _bits_written(instruction, position)
            value = self.constants.of(instruction) if site.is_constant else Written(site, result.variable, bits == HALF)
            self.variables[result.variable] = value
            if placement:
                place = placement.results[position]
                self.places[place] = Part(value, bits, False, site) if bits and isinstance(place, Slot) else value

    def arrive_extended(self, registers: Iterable[str]) -> None:
        """On entry these hold 32-bit values, so that to extend one again changes nothing."""
        for name in registers:
            self.places[Register(name)] = Part(Register(name), HALF, True)
            if (variable := self.solution.code.number.get(name)) is not None:
                self.variables[variable] = Part(variable, HALF, True)


def hidden_reads(solution: Solution, step: Site | Exit) -> Iterator[tuple[int, Location]]:
    """The variables that are read with no operand to name them, each with its place.

    A pointer may reach any variable in memory. A store counts as a read, since it may leave the variable as it is.
    """
    code = solution.code
    if isinstance(step, Exit):
        yield from zip([operand.variable for operand in code.leaving[step.block]], solution.leaving.get(step.block, ()))
        outliving = (code.number[name] for name in (*code.function.globals, *code.function.volatile))
        yield from ((variable, solution.homes[variable]) for variable in outliving if variable in solution.homes)
    elif solution.homes and any(e.opcode.reads_memory or e.opcode.writes_memory for e in step.instruction.operations()):
        yield from solution.homes.items()
