"""What every reader does once it has cut a function into blocks."""

import re
from collections.abc import Collection

from dataflow.cfg.graph import reachable
from dataflow.errors import InputError
from dataflow.ir import Function
from dataflow.text import first_repeat, fresh, hint


def block_names(given: list[str | None], lines: list[int], labels: Collection[str]) -> list[str]:
    """Name the unnamed blocks B1, B2... by position, or by line if the user has such labels."""
    numbered = not any(re.fullmatch(r"[Bb]\d+", label) for label in labels)
    taken = set(labels)
    names = []
    for position, (name, line) in enumerate(zip(given, lines), 1):
        names.append(name or fresh(f"B{position}" if numbered else f"line{line}", taken))
        taken.add(names[-1])
    return names


def missing_label(label: str, known: Collection[str], file: str, line: int) -> InputError:
    mend = hint(label, known) if not label.isdigit() else ""
    return InputError(f"there is no label {label!r}{mend or '; put it on the statement to jump to'}", file, line)


def check_unique(names: Collection[str], what: str, file: str, line: int = 0) -> None:
    if (name := first_repeat(names)) is not None:
        raise InputError(f"{what} {name!r} is declared twice", file, line)


def check_phis(function: Function) -> None:
    """Phis open their block, and have one operand for each edge that can be taken."""
    runs = None
    for block in function.blocks:
        if "phi" not in [instruction.op for instruction in block.instructions]:
            continue
        if late := next((i for i in block.body if i.op == "phi"), None):
            message = "a phi must come before the other statements of its block"
            raise InputError(message, function.file, late.line)
        runs = runs or reachable(function)
        predecessors = dict.fromkeys(function.predecessors[block.name])
        check_unique([phi.dest or "" for phi in block.phis], "the phi for", function.file, block.line)
        for phi in block.phis:
            sources, problem = set(phi.targets), None
            if block is function.blocks[0]:
                problem = "a phi in the first block has no value on entry; put a block before it"
            elif len(sources) < len(phi.targets):
                problem = f"the phi has two operands for {first_repeat(phi.targets)}"
            elif stranger := next((s for s in phi.targets if s not in predecessors), None):
                problem = f"{stranger} is not a predecessor of {block.name}; they are {', '.join(predecessors)}"
            elif absent := next((p for p in predecessors if p in runs and p not in sources), None):
                problem = f"the phi has no operand for the edge from {absent}"
            if problem:
                raise InputError(problem, function.file, phi.line)
