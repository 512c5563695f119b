"""Allocated code in the plain JSON form. It names its own slots, and has no frame."""

from alloc.targets.machine_code import Target
from alloc.targets.rewritten import Rewritten
from dataflow import formats
from dataflow.ir import Program
from dataflow.ir.machine import Machine


def read_allocated(text: str, file: str, before: Program, machine: Machine | None) -> dict[str, Rewritten]:
    after = formats.parse(text, before.language, file, allow_empty=False, machine=machine)
    assert isinstance(after.origin, dict)
    return {function.name: Rewritten(function, after.origin.get(function.name)) for function in after}


TARGET = Target(read_allocated)
