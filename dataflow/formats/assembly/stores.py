"""Which stores to the stack reach each call. Those that are never read back are its arguments."""

from collections.abc import Iterable, Sequence, Set
from typing import NamedTuple

from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.steps import ALL_BITS, Routine, StackUse, Step, forward
from dataflow.reachability import reachable_from


class Store(NamedTuple):
    step: Step
    is_fresh: bool  # no call has come since
    spoiled_by: frozenset[Step] = frozenset()  # the later stores that cover part of it


_Reaching = dict[int, frozenset[Store]]  # by offset


class Stores:
    def __init__(self, routine: Routine) -> None:
        self.at_call: dict[Step, _Reaching] = {}  # by offset from the stack pointer there
        self.read_back: set[Step] = set()
        self.read_before_call: set[Step] = set()
        self.finding_a_store: dict[Step, set[Step]] = {}  # the reads that some store reaches, each with those stores
        forward(routine, {}, self._apply, _join)

    def _apply(self, step: Step, state: _Reaching) -> None:
        for mention in step.mentions:
            if mention.offset is not None and mention.role.reads:
                touched = [store for _, store in _touched(state, mention.offset, mention.bytes)]
                if touched:
                    self.finding_a_store.setdefault(step, set()).update(store.step for store in touched)
                self.read_back.update(store.step for store in touched)
                self.read_before_call.update(store.step for store in touched if store.is_fresh)
            if mention.offset is not None and mention.role.writes:
                for at, store in _touched(state, mention.offset, mention.bytes):
                    state[at] = state[at] - {store} | {store._replace(spoiled_by=store.spoiled_by | {step})}
        if step.depth is None or step.depth_after is None:
            return
        if step.row.kind == "move" and (offset := step.destination.offset) is not None:
            state[offset] = frozenset({Store(step, True)})
        elif (offset := _only_written(step)) is not None:  # such as `sb`, which may leave the rest of an earlier store
            wider = (store for store in state.get(offset, ()) if store.step.destination.bytes > step.destination.bytes)
            state[offset] = frozenset({Store(step, True), *wider})
        elif step.kind == "call":
            self.at_call[step] = {at - step.depth: stores for at, stores in state.items() if at >= step.depth}
            state.update({at: frozenset(Store(store.step, False) for store in stores) for at, stores in state.items()})
        elif step.depth_after < step.depth and not step.expanded:
            # New room holds nothing, but for arguments that were stored below the stack pointer just before it moved.
            for at in [at for at in state if step.depth_after <= at < step.depth]:
                state[at] = frozenset(
                    s for s in state[at] if s.is_fresh and at < (s.step.depth or 0) and not s.step.expanded
                )


def uses_of_callers_stack(
    routines: Sequence[Routine], machine: AssemblyMachine, addressed: Set[str]
) -> dict[str, StackUse]:
    """By label. A function that jumps to another hands its caller's stack on.

    The empty label stands for an indirect call, with the arguments and the home areas of all the `addressed`.
    """
    own = {routine: _own_use(routine, machine) for routine in routines}
    by_label = {label: routine for routine in routines for label in routine.runs[0].labels}
    onward = {each: [by_label.get(s.target) for s in each.steps() if s.kind == "tail"] for each in routines}

    def use(routine: Routine) -> StackUse:
        uses = [own[each] for each in reachable_from([routine], lambda each: filter(None, onward[each]))]
        return StackUse(_union(u.reads for u in uses), _union(u.writes for u in uses), own[routine].is_complete)

    found = {label: use(routine) for label, routine in by_label.items()}
    targets = [found[label] for label in addressed & found.keys()]
    reads, homes = _union(each.reads for each in targets), _union(each.home_area for each in targets)
    return found | ({"": StackUse(reads, homes, is_complete=False)} if reads or homes else {})


def _union(sets: Iterable[frozenset[int]]) -> frozenset[int]:
    return frozenset().union(*sets)


def _own_use(routine: Routine, machine: AssemblyMachine) -> StackUse:
    """It reads what it loads there, unless it has stored that itself."""
    steps, pushed = list(routine.steps()), machine.pushed_by_call
    above = [(step, m) for step in steps for m in step.mentions if m.offset is not None and m.offset >= pushed]
    writes = {byte - pushed for _, m in above if m.role.writes for byte in m.span}
    own = Stores(routine).finding_a_store if writes else {}
    reads = {byte - pushed for step, m in above if m.role.reads and step not in own for byte in m.span}
    anchors = machine.stack_pointer, machine.frame_pointer
    addresses = (s.address for s in steps if s.address is not None and s.destination.place not in anchors)
    may_reach = any(address >= -pushed for address in addresses) or any(step.kind == "tail" for step in steps)
    return StackUse(frozenset(reads), frozenset(writes), not may_reach)


def _only_written(step: Step) -> int | None:
    return next((m.offset for m in step.mentions if m.role.writes and not m.role.reads), None)


def _touched(state: _Reaching, offset: int, size: int) -> list[tuple[int, Store]]:
    """The stores that share a byte with these, each with its offset."""
    near = (
        (at, store) for at in range(offset - ALL_BITS // 8 + 1, offset + size) if at in state for store in state[at]
    )
    return [(at, store) for at, store in near if at + store.step.destination.bytes > offset]


def _join(first: _Reaching, second: _Reaching) -> _Reaching:
    return first | {offset: stores.union(first.get(offset, ())) for offset, stores in second.items()}
