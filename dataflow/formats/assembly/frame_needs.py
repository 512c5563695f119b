"""What a function needs of its frame, whatever its allocation. It travels with the function, in its traits."""

from attrs import frozen

from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.stack import Needs
from dataflow.formats.assembly.steps import Routine


@frozen
class FrameNeeds:
    """`Needs` explains those fields that it has too."""

    extent: range
    outgoing: int  # the bytes of the arguments that it passes on the stack, and of all else that its callees write
    is_pinned: bool
    at_bottom: bool
    depth: int
    holes: tuple[int, ...]
    is_wide: bool  # it needs all 128 bits of some float register, so its floats are all moved whole

    @classmethod
    def of(cls, routine: Routine, needs: Needs, machine: AssemblyMachine) -> "FrameNeeds":
        ends = (at + max(size, machine.word_bytes) for stores in needs.outgoing.values() for at, size in stores.items())
        is_wide = any(bits > 64 for step in routine.steps() for bits in step.needed.values())
        uses = (step.stack_use for step in routine.steps() if step.kind == "call" and step.stack_use)
        written = (max(use.writes) + 1 for use in uses if use.writes)
        calls_outside = any(step.kind == "call" and step.target and not step.stack_use for step in routine.steps())
        outgoing, at_bottom = max([machine.usual_home_area * calls_outside, *ends, *written]), bool(needs.at_bottom)
        return cls(needs.extent, outgoing, needs.is_pinned, at_bottom, needs.depth, needs.holes, is_wide)
