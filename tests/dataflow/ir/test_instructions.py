"""What readers state on instructions and functions, and that passes honor it."""

import pytest
from attrs import evolve

import dataflow
from dataflow.ir import OPCODES, Address, Block, Const, Function, Instruction, Opcode, Span, Template, Traits, assign
from dataflow.ir.constraints import Constraint, Signature
from dataflow.ir.operations import EVALUATE
from tests.support.commands import command

DIVMOD = Instruction(
    "divmod",
    "q",
    ("a", "b"),
    more_results=("r",),
    signature=Signature((Constraint(), Constraint()), (Constraint(fixed="ax"), Constraint(fixed="dx"))),
    row=Opcode("divmod", evaluate=divmod),
    syntax=Template("divmod {r[0]}:{r[1]}, {a[0]}, {a[1]}"),
    span=Span("q, r = divmod(a, b)", 3),
)


def function_of(*code, **properties):
    return Function("main", (Block("B", code),), ("a", "b"), **properties)


def test_a_rewrite_keeps_what_the_reader_stated():
    new = DIVMOD.reading(str.upper).writing(lambda name: name + "1")
    assert str(new) == "divmod q1:r1, A, B"
    assert (new.signature, new.opcode, new.span) == (DIVMOD.signature, DIVMOD.row, DIVMOD.span)


def test_every_result_is_renamed_run_and_kept_alive():
    function = function_of(assign("r", Const(0)), DIVMOD, Instruction("print", None, ("r",)))
    ssa = dataflow.to_ssa(function)
    assert str(ssa.blocks[0].instructions[1]) == "divmod q:r.2, a, b"
    assert dataflow.verify_ssa(function) != [] == dataflow.verify_ssa(ssa)
    optimized = dataflow.optimize(function)
    assert [i.op for i in optimized.instructions()] == ["divmod", "print"]
    assert [dataflow.execute(f, [17, 5]).output for f in (function, ssa, optimized)] == [["2"]] * 3


@pytest.mark.parametrize("language", ["tac", "bril", "new"])
def test_an_address_is_taken_in_any_language(language):
    code = [assign("p", Address("a")), assign("a", Const(1)), Instruction("store", None, ("p", Const(2)))]
    function = function_of(*code, Instruction("print", None, ("a",)), language=language, traits=Traits())
    assert dataflow.execute(dataflow.optimize(function), [0, 0]).output == ["2"]


def test_each_access_to_a_volatile_variable_stays():
    function = dataflow.parse("v = 1; v = 2; x = v; y = v + 1; z = v + 1; unused = v; v = v; print x, x, y, z")["main"]
    function = evolve(function, volatile=("v",))
    assert str(dataflow.optimize(function)) == str(function)


@pytest.mark.parametrize("op", [op for op, row in OPCODES.items() if row.commutative or row.mirrored])
def test_the_table_agrees_with_the_arithmetic(op):
    row = OPCODES[op]
    values = {"f": [-1.5, 0.0, 2.0, float("nan")], "c": ["a", "b"]}.get(op[0], [-3, 1, 2])
    for a in values:
        for b in values:
            result = EVALUATE[op](a, b)
            assert repr(EVALUATE[row.mirrored or op](b, a)) == repr(result)
            assert not row.inverted or EVALUATE[row.inverted](a, b) is not result


def test_a_pipe_gets_the_program_s_own_characters(save):
    path = save("p.bril", "@main {\n n: int = const 27;\n c: char = int2char n;\n print c;\n}")
    assert command("dataflow", "exec", path).stdout == "\x1b\n"


def test_bril_text_has_only_names_that_bril_reads():
    with pytest.raises(dataflow.UnsupportedError, match="cannot hold the name 'é'"):
        dataflow.unparse(dataflow.parse("é = 1; print é"), "bril")
    assert ".L_t_:" in dataflow.unparse(dataflow.parse("été: goto été"), "bril")
