"""What the report page shows of one function: an allocation beside the optimum, or the place where it is wrong.

The worker that judges a function makes its listings, and they travel in its record: between processes, and through
the file of `--resume`. A code base has thousands and the page opens few, so they are kept packed.

A listing has a `kind` and `rows`. A number among the rows stands for so many that are left out. Its
`file` is the one that the line numbers are of, if that is not the input.

    code         pairs of lines: the allocation, and the best
    clash        lines of an invalid allocation; `original` has those that it was made from
    assignment   a name, its spill cost, its place, its place in the best, and a mark
"""

import base64
import json
import zlib
from collections.abc import Mapping, Sequence

from alloc.check.assignment import in_cells, in_registers
from alloc.coloring.formats.assignments import Places
from alloc.coloring.formats.places import as_typed
from alloc.judge.allocate import ALLOCATORS, SPLIT
from alloc.judge.allocation import Allocation
from alloc.judge.journal import LISTINGS
from alloc.judge.records import Record
from alloc.judge.verdict import Comparison, Verdict
from alloc.model.units import plain
from alloc.render.code_base.differences import MAX_ROWS, Line, Row, folded, side_by_side
from alloc.render.code_base.lines import allocated_lines, plain_lines, typed_lines
from alloc.targets.machine_code import has_target
from alloc.task import Task
from dataflow.ir import Instruction


def listings_of(comparison: Comparison) -> Record:
    """What to add to the function's record."""
    verdicts = {name: comparison.outcomes[name] for name in comparison.entrants}
    return packed({name: listing(verdict) for name, verdict in verdicts.items() if not verdict.failure})


def packed(listings: Mapping[str, Record | None]) -> Record:
    return {LISTINGS: base64.b64encode(zlib.compress(json.dumps(listings).encode())).decode()}


def unpacked(record: Record) -> dict[str, Record | None]:
    return json.loads(zlib.decompress(base64.b64decode(record[LISTINGS]))) if LISTINGS in record else {}


def listing(verdict: Verdict) -> Record | None:
    task, allocation = verdict.task, verdict.allocation
    file = verdict.rewritten.file if verdict.rewritten else None
    places = verdict.answer if isinstance(verdict.answer, dict) else {}
    if verdict.faults:
        return _clash(verdict, places) | {"file": file}
    best = verdict.split_optimum or (None if verdict.against == SPLIT else verdict.optimum)
    if best is None:
        return None
    if allocation and allocation.function and best.function:
        registers, slots = _spellings(allocation, places)
        rows = side_by_side(allocated_lines(allocation, registers | slots), allocated_lines(best, registers))
        moves = () if verdict.method in ALLOCATORS else allocation.needless_moves
        needless = {(move.line, (move.source, move.target)) for move in moves}
        rows = [(_pointing_at(needless, yours), other) for yours, other in rows]
        return {"kind": "code", "rows": _cells(rows), "file": file}
    if best.splits:  # it has no one place for a name
        return None
    return _assignment(task, places or dict(allocation.assignment if allocation else {}), best, set())


def _spellings(allocation: Allocation, places: Places) -> tuple[dict[str, str], dict[str, str]]:
    """For an assignment: the user's names for our registers, and for those of our slots that have just one."""
    if not places or has_target(allocation.task.subject):  # machine code spells its own registers
        return {}, {}
    kept, cells = in_registers(places, allocation.task.machine), in_cells(places)
    registers: dict[str, str] = {}
    slots: dict[str, set[str]] = {}
    for name, ours in allocation.assignment.items():
        if name in kept:
            registers[ours] = as_typed(places[name] or ours)
        else:
            slots.setdefault(ours, set()).add(as_typed(cells.get(name, ours)))
    return registers, {ours: names.pop() for ours, names in slots.items() if len(names) == 1}


def _pointing_at(needless: set[tuple[int, tuple[str, str]]], line: Line | None) -> Line | None:
    return line._replace(mark="needless move") if line and (line.number, line.move) in needless else line


def _cells(rows: Sequence[Row]) -> list[object]:
    def cell(line: Line | None) -> Record | None:
        return line and {key: getattr(line, key) for key in ("text", "number", "depth", "role", "accesses", "mark")}

    return [row if isinstance(row, int) else list(map(cell, row)) for row in folded(rows)]


def _clash(verdict: Verdict, places: Places) -> Record:
    task, faults = verdict.task, verdict.faults
    names = {name for fault in faults for name in fault.names}
    if verdict.rewritten:
        is_as_typed = verdict.rewritten.source and has_target(verdict.rewritten)
        lines = (typed_lines if is_as_typed else plain_lines)(verdict.rewritten)
        original = plain_lines(task.source())
    elif task.has_code:
        lines, original = plain_lines(task.source(), lambda instruction: _places_in(instruction, places)), []
    else:
        return _assignment(task, places, None, names)
    at_fault = {fault.line for fault in faults if fault.line}
    path = next((fault.path for fault in faults if fault.path), ())
    on_path = {f"{block}:" for block in path}

    def mark(line: Line) -> str:
        if line.number in at_fault:
            return "fault"
        return "path" if line.role == "label" and line.text in on_path else ""

    found = {
        "kind": "clash",
        "rows": _cells([(line._replace(mark=mark(line)), None) for line in lines]),
        "original": _cells([(line, None) for line in original]),
    }
    return found if verdict.rewritten else found | {"places": _assignment(task, places, None, names)}


def _places_in(instruction: Instruction, places: Places) -> str:
    names = dict.fromkeys((*instruction.results, *instruction.uses))
    return ", ".join(f"{name} in {as_typed(places[name] or 'memory')}" for name in names if name in places)


def _assignment(task: Task, places: Places, best: Allocation | None, at_fault: set[str]) -> Record:
    """The names that are marked come first, and then the dearest."""
    graph = task.graph()
    costs = {graph.names[variable]: plain(weight) for variable, weight in graph.weights.items()}
    kept = in_registers(places, task.machine)
    best_places, best_spills = (best.assignment, set(best.spilled)) if best else ({}, set())

    def mark(name: str) -> str:
        if not best:
            return "fault" if name in at_fault else ""
        is_spilled = name in costs and name not in kept
        return "" if is_spilled == (name in best_spills) else "yours" if is_spilled else "best"

    def row(name: str) -> list[object]:
        place = as_typed(places[name] or "spilled") if name in places else "none"
        return [name, costs.get(name), place, best_places.get(name), mark(name)]

    names = sorted(dict.fromkeys([*places, *costs]), key=lambda name: (not mark(name), -costs.get(name, 0)))
    rows = list(map(row, names))
    left_out = [len(rows) - MAX_ROWS] if len(rows) > MAX_ROWS else []
    return {"kind": "assignment", "rows": [*rows[:MAX_ROWS], *left_out], "file": None}
