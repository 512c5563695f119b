"""One reading of a rewritten function: align it with the original, and check the solution that this gives.

The text leaves two things unsaid, which are guessed from what its reads look for and then put to the test: which slot
is the home of a variable whose address is taken, and where the inputs arrive.
"""

from collections.abc import Iterator, Sequence

from attrs import define, field

from alloc.check.alignment import Alignment
from alloc.check.arrivals import addresses_met, arrival_places
from alloc.check.claims import Orders, Trace
from alloc.check.fault import CANNOT_CHECK, Fault, Stuck, TimeBudget, status_of
from alloc.check.places import Places
from alloc.check.reordering import changed_places
from alloc.check.solution import faults_in
from alloc.check.witness import reads_are_right
from alloc.check.wording import Wording
from alloc.model.code import Code, is_constant
from alloc.model.solution import Placement, Solution
from dataflow.ir import Block, Function
from dataflow.ir.machine import Location, Slot


@define
class Reading:
    """What the checker made of a rewritten function. With no faults, it has the alignment and the solution."""

    faults: list[Fault]
    alignment: Alignment | None = None
    solution: Solution | None = None
    inputs: dict[str, Location] = field(factory=dict)  # where it took each to arrive
    commutes: bool = False  # whether some instruction has its operands the other way around
    departures: list[str] = field(factory=list)  # what else it does that no allocation of ours would


def best_reading(original: Function, places: Places, inputs: Sequence[str], budget: TimeBudget) -> Reading:
    reading = _read(original, places, inputs, budget, strict=False)
    # What looked like a recomputed constant or a swap may be the twin of one of the original's instructions.
    if reading.faults and (_may_be_misread(original) or _may_be_misread(places.function)):
        second = _read(original, places, inputs, budget, strict=True)
        if not second.faults or (
            second.solution and not reading.solution and status_of(reading.faults) == CANNOT_CHECK
        ):
            return second
    return reading


def _may_be_misread(function: Function) -> bool:
    return any(i.op == "xor" or (i.op != "const" and is_constant(i)) for i in function.instructions())


def _read(original: Function, places: Places, inputs: Sequence[str], budget: TimeBudget, strict: bool) -> Reading:
    try:
        alignment, solution, orders, wording = _with_homes(original, places, budget, strict)
        # Most allocations leave operands in their order, and to try each other order takes long.
        as_written = Trace(solution, {}, budget, places.given.extended_on_entry)
        solution.arrivals = next(_arrivals(as_written, places, inputs))
        commutes = bool(orders) and not reads_are_right(as_written)
        trace = Trace(solution, orders, budget, places.given.extended_on_entry) if commutes else as_written
        attempts = []
        for arrivals in _arrivals(trace, places, inputs):
            solution.arrivals = arrivals
            attempts.append((faults_in(trace, wording, places.given.unknowns, places.given.assembles), arrivals))
            if not attempts[-1][0]:
                break
        faults, solution.arrivals = min(attempts, key=lambda attempt: len(attempt[0]))
        if any(fault.kind == "read" for fault in faults) and (doubt := changed_places(trace, wording)):
            faults = [doubt]  # they all rest on which instruction is which
    except Stuck as stuck:
        return Reading(list(stuck.faults))
    names = solution.code.variables
    arrived = {names[v]: place for v, place in solution.arrivals.items() if names[v] not in original.params}
    faults += _undeclared(solution, arrived, places)
    moves = places.given.assembles and not commutes and _moves_a_register(solution)
    departures = ["keeps a value elsewhere than in the register that the original names"] if moves else []
    departures += ["uses the low bits of one constant for another"] if trace.shares_low_bits else []
    return Reading(faults, alignment, solution, arrived, commutes, departures)


def _moves_a_register(solution: Solution) -> bool:
    for number, (uses, results) in solution.placements.items():
        site = solution.code.sites[number]
        if any(each.fixed not in (None, place) for each, place in zip((*site.uses, *site.results), (*uses, *results))):
            return True
    return False


def _with_homes(
    original: Function, places: Places, budget: TimeBudget, strict: bool
) -> tuple[Alignment, Solution, Orders, Wording]:
    """A variable's home is the slot whose address turns up for its own. Knowing one may reveal another."""
    text = places.text
    homes = {name: name for name in original.globals}
    homes |= dict(zip(original.volatile, text.volatile)) | dict(zip(original.escaping, text.escaping))
    while True:
        alignment = Alignment(original, places, homes, budget, strict)
        known = len(homes)
        homes = homes | alignment.twins.homes
        if len(homes) > known:
            continue
        solution, orders, wording = _solution(alignment, homes)
        if not homes.keys() >= set(original.address_taken):
            _find_a_home(homes, alignment, solution, orders)
        if len(homes) == known:
            return alignment, solution, orders, wording


def _find_a_home(homes: dict[str, str], alignment: Alignment, solution: Solution, orders: Orders) -> None:
    """Add to `homes` what the reads show. Those whose operands may commute say less, so they are asked last."""
    taken = alignment.places.text.address_taken
    free_slots = {alignment.edits.homeless_name(slot): slot for slot in taken if slot not in homes.values()}
    without_commuting: Orders = {site: [()] for site in orders}
    as_written: Orders = {}
    known = len(homes)
    for reads in (without_commuting, as_written, orders) if orders else (as_written,):
        for variable, found in addresses_met(Trace(solution, reads, alignment.budget)):
            if found in free_slots and variable not in homes:
                homes[variable] = free_slots.pop(found)
        if len(homes) > known:
            return


def _solution(alignment: Alignment, homes: dict[str, str]) -> tuple[Solution, Orders, Wording]:
    pieces, places = alignment.pieces, alignment.places
    blocks = (Block(piece.name, tuple([row.instruction for row in piece.rows]), piece.live_out) for piece in pieces)
    code = Code(alignment.original.holding(blocks), places.machine)
    solution = Solution(
        code, homes={code.number[name]: Slot(slot) for name, slot in homes.items() if name in code.number}
    )
    wording, orders = Wording(solution, places.spell), {}
    wording.blocks = [piece.source if piece.source in places.text.successors else None for piece in pieces]
    for block, (piece, sites) in enumerate(zip(pieces, code.blocks)):
        solution.leaving[block] = piece.leaving
        for row, site in zip(piece.rows, sites):
            if row.edits:
                solution.before[site.number] = [edit for edit, _ in row.edits]
                wording.written.update((id(edit), text) for edit, text in row.edits)
            if row.twin and row.text:
                solution.placements[site.number] = Placement(row.twin.orders[0], row.twin.results)
                wording.written[id(site)] = row.text
                if len(row.twin.orders) > 1:
                    orders[site.number] = row.twin.orders
            elif not row.instruction.results:
                solution.placements[site.number] = Placement((), ())
    return solution, orders, wording


def _arrivals(trace: Trace, places: Places, inputs: Sequence[str]) -> Iterator[dict[int, Location]]:
    """The ways in which values may be meant to arrive, the likeliest first."""
    code, declared = trace.solution.code, list(map(places, places.text.params))
    params = code.function.params
    if code.is_machine_code and not code.machine.is_uniform:
        physical = {code.number[name]: register for name in params if (register := code.machine.register(name))}
        if len(physical) == len(params):
            yield physical  # type: ignore[misc]
            return
    if len(declared) < len(params):
        message = f"it must declare a place for each parameter, in order: {', '.join(params)}"
        raise Stuck(Fault("mismatch", message, params, places.text.line))
    known = {code.number[name]: place for name, place in zip(params, declared)}
    if inputs and len(declared) == len(params) + len(inputs) and code.number.keys() >= set(inputs):
        yield {code.number[name]: place for name, place in zip((*params, *inputs), declared)}
    if not code.function.traits.implicit_inputs:
        yield known
        return
    found = dict(known)
    for variable, place in sorted(arrival_places(trace, known).items()):
        if variable not in found and place not in found.values():
            found[variable] = place
    yield found


def _undeclared(solution: Solution, arrived: dict[str, Location], places: Places) -> Iterator[Fault]:
    """A slot holds nothing until it is stored, unless it is declared. Only `main` can declare its inputs."""
    original, declared = solution.code.function, places.text.params
    if original.traits.implicit_inputs and (original.name == "main" or len(declared) > len(original.params)):
        for name, place in arrived.items():
            is_home = solution.homes.get(solution.code.number[name]) == place
            if isinstance(place, Slot) and place not in declared and not is_home:
                line = next((i.line for i in places.text.instructions() if place in i.uses), 0)
                message = f"it reads {name} from {place}, which is neither stored nor declared"
                message += f"; if {name} arrives there, name {place} in `live-in:`"
                yield Fault("read", message, (name, str(place), "nothing"), line)
