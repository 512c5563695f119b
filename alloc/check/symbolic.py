"""Check that every instruction of a rewritten function reads what the original read, on every path.

It is a forward analysis on the engine, in the manner of regalloc2's checker: a fact says which
variables each place holds, and facts meet by intersection.
"""

from collections.abc import Iterator, Mapping

from alloc.check.alignment import Alignment, Mismatch, Step, Value
from alloc.check.arrivals import arrival_places
from alloc.check.assignment import too_many
from alloc.check.fault import Fault
from alloc.check.holdings import Facts, Holdings
from alloc.check.needed import Needed
from alloc.check.witness import explain_read
from alloc.machine.machine import is_slot, register_operands
from dataflow.cfg import FlowGraph, without_unreachable
from dataflow.engine.lattices import Lattice
from dataflow.engine.solver import Equations, fixpoint
from dataflow.ir import Function
from dataflow.text import first_repeat, natural

_UNVISITED: Lattice[Facts | None] = Lattice(None, lambda a, b: b if a is None else a if b is None else a & b)


def check_rewritten(
    original: Function, rewritten: Function, registers: int, arrivals: Mapping[str, str] | None = None
) -> tuple[list[Fault], dict[str, str]]:
    """The faults, with at most one wrong read; and where each parameter and input arrives.

    Parameters arrive by position. Unless `arrivals` says, an input arrives wherever its reads look for it.
    """
    original, rewritten = without_unreachable(original), without_unreachable(rewritten)
    faults = list(_breaches(rewritten, registers))
    try:
        alignment = Alignment(original, rewritten)
    except Mismatch as mismatch:
        return [*faults, mismatch.fault], {}
    if len(rewritten.params) < len(original.params):
        message = f"it must declare a place for each parameter, in order: {', '.join(original.params)}"
        return [*faults, Fault("mismatch", message, original.params, rewritten.line)], {}
    if shared := first_repeat(alignment.homes.values()):
        faults.append(Fault("machine", f"two variables whose address is taken share {shared}", (shared,)))
    needed = Needed(original)
    graph = FlowGraph([piece.successors for piece in alignment.pieces])
    arriving = dict(zip(original.params, rewritten.params))
    inputs = sorted(needed.inputs.union(alignment.homes).difference(arriving), key=natural)
    arrivals = arrivals or arrival_places(alignment, graph, arriving, inputs)
    taken = set(arriving.values())
    for name in inputs:
        if name in arrivals and arrivals[name] not in taken:
            arriving[name] = arrivals[name]
            taken.add(arrivals[name])
    entry = frozenset((place, name) for name, place in arriving.items())
    return [*faults, *_wrong_read(alignment, graph, needed, entry)], arriving


def _wrong_read(alignment: Alignment, graph: FlowGraph, needed: Needed, entry: Facts) -> Iterator[Fault]:
    wrong: dict[int, tuple[int, Value, Value]] = {}  # a piece's last visit overwrites its earlier ones

    def transfer(number: int, facts: Facts | None) -> Facts | None:
        piece, holdings = alignment.pieces[number], Holdings(facts or (), alignment.homes)
        wrong.pop(number, None)
        for position, action in enumerate(piece.actions):
            if isinstance(action, Step) and number not in wrong and (unmet := holdings.unmet(action)):
                wrong[number] = (position, *unmet[0])
            holdings.apply(action)
        # Forgetting is always safe, and without it the facts would grow with the function.
        node = needed.cfg.number[piece.end.block]
        written = (i.dest for i in needed.cfg.blocks[node].body[: piece.end.position] if i.dest)
        return holdings.facts(needed.at_start[node].union(written, alignment.homes))

    fixpoint(graph, Equations("forward", _UNVISITED, transfer, lambda _: entry, monotone=True))
    if wrong:
        first = next(number for number in reversed(graph.postorder) if number in wrong)
        yield explain_read(alignment, graph, entry, first, *wrong[first])


def _breaches(function: Function, registers: int) -> Iterator[Fault]:
    """What the machine cannot do."""
    slots = set(filter(is_slot, function.variables))
    yield from too_many(set(function.variables) - slots, registers, "s0, s1...")
    for name in function.addressed:
        if name not in slots:
            yield Fault("machine", f"it takes the address of {name}, which is not a slot", (name,))
    for i in function.instructions() if slots else ():
        if i.op == "phi" or (i.dest not in slots and slots.isdisjoint(i.uses)):
            continue
        if i.copied is not None:
            if i.dest in slots and i.copied in slots:
                yield Fault("machine", f"`{i}` copies from slot to slot; go through a register", (i.copied,), i.line)
        elif misplaced := [name for name in (*register_operands(i), i.dest) if name in slots]:
            message = f"`{i}` needs a register in place of the slot {misplaced[0]}"
            yield Fault("machine", f"{message}; loads and stores are plain copies", (misplaced[0],), i.line)
