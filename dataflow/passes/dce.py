"""Dead-code elimination, by marking and sweeping (Kennedy 1981).

Every effect is needed, and so is each definition that reaches a read by something needed. The rest goes,
even a cycle of assignments that only feed each other. What stays is what strong liveness would keep.
"""

from collections.abc import Iterable

from dataflow.bits import members, without
from dataflow.engine.flow import Flow
from dataflow.engine.memory import Memory
from dataflow.ir import Function, Instruction
from dataflow.spec.compile.binder import Binder
from dataflow.spec.language.load import load_spec


class _ReadsOnly(Memory):
    """A write through a pointer kills nothing and is needed anyway, so it can be left out."""

    def may_write(self, instruction: Instruction) -> tuple[str, ...]:
        return ()


def eliminate_dead_code(function: Function) -> Function:
    flow = Flow(function, _ReadsOnly)  # with one step for each instruction
    binder = Binder(flow)
    reaching = binder.solve(load_spec("reaching_definitions"))
    definitions, blocks = binder.compiler.universes.definitions, flow.cfg.blocks
    facts = [reaching.facts(node) for node in range(len(blocks))]
    sites = [(node, n) for node, block in enumerate(blocks) for n in range(len(block.instructions))]
    site_of = {bit: (node, n) for node, n in sites for bit in definitions.bits[node][n]}
    volatile = set(function.volatile)

    def has_effect(instruction: Instruction) -> bool:
        return instruction.effectful or not volatile.isdisjoint((*instruction.uses, *instruction.results))

    worklist = [(node, n) for node, n in sites if has_effect(blocks[node].instructions[n])]
    needed, marked = set(worklist), 0

    def read(variables: Iterable[str], fact: int) -> None:
        nonlocal marked
        for variable in variables:
            new = without(fact & definitions.of(variable), marked)
            marked |= new
            found = {site_of[bit] for bit in members(new) if bit in site_of} - needed  # a parameter has no site
            needed.update(found)
            worklist.extend(found)

    for node in flow.cfg.exits:  # a pointer to a variable may outlive the call
        read((*blocks[node].live_out, *function.addressed), reaching.outs[node])
    while worklist:
        node, n = worklist.pop()
        read(flow.segments[node][n].uses, facts[node][n])
    return function.holding(
        block.holding(i for n, i in enumerate(block.instructions) if (node, n) in needed)
        for node, block in enumerate(blocks)
    )
