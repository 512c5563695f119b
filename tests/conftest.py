import json
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import alloc.cli
import dataflow.cli

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests" / "cases"
EXAMPLES = ROOT / "examples"
SCRIPTS = Path(sys.executable).parent


def command(tool, *words, status=0, stdin=None):
    """Run `dataflow` or `alloc` in this process; the result has `stdout` and `stderr`."""
    main = {"dataflow": dataflow.cli, "alloc": alloc.cli}[tool].main
    done = CliRunner().invoke(main, [str(word) for word in words], input=stdin, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def report(*words, status=0):
    return json.loads(command(*words, "--format", "json", status=status).stdout)["functions"]


@pytest.fixture
def save(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write
