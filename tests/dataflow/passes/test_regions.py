"""Traces, superblocks and hyperblocks, judged by the interpreter on arguments that the profile never saw."""

import json
from itertools import pairwise
from xml.etree import ElementTree

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import alloc
import dataflow
from dataflow.passes.optimize import optimize
from dataflow.passes.regions.traces import hot_traces
from dataflow.teach import strategies
from tests.support.behavior import behavior, reread
from tests.support.commands import EXAMPLES, command, report
from tests.support.properties import examples

DIAMOND = """live-in: n
A: if n % 10 == 0 goto C
B: k = 2; goto D
C: k = n
D: print k * 3; n = n - 1; if n > 0 goto A
E: print n
"""
RUNS = st.lists(strategies.arguments(), min_size=3, max_size=3)


def driven(source):
    """The program with a `main` that calls the old one many times, so that more paths are warm."""
    calls = "".join(f"f({a}, {b})\n" for a in (-1, 1, 4) for b in (0, 1, 5))
    return dataflow.parse(source.replace("func main", "func f") + f"func main() {{\n{calls}}}\n")


def size(function):
    return sum(i.op not in ("jmp", "ret") for i in function.instructions())


@pytest.mark.parametrize("passes", ["superblocks", "hyperblocks", "hyperblocks,all,superblocks,hyperblocks"])
def test_output_and_traps_survive(passes):
    changed = []

    @examples(30)
    @given(strategies.sources(branchy=True, blocks=8, statements=2, variables=3, nested=True, traps=True), RUNS)
    def check(source, runs):
        program = driven(source)
        try:
            after = optimize(program, passes, threshold=0.05, growth=300)
        except dataflow.RunError:
            assume(False)
        changed.append(any(i.guard for i in after["f"].instructions()) or size(after["f"]) > size(program["f"]))
        for arguments in runs:
            wanted = behavior(program, arguments, function="f")
            assert [behavior(p, arguments, function="f") for p in (after, reread(after))] == [wanted] * 2

    check()
    assert sum(changed) > 10


@examples(25)
@given(
    strategies.sources(branchy=True, blocks=8, statements=2, variables=4, memory=False, pointers=False),
    strategies.arguments(),
)
def test_hyperblocks_can_be_put_in_ssa_written_as_bril_and_allocated(source, arguments):
    source = source.replace("&", "+").replace(">>", "-")
    program = driven(source)
    after, wanted = optimize(program, "hyperblocks"), behavior(program, arguments, function="f")
    ssa = after.replacing(map(dataflow.to_ssa, after))
    assert dataflow.verify_ssa(ssa["f"]) == []
    assert dataflow.solve("liveness", after["f"]).before(after["f"].blocks[0].name, "block") <= {"a", "b"}
    from_bril = reread(optimize(reread(program, "bril"), "hyperblocks"), "bril")
    allocated = after.replacing([alloc.allocate(after["f"], 4, "briggs").function])
    for version in ssa, reread(after, "bril"), from_bril, allocated:
        assert behavior(version, arguments, function="f") == wanted


@examples(60)
@given(strategies.sources(branchy=True, blocks=8, statements=2), st.sampled_from([0, 20, 1000]))
def test_superblocks_keep_to_the_limit_and_have_one_entrance(source, growth):
    program = driven(source)
    program = program.replacing(map(dataflow.from_ssa, program))
    before, after = program["f"], optimize(program, "superblocks", growth=growth)["f"]
    assert size(after) - size(before) <= len(list(before.instructions())) * growth / 100
    traces = hot_traces(program)["f"]
    ran = {block for (name, block), runs in dataflow.execute(program).blocks.items() if name == "f" and runs}
    assert sorted(block for trace in traces for block in trace) == sorted(ran)
    if growth == 1000:
        assert all(after.predecessors[b] == [a] for trace in traces for a, b in pairwise(trace))


def test_traces_follow_the_likely_edges():
    program = dataflow.parse(DIAMOND)
    assert hot_traces(program, [100]) == {"main": [("A", "B", "D"), ("C",), ("E",)]}
    assert hot_traces(program, [100], threshold=0.95)["main"][:3] == [("A",), ("D",), ("B",)]


def test_tail_duplication_recovers_a_constant():
    program = dataflow.parse(DIAMOND)
    assert "print 6" not in dataflow.unparse(optimize(program, "constants"))
    assert "print 6" in dataflow.unparse(optimize(program, "superblocks,constants", arguments=[100]))
    assert "print 6" not in dataflow.unparse(optimize(program, "superblocks,constants", arguments=[100], growth=10))


def test_a_guarded_write_kills_nothing():
    program = dataflow.parse("live-in: n\nd1: x = 1\nif n > 5 goto J\nd2: x = 8 / n\nJ: print x")
    function = reread(optimize(program, "hyperblocks", arguments=[2]))["main"]
    assert [i.op for i in function.instructions() if i.ends_block] == []
    assert {"d1", "d2"} <= dataflow.solve("reaching_definitions", function).before("J", "instruction")
    assert dataflow.solve("constants", function).before("J", "instruction")["x"] is dataflow.ANY
    assert [behavior(function, [n]) for n in (2, 9, 0)] == [["4"], ["1"], ["division by zero"]]


def test_a_cold_path_stays_out_of_a_hyperblock():
    program = dataflow.parse(DIAMOND.replace("10", "50"))
    guarded = [sum(i.guard is not None for i in f.instructions()) for t in (0.1, 0.01) for f in
               optimize(program, "hyperblocks", arguments=[100], threshold=t)]  # fmt: skip
    assert guarded == [0, 2]


def test_each_run_reads_the_same_input():
    program = dataflow.parse("read n\nif n goto L\nprint 1\nL: print 2")
    assert behavior(optimize(program, "superblocks,hyperblocks", input=iter([0])), [], input=[0]) == ["1", "2"]


def test_the_commands(save, tmp_path):
    path = save("p.tac", DIAMOND)
    (found,) = report("dataflow", "regions", path, 100)
    assert found["traces"][0] == {
        "blocks": ["A", "B", "D"],
        "runs": 100,
        "instructions": 580,
        "side_entrances": [{"source": "C", "target": "D", "count": 10}],
    }
    assert "Never run: C." in command("dataflow", "regions", path, -3).stdout
    picture = ElementTree.fromstring(command("dataflow", "regions", path, "n=100", "--format", "svg").stdout)
    assert {"trace 1", "B: 90 runs"} <= {text.text for text in picture.iter("{http://www.w3.org/2000/svg}text")}
    assert "was given nothing for n" in command("dataflow", "opt", "superblocks", path, status=2).stderr
    assert "only superblocks" in command("dataflow", "opt", "dce", path, 100, status=2).stderr
    assert "from 0 to 1" in command("dataflow", "regions", path, 1, "--threshold", "nan", status=2).stderr
    assert json.loads(command("dataflow", "opt", "all", path, "--format", "json").stdout)["passes"] == [
        "constants", "cse", "lcm", "copies", "dce",
    ]  # fmt: skip


def test_bril_gives_its_own_arguments(save, tmp_path):
    path = save("gcd.bril", "# ARGS: 12 18\n" + (EXAMPLES / "gcd.bril").read_text())
    assert report("dataflow", "regions", path)[0]["traces"]
    command("dataflow", "opt", "superblocks,hyperblocks", path, "-o", tmp_path / "out.bril")
    assert command("dataflow", "exec", tmp_path / "out.bril", 35, 14).stdout == "7\n"
