"""Give registers to the operands of one step, and to the values that stay in registers across it.

A register has a tenant before the step and one after it. For `idivq b`, which reads and writes rax and rdx, with b and
c wanted afterwards:

                rax     rdx     rcx     rsi
    before      low     high    b       c
    after       result  result  b       c

Operands go first, by a search that backtracks, and each tries the register that it is in. If that leaves too little
room for the rest, they are packed instead: into registers that the step spoils anyway.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from alloc.model.errors import TooFewRegistersError
from alloc.splitting.values.steps import ValueStep
from alloc.splitting.values.values import Values
from dataflow.ir.machine import Register

_RESULT = -1  # as a tenant


class Need(NamedTuple):
    """One register for a use, a result, or a tied pair of them. Those are positions among the step's."""

    registers: Sequence[Register]
    may_be_slot: bool
    use: int | None
    result: int | None


class Seating(NamedTuple):
    """None stands for a slot."""

    uses: list[Register | None]
    results: list[Register | None]
    kept: dict[int, Register]


class _Badness(NamedTuple):
    """What speaks against a register for an operand, the weightiest first."""

    is_unwanted: bool  # the policy does not want it used at all
    wastes_room: bool  # a value could have stayed in it across the step, or else this one cannot
    is_unshared: bool  # no other operand has the value there
    needs_a_move: bool
    displaces: bool  # another value is there now
    rank: int


class Operands:
    """`preferred` lists the registers that a value may be given, the best first."""

    def __init__(
        self,
        values: Values,
        step: ValueStep,
        where: Mapping[int, Register],
        preferred: Callable[[int], Sequence[Register]],
    ) -> None:
        self.values, self.step, self.where, self.preferred = values, step, where, preferred
        self.before: dict[Register, int] = {}
        self.after: dict[Register, int] = {}
        self.tied_or_early: set[Register] = set()  # nothing else that is read may be in these
        self.needs = list(self._needs())
        self.kept: dict[int, None] = {}
        self.packing = False

    def seat(self, wanted: Sequence[int], in_slots: Collection[int]) -> Seating:
        """As many of the wanted values as fit are kept, from the front."""
        self.kept = dict.fromkeys(wanted)
        while True:
            for packing in False, True:
                self.packing = packing
                seating = self._with_slots(in_slots)
                if len(seating.kept) == len(self.kept):
                    return seating
            # Fewer may fit in other registers, with fewer moves.
            short = [self.values.classes[value] for value in self.kept if value not in seating.kept]
            for value in reversed(list(self.kept)):
                if self.values.classes[value] in short:
                    short.remove(self.values.classes[value])
                    del self.kept[value]

    def _needs(self) -> Iterator[Need]:
        step = self.step
        tied = {result.tied for result in step.results}
        for position, result in enumerate(step.results):
            registers = result.registers
            if result.tied is not None:
                registers = tuple(register for register in registers if register in step.uses[result.tied].registers)
            yield Need(registers, step.may_write_slot(result), result.tied, position)
        for position, use in enumerate(step.uses):
            if position not in tied:
                yield Need(use.registers, use.takes_slot, position, None)

    def _value(self, need: Need) -> int:
        """Of a tied pair, the result."""
        if need.result is not None:
            return self.step.writes[need.result]
        assert need.use is not None
        return self.step.reads[need.use]

    def _read(self, need: Need) -> int | None:
        """What its register must hold before the step. For an undefined variable, anything will do."""
        step = self.step
        if need.use is None:
            return None
        if step.reads[need.use] in self.values.undefined and need.result is None:
            return step.reads[need.use] if step.uses[need.use].late or any(r.early for r in step.results) else None
        return step.reads[need.use]

    def _with_slots(self, in_slots: Collection[int]) -> Seating:
        """Where only so many operands may be slots, try each choice of them, the policy's first."""
        step, own = self.step, len(self.step.own_reads)
        optional = [need for need in self.needs if need.may_be_slot]
        limited = [] if step.most_slots is None else [need for need in optional if need.use is None or need.use < own]
        limited.sort(key=lambda need: self._value(need) not in in_slots)
        for spared in combinations(limited, min(len(limited), step.most_slots or 0)):
            flexible = [need for need in optional if need in spared or need not in limited]
            required = [need for need in self.needs if need not in flexible] if flexible else list(self.needs)
            required.sort(key=lambda need: (len(need.registers), need.use is None, need.result is None))
            self.before, self.after, self.tied_or_early = {}, {}, set()
            chosen: list[Register] = []
            if self._search(required, chosen):
                places = [*zip(required, chosen), *self._if_room(flexible, in_slots)]
                return self._seating(places)
        what = f"`{step.site.instruction}`" if step.site else "what arrives"
        code = self.values.code
        raise TooFewRegistersError(
            f"{what} needs more registers than {code.machine.name} has", code.function.file, step.line
        )

    def _search(self, needs: Sequence[Need], chosen: list[Register]) -> bool:
        """Depth first. Of registers that nothing tells apart, only one is tried."""
        states = [(self.before, self.after, self.tied_or_early)]
        options: list[Iterator[Register]] = []
        while len(chosen) < len(needs):
            need = needs[len(chosen)]
            self.before, self.after, self.tied_or_early = states[-1]
            if len(options) == len(chosen):
                options.append(self._distinct(self._options(need), needs))
            if (register := next(options[-1], None)) is None:
                if not chosen:
                    return False
                del options[-1], chosen[-1], states[-1]
                continue
            self.before, self.after, self.tied_or_early = dict(self.before), dict(self.after), set(self.tied_or_early)
            self._take(need, register)
            chosen.append(register)
            states.append((self.before, self.after, self.tied_or_early))
        return True

    def _distinct(self, options: list[Register], needs: Sequence[Need]) -> Iterator[Register]:
        seen = set()
        for register in options:
            tenants = self.before.get(register), self.after.get(register)
            kind = tenants, register in self.step.clobbers, *(register in need.registers for need in needs)
            if kind not in seen:
                seen.add(kind)
                yield register

    def _if_room(self, needs: list[Need], in_slots: Collection[int]) -> Iterator[tuple[Need, Register]]:
        """An operand that may be a slot gets a register if it shares one, or if one is left that may be used."""
        # What is in a register already goes first, and what nothing reads last.
        needs.sort(
            key=lambda need: (
                self._value(need) not in self.where,
                need.use is None and self._value(need) in self.step.dying,
            )
        )
        for need in needs:
            value = self._value(need)
            is_there = need.result is None and (value in self.kept or value in self.before.values())
            if value not in in_slots or is_there:
                usable = self.preferred(value)
                if register := next((r for r in self._options(need) if r in usable), None):
                    self._take(need, register)
                    yield need, register

    def _options(self, need: Need) -> list[Register]:
        step, before, after = self.step, self.before, self.after
        read = self._read(need)
        is_late = need.use is not None and step.uses[need.use].late
        is_early = need.result is not None and step.results[need.result].early

        def fits(register: Register) -> bool:
            if need.result is not None and (register in after or (is_early and register in before)):
                return False
            if is_late and need.result is None and (register in step.clobbers or after.get(register, read) != read):
                return False
            return read is None or (before.get(register, read) == read and register not in self.tied_or_early)

        options = list(filter(fits, need.registers))
        if len(options) < 2:
            return options
        rank = {register: n for n, register in enumerate(self.preferred(self._value(need)))}
        kept_in = {self.where[value] for value in self.kept if value in self.where}
        here = None if read is None else self.where.get(read)
        lasts = need.result is None and (is_late or read in self.kept)
        occupied = kept_in if read is None else {self.where[v] for v in step.reads if v in self.where} | kept_in

        def badness(register: Register) -> _Badness:
            is_spoiled = register in step.clobbers or after.get(register) == _RESULT
            holds_dying = register in before and register not in after and before[register] not in self.kept
            wastes = is_spoiled if lasts else not (is_spoiled or holds_dying)
            return _Badness(
                is_unwanted=register not in rank,
                wastes_room=self.packing and wastes,
                is_unshared=read is None or before.get(register) != read,
                needs_a_move=register != here or (need.result is not None and read in self.kept),
                displaces=register in occupied,
                rank=rank.get(register, 0),
            )

        return sorted(options, key=badness)

    def _take(self, need: Need, register: Register) -> None:
        step = self.step
        if need.use is not None and (read := self._read(need)) is not None:
            self.before[register] = read
            if step.uses[need.use].late:
                self.after[register] = read
        if need.result is not None:
            self.after[register] = _RESULT
            if step.results[need.result].early:
                self.before.setdefault(register, _RESULT)
                self.tied_or_early.add(register)

    def _seating(self, places: list[tuple[Need, Register]]) -> Seating:
        step, before, after = self.step, self.before, self.after
        seating = Seating([None] * len(step.uses), [None] * len(step.results), {})
        for need, register in places:
            if need.use is not None:
                seating.uses[need.use] = register
            if need.result is not None:
                seating.results[need.result] = register

        def keep(value: int, register: Register) -> bool:
            fits = register not in step.clobbers and before.get(register, value) == after.get(register, value) == value
            if fits:
                before[register] = after[register] = value
                seating.kept[value] = register
            return fits

        for register, value in list(before.items()):
            if value in self.kept and value not in seating.kept:
                keep(value, register)
        for value in self.kept:
            if value not in seating.kept and value in self.where:
                keep(value, self.where[value])
        for value in self.kept:
            if value not in seating.kept:
                any(keep(value, register) for register in self.preferred(value))
        return seating
