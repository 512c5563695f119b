"""Set allocators beside the optimum on one function.

`compare` does that for our methods and a user's. `verify` is a comparison with one entrant, whose answer is given,
and `audit` is one with a compiler's answers.
"""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from attrs import evolve

from alloc.judge.allocate import ALLOCATORS, DEFAULTS, SPLIT, TIMEOUT, WHOLE, Options, checked, faults_of, run_method
from alloc.judge.allocation import Allocation
from alloc.judge.answers import as_answer, read_answer
from alloc.judge.foreign import check_answer, colored_by
from alloc.judge.inputs import as_subject
from alloc.judge.plugins import Plugin, as_plugin
from alloc.judge.verdict import YOURS, Answer, Comparison, Verdict
from alloc.model.cost import CostModel
from alloc.model.errors import AllocatorError, TooFewRegistersError
from alloc.oracle.clock import Deadline, Interrupted, converting
from alloc.task import Task
from dataflow.errors import InputError, MeetpointError, UnsupportedError
from dataflow.ir.machine import Machine
from dataflow.text import PathLike, fresh, unknown

COMPARE_TIMEOUT = 10.0
# Where the gap is held to exact-split, the other oracle only gets a glance.
_GLANCE_SECONDS, _GLANCE_INSTRUCTIONS = 2.0, 150


def compare(
    subject: Any,
    registers: int | None = None,
    *,
    methods: Iterable[str] | None = None,
    allocators: Iterable[Plugin | str | Callable[[Any, int], Any]] = (),
    cost: CostModel | None = None,
    count: str = "accesses",
    spill_choice: str = "cost-over-degree",
    timeout: float | None = COMPARE_TIMEOUT,
    trace: bool = False,
    machine: Machine | PathLike | None = None,
    rewrites: bool = False,
) -> Comparison:
    """`methods` are ours; by default, every heuristic that can take the subject. The two oracles always run.

    `allocators` are a user's: each a `function(networkx_graph, k)` or its name as "module:function".
    With `rewrites`, each is a `function(function, k)` that returns the rewritten function.

    >>> import networkx
    >>> outcomes = compare(networkx.cycle_graph(4), registers=2).outcomes
    >>> outcomes["chaitin"].allocation.cost, outcomes["exact"].allocation.cost
    (1, 0)
    """
    task = Task.of(as_subject(subject, machine), registers, machine, cost, count)
    options = Options(spill_choice, trace=trace)
    return compare_allocators(task, methods, map(as_plugin, allocators), timeout, options, rewrites)


def verify(
    subject: Any,
    allocation: Any,
    registers: int | None = None,
    *,
    cost: CostModel | None = None,
    count: str = "accesses",
    timeout: float | None = TIMEOUT,
    machine: Machine | PathLike | None = None,
    against: str | None = None,
) -> Verdict:
    """Check an assignment (a mapping from name to register), an `Allocation`, a rewritten function, or a file of one.

    `against` is exact or exact-split; by default the second if there is a `machine`, or instructions are counted.

    >>> import networkx
    >>> verify(networkx.Graph([("a", "b")]), {"a": 0, "b": 0}, registers=2).errors
    ['a and b interfere, but share r0']
    """
    deadline = Deadline(timeout)
    task = Task.of(as_subject(subject, machine), registers, machine, cost, count)
    if isinstance(allocation, Allocation):
        assignment_says_it_all = not (allocation.splits or allocation.task.machine) or allocation.function is None
        allocation = allocation.assignment if assignment_says_it_all else allocation.function
    is_file = isinstance(allocation, str | os.PathLike)
    answer = read_answer(allocation, task.subject, task.machine) if is_file else as_answer(allocation, task.name)

    def yours(comparison: Comparison) -> Verdict:
        return comparison.outcomes[YOURS]

    return converting(yours, lambda: verify_answer(task, answer, deadline, against))


def compare_allocators(
    task: Task,
    methods: Iterable[str] | None,
    plugins: Iterable[Plugin],
    timeout: float | None,
    options: Options,
    rewrites: bool,
) -> Comparison:
    """Each allocator and each oracle has the whole timeout."""
    task.require_room()
    task.problem.graph()  # built once, and charged to no method
    if methods is None:
        methods = [name for name, m in ALLOCATORS.items() if not m.is_oracle and (task.can_split or not m.splits)]
    entrants: dict[str, Plugin | str] = {method: method for method in methods if method != WHOLE}
    if stranger := next((method for method in entrants if method not in ALLOCATORS), None):
        raise InputError(unknown("method", stranger, ALLOCATORS))
    for plugin in plugins:
        entrants[fresh(plugin.name, {*entrants, *ALLOCATORS})] = plugin
    entrants[WHOLE] = WHOLE
    outcomes = {name: attempt(task, entrant, timeout, options, rewrites) for name, entrant in entrants.items()}
    return beside_the_optimum(task, outcomes, Deadline(timeout))


def judge_answers(task: Task, answers: Mapping[str, Answer], deadline: Deadline) -> Comparison:
    """Set a compiler's finished allocations beside exact-split. The checker takes as long as it needs."""
    best = checked(run_method(task, SPLIT, deadline))
    outcomes = {name: check_answer(task, answer, Deadline(None), name) for name, answer in answers.items()}
    return Comparison.of(task, outcomes, SPLIT, best)


def verify_answer(task: Task, answer: Answer, deadline: Deadline, against: str | None = None) -> Comparison:
    against = oracle_for(task, against)
    return with_both_optima(check_answer(task, answer, deadline), deadline, against)


def with_both_optima(verdict: Verdict, deadline: Deadline, against: str) -> Comparison:
    """The oracles share the time, and the one that the gap is held `against` gets most of it."""
    task, outcomes = verdict.task, {verdict.method: verdict}
    if verdict.exact_cost is None:
        return Comparison.of(task, outcomes, against)
    share = deadline if against == SPLIT else deadline.within(deadline.remaining / 2)
    try:
        split, notes = _split_optimum(task, share)
    except Interrupted as interrupt:
        raise Interrupted(Comparison.of(task, outcomes, against, checked(interrupt.best))) from None
    if against == SPLIT and (task.length > _GLANCE_INSTRUCTIONS or task.counts_instructions):
        return Comparison.of(task, outcomes, against, split, notes)

    def with_whole(whole: Allocation) -> Comparison:
        return Comparison.of(task, outcomes | {WHOLE: Verdict.accepting(checked(whole))}, against, split, notes)

    try:
        rest = deadline.within(_GLANCE_SECONDS) if against == SPLIT else deadline
        return converting(with_whole, lambda: run_method(task, WHOLE, rest))
    except TooFewRegistersError:
        note = "Spilling whole variables cannot fit so few registers, so there is no such optimum to compare with."
    except AllocatorError as error:
        note = f"There is no answer from exact: {error.message}."
    return Comparison.of(task, outcomes, against, split, (*notes, note))


def beside_the_optimum(task: Task, outcomes: Mapping[str, Verdict], deadline: Deadline) -> Comparison:
    """Ask exact-split, unless it is among the outcomes already."""
    split, notes = (outcomes[SPLIT].allocation, ()) if SPLIT in outcomes else _split_optimum(task, deadline)
    return Comparison.of(task, outcomes, oracle_for(task, None), split, notes)


def oracle_for(task: Task, against: str | None) -> str:
    """The oracle that a gap is held to."""
    if against is None:
        return SPLIT if (task.machine or task.counts_instructions) and task.can_split else WHOLE
    if against not in (WHOLE, SPLIT):
        raise InputError(unknown("oracle", against, (WHOLE, SPLIT)))
    if against == SPLIT and not task.can_split:
        raise UnsupportedError("exact-split needs code, and a cost that prices its loads and stores", task.file)
    if against == WHOLE and task.counts_instructions:
        raise UnsupportedError("exact only finds the fewest accesses; instructions are held against exact-split")
    return against


def _split_optimum(task: Task, deadline: Deadline) -> tuple[Allocation | None, tuple[str, ...]]:
    """The answer of exact-split, or a note on why there is none. Whether an allocation is valid does not rest on it."""
    if not task.can_split:
        return None, ()
    try:
        return checked(run_method(task, SPLIT, deadline)), ()
    except TooFewRegistersError as error:
        return None, (f"The bound of exact-split does not apply, as it cannot fit so few registers: {error.message}.",)
    except MeetpointError as error:
        return None, (f"There is no answer from exact-split: {error.message}.",)


def attempt(
    task: Task,
    allocator: Plugin | str,
    timeout: float | None,
    options: Options = DEFAULTS,
    rewrites: bool = False,
) -> Verdict:
    """Run one of our methods or a user's allocator, and check its answer. No oracle is asked."""
    if isinstance(allocator, Plugin):
        return _attempt_plugin(task, allocator, timeout, rewrites)
    start = time.perf_counter()
    try:
        allocation = run_method(task, allocator, Deadline(timeout), options)
    except AllocatorError as error:
        return Verdict(task, allocator, failure=error, seconds=time.perf_counter() - start)
    seconds = time.perf_counter() - start
    if faults := faults_of(allocation):
        return Verdict(task, allocator, dict(allocation.assignment), tuple(faults), seconds=seconds)
    return Verdict.accepting(allocation, seconds)


def _attempt_plugin(task: Task, plugin: Plugin, timeout: float | None, rewrites: bool) -> Verdict:
    function = task.source("function to rewrite") if rewrites else None
    name = fresh(plugin.name, ALLOCATORS)
    plugin.prepare()
    start = time.perf_counter()
    try:
        if function is None:
            return evolve(colored_by(plugin, task, timeout, name), seconds=time.perf_counter() - start)
        answer = plugin.rewrite(function, task.machine or task.registers, timeout)
    except MeetpointError as error:
        return Verdict(task, name, failure=error, seconds=time.perf_counter() - start)
    seconds = time.perf_counter() - start
    return evolve(check_answer(task, answer, Deadline(timeout), name), seconds=seconds)
