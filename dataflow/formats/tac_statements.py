"""Split three-address code into functions, and each into labels and statements."""

from collections.abc import Callable

from attrs import define, evolve, field

from dataflow.errors import InputError
from dataflow.formats.tac_expressions import Expressions
from dataflow.formats.tac_tokens import END, Tokens, is_name, is_number
from dataflow.ir import Const, Expr, Instruction, Operand, assign
from dataflow.ir.spelling import BINARY, DIRECTIVE
from dataflow.text import hint, lines

NEXT = ""  # the target of a branch that is not taken, or the source of a phi operand with no label
_ASSIGNS = ("=", ":=", "<-")


@define
class Statement:
    """Labels and code. With no code, it is a label on a line of its own."""

    labels: list[str]
    code: list[Instruction]
    line: int
    live_out: tuple[str, ...] | None = None


@define
class Listing:
    name: str
    line: int = 0
    params: list[str] = field(factory=list)
    types: dict[str, str] = field(factory=dict)  # of the parameters that declare one
    live_out: list[str] = field(factory=list)
    statements: list[Statement] = field(factory=list)


class Splitter:
    def __init__(self, text: str, file: str) -> None:
        self.outside = self.listing = Listing("main")
        self.listings: list[Listing] = []
        self.prints_booleans = False
        self.brace_due = False
        self.live_out_here: tuple[str, ...] | None = None
        for number, line in enumerate(lines(text), 1):
            tokens = Tokens(line, file, number)
            while tokens.peek() != END:
                self._item(tokens)
        if self.listing is not self.outside:
            raise InputError(f"func {self.listing.name} has no closing `}}`", file, self.listing.line)
        self._check_nothing_waits(file, number)
        if self.outside != Listing("main"):
            self.listings.insert(0, self.outside)

    def _check_nothing_waits(self, file: str, line: int) -> None:
        if self.live_out_here is not None:
            raise InputError("`live-out here:` must stand right before a `return`", file, line)

    def _item(self, tokens: Tokens) -> None:
        if self.brace_due:
            tokens.need("{")
            self.brace_due = False
        elif tokens.take(";"):
            pass
        elif tokens.take("}"):
            if self.listing is self.outside:
                tokens.fail("this `}` closes no func")
            self._check_nothing_waits(tokens.file, tokens.line)
            self.listing = self.outside
        elif is_name(tokens.peek(1)) and tokens.take("func"):
            self._open_function(tokens)
        elif not self._directive(tokens):
            labels = _labels(tokens)
            if labels and self._directive(tokens):
                if not all(map(str.isdigit, labels)):  # more than the number of the line
                    self.listing.statements.append(Statement(labels, [], tokens.line))
                return
            code = [] if tokens.ended() else _statement(tokens)
            if not tokens.ended():
                tokens.expected("the end of the statement")
            if not code or code[0].op not in ("ret", "halt"):
                self._check_nothing_waits(tokens.file, tokens.line)
            self.listing.statements.append(Statement(labels, code, tokens.line, self.live_out_here))
            self.live_out_here = None

    def _open_function(self, tokens: Tokens) -> None:
        if self.listing is not self.outside:
            tokens.fail(f"func {self.listing.name} is still open; close it with `}}`")
        self.listing = Listing(tokens.name("a function's name"), tokens.line)
        self.listings.append(self.listing)
        if tokens.take("("):
            while not tokens.take(")"):
                self.listing.params.append(tokens.variable())
                if tokens.take(":"):
                    self.listing.types[self.listing.params[-1]] = tokens.peek().lower()
                    if not tokens.take("int", "bool", "float", "char"):
                        tokens.expected("int, bool, float or char")
                tokens.take(",")
        self.brace_due = True

    def _directive(self, tokens: Tokens) -> bool:
        if tokens.peek()[:4].lower() not in ("live", "bool"):
            return False
        for length in range(2, 6):
            if found := DIRECTIVE.fullmatch("".join(tokens.items[tokens.at : tokens.at + length]).lower()):
                tokens.at += length
                break
        else:
            return False
        if found[1] == "booleans":
            tokens.need("words")
            self.prints_booleans = True
        elif found[2] == "in":
            self.listing.params += _names(tokens)
        elif found[3]:
            self.live_out_here = tuple(_names(tokens))
        else:
            self.listing.live_out += _names(tokens)
        return True


def _names(tokens: Tokens) -> list[str]:
    braced = tokens.take("{")
    names = []
    while not tokens.ended():
        names.append(tokens.variable())
        tokens.take(",")
    if braced:
        tokens.need("}")
    return names


def _labels(tokens: Tokens) -> list[str]:
    labels = []
    while True:
        first, second = tokens.peek(), tokens.peek(1)
        if is_number(first) or (first == "(" and is_number(second)):
            labels.append(tokens.label())
            tokens.take(":", ".", ")")
        elif (second == ":" and is_name(first)) or (first == "." and tokens.peek(2) == ":"):
            labels.append(tokens.label())
            tokens.next()
        elif (is_name(second) or is_number(second)) and tokens.take("label"):
            labels.append(tokens.label())
            tokens.take(":")
        else:
            return labels


def _statement(tokens: Tokens) -> list[Instruction]:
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
    elif isinstance(place, str) and sign in ("++", "--"):
        value = Expr(BINARY[tokens.next()[0]][0], (place, Const(1)))
    elif isinstance(place, str) and sign[-1:] == "=" and sign[:-1] in BINARY and sign not in BINARY:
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
