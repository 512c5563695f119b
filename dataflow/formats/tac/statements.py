"""One statement of three-address code, less its labels."""

from collections.abc import Callable

from attrs import evolve

from dataflow.formats.tac.expressions import Expressions
from dataflow.formats.tac.tokens import Tokens
from dataflow.ir import Const, Expr, Instruction, Operand, assign
from dataflow.ir.spelling import BINARY
from dataflow.text import hint

NEXT = ""  # the target of a branch that is not taken, or the source of a phi operand with no label
_ASSIGNS = ("=", ":=", "<-")
_UPDATES = {"++", "--", *(f"{sign}=" for sign in BINARY)} - BINARY.keys()


def statement(tokens: Tokens) -> list[Instruction]:
    keyword = tokens.peek().lower()
    if keyword == "go" and _take_goto(tokens):
        return _jump(tokens)
    if keyword not in _STATEMENTS or tokens.peek(1) in _ASSIGNS:
        return [_assignment(tokens)]
    tokens.next()
    return _STATEMENTS[keyword](tokens)


def _assignment(tokens: Tokens) -> Instruction:
    first, line = tokens.peek(), tokens.line
    place = Expressions(tokens).unary() if tokens.peek(1) not in _ASSIGNS else tokens.variable()
    sign = tokens.peek()
    if tokens.ended() and isinstance(place, Expr) and place.op in ("call", "free"):
        return Instruction(place.op, None, place.args, callee=place.callee, line=line)
    value: Operand
    if tokens.take(*_ASSIGNS):
        if isinstance(place, str) and (special := _special_value(tokens)):
            return evolve(special, dest=place, line=line)
        value = Expressions(tokens, after_arrow=sign == "<-").expression()
    elif not isinstance(place, str) and sign in _UPDATES:
        tokens.fail(f"`{sign}` takes a plain variable; write it out, as in `a[i] = a[i] + 1`")
    elif sign in ("++", "--"):
        value = Expr(BINARY[tokens.next()[0]][0], (place, Const(1)))
    elif sign in _UPDATES:
        value = Expr(BINARY[tokens.next()[:-1]][0], (place, Expressions(tokens).expression()))
    elif first.lower() in ("while", "for", "do"):
        tokens.fail(f"three-address code has no `{first}`; write the loop with `if ... goto`")
    else:
        tokens.fail(f"expected an assignment or a statement at {first[:40]!r}{hint(first, _STATEMENTS)}")
    if isinstance(place, str):
        return assign(place, value, line=line)
    if not isinstance(place, Expr) or place.op != "load":
        tokens.fail("only a variable, `a[i]` or `*p` can be assigned to")
    return Instruction("store", None, (*place.args, value), line=line)


def _special_value(tokens: Tokens) -> Instruction | None:
    word = tokens.peek().lower()
    if tokens.take("?"):
        return Instruction("unknown")
    if tokens.take("alloca", "read"):
        if tokens.take("("):
            tokens.need(")")
        return Instruction(word)
    if not tokens.take("phi", "φ", "ϕ"):
        return None
    tokens.need("(")
    sources: list[str] = []
    args: list[Operand] = []
    while not args or tokens.take(","):
        sources.append(tokens.label() if tokens.peek(1) == ":" else NEXT)
        if sources[-1] != NEXT:
            tokens.need(":")
        args.append(Expressions(tokens).expression())
        if not isinstance(args[-1], (str, Const)):
            tokens.fail("the operands of a phi are variables or constants")
    tokens.need(")")
    return Instruction("phi", None, tuple(args), tuple(sources))


def _branch(tokens: Tokens, when: bool) -> list[Instruction]:
    test = Expressions(tokens, condition=True).expression()
    tokens.take("then")
    if not _take_goto(tokens):
        tokens.expected("`goto` and a target, as in `if x < y goto L`")
    taken, other = tokens.label(), NEXT
    if tokens.take("else"):
        _take_goto(tokens)
        other = tokens.label()
    return [Instruction("br", None, (test,), (taken, other) if when else (other, taken), line=tokens.line)]


def _take_goto(tokens: Tokens) -> bool:
    if tokens.peek().lower() == "go" and tokens.peek(1).lower() == "to":
        tokens.at += 2
        return True
    return tokens.take("goto")


def _jump(tokens: Tokens) -> list[Instruction]:
    targets = [tokens.label()]
    while tokens.take(","):
        targets.append(tokens.label())
    return [Instruction("jmp", targets=tuple(targets), line=tokens.line)]


def _read(tokens: Tokens) -> list[Instruction]:
    bracketed = tokens.take("(")
    names = [tokens.variable()]
    while tokens.take(","):
        names.append(tokens.variable())
    if bracketed:
        tokens.need(")")
    return [Instruction("read", name, line=tokens.line) for name in names]


def _operands(tokens: Tokens) -> tuple[Operand, ...]:
    """`a, b` or `(a, b)`; but the brackets of `(a + b) * c` belong to the operand."""
    start = tokens.at
    if tokens.peek() == "(":
        found = Expressions(tokens).arguments()
        if tokens.ended():
            return found
        tokens.at = start
    return () if tokens.ended() else Expressions(tokens).listed()


def _plain(op: str, form: str, *counts: int) -> Callable[[Tokens], list[Instruction]]:
    def read(tokens: Tokens) -> list[Instruction]:
        args = _operands(tokens)
        if counts and len(args) not in counts:
            tokens.fail(f"expected the form `{form}`")
        return [Instruction(op, None, args[::-1] if op == "store" else args, line=tokens.line)]

    return read


_STATEMENTS: dict[str, Callable[[Tokens], list[Instruction]]] = {
    **dict.fromkeys(("if", "iftrue", "ifnz"), lambda tokens: _branch(tokens, True)),
    **dict.fromkeys(("iffalse", "ifz"), lambda tokens: _branch(tokens, False)),
    **dict.fromkeys(("print", "write"), _plain("print", "print x, y")),
    **dict.fromkeys(("nop", "skip"), _plain("nop", "nop", 0)),
    "goto": _jump,
    "read": _read,
    "return": _plain("ret", "return x", 0, 1),
    "halt": _plain("halt", "halt", 0),
    "param": _plain("param", "param x", 1),
    "store": _plain("store", "store x, p", 2),
}
