"""Declarative dataflow analysis.

>>> import dataflow
>>> function = dataflow.parse("L: x = a + 1; return x")["main"]
>>> dataflow.solve("liveness", function).before("L")
frozenset({'a'})
"""

import importlib
from typing import TYPE_CHECKING

# Each name is imported on first use, so that a command loads only what it runs.
_MODULES = {
    "engine.analysis": "Analysis",
    "engine.digraph": "solve_gen_kill solve_graph",
    "engine.lattices": "ANY UNSET Lattice flat mapping powerset product",
    "engine.result": "Result",
    "errors": "ConvergenceError InputError LimitError MeetpointError RunError SpecError UnsupportedError",
    "formats": "parse read unparse write",
    "ir": "Block Function Instruction Program",
    "passes.chains": "chains",
    "passes.execute": "execute",
    "passes.mem2reg": "mem2reg",
    "passes.optimize": "optimize",
    "passes.ssa": "to_ssa",
    "passes.ssa_verify": "verify_ssa",
    "passes.unssa": "from_ssa",
    "render.report": "report",
    "spec.check": "check_spec",
    "spec.load": "builtin_specs load_spec parse_spec",
    "spec.solve": "solve",
    "teach.exercise": "exercise",
    "teach.grade": "grade grade_files",
    "teach.paths": "meet_over_paths",
    "teach.steps": "steps",
    "teach.why": "why",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}

__all__ = [
    "ANY", "UNSET", "Analysis", "Block", "ConvergenceError", "Function", "InputError", "Instruction",
    "Lattice", "LimitError", "MeetpointError", "Program", "Result", "RunError", "SpecError",
    "UnsupportedError", "builtin_specs", "chains", "check_spec", "execute", "exercise", "flat", "from_ssa",
    "grade", "grade_files", "load_spec", "mapping", "meet_over_paths", "mem2reg", "optimize", "parse",
    "parse_spec", "powerset", "product", "read", "report", "solve", "solve_gen_kill", "solve_graph",
    "steps", "to_ssa", "unparse", "verify_ssa", "why", "write",
]  # fmt: skip

if TYPE_CHECKING:
    from dataflow.engine.analysis import Analysis
    from dataflow.engine.digraph import solve_gen_kill, solve_graph
    from dataflow.engine.lattices import ANY, UNSET, Lattice, flat, mapping, powerset, product
    from dataflow.engine.result import Result
    from dataflow.errors import (
        ConvergenceError,
        InputError,
        LimitError,
        MeetpointError,
        RunError,
        SpecError,
        UnsupportedError,
    )
    from dataflow.formats import parse, read, unparse, write
    from dataflow.ir import Block, Function, Instruction, Program
    from dataflow.passes.chains import chains
    from dataflow.passes.execute import execute
    from dataflow.passes.mem2reg import mem2reg
    from dataflow.passes.optimize import optimize
    from dataflow.passes.ssa import to_ssa
    from dataflow.passes.ssa_verify import verify_ssa
    from dataflow.passes.unssa import from_ssa
    from dataflow.render.report import report
    from dataflow.spec.check import check_spec
    from dataflow.spec.load import builtin_specs, load_spec, parse_spec
    from dataflow.spec.solve import solve
    from dataflow.teach.exercise import exercise
    from dataflow.teach.grade import grade, grade_files
    from dataflow.teach.paths import meet_over_paths
    from dataflow.teach.steps import steps
    from dataflow.teach.why import why
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'dataflow' has no attribute {name!r}")
        return getattr(importlib.import_module(f"dataflow.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
