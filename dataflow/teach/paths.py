"""The meet over all paths, which the fixpoint equals for a distributive analysis (Kam and Ullman 1977)."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from attrs import frozen

from dataflow import limits
from dataflow.display import Displayed
from dataflow.engine.lattices import Shown
from dataflow.errors import UnsupportedError
from dataflow.ir import Function
from dataflow.spec.compile.solve import AnyAnalysis, bind
from dataflow.teach.steps import Steps
from dataflow.teach.system import System


@frozen(eq=False)
class Route:
    """One path from the boundary to a node, in the direction of flow, with its facts in and out."""

    node: int
    earlier: "Route | None"
    facts: tuple[Any, Any]


@frozen
class PointPaths:
    """The IN or the OUT of one node."""

    name: str
    side: str
    routes: Sequence[Route]
    over_paths: Shown
    fixpoint: Shown

    @property
    def differs(self) -> bool:
        return self.over_paths != self.fixpoint


@frozen(eq=False)
class Paths(Displayed):
    system: System
    points: Sequence[PointPaths]  # in program order

    @property
    def differences(self) -> list[PointPaths]:
        return [point for point in self.points if point.differs]

    def each_path(self, point: PointPaths) -> list[tuple[list[str], Shown]]:
        """The names along each path, in program order, and the fact that this path alone gives."""
        system, found = self.system, []
        for route in point.routes:
            names, earlier = [point.name], route.earlier
            while earlier:
                names.append(system.names[earlier.node])
                earlier = earlier.earlier
            fact = system.show(route.facts[system.sides.index(point.side)])
            found.append((names[::-1] if system.analysis.forward else names, fact))
        return found


def meet_over_paths(analysis: AnyAnalysis, function: Function, *, per: str = "block") -> Paths:
    """Follow every path of a loop-free function by itself, and meet only at the end.

    >>> import dataflow
    >>> function = dataflow.parse("if c goto L; x = a; L: return x")["main"]
    >>> meet_over_paths("liveness", function).differences
    []
    """
    system = System(bind(analysis, function), per)
    _count_paths(system)
    equations = system.equations
    routes: dict[int, list[Route]] = {}
    for node in system.flow_order:
        arriving: list[tuple[Route | None, Any]] = [
            (route, system.carry(source, node, route.facts[1]))
            for source in system.sources[node]
            for route in routes[source]
        ]
        arriving += [(None, equations.boundary(node))] if node in system.starts else []
        routes[node] = [Route(node, route, (fact, equations.transfer(node, fact))) for route, fact in arriving]
    solution = Steps(system).solution
    points = []
    for node, name in enumerate(system.names):
        for side in "IN", "OUT":
            end = system.sides.index(side)
            met = reduce(equations.lattice.meet, (route.facts[end] for route in routes[node]))
            fixed = (solution.incoming, solution.outgoing)[end][node]
            points.append(PointPaths(name, side, routes[node], system.show(met), system.show(fixed)))
    return Paths(system, points)


def _count_paths(system: System) -> None:
    function = system.function
    if system.loop_heads:
        block = system.flow.cfg.blocks[system.nodes[min(system.loop_heads)].block]
        cause = f"{function.name} has a loop through {block.name}, so its paths cannot all be listed"
        raise UnsupportedError(cause, function.file, block.line)
    paths: dict[int, int] = {}
    for node in system.flow_order:
        paths[node] = (node in system.starts) + sum(paths[source] for source in system.sources[node])
        limits.enforce(paths[node], limits.PATHS, f"paths in {function.name}", function.file)
    limits.enforce(sum(paths.values()), 64 * limits.PATHS, "steps along all paths", function.file)
