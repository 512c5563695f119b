"""Graph coloring: Chaitin (1982), and with the optimism of Briggs, Cooper and Torczon (1994)."""

import heapq
from collections.abc import Iterable

from alloc.graph.graph import Graph, lowest_free
from alloc.heuristics.rounds import Attempt, Candidates, Run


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
    low_degree = [node for node in degree if degree[node] < k]
    candidates = Candidates(run, degree, run.problem.weights, [node for node in degree if degree[node] >= k])

    def remove(node: int) -> None:
        del degree[node]
        for neighbor in graph.neighbors[node]:
            if neighbor in degree:
                degree[neighbor] -= 1
                if degree[neighbor] == k - 1:
                    heapq.heappush(low_degree, neighbor)

    stack, spills = [], []
    while degree:
        if low_degree:
            node = heapq.heappop(low_degree)
            run.note("simplify", [node], "degree {} < {}", degree[node], k)
            stack.append(node)
        elif optimistic:
            node = candidates.take()
            stack.append(node)
        else:
            node = candidates.take()
            run.note("spill", [node], "without optimism, a candidate is spilled at once")
            spills.append(node)
        remove(node)
    return stack, spills


def select(run: Run, graph: Graph, stack: list[int]) -> Attempt:
    """Put the nodes back in reverse, each with the lowest color that no neighbor has."""
    selection = Selection(run)
    while stack:
        node = stack.pop()
        selection.color_or_spill(node, graph.neighbors[node])
    return selection.colors, selection.spills


class Selection:
    """The colors given so far, and the nodes for which none was left."""

    def __init__(self, run: Run) -> None:
        self.run, self.colors = run, dict(run.problem.fixed)
        self.spills: list[int] = []

    def color_or_spill(
        self, node: int, neighbors: Iterable[int], why: str = "neighbors hold {} of {} registers"
    ) -> None:
        k = self.run.registers
        taken = set(map(self.colors.get, neighbors)) - {None}
        if len(taken) < k:
            self.colors[node] = lowest_free(taken)
            self.run.note("select", [node], why, len(taken), k, color=self.colors[node])
        else:
            self.spills.append(node)
            self.run.note("spill", [node], "neighbors hold all {} registers", k)
