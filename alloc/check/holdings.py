"""Which of the original's variables each register and slot is known to hold."""

from collections.abc import Container, Iterable, Mapping
from typing import TypeAlias

from alloc.check.alignment import Copies, Reads, Step, Value
from dataflow.ir import Const

Facts: TypeAlias = frozenset[tuple[Value, Value]]  # (place, variable)
_Index: TypeAlias = dict[Value, set[Value]]


def _touches_memory(step: Step, *operations: str) -> bool:
    return any(e.op in operations for e in step.original.operations())


class Holdings:
    """One relation, indexed both ways. A copy in the rewritten code changes a place's row, and a copy in
    the original a variable's column. The two commute, so neither needs a twin."""

    def __init__(self, facts: Iterable[tuple[Value, Value]], homes: Mapping[str, str]) -> None:
        self.homes = homes
        self.held: _Index = {}
        self.places: _Index = {}
        for place, variable in facts:
            self.held.setdefault(place, set()).add(variable)
            self.places.setdefault(variable, set()).add(place)

    def facts(self, keep: Container[Value]) -> Facts:
        return frozenset(
            (p, v) for v, places in self.places.items() if v in keep or isinstance(v, Const) for p in places
        )

    def unmet(self, step: Step) -> Reads:
        """The reads that do not get what the original read."""
        wrong = ([(v, p) for v, p in reads if v not in self.held.get(p, ())] for reads in readings(step, self.homes))
        return min(wrong, key=len)

    def apply(self, action: Copies | Step) -> None:
        if isinstance(action, Copies):
            rows, columns = (self.held, self.places) if action.of_places else (self.places, self.held)
            copied = [(dest, rows.get(s, set()) | ({s} if isinstance(s, Const) else set())) for dest, s in action.pairs]
            for dest, entries in copied:
                _replace(rows, columns, dest, entries)
            return
        for variable, place in writes(action, self.homes):
            _replace(self.places, self.held, variable, set())
            _replace(self.held, self.places, place, {variable})


def readings(step: Step, homes: Mapping[str, str]) -> list[Reads]:
    """What the step reads, for each order of its operands. A pointer may reach any variable whose address is taken."""
    if homes and _touches_memory(step, "load", "store", "call"):
        return [[*reads, *homes.items()] for reads in step.readings]
    return step.readings


def writes(step: Step, homes: Mapping[str, str]) -> list[tuple[str, str]]:
    """Each variable that the step may write, with its place, in order."""
    found = list(homes.items()) if homes and _touches_memory(step, "store", "call") else []
    if step.original.dest is not None and step.rewritten.dest is not None:
        found.append((step.original.dest, step.rewritten.dest))
    return found


def _replace(rows: _Index, columns: _Index, key: Value, entries: set[Value]) -> None:
    for entry in rows.get(key, ()):
        columns[entry].discard(key)
    rows[key] = entries
    for entry in entries:
        columns.setdefault(entry, set()).add(key)
