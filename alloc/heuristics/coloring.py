"""Graph coloring: Chaitin (1982), and with the optimism of Briggs, Cooper and Torczon (1994)."""

import heapq

from alloc.heuristics.rounds import Attempt, Candidates, Run
from alloc.model.graph import Graph, lowest_free


def color(run: Run, optimistic: bool) -> Attempt:
    graph = run.graph()
    stack, spills = simplify(run, graph, optimistic)
    if spills and run.problem.restarts:  # Chaitin inserts the spill code before he selects anything
        return {}, spills
    colors, uncolored = select(run, graph, stack)
    return colors, spills + uncolored


def simplify(run: Run, graph: Graph, optimistic: bool) -> tuple[list[int], list[int]]:
    """Remove every node. Returns the stack, and the nodes given up without optimism."""
    k = run.registers
    degree = {node: len(near) for node, near in graph.neighbors.items() if node not in graph.precolored}
    low = [node for node in degree if degree[node] < k]
    candidates = Candidates(run, degree, run.problem.weights)
    for node in degree:
        if degree[node] >= k:
            candidates.add(node)

    stack, spills = [], []
    while degree:
        if low:
            node = heapq.heappop(low)
            run.note("simplify", [node], "degree {} < {}", degree[node], k)
            stack.append(node)
        elif optimistic:
            stack.append(node := candidates.take(degree))
        else:
            spills.append(node := candidates.take(degree))
            run.note("spill", [node], "without optimism, a candidate is spilled at once")
        del degree[node]
        for neighbor in graph.neighbors[node]:
            if neighbor in degree:
                degree[neighbor] -= 1
                if degree[neighbor] == k - 1:
                    heapq.heappush(low, neighbor)
    return stack, spills


def select(run: Run, graph: Graph, stack: list[int]) -> Attempt:
    """Put the nodes back in reverse, each with the lowest color that no neighbor has."""
    colors, uncolored = dict(run.problem.fixed), []
    for node in reversed(stack):
        taken = set(map(colors.get, graph.neighbors[node])) - {None}
        if len(taken) < run.registers:
            colors[node] = lowest_free(taken)
            run.note(
                "select",
                [node],
                "neighbors hold {} of {} registers",
                len(taken),
                run.registers,
                color=colors[node],
            )
        else:
            uncolored.append(node)
            run.note("spill", [node], "neighbors hold all {} registers", run.registers)
    return colors, uncolored
