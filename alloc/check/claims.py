"""Follow each read backward, to see whether it gets what the original read, on every path.

regalloc2's checker works forward, with all that each place holds. This finds the same facts on demand (as in
Duesterwald, Gupta and Soffa 1995), so it needs no liveness, and no second round for a loop. A read makes a claim,
that a place holds a variable. An edit turns it into a claim about another place, a copy into one about another
variable, and a write settles it. Read this from the bottom:

    x = a + b     in r0        true: one instruction wrote both
                  s0 = r0      r0 holds x?
    y = x                      s0 holds x?
                  r1 = s0      s0 holds y?
    print y       from r1      r1 holds y?

A read is right unless some path refutes its claim. The search for such a path is breadth first and stops at the
first, since a false claim may breed many more. If it finds none, all that it passed is sound, and not searched again.

In machine code a read may need only the low bits, and a move may carry only those. So a claim also has a `Width`.
"""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import repeat
from typing import NamedTuple, TypeAlias

from alloc.check.fault import TimeBudget
from alloc.check.state import (
    ALL_BITS,
    HALF,
    Constant,
    Constants,
    Exit,
    Part,
    State,
    Stretches,
    Value,
    Written,
    hidden_reads,
)
from alloc.model.code import Site
from alloc.model.solution import Solution
from dataflow.ir.constraints import Constraint
from dataflow.ir.machine import Location


class Width(NamedTuple):
    """How many low bits must agree, and whether either side is first extended from its low 32."""

    bits: int = ALL_BITS
    extends_found: bool = False
    extends_wanted: bool = False


_WHOLE, _PLAIN = Width(), Constraint()
# What is in a place, and in a variable. None is rubbish, which will do only where the variable is undefined.
Claim: TypeAlias = tuple[Location | Constant | None, int | Constant, Width]
Point: TypeAlias = tuple[int, Claim]  # a claim at the start of a stretch
Orders: TypeAlias = Mapping[int, Sequence[Sequence[Location]]]  # by site: its uses, as commuting may order them


class Read(NamedTuple):
    stretch: int
    position: int  # of its step
    variable: int
    place: Location
    values: tuple[Value, Value]  # in the place and in the variable
    claim: Claim | bool
    constraint: Constraint  # of its operand


Ways: TypeAlias = list[list[Read]]  # the reads of one step, for each order of its operands


class Trace:
    def __init__(
        self, solution: Solution, orders: Orders, budget: TimeBudget, extended_on_entry: Iterable[str] = ()
    ) -> None:
        self.solution, self.budget, self.extended_on_entry = solution, budget, extended_on_entry
        self.stretches, self.constants = Stretches(solution), Constants(solution.code.machine)
        self.reads: list[Ways] = []
        self.clashes: list[tuple[Constant, Constant]] = []  # each that was found, with the one that was wanted
        self.shares_low_bits = False  # whether one number stands in for another, in the bits that are read
        self.false: dict[Point, Point | None] = {}  # each with the next on the way to where it is refuted
        self.refuter: dict[Point, int] = {}  # for the last on such a way: the stretch before it that refutes it
        self._ends = [self._run(stretch, orders) for stretch in range(len(self.stretches.steps))]
        self._sound: list[dict[Claim, None]] = [{} for _ in self._ends]  # true, if those on entry are
        for read in (read for ways in self.reads for way in ways for read in way):
            if not isinstance(read.claim, bool):
                self._search(read.stretch, read.claim)

    @property
    def on_entry(self) -> Iterable[Claim]:
        """What must be true as the function starts."""
        return self._sound[0]

    def _run(self, stretch: int, orders: Orders) -> State:
        solution, state = self.solution, State(self.solution, self.constants)
        if stretch == 0:
            state.arrive_extended(self.extended_on_entry)

        def read(position: int, variable: int, place: Location, constraint: Constraint = _PLAIN) -> Read:
            values = state.in_place(place), state.in_variable(variable)
            claim = self.claim(*values, constraint.bits or ALL_BITS)
            return Read(stretch, position, variable, place, values, claim, constraint)

        for position, step in enumerate(self.stretches.steps[stretch]):
            if isinstance(step, Site | Exit):
                ways: list[list[Read]] = [[]]
                if isinstance(step, Site) and step.uses and (placement := solution.placements.get(step.number)):
                    uses = list(zip(step.uses, _constraints(step)))
                    ways = [
                        [read(position, use.variable, place, how) for (use, how), place in zip(uses, places)]
                        for places in orders.get(step.number) or (placement.uses,)
                    ]
                hidden = [read(position, *pair) for pair in hidden_reads(solution, step)]
                if hidden or ways[0]:
                    self.reads.append([way + hidden for way in ways])
                self.budget.spend(1 + len(hidden))
            state.run(step)
        return state

    def claim(self, found: Value | None, wanted: Value, bits: int) -> Claim | bool:
        """That the low bits of the two values agree."""
        width = _WHOLE if bits == ALL_BITS else Width(bits)
        if type(found) is Part or type(wanted) is Part:
            found, wanted, width = _without_parts(found, wanted, bits)
        is_exact = not (width.extends_found or width.extends_wanted)
        if (found is wanted and is_exact) or wanted is self.constants.undefined:
            return True
        if isinstance(wanted, Written):
            return False
        if isinstance(found, Written):
            found = None
        if isinstance(wanted, Constant) and not isinstance(found, str):
            if not isinstance(found, Constant):
                return False
            if bits < ALL_BITS and found.number is not None and wanted.number is not None:
                agree = (found.number - wanted.number) % (1 << width.bits) == 0
                self.shares_low_bits |= agree and found.number != wanted.number
                return agree
            self.clashes.append((found, wanted))
            return False
        return found, wanted, width  # type: ignore[return-value]  # no place holds a variable's number, or the reverse

    def values_before(self, stretch: int, claim: Claim) -> tuple[Value | None, Value]:
        """The two sides of a claim at the end of a stretch, in terms of its start."""
        end, (place, variable, _) = self._ends[stretch], claim
        found = end.in_place(place) if isinstance(place, str) else place
        return found, end.in_variable(variable) if isinstance(variable, int) else variable

    def _before(self, stretch: int, claim: Claim) -> Claim | bool:
        end, (place, variable, width) = self._ends[stretch], claim
        if place not in end.places and variable not in end.variables:
            return claim
        found, wanted = self.values_before(stretch, claim)
        if width.extends_found and found is not None:
            found = self.constants.narrowed(found, HALF, True)
        if width.extends_wanted:
            wanted = self.constants.narrowed(wanted, HALF, True)
        return self.claim(found, wanted, width.bits)

    def _search(self, stretch: int, claim: Claim) -> None:
        if claim in self._sound[stretch] or (stretch, claim) in self.false:
            return
        predecessors = self.stretches.graph.predecessors
        came_from: dict[Point, Point | None] = {(stretch, claim): None}
        queue = list(came_from)
        for point in queue:
            stretch, claim = point
            self.budget.spend(1)
            for source in predecessors[stretch]:
                earlier = self._before(source, claim)
                if earlier is False:
                    self.refuter[point] = source
                    return self._refute(point, None, came_from)
                if earlier is not True and earlier not in self._sound[source]:
                    if (step := (source, earlier)) in self.false:
                        return self._refute(point, step, came_from)
                    if step not in came_from:
                        came_from[step] = point
                        queue.append(step)
        for stretch, claim in queue:
            self._sound[stretch][claim] = None

    def _refute(self, point: Point | None, cause: Point | None, came_from: Mapping[Point, Point | None]) -> None:
        while point:
            self.false[point] = cause
            point, cause = came_from[point], point

    def resting_on(self, points: Iterable[Point]) -> dict[Point, Point | None]:
        """The sound claims that fail if these do, each with the next one on a shortest way back to them."""
        found: dict[Point, Point | None] = dict.fromkeys(points)
        queue = deque(found)
        while queue:
            self.budget.spend(1)
            point = queue.popleft()
            for later in self._later.get(point, ()):
                if later not in found:
                    found[later] = point
                    queue.append(later)
        return found

    @cached_property
    def _later(self) -> dict[Point, list[Point]]:
        found: dict[Point, list[Point]] = {}
        for stretch, claims in enumerate(self._sound):
            for source in self.stretches.graph.predecessors[stretch]:
                self.budget.spend(len(claims))
                for claim in claims:
                    if not isinstance(earlier := self._before(source, claim), bool):
                        found.setdefault((source, earlier), []).append((stretch, claim))
        return found


def _constraints(site: Site) -> Iterable[Constraint]:
    """One for each of its `uses`."""
    instruction = site.instruction
    if not instruction.signature:
        return repeat(_PLAIN)
    return (each for arg, each in zip(instruction.args, instruction.signature.args) if isinstance(arg, str))


def _without_parts(found: Value | None, wanted: Value, bits: int) -> tuple[Value | None, Value, Width]:
    """A part is as good as the whole if it has all the bits that count. Two extensions agree if their halves do."""
    if isinstance(found, Part) and isinstance(wanted, Part) and found.is_extended and wanted.is_extended:
        bits = min(bits, HALF)
    extends_found = extends_wanted = False
    if isinstance(found, Part):
        extends_found = found.bits < bits
        found = None if extends_found and not found.is_extended else found.whole
    if isinstance(wanted, Part):
        extends_wanted, wanted = wanted.bits < bits, wanted.whole
    return found, wanted, Width(bits, extends_found, extends_wanted)
