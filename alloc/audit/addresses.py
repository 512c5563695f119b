"""In ILOC, a store to a slot needs one more register, for the address. Any method can be made to leave one."""

from collections.abc import Callable

from attrs import evolve

from alloc.machine.machine import TooFewRegistersError
from alloc.model.allocation import Allocation
from dataflow.errors import UnsupportedError
from dataflow.formats.liveness import with_live_after


def leaves_address_registers(allocation: Allocation, registers: int) -> bool:
    """Whether a register is dead at each store; two, where the value comes from a slot as well."""
    function, machine = allocation.function, allocation.machine
    for _, code in with_live_after(function) if function else ():
        for instruction, live in code:
            if instruction.copied is not None and not machine.register(instruction.results[0]):
                taken = sum(machine.register(name) is not None for name in live | {instruction.copied})
                if taken + (1 if machine.register(instruction.copied) else 2) > registers:
                    return False
    return True


def with_address_register(registers: int, run: Callable[[int], Allocation]) -> Allocation:
    """Try with every register, and then with one set aside, as the labs do.

    The first try's bound holds for both, since the rule only takes allocations away.
    """
    first = run(registers)
    if leaves_address_registers(first, registers):
        return first
    if first.problem.machine:
        raise UnsupportedError("ILOC is allocated with -k, and not for a machine", first.problem.file)
    for fewer in range(registers - 1, 0, -1):
        try:
            allocation = run(fewer)
        except TooFewRegistersError:
            break
        if leaves_address_registers(allocation, registers):
            return evolve(allocation, registers=registers, bound=first.bound, proof=first.proof, moves_optimal=None)
    message = f"{first.name} does not fit in {registers} registers, since a spill needs one for its address"
    raise TooFewRegistersError(message, first.problem.file)
