"""Write allocated functions back into their file, each with a frame. All else in the file stays as it was."""

import re
import warnings
from collections import deque

from attrs import evolve

from dataflow.errors import InputWarning, UnsupportedError
from dataflow.formats.assembly.emitter import Emitter, NoSpareWord
from dataflow.formats.assembly.layout import Layout
from dataflow.formats.assembly.listing import Statement
from dataflow.formats.assembly.reader import Origin, Original
from dataflow.formats.assembly.unsaid import unsaid_notes
from dataflow.formats.liveness import with_live_after
from dataflow.ir import Function, Program
from dataflow.text import fresh

_BELONGS_TO_CODE = re.compile(r"\.(p2align|b?align|loc)\b")
_DESCRIBES_OLD_FRAME = re.compile(r"\.cfi_(?!startproc|endproc|sections)")


def write(program: Program) -> str:
    if not isinstance(program.origin, Origin):
        raise UnsupportedError("only what was read as assembly can be written as assembly", program.file)
    return _File(program.origin).text(program)


class _File:
    def __init__(self, origin: Origin) -> None:
        self.origin, self.statements = origin, origin.listing.statements
        self.labels = set(origin.listing.labels)  # all that are taken
        self.moved: set[int] = set()  # the statements that are written with their function

    def text(self, program: Program) -> str:
        machine = self.origin.machine
        bodies: dict[int, list[str]] = {}
        for function in program:
            original = self.origin.functions[function.name]
            if any(name in original.routine.classes for name, _ in function.declared):
                message = f"{function.name} is not allocated, so the file would not assemble; leave out --function"
                raise UnsupportedError(message, program.file, function.line)
            # The labels of the entry stay where they are, with any directive that follows them.
            entry = original.routine.runs[0].statements
            code = [position for position in entry if self.statements[position].kind == "instruction"]
            bodies[code[0] if code else entry[-1] + 1] = self._function(function, original)
        lines = []
        for position, statement in enumerate(self.statements):
            lines += bodies.pop(position, [])
            if position in self.moved or _DESCRIBES_OLD_FRAME.match(statement.text):
                continue
            is_dead = statement.kind == "instruction"
            lines.append(f"    {machine.comment} never reached: {statement.text}" if is_dead else _line(statement))
        return "".join(f"{line}\n" for line in [*lines, *(line for body in bodies.values() for line in body)])

    def _function(self, function: Function, original: Original) -> list[str]:
        runs = original.routine.runs
        own = {name: self._take(runs[n].statements, is_entry=n == 0) for name, n in original.blocks.items()}
        names: dict[str, str] = {}
        for block in function.blocks:
            kept = [each.text for each in own.get(block.name, ()) if each.kind == "label"]
            names[block.name] = kept[0] if kept else fresh(f".L{function.name.strip('.')}_{len(names)}", self.labels)
            self.labels.add(names[block.name])
        machine = self.origin.machine
        for note in unsaid_notes(function, {s.line: s for s in original.routine.steps() if s.unsaid}, machine):
            warnings.warn(f"{function.file}: Warning: {note}", InputWarning, stacklevel=2)
        heading = [] if function.name in runs[0].labels else [f"    .globl {function.name}", f"{function.name}:"]
        try:
            emitter = Emitter(machine, Layout(function, machine, original.needs, spare_words=0))
            _emit(function, emitter, names, own)
        except NoSpareWord:
            emitter = Emitter(machine, Layout(function, machine, original.needs, spare_words=2))
            _emit(function, emitter, names, own)
        return heading + emitter.lines

    def _take(self, positions: list[int], is_entry: bool) -> list[Statement]:
        """A block's labels, with the comments and alignments in and before it, unless another function has them."""

        def is_remark(position: int) -> bool:
            statement = self.statements[position]
            return statement.kind == "comment" or (statement.in_code and bool(_BELONGS_TO_CODE.match(statement.text)))

        if is_entry:
            positions = [position for position in positions if self.statements[position].kind == "instruction"]
        if not positions or positions[0] in self.moved:
            return []
        first = positions[0]
        while first > 0 and is_remark(first - 1) and first - 1 not in self.moved:
            if is_entry and self.statements[first - 1].kind != "comment":
                break
            first -= 1
        taken = sorted({*positions, *filter(is_remark, range(first, positions[-1]))})
        self.moved.update(taken)
        return [self.statements[position] for position in taken if self.statements[position].kind != "instruction"]


def _line(statement: Statement) -> str:
    return f"{statement.text}:" if statement.kind == "label" else f"    {statement.text}"


def _emit(function: Function, emitter: Emitter, names: dict[str, str], own: dict[str, list[Statement]]) -> None:
    following = {block.name: after.name for block, after in zip(function.blocks, function.blocks[1:])}
    targets = set()  # of the jumps that are written: a branch may fall into its second
    for block in function.blocks:
        for position, target in enumerate(block.terminator.targets if block.terminator else ()):
            if position == 0 or target != following.get(block.name):
                targets.add(target)
    emitter.prologue(set(function.params))
    for block, code in with_live_after(function):
        remarks = deque(own.get(block.name, ()))
        has_label = any(each.kind == "label" for each in remarks)
        while any(each.kind == "label" for each in remarks):
            emitter.lines.append(_line(remarks.popleft()))
        if not has_label and block.name in targets:
            emitter.lines.append(f"{names[block.name]}:")
        for instruction, live in code:
            while remarks and remarks[0].line <= instruction.line:
                emitter.lines.append(_line(remarks.popleft()))
            named = tuple(names[target] for target in instruction.targets)
            emitter.instruction(evolve(instruction, targets=named) if named else instruction, live)
            if len(named) == 2 and instruction.targets[1] != following.get(block.name):
                emitter.emit(emitter.machine.write["jump"], label=named[1])
        emitter.lines += map(_line, remarks)
