"""Assertions for the tests of your own allocator."""

from collections.abc import Callable
from typing import Any

from alloc.check.fault import CANNOT_CHECK
from alloc.judge.allocate import SPLIT, TIMEOUT
from alloc.judge.allocation import Allocation
from alloc.judge.compare import attempt, oracle_for, with_both_optima
from alloc.judge.inputs import as_subject
from alloc.judge.plugins import as_plugin
from alloc.judge.verdict import Verdict
from alloc.model.cost import CostModel
from alloc.oracle.clock import Deadline
from alloc.task import Task
from dataflow.ir.machine import Machine
from dataflow.text import PathLike
from dataflow.waiting import seconds_of

__all__ = ["assert_optimal", "assert_valid"]


def assert_valid(
    allocator: str | Callable[[Any, Any], Any],
    subject: Any,
    registers: int | None = None,
    *,
    cost: CostModel | None = None,
    timeout: float | None = TIMEOUT,
    machine: Machine | PathLike | None = None,
    rewrites: bool = False,
) -> Allocation:
    """Fail unless `allocator(networkx_graph, k)` gives a valid assignment for a graph, a function or a file.

    With `rewrites`, it is `allocator(function, k)`, and must give a valid rewritten function.
    """
    __tracebackhide__ = True
    task = Task.of(as_subject(subject, machine), registers, machine, cost)
    allocation = _valid_verdict(allocator, task, timeout, rewrites).allocation
    assert allocation
    return allocation


def _valid_verdict(
    allocator: str | Callable[[Any, Any], Any], task: Task, timeout: float | None, rewrites: bool
) -> Verdict:
    __tracebackhide__ = True
    if not rewrites:
        task.require_room()
    verdict = attempt(task, as_plugin(allocator), timeout, rewrites=rewrites)
    if not verdict.valid:
        cause = verdict.failure.__cause__ if verdict.failure else None
        what = "cannot check the" if verdict.status == CANNOT_CHECK else "no valid"
        raise AssertionError("\n".join([f"{what} allocation of {task.name}:", *verdict.errors])) from cause
    return verdict


def assert_optimal(
    allocator: str | Callable[[Any, Any], Any],
    subject: Any,
    registers: int | None = None,
    *,
    max_gap: float = 0,
    cost: CostModel | None = None,
    count: str = "accesses",
    timeout: float | None = TIMEOUT,
    machine: Machine | PathLike | None = None,
    rewrites: bool = False,
    against: str | None = None,
) -> Verdict:
    """Fail unless the allocation is valid and its cost is proved to be within `max_gap` of the optimum.

    That is the optimum of exact-split for an allocator that `rewrites`, or on a `machine`; and else that of exact.
    """
    __tracebackhide__ = True
    task = Task.of(as_subject(subject, machine), registers, machine, cost, count)
    theirs = _valid_verdict(allocator, task, timeout, rewrites)
    oracle = oracle_for(task, against or (SPLIT if rewrites else None))
    verdict = with_both_optima(theirs, Deadline(timeout), oracle).outcomes[theirs.method]
    if not (within := verdict.within(max_gap)):
        best = verdict.split_optimum if verdict.against == SPLIT else verdict.optimum
        costs = f"{verdict.name} costs {verdict.cost}"
        if best is None:
            raise AssertionError("\n".join([f"{costs}, but {verdict.against} has no answer:", *verdict.notes]))
        if within is None:
            raise AssertionError(f"{costs}; in {seconds_of(timeout):g} s, only {best.lower_bound} was proved necessary")
        how = f"\n{best.function}" if best.splits else f" {best.assignment}"
        raise AssertionError(f"{costs}, but {best.cost} is enough:{how}")
    return verdict
