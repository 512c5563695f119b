"""Walk a function and its rewritten form side by side.

Copies, constants and plain jumps may come and go; every other instruction must have its twin, in the
same order on every path. Labels do not matter. The result is a flow graph of pieces, each a list of actions.
"""

from collections.abc import Sequence
from itertools import chain, islice, product
from typing import NamedTuple, TypeAlias

from attrs import define, field

from alloc.check.fault import Fault
from dataflow.ir import Address, Const, Expr, Function, Instruction, Operand

Value: TypeAlias = str | Const  # a constant is a variable that never changes, and a place that always holds it
Reads: TypeAlias = list[tuple[Value, Value]]  # each variable of the original, and the place that it is read from
_COMMUTATIVE = frozenset({"add", "mul", "eq", "ne", "bitand", "bitor", "xor", "fadd", "fmul", "feq", "ceq"})
_READINGS = 64  # enough for six swaps in one statement


class Copies(NamedTuple):
    """Simultaneous (destination, source) pairs, of the original's variables or of the rewritten places."""

    pairs: Sequence[tuple[str, Value]]
    of_places: bool
    line: int


class Step(NamedTuple):
    original: Instruction
    rewritten: Instruction
    readings: list[Reads]  # more than one if the operands may be swapped


class Cursor(NamedTuple):
    block: str
    position: int  # after the phis
    arriving_from: str | None = None


@define
class Piece:
    actions: list[Copies | Step] = field(factory=list)
    blocks: list[str] = field(factory=list)  # those of the rewritten function that it enters
    successors: list[int] = field(factory=list)
    end: Cursor = field(init=False)  # in the original


class Mismatch(Exception):
    def __init__(self, fault: Fault) -> None:
        self.fault = fault


class _Side:
    def __init__(self, function: Function, of_places: bool) -> None:
        self.function, self.of_places = function, of_places
        self.blocks = {block.name: block for block in function.blocks}
        self.bodies = {block.name: block.body for block in function.blocks}
        self.joins = {name for name, sources in function.predecessors.items() if len(sources) > 1}
        self.joins.add(function.blocks[0].name)

    def skip(self, cursor: Cursor, piece: Piece) -> tuple[Cursor, Instruction | None, bool]:
        """Move to the next instruction that needs a twin (None in a loop without one); say if a join was passed."""
        name, position, source = cursor
        joined, taken = False, set()
        while True:
            block, body = self.blocks[name], self.bodies[name]
            if source is not None:
                if (source, name) in taken:
                    return Cursor(name, 0), None, False
                taken.add((source, name))
                joined |= name in self.joins
                piece.blocks += [name] * self.of_places
                if len(body) < len(block.instructions):
                    pairs = [(str(phi.dest), a) for phi, a in block.copies_from(source) if isinstance(a, str | Const)]
                    piece.actions.append(Copies(pairs, self.of_places, block.line))
            while position < len(body):
                i = body[position]
                if i.op in ("id", "const") and i.dest and isinstance(i.args[0], str | Const):
                    piece.actions.append(Copies([(i.dest, i.args[0])], self.of_places, i.line))
                elif i.op != "nop" and (i.op != "jmp" or len(self.function.successors[name]) > 1):
                    return Cursor(name, position), i, joined
                position += 1
            if not self.function.successors[name]:
                return (Cursor(name, position), Instruction("ret", line=body[-1].line if body else block.line), joined)
            name, position, source = self.function.successors[name][0], 0, name


class Alignment:
    def __init__(self, original: Function, rewritten: Function) -> None:
        self.old, self.new = _Side(original, False), _Side(rewritten, True)
        self.homes: dict[str, str] = {}  # of the variables whose address is taken
        self.pieces: list[Piece] = []
        self._starts = [(Cursor(original.blocks[0].name, 0), Cursor(rewritten.blocks[0].name, 0))]
        self._numbers: dict[tuple[Cursor, Cursor], int] = {}  # piece 0 is the entry alone: nothing returns to it
        for old, new in self._starts:
            self.pieces.append(self._piece(old, new))
        self.pieces[0].blocks.insert(0, rewritten.blocks[0].name)

    def _number(self, old: Cursor, new: Cursor) -> int:
        if (old, new) not in self._numbers:
            self._numbers[old, new] = len(self._starts)
            self._starts.append((old, new))
        return self._numbers[old, new]

    def _piece(self, old: Cursor, new: Cursor) -> Piece:
        piece = Piece()
        while True:
            old, a, old_joined = self.old.skip(old, piece)
            new, b, new_joined = self.new.skip(new, piece)
            piece.end = old
            if a is None or b is None:
                if a or b:
                    message = "here only one of the two functions enters a loop that does nothing forever"
                    raise Mismatch(Fault("mismatch", message, line=self.new.blocks[new.block].line))
                return piece
            if old_joined or new_joined:
                piece.successors.append(self._number(old, new))
                return piece
            piece.actions.append(self._step(a, b, old.block, new.block))
            if a.ends_block:
                for x, y in dict.fromkeys(zip(a.targets, b.targets)):
                    piece.successors.append(self._number(Cursor(x, 0, old.block), Cursor(y, 0, new.block)))
                return piece
            old, new = Cursor(old.block, old.position + 1), Cursor(new.block, new.position + 1)

    def _step(self, a: Instruction, b: Instruction, old_block: str, new_block: str) -> Step:
        mine, theirs = a.args, b.args
        if a.ends_block and not a.targets:
            live_out, places = self.old.blocks[old_block].live_out, self.new.blocks[new_block].live_out
            if a.op == b.op and len(live_out) != len(places):
                message = f"`live-out:` must name a place for each of the original's: {', '.join(live_out) or 'none'}"
                raise Mismatch(Fault("mismatch", message, line=b.line))
            mine, theirs = mine + live_out, theirs + places
        alike = (len(a.targets), a.dest is None) == (len(b.targets), b.dest is None)
        readings = self._readings(Expr(a.op, mine, a.callee), Expr(b.op, theirs, b.callee)) if alike else []
        if not readings:
            message = f"`{b}` stands where the original has `{a}` (line {a.line}); only copies and jumps may differ"
            raise Mismatch(Fault("mismatch", message, line=b.line))
        return Step(a, b, readings)

    def _readings(self, x: Operand, y: Operand) -> list[Reads]:
        """The ways in which `y` can be `x` with places for variables; none if their shapes differ."""
        if isinstance(x, Const) and isinstance(y, Const):
            return [[]] if x == y else []
        if isinstance(x, str | Const) and isinstance(y, str | Const):
            return [[(x, y)]]
        if isinstance(x, Address) and isinstance(y, Address):
            return [[]] if self.homes.setdefault(x.variable, y.variable) == y.variable else []
        if not isinstance(x, Expr) or not isinstance(y, Expr):
            return []
        found: list[Reads] = []
        if (x.op, x.callee, len(x.args)) == (y.op, y.callee, len(y.args)):
            swaps = x.op in _COMMUTATIVE and all(isinstance(a, str | Const) for a in (*x.args, *y.args))
            for operands in (y.args, y.args[::-1]) if swaps else (y.args,):
                ways = islice(product(*map(self._readings, x.args, operands)), _READINGS)
                found += [list(chain.from_iterable(way)) for way in ways]
        return found
