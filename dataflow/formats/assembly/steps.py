"""Instructions as the reader works on them, and the two ways in which its analyses run over them.

Each analysis notes its findings on the steps. A block's last visit sees the fixpoint, so the last note stands.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from attrs import define, field, frozen

from dataflow.cfg import FlowGraph
from dataflow.errors import InputError, MeetpointError, UnsupportedError
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.rows import Role, Row
from dataflow.formats.assembly.spelling import in_intel_words
from dataflow.formats.states import solve_states
from dataflow.ir import Symbol

ALL_BITS = 128  # no operand has more
K = TypeVar("K")
V = TypeVar("V")
RUNS_OFF = "the end of the function"  # the text of a step that stands for no instruction


class Wrong(InputError):
    summary = ""  # the message without its lines and instructions, since other functions may share the fault


class Doubt(UnsupportedError):
    advice = ""  # what would settle it


@frozen
class Cell(Symbol):
    """Stack memory that is no slot. Its offset is the same before and after allocation."""

    area: str  # local, incoming or outgoing
    offset: int

    @classmethod
    def at(cls, area: str, offset: int) -> "Cell":
        return cls(f"{area}{offset:+}", area, offset)


@frozen
class Memory:
    """`displacement(base, index, scale)`, of which any part may be missing."""

    displacement: int | str = 0
    base: str = ""
    index: str = ""
    scale: str = ""
    bits: int = 64  # of the base and the index


@define(eq=False)
class Mention:
    """An operand. It is a place, memory, a number, or else only text."""

    role: Role
    text: str
    place: str = ""  # a register, a virtual register or a slot
    memory: Memory | None = None
    number: int | None = None
    offset: int | None = None  # of memory on the stack, from the stack pointer on entry
    cell: Cell | None = None

    @property
    def bytes(self) -> int:
        return self.role.bits // 8

    @property
    def span(self) -> range:
        """The bytes of the stack that it covers, if it is there."""
        return range(0) if self.offset is None else range(self.offset, self.offset + self.bytes)


class StackUse(NamedTuple):
    """What a function does with its caller's stack, in bytes from the stack pointer at the call."""

    reads: frozenset[int]
    writes: frozenset[int]
    is_complete: bool  # or else it may read more, through a pointer or in a function that it jumps to

    @property
    def home_area(self) -> frozenset[int]:
        """What it writes, though nothing is passed there."""
        return self.writes - self.reads

    def has_argument_at(self, position: int) -> bool:
        """Arguments leave no gap, so one that it ignores counts if it reads a later one."""
        return position <= max(self.reads, default=-1)


@define(eq=False)
class Step:
    row: Row
    mentions: list[Mention]
    text: str
    line: int
    kind: str = ""  # that of the row, until more is known; `frame` keeps the stack, and is left out in the end
    target: str = ""  # a label or a function
    expanded: bool = False  # it is part of a macro
    cases: tuple[int, ...] = ()  # of a switch: for each entry of the table at `target`, the position of its successor
    twin: "Step | None" = None  # before allocation
    final_call: "Step | None" = None  # of the end of the text: the call before it, if that may not be meant to return
    # What `passing` finds.
    passed: dict[str, int] = field(factory=dict)  # the registers that a call or a return may read, with their widths
    optional: frozenset[str] = frozenset()  # those of them that nothing shows it to read; or what a push may not mean
    takes_stack: bool | None = None  # whether a callee has arguments on the stack, if anything shows that
    stack_use: StackUse | None = None  # of a callee in the same file
    returns_extended: bool = False  # a call's result is a 32-bit value, extended
    keeps_unknown_rest: bool = False  # it writes part of a register, whose rest may or may not mean anything
    reads_lost: str = ""  # a register that it reads, and in which a call has left nothing on some path
    pushes_nothing: bool = False  # it pushes a register that holds no value, as compilers do to align the stack
    spoils: tuple[str, ...] = ()  # the places that it may overwrite, beyond what its row says
    # What `frame` finds.
    depth: int | None = 0  # the stack pointer before it, from that on entry
    depth_after: int | None = 0
    pointers: dict[str, int] = field(factory=dict)  # the registers that it reads, if they point into the stack
    makes_pointer: bool = False  # its result points into the stack
    address: int | None = None  # where to; `stack` forgets it, unless it comes from the stack or the frame pointer
    saves: str = ""  # it moves the value that this register had on entry
    call_number: int | None = None  # of a system call
    # What `widths` finds.
    makes_zero: bool = False  # it is like `xor x, x`
    merges: tuple[str, ...] = ()  # the places of which it writes a part, while the rest is still needed
    needed: dict[str, int] = field(factory=dict)  # how many bits of each result are read later
    flags_needed: frozenset[str] = frozenset()  # those that it may change, and that are tested later

    @property
    def source(self) -> Mention:
        """Of a move."""
        return next(mention for mention in self.mentions if mention.role.reads)

    @property
    def destination(self) -> Mention:
        return next(mention for mention in self.mentions if mention.role.writes)

    @property
    def exits(self) -> bool:
        return self.kind in ("return", "tail", "stop")

    @property
    def repeats_operand(self) -> bool:
        """Whether it is like `xor x, x`."""
        places = {mention.place for mention in self.mentions if mention.role.reads}
        return "zeroes" in self.row.properties and len(places) == 1 and "" not in places

    def copy_for(self, text: str, line: int) -> "Step":
        """Without what the analyses have found."""
        mentions = [Mention(m.role, m.text, m.place, m.memory, m.number) for m in self.mentions]
        return Step(self.row, mentions, text, line, self.kind, self.target, self.expanded)

    def reads(self, most: int = ALL_BITS) -> Iterator[tuple[str, int]]:
        """Places, each with the bits that are read: all of an address, and at `most` so many of a value."""
        for mention in self.mentions:
            if mention.place and mention.role.reads:
                yield mention.place, mention.role.bits if mention.role.prefix else min(most, mention.role.bits)
            elif memory := mention.memory:
                yield from ((register, memory.bits) for register in (memory.base, memory.index) if register)
        yield from self.row.reads
        yield from ((register, min(most, bits)) for register, bits in self.passed.items())

    def writes(self) -> Iterator[tuple[str, int]]:
        yield from ((m.place, m.role.bits) for m in self.mentions if m.place and m.role.writes)
        yield from self.row.writes

    def clobbers(self, machine: AssemblyMachine) -> tuple[str, ...]:
        """The registers that lose their values."""
        return machine.lost_in_calls if self.kind == "call" else self.row.clobbers

    def keeps_rest_of(self, place: str) -> bool:
        """Whether it writes only some bits of the place, and leaves the others as they were."""
        named = any(m.place == place and m.role.writes and m.role.keeps_rest for m in self.mentions)
        return named or any(register == place and bits < 32 for register, bits in self.row.writes)


@define(eq=False)
class Run:
    """A basic block. After a branch, the first successor is the one that is jumped to.

    A step of the kind `switch` jumps through a table, and has a successor for each different label in it.
    """

    labels: list[str]
    line: int
    steps: list[Step] = field(factory=list)
    successors: list["Run"] = field(factory=list)
    statements: list[int] = field(factory=list)  # their positions in the listing


@define(eq=False)
class Routine:
    """A function. Its first run is the entry, and the rest keep the order of the text."""

    name: str
    file: str
    runs: list[Run]
    classes: dict[str, str] = field(factory=dict)  # of the virtual registers
    slots: dict[str, int] = field(factory=dict)  # their offsets
    slot_names: dict[int, str] = field(factory=dict)  # the same, the other way around
    faults: list[MeetpointError] = field(factory=list)
    leftovers: list[tuple[Step, str]] = field(factory=list)  # the virtual registers that allocated code still names
    is_intel: bool = False  # its messages are then in that syntax
    lacks_prologue: bool = False  # its own memory is all at the frame pointer, and what it passes at the stack pointer
    relies_on_callers: bool = False  # what it returns was learned from its callers, since it is local
    # It has a convention of its own with them, which a new allocation of theirs would not keep.
    binds_callers: bool = False
    binds_callees: bool = False

    def steps(self) -> Iterator[Step]:
        return (step for run in self.runs for step in run.steps)

    def graph(self) -> FlowGraph:
        number = {run: n for n, run in enumerate(self.runs)}
        return FlowGraph([[number[successor] for successor in run.successors] for run in self.runs])

    def wrong(self, step: Step, message: str, summary: str = "") -> None:
        self.faults.append(fault := Wrong(self._worded(message), self.file, step.line))
        fault.summary = self._worded(summary)

    def unclear(self, step: Step, message: str) -> None:
        """The step is not understood."""
        self.faults.append(UnsupportedError(self._worded(message), self.file, step.line))

    def doubtful(self, step: Step, message: str, advice: str) -> None:
        """The step is understood, and is wrong if the original depends on all that it may."""
        self.faults.append(doubt := Doubt(self._worded(message), self.file, step.line))
        doubt.advice = advice

    def _worded(self, message: str) -> str:
        return in_intel_words(message) if self.is_intel else message

    def drop_unreached(self) -> None:
        reached = set(self.graph().postorder)
        self.runs = [run for number, run in enumerate(self.runs) if number in reached]


def forward(
    routine: Routine,
    entry: dict[K, V],
    apply: Callable[[Step, dict[K, V]], None],
    join: Callable[[dict[K, V], dict[K, V]], dict[K, V]],
) -> None:
    """`apply` changes the state in place."""

    def run_block(node: int, state: dict[K, V]) -> None:
        for step in routine.runs[node].steps:
            apply(step, state)

    solve_states(routine.graph(), "forward", entry, run_block, join)


def backward(
    routine: Routine,
    apply: Callable[[Step, dict[K, V]], None],
    join: Callable[[dict[K, V], dict[K, V]], dict[K, V]],
) -> dict[K, V]:
    """The state on entry. It is empty at the exits."""

    def run_block(node: int, state: dict[K, V]) -> None:
        for step in reversed(routine.runs[node].steps):
            apply(step, state)

    return solve_states(routine.graph(), "backward", {}, run_block, join)[0][0]
