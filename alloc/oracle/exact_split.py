"""Ask the splitting oracle about a task, with the allocations of our heuristics to fall back on."""

from contextlib import suppress

from alloc.coloring.graph import Coloring
from alloc.coloring.heuristics import color_by
from alloc.coloring.heuristics.rounds import Run
from alloc.model.errors import AllocatorError, TooFewRegistersError
from alloc.model.solution import Solution
from alloc.oracle.clock import Deadline
from alloc.oracle.split.optimum import split_optimum
from alloc.oracle.split.search import SplitOptimum
from alloc.oracle.whole.spills import cheapest_spills
from alloc.splitting.policies.belady import Belady
from alloc.splitting.realize.realize import realize
from alloc.splitting.values.values import Values
from alloc.task import Task

_SECONDS_FOR_WHOLE = 2.0  # what `exact` gets, where the bound is not met without it


def exact_split(task: Task, deadline: Deadline) -> SplitOptimum:
    task.require_splitting()
    values, weights, registers = Values(task.code, task.live), task.weights, task.registers

    def belady(deadline: Deadline) -> Solution:
        return realize(Belady(values, weights, watch=deadline.check), weights, deadline.check)

    def spilling(coloring: Coloring) -> Solution | None:
        return task.problem.solution(task.problem.locations(coloring, registers))

    def whole_variables(deadline: Deadline) -> Solution | None:
        with suppress(TooFewRegistersError, AllocatorError):  # where operands are equal, splitting needs fewer
            task.problem.require(registers)
            return spilling(cheapest_spills(task.problem, registers, deadline.within(_SECONDS_FOR_WHOLE)).coloring)
        return None

    def linear_scan(_: Deadline) -> Solution | None:
        with suppress(TooFewRegistersError, AllocatorError):
            task.problem.require(registers)
            return spilling(color_by("linear-scan", Run(task.problem, registers)))
        return None

    return split_optimum(values, weights, deadline, (belady, whole_variables), linear_scan)
