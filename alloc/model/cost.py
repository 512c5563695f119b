"""The one cost: what an allocation adds to the code, weighted by how often it runs. See docs/machine-model.md.

It counts either the accesses, which are the reads and writes of slots, or every added instruction.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

from attrs import field, frozen

from alloc.model.code import ENTRY, Code, constant_value
from alloc.model.frequency import edge_frequencies
from alloc.model.lengths import constant_length, swap_length
from alloc.model.solution import Edge, Edit, Move, Recompute, Solution, Swap
from alloc.model.units import Cost
from dataflow import limits
from dataflow.cfg import Cfg, LoopForest
from dataflow.errors import InputError
from dataflow.ir import Function, Program
from dataflow.ir.machine import Register, Slot
from dataflow.passes.unssa import from_ssa
from dataflow.text import unknown

SAVE_AND_RESTORE = 2  # the accesses that a callee-saved register takes
ACCESSES, INSTRUCTIONS = COUNTS = ("accesses", "instructions")


@frozen(eq=False, repr=False)
class Profile:
    """How often each block and edge ran, by function, with phis lowered to copies. It serves as a cost model."""

    blocks: Mapping[tuple[str, str], int]  # by function and block
    edges: Mapping[tuple[str, str, str], int]  # by function, source and target
    arguments: tuple[object, ...] = ()
    input: tuple[object, ...] = ()

    @classmethod
    def of(cls, program: Program, arguments: Sequence[object] = (), input: Iterable[object] = ()) -> "Profile":
        """Run the program once."""
        from dataflow.passes.execute import execute

        arguments, input = tuple(arguments or program.arguments), tuple(input)
        run = execute(program.replacing(map(from_ssa, program)), arguments, input=input, write=lambda _: None)
        return cls(run.blocks, run.edges, arguments, input)


@frozen
class CountingInstructions:
    """A cost model that counts every added instruction, with the weights of another."""

    weights: str | Profile


Weighing: TypeAlias = str | Profile | Mapping[str, int | float | Fraction]  # a mapping gives each variable's weight
CostModel: TypeAlias = Weighing | CountingInstructions


def counting(model: CostModel, count: str) -> CostModel:
    """The model with the same weights that counts `accesses`, or `instructions`."""
    if count not in COUNTS:
        raise InputError(unknown("count", count, COUNTS))
    weights = weighing(model)
    if count == ACCESSES:
        return weights
    if isinstance(weights, Mapping) or weights == "variables":
        message = f"the cost {model_name(model)} prices whole variables"
        raise InputError(f"{message}; to count instructions, use loops, frequency, accesses or profile")
    return CountingInstructions(weights)


def count_of(model: CostModel) -> str:
    return INSTRUCTIONS if isinstance(model, CountingInstructions) else ACCESSES


def weighing(model: CostModel) -> Weighing:
    return model.weights if isinstance(model, CountingInstructions) else model


def default_model(subject: object) -> str:
    """MIR states the probability of each branch, which is a better guide than the depth of loops."""
    return "frequency" if isinstance(subject, Function) and subject.traits.target else "loops"


def model_name(model: CostModel) -> str:
    weights = weighing(model)
    return weights if isinstance(weights, str) else "profile" if isinstance(weights, Profile) else "weights"


def prices_accesses(model: CostModel) -> bool:
    """Whether it can price any solution, and not just a set of spilled variables."""
    return model_name(model) in ("loops", "frequency", "accesses", "profile")


def own_weights(given: Mapping[str, int | float | Fraction], names: Iterable[str]) -> dict[str, Cost]:
    """The user's weights, checked and made exact."""
    known, weights = dict.fromkeys(names), {}
    for key, weight in given.items():
        if (name := str(key)) not in known:
            raise InputError(unknown("variable", name, known))
        if isinstance(weight, bool) or not isinstance(weight, Real) or not 0 <= weight <= limits.WEIGHT:
            raise InputError(f"the weight of {name} must be a number from 0, not {weight!r}")
        weights[name] = Fraction(str(weight))
    return {name: int(weight) if weight.denominator == 1 else weight for name, weight in weights.items()}


@frozen
class Weights:
    """How often each block and edge runs, that from `ENTRY` included; and what the cost counts."""

    blocks: Sequence[int]
    edges: Mapping[Edge, int]
    count: str = ACCESSES

    @classmethod
    def of(cls, name: str, cfg: Cfg, model: CostModel) -> "Weights":
        """For the function of this name. An edge weighs what a block placed on it would."""
        count, model = count_of(model), weighing(model)
        edges = [(source, target) for source, targets in enumerate(cfg.successors) for target in targets]
        if isinstance(model, Profile):
            blocks = [model.blocks.get((name, block), 0) for block in cfg.names]
            taken = {(s, t): model.edges.get((name, cfg.names[s], cfg.names[t]), 0) for s, t in edges}
            return cls(blocks, taken | {(ENTRY, 0): blocks[0] - sum(taken[s, 0] for s in cfg.predecessors[0])}, count)
        if model not in ("loops", "frequency"):
            return cls([1] * len(cfg), dict.fromkeys([(ENTRY, 0), *edges], 1), count)
        loops = LoopForest(cfg)
        depths = [loops.depth(node) for node in range(len(cfg))]
        limits.enforce(max(depths), limits.LOOP_DEPTH, f"nested loops for --cost {model}")
        if model == "frequency":
            taken, blocks = edge_frequencies(cfg), [0] * len(cfg)
            for (_, target), runs in taken.items():
                blocks[target] += runs
            return cls(blocks, taken, count)
        on_edges = {(s, t): 10 ** loops.edge_depth(s, t) for s, t in edges}
        return cls([10**depth for depth in depths], on_edges | {(ENTRY, 0): 1}, count)

    @property
    def entry(self) -> int:
        return self.edges[ENTRY, 0]

    def at(self, where: int | Edge) -> int:
        return self.blocks[where] if isinstance(where, int) else self.edges[where]


class Charge(NamedTuple):
    """One thing that an allocation adds to the code. A callee-saved register is `saved`."""

    kind: str  # a key of `_ADDED_AS`
    where: int | Edge
    instructions: int = 1

    @property
    def accesses(self) -> int:
        return self.instructions if self.kind in ("loads", "stores", "saved") else 0


KINDS = ("loads", "stores", "copies", "recomputed", "saved")  # reports say how many of these stand in the code
ADDED_KINDS = ("loads", "stores", "moves", "constants", "jumps", "saved")
_ADDED_AS = {kind: kind for kind in ADDED_KINDS} | {"copies": "moves", "recomputed": "constants"}
SAVED = Charge("saved", (ENTRY, 0), SAVE_AND_RESTORE)


def charges(solution: Solution) -> Iterator[Charge]:
    """A slot that one instruction reads twice counts once. A value that arrives in a slot was stored there,
    unless it is a global. A constant that only runs later than in the original is not yet *re*computed."""
    code = solution.code
    passed = {at for variable, at in solution.arrivals.items() if code.variables[variable] not in code.function.globals}
    yield from (Charge("stores", (ENTRY, 0)) for place in passed if isinstance(place, Slot))
    yield from (SAVED for _ in saved_registers(solution))
    for number, placement in solution.placements.items():
        site = code.sites[number]
        for kind, places in ("loads", placement.uses), ("stores", placement.results):
            if Slot in map(type, places):
                yield from (Charge(kind, site.block) for place in set(places) if isinstance(place, Slot))
        if placement.results and site.is_constant:
            yield Charge("constants", site.block, constant_length(code, site.instruction))
    unplaced = (site for site in code.sites if site.number not in solution.placements and site.is_constant)
    delayed = Counter(constant_value(site.instruction) for site in unplaced)
    for where, edits in solution.edits():
        for edit in edits:
            yield from _charges_of(edit, where, delayed, code)
    yield from (Charge("jumps", edge) for edge, edits in solution.on_edge.items() if edits and code.needs_jump(edge))


def _charges_of(edit: Edit, where: int | Edge, delayed: Counter[Any], code: Code) -> Iterator[Charge]:
    match edit:
        case Recompute(constant):
            value = constant_value(constant)
            yield Charge("constants" if delayed[value] > 0 else "recomputed", where, constant_length(code, constant))
            delayed[value] -= 1
        case Swap(first):
            yield Charge("copies", where, swap_length(code.machine, first))
        case Move(Register(), Register()):
            yield Charge("copies", where)
        case Move(source, target):
            if isinstance(source, Slot):
                yield Charge("loads", where)
            if isinstance(target, Slot):
                yield Charge("stores", where)


def saved_registers(solution: Solution) -> list[Register]:
    machine = solution.code.machine
    used = solution.written() & machine.callee_saved if machine.callee_saved else set()
    return [register for register in machine.registers if register in used]


@frozen
class Tally:
    """The weighted cost, how many of each kind of charge stand in the code, and the weighted instructions."""

    cost: int
    loads: int = 0
    stores: int = 0
    copies: int = 0
    recomputed: int = 0
    saved: int = 0
    added_by_kind: Mapping[str, int] = field(factory=dict, eq=False)  # its keys are the `ADDED_KINDS`

    @classmethod
    def of(cls, charged: Iterable[Charge], weights: Weights) -> "Tally":
        standing, added, accesses = dict.fromkeys(KINDS, 0), dict.fromkeys(ADDED_KINDS, 0), 0
        for charge, times in Counter(charged).items():
            runs = times * weights.at(charge.where)
            added[_ADDED_AS[charge.kind]] += runs * charge.instructions
            accesses += runs * charge.accesses
            if charge.kind in standing:
                standing[charge.kind] += times
        cost = sum(added.values()) if weights.count == INSTRUCTIONS else accesses
        return cls(cost, **standing, added_by_kind=added)

    @property
    def added(self) -> int:
        """The cost in instructions, whatever `cost` counts."""
        return sum(self.added_by_kind.values())

    @property
    def counts(self) -> dict[str, int]:
        return {kind: getattr(self, kind) for kind in KINDS}


def spill_costs(code: Code, arriving: Iterable[int], weights: Weights) -> dict[int, int]:
    """What `charges` comes to for each variable, if it lives in a slot everywhere."""
    costs = dict.fromkeys(range(len(code.variables)), 0)
    for variable in arriving:
        if code.variables[variable] not in code.function.globals:
            costs[variable] += weights.entry
    for sites, weight in zip(code.blocks, weights.blocks):
        for site in sites:
            for variable in {use.variable for use in site.uses}:
                costs[variable] += weight
            for result in site.results:
                costs[result.variable] += weight
    return costs
