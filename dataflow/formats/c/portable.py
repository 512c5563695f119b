"""Prepare lifted C to be written as three-address code, whose arithmetic is all signed and 64 bits wide."""

from collections.abc import Mapping

from attrs import evolve

from dataflow.ir import Const, Expr, Function, Instruction, Operand, Program
from dataflow.ir.integers import Width, width
from dataflow.ir.operations import COMPARISONS, INTEGER

_MAY_LEAVE_TYPE = {"add", "sub", "mul", "neg", "shl", "bitnot"}
_TELL_SIGN = {"div", "mod", "shr", "lt", "le", "gt", "ge"}
_LOGICAL = {"not", "and", "or"}


def with_explicit_casts(program: Program) -> Program:
    """Each conversion that a typed operation makes is written out. An `int` is taken not to overflow."""
    return program.replacing(map(_function, program))


def losses(program: Program) -> list[str]:
    """What the text cannot say, so that a run of it may differ from a run of the C."""
    typed = [e for function in program for i in function.instructions() for e in i.operations() if e.type]
    found = {
        "the sizes of things in memory": any(e.op in ("load", "store", "ptradd", "field", "alloca") for e in typed),
        "unsigned 64-bit division and order": any(e.type == "u64" and e.op in _TELL_SIGN for e in typed),
        "the precision of float": any(e.type == "f32" for e in typed),
    }
    return [what for what, is_lost in found.items() if is_lost]


def _function(function: Function) -> Function:
    def rewritten(instruction: Instruction) -> Instruction:
        tree = _explicit(instruction.tree, function.types)
        assert isinstance(tree, Expr)
        if tree == instruction.tree:
            return instruction
        return evolve(instruction, op=tree.op, args=tree.args, type=tree.type)

    return function.holding(block.holding(map(rewritten, block.instructions)) for block in function.blocks)


def _fits(operand: Operand, within: Width, types: Mapping[str, str]) -> bool:
    match operand:
        case Const(int(n)):
            return within.convert(n) == n
        case Expr(op) if op in COMPARISONS or op in _LOGICAL:
            return True
        case Expr("select", (_, *choices)):
            return all(_fits(choice, within, types) for choice in choices)
    own = width(types.get(operand) if isinstance(operand, str) else getattr(operand, "type", None))
    return within.bits == 64 or bool(own and within.keeps(own))


def _explicit(operand: Operand, types: Mapping[str, str]) -> Operand:
    if not isinstance(operand, Expr):
        return operand
    args = [_explicit(a, types) for a in operand.args]
    within = width(operand.type)
    if not within or operand.op not in INTEGER or operand.op in _LOGICAL:
        return operand.with_args(args)
    casts = [a if _fits(a, within, types) else Expr("convert", (a,), type=operand.type) for a in args]
    wraps = operand.op in _MAY_LEAVE_TYPE and within.bits < 64 and operand.type != "i32"
    return Expr("convert", (operand.with_args(casts),), type=operand.type) if wraps else operand.with_args(casts)
