"""Files to allocate: interference graphs, and programs by way of `dataflow.formats`."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from attrs import frozen

from alloc.coloring.formats import appel, dimacs, dot, json_graphs, lists, node_link
from alloc.coloring.formats.cells import rows_of
from alloc.coloring.graph import Graph
from alloc.model.cost import CostModel
from alloc.model.machine_spec import as_machine
from alloc.targets.machine_code import refusals
from alloc.task import Subject, Task
from dataflow import formats as programs
from dataflow.errors import InputError, LimitError
from dataflow.formats.bril.reader import from_data
from dataflow.formats.plain.reader import is_plain
from dataflow.formats.table import FORMATS as PROGRAM_FORMATS
from dataflow.ir import Function, Program
from dataflow.ir.machine import Machine
from dataflow.text import PathLike, file_name, parse_json, read_text, unknown

GRAPH_READERS: dict[str, Callable[[str, str], list[Graph]]] = {
    "dimacs": dimacs.read,
    "appel": appel.read,
    "dot": dot.read,
    **{layout: partial(lists.read, layout=layout) for layout in lists.LAYOUTS},
}
GRAPH_WRITERS: dict[str, Callable[[Graph], str]] = {"dimacs": dimacs.write, "json": node_link.write}
FORMATS = (*PROGRAM_FORMATS, *GRAPH_READERS)
GRAPH_EXTENSIONS = {
    **dict.fromkeys((".col", ".clq", ".dimacs"), "dimacs"),
    **dict.fromkeys((".edges", ".edgelist"), "edges"),
    ".appel": "appel",
    ".adjlist": "adjacency",
}
# Files with these hold much else, so they are graphs only when named, and not when found in a folder.
_DOT_EXTENSIONS, _TABLE_EXTENSIONS = (".dot", ".gv"), (".csv", ".tsv")
_GRAPHS_READ = "DIMACS, node-link JSON, Appel's, DOT, edge lists, adjacency lists and adjacency matrices"


class OtherJsonError(InputError):
    """Well-formed JSON that is no graph and no program."""


@frozen
class Input:
    """The functions or graphs of one file."""

    file: str
    subjects: tuple[Subject, ...]
    program: Program | None = None

    def leaves_out(self, name: str | None) -> bool:
        """Whether the reader refused some of what `select` is asked for. A command then ends with status 2."""
        return any(name in (None, refused) for refused in refusals(self.program))

    def select(self, name: str | None) -> tuple[Subject, ...]:
        if refusal := refusals(self.program).get(name or ""):
            raise refusal
        chosen = tuple(subject for subject in self.subjects if name in (None, subject.name))
        if not chosen:
            raise InputError(unknown("function", name or "", (s.name for s in self.subjects)), self.file)
        return chosen


def read_input(path: PathLike, format: str | None = None, machine: Machine | None = None) -> Input:
    """Without a format, the extension decides; if it names none, the text does. Machine code needs its machine."""
    file, extension = file_name(path), Path(path).suffix.lower()
    chosen = format or GRAPH_EXTENSIONS.get(extension) or ("dot" if extension in _DOT_EXTENSIONS else None)
    if chosen and chosen not in FORMATS:
        raise InputError(unknown("format", chosen, FORMATS))
    found: Program | Sequence[Graph]
    if "json" in (chosen, programs.EXTENSIONS.get(extension)) and chosen in (None, "json", *lists.LAYOUTS):
        found = _from_json(read_text(path), file, chosen if chosen in lists.LAYOUTS else None, machine)
    elif chosen in GRAPH_READERS:
        found = GRAPH_READERS[chosen](read_text(path), file)
    elif (chosen or programs.format_of(path)) != "tac":
        found = programs.read(path, chosen, allow_empty=False, machine=machine)
    else:
        found = _from_text(read_text(path), file, extension, certain=chosen is not None)
    return Input(file, found.functions, found) if isinstance(found, Program) else Input(file, tuple(found))


def _from_json(
    text: str, file: str, layout: str | None = None, machine: Machine | None = None
) -> Program | list[Graph]:
    if not text.strip():  # as is a report that the shell has just opened for us to write
        raise OtherJsonError("it is empty", file, 1)
    data = parse_json(text, file)
    if isinstance(data, dict) and "nodes" in data:
        return [node_link.from_data(data, file)]
    if is_plain(data):
        return programs.parse(text, "plain", file, allow_empty=False, machine=machine)
    if found := json_graphs.from_data(data, file, layout):
        return [found]
    if not isinstance(data, dict) or "functions" not in data:
        message = 'this JSON has neither the "nodes" of a graph nor the "functions" of Bril'
        raise OtherJsonError(f"{message}, and is no list of pairs, matrix, or object from node to neighbors", file, 1)
    if _is_report(data["functions"]):
        raise OtherJsonError('this JSON is a report: its "functions" have results, and no "instrs"', file, 1)
    return from_data(data, file)


def _is_report(functions: Any) -> bool:
    """Bril may leave out the "instrs" of an empty function, but then it has no keys of other kinds."""
    if not isinstance(functions, list) or not all(isinstance(item, dict) for item in functions):
        return False
    keys = {key for item in functions for key in item}
    # A report may give the number of its "instructions".
    has_code = any(key.lower().startswith("instr") and type(item[key]) is not int for item in functions for key in item)
    return not has_code and not keys <= {"name", "args", "type", "pos", "pos_end", "src"}


def _from_text(text: str, file: str, extension: str, certain: bool) -> Program | list[Graph]:
    if re.match(r"\s*Graph +\d+ *:", text):  # no program starts as these graph files do
        return appel.read(text, file)
    if re.search(r"(?m)^p +(edge|edges|col) +\d", text):
        return dimacs.read(text, file)
    if certain or extension in programs.EXTENSIONS:
        return programs.parse_file(text, "tac", file, certain=certain)
    if dot.OPENING.match(text):
        return dot.read(text, file)
    if re.match(r'\s*(\{\s*"|\[\s*[\[{])', text) and "'" not in text:
        return _from_json(text, file)
    try:
        program = programs.parse_file(text, "tac", file, certain=False)
    except LimitError:
        raise
    except InputError as error:
        if extension in _TABLE_EXTENSIONS or lists.looks_like_rows(rows_of(text, file)):
            return lists.read(text, file)
        if error.line <= 1:
            error.message += f"; the graphs that are read are {_GRAPHS_READ}"
        raise
    is_empty = not any(True for function in program for _ in function.instructions())
    if is_empty and (extension in _TABLE_EXTENSIONS or lists.looks_like_rows(rows_of(text, file))):
        return lists.read(text, file)  # `1 2` passes for two line numbers
    return program


def read(path: PathLike, format: str | None = None, *, machine: Machine | PathLike | None = None) -> dict[str, Subject]:
    """The functions or graphs of a file, by name. A file of one graph names it after the file."""
    return {subject.name: subject for subject in read_input(path, format, as_machine(machine)).subjects}


def as_subject(given: Any, machine: Machine | PathLike | None = None) -> Subject:
    """A function or a graph as it is; a networkx graph, converted; a path or a program, if it holds just one."""
    if isinstance(given, Function | Graph):
        return given
    if isinstance(given, str | Path | Program):
        found = given.functions if isinstance(given, Program) else tuple(read(given, machine=machine).values())
        if len(found) > 1:
            raise InputError(f"choose one of its functions: {', '.join(subject.name for subject in found[:20])}")
        return found[0]
    return node_link.from_networkx(given)


def graph(subject: Any, *, cost: CostModel = "loops", machine: Machine | PathLike | None = None) -> Graph:
    """A function's graph before any spill, with the spill costs as weights. On a machine, nodes list their registers.

    `report(graph, "json")` is the node-link form that networkx reads.

    >>> import dataflow
    >>> found = graph(dataflow.parse("read a, b; print a + b"))
    >>> [(found.names[a], found.names[b]) for a, b in found.edges()]
    [('a', 'b')]
    """
    loaded = as_machine(machine)
    return Task.unlimited(as_subject(subject, loaded), cost, loaded).graph()
