"""Machine specs, and what is said about their mistakes."""

import pickle

import pytest

from alloc.model.machine_spec import load_machine, parse_machine
from dataflow.errors import SpecError
from tests.support.commands import CASES, report

INT = '[classes.int]\ncaller_saved = ["a", "b"]\n'
RV64 = 'extends = "rv64"\n'


def test_the_registers_of_the_two_conventions():
    rv64, x86 = map(load_machine, ("rv64", "x86-64"))
    assert sorted(rv64.register(f"x{n}") or "" for n in (0, 2, 3, 4, 8, 9, 10, 31)) == [
        *[""] * 4,
        "a0",
        "s0",
        "s1",
        "t6",
    ]
    assert {f"x{n}" for n in range(32) if rv64.register(f"x{n}") in rv64.callee_saved} == {
        f"x{n}" for n in (8, 9, *range(18, 28))
    }
    assert x86.callee_saved == {"rbx", "rbp", "r12", "r13", "r14", "r15"}
    assert [x86.register(name) for name in ("al", "sil", "r9d", "rsp")] == ["rax", "rsi", "r9", None]
    assert x86.class_for("float").results[0] == "xmm0"


def test_a_machine_pickles():
    machine = pickle.loads(pickle.dumps(load_machine("x86-64")))
    assert machine.class_of["rbx"] is machine.classes[0]
    assert machine.spelled("rbx", 8) == "%bl"


def test_a_users_file_works_on_bril():
    folder = CASES / "assembly"
    (main,) = report("alloc", "run", folder / "across.bril", "--machine", folder / "jit.toml", "--function", "main")
    assert main["assignment"]["m"] in ("i4", "i5")
    assert "x" in main["spilled"]


def test_extending_keeps_what_is_not_said():
    machine = parse_machine(RV64 + 'reserved = ["fp", "t6"]\n[instructions]\nandn = "def, use, use"')
    assert not machine.register("s0") and "t6" not in machine.subclasses["gprtc"]
    assert {"andn", "add"} <= machine.rows.keys()


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("", 1, "a machine needs a class"),
        ('direction = "forward"', 1, "the spec of an analysis"),
        ('\n[classes.int]\ncaller_save = ["a"]', 3, "did you mean 'caller_saved'"),
        ("[classes.int]\ncaller_saved = 4", 2, "a list of names"),
        ('[classes.int]\ncaller_saved = ["%rax"]', 2, "leave out the sign"),
        ('[classes.int]\ncaller_saved = ["r0-r7"]', 2, "list each register"),
        ("[classes.int]", 1, "no registers"),
        (INT + 'callee_saved = ["b"]', 3, "b is also in classes.int.caller_saved"),
        (INT + 'arguments = ["c"]', 3, "'c'"),
        (INT + 'callee_saved = ["c"]\nresults = ["c"]', 4, "must be caller-saved"),
        (INT + '[classes.float]\ncaller_saved = ["f"]', 3, "already takes all other values"),
        ('reserved = ["a"]\n' + INT, 3, "a is reserved"),
        (INT + '[aliases]\nc = ["d"]', 4, "unknown register 'c'"),
        (INT + '[aliases]\na = ["x"]\nb = ["x"]', 5, "already a name of a"),
        (INT + '[aliases]\na = ["b"]', 2, "listed twice"),
        (INT + '[subclasses]\nlow = ["z"]', 4, "unknown register 'z'"),
        (INT + '[instructions]\nadd = "def"', 3, r"\[assembly\]"),
        ('extends = "rv46"', 1, "did you mean 'rv64'"),
        (RV64 + 'reserved = ["a0"]', 2, "cannot be reserved"),
        (RV64 + 'reserved = ["q"]', 2, "unknown register 'q'"),
        (RV64 + '[instructions]\nandn = "def, uses"', 3, "did you mean 'use'"),
        (RV64 + '[instructions]\n\n"a b" = "def:flaot"', 4, "did you mean 'float'"),
        (RV64 + '[instructions]\nandn = "def; writes a9"', 3, "unknown register 'a9'"),
        (RV64 + '[instructions]\nandn = "def, def; move"', 3, "a move reads one operand"),
        (RV64 + '[instructions]\nb = "label"', 3, "must be a jump"),
        (RV64 + '[assembly]\nalignment = "16"', 3, "whole number"),
        (RV64 + '[assembly]\nstack_pointer = "t0"', 3, "among the reserved"),
        (RV64 + '[assembly.write]\njump = "j {target}"', 3, "unknown hole 'target'"),
        (RV64 + '[assembly.write]\njump = "goto {label}"', 3, "unknown instruction 'goto'"),
    ],
)
def test_mistakes_are_explained(text, line, message):
    with pytest.raises(SpecError, match=message) as raised:
        parse_machine(text)
    assert raised.value.line == line


def test_an_unknown_name():
    with pytest.raises(SpecError, match="did you mean 'x86-64'"):
        load_machine("x86-46")
