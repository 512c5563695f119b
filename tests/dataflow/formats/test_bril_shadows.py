"""Phis survive a trip through Bril's `set` and `get`."""

import dataflow

TWO_SWAPS = """
@main(a: int, b: int, c: int) {
  set a b; set b a;
.one:
  a: int = get; b: int = get;
  set a c; set c a;
.two:
  a: int = get; c: int = get;
  print a b c;
}
"""


def test_one_variable_may_have_several_phis():
    program = dataflow.parse(TWO_SWAPS, "bril")
    assert program["main"].variables == ("a", "b", "c")
    assert dataflow.execute(program, [1, 2, 3]).output == ["3 1 2"]
    assert dataflow.parse(dataflow.unparse(program, "json"), "json")["main"].variables == ("a", "b", "c")


def test_a_shadow_with_a_get_that_is_no_phi_stays_a_variable():
    program = dataflow.parse(TWO_SWAPS.replace("print a b c;", "print a b c; a: int = get; print a;"), "bril")
    assert "a.shadow" in program["main"].variables
    assert dataflow.execute(program, [1, 2, 3]).output == ["3 1 2", "3"]
