"""The answer to "why?": a path or a list of places, as data and in words."""

from collections.abc import Mapping, Sequence
from typing import Literal

from attrs import field, frozen

from dataflow.display import Displayed
from dataflow.engine.flow import Statement
from dataflow.teach.system import Node, System
from dataflow.teach.wording import Wording


@frozen
class Cause:
    """What decides a fact on some path. The node of `live-out` or `boundary` is an entry or exit block."""

    kind: Literal["statement", "phi", "live-out", "boundary", "meet"]
    generates: bool
    node: Node
    origin: str = ""  # the block from which a phi is entered
    through_pointer: bool = False


@frozen
class Explanation(Displayed):
    """If `witnessed`, one path decides: `path` is a shortest, and `causes` holds what lies at its far end.

    Otherwise all paths agree: `causes` holds the first thing that decides on each of them, and
    `endless` the blocks from which no path meets anything. `path` and `blocks` are in program order.
    """

    system: System = field(repr=False)
    words: Wording = field(repr=False)
    fact: str
    side: str
    point: Node
    holds: bool
    witnessed: bool
    causes: Sequence[Cause]
    path: Sequence[Statement] = ()
    blocks: Sequence[int] = ()
    endless: Sequence[int] = ()

    def __str__(self) -> str:
        return " ".join(self.sentences())

    @property
    def claim(self) -> str:
        side = "before" if self.side == "IN" else "after"
        state = self.words.state if self.holds else f"not {self.words.state}"
        return f"{self.fact} is {state} {side} {self.system.place(self.point)}"

    @property
    def reason(self) -> str:
        words = self.words
        absent = words.killing if self.holds else words.generation  # empty if the spec kills nothing
        if not self.causes:
            nothing = f", and there is no {absent} on any" if absent else ""
            vacuous = ", so it holds vacuously" if self.holds else ""
            return f"no path from here has an end{nothing}{vacuous}"
        places: dict[str, list[str]] = {}
        for what, where in map(self.event, self.causes):
            places.setdefault(what, []).append(where)
        events = ", or ".join(f"{what} {' or '.join(where)}" for what, where in places.items())
        between = f", with no {absent} between" if absent else ""
        if not self.witnessed:
            return f"on every path {'to' if words.forward else 'from'} here, {events}{between}"
        far = any(statement is not self.causes[0].node.statement for statement in self.path)
        return ("" if self.holds else "on one path ") + events + (between if far else "")

    @property
    def details(self) -> list[str]:
        names = [statement.name for statement in self.path]
        if len(names) > 1 and all(name.startswith("line ") for name in names):
            return [f"Path: lines {', '.join(name.removeprefix('line ') for name in names)}."]
        if self.endless and self.causes:
            blocks = ", ".join(self.system.flow.cfg.names[block] for block in self.endless)
            return [f"The exception is a path that stays in {blocks} forever: it decides nothing."]
        return [f"Path: {', '.join(names)}."] if names else []

    def sentences(self) -> list[str]:
        return [f"{self.claim}: {self.reason}.", *self.details]

    def happenings(self) -> Mapping[int, str]:
        """What happens at each statement that matters, by its id."""
        return {id(cause.node.statement): self.event(cause)[0] for cause in self.causes}

    def event(self, cause: Cause) -> tuple[str, str]:
        """What happens to the fact and where, as in `it is read`, `at line 3`."""
        words, place = self.words, self.system.place(cause.node)
        if cause.kind == "boundary":
            if words.forward:
                return "it holds" if cause.generates else "it is absent", "at the entry"
            return "it holds at the exit" if cause.generates else "the function ends", f"after {place}"
        where = {
            "statement": f"at {place} (possibly, through a pointer)" if cause.through_pointer else f"at {place}",
            "phi": f"by the phi at {place} (coming from {cause.origin})",
            "live-out": f"by live-out after {place}",
        }
        return words.generated if cause.generates else words.killed, where[cause.kind]
