"""Valid LLVM IR that clang would not print. LLVM's own tools say that it is valid, and what it means."""

import random
import re
import shutil
import subprocess

import pytest

import dataflow
from dataflow.passes.mem2reg import mem2reg
from tests.support.commands import ROOT

SYNTAX = (ROOT / "tests" / "llvm" / "syntax.ll").read_text()
needs_opt = pytest.mark.skipif(not shutil.which("opt-19"), reason="opt-19 is not installed")


def opt(text, passes="verify"):
    done = subprocess.run(["opt-19", "-S", f"-passes={passes}"], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr + text
    return done.stdout


def promoted(text):
    program = dataflow.parse(text, "llvm")
    return dataflow.unparse(program.replacing(map(mem2reg, program)))


def flow_of_values(text):
    return {
        f.name: (f.params, f.successors, [(i.op, i.dest, i.uses, i.callee) for i in f.instructions()])
        for f in dataflow.parse(text, "llvm")
    }


def laid_out_anew(text, seed):
    """Each gap becomes a space or a line break, some with a comment."""
    rng = random.Random(seed)
    gaps = [" "] * (seed % 4 * 3) + ["\n", '\t; ret "}\n'][: seed % 5]

    def gap(found):
        return found[1] or rng.choice(gaps or [" "])

    return re.sub(r'("[^"]*")|(?:\s|;.*)+', gap, text)


@needs_opt
def test_it_reads_as_what_llvm_prints_for_it():
    assert flow_of_values(SYNTAX) == flow_of_values(opt(SYNTAX))


@pytest.mark.parametrize("seed", range(40))
def test_layout_means_nothing(seed):
    assert flow_of_values(laid_out_anew(SYNTAX, seed)) == flow_of_values(SYNTAX)


@needs_opt
@pytest.mark.parametrize("seed", [None, *range(8)])
def test_mem2reg_gives_what_opt_gives(seed):
    def code(text):  # with no names, since new phis have names of our own, and their operands in our order
        without_phis = re.sub(r"= phi .*", "= phi", opt(text, "strip"))
        return re.sub(r" *;.*|(?<=ptr )(poison|undef)", "", without_phis)

    text = SYNTAX if seed is None else laid_out_anew(SYNTAX, seed)
    assert code(promoted(text)) == code(opt(text, "mem2reg"))


def test_calls_know_their_callee():
    program = dataflow.parse(SYNTAX, "llvm")
    calls = [i.tree for name in ("types", "unnamed") for i in program[name].instructions() if i.op == "call"]
    assert [call.target or call.callee for call in calls] == ["make", "use", "1", "1"]


def test_a_hint_about_a_promoted_cell_is_withdrawn():
    assert '["ignore"(ptr undef), "align"(ptr %other, i64 8), "ignore"(ptr undef, i64 4)]' in promoted(SYNTAX)


def test_a_string_may_hold_a_line_break():
    text = 'define void @f() {\n%1 = alloca i8\n%2 = add i8 1, 1\ncall void asm "a\n%2", "r"(i8 %2)\nret void\n}'
    assert r'asm "a\0A%2", "r"(i8 %1)' in promoted(text)
    assert [i.line for i in dataflow.parse(text, "llvm")["f"].instructions()] == [2, 3, 4, 6]


def test_an_unknown_instruction_reads_its_operands():
    function = dataflow.parse("define void @f(i8 %a) {\n%p = alloca i8\nshred i8 %a, ptr %p\nret void\n}", "llvm")["f"]
    assert [(i.op, i.uses) for i in mem2reg(function).instructions()][1] == ("shred", ("a", "p"))


SET_ON_ONE_PATH = """define TYPE @pick(i1 %flag) {
entry:
  %cell = alloca TYPE
  %spoiled = add TYPE poison, zeroinitializer
  br i1 %flag, label %set, label %join
set:
  store TYPE VALUE, ptr %cell
  AGAIN
  br label %join
join:
  %got = load TYPE, ptr %cell
  ret TYPE %got
}
"""


@pytest.mark.parametrize("again", ["", "store TYPE VALUE, ptr %cell"])
@pytest.mark.parametrize("type, value", [("i32", "poison"), ("<2 x i8>", "<i8 1, i8 poison>"), ("i32", "%spoiled")])
def test_poison_does_not_spread_to_the_path_that_stores_nothing(type, value, again):
    text = SET_ON_ONE_PATH.replace("AGAIN", again).replace("TYPE", type).replace("VALUE", value)
    assert re.search(r"ret .* (undef|%cell\.1)\n", promoted(text))


def test_a_stray_colon_is_no_label():
    with pytest.raises(dataflow.InputError, match="not LLVM IR"):
        dataflow.parse("define void @f() {\n:\nret void\n}", "llvm")
