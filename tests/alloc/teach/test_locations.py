"""The chart of where each value lives, against a run of the allocated code along random paths."""

import random

import pytest

import alloc
import dataflow
from alloc.model.code import ENTRY, Site, constant_value
from alloc.model.locations import CONSTANT
from alloc.model.solution import Move, Recompute, Swap
from alloc.render.locations import PlaceChart
from alloc.teach.locations import lines_of
from dataflow.ir.machine import Slot
from tests.support.commands import EXAMPLES
from tests.support.random_programs import random_program

ACROSS_A_CALL = "func f(a, b) {\nc = a * b\nd = a + b\ng(c)\nprint a, b, c, d\n}\nfunc g(x) { print x }"


def run_line(line, solution, places, variables):
    """Each computed value is a new object, so two are equal only if one is a copy of the other."""
    match line.what:
        case Move(source, target):
            places[target] = places.get(source)
        case Swap(first, second):
            places[first], places[second] = places.get(second), places.get(first)
        case Recompute(constant, target):
            places[target] = constant_value(constant)
        case Site() as site if site.is_copy:
            variables[site.results[0].variable] = variables.get(site.uses[0].variable)
        case Site() as site:
            places.update(dict.fromkeys(site.clobbers))
            for n, result in enumerate(site.results):
                variables[result.variable] = constant_value(site.instruction) if site.is_constant else object()
                if placed := solution.placements.get(site.number):
                    places[placed.results[n]] = variables[result.variable]


def check(allocation, rng):
    solution = allocation.solution
    lines = lines_of(solution, allocation.task.weights)
    assert sum(line.cost for line in lines) == allocation.cost
    variables = {variable: object() for variable in solution.arrivals}
    places = {place: variables[variable] for variable, place in solution.arrivals.items()}
    edge, names = (ENTRY, 0), solution.code.variables
    for _ in range(25):
        for line in [line for where in (edge, edge[1]) for line in lines if line.where == where]:
            if isinstance(line.what, Site) and line.what.number in solution.placements:
                assert {use.variable for use in line.what.uses} <= {variable for _, variable in line.before}
            run_line(line, solution, places, variables)
            for place, variable in line.after:
                assert place == CONSTANT or places[place] == variables[variable]
            if line.kind == "instruction" and line.what.uses and not line.what.is_copy:
                waiting = {names[v] for place, v in line.after if isinstance(place, Slot)}
                assert waiting <= set(allocation.spilled)
        if not (onward := solution.code.cfg.successors[edge[1]]):
            break
        edge = edge[1], rng.choice(onward)
    return lines


@pytest.mark.parametrize("method", ["belady", "second-chance", "local", "exact-split"])
def test_each_value_is_where_the_chart_says_and_the_costs_add_up(method):
    kinds = set()
    for seed in range(4 if method == "exact-split" else 25):
        function = random_program(seed, 4, 6)["main"]
        kinds |= {line.kind for line in check(alloc.allocate(function, 3, method), random.Random(seed))}
    assert "store" in kinds or method == "exact-split"


def test_what_lives_across_a_call_is_where_the_call_leaves_it_alone():
    allocation = alloc.allocate(dataflow.parse(ACROSS_A_CALL)["f"], method="belady", machine="x86-64")
    [call] = [line for line in check(allocation, random.Random(0)) if line.kind == "call"]
    assert len({variable for _, variable in call.after}) == 4
    assert not {place for place, _ in call.after} & call.what.clobbers


def test_a_spilled_value_goes_by_the_name_that_it_waits_under():
    assert alloc.allocate(EXAMPLES / "power.tac", 3, "belady").spilled == ("r", "h")
    assert alloc.allocate(EXAMPLES / "fibonacci.tac", 3, "exact-split").spilled == ("n", "b")


def test_the_chart_has_a_column_for_a_slot_that_is_never_read():
    for function in dataflow.read(EXAMPLES / "gcd.bril"):
        chart = PlaceChart(alloc.allocate(function, 3, "local"), "w")
        stored = {line.what.target for line in check(chart.allocation, random.Random(0)) if line.kind == "store"}
        assert stored <= set(chart.slots)
