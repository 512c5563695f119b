"""Liveness for the allocators, from specs/liveness.toml. Sets of variables are masks over their numbers in the code."""

from attrs import evolve

from alloc.model.code import Code
from dataflow.bits import mask, members
from dataflow.ir import Function
from dataflow.spec.compile.solve import solve_sets
from dataflow.text import natural


class Liveness:
    """By block. `live_out` includes what `live-out:` reads."""

    def __init__(self, code: Code) -> None:
        live, sets = solve_sets("liveness", _as_the_machine_runs_it(code.function))
        numbers = [code.number[name] for name in sets.compiler.universes.variables.names]
        self.live_in: list[int] = live.ins
        self.live_out: list[int] = live.outs
        if numbers != list(range(len(numbers))):
            self.live_in = [mask(numbers[v] for v in members(fact)) for fact in live.ins]
            self.live_out = [mask(numbers[v] for v in members(fact)) for fact in live.outs]
        inputs = {code.variables[v] for v in members(self.live_in[0])}.difference(code.function.params)
        # The parameters in order, and then the inputs.
        self.arriving = [code.number[name] for name in (*code.function.params, *sorted(inputs, key=natural))]


def _as_the_machine_runs_it(function: Function) -> Function:
    """An analysis sees a guarded write as one that may not happen. A register that keeps its value is read."""
    if "when" not in [i.op for i in function.instructions()]:
        return function
    return function.holding(
        block.holding(i if i.guard is None else evolve(i, op="unknown") for i in block.instructions)
        for block in function.blocks
    )
