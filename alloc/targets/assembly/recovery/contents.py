"""What each caller-saved register may hold at each call and return, and how it came to be there.

    movq %rbx, %rdi      rdi is FRESH: nothing has read it, so it was written for the call
    addq %rcx, %rdx      rcx is USED, and rdx is FRESH
    call f               afterward rax is LEFT by f, and rcx is LOST

A call may read every argument register that is not LOST. It surely reads one that is FRESH.
"""

from enum import Enum, auto
from functools import cache
from typing import NamedTuple, TypeAlias

from alloc.targets.assembly.recovery.call_graph import CallGraph
from dataflow.formats.assembly.steps import ALL_BITS, Routine, Step, forward


class Origin(Enum):
    ARRIVED = auto()  # the caller left it there
    FRESH = auto()  # the function wrote it, and has not read it since
    USED = auto()  # the function wrote it, and has read it
    LEFT = auto()  # a call left it there, as its result or because it did not touch it
    LOST = auto()  # by the calling convention it holds nothing


class Content(NamedTuple):
    origin: Origin
    bits: int = ALL_BITS  # how many were written
    is_number: bool = False
    lost_at: Step | None = None  # the call that took its value away


Contents: TypeAlias = dict[str, frozenset[Content]]  # by register, over all paths
_ARRIVED, _LEFT, _LOST = (frozenset({Content(origin)}) for origin in (Origin.ARRIVED, Origin.LEFT, Origin.LOST))
WRITTEN = frozenset({Origin.FRESH, Origin.USED})


@cache
def _written(bits: int, is_number: bool) -> frozenset[Content]:
    return frozenset({Content(Origin.FRESH, bits, is_number)})


def origins(contents: frozenset[Content]) -> set[Origin]:
    return {content.origin for content in contents}


class RegisterContents:
    """Of one function."""

    def __init__(self, routine: Routine, graph: CallGraph) -> None:
        self.graph, self.machine = graph, graph.machine
        self.before: dict[Step, Contents] = {}  # each call, system call and return
        self.parameters: set[str] = set()  # the registers that it names while they hold what arrived
        self.reads_lost: dict[tuple[Step, str], frozenset[Content]] = {}  # registers that are read though LOST
        self.moves_nothing: set[Step] = set()  # moves from a register that holds no value, as a push for alignment
        machine = self.machine
        entry = dict.fromkeys(machine.lost_in_calls, _LOST)
        prototype = None if graph.callers[routine] else graph.own_prototype(routine)
        is_known = prototype and not prototype.is_variadic
        arriving = prototype.arguments if prototype and is_known else (*machine.arguments, *machine.extra_arguments)
        entry |= dict.fromkeys(arriving, _ARRIVED)
        forward(routine, entry, self._apply, _join)

    def _apply(self, step: Step, state: Contents) -> None:
        if step.kind in ("call", "tail", "return") or step.row.passes:
            self.before[step] = dict(state)
        for register, _ in () if step.repeats_operand else step.reads():
            if register in state:
                self._read(register, step, state)
        for register, bits in step.writes():
            if register in state:
                state[register] = self._result(register, bits, step, state)
        state.update((register, _LOST) for register in step.row.clobbers if register in state)
        if step.kind == "call":
            self._call(step, state)

    def _read(self, register: str, step: Step, state: Contents) -> None:
        found = origins(state[register])
        if Origin.FRESH in found:
            used = (
                each._replace(origin=Origin.USED) if each.origin is Origin.FRESH else each for each in state[register]
            )
            state[register] = frozenset(used)
        if Origin.ARRIVED in found:
            self.parameters.add(register)
        if Origin.LOST in found:
            self.reads_lost[step, register] = state[register]
        if step.kind == "move" and step.source.place == register:
            is_argument = register in self.machine.arguments
            holds_nothing = found <= ({Origin.LOST} if is_argument else {Origin.LOST, Origin.ARRIVED})
            holds_nothing &= not any(each.lost_at for each in state[register])  # the callee may have kept it
            (self.moves_nothing.add if holds_nothing else self.moves_nothing.discard)(step)

    def _result(self, register: str, bits: int, step: Step, state: Contents) -> frozenset[Content]:
        """A value is as wide as what was written, together with what that leaves in place."""
        if step.kind == "move" and step.source.place in state:
            bits = min(bits, width(state[step.source.place]))
        if step.keeps_rest_of(register):
            bits = max(bits, width(state[register]))
        return _written(bits, step.repeats_operand or (step.kind == "move" and step.source.number is not None))

    def _call(self, call: Step, state: Contents) -> None:
        graph, machine, callee = self.graph, self.machine, self.graph.callee(call)
        if callee:
            changed, results = graph.changes[callee], graph.touches[callee].intersection(machine.results)
        else:
            changed = frozenset(() if call.target in graph.opaque else machine.lost_in_calls)
            prototype = graph.prototype(call)
            results = frozenset(prototype.results if prototype else machine.results)
        lost_here = frozenset({Content(Origin.LOST, lost_at=call)})
        for register, contents in state.items():
            if register in results:
                state[register] = _LEFT
            elif contents is _LOST or origins(contents) == {Origin.LOST}:
                continue
            elif register in changed:
                state[register] = lost_here
            else:
                state[register] = _LEFT


def width(contents: frozenset[Content]) -> int:
    return max((content.bits for content in contents if content.origin is not Origin.LOST), default=0)


def _join(first: Contents, second: Contents) -> Contents:
    return {r: ours if ours is second[r] else ours | second[r] for r, ours in first.items()}
