"""An allocator's steps as the frames of a page.

In round 2, node 5 has the keys `g2n5`, its register's name `g2p5` and its rows of code `g2v5`; an edge is
`g2e5-7` and a move `g2m5-7`.
"""

from collections.abc import Iterable, Iterator, Mapping

from markupsafe import Markup

from alloc.machine.machine import plain
from alloc.render.pictures import move_pairs
from alloc.render.steps import action, round_title
from alloc.teach.steps import Round, Step, Steps
from dataflow.render.page import Frame

_STATES = {"simplify": "stacked", "candidate": "stacked", "select": "colored", "spill": "spilled"}
_MARKS = {"spill": "bad", "restart": "bad", "constrained": "bad", "candidate": "path", "freeze": "path"}
_MEANINGS = {
    "simplify": "However its neighbors are colored, a register will be left for it. Push it.",
    "coalesce": "They are one node from here on, and the move goes.",
    "expire": "It leaves the active list.",
}
_RIVALS = 12


def chip(text: str, fill: str | None = None, kind: str = "") -> Markup:
    style = Markup(' style="--fill: {}"').format(fill) if fill else ""
    return Markup('<span class="chip {}"{}>{}</span>').format("filled" if fill else kind, style, text)


class Film:
    """One round. A node is `waiting`, `stacked`, `colored`, `expired` or `spilled`."""

    def __init__(self, run: Steps, round: Round, colors: Mapping[str, str]) -> None:
        self.run, self.round, self.colors, self.key = run, round, colors, f"g{round.number}"
        self.graph = graph = round.graph
        self.leader = {node: node for node in graph.neighbors}  # what each was coalesced into
        self.places: dict[int, str] = dict(graph.precolored)
        self.removed: set[int] = set()
        self.moves = move_pairs(graph)

    def frames(self) -> Iterator[Frame]:
        for step in self.round.steps:
            caption, marks = self._caption(step), self._marks(step)
            states = self._advance(step)
            content = {"held": self._held(step), "places": self._places()}
            if step.kind == "spill":  # linear scan may have given it a register before
                content[f"{self.key}p{step.nodes[0]}"] = Markup("spill")
            yield Frame(caption, content, states, marks)

    def _members(self, node: int) -> list[int]:
        return [node, *(other for other, leader in self.leader.items() if leader == node != other)]

    def _neighbors(self, node: int) -> list[int]:
        near = set().union(*(self.graph.neighbors[member] for member in self._members(node)))
        return sorted(near - self.removed)

    def _edges(self, nodes: Iterable[int]) -> dict[str, set[int]]:
        """The keys and the ends of the edges at these nodes."""
        pairs = (sorted((node, other)) for node in nodes for other in sorted(self.graph.neighbors[node]))
        return {f"{self.key}e{a}-{b}": {a, b} for a, b in pairs}

    def _moves(self, nodes: list[int]) -> dict[str, set[int]]:
        return {f"{self.key}m{a}-{b}": {a, b} for a, b in self.moves if a in nodes or b in nodes}

    def _caption(self, step: Step) -> list[str]:
        if step.kind == "build":
            return [round_title(self.round), self._legend(step)]
        lines, name = [action(step), step.reason[0].upper() + step.reason[1:] + "."], self.round.name
        if step.kind == "candidate":
            lines[0] += "; push it all the same, and hope" * (self.run.allocation.method != "chaitin")
            lines.append(f"Cost/degree of those left: {self._rivals()}")
        elif step.kind in ("select", "spill") and not self.run.scans:
            held = [f"{name(n)}:{self.places[n]}" for n in self._neighbors(step.nodes[0]) if n in self.places]
            lines += [f"Its neighbors: {' '.join(held)}"] if held else []
        elif step.kind in _MEANINGS:
            lines.append(_MEANINGS[step.kind])
        return lines

    def _legend(self, step: Step) -> str:
        if step.names:
            return f"In memory: {', '.join(step.names)}. Each load and store needs a register for a moment."
        if not self.run.scans:
            return "An edge joins two that cannot share a register." + " A move is dashed." * bool(self.moves)
        if self.run.allocation.function:
            return "A bar is wide where its variable is live. The scan goes from top to bottom."
        return "A graph has no code, so a node lasts from its place in the file to its last neighbor's."

    def _rivals(self) -> str:
        weights, found = self.run.allocation.problem.weights, []
        for node, leader in self.leader.items():
            if node == leader and node in weights and node not in self.removed:
                cost = sum(weights.get(member, 0) for member in self._members(node))
                degree = len({self.leader[other] for other in self._neighbors(node)})
                found.append((cost / max(degree, 1), f"{self.round.name(node)} {plain(cost)}/{degree}"))
        found.sort(key=lambda rival: rival[0])
        return (", ".join(text for _, text in found[:_RIVALS]) or "none") + ", ..." * bool(found[_RIVALS:])

    def _marks(self, step: Step) -> dict[str, str]:
        nodes = [member for node in step.nodes for member in self._members(node)] * (step.kind != "build")
        keys = [f"{self.key}{letter}{node}" for node in nodes for letter in "nv"]
        if step.kind in _STATES and not self.run.scans:  # the edges that decided it
            gone = self.removed.difference(nodes)
            keys += [key for key, ends in self._edges(nodes).items() if not ends & gone]
        elif step.kind in ("coalesce", "constrained", "freeze"):
            keys += [key for key, ends in self._moves(nodes).items() if step.kind == "freeze" or ends <= {*nodes}]
        return dict.fromkeys(keys, _MARKS.get(step.kind, "current"))

    def _advance(self, step: Step) -> dict[str, str]:
        """Take the step, and give the states that change."""
        key = self.key
        if step.kind == "build":
            states = {f"{key}n{node}": "colored" if node in self.places else "waiting" for node in self.leader}
            return states | {f"g{self.round.number - 1}": "hidden", key: "shown"}
        node = step.nodes[0]
        if step.kind == "expire":
            return {f"{key}n{node}": "expired"}
        if step.kind == "coalesce":
            self.leader |= dict.fromkeys(self._members(step.nodes[1]), node)
            members = self._members(node)
            states = {move: "joined" for move, ends in self._moves(members).items() if ends <= {*members}}
            return states | (self._move(members, "colored", self.places[node]) if node in self.places else {})
        if step.kind == "spill":  # what was coalesced into it gets another try
            self.leader |= {member: member for member in self._members(node)}
        if step.kind in _STATES:
            place = "spill" if step.kind == "spill" else step.register
            return self._move(self._members(node), _STATES[step.kind], place)
        return {}

    def _move(self, nodes: list[int], state: str, place: str | None) -> dict[str, str]:
        self.removed = self.removed.difference(nodes) if state == "colored" else self.removed.union(nodes)
        self.places |= dict.fromkeys(nodes, place) if place else {}
        states = {f"{self.key}n{node}": state for node in nodes}
        for key, ends in (self._edges(nodes) | self._moves(nodes)).items():
            joined = len({self.leader[end] for end in ends}) == 1
            states[key] = "faded" if ends & self.removed else "joined" if joined else "shown"
        return states

    def _held(self, step: Step) -> Markup:
        name, registers = self.round.name, self.round.registers
        if self.run.scans:
            chips = [chip(f"{name(node)} {registers[node]}", self.colors[registers[node]]) for node in step.held]
        else:
            risky = {other.nodes[0] for other in self.round.steps if other.kind == "candidate"}
            chips = [
                chip("&".join(map(name, self._members(node))), kind="risky" * (node in risky))
                for node in reversed(step.held)
            ]
            chips += [chip(f"{step.depth - len(chips)} more")] * (step.depth > len(chips))
        return Markup("").join(chips)

    def _places(self) -> Markup:
        names = self.run.allocation.problem.names
        used = {*self.places.values(), *list(self.colors)[: min(len(self.leader), 16)]}
        holders: dict[str, list[str]] = {place: [] for place in self.colors if place in used}
        holders["spill"] = [names[variable] for variable in sorted(self.round.spilled)]
        for node, place in self.places.items():
            holders.setdefault(place, []).append(self.round.name(node))
        row = Markup("<tr><th>{}</th><td>{}</td></tr>")
        return Markup("").join(
            row.format(chip(place, self.colors.get(place), "lost"), " ".join(held)) for place, held in holders.items()
        )
