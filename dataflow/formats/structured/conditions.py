"""The test of an `if` or a loop: where it ends, its label, and whether its `=` compares."""

from attrs import evolve

from dataflow.formats.structured.simple import SimpleStatements
from dataflow.formats.structured.source import Source
from dataflow.formats.structured.syntax import Test
from dataflow.formats.tac.expressions import INFIX
from dataflow.formats.tac.tokens import END
from dataflow.ir import Expr, Operand

_ONLY_INFIX = INFIX.keys() - {"*", "&", "-", "+"}
_PAST_A_TEST = (END, ";", ":=", "{", ")", "}", "]", "if", "while", "for", "else", "then", "do")


class Conditions(SimpleStatements):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.labels: dict[str, int] = {}  # of the function being read, with their lines

    def name_row(self, label: str) -> None:
        if label in self.labels:
            self.source.at -= 1
            self.source.fail(f"label {label!r} is already on line {self.labels[label]}")
        self.labels[label] = self.source.line

    def test(self, word: str) -> tuple[Test, bool]:
        """From its keyword: the test, and whether `word` or a colon follows it, and not C's brackets alone."""
        source = self.source
        start = source.at
        source.next()
        worded = self._reaches(word)
        compares = worded or self.dialect.walrus
        if source.take("["):
            value = self.expressions.whole(self.depth, condition=True)
            source.need("]")
            span = self.span(start)
            span = evolve(span, text=f"{source.written[start]} {source.text(start + 2, source.at - 1)}")
            if label := self.raised_label():
                self.name_row(label)
                span = evolve(span, label=label)
        else:
            bracketed = (
                not worded and source.peek() == "(" and source.after_bracket(source.at).lower() not in _ONLY_INFIX
            )
            source.at += bracketed
            value = self.condition(compares or not bracketed)
            if bracketed:
                source.need(")")
            span = self.span(start)
        return Test(span, value), worded and source.take(word, ":")

    def condition(self, compares: bool) -> Operand:
        source = self.source
        start = source.at
        value = self.expressions.whole(self.depth, condition=compares)
        assigns = isinstance(value, Expr) and value.op == "assign" and not value.callee
        if assigns and source.partners.get(start) != source.at - 1:
            source.at = start
            source.fail("`=` in this test could assign or compare; write `==`, or put the assignment in ( )")
        return value

    def _reaches(self, word: str) -> bool:
        """Whether `then`, `do` or a colon follows the test that starts here."""
        source, position = self.source, self.source.at
        if (self.dialect.typed or self.dialect.tip) and not self.dialect.walrus and source.peek() == "(":
            return word == "then" and source.after_bracket(position) == word
        while (token := source.items[position].lower()) not in _PAST_A_TEST:
            if token == ":" and source.starts_line(position + 1):
                return True
            raised_in_braces = token == "^" and source.items[position + 1] == "{"
            position = source.partners.get(position + raised_in_braces, position) + 1
        return token == word
