"""Where the registers can run short. Every limit here holds for every allocation.

Moves and swaps are free, so it does not matter which register a value is in, only how many are taken. At a step,
three things must fit in a class: what is there before it, what is there after it, and what stays there across it.
A register that the step fixes or clobbers is taken out of the room. With r0 and r1 lost in a call and r2 kept:

    x = call f, a       a is passed in r0, and x comes back in r0; a and b are read later

    before      a kept + b kept <= 2        r0 is spoiled, so keeping a takes a second register
    after       a kept + b kept <= 2
    across      a kept + b kept <= 1
"""

from collections.abc import Collection, Iterator
from copy import copy
from enum import Enum
from typing import NamedTuple

from alloc.model.code import Operand
from alloc.splitting.values.steps import ValueStep
from alloc.splitting.values.values import Values
from dataflow.ir.machine import Register, RegisterClass


class Role(Enum):
    READ = "is in a register as the step reads"
    KEPT = "stays in a register across the step"
    MADE = "is written to a register"


Term = tuple[int, Role]


class Limit(NamedTuple):
    """At most `room` of the terms hold, and one more for each callee-saved register that is paid for."""

    its_class: RegisterClass
    named: list[Term]
    passing: set[int]  # each of these is a term too, as kept
    room: int

    @property
    def terms(self) -> list[Term]:
        return self.named + [(value, Role.KEPT) for value in sorted(self.passing)]

    @property
    def excess(self) -> int:
        return len(self.named) + len(self.passing) - self.room


class _Side(NamedTuple):
    """What needs registers before a step, after it, or across it."""

    terms: list[Term]
    taken: set[Register]  # fixed or clobbered


def fixed_register(operand: Operand) -> Register | None:
    return operand.fixed or (operand.registers[0] if len(operand.registers) == 1 and not operand.may_be_slot else None)


class Pressure:
    """The limits that can bind. `ignored` values count for nothing, which can only lower the bound."""

    def __init__(self, values: Values, ignored: Collection[int] = ()) -> None:
        self.values, machine = values, values.code.machine
        self.ignored = values.undefined.union(ignored)
        self.free = {each: len(each.registers) - len(each.callee_saved) for each in machine.classes}
        self.at_start: dict[int, list[Limit]] = {}  # by block
        self.at_step: dict[int, list[Limit]] = {}
        self.forced: set[Register] = set()  # the callee-saved registers that some operand is fixed to
        self.assumed: dict[RegisterClass, int] = {}  # how many must be paid for, to meet the limits that were left out
        for block in values.order:
            self._walk(block)

    def limits(self) -> Iterator[Limit]:
        return (limit for found in (*self.at_start.values(), *self.at_step.values()) for limit in found)

    def tightest(self) -> "Pressure":
        """Without the limits that cannot bind once the worst has had its callee-saved registers.

        Fewer limits still give a true bound. Where a spill costs no less than saving a register, it is the same one.
        """
        worst = dict.fromkeys(self.free, 0)
        for limit in self.limits():
            worst[limit.its_class] = max(worst[limit.its_class], limit.excess)
        least = {each: min(excess, len(each.callee_saved) + 1) for each, excess in worst.items()}
        if all(limit.excess >= least[limit.its_class] for limit in self.limits()):
            return self

        def tight(by_place: dict[int, list[Limit]]) -> dict[int, list[Limit]]:
            found = {at: [x for x in limits if x.excess >= least[x.its_class]] for at, limits in by_place.items()}
            return {at: limits for at, limits in found.items() if limits}

        fewer = copy(self)
        fewer.at_start, fewer.at_step = tight(self.at_start), tight(self.at_step)
        fewer.assumed = {each: excess - 1 for each, excess in least.items()}
        return fewer

    def _walk(self, block: int) -> None:
        values, classes = self.values, self.values.classes
        live: dict[RegisterClass, set[int]] = {each: set() for each in self.free}
        for value in values.live_in[block].difference(values.constants, self.ignored):
            live[classes[value]].add(value)
        for each, entering in live.items():
            if len(entering) > self.free[each]:
                self.at_start.setdefault(block, []).append(Limit(each, [], set(entering), self.free[each]))
        for step in values.blocks[block]:
            operands = len(step.reads) + len(step.writes)
            for each, present in live.items():
                is_roomy = step.is_plain and len(present) + operands <= self.free[each]
                if not is_roomy and (limits := list(self._limits(step, each, present))):
                    self.at_step.setdefault(step.number, []).extend(limits)
            for value in step.all_writes:
                if value not in self.ignored:
                    live[classes[value]].add(value)
            for value in step.dying:
                live[classes[value]].discard(value)

    def _limits(self, step: ValueStep, its_class: RegisterClass, live: set[int]) -> Iterator[Limit]:
        before, after, across = _Side([], set()), _Side([], set()), _Side([], set(step.clobbers))
        self._add_results(step, its_class, before, after)
        across.taken.update(after.taken)
        mentioned = self._add_uses(step, its_class, live, before, after, across)
        fixed = before.taken | after.taken
        across.taken.update(fixed)
        self.forced |= fixed.intersection(its_class.callee_saved)
        passing = live.difference(mentioned, step.dying)
        for terms, taken in (before, after, across) if across.taken else (before, after):
            # A callee-saved register that is only clobbered need not be paid for, so it is no part of the room.
            lost = [r for r in taken if r in its_class.registers and (r in fixed or r not in its_class.callee_saved)]
            room = self.free[its_class] - len(lost)
            if len(terms) + len(passing) > room:
                yield Limit(its_class, terms, passing, room)

    def _add_results(self, step: ValueStep, its_class: RegisterClass, before: _Side, after: _Side) -> None:
        """An early result, or a tied one, has its register before the step too."""
        for result, value in zip(step.results, step.writes):
            if self.values.classes[value] is its_class:
                tied_to = None if result.tied is None else fixed_register(step.uses[result.tied])
                register = fixed_register(result) or tied_to
                for side in (after, before) if result.early or result.tied is not None else (after,):
                    if register:
                        side.taken.add(register)
                    else:
                        side.terms.append((value, Role.MADE))

    def _add_uses(
        self, step: ValueStep, its_class: RegisterClass, live: set[int], before: _Side, after: _Side, across: _Side
    ) -> Collection[int]:
        """Returns their values. So far, `across` has taken the registers that the step spoils."""
        overwritten = {result.tied for result in step.results}
        mentions: dict[int, list[tuple[int, Operand]]] = {}
        for position, (use, value) in enumerate(zip(step.uses, step.reads)):
            if self.values.classes[value] is its_class and value not in self.ignored:
                mentions.setdefault(value, []).append((position, use))
        for value, uses in mentions.items():
            fixed = {register for _, use in uses if (register := fixed_register(use))}
            floating = [use for position, use in uses if not fixed_register(use) and position not in overwritten]
            is_late = any(use.late and (not use.may_be_slot or all(u.late for u in floating)) for use in floating)
            lasts = value in live and value not in step.dying
            staying = [(value, Role.READ)] if is_late else [(value, Role.KEPT)] if lasts else []
            before.taken.update(fixed)
            after.terms.extend(staying)
            if fixed <= across.taken:  # else a register that it must be in keeps it too
                across.terms.extend(staying)
                before.terms.extend(staying if len(floating) < len(uses) else [(value, Role.READ)])
        return mentions.keys()
