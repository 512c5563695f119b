"""What a run executed."""

import re
from typing import Any

from dataflow.ir import Function, Program
from dataflow.ir.interpreter import Execution
from dataflow.render.document import Heading, Part, Table


def _slot_traffic(function: Function, execution: Execution) -> dict[str, int]:
    """The reads and writes of stack slots, if the function names only registers and slots."""
    if not function.variables or not all(re.fullmatch(r"[rs]\d+", name) for name in function.variables):
        return {}
    loads = stores = 0
    for block in function.blocks:
        runs = execution.blocks[function.name, block.name]
        loads += runs * sum(name[0] == "s" for i in block.instructions for name in i.uses)
        stores += runs * sum(i.dest[0] == "s" for i in block.instructions if i.dest)
    return {"loads": loads, "stores": stores}


def profile_data(program: Program, execution: Execution) -> list[dict[str, Any]]:
    return [
        {
            "name": function.name,
            "instructions": sum(execution.blocks[function.name, b.name] * len(b.instructions) for b in function.blocks),
            "blocks": [{"name": b.name, "count": execution.blocks[function.name, b.name]} for b in function.blocks],
            "edges": [
                {"source": source, "target": target, "count": execution.edges[function.name, source, target]}
                for source, targets in function.successors.items()
                for target in targets
            ],
            **_slot_traffic(function, execution),
        }
        for function in program
    ]


def profile_parts(program: Program, execution: Execution) -> list[Part]:
    parts: list[Part] = []
    for data in profile_data(program, execution):
        traffic = f", {data['loads']} loads, {data['stores']} stores" if "loads" in data else ""
        parts.append(Heading(f"profile of {data['name']}: {data['instructions']} instructions{traffic}"))
        onward: dict[str, list[str]] = {block["name"]: [] for block in data["blocks"]}
        for edge in data["edges"]:
            onward[edge["source"]].append(f"{edge['target']}: {edge['count']}")
        rows = [(block["name"], str(block["count"]), ", ".join(onward[block["name"]])) for block in data["blocks"]]
        parts.append(Table(("block", "runs", "edges taken"), rows))
    return parts
