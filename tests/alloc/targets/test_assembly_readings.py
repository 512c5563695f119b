"""What assembly does not say: the two readings, the evidence that joins them, and the compilers of two courses."""

import re

import pytest

import alloc
from alloc.check.fault import CANNOT_CHECK, INVALID, VALID
from alloc.model.machine_spec import load_machine, parse_machine
from dataflow.errors import InputError, InputWarning, UnsupportedError
from dataflow.formats.assembly.prototypes import Prototypes, parse_declarations
from tests.support.assembly import INPUTS, require_tools, run
from tests.support.commands import command

X86, RV64 = "x86-64", "rv64"
EXPLICIT, RV_EXPLICIT = (load_machine(name, passing="explicit") for name in (X86, RV64))

SPOILS_RSI = "movq $5, x; movq x, G(%rip); jmp g", "movq $5, %rsi; movq %rsi, G(%rip); jmp g"
LOCAL = "movq $1, %rdi; callq h; movq $0, %rax; retq # reads: %rax; h: "
SPOILS_RESULT = (
    f"{LOCAL}movq %rdi, %rax; movq %rax, G(%rip); movq $5, x; movq x, G(%rip); retq",
    f"{LOCAL}movq %rdi, %rax; movq %rax, G(%rip); movq $5, %rax; movq %rax, G(%rip); retq",
)
EXTENSION = "movq %rdi, a; movl a, %eax; retq", "movq %rdi, %rax; retq"
WRITES = "movq $NUMBER, %rax; movq $5, x; movq x, G(%rip); syscall; retq # reads:"
RV_INT = (
    "mv a, a0; call g; addw b, a0, a0; add a0, a, b; ret",
    "addi sp, sp, -16; sd ra, 8(sp); sw a0, 0(sp); call g; addw a0, a0, a0; lw t0, 0(sp); add a0, t0, a0; "
    "ld ra, 8(sp); addi sp, sp, 16; ret",
)
POINTER = "subq $24, %rsp; leaq 8(%rsp), p; movq %rdi, (p); callq g; movq (p), %rax; addq $24, %rsp; retq"
FILLS = "subq $16, %rsp; movq %rsp, %rdi; callq h; addq $16, %rsp; retq; h: movq %rdi, p; CODE; retq"
FILLS_AFTER = "subq $24, %rsp; movq %rsp, %rdi; callq h; addq $24, %rsp; retq; h: CODE; retq"
STRING = "leaq S(%rip), %rdi; jmp puts; .data; T: .quad S; S: "
UPPER, LOWER = "movups a, 12(%rsp)", "movups b, (%rsp)"
SETS_ROOTS = "movq rootstack_begin(%rip), %r15"
ROOTS = "def f() -> int:; f_start: movq %rdi, p; callq g; movq 8(p), %rax; jmp f_conclusion"
ROOTS_AFTER = (
    "pushq %rbp; addq $SIZE, %r15; movq $0, -8(%r15); movq %rdi, SLOT(%r15); callq g; movq SLOT(%r15), %r11; "
    "movq 8(%r11), %rax; subq $8, %r15; popq %rbp; retq"
)


def pieces(stores):
    """clang passes a structure of 28 bytes as two of 16."""
    code = "subq $40, %rsp; movups 12(%rdi), a; movups (%rsi), b; {}; callq g; addq $40, %rsp; retq"
    after = code.format(stores)
    return code.format(f"{UPPER}; {LOWER}"), re.sub(r"\bb\b", "%xmm9", re.sub(r"\ba\b", "%xmm8", after))


def roots(size, slot):
    return ROOTS, ROOTS_AFTER.replace("SIZE", str(size)).replace("SLOT", str(slot))


def around_call(first, last):
    return "callq g; retq", f"pushq %rbp; {first}; callq g; {last}; popq %rbp; retq"


def system_call(number, register):
    code = WRITES.replace("NUMBER", str(number))
    return code, code.replace(" x", f" {register}")


# Each with the machine, prototypes, the code before and after, the verdict, and words of its report.
CASES = {
    "an untouched register may be an argument": (X86, "", *SPOILS_RSI, CANNOT_CHECK, "--passing explicit"),
    "not if passing is explicit": (EXPLICIT, "", *SPOILS_RSI, VALID, ""),
    "nor if the prototype has one": (X86, "void g(char *s);", *SPOILS_RSI, VALID, ""),
    "but surely if it has two": (X86, "void g(char *s, int n);", *SPOILS_RSI, INVALID, "should read rsi"),
    "and maybe if it has any number": (X86, "void g(char *s, ...);", *SPOILS_RSI, CANNOT_CHECK, "may read rsi"),
    "a structure by value says nothing": (X86, "void g(struct pair p);", *SPOILS_RSI, CANNOT_CHECK, ""),
    "the library's puts has one": (X86, "", *(code.replace(" g", " puts") for code in SPOILS_RSI), VALID, ""),
    "its strcmp has two": (X86, "", *(code.replace(" g", " strcmp") for code in SPOILS_RSI), INVALID, "rsi"),
    "its printf needs the count of floats, even a 0": (
        EXPLICIT,
        "",
        "movq $0, %rax; movq %rsi, a; movq a, %rdi; jmp printf",
        "movq $0, %rax; movq %rsi, %rax; movq %rax, %rdi; jmp printf",
        INVALID,
        "rax",
    ),
    "a course may have its own read": (X86, "", *(c.replace(" g", " read") for c in SPOILS_RSI), CANNOT_CHECK, ""),
    "a callee of the file reads none": (
        X86,
        "",
        *(f"{code}; .globl g; g: retq # reads:" for code in SPOILS_RSI),
        VALID,
        "",
    ),
    "a callee that pushes rax only to align the stack": (
        EXPLICIT,
        "",
        *(f"{code.replace('%rsi', '%rax')}; .globl g; g: pushq %rax; callq h; popq %rcx; retq" for code in SPOILS_RSI),
        VALID,
        "",
    ),
    "unless it is replaced": (X86, "", *(f"{c}; .weak g; g: retq # reads:" for c in SPOILS_RSI), CANNOT_CHECK, ""),
    "write reads three registers": (X86, "", *system_call(1, "%rdx"), INVALID, "should read rdx"),
    "and not a fourth": (X86, "", *system_call(1, "%r10"), VALID, ""),
    "an unknown system call may": (X86, "", *system_call(400, "%r8"), CANNOT_CHECK, "may read r8"),
    "an extension that is dropped": (EXPLICIT, "", *EXTENSION, CANNOT_CHECK, "--signatures"),
    "of a result that is an int": (X86, "int f(long);", *EXTENSION, VALID, ""),
    "of an index": (
        X86,
        "",
        "movl %edi, i; movq (%rsi,i,8), %rax; retq",
        "movq (%rsi,%rdi,8), %rax; retq",
        INVALID,
        "",
    ),
    "a result is as wide as its widest path": (
        EXPLICIT,
        "",
        "movq %rdi, a; movl $0, %eax; testq a, a; js .L1; movq a, %rax; .L1: retq",
        "movl $0, %eax; testq %rdi, %rdi; js .L1; movl %edi, %eax; .L1: retq",
        INVALID,
        "only the low 32 bits of a, since `movl %edi, %eax`",
    ),
    "a byte that is spilled through 32 bits": (
        EXPLICIT,
        "",
        "movzbq (%rdi), a; movq a, (%rsi); retq",
        "movzbq (%rdi), %rax; movl %eax, %ecx; movq %rcx, (%rsi); retq",
        CANNOT_CHECK,
        "only for a 32-bit value",
    ),
    "a parameter that may be an int": (RV_EXPLICIT, "", *RV_INT, CANNOT_CHECK, "--signatures"),
    "and is one": (RV_EXPLICIT, "long f(int);", *RV_INT, VALID, ""),
    "and is none": (RV_EXPLICIT, "long f(long);", *RV_INT, INVALID, "`lw t0, 0(sp)`"),
    "tail changes t1": (RV_EXPLICIT, "", "mv t1, a0; j g", "mv t1, a0; tail g", CANNOT_CHECK, "changes t1"),
    "the carry outlives a dec": (
        EXPLICIT,
        "",
        "movq %rdi, a; cmpq $1, a; movq $0, r; decq a; adcq a, r; movq r, %rax; retq",
        "cmpq $1, %rdi; xorl %eax, %eax; decq %rdi; adcq %rdi, %rax; retq",
        INVALID,
        "changes the carry flag",
    ),
    "a frame address in rbp": (
        EXPLICIT,
        "",
        POINTER,
        "pushq %rbp; subq $32, %rsp; leaq 8(%rsp), %rbp; movq %rdi, (%rbp); callq g; movq (%rbp), %rax; "
        "addq $32, %rsp; popq %rbp; retq",
        VALID,
        "",
    ),
    "just where a frame pointer would be": (
        EXPLICIT,
        "",
        "subq $8, %rsp; movq %rsp, p; movq %rdi, (p); callq g; movq (p), %rax; addq $8, %rsp; retq",
        "subq $24, %rsp; movq %rbp, (%rsp); leaq 16(%rsp), %rbp; movq %rdi, (%rbp); callq g; movq (%rbp), %rax; "
        "movq (%rsp), %rbp; addq $24, %rsp; retq",
        VALID,
        "",
    ),
    "a static link in rbp": (
        "tiger",
        "",
        "subq $8, %rsp; leaq 8(%rsp), p; pushq p; callq g; addq $8, %rsp; movq -8(p), %rax; addq $8, %rsp; retq",
        "subq $16, %rsp; movq %rbp, (%rsp); leaq 16(%rsp), %rbp; pushq %rbp; callq g; addq $8, %rsp; "
        "movq -8(%rbp), %rax; movq (%rsp), %rbp; addq $16, %rsp; retq",
        VALID,
        "",
    ),
    "a spill in what a static link leads to": (
        "tiger",
        "",
        "subq $8, %rsp; leaq 8(%rsp), %rsi; movq %rdi, a; callq g; addq a, %rax; addq $8, %rsp; retq",
        "subq $8, %rsp; leaq 8(%rsp), %rsi; movq %rdi, (%rsp); callq g; addq (%rsp), %rax; addq $8, %rsp; retq",
        CANNOT_CHECK,
        "",
    ),
    "an array whose alignment cannot matter": (
        EXPLICIT,
        "",
        FILLS.replace("CODE", "movq $1, 8(p)"),
        FILLS_AFTER.replace("CODE", "movq $1, 8(%rdi)"),
        VALID,
        "",
    ),
    "and one whose alignment shows": (
        EXPLICIT,
        "",
        FILLS.replace("CODE", "andq $15, p; movq p, G(%rip)"),
        FILLS_AFTER.replace("CODE", "andq $15, %rdi; movq %rdi, G(%rip)"),
        CANNOT_CHECK,
        "not aligned as it was",
    ),
    "an array that ends where a register is saved": (
        EXPLICIT,
        "",
        "subq $32, %rsp; leaq 32(%rsp), p; subq %rdi, p; movb $0, (p); movq p, %rdi; callq puts; addq $32, %rsp; retq",
        "pushq %rbx; pushq %r12; subq $40, %rsp; leaq 40(%rsp), %rax; subq %rdi, %rax; movb $0, (%rax); "
        "movq %rax, %rdi; callq puts; addq $40, %rsp; popq %r12; popq %rbx; retq",
        VALID,
        "",
    ),
    "a flag is written over an argument": (
        EXPLICIT,
        "",
        "pushq %rdi; pushq %rdi; cmpq %rdi, %rsi; sete a; movb a, G(%rip); callq g; addq $16, %rsp; retq",
        "pushq %rax; pushq %rdi; pushq %rdi; cmpq %rdi, %rsi; sete (%rsp); movb (%rsp), %al; movb %al, G(%rip); "
        "callq g; addq $24, %rsp; retq",
        CANNOT_CHECK,
        "",
    ),
    "an argument on the stack that is never stored": (
        EXPLICIT,
        "",
        "movq %rdi, %r9; movq %rsi, b; pushq b; pushq %rdi; callq g; addq $16, %rsp; retq",
        "movq %rdi, %r9; subq $16, %rsp; pushq %rdi; callq g; addq $24, %rsp; retq",
        INVALID,
        "takes an argument at 8(%rsp), but nothing stores one there",
    ),
    "one that is loaded by half": (X86, "", "movq 8(%rsp), %rax; retq", "movl 8(%rsp), %eax; retq", INVALID, "low 32"),
    "and an int that is loaded whole": (
        X86,
        "",
        "movl 8(%rsp), a; movl a, (%rdi); retq",
        "movq 8(%rsp), %r10; movl %r10d, (%rdi); retq",
        VALID,
        "",
    ),
    "the store that hits a saved register is named": (
        EXPLICIT,
        "",
        "movq %rdi, a; movq %rsi, b; callq g; addq a, %rax; addq b, %rax; retq",
        "pushq %rbx; movq %rdi, %rbx; movq %rsi, (%rsp); callq g; addq %rbx, %rax; addq (%rsp), %rax; popq %rbx; retq",
        INVALID,
        "line 4: `movq %rsi, (%rsp)` overwrites the saved %rbx, which line 2 put there",
    ),
    "a slot that a longjmp finds changed": (
        EXPLICIT,
        "",
        "movq %rsi, a; callq _setjmp; testl %eax, %eax; jne .L1; movq G(%rip), b; callq g; movq b, %rax; retq; "
        ".L1: movq a, %rax; retq",
        "pushq %rsi; callq _setjmp; testl %eax, %eax; jne .L1; movq G(%rip), %rax; movq %rax, (%rsp); callq g; "
        ".L1: popq %rax; retq",
        CANNOT_CHECK,
        "returns a second time",
    ),
    "the same data, spelled otherwise": (
        X86,
        "",
        f'{STRING}.string "a\\n"',
        f"{STRING}.byte 97, 10; .zero 1",
        VALID,
        "",
    ),
    "other data": (X86, "", f'{STRING}.string "a"', f'{STRING}.string "b"', INVALID, "S is not what it is"),
    "other data behind a table": (
        X86,
        "",
        *(f'{STRING}.string "{text}"'.replace("leaq S", "movq T") for text in "ab"),
        INVALID,
        "S is not",
    ),
    "more data": (X86, "", f"{STRING}.zero 8", f"{STRING}.zero 16", CANNOT_CHECK, "same data"),
    "a long string of octal escapes, with one that is not worked out": (
        X86,
        "",
        *[STRING + '.ascii "' + r"\001" * 200 + r'\x41"'] * 2,
        VALID,
        "",
    ),
    "pieces of a structure that overlap": (EXPLICIT, "", *pieces(f"{UPPER}; {LOWER}"), VALID, ""),
    "in the other order": (EXPLICIT, "", *pieces(f"{LOWER}; {UPPER}"), CANNOT_CHECK, ""),
    "with a slot among them": (EXPLICIT, "", *pieces(f"{UPPER}; movq %rdi, 16(%rsp); {LOWER}"), INVALID, "overlaps"),
    "an argument that is loaded again after a part of it has changed": (
        X86,
        "",
        "movq 8(%rsp), a; movl $0, 12(%rsp); leaq 1(a), %rax; retq",
        "movl $0, 12(%rsp); movq 8(%rsp), %rax; leaq 1(%rax), %rax; retq",
        CANNOT_CHECK,
        "",
    ),
    "a part of an argument whose cell has become a slot": (
        "mips",
        "",
        "lw %a, 16($sp); lbu %b, 17($sp); addu $v0, %a, %b; jr $ra",
        "lw $t0, 16($sp); sw $a0, 16($sp); lbu $t1, 17($sp); addu $v0, $t0, $t1; jr $ra",
        CANNOT_CHECK,
        "is a slot too",
    ),
    "an argument that is an operand before its cell becomes a slot": (
        X86,
        "",
        "movq %rdi, a; addq 8(%rsp), a; movq a, %rax; retq",
        "addq 8(%rsp), %rdi; movq %rdi, 8(%rsp); movq 8(%rsp), %rax; retq",
        CANNOT_CHECK,
        "is a slot too",
    ),
    "half of a saved double": (
        "rv32",
        "",
        "fmv.d x, fa0; fadd.d fa0, x, x; ret",
        "addi sp, sp, -16; fsd fs0, 8(sp); lw t0, 8(sp); sw t0, 0(sp); fmv.d fs0, fa0; fadd.d fa0, fs0, fs0; "
        "fld fs0, 0(sp); addi sp, sp, 16; ret",
        INVALID,
        "fs0 is callee-saved",
    ),
    "a double that is copied by halves": (
        "rv32",
        "",
        "fmv.d x, fa0; fadd.d fa0, x, x; ret",
        "addi sp, sp, -16; fsd fa0, 8(sp); lw t0, 8(sp); sw t0, 0(sp); lw t0, 12(sp); sw t0, 4(sp); fld ft0, 0(sp); "
        "fadd.d fa0, ft0, ft0; addi sp, sp, 16; ret",
        CANNOT_CHECK,
        "by halves",
    ),
    "a call through the register that it links": (
        "mips",
        "",
        "lw %f, 0($a0); jalr %f; jr $ra",
        "addiu $sp, $sp, -24; sw $ra, 20($sp); lw $ra, 0($a0); jalr $ra; lw $ra, 20($sp); addiu $sp, $sp, 24; jr $ra",
        CANNOT_CHECK,
        "",
    ),
    "an address without brackets": (
        X86,
        "",
        ".intel_syntax noprefix; mov v1, [rdi+8]; mov rax, v1; ret",
        ".intel_syntax noprefix; mov rax, rdi+8; ret",
        CANNOT_CHECK,
        "brackets",
    ),
    "a spill to the root stack": ("eoc", "", *roots(8, -8), VALID, ""),
    "above its top": ("eoc", "", *roots(8, 0), INVALID, "`callq g`, which may overwrite it"),
    "into the caller's part": ("eoc", "", *roots(8, -16), INVALID, "the caller's part of the root stack"),
    "a root stack that is not balanced": ("eoc", "", *roots(16, -8), INVALID, "%r15 has moved by 8 bytes"),
    "a root stack that grows by slots, and not by bytes": ("eoc", "", *roots(1, -8), INVALID, "took only 1 bytes"),
    "half of a slot above its top": (
        "eoc",
        "",
        ROOTS,
        roots(4, -4)[1].replace("movq $0, -8(%r15); ", "").replace("subq $8", "subq $4"),
        INVALID,
        "`callq g`, which may overwrite it",
    ),
    "a root stack that moves by 32 bits": (
        "eoc",
        "",
        *around_call("addl $8, %r15d", "subl $8, %r15d"),
        CANNOT_CHECK,
        "",
    ),
    "or downward": ("eoc", "", *around_call("subq $8, %r15", "addq $8, %r15"), INVALID, "moved by -8"),
    "a store to two of its cells": (
        "eoc",
        "",
        ROOTS,
        roots(16, -8)[1].replace("callq g", "movups %xmm0, -16(%r15); callq g").replace("subq $8", "subq $16"),
        CANNOT_CHECK,
        "which cell",
    ),
    "the prelude": ("eoc", "", *around_call(f"callq initialize; {SETS_ROOTS}", "nop"), VALID, ""),
    "with the pointer set too early": (
        "eoc",
        "",
        *around_call(f"{SETS_ROOTS}; callq initialize", "nop"),
        CANNOT_CHECK,
        "",
    ),
    "or never": ("eoc", "", *around_call("callq initialize", "nop"), CANNOT_CHECK, "where %r15 points"),
    "the headings of the Racket edition": (
        "eoc",
        "",
        "def f():; functions:; (define (f) : Integer; locals-types:; x1 : 'Integer, ; num-params; :; 1; "
        "label7: jmp label8; label8: tail-jmp x1; fstart: movq %rdi, x1; jmp label8; )",
        "jmp *%rdi",
        VALID,
        "",
    ),
    "a conclusion that is still empty": (
        "eoc",
        "",
        "def f() -> int:; f_start: testq %rdi, %rdi; je b1; movq $1, %rax; jmp f_conclusion; f_conclusion:; "
        ".align 16; b1: movq $2, %rax; jmp f_conclusion",
        "testq %rdi, %rdi; je b1; movq $1, %rax; retq; b1: movq $2, %rax; retq",
        VALID,
        "",
    ),
    "a function that leaves only by a tail call": (
        "eoc",
        "",
        "def f() -> int:; f_start: movq %rdi, a; leaq h(%rip), t; movq a, %rdi; tailjmp t; "
        "def h() -> int:; h_start: movq $1, %rax; jmp h_conclusion",
        "leaq h(%rip), %rax; jmp *%rax; h: movq $1, %rax; retq",
        VALID,
        "",
    ),
}


def write(path, code):
    heading = "" if code.startswith("def ") else ".globl f\nf: "
    path.write_text(f"{heading}{code}".replace("; ", "\n") + "\n")
    return path


def verdict(folder, machine, signatures, before, after, name="f"):
    if signatures:
        (folder / "f.h").write_text(signatures)
        passing = "explicit" if machine in (EXPLICIT, RV_EXPLICIT) else None
        machine = load_machine(getattr(machine, "name", machine), passing=passing, signatures=folder / "f.h")
    function = alloc.read(write(folder / "before.s", before), machine=machine)[name]
    return alloc.verify(function, write(folder / "after.s", after), machine=machine)


@pytest.mark.parametrize("name", CASES)
def test_verdict(tmp_path, name):
    *given, status, words = CASES[name]
    found = verdict(tmp_path, *given)
    report = " ".join([*found.errors, *(fault.advice for fault in found.faults)])
    assert (found.status, words in report) == (status, True), report


def test_the_callers_of_a_local_function_show_what_it_returns(tmp_path):
    before, after = SPOILS_RESULT
    assert verdict(tmp_path, X86, "", before, after, "h").status == VALID
    assert verdict(tmp_path, X86, "", before, f"{after}; .globl h", "h").status == CANNOT_CHECK
    reading = (code.replace("movq $0, %rax", "incq %rax") for code in SPOILS_RESULT)
    assert verdict(tmp_path, X86, "", *reading, "h").status == INVALID


def test_a_callee_with_a_prologue_is_not_passed_its_return_address(tmp_path):
    callee = "g: addi sp, sp, -16; sd ra, 8(sp); call far; ld ra, 8(sp); addi sp, sp, 16; ret"
    frame = "addi sp, sp, -16; sd ra, 8(sp); call g; ld ra, 8(sp); addi sp, sp, 16"
    before, after = (tmp_path / name for name in ("before.s", "after.s"))
    before.write_text(f"f: call g; li x, 1; mv a0, x; ret; {callee}".replace("; ", "\n"))
    after.write_text(f"f: {frame}; li a0, 1; ret; {callee}".replace("; ", "\n"))
    assert "f: valid" in command("alloc", "verify", before, after, "--machine", "rv64").stdout


def test_the_bound_counts_only_what_must_be_read(tmp_path):
    values = [f"v{n}" for n in range(7)]
    loads = (f"movq {8 * n}(%rdi), {value}" for n, value in enumerate(values))
    before = write(
        tmp_path / "before.s", "; ".join([*loads, *(f"imulq {v}, v0" for v in values), "movq v0, %rdi; jmp g"])
    )
    may, must = (alloc.allocate(before, method="exact-split", machine=machine) for machine in (X86, EXPLICIT))
    assert (must.cost, must.optimal, may.lower_bound, may.optimal) == (0, True, 0, False)
    assert "--passing explicit" in " ".join(may.notes)


def test_a_constant_that_serves_for_a_narrower_one_is_outside_the_bound(tmp_path):
    before = write(tmp_path / "before.s", "movb $1, a; movq $257, b; movb a, (%rdi); movq b, %rax; retq")
    after = write(tmp_path / "after.s", "movq $257, %rax; movb %al, (%rdi); retq")
    found = alloc.verify(before, after, machine=EXPLICIT, count="instructions")
    assert (found.cost, found.split_gap) == (1, None) and "low bits of one constant" in " ".join(found.notes)


def test_prototypes_as_a_header_has_them():
    text = """#include <stdio.h>
    typedef struct node { struct node *next; } node; typedef node *list; typedef unsigned long word;
    /* int hidden(int); */ extern int counter;
    static inline word sum(const list first, int (*keep)(node *), double scale, char tag[]) { return 0; }
    node copy(node);"""
    for line_end in "\n", "\r\n", "\r":
        assert set(parse_declarations(f"#define A \\\n  b(c)\n{text}".replace("\n", line_end))) == {"sum"}
    found = Prototypes(parse_machine('extends = "x86-64"'))
    found.stated = parse_declarations(text)
    assert found.of("sum")[:2] == ({"rdi": 64, "rsi": 64, "rdx": 64, "xmm0": 64}, {"rax": 64})
    with pytest.raises(InputError, match=r"f.h:2: `f\(int` is no prototype"):
        parse_declarations("int g(void);\nf(int;", "f.h")


@pytest.mark.parametrize(
    ("code", "result"),
    [
        # The pop only discards the arguments, which lie in what looks like the function's own memory.
        (
            "pushq %rdi; pushq %rdi; pushq %rdi; pushq %rdi; movq %rdi, %r9; callq ten; popq x; popq x; popq x; popq x",
            None,
        ),
        # It fills the red zone downward.
        ("leaq -8(%rsp), p; movq $4, n; .L1: movq n, (p); subq $8, p; decq n; jne .L1; movq 32(p), %rax", 4),
    ],
)
def test_what_is_written_keeps_what_the_stack_may_be_used_for(tmp_path, code, result):
    require_tools(X86)
    if result is None:
        result = sum(n * value for n, value in enumerate([*INPUTS[:5], *[INPUTS[0]] * 5], 1))
    before, after = (
        write(tmp_path / "before.s", f"movq %rsi, kept; {code}; addq kept, %rax; retq"),
        tmp_path / "after.s",
    )
    command("alloc", "run", before, "--machine", X86, "-o", after)
    assert run(X86, tmp_path, after.read_text(), ["f"]) == [result + INPUTS[1]]
    command("alloc", "verify", before, after, "--machine", X86)


def test_code_for_a_collector_is_not_written(tmp_path):
    before = write(tmp_path / "before.s", ROOTS.replace("callq g", "callq collect"))
    done = command("alloc", "run", before, "--machine", "eoc", "-o", tmp_path / "after.s", status=2)
    assert "which values are pointers" in done.stderr


def test_a_summary_says_that_roots_are_not_checked(tmp_path):
    """f keeps a pointer in %rbx, and does not call the collector itself."""
    g = "; .globl g; g: pushq %rbp; callq collect; popq %rbp; retq"
    before = f"movq %rdi, p; callq g; movq 8(p), %rax; retq{g}"
    after = f"pushq %rbx; movq %rdi, %rbx; callq g; movq 8(%rbx), %rax; popq %rbx; retq{g}"
    for folder, code in ("before", before), ("after", after):
        (tmp_path / folder).mkdir()
        write(tmp_path / folder / "one.s", code), write(tmp_path / folder / "two.s", code)
    said = command("alloc", "verify", tmp_path / "before", tmp_path / "after", "--machine", "eoc").stdout
    assert re.search(r"one.s: f\b.*Warning: .* only if the collector moves nothing", said)


@pytest.mark.parametrize(
    ("machine", "code", "cause"),
    [
        (X86, "leaq 8(%rip), %rax", "its own address"),
        (X86, "movq $.+8, %rax", "its own address"),
        (RV64, "auipc a0, 0", "its own address"),
        (X86, "movq %rdi, %rax; xchgb %al, %ah", "two results"),
    ],
)
def test_what_no_allocation_could_be_held_against_is_refused(tmp_path, machine, code, cause):
    with pytest.raises(UnsupportedError, match=cause):
        alloc.read(write(tmp_path / "before.s", f"{code}; ret"), machine=machine)


def test_a_file_that_is_already_allocated(tmp_path):
    code = write(tmp_path / "x.s", "pushq %rdi; callq g; popq %rax; retq")
    assert "already allocated" in command("alloc", "verify", code, code, "--machine", X86, status=2).stderr


def test_a_function_that_is_not_understood_does_not_cost_the_others(tmp_path):
    before = write(tmp_path / "before.s", "movq %rdi, a; movq a, %rax; retq; .globl h; h: frobnicate a; retq")
    with pytest.warns(InputWarning, match="h is left out"):
        assert list(alloc.read(before, machine=X86)) == ["f"]


def test_a_prologue_under_a_new_label(tmp_path):
    (tmp_path / "before.s").write_text("body:\n movq %rdi, a\n callq g\n addq a, %rax\n")
    write(tmp_path / "after.s", "pushq %rbx; jmp body; body: movq %rdi, %rbx; callq g; addq %rbx, %rax; popq %rbx; ret")
    assert alloc.verify(tmp_path / "before.s", tmp_path / "after.s", machine=X86).valid


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("leaq 8(%array), %rdi; jmp g", "which nothing writes"),
        ("movq %rdi, %total; retq; .data; total: .quad 0", "seems to be the global total"),
    ],
)
def test_memory_that_is_spelled_as_a_virtual_register_is_refused(tmp_path, code, words):
    with pytest.raises(UnsupportedError, match=words):
        alloc.read(write(tmp_path / "before.s", code), machine=X86)


def test_a_spec_says_how_to_read_what_a_compiler_prints(tmp_path):
    machine = parse_machine("extends = 'eoc'\n[compiler.replace]\n'\\$(\\w+)#(\\d+)' = '\\1.\\2'")
    assert verdict(tmp_path, machine, "", "movq %rdi, $t#1; movq $t#1, %rax; retq", "movq %rdi, %rax; retq").valid
    with pytest.raises(InputError, match="no regular expressions"):
        parse_machine("extends = 'eoc'\n[compiler.replace]\n'(' = ''")


def test_a_slot_that_changes_after_setjmp_is_set_aside(tmp_path):
    """`first` is read after the second return. Until then it looks dead, and n, its copy, counts on in its slot."""
    require_tools(X86)
    machine = tmp_path / "few.toml"
    machine.write_text(
        'extends = "x86-64"\npassing = "explicit"\nreserved = ["rbx", "rbp", "r12", "r13", "r14", "r15"]'
    )
    code = (
        "movq %rdi, first; movq first, n; leaq J(%rip), %rdi; callq _setjmp; testl %eax, %eax; jne .L2; "
        ".L1: incq n; movq n, %rdi; callq one; cmpq $20, n; jl .L1; leaq J(%rip), %rdi; movq $1, %rsi; callq _longjmp; "
        ".L2: movq first, %rax; retq; .data; J: .zero 512"
    )
    before, after = write(tmp_path / "before.s", code), tmp_path / "after.s"
    for method in "irc", "exact-split":
        command("alloc", "run", before, "--machine", machine, "--method", method, "-o", after)
        assert run(X86, tmp_path, after.read_text(), ["f"]) == [INPUTS[0]]
        command("alloc", "verify", before, after, "--machine", machine)
