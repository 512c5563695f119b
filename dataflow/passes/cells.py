"""Find the stack cells of a function in SSA form, and say which of them could live in variables."""

import re
from collections import defaultdict
from collections.abc import Container

from attrs import evolve, frozen

from dataflow.ir import Const, Expr, Function, Instruction, Operand, assign
from dataflow.passes.phis import Versions

_VOLATILE = re.compile(r"\w+\s+(atomic\s+)?volatile\b")
_ZERO_OFFSET = re.compile(r"(,\s*i\d+ 0)+")


@frozen
class Cell:
    """An `alloca` and what touches it, in the order of the text, each with the name of its block."""

    name: str
    alloca: Instruction
    users: list[tuple[str, Instruction]]
    markers: list[Instruction]  # LLVM's notes on its lifetime, which go when it goes
    obstacle: str  # why it must stay in memory, or empty


def find_cells(function: Function) -> list[Cell]:
    allocas = {
        i.dest: (i, block) for block in function.blocks for i in block.instructions if i.op == "alloca" and i.dest
    }
    if not allocas:
        return []
    users = _users(function, allocas)
    casts = {i.dest: i for found in users.values() for _, i in found if i.dest and _is_same_address(i)}
    cast_users = _users(function, casts) if casts else {}
    live_out = {name for block in function.blocks for name in block.live_out}
    cells = []
    for name, (alloca, home) in allocas.items():
        accesses, markers = [], []
        for block, user in users[name]:
            if _is_marker(user):
                markers.append(user)
            elif user.dest in casts and all(_is_marker(i) for _, i in cast_users[user.dest]):
                markers += [user, *(i for _, i in cast_users[user.dest])]
            else:
                accesses.append((block, user))
        if name in function.addressed:
            obstacle = f"the address of {name} itself is taken"
        elif name in live_out:
            obstacle = "its address is live out"
        elif function.traits.ssa and home is not function.blocks[0]:
            obstacle = "it is allocated outside the entry block"
        else:
            found = (f"line {i.line} {why}" for _, i in accesses if (why := _obstacle(name, alloca, i)))
            obstacle = next(found, "")
        cells.append(Cell(name, alloca, accesses, markers, obstacle))
    return cells


def _users(function: Function, names: Container[str]) -> dict[str, list[tuple[str, Instruction]]]:
    found = defaultdict(list)
    for block in function.blocks:
        for instruction in block.instructions:
            for name in instruction.uses:
                if name in names:
                    found[name].append((block.name, instruction))
    return found


def _is_marker(instruction: Instruction) -> bool:
    return bool(instruction.spelling) and instruction.callee.startswith("llvm.lifetime.")


def _is_same_address(instruction: Instruction) -> bool:
    if instruction.op == "getelementptr" and len(instruction.args) == 1:
        indices = instruction.spelling.rpartition("%")[2].partition(",")
        return not indices[1] or bool(_ZERO_OFFSET.fullmatch(indices[1] + indices[2]))
    return instruction.op in ("bitcast", "addrspacecast")


def _obstacle(cell: str, alloca: Instruction, user: Instruction) -> str:
    """What the instruction does with the cell, unless it only loads or stores the whole of it."""
    if user.spelling and user.op in ("load", "store") and cell not in user.args[1:]:
        if "volatile" in user.spelling and _VOLATILE.match(user.spelling):
            return "is a volatile access"
        return "" if user.type == alloca.type else f"accesses it as {user.type}, not as {alloca.type}"
    for operation in user.operations():
        op, args = operation.op, operation.args
        if cell not in (args[1:] if (op, len(args)) in (("load", 1), ("store", 2)) else args):
            continue
        if op == "call":
            return f"passes its address to {operation.callee}"
        if op == "store" and args[-1] == cell:
            return "stores its address"
        if op in ("load", "store", "getelementptr", "ptradd"):
            return "indexes it"
        return {"ret": "returns its address", "bitcast": "casts its address"}.get(op, "uses its address as a value")
    return ""


def with_plain_accesses(function: Function, cells: Container[str], versions: Versions) -> Function:
    """Three-address code in which each access to the cells is `t = load p` or `store v, p`.

    Here `v` is a constant or a variable that never changes, and `t` is read only by instructions.
    """
    in_memory = set(function.addressed)
    pinned = in_memory | {name for block in function.blocks for name in block.live_out}

    def is_load(operand: Operand) -> bool:
        return (
            isinstance(operand, Expr) and operand.op == "load" and len(operand.args) == 1 and operand.args[0] in cells
        )

    def plain(instruction: Instruction) -> list[Instruction]:
        code: list[Instruction] = []

        def named(value: Operand) -> str:
            code.append(assign(name := versions.next("tmp"), value, line=instruction.line))
            return name

        def hoisted(operand: Operand) -> Operand:
            if not isinstance(operand, Expr):
                return operand
            return named(operand) if is_load(operand) else evolve(operand, args=tuple(map(hoisted, operand.args)))

        if instruction.dest in pinned and is_load(instruction.tree):
            copy = evolve(instruction, op="id", args=(named(instruction.tree),))
            return [*code, copy]
        args = tuple(map(hoisted, instruction.args))
        stored = args[1] if instruction.op == "store" and args[0] in cells else None
        if stored is not None and (not isinstance(stored, (str, Const)) or stored in in_memory):
            args = (args[0], named(stored))
        return [*code, evolve(instruction, args=args)] if code else [instruction]

    return function.holding(b.holding(new for i in b.instructions for new in plain(i)) for b in function.blocks)
