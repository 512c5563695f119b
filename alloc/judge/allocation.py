"""The finished allocation that users get. For code, every count in it comes from the one `Solution`."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from attrs import Factory, field, frozen

from alloc.coloring.graph import Coloring, Graph
from alloc.judge.loop_costs import LoopCost, WeightedCharges, loop_costs
from alloc.model.code import ENTRY, Site
from alloc.model.cost import Tally, charges
from alloc.model.evidence import Evidence
from alloc.model.locations import spilled_variables, waiting_in_slots
from alloc.model.precolored import uniform_machine
from alloc.model.rewrite import rewrite
from alloc.model.solution import Edit, Move, Solution, Swap
from alloc.model.trace import Event
from alloc.model.units import Cost, plain
from alloc.model.unset import with_undef_first
from alloc.task import Task
from dataflow.display import Displayed
from dataflow.ir import Function
from dataflow.ir.machine import Location, Machine, Register, Slot

if TYPE_CHECKING:
    from alloc.check.reading import Reading
    from alloc.judge.pricing import NeedlessMove
    from alloc.targets.rewritten import Rewritten


class CheckedCode(NamedTuple):
    """Somebody's rewritten function, what the checker made of it, and the charges of the solution that it found."""

    given: "Rewritten"
    reading: "Reading"
    bill: WeightedCharges


@frozen(eq=False, repr=False)
class Allocation(Displayed):
    """`optimal` is true only if the cost meets a proved bound; a heuristic proves none.

    Where an allocator `splits`, a variable has no one place: `assignment` then gives its first, and `spilled` the
    variables that wait in a slot while some instruction runs. Code that somebody else rewrote has no `assignment`.
    """

    task: Task
    method: str
    form: Coloring | Solution | CheckedCode
    bound: Cost | None = None
    proof: str | None = None  # what the bound of `exact-split` rests on
    evidence: Evidence = Factory(Evidence)
    moves_optimal: bool | None = None  # whether the moves were proved fewest, if that was asked
    trace: Sequence[Event] = ()
    registers: int = field(default=Factory(lambda self: self.task.registers, takes_self=True))
    remarks: tuple[str, ...] = ()  # on its bound
    written: CheckedCode | None = None  # the code with what its writer must add, if that is anything

    def __repr__(self) -> str:
        return f"<Allocation of {self.name} by {self.method}: cost {self.cost}, spilled {list(self.spilled)}>"

    @property
    def name(self) -> str:
        return self.task.name

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.task.notes, *self.remarks)

    @property
    def machine(self) -> Machine:
        if self.task.has_code and not self.task.machine:
            return uniform_machine(self.task.function, max(self.registers, len(self.task.function.precolored), 1))
        return self.task.machine or Machine.uniform(max(self.registers, 1))

    @property
    def splits(self) -> bool:
        """Whether a variable may be in different places at different points."""
        return not isinstance(self.form, Coloring)

    @property
    def cost(self) -> int | float:
        return plain(self.exact_cost)

    @property
    def exact_cost(self) -> Cost:
        """With fractional weights, `cost` is rounded to a float and this is not."""
        if isinstance(self.form, Coloring) and not (self.task.counts_instructions or self.written):
            return self.task.problem.cost(self.form.spilled, self.form.colors.values())
        return self._tally.cost

    @property
    def lower_bound(self) -> int | float | None:
        return None if self.bound is None else plain(self.bound)

    @property
    def optimal(self) -> bool:
        return self.bound == self.exact_cost

    @property
    def counts(self) -> dict[str, int] | None:
        """How many `loads`, `stores`, `copies` and `recomputed` constants stand in the code, and how many
        callee-saved registers are `saved`. None for a bare graph."""
        return self._tally.counts if self.task.has_code else None

    @property
    def added(self) -> int | None:
        """The instructions that it adds, weighted as the cost is. None for a graph, or a cost that prices no access."""
        return self._tally.added if self.task.can_split else None

    @property
    def added_by_kind(self) -> dict[str, int] | None:
        """The parts of `added`: `loads`, `stores`, `moves`, `constants`, `jumps` and `saved`."""
        return dict(self._tally.added_by_kind) if self.task.can_split else None

    @cached_property
    def needless_moves(self) -> Sequence["NeedlessMove"]:
        """The moves that another choice of registers removes, the heaviest first."""
        if not (self.task.can_split and self._tally.copies and self.solution):
            return ()
        from alloc.judge.pricing import needless_moves  # `alloc run` need not load the checker of rewritten code

        source = self.form.reading if isinstance(self.form, CheckedCode) else self.solution
        return needless_moves(source, self.bill.weights)

    @cached_property
    def loops(self) -> tuple[LoopCost, ...]:
        """What it adds outside loops, and to each loop. Empty for a graph, or a cost that prices no access."""
        return loop_costs(self.task.code, self.bill) if self.task.can_split else ()

    @property
    def names_its_spills(self) -> bool:
        """Where rewritten code commutes operands, the checker does not say which of the two came from a slot."""
        return not (isinstance(self.form, CheckedCode) and self.form.reading.commutes)

    @cached_property
    def spilled(self) -> tuple[str, ...]:
        match self.form:
            case Coloring(spilled):
                return tuple(self._names[variable] for variable in sorted(spilled))
            case Solution() as solution:
                return tuple(self._names[variable] for variable in sorted(spilled_variables(solution)))
            case CheckedCode(_, reading, _) if reading.solution and self.names_its_spills:
                waiting = {variable for variable, _ in waiting_in_slots(reading.solution)}
                return tuple(reading.solution.code.variables[variable] for variable in sorted(waiting))
        return ()

    @cached_property
    def assignment(self) -> dict[str, str]:
        """Each variable's register or slot."""
        at = self.locations
        variables = range(len(self._names)) if self.splits else self.task.problem.variables
        return {self._names[variable]: at[variable] for variable in variables if variable in at}

    @cached_property
    def locations(self) -> dict[int, str]:
        """By node, temporaries included. Spilled variables that do not interfere share a slot."""
        return {node: str(place) for node, place in self._locations.items()}

    @cached_property
    def moves(self) -> tuple[tuple[str, str], ...]:
        """The moves between registers that remain, each as its target and its source.

        A copy of the original between two whole variables goes by their names, and any other move by its registers.
        """
        if isinstance(graph := self.task.subject, Graph):
            at = self._locations
            apart = [(a, b) for a, b in graph.moves if at[a] != at[b] or isinstance(at[a], Slot)]
            return tuple((graph.names[a], graph.names[b]) for a, b in apart)
        solution = self.solution
        if solution is None or isinstance(self.form, CheckedCode):
            return ()
        moves = []
        for site, edits in _edits_in_order(solution):
            for edit in edits:
                match edit:
                    case Move(Register(), Register()) if site and site.is_copy and not self.splits:
                        moves.append((site.instruction.results[0], site.instruction.uses[0]))
                    case Move(Register() as source, Register() as target) | Swap(target, source):
                        moves.append((str(target), str(source)))
        return tuple(moves)

    @cached_property
    def function(self) -> Function | None:
        """The rewritten function; None for a bare graph."""
        if isinstance(code := self.written or self.form, CheckedCode):
            return code.given.function
        if self.solution is None:
            return None
        function = rewrite(self.solution)
        return with_undef_first(function) if self.splits and function.traits.variable_operands else function

    @property
    def graph(self) -> Graph:
        """The interference graph before any spill."""
        return self.task.problem.given_graph()

    @cached_property
    def solution(self) -> Solution | None:
        """None for a bare graph. That of checked code is for the original as the checker lined it up."""
        if isinstance(self.form, Coloring):
            return self.task.problem.solution(self._locations)
        return self.form.reading.solution if isinstance(self.form, CheckedCode) else self.form

    @cached_property
    def bill(self) -> WeightedCharges:
        if isinstance(code := self.written or self.form, CheckedCode):
            return code.bill
        assert self.solution
        return WeightedCharges(list(charges(self.solution)), self.task.weights)

    @cached_property
    def _tally(self) -> Tally:
        return Tally.of(self.bill.charges, self.bill.weights)

    @property
    def _names(self) -> Sequence[str]:
        return self.task.code.variables if self.splits else self.task.problem.names

    @cached_property
    def _locations(self) -> dict[int, Location]:
        if isinstance(self.form, Coloring):
            return self.task.problem.locations(self.form, self.registers)
        return dict(reversed(self.form.mentions())) if isinstance(self.form, Solution) else {}


def _edits_in_order(solution: Solution) -> Iterator[tuple[Site | None, Sequence[Edit]]]:
    """Each run of edits, with the instruction that it stands beside. Those of an edge follow its source."""
    code = solution.code
    yield None, solution.on_edge.get((ENTRY, 0), ())
    for block, sites in enumerate(code.blocks):
        for site in sites:
            yield from (
                (site, edits[site.number]) for edits in (solution.before, solution.after) if site.number in edits
            )
        yield from ((None, solution.on_edge.get((block, to), ())) for to in dict.fromkeys(code.cfg.successors[block]))
