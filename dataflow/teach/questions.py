"""What a sheet asks: an IN and an OUT of each block, or of each statement that the user wrote."""

from dataflow.ir import Function
from dataflow.teach.system import System


def usual_units(function: Function) -> list[str]:
    """What a sheet may be per, if nobody says: the likeliest first. A structured program shows no blocks."""
    is_lowered = any(instruction.span for instruction in function.instructions())
    return ["instruction", "block"] if is_lowered else ["block"]


def questions(system: System) -> dict[str, dict[str, int]]:
    """For each name on the sheet, the node whose IN is meant and the node whose OUT is.

    They differ for a statement with a branch inside it. One that is left by several of its pieces has no one OUT.
    """
    if system.per == "block" or not any(statement.span for statement in system.flow.statements):
        return {name: {"IN": node, "OUT": node} for node, name in enumerate(system.names)}
    number = {node.statement: n for n, node in enumerate(system.nodes)}
    successors, found = system.graph.successors, {}
    for statement in system.flow.statements:
        later = {number[piece] for piece in statement.rest}
        last = [n for n in (number[statement], *later) if not successors[n] or not later.issuperset(successors[n])]
        found[statement.name] = {"IN": number[statement]} | ({"OUT": last[0]} if len(last) == 1 else {})
    return found
