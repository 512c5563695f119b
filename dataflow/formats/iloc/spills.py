"""ILOC's spill code: a load or a store at a constant address of 32768 or more."""

from collections.abc import Iterator

from attrs import evolve

from dataflow.errors import InputError
from dataflow.formats.iloc.operations import FIRST_SLOT, WORD_BYTES
from dataflow.ir import Const, Expr, Function, Instruction, Opcode, Operand, Template
from dataflow.ir.template import literal

Numbers = dict[str, int]  # what each register holds for certain
_SWAP = Opcode("swap")


def _apply(instruction: Instruction, numbers: Numbers) -> None:
    if instruction.dest:
        number = _sum(instruction.args, numbers) if instruction.op in ("const", "id", "add") else None
        numbers.pop(instruction.dest, None)
        if number is not None:
            numbers[instruction.dest] = number


def _sum(operands: tuple[Operand, ...], numbers: Numbers) -> int | None:
    values = [a.value if isinstance(a, Const) else numbers.get(str(a)) for a in operands]
    known = [value for value in values if isinstance(value, int)]
    return sum(known) if len(known) == len(values) else None


def addresses(function: Function) -> Iterator[tuple[Instruction, int | None]]:
    """Every instruction in order, with the constant address that it reads or writes."""
    blocks = {block.name: block for block in function.blocks}
    starts: dict[str, Numbers] = {function.blocks[0].name: {}}
    work = dict.fromkeys(starts)
    while work:
        name, _ = work.popitem()
        numbers = dict(starts[name])
        for instruction in blocks[name].instructions:
            _apply(instruction, numbers)
        for successor in function.successors[name]:
            joined = dict(numbers.items() & starts.get(successor, numbers).items())
            if starts.get(successor) != joined:
                starts[successor], work[successor] = joined, None
    for block in function.blocks:
        numbers = dict(starts.get(block.name, {}))
        for i in block.instructions:
            access = i.args[0] if i.op == "print" and isinstance(i.args[0], Expr) else i.tree
            parts = {"load": access.args, "store": access.args[:-1]}.get(access.op)
            yield i, _sum(parts, numbers) if parts else None
            _apply(i, numbers)


def own_addresses(function: Function) -> set[int]:
    """Those that a program uses, before allocation, although they are meant for slots."""
    return {address for _, address in addresses(function) if address is not None and address >= FIRST_SLOT}


def with_slots(allocated: Function, original: Function) -> tuple[Function, frozenset[str], list[InputError]]:
    """The function with its spill code as copies; its slots; and what is wrong with their addresses."""
    own, slots, faults = own_addresses(original), set(), []
    replaced = []
    for i, address in addresses(allocated):
        if address is None or address < FIRST_SLOT or address in own or i.op == "print":
            replaced.append(i)
            continue
        if address % WORD_BYTES:
            message = f"`{i}` uses the address {address}, which is no multiple of {WORD_BYTES}, so slots may overlap"
            faults.append(InputError(message, allocated.file, i.line))
        slots.add(slot := f"@{address}")
        dest, source = (i.dest, slot) if i.op == "load" else (slot, i.args[-1])
        replaced.append(Instruction("id", dest, (source,), line=i.line, syntax=Template(literal(str(i)))))
    remaining = iter(replaced)
    blocks = [block.holding(_with_swaps([next(remaining) for _ in block.instructions])) for block in allocated.blocks]
    return evolve(allocated.holding(blocks), name=original.name), frozenset(slots), faults


def exchange(a: str, b: str) -> list[Instruction]:
    return [Instruction("xor", dest, (a, b), type=None) for dest in (a, b, a)]


def _with_swaps(code: list[Instruction]) -> Iterator[Instruction]:
    position = 0
    while position < len(code):
        i = code[position]
        is_swap = i.op == "xor" and len(i.uses) == 2 and code[position : position + 3] == exchange(*i.uses)
        yield (
            Instruction("swap", i.uses[0], i.uses[::-1], line=i.line, more_results=i.uses[1:], row=_SWAP)
            if is_swap
            else i
        )
        position += 3 if is_swap else 1
