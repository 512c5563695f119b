"""Read MIR from just after register allocation, with its spill code as copies to and from slots.

LLVM adds the frame later, and saves whichever callee-saved registers were written. So there is none to check.
"""

import re
from collections.abc import Iterator, Mapping

from attrs import evolve

from alloc.targets.machine_code import Target
from alloc.targets.rewritten import Flaw, Rewritten, doubts_after_setjmp
from dataflow.cfg import Cfg
from dataflow.errors import UnsupportedError
from dataflow.formats.mir import riscv
from dataflow.formats.mir.documents import Document, Module, read_module
from dataflow.formats.mir.instructions import SLOT_OR_REGISTER, Lowering
from dataflow.formats.mir.reader import Origin, blocks_of, function_of, lowering_of
from dataflow.formats.mir.refusals import check_target
from dataflow.formats.mir.spelling import Spelling
from dataflow.formats.mir.statements import Mention, MirStatement, parse_statement
from dataflow.formats.states import largest_of_each, solve_states
from dataflow.ir import Block, Function, Instruction, Program
from dataflow.ir.constraints import Constraint, Signature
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
    return Rewritten(function, frozenset(spills.sizes), (*spills.flaws, *_unboxed_floats(function), *doubts))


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
            return [self._without_slot(statement)]
        register, width = pieces[0], (riscv.LOADS | riscv.STORES).get(opcode)
        if not width or not isinstance(register, Mention) or pieces[2:] != ("0",):
            message = f"`{statement.text}` names the spill slot {slot}, but is no plain load or store of it"
            raise UnsupportedError(message, self.file, statement.line)
        if not self.sizes[slot].isdecimal() or int(self.sizes[slot]) < width:
            message = f"{opcode} moves {width} bytes, but the size of {slot} is {self.sizes[slot] or 'not given'}"
            self.flaws.append(Flaw(message, statement.line))
        name, bits = self.lowering.variable(register), 8 * width if width < 8 else 0
        if name is None or "undef" in register.flags:
            return [self._folded_copy(statement, register, slot, bits)]
        if opcode in riscv.STORES:
            return [_as_written(Instruction("id", slot, (name,), signature=_carrying(bits)), statement)]
        if opcode not in riscv.FOLDED:
            return [_as_written(Instruction("id", name, (slot,), signature=_carrying(bits)), statement)]
        reload = _as_written(Instruction("id", name, (slot,)), statement)  # the extension reads only the low bits
        unfolded = self._parsed(f"${name} = {riscv.FOLDED[opcode].format('$' + name)}", statement)
        return [reload, _as_written(unfolded, statement)]

    def _without_slot(self, statement: MirStatement) -> Instruction:
        """A copy between float registers is as wide as their names say."""
        instruction = self.lowering.instruction(statement)
        if instruction.copied is None:
            return instruction
        if statement.opcode == "KILL" and instruction.copied != instruction.dest:  # it stands for no instruction
            return _as_written(self._parsed(f"{statement.mentions[0].name} = IMPLICIT_DEF", statement), statement)
        widths = (riscv.SUFFIX_BITS[self.lowering.suffix(end)] for end in statement.mentions[:2])
        return evolve(instruction, signature=_carrying(min(filter(None, widths), default=0)))

    def _folded_copy(self, statement: MirStatement, register: Mention, slot: str, bits: int) -> Instruction:
        """A copy between a slot and a reserved register, such as `SD $x0, %stack.1, 0`."""
        if bits and register.name != f"${riscv.ZERO}" and "undef" not in register.flags:
            self.flaws.append(Flaw(f"`{statement.text}` moves only {bits} bits of {register.name}", statement.line))
        operand = " ".join([*(flag for flag in register.flags if flag == "undef"), register.name])
        if statement.opcode in riscv.STORES:
            copy = self._parsed(f"$x10 = COPY {operand}", statement).writing(lambda _: slot)
        else:
            copy = self._parsed(f"{register.name} = COPY $x10", statement).reading(lambda _: slot)
        signature = Signature(
            (SLOT_OR_REGISTER,) * len(copy.args), (evolve(SLOT_OR_REGISTER, bits=bits),) * len(copy.results)
        )
        return _as_written(evolve(copy, signature=signature), statement)

    def _parsed(self, text: str, source: MirStatement) -> Instruction:
        return self.lowering.instruction(parse_statement(text, self.file, source.line))


def _carrying(bits: int) -> Signature | None:
    """For a copy of the low bits alone. The checker follows them, as it does in assembly."""
    return Signature((Constraint(),), (Constraint(bits=bits),)) if bits else None


def _unboxed_floats(function: Function) -> Iterator[Flaw]:
    """A narrow float must have all ones above it in its register, so no load may be wider than its store."""
    cfg, flaws = Cfg.of(function), {}

    def run_block(node: int, loaded: dict[str, tuple[int, int]]) -> None:
        """`loaded` has the bytes and the line of the widest load of a float that is still to come, by place."""
        for i in reversed(cfg.blocks[node].instructions):
            opcode = i.syntax.source.opcode if isinstance(i.syntax, Spelling) else ""
            size, line = loaded.pop(i.dest or "", (0, 0))
            if opcode in riscv.LOADS and opcode.startswith("F"):
                size, line = riscv.LOADS[opcode], i.line
            elif riscv.STORES.get(opcode, size) < size:
                message = f"`{i}` writes {riscv.STORES[opcode]} bytes of {i.dest}, but line {line} loads {size}"
                flaws[i.line] = Flaw(message, i.line)
            if size and i.copied and i.copied not in riscv.FLOATS:  # it may go from slot to slot as an integer
                loaded[i.copied] = max(loaded.get(i.copied, (0, 0)), (size, line))

    if any(i.signature and i.copied for i in function.instructions()):
        solve_states(cfg, "backward", {}, run_block, largest_of_each)
    return (flaws[line] for line in sorted(flaws))


def _as_written(instruction: Instruction, statement: MirStatement) -> Instruction:
    syntax = Spelling(statement, statement.results, statement.operands, (instruction.results, instruction.args))
    return evolve(instruction, line=statement.line, syntax=syntax)


def _refusals(program: Program) -> Mapping[str, UnsupportedError]:
    return program.origin.refused if isinstance(program.origin, Origin) else {}


def _without_hints(line: str) -> str:
    """They would double the length of a line."""
    return re.sub(r"\b(?:renamable|killed|dead) ", "", line)


TARGET = Target(read_allocated, refusals=_refusals, abridged=_without_hints)
