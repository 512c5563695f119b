"""LaTeX: hostile text stays text, and a table stays on the page."""

import re
import shutil
import subprocess

import pytest

import alloc
import dataflow
from dataflow.render import latex
from dataflow.render.document import Code, Heading, Table, to_latex
from tests.support.commands import EXAMPLES

ODD = "".join(map(chr, range(32, 127))) + " é ç ñ λ φ ω ς 中 ð « ⊥ ∪ 😀 --- '' !` \t\x1b"


def test_letters_that_latex_lacks_are_spelled_out():
    assert latex.text("é λ φ 中 a--b") == r"\'{e} $\lambda$ $\phi$ (U+4E2D) a-{}-b"
    assert to_latex([Heading(ODD), ODD, Code(ODD), Table([ODD], [[ODD]])]).isascii()


def test_a_long_table_comes_in_pieces_and_a_wide_one_wraps():
    text = to_latex([Table(["n", "words"], [[str(n), "word " * 40] for n in range(50)])])
    assert re.findall(r"^(\d+) & \\parbox", text, re.M) == [str(n) for n in range(50)]
    assert text.count("n & words") == text.count(r"\begin{tabular}") > 1


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_it_compiles_and_stays_on_the_page(tmp_path):
    squares = dataflow.read(EXAMPLES / "squares.tac")["main"]
    words = [ODD[n : n + 12] for n in range(0, len(ODD), 12)]
    fragments = [
        to_latex([Heading(ODD[-40:]), *words, Code("\n".join(words)), Table(["*", "["], [[w, w] for w in words])]),
        *(dataflow.report(dataflow.steps(spec, squares), "latex") for spec in ("reaching_definitions", "intervals")),
        alloc.report(alloc.exercise("not-optimal", 2), "latex", solution=True),
    ]
    body = "\n".join(fragments)
    (tmp_path / "a.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}")
    subprocess.run(["pdflatex", "-interaction=batchmode", "a"], cwd=tmp_path, check=True, capture_output=True)
    overruns = re.findall(r"Overfull \\[hv]box \(([\d.]+)pt", (tmp_path / "a.log").read_text(encoding="latin-1"))
    assert max(map(float, overruns), default=0) < 72  # less than the margin
