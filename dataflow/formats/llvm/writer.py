"""Write LLVM IR by editing the text that it came from, so that everything untouched survives.

The edits are those of mem2reg: instructions go, operands change, and phis arrive.
"""

import re
from collections import Counter
from collections.abc import Iterator

from dataflow.errors import UnsupportedError
from dataflow.formats.llvm.names import NAME, names_in, respelled, unquoted, value_text, with_values
from dataflow.formats.llvm.reader import LABEL, Origin, is_debug_record
from dataflow.ir import UNDEF, Block, Function, Instruction, Program

_BLOCK_ADDRESS = re.compile(rf"(blockaddress\(@({NAME}), *)(%\d+)")
_USE_ORDER = re.compile(r"\n[ \t]*uselistorder.*")  # it lists uses that may be gone


def write(program: Program) -> str:
    origin = program.origin
    if not isinstance(origin, Origin):
        raise UnsupportedError("only a program that was read from LLVM IR can be written as LLVM IR")
    if [function.name for function in program] != list(origin.functions):
        raise UnsupportedError("LLVM IR is written with the functions that it was read with", program.file)
    lines, done = [], 0
    numbers = {}
    for function in program:
        old = origin.functions[function.name]
        if function is not old:
            editor = _Editor(origin, old, function)
            lines += [*origin.lines[done : old.line], editor.body()]
            done = origin.last_lines[old.line] - 1
            numbers[function.name] = editor.numbers

    def renumbered(found: re.Match[str]) -> str:
        return found[1] + numbers.get(unquoted(found[2]), {}).get(found[3], found[3])

    text = "\n".join(lines + origin.lines[done:])
    if numbers and "uselistorder" in text:
        text = _USE_ORDER.sub("", text)
    return _BLOCK_ADDRESS.sub(renumbered, text)


class _Editor:
    def __init__(self, origin: Origin, old: Function, new: Function) -> None:
        self.origin, self.old, self.new = origin, old, new
        if list(old.successors) != list(new.successors) or new.params != old.params:
            raise self.refusal()
        self.edges = {block.name: Counter(block.instructions[-1].targets) for block in old.blocks if new.has_phis}
        before = {i.dest for block in old.blocks for i in block.instructions if i.dest}
        self.removed = before - {i.dest for block in new.blocks for i in block.instructions}
        # Unnamed values and blocks must count up with no gap.
        self.numbers: dict[str, str] = {}
        gone = 0
        for name in sorted(filter(str.isdecimal, [*before, *old.successors]), key=int):
            if name in self.removed:
                gone += 1
            elif gone:
                self.numbers[f"%{name}"] = f"%{int(name) - gone}"

    def refusal(self) -> UnsupportedError:
        message = f"this rewrite of {self.new.name} cannot be written as LLVM IR; only mem2reg's can"
        return UnsupportedError(message, self.new.file, self.new.line)

    def body(self) -> str:
        source, last_lines = self.origin.lines, self.origin.last_lines
        lines = []
        line = self.old.line + 1
        for old, new in zip(self.old.blocks, self.new.blocks):
            if label := LABEL.match(source[old.line - 1]):
                lines += self.between(line, old.line)
                name = with_values(f"%{label[1]}", self.numbers)[1:]
                lines.append(name + source[old.line - 1][label.end(1) :])
                line = old.line + 1
            lines += [self.phi(phi, new.name) for phi in new.phis if not phi.line]
            for before, after in self.pairs(old, new):
                if line < before.line:
                    lines += self.between(line, before.line)
                line = last_lines.get(before.line, before.line) + 1
                if after:
                    lines.append(self.edited("\n".join(source[before.line - 1 : line - 1]), before, after))
        lines += self.between(line, last_lines[self.old.line])
        return with_values("\n".join(lines), self.numbers)

    def pairs(self, old: Block, new: Block) -> Iterator[tuple[Instruction, Instruction | None]]:
        """Each instruction of the text, with what has become of it. None may move or change its kind."""
        waiting = [i for i in reversed(new.instructions) if i.line or i.op != "phi" or not i.type]
        for before in old.instructions:
            after = waiting.pop() if waiting and waiting[-1].line == before.line else None
            if after is None and before is old.instructions[-1]:
                raise self.refusal()
            if (
                after is not before
                and after
                and (after.op, after.dest, after.targets) != (before.op, before.dest, before.targets)
            ):
                raise self.refusal()
            if before.spelling:  # the jump of an `invoke` has no text of its own
                yield before, after
        if waiting:
            raise self.refusal()

    def edited(self, text: str, before: Instruction, after: Instruction) -> str:
        if not self.removed.isdisjoint(after.uses):
            raise self.refusal()
        if after.args == before.args:
            return text
        if after.spelling and before.spelling in text:
            return text.replace(before.spelling, after.spelling, 1)
        if edited := respelled(text, before.args, after.args):  # it spans lines
            return edited
        raise self.refusal()

    def between(self, start: int, end: int) -> list[str]:
        """Blank lines, comments, and the debug records of the values that are left."""
        return [
            text
            for text in self.origin.lines[start - 1 : end - 1]
            if not is_debug_record(text) or self.removed.isdisjoint(names_in(text))
        ]

    def phi(self, phi: Instruction, block: str) -> str:
        """LLVM wants an operand for each edge, even where a `switch` has several to one block."""
        operands = dict(zip(phi.targets, phi.args))
        pairs = [
            f"[ {value_text(operands.get(source, UNDEF))}, {value_text(source)} ]"
            for source in self.new.predecessors[block]
            for _ in range(self.edges[source][block])
        ]
        return f"  {value_text(str(phi.dest))} = phi {phi.type} {', '.join(pairs)}"
