"""Bril may not copy a variable that has no value, but it may copy `undef`.

A variable that only some paths set is moved and stored on all of them, if its live range is split after they join.
So the function opens by giving `undef` to each place that might be copied too soon.
"""

from dataflow.cfg import Cfg
from dataflow.ir import UNDEF, Block, Function, Instruction, assign
from dataflow.passes.edges import labels_in
from dataflow.text import fresh


def with_undef_first(function: Function) -> Function:
    copies = _copied_before_set(function)
    if not copies:
        return function
    first, *others = function.blocks
    opening = [assign(name, UNDEF, copy.type, first.line) for name, copy in sorted(copies.items())]
    if function.predecessors[first.name]:
        entry = Block(fresh("entry", labels_in(function)), tuple(opening), (), first.line)
        return function.holding([entry, first, *others])
    return function.holding([first.holding([*opening, *first.instructions]), *others])


def _copied_before_set(function: Function) -> dict[str, Instruction]:
    """Each such place, with a copy of it. Search back from every copy, up to where its source is written."""
    cfg = Cfg.of(function)
    written: list[set[str]] = []
    waiting: list[tuple[int, str, Instruction]] = []
    for node, block in enumerate(cfg.blocks):
        waiting += [(node, name, phi) for phi in block.phis for name in phi.uses]  # those of a swap
        written.append({name for phi in block.phis for name in phi.results})
        for instruction in block.body:
            if instruction.copied is not None and instruction.copied not in written[node]:
                waiting.append((node, instruction.copied, instruction))
            written[node].update(instruction.results)
    at_start: list[dict[str, Instruction]] = [{} for _ in cfg.blocks]
    while waiting:
        node, name, copy = waiting.pop()
        if name not in at_start[node]:
            at_start[node][name] = copy
            waiting += [(source, name, copy) for source in cfg.predecessors[node] if name not in written[source]]
    return {name: copy for name, copy in at_start[0].items() if name not in function.params}
