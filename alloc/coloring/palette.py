"""The registers that each node may take on a real machine, when a variable stays in one place for its whole life.

A fixed operand is moved into its register just before the instruction, and a fixed result out of its register just
after. So constraints need no nodes of their own. They only bar registers to whatever lives across them: a variable
that is live across a call may take no caller-saved register.
"""

from collections.abc import Iterable, Sequence

from alloc.coloring.spill_code import Access, SpillCode
from alloc.model.code import Operand
from dataflow.bits import mask, members, without
from dataflow.ir.machine import Register


class Palette:
    """By node. A color is a position in `machine.registers`. A variable that is allowed none must be spilled."""

    def __init__(self, spill_code: SpillCode) -> None:
        code = spill_code.code
        self._color = {register: n for n, register in enumerate(code.machine.registers)}
        self._precolored = code.precolored  # each is a node of its own, so interference bars its register
        self._masks: dict[int, int] = {}
        self._allowed = [self._mask(code.classes[variable].registers) for variable in spill_code.owners]
        self.preferred: dict[int, list[int]] = {}  # colors that would save a move to or from a fixed register
        for accesses, live in zip(spill_code.blocks, spill_code.live.live_out):
            for access in reversed(accesses):
                live = without(live, mask(access.writes))
                self._constrain(access, live)
                live |= mask(access.reads)
        arrivals = [code.arrival(variable) for variable in spill_code.live.arriving]
        for arrival in arrivals:
            self._prefer(arrival)
            if not arrival.fixed:
                self._bar([arrival.variable], self._fixed(arrivals))
        as_sets = {colors: frozenset(members(colors)) for colors in set(self._allowed)}
        self.allowed = {node: as_sets[colors] for node, colors in enumerate(self._allowed)}

    def _mask(self, registers: Sequence[Register]) -> int:
        if id(registers) not in self._masks:  # operands share a few tuples, which the code keeps alive
            self._masks[id(registers)] = mask(self._color[register] for register in registers)
        return self._masks[id(registers)]

    def _fixed(self, operands: Iterable[Operand], apart_from: int | None = None) -> int:
        """The colors that these operands demand, less those that one variable demands for itself."""
        return mask(
            self._color[fixed]
            for operand in operands
            if (fixed := operand.fixed)
            and operand.variable != apart_from
            and self._precolored.get(operand.variable) != fixed
        )

    def _bar(self, nodes: Iterable[int], colors: int) -> None:
        for node in nodes if colors else ():
            self._allowed[node] = without(self._allowed[node], colors)

    def _prefer(self, operand: Operand) -> None:
        if operand.fixed:
            self.preferred.setdefault(operand.variable, []).append(self._color[operand.fixed])

    def _narrow(self, operand: Operand, temporaries: dict[int, int], barred: int) -> None:
        """The variable stands in the instruction itself or, if it is spilled, its temporary does."""
        for node in operand.variable, temporaries.get(operand.variable, operand.variable):
            self._allowed[node] &= without(self._mask(operand.registers), barred)

    def _constrain(self, access: Access, live_across: int) -> None:
        """What lives across an instruction avoids all that it overwrites, and each operand avoids the fixed ones."""
        site = access.site
        overwritten = self._fixed(site.results) | mask(self._color[register] for register in site.clobbers)
        overwritten_early = self._fixed(result for result in site.results if result.early)
        if overwritten or self._fixed(site.uses):
            for variable in members(live_across):
                self._bar([variable], overwritten | self._fixed(site.uses, apart_from=variable))
        for use in site.uses:
            self._prefer(use)
            if not use.fixed:
                lost = overwritten if use.late else overwritten_early
                self._narrow(use, access.loads, lost | self._fixed(site.uses, apart_from=use.variable))
        for result in site.results:
            self._prefer(result)
            if result.fixed:
                continue
            still_read = [use for use in site.uses if result.early or use.late]
            self._narrow(result, access.stores, self._fixed([*site.results, *still_read]))
            if result.tied is None and any(use.variable == result.variable and not use.fixed for use in still_read):
                self._allowed[result.variable] = 0  # it needs two registers at once, which only temporaries give
