"""The statements that the user wrote, found again among the steps that they were lowered to."""

from collections import Counter
from collections.abc import Iterator, Sequence

from attrs import define, field

from dataflow.cfg import Cfg
from dataflow.ir import GLUE, Instruction, Span


@define(eq=False)
class Statement:
    """A statement of the user's, and the steps `start:end` of its block that stand for it.

    One with a branch inside it, such as `x = a && f(b)`, lies in several blocks. Then this is its first
    piece, and `rest` has the others.
    """

    name: str
    block: int
    start: int
    end: int
    instructions: tuple[Instruction, ...]  # more than one for `read a, b`, or where it was lowered
    rest: list["Statement"] = field(factory=list, repr=False)

    @property
    def span(self) -> Span | None:
        return self.instructions[0].span

    @property
    def line(self) -> int:
        return (self.span and self.span.line) or self.instructions[0].line

    @property
    def label(self) -> str | None:
        return label_of(self.instructions[0])

    @property
    def pieces(self) -> list["Statement"]:
        return [self, *self.rest]

    def __str__(self) -> str:
        return self.span.text if self.span else "; ".join(map(str, self.instructions))


def label_of(instruction: Instruction) -> str | None:
    return (instruction.span and instruction.span.label) or instruction.label


def find_statements(cfg: Cfg, segments: Sequence[Sequence[Instruction]]) -> list[Statement]:
    """Each is named by its label, or else `line 7`. A phi has no steps in its block."""
    pieces = [piece for node in range(len(cfg)) for piece in _pieces(cfg, node, segments[node])]
    rank = {node: n for n, node in enumerate(reversed(cfg.postorder))}
    first: dict[Span, Statement] = {}
    for piece in sorted((piece for piece in pieces if piece.span), key=lambda piece: rank[piece.block]):
        assert piece.span
        if first.setdefault(piece.span, piece) is not piece:
            first[piece.span].rest.append(piece)
    statements = [piece for piece in pieces if not piece.span or first[piece.span] is piece]
    on_line: Counter[int] = Counter()
    for statement in statements:
        line = statement.line
        on_line[line] += 1
        statement.name = statement.label or (f"line {line}" if on_line[line] == 1 else f"line {line}.{on_line[line]}")
        for number, piece in enumerate(statement.rest, 2):
            piece.name = f"{statement.name} (part {number})"
    return statements


def _pieces(cfg: Cfg, node: int, steps: Sequence[Instruction]) -> Iterator[Statement]:
    """The runs of instructions in one block that belong to one statement."""
    piece, end = None, 0
    for instruction in cfg.blocks[node].instructions:
        start = end
        if instruction.op != "phi":
            end += 2 if steps[end].op == "clobber" else 1
        if instruction.span == GLUE:
            continue
        if piece and start and _continues(piece, instruction):
            piece.end, piece.instructions = end, (*piece.instructions, instruction)
        else:
            yield (piece := Statement("", node, start, end, (instruction,)))


def _continues(piece: Statement, instruction: Instruction) -> bool:
    if instruction.span or piece.span:
        return instruction.span == piece.span
    return instruction.label is not None and instruction.label == piece.label
