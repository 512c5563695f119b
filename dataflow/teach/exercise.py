"""Homework from a seed: a small program with a wanted property, a blank sheet and the worked solution."""

import os
import random
from itertools import count as counting

from attrs import field, frozen

from dataflow.display import Displayed
from dataflow.errors import ConvergenceError, InputError
from dataflow.formats import parse
from dataflow.ir import Function
from dataflow.spec.compile.solve import AnyAnalysis, bind
from dataflow.spec.language.load import load_spec
from dataflow.spec.language.set_terms import SetSpec
from dataflow.teach.sheet import write_sheet
from dataflow.teach.steps import Steps
from dataflow.teach.system import System
from dataflow.teach.wording import order_name
from dataflow.text import count

TRIES = 3000
MAX_BLOCKS = 20


@frozen
class Exercise(Displayed):
    seed: int
    program: str
    solution: Steps = field(repr=False)

    @property
    def function(self) -> Function:
        return self.solution.system.function

    @property
    def task(self) -> str:
        run = self.solution
        system = run.system
        narrowing = " That includes the passes that narrow." if system.equations.narrow else ""
        return (
            f"Find IN and OUT of every {system.unit} for {system.analysis.name}. "
            f"In {order_name(run.order, system.analysis.forward)} it takes {count(run.passes, 'pass')}, "
            f"counting the last, in which no {system.sides[1]} changes.{narrowing}"
        )

    @property
    def sheet(self) -> str:
        return write_sheet(self.solution.system)

    @property
    def answers(self) -> str:
        """The sheet, filled in."""
        system, solution = self.solution.system, self.solution.solution
        facts = dict(zip(system.sides, (solution.incoming, solution.outgoing)))
        return write_sheet(system, lambda node, side: system.text(facts[side][node]))


def exercise(
    analysis: AnyAnalysis,
    seed: int = 1,
    *,
    passes: int = 3,
    order: str = "text",
    blocks: int = 5,
    per: str = "block",
) -> Exercise:
    """A program on which the analysis takes exactly `passes` passes, counting the last, unchanged one.

    >>> exercise("liveness", seed=7, passes=4).solution.passes
    4
    """
    if not 2 <= blocks <= MAX_BLOCKS or passes < 2 or order == "worklist":
        raise InputError(f"an exercise has 2 to {MAX_BLOCKS} blocks, at least 2 passes, and an order with passes")
    if isinstance(analysis, (str, os.PathLike)):
        analysis = load_spec(analysis)
    parameters = isinstance(analysis, SetSpec) and any(t.op == "params" for t in analysis.boundary.walk())
    rng, seen = random.Random(seed), set()
    for _ in range(TRIES):
        program = _program(rng, blocks, parameters)
        system = System(bind(analysis, parse(program)["main"]), per)
        try:
            run = Steps(system, order)
        except ConvergenceError:
            continue
        if len({system.text(fact) for fact in run.solution.incoming + run.solution.outgoing}) < 3:
            continue  # the same answer nearly everywhere teaches nothing
        if run.passes == passes:
            return Exercise(seed, program, run)
        seen.add(run.passes)
    found = f"they took {', '.join(map(str, sorted(seen)))}" if seen else "none had facts worth asking for"
    raise InputError(
        f"none of {TRIES:,} programs of {blocks} blocks takes {passes} passes in {order} order ({found}); "
        "try other passes, blocks or order"
    )


def _program(rng: random.Random, blocks: int, parameters: bool) -> str:
    """Every block is reached and reaches the end. Expressions repeat, so that some are available."""
    names = "abcdefgh"[: 4 + blocks // 6]
    expressions = [f" {rng.choice('+-*')} ".join(sorted(rng.sample(names, 2))) for _ in range(len(names))]
    labels = (f"d{n}" for n in counting(1))

    def statement(dest: str) -> str:
        kind = rng.random()
        if kind < 0.55:
            return f"  {next(labels)}: {dest} = {rng.choice(expressions)}"
        value = rng.choice(names.replace(dest, "")) if kind < 0.75 else rng.randint(0, 9)
        return f"  {next(labels)}: {dest} = {value}"

    lines, jumped_to = ["live-in: a b"] if parameters else [], set()
    for block in range(1, blocks + 1):
        lines += [f"B{block}:", *map(statement, rng.sample(names, rng.randint(1, 2)))]
        ahead, behind = range(block + 2, min(block + 4, blocks) + 1), range(max(block - 4, 2), block + 1)
        if block == blocks:
            lines.append(f"  return {rng.choice(names)}")
        elif ahead and block + 1 in jumped_to and rng.random() < 0.5:
            jumped_to.add(target := rng.choice(ahead))
            lines.append(f"  goto B{target}")
        elif (ahead or behind) and rng.random() < 0.75:
            jumped_to.add(target := rng.choice([*ahead, *behind]))
            lines.append(f"  if {rng.choice(names)} {rng.choice('<>')} {rng.randint(0, 9)} goto B{target}")
    return "\n".join(lines) + "\n"
