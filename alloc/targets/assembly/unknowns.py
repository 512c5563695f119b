"""What the text of an original leaves open, for the checker to tell a doubt from a fault, and what would settle it."""

from alloc.targets.rewritten import Unknowns
from dataflow.formats.assembly.callees import may_end_the_run, sounds_final
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.prototypes import Prototypes
from dataflow.formats.assembly.reader import Origin
from dataflow.formats.assembly.steps import Routine, Step
from dataflow.formats.assembly.widths import EXTENDED, most_bits_read

_ENTRY = 0


def advice_on_passing(machine: AssemblyMachine) -> str:
    opening = "The text does not say what calls and returns read."
    if machine.compiler.is_explicit:
        comment = f"{machine.comment} reads: {machine.spelled(machine.arguments[0])}" if machine.arguments else "reads:"
        return f"{opening} Give C prototypes with --signatures FILE, or put a comment such as `{comment}` beside one."
    return (
        f"{opening} If your compiler copies every argument and result into its register, as nearly all do, "
        "add --passing explicit. Otherwise give C prototypes with --signatures FILE."
    )


def unknowns_of(original: Routine, origin: Origin, works_on_ints: bool) -> Unknowns:
    """On RISC-V a move does not show its width. If the file `works_on_ints`, what comes from outside may be one."""
    machine, prototypes = origin.machine, Prototypes(origin.machine)
    calls = [step for step in original.steps() if step.kind == "call"]
    finals = {call.target for call in calls if sounds_final(call.target)} - origin.never_returning
    finals.update(step.row.name for step in original.steps() if may_end_the_run(step, machine))
    narrow = {step.line for step in original.steps() if step.kind != "call" and _may_be_narrow(step, machine)}
    if machine.sign_extends and works_on_ints:
        narrow.update(call.line for call in calls if not prototypes.of(call.target))
        narrow.update([] if prototypes.of(original.name, in_file=True) else [_ENTRY])
    kept = {
        (step.line, register)
        for step in original.steps()
        if step.call_number is not None and (call := machine.compiler.system_calls.get(step.call_number))
        for register in (call.writes if call.is_ambiguous else ())
    }
    divisions = (s for s in original.steps() if s.row.name in machine.repeats_first_operand and len(s.mentions) == 2)
    kept.update((step.line, step.mentions[0].place) for step in divisions)
    return Unknowns(advice_on_passing(machine), frozenset(finals), frozenset(narrow), frozenset(kept))


def _may_be_narrow(step: Step, machine: AssemblyMachine) -> bool:
    """Whether its result may fit in 32 bits whatever it is given, as that of `movzbq` or of a mask does."""
    read = [mention.role.bits for mention in step.mentions if mention.role.reads and mention.number is None]
    is_masked = "masks" in step.row.properties and any(0 <= (m.number or -1) < 1 << EXTENDED for m in step.mentions)
    shifts = step.row.name.startswith(("shr", "srl", "sar", "sra"))
    is_shifted = shifts and any((mention.number or 0) >= EXTENDED for mention in step.mentions)
    return is_masked or is_shifted or (bool(read) and min(max(read), most_bits_read(step)) <= EXTENDED < machine.word)
