"""Check an assignment of names to registers, for a graph or for a function.

An assignment maps each name to a register, or to a slot or None if it is spilled.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TypeAlias

from alloc.check.fault import Fault, some_of
from alloc.check.liveness import LiveVariables
from alloc.coloring.graph import Graph
from alloc.model.convention import register_operands
from dataflow.ir import Function
from dataflow.ir.machine import Machine, is_slot
from dataflow.text import count, hint, natural, unknown

Assignment: TypeAlias = Mapping[str, str | None]


def in_registers(assignment: Assignment, machine: Machine | None = None) -> dict[str, str]:
    """On a machine, each register has its first name, even one that looks like a slot."""
    placed = {name: place for name, place in assignment.items() if place is not None}
    own = {name: register for name, place in placed.items() if machine and (register := _register(place, machine))}
    return {name: own.get(name, place) for name, place in placed.items() if name in own or not is_slot(place)}


def _register(place: str, machine: Machine) -> str | None:
    bare = place.lstrip("%$")
    return next(filter(None, map(machine.register, (place, bare, "%" + bare, place.upper()))), None)


def in_cells(assignment: Assignment) -> dict[str, str]:
    """Those with a certain place in memory, such as `[rbp-8]`. A name such as `s0` only means spilled."""
    return {name: at for name, at in assignment.items() if at and is_slot(at) and not re.fullmatch("s[0-9]+", at)}


def _strangers(where: Mapping[str, str], machine: Machine) -> Iterator[Fault]:
    for register in dict.fromkeys(where.values()):
        if register not in machine.class_of:
            yield Fault("registers", unknown(f"register of {machine.name}", register, machine.registers), (register,))


def _could_be_prose(name: str, assignment: Assignment) -> bool:
    """Whether its place is a mere word, which no other name was given."""
    place = assignment[name]
    return place is not None and place.isalpha() and list(assignment.values()).count(place) == 1


def _coverage(assignment: Assignment, required: Iterable[str], known: Collection[str]) -> Iterator[Fault]:
    missing = [name for name in required if name not in assignment]
    for name in missing:
        yield Fault("missing", f"{name} has no register and is not spilled", (name,))
    for number, name in enumerate(name for name in assignment if name not in known):
        mend = hint(name, missing) if number < 10 else ""
        if not mend and name == next(iter(assignment)) and _could_be_prose(name, assignment):
            mend = "; if that line is a title, start it with #"
        yield Fault("unknown", f"{name} is assigned, but the input has no such name{mend}", (name,))


def too_many(used: Collection[str], registers: int, spelling: str = "`spill` or null") -> Iterator[Fault]:
    """`spelling` is how to say "in memory": a name that stands out from `r0`, `r1`... was probably meant so."""
    if len(used) > registers:
        names = sorted(used, key=natural)
        message = f"it uses {count(len(names), 'register')} ({some_of(names, 40)}), and K is {registers}"
        if not all(re.fullmatch(r"[rR][0-9]+", name) for name in names):
            message += f"; for a place in memory, write {spelling}"
        yield Fault("registers", message, tuple(names))


def check_graph(graph: Graph, assignment: Assignment, registers: int, machine: Machine | None = None) -> list[Fault]:
    """A precolored node may be left out."""
    names = {node: graph.names[node] for node in graph.neighbors}
    required = [name for node, name in names.items() if node not in graph.precolored]
    precolored = {node: _first_name(register, machine) for node, register in graph.precolored.items()}
    given, cells = in_registers(assignment, machine), in_cells(assignment)
    where = {node: given[name] for node, name in names.items() if name in given}
    where |= {node: register for node, register in precolored.items() if names[node] not in assignment}
    faults = [
        *_coverage(assignment, required, set(names.values())),
        *_broken_precoloring(graph, precolored, where),
        *_not_allowed(graph, where, machine),
        *_conflicts(graph, where | {node: cells[name] for node, name in names.items() if name in cells}),
    ]
    if machine:
        return [*faults, *_strangers({names[n]: r for n, r in where.items() if n not in graph.reserved}, machine)]
    reserved = {precolored[node] for node in graph.reserved}
    return [*faults, *too_many(set(where.values()) - reserved, registers)]


def _first_name(register: str, machine: Machine | None) -> str:
    return (machine and _register(register, machine)) or register


def _broken_precoloring(graph: Graph, precolored: Mapping[int, str], where: Mapping[int, str]) -> Iterator[Fault]:
    names, reserved = graph.names, {precolored[node] for node in graph.reserved}
    for node, register in precolored.items():
        if where.get(node) != register:
            instead = f"in {where[node]}" if node in where else "spilled"
            yield Fault("precolored", f"{names[node]} is precolored {register}, but is {instead}", (names[node],))
    for node, register in where.items():
        if register in reserved and node not in precolored:
            yield Fault("precolored", f"{names[node]} is in {register}, which is reserved", (names[node],))


def _not_allowed(graph: Graph, where: Mapping[int, str], machine: Machine | None) -> Iterator[Fault]:
    """On a machine, a node that lists no registers takes those of the class for plain values."""
    usual = (machine.class_for(None) or machine.classes[0]).registers if machine else None
    for node, register in where.items():
        name, allowed = graph.names[node], graph.allowed.get(node, usual)
        if allowed is None or node in graph.precolored or (machine and register not in machine.class_of):
            continue
        if all(register != _first_name(each, machine) for each in allowed):
            choice = ", ".join(sorted(allowed, key=natural)) or "no register"
            yield Fault("machine", f"{name} is in {register}, but may take {choice}", (name,))


def _conflicts(graph: Graph, placed: Mapping[int, str]) -> Iterator[Fault]:
    for a, b in graph.edges():
        if a in placed and placed[a] == placed.get(b):
            names = graph.names[a], graph.names[b]
            yield Fault("conflict", f"{names[0]} and {names[1]} interfere, but share {placed[a]}", names)


def sharing(needed: LiveVariables, where: Mapping[str, str]) -> list[Fault]:
    """The pairs that share a place though one is written while the other is needed."""
    found: dict[frozenset[str], Fault] = {}
    for name, others, line in needed.definitions():
        if (place := where.get(name)) is not None:
            for other in sorted(other for other in others if where.get(other) == place):
                pair = frozenset((name, other))
                if pair not in found or line < found[pair].line:
                    cause = f"{name} is written here while {other} is live" if line else "both arrive at the entry"
                    message = f"{name} and {other} share {place}, but {cause}"
                    found[pair] = Fault("conflict", message, (name, other), line)
    return sorted(found.values(), key=lambda fault: fault.line)


def check_function(
    function: Function,
    assignment: Assignment,
    registers: int,
    also_known: Collection[str] = (),
    machine: Machine | None = None,
) -> list[Fault]:
    """What a machine demands beyond the names of its registers shows only in the spill code, and is not checked."""
    needed = LiveVariables(function)
    runs = function.holding(needed.cfg.blocks)
    faults = list(_coverage(assignment, runs.variables, {*function.variables, *also_known}))
    present = set(runs.variables)
    where = {name: register for name, register in in_registers(assignment, machine).items() if name in present}
    for name in runs.addressed:
        if name in where:
            message = f"{name} is in {where[name]}, but its address is taken, so it must be spilled"
            faults.append(Fault("machine", message, (name,)))
    faults += sharing(needed, in_cells(assignment) | where)
    if machine:
        return [*faults, *_strangers(where, machine)]
    spilled = present.intersection(assignment) - where.keys()
    reloads = sorted(_reloads(needed, where, spilled, registers), key=lambda fault: fault.line)
    return [*faults, *too_many(set(where.values()), registers), *reloads]


def _reloads(needed: LiveVariables, where: Mapping[str, str], spilled: set[str], registers: int) -> Iterator[Fault]:
    for node in range(len(needed.cfg)):
        for instruction, crossing in needed.backward(node):
            demands = []
            if loads := [name for name in register_operands(instruction) if name in spilled]:
                demands.append(("reload", loads, crossing.union(instruction.uses)))
            if instruction.dest is not None and instruction.dest in spilled:
                demands.append(("compute the spilled", [instruction.dest], crossing - {instruction.copied}))
            for purpose, names, live in demands:
                busy = {where[name]: name for name in sorted(live) if name in where}
                if len(busy) + len(names) > registers:
                    held = "".join(f"; {register} holds {busy[register]}" for register in sorted(busy, key=natural))
                    message = f"`{instruction}` has no free register to {purpose} {', '.join(names)}{held}"
                    yield Fault("reload", message, tuple(names), instruction.line)
