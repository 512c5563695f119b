"""Solvers written by hand for one analysis each. They return the facts at the start of each block."""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

from dataflow.cfg import Cfg
from dataflow.ir import Function


def _sweep(
    order: Sequence[int], sources: Any, sinks: Any, gen: list[int], kill: list[int]
) -> tuple[list[int], list[int]]:
    incoming, outgoing, stale = [0] * len(gen), [0] * len(gen), [True] * len(gen)
    while any(stale):
        for block in order:
            if stale[block]:
                stale[block], fact = False, 0
                for source in sources[block]:
                    fact |= outgoing[source]
                incoming[block] = fact
                fact = gen[block] | fact ^ fact & kill[block]
                if fact != outgoing[block]:
                    outgoing[block] = fact
                    for sink in sinks[block]:
                        stale[sink] = True
    return incoming, outgoing


def liveness_bits(function: Function) -> list[int]:
    cfg, gen, kill = Cfg.of(function), [], []
    bit = {name: 1 << n for n, name in enumerate(function.variables)}
    for block in cfg.blocks:
        used = defined = 0
        for instruction in reversed(block.instructions):
            if instruction.dest:
                defined |= (written := bit[instruction.dest])
                used ^= used & written
            for name in instruction.uses:
                used |= bit[name]
        gen.append(used)
        kill.append(defined)
    return _sweep(cfg.postorder, cfg.successors, cfg.predecessors, gen, kill)[1]


def _number_definitions(cfg: Cfg) -> tuple[list[dict[str, int]], dict[str, list[int]]]:
    """The last definition of each variable in each block, and all definitions of each variable."""
    last: list[dict[str, int]] = []
    of, number = defaultdict(list), 0
    for block in cfg.blocks:
        last.append({})
        for instruction in block.instructions:
            if instruction.dest:
                last[-1][instruction.dest] = number
                of[instruction.dest].append(number)
                number += 1
    return last, of


def reaching_definitions_bits(function: Function) -> list[int]:
    cfg = Cfg.of(function)
    last, of = _number_definitions(cfg)
    masks = {name: sum(1 << n for n in numbers) for name, numbers in of.items()}
    gen, kill = [0] * len(cfg), [0] * len(cfg)
    for block, definitions in enumerate(last):
        for name, number in definitions.items():
            gen[block] |= 1 << number
            kill[block] |= masks[name]
    return _sweep(cfg.postorder[::-1], cfg.predecessors, cfg.successors, gen, kill)[0]


def _worklist(
    sources: Any, sinks: Any, gen: list[set[Any]], kill: list[set[Any]]
) -> tuple[list[set[Any]], list[set[Any]]]:
    """The textbook's: first in, first out, starting with every block in the order of the text."""
    incoming: list[set[Any]] = [set() for _ in gen]
    outgoing: list[set[Any]] = [set() for _ in gen]
    queue, queued = deque(range(len(gen))), set(range(len(gen)))
    while queue:
        queued.remove(block := queue.popleft())
        incoming[block] = set().union(*[outgoing[source] for source in sources[block]])
        fact = gen[block] | (incoming[block] - kill[block])
        if fact != outgoing[block]:
            outgoing[block] = fact
            queue += [sink for sink in sinks[block] if sink not in queued]
            queued.update(sinks[block])
    return incoming, outgoing


def liveness_sets(function: Function) -> list[set[Any]]:
    cfg = Cfg.of(function)
    gen: list[set[Any]] = [set() for _ in cfg.blocks]
    kill: list[set[Any]] = [set() for _ in cfg.blocks]
    for block, used, defined in zip(cfg.blocks, gen, kill):
        for instruction in block.instructions:
            used.update(name for name in instruction.uses if name not in defined)
            defined.add(instruction.dest)
    return _worklist(cfg.successors, cfg.predecessors, gen, kill)[1]


def reaching_definitions_sets(function: Function) -> list[set[Any]]:
    cfg = Cfg.of(function)
    last, of = _number_definitions(cfg)
    gen = [set(definitions.values()) for definitions in last]
    kill = [{number for name in definitions for number in of[name]} for definitions in last]
    return _worklist(cfg.predecessors, cfg.successors, gen, kill)[0]
