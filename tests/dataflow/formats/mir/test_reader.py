import random
import warnings

import pytest

import alloc
import dataflow
from dataflow.errors import InputError, InputWarning, MeetpointError, UnsupportedError
from dataflow.formats import unparse
from dataflow.ir import UNDEF
from tests.support.mir import function

LOOP = """
bb.0:
successors: %bb.1(0x80000000)
liveins: $x10
%0:gpr = COPY $x10
%1:gpr = COPY $x0
bb.1 (%ir-block.2):
successors: %bb.1(0x7c000000), %bb.2(0x04000000)
DBG_VALUE %7, $noreg, !3, !DIExpression(), debug-location !4
%2:gprjalr = LD %0, 8 :: (load (s64) from %ir.3, !tbaa !7)
PseudoCALLIndirect %2, csr_ilp32d_lp64d, implicit-def dead $x1, implicit-def $x2, implicit-def $x10
%3:gpr = COPY killed $x10
%1:gpr = nsw ADD %1, %3, debug-location !4
BNE %3, $x0, %bb.1
PseudoBR %bb.2
bb.2:
$x10 = COPY %1
PseudoRET implicit $x10
"""


def read(body, header="", preamble=""):
    return dataflow.parse(preamble + function(body, header=header), "mir", "f.mir")["f"]


def only(line, header=""):
    return read(f"bb.0:\n%8:gpr = COPY $x10\n{line}\nPseudoRET", header).blocks[0].instructions[1]


def module(triple="riscv64-unknown-linux-gnu", attributes=""):
    ir = f'target triple = "{triple}"\n  define void @f() #0 {{\n  }}\n  attributes #0 = {{ {attributes} }}'
    return f"--- |\n  {ir}\n...\n"


def test_blocks_and_operands():
    f = read(LOOP)
    assert f.params == ("x10",)
    assert f.successors == {"bb.0": ("bb.1",), "bb.1": ("bb.1", "bb.2"), "bb.2": ()}
    assert f.variables == ("x10", "%0", "%1", "%2", "%3")
    load, call, *_ = f.blocks[1].instructions
    assert (str(load), load.line) == ("%2:gprjalr = LD %0, 8", 13)
    # LLVM may load the target anywhere and move it, so only the call demands the narrow class.
    assert [load.signature.results[0].register_class, call.signature.args[0].register_class] == ["int", "gprjalr"]
    assert call.results == ("x10",) and {"x1", "x5", "f0"} <= call.signature.clobbers
    assert not {"x8", "x27", "f8"} & call.signature.clobbers


ARGUMENTS = "fixedStack:\n  - { id: 0, offset: 0, isImmutable: true }\n  - { id: 1, offset: 8, isImmutable: false }\n"


@pytest.mark.parametrize(
    ("line", "is_constant"),
    [
        ("%0:gpr = ADDI %stack.0, 4", True),
        ("%0:gpr = COPY $x0", True),
        ("%0:gpr = LD %fixed-stack.0, 0", True),
        ("%0:gpr = LD %fixed-stack.1, 0", False),
        ("%0:gpr = LD %stack.0, 0", False),
        ("%0:gpr = COPY $x2", False),
        ("%0:gpr = ADDI $x2, 16", False),
        ("%0:gpr = CSRRS 3072, $x0", False),
        ("%0:gpr = AUIPC @g, pre-instr-symbol <mcsymbol .Lpcrel_hi0>", False),
    ],
)
def test_what_may_be_recomputed(line, is_constant):
    assert only(line, ARGUMENTS).opcode.pure == is_constant


def test_inline_assembly_states_its_demands():
    operands = "def %8, 11, def early-clobber %1:gpr, 9, %8(tied-def 3), 12, implicit-def dead early-clobber $x5"
    i = only(f'INLINEASM &"a, b :: (c ; {{d}}", 1 /* x, y */, 10, {operands}, !3')
    assert (i.results, i.uses) == (("%8", "%1", "x5"), ("%8",))
    tied, early, clobber = i.signature.results
    assert (i.args[tied.tied], early.early, clobber.fixed) == ("%8", True, "x5")


def test_an_undefined_operand_is_not_read():
    assert only("%0:gpr = ADD undef %1:gpr, %8").args == (UNDEF, "%8")


GROWS = "stack:\n  - { id: 0, type: variable-sized, alignment: 1 }\n"


@pytest.mark.parametrize(
    ("header", "attributes", "reserved"),
    [
        ("", "", set()),
        ("", '"frame-pointer"="all"', {"x8"}),
        (GROWS, "", {"x8"}),
        (GROWS + "  - { id: 1, size: 8, alignment: 64 }\n", "", {"x8", "x9"}),
        ("", '"target-features"="+d,+reserve-x20"', {"x20"}),
    ],
)
def test_the_machine_follows_the_function(header, attributes, reserved):
    machine = alloc.allocate(read(LOOP, header, module(attributes=attributes)), method="belady").machine
    assert {f"x{n}" for n in range(32)} - set(machine.registers) == {"x0", "x2", "x3", "x4", *reserved}


def test_only_a_function_that_calls_has_the_return_address_register_free():
    calling, leaf = (alloc.allocate(f, method="belady").machine for f in (read(LOOP), read("bb.0:\nPseudoRET")))
    assert "x1" in calling.caller_saved and "x1" in leaf.callee_saved


def test_another_target_is_refused_by_name():
    with pytest.raises(UnsupportedError, match="MIR for x86_64-pc-linux-gnu"):
        read(LOOP, preamble=module("x86_64-pc-linux-gnu"))


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("$v8 = PseudoVLE32_V_M1 undef $v8, $x10, 4, 5", "vector code (PseudoVLE32_V_M1)"),
        ("%0:vrm2 = IMPLICIT_DEF", "vector code"),
        ("%0:gprpair = IMPLICIT_DEF", "class gprpair"),
        ("%0:gr32 = COPY $edi", "class gr32"),
        ("%0:gpr = TH_MVEQZ $x10, $x10, $x10", "TH_MVEQZ"),
        ("PseudoCALL @h, csr_rt_mostregs", "csr_rt_mostregs"),
        ("%0:gpr = PHI %0, %bb.0", "-stop-before=greedy"),
    ],
)
def test_a_refused_function_does_not_lose_the_others(line, named):
    text = function(f"bb.0:\n{line}\nPseudoRET", "g") + function(LOOP)
    with pytest.warns(InputWarning) as caught:
        program = dataflow.parse(text, "mir", "f.mir")
    assert named in str(caught[0].message) and str(caught[0].message).startswith("f.mir:6: g ")
    assert [f.name for f in program] == ["f"]
    assert unparse(program) == text


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("PseudoBR %bb.2", "PseudoBR %bb.9", "no block bb.9"),
        ("(load (s64)", "\n(load (s64)", "expected a machine instruction"),
        ("bb.2:", "bb.1:", "bb.1 twice"),
        ("%0, 8", "%0, , 8", "operand of this LD is missing"),
        ("bb.0:", "", "expected a block"),
    ],
)
def test_mistakes_are_named(old, new, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read(LOOP.replace(old, new))
    assert caught.value.line > 4


def test_damaged_text_is_allocated_or_refused():
    text, rng, written = function(LOOP, header=GROWS), random.Random(0), 0
    for _ in range(300):
        start = rng.randrange(len(text))
        damaged = text[:start] + rng.choice(["", ",", "%", "\n", " = "]) + text[start + rng.choice([1, 4, 12, 999]) :]
        try:
            with warnings.catch_warnings(action="ignore"):
                program = dataflow.parse(damaged, "mir")
            written += bool(unparse(program.replacing(alloc.allocate(f, method="belady").function for f in program)))
        except MeetpointError as error:
            assert "fault in Meetpoint" not in str(error), damaged
    assert written > 10
