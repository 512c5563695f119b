"""What a worker process does in a batch: compare the methods on one function, or verify one."""

from fractions import Fraction
from functools import cache
from typing import Any

from attrs import asdict, evolve, field, frozen

from alloc.audit.allocate import target_of
from alloc.audit.compare import compare
from alloc.audit.gaps import SPLIT, gap_within
from alloc.audit.plugins import Plugin
from alloc.audit.reasons import REASON_SECONDS, Reason, find_reason
from alloc.audit.records import Record, comparison_record, reason_record, verdict_record
from alloc.audit.theirs import Answer
from alloc.audit.verify import Verdict, verdict_on
from alloc.formats import Subject
from alloc.machine.machine import Machine
from alloc.model.cost import CostModel
from alloc.model.problem import problem_of
from alloc.oracle.clock import Deadline


@frozen
class Task:
    """A function, with what its own file adds to the settings."""

    subject: Subject
    answer: Answer | None = None
    profile: CostModel | None = None
    machine: Machine | None = None


@frozen
class Settings:
    """The options of `compare`, under its names. Journals are keyed by the `repr`, so it must never change."""

    registers: int | None
    methods: tuple[str, ...]
    allocators: tuple[Plugin, ...]
    cost: str
    spill_choice: str
    timeout: float
    rewrites: bool = field(default=False, repr=False)

    def for_task(self, task: Task) -> dict[str, Any]:
        options = asdict(evolve(self, allocators=_same(self.allocators)), recurse=False)
        return options | {"cost": task.profile or self.cost, "machine": task.machine}


@cache
def _same(allocators: tuple[Plugin, ...]) -> tuple[Plugin, ...]:
    """Equal plug-ins as one object, so that each keeps its process from one function to the next."""
    return allocators


def compare_one(task: Task, settings: Settings) -> Record:
    return comparison_record(compare(task.subject, **settings.for_task(task)))


@frozen
class VerifySettings:
    registers: int | None
    cost: str
    against: str | None
    timeout: float

    def verdict(self, task: Task, deadline: Deadline) -> Verdict:
        assert task.answer is not None
        registers, machine = target_of(task.subject, self.registers, task.machine)
        problem = problem_of(task.subject, task.profile or self.cost, machine)
        return verdict_on(problem, registers, task.answer, deadline, self.against)


def reason_for(verdict: Verdict, deadline: Deadline) -> Reason | None:
    best = verdict.optimum
    return find_reason(best.problem, best.registers, deadline) if best and best.lower_bound else None


def verify_one(task: Task, settings: VerifySettings) -> Record:
    deadline = Deadline(settings.timeout)
    verdict = settings.verdict(task, deadline)
    reason = reason_for(verdict, deadline.within(REASON_SECONDS))
    return {"file": task.subject.file} | verdict_record(verdict) | reason_record(reason)


def record_within(record: Record, max_gap: Fraction, relative: bool) -> bool | None:
    """`Verdict.within`, for the record of a valid allocation."""
    best = record["split_optimum" if record["against"] == SPLIT else "optimum"]
    if best is None:
        return None if record["against"] == SPLIT else True
    cost, *optima = (Fraction(str(number)) for number in (record["cost"], best["lower_bound"], best["cost"]))
    return gap_within(cost, optima, max_gap, relative)
