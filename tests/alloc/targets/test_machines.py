"""RV32, MIPS and Intel's syntax through `run`, `verify` and `compare`; and what the writer does beside the code."""

import platform
import re
import shutil
import subprocess

import pytest

import alloc
from alloc.model.machine_spec import load_machine, parse_machine
from dataflow.errors import InputWarning
from tests.support.commands import CASES, command, report

needs_tools = pytest.mark.skipif(
    platform.machine() != "x86_64"
    or not all(map(shutil.which, ["cc", "clang-19", "ld.lld-19", "qemu-mipsel", "spim"])),
    reason="needs compilers and emulators",
)
COUNT = 30  # more values than any of the machines has registers
EXPECTED = sum((n + 5) * 3 for n in range(COUNT)) % 251


def saved(folder, name, text):
    (folder / name).write_text(text.replace("; ", "\n") + "\n")
    return folder / name


def crowded(start, make, step, finish):
    """It keeps 5, 6, 7... live across the calls that triple each, and adds up the results."""
    return "; ".join(
        [start, *(make.format(n=n) for n in range(COUNT)), *(step.format(n=n) for n in range(COUNT)), finish]
    )


RV32 = crowded(
    ".globl _start; _start: li a0, 5; call f; li a7, 93; ecall; "
    "triple: slli t, a0, 1; add a0, a0, t; ret; f: mv x, a0; li s, 0",
    "addi v{n}, x, {n}",
    "mv a0, v{n}; call triple; add s, s, a0",
    "li m, 251; remu a0, s, m; ret",
)
MIPS = crowded(
    ".globl main; main: li $a0 5; jal f; move $a0, $v0; FINISH; "
    "triple: sll %t $4 1; addu $2 $4 %t; jr $31; f: move %x, $a0; li %s, 0",
    "add %v{n}, %x, {n}",
    "move $a0, %v{n}; jal triple; addu %s, %s, $v0",
    "li %m, 251; divu $0, %s, %m; mfhi $v0; jr $ra",
)
INTEL = crowded(
    ".intel_syntax noprefix; triple: lea rax, [rdi+rdi*2]; ret; .globl main; main: mov x1, 5; mov s1d, 0",
    "lea v{n}, [x1+{n}]",
    "mov rdi, v{n}; call triple; add s1, rax",
    "mov rax, s1; cqo; mov m1, 251; idiv m1; mov rax, rdx; ret",
)
LINUX_MIPS = MIPS.replace("FINISH", "li $v0, 4001; syscall").replace("main", "_start")
WITH_NOPS = ".set noreorder; " + re.sub(r"(jal \w+|jr \$\w+)", r"\1; nop", LINUX_MIPS)


def status_of(file, flags, emulator):
    program = file.with_suffix("")
    linking = (
        ["clang-19", *flags.split(), "-nostdlib", "-static", "--ld-path=ld.lld-19", "-e", "_start"] if flags else ["cc"]
    )
    built = subprocess.run([*linking, file, "-o", program], capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    return subprocess.run([*emulator, program], timeout=60).returncode


def in_spim(file):
    return int(subprocess.run(["spim", "-file", file], capture_output=True, text=True, timeout=60).stdout.split()[-1])


def on_mips(file):
    return status_of(file, "--target=mipsel-linux-gnu -mno-abicalls -fno-pic", ["qemu-mipsel"])


PROGRAMS = {
    "rv32": ("rv32", RV32, lambda file: status_of(file, "--target=riscv32-linux-gnu", ["qemu-riscv32"])),
    "spim": ("mips", MIPS.replace("FINISH", "li $v0 1; syscall; li $v0 10; syscall"), in_spim),
    "delay slots": ("mips", WITH_NOPS, on_mips),
    "intel": ("x86-64", INTEL, lambda file: status_of(file, "", [])),
}


@needs_tools
@pytest.mark.parametrize("method", ["briggs", "belady"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_what_is_written_runs_and_verifies_at_its_cost(tmp_path, name, method):
    machine, text, result = PROGRAMS[name]
    before, after = saved(tmp_path, "before.s", text), tmp_path / "after.s"
    ours = report("alloc", "run", before, "--machine", machine, "--method", method, "-o", after)
    assert result(after) == EXPECTED
    checked = report("alloc", "verify", before, after, "--machine", machine, "--timeout", "0.1")
    assert [each["cost"] for each in checked] == [each["cost"] for each in ours] and max(
        each["cost"] for each in ours
    ) > 30


@pytest.mark.parametrize(
    ("machine", "before", "after"),
    [
        (
            "rv32",
            "f: mv x, a0; call g; add a0, a0, x; ret",
            "f: addi sp, sp, -16; sw ra, 12(sp); mv t0, a0; call g; add a0, a0, t0; "
            "lw ra, 12(sp); addi sp, sp, 16; ret",
        ),
        (
            "mips",
            "f: move %x, $4; addiu %y, %x, 1; subu $2, %x, %y; jr $ra",
            "f: addiu $4, $4, 1; subu $2, $4, $4; jr $ra",
        ),
        (
            "x86-64",
            ".intel_syntax noprefix; f: mov x, rdi; sub x, rsi; mov rax, x; ret",
            ".intel_syntax noprefix; f: sub rsi, rdi; mov rax, rsi; ret",
        ),
    ],
)
def test_wrong_code_is_invalid_and_compare_works(tmp_path, machine, before, after):
    files = saved(tmp_path, "before.s", before), saved(tmp_path, "after.s", after)
    assert report("alloc", "verify", *files, "--machine", machine, status=1)[0]["status"] == "invalid"
    assert "exact-split" in command("alloc", "compare", files[0], "--machine", machine).stdout


def test_a_convention_of_ones_own(tmp_path):
    spec = saved(
        tmp_path,
        "own.toml",
        'extends = "mips"; [classes.int]; callee_saved = ["t0"]',
    )
    before = saved(tmp_path, "before.s", "f: move %x, $a0; jal g; addu $v0, $v0, %x; jr $ra")
    frame = "f: addiu $sp, $sp, -24; sw $ra, 20($sp); sw $t0, 16($sp); {}; "
    frame += "lw $t0, 16($sp); lw $ra, 20($sp); addiu $sp, $sp, 24; jr $ra"
    after = saved(tmp_path, "after.s", frame.format("move $t0, $a0; jal g; addu $v0, $v0, $t0"))
    assert report("alloc", "verify", before, after, "--machine", spec)[0]["status"] == "valid"
    assert report("alloc", "verify", before, after, "--machine", "mips", status=1)[0]["status"] == "invalid"


@pytest.mark.parametrize(
    ("machine", "code", "advice"),
    [
        (
            "rv64",
            "f: addi sp, sp, -16; sw ra, 12(sp); call g; lw ra, 12(sp); addi sp, sp, 16; ret",
            "try --machine rv32",
        ),
        ("rv32", "f: ld x, 0(a0); mv a0, x; ret", "try --machine rv64"),
        ("rv32", "f: move $v0, $a0; jr $ra", "try --machine mips"),
        ("mips", "f: movq %rdi, %rax; retq", "try --machine x86-64"),
        ("x86-64", "f: pushl %ebp; movl 8(%ebp), %eax; ret", "is for 32-bit x86"),
    ],
)
def test_code_for_another_machine_is_refused(tmp_path, machine, code, advice):
    assert advice in command("alloc", "run", saved(tmp_path, "f.s", code), "--machine", machine, status=2).stderr


@needs_tools
@pytest.mark.parametrize("method", ["briggs", "second-chance", "exact-split"])
def test_a_jump_table_leads_to_the_code_on_its_edges(tmp_path, method):
    """Each case falls into the next, and some call, so the table's edges must bring values to other places."""
    values = range(12)
    text = "; ".join(
        [
            "nothing: ret; .globl main; main: movq $0, total; movq $0, i",
            *(f"movq ${n + 1}, v{n}; negq v{n}" for n in values),
            ".Lagain: leaq .Ltable(%rip), base; movslq (base,i,4), to; addq base, to; jmp *to",
            ".section .rodata; .Ltable: .long .L0-.Ltable, .L1-.Ltable; .long .L2-.Ltable; .long .L1-.Ltable; .text",
            ".L0: call nothing; addq v0, v11; .L1: addq v1, v10; call nothing; .L2:",
            *(f"subq v{n}, total" for n in values),
            "incq i; cmpq $4, i; jl .Lagain; movq total, %rax; ret",
        ]
    )
    before, after = saved(tmp_path, "before.s", text), tmp_path / "after.s"
    report("alloc", "run", before, "--machine", "x86-64", "--method", method, "-o", after)
    assert status_of(after, "", []) == (4 * 78 + 4 * 1 + 2 + 4 + 4 + 6) % 256
    assert {each["status"] for each in report("alloc", "verify", before, after, "--machine", "x86-64")} == {"valid"}


@needs_tools
def test_unwind_tables_are_true_and_the_landing_pad_stays_first(tmp_path):
    """The unwinder must find the caller, and the %rbx that the caller had. The first exit must not spoil that."""
    before = saved(
        tmp_path,
        "before.s",
        ".globl f; f: .cfi_startproc; endbr64; pushq %rbp; .cfi_def_cfa_offset 16; .cfi_offset 6, -16; "
        "movq %rdi, a; testq a, a; jne .L1; movq a, %rax; popq %rbp; ret; "
        ".L1: leaq 1(a), b; call g; addq a, b; .L2: call g; decq a; jg .L2; addq b, %rax; popq %rbp; ret; .cfi_endproc",
    )
    report("alloc", "run", before, "--machine", "x86-64", "--method", "exact-split", "-o", tmp_path / "after.s")
    assert re.search(r"\.cfi_startproc\s+endbr64\s+subq", (tmp_path / "after.s").read_text())
    (tmp_path / "main.c").write_text(
        """#include <unwind.h>
        register long kept asm("rbx");
        long f(long);
        int main(void), found;
        static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *data) {
            if (_Unwind_GetRegionStart(frame) == (_Unwind_Ptr)main) found += _Unwind_GetGR(frame, 3) == 77;
            return _URC_NO_REASON;
        }
        long g(void) { return _Unwind_Backtrace(visit, 0); }
        int main(void) { kept = 77; f(2); __builtin__exit(found); }"""
    )
    subprocess.run(["cc", "-w", "main.c", "after.s"], cwd=tmp_path, check=True, capture_output=True)
    assert "%rbx" in (tmp_path / "after.s").read_text()
    assert subprocess.run([tmp_path / "a.out"]).returncode == 3


@pytest.mark.parametrize(
    ("machine", "before", "wrong"),
    [
        (
            "x86-64",
            "f: movq %rdi, a; movq %rsi, b; cmpq b, a; incq b; movq $0, r; setb r; movzbq r, %rax; retq",
            "f: cmpq %rsi, %rdi; xorl %eax, %eax; incq %rsi; setb %al; movzbq %al, %rax; retq",
        ),
        ("rv64", "f: mv x, a0; ori a0, x, 4096; ret", "f: ori a0, a0, 4096; ret"),
    ],
)
def test_a_stored_copy_of_a_machine_is_judged_by_what_is_known_now(tmp_path, machine, before, wrong):
    """These specs say that `inc` sets the flags, and give `ori` no range."""
    files = saved(tmp_path, "before.s", before), saved(tmp_path, "after.s", wrong)
    stored = CASES / "assembly" / "stored" / f"{machine}.toml"
    assert report("alloc", "verify", *files, "--machine", stored, status=1)[0]["status"] == "invalid"
    report("alloc", "run", files[0], "--machine", stored, "-o", files[1])
    assert report("alloc", "verify", *files, "--machine", stored)[0]["status"] == "valid"


def test_a_row_that_does_not_say_which_flags_may_keep_any():
    (row,) = parse_machine('extends = "x86-64"\n[instructions]\nblsi = "use, def; sets flags"').rows["blsi"]
    assert len(row.flags_changed) == 5 and not row.flags_written
    assert load_machine(CASES / "assembly" / "stored" / "rv64.toml").rows["tail"][0].clobbers == ("t1",)


def test_all_but_the_code_is_copied_byte_for_byte(tmp_path):
    """Clang's debug information has comments that are no UTF-8."""
    data = b'\t.data\n\nword:  .byte\t240   # \xf0\0\n  .ascii "caf\xe9"\n'
    (tmp_path / "before.s").write_bytes(b"f: movq %rdi, x\nmovq x, %rax\nret\n" + data)
    report("alloc", "run", tmp_path / "before.s", "--machine", "x86-64", "-o", tmp_path / "after.s")
    assert (tmp_path / "after.s").read_bytes().endswith(data)


def test_a_borrowed_register_is_in_the_cost(tmp_path):
    """Some slots lie beyond the reach of an offset, and every register is live where they are stored to."""
    text = "; ".join(
        [
            ".globl f; f: mv p, a0",
            *(f"lw v{n}, {4 * n}(p)" for n in range(290)),
            "li s, 0",
            *(f"add s, s, v{n}" for n in range(290)),
            "mv a0, s; ret",
        ]
    )
    before, after = saved(tmp_path, "before.s", text), tmp_path / "after.s"
    flags = "--machine", "rv64", "--passing", "explicit"
    (ours,) = report("alloc", "run", before, *flags, "--method", "belady", "-o", after)
    (checked,) = report("alloc", "verify", before, after, *flags, "--timeout", "0.1")
    assert ours["cost"] == checked["cost"] == len(re.findall(r"\b[ls]d ", after.read_text())) > 2 * (290 - 28 + 13)


IN_A_DELAY_SLOT = (
    "li $2, 65535; li $2, 65536; li $2, 65537; li $2, -32768; li $2, -40000; la $2, f; la $2, 8($4); lw $2, f; "
    "lw $2, %lo(f)($4); lw $2, f($4); lw $2, 32764($4); lw $2, 32768($4); addu $2, $4, 8; addu $2, $4, 40000; "
    "subu $2, $4, 8; subu $2, $4, -32768; and $2, $4, -2; slt $2, $4, 5; sgt $2, $4, $5; sgt $2, $4, 5; "
    "seq $2, $4, $5; mul $2, $4, $5; mul $2, $4, 7; rem $2, $4, $5; div $2, $4, $5; div $0, $4, $5; abs $2, $4; "
    "rol $2, $4, $5; sll $2, $4, 3; lui $2, %hi(f); addiu $2, $4, %lo(f); move $2, $0; sw $0, 0($4)"
)


@needs_tools
def test_a_delay_slot_holds_what_the_assembler_makes_one_instruction_of(tmp_path):
    fillers = {f"f{n}_": filler for n, filler in enumerate(IN_A_DELAY_SLOT.split("; "))}
    functions = (f".globl {name}; {name}: jr $ra; {filler}; .size {name}, .-{name}" for name, filler in fillers.items())
    file = saved(tmp_path, "slots.s", "; ".join([".set noreorder; .extern f", *functions]))
    assemble = ["clang-19", "--target=mipsel-linux-gnu", "-mno-abicalls", "-fno-pic", "-c", file]
    subprocess.run(assemble, cwd=tmp_path, check=True, capture_output=True)
    symbols = subprocess.run(["nm", "-S", tmp_path / "slots.o"], capture_output=True, text=True).stdout
    with pytest.warns(InputWarning, match="a delay slot holds only one"):
        understood = set(alloc.read(file, machine="mips"))
    assert understood == set(re.findall(r" 0+8 T (\w+)", symbols))


def test_an_unaligned_store_stays_within_its_word(tmp_path):
    """On either end of a word, `swl` leaves the next word alone."""
    code = "f: addiu $sp, $sp, -16; sw $s0, 8($sp); lw $s0, 0($a0); swl $s0, {}($sp); swr $s0, 3($sp); lw $v0, 4($sp); "
    code += "lw $s0, 8($sp); addiu $sp, $sp, 16; jr $ra"
    for offset, status in (6, 0), (9, 1):
        command("alloc", "audit", saved(tmp_path, "f.s", code.format(offset)), "--machine", "mips", status=status)


PRINTS = "li $v0, 1; syscall; li $v0, 10; syscall"
OWN_CONVENTIONS = {
    "a callee that pops its argument": f"main: jal f; move $a0, $v0; {PRINTS}; f: addiu $sp, $sp, -8; sw $ra, 4($sp); "
    "li $t0, 7; sw $t0, 0($sp); jal g; lw $ra, 0($sp); addiu $sp, $sp, 4; jr $ra; "
    "g: lw $v0, 0($sp); addiu $sp, $sp, 4; jr $ra",
    "a result on the stack": f"main: jal f; lw $a0, 0($sp); {PRINTS}; "
    "f: li $t0, 7; addiu $sp, $sp, -4; sw $t0, 0($sp); jr $ra",
    "a result in a temporary": f"main: jal f; move $a0, $t5; {PRINTS}; f: j g; .globl g; g: li $t5, 7; jr $ra",
    "an argument in a saved register": f"main: li $s3, 7; jal f; move $a0, $v0; {PRINTS}; f: move $v0, $s3; jr $ra",
}


@needs_tools
@pytest.mark.parametrize("name", OWN_CONVENTIONS)
def test_both_sides_of_a_convention_that_is_refused_stay_as_they_are(tmp_path, name):
    text = f".globl main; {OWN_CONVENTIONS[name]}; .globl other; other: addu $v0, $a0, $a0; jr $ra"
    before, after = saved(tmp_path, "before.s", text), tmp_path / "after.s"
    done = command("alloc", "run", before, "--machine", "mips", "--method", "belady", "-o", after, status=2)
    assert in_spim(before) == in_spim(after) == 7 and "may share a calling convention" in done.stderr + done.stdout
