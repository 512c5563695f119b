"""Count the instructions that somebody's code runs to reach the slots that are too far for an offset.

li  t0, 4096         these two go with the frame, so no edit of the allocation stands for them
add t0, sp, t0
ld  a0, 8(t0)
"""

from collections.abc import Collection, Mapping

from alloc.model.lengths import number_length
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.steps import Run


def addressing_by_block(names: Mapping[Run, str], slots: Collection[str], machine: AssemblyMachine) -> dict[str, int]:
    counts = {name: _addressing(run, slots, machine) for run, name in names.items()}
    return {name: count for name, count in counts.items() if count}


def _addressing(run: Run, slots: Collection[str], machine: AssemblyMachine) -> int:
    count, wanted = 0, set[str]()
    for step in reversed(run.steps):
        is_near_top = step.pointers.get(machine.frame_pointer, -machine.largest_offset) >= -2 * machine.word_bytes
        anchors = {machine.stack_pointer, machine.frame_pointer if is_near_top else ""}
        results = wanted.intersection(place for place, _ in step.writes())
        wanted -= results
        if results and step.address is not None:
            count += 1
            wanted |= {place for place, _ in step.reads()} - anchors
        elif results and step.row.kind in ("move", "constant") and (number := step.mentions[-1].number) is not None:
            count += number_length(machine, number) if step.row.kind == "move" else 1
        if any(mention.place in slots for mention in step.mentions) and step.saves != (machine.return_address or None):
            wanted |= step.pointers.keys() - anchors - {m.place for m in step.mentions if m.role.reads}
    return count
