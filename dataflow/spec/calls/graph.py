"""Which calls are followed and where they may lead, and what memory each function can reach.

Both are settled before any analysis, with no regard to the order of statements. Points-to facts later choose among
the candidates of a call through a pointer.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TypeVar

from dataflow.cfg.graph import without_unreachable
from dataflow.engine.lowering import with_calls_apart
from dataflow.errors import UnsupportedError
from dataflow.ir import INDIRECT, Address, Const, Expr, Function, FunctionName, Instruction, Operand, Program
from dataflow.ir.integers import width
from dataflow.ir.operands import walk
from dataflow.spec.calls.wrappers import without_wrappers

T = TypeVar("T")
_MEMORY, _OUTSIDE = "<memory>", "<outside>"  # all that is stored anywhere, and all that unknown code is handed
_ENDS_RUN = ("halt", "error", "unreachable", "resume")


def qualified(function: str, name: str) -> str:
    return f"{function}::{name}"


def ends_run(instruction: Instruction | None) -> bool:
    """Whether it leaves its function, but not for the caller."""
    return instruction is not None and instruction.op in _ENDS_RUN


def reached(starts: Iterable[T], successors: Mapping[T, Collection[T]]) -> dict[T, None]:
    """The starts and all that they lead to, in the order of a breadth-first search."""
    found = dict.fromkeys(starts)
    queue = list(found)
    for node in queue:
        new = [successor for successor in successors.get(node, ()) if successor not in found]
        found.update(dict.fromkeys(new))
        queue += new
    return found


class CallGraph:
    """A call of a function in `opaque` is never followed, since a spec has a rule of its own for it."""

    def __init__(self, program: Program, opaque: Collection[str] = ()) -> None:
        if any(instruction.signature for function in program for instruction in function.instructions()):
            raise UnsupportedError("calls in machine code are not followed; use --context none", program.file)
        self.program, self.opaque = program, opaque
        lowered = {function.name: with_calls_apart(function, guards=True) for function in program}
        self.functions = without_wrappers(lowered, opaque)
        self._code = {name: list(without_unreachable(f).instructions()) for name, f in self.functions.items()}
        self.globals = tuple(dict.fromkeys(name for function in program for name in function.globals))
        operands = [a for code in self._code.values() for instruction in code for a in instruction.args]
        named = set(map(_function_named, walk([*operands, *(g.initial for g in program.globals if g.initial)])))
        self.values = [name for name in self.functions if name in named and name not in opaque]
        self.tangled: list[str] = []
        self._connect()
        self._held = self._addresses_held()
        self.tangled = [name for name in self.functions if name in self.recursive and self._meets_own_local(name)]
        if self.tangled:
            self._connect()

    def targets(self, instruction: Instruction) -> list[str]:
        """The functions of the program that the instruction may call, if it is followed."""
        if instruction.op != "call" or instruction.targets or instruction.more_results:
            return []
        arguments = instruction.args[instruction.callee == INDIRECT :]
        if any(isinstance(argument, Expr) and argument.op == "pending" for argument in arguments):
            return []
        if instruction.callee == INDIRECT:
            found = [name for name in self.values if len(self.functions[name].params) == len(arguments)]
        else:
            callee = self.functions.get(instruction.callee)
            found = [callee.name] if callee and len(callee.params) >= len(arguments) else []
        return [name for name in found if name not in self.opaque and name not in self.tangled]

    def _connect(self) -> None:
        self.callees = {
            name: list(dict.fromkeys(target for instruction in code for target in self.targets(instruction)))
            for name, code in self._code.items()
        }
        self.below = {name: reached(callees, self.callees) for name, callees in self.callees.items()}
        self.recursive = {name for name, below in self.below.items() if name in below}

    def unfollowed(self, name: str) -> list[str]:
        """The functions of the program that this one calls in a way that is not followed."""
        calls = (i for i in self._code[name] if i.callee in self.functions and not self.targets(i))
        return list(dict.fromkeys(call.callee for call in calls))

    def roots(self) -> list[str]:
        """`main`, or else each function that nothing calls, and one from each cycle that nothing else leads to."""
        if "main" in self.functions:
            return ["main"]
        called = {i.callee for code in self._code.values() for i in code}.union(self.values)
        roots = [name for name in self.functions if name not in called]
        covered = set(roots).union(*(self.below[root] for root in roots))
        for name in sorted(self.functions, key=lambda name: -len(self.below[name])):
            if name not in covered and name in self.recursive:
                roots.append(name)
                covered.update(self.below[name])
        return roots

    def handed_out(self) -> list[str]:
        """The functions whose address unknown code may get, and so may call."""
        loose = self._held[_OUTSIDE] | (self._held[_MEMORY] if self._held[_OUTSIDE] - self._function_places else set())
        return [name for name in self.values if f"@{name}" in loose]

    @property
    def _function_places(self) -> set[str]:
        return {f"@{name}" for name in self.values}

    def name_in(self, function: Function, variable: str) -> str:
        """A name for the variable that no other function's has."""
        return variable if variable in function.globals else qualified(function.name, variable)

    def reach(self, name: str) -> list[str]:
        """The variables whose address the function may hold."""
        function = self.functions[name]
        held = set[str]().union(*(self._held[self._holder(function, variable)] for variable in function.variables))
        if any(operation.opcode.reads_memory for i in self._code[name] for operation in i.operations()):
            held |= self._held[_MEMORY]
        return sorted(held - self._function_places)

    def _meets_own_local(self, name: str) -> bool:
        """Whether one activation may get the address of another's local. One name cannot stand for both."""
        function = self.functions[name]
        own = {qualified(name, variable) for variable in function.address_taken if variable not in function.globals}
        given = (self._held[self._holder(function, param)] for param in function.params)
        return not all(map(own.isdisjoint, [self._held[_MEMORY], *given]))

    def _holder(self, function: Function, variable: str) -> str:
        return _MEMORY if variable in function.addressed else qualified(function.name, variable)

    def _addresses_held(self) -> dict[str, set[str]]:
        """For each variable, the variables and functions whose address it may hold (Andersen, with one heap)."""
        flows: dict[str, list[str]] = defaultdict(list)
        for name, code in self._code.items():
            for instruction in code:
                for source, target in self._flows(self.functions[name], instruction):
                    flows[source].append(target)
        for variable in self.program.globals:
            for leaf in walk([variable.initial] if variable.initial else []):
                if isinstance(leaf, Address) or _function_named(leaf):
                    flows[f"&{leaf.variable}" if isinstance(leaf, Address) else f"&@{_function_named(leaf)}"] += [
                        _MEMORY
                    ]
        held: dict[str, set[str]] = defaultdict(set)
        for address in [source for source in flows if source.startswith("&")]:
            for holder in reached(flows[address], flows):
                held[holder].add(address[1:])
        return held

    def _flows(self, function: Function, instruction: Instruction) -> Iterator[tuple[str, str]]:
        def sources(operands: Iterable[Operand]) -> Iterator[str]:
            for operand in operands:
                if isinstance(operand, str):
                    yield self._holder(function, operand)
                elif isinstance(operand, Address):
                    yield "&" + self.name_in(function, operand.variable)
                elif isinstance(operand, Expr):
                    yield from [_MEMORY] if _may_load_address(operand) else []
                    yield from sources(operand.args) if operand.op != "load" else []
                    stored.extend(sources(operand.args) if operand.op == "new" else [])
                elif _function_named(operand) in self.values:
                    yield f"&@{_function_named(operand)}"

        stored: list[str] = []
        results = [self._holder(function, result) for result in instruction.results]
        targets = self.targets(instruction)
        for callee in map(self.functions.__getitem__, targets):
            for param, argument in zip(callee.params, instruction.tree.arguments):
                yield from ((source, self._holder(callee, param)) for source in sources([argument]))
            yield from ((qualified(callee.name, "<return>"), result) for result in results)
        if instruction.op == "store":
            stored += list(sources(instruction.args[-1:]))
        elif not targets or instruction.callee == INDIRECT:
            if instruction.op == "ret":
                results = [qualified(function.name, "<return>")]
            computed = instruction.tree.with_args(instruction.tree.arguments)
            yield from ((source, result) for source in list(sources([computed])) for result in results)
            if instruction.op in ("call", "param") and not targets:
                yield from ((source, _OUTSIDE) for source in sources(instruction.args))
        yield from ((source, _MEMORY) for source in stored)


def _may_load_address(operation: Expr) -> bool:
    within = width(operation.type)
    return operation.opcode.reads_memory and not (within and within.bits < 64)


def _function_named(operand: Operand) -> str | None:
    return operand.value.text if isinstance(operand, Const) and isinstance(operand.value, FunctionName) else None
