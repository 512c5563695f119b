"""Write allocated functions as MIR that `llc -start-after=virtregrewriter` finishes. All others stay as they were."""

import re
from collections.abc import Iterator, Mapping

from dataflow.errors import UnsupportedError
from dataflow.formats.mir.body import Body
from dataflow.formats.mir.documents import TABLE_ENTRIES, Document
from dataflow.formats.mir.reader import Origin
from dataflow.ir import Function, Program

_SLOT = "  - {{ id: {0}, name: '', type: spill-slot, offset: 0, size: 8, alignment: 8 }}"


def write(program: Program) -> str:
    if not isinstance(origin := program.origin, Origin):
        raise UnsupportedError("MIR is written as a whole file: give the program, not one function", program.file)
    changed = {f.name: f for f in program if f != origin.functions.get(f.name)}
    parts = [origin.module.preamble]
    for name, document in origin.module.documents.items():
        rows = _allocated(changed[name], document, program) if name in changed else document.text
        parts.append("\n".join(["---", *rows, "..."]) + "\n")
    return "".join(parts)


def _allocated(function: Function, document: Document, program: Program) -> list[str]:
    if virtual := [name for name in function.variables if name.startswith("%")]:
        message = f"{function.name} has the virtual register {virtual[0]}, and only allocated code is written as MIR"
        raise UnsupportedError(message, program.file, function.line)
    body = Body(function, document)
    code = list(body.lines())
    return [*_sections(document, body.slots, body.tables), "body:             |", *code, ""]


def _sections(document: Document, slots: Mapping[str, int], tables: list[list[str]]) -> Iterator[str]:
    sections = dict(document.sections)
    sections["registers"] = "registers:       []"
    if "liveins" in sections:
        sections["liveins"] = re.sub(r"virtual-reg: '%\w+'", "virtual-reg: ''", sections["liveins"])
    if slots:
        own = sections["stack"].rstrip() if document.records("stack") else "stack:"
        sections["stack"] = "\n".join([own, *map(_SLOT.format, slots.values())])
    if tables:
        listed = (", ".join(f"'%{block}'" for block in table) for table in tables)
        sections["jumpTable"] = re.sub(TABLE_ENTRIES, lambda _: f"blocks: [ {next(listed)} ]", sections["jumpTable"])
    # These refer to instructions by their positions, and serve only the debugger.
    yield from (text for key, text in sections.items() if key not in ("callSites", "debugValueSubstitutions"))
