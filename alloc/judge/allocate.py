"""Our methods, in one table. Run one, and check what it gives."""

from collections.abc import Callable
from typing import Any, NamedTuple

from attrs import evolve

from alloc.check.assignment import check_graph
from alloc.check.fault import Fault
from alloc.check.solution import check_solution
from alloc.coloring.heuristics import HEURISTICS, color_by
from alloc.coloring.heuristics.rounds import SPILL_CHOICES, Run
from alloc.judge.allocation import Allocation
from alloc.judge.inputs import as_subject
from alloc.model.cost import CostModel
from alloc.model.errors import AllocatorError
from alloc.model.evidence import Evidence
from alloc.model.trace import Event
from alloc.model.units import Cost
from alloc.oracle.clock import Deadline, Interrupted, converting
from alloc.oracle.whole.spills import Spills, cheapest_spills
from alloc.splitting.policies import SPLITTING
from alloc.splitting.values.values import Values
from alloc.targets.machine_code import surely_read
from alloc.task import Task
from dataflow.errors import InputError
from dataflow.ir.machine import Machine
from dataflow.text import PathLike, unknown

WHOLE, SPLIT = "exact", "exact-split"
TIMEOUT = 60.0
_BOUND_IS_LOWER = (
    "The best found keeps every register that a call or a return may read, and the bound only those that it must. "
    "More time would not bring the two together; --passing explicit would, or where that is not enough, --signatures."
)


class Options(NamedTuple):
    spill_choice: str = "cost-over-degree"
    coalesce: bool = False
    trace: bool = False


DEFAULTS = Options()


def _color(method: str, task: Task, _deadline: Deadline, options: Options) -> Allocation:
    task.require_room()
    run = Run(task.problem, task.registers, options.spill_choice, [] if options.trace else None)
    return Allocation(task, method, color_by(method, run), trace=run.trace or ())


def _split(method: str, task: Task, _deadline: Deadline, options: Options) -> Allocation:
    from alloc.splitting.realize.realize import realize  # the methods that color need not wait for it to load

    task.require_splitting()
    events: list[Event] = []
    policy = SPLITTING[method](Values(task.code, task.live), task.weights, events if options.trace else None)
    return Allocation(task, method, realize(policy, task.weights), trace=events)


def _exact(method: str, task: Task, deadline: Deadline, options: Options) -> Allocation:
    def allocation(found: Spills) -> Allocation:
        if task.counts_instructions:  # it finds the fewest accesses, and proves nothing of the other instructions
            return Allocation(task, method, found.coloring, moves_optimal=found.moves_optimal)
        return Allocation(task, method, found.coloring, found.bound, moves_optimal=found.moves_optimal)

    task.require_room()
    return converting(allocation, lambda: cheapest_spills(task.problem, task.registers, deadline, options.coalesce))


def _exact_split(method: str, task: Task, deadline: Deadline, _options: Options) -> Allocation:
    from alloc.oracle.exact_split import exact_split  # the splitting oracle takes a while to import

    return converting(
        lambda found: Allocation(task, method, found.solution, found.bound, found.proof, found.evidence),
        lambda: exact_split(task, deadline),
    )


class Method(NamedTuple):
    run: Callable[[str, Task, Deadline, Options], Allocation]
    splits: bool  # it splits live ranges, and so it takes no bare graph
    is_oracle: bool


ALLOCATORS = {
    **dict.fromkeys(HEURISTICS, Method(_color, splits=False, is_oracle=False)),
    WHOLE: Method(_exact, splits=False, is_oracle=True),
    **dict.fromkeys(SPLITTING, Method(_split, splits=True, is_oracle=False)),
    SPLIT: Method(_exact_split, splits=True, is_oracle=True),
}
METHODS = tuple(name for name, method in ALLOCATORS.items() if not method.splits)
SPLITTING_METHODS = tuple(name for name, method in ALLOCATORS.items() if method.splits)


def faults_of(allocation: Allocation) -> list[Fault]:
    if allocation.solution:
        return check_solution(allocation.solution)
    return check_graph(allocation.graph, allocation.assignment, allocation.registers, allocation.task.machine)


def checked(allocation: Allocation) -> Allocation:
    if faults := faults_of(allocation):
        message = f"a fault in Meetpoint: the checker rejects {allocation.method} on {allocation.name}: {faults[0]}"
        raise AllocatorError(message, allocation.task.file)
    return allocation


def run_method(task: Task, method: str, deadline: Deadline, options: Options = DEFAULTS) -> Allocation:
    """The result is not yet checked."""
    for what, word, known in ("method", method, ALLOCATORS), ("spill choice", options.spill_choice, SPILL_CHOICES):
        if word not in known:
            raise InputError(unknown(what, word, known))
    if options.coalesce and method != WHOLE:
        raise InputError("coalesce goes with the method exact; the heuristic that coalesces is irc")

    def run(task: Task) -> Allocation:
        return ALLOCATORS[method].run(method, task, deadline, options)

    if task.has_code and task.function.traits.stores_need_register:
        from alloc.judge.addresses import with_address_register

        return with_address_register(task, run, deadline)

    def bounded() -> Allocation:
        if ALLOCATORS[method].is_oracle and task.has_code and (must := surely_read(task.source())) is not task.subject:
            return _bounded_by(evolve(task, subject=must), task, ALLOCATORS[method], method, deadline, options)
        return run(task)

    if task.has_code and task.function.traits.frame:
        from alloc.judge.finishing import as_it_is_written

        return converting(as_it_is_written, bounded)
    return bounded()


def _bounded_by(must: Task, may: Task, oracle: Method, name: str, deadline: Deadline, options: Options) -> Allocation:
    """Assembly does not say all that it reads. The allocation keeps what it may, and the bound counts what it must."""

    def with_bound(found: Allocation, bound: Cost | None) -> Allocation:
        if found.bound is None or (bound or 0) >= found.bound:
            return found
        return evolve(found, bound=bound or 0, proof=None, evidence=Evidence(), remarks=(_BOUND_IS_LOWER,))

    first_share = deadline.within(deadline.remaining * 2 / 3)
    try:
        found = oracle.run(name, may, first_share, options)
    except Interrupted as interrupt:
        raise Interrupted(with_bound(interrupt.best, 0)) from None
    if not found.bound:
        return found
    return converting(lambda lower: with_bound(found, lower.bound), lambda: oracle.run(name, must, deadline, DEFAULTS))


def allocate(
    subject: Any,
    registers: int | None = None,
    method: str = "briggs",
    *,
    cost: CostModel | None = None,
    count: str = "accesses",
    spill_choice: str = "cost-over-degree",
    coalesce: bool = False,
    timeout: float | None = TIMEOUT,
    check: bool = True,
    trace: bool = False,
    machine: Machine | PathLike | None = None,
) -> Allocation:
    """Allocate a function, an interference graph, a networkx graph, or the one in a file.

    It is for so many `registers` of the abstract machine, or for a `machine`: a name, a spec's path or a `Machine`.
    The `cost` is a model's name, a `Profile`, or a mapping from variables to your own weights (1 if left out).
    By default it is `loops`, and for MIR `frequency`. It may `count` accesses or instructions.

    >>> import networkx
    >>> best = allocate(networkx.cycle_graph(5), registers=2, method="exact")
    >>> best.cost, best.optimal
    (1, True)
    """
    deadline = Deadline(timeout)
    task = Task.of(as_subject(subject, machine), registers, machine, cost, count)
    try:
        allocation = run_method(task, method, deadline, Options(spill_choice, coalesce, trace))
    except Interrupted as interrupt:
        checked(interrupt.best)
        raise
    return checked(allocation) if check else allocation
