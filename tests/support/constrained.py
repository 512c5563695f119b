"""Small machines, random code with every kind of constraint, and a hardware-like run that enforces them."""

import zlib

from hypothesis import strategies as st

from dataflow.ir import Block, Const, Function, Instruction, assign
from dataflow.ir.constraints import Constraint, Signature
from dataflow.ir.machine import Machine, RegisterClass
from dataflow.ir.opcodes import Opcode
from dataflow.ir.traits import Traits

CALLING = Machine("calling", (RegisterClass("int", ("a0", "a1"), ("k0", "k1"), (), ("a0", "a1"), ("a0",)),))
ODD = Machine(
    "odd",
    (RegisterClass("int", ("a0", "a1", "a2"), ("k0",)), RegisterClass("float", ("f0", "f1"), types=("float",))),
    subclasses={"low": RegisterClass("", ("a0", "a1", "k0")).registers},
)
_ANY, _FLOAT = Constraint("int"), Constraint("float")
# Each is the kinds of its operands and results (i, f, or the number of the operand it overwrites), and its signature.
ROWS = {
    "add": ("ii", "i", Signature((_ANY, _ANY), (_ANY,))),
    "two": (
        "ii",
        "1",
        Signature((Constraint("int", may_be_slot=True), _ANY), (Constraint("int", tied=1),), most_slots=1),
    ),
    "low": ("i", "i", Signature((Constraint("low"),), (Constraint("low"),))),
    "early": ("i", "i", Signature((_ANY,), (Constraint("int", early=True),))),
    "late": ("i", "", Signature((Constraint("int", late=True),), (), frozenset({"a1"}))),
    "divide": ("ii", "ii", Signature((Constraint(fixed="a0"), _ANY), (Constraint(fixed="a0"), Constraint(fixed="a2")))),
    "call": (
        "iii",
        "i",
        Signature(
            (Constraint(fixed="a1"), Constraint(fixed="a0"), Constraint("int", may_be_slot=True)),
            (Constraint(fixed="a0"),),
            ODD.caller_saved,
        ),
    ),
    "to_float": ("i", "f", Signature((_ANY,), (_FLOAT,))),
    "from_floats": ("ff", "i", Signature((_FLOAT, _FLOAT), (_ANY,))),
}


@st.composite
def machine_functions(draw, blocks=3, statements=4, integers="pqrs", floats="xy"):
    """For `ODD`. Every variable is written in the first block, and the last reads some of them."""
    pools = {"i": st.sampled_from(integers), "f": st.sampled_from(floats)}

    def made(op, args, results, signature, targets=()):
        dest, *more = results or [None]
        row = Opcode(op, acts=True)
        return Instruction(op, dest, tuple(args), targets, more_results=tuple(more), signature=signature, row=row)

    def statement():
        op = draw(st.sampled_from([*ROWS, "copy", "constant"]))
        if op in ("copy", "constant"):
            return assign(draw(pools["i"]), draw(pools["i"]) if op == "copy" else Const(draw(st.integers(1, 2))))
        reads, writes, signature = ROWS[op]
        args = [draw(pools[kind]) for kind in reads]
        results = [args[int(kind)] if kind.isdigit() else draw(pools[kind]) for kind in writes]
        return made(op, args, results, signature) if len(set(results)) == len(results) else statement()

    count = draw(st.integers(1, blocks))
    start = [assign(name, "a1") for name in integers[:1]]
    start += [made("get", (), [name], Signature((), (_ANY,))) for name in integers[1:]]
    start += [made("get", (), [name], Signature((), (_FLOAT,))) for name in floats]
    made_blocks = [Block("entry", tuple(start))]
    for n in range(count):
        targets = (f"B{draw(st.integers(0, count))}", f"B{n + 1}")
        code = [statement() for _ in range(draw(st.integers(0, statements)))]
        jump = made("branch", [draw(pools["i"])], [], Signature((_ANY,)), targets)
        made_blocks.append(Block(f"B{n}", (*code, jump)))
    shown = draw(st.lists(pools["i"], max_size=4))
    made_blocks.append(Block(f"B{count}", tuple(made("put", [name], [], Signature((_ANY,))) for name in shown)))
    declared = tuple((name, "float") for name in floats)
    return Function("f", tuple(made_blocks), ("a1",), traits=Traits(opaque=True, runnable=False), declared=declared)


def run(function, seed, machine=None, steps=60):
    """What each instruction read, along one path. With a machine, the code must also meet every constraint."""
    blocks, held = {block.name: block for block in function.blocks}, dict.fromkeys(function.params, "argument")
    name, seen = function.blocks[0].name, []
    while name and len(seen) < steps:
        following = next(iter(function.successors[name]), None)
        for i in blocks[name].instructions:
            values = [held[a] if isinstance(a, str) else repr(a) for a in i.args]
            if i.signature:
                seen.append((i.op, values))
                if machine:
                    _enforce(i, machine)
                    held.update(dict.fromkeys(i.signature.clobbers, "lost"))
                if i.targets:
                    following = i.targets[zlib.crc32(f"{seed} {len(seen)}".encode()) % len(i.targets)]
                values = [f"{len(seen)}.{n}" for n in range(len(i.results))]
            elif machine and i.results:
                assert any(map(machine.register, (*i.results, *i.uses))), f"{i} needs a register"
            held.update(zip(i.results, values))
        name = following
    return seen[:steps]


def _enforce(i, machine):
    signature = i.signature
    for place, constraint in (*zip(i.args, signature.args), *zip(i.results, signature.results)):
        if machine.register(place):
            assert place in (
                [constraint.fixed] if constraint.fixed else machine.registers_in(constraint.register_class)
            )
        else:
            assert constraint.may_be_slot, f"{i} has the slot {place}"
    for place, constraint in zip(i.args, signature.args):
        assert not constraint.late or place not in (*i.results, *signature.clobbers)
    for place, constraint in zip(i.results, signature.results):
        assert constraint.tied is None or i.args[constraint.tied] == place
        assert not constraint.early or place not in i.args
    assert len(set(i.results)) == len(i.results)
