"""Cheaper spills on a bare graph, with no proof: tabu search over partial colorings (PartialCol, Blöchliger and
Zufferey 2008), with weights. A move gives a spilled node a color, and spills the neighbors that had it."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import count

from alloc.oracle.clock import Deadline
from alloc.oracle.whole.greedy import Neighbors


def better_colorings(
    neighbors: Neighbors, k: int, costs: Mapping[int, int], start: Mapping[int, int], deadline: Deadline
) -> Iterator[dict[int, int]]:
    """Each costs less than the last, until time runs out. A node with no cost keeps its color."""
    colors, rng = dict(start), random.Random(0)
    spilled = neighbors.keys() - colors.keys()
    cost = best = sum(costs[node] for node in spilled)
    prohibitive = 2 * sum(costs.values()) + 1
    price: dict[int, Counter[int]] = defaultdict(Counter)  # of spilling a node's neighbors of one color
    banned_until: dict[tuple[int, int], int] = {}

    def charge(node: int, sign: int) -> None:
        color, amount = colors[node], sign * costs.get(node, prohibitive)
        for other in neighbors[node]:
            price[other][color] += amount

    for node in deadline.watching(colors):
        charge(node, 1)
    for step in count():
        deadline.check()
        moves = [
            (change, node, color)
            for node in deadline.watching(sorted(spilled))
            for color in range(k)
            if price[node][color] < prohibitive
            if (change := price[node][color] - costs[node]) + cost < best or banned_until.get((node, color), 0) <= step
        ]
        if not moves:
            if max(banned_until.values(), default=0) <= step:
                return
            continue
        least = min(moves)[0]
        _, node, color = rng.choice([move for move in moves if move[0] == least])
        for other in sorted(other for other in neighbors[node] if colors.get(other) == color):
            charge(other, -1)
            del colors[other]
            spilled.add(other)
            banned_until[other, color] = step + len(spilled) * 6 // 10 + rng.randint(2, 11)
        spilled.remove(node)
        colors[node] = color
        charge(node, 1)
        cost += least
        if cost < best:
            best = cost
            yield dict(colors)
