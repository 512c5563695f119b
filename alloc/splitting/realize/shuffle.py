"""Moves that act together on an edge, where some go to slots.

    s0 <- s1, s1 <- s0, r0 <- r0      with one register:      s2 = r0; r0 = s0; s3 = r0; r0 = s1; s0 = r0; ...

Slots are settled first, while the most registers are free. If none is, one is borrowed: its value waits in a new slot.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple

from alloc.model.lengths import swap_length
from alloc.model.moves import in_sequence
from alloc.model.solution import Edit, Move, Recompute
from alloc.splitting.values.values import Values
from dataflow.ir.machine import Location, Register, Slot


class Transfer(NamedTuple):
    value: int
    source: Location | None  # None for a constant that is recomputed
    target: Location


class Shuffler:
    """`usable` registers may serve as scratch; `spare_slot` gives the nth slot that nothing else uses."""

    def __init__(
        self, values: Values, usable: Collection[Register], spare_slot: Callable[[int], Slot], remakes: bool
    ) -> None:
        self.remakes = remakes  # whether it makes a constant anew sooner than copy it
        self.values, self.usable, self.spare_slot = values, usable, spare_slot

    def edits(self, transfers: list[Transfer]) -> list[Edit]:
        """`transfers` names every register that must keep its value too, as a move to itself."""
        edits: list[Edit] = []
        self._borrowed = 0
        self._waiting = [each for each in transfers if each.source != each.target or isinstance(each.target, Register)]
        # A constant that a register gets anyway is stored from there, at the end.
        goals = {each.value: each.target for each in self._waiting if isinstance(each.target, Register)}
        last = [each for each in self._waiting if each.source is None and isinstance(each.target, Slot)]
        last = [each for each in last if each.value in goals]
        self._waiting = [each for each in self._waiting if each not in last]
        while stores := [each for each in self._waiting if isinstance(each.target, Slot)]:
            sources = {each.source for each in self._waiting}
            store = min(stores, key=lambda each: (each.target in sources, not isinstance(each.source, Register)))
            if store.target in sources:
                edits += self._fetch(next(each for each in self._waiting if each.source == store.target))
                store = next(each for each in self._waiting if each.target == store.target)
            if not isinstance(store.source, Register):
                edits += self._fetch(store)
                store = next(each for each in self._waiting if each.target == store.target)
            self._waiting.remove(store)
            edits.append(self._edit(store))
        self._waiting = list(map(self._out_of_cycles, self._waiting))
        moves = [
            Move(each.source, each.target, self.values.variable[each.value]) for each in self._waiting if each.source
        ]
        busy = {place for each in self._waiting for place in (each.source, each.target)}
        spare = [r for r in self.values.code.machine.registers if r in self.usable and r not in busy]
        spare += [
            Register(each.target) for each in self._waiting if each.source is None and not self._is_read(each.target)
        ]
        edits += in_sequence(moves, self.values.code.machine, spare)
        made: dict[int, Location] = {}  # a long constant is made once, and then copied
        for each in (each for each in self._waiting if each.source is None):
            edits.append(self._edit(each._replace(source=made.get(each.value))))
            if self.values.is_long(each.value):
                made.setdefault(each.value, each.target)
        return edits + [self._edit(each._replace(source=goals[each.value])) for each in last]

    def _out_of_cycles(self, transfer: Transfer) -> Transfer:
        """A constant whose register is about to be overwritten is made anew, unless an exchange is cheaper."""
        source = transfer.source
        is_short = transfer.value in self.values.constants and not self.values.is_long(transfer.value)
        if not (is_short and isinstance(source, Register)) or source == transfer.target:
            return transfer
        is_overwritten = any(each.target == source != each.source for each in self._waiting)
        is_made_anew = swap_length(self.values.code.machine, source) > 1 if is_overwritten else self.remakes
        return transfer._replace(source=None) if is_made_anew else transfer

    def _is_read(self, place: Location) -> bool:
        return any(each.source == place for each in self._waiting)

    def _edit(self, transfer: Transfer) -> Edit:
        if transfer.source is not None:
            return Move(transfer.source, transfer.target, self.values.variable[transfer.value])
        instruction = self.values.constants[transfer.value].instruction
        assert instruction, "nothing moves an undefined value"
        return Recompute(instruction, Register(transfer.target))

    def _fetch(self, transfer: Transfer) -> list[Edit]:
        """Bring its value into a register, for all that wait for it."""
        edits: list[Edit] = []
        its_class = self.values.classes[transfer.value]
        registers = [r for r in its_class.registers if r in self.usable] or its_class.registers[:1]
        tenants = {each.source: each.value for each in self._waiting}
        goals = [each.target for each in self._waiting if each.value == transfer.value]
        scratch = min(
            registers,
            key=lambda r: (r in tenants, r in tenants and tenants[r] not in self.values.constants, r not in goals),
        )
        if scratch in tenants:
            twins = (r for r, value in tenants.items() if isinstance(r, Register) and value == tenants[scratch])
            refuge: Location | None = next((register for register in twins if register != scratch), None)
            if refuge is None and tenants[scratch] not in self.values.constants:
                refuge = self.spare_slot(self._borrowed)
                self._borrowed += 1
                edits.append(self._edit(Transfer(tenants[scratch], scratch, refuge)))
            self._redirect(tenants[scratch], scratch, refuge)
        edits.append(self._edit(transfer._replace(target=scratch)))
        self._redirect(transfer.value, transfer.source, scratch)
        return edits

    def _redirect(self, value: int, old: Location | None, new: Location | None) -> None:
        self._waiting = [
            each._replace(source=new) if (each.value, each.source) == (value, old) else each for each in self._waiting
        ]
