"""Assembly, MIR, ILOC and the plain JSON form, behind one protocol.

`dataflow.formats` reads each of them before allocation. Allocated code can only be read beside its original.
"""

from collections.abc import Callable, Mapping
from functools import cache
from pkgutil import resolve_name

from attrs import evolve, frozen

from alloc.targets.rewritten import Rewritten
from dataflow import formats
from dataflow.errors import UnsupportedError
from dataflow.ir import Function, Instruction, Program
from dataflow.ir.machine import Machine
from dataflow.text import PathLike, file_name, lines

# Each module has a `TARGET`, and is imported when it is first needed.
_MODULES = {
    "assembly": "alloc.targets.assembly.allocated",
    "mir": "alloc.targets.mir.allocated",
    "iloc": "alloc.targets.iloc",
    "plain": "alloc.targets.plain",
}


@frozen
class Target:
    """What a kind of machine code must provide."""

    # From the allocated text, its file's name, the original and the machine: each function that the text has,
    # with its frame checked and taken away, and its spill code as copies.
    read_allocated: Callable[[str, str, Program, Machine | None], dict[str, Rewritten]]
    # The text of a program whose functions we have allocated, each with its frame and its spill code.
    write: Callable[[Program], str] = formats.unparse
    # By name: the functions that the reader of the original left out, so as not to lose the others.
    refusals: Callable[[Program], Mapping[str, UnsupportedError]] = lambda _: {}
    # A line of its text, less what a page has no room for.
    abridged: Callable[[str], str] = str


def has_target(code: object) -> bool:
    """Whether this is a function or a program in one of the four forms."""
    return isinstance(code, Function | Program) and code.language in _MODULES


@cache
def _target_of(language: str) -> Target:
    target: Target = resolve_name(f"{_MODULES[language]}:TARGET")
    return target


def abridged(function: Function, line: str) -> str:
    return _target_of(function.language).abridged(line) if has_target(function) else line


def read_allocated(text: str, file: str, before: Program, machine: Machine | None = None) -> dict[str, Rewritten]:
    """Each function keeps its lines as typed, frame and all, for the pages that show them."""
    found = _target_of(before.language).read_allocated(text, file, before, machine)
    if before.language == "plain":  # JSON has no line for each instruction
        return found
    numbered = list(enumerate(lines(text), 1))

    def with_source(each: Rewritten) -> Rewritten:
        mentioned = [each.function.line, *(i.line for i in each.function.instructions()), *(f.line for f in each.flaws)]
        first, last = min(filter(None, mentioned), default=1), max(mentioned)
        return evolve(each, function=evolve(each.function, source=tuple(numbered[first - 1 : last])))

    return {name: with_source(each) for name, each in found.items()}


def read_after(path: PathLike, before: Program | None, machine: Machine | None) -> dict[str, Rewritten] | None:
    """The allocated form of each function that the file has; None if `before` is no machine code."""
    if before is None or not has_target(before):
        return None
    return read_allocated(formats.read_program_text(path, before.language), file_name(path), before, machine)


def write_code(program: Program) -> str:
    return _target_of(program.language).write(program)


def refusals(program: Program | None) -> Mapping[str, UnsupportedError]:
    if program is None or not has_target(program):
        return {}
    return _target_of(program.language).refusals(program)


def surely_read(function: Function) -> Function:
    """The *must* reading: without the operands that a call or a return only may read. It bounds the cost from below."""

    def is_doubtful(instruction: Instruction) -> bool:
        signature = instruction.signature
        if not signature or any(result.tied is not None for result in signature.results):
            return False
        return any(each.optional for each in signature.args)

    def certain(instruction: Instruction) -> Instruction:
        if not (is_doubtful(instruction) and (signature := instruction.signature)):
            return instruction
        kept = [(arg, each) for arg, each in zip(instruction.args, signature.args) if not each.optional]
        signature = evolve(signature, args=tuple(each for _, each in kept))
        return evolve(instruction, args=tuple(arg for arg, _ in kept), signature=signature)

    if not any(map(is_doubtful, function.instructions())):
        return function
    return function.holding(block.holding(map(certain, block.instructions)) for block in function.blocks)
