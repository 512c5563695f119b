"""Programs, and what their operations mean."""

from dataflow.ir.code import Block, Function, Global, Program
from dataflow.ir.instruction import Instruction, assign
from dataflow.ir.opcodes import OPCODES, Opcode
from dataflow.ir.operands import INDIRECT, MEMORY, NULL, UNDEF, Address, Const, Expr, FunctionName, Operand, Symbol
from dataflow.ir.source import GLUE, Span
from dataflow.ir.template import Template
from dataflow.ir.traits import Traits

__all__ = [
    "GLUE", "INDIRECT", "MEMORY", "NULL", "OPCODES", "UNDEF", "Address", "Block", "Const", "Expr", "Function",
    "FunctionName", "Global", "Instruction", "Opcode", "Operand", "Program", "Span", "Symbol", "Template", "Traits",
    "assign",
]  # fmt: skip
