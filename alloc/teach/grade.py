"""Mark answer sheets with the checker and the oracle, so that any valid coloring is as good as ours."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal, TypeAlias

from attrs import frozen

from alloc.check.assignment import in_registers
from alloc.check.fault import Fault
from alloc.coloring.formats.assignments import Places
from alloc.coloring.formats.places import one_spelling
from alloc.judge.allocate import TIMEOUT, checked, run_method
from alloc.judge.allocation import Allocation
from alloc.judge.foreign import check_answer
from alloc.judge.inputs import as_subject
from alloc.model.units import plain
from alloc.oracle.clock import Deadline
from alloc.task import Task
from alloc.teach.sheet import Sheet, read_sheet
from dataflow.display import Displayed
from dataflow.errors import MeetpointError
from dataflow.explain.why import why
from dataflow.ir import Function
from dataflow.teach.homework import Marked, Marker, remarks_note, sheet_files
from dataflow.text import PathLike, count, listed

Verdict: TypeAlias = Literal["correct", "incomplete", "slip", "not-best", "unreadable"]
_RELOADS = (
    "A spilled variable still needs a register for a moment, wherever an instruction reads or writes it. "
    "Spill something that is live there but not used there."
)


@frozen
class Grade(Marked[Verdict], Displayed):
    """`right` of the `asked` variables have a place and are in no fault. A valid answer has a `cost`."""

    mistakes: Sequence[Fault] = ()
    blank: Sequence[str] = ()
    cost: int | float | None = None
    gap: int | float | None = None  # above the optimum, if that is proved
    moves: Sequence[tuple[str, str]] = ()  # those whose ends are not in one register

    @property
    def valid(self) -> bool:
        return self.verdict in ("correct", "not-best")


class Grader:
    def __init__(self, subject: Any, registers: int | None, cost: str, timeout: float | None) -> None:
        self.subject, self.timeout = as_subject(subject), timeout
        self.task = Task.of(self.subject, registers, None, cost)
        self.registers, problem = self.task.registers, self.task.problem
        problem.require(self.registers)
        self.names = [problem.names[variable] for variable in problem.variables]
        if isinstance(self.subject, Function):
            self.names = list(dict.fromkeys([*self.names, *self.subject.variables]))
        self.asked = [
            fault.names[0] for fault in check_answer(self.task, {}, Deadline(None)).faults if fault.kind == "missing"
        ]

    @cached_property
    def best(self) -> Allocation:
        return checked(run_method(self.task, "exact", Deadline(self.timeout)))

    @property
    def marker(self) -> Marker[Grade]:
        return Marker(self.grade, lambda error: Grade(error.file, "unreadable", 0, len(self.asked), [str(error)]))

    def grade(self, text: str, file: str = "") -> Grade:
        sheet = read_sheet(text, file, self.names)
        judged = check_answer(self.task, sheet.assignment, Deadline(None))
        faults = judged.faults
        blank = [fault.names[0] for fault in faults if fault.kind == "missing"]
        mistakes = [fault for fault in faults if fault.kind != "missing"]
        verdict: Verdict = "slip" if mistakes else "incomplete" if blank else "correct"
        feedback = self._explain(mistakes, sheet) if mistakes else []
        cost = gap = None
        moves = [] if faults else self._moves(sheet.assignment)
        if blank:
            feedback.append(f"Left blank: {listed(blank)}. A blank is no answer; to spill, write spill.")
        if judged.exact_cost is not None:
            spent, best = judged.exact_cost, self.best
            cost, gap = plain(spent), plain(spent - best.exact_cost) if best.optimal else None
            if spent > best.exact_cost:
                verdict = "not-best"
                better = f"spilling {listed(best.spilled)} costs {best.cost}" if best.spilled else "nothing need spill"
                feedback.append(f"This allocation is valid, but its spills cost {cost}, and {better}.")
            elif spent > (best.bound or 0):
                feedback.append(f"The oracle found none cheaper in time, but proved only the bound {best.lower_bound}.")
        if moves:
            feedback.append(f"Moves that remain, at no cost: {listed([f'{a} = {b}' for a, b in moves])}.")
        feedback += remarks_note(sheet.skipped)
        wrong = {*blank, *(name for fault in mistakes for name in self._culprits(fault, sheet))}
        right = sum(name not in wrong for name in self.asked)
        return Grade(file, verdict, right, len(self.asked), feedback, mistakes, blank, cost, gap, moves)

    def _moves(self, assignment: Places) -> list[tuple[str, str]]:
        if isinstance(subject := self.subject, Function):
            pairs = [(i.dest, i.copied) for i in subject.instructions() if i.dest and i.copied]
            precolored = {name: name for name in subject.precolored}
            where = precolored | in_registers(one_spelling(assignment, subject.precolored))
        else:
            pairs = [(subject.names[a], subject.names[b]) for a, b in subject.moves]
            where = {subject.names[node]: at for node, at in subject.precolored.items()} | in_registers(assignment)
        return [(a, b) for a, b in pairs if a != b and (a not in where or where[a] != where.get(b))]

    def _culprits(self, fault: Fault, sheet: Sheet) -> Sequence[str]:
        """With too many registers, those are at fault that hold the least used."""
        if fault.kind != "registers":
            return fault.names
        where = in_registers(sheet.assignment)
        surplus = {register for register, _ in Counter(where.values()).most_common()[self.registers :]}
        return [name for name, register in where.items() if register in surplus]

    def _explain(self, mistakes: Sequence[Fault], sheet: Sheet) -> list[str]:
        first = mistakes[0]
        lines = sorted({sheet.lines[name] for name in self._culprits(first, sheet) if name in sheet.lines})
        where = f" ({'lines' if lines[1:] else 'line'} {listed(list(map(str, lines)))} of the sheet)" if lines else ""
        inside = f"at line {first.line} of the program, " if first.line else ""
        stop = "" if first.message.endswith("?") else "."
        feedback = [f"The first fault{where}: {inside}{first.message}{stop}"]
        if first.kind == "reload":
            feedback.append(_RELOADS)
        elif first.kind == "conflict" and first.line and isinstance(self.subject, Function):
            with suppress(MeetpointError):  # a line may hold several statements, and then names no one point
                answer = why("liveness", self.subject, first.names[1], f"after line {first.line}")
                if answer.holds:
                    feedback.append(str(answer))
        return [*feedback, *([f"{count(len(mistakes), 'fault')} in all."] if mistakes[1:] else [])]


def grade(
    subject: Any, sheet: str, registers: int | None = None, *, cost: str = "loops", timeout: float | None = TIMEOUT
) -> Grade:
    """Mark the text of one sheet. One that cannot be read raises `InputError`.

    >>> import networkx
    >>> grade(networkx.path_graph("abc"), "a = red, b = blue, c = red", registers=2).verdict
    'correct'
    """
    return Grader(subject, registers, cost, timeout).grade(sheet)


def grade_files(
    subject: Any,
    paths: Iterable[PathLike],
    registers: int | None = None,
    *,
    cost: str = "loops",
    timeout: float | None = TIMEOUT,
) -> list[Grade]:
    """Mark files and folders of sheets. One that cannot be read gets the verdict `unreadable`."""
    grader = Grader(subject, registers, cost, timeout)
    return list(map(grader.marker.mark_file, sheet_files(paths, skip=[grader.subject.file])))
