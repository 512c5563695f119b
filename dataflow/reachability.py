"""All that a relation leads to."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

T = TypeVar("T")


def reachable_from(starts: Iterable[T], successors: Callable[[T], Iterable[T] | None]) -> dict[T, T]:
    """The starts and all that they lead to, in the order of a breadth-first search.

    Each node maps to the one before it on a shortest path, and a start to itself. `successors` may give None for a
    node that has none, so that the `get` of a dict will do.

    >>> reachable_from("a", {"a": "bc", "c": "d"}.get)
    {'a': 'a', 'b': 'a', 'c': 'a', 'd': 'c'}
    """
    came_from = {start: start for start in starts}
    queue = list(came_from)
    for node in queue:
        for successor in successors(node) or ():
            if successor not in came_from:
                came_from[successor] = node
                queue.append(successor)
    return came_from


def way_back(came_from: Mapping[T, T], node: T) -> list[T]:
    """From a node to the start that `reachable_from` reached it from. A node that was not reached stands alone.

    >>> way_back({"a": "a", "c": "a", "d": "c"}, "d")
    ['d', 'c', 'a']
    """
    way = [node]
    while (earlier := came_from.get(way[-1], way[-1])) != way[-1]:
        way.append(earlier)
    return way
