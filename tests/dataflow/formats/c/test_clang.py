"""Finding and running clang, and lifting what it wrote earlier."""

import json
import random
import subprocess
from pathlib import Path

import pytest

import dataflow
from dataflow.errors import MeetpointError
from tests.support.c_programs import CLANGS, needs_clang
from tests.support.commands import command, report

pytestmark = needs_clang
SOURCE = '#include "size.h"\nint f(void) {\n  int n = SIZE * FACTOR;\n  return n;\n}\n'


@pytest.fixture
def project(tmp_path, monkeypatch):
    for folder in "src", "include", "build":
        (tmp_path / folder).mkdir()
    (tmp_path / "include/size.h").write_text("#define SIZE 6\n")
    (tmp_path / "src/a.c").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def value_of_n(*words):
    done = command("dataflow", "run", "constants", "--format", "json", *words)
    return json.loads(done.stdout)["functions"][0]["blocks"][0]["out"]["n"]


def refusal(*words):
    return command("dataflow", "run", "liveness", *words, status=2).stderr


def compiled(path, *flags):
    words = [CLANGS[-1], "-S", "-emit-llvm", "-w", *flags, str(path), "-o", "-"]
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


def test_flags_follow_two_dashes(project):
    assert value_of_n("src/a.c", "--", "-Iinclude", "-DFACTOR=7", "-O2", "-Werror") == "42"
    assert "src/a.c:1:" in (message := refusal("src/a.c"))
    assert "-Iinclude" in message
    assert "--no-such" in refusal("src/a.c", "--", "--no-such")


def test_only_a_builds_harmless_flags_are_taken(project):
    flags = "-I ../include -DFACTOR=2 -fplugin=absent.so -Xclang -load -MD -MF made.d -fgcc-only -c -o a.o"
    entry = {"directory": str(project / "build"), "file": "../src/a.c", "command": f"gcc {flags} ../src/a.c"}
    (project / "build/compile_commands.json").write_text(json.dumps([entry]))
    assert value_of_n("src/a.c") == "12"
    assert value_of_n("src/a.c", "--", "-UFACTOR", "-DFACTOR=3") == "18"
    assert not list(project.rglob("made.d"))
    (project / "build/compile_commands.json").write_text('[{"file": 3}]')
    assert "compile_commands.json: expected a list of entries" in refusal("src/a.c")


def test_a_compile_error_has_its_place(project):
    (project / "bad.c").write_text("int f(void) {\n  return x;\n}\n")
    assert refusal("bad.c").startswith("bad.c:2:10: ")
    assert "undeclared identifier 'x'" in refusal("bad.c")


def test_a_missing_clang_is_named(project, monkeypatch):
    monkeypatch.delenv("MEETPOINT_CLANG", raising=False)
    monkeypatch.setenv("PATH", str(project))
    assert "reading C needs clang" in refusal("src/a.c")


def test_llvm_is_lifted_on_request(project):
    flags = ["-Iinclude", "-DFACTOR=7"]
    (project / "a.ll").write_text(compiled("src/a.c", "-g", *flags))

    def codes():
        (function,) = report("dataflow", "run", "liveness", "a.ll", "--from", "lifted", "--per", "instruction")
        return [(row["line"], row["text"], row["in"]) for row in function["instructions"]]

    assert codes() == [(3, "int n = SIZE * FACTOR", []), (4, "return n", ["n"])]
    (project / "src/a.c").write_text("// edited since\n" + SOURCE)
    assert codes() == [(3, "n = 42", []), (4, "return n", ["n"])]
    (project / "a.ll").write_text(compiled("src/a.c", *flags))
    assert "no debug information" in refusal("a.ll", "--from", "lifted")
    (project / "a.ll").write_text(compiled("src/a.c", "-g", "-O1", *flags))
    assert "optimized" in refusal("a.ll", "--from", "lifted")


def test_damaged_llvm_is_lifted_or_refused(tmp_path):
    source = "struct s { int a, *b; } g; int h(int, ...);\nint f(struct s *p, char c) {\n"
    source += 'while (p && c--) switch (p->a) { case 1: g.b[c] = h(c ? 1 : p->a, "s"); } return g.a; }'
    (path := Path(tmp_path, "a.c")).write_text(source)
    lines, rng, outcomes = compiled(path, "-g").splitlines(), random.Random(0), set()
    for _ in range(250):
        damaged, at = list(lines), rng.randrange(len(lines))
        words = damaged[at].split(" ")
        words[rng.randrange(len(words))] = rng.choice(["", *rng.choice(lines).split(" ")])
        damaged[at] = rng.choice(["", " ".join(words), " ".join(words), rng.choice(lines)])
        try:
            for function in dataflow.parse("\n".join(damaged), "lifted"):
                dataflow.solve("liveness", function)
            outcomes.add("lifted")
        except MeetpointError:
            outcomes.add("refused")
    assert outcomes == {"lifted", "refused"}
