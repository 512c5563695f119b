"""The equations of an analysis as a student writes them: an IN and an OUT per block, or per statement."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any

from attrs import evolve, frozen

from dataflow.cfg import FlowGraph
from dataflow.engine.analysis import Bound
from dataflow.engine.flow import Statement, check_per
from dataflow.engine.lattices import Shown, as_text
from dataflow.engine.solver import Equations, loop_heads
from dataflow.errors import InputError
from dataflow.spec.compile.set_compiler import BoundSets


@frozen
class Node:
    """The steps `start:end` of a block."""

    name: str
    block: int
    start: int
    end: int
    statement: Statement | None = None


class System:
    """`graph` and `equations` are ready for the solver. `sides` are IN and OUT in the direction of flow."""

    def __init__(self, analysis: Bound[Any], per: str = "block") -> None:
        check_per(per)
        self.analysis, self.per, self.flow = analysis, per, analysis.flow
        self.function, cfg = analysis.flow.function, analysis.flow.cfg
        self.sets = analysis if isinstance(analysis, BoundSets) else None
        self.separable = self.sets if self.sets and self.sets.spec.separable else None
        self.sides = ("IN", "OUT") if analysis.forward else ("OUT", "IN")
        self.nodes = [Node(name, n, 0, len(self.flow.segments[n])) for n, name in enumerate(cfg.names)]
        self.graph: FlowGraph = cfg
        self.equations = analysis.equations()
        if per == "instruction":
            self.nodes = [node for inside in self.inside for node in inside]
            self.graph, self.equations = self._statement_graph(), self._statement_equations(self.equations)
        self.names = [node.name for node in self.nodes]
        graph, forward = self.graph, analysis.forward
        self.sources: Sequence[Sequence[int]] = graph.predecessors if forward else graph.successors
        self.sinks: Sequence[Sequence[int]] = graph.successors if forward else graph.predecessors
        self.starts = set(graph.entries if forward else graph.exits)
        self.flow_order = graph.postorder[::-1] if forward else graph.postorder

    @property
    def title(self) -> str:
        return f"{self.analysis.name} of {self.function.name}"

    @property
    def unit(self) -> str:
        return "block" if self.per == "block" else "statement"

    def place(self, node: Node) -> str:
        """A node's name in a sentence. A number, or a label on a block and a statement, says which it is."""
        block = self.flow.cfg.number.get(node.name)
        shared = block is not None and len(self.inside[block]) > 1 and self.inside[block][0].name == node.name
        kind = "statement " if node.statement else "block "
        return kind + node.name if shared or node.name.isdigit() else node.name

    @cached_property
    def loop_heads(self) -> set[int]:
        """The nodes that an edge leads back to."""
        return loop_heads(self.flow_order, self.sources)

    @cached_property
    def inside(self) -> list[list[Node]]:
        """The statements of each block. A block with none stands for itself."""
        found: list[list[Node]] = [[] for _ in self.flow.cfg.blocks]
        for s in self.flow.statements:
            found[s.block].append(Node(s.name, s.block, s.start, s.end, s))
        for block, nodes in enumerate(found):
            last = nodes.pop() if nodes else Node(self.flow.cfg.names[block], block, 0, 0)
            nodes.append(evolve(last, end=len(self.flow.segments[block])))
        return found

    def _statement_graph(self) -> FlowGraph:
        first = {node.block: n for n, node in reversed(list(enumerate(self.nodes)))}
        return FlowGraph(
            [
                [first[block] for block in self.flow.cfg.successors[node.block]]
                if node is self.inside[node.block][-1]
                else [n + 1]
                for n, node in enumerate(self.nodes)
            ]
        )

    def _statement_equations(self, of_blocks: Equations[Any]) -> Equations[Any]:
        analysis, nodes = self.analysis, self.nodes
        transfers = cache(analysis.transfers)

        def transfer(n: int, fact: Any) -> Any:
            node = nodes[n]
            for step in range(node.start, node.end)[:: 1 if analysis.forward else -1]:
                after = transfers(node.block)[step](fact)
                perhaps = self.flow.segments[node.block][step].op == "clobber"
                fact = analysis.lattice.meet(fact, after) if perhaps else after
            return fact

        def edge(source: int, target: int, fact: Any) -> Any:
            blocks = self.block_edge(source, target)
            return of_blocks.edge(*blocks, fact) if blocks and of_blocks.edge else fact

        def by_block(of_block: Callable[..., Any] | None) -> Any:
            return of_block and (lambda n, *facts: of_block(nodes[n].block, *facts))

        return evolve(
            of_blocks,
            transfer=transfer,
            edge=edge,
            boundary=by_block(of_blocks.boundary),
            widen=by_block(of_blocks.widen),
            narrow=by_block(of_blocks.narrow),
        )

    def block_edge(self, source: int, target: int) -> tuple[int, int] | None:
        """The edge between blocks that joins two nodes, given in program order; None inside a block."""
        blocks = self.nodes[source].block, self.nodes[target].block
        return None if self.per != "block" and blocks[0] == blocks[1] and source < target else blocks

    def ends(self, source: int, node: int) -> tuple[int, int]:
        """In program order, the ends of the edge on which facts flow from `source` to `node`."""
        return (source, node) if self.analysis.forward else (node, source)

    def carry(self, source: int, node: int, fact: Any) -> Any:
        """What arrives at `node` when `fact` leaves `source`."""
        return self.equations.edge(*self.ends(source, node), fact) if self.equations.edge else fact

    @cached_property
    def gen_kill(self) -> list[tuple[int, int]]:
        """GEN and KILL of each node; nothing unless the spec is separable."""
        if not self.separable:
            return []
        if self.per == "block":
            return self.separable.summaries[: len(self.nodes)]
        pairs = cache(self.separable.gen_kill)
        return [self.separable.compose(pairs(n.block)[n.start : n.end]) for n in self.nodes]

    def show(self, fact: Any) -> Shown:
        return self.analysis.shown(fact)

    def text(self, fact: Any, bits: bool = False) -> str:
        """A fact in braces, or as the books' bit string."""
        if not bits:
            return as_text(self.show(fact))
        if not self.sets:
            raise InputError(f"bit strings need a set spec, and {self.analysis.name} is not one")
        return "".join(str(fact >> bit & 1) for bit in self.sets.universe.order) or "{}"
