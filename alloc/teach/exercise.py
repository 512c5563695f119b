"""Homework from a seed: a small program with a wanted property, a blank sheet and the worked solution."""

import random
from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple, TypeAlias

from attrs import evolve, field, frozen

from alloc.judge.allocate import TIMEOUT, Options, checked, run_method
from alloc.judge.allocation import Allocation
from alloc.oracle.clock import Deadline
from alloc.task import Task
from alloc.teach.exercise_programs import random_exercise
from alloc.teach.sheet import write_sheet
from alloc.teach.steps import Steps
from dataflow.display import Displayed
from dataflow.errors import InputError
from dataflow.formats import parse
from dataflow.ir import Function
from dataflow.ir.machine import is_slot
from dataflow.teach.homework import Form
from dataflow.text import unknown

TRIES = 4000
MAX_REGISTERS, MAX_VARIABLES = 6, 12
Results: TypeAlias = Callable[[str], Allocation]  # by method


class Property(NamedTuple):
    """`holds` asks the heuristics first, so that the oracle runs only on the programs that they let by."""

    holds: Callable[[Results], bool]
    methods: tuple[str, ...]  # those that the solution works through
    task: str


def _fills_every_register(of: Results) -> bool:
    briggs = of("briggs")
    if briggs.spilled or len(set(briggs.assignment.values())) < briggs.registers:
        return False
    return briggs.registers == 2 or _solve(evolve(briggs.task, registers=briggs.registers - 1), "exact").bound != 0


def _coalescing_pays(of: Results) -> bool:
    briggs = of("briggs")
    return bool(briggs.moves) and not (briggs.spilled or of("irc").spilled or of("irc").moves)


PROPERTIES = {
    "no-spill": Property(_fills_every_register, ("briggs",), "Color its interference graph. Nothing need spill."),
    "spill": Property(
        lambda of: 0 < len(of("briggs").spilled) <= 2 and of("briggs").cost == of("exact").cost,
        ("briggs",),
        "Something must spill. Find the cheapest spills, and leave room for their reloads.",
    ),
    "optimism": Property(
        lambda of: bool(of("chaitin").spilled) and not of("briggs").spilled,
        ("chaitin", "briggs"),
        "Show that Chaitin's allocator spills, and that optimistic coloring does not.",
    ),
    "coalescing": Property(
        _coalescing_pays,
        ("irc",),
        "Coalesce conservatively. Nothing need spill, and every move can go.",
    ),
    "linear-scan": Property(
        lambda of: bool(of("linear-scan").spilled) and not of("briggs").spilled,
        ("linear-scan", "briggs"),
        "Show that linear scan spills, and that coloring does not.",
    ),
    "not-optimal": Property(
        lambda of: 0 < len(of("briggs").spilled) <= 3 and of("briggs").cost > of("exact").cost,
        ("briggs",),
        "Run optimistic coloring, spilling the least cost over degree first. Then find a cheaper allocation.",
    ),
}
SPILL_COSTS = {
    "loops": "1 for each instruction that reads the variable and 1 for each write, times 10 in a loop",
    "accesses": "1 for each instruction that reads the variable and 1 for each write",
    "variables": "1",
}


@frozen
class Exercise(Displayed):
    """`solution` holds the heuristics' steps, and `best` an allocation that is proved to be the cheapest."""

    seed: int
    wanted: str  # the name of the property
    program: str
    function: Function = field(repr=False)
    solution: Mapping[str, Steps] = field(repr=False)
    best: Allocation = field(repr=False)

    @property
    def registers(self) -> int:
        return self.best.registers

    @property
    def task(self) -> str:
        costs = f" A spill costs {SPILL_COSTS[self.best.task.cost_model]}." if self.best.spilled else ""
        return f"Allocate this program with K = {self.registers}. {PROPERTIES[self.wanted].task}{costs}"

    @property
    def sheet(self) -> str:
        return write_sheet(self.registers, dict.fromkeys(sorted(self.best.assignment), ""))

    @property
    def form(self) -> Form:
        how = f"Give each variable one of the registers r0 to r{self.registers - 1}, or write spill."
        return Form(how, ("variable", "register"), sorted(self.best.assignment))

    @property
    def answers(self) -> str:
        """The sheet, filled in with one of the right answers."""
        places = sorted(self.best.assignment.items())
        return write_sheet(self.registers, {name: "spill" if is_slot(at) else at for name, at in places})


def exercise(
    property: str = "no-spill",
    seed: int = 1,
    *,
    registers: int = 3,
    variables: int | None = None,
    cost: str = "loops",
    loop: bool = False,
) -> Exercise:
    """A program that has one of the `PROPERTIES`. It has `registers + 3` variables, unless you say.

    With `loop`, the program has one.

    >>> made = exercise("not-optimal", seed=7)
    >>> made.solution["briggs"].allocation.cost > made.best.cost, made.best.optimal
    (True, True)
    """
    if property not in PROPERTIES:
        raise InputError(unknown("property", property, PROPERTIES))
    if cost not in SPILL_COSTS:
        raise InputError(unknown("cost for an exercise", cost, SPILL_COSTS))
    variables = registers + 3 if variables is None else variables
    if not 2 <= registers <= MAX_REGISTERS or not registers < variables <= MAX_VARIABLES:
        raise InputError(f"an exercise has 2 to {MAX_REGISTERS} registers, and more variables, up to {MAX_VARIABLES}")
    rng, wanted = random.Random(f"{property} {seed}"), PROPERTIES[property]
    for _ in range(TRIES):
        program = random_exercise(rng, variables, registers, copies=property == "coalescing")
        if program is None or (loop and "goto" not in program):
            continue
        function = parse(program)["main"]
        task = Task(function, registers, None, cost)
        of = cache(lambda method, task=task: _solve(task, method))
        if wanted.holds(of) and of("exact").optimal:
            solution = {method: Steps(checked(of(method))) for method in wanted.methods}
            # Where a heuristic reaches the optimum, the answers are those that the solution arrives at.
            last, best = of(wanted.methods[-1]), checked(of("exact"))
            if last.cost == best.cost:
                best = evolve(last, bound=best.bound)
            return Exercise(seed, property, program, function, solution, best)
    raise InputError(
        f"none of {TRIES:,} programs of {variables} variables has the property {property} "
        f"with K = {registers}; try another seed, or more variables"
    )


def _solve(task: Task, method: str) -> Allocation:
    return run_method(task, method, Deadline(TIMEOUT), Options(trace=True))
