"""Programs, and what their operations mean."""

from dataflow.ir.code import Block, Function, Instruction, Program, assign
from dataflow.ir.operands import MEMORY, UNDEF, Address, Const, Expr, Operand, Symbol

__all__ = [
    "MEMORY", "UNDEF", "Address", "Block", "Const", "Expr", "Function", "Instruction", "Operand", "Program",
    "Symbol", "assign",
]  # fmt: skip
