"""Graph coloring: Chaitin (1982), and with the optimism of Briggs, Cooper and Torczon (1994)."""

import heapq
from collections.abc import Iterable, Sequence
from itertools import chain, filterfalse

from alloc.graphs.graph import Graph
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
    degree = {node: len(near) for node, near in graph.neighbors.items() if node not in graph.precolored}
    k = run.room(degree)
    low_degree = [node for node in degree if degree[node] < k[node]]
    candidates = Candidates(run, degree, run.problem.weights, [node for node in degree if degree[node] >= k[node]])

    def remove(node: int) -> None:
        del degree[node]
        for neighbor in graph.neighbors[node]:
            if neighbor in degree:
                if degree[neighbor] == k[neighbor]:  # it is about to fall below
                    heapq.heappush(low_degree, neighbor)
                degree[neighbor] -= 1

    stack, spills = [], []
    while degree:
        if low_degree:
            node = heapq.heappop(low_degree)
            run.note("simplify", [node], "degree {} < {}", degree[node], k[node])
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
        self,
        node: int,
        neighbors: Iterable[int],
        why: str = "neighbors hold {} of {} registers",
        merged: Sequence[int] = (),
    ) -> None:
        """The nodes that were `merged` into this one must be able to take its color too."""
        problem, choices = self.run.problem, self.run.choices(node)
        taken = set(map(self.colors.get, neighbors))
        taken.discard(None)
        preferred: list[int] = []
        if problem.allowed:
            for other in merged:
                choices = [color for color in choices if color in self.run.choices(other)]
            preferred = [c for each in (node, *merged) for c in problem.preferred.get(each, ()) if c in choices]
            taken.intersection_update(choices)
        if len(taken) < len(choices):
            self.colors[node] = next(filterfalse(taken.__contains__, chain(preferred, choices)))
            if self.run.trace is not None:
                self.run.note("select", [node], why, len(taken), len(choices), color=self.colors[node])
        else:
            self.spills.append(node)
            reason = "neighbors hold all {} registers" if choices else "no register meets all its constraints"
            self.run.note("spill", [node], reason, len(choices))
