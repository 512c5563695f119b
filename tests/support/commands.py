"""Where things are, and the two commands run in this process."""

import json
import sys
from pathlib import Path

from click.testing import CliRunner

import alloc.cli
import dataflow.cli

ROOT = Path(__file__).parent.parent.parent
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
