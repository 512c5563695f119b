"""Dead-code elimination: drop each assignment that feeds no effect, directly or through others."""

from attrs import evolve

from dataflow.ir import Function, Instruction
from dataflow.passes.temporaries import positions
from dataflow.spec.compile.solve import solve_sets


def eliminate_dead_code(function: Function) -> Function:
    # A pointer to a variable may outlive the call, so what has its address taken is read at every exit.
    escaping = function.holding(
        block if function.successors[block.name] else evolve(block, live_out=block.live_out + function.addressed)
        for block in function.blocks
    )
    live, sets = solve_sets("strong_liveness", escaping)
    index = sets.compiler.universes.variables.index

    def needed(instruction: Instruction, after: int) -> bool:
        return instruction.effectful or any(after >> index[result] & 1 for result in instruction.results)

    blocks = []
    for node, block in enumerate(function.blocks):
        facts = live.facts(node)
        blocks.append(block.holding(i for n, i in positions(sets.flow, node) if needed(i, facts[n + 1])))
    return function.holding(blocks)
