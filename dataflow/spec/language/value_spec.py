"""A value spec: a lattice, and rules that give a result's element from those of the operands."""

import keyword
from collections.abc import Callable, Collection, Mapping
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

from attrs import field, frozen

from dataflow import limits
from dataflow.engine.equations import Direction
from dataflow.ir.operations import COMPARISONS, OPCODES
from dataflow.spec.compile.value_compiler import OPERATIONS, arity, compile_rule, compile_term
from dataflow.spec.language.domains import Constants, Domain, Finite, Intervals, UnboundedIntervals, Value
from dataflow.spec.language.hints import unknown
from dataflow.spec.language.source import SHARED_KEYS, Source
from dataflow.spec.language.terms import CONDITION, Term
from dataflow.spec.language.value_terms import EXTREMES, INTEGER, RESERVED, VALUE, Checker

KEYS = (
    "description", "direction", "values", "integers", "boundary", "lattice", "order", "rules", "widen", "narrow",
    "assume",
)  # fmt: skip
BOUNDARIES = ("inputs", "any", "unset")
INTEGERS = ("wrapping", "unbounded")
_OPERANDS = {"a": VALUE, "b": VALUE}


@frozen(eq=False)
class ValueSpec:
    """The fact maps each integer variable to an element of `domain`."""

    source: Source
    description: str
    values: str
    integers: str
    domain: Domain
    meanings: Mapping[str, Term]  # of a finite lattice's elements, over `n`
    rules: Mapping[str, Term]  # by opcode, with `default` spread over the rest
    assumptions: Mapping[tuple[str, bool], tuple[Term, Term]]  # new `a` and `b`, by comparison and outcome
    accelerators: Mapping[str, Term]  # `widen` and `narrow`
    direction: Direction = "forward"
    needs: Mapping[str, Any] = field(factory=dict)  # the specs that its warnings read
    warnings: tuple[Any, ...] = ()
    boundary: str = "inputs"  # what starts as `any`: the parameters and inputs, every variable, or none

    @property
    def name(self) -> str:
        return self.source.name

    def hasse(self) -> list[tuple[str, str]]:
        """The covering pairs (upper, lower), from `unset` down to `any`; a sample of them for constants."""
        return self.domain.hasse()

    @cached_property
    def rule(self) -> dict[str, Callable[..., Value]]:
        return {op: compile_rule(term, self.domain, op) for op, term in self.rules.items()}

    @cached_property
    def assume(self) -> dict[tuple[str, bool], list[Callable[[Value, Value], Value]]]:
        return {
            edge: [compile_term(term, ("a", "b"), self.domain) for term in terms]
            for edge, terms in self.assumptions.items()
        }

    @cached_property
    def accelerate(self) -> dict[str, Callable[[Value, Value], Value]]:
        return {key: compile_term(t, ("old", "new"), self.domain) for key, t in self.accelerators.items()}


def check_value_spec(source: Source) -> ValueSpec:
    for key in ("facts", "meet"):
        if key in source.data:
            source.fail(key, "`values` replaces `facts` and `meet`; give one or the other")
    data = source.table("", source.data, (*KEYS, *SHARED_KEYS))
    if source.choice("direction", ("forward", "backward")) != "forward":
        source.fail(
            "direction",
            "a value spec runs forward; a spec with a `state` and [transfer] can go either way",
        )
    values = source.choice("values", ("finite", "constants", "intervals"))
    for table in ("lattice", "rules", "assume"):
        for key in source.table(table, data.get(table, {})):
            if key in KEYS and (table, key) != ("lattice", "boundary"):  # an element may have that name
                cause = f"`{key}` must stand above [{table}], or TOML puts it inside that table"
                source.fail(f"{table}.{key}", cause)
    for key in ("lattice", "order"):
        if key in data and values != "finite":
            source.fail(key, f'{values} have a lattice of their own; this goes with values = "finite"')
    meanings = _meanings(source) if values == "finite" else {}

    term = partial(_term, source, meanings or None)
    rules, assumptions = _rules(source, term), _assumptions(source, term)
    integers = source.choice("integers", INTEGERS, "wrapping")
    intervals = UnboundedIntervals() if integers == "unbounded" else Intervals()
    return ValueSpec(
        source,
        source.string("description", data.get("description", "")),
        values,
        integers,
        _finite(source, meanings) if meanings else Constants() if values == "constants" else intervals,
        meanings,
        rules,
        assumptions,
        {key: term(key, data[key], {"old": VALUE, "new": VALUE}) for key in ("widen", "narrow") if key in data},
        boundary=source.choice("boundary", BOUNDARIES, "inputs"),
    )


def _term(
    source: Source, elements: Collection[str] | None, key: str, text: object, words: Mapping[str, str], folds: int = 0
) -> Term:
    formula = source.formula(key, text)
    return Checker(formula, words, elements, folds).term(formula.tree, VALUE)


def _rules(source: Source, term: Callable[..., Term]) -> dict[str, Term]:
    rules = {}
    for op, text in source.data.get("rules", {}).items():
        key = f"rules.{op}"
        if op == "const":
            rules[op] = term(key, text, {"literal": INTEGER})
        elif op in OPERATIONS and arity(op) == 1:
            rules[op] = term(key, text, {"a": VALUE}, 1)
        elif op in (*OPERATIONS, "default"):
            rules[op] = term(key, text, _OPERANDS, 2)
        elif op in OPCODES:
            source.fail(key, f"{op} is not integer arithmetic, so it always gives `any`")
        else:
            source.fail(key, unknown("opcode", op, ["const", *OPERATIONS, "default"]))
    if default := rules.pop("default", None):
        rules |= {op: default for op in OPERATIONS if op not in rules}
    return rules


def _assumptions(source: Source, term: Callable[..., Term]) -> dict[tuple[str, bool], tuple[Term, Term]]:
    assumptions = {}
    for op, edges in source.table("assume", source.data.get("assume", {}), COMPARISONS).items():
        for outcome, sides in source.table(f"assume.{op}", edges, ("true", "false")).items():
            key = f"assume.{op}.{outcome}"
            source.table(key, sides, _OPERANDS)
            a, b = (term(f"{key}.{side}", sides.get(side, side), _OPERANDS) for side in _OPERANDS)
            assumptions[op, outcome == "true"] = a, b
    return assumptions


def _meanings(source: Source) -> dict[str, Term]:
    declared = source.data.get("lattice")
    if not declared:
        source.fail("lattice", 'a finite lattice needs elements under [lattice], such as even = "n % 2 == 0"')
    if len(declared) > limits.LATTICE_ELEMENTS:
        source.fail("lattice", f"too many elements: the limit is {limits.LATTICE_ELEMENTS}")
    meanings = {}
    for name, text in declared.items():
        if name in EXTREMES:
            source.fail(f"lattice.{name}", "`any` and `unset` are in every lattice; leave them out")
        if name in RESERVED or keyword.iskeyword(name) or not name.isidentifier():
            source.fail(f"lattice.{name}", f"{name!r} cannot be the name of an element")
        formula = source.formula(f"lattice.{name}", text)
        meanings[name] = Checker(formula, {"n": INTEGER}, ()).term(formula.tree, CONDITION)
    return meanings


def _finite(source: Source, meanings: Mapping[str, Term]) -> Finite:
    elements: dict[str, Value] = {name: name for name in meanings}
    elements |= EXTREMES
    chains = source.data.get("order", [])
    order: list[tuple[Value, Value]] = []
    for chain in chains if isinstance(chains, list) else [chains]:
        names = [name.strip() for name in source.string("order", chain).split("<")]
        if len(names) < 2:
            source.fail("order", 'write chains from fewer integers to more, as in ["zero < nonneg", "pos < nonneg"]')
        for name in names:
            if name not in elements:
                source.fail("order", unknown("element", name, elements), chain.index(name) + 1)
        order += pairwise(elements[name] for name in names)
    return Finite({name: compile_term(term, ("n",)) for name, term in meanings.items()}, order)
