"""The one result of judging. `verify`, `compare`, `audit`, `hunt` and the report page all give these."""

from collections.abc import Mapping
from fractions import Fraction
from typing import TypeAlias

from attrs import evolve, frozen

from alloc.check.fault import INVALID, Fault, status_of
from alloc.coloring.formats.assignments import Places
from alloc.judge.allocate import ALLOCATORS, SPLIT, WHOLE
from alloc.judge.allocation import Allocation
from alloc.judge.loop_costs import LoopCost
from alloc.model.units import Cost, plain
from alloc.targets.rewritten import Rewritten
from alloc.task import Task
from dataflow.display import Displayed
from dataflow.errors import MeetpointError
from dataflow.ir import Function
from dataflow.ir.machine import Machine

YOURS = "yours"  # the name of an allocation that comes with no allocator
Answer: TypeAlias = Places | Rewritten  # an assignment of names to registers, or a rewritten function
Gaps: TypeAlias = tuple[Cost, Cost]  # the least and the most; they agree once the optimum is proved


@frozen(eq=False, repr=False)
class Verdict(Displayed):
    """Whether one allocator's answer is valid, what it costs, and how far that is from the two optima.

    `optimum` is the answer of exact, and `split_optimum` that of exact-split; each says whether it is proved.
    An allocation that is not valid has no cost and no gap, unless all of its faults are in its stack frame.
    """

    task: Task
    method: str
    answer: Answer | None = None  # what the allocator gave, unless it is ours and valid
    faults: tuple[Fault, ...] = ()
    failure: MeetpointError | None = None  # why it gave no answer
    priced: Allocation | None = None  # an assignment that relies on phis acting together has a cost without one
    exact_cost: Cost | None = None
    remarks: tuple[str, ...] = ()
    departures: tuple[str, ...] = ()  # what it does that the bound of exact-split does not cover
    seconds: float = 0.0
    optimum: Allocation | None = None
    split_optimum: Allocation | None = None
    against: str = WHOLE  # the oracle that `within` asks
    shared_notes: tuple[str, ...] = ()  # those on the task and the oracles, which hold for any allocator

    @classmethod
    def accepting(cls, allocation: Allocation, seconds: float = 0.0) -> "Verdict":
        """The verdict on an allocation that the checker has accepted."""
        cost = allocation.exact_cost
        return cls(allocation.task, allocation.method, priced=allocation, exact_cost=cost, seconds=seconds)

    def __repr__(self) -> str:
        return f"<Verdict on {self.name} by {self.method}: {self.status}, cost {self.cost}>"

    @property
    def name(self) -> str:
        return self.task.name

    @property
    def registers(self) -> int:
        return self.task.registers

    @property
    def machine(self) -> Machine | None:
        return self.task.machine

    @property
    def valid(self) -> bool:
        return not (self.faults or self.failure)

    @property
    def status(self) -> str:
        """`valid`, `invalid`, or `cannot check` where it found no fault but could not finish."""
        return INVALID if self.failure else status_of(self.faults)

    @property
    def errors(self) -> list[str]:
        return [str(self.failure)] if self.failure else list(map(str, self.faults))

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.shared_notes, *self.remarks)

    @property
    def allocation(self) -> Allocation | None:
        """The one that was judged, if it is valid."""
        return self.priced if self.valid else None

    @property
    def rewritten(self) -> Function | None:
        """What an allocator that rewrites gave, valid or not."""
        return self.answer.function if isinstance(self.answer, Rewritten) else None

    @property
    def cost(self) -> int | float | None:
        return None if self.exact_cost is None else plain(self.exact_cost)

    @property
    def added(self) -> int | None:
        """As for an `Allocation`."""
        return self.priced.added if self.priced else None

    @property
    def counts(self) -> dict[str, int] | None:
        """As for an `Allocation`."""
        return self.priced.counts if self.priced else None

    @property
    def gap_range(self) -> Gaps | None:
        if self.optimum is None or self.exact_cost is None:
            return None
        return self.exact_cost - self.optimum.exact_cost, self.exact_cost - (self.optimum.bound or 0)

    @property
    def gap(self) -> int | float | None:
        """The cost less the optimum, if that is proved. Splitting live ranges can make it negative."""
        return _proved(self.gap_range)

    @property
    def split_gap_range(self) -> Gaps | None:
        """A cost below the bound is of code that the bound does not apply to, and has no gap."""
        best, cost = self.split_optimum, self.exact_cost
        if best is None or cost is None or cost < (best.bound or 0):
            return None
        return max(cost - best.exact_cost, 0), cost - (best.bound or 0)

    @property
    def split_gap(self) -> int | float | None:
        """The cost less that of the best allocation of any kind, if that is proved. It is never negative."""
        return _proved(self.split_gap_range)

    @property
    def loops(self) -> list[tuple[LoopCost, LoopCost]]:
        """For the code outside loops and then for each loop: what this allocation adds, and what the best does."""
        return list(zip(self.priced.loops, self.split_optimum.loops)) if self.priced and self.split_optimum else []

    def within(self, max_gap: Cost | float, relative: bool = False) -> bool | None:
        """Whether the gap is at most this, or at most this share of the optimum. None if that is not known."""
        best = self.split_optimum if self.against == SPLIT else self.optimum
        if not self.valid or self.exact_cost is None:
            return False
        if best is None:
            return None
        return gap_within(self.exact_cost, (best.bound or 0, best.exact_cost), Fraction(str(max_gap)), relative)

    def alone(self) -> "Comparison":
        """The comparison in which this is the only entrant."""
        outcomes = {self.method: self}
        if self.optimum and self.method != WHOLE:
            outcomes[WHOLE] = Verdict.accepting(self.optimum)
        return Comparison(self.task, outcomes, self.optimum, self.split_optimum, self.against, self.shared_notes)


def _proved(gaps: Gaps | None) -> int | float | None:
    return plain(gaps[0]) if gaps and gaps[0] == gaps[1] else None


def gap_within(cost: Cost, optima: Gaps, max_gap: Cost, relative: bool) -> bool | None:
    """`optima` are the least and the most that the optimum can be. None if the answer depends on which it is."""
    surely, possibly = (cost - optimum <= (max_gap * optimum if relative else max_gap) for optimum in optima)
    return surely if surely == possibly else None


@frozen(eq=False, repr=False)
class Comparison(Displayed):
    """The verdict on each allocator for one function or graph, beside the two optima."""

    task: Task
    outcomes: dict[str, Verdict]  # by allocator; `exact` is last, if it was asked
    optimum: Allocation | None
    split_optimum: Allocation | None
    against: str
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<Comparison of {', '.join(self.outcomes)} on {self.task.name}>"

    @classmethod
    def of(
        cls,
        task: Task,
        outcomes: Mapping[str, Verdict],
        against: str,
        split_optimum: Allocation | None = None,
        notes: tuple[str, ...] = (),
    ) -> "Comparison":
        """Set each verdict beside the optima. An oracle that ran out of time may have found less than an entrant."""
        valid = [verdict.allocation for verdict in outcomes.values() if verdict.allocation]
        whole = outcomes[WHOLE].allocation if WHOLE in outcomes and not task.counts_instructions else None
        optima = {
            WHOLE: _best_found(whole, [allocation for allocation in valid if not allocation.splits]),
            SPLIT: _best_found(split_optimum, valid),
        }
        remarks = dict.fromkeys(remark for best in optima.values() if best for remark in best.remarks)
        notes = (*task.notes, *notes, *remarks)

        def beside_the_optima(verdict: Verdict) -> Verdict:
            if best := optima.get(verdict.method):
                verdict = evolve(verdict, priced=best, exact_cost=best.exact_cost)
            verdict = evolve(verdict, optimum=optima[WHOLE], split_optimum=optima[SPLIT], against=against)
            return evolve(verdict, shared_notes=notes, remarks=(*verdict.remarks, *_remarks_on_bounds(verdict)))

        verdicts = {name: beside_the_optima(verdict) for name, verdict in outcomes.items()}
        return cls(task, verdicts, optima[WHOLE], optima[SPLIT], against, notes)

    @property
    def registers(self) -> int:
        return self.task.registers

    @property
    def entrants(self) -> list[str]:
        """The allocators that a report is about: the user's, or else our heuristics."""
        theirs = [name for name in self.outcomes if name not in ALLOCATORS]
        return theirs or [name for name in self.outcomes if not ALLOCATORS[name].is_oracle] or list(self.outcomes)

    def gap_range(self, method: str) -> Gaps | None:
        return self.outcomes[method].gap_range

    def split_gap_range(self, method: str) -> Gaps | None:
        return self.outcomes[method].split_gap_range


def _best_found(oracles: Allocation | None, checked: list[Allocation]) -> Allocation | None:
    """The oracle's allocation, or a cheaper one that its bound covers, under the oracle's name and with its proof."""
    if oracles is None or oracles.optimal:
        return oracles
    covered = (allocation for allocation in checked if allocation.exact_cost >= (oracles.bound or 0))
    best = min([oracles, *covered], key=lambda allocation: allocation.exact_cost)
    if best is oracles:
        return oracles
    form = best.solution if oracles.splits and not best.splits else best.form
    assert form
    return evolve(oracles, form=form, moves_optimal=None)


def _remarks_on_bounds(verdict: Verdict) -> list[str]:
    """Why an allocation may beat an oracle."""
    cost, whole, split = verdict.exact_cost, verdict.optimum, verdict.split_optimum
    if cost is None or verdict.method in ALLOCATORS:
        return []
    remarks, does = [], ", and ".join(verdict.departures)
    if split and cost < (split.bound or 0):
        why = does or "does not keep to the blocks and edges of the original"
        remarks.append(f"The bound of exact-split does not apply, and so there is no gap to it: this allocation {why}.")
    elif split and does:
        remarks.append(f"This allocation {does}. exact-split never does, so its bound does not apply to all such code.")
    if whole and cost < (whole.bound or 0):
        how = "splits live ranges or recomputes values" if verdict.rewritten else does
        remarks.append(f"It beats exact, which spills whole variables only: it {how}. That is no error.")
    return remarks
