"""Files to allocate: interference graphs, and programs by way of `dataflow.formats`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from attrs import frozen

from alloc.formats import appel, dimacs, node_link
from alloc.graph.graph import Graph
from dataflow import formats as programs
from dataflow.errors import InputError
from dataflow.formats.bril.reader import from_data
from dataflow.ir import Function, Program
from dataflow.text import PathLike, file_name, parse_json, read_text, unknown

Subject: TypeAlias = Function | Graph

GRAPH_READERS: dict[str, Callable[[str, str], list[Graph]]] = {"dimacs": dimacs.read, "appel": appel.read}
GRAPH_WRITERS: dict[str, Callable[[Graph], str]] = {"dimacs": dimacs.write, "json": node_link.write}
FORMATS = (*programs.FORMATS, *GRAPH_READERS)
GRAPH_EXTENSIONS = {".col": "dimacs", ".clq": "dimacs", ".dimacs": "dimacs", ".appel": "appel"}


class OtherJsonError(InputError):
    """Well-formed JSON that is no graph and no program."""


@frozen
class Input:
    """The functions or graphs of one file."""

    file: str
    subjects: tuple[Subject, ...]
    program: Program | None = None

    def select(self, name: str | None) -> tuple[Subject, ...]:
        chosen = tuple(subject for subject in self.subjects if name in (None, subject.name))
        if not chosen:
            raise InputError(unknown("function", name or "", (s.name for s in self.subjects)), self.file)
        return chosen


def read_input(path: PathLike, format: str | None = None) -> Input:
    """JSON is a graph if it has "nodes", and a Bril program otherwise."""
    file = file_name(path)
    format = format or GRAPH_EXTENSIONS.get(Path(path).suffix.lower()) or programs.format_of(path)
    if format not in FORMATS:
        raise InputError(unknown("format", format, FORMATS))
    if format == "llvm":
        program = programs.read(path, format)
        return Input(file, program.functions, program)
    text = read_text(path)
    if format == "tac":  # no program starts as these graph files do
        if re.match(r"\s*Graph +\d+ *:", text):
            format = "appel"
        elif re.search(r"(?m)^p +(edge|edges|col) +\d", text):
            format = "dimacs"
    if format in GRAPH_READERS:
        return Input(file, tuple(GRAPH_READERS[format](text, file)))
    if format == "json":
        data = parse_json(text, file)
        if isinstance(data, dict) and "nodes" in data:
            return Input(file, (node_link.from_data(data, file),))
        if not isinstance(data, dict) or "functions" not in data:
            raise OtherJsonError('this JSON has neither the "nodes" of a graph nor the "functions" of Bril', file, 1)
        program = from_data(data, file)
    else:
        program = programs.parse(text, format, file)
    return Input(file, program.functions, program)


def read(path: PathLike, format: str | None = None) -> dict[str, Subject]:
    """The functions or graphs of a file, by name. A file of one graph names it after the file."""
    return {subject.name: subject for subject in read_input(path, format).subjects}


def as_subject(given: Any) -> Subject:
    """A function or a graph as it is; a networkx graph, converted; a path or a program, if it holds just one."""
    if isinstance(given, Function | Graph):
        return given
    if isinstance(given, str | Path | Program):
        found = given.functions if isinstance(given, Program) else read_input(given).subjects
        if len(found) > 1:
            raise InputError(f"choose one of its functions: {', '.join(subject.name for subject in found[:20])}")
        return found[0]
    return node_link.from_networkx(given)
