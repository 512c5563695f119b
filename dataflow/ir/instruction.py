"""One instruction. It is immutable; its methods make the changed copies that passes need."""

from collections.abc import Callable
from functools import cache
from typing import Protocol

from attrs import evolve, field, frozen

from dataflow.ir.constraints import Signature
from dataflow.ir.opcodes import OPCODES, UNLISTED, Opcode
from dataflow.ir.operands import Const, Expr, Operand, substitute, variables, walk
from dataflow.ir.operations import may_trap
from dataflow.ir.source import Span
from dataflow.ir.spelling import statement_text

_MOVES = ("id", "const", "addr")  # they pass on their one operand, whatever its type


@cache
def _has_size(type: str) -> bool:
    """Whether it is a type such as `u8`, `f32` or `4 bytes`, which changes what an operation computes."""
    return any(map(str.isdigit, type))


class Syntax(Protocol):
    """How a format writes an instruction, whatever its operands have become. Empty means as three-address code."""

    def statement(self, instruction: "Instruction") -> str:
        """The whole of it."""

    def operation(self, instruction: "Instruction") -> str:
        """What it computes, without its results."""


@frozen
class Instruction:
    """One statement. A phi's `targets` are the predecessors that its `args` come from."""

    op: str
    dest: str | None = None
    args: tuple[Operand, ...] = ()
    targets: tuple[str, ...] = ()
    callee: str = ""
    type: str | None = None
    label: str | None = None
    line: int = field(default=0, eq=False)
    _spelling: str = field(default="", eq=False, repr=False)  # fixed text, for want of a `syntax`
    indirect: tuple[str, ...] = ()  # variables that it may read through a pointer
    more_results: tuple[str, ...] = ()  # those after `dest`, as when a division also writes its remainder
    signature: Signature | None = None  # of machine code, whose `args` are never nested
    row: Opcode | None = field(default=None, eq=False, repr=False)  # in place of the table's row for `op`
    syntax: Syntax | None = field(default=None, eq=False, repr=False)
    span: Span | None = field(default=None, eq=False, repr=False)  # None if it is itself what the user wrote
    uses: tuple[str, ...] = field(init=False, eq=False, repr=False)

    @uses.default
    def _uses(self) -> tuple[str, ...]:
        return variables(self.args + self.indirect)

    def __str__(self) -> str:
        own = self.syntax.statement(self) if self.syntax else ""
        return own or statement_text(self.results, self.tree, self.targets)

    @property
    def spelling(self) -> str:
        """Its format's own text for the operation, after any `=`."""
        return self.syntax.operation(self) if self.syntax else self._spelling

    @property
    def opcode(self) -> Opcode:
        return self.row or OPCODES.get(self.op, UNLISTED)

    @property
    def results(self) -> tuple[str, ...]:
        """Every variable that it writes."""
        if self.dest is None:
            return ()
        return (self.dest, *self.more_results) if self.more_results else (self.dest,)

    @property
    def tree(self) -> Expr:
        type = self.type if self.type and self.op not in _MOVES and _has_size(self.type) else None
        return Expr(self.op, self.args, self.callee, self.spelling, type, self.row)

    @property
    def copied(self) -> str | None:
        """`y`, if this is `x = y`."""
        source = self.args[0] if self.op == "id" else None
        return source if isinstance(source, str) else None

    @property
    def ends_block(self) -> bool:
        return self.op != "phi" and (bool(self.targets) or self.opcode.exits)

    @property
    def guard(self) -> Operand | None:
        """`p`, if this is a predicated instruction such as `x = a + b if p`."""
        return self.args[0] if self.op == "when" else None

    @property
    def keeps_value(self) -> bool:
        """Whether it is a predicated write that otherwise leaves its variable as it is."""
        return self.op == "when" and self.args[2:] == (self.dest,)

    @property
    def unguarded(self) -> "Instruction":
        """What it does when its guard holds."""
        if self.op != "when":
            return self
        action = self.args[1]
        if isinstance(action, Expr):
            return evolve(self, op=action.op, args=action.args, callee=action.callee, type=action.type or self.type)
        return self.computing(action)

    def guarded(self, guard: Operand, otherwise: Operand | None = None) -> "Instruction":
        """The instruction, done only if `guard` holds. If not, `dest` gets `otherwise`, or keeps its value.

        Keeping a value is written as reading it, so every pass and allocator preserves it unasked.
        """
        assert not self.ends_block and not self.more_results and self.op not in ("phi", "when")
        action = self.args[0] if self.op in _MOVES else self.tree
        kept = () if self.dest is None else (self.dest if otherwise is None else otherwise,)
        return evolve(self, op="when", args=(guard, action, *kept), callee="", row=None, syntax=None)

    def operations(self) -> list[Expr]:
        """Its own operation and the nested ones, in the order of evaluation."""
        return [node for node in walk((self.tree,)) if isinstance(node, Expr)]

    @property
    def effectful(self) -> bool:
        """Whether it does more than write its results, or may trap."""
        return any(not e.opcode.harmless or may_trap(e) for e in self.operations())

    def with_operands(
        self, dest: str | None, args: tuple[Operand, ...], more_results: tuple[str, ...] | None = None
    ) -> "Instruction":
        """The same operation on other operands. The results after `dest` stay, unless they are given."""
        op = "const" if self.op == "id" and isinstance(args[0], Const) else self.op
        more = self.more_results if more_results is None else more_results
        return Instruction(  # `evolve` would take three times as long
            op, dest, args, self.targets, self.callee, self.type, self.label, self.line, "", (), more,
            self.signature, self.row, self.syntax, self.span,
        )  # fmt: skip

    def reading(self, replace: Callable[[str], Operand]) -> "Instruction":
        """The instruction with every variable that it reads put through `replace`."""
        args = substitute(self.args, replace)
        return self if args == self.args else self.with_operands(self.dest, args)

    def writing(self, replace: Callable[[str], str]) -> "Instruction":
        """The instruction with every result put through `replace`, in order."""
        results = tuple(map(replace, self.results))
        return self if results == self.results else self.with_operands(results[0], self.args, results[1:])

    def computing(self, value: Operand) -> "Instruction":
        """`dest = value`, in the place of this instruction."""
        assert self.dest is not None and not self.more_results
        return assign(self.dest, value, self.type, self.line, self.label, self.span)


def assign(
    dest: str,
    value: Operand,
    type: str | None = None,
    line: int = 0,
    label: str | None = None,
    span: Span | None = None,
) -> Instruction:
    """The instruction `dest = value`."""
    if isinstance(value, Expr):
        type = value.type or type
        return Instruction(value.op, dest, value.args, (), value.callee, type, label, line, row=value.row, span=span)
    op = "id" if isinstance(value, str) else "const" if isinstance(value, Const) else "addr"
    return Instruction(op, dest, (value,), (), "", type, label, line, span=span)
