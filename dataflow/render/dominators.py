"""The dominator tree and the dominance frontiers of a function: JSON, a table and a picture."""

from collections.abc import Iterable
from typing import Any

from dataflow.cfg import Cfg, Dominators
from dataflow.ir import Function
from dataflow.render import dot
from dataflow.render.document import Heading, Part, Table
from dataflow.text import braces


def dominator_rows(cfg: Cfg, dominators: Dominators) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "idom": cfg.names[dominators.idom[n]] if n else None,
            "children": [cfg.names[child] for child in dominators.children[n]],
            "frontier": [cfg.names[join] for join in dominators.frontiers[n]],
        }
        for n, name in enumerate(cfg.names)
    ]


def dominator_table(cfg: Cfg, dominators: Dominators) -> Table:
    rows = [
        [row["name"], row["idom"] or "", braces(row["children"]), braces(row["frontier"])]
        for row in dominator_rows(cfg, dominators)
    ]
    return Table(["block", "idom", "children", "frontier"], rows)


def dominators_data(function: Function) -> dict[str, Any]:
    cfg = Cfg.of(function)
    unreachable = [block.name for block in cfg.unreachable]
    return {"name": function.name, "blocks": dominator_rows(cfg, Dominators(cfg)), "unreachable": unreachable}


def dominators_parts(function: Function) -> list[Part]:
    cfg = Cfg.of(function)
    return [
        Heading(f"dominators of {function.name}"),
        dominator_table(cfg, Dominators(cfg)),
        *unreachable_notes([function]),
    ]


def unreachable_notes(functions: Iterable[Function]) -> list[Part]:
    dead = {f.name: ", ".join(block.name for block in Cfg.of(f).unreachable) for f in functions}
    return [f"Unreachable in {name}, and left out: {blocks}." for name, blocks in dead.items() if blocks]


def dominators_dot(functions: Iterable[Function]) -> str:
    """One tree for each function, with each block's frontier under its name."""
    statements = ["node [shape=box, style=rounded]"]
    for number, function in enumerate(functions):
        cfg = Cfg.of(function)
        dominators = Dominators(cfg)
        tree = []
        for n, row in enumerate(dominator_rows(cfg, dominators)):
            frontier = [f"DF = {braces(row['frontier'])}"] if row["frontier"] else []
            tree.append(f"f{number}n{n} [label={dot.quoted(row['name'], *frontier)}]")
            tree += [f"f{number}n{n} -> f{number}n{child}" for child in dominators.children[n]]
        statements.append(dot.cluster(number, function.name, tree))
    return dot.graph(statements)
