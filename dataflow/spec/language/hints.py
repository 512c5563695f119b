"""What a spec's author probably meant, where a textbook's word or notation is not ours."""

import re
from collections.abc import Iterable

from dataflow import text
from dataflow.ir.spelling import BINARY, UNARY

_SYNONYMS = {
    "everything": ("all", "universe", "u", "variables", "definitions", "expressions", "copies", "blocks"),
    "defs": ("dest", "lhs", "written"),
    "uses": ("args", "rhs"),
    "computed": ("expr", "expression"),
    "before": ("in",),
    "after": ("out",),
    "union": ("∪", "|", "or", "may"),
    "intersection": ("∩", "&", "and", "must"),
    "id": ("copy", "assign", "mov", "move", "="),
    "ret": ("return",),
    "jmp": ("goto",),
    "br": ("if", "branch"),
}
_MEANT = {word: ours for ours, words in _SYNONYMS.items() for word in words}
_MEANT |= UNARY | {sign: op for sign, (op, _) in BINARY.items()}
# By a word that shows what kind of word was wanted: the words that have no single twin, and what to say of them.
_ADVICE = {
    "boundary": (("init", "initial", "start"), "facts start as the identity of `meet`; `boundary` is what flows in"),
    "gen": (("transfer", "in", "out"), "the equation is always gen | (incoming - kill), so give `gen` and `kill`"),
    "everything": (("empty", "none", "nothing"), "the empty set is {}"),
    "unset": (("top", "bottom", "bot", "unknown", "undef", "nac"), "`any` is any value, and `unset` is no value yet"),
}


def unknown(what: str, word: str, known: Iterable[str]) -> str:
    """Like `text.unknown`, which goes by spelling alone."""
    known, lower = list(known), word.lower()
    if _MEANT.get(lower) in known:
        return f"unknown {what} {word!r}; did you mean {_MEANT[lower]!r}?"
    for sign, (words, advice) in _ADVICE.items():
        if sign in known and lower in words:
            return f"unknown {what} {word!r}; {advice}"
    return text.unknown(what, word, known)


def syntax_hint(formula: str) -> str:
    """What to append to the message for a formula that does not parse."""
    hint = "; union is `|`, intersection `&` and difference `-`" if re.search(r"[∪∩\\∖]", formula) else ""
    if re.search(r"\bdef\b", formula):  # Python's parser takes this and `in` for keywords
        return hint + "; did you mean 'defs'?"
    if re.search(r"\.in\b", formula):
        return hint + "; a needed spec has `.before` and `.after`"
    if re.search(r"(^|[-|&(])\s*in\b", formula):
        return hint + "; did you mean 'incoming'?"
    if re.search(r"&&|\|\||!(?!=)|\?", formula):
        return hint + "; write `and`, `or`, `not` and `X if C else Y`"
    return hint
