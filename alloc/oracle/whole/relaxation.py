"""The relaxation: at most K nodes of each clique are active, as rows of an integer program.

Column v is 1 if variable v is spilled. Every row holds for every valid allocation, so the
program's minimum is a lower bound on the cost.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice

from attrs import define, field

from alloc.model.problem import Problem, ProgramProblem
from alloc.oracle.clock import Deadline
from alloc.oracle.whole.cliques import cliques_above, maximal_cliques
from alloc.oracle.whole.colorability import Obstacle
from dataflow.bits import mask, members, without

_FIRST_CLIQUES = 3000  # any more are added when a solution violates them
_CLIQUES_AMONG_COPIES = 64
_COMPARE_ALL_BELOW = 400

Row = tuple[dict[int, int], int]  # the sum of coefficient times column is at least the demand


@define
class Relaxation:
    """Columns from `first_extra` on are helpers that cost nothing."""

    first_extra: int
    covers: dict[int, int] = field(factory=dict)  # the columns in this mask add up to at least this
    rows: list[Row] = field(factory=list)
    extra_limits: list[int] = field(factory=list)

    def limit(self, column: int) -> int:
        return 1 if column < self.first_extra else self.extra_limits[column - self.first_extra]

    def most(self, columns: int) -> int:
        """The largest sum that the columns in a mask can reach."""
        extras = columns >> self.first_extra
        return columns.bit_count() + (sum(self.extra_limits[n] - 1 for n in members(extras)) if extras else 0)

    def cover(self, columns: int, demand: int) -> None:
        if demand > self.covers.get(columns, 0):
            self.covers[columns] = demand

    def forbid(self, problem: Problem, obstacle: Obstacle) -> None:
        """A variable is active unless it is spilled, a temporary only if its variable is."""
        coefficients: dict[int, int] = {}
        demand = len(obstacle.nodes) - obstacle.room
        for node in obstacle.nodes:
            if node in problem.weights:
                coefficients[node] = coefficients.get(node, 0) + 1
            elif (owner := problem.owner(node)) is not None and owner not in problem.in_memory:
                coefficients[owner] = coefficients.get(owner, 0) - 1
                demand -= 1
        if all(c == 1 for c in coefficients.values()):
            self.cover(mask(coefficients), demand)
        else:
            self.rows.append(({column: c for column, c in coefficients.items() if c}, demand))

    def drop_dominated(self, deadline: Deadline) -> None:
        """One cover implies another if it demands enough even with its other columns at their most."""

        def implies(strong: tuple[int, int], weak: tuple[int, int]) -> bool:
            return strong[1] >= weak[1] and strong[1] - self.most(strong[0] & ~weak[0]) >= weak[1]

        kept: list[tuple[int, int]] = []
        for cover in deadline.watching(self.covers.items()):  # neighbors in the text are the likeliest
            if not any(implies(other, cover) for other in kept[-4:]):
                kept[-4:] = [*(other for other in kept[-4:] if not implies(cover, other)), cover]
        if len(kept) < _COMPARE_ALL_BELOW:
            strongest_first, kept = sorted(kept, key=lambda c: (-c[1], c[0].bit_count())), []
            for cover in strongest_first:
                if not any(implies(other, cover) for other in kept):
                    kept.append(cover)
        self.covers = dict(kept)


def relax(problem: Problem, k: int, deadline: Deadline) -> Relaxation:
    relaxation = Relaxation(max(problem.variables, default=-1) + 1)
    if isinstance(problem, ProgramProblem):
        _LiveSets(problem, k, relaxation, deadline).add_rows()
    else:
        spillable = mask(problem.weights)
        for clique in islice(cliques_above(problem.graph().neighbors, k, deadline), _FIRST_CLIQUES):
            relaxation.cover(mask(clique) & spillable, len(clique) - k)
    relaxation.drop_dominated(deadline)
    return relaxation


def crowded_points(problem: ProgramProblem) -> Iterator[tuple[int, int, int, int]]:
    """At the entry, and before and after each instruction: the live variables that could be in a register,
    those of them that are loaded, how many registers are needed whatever is spilled, and the line."""
    code, outside = problem.code, ~mask(problem.in_memory)
    yield mask(code.arriving) & outside, 0, 0, problem.function.line or code.cfg.blocks[0].line
    for sites, live in zip(code.sites, code.live_out):
        for site in reversed(sites):
            if site.dest is not None:
                live = without(live, 1 << site.dest)
                crossing = live if site.source is None else without(live, 1 << site.source)
                yield ((crossing | 1 << site.dest) & outside, 1 << site.dest & outside, 1, site.instruction.line)
            live |= mask(site.uses)
            yield live & outside, mask(site.loaded) & outside, len(site.loaded), site.instruction.line


class _LiveSets:
    """A live set is a clique, except that a copy need not interfere with its source.

    So split it into the components of its complement. They all interfere with one another, and each
    needs as many registers as its largest active clique.
    """

    def __init__(self, problem: ProgramProblem, k: int, relaxation: Relaxation, deadline: Deadline) -> None:
        self.problem, self.k, self.relaxation, self.deadline = problem, k, relaxation, deadline
        neighbors = problem.unspilled.neighbors
        self.adjacent = cache(lambda v: mask(u for u in neighbors[v] if u < relaxation.first_extra))
        self.partners: dict[int, int] = {}  # the variables that it is copied to or from, and may share with
        for a, b in problem.unspilled.moves:
            if max(a, b) < relaxation.first_extra and a not in neighbors[b]:
                self.partners[a] = self.partners.get(a, 0) | 1 << b
                self.partners[b] = self.partners.get(b, 0) | 1 << a
        self.columns: dict[tuple[int, int], int] = {}

    def add_rows(self) -> None:
        relaxation, sharing = self.relaxation, mask(self.partners)
        for live, loaded, needed, _ in self.deadline.watching(crowded_points(self.problem)):
            columns = live ^ loaded
            if columns.bit_count() + needed <= self.k:
                continue
            for group in self._groups(live, members(live & sharing)):
                needed -= (group & loaded).bit_count()
                columns = without(columns, group) | 1 << self._relief(group, group & loaded)
            relaxation.cover(columns, relaxation.most(columns) + needed - self.k)

    def _groups(self, live: int, roots: Iterable[int]) -> Iterator[int]:
        done = 0
        for root in roots:
            if self.partners[root] & live and not done >> root & 1:
                group, todo = 1 << root, [root]
                while todo:
                    new = without(self.partners[todo.pop()] & live, group)
                    group |= new
                    todo += members(new)
                done |= group
                yield group

    def _relief(self, group: int, loaded: int) -> int:
        """A column for how far the group stays below the most registers that it could need."""
        relaxation = self.relaxation
        if (group, loaded) not in self.columns:
            column = self.columns[group, loaded] = relaxation.first_extra + len(relaxation.extra_limits)
            cliques = list(islice(maximal_cliques(self.adjacent, group, 1, self.deadline), _CLIQUES_AMONG_COPIES))
            most = max((clique | loaded).bit_count() for clique in cliques)
            relaxation.extra_limits.append(most)
            for clique in cliques:  # a spilled operand's temporary interferes with the whole clique
                coefficients = dict.fromkeys(members(without(clique, loaded)), 1)
                coefficients |= dict.fromkeys([*members(without(loaded, clique)), column], -1)
                relaxation.rows.append((coefficients, clique.bit_count() - most))
        return self.columns[group, loaded]
