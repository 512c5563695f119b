"""Build a function's interference graph (Chaitin 1982), with liveness from specs/liveness.toml.

The graph is that of the program as it would be rewritten: a spilled variable gives way to a fresh
temporary at each instruction that reads or writes it. The function has no phis.
"""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any, NamedTuple

from alloc.machine.machine import register_operands
from dataflow.bits import members
from dataflow.ir import Function, Instruction
from dataflow.spec.compile.solve import solve_sets
from dataflow.text import natural


class Site(NamedTuple):
    """An instruction, with its variables as numbers."""

    instruction: Instruction
    uses: tuple[int, ...]
    loaded: tuple[int, ...]  # the uses that need a register; the nth has temporary `first_temporary + n`
    dest: int | None
    source: int | None  # of a copy
    first_temporary: int

    @property
    def stored(self) -> int:
        """The temporary for the result."""
        return self.first_temporary + len(self.loaded)


class Temporary(NamedTuple):
    variable: int
    site: Site
    is_store: bool


class Code(Sequence[str]):
    """A function in numbers. As a sequence, it holds the names of its variables and then of all temporaries."""

    def __init__(self, function: Function) -> None:
        live, sets = solve_sets("liveness", function)
        universe = sets.compiler.universes.variables
        self.cfg, self.variables, self.number = live.cfg, universe.names, universe.index
        self.live_in, self.live_out = live.ins, live.outs
        number = self.number.__getitem__
        inputs = {self.variables[v] for v in members(live.ins[0])}.difference(function.params)
        self.arriving = [*map(number, function.params), *map(number, sorted(inputs, key=natural))]
        self.sites: list[list[Site]] = []
        self.size = len(self.variables)
        for block in self.cfg.blocks:
            self.sites.append([])
            for i in block.instructions:
                uses, needed = tuple(map(number, i.uses)), register_operands(i)
                loaded = uses if needed is i.uses else tuple(map(number, needed))
                dest = None if i.dest is None else number(i.dest)
                self.sites[-1].append(Site(i, uses, loaded, dest, uses[0] if i.copied else None, self.size))
                self.size += len(loaded) + 1
        self.all_sites = [site for sites in self.sites for site in sites]

    def temporary(self, node: int) -> Temporary:
        site = self.all_sites[bisect_right(self.all_sites, node, key=lambda site: site.first_temporary) - 1]
        if node == site.stored:
            return Temporary(site.dest or 0, site, True)
        return Temporary(site.loaded[node - site.first_temporary], site, False)

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, node: Any) -> Any:
        """A temporary is `x@7` where line 7 loads x, and `x@7'` where it stores x."""
        if node < len(self.variables):
            return self.variables[node]
        if node >= self.size:
            raise IndexError(node)
        variable, site, is_store = self.temporary(node)
        return f"{self.variables[variable]}@{site.instruction.line}" + "'" * is_store


def build(code: Code, absent: set[int], carried: set[int]) -> tuple[dict[int, set[int]], list[tuple[int, int]]]:
    """The neighbors and the moves, leaving out the `absent` variables and with temporaries for the `carried`."""
    neighbors: dict[int, set[int]] = {v: set() for v in range(len(code.variables)) if v not in absent}
    moves = []
    for sites, live_out in zip(code.sites, code.live_out):
        live = set(members(live_out)) - absent
        for site in reversed(sites):
            dest, source = site.dest, site.source
            if dest is not None:
                live.discard(dest)
                crossing = live - {source} if source in live else live
                results = [dest] * (dest not in absent) + [site.stored] * (dest in carried)
                for result in results:
                    neighbors.setdefault(result, set()).update(crossing)
                if source is not None:
                    origins = [source] * (source not in absent) + [site.first_temporary] * (source in carried)
                    moves += [(result, origin) for result in results for origin in origins if result != origin]
            live.update(site.uses)
            if carried and not carried.isdisjoint(site.uses):
                live -= absent.intersection(site.uses)
                loads = {site.first_temporary + n: v for n, v in enumerate(site.loaded) if v in carried}
                for temporary, variable in loads.items():
                    neighbors[temporary] = live.union(loads) - {temporary, variable}
    arriving = set(code.arriving) - absent
    for variable in arriving:
        neighbors[variable] |= arriving - {variable}
    for node, near in neighbors.items():
        for other in near:
            neighbors[other].add(node)
    return dict(sorted(neighbors.items())), sorted(moves)
