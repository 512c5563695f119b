"""Tell wrong operands from instructions that have only changed places.

The alignment pairs instructions in their order, so it takes two of one kind that have changed places for two with the
wrong operands. Such code is not invalid, though nothing shows that it is valid.

    x = a + b        r1 = r2 + r3
    y = c + d        r0 = r0 + r4      right, if y is computed first

So both functions are run on terms, along the paths on which reads go wrong and a few more. The faults stand if
they then differ.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice, pairwise
from typing import NamedTuple

from alloc.check.claims import Read, Trace
from alloc.check.fault import Fault
from alloc.check.state import ALL_BITS, Constant, Part, State, Value, Written, whole_of
from alloc.check.terms import Pairs, Term, Terms, unifier
from alloc.check.witness import at_entry, paths_to_wrong_reads
from alloc.check.wording import Wording
from alloc.model.code import Site
from dataflow.ir import Const, Expr, Instruction, Operand
from dataflow.reachability import reachable_from, way_back

_SYSTEM_CALLS = ("syscall", "ecall")
_MOST_RUNS = 16  # each is as long as the function; a fault that none of them shows stays a doubt


def changed_places(trace: Trace, wording: Wording) -> Fault | None:
    """A doubt, if instructions that have changed places account for every wrong read."""
    reads = {(ways[0][0].stretch, ways[0][0].position): ways[0] for ways in trace.reads}
    terms, goals, blocks = Terms(), Pairs(), list[list[_Computed]]()
    for path in islice(_paths(trace, wording), _MOST_RUNS):
        run = _Run(trace, reads, terms)
        for block in run.blocks(path):
            wanted, counts = {c.wanted.outline: c.wanted for c in block}, Counter(c.wanted.outline for c in block)
            if counts != Counter(c.found.outline for c in block):
                return None
            goals += [(c.found, wanted[c.found.outline]) for c in block if counts[c.found.outline] == 1]
            blocks.append(block)
        if any(found.outline != wanted.outline for found, wanted in run.observed):
            return None
        goals += run.observed
    in_order = [(each.found, each.wanted) for block in blocks for each in block]
    if (partner := unifier(goals + in_order) or unifier(goals)) is None:
        return None
    for one, other in (pair for block in blocks for pair in _alike(block)):
        if partner.get(one.found, other.wanted) is other.wanted:
            message = f"{wording.quoted(one.site)} may have changed places with {wording.quoted(other.site)}"
            return Fault("mismatch", f"{message}; they must keep their order", line=wording.line(one.site))
    return None


def _paths(trace: Trace, wording: Wording) -> Iterator[list[int]]:
    """From the entry to an exit: through the wrong reads, and then through each edge that none has taken yet."""
    graph = trace.stretches.graph
    exits = (stretch for stretch, onward in enumerate(graph.successors) if not onward)
    toward_exit = reachable_from(exits, graph.predecessors.__getitem__)
    toward_entry = reachable_from([0], graph.successors.__getitem__)
    tried, taken = set[tuple[int, ...]](), set[tuple[int, int]]()

    edges = ((source, target) for source in toward_entry for target in graph.successors[source])
    others = (
        [*way_back(toward_entry, source)[::-1], target] for source, target in edges if (source, target) not in taken
    )
    for start in chain(islice(paths_to_wrong_reads(trace, wording), _MOST_RUNS // 2), others):
        if (path := (*start[:-1], *way_back(toward_exit, start[-1]))) not in tried:
            tried.add(path)
            taken.update(pairwise(path))
            yield list(path)


class _Computed(NamedTuple):
    """What one instruction computes in the rewritten function, and what its twin does in the original."""

    site: Site
    found: Term
    wanted: Term


def _alike(block: list[_Computed]) -> Iterator[tuple[_Computed, _Computed]]:
    """The pairs in which the first may compute what the twin of the second does."""
    by_outline: dict[int, list[_Computed]] = {}
    for each in block:
        by_outline.setdefault(each.wanted.outline, []).append(each)
    return ((one, other) for one in block for other in by_outline[one.found.outline] if other is not one)


class _Side:
    """The terms of one of the two functions."""

    def __init__(self) -> None:
        self.results: dict[Written, Term] = {}
        self.times: dict[Term, set[int]] = {}  # when each was computed, counted in the instructions that acted before
        self.last_act: list[Term] = []  # such as the comparison whose flags a `sete` reads


class _Run:
    def __init__(self, trace: Trace, reads: Mapping[tuple[int, int], list[Read]], terms: Terms) -> None:
        self.trace, self.reads, self.terms = trace, reads, terms
        code = trace.solution.code
        # Where the inputs arrive was guessed from the reads, and so rests on the order that is now in question.
        self.has_inputs = code.function.traits.implicit_inputs
        fixed = {code.number[name] for name in code.function.params} | code.in_memory
        self.entry = {v: place for v, place in at_entry(trace).items() if v in fixed or not self.has_inputs}
        self.state = State(trace.solution, trace.constants)
        self.state.arrive_extended(trace.extended_on_entry)
        self._arrived = {place: variable for variable, place in self.entry.items()}
        self.rewritten, self.original = _Side(), _Side()
        self.observed: Pairs = []  # what must be equal, whatever the order
        self.branches = self.acts = 0  # how many it has passed

    def blocks(self, path: list[int]) -> Iterator[list[_Computed]]:
        """What is computed from each branch to the next."""
        block: list[_Computed] = []
        for stretch in path:
            block += self._run(stretch)
            if len(self.trace.stretches.graph.successors[stretch]) > 1:
                yield block
                block, self.branches = [], self.branches + 1
        yield block

    def _run(self, stretch: int) -> Iterator[_Computed]:
        steps = self.trace.stretches.steps[stretch]
        self.trace.budget.spend(len(steps))
        for position, step in enumerate(steps):
            pairs = [self._read(read) for read in self.reads.get((stretch, position), ())]
            self.state.run(step)
            named = len(step.uses) if isinstance(step, Site) else 0
            self.observed += pairs[named:]
            if not isinstance(step, Site) or step.number not in self.trace.solution.placements or step.is_constant:
                continue
            found, wanted = (self._operation(step.instruction, [pair[n] for pair in pairs]) for n in (0, 1))
            may_move = _may_move(step.instruction)
            if may_move:
                results = self._result(step, found, self.rewritten), self._result(step, wanted, self.original)
                yield _Computed(step, *results)
            else:
                self.observed.append((found, wanted))
            only_computes = may_move and step.results
            if not only_computes and step.instruction.op != "jmp":
                self.acts += 1

    def _read(self, read: Read) -> tuple[Term, Term]:
        value, bits = self.state.in_variable(read.variable), read.constraint.bits or ALL_BITS
        wanted, whole = self._term(value, bits, self.original), whole_of(value)
        is_unset = isinstance(whole, int) and whole not in self.entry and not self.has_inputs
        if is_unset or whole is self.trace.constants.undefined or read.constraint.optional:  # anything will do
            return wanted, wanted
        return self._term(self.state.in_place(read.place), bits, self.rewritten), wanted

    def _term(self, value: Value, bits: int, side: _Side) -> Term:
        """For the low bits of a value."""
        if isinstance(value, Part):
            whole = self._term(value.whole, min(bits, value.bits), side)
            return whole if bits <= value.bits else self.terms.of((value.bits, value.is_extended), [whole])
        if isinstance(value, Constant):
            is_cut = value.number is not None and bits < ALL_BITS
            return self.terms.of(Const((value.number or 0) % 2**bits) if is_cut else value.value)
        if isinstance(value, Written):
            return side.results.get(value) or self.terms.of(value)
        start = self._arrived.get(value, value) if isinstance(value, str) else value
        return self.terms.unknown(start) if self.has_inputs and start not in self.entry else self.terms.of(start)

    def _operation(self, instruction: Instruction, reads: Sequence[Term]) -> Term:
        remaining, signature = iter(reads), instruction.signature

        def term(operand: Operand) -> Term:
            if not isinstance(operand, Expr):
                return next(remaining) if isinstance(operand, str) else self.terms.of(operand)
            op, opcode, operands = operand.op, operand.opcode, list(map(term, operand.args))
            if opcode.mirrored and opcode.mirrored < op:
                op, operands = opcode.mirrored, operands[::-1]
            commuting = (0, 1) if opcode.commutative and len(operands) > 1 else signature and signature.exchangeable
            if commuting:
                either = self.terms.of(None, [operands[n] for n in commuting], commutes=True)
                operands = [either, *(each for n, each in enumerate(operands) if n not in commuting)]
            return self.terms.of((op, operand.callee, operand.type), operands)

        return term(instruction.tree)

    def _result(self, site: Site, operation: Term, side: _Side) -> Term:
        """Nothing passes a branch. And a load may give another value once something has acted, such as a store."""
        instruction, times = site.instruction, side.times.setdefault(operation, set())
        hidden = side.last_act if instruction.signature and site.results and not site.uses else []
        if not hidden and (instruction.signature or any(each.opcode.reads_memory for each in instruction.operations())):
            times.add(self.acts)
        computed = self.terms.of(("after", self.branches, len(times)), [operation, *hidden])
        for position, result in enumerate(site.results):
            if isinstance(written := self.state.in_variable(result.variable), Written):
                side.results[written] = self.terms.of(("result", position), [computed])
        side.last_act = side.last_act if site.results else [computed]
        return computed


def _may_move(i: Instruction) -> bool:
    """Whether to move it may do no harm. That is so even of a store, and machine code does not say what else acts."""
    if i.ends_block or i.op in _SYSTEM_CALLS or any(each.opcode.calls for each in i.operations()):
        return False
    return bool(i.signature) or all(each.opcode.writes_memory or not each.opcode.acts for each in i.operations())
