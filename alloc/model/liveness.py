"""Liveness for the allocators, from specs/liveness.toml. Sets of variables are masks over their numbers in the code."""

from alloc.model.code import Code
from dataflow.bits import mask, members
from dataflow.spec.compile.solve import solve_sets
from dataflow.text import natural


class Liveness:
    """By block. `live_out` includes what `live-out:` reads."""

    def __init__(self, code: Code) -> None:
        live, sets = solve_sets("liveness", code.function)
        numbers = [code.number[name] for name in sets.compiler.universes.variables.names]
        self.live_in: list[int] = live.ins
        self.live_out: list[int] = live.outs
        if numbers != list(range(len(numbers))):
            self.live_in = [mask(numbers[v] for v in members(fact)) for fact in live.ins]
            self.live_out = [mask(numbers[v] for v in members(fact)) for fact in live.outs]
        inputs = {code.variables[v] for v in members(self.live_in[0])}.difference(code.function.params)
        # The parameters in order, and then the inputs.
        self.arriving = [code.number[name] for name in (*code.function.params, *sorted(inputs, key=natural))]
