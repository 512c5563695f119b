"""What a rewritten function may do, and what is said when it goes wrong."""

import networkx
import pytest

import alloc
import dataflow
from tests.support.commands import command, report
from tests.support.constrained import CALLING


def verdict_on(original, rewritten, registers=3, **options):
    programs = [dataflow.parse(text, "bril" if text.startswith("@") else "tac") for text in (original, rewritten)]
    return alloc.verify(programs[0]["main"], programs[1], registers, **options)


def outputs(text):
    program = dataflow.parse(text, "bril" if text.startswith("@") else "tac")
    pairs = [(1, 2), (2, 1), (2, 2), (0, 3)]
    if program["main"].params:
        return [dataflow.execute(program, pair).output for pair in pairs]
    return [dataflow.execute(program, input=pair).output for pair in pairs]


MAXIMUM = "read a, b; if a < b goto B; print a; return; B: print b"
BRANCH = "read r0, r1; {} goto T; print {}; return; T: print {}"
BRIL = "@main({0}: int, {1}: int) {{ {2} .yes: print {0}; ret; .no: print {1}; }}"
BRIL_TEST = BRIL.format("a", "b", "c: bool = lt a b; br c .yes .no;")
POINTER = "read a, b; p = &a; q = &b; *p = b; print *q, a"
AT_HOME = "read r0; s1 = r0; read r0; s0 = r0; r1 = &{}; *r1 = r0; r1 = &{}; print *r1, s1"
DIFFERENCE = "read a, b; c = a - b; print c"
OWN_XORS = "read a, b; a = a ^ b; b = a ^ b; a = a ^ b; print a, b"
XORS = "r0 = r0 ^ r1; r1 = r0 ^ r1; r0 = r1 ^ r0"


@pytest.mark.parametrize(
    ("original", "rewritten", "right"),
    [
        (MAXIMUM, BRANCH.format("if r1 > r0", "r0", "r1"), True),
        (MAXIMUM, BRANCH.format("if r0 > r1", "r0", "r1"), False),
        (MAXIMUM, BRANCH.format("if r0 >= r1", "r1", "r0"), True),
        (MAXIMUM, BRANCH.format("if r0 >= r1", "r0", "r1"), False),
        (MAXIMUM, BRANCH.format("if r1 <= r0", "r1", "r0"), True),
        (MAXIMUM, BRANCH.format("ifFalse r0 < r1", "r1", "r0"), True),
        (MAXIMUM, BRANCH.format("if !(r0 < r1)", "r1", "r0"), True),
        (BRIL_TEST, BRIL.format("r0", "r1", "r2: bool = gt r1 r0; br r2 .yes .no;"), True),
        (BRIL_TEST, BRIL.format("r0", "r1", "r2: bool = ge r0 r1; br r2 .no .yes;"), True),
        (BRIL_TEST, BRIL.format("r0", "r1", "r2: bool = lt r0 r1; r2: bool = not r2; br r2 .no .yes;"), True),
        (BRIL_TEST, BRIL.format("r0", "r1", "r2: bool = ge r0 r1; br r2 .yes .no;"), False),
        (
            "read a, b; c = a < b; if c goto T; print a; T: print c",
            "read r0, r1; r1 = r0 >= r1; ifFalse r1 goto T; print r0; T: print r1",
            False,
        ),
        (DIFFERENCE, f"read r0, r1; {XORS}; r0 = r1 - r0; print r0", True),
        (DIFFERENCE, f"read r0, r1; {XORS}; r0 = r0 - r1; print r0", False),
        (OWN_XORS, f"read r0, r1; {XORS}; print r0, r1", True),
        (OWN_XORS, f"read r1, r0; {XORS}; {XORS}; print r0, r1", True),
        (OWN_XORS, f"read r0, r1; {XORS}; print r1, r0", False),
        (POINTER, AT_HOME.format("s1", "s0"), True),
        (POINTER, AT_HOME.format("s0", "s1"), False),
        ("read a, b; p = &a; q = &p; print **q", "read r0, r1; s0 = r0; r0 = &s0; s1 = r0; r0 = &s1; print **r0", True),
        ("read a, b; k = 2 + 3; print k; print k", "read r0, r1; r0 = 2 + 3; print r0; r1 = 2 + 3; print r1", True),
        ("read a, b; k = 2; c = k + 3; print c", "read r0, r1; r0 = 3 + 2; print r0", True),
        ("read a, b; c = a + 5; print c", "read r0, r1; r1 = 5; r0 = r1 + r0; print r0", True),
        ("read a, b; c = a + 5; print c", "read r0, r1; r1 = 6; r0 = r1 + r0; print r0", False),
    ],
)
def test_the_verdict_agrees_with_running_both(original, rewritten, right):
    assert (outputs(original) == outputs(rewritten)) == right
    assert verdict_on(original, rewritten).status == ("valid" if right else "invalid")


def test_a_comparison_of_floats_is_not_inverted():
    rewritten = "read r0; r1 = @fdiv(0.0, 0.0); if r0 >= r1 goto T; print r1; return; T: print r0"
    original = "read a; b = @fdiv(0.0, 0.0); if a < b goto B; print a; return; B: print b"
    assert verdict_on(original, rewritten).status == "cannot check"


def test_what_cannot_be_aligned_is_not_called_invalid(save):
    files = save("a.tac", "read a; b = a * 2; print b"), save("b.tac", "read r0; r0 = r0 + r0; print r0")
    said = command("alloc", "verify", *files, "-k", 2, status=1).stdout
    assert said.startswith("main: cannot check") and "invalid" not in said.lower()
    assert report("alloc", "verify", *files, "-k", 2, status=1)[0]["status"] == "cannot check"
    assert verdict_on("read a, b; print a * 2", "read r0, r1; print r0 + r0", 1).status == "invalid"


@pytest.mark.parametrize(
    ("rewritten", "status"),
    [
        ("read r0, r1; r2 = r1 - r0; r0 = r0 - r1; print r0; print r2", "cannot check"),
        ("read r0, r1; r2 = r1 - r0; r0 = r0 - r1; print r2; print r0", "invalid"),
        ("read r0, r1; r2 = r0 - r1; r0 = r1 - r0; print r0; print r2", "invalid"),
    ],
)
def test_two_of_a_kind_that_change_places_are_invalid_only_if_they_run_wrongly(rewritten, status):
    original = "read a, b; x = a - b; y = b - a; print x; print y"
    assert verdict_on(original, rewritten.replace("; ", "\n")).status == status
    assert (outputs(original) != outputs(rewritten)) == (status == "invalid")


def test_each_cause_is_one_fault():
    original = "read a\nread b\nprint a\nprint a\nread c\nread d\nprint c - d"
    rewritten = "read r0\nread r0\nprint r0\nprint r0\nread r0\nread r1\nprint r0 - s4"
    slot, overwritten, unstored = verdict_on(original, rewritten).faults
    assert [(fault.kind, fault.line) for fault in (slot, overwritten, unstored)] == [
        ("machine", 7), ("read", 3), ("read", 7),
    ]  # fmt: skip
    assert overwritten.message.endswith("the same spoils line 4") and "never written" in unstored.message


def test_bril_is_quoted_as_bril():
    original = "@main(a: int, b: int) {\n c: int = sub a b;\n print c;\n}"
    (error,) = verdict_on(original, "@main(r0: int, r1: int) {\n r0: int = sub r1 r1;\n print r0;\n}").errors
    assert error.startswith("line 2: `r0: int = sub r1 r1;` should read a from r1, but it holds b")


@pytest.mark.parametrize("declared", ["live-in: r0 r1\n", ""])
def test_a_slot_that_is_neither_declared_nor_stored_holds_nothing(declared):
    (error,) = verdict_on("print a - b", f"{declared}r0 = s9; print r0 - r1").errors
    assert "neither stored nor declared" in error
    assert verdict_on("print a - b", "live-in: s9 r1\nr0 = s9; print r0 - r1").cost == 2


def test_it_says_where_it_took_the_inputs_to_arrive():
    arrivals, warning = verdict_on("print a - b", "live-in: r0 r1\nprint r1 - r0").notes
    assert "a in r1, b in r0" in arrivals and "the two may differ" in warning
    assert verdict_on("print a + b", "live-in: r0 r1\nprint r1 + r0").notes == (
        "The inputs are taken to arrive so: a in r0, b in r1.",
    )


def test_a_variable_that_is_undefined_on_a_path_may_be_anything_there():
    text = "@main({c}: bool) {{ br {c} .set .join; .set: {0} .join: br {c} .use .end; .use: {1} .end: }}"
    original = text.format("x: int = const 5;", "print x;", c="c")
    for value, valid in (5, True), (6, False):
        assert verdict_on(original, text.format("", f"r1: int = const {value}; print r1;", c="r0")).valid == valid
    # In three-address code it is an input, and may be anything but.
    assert not verdict_on("read c; if c goto J; x = 5; J: print x", "read r0; if r0 goto J; J: r1 = 5; print r1").valid


def test_a_call_through_a_variable_reads_it():
    assert not verdict_on("read f, a; r = call f", "read r0, r0; r0 = call r0").valid


def test_a_cost_below_the_bound_has_no_gap():
    original = "read a, b; k = 5; c = a - k; print c - b"
    verdict = verdict_on(original, "read r0, r1; r0 = r0 - 5; print r0 - r1", 2)
    assert (verdict.cost, verdict.split_optimum.lower_bound, verdict.split_gap) == (0, 2, None)
    assert any("does not apply" in note and "constant in place of a variable" in note for note in verdict.notes)


def test_a_block_that_stands_for_two_of_the_original_is_charged_once():
    original = "read a; if a goto T; print a; return; T: print a"
    verdict = verdict_on(original, "read r0; s0 = r0; if r0 goto T; T: print s0")
    assert (verdict.cost, verdict.counts["loads"]) == (2, 1) and "merges code" in verdict.notes[0]


def test_on_a_machine_a_rewrite_keeps_to_the_convention():
    original = "func main(a) { b = f(a); return a + b }"

    def errors(body):
        return verdict_on(original, f"func main(a0) {{ {body} }}", None, machine=CALLING).errors

    assert errors("k0 = a0; a0 = f(a0); return k0 + a0") == []
    assert "`a0 = f(a0)` at line 1 overwrote it" in errors("a1 = a0; a0 = f(a0); return a1 + a0")[0]
    assert "needs a0 in place of k0" in errors("k0 = a0; a0 = f(k0); return k0 + a0")[0]
    assert "register of calling" in "".join(errors("k9 = a0; a0 = f(a0); return k9 + a0"))


def test_on_a_machine_an_assignment_is_judged_with_its_spill_code():
    function = dataflow.parse("func main(a) { b = f(a); c = a + b; return c }")["main"]
    for place, cost in ("k0", 2), (None, 3), ("a1", None), ("eax", None):
        assert alloc.verify(function, {"a": place, "b": "a0", "c": "a0"}, machine=CALLING).cost == cost


def test_a_node_keeps_to_the_registers_that_it_allows():
    graph = networkx.Graph(["ab"])
    graph.nodes["a"]["allowed"] = ["eax"]
    assert alloc.verify(graph, {"a": "%rax", "b": "ebx"}, 2).valid
    assert alloc.verify(graph, {"a": "ebx", "b": "eax"}, 2).errors == ["a is in ebx, but may take eax"]


def test_an_address_is_a_place_in_memory_for_one_value_at_a_time():
    function = dataflow.parse("read a, b; c = a + b; print c")["main"]
    assert alloc.verify(function, {"a": "-8(%rbp)", "b": "%rbx", "c": "-8(%rbp)"}, 2).cost == 4
    for subject in function, networkx.Graph(["ab", "bc"]):
        for first, second in ("-8(%rbp)", "[rbp-8]"), ("rax", "%rax"):
            assert alloc.verify(subject, {"a": first, "b": second, "c": "rcx"}, 4).faults[0].kind == "conflict"


def test_from_python_the_allocation_may_be_a_path(save):
    original = save("a.tac", DIFFERENCE)
    rewritten, assignment = save("b.tac", "read r0, r1; r0 = r0 - r1; print r0"), save("c.txt", "a r0\nb r0\nc r0")
    assert [alloc.verify(original, path, 2).valid for path in (rewritten, str(rewritten), assignment)] == [
        True, True, False,
    ]  # fmt: skip
