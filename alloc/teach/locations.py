"""An allocation line by line: each instruction and each edit, what it costs, and where every value lives around it."""

from attrs import define

from alloc.model.code import ENTRY, Site
from alloc.model.cost import SAVE_AND_RESTORE, Weights, saved_registers
from alloc.model.locations import Held, Locations, as_pairs
from alloc.model.solution import Edge, Edit, Move, Placement, Solution, Swap
from dataflow.ir.machine import Slot


@define
class Line:
    """`kind` is entry, instruction, call, store, reload, move, swap, recompute or exit."""

    kind: str
    where: int | Edge  # a block, or an edge
    line: int
    what: Site | Edit | None = None
    accesses: int = 0  # of memory, each time that it runs
    weight: int = 1
    before: Held = frozenset()
    after: Held = frozenset()  # with a result that nothing reads

    @property
    def cost(self) -> int:
        return self.accesses * self.weight


def lines_of(solution: Solution, weights: Weights) -> list[Line]:
    """In the order of the text. An edge's edits follow its source."""
    code, locations = solution.code, Locations(solution)
    places: list[int | Edge] = [(ENTRY, 0)]
    for block, successors in enumerate(code.cfg.successors):
        places += [block, *((block, target) for target in dict.fromkeys(successors))]
    lines = [line for where in places for line in _lines_at(where, locations)]
    homes = {(slot, variable) for variable, slot in solution.homes.items()}
    for line in lines:
        line.weight, line.before, line.after = weights.at(line.where), line.before | homes, line.after | homes
    return lines


def _lines_at(where: int | Edge, locations: Locations) -> list[Line]:
    solution, needed = locations.solution, locations.needed_after(where)
    needs, steps = locations.at_end(where, needed), []
    for step in locations.backward(where, needs):
        steps.append((step, as_pairs(needs)))
    lines, before = [], as_pairs(needs)
    if where == (ENTRY, 0):
        lines.append(_entry_line(solution, before))
    numbers = _source_lines(solution, where)
    for (step, after), number in zip(reversed(steps), numbers):
        line = _site_line(step, solution) if isinstance(step, Site) else _edit_line(step, where, number)
        line.before, line.after, before = before, after | _written(step, solution, before, after), after
        lines.append(line)
    if isinstance(where, int) and solution.code.leaving[where]:
        lines.append(Line("exit", where, 0, before=before, after=as_pairs(needed)))
    return lines


def _source_lines(solution: Solution, where: int | Edge) -> list[int]:
    """For each step, the line of the instruction that it belongs to."""
    if isinstance(where, tuple):
        return [0 for _ in solution.on_edge.get(where, ())]
    return [
        site.instruction.line
        for site in solution.code.blocks[where]
        for _ in (*solution.before.get(site.number, ()), site, *solution.after.get(site.number, ()))
    ]


def _written(step: Site | Edit, solution: Solution, before: Held, after: Held) -> Held:
    """What the step puts in a place, even if nothing ever reads it there."""
    if isinstance(step, Site):
        placed = solution.placements.get(step.number, Placement((), ()))
        return frozenset((place, result.variable) for place, result in zip(placed.results, step.results))
    if isinstance(step, Move) and all(place != step.target for place, _ in after):
        names = [variable for place, variable in before if place == step.source] or [step.variable]
        return frozenset((step.target, variable) for variable in names)
    return frozenset()


def _entry_line(solution: Solution, needed: Held) -> Line:
    code = solution.code
    passed = {at for v, at in solution.arrivals.items() if code.variables[v] not in code.function.globals}
    accesses = sum(isinstance(place, Slot) for place in passed) + SAVE_AND_RESTORE * len(saved_registers(solution))
    arriving = {(place, variable) for variable, place in solution.arrivals.items()}
    return Line("entry", (ENTRY, 0), 0, None, accesses, after=needed | arriving)


def _site_line(site: Site, solution: Solution) -> Line:
    placed = solution.placements.get(site.number, Placement((), ()))
    accesses = sum(isinstance(place, Slot) for places in placed for place in set(places))
    calls = any(operation.op == "call" for operation in site.instruction.operations())
    return Line("call" if calls else "instruction", site.block, site.instruction.line, site, accesses)


def _edit_line(edit: Edit, where: int | Edge, line: int) -> Line:
    if not isinstance(edit, Move):
        return Line("swap" if isinstance(edit, Swap) else "recompute", where, line, edit)
    loads, stores = isinstance(edit.source, Slot), isinstance(edit.target, Slot)
    return Line("store" if stores else "reload" if loads else "move", where, line, edit, loads + stores)
