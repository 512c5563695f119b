"""The splitting oracle against exhaustive search, against every other allocator, and against real runs."""

import random
import re
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

import alloc
import dataflow
from alloc.check.solution import check_solution
from alloc.model.cost import Tally, Weights, charges
from alloc.model.evidence import Prices
from alloc.oracle.clock import Deadline, Interrupted, OutOfTime
from alloc.oracle.split import highs, optimum, parts, search
from alloc.oracle.split.highs import branch, relax
from alloc.oracle.split.model import reduced_model, unreduced_model
from alloc.oracle.split.optimum import split_optimum
from alloc.oracle.split.pressure import Pressure
from alloc.oracle.split.sharing import may_share
from alloc.splitting.realize.realize import realize
from alloc.splitting.values.values import Values
from dataflow.ir.machine import Machine, RegisterClass
from dataflow.teach.strategies import functions, sources
from tests.support.constrained import CALLING, ODD, machine_functions
from tests.support.exhaustive import cheapest, tiny_source
from tests.support.properties import examples
from tests.support.splitting import Whimsical, code_of, with_random_weights

TINY = Machine("tiny", (RegisterClass("int", ("a0", "a1"), ("k0",), (), ("a0", "a1"), ("a0",)),))
NO_LIMIT = Deadline(None)
CROWDED = "i = 0\nL: i = i + a\ni = i + b\ni = i + c\nif i < d goto L\nreturn i"
seeds = st.integers(0, 10**6)


def solved(code, weights="loops"):
    weights = Weights.of("", code.cfg, weights) if isinstance(weights, str) else weights
    found = split_optimum(Values(code), weights, NO_LIMIT)
    assert check_solution(found.solution) == []
    return found


@pytest.mark.parametrize("seed", range(24))
def test_it_equals_exhaustive_search(seed):
    code = code_of(tiny_source(random.Random(seed), constants=seed % 2), Machine.uniform(2))
    weights = Weights.of("", code.cfg, "loops" if seed % 3 else "accesses")
    found = solved(code, weights)
    assert found.bound == found.cost == cheapest(code, weights)


@pytest.mark.parametrize("seed", (0, 1))
def test_it_equals_exhaustive_search_with_calls(seed):
    code = code_of(tiny_source(random.Random(seed), calls=True, constants=False), TINY)
    weights = Weights.of("", code.cfg, "loops")
    found = solved(code, weights)
    assert found.bound == found.cost == cheapest(code, weights)


def test_values_that_change_places_in_a_loop_cannot_both_rest_in_slots():
    source = "a = read\nb = read\nL: t = a\na = b\nb = t\nc = read\nif c goto L\nprint a\nprint b"
    code = code_of(source, Machine.uniform(1))
    found = solved(code)
    assert found.evidence.bound < found.bound <= found.cost == cheapest(code, Weights.of("", code.cfg, "loops"))


def assert_nothing_beats_the_bound(code, seed):
    chance, values = random.Random(seed), Values(code)
    weights = with_random_weights(code, chance)
    found = solved(code, weights)
    assert found.bound <= found.cost
    with patch.object(parts, "_SHORTEST", chance.randint(1, 4)):
        of_parts = sum(parts.bounds_of_parts(values, weights, may_share(values, NO_LIMIT), NO_LIMIT))
    assert values.joins_classes or of_parts <= found.cost
    for _ in range(3):
        rival = realize(Whimsical(values, chance), weights)
        assert check_solution(rival) == []
        assert Tally.of(charges(rival), weights).cost >= found.bound


@pytest.fixture
def coarse(monkeypatch):
    """The finer model is slow, and the exhaustive search tries it."""
    monkeypatch.setattr(optimum, "_FINE_COLUMNS", 1000)


@pytest.mark.usefixtures("coarse")
class TestRandomCode:
    @examples(40)
    @given(functions(stops=False), st.sampled_from([Machine.uniform(3), CALLING]), seeds)
    def test_no_allocation_beats_the_bound(self, function, machine, seed):
        assert_nothing_beats_the_bound(code_of(function, machine), seed)

    @examples(40)
    @given(machine_functions(), seeds)
    def test_no_allocation_of_machine_code_beats_the_bound(self, function, seed):
        assert_nothing_beats_the_bound(code_of(function, ODD), seed)

    @examples(15)
    @given(functions(stops=False, blocks=3))
    def test_no_method_beats_it(self, function):
        best = alloc.allocate(function, 3, "exact-split", timeout=None)
        costs = {method: alloc.allocate(function, 3, method).cost for method in (*alloc.METHODS, "belady", "local")}
        assert best.lower_bound <= min(costs.values()) and best.cost <= min(costs["exact"], costs["belady"])

    @examples(20)
    @given(sources(stops=False, pointers=False), seeds)
    def test_renaming_never_changes_it(self, source, seed):
        """Neither other names, nor a copy after each sum."""
        function = dataflow.parse(source).functions[0]
        names = [name for name in function.variables if name not in function.params]
        new = dict(zip(names, random.Random(seed).sample([f"v{n}" for n in range(len(names))], len(names))))
        renamed = dataflow.parse(re.sub(r"\w+", lambda word: new.get(word[0], word[0]), source)).functions[0]
        copied = re.sub(r"(?m)^(\s*)(\w+) = (.*[-+*].*)$", r"\1fresh = \3\n\1\2 = fresh", source)
        bounds = {solved(code_of(f, Machine.uniform(3))).evidence.bound for f in (function, renamed, copied)}
        assert len(bounds) == 1

    @examples(20)
    @given(sources(), st.integers(-3, 9), st.integers(-3, 9))
    def test_a_run_makes_as_many_accesses_as_its_profile_costs(self, source, a, b):
        program = dataflow.parse(source.replace("read", "7"))
        profile = alloc.Profile.of(program, [a, b])
        allocations = [alloc.allocate(f, 3, "exact-split", cost=profile, timeout=None) for f in program]
        assert accesses_in_a_run(program.replacing(a.function for a in allocations), [a, b]) == sum(
            allocation.cost for allocation in allocations
        )

    @examples(40)
    @given(functions(stops=False, blocks=8), st.sampled_from([Machine.uniform(3), CALLING]), seeds)
    def test_the_reductions_keep_the_optimum(self, function, machine, seed):
        code = code_of(function, machine)
        pressure, weights = Pressure(Values(code)), with_random_weights(code, random.Random(seed))
        reduced, whole = (make(pressure, weights, NO_LIMIT).program for make in (reduced_model, unreduced_model))
        assert (branch(reduced, NO_LIMIT).bound if reduced.costs else reduced.offset) == branch(whole, NO_LIMIT).bound


def accesses_in_a_run(program, arguments):
    """Each slot that an instruction names, times how often its block ran; and each that a call fills on the way in."""
    run, total = dataflow.execute(program, arguments, write=lambda _: None), 0
    for function in program:
        slots = {name for name in function.variables if re.fullmatch(r"s\d+", name)}
        ran = {block.name: run.blocks.get((function.name, block.name), 0) for block in function.blocks}
        entry = function.blocks[0].name
        returns = sum(run.edges.get((function.name, source, entry), 0) for source in function.predecessors[entry])
        total += (ran[entry] - returns) * len(slots.intersection(function.params))
        for block in function.blocks:
            total += ran[block.name] * sum(len(slots.intersection(i.uses)) + (i.dest in slots) for i in block.body)
    return total


def test_a_part_may_store_a_constant_that_other_parts_read():
    source = "x = 0\nL: a = read\nb = read\nprint a + b\nprint x\nif a goto M\nx = b\nM: if b goto L\nprint x"
    values = Values(code := code_of(source, Machine.uniform(2)))
    weights = Weights.of("", code.cfg, "loops")
    for shortest in 1, 2, 3:
        with patch.object(parts, "_SHORTEST", shortest):
            assert sum(parts.bounds_of_parts(values, weights, (), NO_LIMIT)) <= solved(code).cost


@pytest.mark.parametrize("seed", range(6))
def test_cuts_between_blocks_keep_the_bound_true(seed, monkeypatch):
    monkeypatch.setattr(optimum, "_FINE_COLUMNS", 0)
    source = "a = read\nb = read\nL: t = a\na = b\nb = t\nc = read\nif c goto L\nprint a\nprint b"
    code = code_of(
        tiny_source(random.Random(seed), constants=False) if seed else source, Machine.uniform(2 if seed else 1)
    )
    weights = Weights.of("", code.cfg, "loops")
    found = solved(code, weights)
    assert found.bound <= cheapest(code, weights) and (seed or found.evidence.bound < found.bound)


def test_any_prices_give_a_true_bound():
    code, chance = code_of(CROWDED, Machine.uniform(3)), random.Random(0)
    weights = Weights.of("", code.cfg, "loops")
    program, best = reduced_model(Pressure(Values(code)), weights, NO_LIMIT).program, solved(code)
    duals, bounds = relax(program, NO_LIMIT).duals, set()
    for _ in range(300):
        near = {row: max(0, round(100 * dual) + chance.randint(-30, 30)) for row, dual in enumerate(duals) if dual}
        bounds.add(program.bound(Prices(near, 100)))
    assert len(bounds) > 1 and max(bounds) <= best.cost


def test_branching_is_checked_in_exact_arithmetic_too():
    found = solved(code_of(CROWDED, Machine.uniform(3)))
    assert (found.cost, found.evidence.bound, found.proof) == (33, 33, search.EXACT) and len(found.evidence.proof) > 1


def test_variables_that_are_undefined_by_turns_count_as_one():
    """Where they join, one register holds x or y, whichever was set. So nothing need be spilled."""
    source = """@main(c: bool) {
      br c .one .other;
    .one:
      x: int = call @get; jmp .join;
    .other:
      y: int = call @get;
    .join:
      br c .first .second;
    .first:
      print x; ret;
    .second:
      print y;
    }"""
    assert solved(code_of(dataflow.parse(source, "bril").functions[0], Machine.uniform(2))).bound == 0


def test_with_no_time_it_is_valid_and_claims_nothing():
    allocation = alloc.allocate(dataflow.parse(CROWDED).functions[0], 3, "exact-split", timeout=0)
    assert allocation.cost > 0 == allocation.lower_bound and not allocation.optimal


def test_a_function_too_large_to_solve_is_bounded_by_its_parts(monkeypatch):
    def too_large(*_):
        raise OutOfTime

    loops = [f"L{n}: i = i + a\ni = i + b\ni = i + c\ni = i + e\nif i < d goto L{n}\nprint i" for n in range(6)]
    function = dataflow.parse("\n".join(loops)).functions[0]
    best = alloc.allocate(function, 3, "exact-split", timeout=None)
    monkeypatch.setattr(search, "_SECONDS_A_STEP", 1e6)
    monkeypatch.setattr(optimum, "reduced_model", too_large)
    monkeypatch.setattr(parts, "_SHORTEST", 4)
    hurried = alloc.allocate(function, 3, "exact-split", timeout=None)
    assert hurried.proof == search.PARTS and best.cost / 2 < hurried.lower_bound <= best.cost <= hurried.cost


def test_a_large_program_branches_in_another_process_to_the_same_end(monkeypatch):
    code = code_of(CROWDED, Machine.uniform(3))
    program = reduced_model(Pressure(Values(code)), Weights.of("", code.cfg, "loops"), NO_LIMIT).program
    monkeypatch.setattr(highs, "_MOST_COLUMNS_HERE", 0)
    monkeypatch.setattr(highs, "_solved", None)  # in this process only
    point, bound = branch(program, NO_LIMIT)
    assert bound == 33 == program.offset + sum(cost * x for cost, x in zip(program.costs, point))


def test_an_interrupt_carries_the_best_so_far(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(optimum, "Plan", interrupt)
    with pytest.raises(Interrupted) as raised:
        alloc.allocate(dataflow.parse(CROWDED).functions[0], 3, "exact-split")
    assert 0 < raised.value.best.lower_bound <= raised.value.best.cost


def test_weights_too_large_for_floating_point_give_a_true_bound():
    code = code_of(CROWDED, Machine.uniform(3))
    small = Weights.of("", code.cfg, "loops")
    huge = Weights([w**40 for w in small.blocks], {edge: w**40 for edge, w in small.edges.items()})
    found = solved(code, huge)
    assert 10**40 <= found.bound <= found.cost and found.proof != search.BRANCHING


def test_one_more_register_is_worth_something_only_where_they_are_short():
    source = "a = read\nb = read\nprint a\nc = read\nd = c + a\nprint d\nprint b\nprint a"
    found = solved(code_of(source, Machine.uniform(2)))
    assert found.cost == 2 == sum(found.evidence.worth.values()) and set(found.evidence.worth) <= {4, 5, 6}
