"""Dominators, frontiers and loops, against networkx and the definitions."""

import random
from xml.etree import ElementTree

import networkx as nx

from dataflow.cfg import Dominators, FlowGraph, LoopForest, loop_depths
from tests.support.commands import command, report


def graphs(count=400):
    """Every node is reachable from 0, which may have predecessors."""
    for seed in range(count):
        rng = random.Random(seed)
        size = rng.randint(1, 14)
        others = rng.sample(range(1, size), size - 1)
        graph = nx.DiGraph((rng.choice([0, *others[:n]]), node) for n, node in enumerate(others))
        graph.add_node(0)
        graph.add_edges_from((rng.randrange(size), rng.randrange(size)) for _ in range(rng.randint(0, size)))
        yield graph, FlowGraph([list(graph[node]) for node in range(size)])


def test_dominators_and_frontiers_match_networkx():
    for graph, ours in graphs():
        dominators = Dominators(ours)
        assert dict(enumerate(dominators.idom)) == {0: 0} | nx.immediate_dominators(graph, 0)
        assert dict(enumerate(dominators.frontiers)) == {
            n: sorted(f) for n, f in nx.dominance_frontiers(graph, 0).items()
        }


def test_a_dominator_is_on_every_path():
    for graph, ours in graphs(100):
        dominators = Dominators(ours)
        for a in graph:
            around = {0} | nx.descendants(graph.subgraph(set(graph) - {a}), 0) if a else set()
            assert {b for b in graph if dominators.dominates(a, b)} == set(graph) - around


def test_postorder_puts_a_dominator_last():
    for graph, ours in graphs(100):
        assert sorted(ours.postorder) == sorted(graph)
        for node, idom in nx.immediate_dominators(graph, 0).items():
            assert ours.postorder.index(node) <= ours.postorder.index(idom)


def test_loop_depths_count_natural_loops():
    reducible = 0
    for graph, ours in graphs():
        dominators, depths = Dominators(ours), loop_depths(ours)
        assert {n for n in graph if depths[n]} == {n for cycle in nx.simple_cycles(graph) for n in cycle}
        back = [(tail, head) for tail, head in graph.edges if dominators.dominates(head, tail)]
        if nx.is_directed_acyclic_graph(nx.restricted_view(graph, [], back)):
            reducible += 1
            loops = {head: {head} for _, head in back}
            for tail, head in back:
                if tail != head:
                    loops[head] |= {tail} | nx.ancestors(nx.restricted_view(graph, [head], []), tail)
            assert depths == [sum(node in loop for loop in loops.values()) for node in range(len(ours))]
    assert 100 < reducible < 400


def test_an_edge_is_as_deep_as_a_block_placed_on_it():
    for graph, ours in graphs(150):
        forest, new = LoopForest(ours), len(ours)
        for source, target in graph.edges:
            split = [[new if (n, s) == (source, target) else s for s in graph[n]] for n in range(new)]
            assert forest.edge_depth(source, target) == loop_depths(FlowGraph([*split, [target]]))[new]


def test_loops_are_entered_at_their_headers_and_back_edges_break_every_cycle():
    for graph, ours in graphs():
        forest = LoopForest(ours)
        for loop in forest.loops:
            assert nx.is_strongly_connected(graph.subgraph(loop.members))
            assert set(loop.headers) == {
                t for s, t in [(-1, 0), *graph.edges] if t in loop.members and s not in loop.members
            }
        assert nx.is_directed_acyclic_graph(nx.DiGraph(e for e in graph.edges if not forest.is_back_edge(*e)))


def test_a_deep_graph_with_one_busy_exit():
    size = 20_000
    dominators = Dominators(FlowGraph([[n + 1, size] for n in range(size - 1)] + [[size], []]))
    assert dominators.idom == [0, *range(size - 1), 0]
    assert dominators.frontiers == [[], *[[size]] * (size - 1), []]


def test_the_command_and_its_picture(save):
    names = ["</script>", 'a"b', "[red]", "a_b%\\N"]
    a, b, c, d = (f"`{name.replace(chr(92), chr(92) * 2)}`".replace('"', '\\"') for name in names)
    path = save("odd.tac", f"{a}: goto {b}, {c}\n{b}: goto {d}\ndead: nop\n{c}: nop\n{d}: return\n")
    (found,) = report("dataflow", "dominators", path)
    assert [block["idom"] for block in found["blocks"]] == [None, *[names[0]] * 3]
    assert found["unreachable"] == ["dead"]
    picture = ElementTree.fromstring(command("dataflow", "dominators", path, "--format", "svg").stdout)
    shown = {text.text for text in picture.iter("{http://www.w3.org/2000/svg}text")}
    assert shown == {"main", *names, f"DF = {{{names[3]}}}"}
