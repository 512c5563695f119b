"""Assembly, MIR, ILOC and the plain JSON form: the formats whose allocated code needs the original to be read."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from alloc.formats.rewritten import Flaw, Guess, Rewritten
from alloc.machine.machine import Machine
from dataflow import formats
from dataflow.errors import MeetpointError, UnsupportedError
from dataflow.ir import Program
from dataflow.text import PathLike, file_name, read_text

if TYPE_CHECKING:
    from dataflow.formats.assembly.reader import Origin

LANGUAGES = ("assembly", "mir", "iloc", "plain")


def reader_options(machine: Machine | None) -> dict[str, object]:
    """What the readers of programs need to know of the machine."""
    if machine is None:
        return {}
    return {"machine": machine.instruction_set, "registers": machine}


def read_after(path: PathLike, before: Program | None, machine: Machine | None) -> dict[str, Rewritten] | None:
    """The allocated form of each function that the file has; None if `before` is in another format."""
    if before is None or before.language not in LANGUAGES:
        return None
    text, file = read_text(path), file_name(path)
    if before.language == "assembly":
        return _assembly(text, file, before)
    if before.language == "mir":
        return read_mir(text, file, before)
    after = formats.parse(text, before.language, file, allow_empty=False, **reader_options(machine))
    if before.language == "iloc":
        from dataflow.formats.iloc.spills import with_slots

        function, slots, faults = with_slots(after.functions[0], before.functions[0])
        return {function.name: Rewritten(function, slots, _flaws(faults))}
    assert isinstance(after.origin, dict)
    return {function.name: Rewritten(function, after.origin.get(function.name)) for function in after}


def _assembly(text: str, file: str, before: Program) -> dict[str, Rewritten]:
    from dataflow.formats.assembly.allocated import read_allocated
    from dataflow.formats.assembly.reader import Origin

    origin = before.origin
    assert isinstance(origin, Origin)
    return {
        name: Rewritten(
            each.function,
            each.slots,
            _flaws(each.faults),
            tuple(each.notes),
            each.saved,
            tuple(_guesses(name, origin)),
            mirrored=origin.machine.mirrors,
            negated=origin.machine.opposites,
        )
        for name, each in read_allocated(text, file, before).items()
    }


def _guesses(name: str, origin: "Origin") -> Iterator[Guess]:
    from dataflow.formats.assembly.callees import sounds_final

    machine = origin.machine
    for step in origin.functions[name].routine.steps():
        where = f"`{step.text}` (line {step.line} of the original)"
        for register in step.guessed:
            others = ", ".join(machine.spelled(other) for other in step.passed if other not in step.guessed)
            comment = f"{machine.comment} reads: {others}".rstrip()
            advice = (
                f"it is right if {where} does not read {machine.spelled(register)}; to say so, put `{comment}` there"
            )
            yield Guess(advice, step.line, register)
        if step.kind == "call" and sounds_final(step.target) and step.target not in origin.never_returning:
            advice = f"it is right if {where} never returns; to say so, put `{machine.comment} never returns` there"
            yield Guess(advice, callee=step.target)


def read_mir(text: str, file: str, before: Program) -> dict[str, Rewritten]:
    from dataflow.formats.mir.allocated import read_allocated

    found = read_allocated(text, file, before)
    return {name: Rewritten(each.function, each.slots, _flaws(each.faults)) for name, each in found.items()}


def refusals(program: Program | None) -> Mapping[str, UnsupportedError]:
    """By name: the functions that the reader left out, with a warning, so as not to lose the others."""
    if program is None or program.language != "mir":
        return {}
    from dataflow.formats.mir.reader import Origin

    return program.origin.refused if isinstance(program.origin, Origin) else {}


def _flaws(faults: Iterable[MeetpointError]) -> tuple[Flaw, ...]:
    return tuple(dict.fromkeys(Flaw(f.message, f.line, not isinstance(f, UnsupportedError)) for f in faults))
