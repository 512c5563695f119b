"""The choices of an allocator as a graph, after Appel and George (2001) and Colombet, Brandner and Darte (2011).

A node is a value over some stretch of code. Its state is whether a register holds the value all that time, and how many
slots do. An arc leads to what the value is next. A register that the source lacks costs a load, and each slot a store.

    x = read        [register, no slot] --1--> [?] --1--> [register]
    call f                                  across the call
    print x + 1

Leaving the middle node out of a register needs a slot there: a store on the first arc, and a load on the second.
"""

from collections.abc import Container, Iterator
from math import inf
from typing import NamedTuple

from attrs import define, field

from alloc.model.solution import Edge
from dataflow.ir.machine import RegisterClass
from dataflow.union_find import UnionFind


@define(eq=False, repr=False)
class Node:
    number: int
    value: int
    register: int | None = None  # 0 or 1, if there is no choice
    slots: int | None = None  # the same
    homes: int = 0  # it needs at least so many slots
    price: int | None = None  # of an operand that may be a slot: what it costs if it is one
    is_result: bool = False  # then it is in one place only
    is_constant: bool = False
    is_limited: bool = False  # some row counts its register
    most: int | None = 1  # no more slots than these are of any use; None if no limit is known
    arcs_in: list["Arc"] = field(factory=list)
    arcs_out: list["Arc"] = field(factory=list)
    leader: "Node | None" = None  # whose count of slots it shares

    @property
    def is_plain(self) -> bool:
        """Whether only its arcs and its rows depend on its state, and no store from it can lack a register."""
        if self.slots is not None or self.homes or self.price is not None:
            return False
        if self.most == 1 or self.is_constant:
            return True
        return self.most is None and all(arc.most in (1, None) for arc in self.arcs_out)

    @property
    def is_open(self) -> bool:
        return self.register is None and self.is_plain


@define(eq=False, repr=False)
class Arc:
    """One value may feed several. One load serves them all, but each needs slots of its own."""

    source: Node
    targets: list[Node]
    weight: int | None  # None where no edit can go: across an instruction
    overwritten: int = 0  # of the source's slots

    @property
    def price(self) -> float:
        return inf if self.weight is None else self.weight

    @property
    def is_simple(self) -> bool:
        return len(self.targets) == 1 and not self.overwritten and self.source is not self.targets[0]

    @property
    def most(self) -> int | None:
        """How many slots of the source it can use."""
        total = self.overwritten
        for target in self.targets:
            if target.most is None:
                return None
            total += target.most
        return total


class PressureRow(NamedTuple):
    """At most `room` of the nodes are in registers, and one more for each callee-saved register that is paid for."""

    its_class: RegisterClass
    nodes: list[Node]
    room: int
    step: int  # that it is at, or just before


@define(eq=False)
class Network:
    constants: Container[int]
    nodes: list[Node] = field(factory=list)
    merged: UnionFind | None = None  # by the reductions
    rows: list[PressureRow] = field(factory=list)
    slot_operands: list[tuple[list[Node], int]] = field(factory=list)  # at most so many of these are not in registers
    # For reading a plan out of it. Each inner key is a value.
    start: dict[int, dict[int, Node]] = field(factory=dict)  # by block
    end: dict[int, dict[int, Node]] = field(factory=dict)
    kept: dict[int, dict[int, Node]] = field(factory=dict)  # by step: the nodes that begin there and outlast it
    operands: dict[int, dict[int, Node]] = field(factory=dict)  # by step: those that may be slots
    on_edge: dict[Edge, list[Arc]] = field(factory=dict)
    at_home: list[tuple[int, Node]] = field(factory=list)  # each with the variable whose home it is in
    # Only where every step has nodes of its own.
    before: dict[int, list[Arc]] = field(factory=dict)  # by step
    moments: list[list[Node]] = field(factory=list)  # nodes that exist at one time, and so share no slot

    def node(self, value: int, register: int | None = None, slots: int | None = None) -> Node:
        self.nodes.append(node := Node(len(self.nodes), value, register, slots, is_constant=value in self.constants))
        return node

    def arc(self, source: Node, targets: list[Node], weight: int | None, overwritten: int = 0) -> Arc:
        source.arcs_out.append(arc := Arc(source, targets, weight, overwritten))
        for target in targets:
            target.arcs_in.append(arc)
        return arc

    def roots(self) -> Iterator[Node]:
        return filter(self.is_root, self.nodes)

    def root(self, node: Node) -> Node:
        """The node that stands for all those that it has merged with."""
        return self.nodes[self.merged.find(node.number)] if self.merged else node

    def is_root(self, node: Node) -> bool:
        return self.root(node) is node
