"""Dominators, SSA construction and mem2reg, as JSON and as tables. The steps come from their trace events."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from dataflow.cfg import Cfg, Dominators
from dataflow.formats.llvm.names import value_text
from dataflow.ir import Function, Operand
from dataflow.ir.spelling import operand_text
from dataflow.passes.mem2reg import Outcome, Promotion
from dataflow.passes.phi_folding import Folded
from dataflow.passes.phis import Event, Filled, Placed, Renamed
from dataflow.passes.ssa import Construction
from dataflow.render.document import Heading, Part, Table
from dataflow.render.dominators import dominator_rows, dominator_table
from dataflow.text import braces, count


def construction_data(built: Construction, steps: bool = False) -> dict[str, Any]:
    data = {"name": built.function.name, "form": built.form, "phis": built.phis}
    return data | ({"steps": _steps_data(built.function, built.cfg, built.dominators, built.trace)} if steps else {})


def construction_parts(built: Construction, steps: bool = False) -> list[Part]:
    function = built.function
    parts: list[Part] = [Heading(f"{built.form} SSA of {function.name}: {count(built.phis, 'phi')} placed")]
    if function.addressed:
        parts.append(f"Not renamed, because their address is taken: {', '.join(function.addressed)}.")
    if steps:
        parts += _steps_parts(function, built.cfg, built.dominators, built.trace, "variable")
    return parts


def verdict_data(problems: Mapping[str, list[str]]) -> list[dict[str, Any]]:
    return [{"name": name, "valid": not errors, "errors": errors} for name, errors in problems.items()]


def verdict_parts(problems: Mapping[str, list[str]]) -> list[Part]:
    parts: list[Part] = []
    for name, errors in problems.items():
        parts += [Heading(f"{name} is {'not ' if errors else ''}in strict SSA form"), *errors]
    return parts


def removal_data(function: Function) -> dict[str, Any]:
    """What `unssa` reports, from the function as it was."""
    return {"name": function.name, "phis": sum(len(block.phis) for block in function.blocks)}


def removal_heading(function: Function) -> Heading:
    return Heading(f"{function.name}: {count(removal_data(function)['phis'], 'phi')} removed")


def promotion_data(promotion: Promotion, steps: bool = False) -> dict[str, Any]:
    function = promotion.function
    cells = [{"name": o.cell, "line": o.line, "promoted": o.promoted, "reason": o.reason} for o in promotion.outcomes]
    rounds = [
        {"cells": [o.cell for o in r.outcomes]} | _steps_data(function, r.cfg, r.dominators, r.events)
        for r in promotion.trace
    ]
    return {"name": function.name, "phis": promotion.phis, "cells": cells} | ({"steps": rounds} if steps else {})


def promotion_parts(promotion: Promotion) -> list[Part]:
    function, outcomes = promotion.function, promotion.outcomes
    promoted = f"{sum(o.promoted for o in outcomes)} of {count(len(outcomes), 'cell')} promoted"
    parts: list[Part] = [Heading(f"mem2reg of {function.name}: {promoted}, {count(promotion.phis, 'phi')}")]
    if outcomes:
        parts.append(Table(["cell", "line", "result", "reason"], [_outcome_row(function, o) for o in outcomes]))
    for number, round in enumerate(promotion.trace, 1):
        cells = ", ".join(_spelled(function, outcome.cell) for outcome in round.outcomes)
        parts.append(Heading(f"Round {number}: {cells}"))
        if round.events:
            parts += _steps_parts(function, round.cfg, round.dominators, round.events, "cell")
        else:
            parts.append("Each takes a shortcut, and needs no phi.")
    return parts


def _outcome_row(function: Function, outcome: Outcome) -> list[str]:
    result = "promoted" if outcome.promoted else "stays"
    return [_spelled(function, outcome.cell), str(outcome.line), result, outcome.reason]


def _spelled(function: Function, operand: Operand) -> str:
    return value_text(operand) if function.traits.ssa else operand_text(operand)


def _steps_data(
    function: Function, cfg: Cfg, dominators: Dominators, events: Sequence[Event | Folded]
) -> dict[str, Any]:
    placement = [
        {
            "name": e.name,
            "defining": e.defining,
            "using": e.using,
            "phis": [{"block": join, "frontier_of": cause} for join, cause in e.phis],
            "declined": e.declined,
        }
        for e in events
        if isinstance(e, Placed)
    ]
    return {
        "dominators": dominator_rows(cfg, dominators),
        "placement": placement,
        "renaming": [dict(zip(_RENAMING, row)) for row in _renaming_rows(function, events)],
        "folding": [dict(zip(_FOLDING, row)) for row in _folding_rows(function, events)],
    }


_RENAMING = ("block", "code", "becomes", "stack")
_FOLDING = ("phi", "becomes", "reason")


def _steps_parts(
    function: Function, cfg: Cfg, dominators: Dominators, events: Sequence[Event | Folded], noun: str
) -> list[Part]:
    placement = [
        [
            _spelled(function, e.name),
            braces(e.defining),
            braces(e.using),
            ", ".join(f"{join} in DF({cause})" for join, cause in e.phis),
            ", ".join(e.declined),
        ]
        for e in events
        if isinstance(e, Placed)
    ]
    parts: list[Part] = [
        Heading("1. Dominance frontiers"),
        dominator_table(cfg, dominators),
        Heading("2. Phi placement"),
        "A write needs a phi in each block of its frontier, DF, and that phi is a write too.",
        Table([noun, "written in", "read first in", "phi at", "no phi, as it is dead at"], placement),
        Heading("3. Renaming"),
        "Down the dominator tree, a write pushes and a read takes the top. Coming back up pops.",
        Table(_RENAMING, _renaming_rows(function, events)),
    ]
    if folding := _folding_rows(function, events):
        parts += [Heading("4. Phis that merge nothing"), Table(_FOLDING, folding)]
    return parts


def _renaming_rows(function: Function, events: Iterable[Event | Folded]) -> list[list[str]]:
    rows = []
    for event in events:
        if isinstance(event, Filled):
            code = f"phi for {_spelled(function, event.name)} in {event.successor}"
            rows.append([event.block, code, f"operand {_spelled(function, event.operand)}", ""])
        elif isinstance(event, Renamed):
            name, stack = _spelled(function, event.name), [_spelled(function, value) for value in event.stack]
            code = f"phi for {name}" if event.before.op == "phi" else str(event.before)
            if event.after:
                result = str(event.after)
            elif event.before.op == "phi":
                result = f"{stack[-1] if stack else name} = phi(...)"
            elif event.before.dest:
                result = f"deleted; {_spelled(function, event.before.dest)} is {stack[-1] if stack else 'undef'}"
            else:
                result = "deleted"
            rows.append([event.block, code, result, f"{name}: {', '.join(stack)}" if stack else ""])
    return rows


def _folding_rows(function: Function, events: Iterable[Event | Folded]) -> list[list[str]]:
    return [
        [
            _spelled(function, e.phi),
            _spelled(function, e.value),
            "it merges only this value and undef" if e.with_undef else "it has no other value",
        ]
        for e in events
        if isinstance(e, Folded)
    ]
