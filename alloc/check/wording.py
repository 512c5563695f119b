"""How faults name the parts of a solution."""

from collections.abc import Callable

from alloc.model.code import Site
from alloc.model.solution import Edit, Move, Recompute, Solution
from dataflow.ir import Instruction
from dataflow.ir.spelling import operand_text


class Wording:
    """In the words of the original. For foreign code, `written` and `blocks` give those of its own text."""

    def __init__(self, solution: Solution, spell: Callable[[Instruction], str] = str) -> None:
        self.code, self.spell = solution.code, spell
        self.written: dict[int, Instruction] = {}  # by the `id` of a site or an edit, since two edits may be equal
        self.blocks: list[str | None] = list(self.code.cfg.names)

    def line(self, step: Site | Edit) -> int:
        instruction = self._instruction(step)
        return instruction.line if instruction else 0

    def quoted(self, step: Site | Edit) -> str:
        if instruction := self._instruction(step):
            return f"`{self.spell(instruction)}`"
        if isinstance(step, Move):
            return f"`{step.target} = {step.source}`"
        if isinstance(step, Recompute):
            return f"`{step.constant}`, recomputed in {step.target},"
        return "a swap"

    def variable(self, variable: int) -> str:
        """The alignment's own variables start with a space, and the rest says what they are."""
        name = self.code.variables[variable]
        if name.startswith(" "):
            return name[1:]
        return name if self.code.is_machine_code else operand_text(name)

    def _instruction(self, step: Site | Edit) -> Instruction | None:
        return self.written.get(id(step)) or (step.instruction if isinstance(step, Site) else None)
