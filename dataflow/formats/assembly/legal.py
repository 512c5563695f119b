"""Put in a register what the machine cannot take as it is, as a compiler's last pass would.

cmpq $4, $2      becomes      movq $2, %line8
                              cmpq $4, %line8
"""

from collections.abc import Iterator

from attrs import evolve

from dataflow.errors import UnsupportedError
from dataflow.formats.assembly.matching import Matcher, is_too_large
from dataflow.formats.assembly.rows import Role
from dataflow.formats.assembly.statements import Statement
from dataflow.formats.assembly.steps import Mention, Routine, Step
from dataflow.text import fresh


def legalized(step: Step, routine: Routine, matcher: Matcher) -> Iterator[Step]:
    machine = matcher.machine

    def moved(role: Role, mention: Mention) -> Step:
        """The operand's value, in a new virtual register."""
        its_class = machine.class_named(role.register_class)
        name = fresh(f"%line{step.line}", routine.classes)
        routine.classes[name] = its_class.name
        lines = (
            its_class.moves.load
            if mention.memory
            else its_class.moves.copy
            if mention.place
            else machine.write["number"]
        )
        text = lines[0].format(to=name, source=mention.text, number=mention.number)
        move = matcher.forms(text, Statement("instruction", text, step.line))[0]
        if mention.memory and step.kind == "move":  # its own row has the right width
            move = evolve(
                step, mentions=[evolve(m) if m is mention else Mention(m.role, name, name) for m in step.mentions]
            )
        return move

    if step.kind == "swap":
        first, second = step.mentions
        if first.memory or second.memory:
            raise UnsupportedError(f"`{step.text}` exchanges with memory, which is not read", routine.file, step.line)
        yield (keep := moved(first.role, first))
        for to, source in (first, second), (second, keep.destination):
            copy = moved(first.role, source)
            copy.destination.place, copy.destination.text = to.place, to.text
            yield copy
        return
    in_memory = [mention for mention in step.mentions if mention.memory]
    for mention in step.mentions:
        is_number = (
            mention.number is not None and not mention.role.immediate and mention.text not in machine.by_spelling
        )
        needs_register = is_too_large(mention, step, machine) and mention.role.register
        if needs_register or (is_number and step.kind != "move") or (len(in_memory) > 1 and mention is in_memory[0]):
            yield (move := moved(mention.role, mention))
            mention.place = mention.text = move.destination.place
            mention.memory = mention.number = None
    yield step
