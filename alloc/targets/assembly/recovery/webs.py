"""From the given allocation, once it has no frame, to the program before allocation.

    movq %rdi, slot-8          slot-8.1 = rdi.1
    movq $5, %rdi              rdi.2 = 5
    addq slot-8, %rdi          addq slot-8.1, rdi.2

A web is a set of writes together with the reads that they reach. Each becomes a variable.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from attrs import evolve

from dataflow.cfg import Cfg
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.liveness import live_into, slots_apart, with_live_after
from dataflow.ir import Block, Function, Instruction
from dataflow.ir.constraints import Constraint

_OLD = "old "  # before a place's name: what it held before an exchange


def with_all_defined(function: Function, machine: AssemblyMachine) -> Function:
    """Finished code may copy or pass a register that holds nothing. What left it so then counts as writing it."""
    blocks = []
    for block, annotated in with_live_after(function):
        code = []
        for instruction, live in annotated:
            signature = instruction.signature
            if signature and (junk := sorted(signature.clobbers & live)):
                constraints = (*signature.results, *(Constraint(fixed=register) for register in junk))
                signature = evolve(signature, results=constraints, clobbers=signature.clobbers.difference(junk))
                first, *others = (*instruction.results, *junk)
                instruction = evolve(instruction, dest=first, more_results=tuple(others), signature=signature)
            code.append(instruction)
        blocks.append(block.holding(code))
    function = function.holding(blocks)
    arriving = live_into(Cfg.of(function))[0]
    return evolve(function, params=tuple(register for register in machine.class_of if register in arriving))


def with_numbers_stored(function: Function, slots: Collection[str]) -> Function:
    """The given code may store a number with no register on the way, which the model of the machine never does."""

    def changed(instruction: Instruction) -> Instruction:
        if instruction.op != "const" or instruction.dest not in slots or not (signature := instruction.signature):
            return instruction
        results = (evolve(signature.results[0], may_be_slot=True, bits=0),)
        return evolve(instruction, signature=evolve(signature, results=results))

    return function.holding(block.holding(map(changed, block.instructions)) for block in function.blocks)


def webs_named(given: Function, slots: Mapping[str, str], machine: AssemblyMachine) -> Function:
    """The webs of %rax are rax.1, rax.2 and so on. Only a parameter, as it arrives, has a register's own name."""
    arrivals = [Instruction("id", register, (register,), line=given.line) for register in given.params]
    blocks = [block.holding(copy for each in block.instructions for copy in _as_copies(each)) for block in given.blocks]
    if any(blocks[0].name in targets for targets in given.successors.values()):
        blocks.insert(0, Block("the entry", line=given.line))
    blocks[0] = blocks[0].holding([*arrivals, *blocks[0].instructions])
    homes = given.holding(blocks)
    webs = slots_apart(homes, ())
    names = {copy.args[0]: home for copy, home in zip(webs.blocks[0].instructions, given.params)}
    classes, counts = {}, Counter[str]()
    for before, after in zip(homes.instructions(), webs.instructions(), strict=True):
        for home, web in zip((*before.args, *before.results), (*after.args, *after.results)):
            if isinstance(home, str) and web not in names:
                counts[home] += 1
                names[web] = f"{home}.{counts[home]}"
                place = home.removeprefix(_OLD)
                classes[names[web]] = slots.get(place) or machine.class_of[place].name
    rename = names.__getitem__
    renamed = (block.holding(i.reading(rename).writing(rename) for i in block.instructions) for block in webs.blocks)
    return evolve(given, blocks=tuple(renamed), declared=tuple(classes.items()))


def _as_copies(instruction: Instruction) -> Iterator[Instruction]:
    """Only allocated code has exchanges."""
    if instruction.op != "swap":
        yield instruction
        return
    first, second = instruction.results
    for to, source in (_OLD + first, first), (first, second), (second, _OLD + first):
        yield Instruction("id", to, (source,), line=instruction.line)
