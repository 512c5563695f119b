"""A second stack of slots, where a garbage collector finds pointers. It grows upward, as in Essentials of Compilation.

addq $16, %r15          the frame takes two slots
movq %rdx, -16(%r15)    a spill to the first
subq $16, %r15          the frame gives them back
"""

from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.steps import Mention, Routine, Step, forward
from dataflow.text import fresh

_PREPARED = "the prelude has run"
_FAR_AWAY = 1 << 48  # added to the offset of a slot, so that it overlaps nothing on the machine's stack


def manages_root_stack(original: Routine, pointer: str) -> bool:
    """If the original moves the pointer or looks behind it, that is the program's own business."""
    for step in original.steps():
        if pointer in dict(step.writes()) or any(m.memory and m.memory.base == pointer for m in step.mentions):
            return True
    return False


def find_root_slots(routine: Routine, machine: AssemblyMachine, prelude: list[Step]) -> None:
    """Make slots of its cells, and check that it is balanced.

    A function with the prelude has no pointer until it loads one from the global that the prelude sets.
    """
    pointer = machine.compiler.root_stack
    tops: dict[Step, int | None] = {}  # before each step, from the pointer on entry

    def apply(step: Step, state: dict[str, int]) -> None:
        top = tops[step] = state.get(pointer)
        if step in prelude:
            state.clear()
            state[_PREPARED] = 0
        if not (bits := dict(step.writes()).get(pointer)):
            return
        amount, is_prepared = _amount(step, pointer), _PREPARED in state
        state.clear()
        if bits < machine.word:
            return
        if is_prepared and step.kind == "move" and (memory := step.source.memory):
            state.update({pointer: 0} if isinstance(memory.displacement, str) else {})
        elif top is not None and amount is not None:
            state[pointer] = top + amount

    forward(routine, {} if prelude else {pointer: 0}, apply, lambda first, second: first if first == second else {})
    name, names = machine.spelled(pointer), dict[int, str]()  # the slots, by their offsets from the pointer on entry
    for step, top in tops.items():
        if pointer in dict(step.writes()):
            step.kind = "frame"
            continue
        for mention in step.mentions:
            if mention.memory and mention.memory.base == pointer:
                _make_slot(routine, machine, step, mention, top, names)
        calls = step.kind == "call" and step not in prelude
        leaves = step.kind in ("return", "tail") and not prelude
        if top is None and (calls or leaves):
            routine.unclear(step, f"where {name} points at `{step.text}` is not known")
        elif top and (leaves or (calls and top < 0)):
            message = f"the root stack is not balanced at `{step.text}`: {name} has moved by {top} bytes"
            routine.wrong(step, message, f"the root stack is not balanced {'on leaving' if leaves else 'at a call'}")
    for call, top in tops.items():
        if call.kind == "call":
            call.spoils += tuple(slot for at, slot in names.items() if top is None or at + machine.word_bytes > top)


def _make_slot(
    routine: Routine, machine: AssemblyMachine, step: Step, mention: Mention, top: int | None, names: dict[int, str]
) -> None:
    assert mention.memory
    is_one_cell = mention.bytes <= machine.word_bytes and not mention.memory.index
    if top is None or not isinstance(mention.memory.displacement, int) or not is_one_cell:
        routine.unclear(step, f"which cell of the root stack `{step.text}` names is not known")
        return
    offset = top + mention.memory.displacement
    if offset not in names:
        if offset < 0 and mention.role.writes:
            message = f"`{step.text}` overwrites the caller's part of the root stack: the frame took only {top} bytes"
            routine.wrong(step, message, "a store overwrites the caller's part of the root stack")
        elif any(abs(offset - other) < machine.word_bytes for other in names):
            routine.unclear(step, f"`{step.text}` overlaps another cell of the root stack")
        names[offset] = fresh(mention.text, routine.slots)
        routine.slots[names[offset]] = _FAR_AWAY + offset
    mention.place, mention.memory = names[offset], None


def drop_clearing(routine: Routine) -> None:
    """The frame clears its cells for the collector. That is no spill, unless the zero is read."""
    for step in routine.steps():
        is_dead_zero = step.kind == "move" and step.source.number == 0 and not any(step.needed.values())
        if is_dead_zero and routine.slots.get(step.destination.place, 0) > _FAR_AWAY // 2:
            step.kind = "frame"


def _amount(step: Step, pointer: str) -> int | None:
    """What it adds to the pointer."""
    for mention in step.mentions:
        if (
            mention.role.word == "address"
            and (memory := mention.memory)
            and memory.base == pointer
            and not memory.index
        ):
            return memory.displacement if isinstance(memory.displacement, int) else None
    numbers = [mention.number for mention in step.mentions if mention.number is not None]
    if len(numbers) != 1 or pointer not in dict(step.reads()):
        return None
    return numbers[0] if "adds" in step.row.properties else -numbers[0] if "subtracts" in step.row.properties else None
