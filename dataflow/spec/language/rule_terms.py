"""The formulas of rules and warnings as typed terms.

Types flow both ways. `wanted` tells `{}`, `any`, a tuple or a number what it is to be, and a term of another type is
converted where that loses nothing: a variable to a place, or an integer to the element that contains it.

A formula's values lie in numbered slots: `s`, the operation, a budget of work, what is kept from earlier evaluations,
the pattern's names, and then those of lets and comprehensions. `compile.rule_compiler` lists the values of `op`.
"""

import ast
from collections.abc import Mapping
from typing import Any, NoReturn

from dataflow import limits
from dataflow.engine.lattices import ANY
from dataflow.spec.language import types
from dataflow.spec.language.hints import unknown
from dataflow.spec.language.source import Formula
from dataflow.spec.language.terms import LIMITS, Term
from dataflow.spec.language.types import Flat, Lifted, MapOf, Pair, Product, SetOf, Sort, Type, Values, within
from dataflow.spec.language.vocabulary import FUNCTION_WORDS, PLACE_WORDS, STEP_WORDS, Vocabulary

STATE, OPERATION, WORK, KEPT, FIRST_NAME = range(5)  # slots


def constant(value: Any, type: Type) -> Term:
    return Term("constant", type, detail=value)


class Words:
    """Names, conversions and errors. `rule_checker.Checker` adds the operators."""

    def __init__(self, vocabulary: Vocabulary, names: Mapping[str, Type], has_step: bool = True) -> None:
        self.vocabulary, self.has_step = vocabulary, has_step
        self.bound = {name: Term("slot", type, detail=n) for n, (name, type) in enumerate(names.items(), FIRST_NAME)}
        self.pattern_names = dict(self.bound)
        self.slots = FIRST_NAME + len(names)
        self.formulas: list[Formula] = []  # the one being checked, after those that led to it through lets
        self._lets: dict[tuple[str, Type | None], Term] = {}

    def fail(self, node: ast.expr, message: str) -> NoReturn:
        self.formulas[-1].fail(node, message)

    def translate(self, node: ast.expr, wanted: Type | None) -> Term:
        raise NotImplementedError

    def infer(self, node: ast.expr, wanted: Type | None = None) -> Term:
        term = self.translate(node, wanted)
        if term.size > limits.FORMULA_TERMS or term.depth > 2 * limits.FORMULA_DEPTH:
            self.fail(node, "with its lets written out, the formula is too large")
        return term

    def check(self, node: ast.expr, wanted: Type) -> Term:
        return self.convert(self.infer(node, wanted), wanted, node)

    def new_slot(self) -> int:
        self.slots += 1
        return self.slots - 1

    def convert(self, term: Term, wanted: Type, node: ast.expr) -> Term:
        if converted := self.converted(term, wanted):
            return converted
        mend = ""
        if isinstance(wanted, SetOf) and within(term.type, wanted.element):
            mend = f"; did you mean {{{ast.unparse(node)}}}?"
        elif isinstance(wanted, MapOf) and self.converted(term, wanted.value):
            mend = f"; say which key gets it, as in {{x: {ast.unparse(node)}}}"
        elif within(wanted, term.type):
            mend = "; `& variables` keeps only the variables of a set"
        self.fail(node, f"expected {described(wanted)}, found {described(term.type)}{mend}")

    def converted(self, term: Term, wanted: Type) -> Term | None:
        found = term.type
        if within(found, wanted):
            return term if found == wanted else Term("same", wanted, (term,))
        if isinstance(found, Lifted):
            return self.converted(Term("unlift", found.inner, (term,)), wanted)
        match wanted:
            case Sort() if wanted == types.TRUTH and isinstance(found, (SetOf, MapOf)):
                return Term("nonempty", types.TRUTH, (term,))
            case Sort() if (found, wanted) == (types.INTEGERS, types.BITS):
                return Term("%", wanted, (term, constant(64, types.INTEGERS)))
            case Flat(element) | Lifted(element) if inner := self.converted(term, element):
                return Term("wrap" if element == types.INTEGERS else "same", wanted, (inner,))
            case Values(spec=spec) if spec and within(found, types.INTEGERS):
                return Term("abstract", wanted, (term,))
            case Product(parts) if parts and within(found, types.INTEGERS):
                each = [self.converted(term, part) for part in parts]
                return Term("tuple", wanted, tuple(filter(None, each))) if all(each) else None
        return None

    def word(self, node: ast.expr, name: str, wanted: Type | None) -> Term:
        vocabulary = self.vocabulary
        if name in self.bound:
            return self.bound[name]
        if name in vocabulary.lets:
            return self._let(node, name, wanted)
        if element := self.element(name, wanted):
            return element
        if name in ("s", *STEP_WORDS) and not self.has_step:
            self.fail(node, f"`{name}` varies by statement; boundary sees only the words of the whole function")
        if name == "s":
            return Term("slot", vocabulary.state, detail=STATE)
        if name in ("any", "unset", "everything"):
            return self._extreme(node, name, wanted)
        if name in STEP_WORDS:
            return Term("step", STEP_WORDS[name], detail=name)
        if name in FUNCTION_WORDS:
            return Term("function", FUNCTION_WORDS[name], detail=name)
        if name in PLACE_WORDS or name in LIMITS:
            return constant(name, types.PLACES) if name in PLACE_WORDS else constant(LIMITS[name], types.INTEGERS)
        if name in vocabulary.elements:
            return self._only_element(node, name)
        if name in vocabulary.sorts:
            return Term("all", SetOf(vocabulary.sorts[name]))
        if name in vocabulary.needs:
            self.fail(node, f"write {name}.before or {name}.after")
        if name == "unreachable":
            self.fail(node, "`unreachable` can only be the whole result of a rule, or a side of its `if`")
        self.fail(node, unknown("word", name, [*self.bound, *vocabulary.words]))

    def element(self, name: str, wanted: Type | None) -> Term | None:
        """The declared name or lattice element, if the wanted type has one so called."""
        while isinstance(wanted, (Flat, Lifted)):
            wanted = wanted.element if isinstance(wanted, Flat) else wanted.inner
        return constant(name, wanted) if wanted and wanted in self.vocabulary.elements.get(name, ()) else None

    def _only_element(self, node: ast.expr, name: str) -> Term:
        first, *others = self.vocabulary.elements[name]
        if others:
            self.fail(node, f"{name} could be of {first} or of {others[0]}; compare it with a value of one")
        return constant(name, first)

    def _extreme(self, node: ast.expr, name: str, wanted: Type | None) -> Term:
        """`unset` is the top of any lattice. `any` is the bottom of values, and `everything` the full set."""
        match name, wanted:
            case "unset", _ if wanted and types.is_lattice(wanted) and not isinstance(wanted, MapOf):
                return Term("top", wanted)
            case "any", Flat() | Values():
                return constant(ANY, wanted)
            case "any", Product(parts):
                return Term("tuple", wanted, tuple(self._extreme(node, name, part) for part in parts))
            case "any", SetOf(must=True):
                return constant(frozenset(), wanted)
            case (("any" | "everything"), SetOf(element)) if element != types.NOTHING:
                return Term("all", wanted)
            case _, Lifted(inner):
                return self._extreme(node, name, inner)
        self.fail(node, f"expected {described(wanted)}, found `{name}`" if wanted else f"of what is this `{name}`?")

    def _let(self, node: ast.expr, name: str, wanted: Type | None) -> Term:
        """A let is checked where it is used, so that it sees the names of that pattern."""
        formula = self.vocabulary.lets[name]
        if formula in self.formulas:
            self.fail(node, f"{name} is defined by itself")
        if len(self.formulas) > limits.STATE_DEPTH:
            self.fail(node, f"lets are nested too deeply: the limit is {limits.STATE_DEPTH}")
        if (name, wanted) not in self._lets:
            inner, self.bound = self.bound, dict(self.pattern_names)
            self.formulas.append(formula)
            term = self.infer(formula.tree, wanted)
            self.formulas.pop()
            self.bound = inner
            twin = next((t for (n, _), t in self._lets.items() if n == name and t.type == term.type), None)
            self._lets[name, wanted] = twin or Term("let", term.type, (term,), self.new_slot())
        return self._lets[name, wanted]


def described(type: Type) -> str:
    if type in (types.TRUTH, types.TEXT):
        return str(type)
    if type == SetOf(types.NOTHING):
        return "the empty set"
    return f"one of the {type}" if isinstance(type, Sort) else f"a {type}" if isinstance(type, Pair) else str(type)
