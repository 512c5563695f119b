"""The rows of the built-in machines, against an assembler, against iced-x86's tables, and by running each."""

import random
import re
import shutil
import subprocess
from functools import cache

import pytest
from attrs import evolve

from alloc.model.machine_spec import load_machine
from dataflow.formats.assembly.intel import in_intel_syntax
from dataflow.formats.assembly.listing import Listing
from dataflow.formats.assembly.matching import Matcher, Misfit
from dataflow.formats.assembly.other_machines import as_the_file_has_it
from dataflow.formats.assembly.rows import JUMPING
from dataflow.formats.assembly.statements import Statement

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ["llvm-mc-19", "ld.lld-19", "qemu-mipsel"])), reason="needs LLVM and qemu"
)
TARGETS = {  # the assembler's flags, and the emulator
    "x86-64": ("-triple=x86_64-linux-gnu", "qemu-x86_64 -cpu max"),
    "rv64": ("-triple=riscv64-linux-gnu -mattr=+m,+d,+zbb", "qemu-riscv64"),
    "rv32": ("-triple=riscv32-linux-gnu -mattr=+m,+d,+zbb", "qemu-riscv32"),
    "mips": ("-triple=mipsel-linux-gnu -mcpu=mips32r2", "qemu-mipsel"),
}
ONLY_SPIM_OR_MARS = re.compile(r"subiu?|mulu|mulou?|li\.[sd]")
CELL = 16  # the offset from the stack pointer of every memory operand


def instructions(name):
    return as_the_file_has_it(load_machine(name), Listing("test"))


def step_of(machine, text, intel=False):
    matcher = Matcher(machine, Listing("test"), allocated=True)
    statement = Statement("instruction", text, 1, modes=frozenset({"intel", "noprefix"} if intel else ()))
    return matcher.forms(matcher.texts(statement)[0], statement)[0]


def operand_choices(machine, row, position):
    role = row.roles[position]
    if role.exactly:
        yield machine.spelled(role.exactly) if role.exactly in machine.names else role.exactly
    if role.word == "label":
        yield "place"
    if role.register:
        its_class = machine.class_named(role.register_class)
        free = [register for register in its_class.caller_saved if register not in ("rax", "rcx", "rdx")]
        yield role.prefix + machine.spelled(role.fixed or free[position], role.bits)
    if role.memory:
        yield f"{role.prefix}{CELL}({machine.spelled(machine.stack_pointer)})"
    if role.immediate:
        if row.name.startswith("fcvt"):
            yield "rtz"
        elif row.name == "add" and position == 3:
            yield "%tprel_add(place)"
        elif not machine.narrow_names and re.fullmatch(r"l?la|f?[ls][bhwd]u?|[ls](\.[sd]|[wd]c1)", row.name):
            yield "place"
        else:
            yield f"{machine.immediate_prefix}3"


@cache
def examples(name):
    """For each row, one instruction with registers, and one for each other thing that an operand may be."""
    machine, texts = instructions(name), {}
    for row in (row for rows in machine.rows.values() for row in rows if row.kind != "unread"):
        choices = [list(operand_choices(machine, row, n)) for n in range(len(row.roles))]
        plain = [each[0] for each in choices]
        others = ([*plain[:n], other, *plain[n + 1 :]] for n, each in enumerate(choices) for other in each[1:])
        for operands in plain, *others:
            text = f"{row.name} {', '.join(operands)}".strip()
            texts[text.replace("t2, %tprel", "tp, %tprel")] = None
    return [text for text in texts if not (name == "mips" and ONLY_SPIM_OR_MARS.fullmatch(text.split()[0]))]


def assembled(name, lines, *flags):
    command = ["llvm-mc-19", *TARGETS[name][0].split(), *flags]
    return subprocess.run(command, input="\n".join([*lines, "place:", ""]), capture_output=True, text=True)


def encodings(lines):
    done = assembled("x86-64", lines, "-show-encoding")
    assert done.returncode == 0, done.stderr
    return [
        bytes(int(b, 16) if b != "A" else 0 for b in each.split(","))
        for each in re.findall(r"encoding: \[(.*)\]", done.stdout)
    ]


@pytest.mark.parametrize("name", TARGETS)
def test_an_assembler_takes_every_form(name):
    done = assembled(name, examples(name))
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", ["x86-64", "rv64", "rv32"])
def test_a_number_fits_just_when_the_assembler_says_so(name):
    machine = instructions(name)
    edges = [0, 31, 32, 63, 64, 2047, 2048, -2048, -2049, 2**20 - 1, 2**20, 2**31 - 1, 2**31, -(2**31), -(2**31) - 1]
    templates = [text for text in examples(name) if re.search(r"\b3\b", text)]
    if name == "x86-64":  # assemblers differ on narrow operands
        templates = [text for text in templates if re.match(r"(mov|add|adc|and|cmp|test|imul)q ", text)]
    texts = [re.sub(r"\b3\b", str(number), text) for text in templates for number in edges]
    rejected = {texts[int(line) - 1] for line in re.findall(r"<stdin>:(\d+):\d+: error", assembled(name, texts).stderr)}

    def misfits(text):
        try:
            step_of(machine, text)
        except Misfit:
            return True
        return False

    assert rejected and set(filter(misfits, texts)) == rejected


def test_intel_syntax_is_the_same_instruction_both_ways():
    machine = instructions("x86-64")
    texts = [text for text in examples("x86-64") if "%es:" not in text]
    steps = [step_of(machine, text) for text in texts]
    in_intel = [in_intel_syntax(step, machine, "") for step in steps]
    assert encodings([".intel_syntax noprefix", *in_intel]) == encodings(texts)
    assert [step_of(machine, text, intel=True).row for text in in_intel] == [step.row for step in steps]


def test_flags_and_registers_are_those_of_iced():
    iced = pytest.importorskip("iced_x86")
    machine, factory = instructions("x86-64"), iced.InstructionInfoFactory()
    bits = {"zero": "ZF", "carry": "CF", "sign": "SF", "overflow": "OF", "parity": "PF"}
    names = {value: name.lower().replace("zmm", "xmm") for name, value in vars(iced.Register).items() if name.isupper()}
    access = iced.OpAccess
    reading = {access.READ, access.COND_READ, access.READ_WRITE, access.READ_COND_WRITE}
    writing = {access.WRITE, access.COND_WRITE, access.READ_WRITE, access.READ_COND_WRITE}

    def flags(mask):
        return {f"the {name} flag" for name, bit in bits.items() if mask & getattr(iced.RflagsBits, bit)}

    texts = [text for text in examples("x86-64") if not text.startswith(("syscall", "call", "ret", "int3"))]
    codes = iced.Decoder(64, b"".join(encodings(texts)))
    for text, known in zip(texts, codes, strict=True):
        step = step_of(machine, text)
        used = [
            (names[iced.RegisterExt.full_register(u.register)], u.access) for u in factory.info(known).used_registers()
        ]
        used = [(register, how) for register, how in used if register in machine.class_of]
        written = {place for place, _ in step.writes()}
        read = {place for place, _ in step.reads()} | set(filter(step.keeps_rest_of, written))
        assert step.row.flags_read == flags(known.rflags_read), text
        assert step.row.flags_written <= flags(known.rflags_modified) <= step.row.flags_changed, text
        assert written == {register for register, how in used if how in writing}, text
        assert read >= {register for register, how in used if how in reading}, text


class Harness:
    """Runs each instruction on blocks of data that hold the flags, a cell of memory and every register."""

    def __init__(self, name):
        self.name, self.machine = name, instructions(name)
        self.offsets = {register: 32 + 16 * n for n, register in enumerate(self.machine.class_of)}
        self.size = 32 + 16 * len(self.offsets)

    def bits(self, register):
        return 128 if self.machine.class_of[register].moves.wide_load else self.machine.bits_of(register)

    def moves(self, direction):
        machine = self.machine
        for register, offset in self.offsets.items():
            its_class, ends = (
                machine.class_of[register],
                (machine.spelled(register), f"{offset}({machine.spelled(machine.stack_pointer)})"),
            )
            to, source = ends if direction == "load" else ends[::-1]
            yield (getattr(its_class.moves, f"wide_{direction}") or getattr(its_class.moves, direction))[0].format(
                to=to, source=source
            )

    def run(self, texts, states, folder):
        """`states` has as many for each instruction. Returns them as they are afterwards."""
        machine, is_x86, times = self.machine, self.name == "x86-64", len(states) // len(texts)
        places = {"flags": (0, 64), "cell": (CELL, 128)} | {r: (at, self.bits(r)) for r, at in self.offsets.items()}
        data = bytearray(self.size * len(states))
        for n, state in enumerate(states):
            for place, (at, bits) in places.items():
                data[n * self.size + at : n * self.size + at + bits // 8] = state[place].to_bytes(bits // 8, "little")
        (folder / "data").write_bytes(data)
        load, store = ["popfq", "pushfq"] * is_x86, ["leaq 8(%rsp), %rsp", "pushfq"] * is_x86
        lines = [".macro enter_", *load, *self.moves("load"), ".endm", ".macro leave_", *store, *self.moves("store")]
        lines += [machine.write["shrink"][0].format(number=self.size), ".endm", ".globl _start", "_start:"]
        start, finish = {
            "x86-64": (
                "movq $blocks, %rsp",
                f"movl $1, %eax; movl $1, %edi; movq $blocks, %rsi; movl ${len(data)}, %edx; syscall; "
                "movl $60, %eax; syscall",
            ),
            "mips": (
                "la $sp, blocks",
                f"li $v0, 4004; li $a0, 1; la $a1, blocks; li $a2, {len(data)}; syscall; li $v0, 4001; syscall",
            ),
        }.get(
            self.name,
            ("la sp, blocks", f"li a7, 64; li a0, 1; la a1, blocks; li a2, {len(data)}; ecall; li a7, 93; ecall"),
        )
        lines += [start, *(line for text in texts for line in ["enter_", text, "leave_"] * times), finish]
        lines += [".data", ".balign 16", "blocks:", f'.incbin "{folder / "data"}"']
        done = assembled(self.name, lines, "-filetype=obj", "-o", folder / "a.o")
        assert done.returncode == 0, done.stderr
        subprocess.run(["ld.lld-19", "-e", "_start", folder / "a.o", "-o", folder / "a.out"], check=True)
        out = subprocess.run([*TARGETS[self.name][1].split(), folder / "a.out"], capture_output=True).stdout
        assert len(out) == len(data)
        blocks = (out[n : n + self.size] for n in range(0, len(out), self.size))
        return [
            {p: int.from_bytes(block[at : at + bits // 8], "little") for p, (at, bits) in places.items()}
            for block in blocks
        ]


def low(number, bits):
    return number % (1 << bits)


def accesses(step):
    """How many bits it reads and writes of each register, and of the cell."""
    read, written = {}, dict(step.writes())
    cell = [mention for mention in step.mentions if mention.memory]
    if re.fullmatch("[ls]w[lr]", step.row.name):  # the byte of the row stands for the word that holds it
        cell = [evolve(mention, role=evolve(mention.role, bits=32)) for mention in cell]
    for place, bits in [*step.reads(), *(("cell", m.role.bits) for m in cell if m.role.reads)]:
        read[place] = max(bits, read.get(place, 0))
    written.update(("cell", m.role.bits) for m in cell if m.role.writes)
    return read, written


@pytest.mark.parametrize("name", TARGETS)
def test_each_instruction_reads_and_writes_no_more_than_its_row_says(name, tmp_path):
    """Two states that agree on the bits that it reads must agree on those that it writes, and all others must stay."""
    harness, generator = Harness(name), random.Random(1)
    machine = harness.machine
    leaves_the_harness = re.compile(
        r".*place|sys|e?(call|break)|int3|rep [sm]|t(eq|ne)|mf(hi|lo)|auipc|lea|la |mov[tf]"
    )
    steps = [step_of(machine, text) for text in examples(name) if not leaves_the_harness.match(text)]
    steps = [step for step in steps if step.kind not in (*JUMPING, "stop")]

    def state(step):
        values = {register: generator.getrandbits(harness.bits(register)) for register in harness.offsets}
        if name.startswith("rv"):  # a float of 32 bits has ones above it, which the reader follows by itself
            singles = (m.place for m in step.mentions if m.role.register_class == "float" and m.role.bits == 32)
            values |= {place: low(values[place], 32) | 0xFFFFFFFF << 32 for place in singles if place}
        if name == "mips":  # `add` traps on overflow
            values |= {register: values[register] >> 2 for register in machine.integers.caller_saved}
        if name == "x86-64" and "div" in step.text[:4]:  # the quotient must fit
            values |= {"rdx": 0, "rax": values["rax"] & 0x3FFFFFFF3FFF003F}
        return values | {"cell": generator.getrandbits(128) | 1, "flags": generator.getrandbits(12) & 0x8C5 | 2}

    states = []
    for step in steps:
        first, second = state(step), state(step)
        for place, bits in accesses(step)[0].items():
            if place in second:
                second[place] += low(first[place], bits) - low(second[place], bits)
        operands = [place for place, _ in step.reads()][:2]
        is_plain = not any(m.memory or m.number is not None for m in step.mentions)
        if "commutes" in step.row.properties and is_plain and len(operands) == 2:  # then this changes nothing either
            second |= dict(zip(operands, [second[place] for place in reversed(operands)]))
        states += [first, second | {"flags": first["flags"]}]
    results = harness.run([step.text for step in steps], states, tmp_path)
    for n, step in enumerate(steps):
        (before, _), (after, other) = states[2 * n : 2 * n + 2], results[2 * n : 2 * n + 2]
        written = accesses(step)[1]
        for place in before.keys() - {"flags"}:
            bits = written.get(place, 0)
            if not bits or place == "cell" or step.keeps_rest_of(place):
                assert after[place] >> bits == before[place] >> bits, f"{step.text} changes {place}"
            elif place in machine.integers.caller_saved or name == "x86-64":
                sign = after[place] >> bits - 1 & machine.sign_extends
                assert after[place] >> bits == low(-sign, harness.bits(place) - bits), f"{step.text} does not extend"
            assert low(after[place], bits) == low(other[place], bits), f"{step.text} reads more"
