"""Variables that are registers, as `precolored: r1 r2 r3` declares in three-address code (Appel, section 11.3).

Such a variable arrives in its register, is in it at each instruction that names it, and leaves in it.
"""

import re
from collections.abc import Iterator
from itertools import count, islice

from attrs import evolve

from alloc.model.code import Code
from alloc.model.errors import TooFewRegistersError
from alloc.model.liveness import Liveness
from dataflow.bits import mask, without
from dataflow.errors import InputError
from dataflow.ir import Function
from dataflow.ir.machine import Machine, Register, is_slot
from dataflow.text import first_repeat, natural, unknown


def uniform_machine(function: Function, registers: int) -> Machine:
    """What `-k` means for the function: its precolored registers, and as many others as make up K."""
    names = sorted(function.precolored, key=natural)
    if len(names) > registers:
        message = f"{function.name} has {len(names)} precolored registers, so K must be {len(names)} or more"
        raise TooFewRegistersError(message, function.file, function.line)
    if slot := next(filter(is_slot, names), None):
        raise InputError(f"{slot} is precolored, but with -k that is the name of a slot; rename it", function.file)
    others = (f"r{number}" for number in count() if f"r{number}" not in names)
    return Machine.uniform(registers, [*names, *islice(others, registers - len(names))])


def fitted_machine(function: Function, machine: Machine) -> Machine:
    """A callee-saved register that is precolored and live out of every exit is one that the function saves itself.

    It then costs nothing to use, or it would be paid for twice.
    """
    exits = [block for block in function.blocks if not function.successors[block.name]]
    kept = {machine.register(name) for name in function.precolored if all(name in block.live_out for block in exits)}
    if kept.isdisjoint(machine.callee_saved):
        return machine
    classes = (
        evolve(
            each,
            callee_saved=[register for register in each.callee_saved if register not in kept],
            preserved=[*each.preserved, *(register for register in each.callee_saved if register in kept)],
        )
        for each in machine.classes
    )
    return evolve(machine, classes=tuple(classes))


def check_names(function: Function, machine: Machine) -> None:
    def refuse(message: str) -> InputError:
        return InputError(message, function.file, function.line)

    for name in function.precolored:
        if not machine.register(name):
            raise refuse(f"in `precolored:`, {unknown(f'register of {machine.name}', name, machine.registers)}")
        if name in function.addressed:
            raise refuse(f"{name} is precolored, so it cannot live in memory; copy it to another variable")
    if twice := first_repeat(str(machine.register(name)) for name in function.precolored):
        raise refuse(f"`precolored:` has two names for {twice}; use one")


def check_lives(code: Code, live: Liveness) -> None:
    """Refuse a precolored variable that is live where the calling convention needs its register."""
    owner = {register: variable for variable, register in code.precolored.items()}

    def refuse(register: Register, where: str, line: int) -> InputError:
        name = code.variables[owner[register]]
        mend = f"copy {name} to another variable, and back when it is needed"
        return InputError(f"{name} is precolored and is live {where}; {mend}", code.function.file, line)

    for variable in live.arriving:
        register = code.arrival(variable).fixed
        if register and owner.get(register, variable) != variable and owner[register] in live.arriving:
            name = code.variables[variable]
            message = f"the parameter {name} arrives in {register}, which is precolored and is an input too"
            raise InputError(f"{message}; use one of the two names", code.function.file, code.function.line)
    for sites, needed in zip(code.blocks, live.live_out):
        for site in reversed(sites):
            needed = without(needed, mask(result.variable for result in site.results))
            others = [operand for operand in (*site.uses, *site.results) if operand.fixed in owner]
            taken = {operand.fixed for operand in others if operand.fixed and owner[operand.fixed] != operand.variable}
            for register in sorted((site.clobbers | taken).intersection(owner)):
                if needed >> owner[register] & 1:
                    raise refuse(register, f"across `{site.instruction}`, which overwrites it", site.instruction.line)
            needed |= mask(use.variable for use in site.uses)


def lookalike_warnings(code: Code, live: Liveness, is_named: bool) -> Iterator[str]:
    """An input or an output that is named like a register may be meant as that register."""
    function = code.function
    if function.language != "tac":
        return
    ends = [*(code.variables[v] for v in live.arriving), *(name for b in function.blocks for name in b.live_out)]
    names = [
        name
        for name in dict.fromkeys(ends)
        if name not in function.precolored
        and (code.machine.register(name) if is_named else re.fullmatch(r"r\d+", name))
    ]
    if names:
        line = f"precolored: {' '.join(sorted([*function.precolored, *names], key=natural))}"
        yield (
            f"Warning: a variable with the name of a register is allocated like any other: {', '.join(names)}. "
            f"To make it that register, start the function with `{line}`."
        )
