"""Promote stack cells to SSA values, as LLVM's pass of this name does.

Three-address code is put into SSA form first. LLVM IR keeps its unreachable blocks, and each
instruction its line, which is how the writer finds it again; a new phi has line 0.
"""

from collections import defaultdict
from functools import cached_property

from attrs import frozen

from dataflow.cfg import Cfg, Dominators
from dataflow.ir import UNDEF, Block, Function, Instruction, Operand
from dataflow.passes.cells import Cell, find_cells, with_plain_accesses
from dataflow.passes.phi_folding import Folded, Replacements, fold_phis
from dataflow.passes.phis import Event, Filled, Placement, Renamed, Stacks, Versions
from dataflow.passes.ssa import to_ssa


@frozen
class Outcome:
    """What became of a cell: how it was promoted, or why it stays."""

    cell: str
    line: int
    promoted: bool
    reason: str


@frozen
class Round:
    """One pass over the cells. Promoting one that held another's address may free the other."""

    cfg: Cfg
    dominators: Dominators
    outcomes: tuple[Outcome, ...]
    events: tuple[Event | Folded, ...]


@frozen
class Promotion:
    function: Function
    outcomes: tuple[Outcome, ...]  # in the order of the text
    phis: int  # how many the cells left behind
    trace: tuple[Round, ...]


def mem2reg(function: Function) -> Function:
    """The function less the cells that are only loaded and stored.

    >>> import dataflow
    >>> print(mem2reg(dataflow.parse("p = alloca; store a, p; x = load p; return x + 1")["main"]))
    B1:
      return a + 1
    """
    return promote_cells(function).function


def promote_cells(function: Function, *, trace: bool = False) -> Promotion:
    """`mem2reg`, with what became of each cell and, if asked, each step."""
    if not function.traits.ssa and any(i.op == "alloca" for i in function.instructions()):
        function = to_ssa(function)
    outcomes: list[Outcome] = []
    rounds, phis = [], 0
    cells = find_cells(function)
    while free := [cell for cell in cells if not cell.obstacle]:
        names = [*function.params, *function.successors, *(i.dest or "" for i in function.instructions())]
        versions = Versions(names if function.traits.ssa else [*names, *function.variables])
        if not function.traits.ssa:
            function = with_plain_accesses(function, {cell.name for cell in free}, versions)
            free = [cell for cell in find_cells(function) if not cell.obstacle]
        promoter = _Promoter(function, versions, trace)
        done = [Outcome(cell.name, cell.alloca.line, True, promoter.promote(cell)) for cell in free]
        promoter.rename()
        phis += promoter.fold()
        function = promoter.rewritten()
        outcomes += done
        if trace:
            rounds.append(Round(promoter.cfg, promoter.dominators, tuple(done), tuple(promoter.events)))
        cells = find_cells(function) if len(free) < len(cells) else []
    outcomes += [Outcome(cell.name, cell.alloca.line, False, cell.obstacle) for cell in cells]
    return Promotion(function, tuple(sorted(outcomes, key=lambda outcome: outcome.line)), phis, tuple(rounds))


class _Promoter:
    def __init__(self, function: Function, versions: Versions, trace: bool) -> None:
        self.function, self.versions, self.trace = function, versions, trace
        self.events: list[Event | Folded] = []
        self.cfg = Cfg.of(function)
        self.placement = Placement(self.cfg)
        self.dominators = self.placement.dominators
        self.replacements = Replacements()
        self.deleted: set[int] = set()  # by identity, as two stores may be equal
        self.accesses: dict[int, list[tuple[str, Instruction]]] = defaultdict(list)  # left for `rename`
        self.placed: dict[int, list[tuple[Cell, str]]] = defaultdict(list)
        self.operands: dict[str, dict[str, Operand]] = {}  # of each new phi, by predecessor
        self.only_values: dict[str, Operand] = {}  # of the phis of cells that are stored once

    def promote(self, cell: Cell) -> str:
        """Take a shortcut, or place the cell's phis. Returns which it was."""
        accesses = self.take_accesses(cell)
        defining, using, stored = set(), set(), []
        for block, access in accesses:
            if access.op == "store":
                defining.add(block)
                stored.append(access.args[1])
            elif block not in defining:
                using.add(block)
        if len(stored) == len(accesses):
            return "never loaded"
        if not stored or (len(stored) == 1 and self.placement.always_written(defining, using)):
            for _, access in accesses:
                if access.dest:
                    self.replacements.add(access.dest, stored[0] if stored else UNDEF)
            return "stored once, before every load" if stored else "never stored"
        if len(defining) == 1 and not using:  # a load before the store could see the last trip of a loop
            latest: Operand = UNDEF
            for _, access in accesses:
                if access.dest:
                    self.replacements.add(access.dest, latest)
                else:
                    latest = access.args[1]
            return "used in one block"
        joins = self.dominators.iterated_frontier(defining, within=self.placement.live_in(defining, using))
        stem = cell.name.strip('"')
        for join in sorted(joins):
            phi = self.versions.next(f"v{stem}" if stem.isdigit() else stem)  # LLVM's `%7.1` needs quotes
            self.placed[join].append((cell, phi))
            self.operands[phi] = {}
            if len(stored) == 1:
                self.only_values[phi] = stored[0]
        for block, access in accesses:
            self.accesses[block].append((cell.name, access))
        if self.trace:
            self.events.append(self.placement.event(cell.name, defining, using, joins))
        return "renamed along the dominator tree"

    def take_accesses(self, cell: Cell) -> list[tuple[int, Instruction]]:
        """Delete the cell, and return those of its loads and stores that can run, with their blocks."""
        number = self.cfg.number
        accesses = [(number[block], access) for block, access in cell.users if block in number]
        self.deleted.update(map(id, [cell.alloca, *cell.markers, *[access for _, access in accesses]]))
        if len(accesses) < len(cell.users):
            # LLVM deletes the others only in its shortcuts. Otherwise they stay, with no address.
            self.replacements.add(cell.name, UNDEF)
            if sum(i.op == "store" for _, i in cell.users) == 1 or len(dict(cell.users)) == 1:
                for access in (access for block, access in cell.users if block not in number):
                    self.deleted.add(id(access))
                    if access.dest:
                        self.replacements.add(access.dest, UNDEF)
        return accesses

    def rename(self) -> None:
        """Give each load the value on top of its cell's stack."""
        stacks, names = Stacks(), self.cfg.names

        def record(block: int, instruction: Instruction, cell: str) -> None:
            stack = tuple(map(self.replacements.resolve, stacks.of[cell]))
            self.events.append(Renamed(names[block], instruction, None, cell, stack))

        for block in stacks.walk(self.dominators) if self.accesses else ():
            for cell, phi in self.placed.get(block, ()):
                stacks.push(cell.name, phi)
                if self.trace:
                    record(block, Instruction("phi", phi), cell.name)
            accesses = self.accesses.get(block, [])
            if self.trace:  # cells are independent, so only a reader cares about their order
                order = {id(i): n for n, i in enumerate(self.cfg.blocks[block].instructions)}
                accesses.sort(key=lambda access: order[id(access[1])])
            for name, access in accesses:
                if access.dest:
                    self.replacements.add(access.dest, stacks.top(name, UNDEF))
                else:
                    stacks.push(name, access.args[1])
                if self.trace:
                    record(block, access, name)
            for successor in self.cfg.successors[block]:
                for cell, phi in self.placed.get(successor, ()):
                    self.operands[phi][names[block]] = value = stacks.top(cell.name, UNDEF)
                    if self.trace:
                        self.events.append(
                            Filled(names[block], names[successor], cell.name, self.replacements.resolve(value))
                        )

    @cached_property
    def homes(self) -> dict[str, int]:
        """The block of each definition. The result of an `invoke` exists only where it returns to."""
        homes = {phi: block for block, phis in self.placed.items() for _, phi in phis}
        for number, block in enumerate(self.cfg.blocks):
            homes.update({i.dest: number for i in block.instructions if i.dest})
            call, jump = [None, *block.instructions][-2:] if block.instructions else (None, None)
            if call and jump and call.dest and call.spelling and call.line == jump.line:
                returned = self.cfg.number[jump.targets[0]]
                homes[call.dest] = returned if self.cfg.predecessors[returned] == [number] else -1
        return homes

    def available(self, value: Operand, phi: str) -> bool:
        """Whether the value is a constant or an argument, or dominates the phi."""
        if not isinstance(value, str) or value not in self.homes:
            return True
        home = self.homes[value]
        return home >= 0 and self.dominators.strictly_dominates(home, self.homes[phi])

    def fold(self) -> int:
        """Remove the phis that merge nothing. Returns how many are left."""
        folded = []
        for phi, stored in self.only_values.items():  # these merge one value with undef, perhaps in a cycle
            value = self.replacements.resolve(stored)
            if not isinstance(value, str) or value not in self.homes:
                self.replacements.add(phi, value)
                folded.append(Folded(phi, value, True))
        folded += fold_phis(self.operands, self.replacements, self.available)
        self.events += folded if self.trace else ()
        return len(self.operands) - len(folded)

    def rewritten(self) -> Function:
        resolve, replaced = self.replacements.resolve, self.replacements.of.keys()

        def new_phi(cell: Cell, phi: str, block: Block) -> Instruction:
            sources = self.function.predecessors[block.name]
            args = tuple([resolve(self.operands[phi].get(source, UNDEF)) for source in sources])
            line = 0 if self.function.traits.ssa else block.line
            return Instruction("phi", phi, args, tuple(sources), type=cell.alloca.type, line=line)

        blocks = []
        for block in self.function.blocks:
            placed = self.placed.get(self.cfg.number.get(block.name, -1), ())
            code = [new_phi(cell, phi, block) for cell, phi in placed if phi not in replaced]
            code += [
                i if replaced.isdisjoint(i.uses) else i.reading(resolve)
                for i in block.instructions
                if id(i) not in self.deleted
            ]
            blocks.append(block.holding(code))
        return self.function.holding(blocks)
