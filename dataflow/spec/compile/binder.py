"""Bind specs to one function, with the specs that they need."""

from functools import cache, cached_property, partial
from typing import Any

from dataflow.engine.bound import Bound
from dataflow.engine.flow import Flow
from dataflow.engine.lowering import with_calls_apart
from dataflow.engine.result import Result
from dataflow.ir import Function
from dataflow.spec.compile.bound_patterns import BoundPatterns
from dataflow.spec.compile.bound_sets import BoundSets
from dataflow.spec.compile.bound_values import BoundValues
from dataflow.spec.compile.operations import Operation
from dataflow.spec.compile.scope import Scope
from dataflow.spec.compile.set_compiler import Compiler
from dataflow.spec.compile.views import View, view_of
from dataflow.spec.language.load import Spec, load_spec
from dataflow.spec.language.pattern_spec import PatternSpec, type_of
from dataflow.spec.language.set_terms import SetSpec
from dataflow.spec.language.value_spec import ValueSpec


class Binder:
    """A needed spec is solved once, when its facts are first read."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.solve = cache(lambda spec: Result(self.bind(spec)))
        self.view = cache(lambda spec: self.view_of(self.solve(spec)))
        self.compiler = Compiler(flow, self.solve)

    @cached_property
    def scope(self) -> Scope:
        return Scope(self.compiler, self._needed)

    def bind(self, spec: Spec) -> Bound[Any]:
        if isinstance(spec, PatternSpec):
            return BoundPatterns(spec, self.scope, partial(self._closed, spec))
        if isinstance(spec, ValueSpec):
            return BoundValues(spec, self.flow, self.inputs())
        return BoundSets(spec, self.compiler)

    def view_of(self, result: Result[Any]) -> View:
        return view_of(result, self.scope)

    def inputs(self) -> list[str]:
        """The variables, other than parameters, that some path reads before it writes them."""
        live = self.solve(load_spec("liveness")).ins[0]
        return [name for name in self.compiler.universes.variables.show(live) if name not in self.flow.function.params]

    def _needed(self, spec: Spec, operation: Operation, after: bool) -> Any:
        view = self._needed_view(spec, operation)
        fact = view.beside(operation, after) if view else None
        return self.scope.shape(type_of(spec)).top if fact is None else fact

    def _needed_view(self, spec: Spec, operation: Operation) -> View | None:
        return self.view(spec)

    def _closed(self, spec: Spec, source: int, target: int) -> bool:
        results = (self.solve(needed) for needed in spec.needs.values() if _closes_edges(needed))
        return any(result.analysis.along(source, target, result.outs[source]) is None for result in results)


def _closes_edges(spec: Spec) -> bool:
    if isinstance(spec, ValueSpec):
        return bool(spec.assumptions)
    return isinstance(spec, PatternSpec) and spec.lifted and spec.direction == "forward"


def flow_for(spec: Spec, function: Function) -> Flow:
    """The steps that the spec sees."""
    if _sees_operations(spec):
        return Flow(with_calls_apart(function, guards=True))
    return Flow(with_calls_apart(function) if isinstance(spec, SetSpec) and spec.follows_calls else function)


def _sees_operations(spec: Spec) -> bool:
    return isinstance(spec, PatternSpec) or bool(spec.warnings) or any(map(_sees_operations, spec.needs.values()))
