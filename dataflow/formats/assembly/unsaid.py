"""Tell the user where a verdict rests on what the original does not say, and how to say it.

A register that is guessed to be read may make an allocation look wrong. One that is taken not to be read may
make it look right:

movq %rdi, a                 incq %rdi
incq a
callq f       # reads what?  callq f      right if f takes no argument, and wrong if %rdi was meant for it
"""

from collections.abc import Iterator, Mapping

from dataflow.formats.assembly.callees import sounds_final
from dataflow.formats.assembly.instruction_set import InstructionSet
from dataflow.formats.assembly.reader import Origin
from dataflow.formats.assembly.steps import RUNS_OFF, Routine, Step
from dataflow.formats.assembly.widths import is_copy
from dataflow.ir import Function


def guesses_in(routine: Routine, origin: Origin) -> Iterator[tuple[str, int, str, str, bool]]:
    """The fields of a `Guess` of the checker's: advice, a line, a register, a callee, and `may_move`."""
    machine = origin.machine
    for step in routine.steps():
        certain = ", ".join(machine.spelled(register) for register in step.passed if register not in step.guessed)
        comment = f"{machine.comment} reads: {certain}".rstrip()
        what, mend = f"`{step.text}` (line {step.line} of the original)", f"put `{comment}` there"
        if step.text == RUNS_OFF:
            what, mend = "the return", f"end the function with `{machine.write['return'][0]}  {comment}`"
        for register in step.guessed:
            advice = f"it is right if {what} does not read {machine.spelled(register)}; to say so, {mend}"
            yield advice, step.line, register, "", False
        if step.kind == "call" and sounds_final(step.target) and step.target not in origin.never_returning:
            mend = f"put `{machine.comment} never returns` there"
            yield f"it is right if {what} never returns; to say so, {mend}", 0, "", step.target, False
        if step.kind in ("", "branch", "move") and not is_copy(step):
            named = {mention.place for mention in step.mentions if not mention.role.fixed}
            implied = {register for register, _ in (*step.row.reads, *step.row.writes)}
            for register in sorted(named.intersection(machine.bank_of) - implied):
                yield (
                    "the real registers of the original must stay where they are written",
                    step.line,
                    register,
                    "",
                    True,
                )


def unsaid_notes(allocated: Function, calls: Mapping[int, Step], machine: InstructionSet) -> list[str]:
    """`calls` are the original's, by their lines in the allocated function. One note will do."""
    for register in dict.fromkeys(register for call in calls.values() for register in call.unsaid):
        for line in _calls_after_a_write(allocated, register):
            if (call := calls.get(line)) and register in call.unsaid:
                reads = ", ".join(map(machine.spelled, [*call.passed, register]))
                name = machine.spelled(register)
                return [
                    f"`{call.text}` (line {call.line} of the original) is taken not to read {name}, "
                    f"which this allocation changes. If it does, put `{machine.comment} reads: {reads}` on that line."
                ]
    return []


def _calls_after_a_write(function: Function, register: str) -> list[int]:
    """The lines of the calls that are the first on some path, if that path writes the register."""
    blocks, lines = {block.name: block for block in function.blocks}, []
    work = [(function.blocks[0].name, False)]
    seen = set(work)
    for name, is_written in work:
        for instruction in blocks[name].instructions:
            if instruction.opcode.calls:
                lines += [instruction.line] if is_written else []
                break
            is_written |= register in instruction.results and instruction.copied != register
        else:
            following = [(successor, is_written) for successor in function.successors[name]]
            work += [each for each in following if each not in seen]
            seen.update(following)
    return lines
