"""Graphviz: users' text as DOT labels, and DOT as SVG.

Name nodes `n0`, `n1`... and keep users' text to labels, through `quoted` or `markup`.
"""

import html
import shutil
from collections.abc import Iterable
from functools import cache
from typing import Any

from dataflow.errors import UnsupportedError
from dataflow.text import captured_stderr, one_line

FONT = "Courier"  # Graphviz knows its widths without any font installed


def markup(text: str) -> str:
    """Text for the inside of an HTML-like label, `label=<...>`. Graphviz expands `\\N` even there."""
    escaped = html.escape(one_line(text).replace("\\", "\\\\"), quote=False)
    return escaped.replace("]", "&#93;")  # it hands the label to an XML parser, which refuses `]]`


def quoted(*lines: str, left: bool = False) -> str:
    r"""A DOT string that shows these lines as they are, centered or flush left.

    >>> print(quoted('say "hi"', r"a\N &lt;"))
    "say \"hi\"\na\\N &amp;lt;"
    """
    escaped = [one_line(line).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines]
    return '"' + ("".join(line + "\\l" for line in escaped) if left else "\\n".join(escaped)) + '"'


def graph(statements: Iterable[str], kind: str = "digraph") -> str:
    """A whole DOT graph, in the product's font."""
    fonts = [f'{part} [fontname="{FONT}"]' for part in ("graph", "node", "edge")]
    return "\n".join([f"{kind} {{", *(f"  {statement};" for statement in (*fonts, *statements)), "}\n"])


def cluster(number: int, label: str, statements: Iterable[str]) -> str:
    """A statement that frames one function's part of a graph."""
    inside = [f"label={quoted(label)}", "labelloc=t", "color=gray", *statements]
    return f"subgraph cluster{number} {{\n" + "".join(f"    {line};\n" for line in inside) + "  }"


@cache
def _graphviz() -> Any:
    """None where pygraphviz has no wheel. The wheel's fontconfig complains once of a newer system's settings."""
    try:
        import pygraphviz
    except ImportError:
        return None
    with captured_stderr():
        pygraphviz.AGraph(string="graph { a }").draw(format="svg", prog="dot")
    return pygraphviz


def _drawn_by_program(dot: str, layout: str) -> bytes:
    program = shutil.which("dot")
    if not program:
        raise UnsupportedError("pictures need Graphviz: install it, with `dot` on the PATH, or use --format dot")
    import subprocess

    done = subprocess.run([program, f"-K{layout}", "-Tsvg"], input=dot.encode(), capture_output=True)
    if b"<svg" not in done.stdout:
        raise UnsupportedError(f"Graphviz drew nothing: {done.stderr.decode(errors='replace').strip()[:300]}")
    return done.stdout


def to_svg(dot: str, layout: str = "dot") -> str:
    """One `<svg>` element, fit for a file or for the inside of a page."""
    library = _graphviz()
    drawn = library.AGraph(string=dot).draw(format="svg", prog=layout) if library else _drawn_by_program(dot, layout)
    svg: str = drawn.decode()
    return svg[svg.index("<svg") :]
