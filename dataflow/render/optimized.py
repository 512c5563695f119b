"""What the optimizations did to each function."""

from collections.abc import Sequence
from typing import Any

from dataflow.ir import Function, Program
from dataflow.render.document import Part, Table


def _size(function: Function) -> int:
    return sum(len(block.instructions) for block in function.blocks)


def optimized_data(names: Sequence[str], before: Program, after: Program) -> list[dict[str, Any]]:
    return [
        {"name": name, "instructions_before": _size(before[name]), "instructions_after": _size(after[name])}
        for name in names
    ]


def optimized_parts(names: Sequence[str], before: Program, after: Program) -> list[Part]:
    rows = [[str(cell) for cell in row.values()] for row in optimized_data(names, before, after)]
    notes = ["The phis were first turned into copies."] if any(before[name].has_phis for name in names) else []
    return [Table(("function", "instructions before", "after"), rows), *notes]
