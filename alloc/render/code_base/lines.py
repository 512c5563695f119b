"""A function as lines of text, each with its loop depth and its loads and stores."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping

from alloc.check.reading import Reading
from alloc.judge.allocation import Allocation, CheckedCode
from alloc.model.code import is_constant
from alloc.model.cost import saved_registers
from alloc.render.code_base.differences import Line
from alloc.targets.machine_code import abridged
from dataflow.cfg import Cfg
from dataflow.cfg.loops import loop_depths
from dataflow.formats import speller
from dataflow.ir import Function, Instruction
from dataflow.ir.machine import Slot


def allocated_lines(allocation: Allocation, spelled: Mapping[str, str]) -> list[Line]:
    """`spelled` has the user's names for our registers and slots."""
    if isinstance(allocation.form, CheckedCode):
        lines = _checked_lines(allocation.form.reading)
    else:
        lines = _own_lines(allocation, spelled)
    if allocation.task.counts_instructions:
        added = {"copy": ("move",), "constant": ("constant",)}
        lines = [line._replace(accesses=line.accesses or added.get(line.role, ())) for line in lines]
    return lines


def _own_lines(allocation: Allocation, spelled: Mapping[str, str]) -> list[Line]:
    solution, function = allocation.solution, allocation.function
    assert solution and function

    def renamed(name: str) -> str:
        return spelled.get(name, name)

    slots = {renamed(place) for _, place in solution.mentions() if isinstance(place, Slot)}

    def line(instruction: Instruction) -> Line:
        original = (instruction.op, instruction.line) if _role(instruction) == "code" else None
        if not spelled:
            return _line(function, instruction, slots, original)
        shown = instruction.reading(renamed).writing(renamed)
        found = _line(function, shown, slots, original)  # as three-address code, it quotes a name such as `%eax`
        return found._replace(text=found.text.replace("`", ""), move=_move(instruction))

    arriving = [renamed(place) for place in solution.arrivals.values()]
    return [*_entry(arriving, slots, map(renamed, saved_registers(solution))), *_body(function, line)]


def _checked_lines(reading: Reading) -> list[Line]:
    assert reading.alignment and reading.solution
    places = reading.alignment.places
    rows = (row for piece in reading.alignment.pieces for row in piece.rows)
    originals = {id(row.text): (row.instruction.op, row.instruction.line) for row in reversed(list(rows)) if row.text}

    def line(instruction: Instruction) -> Line:
        return _line(places.text, instruction, places.slots, originals.get(id(instruction)))

    passed = (place for name, place in reading.inputs.items() if name not in places.text.globals)
    arriving = dict.fromkeys([*places.text.params, *passed])
    saved = sorted({*saved_registers(reading.solution), *places.given.saved})
    return [*_entry(arriving, places.slots, saved), *_body(places.text, line)]


def plain_lines(function: Function, remark: Callable[[Instruction], str] = lambda _: "") -> list[Line]:
    """For code that is not allocated, or not rightly. A remark follows the text after a tab."""

    def line(instruction: Instruction) -> Line:
        found = _line(function, instruction, (), None)
        return found._replace(text=f"{found.text}\t{said}") if (said := remark(instruction)) else found

    return [*_entry(function.params, (), ()), *_body(function, line)]


def typed_lines(function: Function) -> list[Line]:
    """Allocated machine code as its file has it, with the frame that the reader takes away."""
    cfg = Cfg.of(function)
    depths = {i.line: depth for block, depth in zip(cfg.blocks, loop_depths(cfg)) for i in block.instructions}
    lines = []
    for number, typed in function.source:
        if text := abridged(function, " ".join(typed.split())):
            lines.append(Line(text, number, depths.get(number, 0), "label" if text.endswith(":") else "code"))
    return lines


def _entry(arriving: Iterable[str], slots: Collection[str], saved: Iterable[str]) -> list[Line]:
    """A value that arrives in a slot was stored there."""
    arriving, saved = list(arriving), list(saved)
    stores = tuple("store" for place in set(arriving) if place in slots)
    lines = [Line(f"live-in: {' '.join(arriving)}", role="entry", accesses=stores)] if arriving else []
    if saved:
        lines.append(Line(f"callee-saved: {' '.join(saved)}", role="entry", accesses=tuple("save" for _ in saved)))
    return lines


def _body(function: Function, line: Callable[[Instruction], Line]) -> list[Line]:
    """The two sides may name their blocks differently, so a label goes by the first original instruction under it.

    A block with none, such as one on a split edge, goes by the blocks at its two ends.
    """
    cfg = Cfg.of(function)
    depths = dict(zip(cfg.names, loop_depths(cfg)))
    code = {block.name: list(map(line, block.instructions)) for block in function.blocks}
    originals = {name: [line.original for line in lines if line.original] for name, lines in code.items()}

    def identity(name: str) -> Hashable:
        if originals[name]:
            return "label", originals[name][0]
        sources = [cfg.names[source] for source in cfg.predecessors[cfg.number[name]]] if name in depths else []
        before = frozenset(last for source in sources for last in originals[source][-1:])
        after = frozenset(first for target in function.successors[name] for first in originals[target][:1])
        return "edge", before, after

    lines = []
    for name, its_lines in code.items():
        depth = depths.get(name, 0)
        lines.append(Line(f"{name}:", 0, depth, "label", original=identity(name)))
        lines += [line._replace(depth=depth) for line in its_lines]
    return lines


def _line(function: Function, instruction: Instruction, slots: Collection[str], original: Hashable) -> Line:
    text = abridged(function, speller(function.language)(instruction))
    loads = ["load" for place in set(instruction.uses) if place in slots]
    stores = ["store" for place in set(instruction.results) if place in slots]
    return Line(text, instruction.line, 0, _role(instruction), (*loads, *stores), original, "", _move(instruction))


def _move(instruction: Instruction) -> tuple[str, str] | None:
    return None if instruction.copied is None else (instruction.copied, instruction.results[0])


def _role(instruction: Instruction) -> str:
    if instruction.copied is not None or instruction.op in ("phi", "swap"):
        return "copy"
    if instruction.op == "jmp" and not instruction.uses:
        return "jump"
    return "constant" if is_constant(instruction) else "code"
