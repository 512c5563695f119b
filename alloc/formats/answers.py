"""Somebody's answer for each function of an input, in whichever form it comes."""

from collections.abc import Sequence
from typing import Any

from alloc.formats import Input, Subject
from alloc.formats.assignments import Places, from_mapping, read_allocations
from alloc.formats.rewritten import Rewritten
from alloc.machine.machine import Machine
from dataflow import formats as programs
from dataflow.ir import Function, Program
from dataflow.text import PathLike


def as_answer(given: Any, name: str) -> Places | Rewritten:
    """A mapping, a function, or a program that holds the function of this name."""
    if isinstance(given, Program):
        given = given.functions[0] if len(given) == 1 else given[name]
    if isinstance(given, Function):
        return Rewritten(given)
    return given if isinstance(given, Rewritten) else from_mapping(given)


def read_answers(
    path: PathLike,
    before: Input,
    subjects: Sequence[Subject],
    format: str | None = None,
    machine: Machine | None = None,
) -> dict[str, Places | Rewritten]:
    """For these of the input's functions, by name."""
    found = read_allocations(path, [subject.name for subject in subjects], format, only=len(before.subjects) == 1)
    return {name: Rewritten(answer) if isinstance(answer, Function) else answer for name, answer in found.items()}


def _format_for(function: Function) -> str:
    """Bril's tools speak JSON. What we cannot write is handed over as three-address code."""
    if function.language == "bril":
        return "json"
    row = programs.FORMATS[function.language]
    return function.language if row.writer else "tac"


def text_to_rewrite(function: Function) -> tuple[str, str]:
    """The function as a program that allocates is given it, and the extension for its file."""
    format = _format_for(function)
    return programs.unparse(function, format), programs.FORMATS[format].extension


def parse_rewritten(text: str, file: str, original: Function, target: Machine | int) -> Rewritten:
    """What such a program gives back. For Bril it may be JSON or text."""
    format = _format_for(original)
    if format == "json" and not text.lstrip().startswith("{"):
        format = "bril"
    program = programs.parse(text, format, file)
    return Rewritten(program.functions[0] if len(program) == 1 else program[original.name])
