"""Whatever a policy asks for, the solution is valid."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from alloc.check.solution import check_solution
from alloc.machine.machine import Machine, TooFewRegistersError
from alloc.model.cost import Tally, Weights, charges
from alloc.model.realize.policy import Policy
from alloc.model.realize.realize import realize
from alloc.model.rewrite import rewrite
from alloc.model.values.values import Values
from dataflow.teach.strategies import functions
from tests.support.constrained import CALLING, ODD, machine_functions, run
from tests.support.properties import examples
from tests.support.splitting import Whimsical, code_of


def realized(code, seed=None):
    values = Values(code)
    policy = Policy(values) if seed is None else Whimsical(values, random.Random(seed))
    return realize(policy, Weights.of("", code.cfg, "loops"), saves_moves=seed is None or seed % 3 > 0)


seeds = st.none() | st.integers(0, 10**6)


@examples(60)
@given(functions(stops=False), st.sampled_from([Machine.uniform(3), Machine.uniform(5), CALLING]), seeds)
def test_any_policy_gives_a_valid_solution(function, machine, seed):
    assert check_solution(realized(code_of(function, machine), seed)) == []


@examples(60)
@given(machine_functions(), seeds)
def test_any_policy_meets_every_constraint(function, seed):
    solution = realized(code_of(function, ODD), seed)
    assert check_solution(solution) == []
    assert run(rewrite(solution), seed, ODD) == run(function, seed)


def test_with_enough_registers_nothing_is_added():
    code = code_of("i = 0\ns = 0\nL: t = s + i\ns = t\ni = i + 1\nif i < n goto L\nreturn s", Machine.uniform(8))
    tally = Tally.of(charges(realized(code)), Weights.of("", code.cfg, "loops"))
    assert (tally.cost, tally.recomputed) == (0, 0) and tally.copies <= 1


def test_an_instruction_that_cannot_fit_is_named():
    with pytest.raises(TooFewRegistersError, match=r"a \+ b \* c"):
        realized(code_of("x = a + b * c\nreturn x", Machine.uniform(2)))


def test_equal_operands_share_a_register():
    assert check_solution(realized(code_of("b = a\nc = a\nx = a + b * c\nreturn x", Machine.uniform(1)))) == []


def test_variables_that_a_loop_only_exchanges_are_one_value():
    values = Values(code_of("a = read\nb = a\nL: t = a\na = b\nb = t\nif a goto L\nprint b", Machine.uniform(1)))
    assert {len(values.entering(block)) for block in values.order[2:]} == {1}
