"""MIR through `alloc verify`, `run` and `audit`. LLVM's verifier and qemu are the independent judges."""

import json
from functools import cache

import pytest

import alloc
import dataflow
from alloc.judge.audit import audit_one
from alloc.judge.llvm import BEFORE, cases_of, compiled
from dataflow.formats import unparse
from tests.support.commands import CASES, command, report
from tests.support.mir import function, output_of, slots, toolchain

CALL = "PseudoCALL @g, csr_ilp32d_lp64d, implicit-def dead $x1, implicit-def $x2"
ORIGINAL = f"""
bb.0:
liveins: $x10, $f10_d
%0:gpr = COPY $x10
%1:fpr64 = COPY $f10_d
%2:gpr = LUI 5
{CALL}
%3:gpr = ADDIW %0, 0
FSD %1, %2, 0
$x10 = COPY %3
PseudoRET implicit $x10
"""
ALLOCATED = f"""
bb.0:
liveins: $x10, $f10_d
SD killed $x10, %stack.0, 0
FSD $f10_d, %stack.1, 0
{CALL}
renamable $x10 = LW %stack.0, 0
$f0_d = FLD %stack.1, 0
$x5 = IMPLICIT_DEF
KILL killed $x5
$x5 = LUI 5
FSD $f0_d, $x5, 0
PseudoRET implicit $x10
"""


def verdict(tmp_path, after, status, header=slots(8, 8)):  # noqa: B008
    (tmp_path / "before.mir").write_text(function(ORIGINAL))
    (tmp_path / "after.mir").write_text(function(after, header=header))
    files = tmp_path / "before.mir", tmp_path / "after.mir"
    return report("alloc", "verify", *files, "--cost", "loops", status=status)[0]


def test_mir_brings_its_own_machine(tmp_path):
    (path := tmp_path / "f.mir").write_text(function(ORIGINAL))
    for words in ("run", path), ("compare", path), ("verify", path, path):
        assert "leave out -k" in command("alloc", *words, "-k", 4, status=2).stderr
    for file in path, CASES / "assembly" / "mix.x86.s":
        assert "interchangeable registers" in command("alloc", "minimum", file, status=2).stderr
    nodes = {node["id"]: node for node in json.loads(command("alloc", "graph", path).stdout)["nodes"]}
    assert "f8" in nodes["%1"]["allowed"] and "f10" not in nodes["%1"]["allowed"]  # it is live across the call


def test_code_for_another_machine_does_not_fail_a_folder(tmp_path):
    (tmp_path / "f.mir").write_text(function(ORIGINAL))
    (tmp_path / "g.s").write_text("g: ret")
    (tmp_path / "h.tac").write_text("x = 1\nprint x")
    done = command("alloc", "compare", tmp_path, "-k", 3, "--method", "briggs", "--format", "jsonl")
    assert json.loads(done.stdout)["file"].endswith("h.tac") and done.stderr.count("skipped") == 2
    records = report("alloc", "verify", tmp_path, tmp_path, "-k", 3, status=2)  # there nothing is passed over
    assert [record.get("valid") for record in records] == [None, None, True]


def test_a_folded_reload_and_a_recomputed_constant(tmp_path):
    found = verdict(tmp_path, ALLOCATED, 0)
    assert (found["cost"], found["loads"], found["stores"], found["split_gap"]) == (4, 2, 2, 0)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("SD killed $x10, %stack.0, 0", "", "should read %0"),
        ("%stack.1", "%stack.0", "should read %0"),
        ("$f0_d = FLD %stack.1, 0", "$f0_d = COPY $f10_d", "overwrote it"),
        ("LUI 5", "LUI 6", "should read %2"),
        ("= LW", "= LBU", "stands where the original has"),
        ("FSD $f10_d, %stack", "FSW $f10_f, %stack", "only the low 32 bits"),
        ("$f0_d = FLD", "$f0_f = FLW", "only the low 32 bits"),
        ("SD killed", "SH killed", "only the low 16 bits"),
        ("$x5 = LUI", "$x3 = LUI", "stands where the original has"),
        ("$x5", "%2:gpr", "still has the virtual register %2"),
    ],
)
def test_planted_bugs_are_caught(tmp_path, old, new, cause):
    (tmp_path / "before.mir").write_text(function(ORIGINAL))
    (tmp_path / "after.mir").write_text(function(ALLOCATED.replace(old, new), header=slots(8, 8)))
    found = alloc.verify(tmp_path / "before.mir", tmp_path / "after.mir")
    assert not found.valid and cause in " ".join(found.errors)


@pytest.mark.parametrize(
    ("its_class", "suffix", "spill", "cause"),
    [
        ("fpr32", "_f", "FSW $f10_f, S; CALL; $f10_f = FLW S", ""),
        ("fpr32", "_f", "FSD $f10_d, S; CALL; $f10_f = FLW S", ""),
        ("fpr32", "_f", "FSD $f10_d, S; CALL; $f10_d = FLD S", ""),
        ("fpr32", "_f", "$f8_d = COPY $f10_d; CALL; $f10_f = COPY $f8_f", ""),
        ("fpr32", "_f", "FSW $f10_f, S; CALL; $f10_d = FLD S", "writes 4 bytes of %stack.0, but line"),
        ("fpr32", "_f", "FSW $f10_f, S; CALL; $x5 = LD S; SD $x5, S; $f10_d = FLD S", "writes 4 bytes"),
        ("fpr32", "_f", "$f8_f = KILL $f10_f; CALL; $f10_f = COPY $f8_f", "should read"),
        ("fpr32", "_f", "FSH $f10_h, S; CALL; $f10_h = FLH S", "only the low 16 bits"),
        ("fpr16", "_h", "FSW $f10_f, S; CALL; $f10_h = FLH S", ""),
        ("fpr16", "_h", "FSH $f10_h, S; CALL; $f10_f = FLW S", "writes 2 bytes of %stack.0, but line"),
        ("fpr64", "_d", "$f8_d = COPY $f10_d; CALL; $f10_f = COPY $f8_f", "only the low 32 bits"),
        ("fpr64", "_d", "FSW $f10_f, S; CALL; $f10_f = FLW S", "only the low 32 bits"),
    ],
)
def test_a_float_keeps_its_bits_and_the_ones_above_them(tmp_path, its_class, suffix, spill, cause):
    def saved(name, body, header=""):
        lines = f"bb.0:; liveins: $f10{suffix}; {body}; PseudoRET implicit $f10{suffix}".replace("; ", "\n")
        lines = lines.replace("CALL", CALL).replace(" S\n", " %stack.0, 0\n")
        (tmp_path / name).write_text(function(f"\n{lines}\n", header=header))
        return tmp_path / name

    before = saved("before.mir", f"%0:{its_class} = COPY $f10{suffix}; CALL; $f10{suffix} = COPY %0")
    found = alloc.verify(before, saved("after.mir", spill, slots(8)))
    assert found.status == ("invalid" if cause else "valid") and cause in " ".join(found.errors)


def test_an_integer_may_be_spilled_as_wide_as_its_extension_reads(tmp_path):
    assert verdict(tmp_path, ALLOCATED.replace("SD killed", "SW killed"), 0)["valid"]


def test_a_slot_that_is_too_small(tmp_path):
    assert "the size of %stack.1 is 4" in verdict(tmp_path, ALLOCATED, 1, slots(8, 4))["errors"][0]


def test_another_machine_is_refused(tmp_path):
    (tmp_path / "before.mir").write_text(function(ORIGINAL))
    assert "for rv64" in command("alloc", "run", tmp_path / "before.mir", "--machine", "x86-64", status=2).stderr


# As compiled by clang alone.
CROWDED_PRINTS = """\
47327318377186 3301756109594 322122558.500000060
7537093645 182
130 1103806595639 18 1102732853817 1073742414
"""
FEW = tuple(f"-ffixed-x{n}" for n in (*range(19, 28), 29, 30, 31))


@cache
def crowded(version, flags):
    return compiled(str(CASES / "crowded.c"), flags, ("greedy", "basic", "pbqp"), toolchain(version))


@pytest.mark.parametrize(("version", "flags"), [(19, FEW), (14, ("-O1", "-g"))])
def test_llvm_is_valid_and_never_below_the_bound(version, flags, tmp_path):
    texts, tools = crowded(version, flags), toolchain(version)
    program, cases = cases_of("crowded.c", texts, {name: name for name in texts})
    findings = [audit_one(case, "loops", None, keep_best=True) for case in cases]
    assert len(findings) == texts[BEFORE].count("\nbody:")
    for record, _ in findings:
        for name, result in record["methods"].items():
            assert result["valid"], (name, result["errors"])
            assert result["cost"] >= record["split_optimum"]["lower_bound"], (name, record["name"])
    ours = unparse(program.replacing(finding.best for finding in findings))
    assert output_of(ours, tools, tmp_path) == CROWDED_PRINTS


@pytest.mark.parametrize("method", ["belady", "second-chance", "irc"])
def test_our_allocation_runs(method, tmp_path):
    texts, tools = crowded(19, FEW), toolchain()
    program = dataflow.parse(texts[BEFORE], "mir")
    allocations = [alloc.allocate(f, method=method) for f in program]
    ours = unparse(program.replacing(allocation.function for allocation in allocations))
    assert output_of(ours, tools, tmp_path) == CROWDED_PRINTS


SMALL = """
long g(long);
long idle(long x) { return x + 1; }
long busy(long a, long b, long c, long d, long e, long f, long h, long i, long j) { return g(a) * j; }
#ifdef VECTORS
void scale(int *restrict p, int n) { for (int i = 0; i < n; i++) p[i] *= 7; }
#endif
"""


def test_audit_ranks_and_keeps_and_writes(tmp_path):
    toolchain()
    (tmp_path / "small.c").write_text(SMALL)
    kept, best = tmp_path / "kept", tmp_path / "best.mir"
    busy, idle = report(
        "alloc", "audit", tmp_path / "small.c", "--cost", "loops", "--keep", kept, "-o", best, "--jobs", 2
    )
    # greedy holds j in a callee-saved register, though it can be loaded after the call from where it was passed.
    assert (busy["name"], idle["name"]) == ("busy", "idle")
    assert [busy["allocators"]["greedy"][key] for key in ("spill_cost", "saved_cost", "split_gap")] == [0, 2, 2]
    assert [each["split_gap"] for each in report("alloc", "verify", kept / "small.before.mir", best)] == [0, 0]


def test_audit_names_vector_code_and_goes_on(tmp_path):
    toolchain()
    (tmp_path / "small.c").write_text(SMALL)
    words = ("--regalloc", "basic", "--format", "json", "--", "-DVECTORS", "-march=rv64gcv")
    found = json.loads(command("alloc", "audit", tmp_path / "small.c", *words, status=2).stdout)
    assert [each["name"] for each in found["functions"]] == ["busy", "idle"]
    assert [(each["name"], "vector code" in each["error"]) for each in found["refused"]] == [("scale", True)]


def test_llvm_allocates_the_functions_that_we_leave(tmp_path):
    toolchain()
    (tmp_path / "small.c").write_text(SMALL)
    command("alloc", "audit", tmp_path / "small.c", "--regalloc", "basic", "--function", "busy", "-o", tmp_path / "a.s")
    assert {"idle:", "busy:"} <= set((tmp_path / "a.s").read_text().split())


def test_audit_names_another_target(tmp_path):
    toolchain()
    (tmp_path / "small.c").write_text(SMALL)
    assert "aarch64" in command("alloc", "audit", tmp_path / "small.c", "--", "--target=aarch64", status=2).stderr


@pytest.mark.parametrize(
    ("present", "advice"), [((), "clang-19 llvm-19."), (("clang",), "llvm-19."), (("llc",), "clang-19.")]
)
def test_audit_says_what_to_install(present, advice, tmp_path, monkeypatch):
    for program in present:
        (tmp_path / f"{program}-19").symlink_to(getattr(toolchain(), program))
    (tmp_path / "small.c").write_text(SMALL)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert f"apt install {advice}" in command("alloc", "audit", tmp_path / "small.c", status=2).stderr
