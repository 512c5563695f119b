"""Confirm a certificate, with no solver.

It holds prices, and not the model. That is built again from the program, so nothing in the file is trusted.
"""

from typing import Any, NamedTuple

from alloc.model.cost import CostModel, Profile
from alloc.model.evidence import Prices, Split
from alloc.model.machine_spec import builtin_machines, load_machine
from alloc.oracle.certificate import CLASS_LISTS, FORMAT, VERSION, Claim, machine_record, program_of, weights_record
from alloc.oracle.split.program import Program
from alloc.task import Subject, Task, target_of
from dataflow import ir, limits
from dataflow.errors import InputError
from dataflow.ir.machine import Machine, Register, RegisterClass
from dataflow.text import PathLike, count, file_name, first_repeat, parse_json, read_text

_SHAPE: dict[str, Any] = {
    "name": str,
    "machine": {
        "name": str,
        "classes": [{"name": str, **{key: [str] for key in CLASS_LISTS}}],
        "subclasses": [{"name": str, "registers": [str]}],
        "aliases": [{"name": str, "register": str}],
        "reserved": [str],
    },
    "cost_model": str,
    "arguments": [str],
    "input": [str],
    "weights": {"blocks": [int], "edges": [[int]]},
    "all_limits": bool,
    "model": str,
    "lower_bound": int,
    "proof": [{"split": [int], "denominator": int, "prices": [[int]]}],
}


class Rechecked(NamedTuple):
    name: str
    lower_bound: int
    cost_model: str
    machine: str  # in words
    refusal: str | None = None


def _machine_of(record: dict[str, Any]) -> Machine:
    classes = tuple(RegisterClass(**each | {"types": tuple(each["types"])}) for each in record["classes"])
    subclasses = {each["name"]: tuple(map(Register, each["registers"])) for each in record["subclasses"]}
    aliases = {each["name"]: each["register"] for each in record["aliases"]}
    return Machine(record["name"], classes, subclasses, aliases, frozenset(record["reserved"]))


def read_claims(path: PathLike) -> list[Claim]:
    file = file_name(path)
    data = parse_json(read_text(path), file)
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise InputError("this is no certificate; `alloc run --method exact-split --certificate` writes them", file)
    if data.get("version") != VERSION:
        raise InputError(
            f"this certificate is of version {data.get('version')!r}, and only {VERSION} can be read", file
        )
    _check_shape(data.get("functions"), [_SHAPE], "functions", file)
    if not data["functions"]:
        raise InputError("this certificate is for no function", file)
    for claim in data["functions"]:
        if any(len(pair) != 2 for part in claim["proof"] for pair in (part["split"] or (0, 0), *part["prices"])):
            raise InputError(f"in the proof for {claim['name']}, each price and each split must be two numbers", file)
        machine = _machine_of(claim["machine"])
        limits.enforce(len(machine.registers), limits.REGISTERS, "registers", file)
        named = [r for each in machine.classes for r in (*each.arguments, *each.results)]
        named += [register for some in machine.subclasses.values() for register in some]
        is_whole = machine.classes and all(each.registers for each in machine.classes)
        if not is_whole or first_repeat(machine.registers) or not set(named) <= set(machine.registers):
            raise InputError(f"the machine of {claim['name']} lists a register twice, or not at all", file)
    return list(data["functions"])


def _check_shape(found: object, shape: Any, where: str, file: str) -> None:
    if isinstance(shape, dict):
        if not isinstance(found, dict) or found.keys() != shape.keys():
            raise InputError(f"{where} must be an object with the keys {', '.join(shape)}", file)
        for key, inner in shape.items():
            _check_shape(found[key], inner, f"{where}.{key}", file)
    elif isinstance(shape, list):
        if not isinstance(found, list):
            raise InputError(f"{where} must be a list", file)
        for number, item in enumerate(found):
            _check_shape(item, shape[0], f"{where}[{number}]", file)
    elif type(found) is not shape:
        kind = {str: "a string", int: "a whole number", bool: "true or false"}[shape]
        raise InputError(f"{where} must be {kind}", file)


def machine_named_in(claims: list[Claim]) -> Machine | None:
    """To read the program with."""
    machine = _machine_of(claims[0]["machine"])
    return load_machine(machine.name) if machine.name in builtin_machines() else None if machine.is_uniform else machine


def recheck(claim: Claim, subject: Subject, program: ir.Program | None, expected: Machine | None = None) -> Rechecked:
    machine = _machine_of(claim["machine"])
    registers = len(machine.registers)
    known = _known_machine(machine, subject, expected)
    result = Rechecked(claim["name"], claim["lower_bound"], claim["cost_model"], _in_words(known, machine))
    if known and machine_record(known) | ({"name": machine.name} if expected else {}) != claim["machine"]:
        return result._replace(refusal=f"its machine is not {known.name}")
    model: CostModel = claim["cost_model"]
    if model == "profile" and program:
        model = Profile.of(program, claim["arguments"], claim["input"])
    task = Task(subject, registers, machine, model)
    task.require_splitting()
    if weights_record(task.weights) != claim["weights"]:
        return result._replace(
            refusal=f"its weights are not those of this function under the cost {claim['cost_model']}"
        )
    return result._replace(refusal=_fault_of_proof(claim, program_of(task, claim["all_limits"])))


def _known_machine(machine: Machine, subject: Subject, expected: Machine | None) -> Machine | None:
    """What the certificate's machine must be, if the user or its name says."""
    if expected or machine.name in builtin_machines():
        return target_of(subject, None, expected or machine.name)[1]
    return Task(subject, len(machine.registers)).code.machine if machine.name.startswith("K = ") else None


def _fault_of_proof(claim: Claim, program: Program) -> str | None:
    if program.digest() != claim["model"]:
        return "it was made for another function, or another machine"
    proof = [
        Split(*part["split"]) if part["split"] else Prices(dict(part["prices"]), part["denominator"])
        for part in claim["proof"]
    ]
    if (bound := program.proved_by(proof)) is None:
        return "its proof leaves out a case, has a negative price, or names what the model lacks"
    return None if bound == claim["lower_bound"] else f"its prices prove {bound}, not {claim['lower_bound']}"


def _in_words(known: Machine | None, machine: Machine) -> str:
    """A machine goes by its name only if it was checked against one of ours, or against the user's own choice."""
    if known:
        return count(len(known.registers), "register") if known.is_uniform else known.name
    sizes = (
        f"{each.name}: {len(each.caller_saved)} caller-saved, {len(each.callee_saved) + len(each.preserved)} kept"
        for each in machine.classes
    )
    return f"the machine that the certificate describes ({'; '.join(sizes)})"
