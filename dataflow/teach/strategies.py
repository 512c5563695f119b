"""Hypothesis strategies for three-address programs. They shrink towards few blocks and plain statements.

Importing this module imports Hypothesis, which is slow; do it on first use.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from attrs import frozen
from hypothesis import strategies as st

from dataflow.formats import parse
from dataflow.ir import Function, Program

T = TypeVar("T")
_SAFE_SIGNS = ("+", "-", "*", "&", ">>")
_COMPARISONS = ("<", "<=", "==", "!=", ">", ">=")
_HELPERS = {
    "noisy": "func noisy(v) {\n  print 100, v\n  w = v + 1\n  return w\n}",
    "less": "func less(v, w) {\n  v = v - w\n  return v\n}",
    "bump": "func bump(q) {\n  v = *q\n  v = v + 1\n  *q = v\n  return 2\n}",
}


@frozen
class Shape:
    """What a generated program may hold. Jumps go anywhere, so loops may be irreducible and blocks unreachable."""

    blocks: int = 5
    variables: int = 5  # from 2; the first two, `a` and `b`, are the parameters of `main`
    statements: int = 4  # in each block
    stops: bool = True  # it can be run, and ends. Otherwise it has inputs, endless loops and jumps that go either way
    nested: bool = False  # operands may be trees, with short circuits and truth values
    calls: bool = True  # to a few small functions, which follow `main`
    memory: bool = True  # loads and stores of `M[...]`
    pointers: bool = True  # variables whose address is taken, and accesses through `p`
    traps: bool = False  # division, so that a run may end early
    branchy: bool = False  # it has all of its blocks, and most of them end with a short jump forward


def sources(**shape: Any) -> st.SearchStrategy[str]:
    """The text of a program, one statement on each line. The keywords are the fields of `Shape`."""
    return _sources(Shape(**shape))


def programs(**shape: Any) -> st.SearchStrategy[Program]:
    return sources(**shape).map(parse)


def functions(**shape: Any) -> st.SearchStrategy[Function]:
    """The `main` of such a program."""
    return programs(**shape).map(lambda program: program["main"])


def arguments() -> st.SearchStrategy[tuple[int, int]]:
    """For a run of `main`."""
    return st.tuples(st.integers(-4, 9), st.integers(-4, 9))


@st.composite
def _sources(draw: st.DrawFn, shape: Shape) -> str:
    return _Writer(draw, shape).program()


class _Writer:
    def __init__(self, draw: st.DrawFn, shape: Shape) -> None:
        self.draw, self.shape = draw, shape
        self.names = [chr(ord("a") + n) if n < 12 else f"v{n}" for n in range(max(shape.variables, 2))]
        self.setup: dict[str, str] = {}  # the first value of each variable and cell that the code names
        self.called: set[str] = set()
        self.computed: list[str] = []  # to be used again, so that there are common subexpressions
        # Where most variables live in memory, little is left to analyze; so only some programs have pointers.
        self.pointers = shape.pointers and self.number(0, 2) == 2

    def number(self, low: int, high: int) -> int:
        return self.draw(st.integers(low, high))

    def one_of(self, choices: Sequence[T]) -> T:
        return choices[self.number(0, len(choices) - 1)]

    def program(self) -> str:
        count = self.shape.blocks if self.shape.branchy else self.number(1, self.shape.blocks)
        body = []
        for block in range(1, count + 1):
            code = [self.statement() for _ in range(self.number(0, self.shape.statements))]
            body += [f"L{block}:", *(f"  {line}" for line in (*code, *self.jump(block, count)))]
        printed = dict.fromkeys(self.variable() for _ in range(self.number(1, len(self.names))))
        body.append(f"  print {', '.join(printed)}")
        setup = [f"  {place} = {value}" for place, value in self.setup.items()]
        helpers = [text for name, text in _HELPERS.items() if name in self.called]
        return "\n".join(["func main(a, b) {", *setup, *body, "}", *helpers]) + "\n"

    def jump(self, block: int, count: int) -> list[str]:
        kinds = ["none", "branch", "branch", "branch", "goto", "other"]
        kind = self.one_of(kinds[::-1] if self.shape.branchy else kinds)
        if kind == "none":
            return []
        is_short = self.shape.branchy and self.number(0, 4) < 4
        target = min(block + self.number(2, 3), count) if is_short else self.number(1, count)
        if self.shape.stops and target <= block:
            self.setup["fuel"] = "6"
            return ["fuel = fuel - 1", f"if fuel > 0 goto L{target}"]
        if kind == "goto":
            return [f"goto L{target}"]
        if kind == "other" and not self.shape.stops:
            return [self.one_of([f"return {self.variable()}", f"goto L{target}, L{self.number(1, count)}"])]
        test = f"{self.variable()} {self.one_of(_COMPARISONS)} {self.operand()}"
        if kind == "other":
            test = self.value() if self.shape.nested else self.variable()
        return [f"{self.one_of(['if', 'ifFalse'])} {test} goto L{target}"]

    def statement(self) -> str:
        def assignment() -> str:
            return f"{self.variable()} = {self.value()}"

        kinds: list[Callable[[], str]] = [assignment] * 6
        kinds.append(lambda: f"print {self.operand()}")
        if self.shape.memory:
            kinds.append(lambda: f"{self.cell()} = {self.operand()}")
        if self.pointers:
            kinds.append(lambda: f"*{self.pointer()} = {self.operand()}")
            kinds.append(lambda: f"{self.pointer()} = &{self.variable()}")
        return self.one_of(kinds)()

    def value(self, depth: int = 0) -> str:
        def operand() -> str:
            return self.operand(depth)

        kinds: list[Callable[[], str]] = [self.variable, self.constant]
        kinds += [lambda: self.binary(depth)] * 3
        kinds.append(lambda: self.one_of(self.computed) if self.computed and not depth else self.binary(depth))
        if self.shape.memory:
            kinds.append(self.cell)
        if self.shape.calls:
            kinds.append(lambda: self.call(depth))
        if self.pointers:
            kinds.append(lambda: f"*{self.pointer()}")
        if self.shape.nested:
            kinds.append(lambda: f"{operand()} ? {operand()} : {operand()}")
            kinds.append(lambda: f"{self.one_of('!-')}({operand()})")
        return self.one_of(kinds)()

    def binary(self, depth: int) -> str:
        signs: list[str] = [*_SAFE_SIGNS, "+"]
        if self.shape.nested:
            signs += ["<", "==", ">=", "&&", "||"]
        if self.shape.traps:
            signs += ["/", "%"]
        self.computed.append(f"{self.operand(depth)} {self.one_of(signs)} {self.operand(depth)}")
        return self.computed[-1]

    def call(self, depth: int) -> str:
        name = self.one_of(["noisy", "less", "bump"] if self.pointers else ["noisy", "less"])
        self.called.add(name)
        if name == "bump":
            return f"bump({self.pointer()})"
        return f"{name}({', '.join(self.operand(depth) for _ in range(2 if name == 'less' else 1))})"

    def operand(self, depth: int = 0) -> str:
        kind = self.number(0, 4)
        if kind == 4 and self.shape.nested and depth < 2:
            return f"({self.value(depth + 1)})"
        return self.constant() if kind == 3 else self.variable()

    def constant(self) -> str:
        return str(self.number(-2, 7))

    def variable(self) -> str:
        name = self.one_of(self.names)
        if self.shape.stops and name not in ("a", "b", *self.setup):
            self.setup[name] = self.constant()
        return name

    def cell(self) -> str:
        if not self.shape.stops:
            return f"M[{self.operand(2)}]"
        cell = f"M[{self.number(0, 1)}]"
        self.setup.setdefault(cell, "1")
        return cell

    def pointer(self) -> str:
        if "p" not in self.setup:
            self.setup["p"] = f"&{self.variable()}"
        return "p"
