"""The instructions that need registers, with the values that they read and write."""

from typing import NamedTuple

from attrs import define

from alloc.model.code import Operand, Site
from dataflow.ir.machine import Register


class Home(NamedTuple):
    """A value in the slot of a variable that lives in memory."""

    variable: int
    value: int


@define(eq=False)
class ValueStep:
    """A site that is no copy and no constant. Two kinds have no site: the arrival, and the end of a block with no jump.

    `reads` has a value for each of `uses`, and `writes` for each of `results`. The last step of a block reads what
    `live-out:` names, after the site's own operands.
    """

    number: int
    block: int
    site: Site | None = None
    uses: tuple[Operand, ...] = ()
    reads: tuple[int, ...] = ()
    results: tuple[Operand, ...] = ()
    writes: tuple[int, ...] = ()
    clobbers: frozenset[Register] = frozenset()
    most_slots: int | None = None
    reads_homes: tuple[Home, ...] = ()  # through a pointer, perhaps
    writes_homes: tuple[Home, ...] = ()
    constants: tuple[tuple[Site, int], ...] = ()  # those that the text sets since the step before
    dying: frozenset[int] = frozenset()  # of the values that it names, those that nothing reads after it
    is_plain: bool = True  # any register of its class will do for each operand, and nothing is clobbered

    @property
    def own_reads(self) -> tuple[int, ...]:
        """Without those of `live-out:`, which cost nothing."""
        return self.reads[: len(self.site.uses)] if self.site else ()

    @property
    def all_reads(self) -> tuple[int, ...]:
        """With the values that it reads from their homes."""
        return self.reads + tuple(home.value for home in self.reads_homes) if self.reads_homes else self.reads

    @property
    def all_writes(self) -> tuple[int, ...]:
        return self.writes + tuple(home.value for home in self.writes_homes) if self.writes_homes else self.writes

    @property
    def ties(self) -> list[tuple[int, int]]:
        """Each result that overwrites an operand, with that operand's value."""
        return [(v, self.reads[result.tied]) for v, result in zip(self.writes, self.results) if result.tied is not None]

    def may_write_slot(self, result: Operand) -> bool:
        return result.takes_slot and (result.tied is None or self.uses[result.tied].takes_slot)

    @property
    def line(self) -> int:
        return self.site.instruction.line if self.site else 0
