"""Find the table that an indirect jump goes through, as a compiler makes one for a `switch`.

    leaq   .L9(%rip), %rdx          .L9: .long .L3-.L9
    movslq (%rdx,%rax,4), %rax           .long .L5-.L9
    addq   %rdx, %rax                    .long .L3-.L9
    jmp    *%rax

The jump's target is followed back through the instructions that compute it, up to those that name a table.
"""

import re
from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from dataflow.formats.assembly.expressions import evaluate
from dataflow.formats.assembly.listing import Listing, symbols_in
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.statements import split_instruction
from dataflow.formats.assembly.steps import Mention, Run, Step


class Table(NamedTuple):
    labels: list[str]  # one for each entry
    statements: list[int]  # the positions of the directives that hold them


def find_tables(listing: Listing) -> dict[str, Table]:
    """By their labels: the pieces of data that hold nothing but labels of code, or their distances from the table."""
    tables = {}
    for name in listing.symbols & listing.labels.keys():
        table = Table([], [])
        for position in range(listing.labels[name] + 1, len(listing.statements)):
            statement = listing.statements[position]
            if statement.kind == "data":
                table.statements.append(position)
                table.labels.extend(_entry(each, name, listing) for each in split_instruction(statement.text)[1])
            if statement.kind not in ("data", "comment") or "" in table.labels[-1:]:
                break
        if table.labels and "" not in table.labels:
            tables[name] = table
    return tables


def _entry(text: str, table: str, listing: Listing) -> str:
    value = evaluate(text, {})
    match [term for term in value.symbols if term != (table, -1)] if value and not value.number else []:
        case [(label, 1)] if label in listing.labels and label not in listing.symbols:
            return label
    return ""


def with_labels_replaced(directive: str, labels: Mapping[str, str]) -> str:
    return re.sub(r"[\w.$]+", lambda name: labels.get(name[0], name[0]), directive)


def symbols_of(step: Step) -> set[str]:
    """Those that it takes the address of, or reads."""
    texts = (str(m.memory.displacement) if m.memory else m.text for m in step.mentions if _may_name_symbols(m))
    return {name for text in texts for name in symbols_in(text)}


def _may_name_symbols(mention: Mention) -> bool:
    if mention.memory:
        return isinstance(mention.memory.displacement, str)
    return not mention.place and mention.number is None and mention.role.word != "label"


def tables_behind(jump: Run, runs: Sequence[Run], tables: Set[str], machine: AssemblyMachine) -> set[str]:
    """The tables that the target of this block's last instruction may come from."""
    if not tables:
        return set()
    predecessors: dict[Run, list[Run]] = {run: [] for run in runs}
    for run in runs:
        for successor in run.successors:
            predecessors[successor].append(run)
    found = symbols_of(jump.steps[-1]) & tables
    work = [] if found else [(jump, len(jump.steps) - 1, place) for place in _read(jump.steps[-1], machine)]
    seen = set(work)
    for run, end, place in work:
        earlier = [(each, len(each.steps), place) for each in predecessors[run]]
        for position in range(end - 1, -1, -1):
            step = run.steps[position]
            if place in _written(step, machine):
                named = symbols_of(step) & tables
                found |= named
                is_origin = named or step.kind == "call" or step.repeats_operand
                earlier = [] if is_origin else [(run, position, source) for source in _read(step, machine)]
                break
        work += [each for each in earlier if each not in seen]
        seen.update(earlier)
    return found


def _stack_cell(mention: Mention, machine: AssemblyMachine) -> str:
    """A table's address may be spilled. A cell is known here only by how it is addressed."""
    memory = mention.memory
    is_cell = memory and memory.base in (machine.stack_pointer, machine.frame_pointer) and not memory.index
    return f"{memory.displacement}({memory.base})" if memory and is_cell else ""


def _read(step: Step, machine: AssemblyMachine) -> list[str]:
    cells = [_stack_cell(mention, machine) for mention in step.mentions if mention.role.reads]
    return [
        place for place in (*cells, *(place for place, _ in step.reads())) if place not in ("", machine.stack_pointer)
    ]


def _written(step: Step, machine: AssemblyMachine) -> list[str]:
    cells = [_stack_cell(mention, machine) for mention in step.mentions if mention.role.writes]
    return [*cells, *(place for place, _ in step.writes()), *(machine.results if step.kind == "call" else ())]
