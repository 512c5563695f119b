"""What every allocator, oracle and checker is asked about: a function or a graph, its registers, and its cost."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TypeAlias

from attrs import evolve, frozen

from alloc.coloring.graph import Graph
from alloc.coloring.problem import GraphProblem, Problem, ProgramProblem
from alloc.coloring.spill_code import SpillCode
from alloc.model import precolored
from alloc.model.code import Code
from alloc.model.cost import (
    ACCESSES,
    INSTRUCTIONS,
    CostModel,
    Profile,
    Weights,
    count_of,
    counting,
    default_model,
    model_name,
    prices_accesses,
    weighing,
)
from alloc.model.fitted_machine import for_a_leaf, machine_for
from alloc.model.liveness import Liveness
from alloc.model.machine_spec import as_machine
from alloc.model.units import COST_MODELS
from dataflow import limits
from dataflow.errors import InputError, UnsupportedError
from dataflow.formats.assembly.machine import AssemblyMachine, freeing
from dataflow.ir import Function
from dataflow.ir.machine import Machine, check_register_count
from dataflow.passes.unssa import from_ssa
from dataflow.text import PathLike, unknown

Subject: TypeAlias = Function | Graph


@frozen(eq=False, repr=False)
class Task:
    """Everything past the fields is worked out on first use, so a new task is cheap to send to another process."""

    subject: Subject
    registers: int
    machine: Machine | None = None  # with none, the registers are interchangeable
    cost: CostModel = "loops"

    def __attrs_post_init__(self) -> None:
        weights = weighing(self.cost)
        if weights == "profile":
            raise InputError("a profile comes from a run: pass `cost=alloc.Profile.of(program, arguments)`")
        if not isinstance(weights, Profile | Mapping) and weights not in COST_MODELS:
            raise InputError(unknown("cost model", weights, COST_MODELS))
        if isinstance(weights, Profile) and not self.has_code:
            raise UnsupportedError("a graph cannot be run, so it has no profile", self.file)
        if self.counts_instructions:
            self.source("instructions to count")

    @classmethod
    def of(
        cls,
        subject: Subject,
        registers: int | None = None,
        machine: Machine | PathLike | None = None,
        cost: CostModel | None = None,
        count: str = ACCESSES,
    ) -> "Task":
        """A graph's file may say how many registers there are, and MIR names its own machine."""
        model = default_model(subject) if cost is None else cost
        return cls(
            subject, *target_of(subject, registers, machine), model if count == ACCESSES else counting(model, count)
        )

    @classmethod
    def unlimited(cls, subject: Subject, cost: CostModel = "loops", machine: Machine | None = None) -> "Task":
        """For the questions that have no K, such as the interference graph and the fewest registers."""
        if machine:
            return cls.of(subject, None, machine, cost)
        if isinstance(subject, Function) and subject.traits.target:
            message = "this question is for interchangeable registers, and MIR names its own machine"
            raise UnsupportedError(message, subject.file)
        return cls(subject, limits.REGISTERS, None, cost)

    @property
    def name(self) -> str:
        return self.subject.name

    @property
    def file(self) -> str:
        return self.subject.file

    @property
    def has_code(self) -> bool:
        return isinstance(self.subject, Function)

    @property
    def cost_model(self) -> str:
        """The name of the cost. The nodes of a graph have weights of their own."""
        return model_name(self.cost) if self.has_code or self.cost == "variables" else "weights"

    @property
    def count(self) -> str:
        """What the cost counts: accesses, or instructions."""
        return count_of(self.cost)

    @property
    def counts_instructions(self) -> bool:
        return self.count == INSTRUCTIONS

    @property
    def can_split(self) -> bool:
        """Whether any allocation can be priced, and not only one that spills whole variables."""
        return self.has_code and prices_accesses(self.cost)

    @property
    def length(self) -> int:
        """The number of instructions."""
        return len(self.code.sites) if self.has_code else 0

    def source(self, needed_for: str = "instructions") -> Function:
        """The function as it was written. A graph is refused for lack of what it is needed for."""
        if not isinstance(self.subject, Function):
            raise UnsupportedError(f"a bare graph has no code, and so no {needed_for}", self.file)
        return self.subject

    def require_splitting(self) -> None:
        self.source("live ranges to split")
        if not self.can_split:
            advice = "to split them, use loops, frequency, accesses or profile"
            raise UnsupportedError(f"the cost {self.cost_model} prices whole variables; {advice}", self.file)

    @cached_property
    def function(self) -> Function:
        """The function with its phis lowered to copies, and with no unreachable block."""
        return from_ssa(self.source())

    @cached_property
    def code(self) -> Code:
        machine = self.machine or precolored.uniform_machine(self.function, self.registers)
        precolored.check_names(self.function, machine)
        return Code(self.function, machine)

    @cached_property
    def live(self) -> Liveness:
        live = Liveness(self.code)
        if self.code.precolored:
            precolored.check_lives(self.code, live)
        return live

    @cached_property
    def weights(self) -> Weights:
        return Weights.of(self.name, self.code.cfg, self.cost)

    @property
    def inputs(self) -> list[str]:
        """The variables that are live on entry, and are no parameters."""
        return [self.code.variables[variable] for variable in self.live.arriving[len(self.function.params) :]]

    @cached_property
    def spill_code(self) -> SpillCode:
        return SpillCode(self.code, self.live)

    @cached_property
    def problem(self) -> Problem:
        """The task as a graph to color. It is only for the methods that color, and for the pictures of them."""
        if isinstance(self.subject, Graph):
            return GraphProblem(self.subject, self.cost, self.machine)
        return ProgramProblem(self.spill_code, self.weights, self.cost, self.machine, self.subject.variables)

    def require_room(self) -> None:
        """Raise if it is plain that the registers are too few, whichever whole variables are spilled."""
        self.problem.require(self.registers)

    def graph(self) -> Graph:
        """The interference graph before any spill, with the spill costs as weights."""
        return evolve(self.problem.given_graph(), weights=self.problem.weights)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What a report should say of how the input was taken."""
        return self.subject.notes if isinstance(self.subject, Graph) else tuple(self._notes_on(self.subject))

    def _notes_on(self, source: Function) -> Iterator[str]:
        function = self.function
        if dead := [name for name in source.successors if name not in function.successors]:
            yield f"Unreachable, and dropped: {', '.join(dead)}."
        if source.has_phis:
            yield "Phis were lowered to copies first."
        if function.addressed:
            why = "their address is taken" if function.addressed == function.address_taken else "others can reach them"
            yield f"Always in memory, as {why}: {', '.join(function.addressed)}."
        if source.traits.opaque and not self.code.is_machine_code:
            yield "LLVM's values are allocated on the abstract machine; this says nothing of LLVM's own back end."
        yield from precolored.lookalike_warnings(self.code, self.live, is_named=self.machine is not None)


def target_of(subject: object, registers: int | None, machine: Machine | PathLike | None) -> tuple[int, Machine | None]:
    """The number of registers, and the machine if there is one."""
    machine = as_machine(machine)
    if isinstance(subject, Function) and subject.traits.target:
        machine = machine_for(subject.traits.target, machine)
        if registers not in (None, len(machine.registers)):
            raise InputError("MIR names its own machine, so leave out -k", subject.file)
    if machine:
        if registers not in (None, len(machine.registers)):
            raise InputError("give a machine or a number of registers, but not both")
        if isinstance(subject, Function) and subject.traits.frame and isinstance(machine, AssemblyMachine):
            machine = freeing(machine, subject.traits.freed) if subject.traits.freed else machine
            machine = machine if any(i.op == "call" for i in subject.instructions()) else for_a_leaf(machine)
        if isinstance(subject, Function) and subject.precolored:
            machine = precolored.fitted_machine(subject, machine)
        return len(machine.registers), machine
    if registers is None and isinstance(subject, Graph):
        registers = subject.registers
    if registers is None:
        raise InputError("say how many registers there are, with -k (in Python, `registers`), or name a --machine")
    check_register_count(registers)
    return registers, None
