"""The operators of rules and warnings. See `rule_terms`."""

import ast
from collections.abc import Sequence

from dataflow.ir import OPCODES
from dataflow.spec.language import types
from dataflow.spec.language.hints import unknown
from dataflow.spec.language.rule_calls import Calls
from dataflow.spec.language.rule_terms import constant, described
from dataflow.spec.language.source import Formula
from dataflow.spec.language.terms import ARITHMETIC, ORDERINGS, Term
from dataflow.spec.language.types import INTEGERS, TRUTH, Lifted, MapOf, Pair, Product, SetOf, Type, Values, within

_SIGNS = {**ARITHMETIC, ast.BitOr: "|", ast.BitAnd: "&", ast.BitXor: "^", ast.LShift: "<<", ast.RShift: ">>"}


class Checker(Calls):
    def formula(self, formula: Formula, wanted: Type | None) -> Term:
        self.formulas = [formula]
        return self.check(formula.tree, wanted) if wanted else self.infer(formula.tree)

    def rule(self, formula: Formula) -> Term:
        """What a rule gives: the new state, some parts of it, or `unreachable`."""
        self.formulas = [formula]
        return self._result(formula.tree)

    def _result(self, node: ast.expr) -> Term:
        state = self.vocabulary.state
        match node:
            case ast.Name("unreachable"):
                return Term("unreachable", state)
            case ast.IfExp(test, body, orelse):
                return Term("if", state, (self.check(test, TRUTH), self._result(body), self._result(orelse)))
            case ast.Dict(keys, values) if isinstance(state, Product) and (state.names or not keys):
                given = {self._part(key or node, state): value for key, value in zip(keys, values)}
                whole = self.word(node, "s", state) if self.has_step else Term("top", state)
                parts = [
                    self.check(given[n], part) if n in given else Term("part", part, (whole,), n)
                    for n, part in enumerate(state.parts)
                ]
                return Term("tuple", state, tuple(parts))
        return self.check(node, state)

    def _part(self, node: ast.expr, product: Product, name: str = "") -> int:
        name = name or ast.unparse(node).strip("'")
        if name not in product.names:
            self.fail(node, unknown("part", name, product.names) if product.names else "its parts are [0], [1]...")
        return product.names.index(name)

    def translate(self, node: ast.expr, wanted: Type | None) -> Term:
        shape = wanted.inner if isinstance(wanted, Lifted) else wanted
        match node:
            case ast.Name(name):
                return self.word(node, name, wanted)
            case ast.Constant(bool(truth)):
                return constant(truth, TRUTH)
            case ast.Constant(int(number)) if abs(number) < 2**64:
                return constant(number, INTEGERS)
            case ast.Constant(str(text)):
                return self.element(text, wanted) or constant(text, shape if shape in _NAMED else types.TEXT)
            case ast.Dict(keys=[]):
                return constant({}, shape) if isinstance(shape, MapOf) else constant(frozenset(), SetOf(types.NOTHING))
            case ast.Dict(keys, values) if None not in keys:
                return self.map_of(list(filter(None, keys)), values, shape)
            case ast.Set(items) | ast.List(items):
                return self.set_of(items, shape)
            case ast.Tuple(items):
                return self._tuple(node, items, shape.element if isinstance(shape, types.Flat) else shape)
            case ast.SetComp() | ast.DictComp():
                return self.comprehension(node, shape)
            case ast.Subscript(value, index):
                return self._subscript(node, self.unlifted(value), index)
            case ast.Attribute(ast.Name(spec), side) if spec in self.vocabulary.needs and spec not in self.bound:
                return self._needed(node, spec, side)
            case ast.Attribute(ast.Name(spec), "before" | "after") if spec not in ("s", *self.bound):
                self.fail(node, f"{spec!r} is not listed in `needs`")
            case ast.Attribute(value, name):
                whole = self.unlifted(value)
                if not isinstance(whole.type, Product):
                    self.fail(node, f"only a product has named parts, and this is {described(whole.type)}")
                position = self._part(node, whole.type, name)
                return Term("part", whole.type.parts[position], (whole,), position)
            case ast.UnaryOp(ast.Not(), operand):
                return Term("not", TRUTH, (self.check(operand, TRUTH),))
            case ast.UnaryOp(ast.USub() | ast.Invert() as op, operand):
                start = constant(0 if isinstance(op, ast.USub) else -1, INTEGERS)
                return Term("-", INTEGERS, (start, self.check(operand, INTEGERS)))
            case ast.BinOp(left, op, right) if type(op) in _SIGNS:
                return self._binary(node, _SIGNS[type(op)], left, right, shape)
            case ast.BoolOp(op, values):
                tests = tuple(self.check(value, TRUTH) for value in values)
                return Term("and" if isinstance(op, ast.And) else "or", TRUTH, tests)
            case ast.IfExp(test, body, orelse):
                yes, no = self.alike(body, orelse, wanted)
                return Term("if", yes.type, (self.check(test, TRUTH), yes, no))
            case ast.Compare(left, ops, rights):
                tests = tuple(map(self._comparison, [left, *rights], ops, rights))
                return tests[0] if len(tests) == 1 else Term("and", TRUTH, tests)
            case ast.Call(ast.Name(name), args, []):
                return self.call(node, name, args, shape)
        self.fail(node, f"`{ast.unparse(node)[:60]}` is not part of the language")

    def _tuple(self, node: ast.expr, items: Sequence[ast.expr], wanted: Type | None) -> Term:
        if isinstance(wanted, (Pair, Product)):
            if len(items) != len(wanted.parts):
                self.fail(node, f"expected {described(wanted)}, which has {len(wanted.parts)} parts")
            if isinstance(wanted, Product):
                return Term("tuple", wanted, tuple(map(self.check, items, wanted.parts)))
        hints = wanted.parts if isinstance(wanted, Pair) else [None] * len(items)
        parts = tuple(map(self.infer, items, hints))
        kinds = tuple(part.type for part in parts)
        return Term("tuple", Product(kinds) if any(map(types.is_lattice, kinds)) else Pair(kinds), parts)

    def _subscript(self, node: ast.expr, whole: Term, index: ast.expr) -> Term:
        match whole.type, index:
            case MapOf(key, value), _:
                return Term("get", value, (whole, self._related(index, key)))
            case ((Pair(parts) | Product(parts)), ast.Constant(int(position))) if position < len(parts):
                return Term("part", parts[position], (whole,), position)
            case SetOf(), _:
                self.fail(node, f"a set has no keys; did you mean `{ast.unparse(index)} in ...`?")
        self.fail(node, f"{described(whole.type)} has no part [{ast.unparse(index)}]")

    def _related(self, node: ast.expr, element: Type) -> Term:
        """Something to look for among elements of a type: a place may be looked for among variables."""
        term = self.infer(node, element)
        return term if types.common(term.type, element) else self.convert(term, element, node)

    def _needed(self, node: ast.expr, name: str, side: str) -> Term:
        if side not in ("before", "after"):
            self.fail(node, unknown(f"part of {name}", side, ("before", "after")))
        if not self.has_step:
            self.fail(node, "a needed spec's facts vary by statement, so boundary cannot read them")
        spec, type = self.vocabulary.needs[name]
        return Term(side, type, detail=spec)

    def _binary(self, node: ast.expr, sign: str, left: ast.expr, right: ast.expr, wanted: Type | None) -> Term:
        a, b = self.sides(left, right, wanted if isinstance(wanted, (SetOf, MapOf)) else None)
        if within(a.type, INTEGERS) and within(b.type, INTEGERS):
            return Term(sign, INTEGERS, (a, b))
        if isinstance(a.type, SetOf) and sign in "|&-":
            both = types.common(a.type, b.type) or self.convert(b, a.type, right).type
            narrower = b.type if sign == "&" and within(b.type, a.type) and not within(a.type, b.type) else a.type
            name = {"|": "union", "&": "intersection", "-": "difference"}[sign]
            return Term(name, both if sign == "|" else narrower, (a, b))
        if isinstance(a.type, MapOf) and sign == "|":
            a, b = self.unified(a, b, right)
            return Term("override", a.type, (a, b))
        advice = "; fold(a, b) applies the statement's own operator, and meet(a, b) merges two values"
        self.fail(node, f"there is no `{sign}` for {described(a.type)} and {described(b.type)}{advice}")

    def _comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Term:
        if type(op) in ORDERINGS:
            a, b = self.sides(left, right, None)
            if not isinstance(a.type, SetOf):
                a, b = self.convert(a, INTEGERS, left), self.convert(b, INTEGERS, right)
            return Term(ORDERINGS[type(op)], TRUTH, self.unified(a, b, right))
        if isinstance(op, (ast.Is, ast.IsNot)):
            self.fail(right, "compare with `==` or `!=`")
        test = self._equal(left, right) if isinstance(op, (ast.Eq, ast.NotEq)) else self._membership(left, right)
        return test if isinstance(op, (ast.Eq, ast.In)) else Term("not", TRUTH, (test,))

    def _equal(self, left: ast.expr, right: ast.expr) -> Term:
        a, b = self.alike(left, right, None)
        if a.detail == "op" and a.op == "step" and b.op == "constant" and b.detail not in (*OPCODES, "undef"):
            self.fail(right, unknown("opcode", b.detail, sorted(OPCODES)))
        return Term("==", TRUTH, (a, b))

    def _membership(self, left: ast.expr, right: ast.expr) -> Term:
        if isinstance(right, (ast.Tuple, ast.List)) and right.elts:
            return Term("or", TRUTH, tuple(self._equal(left, option) for option in right.elts))
        whole = self.unlifted(right)
        match whole.type:
            case SetOf(element) | MapOf(element):
                return Term("in", TRUTH, (self._related(left, element), whole))
            case Values(spec=spec) if spec:
                return Term("contains", TRUTH, (whole, self.check(left, INTEGERS)))
        self.fail(right, f"expected a set, a map or a list in brackets, found {described(whole.type)}")


_NAMED: tuple[types.Sort, ...] = (types.FIELDS, types.STATEMENTS, types.BLOCKS)  # a string may stand for one of these
