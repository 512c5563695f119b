"""The checker of rewritten functions, under its older signature."""

from alloc.check import rewritten
from alloc.check.fault import Fault
from dataflow.ir import Function


def check_rewritten(original: Function, function: Function, registers: int, _: object = None) -> tuple[list[Fault]]:
    return (rewritten.check_rewritten(original, function, registers).faults,)
