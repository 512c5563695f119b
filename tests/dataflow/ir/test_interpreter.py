"""What programs print, and how they fail."""

import ctypes
import operator
import random

import pytest

import dataflow


def printed(text, *arguments, format="tac", **options):
    return " ".join(dataflow.execute(dataflow.parse(text, format), arguments, **options).output)


@pytest.mark.parametrize(
    "text, output",
    [
        ("print 7 / 2, -7 / 2, 7 / -2, -7 % 2, 7 % -2", "3 -3 -3 -1 1"),
        ("print 9223372036854775807 + 1, -9223372036854775808 / -1", "-9223372036854775808 " * 2),
        ("print 1 << 63 >> 63, 6 & 3, 6 | 3, 6 ^ 3, ~0, !5", "-1 2 7 5 -1 0"),
        ("print 1 + 2 * 3, (1 + 2) * 3, 8 - 4 - 2, 1 < 2 == 1, 1 | 2 & 0", "7 9 2 1 1"),
        ("print 0 && 1 / 0, 3 || 1 / 0, 1 ? 4 : 1 / 0", "0 1 4"),
        ("a[2] = 5; b[2] = 6; M[2] = 7; p = &a[1]; print a[2], b[2], mem[2], p[1]", "5 6 7 5"),
        ("x = 1; p = &x; *p = 9; print x", "9"),
        ("func set(p) { *p = 4 }\nx = 1; set(&x); print x", "4"),
        (
            "func f(a, b) { return a - b }\nparam 9; param 5; param 1; param (call f, 2); print (call f, 2)",
            "5",
        ),
        ("func stop() { halt }\nprint 1; stop(); print 2", "1"),
        ("func down(n) { return n ? down(n - 1) + 1 : 0 }\nprint down(5000)", "5000"),
        ("x = y; print 1", "1"),
    ],
)
def test_output(text, output):
    assert printed(text) == output.strip()


def test_integers_wrap_as_the_machines_do():
    rng = random.Random(1)
    for sign, compute in {"+": operator.add, "-": operator.sub, "*": operator.mul, "^": operator.xor}.items():
        for _ in range(40):
            a, b = (rng.randint(-(2**63), 2**63 - 1) for _ in "ab")
            assert printed(f"print a {sign} b", a, b) == str(ctypes.c_int64(compute(a, b)).value)


def test_arguments_go_to_parameters_and_then_inputs():
    assert printed("live-in: z\nread r; print z, a, b, r", 1, "a=7", 2, input=[9]) == "1 7 2 9"


@pytest.mark.parametrize(
    "value, output",
    [
        ("0.5", "0.50000000000000000"),
        ("-0.0", "-0.00000000000000000"),
        ("1e10", "1.00000000000000000e+10"),
        ("1e999", "Infinity"),
    ],
)
def test_bril_floats(value, output):
    assert printed(f"@main {{ x: float = const {value}; print x; }}", format="bril") == output


@pytest.mark.parametrize(
    "text, says",
    [
        ("x = 0\nprint 1 / x", "line 2: division by zero"),
        ("nop\nprint x + 1", "line 2: x has no value"),
        ("x = ?\nif x goto 1", "line 2: the unknown value"),
        ("p = alloca\nprint *p", "line 2: a cell that was never written"),
        ("p = @alloc(2)\np[2] = 1", "line 2: offset 2 is outside"),
        ("p = @alloc(2); @free(p)\n*p = 1", "line 2: this memory was freed"),
        ("read x", "the input has ended"),
        ("f(1)", "no function 'f'"),
        ("A: goto A, B\nB: halt", "may go either way"),
        ("L: goto L", "still running after 1,000 steps"),
    ],
)
def test_traps(text, says):
    with pytest.raises(dataflow.RunError, match=says):
        printed(text, max_steps=1000)
