"""Cut a listing into functions: each is the code that its entry can reach.

Nothing marks where a function ends, its blocks may stand in any order, and two functions may share one, such
as the call of an error handler. So a function is found from its entry: a label that is exported or called, or
whose address is taken, or that nothing else leads to.
"""

import re
from collections.abc import Iterator, Set
from functools import cached_property
from itertools import takewhile

from attrs import define, field

from dataflow.errors import MeetpointError
from dataflow.formats.assembly.expressions import signed
from dataflow.formats.assembly.jump_tables import find_tables, symbols_of, tables_behind
from dataflow.formats.assembly.listing import Listing, Statement, split_instruction, symbols_in
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.matching import Matcher, Misfit, Unread, virtual_classes
from dataflow.formats.assembly.other_machines import refuse_other_machines
from dataflow.formats.assembly.rows import JUMPING, Row
from dataflow.formats.assembly.steps import RUNS_OFF, Mention, Routine, Run, Step
from dataflow.formats.blocks import missing_label

_LOCAL = re.compile(r"[.$].*|_?L\w*[0-9]+|.*(block|label)[_.]?[0-9]+")
_CONCLUSION = re.compile(r"(.*?)[_.]?conclusion")  # Essentials of Compilation adds this block after allocation
COLD_PART = re.compile(r".+\.cold(\.[0-9]+)?")  # gcc puts the rare paths of a function under this name
# Labels that mark an address for a debugger or for the linker. They start no block, unless the program leads to them.
_MARKER = re.compile(r"(\.L|\$)(VL|B[BEI]|FS?B|FE|COLD[BE]|HOT[BE]|e?text|tmp|func_begin|func_end)[0-9]+")
_ENDS_FUNCTION = re.compile(r"\.(cfi_endproc|end)\b")
_TIED_TO_CODE = re.compile(r"\.(cfi_lsda|cpload|cprestore|cpsetup|reloc)\b")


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
    is_last: bool = False  # a directive says that a function ends here
    ends_in_call: bool = False  # then it may never run on
    names: set[str] = field(factory=set)  # the symbols that its instructions name, other than as targets
    faults: list[MeetpointError] = field(factory=list)
    loaded: dict[str, set[str]] = field(factory=dict)  # by register: the symbols that its last write here named
    far_jump: set[str] = field(factory=set)  # those in the register through which the piece leaves


def find_anchors(listing: Listing) -> set[str]:
    """RISC-V's `%pcrel_lo` finds an `auipc` by such a label, so nothing may come between the two."""
    texts = (each.text for each in listing.statements if "%pcrel_lo" in each.text and each.kind == "instruction")
    return {label for text in texts for label in re.findall(r"%pcrel_lo\(\s*([\w.$]+)", text)} & listing.labels.keys()


def find_markers(listing: Listing) -> set[str]:
    markers = find_anchors(listing).union(filter(_MARKER.fullmatch, listing.labels)) - listing.mentioned
    for statement in listing.statements if markers else ():
        if statement.kind == "instruction" and "%pcrel_lo" not in statement.text:
            markers.difference_update(re.findall(r"(?:\.L|\$(?!\.))\w+", statement.text))
    return markers


def _depends_on_its_address(step: Step, machine: AssemblyMachine) -> bool:
    relative = (m.memory for m in step.mentions if m.memory and m.memory.base == (machine.program_counter or None))
    has_distance = step.row.name == "auipc" and step.mentions[-1].number is not None
    return has_distance or "." in symbols_of(step) or any(isinstance(each.displacement, int) for each in relative)


def _may_come_before(step: Step, jump: Step, machine: AssemblyMachine) -> bool:
    """Whether the instruction in a delay slot would do the same before the jump."""
    read, written = ({place for place, _ in places} for places in (step.reads(), step.writes()))
    needed = {place for place, _ in jump.reads()} | {machine.return_address if jump.kind in ("call", "return") else ""}
    sees_link = jump.kind == "call" and machine.return_address in read
    return not (step.kind in JUMPING or written & needed or sees_link or step.row.flags_changed & jump.row.flags_read)


def _may_expand(step: Step, machine: AssemblyMachine) -> bool:
    """Whether the assembler may make several instructions of it. Only the first would be in a delay slot."""

    def fits(mention: Mention) -> bool:
        number, room = mention.number, mention.role.numbers
        if mention.memory:
            offset = mention.memory.displacement
            return machine.reaches(offset) if isinstance(offset, int) else offset.startswith("%")
        if not mention.role.immediate or mention.place:
            return True
        if number is None:  # a relocation such as `%lo(x)` fits, and a whole address does not
            return mention.text.startswith("%")
        if "subtracts" in step.row.properties:
            return machine.reaches(-number)
        if mention.role.number_count > 1 << 16:  # as for `li`, which is one instruction if it has only one half to set
            return machine.reaches(signed(number, machine.word)) or 0 in divmod(number, 1 << 16)
        return not room or number in room

    return "expands" in step.row.properties or not all(map(fits, step.mentions))


class Cutter:
    def __init__(
        self, listing: Listing, machine: AssemblyMachine, allocated: bool, known: Set[str] = frozenset()
    ) -> None:
        """`known` are the names of functions that are expected."""
        self.listing, self.machine, self.allocated = listing, machine, allocated
        refuse_other_machines(listing, machine)
        if machine.freed and (
            plain := [s for s in listing.statements if s.kind == "instruction" and "noat" not in s.modes]
        ):
            raise Unread("the original is under `.set noat`, so this must be too", listing.file, plain[0].line)
        self.markers = find_markers(listing)
        self.tables = find_tables(listing)
        self.matcher = Matcher(machine, listing, allocated)
        self.called: set[str] = set()
        self.pieces = list(self._pieces())
        self.positions = {piece: position for position, piece in enumerate(self.pieces)}
        self.addressed = listing.mentioned.union(*(piece.names for piece in self.pieces))
        self.by_label = {label: piece for piece in self.pieces for label in piece.labels}
        named = listing.exported | self.called | known
        named |= {name for name in self.addressed - self._blocks_by_address(named) if not _LOCAL.fullmatch(name)}
        named = {name for name in named if not COLD_PART.fullmatch(name)}
        self.entries = {piece: label for piece in self.pieces for label in piece.labels[::-1] if label in named}
        self._add_unreached_entries()

    def routines(self) -> list[Routine]:
        return [self._routine(piece) for piece in self.pieces if piece in self.entries]

    def _blocks_by_address(self, functions: Set[str]) -> set[str]:
        """The labels that are no functions, though their addresses are taken. A jump to one is refused.

        `la t0, next` and `jr t0` may be a tail call or a long jump. They are long jumps if the register is that of the
        return address, or if code in this file also runs on into a label that is reached in this way.
        """
        labels = self.by_label.keys() - functions
        targets = {label for piece in self.pieces for label in piece.far_jump & labels}
        leaving = (piece for piece in self.pieces if not piece.falls and piece.jump not in labels)
        blocks = {label for piece in leaving for label in piece.loaded.get(self.machine.return_address, ())} & labels
        run_into = (piece.following for piece in self.pieces if piece.code and not piece.ends_in_call)
        if self.allocated and any(piece and targets.intersection(piece.labels) for piece in run_into):
            blocks |= targets
        for piece in self.pieces:
            for label in sorted(piece.far_jump & blocks):
                message = f"`{piece.code[-1].text}` goes to {label} through a register; jump to the label itself"
                piece.faults.append(Unread(message, self.listing.file, piece.code[-1].line))
        return blocks

    def _pieces(self) -> Iterator[Piece]:
        pieces: list[Piece] = []
        is_open = False  # whether the next statement goes on in the last piece
        delay_slot = -1
        for position, statement in enumerate(self.listing.statements):
            if not statement.in_code or statement.kind == "comment" or statement.text in self.markers:
                continue
            if position == delay_slot:
                pieces[-1].statements.append(position)
            elif statement.kind == "directive":
                is_open = self._follow_directive(statement, pieces, is_open)
            elif statement.kind == "data":
                if is_open and pieces[-1].code:
                    message = f"`{statement.text}` stands among instructions, and its operands cannot be known"
                    pieces[-1].faults.append(Unread(message, self.listing.file, statement.line))
                elif pieces:
                    pieces[-1].falls = is_open = False
            elif statement.kind == "label" and statement.text in self.listing.symbols:
                is_open = is_open and bool(pieces[-1].code)
            else:
                if not is_open or (statement.kind == "label" and (pieces[-1].code or self._is_exported(statement))):
                    pieces.append(Piece([], statement.line))
                piece, is_open = pieces[-1], True
                piece.statements.append(position)
                if statement.kind == "label":
                    piece.labels.append(statement.text)
                elif step := self._read_ahead(piece, statement):
                    if self.machine.delay_slots and "noreorder" in statement.modes and step.kind in JUMPING:
                        delay_slot = self._fill_delay_slot(piece, step, position)
                    is_open = piece.falls and step.kind != "branch"
        for piece, following in zip(pieces, [*pieces[1:], None]):
            piece.following = following if piece.falls and not piece.is_last else None
            yield piece

    def _follow_directive(self, directive: Statement, pieces: list[Piece], is_open: bool) -> bool:
        """Returns whether the last piece is still open."""
        if pieces and _ENDS_FUNCTION.match(directive.text):
            pieces[-1].is_last = True
            return False
        if is_open and (found := _TIED_TO_CODE.match(directive.text)):
            message = f"{found[0]} ties this function to its registers or its addresses, and is not read"
            pieces[-1].faults.append(Unread(message, self.listing.file, directive.line))
        return is_open

    def _is_exported(self, label: Statement) -> bool:
        """Then any label before it marks the end of another function."""
        return label.text in self.listing.exported

    def _read_ahead(self, piece: Piece, statement: Statement) -> Step | None:
        """Add an instruction to the piece, and note where it leads. A fault is reported later, with its function."""
        piece.code.append(statement)
        if "_gp_disp" in statement.text:  # the linker works it out for the very address of the instruction
            message = f"`{statement.text}` must stay first in its function; compile with -fno-pic"
            piece.faults.append(Unread(message, self.listing.file, statement.line))
        try:
            steps = [self.matcher.shared_forms(text, statement)[0] for text in self.matcher.texts(statement)]
        except (Misfit, Unread):
            piece.names |= symbols_in(statement.text)
            return None
        step = steps[-1]
        if any(_depends_on_its_address(each, self.machine) for each in steps):
            message = f"`{statement.text}` depends on its own address, which spill code would change; name a label"
            piece.faults.append(Unread(message, self.listing.file, statement.line))
        if step.kind in ("call", "tail"):
            self.called.add(step.target)
        for each in steps:
            symbols = symbols_of(each)
            piece.names |= symbols
            piece.loaded.update((place, symbols) for place, _ in each.writes())
        if step.kind in ("return", "tail") and not step.target:
            through = [self.machine.return_address] if step.kind == "return" else [place for place, _ in step.reads()]
            piece.far_jump = {label for place in through for label in piece.loaded.get(place, ())}
        piece.ends_in_call = step.kind == "call" or bool(step.row.passes)
        if step.kind in ("jump", "branch"):
            piece.jump = step.target
        piece.falls = not (step.exits or step.kind == "jump")
        return step

    def _fill_delay_slot(self, piece: Piece, jump: Step, position: int) -> int:
        """The instruction after a jump runs first, so it is put first. Returns its position."""
        statements, message = (
            self.listing.statements,
            f"`{piece.code[-1].text}` has no instruction of its own in its delay slot",
        )
        for slot in range(position + 1, len(statements)):
            statement = statements[slot]
            if statement.kind == "instruction":
                filler = Piece([], statement.line)
                step = self._read_ahead(filler, statement)
                piece.code.insert(-1, statement)
                piece.names |= filler.names
                piece.faults += filler.faults
                if step and not _may_come_before(step, jump, self.machine):
                    message = f"`{statement.text}` is in a delay slot, and cannot come before its jump; put a nop there"
                    piece.faults.append(Unread(message, self.listing.file, statement.line))
                elif step and _may_expand(step, self.machine):
                    message = f"`{statement.text}` may stand for several instructions, and a delay slot holds only one"
                    piece.faults.append(Unread(message, self.listing.file, statement.line))
                return slot
            if statement.kind in ("label", "data") and statement.text not in self.markers:
                break
        piece.faults.append(Unread(message, self.listing.file, statements[position].line))
        return -1

    def _next(self, piece: Piece, entry: Piece) -> list[Piece | None]:
        """None where control leaves the function."""
        found = [self.by_label.get(piece.jump)] if piece.jump else []
        found += [piece.following] if piece.falls else []
        inside = [each if each is entry or each not in self.entries else None for each in found]
        if piece is entry and not piece.code:  # a second name for the same function
            return found
        return inside

    def _inner_pieces(self, names: Set[str]) -> list[Piece]:
        """The pieces, other than entries, that these names lead to as labels or as jump tables."""
        labels = (label for name in names for label in (self.tables[name].labels if name in self.tables else [name]))
        return [piece for label in labels if (piece := self.by_label.get(label)) and piece not in self.entries]

    def _reached(self, entry: Piece) -> set[Piece]:
        reached, work = {entry}, [entry]
        while work:
            last = work.pop()
            for piece in (*self._next(last, entry), *self._inner_pieces(last.names)):
                if piece and piece not in reached:
                    reached.add(piece)
                    work.append(piece)
        return reached

    def _add_unreached_entries(self) -> None:
        """A dead block is no function: it has a local label, or it leads into a function's code."""
        taken = {piece for entry in self.entries for piece in self._reached(entry)}
        led_to = {self.by_label.get(piece.jump) for piece in self.pieces}
        starts = {piece for label, piece in self.by_label.items() if label.endswith("start")}  # in Siek's compilers
        for piece in sorted(self.pieces, key=lambda piece: (piece in led_to, piece not in starts)):
            label = piece.labels[0] if piece.labels else ""
            is_first = piece is self.pieces[0] and (not label or not self.entries)
            if (
                piece in taken
                or not (is_first or (label and not _LOCAL.fullmatch(label)))
                or COLD_PART.fullmatch(label)
            ):
                continue
            reached = self._reached(piece)
            # A simulator starts at `main` or at the first line, though nothing leads there.
            is_start = label == "main" or (piece is self.pieces[0] and not label and bool(self.machine.return_address))
            if (is_start or reached.isdisjoint(taken)) and any(each.code for each in reached):
                self.entries[piece] = label or ("_start" if "main" in self.listing.labels else "main")
                taken |= reached

    def _routine(self, entry: Piece) -> Routine:
        pieces = [entry, *sorted(self._reached(entry) - {entry}, key=self.positions.__getitem__)]
        runs = {piece: Run(piece.labels, piece.line, statements=piece.statements) for piece in pieces}
        routine = Routine(self.entries[entry], self.listing.file, list(runs.values()))
        routine.is_intel = any("intel" in piece.code[0].modes for piece in pieces if piece.code)
        routine.faults += [fault for piece in pieces for fault in piece.faults]
        self._read_steps(routine, runs)
        has_return = any(step.kind == "return" for step in routine.steps())
        for piece, run in runs.items():
            for position, successor in enumerate(self._next(piece, entry)):
                if successor:
                    run.successors.append(runs[successor])
                    continue
                by_jump = position == 0 and bool(piece.jump)
                last = self._leaving(routine, piece) if by_jump else self._running_off(run)
                if not (by_jump or self.allocated or last.final_call) and has_return and piece.following:
                    following = self.entries[piece.following]
                    routine.unclear(last, f"the code runs on into {following}; end it with a return, or a jump there")
                run.successors.append(Run([], last.line, [last]))
                routine.runs.insert(routine.runs.index(run) + 1, run.successors[-1])
        self._follow_jump_tables(routine, runs)
        self._refuse_hidden_entries(routine, runs)
        self._refuse_other_tables(routine, entry, runs)
        if not routine.faults:  # a function that is not understood keeps all that might be its own
            routine.drop_unreached()
        return routine

    def _refuse_hidden_entries(self, routine: Routine, runs: dict[Piece, Run]) -> None:
        """Code that only its address leads to is not dead, as after `la $ra, back` and `j f`."""
        reached = {routine.runs[number] for number in routine.graph().postorder}
        for piece in (piece for piece in runs if runs[piece] in reached):
            for hidden in self._inner_pieces(piece.names - self.tables.keys()):
                if runs[hidden] not in reached and hidden.code and not routine.faults:
                    message = f"only its address leads to {hidden.labels[0]}, and the jump there cannot be followed"
                    routine.faults.append(Unread(message, routine.file, hidden.line))

    def _refuse_other_tables(self, routine: Routine, entry: Piece, runs: dict[Piece, Run]) -> None:
        """An indirect jump may go to any label of the function that stands in data, outside its known tables."""
        jumps = [step for step in routine.steps() if step.kind == "switch" or (step.kind == "tail" and not step.target)]
        if not jumps or routine.faults:
            return
        followed = {at for jump in jumps if jump.target for at in self.tables[jump.target].statements}
        behind = takewhile(lambda piece: piece not in self.entries, self.pieces[self.positions[entry] + 1 :])
        names = {name for piece in runs for name in piece.names}
        inner = {*runs, *behind} - {entry}
        for position, owner, label in self._labels_in_data:
            piece = self.by_label[label]
            is_case = owner in names and owner not in self.tables and piece is not entry and self._may_be_case(label)
            if position not in followed and (piece in inner or is_case):
                message = f"`{jumps[0].text}` may go to {label}, but its target cannot be followed back there"
                return routine.unclear(jumps[0], f"{message}; a jump table must hold labels and nothing else")

    @cached_property
    def _labels_in_data(self) -> list[tuple[int, str, str]]:
        """Each label of code that the program can read from data: where, and under which label of the data."""
        found, owner = [], ""
        for position, statement in enumerate(self.listing.statements):
            owner = statement.text if statement.kind == "label" else owner
            if position in self.listing.readable:
                found += [(position, owner, name) for name in sorted(symbols_in(statement.text) & self.by_label.keys())]
        return found

    def _leaving(self, routine: Routine, piece: Piece) -> Step:
        """What a jump out of the function amounts to."""
        jump = Step(Row("", ()), [], piece.code[-1].text, piece.code[-1].line, target=piece.jump)
        if jump.target not in self.by_label:
            if (named := _CONCLUSION.fullmatch(jump.target)) and not self.allocated:
                if routine.name.endswith("start"):
                    routine.name = named[1] or ("_main" if jump.target.startswith("_") else "main")
                return Step(Row("return", ()), [], jump.text, jump.line, "return")
            if _LOCAL.fullmatch(jump.target) or _CONCLUSION.fullmatch(jump.target):
                raise missing_label(jump.target, self.by_label, routine.file, jump.line)
        return Step(Row("tail", ()), [], jump.text, jump.line, "tail", jump.target)

    def _running_off(self, run: Run) -> Step:
        """The epilogue is still to come. Or else the last call never returns, and then a return does no harm."""
        last = run.steps[-1] if run.steps else Step(Row("", ()), [], "", run.line)
        may_be_final = bool(last.row.passes) or last.kind == "call"
        return Step(Row("", ()), [], RUNS_OFF, last.line, "return", final_call=last if may_be_final else None)

    def _follow_jump_tables(self, routine: Routine, runs: dict[Piece, Run]) -> None:
        """An indirect jump is a tail call, unless its target comes from a table of the function's own labels."""
        jumps = [
            run for run in runs.values() if run.steps and run.steps[-1].kind == "tail" and not run.steps[-1].target
        ]
        names = {name for piece in runs for name in piece.names}
        tables = names & self.tables.keys()
        # The code behind one table may hold another jump, so go on until no more is found.
        behind: dict[Run, set[str]] = {}
        while behind != (latest := {run: tables_behind(run, routine.runs, tables, self.machine) for run in jumps}):
            behind = latest
            for run in jumps:
                cases = [
                    self.by_label.get(label) for table in sorted(behind[run]) for label in self.tables[table].labels
                ]
                run.successors = list(dict.fromkeys(runs[piece] for piece in cases if piece in runs))
        inner = {name for name in names if self._inner_pieces({name})}
        claimed = [table for found in behind.values() for table in found & inner]
        for run, found in behind.items():
            step, problem = run.steps[-1], ""
            if found & inner:
                (step.target, *others), step.kind = sorted(found), "switch"
                labels = self.tables[step.target].labels
                if others or claimed.count(step.target) > 1:
                    problem = f"shares {step.target} with another jump or table"
                elif any(self.by_label[label] in self.entries for label in labels):
                    problem = f"may leave the function through {step.target}"
                else:
                    step.cases = tuple(run.successors.index(runs[self.by_label[label]]) for label in labels)
            elif unclaimed := sorted(inner.difference(claimed)):
                problem = f"may go through {unclaimed[0]}, but its target cannot be followed back there"
            elif doubtful := [
                label for table in found for label in self.tables[table].labels if self._may_be_case(label)
            ]:
                problem = f"may go to {doubtful[0]}; begin its name with .L if it is a case, or else make it .globl"
            if step.kind == "tail":
                run.successors = []
            if problem:
                routine.unclear(step, f"`{step.text}` {problem}")

    def _may_be_case(self, label: str) -> bool:
        return label not in self.listing.exported and label not in self.called

    def _read_steps(self, routine: Routine, runs: dict[Piece, Run]) -> None:
        """Where an instruction has forms for several classes, the other mentions of its operands decide."""
        choices = [(run, forms) for piece, run in runs.items() for forms in self._forms(routine, piece.code)]
        for _, forms in choices if any(len(forms) > 1 for _, forms in choices) else ():
            first, *others = (set(virtual_classes(step, self.machine)) for step in forms)
            for name, its_class in sorted(first.intersection(*others)):
                routine.classes.setdefault(name, its_class)
        for run, forms in choices:
            for step in forms:
                classes = list(virtual_classes(step, self.machine))
                clash = next(
                    ((n, its_class) for n, its_class in classes if routine.classes.get(n, its_class) != its_class), None
                )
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
        spelled = {name.removesuffix("'") for name in routine.classes}
        for step in routine.steps() if spelled else ():
            for name in (m.text for m in step.mentions if not m.place and m.text in spelled):
                if name not in self.listing.symbols and name not in self.listing.labels:
                    routine.unclear(step, f"`{step.text}` takes {name} for a symbol, but it is a virtual register")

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
