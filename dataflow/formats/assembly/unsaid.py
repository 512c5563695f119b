"""Say so where an allocation is right only if a call does not read a parameter that nothing was written for.

movq %rdi, a                 incq %rdi
incq a
callq f       # reads what?  callq f      right if f takes no argument, and wrong if %rdi was meant for it
"""

from collections.abc import Mapping

from dataflow.formats.assembly.instruction_set import InstructionSet
from dataflow.formats.assembly.steps import Step
from dataflow.ir import Function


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
