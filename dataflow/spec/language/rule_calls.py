"""The functions, collections and comprehensions of rules and warnings. See `rule_terms`."""

import ast
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from dataflow.spec.language import types
from dataflow.spec.language.domains import Intervals
from dataflow.spec.language.hints import unknown
from dataflow.spec.language.rule_terms import Words, described
from dataflow.spec.language.terms import Term
from dataflow.spec.language.types import INTEGERS, TRUTH, Flat, Lifted, MapOf, Pair, Product, SetOf, Type, Values
from dataflow.spec.language.vocabulary import LOOKUPS

_FUNCTIONS = {
    "meet": "meet(a, b), or meet(s[p] for p in ...)", "join": "join(a, b), or join(s[p] for p in ...)",
    "some": "some(C for p in ...)", "all": "all(C for p in ...)", "len": "len(SET)", "closure": "closure(MAP, SET)",
    "fold": "fold(a) or fold(a, b)", "abstract": "abstract(n)", "lo": "lo(a)", "hi": "hi(a)", "span": "span(l, h)",
    "min": "min(m, n)", "max": "max(m, n)", **{name: f"{name}(defs)" for name in LOOKUPS},
}  # fmt: skip


class Calls(Words):
    def unlifted(self, node: ast.expr) -> Term:
        term = self.infer(node)
        return Term("unlift", term.type.inner, (term,)) if isinstance(term.type, Lifted) else term

    def sides(self, left: ast.expr, right: ast.expr, wanted: Type | None) -> tuple[Term, Term]:
        """Two operands. The one that can tell its own type goes first, and is a hint to the other."""
        if wanted is None and self._needs_hint(left) and not self._needs_hint(right):
            second = self.infer(right)
            return self.infer(left, second.type), second
        first = self.infer(left, wanted)
        return first, self.infer(right, wanted or first.type)

    def _needs_hint(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Name):
            return node.id in ("any", "unset", "everything", *self.vocabulary.elements) and node.id not in self.bound
        return isinstance(node, (ast.Dict, ast.Set, ast.Tuple, ast.Constant))

    def unified(self, a: Term, b: Term, node: ast.expr) -> tuple[Term, Term]:
        both = types.common(a.type, b.type) or (b.type if self.converted(a, b.type) else a.type)
        return self.convert(a, both, node), self.convert(b, both, node)

    def alike(self, left: ast.expr, right: ast.expr, wanted: Type | None) -> tuple[Term, Term]:
        a, b = self.sides(left, right, wanted)
        first, second = (self.converted(a, wanted), self.converted(b, wanted)) if wanted else (None, None)
        return (first, second) if first and second else self.unified(a, b, right)

    def _element(self, node: ast.expr, hint: Type | None) -> Term:
        term = self.infer(node, hint)
        if types.is_lattice(term.type):
            self.fail(node, f"expected one element, found {described(term.type)}; a comprehension can go through it")
        return (hint and self.converted(term, hint)) or term

    def set_of(self, items: Sequence[ast.expr], wanted: Type | None) -> Term:
        members = [self._element(item, wanted.element if isinstance(wanted, SetOf) else None) for item in items]
        element = types.NOTHING if not members else members[0].type
        for member, item in zip(members, items):
            element = types.common(element, member.type) or self.convert(member, element, item).type
        return Term("set", SetOf(element), tuple(members))

    def map_of(self, keys: Sequence[ast.expr], values: Sequence[ast.expr], wanted: Type | None) -> Term:
        if not isinstance(wanted, MapOf):
            if wanted:
                self.fail(keys[0], f"expected {described(wanted)}, found a map")
            wanted = MapOf(self._element(keys[0], None).type, self.infer(values[0]).type)
            if not types.is_lattice(wanted.value):
                self.fail(values[0], f"the values of a map are a lattice's, and this is {described(wanted.value)}")
        pairs = [(self.check(key, wanted.key), self.check(value, wanted.value)) for key, value in zip(keys, values)]
        return Term("map", wanted, tuple(term for pair in pairs for term in pair))

    def comprehension(self, node: ast.SetComp | ast.DictComp, wanted: Type | None) -> Term:
        with self.clauses(node.generators) as clauses:
            if isinstance(node, ast.SetComp):
                body = self.set_of([node.elt], wanted)
            else:
                body = self.map_of([node.key], [node.value], wanted)
            return Term("gather", body.type, (body, *clauses))

    @contextmanager
    def clauses(self, generators: Sequence[ast.comprehension]) -> Iterator[list[Term]]:
        """Each `for` and `if`, with the names that they bind in force."""
        outer, found = dict(self.bound), []
        for generator in generators:
            whole = self.unlifted(generator.iter)
            match whole.type:
                case SetOf(element) | MapOf(element) | Flat(element):
                    found.append(Term("for", element, (whole,), self._bind(generator.target, element)))
                case _:
                    self.fail(generator.iter, f"`for` goes through a set or a map, not {described(whole.type)}")
            found += [self.check(test, TRUTH) for test in generator.ifs]
        yield found
        self.bound = outer

    def _bind(self, target: ast.expr, element: Type) -> int:
        slot = self.new_slot()
        whole = Term("slot", element, detail=slot)
        match target, element:
            case ast.Name(name), _:
                self.bound[name] = whole
            case ast.Tuple([ast.Name(first), ast.Name(second)]), Pair((_, _) as parts):
                self.bound |= {name: Term("part", parts[n], (whole,), n) for n, name in enumerate((first, second))}
            case _:
                self.fail(target, f"expected a name for {described(element)}")
        return slot

    def call(self, node: ast.expr, name: str, args: list[ast.expr], wanted: Type | None) -> Term:
        match name, args:
            case (("meet" | "join"), [ast.GeneratorExp(item, generators)]):
                with self.clauses(generators) as clauses:
                    body = self._lattice_value(item, wanted)
                    return Term("meet_all", body.type, (body, *clauses))
            case (("meet" | "join"), [left, right]):
                first = self._lattice_value(left, wanted)
                return Term("meet", first.type, (first, self.check(right, first.type)))
            case (("some" | "any" | "all"), [ast.GeneratorExp(item, generators)]):
                with self.clauses(generators) as clauses:
                    return Term("every" if name == "all" else "some", TRUTH, (self.check(item, TRUTH), *clauses))
            case "len", [whole] if isinstance((term := self.unlifted(whole)).type, (SetOf, MapOf)):
                return Term("len", INTEGERS, (term,))
            case "closure", [edges, start] if isinstance((term := self.unlifted(edges)).type, MapOf):
                if isinstance(term.type.value, SetOf) and not term.type.value.must:
                    return Term("closure", term.type.value, (term, self.check(start, term.type.value)))
            case "fold", [_] | [_, _] if self.has_step:
                first = self._lattice_value(args[0], wanted)
                if not _folds(first.type):
                    self.fail(node, f"{first.type} has no arithmetic; that of a value spec or flat(integers) has")
                return Term("fold", first.type, (first, *(self.check(arg, first.type) for arg in args[1:])))
            case "abstract", [number] if wanted:
                return self.convert(self.check(number, INTEGERS), wanted, number)
            case (("lo" | "hi"), [value]) if _is_range((term := self.unlifted(value)).type):
                return Term(name, INTEGERS, (term,))
            case "span", [_, _] if wanted and _is_range(wanted):
                return Term(name, wanted, tuple(self.check(arg, INTEGERS) for arg in args))
            case (("min" | "max"), [_, _, *_]):
                return Term(name, INTEGERS, tuple(self.check(arg, INTEGERS) for arg in args))
            case _, [variables] if name in LOOKUPS:
                return Term("lookup", SetOf(LOOKUPS[name]), (self.check(variables, SetOf(types.VARIABLES)),))
        if name in _FUNCTIONS:
            self.fail(node, f"{name} does not fit here; it is written {_FUNCTIONS[name]}")
        self.fail(node, unknown("function", name, _FUNCTIONS))

    def _lattice_value(self, node: ast.expr, wanted: Type | None) -> Term:
        """Its own type says how it meets, unless it is written out and so has no lattice of its own."""
        term = self.infer(node, wanted if wanted and types.is_lattice(wanted) else None)
        if wanted and types.is_lattice(wanted) and term.op not in ("get", "part", "slot", "before", "after"):
            term = self.converted(term, wanted) or term
        if not types.is_lattice(term.type):
            self.fail(node, f"expected a lattice's value, found {described(term.type)}")
        return term


def _is_range(type: Type) -> bool:
    return isinstance(type, Values) and isinstance(type.domain, Intervals)


def _folds(type: Type) -> bool:
    if isinstance(type, Product):
        return all(map(_folds, type.parts))
    return type == Flat(INTEGERS) or (isinstance(type, Values) and type.spec is not None)
