"""The words that the rules and warnings of one spec may use."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from attrs import field, frozen

from dataflow.spec.language import set_terms, types
from dataflow.spec.language.domains import Finite
from dataflow.spec.language.source import Formula
from dataflow.spec.language.types import SetOf, Sort, Type, Values

_VARIABLES = SetOf(types.VARIABLES)
# These vary from one operation to the next.
STEP_WORDS: dict[str, Type] = {
    **dict.fromkeys(("reads", "defs", "may_read", "may_write", "uses", "addresses", "operands"), _VARIABLES),
    "here": types.STATEMENTS,
    "site": types.SITES,
    "op": types.TEXT,
    "callee": types.TEXT,
    "effectful": types.TRUTH,
    "block": SetOf(types.BLOCKS),
    "definition": SetOf(types.DEFINITIONS),
    "computed": SetOf(types.EXPRESSIONS),
    "copy": SetOf(types.COPIES),
}
FUNCTION_WORDS: dict[str, Type] = {
    **dict.fromkeys(("params", "inputs", "locals", "globals", "volatile", "pointers"), _VARIABLES),
    "param_definitions": SetOf(types.DEFINITIONS),
}
PLACE_WORDS = (types.NULL_PLACE, types.OUTSIDE)
LOOKUPS = {name: Sort(facts) for name, facts in set_terms.LOOKUPS.items()}


@frozen(eq=False)
class Vocabulary:
    state: Type  # of `s`
    names: Mapping[str, Sort]
    needs: Mapping[str, tuple[Any, Type]]  # each spec, with the type of its facts
    lets: Mapping[str, Formula] = field(factory=dict)

    @cached_property
    def elements(self) -> dict[str, list[Type]]:
        """Each declared name and each element of a finite lattice, with the types that have it."""
        found: dict[str, list[Type]] = {}
        states = [self.state, *(type for _, type in self.needs.values())]
        for type in dict.fromkeys(part for state in states for part in types.parts_of(state)):
            if isinstance(type, Values) and isinstance(type.domain, Finite):
                members = tuple(type.domain.meanings)
            else:
                members = type.members if isinstance(type, Sort) else ()
            for member in members:
                found.setdefault(member, []).append(type)
        return found

    @cached_property
    def sorts(self) -> dict[str, Sort]:
        """As a word, each is the set of all its members."""
        return {**{sort.name: sort for sort in types.FINITE}, **self.names}

    @property
    def words(self) -> list[str]:
        own = [*self.lets, *self.elements, *self.sorts]
        return ["s", *own, *STEP_WORDS, *FUNCTION_WORDS, *PLACE_WORDS, "any", "unset", "everything", "unreachable"]
