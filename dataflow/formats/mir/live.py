"""Which registers and slots are live in allocated code."""

from attrs import evolve

from dataflow.cfg import Cfg
from dataflow.formats.mir import riscv
from dataflow.ir import Function, Instruction


def live_before(instruction: Instruction, live: frozenset[str]) -> frozenset[str]:
    clobbers = instruction.signature.clobbers if instruction.signature else ()
    return live.difference(instruction.results, clobbers).union(instruction.uses)


def live_into(cfg: Cfg) -> list[frozenset[str]]:
    found: list[frozenset[str]] = [frozenset()] * len(cfg)
    waiting = dict.fromkeys(range(len(cfg)))
    while waiting:
        node, _ = waiting.popitem()
        live = frozenset().union(*(found[successor] for successor in cfg.successors[node]))
        for instruction in reversed(cfg.blocks[node].instructions):
            live = live_before(instruction, live)
        if live != found[node]:
            found[node] = live
            waiting |= dict.fromkeys(cfg.predecessors[node])
    return found


def slots_apart(function: Function) -> Function:
    """Give each web of stores and loads a slot of its own.

    After a `longjmp`, a slot must still hold what it did at the `setjmp`, though that looked dead in between.
    """
    cfg, registers = Cfg.of(function), {*riscv.INTEGERS, *riscv.FLOATS}
    live_in = live_into(cfg)
    merged: dict[str, str] = {}

    def web(name: str) -> str:
        while name in merged:
            name = merged[name]
        return name

    blocks = []
    for node, block in enumerate(cfg.blocks):
        current = {slot: f"{slot} into {node}" for slot in live_in[node] - registers}
        code = []
        for position, instruction in enumerate(block.instructions):
            reading = instruction.reading(lambda name: current.get(name, name))  # noqa: B023 (it is called at once)
            current |= {slot: f"{slot} at {node}.{position}" for slot in instruction.results if slot not in registers}
            code.append(reading.writing(lambda name: current.get(name, name)))  # noqa: B023
        blocks.append(block.holding(code))
        for successor in cfg.successors[node]:
            for slot in sorted(live_in[successor] - registers):
                if (ours := web(current[slot])) != (theirs := web(f"{slot} into {successor}")):
                    merged[ours] = theirs
    return evolve(
        function, blocks=tuple(b.holding(i.reading(web).writing(web) for i in b.instructions) for b in blocks)
    )
