"""Instructions, blocks, functions and programs. All are immutable."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from attrs import evolve, field, frozen

from dataflow.errors import InputError
from dataflow.ir import operations
from dataflow.ir.constraints import Signature
from dataflow.ir.llvm_names import respelled, value_text
from dataflow.ir.operands import UNDEF, Address, Const, Expr, Operand, substitute, variables, walk
from dataflow.ir.spelling import statement_text
from dataflow.text import unknown


@frozen
class Instruction:
    """One statement. A phi's `targets` are the predecessors that its `args` come from."""

    op: str
    dest: str | None = None
    args: tuple[Operand, ...] = ()
    targets: tuple[str, ...] = ()
    callee: str = ""
    type: str | None = None
    label: str | None = None
    line: int = field(default=0, eq=False)
    spelling: str = field(default="", eq=False)  # the text of an LLVM instruction, after any `=`
    indirect: tuple[str, ...] = ()  # variables that it may read through a pointer
    more_results: tuple[str, ...] = ()  # those after `dest`, as when a division also writes its remainder
    signature: Signature | None = None  # of machine code, whose `args` are never nested
    uses: tuple[str, ...] = field(init=False, eq=False, repr=False)

    @uses.default
    def _uses(self) -> tuple[str, ...]:
        return variables(self.args + self.indirect)

    def __str__(self) -> str:
        if self.spelling:
            return f"{value_text(self.dest)} = {self.spelling}" if self.dest else self.spelling
        return statement_text(self.dest, self.tree, self.targets)

    @property
    def results(self) -> tuple[str, ...]:
        """Every variable that it writes."""
        return () if self.dest is None else (self.dest, *self.more_results)

    @property
    def tree(self) -> Expr:
        return Expr(self.op, self.args, self.callee, self.spelling)

    @property
    def copied(self) -> str | None:
        """`y`, if this is `x = y`."""
        source = self.args[0] if self.op == "id" else None
        return source if isinstance(source, str) else None

    @property
    def ends_block(self) -> bool:
        return self.op != "phi" and (bool(self.targets) or self.op in operations.EXITS)

    def operations(self) -> list[Expr]:
        """Its own operation and the nested ones, in the order of evaluation."""
        return [node for node in walk((self.tree,)) if isinstance(node, Expr)]

    @property
    def effectful(self) -> bool:
        """Whether it does more than write `dest`, or may trap."""
        return any(e.op not in operations.HARMLESS or operations.may_trap(e) for e in self.operations())

    def with_operands(self, dest: str | None, args: tuple[Operand, ...]) -> "Instruction":
        """The same operation on other operands. LLVM's own text follows them, where it can."""
        op = "const" if self.op == "id" and isinstance(args[0], Const) else self.op
        spelling = self.spelling and respelled(self.spelling, self.args, args)
        return Instruction(op, dest, args, self.targets, self.callee, self.type, self.label, self.line, spelling)

    def reading(self, replace: Callable[[str], Operand]) -> "Instruction":
        """The instruction with every variable that it reads put through `replace`."""
        args = substitute(self.args, replace)
        return self if args == self.args else self.with_operands(self.dest, args)


def assign(dest: str, value: Operand, type: str | None = None, line: int = 0, label: str | None = None) -> Instruction:
    """The instruction `dest = value`."""
    if isinstance(value, Expr):
        return Instruction(value.op, dest, value.args, (), value.callee, type, label, line)
    op = "id" if isinstance(value, str) else "const" if isinstance(value, Const) else "addr"
    return Instruction(op, dest, (value,), (), "", type, label, line)


@frozen
class Block:
    """Phis, then straight-line code. With no jump at its end it falls into the next block, or exits."""

    name: str
    instructions: tuple[Instruction, ...] = ()
    live_out: tuple[str, ...] = ()  # read when the function ends here
    line: int = field(default=0, eq=False)

    @property
    def phis(self) -> tuple[Instruction, ...]:
        end = 0
        while end < len(self.instructions) and self.instructions[end].op == "phi":
            end += 1
        return self.instructions[:end]

    @property
    def body(self) -> tuple[Instruction, ...]:
        return self.instructions[len(self.phis) :]

    @property
    def terminator(self) -> Instruction | None:
        return self.instructions[-1] if self.instructions and self.instructions[-1].ends_block else None

    def holding(self, instructions: Iterable[Instruction]) -> "Block":
        return Block(self.name, tuple(instructions), self.live_out, self.line)

    def appending(self, instructions: Iterable[Instruction]) -> "Block":
        """The block with more code before its jump."""
        end = len(self.instructions) - bool(self.terminator)
        return self.holding([*self.instructions[:end], *instructions, *self.instructions[end:]])

    def copies_from(self, predecessor: str) -> list[tuple[Instruction, Operand]]:
        """Each phi with the operand that it reads on this edge. One that is never taken may have none."""
        return [(phi, operands.get(predecessor, UNDEF)) for phi, operands in self._phi_operands]

    @cached_property
    def _phi_operands(self) -> list[tuple[Instruction, dict[str, Operand]]]:
        return [(phi, dict(zip(phi.targets, phi.args))) for phi in self.phis]


@frozen
class Function:
    """Blocks in the order of the text; the first is the entry."""

    name: str
    blocks: tuple[Block, ...]
    params: tuple[str, ...] = ()
    param_types: tuple[str, ...] = ()
    return_type: str | None = None
    language: str = "tac"  # or "bril" or "llvm"
    file: str = field(default="", eq=False)
    line: int = field(default=0, eq=False)

    def __str__(self) -> str:
        return "\n".join(line for b in self.blocks for line in (f"{b.name}:", *(f"  {i}" for i in b.instructions)))

    def instructions(self) -> Iterator[Instruction]:
        return (instruction for block in self.blocks for instruction in block.instructions)

    def holding(self, blocks: Iterable[Block]) -> "Function":
        return evolve(self, blocks=tuple(blocks))

    @cached_property
    def successors(self) -> dict[str, tuple[str, ...]]:
        found = {}
        for position, block in enumerate(self.blocks):
            jump = block.terminator
            following = tuple(b.name for b in self.blocks[position + 1 : position + 2])
            found[block.name] = tuple(dict.fromkeys(jump.targets)) if jump else following
        return found

    @cached_property
    def predecessors(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {block.name: [] for block in self.blocks}
        for name, successors in self.successors.items():
            for successor in successors:
                found[successor].append(name)
        return found

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """Every variable, in order of first appearance."""
        names = list(self.params)
        for block in self.blocks:
            for instruction in block.instructions:
                names += instruction.uses
                if instruction.dest is not None:
                    names.append(instruction.dest)
            names += block.live_out
        return tuple(dict.fromkeys([*names, *self.addressed]))

    @cached_property
    def addressed(self) -> tuple[str, ...]:
        """The variables whose address is taken."""
        if self.language != "tac":
            return ()
        found: list[str] = []
        level = [a for b in self.blocks for i in b.instructions for a in i.args if type(a) is not str]
        while level:  # every analysis asks, and this is quicker than walking each tree
            found += [a.variable for a in level if type(a) is Address]
            level = [inner for a in level if type(a) is Expr for inner in a.args]
        return tuple(dict.fromkeys(found))

    @cached_property
    def types(self) -> dict[str, str]:
        declared = {i.dest: i.type for i in self.instructions() if i.dest and i.type}
        return dict(zip(self.params, self.param_types)) | declared

    @property
    def has_phis(self) -> bool:
        return any(block.instructions and block.instructions[0].op == "phi" for block in self.blocks)


@frozen
class Program:
    """The functions of one file. `program["main"]` looks one up by name."""

    functions: tuple[Function, ...]
    language: str = "tac"
    prints_booleans: bool = False  # as `true` and `false`, where C would print 1 and 0
    arguments: tuple[str, ...] = field(default=(), eq=False)  # from Bril's `# ARGS:`
    file: str = field(default="", eq=False)
    origin: object = field(default=None, eq=False, repr=False)  # what the LLVM writer edits

    def __iter__(self) -> Iterator[Function]:
        return iter(self.functions)

    def __len__(self) -> int:
        return len(self.functions)

    def __getitem__(self, name: str) -> Function:
        for function in self.functions:
            if function.name == name:
                return function
        raise InputError(unknown("function", name, (f.name for f in self.functions)), self.file)

    def replacing(self, functions: Iterable[Function]) -> "Program":
        """The program with these functions in place of their namesakes."""
        new = {function.name: function for function in functions}
        return evolve(self, functions=tuple(new.get(f.name, f) for f in self.functions))
