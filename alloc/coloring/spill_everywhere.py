"""The solution in which each variable has one home: a load before each use of a spill, a store after each write."""

from collections.abc import Mapping
from itertools import pairwise

from alloc.coloring.spill_code import Access, SpillCode
from alloc.model.code import ENTRY, Operand, Site
from alloc.model.moves import in_sequence
from alloc.model.solution import Edit, Move, Placement, Solution
from dataflow.bits import mask, without
from dataflow.ir.machine import Location, Register, Slot


def spill_everywhere(spill_code: SpillCode, home: Mapping[int, Location]) -> Solution:
    """`home` holds every variable, and the temporaries of the spilled ones."""
    code = spill_code.code
    solution = Solution(code, homes={variable: Slot(home[variable]) for variable in code.in_memory})
    arrivals = [code.arrival(variable) for variable in spill_code.live.arriving]
    solution.arrivals = {arrival.variable: arrival.fixed or home[arrival.variable] for arrival in arrivals}
    settling = [Move(place, home[variable], variable) for variable, place in solution.arrivals.items()]
    if edits := in_sequence(settling, code.machine):
        solution.on_edge[ENTRY, 0] = edits
    is_uniform = code.machine.is_uniform
    for node, accesses in enumerate(spill_code.blocks):
        live = spill_code.live.live_out[node]
        for access in reversed(accesses):
            if access.source is not None:
                _place_copy(solution, access, home)
            elif access.site.wants_only_registers:
                _place_plainly(solution, access, home)
            else:
                _place(solution, access, home, live)
            if not is_uniform:  # only fixed results ask what is live
                live = without(live, mask(access.writes)) | mask(access.reads)
        if code.leaving[node]:
            solution.leaving[node] = tuple(home[operand.variable] for operand in code.leaving[node])
    return solution


def _place_copy(solution: Solution, access: Access, home: Mapping[int, Location]) -> None:
    """The value goes from home to home, by way of the temporaries of whichever ends are spilled."""
    (source,), (dest,) = access.reads, access.writes
    route = [home[source], home.get(access.loads[source]), home.get(access.stores[dest]), home[dest]]
    stops = [place for place in route if place is not None]
    edits: list[Edit] = [Move(a, b, source if isinstance(a, Slot) else dest) for a, b in pairwise(stops) if a != b]
    # The store follows the copy, so that the home of an addressed variable never holds another's value.
    if isinstance(home[dest], Slot):
        solution.after[access.site.number] = [edits.pop()]
    if edits:
        solution.before[access.site.number] = edits


def _place_plainly(solution: Solution, access: Access, home: Mapping[int, Location]) -> None:
    """The textbook's case: each operand is in its own register, or else in that of its temporary."""
    number = access.site.number
    uses, results = [], []
    for use in access.site.uses:
        uses.append(home.get(access.loads[use.variable]) or home[use.variable])
    for variable, temporary in access.loads.items():
        if temporary in home:
            solution.before.setdefault(number, []).append(Move(home[variable], home[temporary], variable))
    for result in access.site.results:
        variable, temporary = result.variable, access.stores[result.variable]
        results.append(home.get(temporary) or home[variable])
        if temporary in home:
            solution.after.setdefault(number, []).append(Move(home[temporary], home[variable], variable))
    solution.placements[number] = Placement(tuple(uses), tuple(results))


def _place(solution: Solution, access: Access, home: Mapping[int, Location], live_after: int) -> None:
    """With constraints: each operand that is not at home is fetched before, and each such result is put away after."""
    site, machine = access.site, solution.code.machine
    uses, fetched = [], []
    for use in site.uses:
        own = home[use.variable]
        uses.append(at := use.fixed or (own if isinstance(own, Register) else _carrier(use, site, access.loads, home)))
        if at != own:
            fetched.append(Move(own, at, use.variable))
    if fetched:
        spare = sorted(site.clobbers.difference(uses, [move.source for move in fetched])) if site.clobbers else []
        solution.before[site.number] = in_sequence(fetched, machine, spare)
    results, put_away = [], []
    for result in site.results:
        own = home[result.variable]
        in_register = isinstance(own, Register)
        results.append(at := result.fixed or (own if in_register else _carrier(result, site, access.stores, home)))
        # A dead result may stay where it is, unless the cost has counted its slot or its callee-saved register.
        costs_nothing = in_register and own not in machine.callee_saved
        if at != own and (not costs_nothing or live_after >> result.variable & 1):
            put_away.append(Move(at, own, result.variable))
    if put_away:
        solution.after[site.number] = in_sequence(put_away, machine)
    solution.placements[site.number] = Placement(tuple(uses), tuple(results))


def _carrier(operand: Operand, site: Site, temporaries: Mapping[int, int], home: Mapping[int, Location]) -> Location:
    """Where a spilled operand is: in its temporary, in a fixed register that it is loaded into anyway, or at home."""
    if operand.variable in temporaries:
        return home[temporaries[operand.variable]]
    loaded = (use.fixed for use in site.uses if use.variable == operand.variable and not operand.late)
    return next((at for at in loaded if at and at in operand.registers), None) or home[operand.variable]
