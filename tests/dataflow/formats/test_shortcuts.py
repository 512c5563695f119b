"""The readers take shortcuts for speed, which must change nothing."""

import dataflow
from dataflow.ir.spelling import BINARY, KEYWORDS


def test_the_shortcut_for_textbook_statements_reads_as_the_general_reader_does():
    def outcome(text):
        try:
            return list(dataflow.parse(text, "tac")["main"].instructions())
        except dataflow.InputError:
            return "refused"

    words = [*sorted(KEYWORDS), "a", "M", "mem", "null", "go", "jmp", "dec", "arg", "live", "global", "Minus", "_"]
    lines = [form.format(word) for word in words for form in ("{} = a - b", "x = {} - b", "x = a * {}")]
    for line in [*lines, *(f"x = a {sign} b" for sign in BINARY)]:
        assert outcome(line) == outcome(f"{line};"), line  # the `;` keeps it from the shortcut
