"""Make every known address in the frame a constant, so that the frame can be dropped and made anew.

    leaq -8(%rbp), %rax         rax = the address -16, counted from the stack pointer on entry
    movl (%rax), %ecx           a load from -16, which no longer reads rax

If nothing else reads rax, its address goes nowhere. An address that is still live *escapes*.
"""

from collections.abc import Iterator
from operator import or_

from attrs import evolve

from alloc.targets.assembly.recovery.passing import Passing
from dataflow.errors import UnsupportedError
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.rows import Role, Row
from dataflow.formats.assembly.steps import Cell, Mention, Routine, Step, backward


def mark_fences(routine: Routine) -> None:
    """gcc's memory fence is `lock orq $0, (%rsp)`. It leaves that word as it was, even if a register is saved there."""
    for step in routine.steps():
        if step.row.name.startswith("lock or") and step.mentions[0].number == 0:
            step.destination.role = evolve(step.destination.role, writes=False)


def _unknown_depth(routine: Routine, first: Step, machine: AssemblyMachine) -> UnsupportedError:
    """The first step with no known depth need not be the one that lost it."""
    step = next((each for each in routine.steps() if each.depth is not None and each.depth_after is None), first)
    base = machine.frame_pointer
    if step.depth is None:
        cause = f"the stack pointer differs between the paths to `{step.text}`, as when a loop pushes and never pops"
    elif base in dict(step.reads()) and not any(s.makes_pointer and base in dict(s.writes()) for s in routine.steps()):
        cause = f"`{step.text}` needs a frame in {machine.spelled(base)}, but nothing that leads here makes one"
    else:
        cause = f"`{step.text}` moves the stack pointer by an amount that is only known when it runs"
    return UnsupportedError(cause, routine.file, step.line)


def fold_addresses(routine: Routine, machine: AssemblyMachine) -> None:
    """A step that computes an address becomes a `constant`, and one that moves the stack pointer a `frame`."""
    for step in routine.steps():
        if step.depth_after is None:
            raise _unknown_depth(routine, step, machine)
        if any(place == machine.stack_pointer for place, _ in step.writes()):
            step.kind = "frame"
        elif step.address is not None and step.destination.place in machine.names:
            step.kind = "constant"
            result = evolve(
                step.destination, role=evolve(step.destination.role, reads=False), cell=cell_at(step.address)
            )
            step.mentions = [result if m is step.destination else Mention(Role("="), m.text) for m in step.mentions]
        elif step.kind == "swap" and not all(mention.place in machine.class_of for mention in step.mentions):
            # An exchange with memory may be atomic, so it stays the instruction that it is.
            step.kind = ""
            for mention in step.mentions:
                mention.role = evolve(mention.role, register=not mention.memory, memory=bool(mention.memory))
        for mention in step.mentions:
            if mention.memory and mention.offset is not None:
                mention.memory, mention.cell = evolve(mention.memory, base=""), cell_at(mention.offset)


def cell_at(offset: int) -> Cell:
    return Cell.at("local" if offset < 0 else "incoming", offset)


def drop_frame_keeping(routine: Routine, passing: Passing) -> None:
    """Addresses that nothing reads, and pops that only move the stack pointer."""
    machine = passing.machine
    for step in routine.steps():
        is_address = step.kind == "constant" and step.address is not None
        is_pop = step.kind == "move" and step.expanded and step.source.offset is not None and not step.saves
        if not (is_address or is_pop) or not (register := step.destination.place):
            continue
        is_read = register in passing.live_after[step]
        if register in machine.class_of or (is_address and register == machine.frame_pointer and not is_read):
            step.kind = step.kind if is_read else "frame"
        elif is_address:
            message = f"`{step.text}` puts an address of the frame in a reserved register"
            raise UnsupportedError(message, routine.file, step.line)


def idle_pops(routine: Routine) -> set[Step]:
    """Those whose register no instruction names. A call or a return may read it, or the pop only moves the stack."""
    found: set[Step] = set()

    def step_back(step: Step, named: dict[str, bool]) -> None:
        if step.kind == "move" and step.expanded and step.source.offset is not None and step.destination.place:
            (found.discard if step.destination.place in named else found.add)(step)
        for place, _ in step.writes():
            named.pop(place, None)
        for place, _ in () if step.repeats_operand else step.reads():
            if place not in step.passed:
                named[place] = True

    if any(step.expanded for step in routine.steps()):
        backward(routine, step_back, or_)
    return found


def name_stack_pointer(routine: Routine, passing: Passing) -> None:
    """The new frame has another size, so `add a0, sp, a0` must get the old stack pointer from a register."""
    machine = passing.machine
    for run in routine.runs:
        for step in [step for step in run.steps if step.kind != "frame" and _names(step, machine.stack_pointer)]:
            assert step.depth is not None
            spare = spare_register(routine, step, passing)
            result = Mention(
                Role("def", writes=True, bits=machine.word, register_class=machine.integers.name), "", spare
            )
            result.cell = cell_at(step.depth)
            address = Step(Row("address", ()), [result], step.text, step.line, "constant", address=step.depth)
            address.depth = address.depth_after = step.depth
            run.steps.insert(run.steps.index(step), address)
            for mention in step.mentions:
                if mention.place == machine.stack_pointer:
                    mention.place = spare
                elif mention.memory and mention.memory.base == machine.stack_pointer:
                    mention.memory = evolve(mention.memory, base=spare)


def _names(step: Step, register: str) -> bool:
    return any(place == register for place, _ in step.reads())


def spare_register(routine: Routine, step: Step, passing: Passing) -> str:
    """One that holds nothing just before the step."""
    machine = passing.machine
    busy = passing.live_after[step].union(place for place, _ in step.reads())
    written = {place for each in routine.steps() for place, _ in each.writes()}  # so these are saved already
    integers = machine.integers
    for register in (*integers.caller_saved, *filter(written.__contains__, integers.callee_saved)):
        is_overwritten = register in dict(step.writes()) and not (
            _names(step, register) or step.keeps_rest_of(register)
        )
        if (register not in busy or is_overwritten) and register != machine.return_address:
            return register
    raise UnsupportedError(f"`{step.text}` would need one more register to be taken apart", routine.file, step.line)


def escaping_addresses(routine: Routine) -> Iterator[tuple[Step, int]]:
    """Each step that lets an address in the frame out of sight, with the address."""
    for step in routine.steps():
        if step.kind == "constant" and step.address is not None:
            yield step, step.address
        elif step.kind != "frame":
            for mention in step.mentions:
                if (
                    mention.memory
                    and mention.offset is not None
                    and (mention.memory.index or mention.role.word == "address")
                ):
                    yield step, mention.offset
