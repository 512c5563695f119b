"""Follow one value backward, to find a path on which a read goes wrong."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

from alloc.check.alignment import Alignment, Copies, Step, Value
from alloc.check.fault import Fault
from alloc.check.holdings import Facts, Holdings, writes
from dataflow.cfg import FlowGraph
from dataflow.ir import Const
from dataflow.ir.spelling import operand_text

Claim: TypeAlias = tuple[Value, Value]  # that this place holds this variable
_EMPTY = ("nothing", "never written")


def _before(actions: Sequence[Copies | Step], claim: Claim, homes: Mapping[str, str]) -> Claim | bool:
    """What must hold before the actions for the claim to hold after them, unless they settle it."""
    place, variable = claim
    for action in reversed(actions):
        if isinstance(action, Step):
            for written, where in reversed(writes(action, homes)):
                if written == variable or where == place:
                    return written == variable and where == place
        elif action.of_places:
            place = next((source for dest, source in action.pairs if dest == place), place)
        else:
            variable = next((source for dest, source in action.pairs if dest == variable), variable)
    return place == variable if isinstance(place, Const) and isinstance(variable, Const) else (place, variable)


def origins(
    alignment: Alignment, graph: FlowGraph, reads: Iterable[tuple[int, int, Claim]]
) -> Iterator[tuple[Claim | bool, list[int]]]:
    """Breadth first from each (piece, position, claim): the claim at entry, or False, with the pieces from there on."""
    queue: deque[tuple[int, int | None, Claim, int]] = deque((*read, -1) for read in reads)
    seen, visited = set(), []
    while queue:
        number, end, claim, parent = queue.popleft()
        visited.append((number, parent))
        earlier = _before(alignment.pieces[number].actions[:end], claim, alignment.homes)
        if earlier is False or (number == 0 and earlier is not True):
            path, at = [], len(visited) - 1
            while at >= 0:
                number, at = visited[at]
                path.append(number)
            yield earlier, path
        elif earlier is not True:
            for source in graph.predecessors[number]:
                if (source, earlier) not in seen:
                    seen.add((source, earlier))
                    queue.append((source, None, earlier, len(visited) - 1))


def explain_read(
    alignment: Alignment, graph: FlowGraph, entry: Facts, number: int, position: int, variable: Value, place: Value
) -> Fault:
    traced = origins(alignment, graph, [(number, position, (place, variable))])
    path = next(path for claim, path in traced if claim not in entry)
    while path[0]:  # pieces are numbered breadth first, so this is a shortest way from the entry
        path.insert(0, min(graph.predecessors[path[0]]))
    pieces = [alignment.pieces[n] for n in path]
    step = pieces[-1].actions[position]
    assert isinstance(step, Step)

    actions = [*(action for piece in pieces[:-1] for action in piece.actions), *pieces[-1].actions[:position]]
    what, how = _content_after(actions, place, entry, alignment.homes)
    wanted, source_text = operand_text(variable), operand_text(place)
    held = f"an earlier value of {what}" if what == wanted else what
    blocks = tuple(name for piece in pieces for name in piece.blocks)
    route = " -> ".join(blocks if len(blocks) <= 24 else (*blocks[:4], "...", *blocks[-19:]))
    message = f"`{step.rewritten}` should read {wanted} from {source_text}, but it holds {held} ({how})"
    message += f", on the path {route}"
    return Fault("read", message, (wanted, source_text, what), step.rewritten.line, blocks)


def _content_after(
    actions: Iterable[Copies | Step], place: Value, entry: Facts, homes: Mapping[str, str]
) -> tuple[str, str]:
    """Replay one path, to see what the place holds and how that got there."""
    if isinstance(place, Const):
        return operand_text(place), "a constant"
    contents: dict[Value, tuple[str, str]] = {p: (operand_text(v), "it arrived there") for p, v in entry}
    holdings = Holdings(entry, homes)

    def copy_of(source: Value, line: int) -> tuple[str, str]:
        if isinstance(source, Const):
            return operand_text(source), f"written at line {line}"
        what, how = contents.get(source, _EMPTY)
        return what, f"{how.partition(';')[0]}; copied from {source} at line {line}"

    for action in actions:
        holdings.apply(action)
        if isinstance(action, Step):
            for written, where in writes(action, homes):
                contents[where] = operand_text(written), f"written at line {action.rewritten.line}"
        elif action.of_places:
            contents.update([(dest, copy_of(source, action.line)) for dest, source in action.pairs])
    what, how = contents.get(place, _EMPTY)
    names = sorted(v for v in holdings.held.get(place, ()) if isinstance(v, str))
    return (" = ".join(map(operand_text, names[:3])) if names and what not in names else what), how
