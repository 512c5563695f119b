"""Every example in the manual runs, page by page, in a folder that holds examples/.

A block with `title="NAME"` is saved as that file. A `console` block is run, and its output must match,
with `...` for any text; a command that exits non-zero is followed by `$ echo $?`. A `pycon` block is a doctest.
"""

import doctest
import importlib
import os
import pkgutil
import re
import shutil
import subprocess

import pytest

import alloc
import dataflow
from tests.support.commands import EXAMPLES, ROOT, SCRIPTS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def run_console(text):
    environment = os.environ | {"PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"}
    status = 0
    for line, wanted in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
        if line == "echo $?":
            printed, status = f"{status}\n", 0
        else:
            assert status == 0, f"the command before `{line}` failed"
            done = subprocess.run(
                line,
                shell=True,
                env=environment,
                encoding="utf-8",
                input="",
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
            printed, status = done.stdout, done.returncode
        assert doctest.OutputChecker().check_output(wanted, printed, FLAGS), f"$ {line}\n{printed}"
    assert status == 0, f"the last command failed:\n{text}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {}
    for info, body in re.findall(r"^```(.*)\n((?:.*\n)*?)```$", text, re.MULTILINE):
        if title := re.search(r'title="(.+)"', info):
            (tmp_path / title[1]).parent.mkdir(exist_ok=True)
            (tmp_path / title[1]).write_text(body, encoding="utf-8")
        elif info == "console":
            run_console(body)
        elif info == "pycon":
            example = doctest.DocTestParser().get_doctest(body, names, page.name, None, 0)
            assert not doctest.DocTestRunner(optionflags=FLAGS).run(example, clear_globs=False).failed
            names = example.globs
    for link in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", re.sub(r"(?s)```.*?```|`[^`\n]*`", "", text)):
        assert (page.parent / link).exists(), link


@pytest.mark.parametrize("package", [dataflow, alloc], ids=lambda package: package.__name__)
def test_docstrings(package):
    names = [module.name for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")]
    results = [doctest.testmod(importlib.import_module(name), optionflags=FLAGS) for name in [package.__name__, *names]]
    assert sum(result.attempted for result in results) > 0
    assert not any(result.failed for result in results)
