"""Check somebody's rewritten function against the original."""

from collections.abc import Callable, Sequence

from attrs import evolve

from alloc.check.fault import Fault, TimeBudget
from alloc.check.places import Places
from alloc.check.reading import Reading, best_reading
from alloc.targets.rewritten import Flaw, Rewritten
from dataflow.ir import Function, Instruction
from dataflow.ir.machine import Machine
from dataflow.passes.unssa import from_ssa


def check_rewritten(
    original: Function,
    rewritten: Rewritten | Function,
    target: Machine | int,
    inputs: Sequence[str] = (),
    budget: TimeBudget | None = None,
    spell: Callable[[Instruction], str] = str,
) -> Reading:
    """Parameters arrive by position. So do the `inputs`, if they are declared and that works out; and else each
    arrives wherever its reads look for it."""
    given = rewritten if isinstance(rewritten, Rewritten) else Rewritten(rewritten)
    original, budget = from_ssa(original), budget or TimeBudget()
    places = Places(original, given, target, spell)
    faults = list(map(_as_fault, given.flaws))
    if any(fault.kind == "mismatch" for fault in faults):
        return Reading(faults)
    faults += places.faults()
    reading = best_reading(original, places, inputs, budget)
    if isinstance(target, int):
        return evolve(reading, faults=faults + reading.faults)
    # A name that is no register of the machine is said once, and not again at each instruction that has it.
    strangers = {name for fault in faults if fault.kind == "registers" for name in fault.names}
    news = [fault for fault in reading.faults if fault.kind != "machine" or strangers.isdisjoint(fault.names)]
    return evolve(reading, faults=faults + news)


def _as_fault(flaw: Flaw) -> Fault:
    kind = "frame" if flaw.certain else "guess" if flaw.advice else "mismatch"
    return Fault(kind, flaw.message, line=flaw.line, advice=flaw.advice, summary=flaw.summary)
