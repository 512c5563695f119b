"""Results as plain data: what the commands print as JSON, and what a batch run stores."""

from typing import Any, TypeAlias

from attrs import asdict

from alloc.audit.compare import Comparison, Outcome
from alloc.audit.reasons import Reason
from alloc.audit.verify import Verdict, proved_gap
from alloc.machine.machine import Cost, plain
from alloc.model.allocation import Allocation
from alloc.oracle.whole.minimum import Minimum

Record: TypeAlias = dict[str, Any]


def allocation_record(allocation: Allocation) -> Record:
    record = {
        "name": allocation.name,
        "method": allocation.method,
        "registers": allocation.registers,
        "cost_model": allocation.problem.cost_model,
        "cost": allocation.cost,
        "spilled": list(allocation.spilled),
        "assignment": allocation.assignment,
        "moves": list(map(list, allocation.moves)),
        "notes": list(allocation.problem.notes),
    }
    record |= allocation.counts or {}
    if allocation.proof:
        record["proof"] = allocation.proof
    if allocation.bound is not None:
        record |= {"optimal": allocation.optimal, "lower_bound": allocation.lower_bound}
    if allocation.moves_optimal is not None:
        record["moves_optimal"] = allocation.moves_optimal
    return record


def reason_record(reason: Reason | None) -> Record:
    return {"reason": asdict(reason) if reason else None}


def minimum_record(found: Minimum) -> Record:
    return {
        "name": found.allocation.name,
        "registers": found.registers,
        "optimal": found.optimal,
        "lower_bound": found.lower_bound,
        "assignment": found.assignment,
        "notes": list(found.allocation.problem.notes),
    }


def _gap_record(gaps: tuple[Cost, Cost] | None) -> Record:
    """`gap` is null unless the optimum is proved."""
    return {
        "gap": proved_gap(gaps),
        "gap_range": gaps and list(map(plain, gaps)),
    }


def verdict_record(verdict: Verdict) -> Record:
    return {
        "name": verdict.name,
        "registers": verdict.registers,
        "valid": verdict.valid,
        "errors": verdict.errors,
        "faults": [asdict(fault) for fault in verdict.faults],
        "cost": verdict.cost,
        "optimum": allocation_record(verdict.optimum) if verdict.optimum else None,
        **_gap_record(verdict.gap_range),
        "notes": list(verdict.notes),
    }


def outcome_record(outcome: Outcome) -> Record:
    record = (
        allocation_record(outcome.allocation)
        if outcome.allocation
        else {"cost": None, "spilled": None, "assignment": dict(outcome.rejected)}
    )
    return record | {"valid": outcome.valid, "errors": outcome.errors, "seconds": round(outcome.seconds, 6)}


def comparison_record(comparison: Comparison) -> Record:
    problem = comparison.problem
    methods = {
        name: outcome_record(outcome) | _gap_record(comparison.gap_range(name))
        for name, outcome in comparison.outcomes.items()
    }
    return {
        "file": problem.file,
        "name": problem.name,
        "registers": comparison.registers,
        "methods": methods,
        "notes": list(problem.notes),
    }


def failure_record(file: str, name: str | None, error: object, bad_input: bool) -> Record:
    """In place of a comparison: a function, or a whole file, that has none."""
    return {"file": file, "name": name, "methods": {}, "error": str(error), "bad_input": bad_input}
