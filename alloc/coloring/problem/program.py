"""A function as a problem. Its graph is built anew for each set of spills, with their spill code."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

from alloc.coloring.graph import Graph, induced
from alloc.coloring.interference import Interference
from alloc.coloring.intervals import Interval, temporary_intervals, variable_intervals
from alloc.coloring.palette import Palette
from alloc.coloring.pressure import Point, points_of
from alloc.coloring.problem.base import Problem
from alloc.coloring.spill_code import NodeNames, SpillCode
from alloc.coloring.spill_everywhere import spill_everywhere
from alloc.model.cost import SAVE_AND_RESTORE, CostModel, Weights, own_weights, prices_accesses, spill_costs
from alloc.model.errors import TooFewRegistersError
from alloc.model.solution import Solution
from alloc.model.units import Cost
from dataflow.cfg import loop_depths
from dataflow.ir.machine import Location, Machine, Slot
from dataflow.text import count


class ProgramProblem(Problem):
    restarts = True

    def __init__(
        self,
        spill_code: SpillCode,
        frequencies: Weights,
        cost_model: CostModel,
        machine: Machine | None,
        written_names: Iterable[str],
    ) -> None:
        """The user's own weights may go to any of the `written_names`, even one that is gone from the code."""
        self.spill_code, self.machine = spill_code, machine
        self.code = code = spill_code.code
        self.name, self.file, self.in_memory = code.function.name, code.function.file, code.in_memory
        self.names, self.variables = NodeNames(spill_code), range(len(code.variables))
        if prices_accesses(cost_model):
            self.weights = spill_costs(code, self.arriving, frequencies)
            price_of_saving = SAVE_AND_RESTORE * frequencies.entry
        else:
            own = own_weights(cost_model, (*code.variables, *written_names)) if isinstance(cost_model, Mapping) else {}
            self.weights = {variable: own.get(name, 1) for variable, name in enumerate(code.variables)}
            price_of_saving = 1
        self.fixed = {variable: code.machine.registers.index(at) for variable, at in code.precolored.items()}
        if self.fixed:  # a precolored variable cannot be spilled
            self.weights = {variable: w for variable, w in self.weights.items() if variable not in self.fixed}
        if machine and (not machine.is_uniform or any(site.instruction.signature for site in code.sites)):
            self._constrain(machine, price_of_saving)

    def _constrain(self, machine: Machine, price_of_saving: int) -> None:
        """On a real machine, a node may take only some of the colors, and a callee-saved one has a price."""
        code, palette, color = self.code, Palette(self.spill_code), machine.registers.index
        self.allowed = {node: colors for node, colors in palette.allowed.items() if node not in self.fixed}
        self.preferred = palette.preferred
        self.color_costs = {color(register): price_of_saving for register in machine.callee_saved}
        operands = [operand for site in code.sites for operand in (*site.uses, *site.results)]
        demanded = {operand.fixed for operand in (*map(code.arrival, self.arriving), *operands) if operand.fixed}
        self.always_used = frozenset([*map(color, demanded), *self.fixed.values()])

    @property
    def arriving(self) -> list[int]:
        return self.spill_code.live.arriving

    @property
    def widest_line(self) -> int:
        widest = max(self.spill_code.accesses, key=lambda access: len(access.loads), default=None)
        return widest.line if widest else 0

    def register_names(self, registers: int) -> list[str]:
        return list(self.code.machine.registers[:registers])

    @cached_property
    def unspilled(self) -> Graph:
        """The graph before any spill that an allocator chooses."""
        return self._graph(self.in_memory, self.in_memory)

    def _graph(self, absent: Collection[int], carried: Collection[int]) -> Graph:
        built = Interference(self.spill_code, absent, carried)
        neighbors, moves, allowed = built.neighbors, built.moves, {}
        if self.allowed:
            classes = {node: self.code.classes[self.spill_code.owners[node]] for node in neighbors}
            if len(set(classes.values())) > 1:  # nodes of two classes never compete
                neighbors = {v: {u for u in near if classes[u] is classes[v]} for v, near in neighbors.items()}
            allowed = {node: self._register_sets[self.allowed[node]] for node in neighbors if node not in self.fixed}
        precolored = {variable: str(register) for variable, register in self.code.precolored.items()}
        return Graph(
            self.names, neighbors, self.weights, moves, precolored, name=self.name, file=self.file, allowed=allowed
        )

    @cached_property
    def _register_sets(self) -> dict[frozenset[int], frozenset[str]]:
        registers = self.code.machine.registers
        return {colors: frozenset(str(registers[c]) for c in colors) for colors in set(self.allowed.values())}

    def graph(self, spilled: Collection[int] = ()) -> Graph:
        gone = self.in_memory.union(spilled)
        return self.unspilled if gone == self.in_memory else self._graph(gone, gone)

    def whole_graph(self, spillable: Collection[int]) -> Graph:
        return self._graph(self.in_memory, self.in_memory.union(spillable))

    @cached_property
    def _variable_intervals(self) -> list[Interval]:
        return variable_intervals(self.spill_code)

    @cached_property
    def _temporary_intervals(self) -> list[Interval]:
        return temporary_intervals(self.spill_code, self.variables)

    def intervals(self, spilled: Collection[int]) -> list[Interval]:
        kept = [interval for interval in self._variable_intervals if interval.node not in spilled]
        if not spilled:
            return kept
        owners = self.spill_code.owners
        return kept + [interval for interval in self._temporary_intervals if owners[interval.node] in spilled]

    def points(self, above: int = -1) -> Iterable[Point]:
        return points_of(self.spill_code, above)

    def owner(self, node: int) -> int | None:
        return self.spill_code.owners[node] if node >= len(self.variables) else None

    def line_of(self, node: int) -> int:
        return self.spill_code.temporaries[node].site.instruction.line if node >= len(self.variables) else 0

    def require(self, registers: int) -> None:
        for access in (access for access in self.spill_code.accesses if len(access.loads) > registers):
            apart: list[int] = []  # operands that are copies of each other might share a register
            for v in access.loads:
                if v in self.in_memory or all(u in self.in_memory or u in self.unspilled.neighbors[v] for u in apart):
                    apart.append(v)
            if len(apart) > registers:
                names = ", ".join(self.names[v] for v in apart)
                message = f"`{access.site.instruction}` needs {count(len(apart), 'register')} at once, for {names}"
                raise TooFewRegistersError(f"{message}; K is {registers}", self.file, access.line)

    @cached_property
    def _accesses(self) -> dict[int, int]:
        return spill_costs(self.code, self.arriving, Weights.of(self.name, self.code.cfg, "accesses"))

    @cached_property
    def _depths(self) -> Counter[int]:
        deepest: Counter[int] = Counter()
        for accesses, depth in zip(self.spill_code.blocks, loop_depths(self.code.cfg)):
            for variable in (variable for access in accesses for variable in (*access.reads, *access.writes)):
                deepest[variable] = max(deepest[variable], depth)
        return deepest

    def accesses(self, variable: int) -> Cost:
        return self._accesses[variable]

    def loop_depth(self, variable: int) -> int:
        return self._depths[variable]

    def solution(self, locations: Mapping[int, Location]) -> Solution:
        return spill_everywhere(self.spill_code, locations)

    def _homes(self) -> dict[int, Slot]:
        return self.code.homes()

    def _slot_rivals(self, spilled: Sequence[int]) -> dict[int, set[int]]:
        """Two operands of one instruction keep apart too, so that each is one access, as its spill cost says."""
        if not spilled:
            return {}
        if "unspilled" in vars(self) and not self.allowed:  # the allocator has built the graph already
            rivals = induced(self.unspilled.neighbors, spilled)
        else:
            rivals = Interference(self.spill_code, set(self.variables).difference(spilled), carried=()).neighbors
        for access in self.spill_code.accesses:
            for variable in access.reads:
                if variable in rivals:
                    rivals[variable].update(access.reads)
        return rivals
