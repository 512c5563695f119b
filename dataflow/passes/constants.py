"""Constant propagation and folding (Kildall 1973). A branch on a constant becomes a jump.

`fold` gives `any` for a trap, a call or a load, so whatever has a constant value has no effect.
"""

from attrs import evolve

from dataflow.cfg import without_unreachable
from dataflow.ir import Const, Expr, Function, Instruction, Operand
from dataflow.spec.compile.bound_values import BoundValues, Fact
from dataflow.spec.compile.kinds import Kind
from dataflow.spec.compile.solve import solve


def propagate_constants(function: Function) -> Function:
    while True:
        function, before = _round(function), function
        if function.successors == before.successors:  # with fewer paths, more may be constant
            return function


def _round(function: Function) -> Function:
    result = solve("constants", function)
    values, flow = result.analysis, result.flow
    assert isinstance(values, BoundValues)
    blocks = []
    for block, fact in zip(flow.cfg.blocks, map(dict, result.ins)):
        code = []
        for instruction in block.instructions:
            *clobbers, step = flow.steps_of(instruction)
            for clobber in clobbers:
                values.execute(clobber, fact)
            code.append(_folded(instruction, values, fact))
            values.execute(step, fact)
        blocks.append(block.holding(code))
    return without_unreachable(function.holding(blocks))


def _folded(instruction: Instruction, values: BoundValues, fact: Fact) -> Instruction:
    def constant(operand: Operand, kind: Kind) -> Const | None:
        """True is 1 to the analysis, but may print as a word: fold only where the kind is certain."""
        value, kind = values.evaluate(operand, fact), kind & (Kind.INTEGER | Kind.BOOLEAN)
        if not isinstance(value, int) or kind not in (Kind.INTEGER, Kind.BOOLEAN):
            return None
        return Const(bool(value) if kind == Kind.BOOLEAN else value)

    def simplified(operand: Operand) -> Operand:
        found = constant(operand, values.kinds.of(operand))
        if not found and isinstance(operand, Expr):
            return evolve(operand, args=tuple(map(simplified, operand.args)))
        return found or operand

    dest, args = instruction.dest, instruction.args
    if instruction.op == "br" and isinstance(test := values.evaluate(args[0], fact), int):
        return evolve(instruction, op="jmp", args=(), targets=(instruction.targets[not test],))
    if len(instruction.results) == 1 and (whole := constant(instruction.tree, values.kinds.result(instruction))):
        return instruction.computing(whole)
    if values.flow.function.traits.variable_operands:
        return instruction
    return instruction.with_operands(dest, tuple(map(simplified, args)))
