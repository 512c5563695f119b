"""Instructions of one kind that have changed places are never called invalid. The interpreter says what is right."""

import random

import pytest

import alloc
import dataflow
from alloc.check.fault import status_of
from alloc.check.rewritten import check_rewritten
from tests.support.mutants import broken

NAMES = "abcdefgh"
INPUTS = dict(zip(NAMES, (3, -8, 21, 55, -144, 377, 987, -2584)))
DOUBLES = "read a, b; x = a + a; y = b + b; if a goto L; print x, y; return; L: print x, y"
SWAPPED = "read r0, r1; r2 = r1 + r1; r3 = r0 + r0; if r0 goto L; print r3, r2; return; L: print {}, {}"


def sources(rng, reads_inputs):
    """A loop, and the same with independent statements in another order."""

    def block():
        op = rng.choice("+-")
        statements = [(rng.choice(NAMES), *rng.sample(NAMES, 2)) for _ in range(rng.randrange(2, 12))]
        shuffled = list(statements)
        for n in rng.choices(range(len(statements) - 1), k=30):
            first, second = shuffled[n : n + 2]
            if first[0] not in second and second[0] not in first:
                shuffled[n : n + 2] = second, first
        return ["; ".join(f"{x} = {y} {op} {z}" for x, y, z in each) for each in (statements, shuffled)]

    start, shown = f"read {', '.join(NAMES)}; " * reads_inputs, "; ".join(f"print {x}" for x in rng.sample(NAMES, 5))
    for first, second, third in zip(block(), block(), block()):
        yield f"{start}{first}; i = 0; L: {second}; i = i + 1; if i < 3 goto L; {third}; {shown}"


def status(original, rewritten):
    return status_of(check_rewritten(original, rewritten, 6).faults)


@pytest.mark.parametrize("reads_inputs", [True, False])
def test_any_number_of_them(reads_inputs):
    found = []
    for seed in range(30):
        original, shuffled = (dataflow.parse(text)["main"] for text in sources(random.Random(seed), reads_inputs))
        found.append(status(original, alloc.allocate(shuffled, 6, "irc").function))
    assert "invalid" not in found and found.count("cannot check") > 20


def test_a_mistake_among_them_is_still_found():
    found = []
    for seed in range(30):
        rng = random.Random(seed)
        original, shuffled = map(dataflow.parse, sources(rng, reads_inputs=True))
        allocated = alloc.allocate(shuffled["main"], 6, "irc").function
        mutant = broken(allocated, rng)
        try:
            before, after = (
                dataflow.execute(each, input=INPUTS.values()) for each in (original, original.replacing([mutant]))
            )
        except dataflow.MeetpointError:
            continue
        if before.output != after.output:
            found.append(status(original["main"], mutant))
    assert len(found) > 8 and set(found) == {"invalid"}


@pytest.mark.parametrize(
    ("original", "rewritten", "expected"),
    [
        ("x = a + b; y = c + d; print x; print y", "r1 = r2 + r3; r0 = r0 + r4; print r0; print r1", "cannot check"),
        ("x = a + b; y = c + d; print x; print y", "r0 = r0 + r1; r0 = r2 + r3; print r0; print r0", "invalid"),
        ("x = a + b; y = c + d; print x, y, a", "r1 = r2 + r3; r0 = r0 + r4; print r0, r1, r4", "cannot check"),
        ("x = a + b; y = c + d; print x, y, a", "r1 = r2 + r3; r0 = r0 + r4; print r0, r1, r5", "invalid"),
        ("read a, b; x = -a; y = -b; print x, y", "read r0, r1; r2 = -r1; r3 = -r0; print r3, r2", "cannot check"),
        ("read a, b; x = -a; y = -b; print x, y", "read r0, r1; r2 = -r1; r3 = -r0; print r2, r3", "invalid"),
        (DOUBLES, SWAPPED.format("r3", "r2"), "cannot check"),
        (DOUBLES, SWAPPED.format("r2", "r3"), "invalid"),
        ("read a, b; x = -a; goto L; L: y = -b; print x", "read r0, r1; r1 = -r1; r0 = -r0; print r0", "cannot check"),
        ("read p, q; *p = 1; *q = 1", "read r0, r1; *r1 = 1; *r0 = 1", "cannot check"),
        ("read a, b; print a; print b", "read r0, r1; print r1; print r0", "invalid"),
        ("read p; x = *p; *p = 1; y = *p; print x, y", "read r0; r1 = *r0; *r0 = 1; r2 = *r0; print r2, r1", "invalid"),
    ],
)
def test_examples(original, rewritten, expected):
    assert status(dataflow.parse(original)["main"], dataflow.parse(rewritten)["main"]) == expected
