"""Number the values of a function, and find where each is live.

    x = read            step 1 writes value 0
    y = x               no step: y is value 0 too
    z = 5               no step: z is the constant 5, which needs a register only where it is read
    print y + z         step 2 reads both, and both die there

This is SSA form without copies. Where paths bring different values to one class of variables, the class is a new
value, and `feeds` says which value each edge gives it. Names play no part, so renaming changes nothing.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from alloc.model.code import ENTRY, Code, Operand, Site, constant_value
from alloc.model.lengths import constant_length
from alloc.model.liveness import Liveness
from alloc.model.solution import Edge
from alloc.splitting.values.partition import Labels, at_end, partitions, sources_of
from alloc.splitting.values.steps import Home, ValueStep
from dataflow.bits import mask, members
from dataflow.engine.equations import GraphEquations
from dataflow.engine.lattices import Lattice
from dataflow.engine.solver import fixpoint
from dataflow.ir import UNDEF, Instruction
from dataflow.ir.machine import RegisterClass
from dataflow.union_find import UnionFind


class Constant(NamedTuple):
    instruction: Instruction | None  # None for what an undefined variable holds: every place holds that
    length: int = 0  # in instructions


class Values:
    """Values are numbered from 0. What is kept by block has `ENTRY` too, whose one step is the arrival."""

    def __init__(self, code: Code, live: Liveness | None = None) -> None:
        self.code, live = code, live or Liveness(code)
        self.order = [ENTRY, *reversed(code.cfg.postorder)]  # each block comes after its dominators
        self.successors = {ENTRY: (0,), **dict(enumerate(code.cfg.successors))}
        self.predecessors = {ENTRY: [], **{block: sources_of(code.cfg, block) for block in self.order[1:]}}
        self.variable: list[int] = []  # by value: one that holds it
        self.classes: list[RegisterClass] = []  # by value
        self.constants: dict[int, Constant] = {}
        self.undefined: set[int] = set()
        self.steps: list[ValueStep] = []
        self.blocks: dict[int, list[ValueStep]] = {}
        self.feeds: dict[Edge, dict[int, int]] = {edge: {} for edge in code.edges()}  # the source of each new value
        self.live_in: dict[int, set[int]] = {}  # with the constants to be read
        self.live_out: dict[int, set[int]] = {}
        self.joins_classes = False  # whether some copy goes from one class of registers to another
        self._numbers: dict[Hashable, int] = {}

        written = {ENTRY: self._arrive(live)} | {block: self._read(block) for block in range(len(code.blocks))}
        in_memory = mask(code.in_memory)
        live_in = [members(variables | in_memory) for variables in live.live_in]
        self._name(partitions(code.cfg, live_in, written, self.constants), written)
        self._find_live()
        self._find_dying()

    def __len__(self) -> int:
        return len(self.variable)

    def name(self, value: int) -> str:
        return self.code.variables[self.variable[value]]

    def entering(self, block: int) -> list[int]:
        """The values that must be somewhere as the block starts. Constants need not be."""
        return sorted(self.live_in[block].difference(self.constants))

    def is_long(self, value: int) -> bool:
        """Whether it is a constant that takes more instructions to make than to move or to load."""
        return value in self.constants and self.constants[value].length > 1

    def source(self, edge: Edge, value: int) -> int:
        """What a value that is live at the edge's target was at its source."""
        return self.feeds[edge].get(value, value)

    def line_near(self, step: int) -> int:
        """The step's own line, or for one with no site, that of the last instruction before it."""
        block = self.steps[step].block
        if self.steps[step].site or block == ENTRY:
            return self.steps[step].line or self.code.function.line
        sites = self.code.blocks[block]
        return sites[-1].instruction.line if sites else self.code.cfg.blocks[block].line

    def _new(self, variable: int) -> int:
        self.variable.append(variable)
        self.classes.append(self.code.classes[variable])
        return len(self.variable) - 1

    def _constant(self, variable: int, instruction: Instruction | None) -> int:
        key = constant_value(instruction) if instruction else UNDEF
        in_class = key, self.code.classes[variable].name
        if in_class not in self._numbers:
            value = self._numbers[in_class] = self._new(variable)
            self.constants[value] = (
                Constant(instruction, constant_length(self.code, instruction))
                if instruction and key != UNDEF
                else Constant(None)
            )
            if key == UNDEF:
                self.undefined.add(value)
        return self._numbers[in_class]

    def _add_step(self, block: int, site: Site | None = None) -> ValueStep:
        step = ValueStep(len(self.steps), block, site)
        self.steps.append(step)
        self.blocks.setdefault(block, []).append(step)
        return step

    def _arrive(self, live: Liveness) -> Labels:
        """Parameters and inputs arrive. Any other variable starts in its home if it has one, or else is undefined."""
        code, function, step = self.code, self.code.function, self._add_step(ENTRY)

        def arrives(variable: int) -> bool:
            name = code.variables[variable]
            is_input = function.traits.implicit_inputs and name not in function.globals
            return is_input or name in function.params or code.arrival(variable).fixed is not None

        labels = {variable: self._new(variable) for variable in live.arriving if arrives(variable)}
        step.results, step.writes = tuple(map(code.arrival, labels)), tuple(labels.values())
        step.writes_homes = tuple(Home(v, self._new(v)) for v in sorted(code.in_memory - labels.keys()))
        step.is_plain = self._are_plain(step.results)
        labels.update(step.writes_homes)
        return labels | {v: self._constant(v, None) for v in live.arriving if v not in labels}

    def _read(self, block: int) -> Labels:
        """Make the block's steps, in terms of what the variables hold at its start."""
        code, labels, in_memory = self.code, dict[int, int](), sorted(self.code.in_memory)
        constants: list[tuple[Site, int]] = []
        sites = code.blocks[block]
        for site in sites:
            if site.is_copy:
                source, target = site.uses[0].variable, site.results[0].variable
                if code.classes[source] is code.classes[target]:
                    labels[target] = labels.get(source, ~source)
                    continue
                self.joins_classes = True
            elif site.is_constant:
                target = site.results[0].variable
                labels[target] = self._constant(target, site.instruction)
                constants.append((site, labels[target]))
                continue
            step = self._add_step(block, site)
            step.uses, step.results, step.constants = site.uses, site.results, tuple(constants)
            step.clobbers, step.most_slots = site.clobbers, site.most_slots
            step.reads = tuple([labels.get(use.variable, ~use.variable) for use in site.uses])
            step.writes = tuple([self._new(result.variable) for result in site.results])
            step.is_plain = not site.clobbers and site.most_slots is None and self._are_plain(site.uses + site.results)
            rows = [operation.opcode for operation in site.instruction.operations()] if in_memory else []
            if any(row.reads_memory or row.writes_memory for row in rows):
                step.reads_homes = tuple(Home(v, labels.get(v, ~v)) for v in in_memory)
            if any(row.writes_memory for row in rows):
                step.writes_homes = tuple(Home(v, self._new(v)) for v in in_memory)
                labels.update(step.writes_homes)
            labels.update(zip([result.variable for result in site.results], step.writes))
            constants = []
        if not (sites and sites[-1].instruction.ends_block):
            self._add_step(block).constants = tuple(constants)
        self._leave(self.blocks[block][-1], labels)
        return labels

    def _leave(self, last: ValueStep, labels: Labels) -> None:
        code = self.code
        if leaving := code.leaving[last.block]:
            last.uses += tuple(operand._replace(late=True) for operand in leaving)
            last.reads += tuple(labels.get(operand.variable, ~operand.variable) for operand in leaving)
            last.is_plain = False
        if not code.cfg.successors[last.block] and not last.reads_homes:
            outliving = {code.number[name] for name in (*code.function.globals, *code.function.volatile)}
            last.reads_homes = tuple(Home(v, labels.get(v, ~v)) for v in sorted(outliving & code.in_memory))

    def _are_plain(self, operands: Iterable[Operand]) -> bool:
        classes = self.code.classes
        return all(
            o.registers is classes[o.variable].registers and o.tied is None and not (o.early or o.late)
            for o in operands
        )

    def _name(self, starts: dict[int, Labels], written: dict[int, Labels]) -> None:
        """Turn the labels that stand for the start of a block into values."""
        named, joined = self._join(starts, written)
        ways_in: dict[int, tuple[int, ...]] = {}  # of each new value: what each predecessor brings
        for block, new in joined.items():
            brought = [at_end([*new.values()], written[s], named[s]) for s in self.predecessors[block]]
            ways_in.update(zip(new, zip(*brought)))
        same = _without_trivial(ways_in, len(self))
        for block, new in joined.items():
            for value in (value for value in new if same[value] == value):
                for source, way in zip(self.predecessors[block], ways_in[value]):
                    self.feeds[source, block][value] = same[way]
        for step in self.steps[1:]:
            start = named[step.block]
            step.reads = tuple([same[start[~label]] if label < 0 else label for label in step.reads])
            if step.reads_homes:
                step.reads_homes = tuple(Home(v, same[start[~n]] if n < 0 else n) for v, n in step.reads_homes)

    def _join(
        self, starts: dict[int, Labels], written: dict[int, Labels]
    ) -> tuple[dict[int, Labels], dict[int, dict[int, int]]]:
        """A class of variables is a new value where paths bring different ones, or one path is yet to be seen.

        Returns by block: the value of each variable at its start; and each new value, with its first variable.
        """
        named: dict[int, Labels] = {ENTRY: {}}
        joined: dict[int, dict[int, int]] = {}
        for block in self.order[1:]:
            labels, sources = starts[block], self.predecessors[block]
            leaders = [variable for variable, label in labels.items() if label == ~variable]
            in_loop = any(source not in named for source in sources)
            brought = [at_end(leaders, written[s], named[s]) for s in sources if s in named]
            of_class, joined[block] = {}, {}
            for variable, ways in zip(leaders, zip(*brought)):
                if in_loop or len(set(ways)) > 1:
                    of_class[~variable] = self._new(variable)
                    joined[block][of_class[~variable]] = variable
                else:
                    of_class[~variable] = ways[0]
            named[block] = {variable: of_class.get(label, label) for variable, label in labels.items()}
        return named, joined

    def needed(self, before: Callable[[int, set[int]], set[int]]) -> tuple[dict[int, set[int]], dict[int, set[int]]]:
        """Solve a backward problem over sets of values, which become their sources along each edge.

        `before` gives the set at the start of a block from that at its end. Returns both, by block.
        """

        def along(source: int, target: int, at_start: set[int]) -> set[int]:
            if (feeds := self.feeds.get((source, target))) is None:  # a part of a function lacks some edges
                return set()
            return {feeds.get(value, value) for value in at_start} if feeds else at_start

        lattice = Lattice[set[int]](set(), set.union)
        equations = GraphEquations("backward", lattice, before, lambda _: set(), along, monotone=True)
        at_start, at_end = fixpoint(self.code.cfg, equations).in_program_order("backward")
        entering = along(ENTRY, 0, at_start[0])
        return {ENTRY: before(ENTRY, entering), **dict(enumerate(at_start))}, {
            ENTRY: entering,
            **dict(enumerate(at_end)),
        }

    def _find_live(self) -> None:
        """A copy reads nothing, so a value that is only copied is dead."""
        defined: dict[int, set[int]] = {block: set() for block in self.order}
        read_first: dict[int, set[int]] = {block: set() for block in self.order}
        for step in self.steps:
            known = defined[step.block]
            known.update(value for _, value in step.constants)
            read_first[step.block].update(value for value in step.all_reads if value not in known)
            known.update(step.all_writes)
        self.live_in, self.live_out = self.needed(lambda block, after: after - defined[block] | read_first[block])
        for (_, target), feeds in self.feeds.items():
            for value in feeds.keys() - self.live_in[target]:
                del feeds[value]

    def _find_dying(self) -> None:
        for block, steps in self.blocks.items():
            live = set(self.live_out[block])
            for step in reversed(steps):
                read, made = step.all_reads, step.all_writes
                step.dying = frozenset([value for value in (*read, *made) if value not in live])
                live.difference_update(made)
                live.update(read)


def _without_trivial(ways_in: dict[int, tuple[int, ...]], count: int) -> list[int]:
    """For each value, the one that it is. A join of one value with itself is that value (Braun et al. 2013)."""
    aliases, changed = UnionFind(count), True
    while changed:
        changed = False
        for value, ways in ways_in.items():
            if aliases.find(value) == value and len(others := set(map(aliases.find, ways)) - {value}) == 1:
                aliases.merge(value, others.pop())
                changed = True
    return aliases.resolved()
