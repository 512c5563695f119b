"""dataflow lint: its reports, folders, and files that fail."""

import json

import pytest

from tests.support.commands import command, report

LOCKS = "lock(&m)\nif c goto L\nunlock(&m)\nL: lock(&m)\n"


@pytest.fixture
def folder(save):
    save("a b.tac", LOCKS)
    save("broken.tac", "goto nowhere\n")
    save("notes.json", "{}")
    return save("clean.tac", "lock(&m)\nunlock(&m)\n").parent


def test_a_warning_has_its_line_its_message_and_its_path(save):
    path = save("p.tac", LOCKS)
    lines = command("dataflow", "lint", "locks", path, status=1).stdout.splitlines()
    assert lines[0] == f"{path}:4: m may be held already [locks]"
    assert [line[2:8].split() for line in lines[1:4]] == [["1"], ["2"], [">", "4"]]
    assert lines[-1] == "1 warning in 1 function."
    assert command("dataflow", "lint", "all", save("q.tac", "print 1")).stdout == "No warnings in 1 function.\n"


def test_a_file_that_fails_does_not_lose_the_others(folder):
    found = report("dataflow", "lint", "locks", folder, folder / "absent.tac", "--jobs", 2, status=2)
    assert [(len(each["warnings"]), "error" in each) for each in found] == [
        (1, False),
        (0, True),
        (0, False),
        (0, True),
    ]
    assert "broken.tac:1:" in found[1]["error"]


def test_sarif_locates_each_warning_and_each_failure(folder, monkeypatch):
    monkeypatch.chdir(folder)
    (run,) = json.loads(command("dataflow", "lint", "locks", ".", "--format", "sarif", status=2).stdout)["runs"]
    (result,) = run["results"]
    assert result["ruleId"] == run["tool"]["driver"]["rules"][0]["id"] == "locks"
    place = {"artifactLocation": {"uri": "a%20b.tac"}, "region": {"startLine": 4}}
    assert result["locations"] == [{"physicalLocation": place}]
    steps = result["codeFlows"][0]["threadFlows"][0]["locations"]
    assert [step["location"]["physicalLocation"]["region"]["startLine"] for step in steps] == [1, 2, 4]
    assert not run["invocations"][0]["executionSuccessful"]


def test_a_cluster_gives_the_same_report(folder):
    distributed = pytest.importorskip("distributed")
    serial = report("dataflow", "lint", "locks", folder, status=2)
    with distributed.LocalCluster(n_workers=1, processes=False, dashboard_address=None) as cluster:
        assert report("dataflow", "lint", "locks", folder, "--scheduler", cluster.scheduler_address, status=2) == serial


@pytest.mark.parametrize(
    ("words", "says"),
    [(["liveness"], "no [[warn]]"), (["lokcs"], "locks"), (["locks", "--function", "f"], "no file has")],
)
def test_what_cannot_warn_is_refused(words, says, save):
    assert says in command("dataflow", "lint", *words, save("p.tac", LOCKS), status=2).stderr
