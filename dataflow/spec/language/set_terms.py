"""Set specs as typed terms.

A term's `op` is a word or a function of the vocabulary, or one of:

- `empty`, `everything`, `incoming`;
- `|`, `&`, `-`, and `if` (test, then, else) on sets;
- `and`, `or`, `not` and `nonempty`, which give conditions;
- `is`: whether its one argument, `op` or `callee`, is among the strings in `detail`;
- `before`, `after`: the result of the spec in `detail`.

A `[let]` is replaced by its term.
"""

import ast
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from attrs import frozen

from dataflow import limits
from dataflow.engine.equations import Direction
from dataflow.ir.operations import OPCODES
from dataflow.spec.language.hints import unknown
from dataflow.spec.language.source import SHARED_KEYS, Formula, Source
from dataflow.spec.language.terms import CONDITION, Term
from dataflow.text import hint

UNIVERSES = ("variables", "definitions", "expressions", "copies", "blocks")
EMPTY, TEXT = "the empty set", "text"
WORDS = {
    "uses": "variables", "operands": "variables", "defs": "variables", "params": "variables",
    "definition": "definitions", "param_definitions": "definitions", "computed": "expressions", "copy": "copies",
    "block": "blocks", "op": TEXT, "callee": TEXT, "effectful": CONDITION,
}  # fmt: skip
LOOKUPS = {"definitions_of": "definitions", "expressions_using": "expressions", "copies_involving": "copies"}
FUNCTION_LEVEL = ("params", "param_definitions", "everything", "empty")
_FUNCTIONS = (*LOOKUPS, "all_successors")
RESERVED = {*WORDS, *_FUNCTIONS, "everything", "incoming", "before", "after"} - {"operands"}  # a let may hide it
_SET_OPERATORS = {ast.BitOr: "|", ast.BitAnd: "&", ast.Sub: "-"}


@frozen(eq=False)
class SetSpec:
    """outgoing = gen | (incoming - kill)"""

    source: Source
    description: str
    direction: Direction
    facts: str
    meet: str
    gen: Term
    kill: Term
    boundary: Term
    lets: Mapping[str, Term]
    needs: Mapping[str, Any]  # specs of any kind
    warnings: tuple[Any, ...] = ()

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def separable(self) -> bool:
        return not (self.gen.dynamic or self.kill.dynamic)

    @cached_property
    def follows_calls(self) -> bool:
        """Whether it traces values through named functions, so that each nested call must be a step of its own."""
        terms = (term for root in (self.gen, self.kill) for term in root.walk())
        own = not self.separable and any(term.op == "callee" for term in terms)
        return own or any(isinstance(needed, SetSpec) and needed.follows_calls for needed in self.needs.values())

    @property
    def trusts_uses(self) -> str | None:
        """The key, if any, through which more `uses` gives a stronger claim."""
        optimistic = self.meet == "intersection"
        keys = [("gen", self.gen, optimistic), ("kill", self.kill, not optimistic)]
        return next((key for key, term, growing in keys if _moves_with_uses(term, growing)), None)

    @cached_property
    def all_needs(self) -> list[Any]:
        """The specs that it needs, directly or through others."""
        found = list(self.needs.values())
        for spec in found:
            found += [needed for needed in spec.needs.values() if needed not in found]
        return found


def _moves_with_uses(term: Term, growing: bool) -> bool:
    """Whether the set grows, or else shrinks, by what is added to `uses`."""
    if term.op == "-":
        return _moves_with_uses(term.args[0], growing) or _moves_with_uses(term.args[1], not growing)
    sets = term.args[1:] if term.op == "if" else term.args
    return (term.op == "uses" and growing) or any(_moves_with_uses(part, growing) for part in sets)


def check_set_spec(source: Source, needs: Mapping[str, Any]) -> SetSpec:
    keys = ("description", "direction", "facts", "meet", "gen", "kill", "boundary", "let", *SHARED_KEYS)
    data = source.table("", source.data, keys)
    direction: Direction = "forward" if source.choice("direction", ("forward", "backward")) == "forward" else "backward"
    facts, meet = source.choice("facts", UNIVERSES), source.choice("meet", ("union", "intersection"))
    lets: dict[str, Term] = {}
    for name, text in source.table("let", data.get("let", {})).items():
        if name in keys and name not in ("names", "warn"):
            source.fail(f"let.{name}", f"`{name}` must stand above [let], or TOML puts it inside that table")
        if name in RESERVED or name in needs or not name.isidentifier():
            source.fail(f"let.{name}", f"{name!r} cannot be the name of a formula")
        formula = source.formula(f"let.{name}", text)
        lets[name] = _Checker(formula, facts, lets, needs).term(formula.tree)
    formulas = [source.formula(key, data.get(key, "{}")) for key in ("gen", "kill", "boundary")]
    gen, kill, boundary = (_Checker(formula, facts, lets, needs).set(formula.tree, facts) for formula in formulas)
    description = source.string("description", data.get("description", ""))
    return SetSpec(source, description, direction, facts, meet, gen, kill, boundary, lets, needs)


@frozen
class _Checker:
    formula: Formula
    facts: str
    lets: Mapping[str, Term]
    needs: Mapping[str, Any]

    def term(self, node: ast.expr) -> Term:
        term = self._translate(node)
        if term.size > limits.FORMULA_TERMS or term.depth > 2 * limits.FORMULA_DEPTH:
            self.formula.fail(node, "with its lets written out, the formula is too large")
        if self.formula.key == "boundary":
            for part in term.walk():
                if part.op == "all_successors" or not (part.args or part.op in FUNCTION_LEVEL):
                    cause = f"`{part.op}` varies by instruction; boundary sees only function-level words"
                    self.formula.fail(node, cause)
        return term

    def set(self, node: ast.expr, wanted: str = EMPTY) -> Term:
        term = self.term(node)
        if term.type in (CONDITION, TEXT) or (EMPTY not in (wanted, term.type) and term.type != wanted):
            found = term.type if term.type in (CONDITION, TEXT) else f"a set of {term.type}"
            convert = [name for name, result in LOOKUPS.items() if result == wanted and term.type == "variables"]
            mend = "".join(f"; did you mean {name}({ast.unparse(node)})?" for name in convert)
            self.formula.fail(node, f"expected a set{'' if wanted == EMPTY else ' of ' + wanted}, found {found}{mend}")
        return term

    def _alike(self, first: ast.expr, second: ast.expr) -> tuple[str, Term, Term]:
        left = self.set(first)
        right = self.set(second, left.type)
        return right.type if left.type == EMPTY else left.type, left, right

    def _condition(self, node: ast.expr) -> Term:
        term = self.term(node)
        if term.type == TEXT:
            self.formula.fail(node, f"compare it, as in `{term.op} == 'name'`")
        return term if term.type == CONDITION else Term("nonempty", CONDITION, (term,))

    def _translate(self, node: ast.expr) -> Term:
        match node:
            case ast.Name(name):
                return self._word(node, name)
            case ast.Dict(keys=[]):
                return Term("empty", EMPTY)
            case ast.BinOp(left, op, right) if type(op) in _SET_OPERATORS:
                kind, a, b = self._alike(left, right)
                return Term(_SET_OPERATORS[type(op)], kind, (a, b))
            case ast.IfExp(test, body, orelse):
                kind, a, b = self._alike(body, orelse)
                return Term("if", kind, (self._condition(test), a, b))
            case ast.BoolOp(op, values):
                return Term("and" if isinstance(op, ast.And) else "or", CONDITION, tuple(map(self._condition, values)))
            case ast.UnaryOp(ast.Not(), operand):
                return Term("not", CONDITION, (self._condition(operand),))
            case ast.Compare(left, [ast.Eq() | ast.NotEq() | ast.In() | ast.NotIn() as op], [right]):
                among = self._comparison(left, right)
                return among if isinstance(op, (ast.Eq, ast.In)) else Term("not", CONDITION, (among,))
            case ast.Compare(left, [ast.LtE() | ast.Lt() | ast.GtE() | ast.Gt()], _):
                self.formula.fail(node, "sets cannot be ordered; A is a subset of B where `not A - B`")
            case ast.Set([ast.Name(name) as only]):
                self._word(only, name)
                self.formula.fail(node, f"write {name} without braces")
            case ast.Call(ast.Name(name), args, []):
                return self._call(node, name, args)
            case ast.Attribute(ast.Name(spec), name):
                return self._needed(node, spec, name)
        self.formula.fail(node, f"`{ast.unparse(node)[:60]}` is not part of the language; sets combine with |, & and -")

    def _word(self, node: ast.expr, name: str) -> Term:
        if name in ("everything", "incoming"):
            return Term(name, self.facts)
        if name in WORDS and name not in self.lets:
            return Term(name, WORDS[name])
        if name in LOOKUPS:
            self.formula.fail(node, f"write {name}(defs), say")
        if name in self.needs:
            self.formula.fail(node, f"write {name}.before or {name}.after")
        if name not in self.lets:
            self.formula.fail(node, unknown("word", name, [*WORDS, "everything", "incoming", *self.lets]))
        return self.lets[name]

    def _call(self, node: ast.expr, name: str, args: list[ast.expr]) -> Term:
        if name not in _FUNCTIONS:
            self.formula.fail(node, unknown("function", name, _FUNCTIONS))
        if len(args) != 1:
            self.formula.fail(node, f"{name} takes one argument")
        argument = self.set(args[0], "variables" if name in LOOKUPS else EMPTY)
        if argument.dynamic:
            self.formula.fail(args[0], "`incoming` may not appear in the argument of a function")
        return Term(name, LOOKUPS.get(name, argument.type), (argument,))

    def _comparison(self, left: ast.expr, right: ast.expr) -> Term:
        subject = self.term(left)
        if subject.type != TEXT:
            self.formula.fail(left, "only `op` and `callee` can be compared; test a set with `A & B` or `not A - B`")
        words = []
        for item in right.elts if isinstance(right, (ast.Tuple, ast.List, ast.Set)) else [right]:
            if not isinstance(item, ast.Constant) or not isinstance(item.value, str):
                self.formula.fail(item, "expected a name in quotes, such as 'call'")
            if subject.op == "op" and item.value not in OPCODES:
                self.formula.fail(item, unknown("opcode", item.value, sorted(OPCODES)))
            if subject.op == "op" and item.value == "phi":
                self.formula.fail(item, "no step is a phi: each appears as copies, `op == 'id'`, on the edges")
            words.append(item.value)
        return Term("is", CONDITION, (subject,), tuple(words))

    def _needed(self, node: ast.expr, spec: str, name: str) -> Term:
        if spec not in self.needs:
            self.formula.fail(node, f"{spec!r} is not listed in `needs`{hint(spec, self.needs)}")
        needed = self.needs[spec]
        if getattr(needed, "facts", None) not in UNIVERSES:
            cause = f"the facts of {spec} are not sets that gen and kill can read; a warning or a [transfer] rule can"
            self.formula.fail(node, cause)
        if name in ("before", "after"):
            return Term(name, needed.facts, detail=needed)
        if not isinstance(needed, SetSpec) or name not in needed.lets:
            self.formula.fail(node, unknown(f"part of {spec}", name, ["before", "after", *getattr(needed, "lets", ())]))
        if needed.lets[name].dynamic:
            self.formula.fail(node, f"{spec}.{name} depends on `incoming`, so another spec cannot read it")
        return needed.lets[name]
