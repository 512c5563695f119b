"""Textbook examples and known traps, against their published answers in cases/expected.toml."""

import tomllib

import pytest

import alloc
from tests.support.commands import CASES, command, report

EXPECTED = tomllib.loads((CASES / "expected.toml").read_text(encoding="utf-8"))


def having(*keys):
    return pytest.mark.parametrize("name", [name for name, want in EXPECTED.items() if want.keys() & keys])


def as_set(text):
    return set(filter(None, text.split(",")))


@having("facts", "statements")
def test_facts(name):
    for key, per in ("facts", "block"), ("statements", "instruction"):
        for spec, wanted in EXPECTED[name].get(key, {}).items():
            rows = {
                row["name"]: row for row in report("dataflow", "run", spec, CASES / name, "--per", per)[0][per + "s"]
            }
            for point, sides in wanted.items():
                for side, facts in sides.items():
                    assert {fact.replace(" ", "") for fact in rows[point][side]} == as_set(facts)


@having("minimum")
def test_minimum(name):
    (got,) = report("alloc", "minimum", CASES / name)
    assert (got["registers"], got["optimal"]) == (EXPECTED[name]["minimum"], True)


@having("spills")
def test_spills(name):
    for want in EXPECTED[name]["spills"]:
        (got,) = report("alloc", "run", CASES / name, "-k", want["k"], "--method", "exact", "--cost", "variables")
        assert (got["cost"], got["optimal"]) == (want["count"], True)
        assert "which" not in want or set(got["spilled"]) in map(as_set, want["which"])


@having("prints")
@pytest.mark.parametrize("method", alloc.METHODS)
def test_prints_after_allocation(name, method, tmp_path):
    command("alloc", "run", CASES / name, "-k", 2, "--method", method, "-o", tmp_path / "out.tac")
    for path in CASES / name, tmp_path / "out.tac":
        printed = command("dataflow", "exec", path, stdin=EXPECTED[name].get("input", "")).stdout
        assert printed.split() == EXPECTED[name]["prints"].split()
    assert report("alloc", "verify", CASES / name, tmp_path / "out.tac", "-k", 2)[0]["valid"]


@having("refused")
def test_refused(name):
    want = EXPECTED[name]["refused"]
    words = [CASES / name if word == "{}" else word for word in want["command"].split()]
    assert want["says"] in command(*words, status=2).stderr
