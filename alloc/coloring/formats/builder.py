"""What the graph readers share."""

import re
import unicodedata
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from typing import NoReturn

from alloc.coloring.formats.places import Spellings, place_name
from alloc.coloring.graph import Graph
from alloc.model.units import Cost
from dataflow import limits
from dataflow.errors import InputError
from dataflow.ir.machine import is_slot
from dataflow.text import count

_LISTED = 5


class GraphBuilder:
    def __init__(self, file: str, name: str | None = None) -> None:
        self.file, self.name, self.line = file, name or Path(file).stem or "graph", 0
        self.number: dict[str, int] = {}
        self.neighbors: dict[int, set[int]] = {}
        self.weights: dict[int, Cost] = {}
        self.precolored: dict[int, str] = {}
        self.reserved: set[int] = set()
        self.allowed: dict[int, frozenset[str]] = {}
        self.spellings = Spellings()
        self.moves: list[tuple[int, int]] = []
        self.self_loops: set[int] = set()
        self.notes: list[str] = []
        self.has_undeclared = False

    def fail(self, message: str) -> NoReturn:
        raise InputError(message, self.file, self.line)

    def whole_number(self, word: str, what: str) -> int:
        if not (word.isascii() and word.isdigit() and len(word) < 19):
            self.fail(f"expected {what}, found {word[:40]!r}")
        return int(word)

    def add_node(self, name: str) -> int:
        if name in self.number:
            self.fail(f"node {name} is declared twice")
        limits.enforce(len(self.number) + 1, limits.GRAPH_NODES, "nodes", self.file, self.line)
        node = self.number[name] = len(self.number)
        self.neighbors[node] = set()
        return node

    def node_named(self, name: str) -> int:
        """For formats that declare no nodes."""
        if name in self.number:
            return self.number[name]
        self.has_undeclared = True
        return self.add_node(name)

    def add_edge(self, a: int, b: int) -> None:
        if a == b:
            self.self_loops.add(a)
        else:
            self.neighbors[a].add(b)
            self.neighbors[b].add(a)

    def weigh(self, node: int, value: object) -> None:
        if not re.fullmatch(r"\+?([0-9]{1,101}(\.[0-9]{0,30})?|\.[0-9]{1,30})([eE][-+]?[0-9]{1,2})?", str(value)):
            self.fail(f"a weight is a finite number from 0, such as 3 or 2.5, not {str(value)[:40]!r}")
        weight = Fraction(str(value))
        limits.enforce(int(weight), limits.WEIGHT, "units of weight", self.file, self.line)
        if self.weights.setdefault(node, int(weight) if weight.denominator == 1 else weight) != weight:
            self.fail("this node already has another weight")

    def register(self, value: object, role: str) -> str:
        register = place_name(value) if isinstance(value, str | int | float) and not isinstance(value, bool) else None
        if not register or is_slot(register):
            self.fail(f"{str(value)[:40]!r} cannot be the name of {role}")
        return self.spellings.of(register)

    def precolor(self, node: int, value: object, reserved: bool = False) -> None:
        self.precolored[node] = self.register(value, "a precolored node's register")
        if reserved:
            self.reserved.add(node)

    def allow(self, node: int, values: Iterable[object]) -> None:
        self.allowed[node] = frozenset(self.register(value, "a register that a node allows") for value in values)

    def graph(self, registers: int | None = None) -> Graph:
        names = list(self.number)
        for a, register in self.precolored.items():
            if register not in self.allowed.get(a, [register]):
                self.fail(f"{names[a]} is precolored {register}, which is not among the registers that it allows")
            for b in sorted(self.neighbors[a]):
                if self.precolored.get(b) == register:
                    self.fail(f"{names[a]} and {names[b]} interfere, but both are precolored {register}")
        if self.self_loops:
            loops = count(len(self.self_loops), "self-loop")
            self.notes.append(f"Warning: {loops} ignored, the first at node {names[min(self.self_loops)]}.")
        if self.has_undeclared:
            self.notes += _lookalikes(names)
        closed = {self.precolored[node] for node in self.reserved}
        return Graph(
            names,
            self.neighbors,
            {node: self.weights.get(node, 1) for node in self.neighbors if node not in self.precolored},
            [(a, b) for a, b in self.moves if a != b],
            self.precolored,
            frozenset(node for node, register in self.precolored.items() if register in closed),
            self.name,
            self.file,
            registers,
            tuple(self.notes),
            {node: names for node, names in self.allowed.items() if node not in self.precolored},
        )


def _lookalikes(names: Iterable[str]) -> list[str]:
    """Where nodes are not declared, a slip of the keyboard makes a new node, and its edges are lost to the old one."""
    spellings: dict[str, list[str]] = {}
    for name in names:
        spellings.setdefault(_without_slips(name), []).append(name)
    alike = [" and ".join(map(repr, group)) for group in spellings.values() if len(group) > 1]
    more = f", and {len(alike) - _LISTED} more" if len(alike) > _LISTED else ""
    listed = "; ".join(alike[:_LISTED])
    return [f"Warning: these names look alike, but are taken for different nodes: {listed}{more}."] if alike else []


def _without_slips(name: str) -> str:
    """Less its case, spaces, sigil and full-width forms; a number, less its leading zeros and a spreadsheet's `.0`."""
    bare = "".join(unicodedata.normalize("NFKC", name).casefold().split()).lstrip("%$@")
    number = re.fullmatch(r"0*([0-9]+?)(\.0+)?", bare) if len(bare) < 20 else None
    return number[1] if number else bare
