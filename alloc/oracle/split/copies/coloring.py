"""Choose a register for each copy that the model holds.

Two copies that an arc links need no move if they have one register, so linked copies merge into webs, and the webs are
colored. A link that cannot be kept costs a move that the model did not pay for. Both steps are greedy, and are tried
again with their failures in front (Joslin and Clements 1999). A web that still finds no register is colored in pieces.
"""

from collections.abc import Iterator, Mapping, Sequence
from math import inf
from random import Random
from typing import NamedTuple

from alloc.oracle.clock import Deadline
from alloc.oracle.split.copies.holding import Holding
from alloc.oracle.split.copies.places import one_by_one
from alloc.oracle.split.network import Arc, Node
from dataflow.ir.machine import Register
from dataflow.union_find import UnionFind

_ORDERS_OF_WEBS = 8


class Link(NamedTuple):
    """Each target would like the register of one of the sources. These are numbers of copies."""

    value: int
    sources: list[int]
    targets: list[int]
    price: float  # of a move; infinite across an instruction, where there can be none
    spare: int  # how many targets the model has paid a move for

    @property
    def is_ambiguous(self) -> bool:
        return len(self.sources) + len(self.targets) > 2


class Colored(NamedTuple):
    registers: Mapping[Node, Sequence[Register]]
    unpaid: float  # the weight of the moves that the model did not pay for
    moved: set[int]  # the values that make them


def colorings(holding: Holding, usable: int, deadline: Deadline) -> Iterator[Colored | None]:
    """One try after another, without end. None stands for one that failed."""
    copies, places, chance = _Copies(holding, usable), holding.model.places, Random(0)
    order = sorted(copies.links, key=lambda link: (link.spare > 0, link.is_ambiguous, -link.price))
    while True:
        deadline.check()
        webs = _Webs(copies, chance)
        broken = {id(link) for link in order if not webs.follow(link)}
        if any(id(link) in broken for link in order if link.price == inf) or not (colors := webs.color(deadline)):
            yield None if copies.allowed else Colored(dict.fromkeys(copies.of_node, ()), 0, set())
        else:
            names = {color: places.registers(color) for color in set(colors)}
            registers = {node: [r for n in ours for r in names[colors[n]]] for node, ours in copies.of_node.items()}
            unpaid = [link for link in copies.links if _is_unpaid(link, colors)]
            yield Colored(registers, sum(link.price for link in unpaid), {link.value for link in unpaid})
        order.sort(key=lambda link: id(link) not in broken)


def _is_unpaid(link: Link, colors: list[int]) -> bool:
    had = {0, *(colors[source] for source in link.sources)}
    return sum(colors[target] not in had for target in link.targets) > link.spare


class _Copies:
    """Copies are numbered. Each has the registers that it may take, and the ticks at which it is held, as masks."""

    def __init__(self, holding: Holding, usable: int) -> None:
        self.holding, self.model, self.usable = holding, holding.model, usable
        self.allowed: list[int] = []
        self.ticks: list[int] = []
        self.node: list[Node] = []
        self.of_node: dict[Node, range] = {}
        self._in_group: dict[tuple[Node, int], list[int]] = {}
        for node, counts in holding.counts.items():
            stretch, first = self.model.stretches[node], len(self.allowed)
            for group, count in counts.items():
                self._in_group[node, group] = list(range(len(self.allowed), len(self.allowed) + count))
                self.node += [node] * count
                self.allowed += [group & usable] * count
                self.ticks += [((2 << (stretch.last - stretch.first)) - 1) << stretch.first] * count
            self.of_node[node] = range(first, len(self.allowed))
        self._avoid_fixed()
        # A copy that is gained had better take a register that was free before, or the moves may form a cycle.
        self.better_free = [0] * len(self.allowed)
        self.links = [link for arc in self.model.gains for link in self._links(arc)]
        for _, arcs in self.model.network.exchange_points:
            self.links += self._exchanges(arcs)

    def _avoid_fixed(self) -> None:
        """No copy can take a register while another, which has no choice, is in it."""
        reserved: dict[int, int] = {}  # by register: its ticks
        for allowed, ticks in zip(self.allowed, self.ticks):
            if allowed.bit_count() == 1:
                reserved[allowed] = reserved.get(allowed, 0) | ticks
        for copy, (allowed, ticks) in enumerate(zip(self.allowed, self.ticks)):
            if allowed.bit_count() > 1:
                self.allowed[copy] &= ~sum(register for register, taken in reserved.items() if taken & ticks)

    def _ends(self, arc: Arc, group: int) -> tuple[list[int], list[int]]:
        targets = [copy for target in arc.targets for copy in self._in_group.get((target, group), ())]
        return self._in_group.get((arc.source, group), []), targets

    def _links(self, arc: Arc) -> Iterator[Link]:
        model = self.model
        for group in dict.fromkeys(group for target in arc.targets for group in self.holding.counts[target]):
            sources, targets = self._ends(arc, group)
            gained = model.evaluate(model.gains[arc].get(group, []), self.holding.point)
            if gained and model.classes[arc.source.value] not in model.network.exchanging:
                for target in targets:
                    self.better_free[target] = 1 << model.stretches[arc.source].last
            if sources:
                yield Link(arc.source.value, sources, targets, arc.price, gained)

    def _exchanges(self, arcs: list[Arc]) -> Iterator[Link]:
        """A copy that comes by an exchange takes a register that another value gives away."""
        model, point = self.model, self.holding.point
        given = [(a, g) for a in arcs for g, terms in model.exchanged_out[a].items() if model.evaluate(terms, point)]
        for arc in arcs if given else ():
            for group, terms in model.exchanged_in[arc].items():
                if model.evaluate(terms, point) and (targets := self._ends(arc, group)[1]):
                    sources = [copy for a, g in given if a is not arc and g & group for copy in self._ends(a, g)[0]]
                    yield Link(arc.source.value, sources, targets, arc.price, len(targets) - 1)


class _Webs:
    def __init__(self, copies: _Copies, chance: Random) -> None:
        self.copies, self.same, self.chance = copies, UnionFind(len(copies.allowed)), chance
        self.kept: list[tuple[float, int, int]] = []  # the pairs of copies that are linked, with the price of a move
        self.allowed, self.ticks, self.better_free = list(copies.allowed), list(copies.ticks), list(copies.better_free)

    def follow(self, link: Link) -> bool:
        """Merge what can be merged, and say whether that is as much as the model took for granted."""
        find, sources, targets = self.same.find, list(link.sources), list(link.targets)
        if link.is_ambiguous:
            self.chance.shuffle(sources)
            self.chance.shuffle(targets)
        for joins in lambda target, source: target == source, self._merge:  # those that are in one web already go first
            for target in list(targets):
                if (source := next((s for s in sources if joins(find(target), find(s))), None)) is not None:
                    sources.remove(source)
                    targets.remove(target)
                    self.kept.append((link.price, source, target))
        return len(targets) <= link.spare

    def _merge(self, web: int, into: int) -> bool:
        if self.ticks[web] & self.ticks[into] or not self.allowed[web] & self.allowed[into]:
            return False
        self.same.merge(web, into)
        self.allowed[into] &= self.allowed[web]
        self.ticks[into] |= self.ticks[web]
        self.better_free[into] |= self.better_free[web]
        return True

    def color(self, deadline: Deadline) -> list[int] | None:
        """A register for each copy, as a mask of one bit. Webs with few registers to choose from go first."""
        web_of = self.same.resolved()
        order = sorted(dict.fromkeys(web_of), key=lambda web: self.allowed[web].bit_count())
        choices = {allowed: one_by_one(allowed) for allowed in {self.allowed[web] for web in order}}
        best: dict[int, int] = {}
        for _ in range(_ORDERS_OF_WEBS):
            deadline.check()
            colors = self._first_fit(order, choices)
            if len(colors) == len(order):
                return [colors[web] for web in web_of]
            best = max(best, colors, key=len)
            order.sort(key=lambda web: (self.allowed[web].bit_count() > 1, web in colors))
        return _Pieces(self.copies, [best.get(web, 0) for web in web_of]).fill(self.kept, web_of, deadline)

    def _first_fit(self, order: list[int], choices: dict[int, list[int]]) -> dict[int, int]:
        busy: dict[int, int] = {}  # by register: its ticks
        shunned: dict[int, int] = {}
        colors: dict[int, int] = {}
        for web in order:
            ticks, better_free = self.ticks[web], self.better_free[web]
            free = [register for register in choices[self.allowed[web]] if not ticks & busy.get(register, 0)]
            if free:
                calm = (r for r in free if not (better_free & busy.get(r, 0) or ticks & shunned.get(r, 0)))
                register = colors[web] = next(calm, free[0])
                busy[register] = busy.get(register, 0) | ticks
                shunned[register] = shunned.get(register, 0) | better_free
        return colors


class _Pieces:
    """Colors what is left over. A copy that no instruction needs may be given up; its value then waits in a slot."""

    def __init__(self, copies: _Copies, colors: list[int]) -> None:
        self.copies, self.model, self.colors = copies, copies.model, colors
        self.busy = dict.fromkeys(one_by_one(copies.usable), 0)  # by register: its ticks
        for copy, register in enumerate(colors):
            if register:
                self.busy[register] |= copies.ticks[copy]

    def fill(self, links: list[tuple[float, int, int]], web_of: list[int], deadline: Deadline) -> list[int] | None:
        members: dict[int, list[int]] = {}
        for copy in (copy for copy, register in enumerate(self.colors) if not register):
            members.setdefault(web_of[copy], []).append(copy)
        links_of: dict[int, list[tuple[float, int, int]]] = {web: [] for web in members}
        for link in sorted(links, reverse=True):
            links_of.get(web_of[link[1]], []).append(link)
        pieces = UnionFind(len(self.colors))
        for web in deadline.watching(members, every=1):
            if not self._fill_web(members[web], links_of[web], pieces):
                return None
        return self.colors

    def _fill_web(self, members: list[int], links: list[tuple[float, int, int]], pieces: UnionFind) -> bool:
        """Its copies merge again, along the dearest links first, for as long as some register is free for them all."""
        across = [(source, target) for price, source, target in links if price == inf]
        for source, target in across:
            if self._is_needed(target):
                pieces.merge(target, source)
        together: dict[int, list[int]] = {}
        for copy in members:
            together.setdefault(pieces.find(copy), []).append(copy)
        free = {piece: self._free_for(copies) for piece, copies in together.items()}
        if not all(free[piece] for piece in together if self._is_needed(piece)):
            return False
        for price, source, target in links:
            source, target = pieces.find(source), pieces.find(target)
            if free[source] & free[target]:
                pieces.merge(target, source)
                free[source] &= free[target]
            elif price == inf:
                free[target] = 0
        for copy in members:
            choices = free[pieces.find(copy)]
            if register := choices & -choices:
                self.colors[copy] = register
                self.busy[register] |= self.copies.ticks[copy]
        return True

    def _is_needed(self, copy: int) -> bool:
        node = self.copies.node[copy]
        stretch = self.model.stretches[node]
        return bool(stretch.needs or stretch.is_written or node.homes)

    def _free_for(self, together: list[int]) -> int:
        """The registers that these copies can take. If they are needed and there is none, other copies give way."""
        copies, first = self.copies, together[0]
        allowed, ticks = copies.usable, 0
        for copy in together:
            allowed &= (
                copies.allowed[copy] if self._is_needed(copy) else self.model.stretches[copies.node[copy]].allowed
            )
            ticks |= copies.ticks[copy]
        free = sum(register for register, busy in self.busy.items() if register & allowed and not busy & ticks)
        if free or not self._is_needed(first):
            return free
        in_block = self.model.network.nodes_in[self.model.block_of(copies.node[first])]
        rivals = [copy for node in in_block for copy in copies.of_node[node] if copies.ticks[copy] & ticks]
        for register in one_by_one(allowed):
            in_the_way = [copy for copy in rivals if self.colors[copy] == register]
            if not any(map(self._is_needed, in_the_way)):
                for copy in in_the_way:
                    self.colors[copy] = 0
                    self.busy[register] &= ~copies.ticks[copy]
                return register
        return 0
