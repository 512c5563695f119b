"""The text layer of assembly: expressions, macros, operands, and the cutting of a file into functions."""

import random
import re
import shutil
import subprocess

import pytest

from alloc.model.machine_spec import load_machine
from dataflow.errors import InputError
from dataflow.formats.assembly.expressions import evaluate, signed
from dataflow.formats.assembly.listing import read_listing
from dataflow.formats.assembly.other_machines import as_the_file_has_it
from dataflow.formats.assembly.routines import Cutter


def routines(machine, text):
    listing = read_listing(text.replace("; ", "\n"), "f.s", "#")
    machine = as_the_file_has_it(load_machine(machine), listing)
    return {routine.name: routine for routine in Cutter(listing, machine, allocated=False).routines()}


def meaning(machine, text):
    (routine,) = routines(machine, text).values()
    assert not routine.faults
    return [(step.row.name, [(m.place, m.memory, m.number) for m in step.mentions]) for step in routine.steps()]


@pytest.mark.skipif(not shutil.which("llvm-mc-19"), reason="needs LLVM")
def test_expressions_have_the_assemblers_values():
    generator = random.Random(3)

    def expression(depth):
        if not depth:
            return generator.choice(["7", "0x1F", "010", "0b101", "size", "'a'", "'\\n'", "-3", "~5"])
        left = expression(depth - 1)
        sign = generator.choice(["+", "-", "*", "|", "&", "^", "/", "%", "<<", ">>"])
        right = str(generator.randint(1, 9)) if sign in "/%<<>>" else expression(depth - 1)
        return generator.choice(["{} {} {}", "({} {} {})", "-({} {} {})"]).format(left, sign, right)

    texts = [expression(generator.randint(1, 3)) for _ in range(300)]
    source = ".set size, 4*6\n" + "".join(f".quad {text}\n" for text in texts)
    printed = subprocess.run(["llvm-mc-19", "-triple=x86_64"], input=source, capture_output=True, text=True).stdout
    values = [signed(evaluate(text, {"size": "4*6"}).number, 64) for text in texts]
    assert values == list(map(int, re.findall(r"\.quad\s+(\S+)", printed)))


@pytest.mark.parametrize("text", ["", "1 +", "(1", "1)", "1 2", "09", "1/0", "(" * 5000, "-" * 5000 + "1"], ids=len)
def test_what_is_no_expression(text):
    assert evaluate(text, {}) is None


def test_names_that_stand_for_each_other_stay_names():
    assert evaluate("a + 1", {"a": "b", "b": "a"}).symbols


@pytest.mark.parametrize(
    ("machine", "plain", "other"),
    [
        ("x86-64", "f: movq x, 8(%rsp); ret", ".set n, 16; f: movq x, (n-8)(%rsp); ret"),
        ("x86-64", "f: addq $1, x; addq $2, x; ret", "n = 1; f: addq $n, x; n = n+1; addq $n, x; ret"),
        ("x86-64", "f: movq t+8(%rip), x; ret", "f: movq 2*4 + t(%rip), x; ret"),
        ("x86-64", "f: shlq $2, x; setae y; cmovlq x, y; ret", "f: salq $2, x; setnb y; cmovngeq x, y; retq"),
        ("x86-64", "f: rep stosq; ret", "f: rep;stosq; rep ret"),
        (
            "x86-64",
            "f: movl $1, -8(%rbp,%rax,4); ret",
            ".intel_syntax noprefix; f: mov DWORD PTR -8[rbp+rax*4], 1; ret",
        ),
        ("x86-64", "f: movzbl (%rdi), v1; ret", ".intel_syntax; f: movzx v1d, byte ptr [%rdi]; ret"),
        ("x86-64", "f: addq $2, x; ret", ".macro more r, n=2; addq $\\n, \\r; .endm; f: more x; ret"),
        ("rv32", "f: addi x, y, 5; ret", "f: add x, y, (2 + 3); ret"),
        ("mips", "f: lw $t0, 4($sp); addi $t0, $t0, -4; jr $ra", "f: lw $8 4 ($29); add $t0 $t0 -4; jr $31"),
        ("mips", "f: li $a0, 7; jr $ra", ".eqv TO $a0; .macro put (%x); li TO, %x; .end_macro; f: put(7); jr $ra"),
        ("mips", "f: li $a0, 7; jal g; nop; jr $ra", ".set noreorder; f: jal g; li $a0, 7; .set reorder; nop; jr $ra"),
    ],
)
def test_two_spellings_mean_the_same(machine, plain, other):
    assert meaning(machine, other) == meaning(machine, plain)


@pytest.mark.parametrize(
    ("machine", "code", "message"),
    [
        ("x86-64", "rdrand %rax; ret", "no instruction 'rdrand'"),
        ("x86-64", "loop .L1; ret; .L1: ret", "no instruction 'loop'"),
        ("x86-64", "nop; .byte 0x90; ret", "stands among instructions"),
        ("x86-64", ".cfi_lsda 0x1b, .LLSDA0; ret", "is not read"),
        ("x86-64", "movb %ah, (%r8d); ret", "address of 32 bits"),
        ("x86-64", "jmp *t(,%rdi,8); one: ret; .data; t: .quad one; .text", "begin its name with .L"),
        ("x86-64", ".intel_syntax noprefix; mov [rdi], 1; ret; .att_syntax", "no operand shows the width"),
        ("rv64", "lui x, 0x100000; ret", "from 0 to 1048575"),
        ("mips", ".set noreorder; jr $t0; li $t0, 1; .set reorder", "in a delay slot"),
        ("mips", "lw $v0, 0($1); jr $ra", "names $at"),
        ("mips", "add.s $f1, $f2, $f4; jr $ra", "$f1 is not among"),
    ],
)
def test_a_function_that_is_not_understood_does_not_cost_the_others(machine, code, message):
    found = routines(machine, f".globl bad, good; bad: {code}; good: {'jr $ra' if machine == 'mips' else 'ret'}")
    assert message in str(found["bad"].faults[0]) and not found["good"].faults


def test_the_message_for_an_unknown_instruction_offers_no_row():
    assert " = " not in str(routines("x86-64", "f: adcxq a, b; ret")["f"].faults[0])


def test_a_cold_part_belongs_to_its_function():
    text = ".type f, @function; f: jne .L3; .L2: ret; .section .text.unlikely; "
    text += ".type f.cold, @function; f.cold: .L3: jmp .L2"
    assert {name: len(routine.runs) for name, routine in routines("x86-64", text).items()} == {"f": 3}


def test_div_changes_its_first_operand_except_in_a_simulator():
    def written(rest):
        return [place for place, _ in next(routines("mips", f"f: div %a, %b; {rest}")["f"].steps()).writes()]

    assert (written("jr $ra"), written("li $v0, 10; syscall")) == (["%a"], [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (".macro again; again; again; .endm; f: again", "expands without end"),
        (".macro open; nop", "needs a name, and an .endm"),
        (".macro one a; nop; .endm; f: one 1, 2", "does not take 2 arguments"),
        ("section .text; f: ret", "NASM"),
    ],
)
def test_mistakes_in_the_file(text, message):
    with pytest.raises(InputError, match=message):
        routines("x86-64", text)


@pytest.mark.parametrize(
    ("machine", "code"),
    [("rv32", "f1: la a0, f1; lw a1, s1; call f2; j f1; .data; s1: .word 1"), ("mips", "f1: la $a0, f1; jal f3; j f1")],
)
def test_a_symbol_may_be_spelled_like_a_register(machine, code):
    address = next(iter(meaning(machine, code)))[1][1]
    assert address == ("", None, None)
