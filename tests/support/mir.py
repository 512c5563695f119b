"""MIR for tests: small functions as text, and what LLVM makes of C."""

import subprocess
from functools import cache

import pytest

from dataflow.errors import UnsupportedError
from dataflow.formats.mir.toolchain import Toolchain


def function(body, name="f", header=""):
    code = "".join(f"  {line.strip()}\n" for line in body.strip().splitlines())
    return f"---\nname: {name}\ntracksRegLiveness: true\n{header}body: |\n{code}...\n"


def slots(*sizes):
    rows = (f"  - {{ id: {n}, type: spill-slot, size: {size}, alignment: 8 }}\n" for n, size in enumerate(sizes))
    return "stack:\n" + "".join(rows)


@cache
def toolchain(version=19):
    try:
        return Toolchain.find(version)
    except UnsupportedError as missing:
        pytest.skip(str(missing))


def output_of(mir, tools, folder):
    """Finish it, link it, and run it under qemu."""
    link = [tools.clang, "--target=riscv64-linux-gnu", "-static", "-x", "assembler", "-", "-o", folder / "a.out"]
    subprocess.run(link, input=tools.finish(mir, ""), text=True, check=True)
    return subprocess.run(["qemu-riscv64", folder / "a.out"], capture_output=True, text=True, check=True).stdout
