"""Every method on machines with constraints: the code runs as the original does, and the cost is the one cost."""

import itertools
import random
from contextlib import suppress

import networkx
import pytest
from hypothesis import given

import alloc
import dataflow
from alloc.model.cost import Tally, charges
from alloc.model.moves import in_sequence
from alloc.model.solution import Move, Swap
from dataflow.ir.machine import Machine, Register, Slot
from dataflow.teach.strategies import arguments, programs
from tests.support.brute_force import subsets_by_cost
from tests.support.constrained import CALLING, ODD, machine_functions, run
from tests.support.properties import examples


def allocations(function, machine, **options):
    for method in (*alloc.METHODS, *alloc.SPLITTING_METHODS[:3]):
        try:
            yield alloc.allocate(function, method=method, machine=machine, **options)
        except alloc.AllocatorError as error:
            if method != "chaitin" or "finds no way" not in str(error):  # it has no optimism for its temporaries
                raise


def priced(allocation):
    return Tally.of(charges(allocation.solution), allocation.task.weights).cost


@examples(60)
@given(machine_functions())
def test_machine_code_reads_what_the_original_read(function):
    found = {each.method: each for each in allocations(function, ODD)}
    for allocation in found.values():
        assert allocation.cost == priced(allocation)
        assert allocation.splits or allocation.cost >= found["exact"].lower_bound
        for seed in range(3):
            assert run(allocation.function, seed, ODD) == run(function, seed)
    assert found["exact"].optimal


@examples(40)
@given(programs(), arguments())
def test_programs_with_calls_print_the_same(program, values):
    wanted = dataflow.execute(program, values).output
    for allocation in allocations(program["main"], CALLING):
        assert allocation.cost == priced(allocation)
        assert dataflow.execute(program.replacing([allocation.function]), values).output == wanted


def list_colorable(neighbors, lists):
    def extend(colors):
        node = min(neighbors.keys() - colors.keys(), key=lambda v: len(lists[v]), default=None)
        if node is None:
            return True
        return any(extend(colors | {node: c}) for c in lists[node] - {colors.get(other) for other in neighbors[node]})

    graph = networkx.Graph(neighbors)
    while easy := [v for v in graph if graph.degree(v) < len(lists[v])]:
        graph.remove_nodes_from(easy)
    neighbors = {v: set(graph[v]) for v in graph}
    return extend({})


@examples(40)
@given(machine_functions(floats="x"))
def test_exact_equals_a_search_over_spills_and_saved_registers(function):
    best = alloc.allocate(function, method="exact", machine=ODD, cost="accesses")
    problem, saved = best.task.problem, ODD.registers.index("k0")
    for cost, chosen in subsets_by_cost({**problem.weights, "k0": 2}):
        lists = {v: colors if "k0" in chosen else colors - {saved} for v, colors in problem.allowed.items()}
        if list_colorable(problem.graph(chosen - {"k0"}).neighbors, lists):
            assert (best.cost, best.optimal) == (cost, True)
            return
    pytest.fail("the oracle found what the search did not")


def test_a_value_crosses_a_call_in_a_callee_saved_register_or_a_slot():
    function = dataflow.parse("func main(a) {\nx = a + 1\nL: y = f(a)\nx = x + y\nif x < 9 goto L\nreturn x\n}")["main"]
    best = alloc.allocate(function, method="exact", machine=CALLING)
    assert (best.cost, best.counts["saved"], {best.assignment[name] for name in "ax"}) == (4, 2, {"k0", "k1"})
    calls = [i for i in best.function.instructions() if i.op == "call"]
    assert [(i.dest, i.args) for i in calls] == [("a0", ("a0",))]


@pytest.mark.parametrize("seed", range(30))
def test_nodes_keep_to_the_registers_that_they_allow(seed):
    rng = random.Random(seed)
    graph = networkx.gnp_random_graph(6, 0.6, seed)
    for node in rng.sample(list(graph), 4):
        graph.nodes[node]["allowed"] = rng.sample(["r0", "r1", "r2"], rng.randint(1, 2))
    graph.graph["moves"] = [rng.sample(list(graph), 2) for _ in range(3)]
    choices = [[None, *graph.nodes[node].get("allowed", ["r0", "r1", "r2"])] for node in graph]
    proper = (at for at in itertools.product(*choices) if all(not at[a] or at[a] != at[b] for a, b in graph.edges))
    fewest = min(at.count(None) for at in proper)
    for method in "briggs", "chaitin", "irc", "linear-scan", "exact":
        found = alloc.allocate(graph, 3, method)
        assert all(at[0] == "s" or at in choices[int(node)] for node, at in found.assignment.items())
        assert found.cost >= fewest
    assert (found.cost, found.optimal) == (fewest, True)


def test_moves_that_act_together():
    machine, rng = Machine.uniform(4), random.Random(0)
    for _ in range(500):
        sources = {target: rng.choice([*machine.registers, Slot("s0")]) for target in rng.sample(machine.registers, 4)}
        sources = dict(list(sources.items())[: rng.randint(1, 4)]) | {Slot("s1"): Register("r0")}
        held = {place: place for place in (*machine.registers, "s0", "s1")}
        edits = in_sequence([Move(source, target, 0) for target, source in sources.items()], machine)
        for edit in edits:
            if isinstance(edit, Swap):
                held[edit.first], held[edit.second] = held[edit.second], held[edit.first]
            else:
                held[edit.target] = held[edit.source]
        assert held == {place: sources.get(place, place) for place in held}
        assert sum(isinstance(edit, Move) and edit.source == "s0" for edit in edits) <= 1


def test_linear_scan_fits_operands_that_must_share_a_register():
    found = alloc.allocate(dataflow.parse("read x; y = x; z = x + y; print z"), 1, "linear-scan", trace=True)
    assert found.assignment["x"] == found.assignment["y"] == "r0"
    assert "<html" in alloc.report(found, "html")


def test_linear_scan_fits_whatever_briggs_does():
    rng, tight = random.Random(0), 0
    for _ in range(300):
        shapes = ["{} = {}", "{} = {}", "{} = {} + {}", "{} = {} * {} + {}", "print {}", "if {} goto L"]
        lines = [rng.choice(shapes).format(*rng.choices("abcd", k=4)) for _ in range(rng.randint(2, 6))]
        function = dataflow.parse("\n".join(["L: nop", *lines]))["main"]
        for k in 1, 2:
            with suppress(alloc.AllocatorError, alloc.TooFewRegistersError):
                fitted = alloc.allocate(function, k, "briggs")
                tight += any(len(i.uses) > k for i in function.instructions())
                assert not alloc.compare(function, k, methods=["linear-scan"]).outcomes["linear-scan"].errors, fitted
    assert tight > 5
