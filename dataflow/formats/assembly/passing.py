"""Which registers a call or a return reads. The text does not say, so this goes by what was written for it.

A comment on the line settles any doubt, as in `callq f  # reads: %rdi, %rsi`.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from dataflow.formats.assembly.instruction_set import InstructionSet
from dataflow.formats.assembly.rows import WORD
from dataflow.formats.assembly.steps import Routine, Step, forward
from dataflow.formats.assembly.widths import EXTENDED


class Status(Enum):
    FRESH = auto()  # written by name, and not read since
    USED = auto()  # written by name, and read
    IMPLIED = auto()  # written without being named, as by a division
    LEFT = auto()  # by a call or by the caller, with only copies and jumps since
    OLD = auto()  # left so, with more since; or implied, and then taken into a virtual register
    LOST = auto()


class Content(NamedTuple):
    status: Status
    bits: int = WORD


State: TypeAlias = dict[str, frozenset[Content]]  # by register, over all paths
_WRITTEN = {Status.FRESH, Status.USED, Status.IMPLIED}
_LEFT, _OLD, _LOST = (frozenset({Content(status)}) for status in (Status.LEFT, Status.OLD, Status.LOST))


def find_passed(routine: Routine, machine: InstructionSet, comments: Mapping[int, str]) -> None:
    """Fill in `passed`, before allocation."""
    seen: dict[Step, State] = {}

    def apply(step: Step, state: State) -> None:
        if step.kind in ("call", "tail", "return") or step.row.passes:
            seen[step] = dict(state)
        _apply(step, state, machine)

    entry = dict.fromkeys(machine.caller_saved, _LOST) | dict.fromkeys(machine.arguments, _LEFT)
    forward(routine, entry, apply, lambda first, second: {r: first[r] | second[r] for r in first})
    returned = list(_returned([state for step, state in seen.items() if step.kind == "return"], machine))
    for step, state in seen.items():
        if stated := re.search(r"\breads:(.*)", comments.get(step.line, "")):
            registers = _stated(routine, machine, step, stated[1])
        elif step.kind == "return":
            registers = [register for register in returned if _statuses(state, register) != {Status.LOST}]
        elif step.row.passes:
            registers = [r for r in step.row.passes if _statuses(state, r) & _WRITTEN]
        else:
            registers = [register for bank in machine.banks for register in _arguments(bank.arguments, state)]
            registers += [r for r in machine.extra_arguments if _statuses(state, r) == {Status.FRESH}]
            named = {
                place for mention in step.mentions for place in (mention.place, mention.memory and mention.memory.base)
            }
            registers = [r for r in registers if r not in named or r in machine.arguments]
        step.passed = {register: _bits(state.get(register, _OLD)) for register in registers}


def _apply(step: Step, state: State, machine: InstructionSet) -> None:
    if step.kind in ("jump", "nothing", "frame"):
        return
    is_copy = step.kind == "move" and not any(mention.memory for mention in step.mentions)
    takes_out = any(place not in machine.names for place, _ in step.writes())
    for register in (place for place, _ in step.reads() if place in state and not step.repeats_operand):
        state[register] = frozenset(_once_read(content, takes_out) for content in state[register])
    for register in () if is_copy or step.saves else [r for r in state if not _LEFT.isdisjoint(state[r])]:
        state[register] = state[register] - _LEFT | _OLD
    if step.kind == "call":
        state.update(dict.fromkeys(machine.caller_saved, _LOST) | dict.fromkeys(machine.results, _LEFT))
    state.update({register: _OLD for register in step.row.passes if register in state})
    state.update({register: _LOST for register in step.row.clobbers if register in state})
    for register, bits in step.writes():
        if register in state:
            is_named = (register, bits) not in step.row.writes
            if bits < EXTENDED:  # the rest stays, and counts if it was written on purpose
                bits = max([bits, *(old.bits for old in state[register] if old.status in _WRITTEN)])
            status = Status.LEFT if step.row.passes else Status.FRESH if is_named else Status.IMPLIED
            state[register] = frozenset({Content(status, bits)})


def _once_read(content: Content, into_virtual: bool) -> Content:
    """A quotient, or the %al of a `set`, has served its purpose once a virtual register has it."""
    if into_virtual and (content.status is Status.IMPLIED or content.bits < EXTENDED):
        return Content(Status.OLD)
    return content._replace(status=Status.USED) if content.status is Status.FRESH else content


def _statuses(state: State, register: str) -> set[Status]:
    return {content.status for content in state.get(register, _OLD)}


def _bits(contents: frozenset[Content]) -> int:
    """The least, since what one path leaves undefined cannot matter."""
    return min(content.bits for content in contents)


def _arguments(registers: Sequence[str], state: State) -> list[str]:
    """Up to the last fresh one, and then those that follow it with no gap and were written at all."""
    statuses = [_statuses(state, register) for register in registers]
    count = max(
        (n for n, each in enumerate(statuses, 1) if Status.FRESH in each and Status.LOST not in each), default=0
    )
    while count < len(registers) and statuses[count] <= _WRITTEN:
        count += 1
    return [register for register, each in zip(registers[:count], statuses) if Status.LOST not in each]


def _returned(states: list[State], machine: InstructionSet) -> Iterator[str]:
    """If one return has a result, all have. A call's result is passed on, if nothing comes after the call."""
    firsts = [bank.results[0] for bank in machine.banks if bank.results]
    written = [r for r in firsts if any(_statuses(state, r) & _WRITTEN for state in states)]
    if not written:
        yield from (r for r in firsts if all(_statuses(state, r) == {Status.LEFT} for state in states))
    for bank in machine.banks:
        if bank.results and bank.results[0] in written:
            yield bank.results[0]
            yield from (r for r in bank.results[1:] if all(_statuses(s, r) == {Status.FRESH} for s in states))


def _stated(routine: Routine, machine: InstructionSet, step: Step, text: str) -> list[str]:
    registers = []
    for name in text.replace(",", " ").split():
        register = machine.by_spelling.get(name) or machine.by_spelling.get(machine.register_prefix + name, "")
        if register in machine.bank_of:
            registers.append(register)
        else:
            routine.wrong(step, f"`reads:` takes registers that can be allocated, and {name} is none")
    return list(dict.fromkeys(registers))
