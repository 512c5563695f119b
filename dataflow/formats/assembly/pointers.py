"""What becomes of the addresses that a function takes in its frame, before allocation."""

from collections.abc import Mapping
from operator import or_

from attrs import define, field

from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.steps import Routine, Step, backward, forward

_Pointing = dict[str, int | None]  # the places that may point into the frame, with the offset if that is known
_FILLERS = ("memcpy", "memmove", "memset")  # they only write where their first argument points
_KEEPING_LOW_BITS = frozenset(("adds", "subtracts"))


@define
class Escapes:
    wanders: bool = False  # some pointer is used where its offset is not known
    handed_out: set[int] = field(factory=set)  # the addresses that are passed, returned or stored
    consulted: set[int | None] = field(factory=set)  # those at which anything may be read; None if it is not known
    shows_bits: bool = False  # the low bits of an address may decide what the program does
    passed: set[tuple[str, str]] = field(factory=set)  # each callee that gets one, with the register


def find_escapes(routine: Routine, machine: AssemblyMachine, parameter: str = "") -> Escapes:
    """Of the addresses in its own frame; or else of the one that arrives in the register `parameter`."""
    found = Escapes()

    def apply(step: Step, pointing: _Pointing) -> None:
        known: Mapping[str, int] = {} if parameter else step.pointers
        values = [m.place for m in step.mentions if m.place and m.role.reads and not step.repeats_operand]
        values += [register for register, _ in step.row.reads]
        for mention in step.mentions:
            if (memory := mention.memory) and {memory.base, memory.index} & {*pointing, *known}:
                found.wanders |= mention.offset is None or bool(memory.index)
                found.shows_bits |= mention.role.is_aligned
                found.consulted.update([mention.offset] if mention.role.reads else [])
                values += [memory.base, memory.index] if mention.role.word == "address" else []
        offsets = [known.get(place, pointing.get(place)) for place in values if place in pointing or place in known]
        for register in pointing.keys() & step.passed.keys():
            found.passed.add((step.target, register))
            is_filled = step.target in _FILLERS and register == machine.arguments[0]
            is_left_over = step.kind == "call" and register not in machine.arguments and register in step.optional
            _hand_out(found, pointing[register], is_filled or is_left_over)
        results = [place for place, _ in step.writes()]
        is_arithmetic = step.row.kind == "move" or not _KEEPING_LOW_BITS.isdisjoint(step.row.properties)
        is_arithmetic |= any(mention.role.word == "address" for mention in step.mentions)
        for offset in offsets:
            if step.saves or step.kind == "branch" or "compares" in step.row.properties:
                continue
            if not (is_arithmetic and results):
                found.shows_bits = True
                is_filled = step.row.name.startswith("rep") and offset == pointing.get(machine.arguments[0], "")
                _hand_out(found, offset, is_filled)
        for place in (*results, *(machine.lost_in_calls if step.kind == "call" else ())):
            pointing.pop(place, None)
        if offsets and is_arithmetic and results and results[0] != machine.stack_pointer:
            pointing[results[0]] = None if parameter else step.address

    entry: _Pointing = {parameter: None} if parameter else {}
    forward(routine, entry, apply, _join)
    return found


def _hand_out(found: Escapes, offset: int | None, is_unread: bool) -> None:
    found.consulted.update([] if is_unread else [offset])
    found.wanders = True
    found.handed_out.update([] if offset is None else [offset])


def _join(first: _Pointing, second: _Pointing) -> _Pointing:
    return {place: first[place] if first.get(place, "") == second.get(place, "") else None for place in first | second}


def may_show_bits(escapes: Escapes, in_file: Mapping[str, Routine], machine: AssemblyMachine) -> bool:
    """Whether the alignment of the memory may matter, in the function itself or in one that is passed its address."""
    waiting, seen = [escapes], set[tuple[str, str]]()
    for each in waiting:
        if each.shows_bits or any(callee not in in_file for callee, _ in each.passed):
            return True
        waiting += [find_escapes(in_file[callee], machine, register) for callee, register in sorted(each.passed - seen)]
        seen |= each.passed
    return False


def drop_pointers_to_saves(routine: Routine, machine: AssemblyMachine) -> None:
    """An address that only serves to save or restore a register belongs to the frame."""
    anchors = machine.stack_pointer, machine.frame_pointer
    if not any(step.saves and step.pointers.keys() - set(anchors) for step in routine.steps()):
        return
    idle: set[Step] = set()

    def step_back(step: Step, used: dict[str, bool]) -> None:
        idle.discard(step)
        written = [place for place, _ in step.writes()]
        if step.makes_pointer and written and written[0] not in (*anchors, *used):
            idle.add(step)
        for place in (*written, *(machine.lost_in_calls if step.kind == "call" else ())):
            used.pop(place, None)
        if step not in idle and not step.saves:
            used.update((place, True) for place, _ in step.reads() if place not in step.optional)

    backward(routine, step_back, or_)
    for step in idle:
        step.kind, step.address, step.pointers = "frame", None, {}
        for mention in step.mentions:
            mention.offset = None
