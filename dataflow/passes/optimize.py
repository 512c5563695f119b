"""Run optimizations. Each takes and returns a function with no phis and no unreachable code."""

from collections.abc import Callable, Iterable
from typing import TypeVar, cast

from attrs import evolve

from dataflow.errors import InputError, UnsupportedError
from dataflow.ir import Function, Program
from dataflow.passes.constants import propagate_constants
from dataflow.passes.copies import propagate_copies
from dataflow.passes.cse import eliminate_common_subexpressions
from dataflow.passes.dce import eliminate_dead_code
from dataflow.passes.lcm import move_code_lazily
from dataflow.passes.unssa import from_ssa
from dataflow.spec.compile.solve import inputs
from dataflow.text import unknown

PASSES: dict[str, Callable[[Function], Function]] = {
    "constants": propagate_constants,
    "cse": eliminate_common_subexpressions,
    "lcm": move_code_lazily,
    "copies": propagate_copies,
    "dce": eliminate_dead_code,
}
Code = TypeVar("Code", bound=Function | Program)


def pass_names(passes: str | Iterable[str]) -> list[str]:
    """From a list, or from text with commas. `all` is every pass, in the order of `PASSES`."""
    words = [word.lower() for word in (passes.replace(",", " ").split() if isinstance(passes, str) else passes)]
    for word in words or [""]:
        if word not in (*PASSES, "all"):
            raise InputError(unknown("pass", word, (*PASSES, "all")))
    return [name for word in words for name in (PASSES if word == "all" else [word])]


def optimize(code: Code, passes: str | Iterable[str] = "all", *, function: str | None = None) -> Code:
    """A function or a program after the passes; of a program, only `function` if that is given.

    >>> import dataflow
    >>> print(optimize(dataflow.parse("a = 6; b = a * 7; print b")["main"], "constants,dce"))
    B1:
      print 42
    """
    names = pass_names(passes)
    if isinstance(code, Function):
        return cast(Code, _optimized(code, names))
    called = {e.callee for f in code for i in f.instructions() for e in i.operations()}
    chosen = [code[function]] if function else code.functions
    done = [(old, _optimized(old, names)) for old in chosen]
    return cast(Code, code.replacing(new if old.name in called else _with_inputs_of(old, new) for old, new in done))


def _optimized(function: Function, names: list[str]) -> Function:
    if function.traits.opaque:
        message = "machine code and LLVM IR cannot be optimized here, as their memory is not modeled; use LLVM's opt"
        raise UnsupportedError(message, function.file)
    function = from_ssa(function)
    for name in names:
        function = PASSES[name](function)
    return function


def _with_inputs_of(old: Function, new: Function) -> Function:
    """Inputs that went with the dead code are declared, so that the same arguments still mean the same."""
    if not old.traits.implicit_inputs or (given := inputs(old)) == inputs(new):
        return new
    return evolve(new, params=(*old.params, *given))
