"""What the template of an allocation's page is given: the pictures and the code of a round, and of a result."""

import re
from typing import Any

from markupsafe import Markup

from alloc.judge.allocation import Allocation, CheckedCode
from alloc.render import pictures
from alloc.render.chart import Chart
from alloc.render.frames import RoundAnimation
from alloc.render.locations import PlaceChart
from alloc.teach.listing import Listing
from dataflow.ir import Function
from dataflow.ir.machine import is_slot
from dataflow.render.page import inline_svg


def is_charted(allocation: Allocation) -> bool:
    """A value that is split has no one color in a graph."""
    return allocation.splits and not isinstance(allocation.form, CheckedCode)


def _graph(dot: str) -> Markup:
    """Graphviz's SVG, with each node's color as `--fill`, and keys on its name and its register."""
    svg = re.sub(r'<ellipse fill="(#\w+)"', r'<ellipse style="--fill: \1"', pictures.graph_svg(dot))
    texts = r'(?s)(class="node (g\d+)n(\d+)">.*?<text)(.*?</text>\s*<text)'
    return inline_svg(re.sub(texts, r'\1 class="\2t\3"\4 class="\2p\3"', svg))


def _allocated_rows(function: Function) -> list[tuple[str, str, bool]]:
    """Each line of code with the block that it starts, if any, and whether it touches a slot."""
    rows = []
    if function.params:
        rows.append(("", f"live-in: {' '.join(function.params)}", any(map(is_slot, function.params))))
    for block in function.blocks:
        if not block.instructions:
            rows.append((block.name, "", False))
        for n, instruction in enumerate(block.instructions):
            spills = any(map(is_slot, (*instruction.uses, instruction.dest or "")))
            rows.append(("" if n else block.name, str(instruction), spills))
    return rows


def result_view(allocation: Allocation, title: str) -> dict[str, Any]:
    view = {"title": f"{title}: cost {allocation.cost}"}
    if is_charted(allocation):
        return view | {"places": PlaceChart(allocation, "x").view()}
    rows = _allocated_rows(allocation.function) if allocation.function else []
    return view | {"rows": rows, "graph": "" if allocation.splits else _graph(pictures.allocation_dot(allocation))}


def round_view(animation: RoundAnimation) -> dict[str, Any]:
    run, round = animation.run, animation.round
    allocation, key = run.allocation, f"g{round.number}"
    colors = pictures.fills(allocation)
    listing = Listing(allocation.task, round.spilled) if allocation.task.has_code else None
    places = {step.nodes[0]: "spill" for step in round.steps if step.kind == "spill"} | round.registers
    if listing and run.scans:
        chart = Chart(listing, places, colors, allocation.registers, key).svg()
        return {"key": key, "rows": (), "chart": Markup(chart)}
    graph = _graph(pictures.graph_dot(round.graph, places, colors, key=key, merges=animation.merges))
    return {"key": key, "rows": listing.rows if listing else (), "graph": graph}
