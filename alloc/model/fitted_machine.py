"""The machine of code that names its own, as one function has it."""

from collections.abc import Iterable
from functools import lru_cache

from attrs import evolve

from alloc.model.machine_spec import load_machine
from dataflow.errors import InputError
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.ir.machine import Machine, Register, RegisterClass
from dataflow.ir.traits import Target


@lru_cache(maxsize=64)
def machine_for(target: Target, given: Machine | None = None) -> Machine:
    """A `given` machine stands in for the one that the code names; it may reserve more registers, say."""
    machine = given or load_machine(target.machine)
    spelled = {machine.aliases.get(name, name): name for name in target.spellings}
    if not spelled.keys() >= set(machine.registers):
        raise InputError(f"this code is for {target.machine}, not for {machine.name}; leave out --machine")

    def respelled(registers: Iterable[str]) -> tuple[Register, ...]:
        return tuple(Register(spelled[name]) for name in registers if spelled[name] not in target.reserved)

    def adapted(old: RegisterClass) -> RegisterClass:
        scratch = respelled(old.caller_saved)
        return evolve(
            old,
            caller_saved=[register for register in scratch if register not in target.saved],
            callee_saved=[*respelled(old.callee_saved), *(r for r in scratch if r in target.saved)],
            arguments=respelled(old.arguments),
            results=respelled(old.results),
            preserved=respelled(old.preserved),
        )

    other_names = {**machine.aliases, **{name: name for name in spelled}}
    return Machine(
        machine.name,
        classes=tuple(map(adapted, machine.classes)),
        subclasses={name: respelled(registers) for name, registers in machine.subclasses.items()},
        aliases={name: spelled[first] for name, first in other_names.items() if spelled.get(first, name) != name},
        reserved=target.reserved | {spelled.get(name, name) for name in machine.reserved},
        description=machine.description,
    )


@lru_cache(maxsize=64)
def for_a_leaf(machine: AssemblyMachine) -> AssemblyMachine:
    """A function that makes no call saves its return address only to use that register, as if it were callee-saved."""
    register = machine.return_address
    if register not in machine.caller_saved:
        return machine

    def adapted(old: RegisterClass) -> RegisterClass:
        if register not in old.caller_saved:
            return old
        others = [each for each in old.caller_saved if each != register]
        return evolve(old, caller_saved=others, callee_saved=(*old.callee_saved, register))

    return evolve(machine, classes=tuple(map(adapted, machine.classes)))
