"""Whatever a policy asks for, the solution is valid."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import alloc
import dataflow
from alloc.check.solution import check_solution
from alloc.model.cost import Tally, Weights, charges
from alloc.model.errors import TooFewRegistersError
from alloc.model.rewrite import rewrite
from alloc.splitting.realize.policy import Policy
from alloc.splitting.realize.realize import realize
from alloc.splitting.values.values import Values
from dataflow.ir.machine import Machine
from dataflow.teach.strategies import functions
from tests.support.constrained import CALLING, ODD, machine_functions, run
from tests.support.properties import examples
from tests.support.splitting import Whimsical, code_of


def realized(code, seed=None, saves_moves=False):
    values = Values(code)
    policy = Policy(values) if seed is None else Whimsical(values, random.Random(seed))
    return realize(policy, Weights.of("", code.cfg, "loops"), saves_moves=saves_moves)


def tally_of(solution):
    return Tally.of(charges(solution), Weights.of("", solution.code.cfg, "loops"))


seeds = st.none() | st.integers(0, 10**6)


@examples(60)
@given(functions(stops=False), st.sampled_from([Machine.uniform(3), Machine.uniform(5), CALLING]), seeds)
def test_any_policy_gives_a_valid_solution(function, machine, seed):
    code = code_of(function, machine)
    first, second = realized(code, seed), realized(code, seed, saves_moves=True)
    assert check_solution(first) == check_solution(second) == []
    assert tally_of(second).cost <= tally_of(first).cost


@examples(60)
@given(machine_functions(), seeds, st.booleans())
def test_any_policy_meets_every_constraint(function, seed, saves_moves):
    solution = realized(code_of(function, ODD), seed, saves_moves)
    assert check_solution(solution) == []
    assert run(rewrite(solution), seed, ODD) == run(function, seed)


def test_with_enough_registers_nothing_is_added():
    code = code_of("i = 0\ns = 0\nL: t = s + i\ns = t\ni = i + 1\nif i < n goto L\nreturn s", Machine.uniform(8))
    tally = tally_of(realized(code))
    assert (tally.cost, tally.recomputed) == (0, 0) and tally.copies <= 1


def test_exchanging_two_registers_on_one_path_removes_the_move_where_it_joins():
    source = "a = read\nif a goto L\nb = read\ngoto M\nL: c = read\nb = read\nprint c\nM: print b"
    code = code_of(source, Machine.uniform(2))
    assert tally_of(realized(code)).copies > 0 == tally_of(realized(code, saves_moves=True)).copies


def test_a_move_on_the_way_around_a_loop_needs_no_block_of_its_own():
    code = code_of("a = read\nL: b = a + 1\nprint a\na = b\nif b goto L\nprint b", Machine.uniform(3))
    assert len(rewrite(realized(code)).blocks) > len(rewrite(realized(code, saves_moves=True)).blocks) == len(code.cfg)


def test_bril_sets_a_register_before_it_copies_it():
    source = """@main(c: bool) {
      br c .set .join;
    .set:
      x: int = call @get;
    .join:
      a: int = call @get; b: int = call @get; d: int = add a b; print d;
      br c .use .end;
    .use:
      print x;
    .end:
    }"""
    function = dataflow.parse(source, "bril").functions[0]
    allocated = alloc.allocate(function, 2, "belady").function
    entry, join = (next(b for b in allocated.blocks if b.name == name) for name in (function.blocks[0].name, "join"))
    is_set = {*allocated.params, *(i.dest for i in entry.instructions)}
    assert join.instructions[0].copied in is_set and alloc.verify(function, allocated, 2).errors == []


def test_an_instruction_that_cannot_fit_is_named():
    with pytest.raises(TooFewRegistersError, match=r"a \+ b \* c"):
        realized(code_of("x = a + b * c\nreturn x", Machine.uniform(2)))


def test_equal_operands_share_a_register():
    assert check_solution(realized(code_of("b = a\nc = a\nx = a + b * c\nreturn x", Machine.uniform(1)))) == []


def test_variables_that_a_loop_only_exchanges_are_one_value():
    values = Values(code_of("a = read\nb = a\nL: t = a\na = b\nb = t\nif a goto L\nprint b", Machine.uniform(1)))
    assert {len(values.entering(block)) for block in values.order[2:]} == {1}


def test_a_slot_that_only_some_paths_store_is_no_input():
    source = """@main(c: bool) {
      br c .set .join;
    .set:
      x: int = call @get; a: int = call @get; b: int = call @get; d: int = add a b; print d;
    .join:
      br c .use .end;
    .use:
      print x;
    .end:
    }"""
    function = dataflow.parse(source, "bril").functions[0]
    best = alloc.allocate(function, 2, "exact-split", cost="accesses")
    verdict = alloc.verify(function, best.function, 2, cost="accesses")
    assert (verdict.errors, verdict.cost) == ([], best.cost)
