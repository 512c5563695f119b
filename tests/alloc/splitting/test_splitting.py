"""The heuristics that split: their programs run, their costs are true, and each follows its own rule."""

import random
from functools import cache

import pytest
from hypothesis import given

import alloc
import dataflow
from dataflow.ir.machine import is_slot
from dataflow.teach.strategies import arguments, programs
from tests.support.commands import EXAMPLES, command, report
from tests.support.properties import examples

HEURISTICS = "belady", "second-chance", "local"


def accesses(function):
    touched = [place for i in function.instructions() if i.op != "phi" for place in (*i.uses, *i.results)]
    return sum(map(is_slot, [*function.params, *touched]))


@examples(40)
@given(programs(), arguments())
def test_the_program_prints_the_same_and_costs_what_is_said(program, values):
    wanted = dataflow.execute(program, values).output
    for method in HEURISTICS:
        found = alloc.allocate(program["main"], 3, method, cost="accesses")
        assert dataflow.execute(program.replacing([found.function]), values).output == wanted
        assert found.cost == accesses(found.function) == found.counts["loads"] + found.counts["stores"]
        assert alloc.verify(program["main"], found.function, 3, cost="accesses", timeout=0).cost == found.cost


def fewest_loads(steps, k):
    """Over every choice of what to evict. A step is the names that it reads, and the one that it writes."""

    @cache
    def search(position, held):
        if position == len(steps):
            return 0
        reads, written = steps[position]
        later = {name for names, _ in steps[position + 1 :] for name in names}
        if len(held | reads) > k:
            return min(search(position, held - {name}) for name in held - reads)
        after = (held | reads) & later
        choices = [after] if len(after) < k else [after - {name} for name in after]
        return len(reads - held) + min(search(position + 1, each | {written} & later) for each in choices)

    return search(0, frozenset())


@pytest.mark.parametrize("seed", range(20))
def test_in_one_block_the_furthest_next_use_gives_the_fewest_loads(seed):
    rng = random.Random(seed)
    steps = [(frozenset(), f"v{n}") for n in range(4)]
    steps += [(frozenset(f"v{m}" for m in rng.sample(range(n), 2)), f"v{n}") for n in range(4, 12)]
    lines = [f"{name} = {' + '.join(sorted(reads))}" if reads else f"read {name}" for reads, name in steps]
    function = dataflow.parse("\n".join(lines))["main"]
    for method in "local", "belady":
        assert alloc.allocate(function, 3, method).counts["loads"] == fewest_loads(steps, 3)


def test_belady_spills_what_only_passes_through_a_loop_outside_it():
    text = "read a, b, x, n\nL: t = x * x\nx = t + x\nn = n - 1\nif n goto L\ny = a + b\nprint y, x"
    function = dataflow.parse(text)["main"]
    assert alloc.allocate(function, 3, "belady").cost == 4
    assert alloc.allocate(function, 3, "local").cost > 40


def test_second_chance_keeps_a_reloaded_value():
    text = "read a; read b; read c; d = b + c; e = a + d; f = a + e; g = a + f; print g"
    found = alloc.allocate(dataflow.parse(text), 2, "second-chance")
    assert (found.counts["loads"], found.counts["stores"]) == (1, 1)


@pytest.mark.parametrize("method", HEURISTICS)
def test_steps_name_each_reload_and_eviction(method):
    (found,) = report("alloc", "run", EXAMPLES / "power.tac", "-k", 2, "--method", method, "--steps")
    assert {"enter", "reload", "evict"} == {step["kind"] for step in found["steps"]}
    assert {name for step in found["steps"] if step["kind"] == "evict" for name in step["nodes"]} <= {*found["spilled"]}


def test_what_cannot_be_split_is_refused():
    for words, says in (
        ((EXAMPLES / "petersen.col",), "no code"),
        ((EXAMPLES / "power.tac", "--cost", "variables"), "whole variables"),
    ):
        assert says in command("alloc", "run", *words, "-k", 3, "--method", "belady", status=2).stderr
