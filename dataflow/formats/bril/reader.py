"""Read Bril's JSON form: core, float, memory, char, bit casts and SSA."""

import json
import re
from typing import Any, NoReturn

from attrs import evolve

from dataflow import limits
from dataflow.errors import InputError
from dataflow.formats.blocks import block_names, check_phis, check_unique, missing_label
from dataflow.formats.bril.shadows import lift_shadows
from dataflow.ir import UNDEF, Block, Const, Function, Instruction, Operand, Program
from dataflow.ir.operations import ARITY, MAX, MIN
from dataflow.ir.traits import TYPED
from dataflow.text import hint, parse_json

_C_ONLY = {"neg", "bitnot", "mod", "shl", "shr", "bitand", "bitor", "xor", "ne"}
# For each operation: how many arguments and labels it takes (None: any), and whether it has a result.
SHAPES: dict[str, tuple[int | None, int | None, bool | None]] = {
    **{op: (arity, 0, True) for op, arity in ARITY.items() if op not in _C_ONLY},
    "const": (0, 0, True), "id": (1, 0, True), "load": (1, 0, True), "store": (2, 0, False),
    "free": (1, 0, False), "jmp": (0, 1, False), "br": (1, 2, False), "ret": (None, 0, False),
    "call": (None, 0, None), "print": (None, 0, False), "nop": (0, 0, False), "phi": (None, None, True),
    "set": (2, 0, False), "get": (0, 0, True), "undef": (0, 0, True),
}  # fmt: skip
_LITERALS = {"int": int, "bool": bool, "float": float, "char": str}


def read(text: str, file: str) -> Program:
    data = parse_json(text, file)
    try:
        return from_data(data, file)
    except InputError:
        # Results must not depend on how the JSON is laid out, but an error should name the file's own line.
        from_data(_with_own_lines(text), file)
        raise


def _with_own_lines(text: str) -> Any:
    """The data of valid JSON, with the line where each function, label and instruction opens as its `pos`."""
    opened, closed, line = [], [], 1
    for sign in re.findall(r'"(?:[^"\\]|\\.)*+"|[{}\n]', text):
        line += sign == "\n"
        if sign == "{":
            opened.append(line)
        elif sign == "}":
            closed.append(opened.pop())
    rows = iter(closed)

    def placed(item: dict[str, Any]) -> dict[str, Any]:
        position = {"row": next(rows)}
        return item if "ptr" in item else item | {"pos": position}

    return json.loads(text, object_hook=placed)


def from_data(data: Any, file: str) -> Program:
    if not isinstance(data, dict) or not isinstance(data.get("functions"), list):
        raise InputError('this is not a Bril program: it has no list of "functions"', file, 1)
    for extension in ("imports", "structs"):
        if data.get(extension):
            raise InputError(f"Bril's {extension[:-1]} extension is not supported", file, 1)
    if not data["functions"]:
        raise InputError("there is no code in it", file, 1)
    reader = _Reader(file)
    functions = tuple(reader.function(item) for item in data["functions"])
    check_unique([function.name for function in functions], "function", file, functions[-1].line)
    return Program(functions, "bril", prints_booleans=True, file=file)


class _Reader:
    """Where the JSON gives no positions, a "line" counts functions, labels and instructions."""

    def __init__(self, file: str) -> None:
        self.file, self.line = file, 0

    def fail(self, message: str) -> NoReturn:
        raise InputError(message, self.file, self.line)

    def enter(self, item: Any) -> None:
        position = item.get("pos") if isinstance(item, dict) else None
        row = position.get("row") if isinstance(position, dict) else None
        self.line = row if type(row) is int else self.line + 1
        if not isinstance(item, dict):
            self.fail("a function or an instruction must be a JSON object")

    def name(self, item: Any, key: str) -> str:
        value = item.get(key) if isinstance(item, dict) else None
        if not isinstance(value, str) or not value:
            self.fail(f'"{key}" must be a name')
        return value

    def items(self, item: dict[str, Any], key: str) -> list[Any]:
        found = item.get(key, [])
        if not isinstance(found, list):
            self.fail(f'"{key}" must be a list')
        return found

    def names(self, item: dict[str, Any], key: str) -> tuple[str, ...]:
        found = tuple(self.items(item, key))
        if not all(isinstance(name, str) and name for name in found):
            self.fail(f'"{key}" must be a list of names')
        return found

    def type(self, value: Any, depth: int = 0) -> str:
        limits.enforce(depth, limits.NESTING, "nested types", self.file, self.line)
        if isinstance(value, dict) and list(value) == ["ptr"]:
            return f"ptr<{self.type(value['ptr'], depth + 1)}>"
        if not isinstance(value, str) or value not in _LITERALS:
            shown = repr(value[:40]) if isinstance(value, str) else "here"
            self.fail(f"the type {shown} is not supported; the types are int, bool, float, char and ptr<T>")
        return value

    def function(self, item: Any) -> Function:
        self.enter(item)
        name, line = self.name(item, "name"), self.line
        if "instrs" not in item:
            self.fail(f'this is not a Bril program: function {name} has no "instrs"')
        params = tuple(self.name(param, "name") for param in self.items(item, "args"))
        param_types = tuple(self.type(param.get("type")) for param in self.items(item, "args"))
        check_unique(params, "parameter", self.file, line)
        returns = None if item.get("type") is None else self.type(item["type"])
        function = Function(name, self.blocks(item), params, param_types, returns, "bril", self.file, line, TYPED)
        function = lift_shadows(_with_every_operand(function))
        check_phis(function)
        return function

    def blocks(self, function: dict[str, Any]) -> tuple[Block, ...]:
        given: list[str | None] = []
        lines: list[int] = []
        code: list[list[Instruction]] = []
        labels: dict[str, int] = {}
        for item in self.items(function, "instrs"):
            self.enter(item)
            label = self.name(item, "label") if "label" in item else None
            if label and "op" in item:
                self.fail("an object is either a label or an instruction; make it two")
            if label in labels:
                self.fail(f"label {label!r} is already on line {labels[label]}")
            if label or not code or (code[-1] and code[-1][-1].ends_block):
                given.append(label)
                lines.append(self.line)
                code.append([])
            if label:
                labels[label] = self.line
            else:
                code[-1].append(self.instruction(item))
        for instruction in (i for block in code for i in block):
            if absent := next((target for target in instruction.targets if target not in labels), None):
                raise missing_label(absent, labels, self.file, instruction.line)
        names = block_names(given, lines, labels)
        blocks = tuple(Block(name, tuple(body), (), line) for name, body, line in zip(names, code, lines))
        return blocks or (Block("B1", line=self.line),)

    def instruction(self, item: dict[str, Any]) -> Instruction:
        op = self.name(item, "op")
        if op in ("speculate", "commit", "guard"):
            self.fail("Bril's speculation extension is not supported")
        if op not in SHAPES:
            self.fail(f"{op!r} is not an operation of Bril or of a supported extension{hint(op, SHAPES)}")
        args: tuple[Operand, ...] = self.names(item, "args")
        labels, callees = self.names(item, "labels"), self.names(item, "funcs")
        dest = self.name(item, "dest") if "dest" in item else None
        type = self.type(item["type"]) if dest and item.get("type") is not None else None
        arity, targets, has_result = SHAPES[op]
        for what, wanted, given in (
            ("arguments", min(len(args), 1) if op == "ret" else arity, len(args)),
            ("labels", len(args) if op == "phi" else targets, len(labels)),
            ("function names", int(op == "call"), len(callees)),
        ):
            if wanted not in (None, given):
                self.fail(f"{op} has the wrong number of {what}: {given}, where it takes {wanted}")
        if has_result not in (None, dest is not None):
            self.fail(f"{op} needs a destination" if has_result else f"{op} has no result to assign")
        if op in ("const", "undef"):
            op, args = "const", (UNDEF if op == "undef" else self.literal(item.get("value"), type),)
        return Instruction(op, dest, args, labels, "".join(callees), type, None, self.line)

    def literal(self, value: Any, declared: str | None) -> Const:
        if declared == "float" and type(value) is int and abs(value) < 1e308:
            value = float(value)
        allowed = [kind for name, kind in _LITERALS.items() if declared in (name, None)]
        if type(value) not in allowed or (isinstance(value, str) and len(value) != 1) or value != value:
            self.fail(f"the constant is not a valid {declared or 'value'}")
        if isinstance(value, int) and not MIN <= value <= MAX:
            self.fail("the constant does not fit in 64 bits")
        return Const(value)


def _with_every_operand(function: Function) -> Function:
    """The older `phi` leaves out the edges on which it has no value, or names what is never defined."""

    def complete(phi: Instruction, block: Block) -> Instruction:
        given = set(phi.targets)
        absent = tuple(p for p in function.predecessors[block.name] if p not in given)
        args = tuple(a if a in defined else UNDEF for a in phi.args)
        return evolve(phi, args=args + (UNDEF,) * len(absent), targets=phi.targets + absent)

    if not function.has_phis:
        return function
    defined = {*function.params, *(i.dest for i in function.instructions())}
    return function.holding(b.holding([*(complete(phi, b) for phi in b.phis), *b.body]) for b in function.blocks)
