"""Search for a small input on which an allocator is invalid or worse than the optimum."""

import random
from collections.abc import Callable
from typing import Any

from attrs import frozen

from alloc.judge.allocate import ALLOCATORS, SPLIT, SPLITTING_METHODS, WHOLE
from alloc.judge.allocation import Allocation
from alloc.judge.compare import COMPARE_TIMEOUT, attempt, beside_the_optimum, oracle_for
from alloc.judge.hunt_cases import KINDS, Kind
from alloc.judge.plugins import Plugin, as_plugin
from alloc.judge.verdict import Comparison, Verdict
from alloc.model.cost import INSTRUCTIONS, CostModel, counting
from alloc.model.errors import TooFewRegistersError
from alloc.oracle.clock import Deadline
from alloc.task import Subject, Task, target_of
from dataflow.errors import InputError
from dataflow.ir.machine import Machine
from dataflow.text import PathLike, unknown
from dataflow.waiting import seconds_of


@frozen
class Counterexample:
    """A small program or graph on which a method is invalid, or worse than the optimum."""

    subject: Subject
    method: str
    comparison: Comparison
    tries: int
    minimal: bool  # nothing more can be removed; false if time ran out first
    against: str = WHOLE

    @property
    def best(self) -> Allocation | None:
        """The allocation that the method loses to."""
        return self.comparison.outcomes[self.against].allocation


@frozen
class _Loss:
    case: Any
    theirs: Verdict
    best: Verdict


def _symptom(verdict: Verdict) -> str:
    """Shrinking keeps this, or a conflict could end as some other bug, such as a crash on the empty graph."""
    if verdict.failure:
        return str(verdict.failure).partition(":")[0]
    return verdict.faults[0].kind if verdict.faults else "cost"


@frozen
class _Trial:
    """One allocator against one oracle, on whichever case it is given."""

    entrant: Plugin | str
    oracle: str
    cases: Kind[Any]
    registers: int
    machine: Machine | None
    cost: CostModel
    rewrites: bool
    valid_only: bool
    seconds: float  # for each side, on each case

    def loss(self, case: Any, like: _Loss | None = None) -> _Loss | None:
        """Whether the allocator loses; while shrinking, in the same way as before."""
        try:
            subject = self.cases.subject(case)
        except InputError:  # a line that others need is gone
            return None
        task = Task(subject, self.registers, self.machine, self.cost)
        oracle_for(task, self.oracle)
        if self.rewrites and task.source("function to rewrite") and task.inputs:
            # A compiler may fairly assume that no program reads what it never wrote.
            return None
        try:
            task.require_room()
            theirs = attempt(task, self.entrant, self.seconds, rewrites=self.rewrites)
            if theirs.allocation and (self.valid_only or not theirs.allocation.cost):
                return None
            if like and _symptom(like.theirs) != _symptom(theirs):
                return None
            best = attempt(task, self.oracle, self.seconds)
        except TooFewRegistersError:
            return None
        if not best.allocation or (theirs.allocation and theirs.allocation.exact_cost <= best.allocation.exact_cost):
            return None
        return _Loss(case, theirs, best)

    def search(self, seed: int, deadline: Deadline) -> tuple[_Loss, int] | None:
        """The first loss, and how many cases it took."""
        largest_class = max(len(each.registers) for each in self.machine.classes) if self.machine else self.registers
        generated, tries = self.cases.generate(random.Random(seed), largest_class), 0
        while deadline.remaining:
            tries += 1
            if found := self.loss(next(generated)):
                return found, tries
        return None

    def shrunk(self, found: _Loss, deadline: Deadline) -> tuple[_Loss, bool]:
        """And whether nothing more can be removed."""
        while deadline.remaining:
            for smaller in self.cases.smaller(found.case):
                if not deadline.remaining:
                    break
                if again := self.loss(smaller, found):
                    found = again
                    break
            else:
                return found, True
        return found, False


def hunt(
    method: Plugin | str | Callable[[Any, int], Any],
    registers: int | None = None,
    *,
    kind: str | None = None,
    seed: int = 0,
    cost: str = "loops",
    count: str = "accesses",
    timeout: float | None = COMPARE_TIMEOUT,
    machine: Machine | PathLike | None = None,
    rewrites: bool = False,
    against: str | None = None,
    valid_only: bool = False,
) -> Counterexample | None:
    """`method` is one of ours by name, or a user's allocator. Finding nothing proves nothing.

    The `kind` of case is graphs, and it is held `against` exact. For a method that splits or `rewrites`, and
    where instructions are counted, they are programs and exact-split. With `valid_only`, a valid allocation
    never loses.

    >>> len(hunt("chaitin", registers=2).subject.names)
    4
    """
    registers, target = target_of(None, registers, machine)
    if isinstance(method, str) and ":" not in method and method not in ALLOCATORS:
        raise InputError(unknown("method", method, ALLOCATORS))
    entrant = method if isinstance(method, str) and method in ALLOCATORS else as_plugin(method)
    splits = rewrites or entrant in SPLITTING_METHODS
    oracle = against or (SPLIT if splits or count == INSTRUCTIONS else WHOLE)
    kind = kind or ("programs" if splits or oracle == SPLIT else "graphs")
    if kind not in KINDS:
        raise InputError(unknown("kind of case", kind, KINDS))
    each = max(1.0, seconds_of(timeout) / 5)
    trial = _Trial(entrant, oracle, KINDS[kind], registers, target, counting(cost, count), rewrites, valid_only, each)
    if not (searched := trial.search(seed, Deadline(timeout))):
        return None
    first, tries = searched
    found, minimal = trial.shrunk(first, Deadline(timeout))
    task, name = found.theirs.task, found.theirs.method
    outcomes = {name: found.theirs, oracle: found.best}
    if WHOLE not in outcomes:
        outcomes[WHOLE] = attempt(task, WHOLE, each)
    comparison = beside_the_optimum(task, outcomes, Deadline(each))
    return Counterexample(task.subject, name, comparison, tries, minimal, oracle)
