"""Write Bril, as JSON or as text."""

import json
import math
import re
from collections.abc import Callable
from typing import Any

from dataflow.errors import UnsupportedError
from dataflow.formats.bril.from_tac import translate
from dataflow.formats.bril.guards import lower_guards
from dataflow.formats.bril.shadows import lower_phis
from dataflow.formats.bril.text import ESCAPES, PORTABLE_NAME
from dataflow.ir import UNDEF, Const, Function, Instruction, Operand, Program
from dataflow.ir.spelling import operand_text


def _functions(program: Program) -> list[Function]:
    program = program.replacing(map(lower_guards, program))
    functions = [lower_phis(f) for f in (program if program.language == "bril" else translate(program))]
    for instruction in (i for function in functions for i in function.instructions()):
        if not all(_fits(instruction.op, operand) for operand in instruction.args):
            raise UnsupportedError(
                f"Bril has no way to say `{instruction}`; write a .tac file", program.file, instruction.line
            )
    return functions


def _fits(op: str, operand: Operand) -> bool:
    if op != "const":
        return isinstance(operand, str)
    return isinstance(operand, Const) and not (isinstance(operand.value, float) and math.isnan(operand.value))


def _type_data(type: str) -> Any:
    return {"ptr": _type_data(type[4:-1])} if type.startswith("ptr<") else type


def _instruction_data(instruction: Instruction) -> dict[str, Any]:
    data: dict[str, Any] = {"op": instruction.op}
    if instruction.dest:
        data["dest"] = instruction.dest
    if instruction.type:
        data["type"] = _type_data(instruction.type)
    match instruction.args:
        case (Const() as constant,):
            return data | ({"op": "undef"} if constant == UNDEF else {"value": constant.value})
    lists = {"funcs": [instruction.callee] if instruction.callee else [], "args": instruction.args}
    return data | {key: list(names) for key, names in (lists | {"labels": instruction.targets}).items() if names}


def write_json(program: Program) -> str:
    functions = []
    for function in _functions(program):
        data: dict[str, Any] = {"name": function.name}
        if function.params:
            data["args"] = [{"name": n, "type": _type_data(t)} for n, t in zip(function.params, function.param_types)]
        if function.return_type:
            data["type"] = _type_data(function.return_type)
        data["instrs"] = [
            item for b in function.blocks for item in ({"label": b.name}, *map(_instruction_data, b.instructions))
        ]
        functions.append(data)
    text = json.dumps({"functions": functions}, indent=1)
    return re.sub(r'(?m)^( *"value": -?)Infinity', r"\g<1>1e999", text) + "\n"


def _literal_text(constant: Const) -> str:
    if not isinstance(constant.value, str):
        return operand_text(constant)
    escapes = {character: "\\" + letter for letter, character in ESCAPES.items()}
    return f"'{escapes.get(constant.value, constant.value)}'"


def statement_text(instruction: Instruction, named: Callable[[str], str] = str) -> str:
    """One instruction, with each name put through `named`."""
    match instruction.args:
        case (Const() as constant,) if instruction.op == "const":
            words = ["undef"] if constant == UNDEF else ["const", _literal_text(constant)]
        case args:
            words = [instruction.op, *(["@" + named(instruction.callee)] if instruction.callee else [])]
            words += [named(a) if isinstance(a, str) else operand_text(a) for a in args]
            words += ["." + named(target) for target in instruction.targets]
    typed = f": {instruction.type}" if instruction.type else ""
    return f"{named(instruction.dest) + typed + ' = ' if instruction.dest else ''}{' '.join(words)};"


def write_text(program: Program) -> str:
    def named(name: str) -> str:
        if not PORTABLE_NAME.fullmatch(name):
            raise UnsupportedError(f"Bril's text cannot hold the name {name!r}; write .json", program.file)
        return name

    lines = ["# ARGS: " + " ".join(program.arguments)] if program.arguments else []
    for function in _functions(program):
        params = ", ".join(f"{named(n)}: {type}" for n, type in zip(function.params, function.param_types))
        returns = f": {function.return_type}" if function.return_type else ""
        lines.append(f"@{named(function.name)}{f'({params})' if params else ''}{returns} {{")
        for block in function.blocks:
            lines += [f".{named(block.name)}:", *(f"  {statement_text(i, named)}" for i in block.instructions)]
        lines.append("}")
    return "\n".join(lines) + "\n"
