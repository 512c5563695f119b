"""What the names in somebody's rewritten function mean, and the function as the alignment walks it."""

import re
from collections.abc import Callable, Iterator
from itertools import dropwhile

from alloc.check.assignment import too_many
from alloc.check.fault import Fault
from alloc.check.state import Scratch
from alloc.targets.rewritten import Rewritten
from dataflow.cfg import without_unreachable
from dataflow.ir import UNDEF, Function, Instruction
from dataflow.ir.machine import Location, Machine, Register, Slot
from dataflow.passes.unssa import from_ssa
from dataflow.text import unknown


def _without_opening_undef(function: Function) -> Function:
    """Bril gives `undef` to a place that may be copied before it is set. On entry that is no code, even for a slot."""
    first, *others = function.blocks
    if function.traits.implicit_inputs or function.predecessors[first.name]:
        return function
    given = {*function.params, *function.globals}

    def sets_nothing(i: Instruction) -> bool:
        return i.op == "const" and i.args == (UNDEF,) and i.dest not in given

    rest = list(dropwhile(sets_nothing, first.instructions))
    return function if len(rest) == len(first.instructions) else function.holding([first.holding(rest), *others])


class Places:
    """With a number for a target, any name that is no slot's is a register, and only their count is limited."""

    def __init__(
        self, original: Function, given: Rewritten, target: Machine | int, spell: Callable[[Instruction], str]
    ) -> None:
        self.given, self.target, self.spell = given, target, spell
        self.text = _without_opening_undef(without_unreachable(given.function))
        self.function = from_ssa(self.text)
        self._has_phis = self.text.has_phis
        self._in_text = {id(instruction) for instruction in self.text.instructions()}
        self.slot_prefix = "s" if isinstance(target, int) else target.slot(0)[:-1]
        # In C a global belongs only to the functions that can reach it, but three-address code gives it to all.
        self._others_globals = [name for name in self.text.globals if name not in original.globals]
        names = [name for name in self.text.variables if name not in self._others_globals]
        slots = given.slots
        if slots is None:
            slots = frozenset(name for name in names if re.fullmatch(self.slot_prefix + "[0-9]+", name))
        self.slots = slots.union(original.globals)
        self.registers = [name for name in names if name not in self.slots]
        named = dict.fromkeys([*self.registers, *original.precolored])
        self.machine = Machine.uniform(target, named) if isinstance(target, int) else target
        # Lowering phis may add a name, to break a cycle. The text needs no register for that.
        self._places: dict[str, Location] = {name: Scratch(name) for name in self.function.variables}
        self._places |= {name: self.machine.register(name) or Register(name) for name in self.registers}
        self._places |= {name: Slot(name) for name in self.slots}

    def __call__(self, name: str) -> Location:
        return self._places.get(name) or self.machine.register(name) or Register(name)

    def was_phi(self, instruction: Instruction) -> bool:
        return self._has_phis and id(instruction) not in self._in_text

    def faults(self) -> Iterator[Fault]:
        """Those that need no original to see."""
        spelling = f"{self.slot_prefix}0, {self.slot_prefix}1..."
        if isinstance(self.target, int):
            yield from too_many(self.registers, self.target, spelling)
        elif strangers := [name for name in self.registers if not self.machine.register(name)]:
            lines = {n: i.line for i in reversed(list(self.text.instructions())) for n in (*i.uses, *i.results)}
            for name in strangers:
                message = unknown(f"register of {self.machine.name}", name, self.machine.registers)
                if self.machine.aliases.get(name, name) in self.machine.reserved:
                    message = f"{name} is reserved on {self.machine.name}"
                elif self.given.slots is None:
                    message += f"; slots are {spelling}"
                yield Fault("registers", message, (name,), lines.get(name, 0))
        for name in self._others_globals:
            mentions = (i.line for i in self.text.instructions() if name in (*i.uses, *i.results))
            line = self.text.line if name in self.text.params else next(mentions, None)
            if line is not None:
                yield Fault("machine", f"it uses the global {name}, which the original leaves alone", (name,), line)
        for name in self.text.address_taken:
            if name not in self.slots:
                yield Fault("machine", f"it takes the address of {name}, which is not a slot", (name,))
