"""Run an analysis, however it is given, on a function."""

from typing import Any, TypeAlias

from dataflow.engine.analysis import Analysis
from dataflow.engine.bound import Bound
from dataflow.engine.flow import Flow
from dataflow.engine.result import Result
from dataflow.errors import InputError
from dataflow.ir import Function
from dataflow.spec.compile.binder import Binder, flow_for
from dataflow.spec.compile.bound_sets import BoundSets
from dataflow.spec.language.load import Spec, load_spec
from dataflow.spec.language.set_terms import SetSpec
from dataflow.text import PathLike

AnyAnalysis: TypeAlias = PathLike | Spec | Analysis[Any]


def bind(analysis: AnyAnalysis, function: Function) -> Bound[Any]:
    if not isinstance(function, Function):
        raise InputError('expected a function, such as dataflow.read("prog.tac")["main"]')
    if isinstance(analysis, Analysis):
        return analysis.bind(Flow(function))
    spec = analysis if isinstance(analysis, Spec) else load_spec(analysis)
    return Binder(flow_for(spec, function)).bind(spec)


def solve(analysis: AnyAnalysis, function: Function, *, order: str = "rpo", trace: bool = False) -> Result[Any]:
    """Solve a built-in spec by name, a spec file by path, a loaded spec, or an `Analysis`.

    >>> import dataflow
    >>> function = dataflow.parse("L: x = a + 1; return x")["main"]
    >>> solve("liveness", function).before("L")
    frozenset({'a'})
    """
    return Result(bind(analysis, function), order, trace)


def solve_sets(name: str, function: Function) -> tuple[Result[int], BoundSets]:
    """A built-in set spec's result, with what turns its bits into names."""
    spec = load_spec(name)
    assert isinstance(spec, SetSpec)
    sets = BoundSets(spec, Binder(Flow(function)).compiler)
    return Result(sets), sets


def inputs(function: Function) -> list[str]:
    """The variables, other than parameters, that some path reads before it writes them."""
    return Binder(Flow(function)).inputs()
