"""Linear scan (Poletto and Sarkar 1999)."""

from bisect import insort
from collections.abc import Iterable, Mapping

from alloc.heuristics.rounds import Attempt, Run
from alloc.model.graph import lowest_free
from alloc.model.intervals import Interval, graph_intervals, temporary_intervals
from alloc.model.problem import ProgramProblem


def linear_scan(run: Run) -> Attempt:
    problem = run.problem
    if isinstance(problem, ProgramProblem):
        kept = [interval for interval in run.intervals if interval.node not in run.spilled]
        return scan(run, [*kept, *temporary_intervals(problem.code, run.spilled)], {})
    graph = run.graph()
    barred = {v: {problem.fixed[u] for u in near if u in problem.fixed} for v, near in graph.neighbors.items()}
    return scan(run, graph_intervals(graph), barred)


def scan(run: Run, intervals: Iterable[Interval], barred: Mapping[int, set[int]]) -> Attempt:
    """`barred` gives the registers that a node's precolored neighbors hold."""
    register, spills = dict(run.problem.fixed), []
    active: list[Interval] = []  # by increasing end point
    for current in sorted(intervals, key=lambda interval: (interval.start, interval.node)):
        while active and active[0].end <= current.start:
            old = active.pop(0)
            run.note(
                "expire",
                [old.node],
                "it has ended when {} starts",
                run.name_of(current.node),
                color=register[old.node],
            )
        avoid = barred.get(current.node, set())
        free = lowest_free({register[interval.node] for interval in active} | avoid)
        if free >= run.registers:
            rivals = [
                i
                for i in (current, *reversed(active))
                if i.node in run.problem.weights and register.get(i.node) not in avoid
            ]
            spill = max(rivals, key=lambda interval: interval.end, default=current)
            run.note(
                "spill",
                [spill.node],
                "no register is free for {}, and {} ends last",
                run.name_of(current.node),
                run.name_of(spill.node),
            )
            spills.append(spill.node)
            if spill is current:
                continue
            active.remove(spill)
            free = register.pop(spill.node)
        register[current.node] = free
        insort(active, current, key=lambda interval: interval.end)
        run.note("select", [current.node], "it starts, and the register is free", color=free)
    return register, spills
