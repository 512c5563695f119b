"""What the functions of `alloc` take and give beyond the commands."""

import json

import networkx
import pytest

import alloc
import dataflow
from tests.support.commands import EXAMPLES, command, report

POWER = EXAMPLES / "power.tac"


def test_ones_own_weights_decide_what_is_spilled():
    function = dataflow.parse("read a, b, c; print a; print b; print c")["main"]
    for cheap in "ab":
        weights = {"a": 9, "b": 9, "c": 9} | {cheap: 0.5}
        best = alloc.allocate(function, 2, "exact", cost=weights, timeout=None)
        assert (best.optimal, best.cost, best.spilled) == (True, 0.5, (cheap,))
    best = alloc.allocate(networkx.complete_graph("abc"), 2, "exact", cost={"a": 3, "b": 2, "c": 2.5})
    assert (best.spilled, best.cost) == (("b",), 2)


@pytest.mark.parametrize(
    ("weights", "says"), [({"z": 1}, "variable 'z'"), ({"x": -1}, "from 0"), ({"x": "2"}, "number")]
)
def test_weights_that_make_no_sense(weights, says):
    with pytest.raises(dataflow.InputError, match=says):
        alloc.allocate(POWER, 3, cost=weights)


def test_report_gives_the_json_of_the_command():
    for value, words in (
        (alloc.allocate(POWER, 3, "exact"), ("run", POWER, "-k", 3, "--method", "exact")),
        (alloc.steps(POWER, 3), ("run", POWER, "-k", 3, "--steps")),
        (alloc.minimum(POWER), ("minimum", POWER)),
        (alloc.exercise("spill", seed=3), ("exercise", "spill", "--seed", 3)),
    ):
        (ours,), (printed,) = json.loads(alloc.report(value, "json"))["functions"], report("alloc", *words)
        assert ours == {key: value for key, value in printed.items() if key != "reason"}


def test_graph_is_what_the_command_prints():
    for options, words in ({}, ()), ({"machine": "x86-64"}, ("--machine", "x86-64")):
        printed = command("alloc", "graph", POWER, *words, "--format", "json").stdout
        assert json.loads(alloc.report(alloc.graph(POWER, **options), "json")) == json.loads(printed)
    assert "rax" in json.loads(printed)["nodes"][0]["allowed"]
