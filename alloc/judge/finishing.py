"""Price what the writer of assembly must add to one of our allocations, such as a borrowed register."""

from attrs import evolve

from alloc.judge.allocation import Allocation, CheckedCode
from alloc.model.errors import AllocatorError
from alloc.targets.assembly.borrowing import addressing_of, with_borrowed_registers
from alloc.targets.assembly.layout import NoRoom
from alloc.targets.rewritten import Rewritten
from dataflow.formats.assembly.machine import AssemblyMachine


def as_it_is_written(allocation: Allocation) -> Allocation:
    """The bound still holds, as it is one for allocations that need nothing more."""
    task, machine = allocation.task, allocation.machine
    if not (task.can_split and isinstance(machine, AssemblyMachine) and (function := allocation.function)):
        return allocation
    try:
        finished = with_borrowed_registers(function, machine)
        addressing = addressing_of(finished, machine)
    except NoRoom:  # it cannot be written at all, and the writer says so
        return allocation
    if finished is function and not addressing:
        return allocation
    from alloc.check.rewritten import check_rewritten  # few functions need these
    from alloc.judge.pricing import bill

    slots = frozenset(name for name in finished.variables if not machine.register(name))
    given = Rewritten(finished, slots, addressing=addressing)
    reading = check_rewritten(task.function, given, machine, task.inputs)
    if reading.faults:
        message = f"a fault in Meetpoint: the checker rejects {allocation.method} on {task.name}: {reading.faults[0]}"
        raise AllocatorError(message, task.file)
    return evolve(allocation, written=CheckedCode(given, reading, bill(reading, task.cost, task.inputs)))
