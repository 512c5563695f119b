"""The LLVM reader and writer and mem2reg, judged by LLVM itself where it is installed."""

import json
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import dataflow
from dataflow.passes.mem2reg import mem2reg, promote_cells
from dataflow.passes.ssa_liveness import ssa_liveness
from dataflow.passes.ssa_verify import verify_ssa
from tests.support.commands import ROOT, command, report

SOURCES = ROOT / "tests" / "llvm"
PLAIN = "-O0 -Xclang -disable-O0-optnone"


def run(*words):
    done = subprocess.run([*map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(params=[14, 19])
def version(request):
    if absent := [t for t in ("clang", "opt", "lli") if not shutil.which(f"{t}-{request.param}")]:
        pytest.skip(f"{absent[0]}-{request.param} is not installed")
    return request.param


def compiled(source, version, flags, folder):
    if source == "png.c" and not Path("/usr/include/stb").exists():
        pytest.skip("libstb-dev is not installed")
    run(f"clang-{version}", "-w", "-S", "-emit-llvm", *flags.split(), SOURCES / source, "-o", folder / "in.ll")
    return folder / "in.ll"


def both_ways(path, version):
    out = path.with_name("out.ll")
    command("dataflow", "mem2reg", path, "-o", out)
    return run(f"opt-{version}", "-S", "-passes=verify", out), run(f"opt-{version}", "-S", "-passes=mem2reg", path)


def promoted_like_opt(path, version):
    ours, theirs = both_ways(path, version)
    for word in " = alloca ", " = phi ", " = load ", "  store ":
        assert ours.count(word) == theirs.count(word), word
    return path.with_name("out.ll")


@pytest.mark.parametrize("debug", ["", "-g"])
def test_a_png_survives_mem2reg(version, debug, tmp_path):
    out = promoted_like_opt(compiled("png.c", version, f"{PLAIN} {debug}", tmp_path), version)
    run(f"clang-{version}", "-w", SOURCES / "png.c", "-lm", "-o", tmp_path / "native")
    assert run(f"lli-{version}", "-O0", out) == run(tmp_path / "native") != ""


@pytest.mark.parametrize("source", ["corners.c", "exceptions.cpp"])
@pytest.mark.parametrize(
    "flags", [PLAIN, f"{PLAIN} -g -fno-discard-value-names", "-O1 -Xclang -disable-llvm-passes", "-O2 -g"]
)
def test_corners_of_c(source, flags, version, tmp_path):
    path = compiled(source, version, flags, tmp_path)
    program = dataflow.read(path)
    assert dataflow.unparse(program) == path.read_text()
    out = promoted_like_opt(path, version)
    assert run(f"lli-{version}", "-O0", out) == run(f"lli-{version}", "-O0", path) != ""
    for function in *map(mem2reg, program), *dataflow.read(out):
        assert verify_ssa(function) == []
        live = dataflow.solve("liveness", function)
        walked = ssa_liveness(function)
        assert walked == {name: (live.before(name, "block"), live.after(name, "block")) for name in walked}
        assert walked[function.blocks[0].name][0] <= set(function.params)


def random_function(seed):
    """Cells that may be unset, in a graph with irreducible loops and repeated edges."""
    rng = random.Random(seed)
    size = rng.randint(2, 9)
    lines = [
        f"define void @f{seed}(i32 noundef %n) {{",
        *(f"%p{n} = alloca i32" for n in range(3)),
        "br label %b0",
    ]
    for block in range(size):
        lines.append(f"b{block}:")
        values = ["%n", "1", "2"]
        for step in range(rng.randint(0, 4)):
            name, cell, value = f"%v{block}.{step}", f"%p{rng.randrange(3)}", rng.choice(values[-3:])
            made = [f"{name} = load i32, i32* {cell}"] * 2 + [f"{name} = add i32 {value}, 1"]
            lines.append(rng.choice([*made, *[f"store i32 {value}, i32* {cell}"] * 2]))
            values += [name] if lines[-1] in made else []
        a, b, c = (f"label %b{n}" for n in (min(block + 1, size - 1), *rng.choices(range(size), k=2)))
        lines.append(rng.choice([f"br {a}", *[f"switch i32 %n, {a} [ i32 1, {b} i32 2, {c} ]"] * 2]))
    return "\n".join([*lines, "}\n"])


def test_random_graphs(version, save):
    """Which phis with undef fold depends on the order of the cells, and opt has an order of its own."""
    path = save("in.ll", "".join(map(random_function, range(300))))
    ours, theirs = (text.split("define")[1:] for text in both_ways(path, version))
    assert len(ours) == 300 and "alloca" not in "".join(ours)
    assert sum(a.count(" = phi ") != b.count(" = phi ") for a, b in zip(ours, theirs)) <= 6


BY_HAND = (SOURCES / "by-hand.ll").read_text()


def test_hand_written_ir(save):
    program = dataflow.read(save("in.ll", BY_HAND))
    promotion = promote_cells(program["odd name"])
    assert {o.cell: o.reason for o in promotion.outcomes if not o.promoted} == {
        "s": "line 12 passes its address to g",
        "wide": "line 15 accesses it as i32, not as i64",
        "loud": "line 16 is a volatile access",
        "late": "it is allocated outside the entry block",
    }
    text = dataflow.unparse(program.replacing([promotion.function]))
    assert '%v2.1 = phi i32 [ %"a b", %1 ], [ %"a b", %1 ], [ 4, %3 ], [ undef, %dead ]' in text
    assert 'c"%1 ;%2"' in text and "%5 = icmp slt i32 %v2.1, 3" in text
    assert "%8 = icmp slt i32 %v2.1, 3" in str(promotion.function)


@pytest.mark.parametrize("name", ["by-hand.ll", "unwinding.ll"])
def test_opt_agrees_on_hand_written_ir(name, save):
    if not shutil.which("opt-19"):
        pytest.skip("opt-19 is not installed")
    promoted_like_opt(save("in.ll", (SOURCES / name).read_text()), 19)


def test_a_module_with_no_function_passes_through(save, tmp_path):
    text = '; ModuleID = "data.c"\n@x = global i32 1\n'
    assert report("dataflow", "mem2reg", save("data.ll", text), "-o", tmp_path / "out.ll") == []
    assert (tmp_path / "out.ll").read_text() == text
    assert "defines no function" in command("dataflow", "ssa", tmp_path / "out.ll", status=2).stderr


def test_a_constant_stays_apart_from_its_type():
    text = "define i32 @f() {\n%p = alloca i32\nstore i32 5, ptr%p\n%x = load i32, ptr%p\nret i32%x\n}"
    program = dataflow.parse(text, "llvm")
    assert dataflow.unparse(program.replacing(map(mem2reg, program))) == "define i32 @f() {\nret i32 5\n}"


LOOP = """define i32 @f(i32 %n) {
entry:
  %a = add i32 %n, 1
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, %a
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret i32 %next
}
"""


def test_liveness_of_llvm_values(save):
    blocks = report("dataflow", "run", "liveness", save("f.ll", LOOP))[0]["blocks"]
    assert [set(block["in"]) for block in blocks] == [{"n"}, {"a", "i", "n"}, {"next"}]


@pytest.mark.parametrize(
    "words, says",
    [
        ("exec f.ll", "LLVM's lli"),
        ("unssa f.ll -o out.ll", "cannot be written as LLVM IR"),
        ("mem2reg f.ll -o out.tac", "cannot be converted"),
        ("mem2reg f.bc", "llvm-dis"),
    ],
)
def test_refusals(words, says, save, tmp_path, monkeypatch):
    save("f.ll", LOOP)
    monkeypatch.chdir(tmp_path)
    assert says in command("dataflow", *words.split(), status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["f.ll"]


def test_a_moved_instruction_is_not_written_in_its_old_place():
    program = dataflow.parse(LOOP, "llvm")
    entry, loop, done = program["f"].blocks
    sunk = [entry.holding(entry.body[1:]), loop.holding([*loop.phis, entry.body[0], *loop.body]), done]
    with pytest.raises(dataflow.UnsupportedError):
        dataflow.unparse(program.replacing([program["f"].holding(sunk)]))


@pytest.mark.parametrize(
    "old, new, says",
    [
        ("%i, %a", "%i, %b", "7: %b is not defined"),
        ("label %done", "label %dome", "9: there is no label 'dome'; did you mean 'done'?"),
        ("  ret i32 %next\n", "", "10: block done does not end with a terminator"),
        ("define", "defin", "1: expected a definition or a declaration, found 'defin i32"),
        ("define", "declare", "3: this instruction is outside any function"),
        ("%i, %a", "%i", "7: this is not LLVM IR"),
        ("[ 0, %entry ], ", "", "6: the phi has no operand for the edge from entry"),
        ("\n}", "", "1: this function has no closing"),
    ],
)
def test_bad_ir_is_refused_with_its_line(old, new, says):
    with pytest.raises(dataflow.InputError, match=re.escape(f"f.ll:{says}")):
        dataflow.parse(LOOP.replace(old, new), "llvm", "f.ll")


def test_steps_name_llvm_values(save):
    steps = json.loads(command("dataflow", "mem2reg", save("f.ll", BY_HAND), "--steps", "--format", "json").stdout)
    renaming = steps["functions"][0]["steps"][0]["renaming"]
    assert renaming[-1]["becomes"] == "deleted; %7 is %v2.1"
