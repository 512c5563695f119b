"""Whether an instruction of a rewritten function is one of the original's, with places for variables."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import chain, islice, product
from typing import NamedTuple

from attrs import evolve

from alloc.check.state import Scratch
from alloc.targets.rewritten import Rewritten
from dataflow.ir import Address, Const, Expr, Function, Instruction, Operand, assign
from dataflow.ir.machine import Location
from dataflow.ir.operands import walk
from dataflow.ir.operations import INTEGER
from dataflow.ir.spelling import operand_text

_ORDERS = 64  # enough for six swaps in one statement


class Twin(NamedTuple):
    """The original's instruction, turned as its twin has it, and where that reads and writes."""

    instruction: Instruction
    orders: list[tuple[Location, ...]]  # more than one if operands commute; the first is as written
    results: tuple[Location, ...]


class _Match(NamedTuple):
    operand: Operand
    orders: list[tuple[Location, ...]]


class Twins:
    """A literal may stand for a variable, or the other way around. Each side then gets it in a name of its own."""

    def __init__(self, original: Function, rewritten: Rewritten, place: Callable[[str], Location]) -> None:
        self.original, self.rewritten, self.place, self.types = original, rewritten, place, original.types
        self.literals: dict[str, Instruction] = {}  # by the name of the variable or the scratch register
        self.homes: dict[str, str] = {}  # as operands such as `&x` show them

    @cached_property
    def orders_totally(self) -> bool:
        """Where a NaN may turn up, `a >= b` is not the opposite of `a < b`."""
        return self.original.traits.variable_operands or not _mentions_floats(self.original)

    def of(self, old: Instruction, new: Instruction) -> Twin | None:
        if old.signature and (implicit := self._implicit(old, new)):
            new = implicit
        if (len(old.targets), len(old.results)) != (len(new.targets), len(new.results)):
            return None
        for turned in chain([old], self._inversions(old, new)):
            if found := self._match(turned.tree, new.tree):
                assert isinstance(found.operand, Expr)
                if found.operand.args != turned.args:
                    turned = turned.with_operands(turned.dest, found.operand.args)
                return Twin(turned, _with_exchanges(turned, found.orders), tuple(map(self.place, new.results)))
        return None

    def opposite(self, test: Operand) -> Expr | None:
        """The comparison that holds just when this one does not."""
        if isinstance(test, Expr) and test.opcode.inverted and (self.orders_totally or test.opcode.commutative):
            return Expr(test.opcode.inverted, test.args, type=test.type)
        return None

    def _implicit(self, old: Instruction, new: Instruction) -> Instruction | None:
        """The twin with the operands that it leaves out, which are in the registers that the original fixes."""
        assert old.signature
        args = [constraint.fixed for constraint in old.signature.args[len(new.args) :]]
        results = [constraint.fixed for constraint in old.signature.results[len(new.results) :]]
        if not (args or results) or not all([*args, *results]):
            return None
        written = (*new.results, *results)
        return new.with_operands(written[0] if written else None, (*new.args, *args), written[1:])

    def _inversions(self, old: Instruction, new: Instruction) -> Iterator[Instruction]:
        """The other ways to write a branch."""
        if len(old.targets) != 2:
            return
        exchanged = evolve(old, targets=old.targets[::-1])
        if old.op != "br" or len(old.args) != 1:
            for op in filter(None, (old.opcode.inverted, *_partners(self.rewritten.negated, old.op))):
                yield evolve(exchanged, op=op, row=new.row if op == new.op else old.row)
            return
        test = old.args[0]
        negated = test.args[0] if isinstance(test, Expr) and test.op == "not" else None
        for opposite in Expr("not", (test,)), negated, self.opposite(test):
            if opposite is not None:
                yield exchanged.with_operands(None, (opposite,))
        if negated is not None and (same := self.opposite(negated)):
            yield old.with_operands(None, (same,))

    def _match(self, old: Operand, new: Operand) -> _Match | None:
        # A register has no type, so three-address code gives it that of the variable with a cast.
        if isinstance(old, str) and isinstance(new, Expr) and (new.op, new.type) == ("convert", self.types.get(old)):
            new = new.args[0]
        if isinstance(old, str) and isinstance(new, str):
            return _Match(old, [(self.place(new),)])
        if isinstance(old, Expr) and isinstance(new, Expr):
            if _is_implied_cast(new, old) and isinstance(new.args[0], Expr):
                return self._operations(old, new.args[0])
            return self._operations(old, new)
        if isinstance(old, Const) and isinstance(new, Const):
            return _Match(old, [()]) if old == new else None
        if isinstance(old, Address) and isinstance(new, Address):
            return _Match(old, [()]) if self.homes.setdefault(old.variable, new.variable) == new.variable else None
        if isinstance(old, Const | Address) and isinstance(new, str):
            return _Match(self._named(old, " "), [(self.place(new),)])
        if isinstance(old, str) and isinstance(new, Const | Address):
            return _Match(old, [(Scratch(self._named(new, "")),)])
        return None

    def _named(self, literal: Const | Address, prefix: str) -> str:
        name = prefix + operand_text(literal)
        is_float = isinstance(literal, Const) and isinstance(literal.value, float)
        self.literals[name] = assign(name, literal, "float" if is_float else None)
        return name

    def _operations(self, old: Expr, new: Expr) -> _Match | None:
        widths_differ = old.type and new.type and old.type != new.type
        if (old.callee, len(old.args)) != (new.callee, len(new.args)) or widths_differ:
            return None
        arrangements = [new.args] if old.op == new.op else []
        if len(new.args) >= 2 and self._may_exchange(old, new.op):
            arrangements.append((new.args[1], new.args[0], *new.args[2:]))
        matches = list(filter(None, (self._operands(old, args) for args in arrangements)))
        if len(matches) == 2 and matches[0].operand == matches[1].operand:
            return _Match(matches[0].operand, list(dict.fromkeys(matches[0].orders + matches[1].orders)))
        return next((match for match in matches if match.operand == old), matches[0] if matches else None)

    def _may_exchange(self, old: Expr, op: str) -> bool:
        """Whether `op` with the first two operands exchanged does the same."""
        if op == old.op:
            is_twin = old.opcode.commutative
        else:
            is_twin = op == old.opcode.mirrored or op in _partners(self.rewritten.mirrored, old.op)
        inner = (node.opcode for node in walk(old.args) if isinstance(node, Expr))
        return is_twin and not any(row.writes_memory or row.acts or row.calls for row in inner)

    def _operands(self, old: Expr, args: tuple[Operand, ...]) -> _Match | None:
        if all(isinstance(arg, str) for arg in (*old.args, *args)):  # nearly always
            return _Match(old, [tuple([self.place(str(arg)) for arg in args])])
        matches = []
        for mine, theirs in zip(old.args, args):
            match = self._match(mine, theirs)
            if match is None and isinstance(theirs, Expr) and _is_implied_cast(theirs, old):
                match = self._match(mine, theirs.args[0])
            if match is None:
                return None
            matches.append(match)
        operands = tuple([match.operand for match in matches])
        ways = islice(product(*[match.orders for match in matches]), _ORDERS)
        operand = old if operands == old.args else evolve(old, args=operands)
        return _Match(operand, [tuple(chain.from_iterable(way)) for way in ways])


def _with_exchanges(old: Instruction, orders: list[tuple[Location, ...]]) -> list[tuple[Location, ...]]:
    """The base and the index of an address may change places, if the index is not scaled."""
    if not (old.signature and old.signature.exchangeable):
        return orders
    first, second = (sum(isinstance(arg, str) for arg in old.args[:n]) for n in old.signature.exchangeable)
    exchanged = []
    for order in orders:
        places = list(order)
        places[first], places[second] = places[second], places[first]
        exchanged.append(tuple(places))
    return list(dict.fromkeys([*orders, *exchanged]))


def _is_implied_cast(cast: Expr, operation: Expr) -> bool:
    """An operation of C converts its operands and its result to its own type. Three-address code spells that out."""
    computes = operation.op in INTEGER and operation.op not in ("not", "and", "or")
    return computes and cast.op == "convert" and cast.type == operation.type


def _partners(pairs: Mapping[str, str], op: str) -> list[str]:
    return [b if a == op else a for a, b in pairs.items() if op in (a, b)]


def _mentions_floats(function: Function) -> bool:
    def is_float(node: Operand) -> bool:
        if isinstance(node, Expr):
            return node.op in ("fadd", "fsub", "fmul", "fdiv", "bits2float")
        return isinstance(node, Const) and isinstance(node.value, float)

    typed = not {"float", "double"}.isdisjoint(function.types.values())
    return typed or any(is_float(node) for i in function.instructions() for node in walk((i.tree,)))
