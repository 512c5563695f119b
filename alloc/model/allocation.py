"""What an allocator decides, and the finished allocation that users get."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from attrs import frozen

from alloc.graph.graph import Graph, lowest_free
from alloc.machine.machine import Cost, is_slot, plain
from alloc.model.problem import GraphProblem, Problem, ProgramProblem
from alloc.model.spill_everywhere import rewrite
from dataflow.display import Displayed
from dataflow.ir import Function


@frozen
class Event:
    """One step of an allocator.

    The kinds: `build` (its nodes are those spilled so far), `simplify`, `candidate`, `coalesce`,
    `constrained`, `freeze`, `select`, `expire`, `spill` and `restart`.
    """

    kind: str
    nodes: tuple[int, ...]
    reason: str
    color: int | None = None


@frozen
class Coloring:
    """The spilled variables, and a color for every node of the graph that remains."""

    spilled: frozenset[int]
    colors: Mapping[int, int]


@frozen(eq=False, repr=False)
class Allocation(Displayed):
    """`optimal` is true only if the cost meets a proved bound; a heuristic proves none."""

    problem: Problem
    coloring: Coloring
    method: str
    registers: int
    bound: Cost | None = None
    moves_optimal: bool | None = None  # whether the moves were proved fewest, if that was asked
    trace: Sequence[Event] = ()

    def __repr__(self) -> str:
        return f"<Allocation of {self.name} by {self.method}: cost {self.cost}, spilled {list(self.spilled)}>"

    @property
    def name(self) -> str:
        return self.problem.name

    @property
    def cost(self) -> int | float:
        return plain(self.exact_cost)

    @property
    def exact_cost(self) -> Cost:
        """With fractional weights, `cost` is rounded to a float and this is not."""
        return self.problem.cost(self.coloring.spilled)

    @property
    def lower_bound(self) -> int | float | None:
        return None if self.bound is None else plain(self.bound)

    @property
    def optimal(self) -> bool:
        return self.bound == self.exact_cost

    @property
    def spilled(self) -> tuple[str, ...]:
        return tuple(self.problem.names[variable] for variable in sorted(self.coloring.spilled))

    @cached_property
    def assignment(self) -> dict[str, str]:
        """Each variable's register or slot."""
        return {self.problem.names[variable]: self.locations[variable] for variable in self.problem.variables}

    @cached_property
    def locations(self) -> dict[int, str]:
        """By node, temporaries included. Spilled variables that do not interfere share a slot."""
        problem = self.problem
        slots = {variable: n for n, variable in enumerate(sorted(problem.in_memory))}
        if shared := sorted(self.coloring.spilled - problem.in_memory):
            neighbors, private = problem.graph().neighbors, set(slots.values())
            for variable in shared:
                slots[variable] = lowest_free({slots.get(other) for other in neighbors[variable]} | private)
        names = problem.register_names(self.registers)
        found = dict(problem.source.precolored) if isinstance(problem, GraphProblem) else {}
        found |= {node: names[color] for node, color in self.coloring.colors.items()}
        return found | {variable: f"s{slot}" for variable, slot in slots.items()}

    @cached_property
    def moves(self) -> tuple[tuple[str, str], ...]:
        """The copies that remain, because their two ends are not in one register."""
        problem, at = self.problem, self.locations
        if isinstance(problem, ProgramProblem):
            return tuple(
                (problem.names[site.dest], problem.names[site.source])
                for site in problem.code.all_sites
                if site.dest is not None and site.source is not None
                if at.get(site.stored, at[site.dest]) != at.get(site.first_temporary, at[site.source])
            )
        assert isinstance(problem, GraphProblem)
        pairs = problem.source.moves
        return tuple((problem.names[a], problem.names[b]) for a, b in pairs if at[a] != at[b] or is_slot(at[a]))

    @cached_property
    def function(self) -> Function | None:
        """The rewritten function; None for a bare graph."""
        return rewrite(self.problem, self.locations) if isinstance(self.problem, ProgramProblem) else None

    @property
    def graph(self) -> Graph:
        """The interference graph before any spill."""
        return self.problem.given_graph()
