"""Somebody's answer for each function of an input, in whichever form it comes."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from alloc.coloring.formats.assignments import Places, for_each, from_mapping, read_allocations
from alloc.judge.inputs import Input, read_input
from alloc.targets.machine_code import has_target, read_after
from alloc.targets.rewritten import Rewritten
from alloc.task import Subject
from dataflow import formats as programs
from dataflow.errors import InputError
from dataflow.formats.table import FORMATS
from dataflow.ir import Function, Program
from dataflow.ir.machine import Machine
from dataflow.text import PathLike, file_name, read_text, write_text

_OF_ASSIGNMENTS = (".txt", ".csv", ".tsv", ".json")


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
    names, only = [subject.name for subject in subjects], len(before.subjects) == 1
    extension = Path(path).suffix.lower()
    is_assignment = extension in _OF_ASSIGNMENTS and extension != Path(before.file).suffix.lower()
    if not (format or is_assignment) and (allocated := read_after(path, before.program, machine)) is not None:
        return dict(for_each(names, allocated, only, file_name(path)))
    found = read_allocations(path, names, format, only)
    return {name: Rewritten(answer) if isinstance(answer, Function) else answer for name, answer in found.items()}


def read_answer(path: PathLike, subject: Subject, machine: Machine | None) -> Places | Rewritten:
    """For a function alone. Allocated machine code is read with the help of the original's whole file."""
    before = Input(subject.file, (subject,))
    if isinstance(subject, Function) and has_target(subject):
        before = read_input(subject.file, subject.language, machine)
    return read_answers(path, before, (subject,), machine=machine)[subject.name]


def text_to_rewrite(function: Function) -> tuple[str, str]:
    """What a program that allocates is given, and the extension for its file. Machine code goes as the whole file."""
    row = FORMATS[function.language]
    if has_target(function):
        return read_text(function.file), row.extension
    return programs.unparse(function, row.for_tools), FORMATS[row.for_tools].extension


def parse_rewritten(text: str, name: str, original: Function, target: Machine | int) -> Rewritten:
    """What such a program gives back, under this name in messages. For Bril it may be JSON or text."""
    if not has_target(original):
        format = FORMATS[original.language].for_tools
        is_bril_text = format == "json" and not text.lstrip().startswith("{")
        answer = as_answer(programs.parse(text, "bril" if is_bril_text else format, name), original.name)
    else:
        with tempfile.TemporaryDirectory() as folder:
            write_text(path := os.path.join(folder, "after" + Path(original.file).suffix), text)
            try:
                answer = read_answer(path, original, None if isinstance(target, int) else target)
            except InputError as error:
                error.file = name
                raise
    assert isinstance(answer, Rewritten)
    return answer
