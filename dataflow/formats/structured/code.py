"""Straight code with marks to jump to, and its division into blocks."""

from itertools import accumulate, count
from typing import TypeAlias

from attrs import evolve

from dataflow.formats.blocks import block_names
from dataflow.ir import Block, Instruction, Operand, assign
from dataflow.ir.source import GLUE

Item: TypeAlias = Instruction | str  # a string marks the place of the next instruction


class Code:
    """Collects instructions for the statement `span`."""

    def __init__(self, taken: frozenset[str]) -> None:
        self.items: list[Item] = []
        self.span = GLUE
        self.temporaries: list[str] = []
        self._marks = map(str, count())
        self._names = (name for number in count(1) if (name := f"$t{number}") not in taken)

    def mark(self) -> str:
        return next(self._marks)

    def temporary(self) -> str:
        self.temporaries.append(next(self._names))
        return self.temporaries[-1]

    def place(self, mark: str) -> None:
        self.items.append(mark)

    def emit(self, op: str, *args: Operand, targets: tuple[str, ...] = (), callee: str = "") -> None:
        span = self.span
        self.items.append(Instruction(op, None, args, targets, callee, label=span.label, line=span.line, span=span))

    def assign(self, variable: str, value: Operand) -> str:
        self.items.append(assign(variable, value, line=self.span.line, label=self.span.label, span=self.span))
        return variable

    def jump(self, mark: str) -> None:
        """A jump that the user did not write."""
        self.items.append(Instruction("jmp", targets=(mark,), line=self.span.line, span=GLUE))

    def blocks(self, line: int) -> tuple[Block, ...]:
        """Blocks as a book draws them: none is empty or only a jump of ours, unless the function ends with it."""
        code, at = _without_jumps_to_next(*_without_idle_jumps(self.items))
        targeted = {at[mark] for instruction in code for mark in instruction.targets}
        after_jumps = {position + 1 for position, instruction in enumerate(code[:-1]) if instruction.ends_block}
        starts = sorted({0} | targeted | after_jumps)
        lines = [code[start].line if start < len(code) else code[-1].line if code else line for start in starts]
        labels = {instruction.label for instruction in code if instruction.label}
        names = dict(zip(starts, block_names([None] * len(starts), lines, labels)))
        for position, instruction in enumerate(code):
            if instruction.targets:
                code[position] = evolve(instruction, targets=tuple(names[at[mark]] for mark in instruction.targets))
        ends = [*starts[1:], len(code)]
        return tuple(Block(names[start], tuple(code[start:end]), (), n) for start, end, n in zip(starts, ends, lines))


def _is_glue(item: Item) -> bool:
    return isinstance(item, Instruction) and item.span is GLUE and item.op == "jmp"


def _without_idle_jumps(items: list[Item]) -> tuple[list[Instruction], dict[str, int]]:
    """The instructions, and the position that each mark leads to. A jump of ours is kept only where code runs
    into it; any jump to it goes straight on to its target."""
    onward: dict[str, str] = {}  # for a mark that stands before a jump of ours
    at: dict[str, int] = {}
    code: list[Instruction] = []
    waiting: list[str] = []
    for item in items:
        if isinstance(item, str):
            waiting.append(item)
            continue
        is_idle = _is_glue(item) and item.targets[0] not in waiting
        if is_idle:
            onward.update(dict.fromkeys(waiting, item.targets[0]))
        at.update(dict.fromkeys(waiting, len(code)))
        waiting.clear()
        if not is_idle or not code or not code[-1].ends_block:
            code.append(item)
    at.update(dict.fromkeys(waiting, len(code)))
    for mark in list(onward):
        chain = [mark]
        while chain[-1] in onward:
            chain.append(onward.pop(chain[-1]))
        at.update(dict.fromkeys(chain, at[chain[-1]]))
    return code, at


def _without_jumps_to_next(code: list[Instruction], at: dict[str, int]) -> tuple[list[Instruction], dict[str, int]]:
    kept = [not (_is_glue(i) and at[i.targets[0]] == position + 1) for position, i in enumerate(code)]
    moved = [0, *accumulate(kept)]
    return [i for i, keep in zip(code, kept) if keep], {mark: moved[position] for mark, position in at.items()}
