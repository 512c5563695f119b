"""Tell wrong operands from instructions that have only changed places.

The alignment pairs instructions in their order, so it takes two of one kind that have changed places for two with the
wrong operands. Such code is not invalid, though nothing shows that it is valid.

    x = a + b        r1 = r2 + r3
    y = c + d        r0 = r0 + r4      right, if y is computed first

So both functions are run on terms, along a path on which a read goes wrong. The fault stands if they then differ.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from alloc.check.claims import Read, Trace
from alloc.check.fault import Fault
from alloc.check.state import ALL_BITS, Constant, Part, State, Value, Written, whole_of
from alloc.check.terms import Pairs, Term, Terms, unifier
from alloc.check.witness import at_entry, paths_to_wrong_reads
from alloc.check.wording import Wording
from alloc.model.code import Site
from dataflow.ir import Const, Expr, Instruction, Operand
from dataflow.reachability import reachable_from

_SYSTEM_CALLS = ("syscall", "ecall")


def changed_places(trace: Trace, wording: Wording) -> Fault | None:
    """A doubt, if instructions that have changed places account for every wrong read."""
    graph, first = trace.stretches.graph, None
    exits = (stretch for stretch, onward in enumerate(graph.successors) if not onward)
    toward_exit = reachable_from(exits, graph.predecessors.__getitem__)
    reads = {(ways[0][0].stretch, ways[0][0].position): ways[0] for ways in trace.reads}
    tried = set()
    for path in paths_to_wrong_reads(trace, wording):
        while (following := toward_exit.get(path[-1], path[-1])) != path[-1]:
            path.append(following)
        if tuple(path) not in tried:
            if not (sites := _Run(trace, reads).exchanged_on(path)):
                return None
            tried.add(tuple(path))
            first = first or sites
    if not first:
        return None
    line, other = map(wording.line, first)
    message = f"this instruction may have changed places with that of line {other}; they must keep their order"
    return Fault("mismatch", message, line=line)


class _Computed(NamedTuple):
    """What one instruction computes in the rewritten function, and what its twin does in the original."""

    site: Site
    found: Term
    wanted: Term


class _Side:
    """The terms of one of the two functions."""

    def __init__(self) -> None:
        self.results: dict[Written, Term] = {}
        self.times: dict[Term, set[int]] = {}  # when each was computed, counted in the instructions that acted before


class _Run:
    def __init__(self, trace: Trace, reads: Mapping[tuple[int, int], list[Read]]) -> None:
        self.trace, self.reads, self.terms = trace, reads, Terms()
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

    def exchanged_on(self, path: list[int]) -> tuple[Site, Site] | None:
        """Two instructions that have changed places, if with such changes both functions do the same on this path."""
        blocks = []
        for visit, stretch in enumerate(path):
            blocks.append(block := list(self._run(stretch, visit)))
            wanted, counts = {c.wanted.outline: c.wanted for c in block}, Counter(c.wanted.outline for c in block)
            if counts != Counter(c.found.outline for c in block):
                return None
            self.observed += [(c.found, wanted[c.found.outline]) for c in block if counts[c.found.outline] == 1]
        if (partner := unifier(self.observed)) is None:
            return None
        for block in blocks:
            alike: dict[int, list[_Computed]] = {}
            for each in block:
                alike.setdefault(each.wanted.outline, []).append(each)
            for one in block:
                for other in alike[one.found.outline]:
                    if other is not one and partner.get(one.found, other.wanted) is other.wanted:
                        return one.site, other.site
        return None

    def _run(self, stretch: int, visit: int) -> Iterator[_Computed]:
        steps = self.trace.stretches.steps[stretch]
        self.trace.budget.spend(len(steps))
        for position, step in enumerate(steps):
            pairs = [self._read(read) for read in self.reads.get((stretch, position), ())]
            self.state.run(step)
            named = len(step.uses) if isinstance(step, Site) else 0
            self.observed += pairs[named:]
            if not (isinstance(step, Site) and named and pairs):
                continue
            found, wanted = (self._operation(step.instruction, operands) for operands in zip(*pairs[:named]))
            if _only_computes(step.instruction):
                found, wanted = (
                    self._result(step, found, self.rewritten, visit),
                    self._result(step, wanted, self.original, visit),
                )
                yield _Computed(step, found, wanted)
            else:
                self.observed.append((found, wanted))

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

    def _result(self, site: Site, operation: Term, side: _Side, visit: int) -> Term:
        """Nothing leaves its block. And a load may give another value once something has acted, such as a store."""
        instruction, times = site.instruction, side.times.setdefault(operation, set())
        if instruction.signature or any(each.opcode.reads_memory for each in instruction.operations()):
            times.add(len(self.observed))
        computed = self.terms.of(("in", visit, len(times)), [operation])
        for position, result in enumerate(site.results):
            if isinstance(written := self.state.in_variable(result.variable), Written):
                side.results[written] = self.terms.of(("result", position), [computed])
        return computed


def _only_computes(i: Instruction) -> bool:
    """The rows of machine code do not say what is pure, so there a result will do."""
    if i.signature:
        return bool(i.results) and not (i.opcode.calls or i.op in _SYSTEM_CALLS)
    return bool(i.results) and not any(
        e.opcode.calls or e.opcode.writes_memory or e.opcode.acts for e in i.operations()
    )
