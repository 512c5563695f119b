"""A formula after type checking. The same terms feed the evaluator and Z3."""

import ast
from collections.abc import Iterator
from typing import Any

from attrs import field, frozen

from dataflow.ir.operations import MAX, MIN

CONDITION = "a condition"  # the one type that both kinds of spec have


# How the formulas of every kind of spec spell integers, and what is done with them.
LIMITS = {"MIN": MIN, "MAX": MAX}
ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.FloorDiv: "//", ast.Mod: "%"}
ORDERINGS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}


@frozen(eq=False)
class Term:
    """`set_terms`, `value_terms` and `rule_terms` each list their own values of `op`."""

    op: str
    type: Any
    args: tuple["Term", ...] = ()
    detail: Any = None
    size: int = field(init=False)
    depth: int = field(init=False)
    dynamic: bool = field(init=False)  # it depends on `incoming`

    def __attrs_post_init__(self) -> None:
        object.__setattr__(self, "size", 1 + sum(a.size for a in self.args))
        object.__setattr__(self, "depth", 1 + max((a.depth for a in self.args), default=0))
        object.__setattr__(self, "dynamic", self.op == "incoming" or any(a.dynamic for a in self.args))

    def walk(self) -> Iterator["Term"]:
        yield self
        for argument in self.args:
            yield from argument.walk()
