"""Definitions as the books write them: `(x, 5)` is the one of x at label 5, and `(x, ?)` is x's value on entry."""

import re
from collections.abc import Iterator

from dataflow.spec.compile.universes import Definitions

PAIR = re.compile(r"[(⟨〈<]\s*(?P<first>[^\s(),<>⟨⟩]+)\s*[,;]\s*(?P<second>(?:line )?[^\s(),<>⟨⟩]+)\s*[)⟩〉>]")
ON_ENTRY = ("?", "entry")


def spellings(universe: Definitions) -> Iterator[tuple[str, int]]:
    """The other names of each definition. Its place is its label, and also its line unless that could be a label."""
    sites = list(zip(universe.order, universe.sites))
    steps = {bit: universe.instruction(block, step) for bit, (block, step, _) in sites if block >= 0}
    numbered = any(statement.name.isdigit() for statement in universe.flow.statements)
    for bit, (_, _, variable) in sites:
        places: list[str] = list(ON_ENTRY)
        if step := steps.get(bit):
            yield f"{variable}@{step.line}", bit
            places = [
                f"line {step.line}",
                *([step.label] if step.label else []),
                *([] if numbered else [str(step.line)]),
            ]
        for place in places:
            for form in "({variable},{place})", "({place},{variable})", "{variable}_{place}", "{variable}{place}":
                yield form.format(variable=variable, place=place), bit


def unset_variables(text: str) -> set[str]:
    """The variables that the text pairs with a question mark."""
    pairs = ({pair["first"], pair["second"]} for pair in PAIR.finditer(text))
    return {name for pair in pairs if "?" in pair for name in pair - {"?"}} | set(re.findall(r"(\w+?)_?\?", text))
