"""What a file shows of its machine: that it is for another than the one given, or has more registers to use."""

import re

from attrs import evolve

from dataflow.errors import InputError
from dataflow.formats.assembly.listing import Listing
from dataflow.formats.assembly.machine import AssemblyMachine, freeing
from dataflow.formats.assembly.rows import Row
from dataflow.formats.assembly.statements import split_instruction

# What only the code of each machine has. A file is taken for another's only if it has none of the given machine's.
_SIGNS = {
    "x86-64": r".*(?:%r(?:[a-d]x|[sd]i|[sb]p)\b)|(?:mov|push|sub)\s+r(?:ax|[sb]p)\b",
    "32-bit x86": r"(?:pushl|popl)\s|.*(?:\(%e[sb]p\)|\[e[sb]p\b)|push\s+%?e[a-z]{2}$",
    "rv64": r'(?:[ls]d|lwu|addi?w|subw|mulw|s[lr][la]i?w|sext\.w)\s+[^$\s]|\.attribute\s.*"rv64',
    "rv32": r'sw\s+(?:ra|fp|s[0-9]+)\s*,\s*[-0-9]*\(sp\)|\.attribute\s.*"rv32',
    "64-bit MIPS": r"daddi?u\s+\$sp",
    "mips": r"(?:jr|sw|lw)\s+\$(?:ra|31)\b|(?:addi?u?|subu?)\s+\$sp\b",
    "AArch64": r"stp\s+(?:x29|fp),\s*(?:x30|lr)|\.arch\s+armv8",
    "32-bit ARM": r"push\s+\{.*\blr\}",
}
# The extension E has fewer registers, and F without D has narrower ones, which matters once they are used.
_LESSER_RISC_V = re.compile(
    r'(?m)^\.attribute\s.*"rv\d\d(?:e|i[^dz"]*f[^dz"]*(?:z.*)?"(?=(?s:.*)^f(?:[ls]w|[a-z.]+\.[sw])\s))'
)
_BUILT_IN = ("x86-64", "rv64", "rv32", "mips")
_PATTERNS = {name: re.compile(f"(?m)^(?:{sign})") for name, sign in _SIGNS.items()}


def as_the_file_has_it(machine: AssemblyMachine, listing: Listing) -> AssemblyMachine:
    if machine.sign_extends and not _names_floats(machine, listing):
        machine = evolve(machine, names_floats=False)
    machine = _with_exits_settled(machine, listing)
    if machine.simulator and _is_for_simulator(listing):
        _refuse_leading_zeros(listing)
        return evolve(machine, **machine.simulator)
    return _with_freed_registers(_with_first_operands_written(machine), listing)


def _with_first_operands_written(machine: AssemblyMachine) -> AssemblyMachine:
    """`div a, b` keeps its spelling, and so its result stays in a's register. That is right even if it writes none."""

    def changed(row: Row) -> Row:
        first, *others = row.roles
        return evolve(row, roles=(evolve(first, word="use+def", writes=True), *others)) if len(others) == 1 else row

    rows = {name: tuple(map(changed, machine.rows.get(name, ()))) for name in machine.repeats_first_operand}
    return evolve(machine, rows={**machine.rows, **rows}) if rows else machine


def _names_floats(machine: AssemblyMachine, listing: Listing) -> bool:
    firsts = {
        register for its_class in machine.floats for register in (*its_class.arguments[:1], *its_class.results[:1])
    }
    text = " ".join(each.text for each in listing.statements if each.kind == "instruction")
    return any(machine.by_spelling.get(word) in firsts for word in set(re.findall(r"[$%]?\w+", text)))


def _is_for_simulator(listing: Listing) -> bool:
    """A program for SPIM or MARS makes its own system calls, and tells a linker nothing."""
    words = {each.text.split()[0] for each in listing.statements if each.kind not in ("label", "comment")}
    return not words.isdisjoint(("syscall", ".asciiz")) and words.isdisjoint((".type", ".size", ".section"))


def _with_exits_settled(machine: AssemblyMachine, listing: Listing) -> AssemblyMachine:
    """A number that only a simulator takes for an exit is one, unless the file describes its functions to a linker."""
    table = machine.compiler.system_calls
    exits = {
        n: call._replace(is_ambiguous=False) for n, call in table.items() if call.is_ambiguous and not call.returns
    }
    if not exits or any(each.text.startswith((".type", ".size")) for each in listing.statements):
        return machine
    return evolve(machine, compiler=evolve(machine.compiler, system_calls={**table, **exits}))


def _refuse_leading_zeros(listing: Listing) -> None:
    for statement in listing.statements:
        if statement.kind == "instruction" and (
            found := re.search(r"(?<![\w.$'])0+[1-9][0-9]+(?![\w.])", statement.text)
        ):
            message = f"SPIM reads {found[0]} as decimal, and MARS as octal; write it with no leading zero"
            raise InputError(message, listing.file, statement.line)


def _with_freed_registers(machine: AssemblyMachine, listing: Listing) -> AssemblyMachine:
    """Under `.set noat`, clang takes MIPS's `$at` for an ordinary register, and `$gp` too if it has no other use."""
    code = [each for each in listing.statements if each.kind == "instruction"] if machine.noat_frees else []
    if not code or any("noat" not in each.modes for each in code):
        return machine
    named = {machine.by_spelling.get(name) for each in code for name in split_instruction(each.text)[1][:1]}
    is_relative = any(re.search("%(gp_rel|got|call16)", each.text) for each in code)
    used = (r for r in machine.noat_frees if r == machine.assembler_temporary or (r in named and not is_relative))
    return freeing(machine, tuple(used))


def refuse_other_machines(listing: Listing, machine: AssemblyMachine) -> None:
    if machine.family not in _PATTERNS:
        return
    statements = [
        each for each in listing.statements if each.kind == "instruction" or each.text.startswith((".at", ".arch"))
    ]
    text = "\n".join(each.text for each in statements)
    if found := _LESSER_RISC_V.search(text):
        message = "this code is for a RISC-V with 16 registers, or with no doubles; no built-in machine describes that"
        raise InputError(message, listing.file, statements[text.count("\n", 0, found.start())].line)
    # RV64 may store 32 bits and MIPS64 may return, so the signs of the wider machine decide.
    wider = {"rv32": "rv64", "mips": "64-bit MIPS"}.get(machine.family, "")
    for name in (wider,) if _PATTERNS[machine.family].search(text) else _PATTERNS:
        if name and (found := _PATTERNS[name].search(text)):
            statement = statements[text.count("\n", 0, found.start())]
            advice = f"try --machine {name}" if name in _BUILT_IN else "no built-in machine reads that"
            message = f"`{statement.text}` shows that this code is for {name}, and not for {machine.name}; {advice}"
            raise InputError(message, listing.file, statement.line)
