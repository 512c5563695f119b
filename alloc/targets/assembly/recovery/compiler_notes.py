"""What a compiler's comments and debug information say of its code: source lines, variables, and spill slots."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from alloc.targets.assembly.recovery.dwarf import stack_variables
from alloc.targets.assembly.recovery.stack_webs import Web
from alloc.targets.source_map import SourceLine, SourceMap
from dataflow.formats.assembly.listing import Listing
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.steps import Routine

# clang says "Spill". With -fverbose-asm, gcc names each operand in order, and calls a spill slot %sfp.
_SPILL = re.compile(r"\b[0-9]+-byte (Folded )?Spill\b|%sfp$")
_SPILL_IN_INTEL_SYNTAX = re.compile(r"\b[0-9]+-byte (Folded )?Spill\b|^\S+ %sfp\b")
_FILE = re.compile(r'\.file\s+([0-9]+)\s+(?:"[^"]*"\s+)?"([^"]*)"')
_LOC = re.compile(r"\.loc\s+([0-9]+)\s+([0-9]+)")


class Variable(NamedTuple):
    """One of the source's, in the frame of a function."""

    name: str
    offset: int  # from the stack pointer on entry
    scalar_size: int
    lines: range | None  # of the assembly, unless it is there throughout


class CompilerNotes:
    def __init__(self, listing: Listing, machine: AssemblyMachine) -> None:
        self.listing, self.machine = listing, machine
        statements = listing.statements
        is_intel = any(each.text.startswith(".intel_syntax") for each in statements)
        spill = _SPILL_IN_INTEL_SYNTAX if is_intel else _SPILL
        self.spills = {each.line for each in statements if each.kind == "comment" and spill.search(each.text)}
        directives = [
            each for each in statements if each.kind == "directive" and each.text.startswith((".loc", ".file"))
        ]
        files = {found[1]: found[2] for each in directives if (found := _FILE.match(each.text))}
        marks = [(each.line, found) for each in directives if (found := _LOC.match(each.text)) and found[2] != "0"]
        self._marked_lines = [line for line, _ in marks]
        self._sources = [SourceLine(files.get(found[1], "the source"), int(found[2])) for _, found in marks]
        # A variable's function is the one whose first instruction comes next after its label.
        self._variables = [(self._line_of(each.function), each) for each in stack_variables(listing)]

    def _line_of(self, label: str) -> int:
        listing = self.listing
        return listing.statements[listing.labels[label]].line if label in listing.labels else 0

    def variables_of(self, routine: Routine) -> list[Variable]:
        """It takes the steps as `follow_frame` left them."""
        if not self._variables or not (first := next(routine.steps(), None)):
            return []
        bases, found = dict(self._bases(routine)), []
        for line, each in self._variables:
            if routine.runs[0].line <= line <= first.line and each.base in bases:
                lines = range(*map(self._line_of, each.between)) if each.between else None
                found.append(Variable(each.name, bases[each.base] + each.offset, each.scalar_size, lines))
        return found

    def _bases(self, routine: Routine) -> Iterator[tuple[str, int]]:
        """Those that have one value in the body of the function."""
        machine = self.machine
        yield "call", machine.pushed_by_call
        depths = {step.depth for step in routine.steps() if step.kind == "call"}
        depths = depths or {min(step.depth or 0 for step in routine.steps())}
        pointers = {step.pointers.get(machine.frame_pointer) for step in routine.steps()} - {None}
        for base, values in ("stack", depths), ("frame", pointers):
            if len(values) == 1:
                yield base, values.pop() or 0

    def is_spill(self, web: Web) -> bool:
        """The comment on a push is about what it reads."""
        return bool(web.stores) and all(each.step.line in self.spills and not each.step.expanded for each in web.stores)

    def source_map(self, routine: Routine, variables: Sequence[Variable], webs: Iterable[Web]) -> SourceMap:
        lines = {}
        for step in routine.steps():
            position = bisect_right(self._marked_lines, step.line) - 1
            if position >= 0 and self._marked_lines[position] >= min(routine.runs[0].line, step.line):
                lines[step.line] = self._sources[position]
        names: dict[int, str] = {}
        for web in webs if variables else ():
            used = [access.step.line for access in web.accesses]
            here = [each for each in variables if each.offset == web.bytes.start and each.name]
            # The range of a variable begins just after its store, and so takes in the loads.
            if found := [each.name for each in here if each.lines is None or any(at in each.lines for at in used)]:
                names |= dict.fromkeys(used, found[0])
        return SourceMap(lines, names)


def is_plain_variable(web: Web, variables: Sequence[Variable], addresses: Iterable[int]) -> bool:
    """Whether it is a number or a pointer of the source that has a place to itself, and whose address is not taken."""
    span = web.bytes
    here = [each for each in variables if each.offset in span]
    is_scalar = all(each.offset == span.start and each.scalar_size == len(span) and not each.lines for each in here)
    return bool(here) and is_scalar and not any(address in span for address in addresses)
