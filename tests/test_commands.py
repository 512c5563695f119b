"""The installed commands, as whole processes."""

import os
import resource
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support.commands import CASES, EXAMPLES, ROOT, SCRIPTS, command


def process(tool, *words, **options):
    return subprocess.run([SCRIPTS / tool, *map(str, words)], capture_output=True, encoding="utf-8", **options)


def test_dataflow_run_imports_nothing_heavy():
    done = process(
        "dataflow",
        "run",
        "liveness",
        EXAMPLES / "power.tac",
        env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
    )
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "click" in imported and imported.isdisjoint({"z3", "networkx", "pygraphviz", "jinja2", "alloc"})


@pytest.mark.parametrize(
    "words",
    [
        ("dataflow", "run", "available_expressions", CASES / "cooper-torczon.tac", "--steps"),
        ("dataflow", "ssa", CASES / "cooper-torczon.tac"),
        ("alloc", "run", CASES / "appel-11.1.tac", "-k", 3, "--method", "irc", "--steps"),
        (
            "alloc",
            "run",
            CASES / "cytron.tac",
            "-k",
            2,
            "--method",
            "exact",
            "--coalesce",
            "--format",
            "json",
        ),
    ],
    ids=lambda words: " ".join(words[:2]),
)
def test_the_hash_seed_changes_nothing(words):
    outputs = {process(*words, env=os.environ | {"PYTHONHASHSEED": seed}, check=True).stdout for seed in "123"}
    assert len(outputs) == 1


@pytest.mark.parametrize(
    "words", [("dataflow", "exec"), ("dataflow", "run", "liveness"), ("alloc", "compare", "-k", "2")]
)
def test_a_closed_pipe_is_quiet(words, save):
    reader, writer = os.pipe()
    os.close(reader)
    program = save("p.tac", "L: print 1; goto L")
    done = subprocess.run([SCRIPTS / words[0], *words[1:], program], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.col", "p edge 999999999 1\n"),
        ("p.tac", "x = " + "(" * 10_000 + "a" + ")" * 10_000),
        ("p.tac", "x = " + " + ".join(["a"] * 100_000)),
    ],
    ids=["nodes", "parentheses", "terms"],
)
def test_input_past_a_limit_is_refused_within_a_gigabyte(name, text, save):
    def capped():
        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))

    done = process("alloc", "run", save(name, text), "-k", 3, preexec_fn=capped)
    assert done.returncode == 2 and f"{name}:1: too many" in done.stderr


def test_standard_input_and_a_locale_that_is_not_utf8():
    environment = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    assert "{π}" in process("dataflow", "run", "liveness", "-", input="print π", env=environment).stdout


@pytest.mark.parametrize("words", [("dataflow", "run", "liveness"), ("alloc", "run", "-k", 2), ("alloc", "minimum")])
def test_files_that_cannot_be_read(words, tmp_path):
    (tmp_path / "latin.tac").write_bytes(b"x = 1\n# caf\xe9\n")
    for name, says in (
        ("latin.tac", "latin.tac:2: this is not UTF-8"),
        ("absent.tac", "absent.tac: cannot read"),
        ("", "cannot read"),
    ):
        assert says in command(*words, tmp_path / name, status=2).stderr


@pytest.mark.parametrize("registers", ["0", "-1", "many", "1000000"])
def test_a_k_that_makes_no_sense(registers):
    assert "-k" in command("alloc", "run", EXAMPLES / "power.tac", "-k", registers, status=2).stderr


def test_the_wheel_works_outside_the_checkout(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "tests"))
    build = "from setuptools import build_meta; build_meta.build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        packed = set(wheel.namelist())
    for folder, place in ("dataflow", "dataflow"), ("alloc", "alloc"), ("specs", "dataflow/specs"):
        files = (path.relative_to(source / folder) for path in (source / folder).rglob("*.*"))
        assert {f"{place}/{path.as_posix()}" for path in files} <= packed
    script = "import alloc, dataflow.specs as s; print(s.__file__, alloc.minimum('-').registers)"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path / "site", input="print a + b", capture_output=True, text=True
    )
    assert done.stdout.split() == [str(tmp_path / "site/dataflow/specs/__init__.py"), "2"]


def test_the_words_past_two_dashes_go_to_the_c_compiler(save):
    source = save("p.c", "int f(int NAME) { return NAME; }\n")
    assert "chosen" in command("dataflow", "run", "liveness", source, "--", "-DNAME=chosen").stdout
    assert "chosen" not in command("dataflow", "run", "liveness", source).stdout
    assert command("dataflow", "exec", save("p.tac", "func main(a) { print a }"), "--", -5).stdout == "-5\n"
