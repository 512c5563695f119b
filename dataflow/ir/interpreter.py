"""Run a program. Each call is a generator on a list, so Python's own stack stays flat.

A statement reads all of its variables before it calls anything.
"""

import operator
import struct
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from attrs import define, field

from dataflow import limits
from dataflow.errors import RunError
from dataflow.ir.code import Block, Function, Program
from dataflow.ir.instruction import Instruction
from dataflow.ir.operands import MEMORY, Address, Const, Expr, Operand, Symbol
from dataflow.ir.operations import EVALUATE, MAX, MIN, SHORT_CIRCUIT, Trap
from dataflow.ir.runtime import Frame, Missing, Pointer, Region, shown

Observer: TypeAlias = Callable[[Function, Instruction, Mapping[Any, Any]], None]
_Reader: TypeAlias = Callable[[Frame], Any]
_Calls: TypeAlias = Generator[tuple[str, list[Any]], Any, Any]  # yields a call, is sent its result
_PASS_THROUGH = ("id", "const", "addr", "br", "ret")
_WRONG_TYPE = (TypeError, AttributeError, ValueError, OverflowError, MemoryError, struct.error)


@define
class Execution:
    """What a run printed and returned, and how often it ran each block and edge."""

    output: list[str] = field(factory=list)
    value: Any = None
    steps: int = 0
    blocks: Counter[tuple[str, str]] = field(factory=Counter)  # by (function, block)
    edges: Counter[tuple[str, str, str]] = field(factory=Counter)  # by (function, source, target)


class _Halt(Exception):
    pass


class Machine:
    def __init__(
        self,
        program: Program,
        words: Iterable[object],
        max_steps: int,
        write: Callable[[str], None] | None,
        observe: Observer | None,
    ) -> None:
        self.program = program
        self.functions = {function.name: function for function in program}
        self.words: Iterator[object] = iter(words)
        self.max_steps = max_steps
        self.execution = Execution()
        self.write = write or self.execution.output.append
        self.observe = observe
        self.memory = Pointer(Region())
        self.pending: list[Any] = []  # pushed by `param`
        self.code: dict[str, dict[str, tuple[Block, list[tuple[Instruction, _Reader | None]]]]] = {}
        self.actions: dict[str, Callable[..., Any]] = {
            **EVALUATE,
            **dict.fromkeys(_PASS_THROUGH, lambda value=None: value),
            **dict.fromkeys(("jmp", "nop"), lambda: None),
            "unknown": lambda: Missing("the unknown value `?`"),
            "alloca": lambda: Pointer(Region(1)),
            "alloc": self._alloc,
            "free": self._free,
            "load": lambda *place: self._pointer(*place).load(),
            "store": lambda *operands: self._pointer(*operands[:-1]).store(operands[-1]),
            "print": lambda *values: self.write(" ".join(shown(v, program.prints_booleans) for v in values)),
            "read": self._read,
            "param": self.pending.append,
            "pending": self._take_pending,
            "halt": self._halt,
        }

    def run(self, function: Function, values: Mapping[str, Any]) -> Execution:
        stack = [self._invoke(function, Frame(values.items()))]
        result = None
        while stack:
            try:
                callee, arguments = stack[-1].send(result)
            except StopIteration as returned:
                stack.pop()
                result = returned.value
            except _Halt:
                return self.execution
            else:
                called = self.functions[callee]
                if len(stack) >= limits.CALL_DEPTH:
                    message = f"calls are nested more than {limits.CALL_DEPTH:,} deep"
                    raise RunError(message, called.file, called.line)
                stack.append(self._invoke(called, Frame(zip(called.params, arguments))))
                result = None
        self.execution.value = result
        return self.execution

    def _invoke(self, function: Function, frame: Frame) -> _Calls:
        name, execution, observe = function.name, self.execution, self.observe
        if name not in self.code:
            self.code[name] = {b.name: (b, [(i, self._compile(i)) for i in b.body]) for b in function.blocks}
        code = self.code[name]
        block, body = code[function.blocks[0].name]
        instruction = Instruction("nop")
        try:
            while True:
                execution.blocks[name, block.name] += 1
                execution.steps += len(block.instructions)
                if execution.steps > self.max_steps:
                    message = f"still running after {self.max_steps:,} steps; --max-steps allows more"
                    raise RunError(message, function.file, block.line)
                value = None
                for instruction, read in body:
                    if observe:
                        observe(function, instruction, frame)
                    if read:
                        value = read(frame)
                    else:
                        before = {variable: frame[variable] for variable in instruction.uses}
                        value = yield from self._evaluate(instruction.tree, before, frame)
                    frame[instruction.dest] = value
                successors = function.successors[block.name]
                if not successors:
                    return value if body and instruction.op == "ret" else None
                if body and instruction.op == "br":
                    target = instruction.targets[not value]
                elif len(successors) > 1:
                    raise Trap("this jump may go either way, so it cannot be run; give it a condition")
                else:
                    target = successors[0]
                source = block.name
                execution.edges[name, source, target] += 1
                block, body = code[target]
                if len(body) < len(block.instructions):
                    frame.update([(phi.dest, self._reader(a)(frame)) for phi, a in block.copies_from(source)])
        except Trap as trap:
            raise RunError(f"{trap}, in `{instruction}`", function.file, instruction.line) from None
        except _WRONG_TYPE:
            message = f"an operand has the wrong type or no value, in `{instruction}`"
            raise RunError(message, function.file, instruction.line) from None

    def _compile(self, instruction: Instruction) -> _Reader | None:
        """A closure that does the instruction, or None if it needs `_evaluate`."""
        if any(e.op == "call" or e.op in SHORT_CIRCUIT for e in instruction.operations()):
            return None
        return self._reader(instruction.tree)

    def _reader(self, operand: Operand) -> _Reader:
        match operand:
            case str():
                return operator.itemgetter(operand)
            case Const(Symbol(text)):
                return lambda _: self.memory if operand == MEMORY else Missing(f"`{text}`")
            case Const(value):
                return lambda _: value
            case Address(variable):
                return lambda frame: Pointer(Region(1, frame), 0, variable)
            case Expr(op, (only,)) if op in _PASS_THROUGH:
                return self._reader(only)
            case Expr(op, (str() as a, str() as b)):
                binary = self.actions[op]
                return lambda frame: binary(frame[a], frame[b])
            case _:
                action, readers = self.actions[operand.op], [self._reader(a) for a in operand.args]
                return lambda frame: action(*[read(frame) for read in readers])

    def _evaluate(self, operand: Operand, before: dict[str, Any], frame: Frame) -> _Calls:
        if not isinstance(operand, Expr):
            return before[operand] if isinstance(operand, str) else self._reader(operand)(frame)
        if operand.op in SHORT_CIRCUIT:
            first = bool((yield from self._evaluate(operand.args[0], before, frame)))
            if operand.op == "select":
                return (yield from self._evaluate(operand.args[1 if first else 2], before, frame))
            if first == (operand.op == "or"):
                return first
            return bool((yield from self._evaluate(operand.args[1], before, frame)))
        values = []
        for argument in operand.args:
            value = yield from self._evaluate(argument, before, frame)
            values += value if isinstance(value, list) else [value]
        if operand.op != "call":
            return self.actions[operand.op](*values)
        if operand.callee not in self.functions:
            raise Trap(f"there is no function {operand.callee!r} to call")
        wanted = len(self.functions[operand.callee].params)
        if len(values) != wanted:
            raise Trap(f"{operand.callee} takes {wanted} arguments, not {len(values)}")
        result = yield operand.callee, values
        return Missing(f"the result of {operand.callee}") if result is None else result

    def _pointer(self, base: Any, offset: int = 0) -> Pointer:
        pointer: Pointer = self.memory.moved(base + offset) if isinstance(base, int) else base.moved(offset)
        return pointer

    def _take_pending(self, number: int | None = None) -> list[Any]:
        start = 0 if number is None else len(self.pending) - number
        if start < 0:
            raise Trap(f"the call takes {number} parameters, but only {len(self.pending)} were given")
        taken = self.pending[start:]
        del self.pending[start:]
        return taken

    def _read(self) -> int:
        word = next(self.words, None)
        if word is None:
            raise Trap("the input has ended")
        try:
            if MIN <= (number := int(str(word))) <= MAX:
                return number
        except ValueError:
            pass
        raise Trap(f"the input {word!r} is not a 64-bit integer")

    @staticmethod
    def _alloc(size: int) -> Pointer:
        if size <= 0:
            raise Trap(f"cannot allocate {size} cells")
        return Pointer(Region(size))

    @staticmethod
    def _free(pointer: Pointer) -> None:
        if pointer.offset or not pointer.region.size:
            raise Trap("this is not the start of a live allocation")
        pointer.region.size = 0

    @staticmethod
    def _halt() -> None:
        raise _Halt


def parse_argument(word: str, type: str | None) -> Any:
    """A command-line word as a value of the parameter's type; raises ValueError."""
    if type == "float":
        return float(word)
    if type == "char" and len(word) == 1:
        return word
    if type in ("bool", None) and word in ("true", "false"):
        return word == "true"
    if type in ("int", None) and MIN <= int(word) <= MAX:
        return int(word)
    raise ValueError(word)


def words_of(lines: Iterable[str]) -> Iterator[str]:
    return (word for line in lines for word in line.replace(",", " ").split())
