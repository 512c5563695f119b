"""Where a value came from, if at the fixpoint it rests only on itself.

i = 0                      At the fixpoint, i is `any` at L because the edge back brings `any`, and that edge
L: i = i + 1               does because i is `any` at L, so a trace goes round and finds no beginning.
if c goto L                The beginning is the join at L, where the 0 from outside met another value.
"""

from collections import deque

from dataflow.engine.shapes import Atom
from dataflow.spec.compile.tracing import Move, Point, Tracer


def from_a_loop(tracer: Tracer, point: Point, atom: Atom) -> list[Move]:
    """The moves from the nearest join of different values, at a loop's head if there is one, to the point."""
    queue: deque[tuple[Point, Atom, list[Move]]] = deque([(point, atom, [])])
    seen = {(point, repr(atom))}
    elsewhere: list[Move] = []  # recursion goes round too, with no loop
    while queue:
        here, wanted, onward = queue.popleft()
        if len(rivals := _arriving(tracer, here, wanted)) > 1:
            moves = [Move("meet", here, wanted, rivals), *onward]
            if here.block in tracer.flow.loops.headed_by:
                return moves
            elsewhere = elsewhere or moves
        for move, origin in tracer.moves_to(here, wanted):
            for earlier in [wanted] if wanted in move.support else move.support:
                if origin and (origin, repr(earlier)) not in seen:
                    seen.add((origin, repr(earlier)))
                    queue.append((origin, earlier, [move, *onward]))
    return elsewhere


def _arriving(tracer: Tracer, point: Point, atom: Atom) -> list[Atom]:
    """The different values that come to the point under the atom's key."""
    found: dict[str, Atom] = {}
    for origin, _, function in tracer.arrivals(point, atom) if atom.kind == "value" else ():
        fact = tracer.incoming(origin)
        if fact is not None and (brought := tracer.through(function, fact)) is not None:
            found |= {repr(other): other for other in tracer.shape.atoms(brought) if other.path == atom.path}
    return list(found.values())
