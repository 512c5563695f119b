"""The text of a machine instruction, with holes for its operands."""

from collections.abc import Callable

from attrs import frozen

from dataflow.ir.instruction import Instruction
from dataflow.ir.operands import Const, Operand, Symbol
from dataflow.ir.spelling import operand_text


def bare(operand: Operand) -> str:
    """A name or a symbol as it is, with no quotes."""
    if isinstance(operand, Const) and isinstance(operand.value, Symbol):
        return operand.value.text
    return operand if isinstance(operand, str) else operand_text(operand)


@frozen
class Template:
    """A `Syntax` in the manner of `str.format`, over `a` (args), `r` (results), `t` (targets) and `callee`.

    >>> add = Instruction("addq", "q", ("a", "q"), syntax=Template("addq {a[0]}, {r[0]}"))
    >>> print(add.writing(lambda name: "%rax"))
    addq a, %rax
    """

    text: str  # pass what the user wrote through `literal`
    spell: Callable[[Operand], str] = bare

    def statement(self, instruction: Instruction) -> str:
        args, results = list(map(self.spell, instruction.args)), list(map(self.spell, instruction.results))
        return self.text.format(a=args, r=results, t=instruction.targets, callee=instruction.callee)

    def operation(self, instruction: Instruction) -> str:
        return ""  # the opcode and the operands say all


def literal(text: str) -> str:
    """A piece of a template that stands for itself."""
    return text.replace("{", "{{").replace("}", "}}")
