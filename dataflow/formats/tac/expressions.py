"""Expressions of three-address code, by precedence climbing over C's operators."""

from dataflow import limits
from dataflow.formats.tac.tokens import NUMBER, Tokens, is_name, is_number
from dataflow.ir import MEMORY, UNDEF, Address, Const, Expr, Operand
from dataflow.ir.operations import ARITY, COMPARISONS, MAX, MIN
from dataflow.ir.spelling import BINARY, UNARY
from dataflow.text import unknown

_BINARY = BINARY | {"and": BINARY["&&"], "or": BINARY["||"], "mod": BINARY["%"]}
_UNARY = UNARY | {"minus": "neg", "load": "load"}
_WORDS = {"true": Const(True), "false": Const(False), "undef": UNDEF}


class Expressions:
    """Reads from `tokens`. In a `condition`, `=` is equality; `after_arrow`, `<-` could assign again."""

    def __init__(self, tokens: Tokens, condition: bool = False, after_arrow: bool = False) -> None:
        self.tokens = tokens
        self.condition = condition
        self.after_arrow = after_arrow
        self.open = 0
        self.heights: dict[int, int] = {}

    def _limit(self, depth: int) -> None:
        limits.enforce(depth, limits.NESTING, "nested operations", self.tokens.file, self.tokens.line)

    def _node(self, op: str, *args: Operand, callee: str = "") -> Expr:
        node = Expr(op, args, callee)
        self.heights[id(node)] = 1 + max([self.heights.get(id(a), 0) for a in args], default=0)
        self._limit(self.heights[id(node)])
        return node

    def expression(self) -> Operand:
        test = self._binary(1)
        if not self.tokens.take("?"):
            return test
        self.open += 1
        yes = self.expression()
        self.tokens.need(":")
        no = self.expression()
        self.open -= 1
        return self._node("select", test, yes, no)

    def listed(self) -> tuple[Operand, ...]:
        found = [self.expression()]
        while self.tokens.take(","):
            found.append(self.expression())
        return tuple(found)

    def arguments(self) -> tuple[Operand, ...]:
        self.tokens.need("(")
        found = () if self.tokens.peek() == ")" else self.listed()
        self.tokens.need(")")
        return found

    def _binary(self, loosest: int) -> Operand:
        tokens = self.tokens
        self.open += 1
        self._limit(self.open // 2)
        left, compared_at = self.unary(), 0
        while True:
            if tokens.peek() == "<-":  # `x<-1` inside an expression compares with minus one
                if self.after_arrow:
                    tokens.fail("a second `<-` could assign or compare; write `< -`, or two statements")
                tokens.items[tokens.at : tokens.at + 1] = ["<", "-"]
            sign = tokens.peek().lower()
            if sign == "=" and not self.condition:
                tokens.fail("a second `=` could assign or compare; write `==`, or two statements")
            if sign in ("**", "++", "--"):
                tokens.fail(f"`{sign}` is not an operator here; put a space between the signs if they are two")
            op, level = _BINARY.get("==" if sign == "=" else sign, ("", 0))
            if level < loosest:
                self.open -= 1
                return left
            if level == compared_at:
                tokens.fail("comparisons do not chain; write `a < b && b < c`")
            compared_at = level if op in COMPARISONS else 0
            tokens.next()
            left = self._node(op, left, self._binary(level + 1))

    def unary(self) -> Operand:
        self.open += 1
        self._limit(self.open // 2)
        found = self._prefixed()
        self.open -= 1
        return found

    def _prefixed(self) -> Operand:
        tokens = self.tokens
        sign = tokens.peek().lower()
        if sign == "-" and is_number(tokens.peek(1)):
            tokens.next()
            return self._number(-1)
        if sign in _UNARY:
            tokens.next()
            return self._node(_UNARY[sign], self.unary())
        if sign == "not":  # the word takes a whole comparison, as it does in English
            tokens.next()
            return self._node("not", self._binary(BINARY["=="][1]))
        if sign == "+":
            tokens.next()
            return self.unary()
        if sign == "&":
            tokens.next()
            match self.unary():
                case str(variable):
                    return Address(variable)
                case Expr("load", (array, index)):
                    return self._node("ptradd", array, index)
            tokens.fail("`&` takes a variable or an element, as in `&x` or `&a[i]`")
        found = self._primary()
        while tokens.take("["):
            found = self._node("load", found, self.expression())
            tokens.need("]")
        return found

    def _primary(self) -> Operand:
        tokens = self.tokens
        token, following = tokens.peek(), tokens.peek(1)
        if is_name(token):
            if token.lower() in _WORDS:
                return _WORDS[tokens.next().lower()]
            if following == "[" and (token == "M" or token.lower() == "mem"):
                tokens.next()
                return MEMORY
            if tokens.take("call") or following == "(":
                return self._call()
            return tokens.variable()
        if is_number(token):
            return self._number(1)
        if token[:1] == '"':
            return Const(tokens.quoted())
        if tokens.take("@"):
            op = tokens.name("an operation")
            if op not in ARITY:
                tokens.fail(unknown("operation", op, ARITY))
            args = self.arguments()
            if len(args) != ARITY[op]:
                tokens.fail(f"@{op} takes {ARITY[op]} operands, not {len(args)}")
            return self._node(op, *args)
        if not tokens.take("("):
            tokens.expected("a variable or a number")
        inner = self.expression()
        tokens.need(")")
        return inner

    def _call(self) -> Operand:
        tokens = self.tokens
        if tokens.peek().lower() in ("phi", "φ", "ϕ", "read"):
            tokens.fail(f"{tokens.peek()} must be the whole right side of an assignment")
        callee = tokens.name("a function's name")
        if tokens.peek() == "(":
            return self._node("call", *self.arguments(), callee=callee)
        if not tokens.take(",") and not is_number(tokens.peek()):
            return self._node("call", Expr("pending", ()), callee=callee)
        if not (is_number(tokens.peek()) and tokens.peek().isdigit()):
            tokens.expected(f"the number of `param`s; to pass values, write `{callee}(a, b)`")
        return self._node("call", Expr("pending", (self._number(1),)), callee=callee)

    def _number(self, sign: int) -> Const:
        tokens = self.tokens
        text = tokens.next().lower()
        limits.enforce(len(text), limits.NUMBER_DIGITS, "digits", tokens.file, tokens.line)
        if not NUMBER.fullmatch(text):
            tokens.fail(f"{text[:40]!r} is not a number; a product needs its `*`")
        if not text.isdigit() and not text.startswith("0x"):
            return Const(sign * float(text))
        value = sign * int(text, 10 if text.isdigit() else 16)
        if not MIN <= value <= MAX:
            tokens.fail(f"{value} does not fit in 64 bits")
        return Const(value)
