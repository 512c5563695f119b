"""mem2reg on three-address code, judged by the interpreter and by SSA construction."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dataflow
from dataflow.passes.mem2reg import mem2reg, promote_cells
from dataflow.passes.ssa import construct_ssa
from dataflow.passes.ssa_verify import verify_ssa
from dataflow.teach import strategies
from tests.support.commands import command, report
from tests.support.properties import examples


def checked(text, *arguments):
    """The promotion, once it is known to be strict SSA that prints the same, also when read back."""
    program = dataflow.parse(text)
    promotion = promote_cells(program["main"])
    after = program.replacing([promotion.function])
    assert verify_ssa(promotion.function) == []
    for version in after, dataflow.parse(dataflow.unparse(after)):
        assert dataflow.execute(version, arguments).output == dataflow.execute(program, arguments).output
    return promotion


@examples(50)
@given(strategies.sources(blocks=7, variables=4, nested=True, pointers=False), st.booleans())
def test_variables_kept_in_cells_come_back(source, indirectly):
    """Indirectly, each cell's address is kept in another, so that it takes two rounds."""
    _, body, helpers = re.split(r"(?<={)\n|\n(?=})", source, maxsplit=2)
    plain = f"a = 3; b = 4\n{body}"
    cells = "".join(f"p{name} = alloca; q{name} = alloca; *q{name} = p{name}\n" for name in "abcd")
    in_cells = re.sub(r"\b([a-d])\b", r"*(*q\1)" if indirectly else r"*p\1", plain)
    promotion = checked(f"func main() {{\n{cells}{in_cells}\n{helpers}")
    assert all(outcome.promoted for outcome in promotion.outcomes)
    phis = sum(len(block.phis) for block in promotion.function.blocks)
    assert phis <= construct_ssa(dataflow.parse(plain)["main"]).phis


@pytest.mark.parametrize(
    "code, reason, phis",
    [
        ("store 1, p", "never loaded", 0),
        ("x = load p", "never stored", 0),
        ("store n, p; if n goto L; print 0; L: print *p", "stored once, before every load", 0),
        ("store 1, p; print *p; store 2, p; print *p", "used in one block", 0),
        # The load comes before the only store, in the one block of a loop.
        ("i = 0; L: x = load p; i = i + 1; store i, p; if i < 3 goto L; print x", "renamed", 1),
        # The stored value does not dominate the phi, so the undef stays.
        ("if n < 0 goto L; x = n + 1; store x, p; L: print *p", "renamed", 1),
        ("x = n + 1; if n < 0 goto L; store x, p; L: print *p", "renamed", 0),
        ("if n < 0 goto L; store n, p; L: print *p", "renamed", 0),
        ("L: if n != 4 goto M; store 7, p; M: n = n - 1; if n goto L; print *p", "renamed", 0),
        ("store n, p; L: *p = *p; n = n - 1; if n goto L; print *p", "renamed", 0),
        ("store 1, p; if n goto L; store true, p; L: print *p", "renamed", 1),
    ],
)
def test_shortcuts_and_folding(code, reason, phis):
    promotion = checked(f"live-in: n\np = alloca\n{code}", 5)
    assert promotion.outcomes[0].promoted and promotion.outcomes[0].reason.startswith(reason)
    assert promotion.phis == phis


@pytest.mark.parametrize(
    "code, reason",
    [
        ("f(p)", "line 2 passes its address to f"),
        ("M[0] = p", "line 2 stores its address"),
        ("store p, p", "line 2 stores its address"),
        ("x = p[1]", "line 2 indexes it"),
        ("return p", "line 2 returns its address"),
        ("q = p", "line 2 uses its address as a value"),
        ("print *p + *(p + 0)", "line 2 uses its address as a value"),
        ("store 1, p if c", "line 2 accesses it under a guard"),
        ("q = &p", "the address of p itself is taken"),
        ("live-out: p", "its address is live out"),
    ],
)
def test_why_a_cell_stays(code, reason):
    (outcome,) = promote_cells(dataflow.parse(f"p = alloca\n{code}")["main"]).outcomes
    assert (outcome.promoted, outcome.reason) == (False, reason)


def test_a_cell_is_freed_by_promoting_the_one_that_points_to_it():
    promotion = checked("p = alloca; q = alloca; store p, q; store 1, p; *(*q) = *(*q) + 1; print *p")
    assert str(promotion.function).count("alloca") == 0


@pytest.mark.parametrize(
    "text",
    [
        "x = 1; r = &x; p = alloca; store x, p; *r = 2; print *p, x",
        "x = 1; r = &x; p = alloca; store 5, p; x = load p; print *r; *r = 6; print x",
        "p = alloca; store 1, p; x = load p; store 2, p; print x, *p",
        "p = alloca; store 1, p; a = p; p = alloca; store 2, p; print *a, *p",
        "i = 0; L: p = alloca; store i, p; i = *p + 1; if i < 3 goto L; print *p",
        "x = 3; p = alloca; store &x, p; q = load p; *q = 4; print x",
    ],
)
def test_aliases_and_reassigned_names(text):
    assert any(outcome.promoted for outcome in checked(text).outcomes)


def test_a_live_out_name_keeps_its_definition():
    function = mem2reg(dataflow.parse("p = alloca; store 4, p; x = load p\nlive-out: x")["main"])
    assert [str(i) for i in function.instructions()] == ["x = 4"]


def test_a_long_chain_of_loads_and_stores():
    steps = "".join(f"L{n}:\nx{n} = load p\nstore x{n}, p\n" for n in range(3000))
    assert str(mem2reg(dataflow.parse(f"p = alloca\nstore 1, p\n{steps}print *p")["main"])).endswith("print 1")


def test_the_command(save, tmp_path):
    path = save("in.tac", "p = alloca\nq = alloca\nstore 1, p\nif c goto J\nstore 2, p\nJ: f(q, *p)\n")
    (found,) = report("dataflow", "mem2reg", path, "--steps")
    assert [(cell["name"], cell["promoted"]) for cell in found["cells"]] == [("p", True), ("q", False)]
    assert found["steps"][0]["placement"][0]["phis"] == [{"block": "J", "frontier_of": "B2"}]
    assert "p.1 = phi(B1: 1, B2: 2)" in command("dataflow", "mem2reg", path).stdout
    assert "phi(" not in command("dataflow", "mem2reg", path, "-o", tmp_path / "out.tac").stdout
    assert "f(q, p.1)" in (tmp_path / "out.tac").read_text()
