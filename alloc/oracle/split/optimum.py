"""The splitting oracle: a bound that no allocation beats, and the allocation that comes nearest to it."""

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction

from attrs import field, frozen

from alloc.model.cost import Tally, Weights, charges
from alloc.model.realize.policy import Policy
from alloc.model.realize.realize import realize
from alloc.model.solution import Solution
from alloc.model.values.values import Values
from alloc.oracle.clock import Deadline, Interrupted, OutOfTime
from alloc.oracle.split.highs import branch, relax
from alloc.oracle.split.model import Model, reduced_model
from alloc.oracle.split.plan import Plan
from alloc.oracle.split.pressure import Pressure
from alloc.oracle.split.program import Prices
from alloc.oracle.split.sharing import may_share

# What a bound can rest on.
TRIVIAL = "no cost is below 0"
EXACT = "prices checked in exact arithmetic"
BRANCHING = "HiGHS's branching, in floating point"

Rival = Callable[[], Solution | None]


@frozen(eq=False)
class SplitOptimum:
    """The solution is optimal if it is valid and its cost is the bound."""

    solution: Solution
    cost: int
    bound: int
    proof: str
    prices: Prices = field(factory=lambda: Prices({}))
    certified: int = 0  # the bound that the prices alone give
    worth: Mapping[int, Fraction] = field(factory=dict)  # by line: the most that one more register there could save


def split_optimum(values: Values, weights: Weights, deadline: Deadline, rivals: Iterable[Rival] = ()) -> SplitOptimum:
    """The `rivals` are other allocators. They are tried in turn, but only while the bound is not met.

    The first runs even when the time is up. Ctrl-C raises `Interrupted`, with the best so far.
    """
    search = _Search(values, weights, deadline)
    try:
        search.run(rivals)
    except KeyboardInterrupt:
        raise Interrupted(search.result()) from None
    return search.result()


def bounding_pressure(values: Values) -> Pressure:
    """That of the model whose prices prove a bound."""
    return Pressure(values, may_share(values))


class _Search:
    def __init__(self, values: Values, weights: Weights, deadline: Deadline) -> None:
        self.values, self.weights, self.deadline = values, weights, deadline
        self.best: tuple[int, Solution] | None = None
        self.prices, self.certified, self.branched = Prices({}), 0, 0
        self.worth: dict[int, Fraction] = {}

    @property
    def is_done(self) -> bool:
        return self.best is not None and self.best[0] <= max(self.certified, self.branched)

    def run(self, rivals: Iterable[Rival]) -> None:
        with contextlib.suppress(OutOfTime):
            self._solve()
        for number, rival in enumerate(rivals):
            if self.is_done or (number and not self.deadline.remaining):
                break
            if solution := rival():
                self._offer(solution)

    def result(self) -> SplitOptimum:
        if self.best is None:
            self._offer(realize(Policy(self.values), self.weights))
        assert self.best
        cost, solution = self.best
        # Floating point can be wrong, and a solution in hand shows it.
        bound = self.branched if self.certified < self.branched <= cost else self.certified
        proof = BRANCHING if bound > self.certified else EXACT if bound else TRIVIAL
        return SplitOptimum(solution, cost, bound, proof, self.prices, self.certified, self.worth)

    def _offer(self, solution: Solution) -> None:
        cost = Tally.of(charges(solution), self.weights).cost
        if self.best is None or cost < self.best[0]:
            self.best = cost, solution

    def _solve(self) -> None:
        values, pressure = self.values, Pressure(self.values)
        if not (pressure.at_step or pressure.at_start or pressure.forced or values.code.in_memory):
            self._offer(realize(Policy(values), self.weights))
            if self.is_done:
                return
        self.deadline.check()
        shared = may_share(values)
        proves = not values.joins_classes
        if shared and proves:
            self._solve_model(reduced_model(Pressure(values, shared), self.weights, self.deadline), True, False)
        self._solve_model(reduced_model(pressure, self.weights, self.deadline), proves and not shared, True)

    def _solve_model(self, model: Model, proves: bool, plans: bool) -> None:
        program = model.program
        relaxed = relax(program, self.deadline)
        if proves:
            self.prices, self.certified = program.best_prices(relaxed.duals, relaxed.value)
            self.worth = self._worth(model)
        point = relaxed.whole if program.costs else []
        if point is None:
            point, bound = branch(program, self.deadline)
            self.branched = max(self.branched, bound if proves else 0)
        if plans and point is not None:
            self._follow(model, point)

    def _follow(self, model: Model, point: Sequence[int]) -> None:
        self._offer(realize(Plan(model, point), self.weights))

    def _worth(self, model: Model) -> dict[int, Fraction]:
        worth: dict[int, Fraction] = {}
        for number, row in model.rows.items():
            if price := self.prices.numerators.get(number):
                line = self.values.line_near(row.step)
                worth[line] = worth.get(line, 0) + Fraction(price, self.prices.denominator)
        return dict(sorted(worth.items(), key=lambda item: (-item[1], item[0])))
