"""Compile the terms of a value spec to closures."""

import operator
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import Any

from dataflow.engine.lattices import ANY, UNSET
from dataflow.ir import operations
from dataflow.spec.language.domains import Domain, Finite, Intervals, Value, bounds
from dataflow.spec.language.terms import Term

# What each rule but `const` is a rule for.
OPERATIONS: dict[str, Callable[..., int]] = {"id": lambda a: a, **operations.INTEGER}
ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "//": operator.floordiv, "%": operator.mod,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq,
}  # fmt: skip
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **ARITHMETIC,
    "min": min,
    "max": max,
    "same": operator.eq,
    "and": lambda *tests: all(tests),
    "or": lambda *tests: any(tests),
    "not": operator.not_,
    "if": lambda test, yes, no: yes if test else no,
    "lo": lambda value: bounds(value)[0],
    "hi": lambda value: bounds(value)[1],
}


def arity(op: str) -> int:
    return 2 if op in operations.INTEGER_BINARY else 1


def _fold(domain: Domain, op: str, *values: Value) -> Value:
    ranges = [bounds(value) for value in values[: arity(op)]]
    if any(lo != hi for lo, hi in ranges):
        return ANY
    try:
        return domain.abstract(int(OPERATIONS[op](*[lo for lo, _ in ranges])))
    except operations.Trap:
        return ANY


def compile_term(term: Term, words: Sequence[str], domain: Domain | None = None, op: str = "") -> Callable[..., Any]:
    """A function of the words, in order. `op` is the operation that `fold` evaluates."""
    functions = dict(_FUNCTIONS)
    if domain:
        functions |= {"abstract": domain.abstract, "fold": partial(_fold, domain, op)}
    if isinstance(domain, Intervals):
        functions["span"] = domain.span

    def closure(term: Term) -> Callable[[Sequence[Any]], Any]:
        if term.op == "word":
            return operator.itemgetter(words.index(term.detail))
        if not term.args:
            return lambda _: term.detail
        function, parts = functions[term.op], [closure(a) for a in term.args]
        match parts:  # the usual forms, spelled out for speed
            case [only]:
                return lambda values: function(only(values))
            case [left, right]:
                return lambda values: function(left(values), right(values))
        return lambda values: function(*[part(values) for part in parts])

    whole = closure(term)

    def evaluate(*values: Any) -> Any:
        return whole(values)

    # Of a finite lattice, the cache is the rule's table. Other values come again too, as in each sweep of a loop.
    return cache(evaluate) if isinstance(domain, Finite) else lru_cache(1024, typed=True)(evaluate)


def compile_rule(term: Term, domain: Domain, op: str) -> Callable[..., Value]:
    """The result's value from the operands'. Where `default` meets a unary operation, `b` is `a`."""
    if op == "const":
        return compile_term(term, ("literal",), domain)
    rule = compile_term(term, ("a", "b"), domain, op)
    return lambda *values: UNSET if UNSET in values else rule(values[0], values[-1])
