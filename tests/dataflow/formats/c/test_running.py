"""Lifted C must print what the same C prints when it is compiled, before and after each pass."""

from pathlib import Path

import pytest

import alloc
import dataflow
from dataflow.errors import RunError
from tests.support.c_programs import CLANGS, native_output, needs_clang, random_c
from tests.support.commands import command

pytestmark = needs_clang
PROGRAMS = Path(__file__).parent / "programs"


def variants(program):
    yield "lifted", program
    for passes in ("constants", "cse,copies,dce", "lcm", "all"):
        yield passes, dataflow.optimize(program, passes)
    ssa = program.replacing(map(dataflow.to_ssa, program))
    yield "ssa", ssa
    yield "unssa", program.replacing(map(dataflow.from_ssa, ssa))


@pytest.mark.parametrize("clang", CLANGS)
@pytest.mark.parametrize("name", ["control.c", "memory.c", "random.c"])
def test_it_prints_what_native_code_prints(name, clang, tmp_path, monkeypatch):
    monkeypatch.setenv("MEETPOINT_CLANG", clang)
    path, flags = PROGRAMS / name, []
    if name == "random.c":
        path, flags = tmp_path / name, ["-fwrapv"]
        path.write_text(random_c(clang, 12))
    expected = native_output(path, tmp_path, *flags, clang=clang)
    for how, program in variants(dataflow.read(path, flags=flags)):
        assert dataflow.execute(program).output == expected, how


@pytest.mark.parametrize("method", ["briggs", "belady"])
@pytest.mark.parametrize("name", ["control.c", "memory.c"])
def test_allocated_c_prints_what_native_code_prints(name, method, tmp_path):
    program = dataflow.read(PROGRAMS / name)
    allocated = program.replacing(alloc.allocate(function, 12, method).function for function in program)
    assert dataflow.execute(allocated).output == native_output(PROGRAMS / name, tmp_path)


@pytest.mark.skipif(not Path("/usr/include/stb").is_dir(), reason="libstb-dev is not installed")
def test_stb_writes_and_reads_a_png(tmp_path):
    assert dataflow.execute(dataflow.read(PROGRAMS / "stb.c")).output == native_output(PROGRAMS / "stb.c", tmp_path)


def test_three_address_code_keeps_the_widths():
    source = """int f(unsigned char c, int n) {
      unsigned u = n; c += 200; short s = u * 3; return (u - 5 > 9) + c + s + ~u / 7; }"""
    program = dataflow.parse(source, "c")
    written = dataflow.parse(dataflow.unparse(program, "tac"))
    assert "#" not in dataflow.unparse(program)
    for arguments in [100, 2], [255, -1], [0, 30000]:
        assert dataflow.execute(written, arguments).value == dataflow.execute(program, arguments).value
    assert "does not keep the sizes" in dataflow.unparse(dataflow.parse("int f(int *p) { return p[1]; }", "c"))


def test_main_gets_its_arguments_and_input(tmp_path):
    path = tmp_path / "a.c"
    path.write_text("""#include <stdio.h>
    #include <stdlib.h>
    int main(int argc, char **argv) {
      int n; scanf("%d", &n); printf("%d %5s", n * atoi(argv[argc - 1]), "ok"); exit(0); }""")
    assert command("dataflow", "exec", path, "x", "6", stdin="7").stdout == "42    ok\n"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("int *p = 0; return *p;", "null"),
        ("int a[2], i = 2; return a[i];", "outside its allocation"),
        ("int *p = malloc(4); free(p); return *p;", "freed"),
        ("int x; return x + 1;", "x has no value"),
        ('return system("true");', "system is not in this file"),
    ],
)
def test_a_fault_stops_the_run(body, cause):
    with pytest.raises(RunError, match=cause) as raised:
        dataflow.execute(dataflow.parse(f"#include <stdlib.h>\nint main(void) {{ {body} }}", "c"))
    assert raised.value.line == 2


@pytest.mark.parametrize("name", ["control.c", "memory.c"])
def test_its_three_address_code_reads_back(name):
    text = dataflow.unparse(dataflow.read(PROGRAMS / name), "tac")
    code = "".join(line for line in text.splitlines(keepends=True) if not line.startswith("#"))
    assert dataflow.unparse(dataflow.parse(text, "tac")) == code


def test_an_allocation_with_an_initializer_an_exit_and_floats_is_verified(tmp_path):
    source, allocated = tmp_path / "a.c", tmp_path / "a.tac"
    source.write_text("""#include <stdlib.h>
    float f(int i) { int a[3] = {1, 2, 3}; if (i > 2) exit(1); return -(a[i] / 2.0); }""")
    command("alloc", "run", source, "-k", 4, "-o", allocated)
    assert "f: valid" in command("alloc", "verify", source, allocated, "-k", 4).stdout
