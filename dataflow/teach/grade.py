"""Mark answer sheets against the teacher's program, and say what went wrong."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property, reduce
from itertools import groupby
from typing import Any, Literal, TypeAlias

from attrs import frozen

from dataflow.bits import without
from dataflow.engine.solver import Visit
from dataflow.errors import InputError
from dataflow.ir import Function
from dataflow.spec.solve import AnyAnalysis, bind
from dataflow.teach.display import Displayed
from dataflow.teach.explanation import Explanation
from dataflow.teach.sheet import Sheet, read_sheet
from dataflow.teach.sheets import mark_sheets
from dataflow.teach.steps import Steps
from dataflow.teach.system import System
from dataflow.teach.typed import EMPTY, Facts, Names, unwrapped
from dataflow.teach.why import Explainer
from dataflow.teach.wording import Wording, order_name
from dataflow.text import PathLike, count, hint

Verdict: TypeAlias = Literal["correct", "incomplete", "slip", "stopped-early", "not-best", "unreadable"]
Cell: TypeAlias = tuple[int, str]  # a node, and IN, OUT, GEN or KILL
Items: TypeAlias = dict[str, str]  # a set's members, with no values; or each variable's value


@frozen
class Mistake:
    point: str  # such as `IN[B2]`
    line: int
    missing: Sequence[str]
    extra: Sequence[str]


@frozen
class Grade(Displayed):
    """`right` of the `asked` INs and OUTs are right. GEN and KILL are checked if they are given."""

    file: str
    verdict: Verdict
    right: int
    asked: int
    feedback: Sequence[str]
    mistakes: Sequence[Mistake] = ()
    blank: Sequence[str] = ()
    explanation: Explanation | None = None  # of the first wrong fact

    @property
    def correct(self) -> bool:
        return self.verdict == "correct"


class Grader:
    def __init__(self, system: System) -> None:
        self.system, self.run = system, Steps(system)
        self.facts = Facts(system.sets.universe) if system.sets else None
        self.variables = Names((name, n) for n, name in enumerate(system.function.variables))
        self.asked = [(node, side) for node in range(len(system.nodes)) for side in ("IN", "OUT")]
        self.key = self._table(self.run.trace)
        for node, (gen, kill) in enumerate(system.gen_kill):
            self.key |= {(node, "GEN"): self._items(gen), (node, "KILL"): self._items(without(kill, gen))}

    def _items(self, fact: Any) -> Items:
        shown = self.system.show(fact)
        if isinstance(shown, str):
            return {shown: ""}
        return shown if isinstance(shown, dict) else dict.fromkeys(shown, "")

    def _name(self, cell: Cell) -> str:
        return f"{cell[1]}[{self.system.names[cell[0]]}]"

    def _read(self, text: str) -> Items:
        if self.facts:
            bits, strays = self.facts.read_set(text)
            return self._items(bits) | dict.fromkeys(strays, "")
        text, items = unwrapped(text).replace("−", "-"), {}
        pair = r"([^\s,;:=]+)\s*(?::|=|->|→|↦)\s*(\[[^\[\]]*\]|[^\s,;]+)"
        for name, value in re.findall(pair, text):
            if (number := self.variables.find(name)) is not None:
                name = self.system.function.variables[number]
            value = ", ".join("".join(value.split()).split(","))
            items[f"{name} again" if name in items else name] = {"nac": "any", "undef": "unset"}.get(
                value.lower(), value
            )
        rest = re.sub(pair, "", text)
        for word in re.split("[,;]", "" if rest.casefold() in EMPTY else rest):
            items |= {word.strip(): ""} if word.strip() else {}
        return {name: value for name, value in items.items() if value != "unset"}

    def _is_answer(self, text: str) -> bool:
        if self.facts:
            bits, strays = self.facts.read_set(text)
            return not strays and (bits != 0 or text.strip() in ("∅", "{}"))
        items = self._read(text)
        return bool(items) and all(v and self.variables.find(k) is not None for k, v in items.items())

    def _given(self, sheet: Sheet, file: str) -> dict[Cell, Items]:
        given = {}
        for cell, (first, *others) in sheet.answers.items():
            if cell in self.key:
                given[cell] = self._read(first.text)
                for other in others:
                    if self._read(other.text) != given[cell]:
                        cause = (
                            f"{self._name(cell)} has another answer at line {first.line}; keep the final one"
                        )
                        raise InputError(cause, file, other.line)
                if cell[1] == "KILL":  # books differ on whether KILL holds what GEN puts back
                    given[cell] = {k: v for k, v in given[cell].items() if k not in self.key[cell[0], "GEN"]}
        return given

    def _key_for(self, given: dict[Cell, Items]) -> dict[Cell, Items]:
        """With widening, or a transfer function that is not monotone, each order has its own right answer."""
        for run in () if self.system.separable else self.runs.values():
            if run and (table := self._table(run.trace)) == given:
                return table
        return self.key

    def _table(self, visits: Iterable[Visit[Any]]) -> dict[Cell, Items]:
        last = {visit.node: (visit.incoming, visit.outgoing) for visit in visits}
        return {(n, side): self._items(f) for n in last for side, f in zip(self.system.sides, last[n])}

    @cached_property
    def runs(self) -> dict[str, Steps | None]:
        return self.run.compare()

    def grade(self, text: str, file: str = "") -> Grade:
        sheet = read_sheet(text, file, self.system, self._is_answer)
        given = self._given(sheet, file)
        cells = sorted(given, key=lambda cell: (cell[0], ("GEN", "KILL", "IN", "OUT").index(cell[1])))
        key = self._key_for(given)
        wrong = [cell for cell in cells if given[cell] != key[cell]]
        blank = [self._name(cell) for cell in self.asked if cell not in given]
        mistakes = [
            Mistake(
                self._name(cell),
                sheet.answers[cell][0].line,
                _lacking(given[cell], key[cell]),
                _lacking(key[cell], given[cell]),
            )
            for cell in wrong
        ]
        verdict: Verdict = "incomplete" if blank else "correct"
        feedback, explanation = [], None
        if wrong:
            sentence, explanation = self._first_wrong(wrong[0], mistakes[0])
            verdict, diagnosis = self._diagnose(given, wrong, complete=not blank)
            feedback = [sentence, *([str(explanation)] if explanation else []), *diagnosis]
        if blank:
            feedback.append(f"Left blank: {', '.join(blank)}. A blank is no answer; the empty set is {{}}.")
        if sheet.skipped:
            feedback.append(f"Read as remarks: {', '.join(f'line {line}' for line in sheet.skipped)}.")
        right = sum(given.get(cell) == key[cell] for cell in self.asked)
        return Grade(file, verdict, right, len(self.asked), feedback, mistakes, blank, explanation)

    def _first_wrong(self, cell: Cell, mistake: Mistake) -> tuple[str, Explanation | None]:
        system, fact = self.system, (*mistake.missing, *mistake.extra)[0]
        fault = f"lacks {fact}" if mistake.missing else f"should not hold {fact}"
        sentence = f"The first wrong fact: {mistake.point} (line {mistake.line} of the sheet) {fault}"
        if system.sets and fact not in (known := system.sets.universe.bit_of):
            member = Wording.of(system.sets.spec).member
            sentence += f", which is no {member} of {system.function.name}{hint(fact, known)}"
        elif system.separable and cell[1] in system.sides:
            bit = system.separable.universe.bit_of[fact]
            return sentence + ".", self.explainer.explain(bit, system.nodes[cell[0]], cell[1])
        return sentence + "." * (not sentence.endswith("?")), None

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.system)

    def _diagnose(
        self, given: dict[Cell, Items], wrong: list[Cell], complete: bool
    ) -> tuple[Verdict, list[str]]:
        system = self.system
        broken = self._broken(given)
        answers = {cell: given.get(cell) for cell in self.asked}
        if complete and broken == [] and any(cell in answers for cell in wrong) and system.sets:
            least = system.sets.spec.meet == "union"
            best = (
                f"the {'smallest' if least else 'largest'}, which"
                if self.run.solution.monotone
                else "the one that"
            )
            return "not-best", [
                "Every equation holds, so this is a fixpoint, but not the best one: "
                "a loop keeps up its own error. "
                f"The answer is {best} you reach by starting from the {'empty' if least else 'full'} set."
            ]
        for order, number, table in self.unfinished if any(cell in answers for cell in wrong) else ():
            if table == answers:
                return "stopped-early", [
                    f"This is the table after {count(number, 'pass')} "
                    f"in {order_name(order, system.analysis.forward)}. Go on until a whole pass changes nothing."
                ]
        return "slip", [text for cell, text in broken or () if cell in wrong][:1]

    def _broken(self, given: dict[Cell, Items]) -> list[tuple[Cell, str]] | None:
        """The equations that fail on the student's own sets; None if these are not sets of known facts."""
        system, (into, out_of) = self.system, self.system.sides
        if not system.sets:
            return None
        bit_of = system.sets.universe.bit_of
        if any(name not in bit_of for items in given.values() for name in items):
            return None
        own = {cell: sum(1 << bit_of[name] for name in items) for cell, items in given.items()}
        broken = []
        for node in system.flow_order:
            due = {}
            if all((source, out_of) in own for source in system.sources[node]):
                facts = [system.carry(source, node, own[source, out_of]) for source in system.sources[node]]
                facts += [system.equations.boundary(node)] if node in system.starts else []
                names = [f"your {self._name((source, out_of))}" for source in system.sources[node]]
                names += ["the boundary value"] if node in system.starts else []
                due[into] = reduce(system.equations.lattice.meet, facts), " and ".join(names)
            if (node, into) in own:
                due[out_of] = (
                    system.equations.transfer(node, own[node, into]),
                    f"your {self._name((node, into))}",
                )
            for side, (fact, source) in due.items():
                if (node, side) in given and given[node, side] != self._items(fact):
                    name = self._name((node, side))
                    broken.append(
                        (
                            (node, side),
                            f"The slip is at {name}: from {source} it comes to {system.text(fact)}.",
                        )
                    )
        return broken

    @cached_property
    def unfinished(self) -> list[tuple[str, int, dict[Cell, Items]]]:
        """The table after each pass, in each order that has passes."""
        tables = []
        for order, run in self.runs.items():
            for number, visits in groupby(
                run.trace if run and order != "worklist" else (), lambda v: v.sweep
            ):
                tables.append((order, number, self._table(visits)))
        return sorted(tables, key=lambda table: table[0] != "text")


def _lacking(items: Items, wanted: Items) -> list[str]:
    return [
        f"{name}: {value}" if value else name for name, value in wanted.items() if items.get(name) != value
    ]


def grade(analysis: AnyAnalysis, function: Function, sheet: str, *, per: str = "block") -> Grade:
    """Mark the text of one sheet. One that cannot be read raises `InputError`.

    >>> import dataflow
    >>> function = dataflow.parse("B: return a + b")["main"]
    >>> grade("liveness", function, "in(B) = b a, out(B) = ∅").verdict
    'correct'
    """
    return Grader(System(bind(analysis, function), per)).grade(sheet)


def grade_files(
    analysis: AnyAnalysis, function: Function, paths: Iterable[PathLike], *, per: str = "block"
) -> list[Grade]:
    """Mark files and folders of sheets. One that cannot be read gets the verdict `unreadable`."""
    grader = Grader(System(bind(analysis, function), per))

    def unreadable(error: InputError) -> Grade:
        return Grade(error.file, "unreadable", 0, len(grader.asked), [str(error)])

    return mark_sheets(paths, grader.grade, unreadable, skip=[function.file])
