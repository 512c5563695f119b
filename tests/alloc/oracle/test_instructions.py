"""Counting instructions: against exhaustive search, against checked allocations, and against real runs."""

import random
import re
from unittest.mock import patch

import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

import alloc
import dataflow
from alloc.check.solution import check_solution
from alloc.model.code import is_constant
from alloc.model.cost import Tally, Weights, charges, counting
from alloc.model.machine_spec import load_machine
from alloc.model.rewrite import rewrite
from alloc.model.solution import Move
from alloc.oracle.clock import Deadline
from alloc.oracle.split.copies import search
from alloc.oracle.split.optimum import split_optimum
from alloc.splitting.realize.realize import realize
from alloc.splitting.values.values import Values
from dataflow.ir.machine import Machine, RegisterClass
from dataflow.teach.strategies import functions, sources
from tests.support.constrained import CALLING, ODD, machine_functions
from tests.support.exhaustive import cheapest, tiny_source
from tests.support.properties import examples
from tests.support.splitting import Whimsical, code_of, with_random_weights

TINY = Machine("tiny", (RegisterClass("int", ("a0", "a1"), ("k0",), (), ("a0", "a1"), ("a0",)),))
seeds = st.integers(0, 10**6)


def exchanging(machine):
    """The machine with an instruction that exchanges two registers."""
    moves = load_machine("x86-64").integers.moves
    return evolve(machine, classes=tuple(evolve(each, moves=moves) for each in machine.classes))


def solved(code, weights="loops"):
    weights = Weights.of("", code.cfg, counting(weights, "instructions")) if isinstance(weights, str) else weights
    found = split_optimum(Values(code), weights, Deadline(None))
    assert check_solution(found.solution) == []
    assert found.bound <= found.cost == Tally.of(charges(found.solution), weights).added
    return found


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("machine", "swap"), [(TINY, 3), (exchanging(TINY), 1)], ids=["moves", "exchanges"])
def test_it_equals_exhaustive_search_with_calls_and_fixed_registers(machine, swap, seed):
    code = code_of(tiny_source(random.Random(seed), calls=True, constants=seed % 4 == 0), machine)
    weights = Weights.of("", code.cfg, counting(("loops", "frequency", "accesses")[seed % 3], "instructions"))
    found = solved(code, weights)
    assert found.bound == found.cost == cheapest(code, weights, slots=2, swap=swap)


FIBONACCI = "L: t = a + b\na = b\nb = t\nn = n - 1\nif n goto L\nreturn a"
LOST_COPY = "L: old = i\ni = i + 1\nprint old\nif i goto L"


@pytest.mark.parametrize(
    ("source", "machine", "cost"),
    [
        (FIBONACCI, "rv64", 20),  # two moves on each trip
        (FIBONACCI, "x86-64", 10),  # one exchange
        (LOST_COPY, "rv64", 10),
        ("L: k = 5\nx = x + k\nif x goto L", "rv64", 1),  # the constant is hoisted
    ],
)
def test_moves_within_a_group_of_registers_are_proved_necessary(source, machine, cost):
    found = solved(code_of(source, load_machine(machine)))
    assert found.bound == found.cost == cost


@pytest.mark.parametrize(("machine", "cost"), [(TINY, 3), (exchanging(TINY), 1)])
def test_arguments_that_trade_places_take_three_moves_or_one_exchange(machine, cost):
    function = evolve(dataflow.parse("x = g(b, a)\nreturn x").functions[0], params=("a", "b"))
    found = solved(code_of(function, machine))
    assert found.bound == found.cost == cost


def assert_nothing_beats_the_bound(code, seed):
    """The rivals are random allocations, the plan for a large function, and the optima under other weights."""
    chance, values = random.Random(seed), Values(code)
    weights = evolve(with_random_weights(code, chance), count="instructions")
    with patch.multiple(search, _FINER=60, _ROUNDS_OF_HIGHS=0):
        found, rivals = solved(code, weights), [solved(code, "frequency").solution]
    with patch.multiple(search, _LARGE=0, _TOO_LARGE=0, _SHORTEST_PART=chance.randint(1, 4)):
        in_parts = solved(code, weights)
    rivals += [in_parts.solution, *(realize(Whimsical(values, chance), weights, saves_moves=True) for _ in range(2))]
    for rival in rivals:
        assert check_solution(rival) == []
        assert Tally.of(charges(rival), weights).cost >= found.bound
    assert in_parts.bound <= found.cost


@examples(15)
@given(functions(stops=False, blocks=3), st.sampled_from([Machine.uniform(3), CALLING, exchanging(CALLING)]), seeds)
def test_no_checked_allocation_beats_the_bound(function, machine, seed):
    assert_nothing_beats_the_bound(code_of(function, machine), seed)


@examples(20)
@given(machine_functions(), st.sampled_from([ODD, exchanging(ODD)]), seeds)
def test_no_checked_allocation_of_machine_code_beats_the_bound(function, machine, seed):
    assert_nothing_beats_the_bound(code_of(function, machine), seed)


def executed(program, arguments):
    """How many operations a run executes, and how many edits. The two phis of a swap stand for three."""
    run, own, added = dataflow.execute(program, arguments, write=lambda _: None), 0, 0
    for function in program:
        slots = {name for name in function.variables if re.fullmatch(r"s\d+", name)}
        entry = function.blocks[0].name
        returns = sum(run.edges.get((function.name, source, entry), 0) for source in function.predecessors[entry])
        added += (run.blocks.get((function.name, entry), 0) - returns) * len(slots.intersection(function.params))
        for block in function.blocks:
            runs = run.blocks.get((function.name, block.name), 0)
            edits = [i for i in block.body if i.copied is not None or is_constant(i)]
            others = [i for i in block.body if i.copied is None and not is_constant(i)]
            in_slots = sum(len(slots.intersection(i.uses)) + (i.dest in slots) for i in others)
            added += runs * (len(edits) + in_slots + 3 * len(block.phis) // 2)
            own += runs * len(others)
    return own, added


@examples(12)
@given(sources(pointers=False), st.integers(-3, 9), st.integers(-3, 9))
def test_a_run_executes_as_many_instructions_more_as_its_profile_costs(source, a, b):
    program = dataflow.parse(source.replace("read", "7"))
    profile = alloc.Profile.of(program, [a, b])
    with patch.multiple(search, _FINER=60, _ROUNDS_OF_HIGHS=0):
        best = [alloc.allocate(f, 3, "exact-split", cost=profile, count="instructions", timeout=None) for f in program]
    ran = executed(program.replacing(allocation.function for allocation in best), [a, b])
    assert sum(ran) - executed(program, [a, b])[0] == sum(allocation.cost for allocation in best)


def test_a_jump_on_a_split_edge_is_executed_once_and_the_other_way_falls_through():
    text = (
        "f:\n mv n, a0\n mv a, a1\ntop:\n addi b, a, 1\n beqz n, done\n addi n, n, -1\n sd a, 0(b)\n mv a, b\n"
        " bnez n, top\ndone:\n mv a0, a\n ret\n"
    )
    machine = load_machine("rv64", passing="explicit")
    code = code_of(dataflow.parse(text, "assembly", machine=machine).functions[0], machine)
    edge = next(edge for edge in code.edges() if code.needs_jump(edge))
    solution = solved(code).solution
    spare = [register for register in machine.classes[0].caller_saved if register not in solution.written()][:2]
    solution.on_edge[edge] = [*solution.on_edge.get(edge, ()), Move(*spare, 0)]
    names = [block.name for block in rewrite(solution).blocks]
    assert names[: len(code.cfg)] == code.cfg.names and len(names) > len(code.cfg)
