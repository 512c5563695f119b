"""Save the proof of a bound, for `recheck`. The format is in docs/oracle.md."""

import json
from collections.abc import Iterable
from typing import Any

from alloc.model.cost import INSTRUCTIONS, Profile, Weights, weighing
from alloc.model.evidence import Evidence, Prices, Split
from alloc.oracle.split.copies.search import first_program
from alloc.oracle.split.lp_file import lp_lines
from alloc.oracle.split.optimum import proving_program
from alloc.oracle.split.program import Program
from alloc.splitting.values.values import Values
from alloc.task import Task
from dataflow.ir.machine import Machine

FORMAT, VERSION = "meetpoint-certificate", 1  # a change to the rows of the model, or to their order, is a new version
CLASS_LISTS = ("caller_saved", "callee_saved", "preserved", "types", "arguments", "results")

Claim = dict[str, Any]


def certificate_text(claims: Iterable[Claim]) -> str:
    """A function on each line, since prices are many."""
    functions = ",\n".join(map(json.dumps, claims))
    return f'{{"format": "{FORMAT}", "version": {VERSION}, "functions": [\n{functions}\n]}}\n'


def lp_text(tasks: Iterable[Task]) -> str:
    return "".join(f"{line}\n" for line in lp_lines({task.name: _first_program(task) for task in tasks}))


def _first_program(task: Task) -> Program:
    if task.weights.count == INSTRUCTIONS:
        return first_program(Values(task.code, task.live), task.weights)
    return program_of(task, True)


def program_of(task: Task, all_limits: bool) -> Program:
    return proving_program(Values(task.code, task.live), task.weights, all_limits)


def claim_of(task: Task, evidence: Evidence) -> Claim:
    """Its bound is what prices prove, which is less than the oracle's if that rests on anything else."""
    program = program_of(task, evidence.all_limits)
    proof = evidence.proof if program.proved_by(evidence.proof) else [Prices({})]
    weights = weighing(task.cost)
    run = weights if isinstance(weights, Profile) else Profile({}, {})
    return {
        "name": task.name,
        "machine": machine_record(task.code.machine),
        "cost_model": task.cost_model,
        "arguments": list(map(str, run.arguments)),
        "input": list(map(str, run.input)),
        "weights": weights_record(task.weights),
        "all_limits": evidence.all_limits,
        "model": program.digest(),
        "lower_bound": program.proved_by(proof),
        "proof": list(map(_part_record, proof)),
    }


def _part_record(part: Prices | Split) -> dict[str, Any]:
    if isinstance(part, Split):
        return {"split": list(part), "denominator": 1, "prices": []}
    return {"split": [], "denominator": part.denominator, "prices": sorted(map(list, part.numerators.items()))}


def weights_record(weights: Weights) -> dict[str, Any]:
    blocks, edges = weights.blocks, weights.edges
    return {"blocks": list(blocks), "edges": [[*edge, weight] for edge, weight in sorted(edges.items())]}


def machine_record(machine: Machine) -> dict[str, Any]:
    return {
        "name": machine.name,
        "classes": [
            {"name": each.name, **{key: list(getattr(each, key)) for key in CLASS_LISTS}} for each in machine.classes
        ],
        "subclasses": [{"name": name, "registers": list(some)} for name, some in sorted(machine.subclasses.items())],
        "aliases": [{"name": name, "register": register} for name, register in sorted(machine.aliases.items())],
        "reserved": sorted(machine.reserved),
    }
