"""Run an analysis, however it is given, on a function."""

from typing import Any, TypeAlias

from dataflow.engine.analysis import Analysis
from dataflow.engine.bound import Bound
from dataflow.engine.flow import Flow
from dataflow.engine.lowering import with_calls_apart
from dataflow.engine.result import Result
from dataflow.errors import InputError
from dataflow.ir import Function
from dataflow.spec.compile.bound_sets import BoundSets
from dataflow.spec.compile.bound_values import BoundValues
from dataflow.spec.compile.set_compiler import Compiler
from dataflow.spec.language.load import Spec, load_spec
from dataflow.spec.language.set_terms import SetSpec
from dataflow.spec.language.value_spec import ValueSpec
from dataflow.text import PathLike

AnyAnalysis: TypeAlias = PathLike | Spec | Analysis[Any]


class Binder:
    """Binds specs to one flow. Each spec that they need is solved first, and once."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.results: dict[Spec, Result[Any]] = {}
        self.compiler = Compiler(flow, self.results)

    def bind(self, spec: Spec) -> Bound[Any]:
        if isinstance(spec, ValueSpec):
            return BoundValues(spec, self.flow, inputs(self.flow.function))
        return self.bind_sets(spec)

    def bind_sets(self, spec: SetSpec) -> BoundSets:
        for needed in spec.needs.values():
            self.solve(needed)
        return BoundSets(spec, self.compiler)

    def solve(self, spec: Spec) -> Result[Any]:
        if spec not in self.results:
            self.results[spec] = Result(self.bind(spec))
        return self.results[spec]


def flow_for(spec: Spec, function: Function) -> Flow:
    """The steps that the spec sees."""
    return Flow(with_calls_apart(function) if isinstance(spec, SetSpec) and spec.follows_calls else function)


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
    sets = Binder(Flow(function)).bind_sets(spec)
    return Result(sets), sets


def inputs(function: Function) -> list[str]:
    """The variables, other than parameters, that some path reads before it writes them."""
    live, sets = solve_sets("liveness", function)
    return [name for name in sets.universe.show(live.ins[0]) if name not in function.params]
