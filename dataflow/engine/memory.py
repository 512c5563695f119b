"""What an instruction may do to variables that it does not name, and the steps that say so.

A step is an instruction with four sets of variables. Where `m` and `n` have their address taken,
`x = f(a)` is two steps, however many such variables there are:

    step        reads   writes   may read   may write
    clobber     a                m n        m n
    x = f(a)    a       x        m n

The first is the moment at which the callee acts on memory. `step.uses` is all that it reads or may read.
"""

from attrs import evolve

from dataflow.ir import Address, Expr, Function, Instruction, Opcode
from dataflow.ir.operands import variables, walk


def is_possible(step: Instruction) -> bool:
    """Whether the step may or may not happen: a write through a pointer, or a predicated instruction."""
    return step.op == "clobber" or (step.op == "when" and len(step.args) == 2)


def reads(step: Instruction) -> tuple[str, ...]:
    return variables(step.args) if step.indirect else step.uses


def writes(step: Instruction) -> tuple[str, ...]:
    return () if is_possible(step) else step.results


def may_read(step: Instruction) -> tuple[str, ...]:
    return step.indirect


def may_write(step: Instruction) -> tuple[str, ...]:
    return step.results if is_possible(step) else ()


def named(step: Instruction) -> tuple[str, ...]:
    """The variables among its operands, whether it reads them or takes their address."""
    leaves = (leaf.variable if isinstance(leaf, Address) else leaf for leaf in walk(step.args))
    return tuple(dict.fromkeys(leaf for leaf in leaves if isinstance(leaf, str)))


def _opcodes(instruction: Instruction) -> list[Opcode]:
    return [instruction.opcode, *(node.opcode for node in walk(instruction.args) if isinstance(node, Expr))]


class Memory:
    """The plainest model: a pointer or a callee may reach any variable that lives in memory.

    A subclass that knows where pointers point can answer with fewer.
    """

    def __init__(self, function: Function) -> None:
        self.function = function

    def may_read(self, instruction: Instruction) -> tuple[str, ...]:
        reading = any(row.reads_memory for row in _opcodes(instruction))
        return self.function.addressed if reading else ()

    def may_write(self, instruction: Instruction) -> tuple[str, ...]:
        if any(row.writes_memory for row in _opcodes(instruction)):
            return self.function.addressed
        return tuple(name for name in self.function.volatile if name in instruction.uses)

    def steps(self, instruction: Instruction) -> list[Instruction]:
        """The instruction's own step, after a `clobber` if it may write through a pointer."""
        if instruction.op == "when" and instruction.args[2:] == (instruction.dest,):
            instruction = evolve(instruction, args=instruction.args[:2])  # to keep a value is not to read it
        if not self.function.addressed or instruction.op == "phi":
            return [instruction]
        read, written = self.may_read(instruction), self.may_write(instruction)
        own = evolve(instruction, indirect=read) if read else instruction
        if not written:
            return [own]
        callees = [operation.callee for operation in instruction.operations() if operation.op == "call"]
        clobber = Instruction(
            "clobber",
            written[0],
            tuple(leaf for leaf in walk(instruction.args) if isinstance(leaf, (str, Address))),
            callee=callees[-1] if callees else "",
            label=instruction.label,
            line=instruction.line,
            indirect=read,
            more_results=written[1:],
            span=instruction.span,
        )
        return [clobber, own]
