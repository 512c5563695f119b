"""A statement of MIR as an instruction with a `Signature`.

A virtual register is the variable `%4`, and a physical one the variable `x10`, fixed to itself. Reserved registers
and all other operands are constants, so that two instructions are equal just when they do the same.
"""

import re
from collections.abc import Mapping
from functools import cache

from attrs import evolve

from dataflow.formats.mir import riscv
from dataflow.formats.mir.documents import Document
from dataflow.formats.mir.spelling import Hole, Spelling
from dataflow.formats.mir.statements import Mention, MirStatement, Piece
from dataflow.ir import UNDEF, Const, Instruction, Operand
from dataflow.ir.constraints import Constraint, Signature
from dataflow.ir.opcodes import Opcode
from dataflow.ir.operands import Symbol

SLOT_OR_REGISTER = Constraint("int", may_be_slot=True)
_NO_DEMAND = Constraint()
_constraint = cache(Constraint)
_FOLDS_INTO = {text.split()[0]: (load, text.split(", ")[1:]) for load, text in riscv.FOLDED.items()}


@cache
def _row(opcode: str, is_constant: bool) -> Opcode:
    if is_constant:
        return Opcode(opcode, pure=True)
    if opcode in riscv.BRANCHES or opcode == "PseudoBRIND":
        return Opcode(opcode, ends_block=True, inverted=riscv.BRANCHES.get(opcode, ""))
    exits, calls = opcode in riscv.EXITS, opcode.startswith(("PseudoCALL", "PseudoTAIL"))
    return Opcode(opcode, reads_memory=True, writes_memory=True, acts=True, calls=calls, ends_block=exits, exits=exits)


class Lowering:
    def __init__(self, document: Document, classes: Mapping[str, str], reserved: frozenset[str]) -> None:
        self.classes, self.reserved = classes, reserved
        fixed = {f"%fixed-stack.{each.get('id')}": each for each in document.records("fixedStack")}
        self._immutable = {name for name, each in fixed.items() if each.get("isImmutable") == "true"}
        # llc numbers these anew each time that it reads a file, so they go by where they are.
        self._symbols = {name: f"%fixed-stack[{each.get('offset', 0)}]" for name, each in fixed.items()}

    def variable(self, piece: Piece) -> str | None:
        """None for all but a register that can be allocated."""
        if isinstance(piece, str):
            return None
        if piece.is_virtual:
            return piece.name
        register = riscv.register_of(piece.name)
        return register[0] if register and register[0] not in self.reserved else None

    def suffix(self, mention: Mention) -> str:
        if mention.is_virtual:
            return riscv.SUFFIXES.get(self.classes[mention.name], "")
        return (riscv.register_of(mention.name) or ("", ""))[1]

    def instructions(self, statement: MirStatement) -> list[Instruction]:
        """One here, where allocated code may need two for a statement."""
        return [self.instruction(statement)]

    def instruction(self, statement: MirStatement) -> Instruction:
        parts = _Parts(self, statement)
        op, results, args = statement.opcode, tuple(parts.results), tuple(parts.args)
        clobbers = riscv.CALLER_SAVED if any(operand in riscv.CALL_MASKS for operand in statement.operands) else None
        signature = Signature(tuple(parts.on_args), tuple(parts.on_results), clobbers or frozenset())
        row: Opcode | None = _row(op, len(results) == 1 and self._is_constant(statement))
        if len(results) == 1 and (op == "IMPLICIT_DEF" or (op in ("COPY", "KILL") and args[:1] == (UNDEF,))):
            op, args, row = "const", (UNDEF,), None
            signature = Signature((_NO_DEMAND,), signature.results)
        elif op in ("COPY", "KILL") and self._is_plain_copy(statement):
            op, args, row = "id", args[:1], None
        elif op == "COPY" and not (row and row.pure) and len(parts.variables) == 1 and parts.variables[0].is_virtual:
            # To or from a reserved register, as around `alloca`. LLVM folds a spill or a reload into it.
            signature = Signature((SLOT_OR_REGISTER,) * len(args), (SLOT_OR_REGISTER,) * len(results))
        elif op == "XOR":
            op = "xor"  # the checker knows three of these for a swap
        syntax = Spelling(statement, parts.written, parts.operands, (results, args))
        return Instruction(
            op,
            results[0] if results else None,
            args,
            line=statement.line,
            more_results=results[1:],
            signature=None if op == "id" else signature,
            row=row,
            syntax=syntax,
        )

    def constant(self, text: str) -> Const:
        return _constant(self._symbols.get(text, text))

    def _is_plain_copy(self, statement: MirStatement) -> bool:
        ends = statement.mentions[:2]
        if len(statement.results) != 1 or len(ends) != 2 or not all(map(self.variable, ends)):
            return False
        return bool(self.suffix(ends[0])) == bool(self.suffix(ends[1]))  # between two classes, it converts

    def _is_constant(self, statement: MirStatement) -> bool:
        read = [mention.name for mention in statement.mentions[1:]]
        if any(name != f"${riscv.ZERO}" for name in read) or any("instr-symbol" in t for t in statement.trailer):
            return False
        if statement.opcode in riscv.LOADS:  # of an argument that was passed on the stack
            return bool(statement.operands) and statement.operands[0] in self._immutable
        return statement.opcode == "COPY" or riscv.MATERIALIZES.fullmatch(statement.opcode) is not None


def _bits_extended(statement: MirStatement) -> int:
    """How much of its operand it reads, if it is one of the extensions that a narrow load can stand for."""
    load, rest = _FOLDS_INTO.get(statement.opcode, ("", []))
    others = [each if isinstance(each, str) else each.name for each in statement.operands[1:]]
    return 8 * riscv.LOADS[load] if load and others == rest else 0


@cache
def _constant(text: str) -> Const:
    return Const(int(text) if re.fullmatch(r"-?[0-9]{1,20}", text) else Symbol(text))


class _Parts:
    """The results and operands of one statement, with their constraints and their places in its text."""

    def __init__(self, lowering: Lowering, statement: MirStatement) -> None:
        self.lowering, self.statement = lowering, statement
        self.results: list[str] = []
        self.args: list[Operand] = []
        self.on_results: list[Constraint] = []
        self.on_args: list[Constraint] = []
        self.variables: list[Mention] = []
        self._pieces: list[Hole | Piece] = []  # numbered as `tied-def` numbers them
        self.written = tuple(map(self._result, statement.results))
        self._pieces += self.written
        for position, operand in enumerate(statement.operands):
            self._pieces.append(self._operand(position, operand))
        self.operands = tuple(self._pieces[len(self.written) :])

    def _result(self, mention: Mention) -> Hole | Mention:
        if (name := self.lowering.variable(mention)) is None:
            self._constant(_constant(f"def {mention.name}"))
            return mention
        self.results.append(name)
        self.on_results.append(self._demand(mention, name, "", "early-clobber" in mention.flags))
        return Hole(True, len(self.results) - 1, mention, self.lowering.suffix(mention))

    def _operand(self, position: int, operand: Piece) -> Hole | Piece:
        opcode = self.statement.opcode
        if isinstance(operand, str):
            if not operand.startswith(("!", "%bb.")):  # metadata means nothing here, and blocks are `targets`
                self._constant(self.lowering.constant(operand))
            return operand
        if operand.is_written:
            is_return_address = operand.name == f"${riscv.RETURN_ADDRESS}" and opcode.startswith("PseudoCALL")
            return operand if is_return_address else self._result(operand)
        if (name := self.lowering.variable(operand)) is None:
            self._constant(_constant(operand.name))
            return operand
        tied, suffix = self._tied_result(position, operand), self.lowering.suffix(operand)
        if "undef" in operand.flags:  # any register will do
            self._constant(UNDEF)
            if tied:
                return Hole(True, tied.position, operand, suffix)
            return operand._replace(name=f"$f10{suffix}" if suffix else "$x10") if operand.is_virtual else operand
        if tied:
            self.on_results[tied.position] = evolve(self.on_results[tied.position], tied=len(self.args))
        self.args.append(name)
        bits = riscv.SUFFIX_BITS[suffix] or (0 if position else _bits_extended(self.statement))
        subclass = "" if position else riscv.TARGET_CLASSES.get(opcode, "")
        self.on_args.append(self._demand(operand, name, subclass, bits=bits))
        return Hole(False, len(self.args) - 1, operand, suffix)

    def _tied_result(self, position: int, operand: Mention) -> Hole | None:
        if found := re.fullmatch(r"\(tied-def ([0-9]{1,4})\)", operand.tie):
            number = int(found[1])
        elif position == 3 and riscv.TIES_FOURTH_OPERAND.fullmatch(self.statement.opcode):
            number = 0
        else:
            return None
        piece = self._pieces[number] if number < len(self._pieces) else None
        return piece if isinstance(piece, Hole) and piece.is_result else None

    def _constant(self, constant: Const) -> None:
        self.args.append(constant)
        self.on_args.append(_NO_DEMAND)

    def _demand(self, mention: Mention, name: str, subclass: str, early: bool = False, bits: int = 0) -> Constraint:
        self.variables.append(mention)
        if mention.is_virtual:
            return _constraint(subclass or riscv.CLASSES[self.lowering.classes[name]], early=early, bits=bits)
        return _constraint(fixed=name, early=early, bits=bits)
