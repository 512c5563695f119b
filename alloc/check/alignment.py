"""Turn somebody's rewritten function into a solution, by walking it beside the original.

Copies, constants and plain jumps may come and go; every other instruction must have its twin, in the same order on
every path. Labels do not matter. The two flow graphs may differ, so the solution is for the original *unrolled along
the walk*: it has a block for each pair of a rewritten block and the original's next instruction on entering it.

    original        rewritten        unrolled        solution
    read a          read r0          read a          result r0
    b = a           s0 = r0          b = a
    print b         r1 = s0          print b         before it Move(r0 -> s0), Move(s0 -> r1); it uses r1

The alignment judges nothing but the shape. Whether the values are right is for the checker of solutions.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from attrs import define, evolve, field

from alloc.check.demands import needs_register
from alloc.check.edits import SCRATCH, Edits, exchanged_by_xor, is_swap
from alloc.check.fault import Fault, Stuck, TimeBudget
from alloc.check.operand_matching import Twin, Twins
from alloc.check.places import Places
from alloc.check.state import Scratch
from alloc.model.code import is_constant
from alloc.model.convention import Convention
from alloc.model.solution import Edit
from dataflow.ir import Block, Expr, Function, Instruction, assign
from dataflow.ir.machine import Location

_TEST = " the inverted test"


class Cursor(NamedTuple):
    """An instruction of the original that needs a twin. Past a block's last one is the return that it implies."""

    block: str
    position: int
    inverted: bool = False  # it is a branch, and the rewritten code has computed the opposite of its test


class UnrolledStep(NamedTuple):
    """An instruction of the unrolled original, with the edits that come before it and the text of each."""

    instruction: Instruction
    edits: tuple[tuple[Edit, Instruction], ...] = ()
    twin: Twin | None = None
    text: Instruction | None = None


@define
class UnrolledBlock:
    """A block of the unrolled original."""

    name: str
    source: str | None  # the rewritten block; None if it has only the original's own copies and constants
    rows: list[UnrolledStep] = field(factory=list)
    covers: list[Cursor] = field(factory=list)  # the original's instructions that have their twins here
    live_out: tuple[str, ...] = ()
    leaving: tuple[Location, ...] = ()
    branches: list[tuple[tuple[str, str], str]] = field(factory=list)  # each edge of the original, and where it leads


class Alignment:
    """A `strict` one takes only copies and literals to come and go, and no XOR for a swap."""

    def __init__(
        self, original: Function, places: Places, homes: Mapping[str, str], budget: TimeBudget, strict: bool
    ) -> None:
        self.original, self.places, self.budget, self.strict = original, places, budget, strict
        self.twins, self.edits = Twins(original, places.given, places), Edits(original, places, homes)
        self.has_immediates = False  # whether a constant stands where the original reads a variable
        self.pieces: list[UnrolledBlock] = []
        self._old = {block.name: block for block in original.blocks}
        self._new = {block.name: block for block in places.function.blocks}
        self._named: dict[tuple[Cursor | None, str], str] = {}
        self._waiting: list[tuple[UnrolledBlock, Cursor | None]] = []
        self._idle: dict[
            str, UnrolledBlock
        ] = {}  # those that have no twin and jump on, while the original has work to do
        self._way_to(original.blocks[0].name, places.function.blocks[0].name)
        for piece, cursor in self._waiting:
            self._walk(piece, cursor)
        self._refuse_idle_loops()

    def _piece(self, source: str | None) -> UnrolledBlock:
        self.pieces.append(UnrolledBlock(str(len(self.pieces)), source))
        return self.pieces[-1]

    def _piece_for(self, cursor: Cursor | None, block: str) -> str:
        if (cursor, block) not in self._named:
            self._waiting.append((piece := self._piece(block), cursor))
            self._named[cursor, block] = piece.name
        return self._named[cursor, block]

    def _way_to(self, old_block: str, new_block: str) -> str:
        """The piece to jump to. It is one of its own if the original's block opens with copies or constants."""
        rows: list[UnrolledStep] = []
        cursor = self._advance(Cursor(old_block, 0), rows)
        if not rows:
            return self._piece_for(cursor, new_block)
        way = self._piece(None)
        way.rows = [*rows, UnrolledStep(Instruction("jmp", targets=(self._piece_for(cursor, new_block),)))]
        return way.name

    def _comes_and_goes(self, i: Instruction) -> bool:
        if i.op == "nop" or i.copied is not None or (i.op == "jmp" and len(set(i.targets)) == 1 and not i.uses):
            return True
        if i.signature and i.signature.extends:
            return True
        if self.strict and i.op != "const":
            return False
        return is_constant(i) and not (i.signature and i.signature.clobbers)

    def _advance(self, cursor: Cursor, rows: list[UnrolledStep]) -> Cursor | None:
        """Take the original's instructions up to the next that needs a twin; None in a loop that has none."""
        name, position, _ = cursor
        entered = set()
        while name not in entered:
            instructions = self._old[name].instructions
            self.budget.spend(1)
            if position == 0:
                entered.add(name)
            while position < len(instructions):
                if not self._comes_and_goes(instruction := instructions[position]):
                    return Cursor(name, position)
                if instruction.results:
                    self.budget.spend(1)
                    rows.append(UnrolledStep(instruction))
                position += 1
            if not self.original.successors[name]:
                return Cursor(name, position)
            name, position = self.original.successors[name][0], 0
        return None

    def _at(self, cursor: Cursor) -> Instruction:
        old = _with_return(self._old[cursor.block], cursor.position)
        return evolve(old, args=(_TEST,), targets=old.targets[::-1]) if cursor.inverted else old

    def _walk(self, piece: UnrolledBlock, cursor: Cursor | None) -> None:
        block = self._new[str(piece.source)]
        successors = self.places.function.successors[block.name]
        edits: list[tuple[Edit, Instruction]] = []
        position = 0
        while position < len(block.instructions) or not successors:
            self.budget.spend(1)
            new = _with_return(block, position)
            if new.op == "xor" and (pair := self._xor_swap(block, position, cursor)):
                edits.append((self.edits.swap(*pair), new))
                position += 3
                continue
            position += 1
            if self._comes_and_goes(new) or is_swap(new):
                edits += [(edit, new) for edit in self.edits.of(new)]
                continue
            if cursor is None:
                raise Stuck(_idle_loop(block))
            twin, branch = self._twin(cursor, new)
            piece.covers.append(cursor)
            edits += self._literals(twin, new, piece.rows)
            if twin.instruction.ends_block:
                twin = self._leave(piece, twin, new, cursor.block, block)
            piece.rows.append(UnrolledStep(twin.instruction, tuple(edits), twin, new))
            if twin.instruction.ends_block:
                return
            if branch and branch.position > cursor.position:  # nothing holds the original's own test
                lost = Instruction("unknown", self._at(cursor).dest, type=twin.instruction.type)
                piece.rows.append(UnrolledStep(lost, (), Twin(lost, [()], (SCRATCH,)), new))
            cursor, edits = branch or self._advance(Cursor(cursor.block, cursor.position + 1), piece.rows), []
        piece.rows.append(
            UnrolledStep(Instruction("jmp", targets=(self._piece_for(cursor, successors[0]),)), tuple(edits))
        )
        if cursor and not piece.covers:
            self._idle[piece.name] = piece

    def _twin(self, cursor: Cursor, new: Instruction) -> tuple[Twin, Cursor | None]:
        """The twin; and the original's next instruction, where that is a branch on an inverted test."""
        old = self._at(cursor)
        if twin := self.twins.of(old, new):
            return twin, None
        # Where a test is an instruction of its own, as in Bril, it takes two to invert a branch.
        if old.op == "br" and not cursor.inverted and len(old.args) == 1:
            if twin := self.twins.of(assign(_TEST, Expr("not", old.args), "bool"), new):
                return twin, cursor._replace(inverted=True)
        elif old.dest is not None and not old.ends_block:
            branch = Cursor(cursor.block, cursor.position + 1, inverted=True)
            following = _with_return(self._old[cursor.block], branch.position)
            if following.op == "br" and following.args == (old.dest,):
                opposite = self.twins.opposite(old.tree)
                if opposite and (twin := self.twins.of(assign(_TEST, opposite, old.type), new)):
                    return twin, branch
        message = f"`{self.places.spell(new)}` stands where the original has `{self.places.spell(old)}`"
        message += f" (line {old.line}); only copies, constants and jumps may differ"
        raise Stuck(*self._misplaced_slots(new), Fault("mismatch", message, line=new.line))

    def _misplaced_slots(self, new: Instruction) -> Iterator[Fault]:
        """A likely cause of a mismatch, such as `store r0, s0` for a spill."""
        if not new.signature and not any(i.signature for i in self.original.instructions()):
            demands = Convention(self.places.function, self.places.machine).demands(new)
            for name, constraint in (*demands.uses, *demands.results):
                if name in self.places.slots and not constraint.may_be_slot:
                    yield Fault("machine", f"`{self.places.spell(new)}` {needs_register(name)}", (name,), new.line)

    def _literals(self, twin: Twin, new: Instruction, rows: list[UnrolledStep]) -> Iterator[tuple[Edit, Instruction]]:
        literals = self.twins.literals
        if literals:
            rows += [
                UnrolledStep(literals[name]) for name in twin.instruction.uses if name[0] == " " and name in literals
            ]
            for place in dict.fromkeys(twin.orders[0]):
                if isinstance(place, Scratch) and place in literals:
                    self.has_immediates = True
                    yield self.edits.recompute(literals[place], place), new

    def _leave(self, piece: UnrolledBlock, twin: Twin, new: Instruction, old_block: str, new_block: Block) -> Twin:
        old = twin.instruction
        if not old.targets:
            piece.live_out, piece.leaving = self._old[old_block].live_out, tuple(map(self.places, new_block.live_out))
            if len(piece.live_out) != len(piece.leaving):
                message = "`live-out:` must name a place for each of the original's: "
                raise Stuck(Fault("mismatch", message + (", ".join(piece.live_out) or "none"), line=new.line))
            return twin
        ways = {}
        for old_target, new_target in dict.fromkeys(zip(old.targets, new.targets)):
            way = ways[old_target, new_target] = self._way_to(old_target, new_target)
            piece.branches.append(((old_block, old_target), way))
        return twin._replace(
            instruction=evolve(old, targets=tuple(map(ways.__getitem__, zip(old.targets, new.targets))))
        )

    def _xor_swap(self, block: Block, position: int, cursor: Cursor | None) -> tuple[str, str] | None:
        """Three XORs are a swap if the original has too few of its own here to account for them."""
        if self.strict or not (pair := exchanged_by_xor(block.instructions[position : position + 3])):
            return None
        own = self._xors_from(self._old[cursor.block], cursor.position) if cursor else 0
        return pair if own < 3 or self._xors_from(block, position) >= own + 3 else None

    def _xors_from(self, block: Block, position: int) -> int:
        ops = [i.op for i in block.instructions[position:] if not self._comes_and_goes(i)]
        return next((n for n, op in enumerate(ops) if op != "xor"), len(ops))

    def _refuse_idle_loops(self) -> None:
        while self._idle:
            name, passed = next(iter(self._idle)), {}
            while name in self._idle:
                passed[name] = self._idle.pop(name)
                name = passed[name].rows[-1].instruction.targets[0]
            if name in passed:
                raise Stuck(_idle_loop(self._new[str(passed[name].source)]))


def _with_return(block: Block, position: int) -> Instruction:
    if position < len(block.instructions):
        return block.instructions[position]
    return Instruction("ret", line=block.instructions[-1].line if block.instructions else block.line)


def _idle_loop(block: Block) -> Fault:
    message = "here only one of the two functions enters a loop that does nothing forever"
    return Fault("mismatch", message, line=block.line)
