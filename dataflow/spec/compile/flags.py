"""What the test of a flag says about the comparisons from which the flag was computed, in whatever block.

    ok = 0
    if p != null:  ok = n > 1
    ...
    if ok:                          # on the true edge, n > 1 and p != null

`ok = 0` cannot have made the flag true, so a run came through the one other assignment. Then what that assigned is
true, and so is the test that led to it. Either still holds if nothing has written its operands since.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dataflow.engine.flow import Flow
from dataflow.ir import Const, Expr, Instruction
from dataflow.spec.compile.branches import Outcome, comparisons

_BLOCKS = 64  # that are searched for a flag's assignments
_FLAGS = 16  # that are followed from one test


class _Before(NamedTuple):
    """The point before a step."""

    block: int
    position: int


class _Known(NamedTuple):
    """A comparison had this outcome at a point. `changed` may have been written between there and the branch."""

    test: Expr
    outcome: bool
    point: _Before
    changed: frozenset[str]


class Flags:
    def __init__(self, flow: Flow) -> None:
        self.cfg, self.segments = flow.cfg, flow.segments
        self.changed_by = flow.changed_by
        self.forgotten = frozenset[str]().union(*flow.spent.values())
        self.has_phis = flow.function.has_phis

    def implied(self, block: int, outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
        """What else holds at the end of the block, if these comparisons come out so."""
        end = _Before(block, len(self.segments[block]) - 1)
        todo = [] if self.has_phis else [_Known(test, outcome, end, self.forgotten) for test, outcome in outcomes]
        for _ in range(_FLAGS):
            for known in self._behind(todo.pop()) if todo else ():
                todo.append(known)
                if all(
                    isinstance(a, Const) or (isinstance(a, str) and a not in known.changed) for a in known.test.args
                ):
                    yield known.test, known.outcome

    def _behind(self, known: _Known) -> Iterator[_Known]:
        match known.test:
            case Expr("eq" | "ne" as op, (str(flag), Const(0))):
                truth = known.outcome == (op == "ne")
            case _:
                return
        assignments = self._assignments(flag, known.point)
        possible = [point for point in assignments if _may_give(self._step(point), truth)]
        if len(possible) != 1:
            return
        (origin,) = possible
        step, changed = self._step(origin), known.changed | self._written_between(flag, origin, known.point)
        if step.results == (flag,) and not _calls(step):
            yield from (_Known(*found, origin, changed) for found in comparisons(step.copied or step.tree, truth))
        if len(assignments) > 1:
            yield from self._guards(origin, changed)

    def _guards(self, point: _Before, changed: frozenset[str]) -> Iterator[_Known]:
        """The test on the only edge into the point's block."""
        predecessors = self.cfg.predecessors[point.block]
        if point.block == 0 or len(predecessors) != 1:
            return
        end = _Before(predecessors[0], len(self.segments[predecessors[0]]) - 1)
        jump = self._step(end)
        if jump.op == "br" and jump.targets[0] != jump.targets[1] and not _calls(jump):
            changed = changed.union(*map(self.changed_by, self.segments[point.block][: point.position]))
            taken = jump.targets[0] == self.cfg.names[point.block]
            yield from (_Known(*found, end, changed) for found in comparisons(jump.args[0], taken))

    def _step(self, point: _Before) -> Instruction:
        return self.segments[point.block][point.position]

    def _assignments(self, flag: str, use: _Before) -> set[_Before]:
        """All that reach the use; or none, if a path has no assignment, or the search is long."""
        found, seen, todo = set(), set[int](), [use]
        while todo:
            block, end = todo.pop()
            steps = self.segments[block]
            last = next((n for n in reversed(range(end)) if flag in self.changed_by(steps[n])), None)
            if last is not None:
                found.add(_Before(block, last))
            elif block == 0 or len(seen) > _BLOCKS:
                return set()
            else:
                todo += [_Before(p, len(self.segments[p])) for p in self.cfg.predecessors[block] if p not in seen]
                seen.update(self.cfg.predecessors[block])
        return found

    def _written_between(self, flag: str, origin: _Before, use: _Before) -> set[str]:
        """By the steps that lie on some path from the assignment to the use, along which the flag keeps its value."""
        onward = self._walk(flag, _Before(origin.block, origin.position + 1), forward=True)
        back = self._walk(flag, use, forward=False)
        return {flag}.union(*(self.changed_by(self._step(point)) for point in onward & back))

    def _walk(self, flag: str, start: _Before, forward: bool) -> set[_Before]:
        """The steps that are met from a point, in one direction, before any that writes the flag."""
        neighbors = self.cfg.successors if forward else self.cfg.predecessors
        met, seen, todo = set(), set[int](), [start]
        while todo:
            block, edge = todo.pop()
            steps = self.segments[block]
            for position in range(edge, len(steps)) if forward else reversed(range(edge)):
                if flag in self.changed_by(steps[position]):
                    break
                met.add(_Before(block, position))
            else:
                todo += [_Before(n, 0 if forward else len(self.segments[n])) for n in neighbors[block] if n not in seen]
                seen.update(neighbors[block])
        return met


def _calls(step: Instruction) -> bool:
    """If so, what it has compared may have changed before it is done."""
    return any(operation.op == "call" for operation in step.operations())


def _may_give(step: Instruction, truth: bool) -> bool:
    match step.op, step.args:
        case (("const" | "id"), (Const(int(value)),)):
            return bool(value) == truth
    return True
