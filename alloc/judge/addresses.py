"""In ILOC, a store to a slot needs one more register, for the address. Any method can be made to leave one."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

from attrs import evolve

from alloc.judge.allocation import Allocation
from alloc.model.errors import TooFewRegistersError
from alloc.oracle.clock import Deadline, OutOfTime
from alloc.oracle.split.addressed import block_optimum, is_one_block
from alloc.splitting.values.values import Values
from alloc.task import Task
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


def with_address_register(task: Task, run: Callable[[Task], Allocation], deadline: Deadline) -> Allocation:
    """Try with every register, and then with one set aside, as the labs do. For one block, the oracle does better.

    The first try's bound holds for all, since the rule only takes allocations away.
    """
    first, registers = run(task), task.registers
    if leaves_address_registers(first, registers):
        return first
    if task.machine:
        raise UnsupportedError("ILOC is allocated with -k, and not for a machine", task.file)
    found = [*_with_fewer(task, run)]
    bound, proof = first.bound, first.proof
    is_open = first.splits and bound is not None and not any(each.exact_cost == bound for each in found)
    if is_open and (best := _for_one_block(first, deadline)):
        found.insert(0, best)
        if (best.bound or 0) > (bound or 0):
            bound, proof = best.bound, best.proof
    if not found:
        message = f"{first.name} does not fit in {registers} registers, since a spill needs one for its address"
        raise TooFewRegistersError(message, task.file)
    cheapest = min(found, key=lambda each: each.exact_cost)
    return evolve(cheapest, task=task, registers=registers, bound=bound, proof=proof, moves_optimal=None)


def _with_fewer(task: Task, run: Callable[[Task], Allocation]) -> Iterator[Allocation]:
    with suppress(TooFewRegistersError):
        tries = (run(evolve(task, registers=fewer)) for fewer in range(task.registers - 1, 0, -1))
        yield from islice((each for each in tries if leaves_address_registers(each, task.registers)), 1)


def _for_one_block(first: Allocation, deadline: Deadline) -> Allocation | None:
    task = first.task
    values = Values(task.code, task.live)
    with suppress(OutOfTime):
        if is_one_block(values) and (best := block_optimum(values, task.weights, deadline)):
            return Allocation(task, first.method, best.solution, best.bound, best.proof)
    return None
