"""Read MIR from just after register allocation, with its spill code as copies to and from slots.

LLVM adds the frame later, and saves whichever callee-saved registers were written. So there is none to check.
"""

import re
from collections.abc import Mapping

from attrs import evolve

from alloc.targets.machine_code import Target
from alloc.targets.mir.widths import truncations
from alloc.targets.rewritten import Flaw, Rewritten, doubts_after_setjmp
from dataflow.errors import UnsupportedError
from dataflow.formats.mir import riscv
from dataflow.formats.mir.documents import Document, Module, read_module
from dataflow.formats.mir.instructions import SLOT_OR_REGISTER, Lowering
from dataflow.formats.mir.reader import Origin, blocks_of, function_of, lowering_of
from dataflow.formats.mir.refusals import check_target
from dataflow.formats.mir.spelling import Spelling
from dataflow.formats.mir.statements import Mention, MirStatement, parse_statement
from dataflow.ir import Block, Instruction, Program
from dataflow.ir.constraints import Signature
from dataflow.ir.machine import Machine

_STOP = "-stop-after=virtregrewriter,1 (LLVM 14: -stop-after=virtregrewriter)"


def read_allocated(text: str, file: str, before: Program, _machine: Machine | None) -> dict[str, Rewritten]:
    """Each function of `before` that the file has."""
    assert isinstance(before.origin, Origin)
    module = read_module(text, file)
    check_target(module, file)
    found = {}
    for original in before:
        if document := module.documents.get(original.name):
            try:
                found[original.name] = _allocated(document, module, before.origin.module.documents[original.name])
            except UnsupportedError as error:
                found[original.name] = Rewritten(
                    evolve(original, blocks=(Block("bb.0"),)), flaws=(Flaw(error.message, error.line, certain=False),)
                )
    return found


def _allocated(document: Document, module: Module, original: Document) -> Rewritten:
    name, file = document.name, document.file
    for statement in (statement for block in document.blocks for statement in block.statements):
        if virtual := [mention.name for mention in statement.mentions if mention.is_virtual]:
            message = f"{name} still has the virtual register {virtual[0]}; make this file with llc {_STOP}"
            raise UnsupportedError(message, file, statement.line)
        if "frame-setup" in statement.flags:
            raise UnsupportedError(f"{name} has its frame already; stop llc at {_STOP}", file, statement.line)
    lowering = lowering_of(document, module)
    spills = _Spills(document, original, lowering)
    function = function_of(document, blocks_of(document, spills.instructions), lowering)
    doubts = doubts_after_setjmp(function, {*riscv.INTEGERS, *riscv.FLOATS})
    return Rewritten(function, frozenset(spills.sizes), (*spills.flaws, *truncations(function), *doubts))


class _Spills:
    def __init__(self, document: Document, original: Document, lowering: Lowering) -> None:
        self.lowering, self.file = lowering, document.file
        own = {each.get("id") for each in original.records("stack")}
        added = (each for each in document.records("stack") if each.get("id") not in own)
        self.sizes = {f"%stack.{e.get('id')}": e.get("size", "") for e in added if e.get("type") == "spill-slot"}
        self.flaws: list[Flaw] = []

    def instructions(self, statement: MirStatement) -> list[Instruction]:
        opcode, pieces = statement.opcode, (*statement.results, *statement.operands)
        named = (re.match(r"%stack\.[0-9]+", piece) for piece in pieces if isinstance(piece, str))
        slot = next((found[0] for found in named if found and found[0] in self.sizes), None)
        if slot is None:
            return [self.lowering.instruction(statement)]
        register, width = pieces[0], (riscv.LOADS | riscv.STORES).get(opcode)
        if not width or not isinstance(register, Mention) or pieces[2:] != ("0",):
            message = f"`{statement.text}` names the spill slot {slot}, but is no plain load or store of it"
            raise UnsupportedError(message, self.file, statement.line)
        if not self.sizes[slot].isdecimal() or int(self.sizes[slot]) < width:
            message = f"{opcode} moves {width} bytes, but the size of {slot} is {self.sizes[slot] or 'not given'}"
            self.flaws.append(Flaw(message, statement.line))
        name = self.lowering.variable(register)
        if name is None or "undef" in register.flags:
            return [self._folded_copy(statement, register, slot)]
        if opcode in riscv.STORES:
            return [_as_written(Instruction("id", slot, (name,)), statement)]
        reload = _as_written(Instruction("id", name, (slot,)), statement)
        if opcode not in riscv.FOLDED:
            return [reload]
        unfolded = self._parsed(f"${name} = {riscv.FOLDED[opcode].format('$' + name)}", statement)
        return [reload, _as_written(unfolded, statement)]

    def _folded_copy(self, statement: MirStatement, register: Mention, slot: str) -> Instruction:
        """A copy between a slot and a reserved register, such as `SD $x0, %stack.1, 0`."""
        operand = " ".join([*(flag for flag in register.flags if flag == "undef"), register.name])
        if statement.opcode in riscv.STORES:
            copy = self._parsed(f"$x10 = COPY {operand}", statement).writing(lambda _: slot)
        else:
            copy = self._parsed(f"{register.name} = COPY $x10", statement).reading(lambda _: slot)
        signature = Signature((SLOT_OR_REGISTER,) * len(copy.args), (SLOT_OR_REGISTER,) * len(copy.results))
        return _as_written(evolve(copy, signature=signature), statement)

    def _parsed(self, text: str, source: MirStatement) -> Instruction:
        return self.lowering.instruction(parse_statement(text, self.file, source.line))


def _as_written(instruction: Instruction, statement: MirStatement) -> Instruction:
    syntax = Spelling(statement, statement.results, statement.operands, (instruction.results, instruction.args))
    return evolve(instruction, line=statement.line, syntax=syntax)


def _refusals(program: Program) -> Mapping[str, UnsupportedError]:
    return program.origin.refused if isinstance(program.origin, Origin) else {}


def _without_hints(line: str) -> str:
    """They would double the length of a line."""
    return re.sub(r"\b(?:renamable|killed|dead) ", "", line)


TARGET = Target(read_allocated, refusals=_refusals, abridged=_without_hints)
