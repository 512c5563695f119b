"""Run optimizations. Each takes and returns a function with no phis and no unreachable code."""

from collections.abc import Callable, Iterable, Sequence
from itertools import tee
from typing import TypeVar, cast

from attrs import evolve

from dataflow import limits
from dataflow.errors import InputError, UnsupportedError
from dataflow.formats import as_program
from dataflow.ir import Const, Expr, Function, FunctionName, Program
from dataflow.ir.operands import walk
from dataflow.passes.constants import propagate_constants
from dataflow.passes.copies import propagate_copies
from dataflow.passes.cse import eliminate_common_subexpressions
from dataflow.passes.dce import eliminate_dead_code
from dataflow.passes.lcm import move_code_lazily
from dataflow.passes.regions.hyperblocks import form_hyperblocks
from dataflow.passes.regions.profile import Profile, profiled_run
from dataflow.passes.regions.superblocks import form_superblocks
from dataflow.passes.regions.traces import check_threshold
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
# These go by a run of the program, and are no part of `all`. Each takes the growth limit and a threshold.
REGION_PASSES: dict[str, Callable[[Profile, float, float | None], Function]] = {
    "superblocks": form_superblocks,
    "hyperblocks": form_hyperblocks,
}
GROWTH = 100  # percent
Code = TypeVar("Code", bound=Function | Program)


def pass_names(passes: str | Iterable[str]) -> list[str]:
    """From a list, or from text with commas. `all` is the passes of `PASSES`, in that order."""
    words = [word.lower() for word in (passes.replace(",", " ").split() if isinstance(passes, str) else passes)]
    known = (*PASSES, *REGION_PASSES, "all")
    for word in words or [""]:
        if word not in known:
            raise InputError(unknown("pass", word, known))
    return [name for word in words for name in (PASSES if word == "all" else [word])]


def optimize(
    code: Code,
    passes: str | Iterable[str] = "all",
    *,
    function: str | None = None,
    arguments: Sequence[object] = (),
    input: Iterable[object] = (),
    growth: float = GROWTH,
    threshold: float | None = None,
    max_steps: int = limits.STEPS,
) -> Code:
    """A function or a program after the passes; of a program, only `function` if that is given.

    `superblocks` and `hyperblocks` first run the program, as `execute` would with `arguments`, `input`
    and `max_steps`. Each copies at most `growth` percent of a function's instructions.

    >>> import dataflow
    >>> print(optimize(dataflow.parse("a = 6; b = a * 7; print b")["main"], "constants,dce"))
    B1:
      print 42
    """
    names = pass_names(passes)
    if not growth >= 0:
        raise InputError(f"the growth limit is a percentage from 0, not {growth}")
    if threshold is not None:
        check_threshold(threshold)
    original = as_program(code)
    chosen = [original[function]] if function and isinstance(code, Program) else original.functions
    if any(f.traits.opaque for f in chosen):
        message = "machine code and LLVM IR cannot be optimized here, as their memory is not modeled; use LLVM's opt"
        raise UnsupportedError(message, original.file)
    functions = [from_ssa(f) for f in chosen]
    for name in names:
        if name in PASSES:
            functions = list(map(PASSES[name], functions))
            continue
        input, words = tee(input)  # a later pass runs it again
        execution = profiled_run(_with_functions(original, functions), arguments, words, function, max_steps)
        functions = [REGION_PASSES[name](Profile(f, execution), growth, threshold) for f in functions]
    return cast(Code, functions[0] if isinstance(code, Function) else _with_functions(original, functions))


def _with_functions(program: Program, functions: Sequence[Function]) -> Program:
    nodes = [node for f in program for i in f.instructions() for node in walk([i.tree])]
    called = {node.callee for node in nodes if isinstance(node, Expr)}
    called |= {node.value.text for node in nodes if isinstance(node, Const) and isinstance(node.value, FunctionName)}
    old = {f.name: f for f in program}
    return program.replacing(new if new.name in called else _with_inputs_of(old[new.name], new) for new in functions)


def _with_inputs_of(old: Function, new: Function) -> Function:
    """Inputs that went with the dead code are declared, so that the same arguments still mean the same."""

    def given_to(function: Function) -> list[str]:
        own = {*function.globals, *dict(function.declared)}
        return [name for name in inputs(function) if name not in own]

    if not old.traits.implicit_inputs or (given := given_to(old)) == given_to(new):
        return new
    return evolve(new, params=(*old.params, *given))
