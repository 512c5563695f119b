"""Damaged programs are refused with a message, or else are analyzed, rewritten and read back.

MEETPOINT_FUZZ_CASES sets how many each reader gets, for a longer run.
"""

import contextlib
import json
import os
import random
import re

import pytest

import dataflow
from dataflow.passes.mem2reg import mem2reg
from dataflow.passes.ssa import to_ssa
from dataflow.passes.ssa_verify import verify_ssa
from tests.support.commands import CASES, EXAMPLES, ROOT
from tests.support.structured_programs import PRELUDE, Generator

TRIES = int(os.environ.get("MEETPOINT_FUZZ_CASES", "700"))
TAC = r"""
func f(a, b) { param a; param b; c = call g, 2; return c ? -a : ~b }
func g(x, y) {
  p = alloca; store x, p; q = &y; M[x] = *q << 2; x += load p
  (1) if not x <> 3 and y mod 2 then goto (4) else 2
  2. x--; `a b` = @fadd(1.5, 0x1F); print "hi", `a b`, (call f), M[x + 1]
  label L 4: v[x] := &v[1]; return x
}
print f(1, 2) || undef
"""
COURSE_TAC = """
global g = 3
FUNCTION f :
PARAM a
PARAM b
DEC v 8
t := &v
*t := a ** #2 if b
if-false a > #-1 goto(OUT):
(j<, a, b, OUT)
(+, a, g, b)
OUT: RETURN b
FUNCTION main :
h = @f
ARG #1
ARG #2
r := CALL h
p = @new(@record("x", null))
WRITE r, @member(*p, "x") == null
"""
WHILE = """
[x := 5]1; [y := 1]²; p := &y;
while [x > 1]^3 do
  if not x = 2 then (y := x * y; skip) elif x < 0 then *p := 0 else begin var z := 2; write z ** 2 end fi;
  [x := x - 1]_5
od;
repeat read z; if ... then x := ? until z = 5
while y > 100 do
  y := y / 2
  write y
"""
BRIL = r"""
@main {
  n: int = const 2; f: float = const -1.5e3; c: char = const '\n'; u: int = undef;
  p: ptr<int> = alloc n; store p n; set i n; set j u;
.loop:
  i: int = get; j: int = get; one: int = const 1; k: int = sub i one; more: bool = gt k one;
  set i k; set j i; br more .loop .done;
.done:
  x: int = phi k .loop; y: int = call @twice x; l: int = load p; print x y f c l more; free p; ret;
}
@twice(a: int): int { b: int = add a a; nop; ret b; }
"""
ODD = [
    *"\"'`\\\n\r\t\0(){}[]<>,.:;=%@!#-*&0",
    "é",
    "²",
    "٣",
    "\u2028",
    "\ufeff",
    "9" * 30,
    "1e999",
    "null",
    "[]",
]


def samples(format):
    if format == "tac":
        return [TAC, COURSE_TAC] * 6 + [path.read_text(encoding="utf-8-sig") for path in sorted(CASES.glob("*.tac"))]
    if format == "structured":
        files = [(EXAMPLES / name).read_text() for name in ("cells.tip", "Primes.java")]
        return [WHILE, WHILE, *files, *(PRELUDE + Generator(seed).program(1, 2) for seed in range(2))]
    if format == "llvm":
        return [path.read_text() for path in sorted((ROOT / "tests" / "llvm").glob("*.ll"))]
    texts = [BRIL, (EXAMPLES / "gcd.bril").read_text()]
    return texts if format == "bril" else [dataflow.unparse(dataflow.parse(t, "bril"), "json") for t in texts]


def damaged(rng, text):
    """The text with a few of its words or lines deleted, swapped, repeated or replaced."""
    pieces = text.splitlines(True) if rng.random() < 0.25 else re.findall(r"\s*\w+|\s*\S", text)
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        here, there = rng.randrange(len(pieces)), rng.randrange(len(pieces))
        alike = [p for p in pieces if p[-1:].isalnum() == pieces[here][-1:].isalnum()]
        pieces[here] = rng.choice(
            [
                "",
                rng.choice(ODD),
                pieces[here] + rng.choice(ODD),
                pieces[here] + pieces[there],
                *rng.choices(alike, k=3),
            ]
        )
    return "".join(pieces)


def damaged_json(rng, text):
    data = json.loads(text)
    places, todo = [], [data]
    while todo:
        node = todo.pop()
        keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
        places += [(node, key) for key in keys]
        todo += [node[key] for key in keys]
    for (node, key), (other, other_key) in zip(rng.sample(places, 2), rng.sample(places, rng.randint(1, 2))):
        words = ["livein", "goto", "M", "07", "a.b", "phi", "get", "set", "jmp", "ret"]
        alike = [n[k] for n, k in places if type(n[k]) is type(node[key])]
        value = rng.choice([other[other_key], rng.choice([*ODD, *words, None, 1.5, True, {}]), rng.choice(alike)])
        node[key] = json.loads(json.dumps(value))
    return json.dumps(data)


def output(program, steps=3000):
    """What it prints, if it runs to its end."""
    with contextlib.suppress(dataflow.MeetpointError):
        arguments = [6] * len(program["main"].params)
        return dataflow.execute(program, arguments, input=[3, 5, 2], max_steps=steps).output


def exercise(program, format):
    for function in program:
        dataflow.solve("liveness", function)
        assert verify_ssa(to_ssa(function)) == []
    wanted = output(program, 300)  # a rewrite may add steps
    rewrites = [lambda f: f, to_ssa, mem2reg, lambda f: dataflow.from_ssa(to_ssa(f))]
    for rewrite in rewrites:
        rewritten = program.replacing(map(rewrite, program))
        for target in ["llvm"] if format == "llvm" else ["tac", "bril", "json"]:
            try:
                text = dataflow.unparse(rewritten, target)
            except dataflow.UnsupportedError:
                assert target != "tac"
                continue
            again = dataflow.parse(text, target)
            if (
                rewrite is rewrites[0]
                and target == format
                and not (format != "tac" and any(f.has_phis for f in program))
            ):
                assert again == program
            assert wanted is None or output(again) == wanted


@pytest.mark.parametrize("format", ["tac", "structured", "bril", "json", "llvm"])
@pytest.mark.filterwarnings("ignore::dataflow.errors.InputWarning")
def test_damaged_programs(format):
    rng, texts, accepted = random.Random(TRIES), samples(format), 0
    for _ in range(TRIES):
        damage = damaged_json if format == "json" and rng.random() < 0.8 else damaged
        text = damage(rng, rng.choice(texts))
        try:
            try:
                program = dataflow.parse(text, format, "input")
            except dataflow.InputError as error:
                assert str(error).startswith("input:")
                assert error.column or format != "structured"
                continue
            accepted += 1
            exercise(program, format)
        except Exception as error:
            error.add_note(text)
            raise
    assert TRIES / 50 < accepted < TRIES
