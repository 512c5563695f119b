"""The iterative algorithm (Kildall 1973), written once: a backward problem runs on the reversed graph."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, Literal, TypeAlias

from attrs import define, frozen

from dataflow.cfg import FlowGraph
from dataflow.engine.lattices import Lattice, Shown, T, as_text
from dataflow.errors import ConvergenceError, InputError
from dataflow.text import unknown

Direction: TypeAlias = Literal["forward", "backward"]
DIRECTIONS = ("forward", "backward")
ORDERS = ("rpo", "text", "reverse-text", "worklist")
_REVERSALS = 32  # how often one node's fact may climb back before we call it oscillation
_NARROWING_PASSES = 16


@frozen
class Equations(Generic[T]):
    """outgoing[n] = transfer(n, incoming[n]), where incoming[n] meets all that flows into n."""

    direction: Direction
    lattice: Lattice[T]
    transfer: Callable[[int, T], T]
    boundary: Callable[[int], T]  # what flows into an entry (forward) or an exit (backward)
    edge: Callable[[int, int, T], T] | None = None  # given source and target in program order
    widen: Callable[[int, T, T], T] | None = None  # of a loop head, its old fact and its new one
    narrow: Callable[[int, T, T], T] | None = None
    monotone: bool = False  # known for certain, so there is no need to watch
    max_changes: int = 1000  # of one node's fact


@frozen
class Visit(Generic[T]):
    """A trace event. With a worklist, a sweep lasts until the nodes queued before it are done."""

    sweep: int
    node: int
    incoming: T
    outgoing: T
    changed: bool
    narrowing: bool = False


@define
class Solution(Generic[T]):
    """Facts in the direction of flow."""

    incoming: list[T]
    outgoing: list[T]
    sweeps: int = 0  # counting the last, which changes nothing
    visits: int = 0
    monotone: bool = True  # no fact was seen to climb back


def fixpoint(
    graph: FlowGraph,
    equations: Equations[T],
    order: str = "rpo",
    trace: list[Visit[T]] | None = None,
    names: Sequence[object] | None = None,
) -> Solution[T]:
    """Solve the equations. With a trace, a sweep visits every node, as the books' tables do."""
    solver = _Solver(graph, equations, order, trace, names or range(len(graph)))
    solver.iterate(equations.widen)
    if equations.narrow:
        solver.iterate(equations.narrow, narrowing=True)
    return solver.solution


class _Solver(Generic[T]):
    def __init__(
        self,
        graph: FlowGraph,
        equations: Equations[T],
        order: str,
        trace: list[Visit[T]] | None,
        names: Sequence[object],
    ) -> None:
        for what, word, known in ("order", order, ORDERS), ("direction", equations.direction, DIRECTIONS):
            if word not in known:
                raise InputError(unknown(what, word, known))
        self.equations, self.order, self.trace, self.names = equations, order, trace, names
        forward = equations.direction == "forward"
        self.sources: Sequence[Sequence[int]] = graph.predecessors if forward else graph.successors
        self.sinks: Sequence[Sequence[int]] = graph.successors if forward else graph.predecessors
        self.starts = set(graph.entries if forward else graph.exits)
        self.rpo = graph.postorder[::-1] if forward else graph.postorder
        self.solution = Solution([equations.lattice.top] * len(graph), [equations.lattice.top] * len(graph))
        self.changed = True  # in this sweep
        self.changes: Counter[int] = Counter()
        self.reversals: Counter[int] = Counter()

    def iterate(self, accelerate: Callable[[int, T, T], T] | None, narrowing: bool = False) -> None:
        equations, solution = self.equations, self.solution
        incoming, outgoing, top, meet = (
            solution.incoming,
            solution.outgoing,
            equations.lattice.top,
            equations.lattice.meet,
        )
        edge, forward = equations.edge, equations.direction == "forward"
        heads = self._loop_heads() if accelerate else set()
        stale = [True] * len(incoming)
        for node in self._schedule(stale, _NARROWING_PASSES if narrowing else None):
            arriving = [equations.boundary(node)] if node in self.starts else []
            for source in self.sources[node]:
                fact = outgoing[source]
                arriving.append(fact if not edge else edge(source, node, fact) if forward else edge(node, source, fact))
            fact = arriving.pop() if arriving else top
            for other in arriving:
                fact = meet(other, fact)
            if accelerate and node in heads:
                fact = accelerate(node, incoming[node], fact)
            incoming[node] = fact
            fact = equations.transfer(node, fact)
            changed = fact != outgoing[node]
            if changed:
                if not equations.monotone and not narrowing:
                    self._watch(node, outgoing[node], fact)
                outgoing[node] = fact
                for sink in self.sinks[node]:
                    stale[sink] = True
                self.changed = True
            solution.visits += 1
            if self.trace is not None:
                self.trace.append(Visit(solution.sweeps, node, incoming[node], fact, changed, narrowing))

    def _schedule(self, stale: list[bool], max_sweeps: int | None) -> Iterator[int]:
        """The nodes to visit. A back edge waits for the next sweep, which keeps the visits few."""
        text = range(len(stale))
        order: Sequence[int] = {"text": text, "reverse-text": text[::-1]}.get(self.order, self.rpo)
        queue, queued = deque(order), set(order) if self.order == "worklist" else set()
        last = max_sweeps and self.solution.sweeps + max_sweeps
        self.changed = True
        while (queue if self.order == "worklist" else self.changed) and self.solution.sweeps != last:
            self.solution.sweeps += 1
            self.changed = False
            if self.order != "worklist":
                for node in order:
                    if stale[node] or self.trace is not None:
                        stale[node] = False
                        yield node
                continue
            for _ in range(len(queue)):
                node = queue.popleft()
                queued.remove(node)
                stale[node] = False
                yield node
                queue += [sink for sink in self.sinks[node] if stale[sink] and sink not in queued]
                queued.update(sink for sink in self.sinks[node] if stale[sink])

    def _loop_heads(self) -> set[int]:
        position = {node: n for n, node in enumerate(self.rpo)}
        return {node for node in self.rpo if any(position[s] >= position[node] for s in self.sources[node])}

    def _watch(self, node: int, old: T, new: T) -> None:
        lattice = self.equations.lattice
        self.changes[node] += 1
        met = lattice.meet(old, new)
        if met != new and lattice.show(met) != lattice.show(new):
            self.solution.monotone = False
            self.reversals[node] += 1
        if self.reversals[node] > _REVERSALS:
            cause = "oscillate, so the transfer function is not monotone"
        elif self.changes[node] > self.equations.max_changes:
            cause = f"still change after {self.equations.max_changes:,} visits; an endless descent needs widening"
        else:
            return
        moving = _difference(lattice.show(old), lattice.show(new))
        raise ConvergenceError(f"no fixpoint: at {self.names[node]}, the facts {moving} {cause}")


def _difference(old: Shown, new: Shown) -> str:
    if isinstance(old, str) or isinstance(new, str):
        return f"{as_text(old)} and {as_text(new)}"
    before, after = (shown if isinstance(shown, dict) else dict.fromkeys(shown, "") for shown in (old, new))
    return as_text([key for key in before | after if before.get(key) != after.get(key)][:10])
