"""One row for each opcode, after Go's `opInfo`. Passes ask the row; they keep no lists of names.

A reader whose operations are not here gives each instruction a row of its own (`Instruction.row`).
"""

from collections.abc import Callable, Iterator
from typing import Any

from attrs import field, frozen


@frozen(cache_hash=True)
class Opcode:
    """What an operation may do. A row that states nothing only writes its results."""

    name: str
    arity: int | None = None  # None if it varies
    pure: bool = False  # it computes its result from its operands alone, so it counts as an expression
    commutative: bool = False
    mirrored: str = ""  # of a comparison: the one that holds with the operands swapped
    inverted: str = ""  # of a comparison: the one that holds just when this one does not
    short_circuit: bool = False  # only the first operand is evaluated for certain
    may_trap: bool = False
    divides: bool = False  # it traps only for want of a good divisor, which is its last operand
    reads_memory: bool = False
    writes_memory: bool = False
    calls: bool = False
    acts: bool = False  # it has some other effect, such as input or output
    ends_block: bool = False
    exits: bool = False  # it leaves the function
    may_unwind: bool = False  # of a call before a jump: its result exists only at the jump's first target
    volatile: bool = False  # of a load or a store
    same_address: bool = False  # its result points where its one operand does
    marker: bool = False  # it is only a note on the cell that it names, and goes when that goes
    droppable: bool = False  # it names cells only as hints, and can do without them
    # How to run an operation that a reader brings. It gives a tuple for several results.
    evaluate: Callable[..., Any] | None = field(default=None, eq=False, repr=False)

    @property
    def harmless(self) -> bool:
        """Whether it does no more than write its results, unless it traps."""
        touches_memory = self.reads_memory or self.writes_memory
        return not (touches_memory or self.calls or self.acts or self.ends_block or self.exits)


def _rows(names: str, arity: int | None = None, **properties: Any) -> Iterator[Opcode]:
    return (Opcode(name, arity, **properties) for name in names.split())


# Each comparison of order, mirrored and inverted.
_ORDERS = [("lt", "gt", "ge"), ("le", "ge", "gt"), ("gt", "lt", "le"), ("ge", "le", "lt")]
_TABLE = [
    # Moving values. `unknown` is `x = ?`, and `alloca` makes a cell on the stack.
    *_rows("id const addr unknown alloca nop phi"),
    # Integers. `convert` changes the width.
    *_rows("neg not bitnot convert", 1, pure=True),
    *_rows("add mul bitand bitor xor", 2, pure=True, commutative=True),
    *_rows("sub shl shr", 2, pure=True),
    *_rows("div mod", 2, pure=True, may_trap=True, divides=True),
    Opcode("pow", 2, pure=True, may_trap=True),
    *_rows("and or", 2, pure=True, short_circuit=True),
    Opcode("select", 3, pure=True, short_circuit=True),
    Opcode("eq", 2, pure=True, mirrored="eq", inverted="ne", commutative=True),
    Opcode("ne", 2, pure=True, mirrored="ne", inverted="eq", commutative=True),
    *(Opcode(op, 2, pure=True, mirrored=mirrored, inverted=inverted) for op, mirrored, inverted in _ORDERS),
    # Floats and characters.
    *_rows("fadd fmul feq ceq", 2, pure=True, commutative=True),
    *_rows("fsub fdiv", 2, pure=True),
    *(Opcode(f"f{op}", 2, pure=True, mirrored=f"f{mirrored}") for op, mirrored, _ in _ORDERS),  # NaN has no inverse
    *(Opcode(f"c{op}", 2, pure=True, mirrored=f"c{mirror}", inverted=f"c{inverse}") for op, mirror, inverse in _ORDERS),
    *_rows("char2int float2bits bits2float", 1, pure=True),
    Opcode("int2char", 1, pure=True, may_trap=True),
    # Addresses and records. The name of a field is a string constant.
    Opcode("ptradd", 2, pure=True),
    Opcode("field", 2, pure=True),  # `field(p, "f")` is `&p->f`
    Opcode("record", pure=True),  # `record("f", x, "g", y)` is the value `{f: x, g: y}`
    Opcode("member", 2, pure=True, may_trap=True),  # `member(r, "f")` is `r.f`
    # Memory. `alloc` makes so many cells on the heap; `new` makes one that holds its operand, or an empty object.
    Opcode("load", reads_memory=True, may_trap=True),
    Opcode("store", writes_memory=True, may_trap=True),
    *_rows("alloc free", 1, acts=True, may_trap=True),
    Opcode("new", acts=True),
    # `when(p, e, y)` does e only if p holds, and otherwise gives y. With no result it has no y.
    Opcode("when", short_circuit=True),
    # Calls and the outside world. `pending` stands for the operands that `param` has pushed.
    Opcode("call", calls=True, reads_memory=True, writes_memory=True, may_trap=True),
    *_rows("param pending print read", acts=True),
    # Control. `error` stops the run as a failure.
    *_rows("jmp br switch", ends_block=True),
    *_rows("ret halt error unreachable resume", ends_block=True, exits=True),
    # Steps that the engine adds.
    *_rows("exit clobber", acts=True),
    # Operations that are analyzed, but never evaluated.
    *_rows("udiv urem", 2, pure=True, may_trap=True, divides=True),
    *_rows("getelementptr icmp fcmp fneg frem lshr trunc zext sext fptrunc fpext fptoui fptosi", pure=True),
    *_rows("uitofp sitofp ptrtoint inttoptr bitcast addrspacecast", pure=True),
    *_rows("extractvalue insertvalue extractelement insertelement shufflevector", pure=True),
]
OPCODES = {row.name: row for row in _TABLE}
UNLISTED = Opcode("", reads_memory=True, writes_memory=True, may_trap=True, acts=True)  # assume the worst
