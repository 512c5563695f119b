"""Colored copies, as the walks that `realize` takes. It goes on to find the slots and to write the edits."""

from collections.abc import Mapping, Sequence

from alloc.model.code import Operand
from alloc.oracle.split.copies.build import READ, START, TICKS, WRITE
from alloc.oracle.split.copies.model import CopyModel
from alloc.oracle.split.network import Node
from alloc.splitting.realize.operands import Seating
from alloc.splitting.realize.registers import Copies, Visit, Walk, Where
from alloc.splitting.values.steps import ValueStep
from alloc.splitting.values.values import Values
from dataflow.ir.machine import Register


class NoSeat(Exception):
    """No register will do for an operand, for a reason that the model does not know."""


def walks_of(model: CopyModel, registers: Mapping[Node, Sequence[Register]]) -> dict[int, Walk]:
    values = model.pressure.values
    held: list[Copies] = [[] for _ in range(len(values.steps) * TICKS)]
    for node, stretch in model.stretches.items():
        if copies := [(node.value, register) for register in registers[node]]:
            for tick in range(stretch.first, stretch.last + 1):
                held[tick] += copies
    walks = {}
    for block, steps in values.blocks.items():
        visits = [_visit(values, step, held[step.number * TICKS : (step.number + 1) * TICKS]) for step in steps]
        at_start, at_end = held[steps[0].number * TICKS + START], held[steps[-1].number * TICKS + WRITE]
        walks[block] = Walk(dict(at_start), visits, visits[-1].after, at_start, at_end)
    return walks


def _visit(values: Values, step: ValueStep, held: Sequence[Copies]) -> Visit:
    before = set(held[START])
    reading = [copy for copy in held[READ] if copy[0] not in step.writes]
    staying = [copy for copy in reading if copy in before]
    arriving = [copy for copy in reading if copy not in before]
    head = dict([*held[START], *staying])  # a copy that stays is the best source for the others
    written = dict(held[WRITE])
    after: Where = {v: r for v, r in written.items() if v not in step.dying or v in values.constants}
    results = [written.get(value) for value in step.writes]
    tied = {result.tied: at for result, at in zip(step.results, results)}
    uses = [
        tied[position] if position in tied else _seat(values, step, use, value, held, results)
        for position, (use, value) in enumerate(zip(step.uses, step.reads))
    ]
    kept = {value: register for value, register in after.items() if value not in step.writes}
    return Visit(step, [], head, arriving, Seating(uses, results, kept), after, staying)


def _seat(
    values: Values, step: ValueStep, use: Operand, value: int, held: Sequence[Copies], results: list[Register | None]
) -> Register | None:
    """None stands for a slot."""
    spoiled = {at for result, at in zip(step.results, results) if result.early or use.late}
    spoiled.update(step.clobbers if use.late else ())
    holding = use.registers if value in values.undefined else [r for v, r in held[READ] if v == value]
    register = next((r for r in holding if r in use.registers and r not in spoiled), None)
    if register is None and not use.takes_slot:
        raise NoSeat
    return register
