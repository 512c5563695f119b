"""Frequencies against a linear solver, and the added instructions and needless moves of small allocations."""

import numpy as np
import pytest
from attrs import evolve
from hypothesis import given

import dataflow
from alloc.check.solution import check_solution
from alloc.judge.pricing import needless_moves
from alloc.model.code import ENTRY
from alloc.model.cost import Tally, Weights, charges, counting
from alloc.model.frequency import CALLS, _probabilities
from alloc.model.solution import Move, Placement, Solution, Swap
from dataflow.cfg import Cfg
from dataflow.errors import InputError
from dataflow.ir.machine import Machine, Register
from dataflow.teach.strategies import functions
from tests.support.properties import examples
from tests.support.splitting import code_of

R0, R1 = Register("r0"), Register("r1")


@examples(60)
@given(functions(stops=False, blocks=8))
def test_frequencies_solve_the_flow_equations(function):
    cfg = Cfg.of(function)
    matrix = np.eye(len(cfg))
    for (source, target), probability in _probabilities(cfg).items():
        if target >= 0:
            matrix[target, source] -= probability
    exact = np.linalg.solve(matrix, CALLS * np.eye(len(cfg))[0])
    weights = Weights.of("", cfg, "frequency")
    assert np.allclose(weights.blocks, exact, rtol=0.01, atol=len(weights.edges))
    assert weights.edges[ENTRY, 0] == CALLS and min(weights.edges.values()) >= 1


def test_stated_odds_decide_the_frequencies_and_flow_is_kept():
    function = dataflow.parse("L: x = read\nif x goto M\nprint x\nM: if x goto L\nreturn x").functions[0]
    first, printing, latch, last = (block.name for block in function.blocks)
    odds = {first: ((printing, 1), (latch, 2)), latch: ((first, 6), (last, 1))}
    cfg = Cfg.of(function.holding(evolve(b, branch_weights=odds.get(b.name, ())) for b in function.blocks))
    weights = Weights.of("", cfg, "frequency")
    assert weights.blocks == [7000, 2333, 7000, 1000]
    assert weights.edges[0, 1] + weights.edges[0, 2] == 7000


def loop_with(on_back_edge, before_branch=()):
    code = code_of("i = 5\nL: i = i - 1\nif i goto L\nreturn i", Machine.uniform(2))
    placements = [Placement((), (R0,)), Placement((R0,), (R1,)), Placement((R1,), ()), Placement((R1,), ())]
    solution = Solution(code, {}, dict(enumerate(placements)), {2: list(before_branch)}, on_edge={(1, 1): on_back_edge})
    assert check_solution(solution) == []
    return solution, Weights.of("", code.cfg, counting("loops", "instructions"))


@pytest.mark.parametrize(
    ("on_edge", "before", "moves", "jumps"),
    [([Move(R1, R0, 0)], [], 10, 10), ([], [Move(R1, R0, 0)], 10, 0), ([Swap(R0, R1, (0, 0))], [], 30, 10)],
)
def test_moves_constants_and_jumps_are_added_instructions(on_edge, before, moves, jumps):
    solution, weights = loop_with(on_edge, before)
    tally = Tally.of(charges(solution), weights)
    assert tally.added_by_kind == {"loads": 0, "stores": 0, "moves": moves, "constants": 1, "jumps": jumps, "saved": 0}
    assert tally.cost == tally.added == moves + jumps + 1
    assert Tally.of(charges(solution), evolve(weights, count="accesses")).cost == 0


def test_a_move_is_needless_only_if_a_renaming_removes_it():
    assert needless_moves(*loop_with([Move(R1, R0, 0)])) == [(2, "r1", "r0", 10)]
    code = code_of("a = read\nL: b = a + 1\nprint a\na = b\nif a goto L", Machine.uniform(2))
    placements = {0: ((), (R0,)), 1: ((R0,), (R1,)), 2: ((R0,), ()), 4: ((R1,), ())}
    solution = Solution(code, {}, {n: Placement(*p) for n, p in placements.items()}, {4: [Move(R1, R0, 0)]})
    solution.placements |= {s.number: Placement((), ()) for s in code.sites[5:]}
    assert check_solution(solution) == []
    assert needless_moves(solution, Weights.of("", code.cfg, "loops")) == []


def test_instructions_are_not_counted_by_variable():
    with pytest.raises(InputError, match="prices whole variables"):
        counting("variables", "instructions")
