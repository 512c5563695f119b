"""What rests on more than one function's own text: its callees, the file's data, and a frame that is only assumed."""

import pytest

from tests.alloc.targets.test_assembly_corners import EXPLICIT, MIPS, RV32, RV64, X86, lines, result_of, saved, verified
from tests.support.commands import command, report

FRAMED = "pushq %rbp; movq %rsp, %rbp; subq $8, %rsp"
LINKS = (
    f"{FRAMED}; movq $5, a; movq $100, b; movq a, -8(%rbp); movq %rbp, l; pushq l; callq kid; addq $8, %rsp; "
    "addq b, %rax; leave; ret; kid: movq 8(%rsp), l; movq -8(l), %rax; ret"
)
LINKED = (
    f"{FRAMED}; subq $8, %rsp; movq $100, {{0}}(%rbp); movq $5, {{1}}(%rbp); movq %rbp, %rax; pushq %rax; "
    "callq kid; addq $8, %rsp; addq {0}(%rbp), %rax; leave; ret; kid: movq 8(%rsp), %rax; movq -8(%rax), %rax; ret"
)
PUSHES = "movq $0, i; movq $1, -16(%rbp); movq $2, -8(%rbp); pushq $7; pushq $8; callq g; addq $16, %rsp"
INDEXES = "addq -16(%rbp,i,8), %rax; ret; g: movq 8(%rsp), %rax; subq 16(%rsp), %rax; ret"
HOMES = "twice: sd a0, 0(sp); ld a0, 0(sp); add a0, a0, a0; ret"
# Each with the machine, the code, and what `checksum` returns.
WRITTEN = {
    "a variable that only a nested function reads": ("tiger", LINKS, 105),
    "room under a frame pointer that is only assumed": (X86, f"subq $16, %rsp; {PUSHES}; {INDEXES}", 2),
    "the same with no room": (X86, f"{PUSHES}; {INDEXES}", 2),
    "a variable under a frame pointer, and a call that is padded": (
        "tiger",
        "movq $5, -8(%rbp); movq %rbp, %rdi; subq $8, %rsp; callq kid; addq $8, %rsp; ret; "
        "kid: movq -8(%rdi), %rax; ret",
        5,
    ),
    "room that only a nested function uses": (
        "tiger",
        "subq $16, %rsp; movq $9, y; movq %rbp, %rdi; callq kid; addq y, %rax; addq $16, %rsp; ret; "
        "kid: movq $5, -16(%rdi); movq -16(%rdi), %rax; ret",
        14,
    ),
    "an aligned array above an argument": (
        X86,
        "leaq -16(%rbp), p; pxor z, z; movaps z, (p); movq $3, (%rsp); callq g; addq (p), %rax; ret; "
        "g: movq 8(%rsp), %rax; ret",
        3,
    ),
    "a callee that writes above its frame, through a pointer": (
        RV64,
        f"addi sp, sp, -16; la p, twice; li a0, 21; jalr p; addi sp, sp, 16; ret; {HOMES}",
        42,
    ),
    "a callee that writes above its frame": (
        RV64,
        f"addi sp, sp, -16; li a0, 21; call twice; addi sp, sp, 16; ret; {HOMES}",
        42,
    ),
    "and one that it jumps to": (
        RV64,
        f"addi sp, sp, -16; li a0, 21; call g; addi sp, sp, 16; ret; g: tail twice; {HOMES}",
        42,
    ),
    "a pointer from the frame pointer as an argument": (
        RV64,
        "addi p, s0, -32; li x, 7; sd x, 0(p); addi sp, sp, -16; sd p, 0(sp); la m, g; jalr m; addi sp, sp, 16; ret; "
        "g: ld p, 0(sp); ld a0, 0(p); ret",
        7,
    ),
    "an argument above a gap, beside a static link": (
        X86,
        f"{FRAMED}; subq $24, %rsp; movq $2, 16(%rsp); movq %rbp, %rdi; leaq g(%rip), m; callq *m; leave; ret; "
        "g: movq 24(%rsp), %rax; ret",
        2,
    ),
    "a variable where another method has an argument": (
        X86,
        f"{FRAMED}; movq $5, -8(%rbp); movq %rbp, %rdi; leaq kid(%rip), m; leaq g(%rip), n; callq *m; leave; ret; "
        "kid: movq -8(%rdi), %rax; ret; g: movq 8(%rsp), %rax; ret",
        5,
    ),
    "arguments that are stored below the stack pointer, beside a link": (
        "tiger",
        "leaq (%rsp), l; movq $4, -8(%rsp); subq $16, %rsp; movq l, (%rsp); callq g; addq $16, %rsp; ret; "
        "g: movq 16(%rsp), %rax; ret",
        4,
    ),
    "a bare name that could be memory": (X86, "movq $6, t; movq t, m; movq t, x; pand m, x; movq x, %rax; ret", 6),
    "the rest of a register that is written unnamed": (
        X86,
        "movq $0x70000, p; movq p, %rdx; movq $0x100, %rax; movq $0x100, b; mulw b; movq %rdx, r; movq r, %rax; ret",
        0x70001,
    ),
    "a comment on a result": (X86, "callq g # never returns 0; incq %rax; ret; g: movq $1, %rax; ret", 2),
}


@pytest.mark.parametrize("name", WRITTEN)
def test_what_is_written_runs(name, tmp_path):
    machine, code, expected = WRITTEN[name]
    given, best = saved(tmp_path, "given.s", code), tmp_path / "best.s"
    command("alloc", "run", given, "--machine", machine, *EXPLICIT, "-o", best)
    assert result_of(X86 if machine == "tiger" else machine, tmp_path, best.read_text()) == expected
    command("alloc", "verify", given, best, "--machine", machine, *EXPLICIT)


SWITCH = "movq %rdi, i; jmp *.LT(,i,8); .L1: movq $1, %rax; ret; .L2: movq $2, %rax; ret; .data; .LT: "
REFUSED = {
    "a table with a hole": (X86, f"{SWITCH}.quad .L1, 0, .L2", "must hold labels and nothing else"),
    "a table in two parts": (X86, f"{SWITCH}.quad .L1; .align 8; .quad .L2", "may go to .L2"),
    "keys between named cases": (
        MIPS,
        "lw t, table+4($a0); jr t; one: jr $ra; two: jr $ra; .data; table: .word 10, one, 20, two",
        "may go to one",
    ),
    "a distance with no OFFSET": (
        X86,
        ".intel_syntax noprefix; mov rax, n; ret; .data; s: .byte 1; n = . - s",
        "write OFFSET n",
    ),
    "the address of a virtual register": (X86, "movq %rdi, x; leaq x, p; movq (p), %rax; ret", "takes x for a symbol"),
    "an argument that is stored once for two calls": (
        X86,
        "subq $8, %rsp; movq %rdi, (%rsp); callq g; callq g; addq $8, %rsp; ret; g: movq 8(%rsp), %rax; ret",
        "not seen to be an argument",
    ),
    "or once for a loop of them": (
        X86,
        "subq $8, %rsp; movq %rdi, (%rsp); .L1: callq g; decq %rax; jne .L1; ret; g: movq 8(%rsp), %rax; ret",
        "not seen to be an argument",
    ),
    "a call of a virtual register by name": (MIPS, "move t5, $a0; jal t5; jr $ra", "takes t5 for a symbol"),
    "a push over a variable of a frame whose size is 0": (
        "tiger",
        "leaq (%rsp), l; movq %rdi, -8(l); pushq l; callq g; addq $8, %rsp; ret",
        "has no room yet",
    ),
    "a variable of such a frame under the padding": (
        "tiger",
        "movq %rdi, -8(%rsp); leaq (%rsp), %rdi; subq $8, %rsp; callq g; addq $8, %rsp; ret; "
        "g: movq -8(%rdi), %rax; ret",
        "has no room yet",
    ),
    "both pointers and no prologue": (
        X86,
        "subq $16, %rsp; movq %rdi, -16(%rbp); movq (%rsp), %rax; ret",
        "write the prologue",
    ),
    "a number with a leading zero": (MIPS, "li $a0, 010; li $v0, 1; syscall; jr $ra", "no leading zero"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_followed_is_refused(name, tmp_path):
    machine, code, words = REFUSED[name]
    given = saved(tmp_path, "given.s", code)
    assert words in command("alloc", "run", given, "--machine", machine, *EXPLICIT, status=2).stderr


ENDS = "testq %rdi, %rdi; js .L1; retq; .L1: {}callq {}"
VIRTUAL = ".globl checksum, f, g; checksum: jmp *vt(%rip); f: ret; g: ret; .data; vt: .quad "
MASKS = "xorpd m(%rip), %xmm0; ret; .section .rodata; .byte 1; {}m: .quad 1, 0"
PRINTS = "mv x, a0; li a7, 1; ecall; mv a0, x; ret"
STRING = "leaq b(%rip), %rax; movl -4(%rax), %eax; ret; .data; a: .byte 1; .long {}; b: .byte 2"
EXITS = "jal done; done: li $v0, 10; syscall"
SINGLE = "add.s x, $f12, $f12; jal g; add.s $f0, x, x; jr $ra"
CALLS = "addiu $sp, $sp, -32; sw $ra, 28($sp); {}; lw $ra, 28($sp); addiu $sp, $sp, 32; jr $ra"
OWN = "sw $a0, {0}; addiu $a0, {1}; jal g; lw $v0, {0}"
BUMPS = ".globl checksum; checksum: pushq {0}; callq bump; popq {0}; ret; bump: addq $16, %r15; ret"
HOMED = "addi sp, sp, -16; sd ra, {0}(sp); call twice; ld ra, {0}(sp); addi sp, sp, 16; ret; " + HOMES
# Each with the machine, the code before and after, and the verdict on `checksum`.
VERDICTS = {
    "a variable behind a static link": ("tiger", LINKS, LINKED.format(-16, -8), "valid"),
    "a slot in its place": ("tiger", LINKS, LINKED.format(-8, -16), "invalid"),
    "no return after putchar": (X86, ENDS.format("", "putchar"), ENDS.format("pushq %rax; ", "putchar"), "invalid"),
    "none after what is said to end": (
        X86,
        ENDS.format("", "g # never returns"),
        ENDS.format("pushq %rax; ", "g"),
        "valid",
    ),
    "none after a system call that prints": (MIPS, "li $v0, 1; syscall", "li $v0, 1; syscall", "invalid"),
    "none after the exit of RARS": (RV32, "li a7, 10; ecall", "li a7, 10; ecall", "valid"),
    "none after a call of what may be an exit": (RV32, "call halt", "call halt", "cannot check"),
    "code after the exit of RARS": (RV32, "li x, 3; li a7, 10; ecall; ret", "li s0, 3; li a7, 10; ecall; ret", "valid"),
    "the same where it may be Linux": (
        RV32,
        "li x, 3; li a7, 10; ecall; ret; .size checksum, 16",
        "li s0, 3; li a7, 10; ecall; ret; .size checksum, 16",
        "cannot check",
    ),
    "a value that RARS keeps when it prints": (RV32, PRINTS, "li a7, 1; ecall; ret", "cannot check"),
    "and one that is lost on any system": (RV32, PRINTS, "li a7, 1; ecall; li a0, 0; ret", "invalid"),
    "a function that exits by a system call": (MIPS, EXITS, EXITS, "valid"),
    "a variable that nothing reads": (
        "tiger",
        f"{FRAMED}; movq %rdi, -8(%rbp); movq %rsi, x; callq g; addq x, %rax; leave; ret",
        f"{FRAMED}; pushq %rsi; movq %rdi, -8(%rbp); callq g; addq -16(%rbp), %rax; leave; ret",
        "valid",
    ),
    "an array whose address is spilled": (
        X86,
        "subq $24, %rsp; movq %rsp, p; movq %rdi, (p); movq %rdi, 8(p); movq p, q; addq $8, q; movq (q), %rax; ret",
        "subq $40, %rsp; leaq 16(%rsp), %rax; movq %rax, (%rsp); movq (%rsp), %rax; movq %rdi, (%rax); "
        "movq (%rsp), %rax; movq %rdi, 8(%rax); addq $8, %rax; movq (%rax), %rax; addq $40, %rsp; ret",
        "valid",
    ),
    "a save over a static link in the home area": (
        MIPS,
        "move $a0, $fp; jal kid; jr $ra",
        "addiu $sp, $sp, -16; sw $ra, 16($sp); addiu $a0, $sp, 16; jal kid; lw $ra, 16($sp); "
        "addiu $sp, $sp, 16; jr $ra",
        "cannot check",
    ),
    "a length before a label": (X86, STRING.format(2), STRING.format(3), "cannot check"),
    "no room for what a static link leads to": (
        "tiger",
        "leaq (%rsp), t; movq %rdi, -16(t); movq t, %rdi; callq kid; ret",
        "subq $8, %rsp; leaq 8(%rsp), %rax; movq %rdi, -16(%rax); movq %rax, %rdi; callq kid; addq $8, %rsp; ret",
        "cannot check",
    ),
    "none after an unknown system call": (RV32, "li a0, 10; ecall", "li a0, 10; ecall", "cannot check"),
    "unless it is said to end": (RV32, "li a0, 10; ecall # never returns", "li a0, 10; ecall", "valid"),
    "a save above what a callee writes": (RV64, f"call twice; ret; {HOMES}", HOMED.format(8), "valid"),
    "a save in it": (RV64, f"call twice; ret; {HOMES}", HOMED.format(0), "cannot check"),
    "a reserved register that a callee advances": ("heap", BUMPS.format("%rbx"), BUMPS.format("%r15"), "cannot check"),
    "the rest of rax beside ah": (
        X86,
        "movq %rdi, x; movq x, %rax; orb $1, %ah; ret",
        "movl %edi, %eax; orb $1, %ah; ret",
        "invalid",
    ),
    "the same methods": (X86, f"{VIRTUAL}f, g", f"{VIRTUAL}f, g", "valid"),
    "other methods": (X86, f"{VIRTUAL}f, g", f"{VIRTUAL}g, f", "cannot check"),
    "cases of another size": (
        X86,
        f"{SWITCH}.quad .L1, .L2",
        SWITCH.replace(",i,", ",%rdi,").removeprefix("movq %rdi, i;") + ".long .L1, .L2",
        "cannot check",
    ),
    "data that has lost its alignment": (X86, MASKS.format(".align 16; "), MASKS.format(""), "cannot check"),
    "or has it in other words": (X86, MASKS.format(".align 16; "), MASKS.format(".p2align 4; "), "valid"),
    "a variable among the code": (X86, "incq n; ret; .data; n: .quad 0", "incq n; ret; n: .quad 0", "cannot check"),
    "own memory in the home area": (
        MIPS,
        OWN.format("-16($fp)", "$fp, -16") + "; jr $ra",
        CALLS.format(OWN.format("0($sp)", "$sp, 0")),
        "cannot check",
    ),
    "own memory above it": (
        MIPS,
        OWN.format("-16($fp)", "$fp, -16") + "; jr $ra",
        CALLS.format(OWN.format("16($sp)", "$sp, 16")).replace("28(", "36(").replace("32", "40"),
        "valid",
    ),
    "a single that is stored as a double": (
        MIPS,
        SINGLE,
        CALLS.format("add.s $f4, $f12, $f12; s.d $f4, 16($sp); jal g; l.s $f4, 16($sp); add.s $f0, $f4, $f4"),
        "cannot check",
    ),
    "a register that is saved as a single": (
        MIPS,
        SINGLE,
        CALLS.format("s.s $f20, 16($sp); add.s $f20, $f12, $f12; jal g; add.s $f0, $f20, $f20; l.s $f20, 16($sp)"),
        "cannot check",
    ),
    "factors that change places": (
        X86,
        "movq %rdi, a; movq %rsi, b; movq a, %rax; imulq b; ret",
        "movq %rsi, %rax; imulq %rdi; ret",
        "valid",
    ),
    "floats that are compared for equality": (
        X86,
        "ucomisd %xmm1, %xmm0; setnp %al; ret",
        "ucomisd %xmm0, %xmm1; setnp %al; ret",
        "valid",
    ),
    "or for their order": (
        X86,
        "ucomisd %xmm1, %xmm0; seta %al; ret",
        "ucomisd %xmm0, %xmm1; seta %al; ret",
        "invalid",
    ),
    "an aligned slot on a stack that is not": (
        "tiger",
        "movsd %xmm0, x; callq g; movsd x, %xmm0; ret",
        "subq $24, %rsp; movaps %xmm0, (%rsp); callq g; movaps (%rsp), %xmm0; addq $24, %rsp; ret",
        "cannot check",
    ),
    "a result that a jump hands on": (
        X86,
        "leaq 1(%rdi), x; movq x, %rax; jmp done; .global done; done: ret",
        "leaq 1(%rdi), %rdi; jmp done; .global done; done: ret",
        "cannot check",
    ),
    "the return address as a slot": (
        X86,
        "movq (%rsp), a; movq %rdi, b; addq a, b; movq b, %rax; ret",
        "movq (%rsp), %rax; movq %rdi, (%rsp); addq (%rsp), %rax; ret",
        "invalid",
    ),
}


@pytest.mark.parametrize("name", VERDICTS)
def test_verdicts(name, tmp_path):
    machine, before, after, expected = VERDICTS[name]
    if machine == "heap":
        (machine := tmp_path / "heap.toml").write_text('extends = "x86-64"\nreserved = ["r15"]')
    found, *_ = verified(tmp_path, machine, before, after, status=int(expected != "valid"))
    assert found["status"] == expected, found["errors"]


def test_a_caller_in_the_file_may_read_more_of_main_than_an_int(tmp_path):
    start = "ret; _start: callq main; movq %rax, %rdi; shrq $32, %rdi; movq $60, %rax; syscall"
    before = saved(tmp_path, "before.s", f".globl main, _start; main: leaq 1(%rsi), x; movq x, %rax; {start}")
    after = saved(tmp_path, "after.s", f".globl main, _start; main: leaq 1(%rsi), %rsi; movl %esi, %eax; {start}")
    assert report("alloc", "verify", before, after, "--machine", X86, *EXPLICIT, status=1)[0]["status"] == "invalid"


def test_prototypes_under_a_macro_for_int_are_refused(tmp_path):
    (tmp_path / "f.h").write_text(lines("#define int long long") + "int checksum(int);")
    words = "alloc", "run", saved(tmp_path, "f.s", "ret"), "--machine", X86, "--signatures", tmp_path / "f.h"
    assert "changes what `int` means" in command(*words, status=2).stderr


def test_an_epilogue_that_llvm_has_outlined_is_not_called_invalid(tmp_path):
    code = "addi sp, sp, -16; sd ra, 8(sp); call g; tail OUTLINED_FUNCTION_0; OUTLINED_FUNCTION_0: ld ra, 8(sp)"
    given = saved(tmp_path, "given.s", f"{code}; addi sp, sp, 16; ret; .global g; g: ret")
    said = command("alloc", "audit", given, "--machine", RV64, status=2).output
    assert said.count("-mno-outline") == 2 and "invalid" not in said.lower()


def test_a_program_for_spim_leaves_a_home_area_to_a_callee_of_another_file(tmp_path):
    given, best = saved(tmp_path, "given.s", 'li $a0, 21; jal g; jr $ra; .data; .asciiz "a"'), tmp_path / "best.s"
    command("alloc", "run", given, "--machine", MIPS, *EXPLICIT, "-o", best)
    callee = lines(".globl g; g: sw $a0, 0($sp); addu $v0, $a0, $a0; jr $ra")
    assert result_of(MIPS, tmp_path, best.read_text().partition(".data")[0], callee) == 42
