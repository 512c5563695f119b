"""Copy propagation: after `x = y`, read `y` for `x` wherever that copy reaches on every path."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from dataflow.bits import mask, without
from dataflow.ir import Expr, Function, Instruction
from dataflow.passes.temporaries import positions
from dataflow.spec.compile.solve import solve_sets


def propagate_copies(function: Function) -> Function:
    reaching, sets = solve_sets("reaching_copies", function)
    chains = _Chains(sets.compiler.universes.copies.items, function.volatile)

    def propagated(instruction: Instruction, fact: int) -> Instruction:
        new = instruction.reading(partial(chains.origin, fact))
        return new.with_operands(new.dest, (*new.args[:2], instruction.args[2])) if instruction.keeps_value else new

    blocks = []
    for node, block in enumerate(sets.flow.cfg.blocks):
        facts = reaching.facts(node)
        code = [propagated(instruction, facts[n]) for n, instruction in positions(sets.flow, node)]
        blocks.append(block.holding(i for i in code if not i.dest or i.copied != i.dest or i.dest in function.volatile))
    return function.holding(blocks)


class _Chains:
    """Follows `c = b`, `b = a`... back to `a`, and remembers the way, as a union-find compresses its paths."""

    def __init__(self, copies: Sequence[Expr], volatile: Sequence[str]) -> None:
        self.sources = [str(copy.args[1]) for copy in copies]
        bits = defaultdict(list)
        for bit, copy in enumerate(copies):
            if not any(name in volatile for name in copy.args):
                bits[copy.args[0]].append(bit)
        self.into = {name: mask(found) for name, found in bits.items()}
        self.shortcuts: dict[str, tuple[str, int]] = {}  # where a variable led last time, and by which copies

    def origin(self, fact: int, name: str) -> str:
        way = []
        # The chain ends: a copy into a variable kills every earlier copy out of it.
        while copy := fact & self.into.get(name, 0):
            source, copies = self.shortcuts.get(name, ("", 0))
            if not copies or without(copies, fact):
                source, copies = self.sources[copy.bit_length() - 1], copy
            way.append((name, copies))
            name = source
        used = 0
        for passed, copies in reversed(way):
            used |= copies
            self.shortcuts[passed] = name, used
        return name
