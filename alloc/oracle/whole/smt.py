"""Talk to Z3 in SMT-LIB text, which is far quicker to build than its Python terms.

Every symbol is one of our own, such as `x12`; no name of the user's ever reaches the solver. Each
session has its own context, so nothing global changes and no answer depends on an earlier question.
"""

import importlib
import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NoReturn

from alloc.model.errors import AllocatorError
from alloc.oracle.clock import Deadline, OutOfTime
from dataflow.waiting import interruptible

_CLOCK_SLACK = 0.05  # Z3 has its own timer, and the clock of Windows ticks only every 15.6 ms


def number(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


def weighted_sum(terms: Iterable[tuple[int, str]]) -> str:
    return f"(+ 0 {' '.join([name if weight == 1 else f'(* {number(weight)} {name})' for weight, name in terms])})"


@cache
def _z3() -> Any:
    # Each context takes some 17 MB, which glibc would hand back to the system and fault in again, at 12 ms a time.
    # Once it has seen a block this large freed, it keeps that much (see M_MMAP_THRESHOLD in mallopt(3)).
    bytes(24 << 20)
    return interruptible(lambda: importlib.import_module("z3"))  # it can swallow a Ctrl-C


class Session:
    def __init__(self, deadline: Deadline) -> None:
        z3 = _z3()
        self.z3, self.context, self.deadline = z3, z3.Context(), deadline

    def optimizer(self, text: str) -> Any:
        optimizer = self.z3.Optimize(ctx=self.context)
        optimizer.set(elim_01=False)  # left on, bounded integers become Booleans and take many times as long
        optimizer.from_string(text)
        return optimizer

    def sat_solver(self, text: str, arithmetic: bool = False) -> Any:
        solver = self.z3.SolverFor("QF_LIA" if arithmetic else "QF_FD", ctx=self.context)
        solver.from_string(text)
        return solver

    def check(self, solver: Any, assumptions: Sequence[str] = ()) -> bool:
        """Whether it is satisfiable. Raises if Z3 gives no answer."""
        self.deadline.check()
        solver.set(timeout=max(1, int(self.deadline.remaining * 1000)), ctrl_c=False)
        assumed = [self.z3.Bool(name, self.context) for name in assumptions]
        try:
            answer = interruptible(lambda: solver.check(*assumed), self.context.interrupt)
        except self.z3.Z3Exception as error:
            self._give_up(str(error))
        if answer == self.z3.unknown:
            self._give_up(solver.reason_unknown())
        return bool(answer == self.z3.sat)

    def _give_up(self, reason: str) -> NoReturn:
        if re.search("timeout|cancel|interrupt", reason) or self.deadline.remaining < _CLOCK_SLACK:
            raise OutOfTime
        if "memory" in reason:
            raise AllocatorError("Z3 ran out of memory")
        raise AllocatorError(f"Z3 gave up: {reason}")

    def values(self, solver: Any) -> dict[str, int]:
        """The model, with true as 1. What it leaves out may be anything."""
        try:
            text = solver.model().sexpr()
        except self.z3.Z3Exception as error:
            self._give_up(str(error))
        found = re.findall(r"\(define-fun (\w+) \(\) \w+\s+(true|false|\d+)\)", text)
        return {name: int(value) if value.isdigit() else int(value == "true") for name, value in found}
