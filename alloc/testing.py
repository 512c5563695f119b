"""Assertions for the tests of your own allocator."""

from collections.abc import Callable
from typing import Any

from alloc.audit.allocate import TIMEOUT, register_count
from alloc.audit.compare import attempt
from alloc.audit.plugins import as_plugin
from alloc.audit.verify import Verdict, verify
from alloc.formats import as_subject
from alloc.model.allocation import Allocation
from alloc.model.problem import problem_of

__all__ = ["assert_optimal", "assert_valid"]


def assert_valid(
    allocator: str | Callable[[Any, int], Any],
    subject: Any,
    registers: int | None = None,
    *,
    cost: str = "loops",
    timeout: float = TIMEOUT,
) -> Allocation:
    """Fail unless `allocator(networkx_graph, k)` gives a valid assignment for a graph, a function or a file."""
    __tracebackhide__ = True
    subject = as_subject(subject)
    registers, problem = register_count(subject, registers), problem_of(subject, cost)
    problem.require(registers)
    outcome = attempt(problem, registers, as_plugin(allocator), timeout)
    if outcome.allocation is None:
        cause = outcome.failure.__cause__ if outcome.failure else None
        raise AssertionError("\n".join([f"no valid allocation of {subject.name}:", *outcome.errors])) from cause
    return outcome.allocation


def assert_optimal(
    allocator: str | Callable[[Any, int], Any],
    subject: Any,
    registers: int | None = None,
    *,
    max_gap: float = 0,
    cost: str = "loops",
    timeout: float = TIMEOUT,
) -> Verdict:
    """Fail unless the allocation is valid and its cost is proved to be within `max_gap` of the optimum."""
    __tracebackhide__ = True
    subject = as_subject(subject)
    theirs = assert_valid(allocator, subject, registers, cost=cost, timeout=timeout)
    verdict = verify(subject, theirs, registers, cost=cost, timeout=timeout)
    if verdict.optimum and not (within := verdict.within(max_gap)):
        best = verdict.optimum
        if within is None:
            raise AssertionError(
                f"{verdict.name} costs {verdict.cost}; in {timeout:g} s, only {best.lower_bound} was proved necessary"
            )
        raise AssertionError(f"{verdict.name} costs {verdict.cost}, but {best.cost} is enough: {best.assignment}")
    return verdict
