"""Real instructions, each in a small program, on which to replay a counterexample."""

from collections.abc import Iterator, Sequence
from itertools import product

from attrs import frozen

from dataflow.engine.flow import Flow
from dataflow.formats import parse
from dataflow.ir import Expr, Function
from dataflow.ir.operations import ARITY
from dataflow.ir.spelling import operand_text

_STATEMENTS = (
    "x = a + b", "x = a", "x = 1", "a = a + b", "a = b", "a = a", "print a", "print a + b", "return a",
    "if a < b goto after", "goto after", "read x", "x = a[b]", "a[b] = x", "x = ?", "x = &a", "x = alloca",
    "param a", "x = a ? b : x", "x = (a + b) * (a - b)", "nop", "halt",
)  # fmt: skip
_SURROUNDINGS = (
    "live-in: a b\nhere: {}\nafter: print x",
    "live-in: a b\nx = a * b\ny = a + b\nb = y\nhere: {}\nafter: print x, a + b",
    "live-in: a b\nx = b\ntop: y = a + b\nhere: {}\nafter: a = x * y\nif a < b goto top\nb = a",
)


@frozen
class Sample:
    """The instruction is step `position` of `block`."""

    text: str
    function: Function
    block: int
    position: int


def samples(callees: Sequence[str]) -> Iterator[Sample]:
    """The plainest come first. Every kind of statement is among them, and a call of each callee."""
    calls = [
        operand_text(Expr("call", args, callee))
        for callee in dict.fromkeys([*filter(None, callees), "f"])
        for args in (("a",), ("a", "b"), ())
    ]
    statements = [
        *_STATEMENTS,
        *(f"{dest}{call}" for call in calls for dest in ("x = ", "a = ", "")),
        *(f"x = @{op}({', '.join('ab'[:arity])})" for op, arity in ARITY.items()),
    ]
    for surroundings, statement in product(_SURROUNDINGS, statements):
        text = surroundings.format(statement)
        function = parse(text)["main"]
        block, _, end = Flow(function).locate("here", "instruction")
        yield Sample(text, function, block, end - 1)
