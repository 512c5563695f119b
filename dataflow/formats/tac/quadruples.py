"""Quadruples, `(op, first, second, result)`, as the three-address statements that they stand for."""

import re

from dataflow.errors import InputError
from dataflow.formats.tac.expressions import INFIX

_FIELD = r"\s*([^,]*?)\s*"
_QUADRUPLE = re.compile(
    rf"(?P<label>\s*(?:\(\s*\d+\s*\)|\d+|\w+(?=\s*:))?\s*[:.)]?\s*)\({_FIELD},{_FIELD},{_FIELD},{_FIELD}\)"
    r"(?P<rest>\s*;?\s*(?:(?:#|//).*)?)"
)
_FULL_WIDTH = str.maketrans("（），：", "(),:")
_LONGEST = 400  # characters of a line that is tried
_BLANKS = ("", "-", "_", "/", "–", "—", "−", "--", "null")
_RELATIONS = {"#": "!=", "=": "==", "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_RELATIONS |= {sign: sign for sign in ("==", "!=", "<>", "<", "<=", ">", ">=", "≠", "≤", "≥")}
# By the operator and the fields that are filled in: a is the first, b the second and r the result.
_FORMS = {
    **{(op, "ar"): "{r} = {a}" for op in ("=", ":=", "←", "assign", "mov")},
    **{(op, "ar"): "{r} = -({a})" for op in ("-", "@", "minus", "uminus", "neg")},
    **{(op, "ar"): "{r} = !{a}" for op in ("!", "not")},
    **{(op, "abr"): f"{{r}} = {{a}} {op} {{b}}" for op in (*INFIX, "**", "<>", "×", "÷", "−", "–")},
    ("=", "abr"): "{r} = {a} == {b}",
    ("=[]", "abr"): "{r} = {a}[{b}]",
    ("[]=", "abr"): "{r}[{b}] = {a}",
    ("=[]", "ar"): "{r} = {a}",
    ("[]=", "ar"): "{r} = {a}",
    **{(op, "r"): "goto {r}" for op in ("j", "jmp", "jump", "goto")},
    **{(op, "ar"): "if {a} goto {r}" for op in ("jnz", "jt", "if")},
    **{(op, "ar"): "ifFalse {a} goto {r}" for op in ("jz", "jez", "jf", "iffalse")},
    **{(f"j{op}", "abr"): f"if {{a}} {sign} {{b}} goto {{r}}" for op, sign in _RELATIONS.items()},
    **{(op, only): f"{op} {{{only}}}" for op in ("param", "read", "write", "print", "label") for only in "ar"},
    **{(op, only): f"return {{{only}}}" for op in ("ret", "return") for only in "ar"},
    **{(op, ""): "return" for op in ("ret", "return")},
    **{(op, ""): "halt" for op in ("halt", "sys", "end")},
    ("call", "a"): "call {a}",
    ("call", "ab"): "call {a}, {b}",
    ("call", "ar"): "{r} = call {a}",
    ("call", "abr"): "{r} = call {a}, {b}",
}


def as_statement(text: str, file: str, line: int) -> str:
    """The line as a statement if it is a quadruple, and otherwise as it is.

    >>> as_statement("(2) (j<, a, 5, (7))", "", 1)
    '(2)  if a < 5 goto (7)'
    """
    plain = text if text.isascii() else text.translate(_FULL_WIDTH)
    found = plain.count(",") >= 3 and len(plain) <= _LONGEST and _QUADRUPLE.fullmatch(re.sub(r"\s+", " ", plain))
    if not found or any(field.count("(") != field.count(")") for field in found.groups()[1:5]):
        return text
    op, *values = found.groups()[1:5]
    fields = {name: value for name, value in zip("abr", values) if value.lower() not in _BLANKS}
    form = _FORMS.get((op.lower(), "".join(fields)))
    if form is None:
        known = any(op.lower() == name for name, _ in _FORMS)
        cause = f"{op!r} does not take these fields" if known else f"there is no operator {op!r} for a quadruple"
        raise InputError(f"{cause}; the form is (op, first, second, result), with - for a blank", file, line)
    return f"{found['label']} {form.format(**fields)}"
