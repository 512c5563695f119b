"""Construct SSA (Cytron et al. 1991): minimal, semi-pruned (Briggs et al. 1998) or pruned (Choi et al. 1991).

The value that a variable has on entry keeps the variable's name, and so does a variable with only one
value. A variable whose address is taken lives in memory, and is left alone.
"""

from collections import Counter, defaultdict

from attrs import frozen

from dataflow.cfg import Cfg, Dominators, without_unreachable
from dataflow.errors import InputError
from dataflow.ir import UNDEF, Block, Function, Instruction, Operand
from dataflow.ir.operands import substitute
from dataflow.passes.edges import labels_in
from dataflow.passes.phis import Event, Filled, Placement, Renamed, Stacks, Versions
from dataflow.text import fresh, unknown

FORMS = ("pruned", "semi-pruned", "minimal")


@frozen
class Construction:
    """A function in SSA form, and how it got there."""

    function: Function
    form: str
    phis: int  # how many were placed
    cfg: Cfg  # before renaming
    dominators: Dominators
    trace: tuple[Event, ...]


def to_ssa(function: Function, form: str = "pruned") -> Function:
    """The function in SSA form, without unreachable code.

    >>> import dataflow
    >>> print(to_ssa(dataflow.parse("L: n = n - 1; if n goto L; X: return n")["main"]))
    entry:
    L:
      n.1 = phi(entry: n, L: n.2)
      n.2 = n.1 - 1
      if n.2 goto L else X
    X:
      return n.2
    """
    return construct_ssa(function, form).function


def construct_ssa(function: Function, form: str = "pruned", *, trace: bool = False) -> Construction:
    """`to_ssa`, with the number of phis and, if asked, each step."""
    if form not in FORMS:
        raise InputError(unknown("form of SSA", form, FORMS))
    builder = _Builder(_with_own_entry(without_unreachable(function)), trace)
    placed = builder.place_phis(form)
    renamed = builder.rename()
    return Construction(renamed, form, placed, builder.cfg, builder.dominators, tuple(builder.events))


def _with_own_entry(function: Function) -> Function:
    """A phi needs an edge for the value on entry, so nothing may jump to the first block."""
    first = function.blocks[0]
    if not function.predecessors[first.name]:
        return function
    name = fresh("entry", labels_in(function))
    return function.holding([Block(name, line=first.line), *function.blocks])


def _defining_and_using(cfg: Cfg) -> tuple[dict[str, set[int]], dict[str, set[int]]]:
    """For each variable, the blocks that write it, and those that read it before they write it."""
    defining: dict[str, set[int]] = defaultdict(set)
    using: dict[str, set[int]] = defaultdict(set)

    def read(variable: Operand, block: int) -> None:
        if isinstance(variable, str) and block not in defining[variable]:
            using[variable].add(block)

    for number, block in enumerate(cfg.blocks):
        for instruction in block.instructions:
            for variable in instruction.uses if instruction.op != "phi" else ():
                read(variable, number)
            for variable in instruction.results:
                defining[variable].add(number)
        for variable in block.live_out:
            read(variable, number)
        for successor in cfg.successors[number]:
            for _, operand in cfg.blocks[successor].copies_from(block.name):
                read(operand, number)
    return defining, using


class _Builder:
    def __init__(self, function: Function, trace: bool) -> None:
        self.function, self.trace = function, trace
        self.events: list[Event] = []
        self.cfg = Cfg.of(function)
        self.placement = Placement(self.cfg)
        self.dominators = self.placement.dominators
        self.placed: list[list[str]] = [[] for _ in self.cfg.blocks]  # the variables of the new phis
        self.unchanged = set(function.addressed)  # these keep their names
        self.unset: set[str] = set()  # these have no value on entry for a new phi to read
        self.stacks = Stacks()
        self.versions = Versions([*function.variables, *self.cfg.names])

    def place_phis(self, form: str) -> int:
        function, placement = self.function, self.placement
        defining, using = _defining_and_using(self.cfg)
        writes = Counter([*function.params, *(result for i in function.instructions() for result in i.results)])
        present = {(phi.dest, n) for n, block in enumerate(self.cfg.blocks) for phi in block.phis}
        params = set(function.params)
        for variable in function.variables:
            blocks, uses = defining[variable], using[variable]
            if not blocks or variable in self.unchanged:
                continue
            always_written = placement.always_written(blocks, uses)
            live = set() if always_written else placement.live_in(blocks, uses)
            if form == "pruned":
                phis = self.dominators.iterated_frontier(blocks, within=live) if live else {}
            else:
                phis = self.dominators.iterated_frontier(blocks) if uses or form == "minimal" else {}
            joins = [join for join in phis if (variable, join) not in present]
            for join in joins:
                self.placed[join].append(variable)
            if always_written and writes[variable] == 1 and not joins:
                self.unchanged.add(variable)
            if variable not in params and (0 not in live or not function.traits.implicit_inputs):
                self.unset.add(variable)  # a dead phi must not turn it into an input
            if self.trace:
                self.events.append(placement.event(variable, blocks, uses, phis))
        return sum(map(len, self.placed))

    def current(self, variable: str) -> Operand:
        return self.stacks.top(variable, variable)

    def define(self, variable: str | None) -> str | None:
        if variable is None or variable in self.unchanged:
            return variable
        version = self.versions.next(variable)
        self.stacks.push(variable, version)
        return version

    def rename(self) -> Function:
        cfg = self.cfg
        phis = [[*self.new_phis(n), *block.phis] for n, block in enumerate(cfg.blocks)]
        operands: list[list[dict[str, Operand]]] = [[{} for _ in row] for row in phis]
        dests: dict[int, list[str | None]] = {}
        renamed: dict[int, Block] = {}
        for number in self.stacks.walk(self.dominators):
            block, body = cfg.blocks[number], []
            dests[number] = []
            for phi in phis[number]:
                dests[number].append(self.define(phi.dest))
                self.record(block, phi, None)
            for instruction in block.body:
                args = substitute(instruction.args, self.current)
                dest, more = self.define(instruction.dest), tuple(str(self.define(r)) for r in instruction.more_results)
                body.append(instruction.with_operands(dest, args, more))
                self.record(block, instruction, body[-1])
            live_out = tuple(str(self.current(variable)) for variable in block.live_out)
            renamed[number] = Block(block.name, tuple(body), live_out, block.line)
            for successor in cfg.successors[number]:
                for (variable, operand), found in zip(self.on_edge(block, successor), operands[successor]):
                    found[block.name] = operand
                    if self.trace:
                        self.events.append(Filled(block.name, cfg.names[successor], variable, operand))

        def finished(number: int) -> Block:
            complete = [
                phi.with_operands(dest, tuple([found[source] for source in phi.targets]))
                for phi, dest, found in zip(phis[number], dests[number], operands[number])
            ]
            return renamed[number].holding([*complete, *renamed[number].instructions])

        return self.function.holding(map(finished, range(len(cfg))))

    def new_phis(self, number: int) -> list[Instruction]:
        sources = tuple([self.cfg.names[p] for p in self.cfg.predecessors[number]])
        line, types = self.cfg.blocks[number].line, self.function.types
        return [
            Instruction("phi", v, (v,) * len(sources), sources, type=types.get(v), line=line)
            for v in self.placed[number]
        ]

    def on_edge(self, block: Block, successor: int) -> list[tuple[str, Operand]]:
        """The variable of each phi of the successor, new ones first, with its operand from this block."""
        new = [(v, self.stacks.top(v, UNDEF if v in self.unset else v)) for v in self.placed[successor]]
        old = self.cfg.blocks[successor].copies_from(block.name)
        return new + [(str(phi.dest), self.current(a) if isinstance(a, str) else a) for phi, a in old]

    def record(self, block: Block, before: Instruction, after: Instruction | None) -> None:
        if self.trace:
            variable = before.dest or ""
            self.events.append(Renamed(block.name, before, after, variable, tuple(self.stacks.of[variable])))
