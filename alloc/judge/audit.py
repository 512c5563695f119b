"""Set a compiler's allocations beside the optimum, and rank functions and submissions by what they lose.

llvm.py and final_assembly.py make the cases.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from alloc.judge.allocation import CheckedCode
from alloc.judge.compare import judge_answers
from alloc.judge.losses import losses
from alloc.judge.records import Record, record_of
from alloc.judge.verdict import Comparison
from alloc.oracle.clock import Deadline
from alloc.targets.rewritten import Rewritten
from alloc.targets.source_map import SourceMap
from alloc.task import Task
from dataflow.errors import UnsupportedError
from dataflow.ir import Function
from dataflow.ir.machine import Machine


class Case(NamedTuple):
    """One function, with each allocator's version of it."""

    file: str
    function: Function
    allocated: Mapping[str, Rewritten]
    source_maps: Mapping[str, SourceMap]  # of each allocator's version
    source_map: SourceMap  # of the function before allocation, whose lines the best allocation has
    machine: Machine | None = None  # MIR names its own
    left_out: int | None = None  # of final assembly: the accesses to the stack that are taken for the program's own


class Finding(NamedTuple):
    record: Record
    best: Function | None  # none where the best found is the final assembly itself


def audit_one(
    case: Case,
    cost: str | None,
    timeout: float | None,
    keep_best: bool = False,
    listings: Callable[[Comparison, Case], Record] | None = None,
    count: str = "accesses",
) -> Finding:
    task = Task.of(case.function, None, case.machine, cost, count)
    comparison = judge_answers(task, case.allocated, Deadline(timeout))
    for verdict in comparison.outcomes.values() if case.left_out is not None else ():
        if verdict.exact_cost is None:  # the program was made from this very code, so the compiler is not to blame
            message = f"the checker does not confirm the program that was recovered from it: {verdict.errors[0]}"
            raise UnsupportedError(message, case.file)
    best = comparison.split_optimum
    record: Record = record_of(comparison) | {"file": case.file} | (listings(comparison, case) if listings else {})
    if case.left_out is not None:
        record["left_out"] = case.left_out
    for name, verdict in comparison.outcomes.items():
        found = losses(verdict, case.source_maps[name], case.source_map)
        record["methods"][name]["losses"] = [loss._asdict() for loss in found]
    if case.function.file != case.file and case.source_map.lines:
        _number_as_source(record, case)
    is_ours = best and not (case.left_out is not None and isinstance(best.form, CheckedCode))
    return Finding(record, best.function if best and is_ours and keep_best else None)


def _number_as_source(record: Record, case: Case) -> None:
    """Code that we compiled is in no file of the user's, so loops and moves get the lines of the C file."""
    for loop in (loop for each in (record["split_optimum"], *record["methods"].values()) for loop in each["loops"]):
        loop["line"] = case.source_map.line_in(case.file, loop["line"], or_later=True)
    for name, result in record["methods"].items():
        for move in result.get("needless_moves", ()):
            move["line"] = case.source_maps[name].line_in(case.file, move["line"], or_later=True)


def ranked(records: Sequence[Record]) -> list[Record]:
    """By what the first allocator surely loses, and then the others. An allocation that is not valid comes first."""

    def rank(record: Record) -> list[tuple[bool, int]]:
        return [(each["valid"], -(each["split_gap_range"] or [0])[0]) for each in record["methods"].values()]

    return sorted(records, key=rank)


def totals(records: Sequence[Record]) -> Record:
    """Over the functions where every allocation has a gap, so that the sums compare."""
    counted = [r for r in records if all(each["split_gap_range"] for each in r["methods"].values())]

    def summed(results: list[Record], *more: str) -> Record:
        keys = ("cost", "spill_cost", "saved_cost", "added", *more)
        return {key: sum(each[key] for each in results) for key in keys}

    allocators = {}
    for name in records[0]["methods"] if records else ():
        results = [record["methods"][name] for record in counted]
        allocators[name] = summed(results) | {
            "above": sum(each["split_gap_range"][0] > 0 for each in results),
            "split_gap_range": [sum(each["split_gap_range"][end] for each in results) for end in (0, 1)],
        }
    best = summed([record["split_optimum"] for record in counted], "lower_bound", "optimal")
    return {"functions": len(counted), "proved": best.pop("optimal"), "split_optimum": best, "allocators": allocators}


def by_submission(records: Sequence[Record], refused: Sequence[Record], owners: Mapping[str, str]) -> list[Record]:
    """A row for each submission; `owners` says which one each file belongs to. The worst comes first.

    One with a fault comes before one with a function that was refused, since a sum that lacks a function flatters it.
    """
    judged: dict[str, list[Record]] = {owner: [] for owner in owners.values()}
    unjudged = dict.fromkeys(judged, 0)
    for record in records:
        judged[owners[record["file"]]].append(record)
    for failure in refused:
        unjudged[owners[failure["file"]]] += 1
    rows = [_submission(name, found, unjudged[name]) for name, found in judged.items()]
    return sorted(rows, key=lambda row: (not row["invalid"], not row["refused"], -(row["split_gap_range"] or [0])[0]))


def _submission(name: str, records: Sequence[Record], refused: int) -> Record:
    summed = totals(records)
    given = next(iter(summed["allocators"].values())) if summed["functions"] else {}
    best = summed["split_optimum"] if summed["functions"] else {}
    return {
        "submission": name,
        "functions": len(records),
        "invalid": sum(not each["valid"] for record in records for each in record["methods"].values()),
        "refused": refused,
        "cost": given.get("cost"),
        "best": best.get("cost"),
        "lower_bound": best.get("lower_bound"),
        "split_gap_range": given.get("split_gap_range"),
        "added": given.get("added"),
        "left_out": sum(record.get("left_out", 0) for record in records),
    }
