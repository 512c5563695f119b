"""A function as the engine sees it: a CFG whose blocks and edges carry plain steps.

What is not a plain instruction becomes one here, so that no analysis has to know of it:

- the phis of an edge become copies on that edge, ordered to act as if together;
- `live-out:` becomes an `exit` step on the edge that leaves the function;
- an access through a pointer reads every variable whose address is taken, and a store or a call
  is preceded by one `clobber` step for each, which may or may not happen;
- an empty block holds a `nop`.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from attrs import evolve, frozen

from dataflow.cfg import Cfg
from dataflow.errors import InputError
from dataflow.ir import Function, Instruction
from dataflow.ir.copies import edge_copies
from dataflow.text import unknown

PER = ("block", "instruction")
EXIT = -1  # the target of the edge that leaves the function
SPARE = "<spare>"  # the variable that breaks a cycle of phis; results never show it


def check_per(per: str) -> None:
    if per not in PER:
        raise InputError(unknown("per", per, PER))


@frozen
class Statement:
    """A statement of the user's, and the steps `start:end` of its block that stand for it."""

    name: str
    block: int
    start: int
    end: int
    instructions: tuple[Instruction, ...]  # more than one for `read a, b`

    @property
    def line(self) -> int:
        return self.instructions[0].line

    def __str__(self) -> str:
        return "; ".join(map(str, self.instructions))


class Flow:
    """Segment n is block n. Later segments lie on edges."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.cfg = cfg = Cfg.of(function)
        self.segments: list[Sequence[Instruction]] = []
        self.edges: dict[tuple[int, int], int] = {}  # the segment of each edge that has one
        has_phis = function.has_phis
        for block in cfg.blocks:
            body = block.body if has_phis else block.instructions
            steps = [step for i in body for step in self.steps_of(i)] if function.addressed else body
            self.segments.append(steps or (Instruction("nop", line=block.line),))
        for node, block in enumerate(cfg.blocks):
            if has_phis and block.phis:
                for source in cfg.predecessors[node]:
                    self._add_edge(source, node, edge_copies(block, cfg.names[source], SPARE))
            if block.live_out:
                leaving = Instruction("exit", None, block.live_out, line=self.segments[node][-1].line)
                self._add_edge(node, EXIT, [leaving])

    def _add_edge(self, source: int, target: int, steps: list[Instruction]) -> None:
        self.edges[source, target] = len(self.segments)
        self.segments.append(steps)

    def steps_of(self, instruction: Instruction) -> list[Instruction]:
        addressed = self.function.addressed
        operations = {e.op: e for e in instruction.operations()} if addressed else {}
        if "load" in operations or "call" in operations:
            instruction = evolve(instruction, indirect=addressed)
        if "store" not in operations and "call" not in operations:
            return [instruction]
        callee = operations["call"].callee if "call" in operations else ""
        clobber = Instruction("clobber", None, instruction.uses, (), callee, None, instruction.label, instruction.line)
        return [*(evolve(clobber, dest=variable) for variable in addressed), instruction]

    def following(self, segment: int) -> list[int]:
        """The segments that can run next."""
        if segment >= len(self.cfg):
            target = self.edge_ends[segment][1]
            return [] if target == EXIT else [target]
        return [self.edges.get((segment, target), target) for target in self.cfg.successors[segment]]

    @cached_property
    def edge_ends(self) -> dict[int, tuple[int, int]]:
        return {segment: ends for ends, segment in self.edges.items()}

    @cached_property
    def statements(self) -> list[Statement]:
        """Each is named by its label, or else `line 7`. A phi has no steps in its block."""
        found: list[Statement] = []
        on_line: Counter[int] = Counter()
        for node, block in enumerate(self.cfg.blocks):
            end = 0
            for instruction in block.instructions:
                start, end = end, end + (0 if instruction.op == "phi" else len(self.steps_of(instruction)))
                if start and instruction.label is not None and found[-1].name == instruction.label:
                    found[-1] = evolve(found[-1], end=end, instructions=(*found[-1].instructions, instruction))
                    continue
                on_line[instruction.line] += 1
                suffix = f".{on_line[instruction.line]}" if on_line[instruction.line] > 1 else ""
                name = instruction.label or f"line {instruction.line}{suffix}"
                found.append(Statement(name, node, start, end, (instruction,)))
        return found

    @cached_property
    def _points(self) -> dict[str, tuple[int, int, int]]:
        points = {str(s.line): (s.block, s.start, s.end) for s in reversed(self.statements)}
        points |= {f"line {line}": span for line, span in points.items()}
        if any(s.name.isdigit() for s in self.statements):  # a bare number is then the user's own
            points = {name: span for name, span in points.items() if not name.isdigit()}
        points |= {name: (n, 0, len(self.segments[n])) for n, name in enumerate(self.cfg.names)}
        return points | {s.name: (s.block, s.start, s.end) for s in self.statements}

    def locate(self, point: str | int, per: str | None = None) -> tuple[int, int, int]:
        """The block and the steps `start:end` that a block's name, a statement's label or `line 7` means.

        Where a label names both a block and its first statement it means the block, unless `per` is
        "instruction" or the label is a number.
        """
        name = str(point)
        if per is not None:
            check_per(per)
        if name in self.cfg.number and (per == "block" or (per is None and not name.isdigit())):
            node = self.cfg.number[name]
            return node, 0, len(self.segments[node])
        if name not in self._points:
            dead = self.cfg.never_runs(name)
            cause = f"{name} is unreachable" if dead else unknown("block or statement", name, self._points)
            raise InputError(cause, self.function.file)
        return self._points[name]
