"""The text of an instruction, with holes for its operands."""

import re
from collections.abc import Callable
from typing import NamedTuple

from attrs import frozen

from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.statements import split_instruction
from dataflow.ir import Instruction, Operand
from dataflow.ir.template import bare

_QUOTED_OR_OPERAND = re.compile(r"`[^`]*`|(-?\d*)\(%(\w+)\)|%(r\w+|xmm\d+)\b")
_MEMORY = re.compile(r"(.*)\(([\w.%]*)(?:,([\w.%]+),(\d))?\)")


def in_intel_words(message: str) -> str:
    """With its registers and slots as Intel's syntax has them. What it quotes stays as it is."""
    return _QUOTED_OR_OPERAND.sub(lambda found: found[0] if found[0][0] == "`" else intel_operand(found[0]), message)


def intel_operand(text: str) -> str:
    """For people to read: it leaves out the width."""
    if memory := _MEMORY.fullmatch(text := text.lstrip("*$")):
        displacement, base, index, scale = memory.groups()
        terms = base, index and f"{index}*{scale}", displacement != "0" and displacement
        text = f"[{'+'.join(term for term in terms if term)}]".replace("+-", "-")
    return text.replace("%", "")


class Hole(NamedTuple):
    among: str  # args, results or targets
    position: int
    bits: int = 0  # for all of a register
    inside: tuple["str | Hole", ...] = ()  # of a cell of the stack: its index and scale


@frozen
class Pattern:
    """A `Syntax` that knows by which of its names each register goes."""

    machine: AssemblyMachine
    parts: tuple[str | Hole, ...]
    intel_name: str = ""  # the mnemonic, if the file is in Intel's syntax

    def filled(self, instruction: Instruction, spell: Callable[[Operand, int, str], str]) -> str:
        def text(parts: tuple[str | Hole, ...]) -> str:
            return "".join(part if isinstance(part, str) else hole(part) for part in parts)

        def hole(part: Hole) -> str:
            operand = getattr(instruction, part.among)[part.position]
            return str(operand) if part.among == "targets" else spell(operand, part.bits, text(part.inside))

        return text(self.parts)

    def statement(self, instruction: Instruction) -> str:
        def spell(operand: Operand, bits: int, index: str) -> str:
            if isinstance(operand, str) and operand in self.machine.names:
                return self.machine.spelled(operand, bits)
            return bare(operand) + (f"({index})" if index else "")

        text = self.filled(instruction, spell)
        if not self.intel_name:
            return text
        return f"{self.intel_name} {', '.join(map(intel_operand, reversed(split_instruction(text)[1])))}".strip()

    def operation(self, instruction: Instruction) -> str:
        return ""
