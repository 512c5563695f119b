"""Which functions of a file call which, and which registers a call may change.

A compiler need not keep to the calling convention between the functions of one file. At -O2, gcc leaves a value in
%rsi across a call if the callee never writes %rsi. So it matters what each callee really does.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from dataflow.cfg import FlowGraph
from dataflow.engine.equations import GraphEquations
from dataflow.engine.lattices import powerset
from dataflow.engine.solver import fixpoint
from dataflow.formats.assembly.listing import Listing, symbols_in
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.prototypes import Prototype, Prototypes
from dataflow.formats.assembly.steps import Routine, Step

T = TypeVar("T")


def calls_in(routine: Routine) -> Iterator[Step]:
    return (step for step in routine.steps() if step.kind in ("call", "tail"))


class CallGraph:
    """Its nodes are the functions that were understood. Of the others, only the text is known."""

    def __init__(
        self, understood: Sequence[Routine], refused: Sequence[Routine], listing: Listing, machine: AssemblyMachine
    ) -> None:
        self.routines, self.machine = understood, machine
        self._defined, self._prototypes = listing.labels, Prototypes(machine)
        labels = ((label, each) for each in understood for label in each.runs[0].labels)
        self._by_label = {label: each for label, each in labels if label not in listing.weak}
        # What a call of one of these names does is not known, and it need not keep to the convention.
        self.opaque = {label for each in refused for label in each.runs[0].labels} | set(listing.definitions)
        hidden_texts = list(listing.definitions.values())
        hidden_texts += [listing.statements[at].text for each in refused for run in each.runs for at in run.statements]
        self.with_hidden_callers = self._named_in(hidden_texts)
        mentions = (mention for each in understood for step in each.steps() for mention in step.mentions)
        operands = [mention.text for mention in mentions if not mention.place and mention.role.word != "label"]
        self.addressed = self._named_in([*listing.mentioned, *operands])

        self.callers: dict[Routine, list[Routine]] = {routine: [] for routine in understood}
        self._callees: dict[Routine, list[Routine]] = {}
        for routine in understood:
            self._callees[routine] = list(dict.fromkeys(filter(None, map(self.callee, calls_in(routine)))))
            for callee in self._callees[routine]:
                self.callers[callee].append(routine)
        # These may be called from another file, or through a pointer.
        self.visible = {
            routine
            for routine in understood
            if not self.callers[routine] or not listing.exported.isdisjoint(routine.runs[0].labels)
        }
        self.visible |= self.addressed | self.with_hidden_callers
        self.changes = self.gathered(self._changed_by)
        self.touches = self.gathered(self._touched_by)

    def callee(self, call: Step) -> Routine | None:
        return self._by_label.get(call.target)

    def prototype(self, call: Step) -> Prototype | None:
        """That of a callee in another file, if the user or the C standard gives it."""
        if call.kind not in ("call", "tail") or call.target in self._defined or call.target in self.opaque:
            return None
        found = self._prototypes.of(call.target)
        return found if found and found.is_certain else None

    def own_prototype(self, routine: Routine) -> Prototype | None:
        """As callers in other files see it."""
        return None if routine in self.with_hidden_callers else self._prototypes.of(routine.name, in_file=True)

    def gathered(self, own: Callable[[Routine], Iterable[T]]) -> dict[Routine, frozenset[T]]:
        """For each function, what `own` gives for it and for all that it calls, however indirectly."""
        number = {routine: n for n, routine in enumerate(self.routines)}
        edges = [[number[callee] for callee in self._callees[routine]] for routine in self.routines]
        found = [frozenset(own(routine)) for routine in self.routines]
        equations: GraphEquations[frozenset[T]] = GraphEquations(
            "backward", powerset(), lambda node, below: below | found[node], lambda _: frozenset(), monotone=True
        )
        return dict(zip(self.routines, fixpoint(FlowGraph(edges, range(len(edges))), equations).outgoing))

    def _changed_by(self, routine: Routine) -> Iterator[str]:
        """An opaque callee counts as changing nothing, so that whatever it may keep is handed through it."""
        for step in routine.steps():
            yield from (place for place, _ in step.writes())
            yield from step.row.clobbers
            if step.kind in ("call", "tail") and not self.callee(step) and step.target not in self.opaque:
                yield from self.machine.lost_in_calls

    def _touched_by(self, routine: Routine) -> Iterator[str]:
        for step in routine.steps():
            yield from (place for place, _ in (*step.reads(), *step.writes()))
            yield from (*step.row.clobbers, *step.row.passes)
            if step.kind in ("call", "tail") and not self.callee(step):
                yield from self.machine.lost_in_calls

    def _named_in(self, texts: Iterable[str]) -> set[Routine]:
        names = {name for text in set(texts) for name in symbols_in(text)}
        return {self._by_label[name] for name in names & self._by_label.keys()}
