"""The splitting oracle: a bound that no allocation beats, and the allocation that comes nearest to it.

It solves ever stronger models, and stops as soon as the plan of one costs no more than the bound of any.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from fractions import Fraction

from attrs import field, frozen

from alloc.model.cost import Tally, Weights, charges
from alloc.model.evidence import Evidence, Prices
from alloc.model.realize.policy import Policy
from alloc.model.realize.realize import realize
from alloc.model.solution import Solution
from alloc.model.values.values import Values
from alloc.oracle.clock import Deadline, Interrupted, OutOfTime
from alloc.oracle.split.cuts import add_cuts
from alloc.oracle.split.highs import branch, prove, relax
from alloc.oracle.split.model import Model, reduced_model, unmerged_model
from alloc.oracle.split.plan import Plan
from alloc.oracle.split.pressure import Pressure
from alloc.oracle.split.program import Program
from alloc.oracle.split.refine import FineModel
from alloc.oracle.split.sharing import may_share

# What a bound can rest on.
TRIVIAL = "no cost is below 0"
EXACT = "prices checked in exact arithmetic"
REFINED = "prices of the finer model, checked in exact arithmetic"
BRANCHING = "HiGHS's branching, in floating point"

_FINE_COLUMNS = 40_000  # in all the rounds of the finer model together
_OTHER_PLANS = 4
_UNMERGED_NODES = 1000  # up to here, other plans come from a model with more ties to choose from
_FINE_ROUNDS = 25
_FINE_BRANCHES = 200  # in one round

Rival = Callable[[], Solution | None]


@frozen(eq=False)
class SplitOptimum:
    """The solution is optimal if it is valid and its cost is the bound."""

    solution: Solution
    cost: int
    bound: int
    proof: str
    evidence: Evidence = field(factory=Evidence)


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


def proving_program(values: Values, weights: Weights, all_limits: bool) -> Program:
    """The one that the prices of some `Evidence` are for."""
    if values.joins_classes:
        return Program()
    pressure = Pressure(values, may_share(values))
    return reduced_model(pressure if all_limits else pressure.tightest(), weights, Deadline(None)).program


class _Search:
    def __init__(self, values: Values, weights: Weights, deadline: Deadline) -> None:
        self.values, self.weights, self.deadline = values, weights, deadline
        self.best: tuple[int, Solution] | None = None
        self.evidence = Evidence()
        self.bounds = {TRIVIAL: 0, EXACT: 0, REFINED: 0, BRANCHING: 0}  # the most trusted first

    @property
    def is_done(self) -> bool:
        return self.best is not None and self.best[0] <= max(self.bounds.values())

    def run(self, rivals: Iterable[Rival]) -> None:
        with suppress(OutOfTime):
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
        if self.bounds[BRANCHING] > cost:  # floating point can be wrong, and the solution shows that it was
            self.bounds[BRANCHING] = 0
        proof = max(self.bounds, key=self.bounds.__getitem__)
        return SplitOptimum(solution, cost, self.bounds[proof], proof, self.evidence)

    def _offer(self, solution: Solution) -> None:
        cost = Tally.of(charges(solution), self.weights).cost
        if self.best is None or cost <= self.best[0]:
            self.best = cost, solution

    def _prove(self, proof: str, bound: int) -> None:
        self.bounds[proof] = max(self.bounds[proof], bound)

    def _solve(self) -> None:
        values, pressure = self.values, Pressure(self.values)
        if not (pressure.at_step or pressure.at_start or pressure.forced or values.code.in_memory):
            self._offer(realize(Policy(values), self.weights))
            if self.is_done:
                return
        self.deadline.check()
        shared = may_share(values)
        proves = not (values.joins_classes or shared)
        if shared and not values.joins_classes:
            self._solve_coarsely(Pressure(values, shared), proves=True, plans=False)
        self._solve_coarsely(pressure, proves, plans=True)
        if self.best and not self.is_done and not values.joins_classes:
            self._solve_finely(pressure, proves)

    def _solve_coarsely(self, pressure: Pressure, proves: bool, plans: bool) -> None:
        """The tightest limits are enough if the callee-saved registers that they call for are all paid for."""
        tightest = pressure.tightest()
        for limits in dict.fromkeys([tightest, pressure]):
            model = reduced_model(limits, self.weights, self.deadline)
            program = model.program
            relaxed = relax(program, self.deadline, model.favoring_saved())
            prices, bound = program.best_prices(relaxed.duals, relaxed.value)
            if proves and bound >= self.evidence.bound:
                self.evidence = Evidence(bound, [prices], limits is pressure, self._worth(model, prices))
                self._prove(EXACT, bound)
            if (point := relaxed.whole if program.costs else []) is None:
                point, bound = branch(program, self.deadline)
                self._prove(BRANCHING, bound if proves else 0)
                if proves and bound > self.evidence.bound and (proof := prove(program, bound, self.deadline)):
                    self.evidence = Evidence(
                        program.proved_by(proof) or 0, proof, limits is pressure, self.evidence.worth
                    )
                    self._prove(EXACT, self.evidence.bound)
            if point is None:
                return
            if all(model.evaluate(model.saved[each], point) >= count for each, count in limits.assumed.items()):
                if plans:
                    self._follow(model, point)
                return

    def _follow(self, model: Model, point: Sequence[int]) -> None:
        """If the plan costs more than the model thought, others may not: first a tie, then one without its clashes."""
        self._offer(realize(Plan(model, point), self.weights))
        if self.is_done and 0 not in self.weights.edges.values():  # where code never runs, any plan is free
            return
        if len(model.network.nodes) <= _UNMERGED_NODES:
            model = unmerged_model(model.pressure, self.weights, self.deadline)
        nudges = model.favoring_simple()
        for _ in range(_OTHER_PLANS):
            other = relax(model.program, self.deadline, nudges).whole
            if not (other := other or branch(model.program, self.deadline, _FINE_BRANCHES, nudges).point):
                return
            self._offer(realize(plan := Plan(model, other), self.weights))
            if self.is_done or not plan.clashes:
                return
            for node in dict.fromkeys(plan.clashes):
                model.forbid_slots(node)

    def _solve_finely(self, pressure: Pressure, proves: bool) -> None:
        values, budget = self.values, _FINE_COLUMNS
        if 8 * sum(len(steps) * len(values.live_in[block]) for block, steps in values.blocks.items()) > budget:
            return
        assert self.best
        model = FineModel(pressure, self.weights, ceiling := self.best[0], self.deadline)
        program = model.program
        for _ in range(min(_FINE_ROUNDS, budget // len(program.costs))):
            relaxed = relax(program, self.deadline)
            self._prove(REFINED, min(ceiling, program.best_prices(relaxed.duals, relaxed.value)[1]) if proves else 0)
            if self.is_done:
                return
            if (point := relaxed.whole) is None:
                point, bound = branch(program, self.deadline, _FINE_BRANCHES)
                self._prove(BRANCHING, min(ceiling, bound) if proves else 0)
            if point is None or self.is_done:
                return
            plan = Plan(model, point)
            self._offer(realize(plan, self.weights))
            if self.is_done or not add_cuts(model, plan, point):
                return

    def _worth(self, model: Model, prices: Prices) -> dict[int, Fraction]:
        worth: dict[int, Fraction] = {}
        for number, row in model.rows.items():
            if price := prices.numerators.get(number):
                line = self.values.line_near(row.step)
                worth[line] = worth.get(line, 0) + Fraction(price, prices.denominator)
        return dict(sorted(worth.items(), key=lambda item: (-item[1], item[0])))
