"""Check the part of a machine's spec that describes the compiler and the system: see docs/assembly.md."""

import re
from collections.abc import Iterator
from typing import Any

from attrs import evolve

from dataflow import limits
from dataflow.errors import InputError
from dataflow.formats.assembly.compiler import PASSING, Compiler, SystemCall
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.prototypes import parse_declarations
from dataflow.ir.machine import Machine
from dataflow.spec.language.source import Source
from dataflow.text import PathLike, file_name, read_text, unknown

COMPILER_KEYS = ("passing", "compiler", "system_calls")
_LISTS = ("prelude", "collectors")
_NEVER_RETURNS = ["never", "returns"]


def compiler_of(source: Source, machine: Machine) -> Compiler:
    table = source.table("compiler", source.data.get("compiler", {}), (*_LISTS, "root_stack", "replace"))
    prelude, collectors = (_strings(source, f"compiler.{key}", table.get(key, [])) for key in _LISTS)
    replacements = source.table("compiler.replace", table.get("replace", {}))
    for pattern, replacement in replacements.items():
        try:
            re.sub(pattern, source.string("compiler.replace", replacement), "")
        except (re.error, IndexError) as error:
            source.fail("compiler.replace", f"{pattern!r} and its replacement are no regular expressions: {error}")
    root_stack = source.string("compiler.root_stack", table.get("root_stack", ""))
    if root_stack and root_stack not in machine.reserved:
        source.fail("compiler.root_stack", f"{root_stack} must be among the reserved registers")
    return Compiler(
        source.choice("passing", PASSING, default=PASSING[0]),
        system_calls=dict(_system_calls(source, machine)),
        replacements=replacements,
        root_stack=root_stack,
        prelude=prelude,
        collectors=collectors,
    )


def _strings(source: Source, key: str, value: Any) -> tuple[str, ...]:
    return tuple(source.string(key, each) for each in (value if isinstance(value, list) else [value]))


def _system_calls(source: Source, machine: Machine) -> Iterator[tuple[int, SystemCall]]:
    for numbers, value in source.table("system_calls", source.data.get("system_calls", {})).items():
        key = f"system_calls.{numbers.replace(' ', '')}"
        text, is_ambiguous = re.subn(r"\bmay\s+(write|never\s+return)\b", r"\1s", source.string(key, value))
        clauses = [clause.replace(",", " ").split() for clause in text.split(";")]
        lists: dict[str, list[str]] = {"reads": [], "writes": [], "clobbers": []}
        for words in filter(lambda words: words and words != _NEVER_RETURNS, clauses):
            verb, *names = words if words[0] in lists else ("reads", *words)
            for name in (machine.aliases.get(name, name) for name in names):
                if name in machine.class_of:
                    lists[verb].append(name)
                elif name not in machine.reserved:
                    source.fail(key, unknown("register", name, machine.registers))
        reads, writes, clobbers = map(tuple, lists.values())
        for number in numbers.split():
            if not number.isdecimal():
                source.fail(key, "the key must be the number of a system call, or several parted by spaces")
            yield int(number), SystemCall(reads, writes, clobbers, _NEVER_RETURNS not in clauses, bool(is_ambiguous))


def with_passing(machine: Machine, passing: str | None = None, signatures: PathLike | None = None) -> Machine:
    """The machine, with what the user states of arguments and results: how they are passed, and their prototypes."""
    if passing is not None and passing not in PASSING:
        raise InputError(unknown("kind of passing", passing, PASSING))
    if not isinstance(machine, AssemblyMachine) or (passing is None and signatures is None):
        return machine
    compiler = machine.compiler
    if signatures is not None:
        compiler = evolve(compiler, signatures=read_text(signatures, limits.SPEC_BYTES, errors="replace"))
        parse_declarations(compiler.signatures, file_name(signatures))  # a mistake is reported with its file
    compiler = evolve(compiler, passing=passing or compiler.passing)
    return evolve(machine, compiler=compiler)
