"""What widening and narrowing did at a loop's header, as opposed to what merely flowed in."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

from dataflow.render.chips import Item, items_of
from dataflow.teach.steps import Change
from dataflow.teach.system import System


class Leap(NamedTuple):
    """One value of the header's incoming fact."""

    old: str
    meet: str
    result: Item

    def sentence(self, narrowing: bool) -> str:
        subject = ": ".join(self.result.keys) or "the fact"
        verb = "Narrowed" if narrowing else "Widened"
        return f"{verb} {subject}: it was {self.old}, the meet is {self.meet}, and the result is {self.result.leaf}."


def leaps(system: System, change: Change, outgoing: Sequence[Any]) -> list[Leap]:
    """`outgoing` holds each node's fact just before the visit."""
    visit, equations, lattice = change.visit, system.equations, system.analysis.lattice
    if not (equations.narrow if visit.narrowing else equations.widen) or visit.node not in system.loop_heads:
        return []
    arriving = [system.carry(source, visit.node, outgoing[source]) for source in system.sources[visit.node]]
    if visit.node in system.starts:
        arriving.append(equations.boundary(visit.node))
    met = reduce(lattice.meet, arriving, lattice.top)
    unaided = change.old_incoming if visit.narrowing else lattice.meet(change.old_incoming, met)

    def values(fact: Any) -> dict[tuple[str, ...], str]:
        return {item.keys: item.leaf for item in items_of(system.show(fact)) if not item.is_member}

    old, meet, plain = values(change.old_incoming), values(met), values(unaided)
    return [
        Leap(old.get(keys, "unset"), meet.get(keys, "unset"), Item(keys, result, False))
        for keys, result in values(visit.incoming).items()
        if result != plain.get(keys)
    ]
