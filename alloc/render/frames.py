"""An allocator's steps as the frames of a page.

In round 2, node 5 has the keys `g2n5`, its label `g2t5`, its register's name `g2p5` and its rows of code `g2v5`;
an edge is `g2e5-7` and a move `g2m5-7`. Nodes that were coalesced are drawn as one, so the picture also holds,
hidden at first, the edges that a merged node takes over.
"""

from collections.abc import Iterable, Iterator, Mapping

from markupsafe import Markup

from alloc.coloring.heuristics.rounds import SPILL_CHOICES
from alloc.model.trace import MoveTest
from alloc.model.units import Cost, plain
from alloc.render.pictures import Merges, move_pairs
from alloc.render.steps import action, move_test_lines, move_test_title, round_title
from alloc.teach.steps import Round, Step, Steps
from dataflow.render.page import Frame

_STATES = {"simplify": "stacked", "candidate": "stacked", "select": "colored", "spill": "spilled"}
_MARKS = {"spill": "bad", "restart": "bad", "constrained": "bad", "candidate": "path", "freeze": "path"}
_MEANINGS = {
    "simplify": "However its neighbors are colored, a register will be left for it. Push it.",
    "expire": "It leaves the active list.",
}
_RANKINGS = {
    "cost-over-degree": "Cost/degree of those left, lowest first",
    "most-conflicts": "Degrees of those left, highest first",
    "fewest-accesses": "Accesses of those left, fewest first",
    "outside-loops": "Loop depth and then cost/degree of those left, lowest first",
}
_RIVALS, _LABEL = 12, 14


def chip(text: str, fill: str | None = None, kind: str = "") -> Markup:
    style = Markup(' style="--fill: {}"').format(fill) if fill else ""
    return Markup('<span class="chip {}"{}>{}</span>').format("filled" if fill else kind, style, text)


class RoundAnimation:
    """One round. A node is `waiting`, `stacked`, `colored`, `expired`, `spilled`, or `hidden` inside another.

    Once the frames have been made, `merges` says what the picture needs besides the round's graph.
    """

    def __init__(self, run: Steps, round: Round, colors: Mapping[str, str]) -> None:
        self.run, self.round, self.colors, self.key = run, round, colors, f"g{round.number}"
        self.graph = graph = round.graph
        self.leader = {node: node for node in graph.neighbors}  # what each is drawn as
        self.places: dict[int, str] = dict(graph.precolored)
        self.state = {node: "colored" if node in self.places else "waiting" for node in graph.neighbors}
        self.pairs = {"e": [] if run.scans else list(graph.edges()), "m": [] if run.scans else move_pairs(graph)}
        self.merges = Merges()
        self._coalesced = dict(self.leader)  # unlike `leader`, it is not undone as the colors are handed out
        self._drawn: dict[str, str] = {}  # the states that the page has by now

    def frames(self) -> Iterator[Frame]:
        for step in self.round.steps:
            for test in step.tests:
                caption = [move_test_title(self.round, test), *move_test_lines(self.round, test)]
                yield Frame(caption, marks=self._tested(test))
            caption, marks, labels = self._caption(step), self._marks(step), self._labels()
            self._advance(step)
            content: dict[str, str] = {"held": self._held(step), "places": self._places()}
            content |= {key: label for key, label in self._labels().items() if labels.get(key) != label}
            if step.kind == "spill":  # linear scan may have given it a register before
                content[f"{self.key}p{step.nodes[0]}"] = "spill"
            states = self._changed_states()
            if step.kind == "build":
                states |= {f"g{self.round.number - 1}": "hidden", self.key: "shown"}
            yield Frame(caption, content, states, marks)

    def _members(self, node: int) -> list[int]:
        return [node, *(other for other, leader in self.leader.items() if leader == node != other)]

    def _name(self, node: int) -> str:
        return "&".join(map(self.round.name, self._members(node)))

    def _is_out(self, node: int) -> bool:
        return self.state[self.leader[node]] in ("stacked", "spilled")

    def _neighbors(self, node: int) -> list[int]:
        near = {self.leader[other] for member in self._members(node) for other in self.graph.neighbors[member]}
        return sorted(other for other in near if not self._is_out(other))

    def _link(self, letter: str, a: int, b: int) -> str:
        return f"{self.key}{letter}{min(a, b)}-{max(a, b)}"

    def _labels(self) -> dict[str, str]:
        """Of the nodes that have absorbed another."""
        for node, widest in self.merges.widths.items():
            self.merges.widths[node] = max(widest, len(self._label(node)))
        return {f"{self.key}t{node}": self._label(node) for node in self.merges.widths}

    def _changed_states(self) -> dict[str, str]:
        now = {f"{self.key}n{n}": self.state[n] if n == leader else "hidden" for n, leader in self.leader.items()}
        for letter, pairs in self.pairs.items():
            for ends in pairs:
                a, b = sorted(self.leader[end] for end in ends)
                if a != b:
                    self.merges.links.add((letter, a, b))
                    joined = letter == "m" and self._coalesced[a] == self._coalesced[b]
                    faded = self._is_out(a) or self._is_out(b)
                    now[self._link(letter, a, b)] = "faded" if faded else "joined" if joined else "shown"
        now = dict.fromkeys(self._drawn, "hidden") | now
        changed = {key: state for key, state in now.items() if self._drawn.get(key) != state}
        self._drawn = now
        return changed

    def _caption(self, step: Step) -> list[str]:
        if step.kind == "build":
            return [round_title(self.round), self._legend(step)]
        lines = [action(step), step.reason[0].upper() + step.reason[1:] + ".", *step.details]
        node = step.nodes[0]
        if step.kind == "candidate":
            if self.run.allocation.method != "chaitin":
                lines[0] += "; push it all the same, and hope"
            rule = step.rule
            lines.append(f"{_RANKINGS[rule]}: {self._rivals(rule)}")
        elif step.kind == "coalesce":
            lines.append(f"They are one node from here on, {self._name(node)}&{self._name(step.nodes[1])}.")
        elif step.kind in ("select", "spill") and not self.run.scans:
            held = [f"{self._name(n)}:{self.places[n]}" for n in self._neighbors(node) if n in self.places]
            lines += [f"Its neighbors: {' '.join(held)}"] if held else []
        elif step.kind in _MEANINGS:
            lines.append(_MEANINGS[step.kind])
        return lines

    def _legend(self, step: Step) -> str:
        if step.names:
            return f"In memory: {', '.join(step.names)}. Each load and store needs a register for a moment."
        if not self.run.scans:
            return "An edge joins two that cannot share a register." + (" A move is dashed." if self.pairs["m"] else "")
        if self.run.allocation.function:
            return "A bar is wide where its variable is live. The scan goes from top to bottom."
        return "A graph has no code, so a node lasts from its place in the file to its last neighbor's."

    def _rivals(self, rule: str) -> str:
        problem, found = self.run.allocation.task.problem, []
        for node, leader in self.leader.items():
            if node == leader and node in problem.weights and not self._is_out(node):
                cost = sum(problem.weights.get(member, 0) for member in self._members(node))
                degree = len(self._neighbors(node))
                text = f"{self.round.name(node)} {self._figure(rule, node, cost, degree)}"
                found.append((SPILL_CHOICES[rule](problem, node, cost, degree), node, text))
        found.sort()
        text = ", ".join(text for _, _, text in found[:_RIVALS]) or "none"
        tied = len(found) > 1 and found[0][0] == found[1][0]
        return text + (", ..." if found[_RIVALS:] else "") + ("; a tie goes to the one named first" if tied else "")

    def _figure(self, rule: str, node: int, cost: Cost, degree: int) -> str:
        problem, ratio = self.run.allocation.task.problem, f"{plain(cost)}/{degree}"
        if rule == "most-conflicts":
            return str(degree)
        if rule == "fewest-accesses":
            return str(plain(problem.accesses(node)))
        return f"({problem.loop_depth(node)}; {ratio})" if rule == "outside-loops" else ratio

    def _lit(self, nodes: Iterable[int]) -> list[str]:
        return [f"{self.key}{letter}{member}" for node in nodes for member in self._members(node) for letter in "nv"]

    def _tested(self, test: MoveTest) -> dict[str, str]:
        """The move, and the neighbors that count against it."""
        marks = dict.fromkeys([*self._lit(test.ends), self._link("m", *test.ends)], "current")
        for neighbor in test.neighbors:
            links = [self._link("e", end, neighbor.node) for end in test.ends]
            marks |= dict.fromkeys([f"{self.key}n{neighbor.node}", *links], "bad" if neighbor.counts else "good")
        return marks

    def _marks(self, step: Step) -> dict[str, str]:
        if step.kind == "build":
            return {}
        keys, node = self._lit(step.nodes), step.nodes[0]
        if step.kind in _STATES and not self.run.scans:  # the edges that decided it
            keys += [self._link("e", node, other) for other in self._neighbors(node)]
        elif step.kind == "constrained":
            keys += [self._link(letter, *step.nodes) for letter in "em"]
        elif step.kind == "freeze":
            moves = [[self.leader[end] for end in move] for move in self.pairs["m"]]
            keys += [self._link("m", *ends) for ends in moves if node in ends]
        return dict.fromkeys(keys, _MARKS.get(step.kind, "current"))

    def _advance(self, step: Step) -> None:
        if step.kind not in (*_STATES, "expire", "coalesce"):
            return
        node = step.nodes[0]
        if step.kind == "expire":
            self.state[node] = "expired"
        elif step.kind == "coalesce":
            self.merges.widths.setdefault(node, 0)
            for member in self._members(step.nodes[1]):
                self.leader[member] = self._coalesced[member] = node
        else:
            self.leader[node] = node  # one that was coalesced comes out again when it gets its register
            if step.kind == "spill":  # and what was coalesced into a spill gets another try
                for member in self._members(node)[1:]:
                    self.leader[member], self._coalesced[member], self.state[member] = member, member, "stacked"
            self.state[node] = _STATES[step.kind]
            if place := "spill" if step.kind == "spill" else step.register:
                self.places[node] = place

    def _held(self, step: Step) -> Markup:
        name, registers = self.round.name, self.round.registers
        if self.run.scans:
            chips = [chip(f"{name(n)} {registers[n]}", self.colors.get(registers[n])) for n in step.held]
        else:
            risky = {other.nodes[0] for other in self.round.steps if other.kind == "candidate"}
            chips = [chip(self._label(node), kind="risky" if node in risky else "") for node in reversed(step.held)]
            if step.depth > len(chips):
                chips.append(chip(f"{step.depth - len(chips)} more"))
        return Markup("").join(chips)

    def _label(self, node: int) -> str:
        others = len(self._members(node)) - 1
        return f"{self.round.name(node)} +{others}" if others and len(self._name(node)) > _LABEL else self._name(node)

    def _places(self) -> Markup:
        names = self.run.allocation.task.problem.names
        used = {*self.places.values(), *list(self.colors)[: min(len(self.leader), 16)]}
        holders: dict[str, list[str]] = {place: [] for place in self.colors if place in used}
        holders["spill"] = [names[variable] for variable in sorted(self.round.spilled)]
        for node, place in self.places.items():
            if self.state[node] != "expired":
                holders.setdefault(place, []).extend(map(self.round.name, self._members(node)))
        row = Markup("<tr><th>{}</th><td>{}</td></tr>")
        return Markup("").join(
            row.format(chip(place, self.colors.get(place), "lost" if place == "spill" else ""), " ".join(held))
            for place, held in holders.items()
        )
