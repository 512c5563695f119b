"""The machine model written again, as plainly as possible, to judge the product against."""

from itertools import combinations, product

import networkx

from dataflow.ir import Expr


def instruction_graph(function):
    """The reachable instructions as (block, position). Each block also has a node for its end."""
    graph = networkx.DiGraph()
    for block in function.blocks:
        for n, instruction in enumerate([*block.instructions, None]):
            graph.add_node((block.name, n), code=instruction, live_out=() if instruction else block.live_out)
        networkx.add_path(graph, [(block.name, n) for n in range(len(block.instructions) + 1)])
        graph.add_edges_from(((block.name, len(block.instructions)), (s, 0)) for s in function.successors[block.name])
    entry = (function.blocks[0].name, 0)
    return graph.subgraph({entry} | networkx.descendants(graph, entry)).copy(), entry


def live_before(graph, reads, writes):
    live = {node: set() for node in graph}
    todo = [(node, name) for node in graph for name in reads[node]]
    while todo:
        node, name = todo.pop()
        if name not in live[node]:
            live[node].add(name)
            todo += [(p, name) for p in graph.predecessors(node) if writes[p] != name]
    return live


def interference_after_spilling(function, spilled):
    """Insert the loads and stores for real, then find the liveness and the interference of that code."""
    old, entry = instruction_graph(function)
    graph, reads, writes, copied = networkx.DiGraph(), {}, {}, {}
    ends = {}
    for node, about in old.nodes(data=True):
        code, steps = about["code"], []
        if code is None:
            steps.append((None, [v for v in about["live_out"] if v not in spilled], None))
        else:
            direct = code.op in ("print", "call") and not any(isinstance(a, Expr) for a in code.args)
            renamed = {v: (node, v) if v in spilled else v for v in code.uses if not (direct and v in spilled)}
            steps += [(new, [], None) for v, new in renamed.items() if v in spilled]
            dest = (node, "result!") if code.dest in spilled else code.dest
            steps.append((dest, list(renamed.values()), renamed.get(code.copied)))
            steps += [(None, [dest], None)] * (code.dest in spilled)
        for n, step in enumerate(steps):
            writes[node, n], reads[node, n], copied[node, n] = step
        networkx.add_path(graph, [(node, n) for n in range(len(steps))])
        ends[node] = node, len(steps) - 1
    graph.add_edges_from((ends[a], (b, 0)) for a, b in old.edges)
    live = live_before(graph, reads, writes)
    found = networkx.complete_graph(live[entry, 0] | set(function.params) - set(spilled))
    found.graph["copies"] = [(writes[node], source) for node, source in copied.items() if source]
    for node, dest in writes.items():
        if dest is not None:
            found.add_node(dest)
            after = set().union(*(live[s] for s in graph.successors(node)))
            found.add_edges_from((dest, other) for other in after - {dest, copied[node]})
    return found


def colorable(graph, k, fixed=None):
    core = graph if fixed else networkx.k_core(graph, k)
    nodes = sorted(core, key=lambda node: (node not in (fixed or ()), -core.degree(node)))

    def extend(colors):
        if len(colors) == len(nodes):
            return True
        node = nodes[len(colors)]
        choices = [fixed[node]] if fixed and node in fixed else range(k)
        return any(extend(colors | {node: c}) for c in choices if all(colors.get(other) != c for other in core[node]))

    return extend({})


def subsets_by_cost(weights):
    subsets = [set(chosen) for size in range(len(weights) + 1) for chosen in combinations(weights, size)]
    return sorted(((sum(weights[v] for v in subset), subset) for subset in subsets), key=lambda pair: pair[0])


def access_counts(function):
    graph, entry = instruction_graph(function)
    code = dict(graph.nodes(data="code"))
    reads = {node: i.uses if i else graph.nodes[node]["live_out"] for node, i in code.items()}
    writes = {node: i and i.dest for node, i in code.items()}
    touches = [*(live_before(graph, reads, writes)[entry] | set(function.params))]
    touches += [name for i in code.values() if i for name in (*i.uses, i.dest) if name]
    return {name: touches.count(name) for name in (*touches, *function.addressed)}


def cheapest_spills(function, k):
    """The least count of accesses, and every set of spills that costs it; None and no sets if none fits."""
    least, found = None, []
    for cost, spilled in subsets_by_cost(access_counts(function)):
        if found and cost > least:
            break
        if spilled >= set(function.addressed) and colorable(interference_after_spilling(function, spilled), k):
            least, found = cost, [*found, spilled]
    return least, found


def fewest_copies(graph, k):
    """Over every coloring. Only the ends of copies are enumerated; the rest need just fit."""
    ends = list(dict.fromkeys(node for copy in graph.graph["copies"] for node in copy))
    colorings = (dict(zip(ends, colors)) for colors in product(range(k), repeat=len(ends)))
    proper = (at for at in colorings if all(at[a] != at[b] for a in ends for b in graph[a] if b in at))
    scored = sorted(((sum(at[a] != at[b] for a, b in graph.graph["copies"]), at) for at in proper), key=lambda s: s[0])
    return next(score for score, at in scored if colorable(graph, k, at))


def best_coloring(graph, k):
    """The least (cost, moves that remain) over every way to color or spill each node."""
    choices = [[about["register"]] if "register" in about else [None, *range(k)] for _, about in graph.nodes(data=True)]
    scores = []
    for colors in product(*choices):
        at = dict(zip(graph, colors))
        if all(at[a] is None or at[a] != at[b] for a, b in graph.edges):
            cost = sum(graph.nodes[v].get("weight", 1) for v in graph if at[v] is None)
            scores.append((cost, sum(at[a] is None or at[a] != at[b] for a, b in graph.graph.get("moves", ()))))
    return min(scores)
