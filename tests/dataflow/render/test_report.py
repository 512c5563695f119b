"""`dataflow.report` gives what the commands print."""

import json

import pytest

import dataflow
from tests.support.commands import EXAMPLES, command

POWER = EXAMPLES / "power.tac"


def test_json_equals_that_of_the_command():
    program = dataflow.read(POWER)
    for value, words in (
        (dataflow.solve("liveness", program["main"]), ("run", "liveness", POWER)),
        (dataflow.steps("liveness", program["main"]), ("run", "liveness", POWER, "--steps")),
        (dataflow.solve_program("constants", program, context=1), ("run", "constants", POWER, "--context", 1)),
        (dataflow.why("liveness", program["main"], "x", "mul"), ("why", "liveness", POWER, "x", "--at", "mul")),
        (dataflow.exercise("liveness", seed=3), ("exercise", "liveness", "--seed", 3)),
    ):
        assert json.loads(dataflow.report(value, "json")) == json.loads(
            command("dataflow", *words, "--format", "json").stdout
        )


@pytest.mark.parametrize("format", ["dot", "html"])
def test_contexts_are_drawn_as_the_command_draws_them(format):
    file = EXAMPLES / "calls.tac"
    result = dataflow.solve_program("constants", dataflow.read(file), context=1)
    drawn = command("dataflow", "run", "constants", file, "--context", 1, "--format", format).stdout
    assert dataflow.report(result, format) == drawn and "wrapped" in drawn
