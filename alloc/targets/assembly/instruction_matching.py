"""Pair the instructions of allocated code with those that they came from, so that its frame can be read.

The text of a call does not show its arguments. `xor r, r` may be a zero or two operands that were coalesced, and three
XORs may be an exchange. The code before allocation tells. This only proposes: the checker decides.
"""

from collections.abc import Collection, Iterator
from itertools import takewhile
from typing import NamedTuple

from attrs import evolve

from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.steps import Mention, Routine, Run, Step

_MAY_COME_AND_GO = ("move", "constant", "swap", "jump", "nothing", "frame")


class _Cursor(NamedTuple):
    run: Run
    position: int

    @property
    def step(self) -> Step:
        return self.run.steps[self.position]

    @property
    def following(self) -> "_Cursor":
        return _Cursor(self.run, self.position + 1)


def is_landmark(step: Step) -> bool:
    """Whether it must stand in both."""
    return step.kind not in _MAY_COME_AND_GO and not step.makes_pointer and step.row.kind not in ("move", "constant")


def find_twins(before: Routine, after: Routine, machine: AssemblyMachine, added: Collection[Step]) -> bool:
    """The `added` steps have none. Returns whether it has made an exchange of any three XORs."""
    for step in after.steps():
        step.twin, step.passed = None, {}
    work = [(_Cursor(before.runs[0], 0), _Cursor(after.runs[0], 0))]
    seen, has_exchanges = set(), False
    while work:
        old, new = (next(_landmarks(cursor), None) for cursor in work.pop())
        if not old or not new or (old, new) in seen:
            continue
        seen.add((old, new))
        if new.step in added or (new.step.repeats_operand and _surplus(old, new) > 0):
            work.append((old, new.following))
        elif (places := _exchanged_by_xor(new)) and _surplus(old, new) >= 3:
            new.run.steps[new.position : new.position + 3] = _as_exchange(new, places)
            work.append((old, new.following))
            has_exchanges = True
        elif old.step.kind == new.step.kind:
            _pair(old.step, new.step)
            if old.step.kind not in ("branch", "switch"):
                work.append((old.following, new.following))
                continue
            opposite = machine.opposites.get(old.step.row.name, "")
            is_negated = new.step.row.name in (opposite, machine.mirrors.get(opposite))
            pairs = zip(old.run.successors, new.run.successors[::-1] if is_negated else new.run.successors)
            work += [(_Cursor(first, 0), _Cursor(second, 0)) for first, second in pairs]
    for step in after.steps():
        if not step.twin and step not in added and (step.kind in ("call", "tail", "return") or step.row.passes):
            step.passed = {
                register: machine.bits_of(register)
                for register in machine.lost_in_calls
                if register not in machine.kept
            }
            step.optional = frozenset(step.passed)
    return has_exchanges


def _pair(old: Step, new: Step) -> None:
    """One allocated instruction may stand for several of the original's, and then reads what any of them does."""
    certain = (new.passed.keys() - new.optional) | (old.passed.keys() - old.optional)
    new.passed = new.passed | {
        register: max(bits, new.passed.get(register, 0)) for register, bits in old.passed.items()
    }
    new.twin, new.optional = old, frozenset(new.passed.keys() - certain)


def _landmarks(cursor: _Cursor) -> Iterator[_Cursor]:
    """Those from here on, up to the first branch or exit."""
    run, start = cursor
    entered = set()
    while True:
        yield from (_Cursor(run, n) for n in range(start, len(run.steps)) if is_landmark(run.steps[n]))
        if len(run.successors) != 1 or run in entered:
            return
        entered.add(run)
        run, start = run.successors[0], 0


def _surplus(old: _Cursor, new: _Cursor) -> int:
    """How many more instructions like the next one stand in a row in the allocated code than in the original."""

    def in_a_row(cursor: _Cursor) -> int:
        return sum(1 for _ in takewhile(lambda each: each.step.row.name == new.step.row.name, _landmarks(cursor)))

    return in_a_row(new) - in_a_row(old)


def _exchanged_by_xor(cursor: _Cursor) -> tuple[Mention, Mention] | None:
    """The two operands that `a ^= b; b ^= a; a ^= b` exchanges. An XOR is what both commutes and zeroes."""
    steps = cursor.run.steps[cursor.position : cursor.position + 3]
    name = steps[0].row.name
    is_xor = {"zeroes", "commutes"} <= steps[0].row.properties or name == "xor"
    if len(steps) < 3 or not is_xor or any(step.row.name != name for step in steps):
        return None

    def where(mention: Mention) -> object:
        return mention.place or (mention.offset if mention.memory and not mention.memory.index else None)

    first, second, third = (where(step.destination) for step in steps)
    reads_both = all({where(m) for m in step.mentions if m.role.reads} == {first, second} for step in steps)
    is_whole = all(step.destination.role.is_whole for step in steps)
    exchanges = first == third != second and None not in (first, second) and reads_both and is_whole
    return (steps[0].destination, steps[1].destination) if exchanges else None


def _as_exchange(cursor: _Cursor, places: tuple[Mention, Mention]) -> list[Step]:
    """Three steps, so that the positions of the others stay as they are."""
    first, *others = cursor.run.steps[cursor.position : cursor.position + 3]
    mentions = [evolve(mention, role=evolve(mention.role, reads=True, writes=True)) for mention in places]
    exchange = evolve(first, row=evolve(first.row, kind="swap", properties=frozenset()), mentions=mentions, kind="swap")
    nothing = evolve(first.row, kind="nothing", roles=(), flags_changed=frozenset(), flags_written=frozenset())
    return [exchange, *(Step(nothing, [], step.text, step.line, "nothing") for step in others)]
