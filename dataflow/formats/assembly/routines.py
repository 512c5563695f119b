"""Cut a listing into functions: each is the code that its entry can reach.

Nothing marks where a function ends, its blocks may stand in any order, and two functions may share one, such
as the call of an error handler. So a function is found from its entry: a label that is exported or called, or
whose address is taken, or that nothing else leads to.
"""

import re
from collections.abc import Iterator, Set

from attrs import define, field

from dataflow.errors import InputError, UnsupportedError
from dataflow.formats.assembly.callees import sounds_final
from dataflow.formats.assembly.instruction_set import InstructionSet
from dataflow.formats.assembly.listing import SYMBOL, Listing, Statement, split_instruction
from dataflow.formats.assembly.matching import Matcher, Misfit, Unread, virtual_classes
from dataflow.formats.assembly.rows import Row
from dataflow.formats.assembly.steps import RUNS_OFF, Routine, Run, Step
from dataflow.formats.blocks import missing_label

_LOCAL = re.compile(r"\..*|_?L\w*[0-9]+|.*block[_.]?[0-9]+")
_CONCLUSION = re.compile(r"(.*?)[_.]?conclusion")  # Essentials of Compilation adds this block after allocation


@define(eq=False)
class Piece:
    """The statements from one label or jump to the next."""

    labels: list[str]
    line: int
    statements: list[int] = field(factory=list)
    code: list[Statement] = field(factory=list)
    jump: str = ""
    falls: bool = True
    following: "Piece | None" = None


class Cutter:
    def __init__(
        self, listing: Listing, machine: InstructionSet, allocated: bool, known: Set[str] = frozenset()
    ) -> None:
        """`known` are the names of functions that are expected."""
        self.listing, self.machine, self.allocated = listing, machine, allocated
        self.matcher = Matcher(machine, listing, allocated)
        self.called: set[str] = set()
        self.addressed = set(listing.mentioned)
        self.pieces = list(self._pieces())
        self.by_label = {label: piece for piece in self.pieces for label in piece.labels}
        named = listing.exported | self.called | known | {name for name in self.addressed if not _LOCAL.fullmatch(name)}
        self.entries = {piece: label for piece in self.pieces for label in piece.labels[::-1] if label in named}
        self._add_unreached_entries()

    def routines(self) -> list[Routine]:
        return [self._routine(piece) for piece in self.pieces if piece in self.entries]

    def _pieces(self) -> Iterator[Piece]:
        pieces: list[Piece] = []
        is_open = False  # whether the next statement goes on in the last piece
        for position, statement in enumerate(self.listing.statements):
            if statement.kind == "data" and statement.in_code and pieces and pieces[-1].falls:
                if is_open and pieces[-1].code:
                    message = f"`{statement.text}` stands among instructions, and its operands cannot be known"
                    raise InputError(message, self.listing.file, statement.line)
                pieces[-1].falls = is_open = False
            if not statement.in_code or statement.kind not in ("label", "instruction"):
                continue
            if statement.kind == "label" and statement.text in self.listing.symbols:
                is_open = False
                continue
            if not is_open or (statement.kind == "label" and (pieces[-1].code or self._is_exported(statement))):
                pieces.append(Piece([], statement.line))
            piece, is_open = pieces[-1], True
            piece.statements.append(position)
            if statement.kind == "label":
                piece.labels.append(statement.text)
            else:
                piece.code.append(statement)
                is_open = not self._ends(piece, statement)
        for piece, following in zip(pieces, [*pieces[1:], None]):
            piece.following = following if piece.falls else None
            yield piece

    def _is_exported(self, label: Statement) -> bool:
        """Then any label before it marks the end of another function."""
        return label.text in self.listing.exported

    def _ends(self, piece: Piece, statement: Statement) -> bool:
        try:
            step = self.matcher.forms(self.matcher.texts(statement)[-1], statement)[0]
        except (InputError, Unread):  # it is reported with its function
            return False
        if step.kind in ("call", "tail"):
            self.called.add(step.target)
        for mention in step.mentions:
            if not mention.place and mention.role.word != "label":
                text = str(mention.memory.displacement) if mention.memory else mention.text
                self.addressed.update(re.findall(SYMBOL, text))
        if step.kind in ("jump", "branch"):
            piece.jump = step.target
        piece.falls = not (step.exits or step.kind == "jump")
        return step.kind == "branch" or not piece.falls

    def _next(self, piece: Piece, entry: Piece) -> list[Piece | None]:
        """None where control leaves the function."""
        found = [self.by_label.get(piece.jump)] if piece.jump else []
        found += [piece.following] if piece.falls else []
        inside = [each if each is entry or each not in self.entries else None for each in found]
        if piece is entry and not piece.code:  # a second name for the same function
            return found
        return inside

    def _reached(self, entry: Piece) -> set[Piece]:
        reached, work = {entry}, [entry]
        while work:
            for piece in self._next(work.pop(), entry):
                if piece and piece not in reached:
                    reached.add(piece)
                    work.append(piece)
        return reached

    def _add_unreached_entries(self) -> None:
        """A dead block is no function: it has a local label, or it leads into a function's code."""
        taken = {piece for entry in self.entries for piece in self._reached(entry)}
        led_to = {self.by_label.get(piece.jump) for piece in self.pieces}
        for piece in sorted(self.pieces, key=led_to.__contains__):
            label = piece.labels[0] if piece.labels else ""
            is_first = piece is self.pieces[0] and (not label or not self.entries)
            if piece in taken or not (is_first or (label and not _LOCAL.fullmatch(label))):
                continue
            reached = self._reached(piece)
            if reached.isdisjoint(taken) and any(each.code for each in reached):
                self.entries[piece] = label or "main"
                taken |= reached

    def _routine(self, entry: Piece) -> Routine:
        reached = self._reached(entry)
        pieces = [entry, *(piece for piece in self.pieces if piece in reached and piece is not entry)]
        runs = {piece: Run(piece.labels, piece.line, statements=piece.statements) for piece in pieces}
        routine = Routine(self.entries[entry], self.listing.file, list(runs.values()))
        self._read_steps(routine, runs)
        ways_out = any(step.kind in ("return", "tail") for step in routine.steps())
        ways_out |= any(piece.jump and self._next(piece, entry)[0] is None for piece in pieces)
        for piece, run in runs.items():
            for position, successor in enumerate(self._next(piece, entry)):
                if successor:
                    run.successors.append(runs[successor])
                    continue
                by_jump = position == 0 and bool(piece.jump)
                last = self._leaving(routine, run) if by_jump else self._running_off(run, ways_out)
                run.successors.append(Run([], last.line, [last]))
                routine.runs.insert(routine.runs.index(run) + 1, run.successors[-1])
        self._refuse_jump_tables(routine)
        return routine

    def _leaving(self, routine: Routine, run: Run) -> Step:
        """What a jump out of the function amounts to."""
        jump = run.steps[-1]
        if jump.target not in self.by_label:
            if (named := _CONCLUSION.fullmatch(jump.target)) and not self.allocated:
                if routine.name.endswith("start"):
                    routine.name = named[1] or ("_main" if jump.target.startswith("_") else "main")
                return Step(Row("return", ()), [], jump.text, jump.line, "return")
            if _LOCAL.fullmatch(jump.target) or _CONCLUSION.fullmatch(jump.target):
                raise missing_label(jump.target, self.by_label, routine.file, jump.line)
        return Step(Row("tail", ()), [], jump.text, jump.line, "tail", jump.target)

    def _running_off(self, run: Run, ways_out: bool) -> Step:
        """With no `ret`, the last call never returns; or else the epilogue is still to come."""
        last = run.steps[-1] if run.steps else Step(Row("", ()), [], "", run.line)
        stops = bool(last.row.passes) or (last.kind == "call" and (ways_out or sounds_final(last.target)))
        return Step(Row("", ()), [], RUNS_OFF, last.line, "stop" if stops else "return")

    def _refuse_jump_tables(self, routine: Routine) -> None:
        indirect = next((step for step in routine.steps() if step.kind == "tail" and not step.target), None)
        tables = sorted(label for label in self.addressed if self.by_label.get(label) not in (None, *self.entries))
        if indirect and tables:
            message = f"`{indirect.text}` may jump to {tables[0]}; jump tables are not read, so use a chain of branches"
            routine.faults.append(UnsupportedError(message, routine.file, indirect.line))

    def _read_steps(self, routine: Routine, runs: dict[Piece, Run]) -> None:
        """Where an instruction has forms for several classes, the other mentions of its operands decide."""
        choices = [(run, forms) for piece, run in runs.items() for forms in self._forms(routine, piece.code)]
        for _, forms in choices:
            first, *others = (set(virtual_classes(step, self.machine)) for step in forms)
            for name, bank in sorted(first.intersection(*others)):
                routine.classes.setdefault(name, bank)
        for run, forms in choices:
            for step in forms:
                classes = list(virtual_classes(step, self.machine))
                clash = next(((n, bank) for n, bank in classes if routine.classes.get(n, bank) != bank), None)
                if not clash:
                    routine.classes.update(classes)
                    break
            else:
                assert clash
                known = routine.classes[clash[0]]
                routine.wrong(step, f"{clash[0]} is of the class {clash[1]} here, but of the class {known} elsewhere")
            run.steps.append(step)
            if self.allocated and classes:
                routine.leftovers.append((step, classes[0][0]))

    def _forms(self, routine: Routine, code: list[Statement]) -> Iterator[list[Step]]:
        position = 0
        while position < len(code):
            statement, swap = code[position], self.matcher.swap(code[position : position + 3])
            position += swap[1] if swap else 1
            if swap:
                yield [swap[0]]
                continue
            try:
                yield from (self.matcher.forms(text, statement) for text in self.matcher.texts(statement))
            except Misfit as misfit:
                if split_instruction(statement.text)[0] in self.machine.macros:
                    misfit.message = f"the operand of `{statement.text}` does not fit it"
                routine.faults.append(misfit)
            except Unread as unread:
                routine.faults.append(unread)
