"""What only the whole program can settle: whether a name is a variable, a function or the null pointer."""

import re
import warnings
from collections.abc import Collection, Container

from attrs import evolve

from dataflow.errors import InputWarning
from dataflow.formats.tac.tokens import is_name, is_number
from dataflow.ir import Address, Const, Expr, Function, Instruction, Operand
from dataflow.ir.operands import INDIRECT, NULL, FunctionName

_OPERAND = r"\(* ?(?:-?\d+|[A-Za-z_]\w*) ?\)*"
_DIVISOR = re.compile(rf"// ?{_OPERAND}(?: ?(?://|[-+*/%]) ?{_OPERAND})* ?;?")


def bound_names(function: Function) -> set[str]:
    """The names that are variables for certain, since something gives them a value."""
    written = (result for instruction in function.instructions() for result in instruction.results)
    return {*function.params, *function.globals, *function.address_taken, *written}


def with_meanings(function: Function, functions: Container[str], arrays: Container[str]) -> Function:
    """A call of a variable goes through it, a `null` that is never given a value is the constant, and the
    address of one of the `arrays` is the array."""
    bound = bound_names(function)

    def meant(operand: Operand) -> Operand:
        if operand == "null" and operand not in bound:
            return NULL
        if isinstance(operand, Address) and operand.variable in arrays:
            return operand.variable
        if not isinstance(operand, Expr):
            return operand
        args = tuple(map(meant, operand.args))
        if operand.op == "call" and operand.callee in bound and operand.callee not in functions:
            return Expr("call", (operand.callee, *args), INDIRECT)
        if isinstance(operand.target, Const) and isinstance(operand.target.value, FunctionName):
            return Expr("call", args[1:], operand.target.value.text)
        return operand if args == operand.args else operand.with_args(args)

    def settled(instruction: Instruction) -> Instruction:
        if not (instruction.callee or arrays or "null" in instruction.uses or Expr in map(type, instruction.args)):
            return instruction
        tree = instruction.tree
        new = meant(tree)
        if new is tree or not isinstance(new, Expr):
            return instruction
        if instruction.op in ("id", "addr"):
            return instruction.computing(new.args[0])
        return evolve(instruction, args=new.args, callee=new.callee)

    return function.holding(block.holding(map(settled, block.instructions)) for block in function.blocks)


def reads_as_division(before: str, comment: str, variables: Collection[str]) -> bool:
    """Whether a comment after the token `before` may be Python's floor division, as in `q = n // 5`."""
    ends_operand = is_name(before) or is_number(before) or before in (")", "]")
    if not ends_operand or len(comment) > 80 or not _DIVISOR.fullmatch(" ".join(comment.split())):
        return False
    return all(name in variables for name in re.findall(r"[A-Za-z_]\w*", comment))


def warn_of_division(comment: str, file: str, line: int) -> None:
    message = f"`{comment.strip()}` is a comment; to divide, write `/`, which rounds toward zero"
    warn(message, file, line)


def warn(message: str, file: str, line: int) -> None:
    place = f"{file}:{line}" if file else f"line {line}"
    warnings.warn(f"{place}: Warning: {message}", InputWarning, stacklevel=2)
