"""Rare but real assembly, each kind of which was once misread. What `-o` writes is run."""

import re
import shutil
import subprocess

import pytest

from tests.alloc.judge.test_final_assembly import CLANG, compiled, output_of, require
from tests.support.commands import command, report

X86, RV64, RV32, MIPS = "x86-64", "rv64", "rv32", "mips"
EXPLICIT = "--passing", "explicit"


def lines(code):
    return "".join(f"{line.strip()}\n" for line in code.split(";"))


def saved(folder, name, code):
    (folder / name).write_text(lines(code if ".globl" in code else f".globl checksum; checksum: {code}"))
    return folder / name


def verified(folder, machine, before, after, status):
    files = saved(folder, "before.s", before), saved(folder, "after.s", after)
    return report("alloc", "verify", *files, "--machine", machine, *EXPLICIT, status=status)


def result_of(machine, folder, *texts):
    require(machine, CLANG[machine])
    return int.from_bytes(output_of(machine, CLANG[machine], folder, *texts), "little")


SPOILS = ".globl spoil; spoil: xorps %xmm0, %xmm0; movq $0, %rdi; ret"
VECTOR = ".data; V: .long 1, 2, 3, 4; .text; .globl last; last: pshufd $3, %xmm0, %xmm0; movd %xmm0, %eax; ret"
SEVEN = ".globl seven; seven: movl $7, %eax; ret"
ENTERS = (
    ".globl checksum; checksum: subq $8, %rsp; leaq seven(%rip), %rax; movq %rax, (%rsp); movq %rsp, %rdi; callq f; "
    f"addq $8, %rsp; ret; {SEVEN}; {SPOILS}"
)
# Each with the command, the machine, the code, another file to link it with, and what `checksum` returns.
WRITTEN = {
    "a tail call through a pointer that outlasts a call": (
        "run",
        X86,
        ".globl f; f: movq %rdi, p; callq spoil; jmp *(p)",
        ENTERS,
        7,
    ),
    "a tail call through an argument on the stack": ("run", X86, ".globl f; f: callq spoil; jmp *8(%rsp)", ENTERS, 7),
    "the same in finished code": (
        "audit",
        X86,
        ".globl f; f: pushq %rbx; callq spoil; popq %rbx; jmp *8(%rsp)",
        ENTERS,
        7,
    ),
    "a vector that is only passed on": (
        "run",
        X86,
        ".extern V; movups V(%rip), v; callq spoil; movaps v, %xmm0; callq last; retq",
        f".globl V; {VECTOR}; {SPOILS}",
        4,
    ),
    "a call at the end of the text, though another path has a return": (
        "run",
        X86,
        "movq $1, x; testq x, x; jne .L1; retq; .L1: callq seven",
        SEVEN,
        7,
    ),
    "a call at the end of the text, with an ominous name": (
        "run",
        RV64,
        "li x, 5; mv a0, x; call log_error",
        ".globl log_error; log_error: ret",
        5,
    ),
    "a weak function that never returns, but is replaced": (
        "run",
        X86,
        "movq $5, x; callq seven; addq x, %rax; retq; .weak seven; seven: jmp seven",
        SEVEN,
        12,
    ),
    "a byte as an argument on the stack": (
        "run",
        MIPS,
        "li %x, 9; addiu $sp, $sp, -24; sb %x, 16($sp); li $a3, 1; jal fifth; addiu $sp, $sp, 24; jr $ra",
        ".globl fifth; fifth: lb $v0, 16($sp); jr $ra",
        9,
    ),
    "a flag as an argument on the stack": (
        "run",
        X86,
        "movq $0, x; subq $8, %rsp; cmpq $1, x; setl (%rsp); movq $1, %r9; callq g; addq $8, %rsp; addq x, %rax; ret",
        ".globl g; g: movzbl 8(%rsp), %eax; ret",
        1,
    ),
    "a structure that memcpy puts on the stack": (
        "run",
        X86,
        "movq $5, x; subq $16, %rsp; movq %rsp, %rdi; movq x, %rsi; callq memcpy; callq g; addq $16, %rsp; "
        "addq x, %rax; retq",
        ".globl memcpy; memcpy: movq %rsi, (%rdi); ret; .globl g; g: movq 8(%rsp), %rax; ret",
        10,
    ),
    "an argument that a pop takes off the stack": (
        "run",
        X86,
        "movq $5, x; pushq x; callq g; popq %rcx; addq x, %rax; retq",
        ".globl g; g: movq 8(%rsp), %rax; ret",
        10,
    ),
    "a push and a pop that only align the stack": (
        "run",
        X86,
        "pushq %rax; callq seven; movq %rax, x; pushq x; pushq x; callq g; addq $16, %rsp; popq %r11; retq",
        f"{SEVEN}; .globl g; g: movq 16(%rsp), %rax; ret",
        7,
    ),
    "a function with two names": (
        "audit",
        X86,
        ".globl other; .globl checksum; other: checksum: subq $24, %rsp; movq %rdi, 8(%rsp); movq 8(%rsp), %rdi; "
        "callq seven; addq $24, %rsp; retq",
        SEVEN,
        7,
    ),
    "a label that must stay on its auipc": (
        "run",
        RV64,
        "1: auipc p, %pcrel_hi(G); lw x, %pcrel_lo(1b)(p); call g; mv a0, x; ret",
        ".globl g; g: ret; .data; .globl G; G: .word 6",
        6,
    ),
    "a double in integer registers": (
        "audit",
        RV32,
        "addi sp, sp, -16; sw ra, 12(sp); sw s1, 8(sp); li s1, 3; mv a0, s1; li a1, 4; call fabs; add a0, a0, a1; "
        "lw s1, 8(sp); lw ra, 12(sp); addi sp, sp, 16; ret",
        ".globl fabs; fabs: ret",
        7,
    ),
    "a callee that finds its own address in t9": (
        "audit",
        MIPS,
        "addiu $sp, $sp, -32; sw $ra, 28($sp); la $t0, g; sw $t0, 24($sp); lw $t9, 24($sp); jalr $t9; "
        "lw $ra, 28($sp); addiu $sp, $sp, 32; jr $ra",
        ".globl g; g: la $v0, g; xor $v0, $v0, $t9; addiu $v0, $v0, 3; jr $ra",
        3,
    ),
}


@pytest.mark.parametrize("name", WRITTEN)
def test_what_is_written_runs(name, tmp_path):
    verb, machine, code, other, expected = WRITTEN[name]
    given, best = saved(tmp_path, "given.s", code), tmp_path / "best.s"
    flags = (
        "--machine",
        machine,
        *(EXPLICIT if "memcpy" in code or "popq %rcx" in code else ()),
    )  # all else needs no statement
    command("alloc", verb, given, *flags, "-o", best)
    assert best.read_text() != given.read_text()
    assert result_of(machine, tmp_path, best.read_text(), lines(other)) == expected
    if verb == "run":
        command("alloc", "verify", given, best, *flags)


REFUSED = {
    "may change an argument of this function": (RV64, "ld a, 0(sp); sd a0, 0(sp); call g; ld a0, 0(sp); ret"),
    "or store one for `callq g`": (X86, "movq %rdi, 8(%rsp); callq g; jmp h"),
    "reads $t0, which a call before it may change": (MIPS, "jal g; move $v0, $t0; jr $ra"),
    "only its address leads to .L1": (MIPS, "la $ra, .L1; j g; .L1: li $v0, 10; syscall"),
    "changes where the function returns to": (RV64, "mv x, a0; mv ra, x; ret"),
    "must stay first in its function": (MIPS, "lui %x, %hi(_gp_disp); addu $v0, %x, $t9; jr $ra"),
    "may take an argument from what also seems": (
        X86,
        "subq $16, %rsp; movq %rsp, p; movq %rdi, 8(p); pushq %rdi; pushq %rdi; callq g; addq $32, %rsp; retq",
    ),
    "only another function can write": (X86, "subq $8, %rsp; callq g; popq %rax; retq"),
    "taken its caller's arguments": (MIPS, "lw $v0, 0($sp); addiu $sp, $sp, 4; jr $ra"),
    "the flags are tested after": (X86, "callq g; setc %al; retq"),
    "runs on into g": (X86, "js .L1; retq; .L1: movq $1, %rdi; .global g; g: callq h; retq"),
    "also seems to be the function's own memory": (
        X86,
        "subq $24, %rsp; movq %rdi, 16(%rsp); movq %rsp, p; movq %rdi, 8(p); pushq $1; pushq $2; callq g; "
        "movq 32(%rsp), %rax; addq $40, %rsp; retq",
    ),
    "no doubles": (RV32, '.attribute arch, "rv32i2p1_m2p0_f2p2_zicsr2p0"; fmv.s x, fa0; fmv.s fa0, x; ret'),
    "16 registers": (RV32, '.attribute arch, "rv32e"; mv x, a0; mv a0, x; ret'),
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_cannot_be_followed_is_refused(words, tmp_path):
    machine, code = REFUSED[words]
    given = saved(tmp_path, "given.s", code)
    assert words in command("alloc", "run", given, "--machine", machine, *EXPLICIT, status=2).stderr


KEEPS = "move %x, $a0; jal g; move $v0, %x; jr $ra"
KEPT = "addiu $sp, $sp, -32; sw $ra, {0}($sp); sw $a0, {1}($sp); jal g; lw $v0, {1}($sp); lw $ra, {0}($sp); addiu $sp, $sp, 32; jr $ra"  # noqa: E501
TIMES = "mv x, a0; li a7, {0}; ecall; add a0, a0, x; ret", "mv a1, a0; li a7, {0}; ecall; add a0, a0, a1; ret"
PADS = "pushq %rax; pushq $7; movq $1, %r9; callq g; addq $16, %rsp; retq"
PADDED = "subq $16, %rsp; pushq $7; movq $1, %r9; callq g; addq $24, %rsp; retq"
STARTS = ".globl _start; _start: {} callq main; movq $60, %rax; syscall"
SETS_JUMP = "callq *_setjmp@GOTPCREL(%rip); testl %eax, %eax; jne .L1"
VERDICTS = {
    "a shift by 32 sets every flag": (
        X86,
        "movq %rdi, a; shrq $32, a; je .L1; callq g; .L1: retq",
        "subq $8, %rsp; shrq $32, %rdi; je .L1; callq g; .L1: addq $8, %rsp; retq",
        "valid",
    ),
    "slots that are aligned": (MIPS, KEEPS, KEPT.format(28, 20), "valid"),
    "a slot that is not": (MIPS, KEEPS, KEPT.format(28, 18), "invalid"),
    "the return address in the callee's home area": (MIPS, KEEPS, KEPT.format(4, 20), "cannot check"),
    "a high byte beside a new register": (
        X86,
        "movq %rdi, %rax; movzbl %ah, x; movl x, (%rsi); retq",
        "movq %rdi, %rax; movzbl %ah, %r8d; movl %r8d, (%rsi); retq",
        "invalid",
    ),
    "a bit of a slot": (
        X86,
        "movq %rdi, a; btq %rsi, a; setc %al; retq",
        "movq %rdi, -8(%rsp); btq %rsi, -8(%rsp); setc %al; retq",
        "cannot check",
    ),
    "a system call that writes a1 in RARS alone": (RV64, *(code.format(30) for code in TIMES), "cannot check"),
    "one that never does": (RV64, *(code.format(172) for code in TIMES), "valid"),
    "a push of nothing, to align the stack": (X86, PADS, PADDED, "valid"),
    "one that may pass a call's result": (
        X86,
        f"callq h; {PADS}",
        f"pushq %rbx; callq h; popq %rbx; {PADDED}",
        "cannot check",
    ),
    "an argument that is read back": (
        X86,
        "movq %rdi, x; pushq x; pushq x; movq x, %rsi; callq g; addq $16, %rsp; retq",
        "pushq %rax; pushq %rdi; pushq %rdi; movq (%rsp), %rsi; callq g; addq $24, %rsp; retq",
        "cannot check",
    ),
    "the start of a process, whose stack is aligned": (X86, STARTS.format(""), STARTS.format(""), "valid"),
    "and then is not": (X86, STARTS.format(""), STARTS.format("subq $8, %rsp;"), "invalid"),
    "a dividend that only the GNU assembler overwrites": (
        MIPS,
        "move %x, $a0; div %x, $a1; mflo %q; addu $v0, %q, %x; jr $ra",
        "move $t0, $a0; div $t0, $a1; mflo $t1; addu $v0, $t1, $a0; jr $ra",
        "cannot check",
    ),
    "a system call of which only one byte of the number is known": (
        X86,
        "movq %rsi, %rsi; movq %rsi, (%rdi); movq $7, x; movq x, (%rdi); movb $60, %al; syscall; retq",
        "movq %rsi, (%rdi); movq $7, %rsi; movq %rsi, (%rdi); movb $60, %al; syscall; retq",
        "cannot check",
    ),
    "a double in the cell of an argument of one word": (
        RV32,
        "lw x, 0(sp); fld d, 0(x); fsd d, 8(x); ret",
        "lw t0, 0(sp); fld ft0, 0(t0); fsd ft0, 0(sp); fld ft1, 0(sp); fsd ft1, 8(t0); ret",
        "invalid",
    ),
    "data that differs on a second line": (
        MIPS,
        *(f"la $v0, K; jr $ra; .data; K: .word 1, 2; {last}" for last in (3, 4)),
        "cannot check",
    ),
    "a slot that changes after setjmp is called through a table": (
        X86,
        f"movq %rdi, x; {SETS_JUMP}; leaq 1(x), y; callq g; movq y, %rax; retq; .L1: movq x, %rax; retq",
        f"pushq %rdi; {SETS_JUMP}; movq (%rsp), %rax; leaq 1(%rax), %rax; movq %rax, (%rsp); callq g; "
        ".L1: popq %rax; retq",
        "cannot check",
    ),
    "an address that is made again, before a call with arguments on the stack": (
        X86,
        "leaq G(%rip), p; callq h; pushq p; pushq p; callq g; addq $16, %rsp; retq",
        "subq $8, %rsp; callq h; leaq G(%rip), %rax; pushq %rax; pushq %rax; callq g; addq $24, %rsp; retq",
        "valid",
    ),
    "a return after a last call": (X86, "callq g", "subq $8, %rsp; callq g; addq $8, %rsp; retq", "valid"),
    "no return after a last call in either file": (
        X86,
        "testq %rdi, %rdi; js .L1; retq; .L1: callq g",
        "testq %rdi, %rdi; js .L1; retq; .L1: subq $8, %rsp; callq g",
        "cannot check",
    ),
}


@pytest.mark.parametrize("name", VERDICTS)
def test_verdicts(name, tmp_path):
    machine, before, after, expected = VERDICTS[name]
    (found,) = verified(tmp_path, machine, before, after, status=int(expected != "valid"))
    assert found["status"] == expected


def test_a_gap_that_is_not_known_fails_the_limit(tmp_path):
    """If g reads every argument register, the copies are needed. If it reads none, they are waste."""
    makes, uses = (" ".join(each.format(n) for n in range(8)) for each in ("movq {0}(%rdi), v{0};", "addq v{0}, G;"))
    before, after = saved(tmp_path, "before.s", f".extern G; {makes} {uses} jmp g"), tmp_path / "after.s"
    command("alloc", "run", before, "--machine", X86, "--method", "exact-split", "-o", after)
    done = command("alloc", "verify", before, after, "--machine", X86, "--max-gap", 0, status=1)
    assert "not known" in done.stderr and "--passing explicit" in done.stderr


def test_the_addresses_of_far_slots_are_counted(tmp_path):
    loads, sums = ("".join(each.format(n) for n in range(290)) for each in ("ld v{}, 0(p);", "add a0, a0, v{};"))
    before, after = saved(tmp_path, "before.s", f"mv p, a0; {loads} call g; {sums} ret"), tmp_path / "after.s"
    flags = "--machine", RV64, *EXPLICIT, "--count", "instructions", "--timeout", 0
    (ours,) = report("alloc", "run", before, *flags, "--method", "belady", "-o", after)
    (checked,) = report("alloc", "verify", before, after, *flags)
    old, new = (file.read_text().splitlines()[2:] for file in (before, after))
    far = sum(line.endswith(", 2048") for line in new)  # this number takes two instructions
    frame = 6  # to move the stack pointer twice, and to keep ra
    assert far and ours["cost"] == checked["cost"] == len(new) + far - frame - len(old)


def test_messages_on_intel_files_are_in_that_syntax(tmp_path):
    opening = ".intel_syntax noprefix; .globl f; f: "
    before = saved(tmp_path, "before.s", f"{opening}mov x1, rdi; call g; add rax, x1; ret")
    code = "push rbp; mov rbp, rsp; mov rbx, 1; mov QWORD PTR [rbp-8], rdi; call g; sub rax, [rbp-8]; leave; ret"
    said = command("alloc", "verify", before, saved(tmp_path, "after.s", opening + code), "--machine", X86, status=1)
    assert all(words in said.stdout for words in ("rbx is callee-saved", "[rbp-8] is still", "has `add rax, x1`"))
    assert "%" not in said.stdout


@pytest.mark.skipif(not shutil.which("llvm-dwarfdump-19"), reason="needs llvm-dwarfdump-19")
@pytest.mark.parametrize("compiler", ["gcc", CLANG[X86]])
def test_no_old_location_of_a_local_variable_is_left(compiler, tmp_path):
    require(X86, compiler)
    (tmp_path / "f.c").write_text("int shared = 1; int f(int local) { return local * shared; }")
    (tmp_path / "f.s").write_text(compiled(compiler, tmp_path / "f.c", "-O0", "-g"))
    command("alloc", "audit", tmp_path / "f.s", "--machine", X86, "-o", tmp_path / "best.s")
    subprocess.run([*compiler.split(), "-c", "best.s"], cwd=tmp_path, check=True)
    dump = subprocess.run(["llvm-dwarfdump-19", "best.o"], cwd=tmp_path, capture_output=True, text=True).stdout
    entries = {name[1]: each for each in dump.split("\n\n") if (name := re.search(r'DW_AT_name\s+\("(\w+)', each))}
    assert "DW_AT_location" in entries["shared"] and "DW_AT_location" not in entries["local"]


@pytest.mark.skipif(not shutil.which("spim"), reason="needs spim")
def test_a_main_that_shares_a_block_is_no_dead_code(tmp_path):
    given, best = tmp_path / "given.s", tmp_path / "best.s"
    code = "main: li $t0, 7; sw $t0, -4($sp); lw $a0, -4($sp); jal g; j done; g: bltz $a0, done; jr $ra; "
    given.write_text(lines(f"{code}done: li $v0, 1; syscall; li $v0, 10; syscall"))
    command("alloc", "audit", given, "--machine", MIPS, "-o", best)
    assert "sw $t0" not in best.read_text()
    assert subprocess.run(["spim", "-file", best], capture_output=True, text=True, timeout=60).stdout.endswith("7")


@pytest.mark.skipif(not shutil.which("spim"), reason="needs spim")
def test_a_division_runs_in_spim_though_its_file_does_not_show_that(tmp_path):
    given = saved(tmp_path, "given.s", "li %x, 17; li %y, 5; div %x, %y; mflo %q; addu $v0, %q, %x; jr $ra")
    command("alloc", "run", given, "--machine", MIPS, "-o", best := tmp_path / "best.s")
    main = lines("main: jal checksum; move $a0, $v0; li $v0, 1; syscall; li $v0, 10; syscall")
    best.write_text(main + best.read_text())
    assert subprocess.run(["spim", "-file", best], capture_output=True, text=True, timeout=60).stdout.endswith("20")


def test_an_argument_that_stays_in_its_cell_costs_no_store(tmp_path):
    before = saved(tmp_path, "before.s", "movq 8(%rsp), a; addq a, %rdi; movq %rdi, (%rsi); retq")
    after = saved(tmp_path, "after.s", "addq 8(%rsp), %rdi; movq %rdi, (%rsi); retq")
    (found,) = report("alloc", "verify", before, after, "--machine", X86, *EXPLICIT)
    assert (found["cost"], found["added"]) == (1, 1)
