"""The formulas of a value spec as typed terms.

A term's `op` is one of:

- `word`, `number` or `element`, with the name, the integer or the lattice element in `detail`;
- `+`, `-`, `*`, `//`, `%`, `min`, `max` and the six comparisons, on integers that never overflow;
- `same`, which compares two values;
- `and`, `or`, `not`, and `if` (test, then, else);
- `abstract`, `span`, `lo`, `hi`, `fold`.
"""

import ast
from collections.abc import Collection, Mapping

from attrs import field, frozen

from dataflow import limits
from dataflow.engine.lattices import ANY, UNSET
from dataflow.spec.language.hints import unknown
from dataflow.spec.language.source import Formula
from dataflow.spec.language.terms import ARITHMETIC, CONDITION, LIMITS, ORDERINGS, Term
from dataflow.text import count

VALUE, INTEGER = "a lattice value", "an integer"
EXTREMES = {"any": ANY, "unset": UNSET}
_FUNCTIONS = {
    "abstract": ((INTEGER,), VALUE),
    "span": ((INTEGER, INTEGER), VALUE),
    "lo": ((VALUE,), INTEGER),
    "hi": ((VALUE,), INTEGER),
}
_CALLABLE = (*_FUNCTIONS, "fold", "min", "max")
RESERVED = {*EXTREMES, *LIMITS, *_CALLABLE, "a", "b", "n", "literal", "old", "new"}


@frozen
class Checker:
    formula: Formula
    words: Mapping[str, str]  # with their types
    elements: Collection[str] | None  # None for constants and intervals
    fold_arity: int = 0  # where `fold` has an operation to evaluate
    _terms: dict[ast.expr, Term] = field(factory=dict)  # `x in (y, z)` asks for x twice

    def term(self, node: ast.expr, wanted: str | None = None) -> Term:
        term = self._terms[node] = self._terms.get(node) or self._translate(node)
        if term.size > limits.FORMULA_TERMS:
            self.formula.fail(node, "with its comparisons written out, the formula is too large")
        return self._as(wanted or term.type, term, node)

    def _as(self, wanted: str, term: Term, node: ast.expr) -> Term:
        if term.type == wanted:
            return term
        if (term.type, wanted) == (INTEGER, VALUE) and self.elements is None:
            return Term("abstract", VALUE, (term,))
        mend = ""
        if (term.type, wanted) == (INTEGER, VALUE):
            mend = f"; did you mean abstract({ast.unparse(node)})?"
        elif (term.type, wanted) == (VALUE, INTEGER) and self.elements is None:
            mend = f"; did you mean lo({ast.unparse(node)}) or hi({ast.unparse(node)})?"
        self.formula.fail(node, f"expected {wanted}, found {term.type}{mend}")

    def _alike(self, first: ast.expr, second: ast.expr) -> tuple[Term, Term]:
        a, b = self.term(first), self.term(second)
        kind = VALUE if VALUE in (a.type, b.type) else a.type
        return self._as(kind, a, first), self._as(kind, b, second)

    def _translate(self, node: ast.expr) -> Term:
        match node:
            case ast.Name(name):
                return self._word(node, name)
            case ast.Constant(int(number)) if not isinstance(number, bool):
                return Term("number", INTEGER, detail=number)
            case ast.Constant(str(name)) if name in (*EXTREMES, *(self.elements or ())):
                self.formula.fail(node, f"write {name} without quotes")
            case ast.UnaryOp(ast.USub(), operand):
                return Term("-", INTEGER, (Term("number", INTEGER, detail=0), self.term(operand, INTEGER)))
            case ast.UnaryOp(ast.Not(), operand):
                return Term("not", CONDITION, (self.term(operand, CONDITION),))
            case ast.BinOp(left, op, right) if type(op) in ARITHMETIC:
                sign, a, b = ARITHMETIC[type(op)], self.term(left, INTEGER), self.term(right, INTEGER)
                if sign in ("//", "%") and (b.op != "number" or b.detail <= 0):
                    self.formula.fail(right, f"the right side of {sign} must be a positive number")
                return Term(sign, INTEGER, (a, b))
            case ast.BoolOp(op, values):
                tests = tuple(self.term(value, CONDITION) for value in values)
                return Term("and" if isinstance(op, ast.And) else "or", CONDITION, tests)
            case ast.IfExp(test, body, orelse):
                yes, no = self._alike(body, orelse)
                return Term("if", yes.type, (self.term(test, CONDITION), yes, no))
            case ast.Compare(left, ops, rights):
                return Term("and", CONDITION, tuple(map(self._comparison, [left, *rights], ops, rights)))
            case ast.Call(ast.Name(name), args, []):
                return self._call(node, name, args)
        self.formula.fail(node, f"`{ast.unparse(node)[:60]}` is not part of the language")

    def _word(self, node: ast.expr, name: str) -> Term:
        if name in self.words:
            return Term("word", self.words[name], detail=name)
        if name in LIMITS:
            return Term("number", INTEGER, detail=LIMITS[name])
        known = [*self.words, *(self.elements or ()), *EXTREMES]
        if name not in known:
            self.formula.fail(node, unknown("word", name, [*known, *LIMITS]))
        return Term("element", VALUE, detail=EXTREMES.get(name, name))

    def _comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Term:
        if type(op) in ORDERINGS:
            sides = self.term(left, INTEGER), self.term(right, INTEGER)
            return Term(ORDERINGS[type(op)], CONDITION, sides)
        if isinstance(op, (ast.Eq, ast.NotEq)):
            options = [right]
        elif isinstance(op, (ast.In, ast.NotIn)) and isinstance(right, (ast.Tuple, ast.List, ast.Set)):
            options = right.elts
        else:
            self.formula.fail(right, "compare with `==`, `!=` or `in (x, y)`")
        pairs = [self._alike(left, option) for option in options]
        if not pairs:
            self.formula.fail(right, "the list is empty")
        tests = tuple(Term("same" if a.type == VALUE else "==", CONDITION, (a, b)) for a, b in pairs)
        among = Term("or", CONDITION, tests)
        return among if isinstance(op, (ast.Eq, ast.In)) else Term("not", CONDITION, (among,))

    def _call(self, node: ast.expr, name: str, args: list[ast.expr]) -> Term:
        if name not in _CALLABLE:
            self.formula.fail(node, unknown("function", name, _CALLABLE))
        if name in ("span", "lo", "hi", "fold") and self.elements is not None:
            self.formula.fail(node, f"{name} is for constants and intervals, not for a finite lattice")
        if name == "abstract" and "n" in self.words:
            self.formula.fail(node, "the meaning of an element cannot use abstract")
        if name == "fold" and not self.fold_arity:
            self.formula.fail(node, "fold belongs in the rule of an operation")
        wanted, result = _FUNCTIONS.get(name) or (
            ((VALUE,) * self.fold_arity, VALUE) if name == "fold" else ((INTEGER,) * max(2, len(args)), INTEGER)
        )
        if len(args) != len(wanted):
            self.formula.fail(node, f"{name} takes {count(len(wanted), 'argument')} here")
        return Term(name, result, tuple(map(self.term, args, wanted)))
