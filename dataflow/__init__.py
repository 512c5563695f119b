"""Declarative dataflow analysis.

>>> import dataflow
>>> function = dataflow.parse("L: x = a + 1; return x")["main"]
>>> dataflow.solve("liveness", function).before("L")
frozenset({'a'})
"""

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
from dataflow.passes.unssa import from_ssa
from dataflow.spec.load import builtin_specs, load_spec, parse_spec
from dataflow.spec.solve import solve

__all__ = [
    "ANY",
    "UNSET",
    "Analysis",
    "Block",
    "ConvergenceError",
    "Function",
    "InputError",
    "Instruction",
    "Lattice",
    "LimitError",
    "MeetpointError",
    "Program",
    "Result",
    "RunError",
    "SpecError",
    "UnsupportedError",
    "builtin_specs",
    "chains",
    "execute",
    "flat",
    "from_ssa",
    "load_spec",
    "mapping",
    "parse",
    "parse_spec",
    "powerset",
    "product",
    "read",
    "solve",
    "solve_gen_kill",
    "solve_graph",
    "unparse",
    "write",
]

_LATER = {
    "check_spec": "dataflow.spec.check",
    "optimize": "dataflow.passes.optimize",
    "to_ssa": "dataflow.passes.ssa",
    "verify_ssa": "dataflow.passes.ssa_verify",
    "mem2reg": "dataflow.passes.mem2reg",
    "why": "dataflow.teach.why",
    "meet_over_paths": "dataflow.teach.paths",
    "exercise": "dataflow.teach.exercise",
    "grade": "dataflow.teach.grade",
    "grade_files": "dataflow.teach.grade",
    "steps": "dataflow.teach.steps",
    "report": "dataflow.render.report",
}


def __getattr__(name: str) -> object:
    import importlib

    if name not in _LATER:
        raise AttributeError(name)
    return vars(importlib.import_module(_LATER[name]))[name]
