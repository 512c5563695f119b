"""Where each variable lives in a solution that may split live ranges.

A variable lives in a place from the step that puts it there to the last step that reads it from there. That is
liveness of pairs (place, variable), so it is solved backward:

    read a        r0: a
    store a       r0: a    s0: a       it is in two places
    print a                s0: a
    call f()               s0: a
    reload a      r1: a                a second piece of its live range
    print a
"""

from collections.abc import Iterator
from typing import TypeAlias

from alloc.model.code import Site
from alloc.model.solution import Edge, Edit, Placement, Recompute, Solution, Swap
from dataflow.engine.equations import GraphEquations
from dataflow.engine.lattices import Lattice
from dataflow.engine.solver import fixpoint
from dataflow.ir.machine import Slot

CONSTANT = "constant"  # the place of a value that is kept nowhere, and computed again
Held: TypeAlias = frozenset[tuple[str, int]]  # pairs of a place and a variable
Needs: TypeAlias = dict[str, frozenset[int]]  # the same pairs by place, so that a step touches only its own
_NOTHING: frozenset[int] = frozenset()


def as_pairs(needs: Needs) -> Held:
    return frozenset((place, variable) for place, variables in needs.items() for variable in variables)


def _union(first: Needs, second: Needs) -> Needs:
    return first | {
        place: held | first.get(place, _NOTHING) for place, held in second.items() if held != first.get(place)
    }


class Locations:
    def __init__(self, solution: Solution) -> None:
        self.solution, self.code = solution, solution.code
        equations = GraphEquations(
            "backward",
            Lattice[Needs]({}, _union),
            self._across,
            lambda _: {},
            lambda source, target, needed: self._across((source, target), needed),
            monotone=True,
        )
        self.live_in, self.live_out = fixpoint(self.code.cfg, equations).in_program_order("backward")

    def steps(self, where: int | Edge) -> list[Site | Edit]:
        """The instructions and the edits of a block or an edge, in the order in which they run."""
        before, after = self.solution.before, self.solution.after
        if isinstance(where, tuple):
            return list(self.solution.on_edge.get(where, ()))
        sites = self.code.blocks[where]
        return [step for site in sites for step in (*before.get(site.number, ()), site, *after.get(site.number, ()))]

    def needed_after(self, where: int | Edge) -> Needs:
        return self.live_out[where] if isinstance(where, int) else self.live_in[where[1]]

    def backward(self, where: int | Edge, needs: Needs) -> Iterator[Site | Edit]:
        """Each step, last first. While the caller has a step, `needs` holds what is needed after it."""
        for step in reversed(self.steps(where)):
            yield step
            self._undo(step, needs)

    def at_end(self, where: int | Edge, needed: Needs) -> Needs:
        """A copy of what is needed after the last step, with what a block's `live-out:` reads."""
        needs = dict(needed)
        if isinstance(where, int):
            for place, use in zip(self.solution.leaving.get(where, ()), self.code.leaving[where]):
                needs[place] = needs.get(place, _NOTHING) | {use.variable}
        return needs

    def _across(self, where: int | Edge, needed: Needs) -> Needs:
        if isinstance(where, tuple) and where not in self.solution.on_edge:
            return needed
        needs = self.at_end(where, needed)
        for step in reversed(self.steps(where)):
            self._undo(step, needs)
        return needs

    def _undo(self, step: Site | Edit, needs: Needs) -> None:
        """Turn what is needed after the step into what is needed before it."""
        if isinstance(step, Site):
            self._undo_instruction(step, needs)
        elif isinstance(step, Swap):
            exchanged = {step.first: needs.pop(step.second, None), step.second: needs.pop(step.first, None)}
            needs.update({place: held for place, held in exchanged.items() if held})
        elif moved := needs.pop(step.target, None):
            source = CONSTANT if isinstance(step, Recompute) else step.source
            needs[source] = needs.get(source, _NOTHING) | moved

    def _undo_instruction(self, site: Site, needs: Needs) -> None:
        placed = self.solution.placements.get(site.number, Placement((), ()))
        if site.is_copy or site.is_constant:
            # No code need run here, so the result may be in any place that held its source or its value before.
            result, source = site.results[0].variable, {use.variable for use in site.uses}
            for place in [place for place, held in needs.items() if result in held]:
                if held := needs.pop(place) - {result} | source:
                    needs[place] = held
        for place in (*placed.results, *site.clobbers):
            needs.pop(place, None)
        for place, use in zip(placed.uses, site.uses):
            needs[place] = needs.get(place, _NOTHING) | {use.variable}


def spilled_variables(solution: Solution) -> set[int]:
    """The variables that wait in a slot. Only a slot in which nothing waits goes by what is stored in it."""
    mentions = [(variable, place) for variable, place in solution.mentions() if isinstance(place, Slot)]
    waiting = waiting_in_slots(solution)
    slots = {slot for _, slot in waiting}
    return {variable for variable, _ in waiting} | {variable for variable, slot in mentions if slot not in slots}


def waiting_in_slots(solution: Solution) -> set[tuple[int, Slot]]:
    """Each variable with each slot that holds it, for a later read, while some instruction runs.

    Copies and jumps do not count, since an edit may stand on either side of one. So in `t = a + b; store; b = t;
    n = n - 1; load`, it is b that waits, and not t.
    """
    code, waiting = solution.code, set(solution.homes.items())
    if not any(isinstance(place, Slot) for _, place in solution.mentions()):
        return waiting
    locations = Locations(solution)
    for block, places in solution.leaving.items():
        waiting.update((use.variable, at) for use, at in zip(code.leaving[block], places) if isinstance(at, Slot))
    for block in range(len(code.blocks)):
        needs, has_changed = locations.at_end(block, locations.needed_after(block)), True
        for step in locations.backward(block, needs):
            if not isinstance(step, Site) or step.is_copy or step.is_constant or step.instruction.op == "jmp":
                has_changed = True
                continue
            if has_changed:
                waiting.update((v, at) for at, held in needs.items() if isinstance(at, Slot) for v in held)
            uses = solution.placements.get(step.number, Placement((), ())).uses
            waiting.update((use.variable, at) for use, at in zip(step.uses, uses) if isinstance(at, Slot))
            has_changed = False
    return waiting
