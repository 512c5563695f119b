"""Read the plain JSON form, before or after allocation. See docs/assembly.md."""

from collections.abc import Collection, Iterator
from typing import Any, NoReturn

from attrs import evolve

from dataflow.errors import InputError
from dataflow.ir import Block, Function, Instruction, Opcode, Program, Template, Traits
from dataflow.ir.constraints import Constraint, Signature
from dataflow.ir.machine import Machine
from dataflow.ir.template import literal
from dataflow.text import first_repeat, parse_json, unknown

KINDS = ("copy", "swap", "constant", "call", "jump", "phi")
PREFIX = "op "  # keeps the compiler's own names apart from those of the IR
_TRAITS = Traits(implicit_inputs=False, opaque=True, runnable=False)
_OPERAND_KEYS = {
    "uses": ("name", "class", "fixed", "slot", "late"),
    "defs": ("name", "class", "fixed", "slot", "tied", "early"),
}


def is_plain(data: Any) -> bool:
    """A saved table of facts has blocks too."""
    functions = data.get("functions") if isinstance(data, dict) else None
    blocks = [b for f in _listed(functions) if isinstance(f, dict) for b in _listed(f.get("blocks"))]
    return any(isinstance(block, dict) and "instructions" in block and "in" not in block for block in blocks)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _with_ties_copied(instruction: Instruction) -> Iterator[Instruction]:
    """In SSA form a def cannot have the name of the use that it overwrites, so that use is copied into it first."""
    for name, constraint in zip(instruction.results, instruction.signature.results if instruction.signature else ()):
        if constraint.tied is not None and name not in instruction.args:
            args = list(instruction.args)
            yield Instruction("id", name, (args[constraint.tied],), line=instruction.line)
            args[constraint.tied] = name
            instruction = evolve(instruction, args=tuple(args))
    yield instruction


def read(text: str, file: str, machine: Machine | None = None) -> Program:
    """`origin` gives the slots that each function declares."""
    reader = _Reader(file, machine)
    data = reader.table(parse_json(text, file), "the file", ("functions",))
    functions = [reader.function(each, f"functions[{n}]") for n, each in enumerate(reader.items(data, "functions", ""))]
    if twice := first_repeat(function.name for function in functions):
        reader.fail("functions", f"two are called {twice!r}")
    return Program(tuple(functions), "plain", file=file, origin=reader.slots)


class _Reader:
    def __init__(self, file: str, machine: Machine | None) -> None:
        self.file, self.machine = file, machine
        self.slots: dict[str, frozenset[str]] = {}

    def fail(self, where: str, message: str) -> NoReturn:
        raise InputError(f"{where}: {message}", self.file)

    def table(self, value: Any, where: str, keys: Collection[str]) -> dict[str, Any]:
        if not isinstance(value, dict):
            self.fail(where, "must be an object")
        for key in (key for key in value if key not in keys):
            self.fail(where, unknown("key", key, keys))
        return value

    def items(self, table: dict[str, Any], key: str, where: str) -> list[Any]:
        value = table.get(key)
        if not isinstance(value, list | None):
            self.fail(f"{where}.{key}".lstrip("."), "must be a list")
        return value or []

    def name(self, value: Any, where: str) -> str:
        if type(value) not in (str, int) or value == "":
            self.fail(where, "must be a name")
        return str(value)

    def names(self, table: dict[str, Any], key: str, where: str) -> list[str]:
        return [self.name(each, f"{where}.{key}") for each in self.items(table, key, where)]

    def register(self, name: str) -> str:
        return str((self.machine and self.machine.register(name)) or "")

    def place(self, name: str) -> str:
        return self.register(name) or name

    def function(self, value: Any, where: str) -> Function:
        table = self.table(value, where, ("name", "params", "slots", "blocks"))
        name = self.name(table.get("name"), f"{where}.name")
        if "slots" in table:
            self.slots[name] = frozenset(self.names(table, "slots", name))
        keys = ("name", "successors", "instructions")
        tables = [
            self.table(each, f"{name}.blocks[{n}]", keys) for n, each in enumerate(self.items(table, "blocks", name))
        ]
        labels = [self.name(each.get("name"), f"{name}.blocks[{n}].name") for n, each in enumerate(tables)]
        params = tuple(map(self.place, self.names(table, "params", name)))
        if not labels:
            self.fail(name, "it has no blocks")
        for what, names in ("block", labels), ("parameter", params):
            if twice := first_repeat(names):
                self.fail(name, f"the {what} {twice!r} is given twice")
        known = dict.fromkeys(labels)
        blocks = tuple(self.block(each, label, known, f"{name}.{label}") for label, each in zip(labels, tables))
        function = Function(name, blocks, params, language="plain", file=self.file, traits=_TRAITS)
        self.check_phis(function)
        return function

    def check_phis(self, function: Function) -> None:
        for block in function.blocks:
            where, predecessors = f"{function.name}.{block.name}", function.predecessors[block.name]
            phis = [instruction for instruction in block.instructions if instruction.op == "phi"]
            if phis and block is function.blocks[0]:
                self.fail(where, "the first block can have no phi; put a block before it")
            if any(instruction.op != "phi" for instruction in block.instructions[: len(phis)]):
                self.fail(where, "its phis must come before its other instructions")
            if twice := first_repeat(phi.results[0] for phi in phis):
                self.fail(where, f"two of its phis define {twice}")
            for phi in phis:
                if sorted(phi.targets) != sorted(set(predecessors)):
                    wanted = ", ".join(dict.fromkeys(predecessors)) or "none"
                    self.fail(where, f'"from" in the phi for {phi.dest} must name each predecessor once: {wanted}')

    def block(self, table: dict[str, Any], name: str, labels: Collection[str], where: str) -> Block:
        if "successors" not in table:
            self.fail(where, '"successors" is required; it is [] where the function ends')
        successors = tuple(self.names(table, "successors", where))
        for successor in (each for each in successors if each not in labels):
            self.fail(f"{where}.successors", unknown("block", successor, labels))
        read = [
            self.instruction(each, f"{where}[{n}]") for n, each in enumerate(self.items(table, "instructions", where))
        ]
        code = [each for instruction in read if instruction for each in _with_ties_copied(instruction)]
        last = code[-1] if code and code[-1].op.startswith(PREFIX) and not code[-1].results else None
        if len(successors) == 1:
            code.append(Instruction("jmp", targets=successors, signature=Signature()))
        elif last:
            code[-1] = evolve(last, targets=successors, row=evolve(last.opcode, ends_block=True, exits=not successors))
        elif successors:
            self.fail(where, "with several successors, its last instruction must be the branch, which defines nothing")
        else:
            code.append(Instruction("ret", signature=Signature()))
        return Block(name, tuple(code))

    def instruction(self, value: Any, where: str) -> Instruction | None:
        table = self.table(value, where, ("op", "kind", "uses", "defs", "clobbers", "most_slots", "line", "from"))
        kind = table.get("kind", "")
        if kind not in ("", *KINDS):
            self.fail(f"{where}.kind", unknown("kind", str(kind), KINDS))
        uses, defs = (
            [self.operand(each, key, where) for each in self.items(table, key, where)] for key in _OPERAND_KEYS
        )
        args, results = tuple(name for name, _ in uses), tuple(name for name, _ in defs)
        clobbers = {self.place(name) for name in self.names(table, "clobbers", where)}
        for name in sorted(name for name in clobbers if self.machine and not self.register(name)):
            self.fail(f"{where}.clobbers", f"{name} is no register that the machine allocates")
        sources = tuple(self.names(table, "from", where))
        if kind == "phi" and (len(sources) != len(args) or not sources):
            self.fail(where, 'a phi names in "from" the block that each of its uses comes from')
        if sources and kind != "phi":
            self.fail(where, 'only a phi has "from"')
        shapes = {"copy": (1, 1), "swap": (2, 2), "constant": (0, 1), "jump": (0, 0), "phi": (len(sources), 1)}
        if kind in shapes and (shapes[kind] != (len(args), len(results)) or clobbers):
            self.fail(where, f"a {kind} has {shapes[kind][0]} uses, {shapes[kind][1]} defs and no clobbers")
        if twice := first_repeat(results):
            self.fail(where, f"it defines {twice} twice")
        line, most_slots = (self.number(table, key, where) for key in ("line", "most_slots"))
        if kind == "jump":
            return None
        if kind in ("copy", "phi"):
            type = next((each.register_class for _, each in (*defs, *uses) if each.register_class), None)
            return Instruction("id" if kind == "copy" else "phi", results[0], args, sources, type=type, line=line or 0)
        if kind == "swap":
            if args != results[::-1]:
                self.fail(where, "the uses of a swap are its defs, the other way round")
            return Instruction("swap", results[0], args, line=line or 0, more_results=results[1:], row=Opcode("swap"))
        for name, constraint in defs:
            if constraint.tied is not None and constraint.tied >= len(args):
                self.fail(
                    where, f"{name} is tied to use {constraint.tied}, but the uses count from 0 to {len(args) - 1}"
                )
        op = self.name(table.get("op"), f"{where}.op")
        clobbers.update(self.machine.caller_saved if self.machine and kind == "call" else ())
        fixed = {constraint.fixed for _, constraint in defs}
        of_uses, of_defs = (tuple(constraint for _, constraint in operands) for operands in (uses, defs))
        signature = Signature(of_uses, of_defs, frozenset(map(str, clobbers - fixed)), most_slots)
        row = Opcode(PREFIX + op, pure=kind == "constant", acts=kind != "constant", calls=kind == "call")
        shown = ", ".join(f"{{r[{n}]}}" for n in range(len(results))) + (" = " if results else "") + literal(op)
        syntax = Template(shown + "".join(f"{',' if n else ''} {{a[{n}]}}" for n in range(len(args))))
        dest = results[0] if results else None
        return Instruction(
            row.name, dest, args, line=line or 0, more_results=results[1:], signature=signature, row=row, syntax=syntax
        )

    def number(self, table: dict[str, Any], key: str, where: str) -> int | None:
        value = table.get(key)
        if value is not None and (type(value) is not int or value < 0):
            self.fail(f"{where}.{key}", "must be a whole number from 0")
        return value

    def operand(self, value: Any, key: str, where: str) -> tuple[str, Constraint]:
        where = f"{where}.{key}"
        table = self.table(value, where, _OPERAND_KEYS[key]) if isinstance(value, dict) else {"name": value}
        name = self.place(self.name(table.get("name"), where))
        for flag in ("slot", "early", "late"):
            if not isinstance(table.get(flag, False), bool):
                self.fail(f"{where}.{flag}", "must be true or false")
        its_class, fixed = (self.name(table[k], f"{where}.{k}") if k in table else "" for k in ("class", "fixed"))
        fixed = self.place(fixed) or self.register(name)
        early, late, may_be_slot = (table.get(flag, False) for flag in ("early", "late", "slot"))
        return name, Constraint(its_class, fixed, self.number(table, "tied", where), early, late, may_be_slot)
