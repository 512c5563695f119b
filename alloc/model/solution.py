"""What every allocator of code produces, and what the checker judges: locations for operands, and edits.

For `x = a + b; y = x; print y`, with x stored and printed from its slot:

    site 0   uses r0, r1; result r0     after it: Move(r0 -> s0)
    site 1   a copy, so it has no placement
    site 2   uses s0

The code itself is untouched. `rewrite` makes a program of the two, and `cost` prices them.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from attrs import define, field, frozen

from alloc.model.code import Code
from dataflow.ir import Instruction
from dataflow.ir.machine import Location, Register, Slot


@define(unsafe_hash=True)  # never changed; but there are many, and a frozen one takes twice as long to make
class Move:
    """A copy between registers, a load or a store. `variable` is any that the value belongs to, for its type."""

    source: Location
    target: Location
    variable: int


@frozen
class Swap:
    """Exchanges two registers of one class. `variables` are what they hold before it."""

    first: Register
    second: Register
    variables: tuple[int, int]


@frozen
class Recompute:
    """Runs an instruction of the original that is a constant, with its result in `target`."""

    constant: Instruction
    target: Register


Edit: TypeAlias = Move | Swap | Recompute
Edge: TypeAlias = tuple[int, int]  # block numbers; the source may be `ENTRY`


class Placement(NamedTuple):
    """A location for each of a site's `uses` and `results`."""

    uses: tuple[Location, ...]
    results: tuple[Location, ...]


@define(eq=False)
class Solution:
    """Edits run one after another. Nothing goes after a jump: that belongs on its edges.

    A copy has no placement, and a constant need have none. Such a site runs no code: from there on, whatever holds
    the source, or that constant, holds the destination too.
    """

    code: Code
    arrivals: dict[int, Location] = field(factory=dict)  # by variable: the parameters in order, then the inputs
    placements: dict[int, Placement] = field(factory=dict)  # by site
    before: dict[int, list[Edit]] = field(factory=dict)  # by site
    after: dict[int, list[Edit]] = field(factory=dict)
    on_edge: dict[Edge, list[Edit]] = field(factory=dict)
    leaving: dict[int, tuple[Location, ...]] = field(factory=dict)  # by block: where its `live-out:` names are
    homes: Mapping[int, Slot] = field(factory=dict)  # by variable, of those whose address is taken

    def edits(self) -> Iterator[tuple[int | Edge, Sequence[Edit]]]:
        """Each run of edits, with the block or the edge that it is in."""
        for by_site in self.before, self.after:
            yield from ((self.code.sites[site].block, edits) for site, edits in by_site.items())
        yield from self.on_edge.items()

    def mentions(self) -> list[tuple[int, Location]]:
        """Each mention of a variable with its location: the operands in the order of the text, then the edits."""
        found = list(self.arrivals.items())
        for number, (uses, results) in sorted(self.placements.items()):
            site = self.code.sites[number]
            found += zip([operand.variable for operand in (*site.uses, *site.results)], (*uses, *results))
        for edit in (edit for _, edits in self.edits() for edit in edits if isinstance(edit, Move)):
            found += [(edit.variable, edit.target), (edit.variable, edit.source)]
        return [*self.homes.items(), *found]

    def written(self) -> set[Location]:
        """Every location that a value is put in."""
        found = set(self.arrivals.values())
        for placement in self.placements.values():
            found.update(placement.results)
        for _, edits in self.edits():
            for edit in edits:
                found.update((edit.first, edit.second) if isinstance(edit, Swap) else (edit.target,))
        return found
