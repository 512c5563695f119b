"""An allocator's steps as the frames of a page. The keys are those of allocation.html and of the pictures."""

from collections.abc import Iterator, Mapping

from markupsafe import Markup

from alloc.render.pictures import move_pairs
from alloc.render.steps import action, round_title
from alloc.teach.steps import Round, Step, Steps
from dataflow.render.page import Frame

_MARKS = {"spill": "bad", "restart": "bad", "constrained": "bad", "candidate": "path", "freeze": "path"}
_MEANINGS = {
    "simplify": "However its neighbors are colored, a register will be left for it. Push it.",
    "coalesce": "They are one node from here on, and the move goes.",
    "expire": "It leaves the active list.",
}


def chip(text: str, fill: str | None = None, kind: str = "") -> Markup:
    style = Markup(' style="--fill: {}"').format(fill) if fill else ""
    return Markup('<span class="chip {}"{}>{}</span>').format("filled" if fill else kind, style, text)


class Film:
    """One round. A node is `waiting`, `stacked`, `colored` or `spilled`; an edge is `shown` or `faded`."""

    def __init__(self, run: Steps, round: Round, colors: Mapping[str, str]) -> None:
        self.run, self.round, self.colors, self.key = run, round, colors, f"g{round.number}"
        graph = round.graph
        self.members = {node: [node] for node in graph.neighbors}  # those coalesced into each
        self.places: dict[int, str] = dict(graph.precolored)
        self.removed: set[int] = set()
        self.lines: dict[int, list[tuple[str, int]]] = {node: [] for node in graph.neighbors}
        for letter, pairs in ("e", graph.edges()), ("m", move_pairs(graph)):
            for a, b in pairs:
                self.lines[a].append((f"{self.key}{letter}{a}-{b}", b))
                self.lines[b].append((f"{self.key}{letter}{a}-{b}", a))

    def frames(self) -> Iterator[Frame]:
        for step in self.round.steps:
            caption = self._caption(step)
            states = self._states(step)
            content = {"held": self._held(step), "places": self._places()}
            yield Frame(caption, content, states, self._marks(step))

    def _caption(self, step: Step) -> list[str]:
        if step.kind == "build":
            spilled = ", ".join(step.names)
            detail = f"{spilled} in memory: each load and store has a temporary, which needs a register."
            built = (
                "A bar is wide where its variable is live."
                if self.run.scans
                else "An edge joins two that cannot share a register."
            )
            built = (
                "Each node lasts until its last neighbor starts."
                if self.run.scans and not self.run.allocation.function
                else built
            )
            moves = " A dashed one is a move." * (bool(self.round.graph.moves) and not self.run.scans)
            return [round_title(self.round), detail if spilled else built + moves]
        lines = [action(step), step.reason[0].upper() + step.reason[1:] + "."]
        if step.kind == "candidate" and self.run.allocation.method != "chaitin":
            lines.append("Push it all the same: its neighbors may come to share registers.")
        elif step.kind in ("select", "spill") and not self.run.scans:
            near = [node for node in self._neighbors(step.nodes[0]) if node in self.places]
            held = [f"{self.round.name(n)}:{self.places[n]}" for n in near if self.places[n] != "spill"]
            lines += [f"Its neighbors: {' '.join(held)}"] if held else []
        elif step.kind in _MEANINGS:
            lines.append(_MEANINGS[step.kind])
        return lines

    def _neighbors(self, node: int) -> list[int]:
        return sorted(set().union(*(self.round.graph.neighbors[member] for member in self.members[node])))

    def _states(self, step: Step) -> dict[str, str]:
        key, graph = self.key, self.round.graph
        if step.kind == "build":
            states = {
                f"{key}n{node}": "colored" if node in self.places else "waiting" for node in graph.neighbors
            }
            return states | {f"g{self.round.number - 1}": "hidden", key: "shown"}
        if step.kind == "coalesce":
            kept, gone = step.nodes
            self.members[kept] += self.members[gone]
            joined = self.members[kept]
            return {line: "joined" for node in joined for line, other in self.lines[node] if other in joined}
        if step.kind not in ("simplify", "candidate", "select", "spill", "expire"):
            return {}
        node = step.nodes[0]
        if step.kind == "expire":
            return {f"{key}n{node}": "expired"}
        moved = [node] if step.kind == "select" and node in self.places else self.members[node]
        state = {"select": "colored", "spill": "spilled"}.get(step.kind, "stacked")
        if step.kind == "spill":
            moved = [node]  # what was coalesced into it gets another try
            self.places[node] = "spill"
        if step.kind == "select":
            self.removed.difference_update(moved)
            self.places |= dict.fromkeys(moved, str(step.register))
        else:
            self.removed.update(moved)
        return {f"{key}n{member}": state for member in moved} | {
            line: "faded" if member in self.removed or other in self.removed else "shown"
            for member in moved
            for line, other in self.lines[member]
            if other not in self.members[node]
        }

    def _marks(self, step: Step) -> dict[str, str]:
        if step.kind == "build":
            return {}
        mark = _MARKS.get(step.kind, "current")
        nodes = [member for node in step.nodes for member in self.members[node]]
        marks = {f"{self.key}{letter}{node}": mark for node in nodes for letter in "nv"}
        if step.kind in ("simplify", "candidate", "select", "spill"):  # the edges that decided it
            lines = [(line, other) for node in nodes for line, other in self.lines[node]]
            marks |= {line: mark for line, other in lines if "e" in line and other not in self.removed}
        elif step.kind != "restart":
            lines = [(line, other) for node in nodes for line, other in self.lines[node] if "m" in line]
            marks |= {line: mark for line, other in lines if step.kind == "freeze" or other in nodes}
        return marks

    def _held(self, step: Step) -> Markup:
        name, registers = self.round.name, self.round.registers
        if self.run.scans:
            chips = [
                chip(f"{name(node)} {registers[node]}", self.colors[registers[node]]) for node in step.held
            ]
        else:
            risky = {other.nodes[0] for other in self.round.steps if other.kind == "candidate"}
            chips = [
                chip("&".join(map(name, self.members[node])), kind="risky" * (node in risky))
                for node in reversed(step.held)
            ]
        return Markup("").join(chips)

    def _places(self) -> Markup:
        names = self.run.allocation.problem.names
        holders: dict[str, list[str]] = {place: [] for place in list(self.colors)[: len(self.members)]}
        holders["spill"] = [names[variable] for variable in sorted(self.round.spilled)]
        for node, place in self.places.items():
            holders.setdefault(place, []).append(self.round.name(node))
        return Markup("").join(
            Markup("<tr><th>{}</th><td>{}</td></tr>").format(
                chip(place, self.colors.get(place), "lost"), " ".join(held)
            )
            for place, held in holders.items()
        )
