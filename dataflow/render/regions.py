"""The traces of a function: JSON, a table, and a picture of its flow graph."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

from dataflow.passes.regions.profile import Profile
from dataflow.passes.regions.traces import side_entrances
from dataflow.render import dot
from dataflow.render.document import Heading, Part, Table
from dataflow.text import count

Traces = Sequence[Sequence[int]]
_FILLS = ("#f4a582", "#fddbc7", "#fff2b3", "#d9f0d3", "#d1e5f0")  # from the hottest trace down


def traces_data(profile: Profile, traces: Traces) -> dict[str, Any]:
    names, blocks = profile.cfg.names, profile.cfg.blocks
    rows = [
        {
            "blocks": [names[block] for block in trace],
            "runs": profile.runs[trace[0]],
            "instructions": sum(profile.runs[block] * len(blocks[block].instructions) for block in trace),
            "side_entrances": [
                {"source": names[source], "target": names[target], "count": profile.taken[source, target]}
                for source, target in side_entrances(profile, trace)
            ],
        }
        for trace in traces
    ]
    ran = {names[block] for trace in traces for block in trace}
    cold = [block.name for block in profile.function.blocks if block.name not in ran]
    return {"name": profile.function.name, "traces": rows, "never_run": cold}


def traces_parts(profile: Profile, traces: Traces) -> list[Part]:
    data = traces_data(profile, traces)
    if not traces:
        return [Heading(f"traces of {data['name']}"), "This run never called it."]
    total = sum(trace["instructions"] for trace in data["traces"])
    rows = [
        [
            str(number),
            " ".join(trace["blocks"]),
            str(trace["runs"]),
            f"{trace['instructions'] / max(total, 1):.0%}",
            ", ".join(f"{edge['source']} -> {edge['target']}: {edge['count']}" for edge in trace["side_entrances"]),
        ]
        for number, trace in enumerate(data["traces"], 1)
    ]
    return [
        Heading(f"traces of {data['name']}: {count(total, 'instruction')} run"),
        Table(("trace", "blocks", "runs", "share", "side entrances"), rows),
        *([f"Never run: {', '.join(data['never_run'])}."] if data["never_run"] else []),
    ]


def traces_dot(found: Iterable[tuple[Profile, Traces]]) -> str:
    """Each trace is framed and its edges are heavy; a side entrance is dashed."""
    statements = ["node [shape=box]"]
    for number, (profile, traces) in enumerate(found):
        statements.append(dot.cluster(number, profile.function.name, _function_dot(f"f{number}", profile, traces)))
    return dot.graph(statements)


def _function_dot(prefix: str, profile: Profile, traces: Traces) -> Iterable[str]:
    for number, block in enumerate(profile.cfg.blocks):
        runs = profile.runs[number]
        label = dot.quoted(f"{block.name}: {count(runs, 'run')}", *(f"  {i}" for i in block.instructions), left=True)
        yield f"{prefix}n{number} [label={label}, {'style=filled, fillcolor=white' if runs else 'style=dotted'}]"
    for rank, trace in enumerate(traces):
        members = "; ".join(f"{prefix}n{block}" for block in trace)
        look = f'label="trace {rank + 1}"; labeljust=l; style=filled; fillcolor="{_FILLS[min(rank, len(_FILLS) - 1)]}"'
        yield f"subgraph cluster{prefix}t{rank} {{ {look}; {members} }}"
    styles = {edge: ", penwidth=3, weight=10" for trace in traces for edge in pairwise(trace)}
    styles |= {edge: ", style=dashed" for trace in traces for edge in side_entrances(profile, trace)}
    for (source, target), taken in profile.taken.items():
        yield f'{prefix}n{source} -> {prefix}n{target} [label=" {taken}"{styles.get((source, target), "")}]'
