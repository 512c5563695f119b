"""Copy propagation: after `x = y`, read `y` for `x` wherever that copy reaches on every path."""

from functools import partial

from dataflow.bits import members
from dataflow.ir import Function
from dataflow.passes.temporaries import positions
from dataflow.spec.compile.solve import solve_sets


def propagate_copies(function: Function) -> Function:
    reaching, sets = solve_sets("reaching_copies", function)
    copies = sets.compiler.universes.copies
    into: dict[object, int] = {}
    for bit, copy in enumerate(copies.items):
        into[copy.args[0]] = into.get(copy.args[0], 0) | 1 << bit

    def origin(fact: int, name: str) -> str:
        # The chain ends: a copy into a variable kills every earlier copy out of it.
        while found := fact & into.get(name, 0):
            name = str(copies.items[members(found)[0]].args[1])
        return name

    blocks = []
    for node, block in enumerate(sets.flow.cfg.blocks):
        facts = reaching.facts(node)
        code = [i.reading(partial(origin, facts[n])) for n, i in positions(sets.flow, node)]
        blocks.append(block.holding(i for i in code if not i.dest or i.copied != i.dest))
    return function.holding(blocks)
