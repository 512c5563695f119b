"""Prove a set spec monotone and distributive, or refute it on a real instruction.

For the proof, every word is an arbitrary set. Sets are bit vectors, which loses nothing: an element
matters only as the one that breaks the law or as the one that makes a tested set non-empty, so a
counterexample over any universe shrinks to one with a bit for each of those.

Arbitrary sets need not be any instruction's. So for a refutation the words are pinned to those of real
instructions, Z3 picks the facts, and the real transfer function has the last word.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import cache, reduce
from itertools import product
from typing import Any, TypeAlias

from dataflow.bits import members
from dataflow.engine.flow import Flow
from dataflow.engine.lattices import as_text
from dataflow.errors import ConvergenceError
from dataflow.ir.operations import HARMLESS
from dataflow.spec.compile.binder import Binder
from dataflow.spec.compile.bound_sets import BoundSets
from dataflow.spec.compile.set_compiler import OPERATORS
from dataflow.spec.language.set_terms import SetSpec
from dataflow.spec.language.terms import CONDITION, Term
from dataflow.spec.prove.findings import Counterexample, Finding, Prover, Replay
from dataflow.spec.prove.samples import Sample, samples

Transfer: TypeAlias = Callable[[Any], Any]
LAWS = ("monotone", "distributive")
ONE_RESULT = "for instructions with at most one result"


def check_sets(spec: SetSpec, prover: Prover) -> Iterator[Finding]:
    for law in LAWS:
        verdict, _ = prover.search(_Arbitrary(spec, prover, one_result=False).violation(law))
        if verdict == "refuted" and prover.search(_Arbitrary(spec, prover, True).violation(law))[0] == "proved":
            yield Finding(law, "gen and kill", "proved", detail=ONE_RESULT)
            continue
        found = _refute(spec, law, prover) if verdict != "proved" else None
        if verdict == "proved" or found:
            yield Finding(law, "gen and kill", "refuted" if found else "proved", found)
        elif verdict == "unknown" or prover.expired:
            yield Finding(law, "gen and kill", "unknown", detail="Z3 gave no answer in time")
        else:
            detail = "it fails for arbitrary sets, but on none of the real instructions that were tried"
            yield Finding(law, "gen and kill", "unknown", detail=detail)


class _Encoding:
    """The transfer function in Z3. Subclasses say what the terms that `is_leaf` accepts stand for."""

    def __init__(self, spec: SetSpec, prover: Prover, width: int) -> None:
        self.spec, self.z3, self.context, self.width = spec, prover.z3, prover.context, width
        self.facts = [self.z3.BitVec(name, width, self.context) for name in ("first", "second")]

    def is_leaf(self, term: Term) -> bool:
        raise NotImplementedError

    def leaf(self, term: Term) -> Any:
        raise NotImplementedError

    def transfer(self, incoming: Any) -> Any:
        z3 = self.z3
        functions = OPERATORS | {"if": z3.If, "and": z3.And, "or": z3.Or, "not": z3.Not}
        functions |= {"-": lambda a, b: a & ~b, "nonempty": lambda a: a != 0}

        @cache
        def encode(term: Term) -> Any:
            if term.op == "incoming":
                return incoming
            return self.leaf(term) if self.is_leaf(term) else functions[term.op](*map(encode, term.args))

        return encode(self.spec.gen) | (incoming & ~encode(self.spec.kill))

    def violation(self, law: str) -> list[Any]:
        everything = self.leaf(Term("everything", self.spec.facts))
        broken = _broken(self.spec, law, self.transfer, *self.facts)
        return [*broken, *(fact & ~everything == 0 for fact in self.facts)]


def _broken(spec: SetSpec, law: str, transfer: Transfer, first: Any, second: Any) -> list[Any]:
    """All of these hold if the two facts break the law. They may be ints or Z3's bit vectors."""
    if law == "monotone":
        return [first & ~second == 0, transfer(first) & ~transfer(second) != 0]
    meet = operator.or_ if spec.meet == "union" else operator.and_
    return [transfer(meet(first, second)) != meet(transfer(first), transfer(second))]


class _Arbitrary(_Encoding):
    """Any instruction of any program. The axioms say only what is true of them all."""

    def __init__(self, spec: SetSpec, prover: Prover, one_result: bool) -> None:
        self.at_most_one = ("copy", "block", "defs", "definition") if one_result else ("copy", "block")
        tests = {term for root in (spec.gen, spec.kill) for term in root.walk() if term.op == "nonempty"}
        # A test that reads `incoming` is made on up to three facts, and needs a witness for each.
        super().__init__(spec, prover, 1 + sum(3 if test.dynamic else 1 for test in tests))
        self.axioms: list[Any] = []
        self.known: dict[Any, Any] = {}
        self.opcodes: dict[str, int] = {}

    def violation(self, law: str) -> list[Any]:
        return super().violation(law) + self.axioms

    def is_leaf(self, term: Term) -> bool:
        return term.op not in OPERATORS

    def leaf(self, term: Term) -> Any:
        z3 = self.z3
        if term.op == "empty":
            return z3.BitVecVal(0, self.width, self.context)
        if term.op == "is":
            return z3.Or([self._is(term.args[0].op, word) for word in term.detail] or z3.BoolVal(False, self.context))
        if (key := _key(term)) in self.known:
            return self.known[key]
        name = f"word{len(self.known)}"
        if term.type == CONDITION:
            return self.known.setdefault(key, z3.Bool(name, self.context))
        bits = self.known[key] = z3.BitVec(name, self.width, self.context)
        if term.op != "everything":
            self.axioms.append(bits & ~self.leaf(Term("everything", term.type)) == 0)
        if term.op in self.at_most_one:
            self.axioms.append(bits & (bits - 1) == 0)
        return bits

    def _is(self, subject: str, word: str) -> Any:
        z3 = self.z3
        number = self.opcodes.setdefault(word, len(self.opcodes))
        # A statement has one opcode, but it may call several functions.
        test = z3.Int("op", self.context) == number if subject == "op" else z3.Bool(f"calls{number}", self.context)
        if word not in (HARMLESS if subject == "op" else ("",)):
            self.axioms.append(z3.Implies(test, self.leaf(Term("effectful", CONDITION))))
        return test


def _key(term: Term) -> Any:
    """Equal for two terms that are written alike."""
    return term.op, term.type, term.detail, tuple(map(_key, term.args))


class _Pinned(_Encoding):
    """One real instruction."""

    def __init__(self, spec: SetSpec, prover: Prover, values: dict[Term, Any], everything: int) -> None:
        super().__init__(spec, prover, max(1, *(int(v).bit_length() for v in (everything, *values.values()))))
        self.values, self.everything = values, everything

    def is_leaf(self, term: Term) -> bool:
        return not term.dynamic

    def leaf(self, term: Term) -> Any:
        value = self.values.get(term, self.everything)
        if term.type == CONDITION:
            return self.z3.BoolVal(bool(value), self.context)
        return self.z3.BitVecVal(value, self.width, self.context)


def _refute(spec: SetSpec, law: str, prover: Prover) -> Counterexample | None:
    terms = list(dict.fromkeys(term for root in (spec.gen, spec.kill) for term in root.walk()))
    fixed = [t for t in (spec.gen, spec.kill, *(a for t in terms if t.dynamic for a in t.args)) if not t.dynamic]
    callees = [word for term in terms if term.op == "is" and term.args[0].op == "callee" for word in term.detail]
    tried = set()
    for sample in samples(callees):
        if prover.expired:
            break
        try:
            sets = BoundSets(spec, Binder(Flow(sample.function)).compiler)
        except ConvergenceError:  # in a spec that this one needs
            continue
        values = {term: list(sets.compiler.column(term)(sample.block))[sample.position] for term in fixed}
        if (row := (sets.universe.everything, *values.values())) in tried:
            continue
        tried.add(row)
        encoding = _Pinned(spec, prover, values, sets.universe.everything)
        _, model = prover.search(encoding.violation(law))
        if model is not None:
            facts = [model.eval(fact, model_completion=True).as_long() for fact in encoding.facts]
            plainest = product([0, *(1 << bit for bit in sets.universe.order)], repeat=2)
            for pair in (*plainest, facts):
                if found := _replay(sets, sample, law, pair):
                    return found
    return None


def _replay(sets: BoundSets, sample: Sample, law: str, facts: Sequence[int]) -> Counterexample | None:
    spec, transfer = sets.spec, sets.transfers(sample.block)[sample.position]
    first, second = facts
    if not all(_broken(spec, law, transfer, first, second)):
        return None
    for bit in members(first | second):  # leave out what plays no part
        keep = ~(1 << bit)
        for smaller in (first & keep, second & keep), (first & keep, second), (first, second & keep):
            if smaller != (first, second) and all(_broken(spec, law, transfer, *smaller)):
                first, second = smaller
                break
    show, shown = sets.universe.show, [first, second]
    if law == "monotone":
        lost = as_text(show(transfer(first) & ~transfer(second)))
        explanation = f"More flows in the second time, yet {lost} no longer flows out."
    else:
        shown.append(reduce(sets.lattice.meet, shown))
        apart = as_text(show(sets.lattice.meet(transfer(first), transfer(second))))
        explanation = f"The third fact is the {spec.meet} of the first two, but that of their results is {apart}."
    return Counterexample(
        explanation,
        str(sets.flow.segments[sample.block][sample.position]),
        tuple(Replay(show(fact), show(transfer(fact))) for fact in shown),
        sample.text if spec.facts != "variables" or spec.needs else "",
    )
