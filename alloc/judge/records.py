"""Results as plain data.

A comparison has one record, whichever command made it. That is what workers send back, what a journal stores, and
what the tables and the report page are made from. The JSON that each command documents is a view of it.
"""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from attrs import asdict

from alloc.check.fault import CANNOT_CHECK, INVALID, VALID
from alloc.judge.allocate import ALLOCATORS, SPLIT, WHOLE
from alloc.judge.allocation import Allocation, CheckedCode
from alloc.model.cost import KINDS
from alloc.model.units import plain
from alloc.oracle.whole.reasons import Reason

if TYPE_CHECKING:  # `alloc run` makes records too, and need not load the judging
    from alloc.judge.minimum import Minimum
    from alloc.judge.verdict import Comparison, Gaps, Verdict

Record: TypeAlias = dict[str, Any]


def cost_record(allocation: Allocation) -> Record:
    """The cost, and what is proved about it."""
    record: Record = {"cost_model": allocation.task.cost_model, "cost": allocation.cost}
    record["count"] = allocation.task.count
    if allocation.bound is not None:
        record |= {"optimal": allocation.optimal, "lower_bound": allocation.lower_bound}
        # A bound that is low because of what the code does not say gets no better with time.
        record["timed_out"] = not (allocation.optimal or allocation.remarks)
    return record


def allocation_record(allocation: Allocation) -> Record:
    names_variables = not isinstance(allocation.form, CheckedCode)
    record = {
        "name": allocation.name,
        "method": allocation.method,
        "registers": allocation.registers,
        **cost_record(allocation),
        "spilled": list(allocation.spilled) if allocation.names_its_spills else None,
        "assignment": allocation.assignment if names_variables else None,
        "moves": list(map(list, allocation.moves)) if names_variables else None,
        "notes": list(allocation.notes),
        **(allocation.counts or {}),
        "added": allocation.added,
        "added_by_kind": allocation.added_by_kind,
    }
    if allocation.proof:
        worth = allocation.evidence.worth
        record["proof"] = allocation.proof
        record["register_prices"] = [{"line": line, "price": plain(price)} for line, price in worth.items()]
    if allocation.moves_optimal is not None:
        record["moves_optimal"] = allocation.moves_optimal
    return record


def reason_record(reason: Reason | None) -> Record:
    return {"reason": asdict(reason) if reason else None}


def minimum_record(found: "Minimum") -> Record:
    return {
        "name": found.allocation.name,
        "registers": found.registers,
        "optimal": found.optimal,
        "lower_bound": found.lower_bound,
        "assignment": found.assignment,
        "notes": list(found.allocation.task.notes),
    }


def record_of(comparison: "Comparison") -> Record:
    task, best = comparison.task, comparison.split_optimum
    return {
        "file": task.file,
        "name": task.name,
        "registers": task.registers,
        "machine": task.machine.name if task.machine else None,
        "instructions": task.length,
        "count": task.count,
        "methods": {name: _verdict_record(verdict) for name, verdict in comparison.outcomes.items()},
        "entrants": comparison.entrants,
        "split_optimum": _with_loops(best) if best else None,
        "against": comparison.against,
        "notes": list(comparison.notes),
    }


def failure_record(file: str, name: str | None, error: object, bad_input: bool) -> Record:
    """In place of a comparison: a function, or a whole file, that has none."""
    return {"file": file, "name": name, "methods": {}, "error": str(error), "bad_input": bad_input}


def _with_loops(allocation: Allocation) -> Record:
    loops = allocation.loops
    record: Record = allocation_record(allocation) | {"loops": list(map(asdict, loops))}
    if loops and allocation.task.machine:
        saving = record["added_by_kind"]["saved"]
        record |= {"spill_cost": allocation.cost - saving, "saved_cost": saving}
    return record


def _verdict_record(verdict: "Verdict") -> Record:
    def ends(gaps: "Gaps | None") -> list[int | float] | None:
        return None if gaps is None else list(map(plain, gaps))

    if verdict.priced:
        priced = _with_loops(verdict.priced)
        if verdict.method not in ALLOCATORS:
            priced["needless_moves"] = [move._asdict() for move in verdict.priced.needless_moves]
    else:
        assignment = dict(verdict.answer) if isinstance(verdict.answer, dict) else {}
        priced = {"cost": verdict.cost, "spilled": None, "assignment": assignment, "moves": None, "loops": []}
    return priced | {
        "valid": verdict.valid,
        "status": verdict.status,
        "errors": verdict.errors,
        "faults": list(map(asdict, verdict.faults)),
        "notes": list(verdict.remarks),
        "split_gap": verdict.split_gap,
        "split_gap_range": ends(verdict.split_gap_range),
        "gap": verdict.gap,
        "gap_range": ends(verdict.gap_range),
        "seconds": round(verdict.seconds, 6),
    }


def whole_optimum(record: Record) -> Record | None:
    """The answer of exact, if it was asked and has one with a bound."""
    found: Record | None = record["methods"].get(WHOLE)
    return found if found and "optimal" in found else None


def leading_oracle(record: Record) -> str:
    """The oracle that reports measure a loss by: exact-split, wherever it can be asked."""
    return SPLIT if record["split_optimum"] or record["against"] == SPLIT else WHOLE


def optimum_by(record: Record, oracle: str) -> Record | None:
    return record["split_optimum"] if oracle == SPLIT else whole_optimum(record)


def gaps_of(record: Record, method: str) -> Sequence[float] | None:
    """The least and the most that the allocator loses to the leading oracle."""
    key = "split_gap_range" if leading_oracle(record) == SPLIT else "gap_range"
    gaps: Sequence[float] | None = record["methods"][method][key]
    return gaps


def compare_view(record: Record) -> Record:
    """The JSON of `alloc compare` and `alloc hunt`. Its `notes` are all that the report says under the table."""
    if "error" in record:
        return record
    remarks = [f"{name}: {note}" for name, result in record["methods"].items() for note in result["notes"]]
    return record | {"notes": [*record["notes"], *remarks]}


def verify_view(record: Record) -> Record:
    """The JSON of `alloc verify`, where the keys of the one entrant stand beside those of the function."""
    if "error" in record:
        return record
    yours, whole = record["methods"][record["entrants"][0]], whole_optimum(record)
    of_verdict = ("valid", "status", "errors", "faults", "split_gap", "split_gap_range", "gap", "gap_range")
    return {
        **{key: value for key, value in record.items() if key not in ("methods", "entrants")},
        **{key: yours.get(key) for key in (*of_verdict, "cost", *KINDS, "added", "added_by_kind", "loops")},
        "needless_moves": yours.get("needless_moves", []),
        "optimum": whole and {key: value for key, value in whole.items() if key not in (*of_verdict, "seconds")},
        "notes": [*record["notes"], *yours["notes"]],
    }


def audit_view(record: Record) -> Record:
    """The JSON of `alloc audit`. It leaves out the names of variables, which are the compiler's own."""

    def figures(result: Record) -> Record:
        left_out = ("name", "method", "registers", "spilled", "assignment", "moves", "gap", "gap_range", "seconds")
        return {key: value for key, value in result.items() if key not in left_out}

    return {
        **{key: record[key] for key in ("file", "name", "instructions", "notes", "left_out") if key in record},
        "split_optimum": figures(record["split_optimum"]),
        "allocators": {name: figures(result) for name, result in record["methods"].items()},
    }


def compare_totals(records: Sequence[Record]) -> dict[str, Record]:
    """By method. `cost` and `gap` cover the functions where it is valid and the answer of exact is proved.

    The keys that start with `split_` say the same of exact-split.
    """
    found: dict[str, Record] = {}
    sums = ("proved", "missed", "cost", "gap")
    for record in records:
        for method, result in record["methods"].items():
            keys = ("functions", "invalid", *sums, "seconds", *(f"split_{key}" for key in sums))
            total = found.setdefault(method, dict.fromkeys(keys, 0))
            total["functions"] += 1
            total["invalid"] += not result["valid"]
            total["seconds"] = round(total["seconds"] + result["seconds"], 6)
            for prefix in "", "split_":
                if result["valid"] and (gap := result[prefix + "gap"]) is not None:
                    for key, amount in zip(sums, (1, gap > 0, result["cost"], gap)):
                        total[prefix + key] += amount
    return found


def verify_totals(records: Sequence[Record]) -> Record:
    """`cost`, `best` and `gap` cover the functions that are valid and whose gap is proved."""
    judged = [(record, record["entrants"][0]) for record in records if "error" not in record]
    statuses = Counter(record["methods"][yours]["status"] for record, yours in judged)
    proved = [
        (record["methods"][yours]["cost"], gaps[0])
        for record, yours in judged
        if record["methods"][yours]["valid"] and (gaps := gaps_of(record, yours)) and gaps[0] == gaps[1]
    ]
    return {
        "functions": len(records),
        "valid": statuses[VALID],
        "invalid": statuses[INVALID],
        "unchecked": statuses[CANNOT_CHECK],
        "failed": len(records) - len(judged),
        "proved": len(proved),
        "missed": sum(gap > 0 for _, gap in proved),
        "cost": sum(cost for cost, _ in proved),
        "best": sum(cost - gap for cost, gap in proved),
        "gap": sum(gap for _, gap in proved),
    }
