"""Follow one value backward: to find a path on which a read goes wrong, or where an input arrives."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

from alloc.check.alignment import Alignment, Copies, Step, Value
from alloc.check.fault import Fault
from alloc.check.holdings import Facts, Holdings, writes
from dataflow.cfg import FlowGraph
from dataflow.ir import Const
from dataflow.ir.spelling import operand_text

_Claim: TypeAlias = tuple[Value, Value]  # that this place holds this variable


def _before(actions: Sequence[Copies | Step], claim: _Claim, homes: Mapping[str, str]) -> _Claim | bool:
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


def _origins(
    alignment: Alignment, graph: FlowGraph, reads: Iterable[tuple[int, int, _Claim]]
) -> Iterator[tuple[_Claim | bool, list[int]]]:
    """Breadth first from each (piece, position, claim): the claim at entry, or False, with the pieces from there on."""
    queue: deque[tuple[int, int | None, _Claim, int]] = deque((*read, -1) for read in reads)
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


def arrival_places(
    alignment: Alignment, graph: FlowGraph, params: Mapping[str, str], inputs: Sequence[str]
) -> dict[str, str]:
    """Where the reads of each input look for it. The check proper then confirms or refutes this."""
    steps = [
        (number, position, action)
        for number, piece in enumerate(alignment.pieces)
        for position, action in enumerate(piece.actions)
        if isinstance(action, Step)
    ]

    def arrivals(reads: Iterable[tuple[int, int, _Claim]]) -> Iterator[tuple[str, str]]:
        for claim, _ in _origins(alignment, graph, reads):
            match claim:
                case (str(place), str(variable)) if variable in inputs:
                    yield variable, place

    found = {name: alignment.homes[name] for name in inputs if name in alignment.homes}
    certain = ((n, at, (p, v)) for n, at, step in steps if len(step.readings) == 1 for v, p in step.readings[0])
    for variable, place in arrivals(certain) if len(found) < len(inputs) else ():
        found.setdefault(variable, place)
    if len(found) == len(inputs):
        return found

    # Operands that may be swapped leave a choice of places; give each input one of its own.
    import networkx

    choices: dict[str, set[str]] = {}
    for n, at, step in steps:
        options: dict[str, set[str]] = {}
        for variable, place in arrivals((n, at, (p, v)) for reads in step.readings for v, p in reads):
            options.setdefault(variable, set()).add(place)
        for variable in options.keys() - found.keys():
            choices[variable] = choices.get(variable, options[variable]) & options[variable]
    pairs = networkx.Graph(
        ((0, v), (1, p)) for v in sorted(choices) for p in sorted(choices[v] - {*found.values(), *params.values()})
    )
    return found | dict(sorted((a[1], b[1]) for a, b in map(sorted, networkx.max_weight_matching(pairs))))


def explain_read(
    alignment: Alignment,
    graph: FlowGraph,
    entry: Facts,
    number: int,
    position: int,
    variable: Value,
    place: Value,
) -> Fault:
    origins = _origins(alignment, graph, [(number, position, (place, variable))])
    path = next(path for claim, path in origins if claim not in entry)
    while path[0]:  # pieces are numbered breadth first, so this is a shortest way from the entry
        path.insert(0, min(graph.predecessors[path[0]]))
    pieces = [alignment.pieces[n] for n in path]
    step = pieces[-1].actions[position]
    assert isinstance(step, Step)

    # Replay the path, to see what is there instead.
    contents: dict[Value, tuple[str, str]] = {p: (operand_text(v), "it arrived there") for p, v in entry}
    holdings = Holdings(entry, alignment.homes)
    for action in [*(a for piece in pieces[:-1] for a in piece.actions), *pieces[-1].actions[:position]]:
        holdings.apply(action)
        if isinstance(action, Step):
            for written, where in writes(action, alignment.homes):
                contents[where] = operand_text(written), f"written at line {action.rewritten.line}"
        elif action.of_places:
            moved = {}
            for dest, source in action.pairs:
                if isinstance(source, Const):
                    moved[dest] = operand_text(source), f"written at line {action.line}"
                else:
                    what, how = contents.get(source, ("nothing", "never written"))
                    moved[dest] = what, f"{how.partition(';')[0]}; copied from {source} at line {action.line}"
            contents.update(moved.items())
    wanted, source_text = operand_text(variable), operand_text(place)
    what, how = contents.get(
        place, (source_text, "a constant") if isinstance(place, Const) else ("nothing", "never written")
    )
    if names := sorted(v for v in holdings.held.get(place, ()) if isinstance(v, str) and isinstance(place, str)):
        what = what if what in names else " = ".join(map(operand_text, names[:3]))
    held = f"an earlier value of {what}" if what == wanted else what
    blocks = tuple(name for piece in pieces for name in piece.blocks)
    route = " -> ".join(blocks if len(blocks) <= 24 else (*blocks[:4], "...", *blocks[-19:]))
    message = f"`{step.rewritten}` should read {wanted} from {source_text}, but it holds {held} ({how})"
    message += f", on the path {route}"
    return Fault("read", message, (wanted, source_text, what), step.rewritten.line, blocks)
