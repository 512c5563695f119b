"""Generated structured programs print what they print when a C compiler builds them.

MEETPOINT_C_PROGRAMS sets how many, for a longer run.
"""

import os
import shutil
import subprocess

import pytest

import dataflow
from tests.support.structured_programs import PRELUDE, Generator

COUNT = int(os.environ.get("MEETPOINT_C_PROGRAMS", "40"))
COMPILER = shutil.which("clang") or shutil.which("cc")
pytestmark = pytest.mark.skipif(not COMPILER, reason="needs a C compiler")


@pytest.fixture(scope="module")
def printed_by_c(tmp_path_factory):
    folder = tmp_path_factory.mktemp("c")
    programs = [Generator(seed, f"p{seed}_").program() for seed in range(COUNT)]
    calls = "".join(f'p{seed}_main(); puts("=");' for seed in range(COUNT))
    (folder / "all.c").write_text(PRELUDE + "".join(programs) + f"int main(void) {{ {calls} }}")
    subprocess.run([COMPILER, "-w", "-fwrapv", "all.c", "-o", "all"], cwd=folder, check=True)
    output = subprocess.run([folder / "all"], capture_output=True, text=True, check=True).stdout
    return [part.splitlines() for part in output.split("=\n")]


def program(seed):
    return dataflow.parse(PRELUDE + Generator(seed).program(), "structured")


def test_they_print_the_same(printed_by_c):
    for seed in range(COUNT):
        assert dataflow.execute(program(seed)).output == printed_by_c[seed], seed


@pytest.mark.parametrize(
    "rewrite", [lambda f: f, dataflow.to_ssa, lambda f: dataflow.optimize(f, "all")], ids=["plain", "ssa", "opt"]
)
def test_and_so_they_do_rewritten_as_three_address_code(printed_by_c, rewrite):
    for seed in range(COUNT // 4):
        before = program(seed)
        text = dataflow.unparse(before.replacing(map(rewrite, before)))
        assert dataflow.execute(dataflow.parse(text, "tac")).output == printed_by_c[seed], seed
