"""Live intervals over the text of a function. They come from liveness, so they span loops."""

from collections.abc import Collection
from typing import NamedTuple

from alloc.graph.graph import Graph
from alloc.model.interference import Code
from dataflow.bits import members


class Interval(NamedTuple):
    """Half-open. Instruction n, counting from 1, reads at position 2n and writes at 2n + 1."""

    start: int
    end: int
    node: int


def variable_intervals(code: Code) -> list[Interval]:
    starts, ends = dict.fromkeys(code.arriving, 1), dict.fromkeys(code.arriving, 2)
    position = 2
    for sites, live_in, live_out in zip(code.sites, code.live_in, code.live_out):
        for variable in members(live_in):
            starts.setdefault(variable, position)
        for site in sites:
            for variable in site.uses:
                ends[variable] = position + 1
            if site.dest is not None:
                starts.setdefault(site.dest, position + 1)
                ends[site.dest] = position + 2
            position += 2
        ends.update(dict.fromkeys(members(live_out), position))
    return sorted(Interval(start, max(ends.get(v, 0), start + 1), v) for v, start in starts.items())


def temporary_intervals(code: Code, spilled: Collection[int]) -> list[Interval]:
    found = []
    for n, site in enumerate(code.all_sites, 1):
        found += [
            Interval(2 * n, 2 * n + 1, site.first_temporary + k) for k, v in enumerate(site.loaded) if v in spilled
        ]
        if site.dest in spilled:
            found.append(Interval(2 * n + 1, 2 * n + 2, site.stored))
    return found


def graph_intervals(graph: Graph) -> list[Interval]:
    """A bare graph has no text, so each node lasts from its place in the file to its last neighbor's."""
    free = graph.neighbors.keys() - graph.precolored.keys()
    return [Interval(v, max([v, *(near & free)]) + 1, v) for v, near in graph.neighbors.items() if v in free]
