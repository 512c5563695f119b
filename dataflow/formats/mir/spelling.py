"""The text of a machine instruction, whatever its registers have become."""

from collections.abc import Iterator

from attrs import frozen

from dataflow.formats.mir.statements import Mention, MirStatement, Piece
from dataflow.ir import Instruction

_KEPT_FLAGS = ("implicit-def", "implicit", "def", "undef", "early-clobber")  # `dead` and `killed` go out of date


@frozen
class Hole:
    """Where an instruction's variable goes."""

    is_result: bool
    position: int  # in its `results` or `args`
    mention: Mention
    suffix: str  # for the width of a float register


@frozen(eq=False)
class Spelling:
    """A `Syntax`. The holes stand for those of the statement's results and operands that can be allocated."""

    source: MirStatement
    results: tuple[Hole | Mention, ...]
    operands: tuple[Hole | Piece, ...]
    as_read: tuple[tuple[str, ...], tuple[object, ...]]  # the instruction's results and args

    def statement(self, instruction: Instruction) -> str:
        """For people: the user's own text, while that is still true."""
        if (instruction.results, instruction.args) == self.as_read:
            return self.source.text.partition(" :: ")[0].partition(", implicit")[0].partition(", debug-location")[0]
        return self.text(instruction, "".join(instruction.targets[:1]), brief=True)

    def operation(self, instruction: Instruction) -> str:
        return ""  # the opcode and the operands say all

    def text(self, instruction: Instruction, target: str, brief: bool = False) -> str:
        source = self.source
        results = ", ".join(self._filled(self.results, instruction))
        operands = list(self._filled(self.operands, instruction))
        if target and operands[-1].startswith("%bb."):
            operands[-1] = f"%{target}"
        operands = [text for text in operands if not text.startswith("implicit")] if brief else operands
        text = f"{source.flags}{source.opcode} {', '.join([*operands, *(() if brief else source.trailer)])}".rstrip()
        text = f"{results} = {text}" if results else text
        return f"{text} :: {source.memory}" if source.memory and not brief else text

    def _filled(self, pieces: tuple[Hole | Piece, ...], instruction: Instruction) -> Iterator[str]:
        for piece in pieces:
            if isinstance(piece, Hole):
                name = str((instruction.results if piece.is_result else instruction.args)[piece.position])
                flags = [flag for flag in piece.mention.flags if flag in _KEPT_FLAGS]
                if name[0] != "%" and piece.mention.is_virtual:
                    flags.append("renamable")
                yield " ".join([*flags, name if name[0] == "%" else f"${name}{piece.suffix}"]) + piece.mention.tie
            elif isinstance(piece, Mention):
                yield " ".join([*(flag for flag in piece.flags if flag != "killed"), piece.name]) + piece.tie
            else:
                yield piece
