"""The cases of an audit of finished assembly, and the file with the best allocations in it."""

import warnings
from collections.abc import Iterable, Iterator

from attrs import evolve

from alloc.judge.audit import Case, Finding
from alloc.targets.assembly.borrowing import with_borrowed_registers
from alloc.targets.assembly.layout import Layout, NoRoom
from alloc.targets.assembly.recovery.program import Recovered, recover
from alloc.targets.machine_code import write_code
from dataflow.errors import InputError, InputWarning
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.reader import Origin
from dataflow.ir import Function
from dataflow.ir.machine import Machine

GIVEN = "given"  # the one allocator of such an audit
_LISTED = 8


def cases_of(file: str, text: str, name: str, machine: Machine) -> tuple[Recovered, list[Case]]:
    """`name` is what messages call the text, which may have been compiled from the file."""
    if not isinstance(machine, AssemblyMachine):
        raise InputError(f"{machine.name} does not describe its instructions, so it cannot read assembly", file)
    recovered = recover(text, name, machine)

    def cases() -> Iterator[Case]:
        for function in recovered.program:
            given = recovered.given[function.name]
            lines = given.source_map
            yield Case(file, function, {GIVEN: given.allocation}, {GIVEN: lines}, lines, machine, given.left_out)

    return recovered, list(cases())


def improved_text(recovered: Recovered, findings: Iterable[Finding]) -> str:
    """A function stays as it was unless ours costs less, or costs the same and adds fewer instructions."""
    better, unsafe = list[Function](), list[Function]()
    for record, best in findings:
        given, ours = record["methods"][GIVEN], record["split_optimum"]
        if best and given["cost"] is not None and (ours["cost"], ours["added"]) < (given["cost"], given["added"]):
            is_safe = given["valid"] and best.name not in recovered.unsafe_to_change
            (better if is_safe else unsafe).append(best)
    if unsafe:
        names = ", ".join(function.name for function in unsafe[:_LISTED]) + (", ..." if unsafe[_LISTED:] else "")
        why = "they or their callees break the calling convention, or their frames cannot safely be made anew"
        warnings.warn(f"{recovered.program.file}: these stay as they were, since {why}: {names}", InputWarning, 2)
    return text_with(recovered, better)


def text_with(recovered: Recovered, allocated: Iterable[Function]) -> str:
    """The file with these functions in it, but for any that its frame has no room for."""
    origin, fitting = recovered.program.origin, []
    assert isinstance(origin, Origin)
    for function in allocated:
        try:
            Layout(with_borrowed_registers(function, origin.machine), origin.machine)
        except NoRoom as error:
            warnings.warn(f"{error}, so it stays as it was", InputWarning, stacklevel=2)
        else:
            fitting.append(function)
    return write_code(evolve(recovered.program, functions=tuple(fitting)))
