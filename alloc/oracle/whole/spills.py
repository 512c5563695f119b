"""The cheapest spills: minimize the relaxation, color what stays, and add a row for whatever would not color."""

import math
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

from alloc.coloring.graph import Coloring
from alloc.coloring.heuristics import HEURISTICS
from alloc.coloring.heuristics.rounds import Run
from alloc.coloring.problem import Problem
from alloc.model.errors import AllocatorError, TooFewRegistersError
from alloc.model.units import Cost
from alloc.oracle.clock import Deadline, Interrupted, OutOfTime
from alloc.oracle.whole.colorability import color_exactly
from alloc.oracle.whole.direct import DirectModel, moves_left
from alloc.oracle.whole.integer_program import Minimizer, minimize_each
from alloc.oracle.whole.local_search import better_colorings
from alloc.oracle.whole.reduction import cheapest, quick_bound
from alloc.oracle.whole.relaxation import Relaxation
from alloc.oracle.whole.rows import lists_of, payment_columns, relax

_CUT_ROUNDS = 12  # with obstacles that are not cliques; past this, the direct model does better
_LOCAL_SEARCH_SECONDS = 0.5  # at most, and at most a tenth of the time allowed


class Spills(NamedTuple):
    coloring: Coloring
    bound: Cost  # no coloring costs less
    moves_optimal: bool | None  # whether the moves were proved fewest, if that was asked


def cheapest_spills(
    problem: Problem, registers: int, deadline: Deadline, coalesce: bool = False, minimize: Minimizer = minimize_each
) -> Spills:
    """Out of time, it returns the best allocation and the best bound that it has."""
    search = _Search(problem, registers, deadline)
    try:
        with suppress(OutOfTime):
            search.find_cheapest(minimize)
            if coalesce:
                search.find_fewest_moves()
        return search.result(coalesce)
    except KeyboardInterrupt:
        raise Interrupted(search.result(coalesce)) from None


class _Search:
    """Costs here are whole numbers, and leave out what must be paid anyway."""

    def __init__(self, problem: Problem, k: int, deadline: Deadline) -> None:
        self.problem, self.k, self.last_moment = problem, k, deadline
        self.local_seconds = 0 if problem.restarts else min(_LOCAL_SEARCH_SECONDS, deadline.remaining / 10)
        self.deadline = deadline.within(deadline.remaining - self.local_seconds)
        self.scale = math.lcm(*{weight.denominator for weight in problem.weights.values()})
        self.costs = {v: int(w * self.scale) for v, w in problem.weights.items() if v not in problem.in_memory}
        self.payments = payment_columns(problem)
        self.costs |= {column: problem.color_costs[color] * self.scale for color, column in self.payments.items()}
        self.relaxation = Relaxation(0)
        self.best: Coloring | None = None
        self.best_cost = sum(self.costs.values()) + 1
        self.bound = 0
        self.moves_proved = False

    def cost(self, coloring: Coloring) -> int:
        paid = (self.payments[color] for color in self.payments.keys() & coloring.colors.values())
        return sum(self.costs.get(column, 0) for column in (*coloring.spilled, *paid))

    def offer(self, coloring: Coloring) -> None:
        if self.cost(coloring) < self.best_cost:
            self.best, self.best_cost = coloring, self.cost(coloring)

    def heuristic(self, method: str, spilled: frozenset[int] | set[int] = frozenset()) -> Coloring | None:
        try:
            return Run(self.problem, self.k, spilled=set(spilled)).until_colored(HEURISTICS[method])
        except AllocatorError:
            return None

    def impossible(self) -> TooFewRegistersError:
        target = self.problem.machine.name if self.problem.machine else f"K = {self.k}"
        message = f"{self.problem.name} does not fit into {target}, whatever is spilled"
        return TooFewRegistersError(message, self.problem.file, self.problem.widest_line)

    def find_cheapest(self, minimize: Minimizer) -> None:
        problem = self.problem
        self.relaxation = relax(problem, self.k, self.deadline)
        cut_rounds = 0
        while cut_rounds < _CUT_ROUNDS:
            columns = cheapest(self.relaxation, self.costs, minimize, self.deadline)
            if columns is None:
                raise self.impossible()
            self.bound = sum(self.costs[column] for column in columns)
            if self.bound == self.best_cost:
                return
            spilled = columns.difference(self.payments.values())
            unpaid = {color for color, column in self.payments.items() if column not in columns}
            neighbors = problem.graph(spilled).neighbors
            lists = lists_of(problem, neighbors, self.k, barred=unpaid)
            found = color_exactly(neighbors, self.k, problem.fixed, self.deadline, lists)
            if isinstance(found, dict):
                return self.offer(Coloring(problem.in_memory | spilled, found))
            for obstacle in found:
                self.relaxation.forbid(problem, obstacle, [self.payments[color] for color in sorted(unpaid)])
            if any(not obstacle.is_clique for obstacle in found):
                cut_rounds += 1
                if repaired := self.heuristic("briggs", spilled):
                    self.offer(repaired)
        self.descend()

    def descend(self) -> None:
        """Ask for something cheaper than the best until there is nothing."""
        model = DirectModel(
            self.problem, self.k, self.costs, self.best_cost - 1, self.relaxation, self.deadline, with_moves=False
        )
        while self.bound < self.best_cost and (better := model.solve()):
            self.offer(better)
            model.limit_cost(max(self.best_cost - 1, 0))
        if self.best is None:
            raise self.impossible()
        self.bound = self.best_cost

    def find_fewest_moves(self) -> None:
        problem = self.problem
        assert self.best is not None
        tries = [self.best, self.heuristic("irc", self.best.spilled)]
        self.best = min((c for c in tries if c and self.cost(c) == self.bound), key=lambda c: moves_left(problem, c))
        if moves_left(problem, self.best):
            model = DirectModel(
                problem, self.k, self.costs, self.bound, self.relaxation, self.deadline, with_moves=True
            )
            while left := moves_left(problem, self.best):
                model.limit_moves(left - 1)
                if not (better := model.solve()):
                    break
                self.best = better
        self.moves_proved = True

    def search_locally(self) -> None:
        problem, deadline = self.problem, self.last_moment.within(self.local_seconds)
        if self.best is None or problem.allowed or not deadline.remaining or self.best_cost == self.bound:
            return
        neighbors = problem.graph().neighbors
        with suppress(OutOfTime):
            for colors in better_colorings(neighbors, self.k, self.costs, self.best.colors, deadline):
                self.offer(Coloring(frozenset(neighbors.keys() - colors.keys()), colors))
                if self.best_cost == self.bound:
                    return

    def result(self, coalesce: bool) -> Spills:
        problem = self.problem
        if self.bound < self.best_cost:
            self.bound = max(self.bound, quick_bound(self.relaxation, self.costs))
            if fallback := self.heuristic("briggs"):
                self.offer(fallback)
            self.search_locally()
        if self.best is None:
            raise AllocatorError(f"no allocation of {problem.name} was found in time", problem.file)
        bound = Fraction(self.bound, self.scale) + problem.cost(problem.in_memory)
        return Spills(self.best, bound, self.moves_proved if coalesce else None)
