"""If-conversion (Allen, Kennedy, Porterfield and Warren 1983): a region's branches become guards.

The blocks are run one after another. Each has a predicate that holds just when the original would have
run it, and its instructions are done only then. So no effect and no trap moves, or changes its order.

    A: if a < b goto C       A: p1 = a < b
    B: m = b; goto D            p2 = !p1
    C: m = a           =>       m = b if p2 else undef       m had no value worth keeping
    D: print m                  m = a if p1
                                print m                      D runs whenever A does, so it needs no guard

A jump out of the region stays a jump, taken when its block's predicate and its test both hold.
"""

from collections.abc import Sequence
from itertools import count
from typing import TypeAlias

from attrs import evolve

from dataflow.ir import UNDEF, Block, Const, Expr, Function, Instruction, Operand, assign
from dataflow.passes.regions.duplication import Names

Guard: TypeAlias = str | None  # None always holds


class Predicates:
    """Hands out `p1`, `p2`..., skipping the names that are taken."""

    def __init__(self, function: Function) -> None:
        taken = set(function.variables)
        self.names = (name for number in count(1) if (name := f"p{number}") not in taken)
        self.type = "bool" if function.traits.variable_operands else None


def if_converted(region: Sequence[Block], dead: set[str], names: Names, predicates: Predicates) -> list[Block]:
    """Straight-line code, cut into blocks only where it may leave.

    Nothing enters the region but at its first block. `dead` are variables whose value there is never read.
    """
    return _Converter(region, dead, names, predicates).convert() if len(region) > 1 else list(region)


class _Converter:
    def __init__(self, region: Sequence[Block], dead: set[str], names: Names, predicates: Predicates) -> None:
        self.region, self.unwritten, self.names, self.predicates = region, set(dead), names, predicates
        self.position = {block.name: position for position, block in enumerate(region) if position}
        self.successors = [{self.position[t] for t in b.instructions[-1].targets if t in self.position} for b in region]
        self.equivalents = [self.equivalent(position) for position in range(len(region))]
        self.guards: list[Guard] = []  # of the blocks so far
        self.arrivals: list[list[Guard]] = [[] for _ in region]  # for each block, those of its edges
        self.done: list[Block] = []
        self.name, self.code = region[0].name, list[Instruction]()  # of the block being filled

    def equivalent(self, block: int) -> int | None:
        """The first block that runs just when this one does, among the runs that have not left by then."""
        for earlier in range(block):
            without_it = self.reached(0, avoiding=earlier) if earlier else set()
            if block not in without_it and max(self.reached(earlier, avoiding=block)) == block:
                return earlier
        return None

    def reached(self, start: int, avoiding: int) -> set[int]:
        """The blocks that a path from `start` arrives at, if it goes no further once it is at `avoiding`."""
        found = {start}
        for block in range(start, len(self.region)):
            if block in found and block != avoiding:
                found |= self.successors[block]
        return found

    def convert(self) -> list[Block]:
        for position, block in enumerate(self.region):
            guard = self.guard_of(position)
            self.guards.append(guard)
            *body, jump = block.instructions
            for instruction in body:
                self.code.append(self.guarded(instruction, guard))
                self.unwritten.difference_update(instruction.results)
            if block is self.region[-1]:  # whatever has not left has come here
                self.done.append(Block(self.name, (*self.code, jump), block.live_out, block.line))
            elif jump.targets:
                self.jump(jump, guard)
            else:
                leaving = Block(self.names.after(block.name), (jump,), block.live_out, jump.line)
                self.leave(guard, leaving.name, jump)
                self.done.append(leaving)
        return self.done

    def guard_of(self, position: int) -> Guard:
        equivalent = self.equivalents[position]
        if position == 0 or equivalent is not None:
            return None if equivalent is None else self.guards[equivalent]
        guard, *others = self.arrivals[position]
        for other in others:
            assert guard and other
            guard = self.predicate(Expr("or", (guard, other)), None, self.region[position].instructions[0])
        return guard

    def guarded(self, instruction: Instruction, guard: Guard) -> Instruction:
        if guard is None or instruction.op == "nop":
            return instruction
        # A guarded write kills nothing, so a variable's first one must say that no older value is wanted.
        return instruction.guarded(guard, UNDEF if instruction.dest in self.unwritten else None)

    def predicate(self, value: Operand, guard: Guard, source: Instruction) -> str:
        """A new variable that holds if the guard does and then the value does."""
        name = next(self.predicates.names)
        computed = assign(name, value, self.predicates.type, source.line, None, source.span)
        self.code.append(computed.guarded(guard, Const(False)) if guard else computed)
        return name

    def jump(self, jump: Instruction, guard: Guard) -> None:
        yes, no = jump.targets[0], jump.targets[-1]
        inside = [target for target in (yes, no) if target in self.position]
        if jump.op == "jmp":
            self.follow(guard, yes, jump)
        elif len(inside) == 1 and guard is None:  # a side exit that can stay as it is
            onward = self.names.after(self.region[0].name)
            self.cut(evolve(jump, targets=tuple(onward if t in inside else t for t in jump.targets)), onward)
            self.follow(None, inside[0], jump)
        elif len(inside) < 2:  # once the runs that leave have left, the guard alone tells who takes the other edge
            leaves_if_true = yes not in inside
            test = jump.args[0] if leaves_if_true else Expr("not", jump.args)
            self.leave(self.predicate(test, guard, jump), yes if leaves_if_true else no, jump)
            self.follow(guard, no if leaves_if_true else yes, jump)
        else:
            taken = self.predicate(jump.args[0], guard, jump)
            self.follow(taken, yes, jump)
            if self.equivalents[self.position[no]] is None:
                self.follow(self.predicate(Expr("not", (taken,)), guard, jump), no, jump)

    def follow(self, guard: Guard, target: str, jump: Instruction) -> None:
        if target in self.position:
            self.arrivals[self.position[target]].append(guard)
        else:
            self.leave(guard, target, jump)

    def leave(self, guard: Guard, target: str, jump: Instruction) -> None:
        assert guard  # or nothing would reach the rest of the region
        onward = self.names.after(self.region[0].name)
        self.cut(Instruction("br", None, (guard,), (target, onward), line=jump.line, span=jump.span), onward)

    def cut(self, jump: Instruction, onward: str) -> None:
        self.done.append(Block(self.name, (*self.code, jump), (), self.code[0].line if self.code else jump.line))
        self.name, self.code = onward, []
