"""A spec by statement pattern: a state, and a table from the form of a statement to its effect.

Warnings are in the same language, whichever kind of spec has them.
"""

import ast
import re
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from attrs import evolve, frozen

from dataflow import limits
from dataflow.engine.equations import Direction
from dataflow.spec.language import types
from dataflow.spec.language.patterns import Pattern, binding_pattern, statement_pattern, test_pattern
from dataflow.spec.language.rule_checker import Checker
from dataflow.spec.language.source import SHARED_KEYS, Formula, Source
from dataflow.spec.language.state import StateReader, declared_lattices, declared_names
from dataflow.spec.language.terms import Term
from dataflow.spec.language.types import TRUTH, Lifted, SetOf, Type
from dataflow.spec.language.value_spec import ValueSpec
from dataflow.spec.language.vocabulary import Vocabulary

KEYS = (
    "description", "direction", "state", "lattices", "boundary", "let", "transfer", "edges", "arguments", *SHARED_KEYS,
)  # fmt: skip
POINTS = ("exit", "unreachable")  # a warning may stand at these, as well as at a pattern


@frozen(eq=False)
class Rule:
    key: str
    pattern: Pattern
    result: Term
    slots: int


@frozen(eq=False)
class WarningRule:
    """Where `pattern` fits, it warns once for each way to satisfy `clauses`: its `for`, and then its `when`."""

    pattern: Pattern
    clauses: tuple[Term, ...]
    message: tuple[str | Term, ...]
    slots: int


@frozen(eq=False)
class PatternSpec:
    source: Source
    description: str
    direction: Direction
    state: Type  # of `s`, and so never lifted
    lifted: bool  # a point that no run reaches has no fact
    boundary: Rule | None
    transfers: tuple[Rule, ...]
    edges: tuple[Rule, ...]
    arguments: tuple[Rule, ...]  # what the return from a call that is followed says of each argument
    needs: Mapping[str, Any]
    warnings: tuple[WarningRule, ...]

    @property
    def name(self) -> str:
        return self.source.name

    @cached_property
    def facts(self) -> str | None:
        """What its facts are sets of, if a gen/kill spec could hold them too."""
        return str(self.state.element) if isinstance(self.state, SetOf) else None


def check_pattern_spec(
    source: Source, needs: Mapping[str, tuple[Any, Type]], value_spec: Callable[[str], ValueSpec | None]
) -> PatternSpec:
    for key in ("facts", "meet", "gen", "kill", "values", "rules"):
        if key in source.data:
            source.fail(key, "a spec with a `state` has its rules under [transfer], and its meet in the state")
    data = source.table("", source.data, KEYS)
    direction: Direction = "forward" if source.choice("direction", ("forward", "backward")) == "forward" else "backward"
    if "state" not in data:
        source.fail("state", 'this key is required, as in state = "set(variables)"')
    names, formula = declared_names(source), source.formula("state", data["state"])
    state = StateReader(formula, names, declared_lattices(source), value_spec).lattice(formula.tree)
    lets = {name: source.formula(f"let.{name}", text) for name, text in _table(source, "let").items()}
    vocabulary = Vocabulary(state.inner if isinstance(state, Lifted) else state, names, needs, lets)

    def rule(key: str, pattern: Pattern, text: object) -> Rule:
        checker = Checker(vocabulary, pattern.names, has_step=key != "boundary")
        return Rule(key, pattern, checker.rule(source.formula(key, text)), checker.slots)

    transfers = [
        rule(key := f'transfer."{written}"', statement_pattern(source, key, written, names), text)
        for written, text in _table(source, "transfer").items()
    ]
    edges = [
        rule(key := f'edges."{written}"', test_pattern(source, key, written), text)
        for written, text in _table(source, "edges").items()
    ]
    arguments = [
        rule(key := f'arguments."{written}"', binding_pattern(source, key, written), text)
        for written, text in _table(source, "arguments").items()
    ]
    if arguments and direction == "backward":
        source.fail("arguments", "these rules apply when a call returns, so they are for a forward spec")
    _refuse_hidden_rules(source, transfers)
    boundary = rule("boundary", Pattern("", "any"), data["boundary"]) if "boundary" in data else None
    rules = [*transfers, *edges, *arguments, *filter(None, [boundary])]
    closes = any(term.op == "unreachable" for rule in rules for term in rule.result.walk())
    return PatternSpec(
        source,
        source.string("description", data.get("description", "")),
        direction,
        vocabulary.state,
        closes or isinstance(state, Lifted),
        boundary,
        tuple(transfers),
        tuple(edges),
        tuple(arguments),
        {name: spec for name, (spec, _) in needs.items()},
        check_warnings(source, vocabulary),
    )


def _table(source: Source, key: str) -> dict[str, Any]:
    table = source.table(key, source.data.get(key, {}))
    if len(table) > limits.SPEC_RULES:
        source.fail(key, f"too many entries: the limit is {limits.SPEC_RULES}")
    for name in table:
        if name in KEYS:
            source.fail(f"{key}.{name}", f"`{name}` must stand above [{key}], or TOML puts it inside that table")
    return table


def _refuse_hidden_rules(source: Source, rules: list[Rule]) -> None:
    """The first pattern that fits is taken, so a catch-all must come after what it would hide."""
    for position, rule in enumerate(rules):
        for later in rules[position + 1 :] if rule.pattern.op == "any" else ():
            if rule.pattern.dest is None or later.pattern.dest is not None:
                source.fail(later.key, f"this rule never applies, as `{rule.pattern.text}` fits first; move it up")


def check_warnings(source: Source, vocabulary: Vocabulary) -> tuple[WarningRule, ...]:
    tables = source.data.get("warn", [])
    if not isinstance(tables, list):
        source.fail("warn", "each warning begins with [[warn]], in double brackets")
    found = []
    for number, table in enumerate(tables, 1):
        key = f"warn.{number}"
        source.table(key, table, ("at", "for", "when", "say"))
        for required, example in ("at", "free(p)"), ("say", "{p} is freed twice"):
            if required not in table:
                source.fail(key, f'a warning needs `{required}`, as in {required} = "{example}"')
        for written in table["at"] if isinstance(table["at"], list) else [table["at"]]:
            written = source.string(f"{key}.at", written).strip()
            if written in POINTS:
                pattern = Pattern(written, written)
            else:
                pattern = statement_pattern(source, f"{key}.at", written, vocabulary.names)
            found.append(_warning(source, key, table, pattern, vocabulary))
            if len(found) > limits.SPEC_RULES:
                source.fail(key, f"too many warnings: the limit is {limits.SPEC_RULES}")
    return tuple(found)


def _warning(source: Source, key: str, table: dict[str, Any], pattern: Pattern, vocabulary: Vocabulary) -> WarningRule:
    checker, generators = Checker(vocabulary, pattern.names), list[ast.comprehension]()
    if "for" in table:
        formula, generators = _generators(source, f"{key}.for", table["for"])
        checker.formulas = [formula]
    with checker.clauses(generators) as clauses:
        if "when" in table:
            clauses.append(checker.formula(source.formula(f"{key}.when", table["when"]), TRUTH))
        message: list[str | Term] = []
        text, end = source.string(f"{key}.say", table["say"]), 0
        for field in re.finditer(r"\{([^{}]*)\}", text):
            formula = source.formula(f"{key}.say", field[1])
            placed = evolve(formula, indent=formula.indent + field.start(1))
            message += [text[end : field.start()], checker.formula(placed, None)]
            end = field.end()
    return WarningRule(pattern, tuple(clauses), (*message, text[end:]), checker.slots)


def _generators(source: Source, key: str, value: object) -> tuple[Formula, list[ast.comprehension]]:
    """`v in reads & s`, read as the tail of a comprehension."""
    opening, text = "{0 for ", source.string(key, value)
    formula = source.formula(key, opening + text + "}", -len(opening))
    if not isinstance(formula.tree, ast.SetComp):
        source.fail(key, 'write a name and a set, as in for = "v in reads"')
    return formula, formula.tree.generators


def type_of(spec: Any) -> Type:
    """The type of any spec's facts, as a formula sees them."""
    if isinstance(spec, PatternSpec):
        return spec.state
    if isinstance(spec, ValueSpec):
        return types.MapOf(types.VARIABLES, types.Values(spec.name, spec.domain, spec))
    return SetOf(types.Sort(spec.facts), spec.meet == "intersection")
