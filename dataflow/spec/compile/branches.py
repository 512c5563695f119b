"""What a branch says about the variables on each of its two edges."""

from collections.abc import Container, Iterator, Mapping
from types import MappingProxyType
from typing import TypeAlias

from dataflow.engine.flow import Flow
from dataflow.ir import OPCODES, Const, Expr, Instruction, Operand
from dataflow.ir.operations import COMPARISONS

Outcome: TypeAlias = tuple[Expr, bool]  # of a comparison
_NONE: Mapping[str, Operand] = MappingProxyType({})


class Branch:
    """The branch that ends a block, seen through the assignments before it that still hold."""

    def __init__(self, flow: Flow, block: int) -> None:
        steps, addressed = flow.segments[block], flow.function.addressed

        def steady(step: Instruction) -> bool:  # a call may change a variable that was just compared
            return not addressed or all(e.op != "call" for e in step.operations())

        self.test = steps[-1].args[0] if steady(steps[-1]) else None
        written = {name: position for position, step in enumerate(steps) for name in flow.changed_by(step)}
        self.values: dict[str, Operand] = {
            name: steps[position].copied or steps[position].tree
            for name, position in written.items()
            if steady(steps[position])
            and steps[position].op not in ("clobber", "nop")  # across calls, a `nop` stands for a call
            and not steps[position].more_results
            and all(written.get(u, -1) < position for u in steps[position].uses)
        }

    def comparisons(self, taken: bool) -> Iterator[Outcome]:
        """The comparisons whose outcome is known on one edge."""
        return comparisons(self.test, taken, self.values)

    def holders(self, operand: Operand | None) -> Iterator[str]:
        """The operand, if it is a variable, and the variables that it is a copy of."""
        while isinstance(operand, str):
            yield operand
            operand = self.values.get(operand)


def comparisons(test: Operand | None, outcome: bool, values: Mapping[str, Operand] = _NONE) -> Iterator[Outcome]:
    """Those whose outcome follows from the test's. `values` has the operands that some variables stand for."""
    todo, seen = [(test, outcome)], set()
    while todo:
        test, outcome = known = todo.pop()
        if known in seen:
            continue
        seen.add(known)
        match test:
            case str():
                yield Expr("ne", (test, Const(0))), outcome
                todo.append((values.get(test), outcome))
            case Expr("not", (a,)):
                todo.append((a, not outcome))
            case Expr("and" | "or" as op, (a, b)) if outcome == (op == "and"):
                todo += [(b, outcome), (a, outcome)]
            case Expr(op) if op in COMPARISONS:
                yield test, outcome


def restated(
    test: Expr, outcome: bool, known: Container[tuple[str, bool]]
) -> tuple[tuple[str, bool], Operand, Operand] | None:
    """The same news as one of the known comparisons and outcomes: `a >= b` is true where `a < b` is false."""
    a, b = test.args
    for op, left, right in (test.op, a, b), (test.opcode.mirrored, b, a):
        for edge in (op, outcome), (OPCODES[op].inverted, not outcome):
            if edge in known:
                return edge, left, right
    return None
