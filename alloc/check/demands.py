"""Whether a solution keeps to what the machine demands of each operand and edit, whatever the values are."""

from collections.abc import Iterator

from alloc.check.fault import Fault
from alloc.check.state import Scratch
from alloc.check.wording import Wording
from alloc.model.code import Operand, Site, is_constant
from alloc.model.solution import Edit, Move, Placement, Recompute, Solution
from dataflow.ir.machine import Location, Register, Slot
from dataflow.text import count, first_repeat


def gaps(solution: Solution) -> Iterator[Fault]:
    """What it lacks to be a solution at all."""
    code = solution.code
    for site in code.sites:
        placement, old = solution.placements.get(site.number), site.instruction
        if placement is None:
            if not (site.is_copy or site.is_constant or old.op == "nop"):
                yield Fault("missing", f"`{old}` has no placement", line=old.line)
        elif site.is_copy:
            yield Fault("machine", f"`{old}` is a copy, so it takes edits and no placement", line=old.line)
        elif (len(placement.uses), len(placement.results)) != (len(site.uses), len(site.results)):
            yield Fault("missing", f"`{old}` needs one place for each mention of a variable", line=old.line)
        if old.ends_block and solution.after.get(site.number):
            yield Fault("machine", f"nothing can run after `{old}`; edits belong on its edges", line=old.line)
    for block, operands in enumerate(code.leaving):
        if len(solution.leaving.get(block, ())) != len(operands):
            yield Fault("missing", f"what is live out of {code.cfg.names[block]} has no place")
    for name in code.function.params:
        if code.number[name] not in solution.arrivals:
            yield Fault("missing", f"the parameter {name} arrives nowhere", (name,))
    for edge in sorted(solution.on_edge.keys() - set(code.edges())):
        yield Fault("machine", f"it has edits on the edge {edge}, which does not exist")


def breaches(solution: Solution, wording: Wording, assembles: bool) -> Iterator[Fault]:
    """Code that `assembles` may have any register or slot where the original names a register."""
    code = solution.code
    if shared := first_repeat(solution.homes.values()):
        yield Fault("machine", f"two variables whose address is taken share {shared}", (shared,))
    if shared := first_repeat(solution.arrivals.values()):
        yield Fault("machine", f"two values arrive in {shared}", (shared,), code.function.line)
    for variable, place in solution.arrivals.items():
        if wanted := _wanted(code.arrival(variable), place, solution):
            message = f"{wording.variable(variable)} arrives in {wanted}, not in {place}"
            yield Fault("machine", message, (str(place),))
    for number, placement in solution.placements.items():
        site = code.sites[number]
        for place, complaint in _of_site(site, placement, solution, assembles):
            yield Fault("machine", f"{wording.quoted(site)} {complaint}", (str(place),), wording.line(site))
    for block, places in solution.leaving.items():
        for operand, place in zip(code.leaving[block], places):
            if operand.fixed and place != operand.fixed:
                name = code.variables[operand.variable]
                yield Fault("precolored", f"{name} is precolored, but leaves in {place}", (name,))
    between_classes = _classes_that_copies_join(solution)
    for edit in (edit for _, edits in solution.edits() for edit in edits):
        for place, complaint in _of_edit(edit, solution, between_classes):
            yield Fault("machine", f"{wording.quoted(edit)} {complaint}", (str(place),), wording.line(edit))


def needs_register(slot: str) -> str:
    return f"needs a register in place of the slot {slot}; loads and stores are plain copies"


def _wanted(operand: Operand, place: Location, solution: Solution) -> str:
    """What the operand asks for, if the place is not that."""
    if isinstance(place, Slot):
        if operand.may_be_slot and not operand.fixed:
            return ""
    elif isinstance(place, Scratch) or place in operand.registers:
        return ""
    if len(operand.registers) == 1:
        return operand.registers[0]
    its_class = solution.code.classes[operand.variable]
    if operand.registers == its_class.registers:
        return f"a register of the class {its_class.name}"
    return f"one of {', '.join(operand.registers)}"


def _of_site(site: Site, placement: Placement, solution: Solution, assembles: bool) -> Iterator[tuple[Location, str]]:
    uses, results = list(zip(site.uses, placement.uses)), list(zip(site.results, placement.results))
    for operand, place in () if assembles else uses + results:
        if wanted := _wanted(operand, place, solution):
            is_plain_slot = isinstance(place, Slot) and not operand.fixed
            yield place, needs_register(place) if is_plain_slot else f"needs {wanted} in place of {place}"
    for use, place in uses:
        if use.late and (place in site.clobbers or place in placement.results):
            yield place, f"overwrites {place} before it has read it"
    for result, place in results:
        tied = None if result.tied is None else uses[result.tied]
        if tied and tied[1] != place:
            yield place, f"overwrites its operand in {tied[1]}, so its result cannot be in {place}"
        sharing = (use for use, at in uses if at == place and not (tied and use.variable == tied[0].variable))
        if result.early and any(sharing):
            yield place, f"overwrites {place} before it has read it"
    if len(results) > 1 and (shared := first_repeat(placement.results)):
        yield Register(shared), f"puts two results in {shared}"
    if site.most_slots is not None and not assembles:
        untied = [place for result, place in results if result.tied is None]
        slots = [place for place in (*placement.uses, *untied) if isinstance(place, Slot)]
        if len(slots) > site.most_slots:
            yield slots[-1], f"may name at most {count(site.most_slots, 'slot')}"


def _classes_that_copies_join(solution: Solution) -> set[tuple[str, str]]:
    classes = solution.code.classes
    copies = (site for site in solution.code.sites if site.is_copy)
    return {(classes[site.uses[0].variable].name, classes[site.results[0].variable].name) for site in copies}


def _of_edit(edit: Edit, solution: Solution, between_classes: set[tuple[str, str]]) -> Iterator[tuple[Location, str]]:
    machine = solution.code.machine
    if isinstance(edit, Recompute):
        places: tuple[Location, ...] = (edit.target,)
        if not is_constant(edit.constant):
            yield edit.target, "is no constant"
    else:
        places = (edit.source, edit.target) if isinstance(edit, Move) else (edit.first, edit.second)
    slots = [place for place in places if isinstance(place, Slot)]
    registers = [place for place in places if not isinstance(place, Slot | Scratch)]
    if slots and not isinstance(edit, Move):
        yield slots[0], needs_register(slots[0])
    elif len(slots) == 2:
        yield slots[0], "copies from slot to slot; go through a register"
    elif strangers := [register for register in registers if register not in machine.class_of]:
        yield strangers[0], f"uses {strangers[0]}, which {machine.name} does not allocate"
    elif len(registers) == 2:
        source, target = (machine.class_of[register].name for register in registers)
        if source != target and (source, target) not in between_classes:
            yield registers[1], f"copies from the class {source} to the class {target}"
