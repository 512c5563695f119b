"""The checker of solutions, against runs of the code: what it accepts runs as the original does."""

import random

import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

import alloc
import dataflow
from alloc.check import fault
from alloc.check.fault import TimeBudget
from alloc.check.rewritten import check_rewritten
from alloc.check.solution import check_solution
from alloc.model.rewrite import rewrite
from alloc.model.solution import Move, Placement, Recompute, Solution, Swap
from dataflow.ir.machine import Machine, Register, Slot
from dataflow.teach.strategies import programs
from tests.support.constrained import CALLING, ODD, machine_functions, run
from tests.support.mutants import broken
from tests.support.properties import examples
from tests.support.splitting import code_of

R0, R1, S0, S1 = Register("r0"), Register("r1"), Slot("s0"), Slot("s1")


def spoiled(solution, rng):
    """With one location of an operand changed, or one edit dropped."""
    places = [*solution.code.machine.registers, S0]
    by_site = rng.choice([solution.before, solution.after, None, None])
    if by_site and (edits := by_site[site := rng.choice(sorted(by_site))]):
        kept = {**by_site, site: [edit for edit in edits if edit is not rng.choice(edits)]}
        return evolve(solution, **{"before" if by_site is solution.before else "after": kept})
    site = rng.choice([site for site, at in solution.placements.items() if at.uses or at.results])
    uses, results = solution.placements[site]
    every = [*uses, *results]
    every[rng.randrange(len(every))] = rng.choice(places)
    changed = Placement(tuple(every[: len(uses)]), tuple(every[len(uses) :]))
    return evolve(solution, placements=solution.placements | {site: changed})


def runs_alike(original, allocated):
    try:
        return all(run(allocated, seed, ODD) == run(original, seed) for seed in range(6))
    except (AssertionError, KeyError):  # it breaks a constraint, or reads a place that was never written
        return False


def test_on_a_machine_every_mistake_that_shows_in_a_run_is_caught():
    verdicts = []

    @examples(40)
    @given(machine_functions(), st.integers(0, 1000))
    def check(function, seed):
        rng = random.Random(seed)
        solution = alloc.allocate(function, method=rng.choice(["briggs", "belady"]), machine=ODD).solution
        assert check_rewritten(function, rewrite(solution), ODD).faults == []
        for _ in range(6):
            mutant = spoiled(solution, rng)
            accepted, alike = not check_solution(mutant), runs_alike(function, rewrite(mutant))
            assert alike or not accepted
            assert accepted == (not check_rewritten(function, rewrite(mutant), ODD).faults)
            verdicts.append((accepted, alike))

    check()
    assert verdicts.count((True, True)) > 20 and verdicts.count((False, False)) > 100
    assert verdicts.count((False, True)) < len(verdicts) / 10  # wrong only on a path that no run took


def output_of(program, values):
    try:
        return dataflow.execute(program, values, max_steps=5000).output
    except dataflow.RunError:
        return None


def test_with_calls_and_pointers_every_mistake_that_changes_the_output_is_caught():
    caught = []

    @examples(50)
    @given(programs(), st.integers(0, 1000))
    def check(program, seed):
        rng, original = random.Random(seed), program["main"]
        allocated = alloc.allocate(original, 3, rng.choice(["irc", "second-chance"])).function
        for mutant in (broken(allocated, rng, allocated.variables) for _ in range(5)):
            if output_of(program.replacing([mutant]), [7, -2]) != output_of(program, [7, -2]):
                caught.append(mutant)
                assert fault.status_of(check_rewritten(original, mutant, 3).faults) == "invalid"

    check()
    assert len(caught) > 40


@examples(15)
@given(programs(nested=False), st.sampled_from(["briggs", *alloc.SPLITTING_METHODS]), st.sampled_from([None, CALLING]))
def test_the_text_of_a_solution_costs_what_the_solution_does(program, method, machine):
    target = {"machine": machine} if machine else {"registers": 2}
    for cost in "loops", alloc.Profile.of(program, [3, 4]):
        ours = alloc.allocate(program["main"], method=method, cost=cost, **target)
        verdict = alloc.verify(program["main"], dataflow.parse(dataflow.unparse(ours.function)), cost=cost, **target)
        assert (verdict.errors, verdict.cost) == ([], ours.cost)
        assert all(verdict.counts[kind] == ours.counts[kind] for kind in ("loads", "stores", "recomputed", "saved"))
        assert verdict.cost >= verdict.split_optimum.lower_bound
        assert sum(mine.cost for mine, _ in verdict.loops) == ours.cost
        assert sum(best.cost for _, best in verdict.loops) == verdict.split_optimum.cost


def by_hand(**changes):
    """For `read a; k = 5; read b; c = a - b; print c, k`."""
    code = code_of("read a; k = 5; read b; c = a - b; print c, k", Machine.uniform(2))
    placements = {0: Placement((), (R0,)), 2: Placement((), (R1,)), 3: Placement((R1, R0), (R0,))}
    before = {3: [Swap(R0, R1, (0, 2))], 4: [Move(R0, S0, 3), Recompute(code.sites[1].instruction, R0)]}
    parts = {"placements": placements | {4: Placement((S0, R0), ())}, "before": before}
    return Solution(code, **{name: part | changes.get(name, {}) for name, part in parts.items()})


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"before": {3: []}}, "should read a from r1, but it holds b"),
        ({"before": {4: [Move(R0, S0, 3)]}}, "should read k from r0, but it holds c"),
        ({"before": {2: [Move(R0, S1, 0), Move(S1, S0, 0)]}}, "from slot to slot"),
        ({"before": {2: [Move(R0, Register("r2"), 0)]}}, "does not allocate"),
        ({"placements": {2: Placement((), (S1,))}}, "needs a register in place of the slot s1"),
        ({"placements": {3: Placement((R1,), (R0,))}}, "one place for each mention"),
        ({"placements": {3: None}}, "has no placement"),
    ],
)
def test_a_solution_written_by_hand(changes, says):
    assert check_solution(by_hand()) == []
    assert says in check_solution(by_hand(**changes))[0].message


class Counting(TimeBudget):
    steps = 0

    def spend(self, steps):
        self.steps += steps


def test_the_work_on_copies_in_a_loop_grows_with_their_number():
    def steps(n):
        text = "".join(f"v{i} = 0\n" for i in range(n + 1)) + "H:\n" + "".join(f"v{i} = v{i + 1}\n" for i in range(n))
        function, budget = dataflow.parse(f"{text}v{n} = v{n} + 1\nif v0 < 9 goto H\nprint v0")["main"], Counting()
        assert check_rewritten(function, alloc.allocate(function, 4).function, 4, budget=budget).faults == []
        return budget.steps

    assert steps(80) < 2.2 * steps(40)


def test_operands_that_may_commute_add_little_work():
    def steps(sign):
        lines = (
            f"L{i}: v{i % 20} = v{i * 7 % 20} {sign} v{i * 3 % 19}; v{i * 11 % 20} = v{i * 13 % 17}" for i in range(60)
        )
        text = "".join(f"{line}; if v0 goto L{i * 37 % 60}\n" for i, line in enumerate(lines))
        function, budget = dataflow.parse(f"read {', '.join(f'v{i}' for i in range(20))}\n{text}")["main"], Counting()
        assert check_rewritten(function, alloc.allocate(function, 4).function, 4, budget=budget).faults == []
        return budget.steps

    assert steps("+") < 3 * steps("-")


def test_with_no_time_an_ordinary_function_gets_its_verdict_and_a_huge_one_none(monkeypatch):
    original, right = (dataflow.parse(text)["main"] for text in ("read a; print a", "read r0; print r0"))
    assert alloc.verify(original, right, 1, timeout=0).valid
    monkeypatch.setattr(fault, "_STEPS_FOR_FREE", 1)
    verdict = alloc.verify(original, right, 1, timeout=0)
    assert (verdict.valid, verdict.status, verdict.cost) == (False, "cannot check", None)
    assert alloc.verify(original, right, 1, timeout=None).valid
