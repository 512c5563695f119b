"""Find a machine by name or path, and check its spec. See docs/machines.md."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from attrs import evolve

from alloc.model.compiler_spec import COMPILER_KEYS, with_passing
from alloc.model.instruction_spec import with_assembly
from dataflow import limits
from dataflow.errors import SpecError
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.ir.machine import Machine as Machine  # the package exports it from here
from dataflow.ir.machine import Register, RegisterClass
from dataflow.spec.language.source import Source
from dataflow.text import PathLike, file_name, first_repeat, read_text, unknown

_KEYS = (
    *("description", "extends", "classes", "subclasses", "aliases", "reserved", "assembly", "instructions"),
    *COMPILER_KEYS,
)
_ROLES = ("caller_saved", "callee_saved")
_CLASS_KEYS = (*_ROLES, "types", "arguments", "results")
_OTHER_NAMES = {"x86_64": "x86-64", "x64": "x86-64", "amd64": "x86-64", "riscv64": "rv64"}
_OTHER_NAMES |= {"riscv32": "rv32", "mips32": "mips", "mipsel": "mips"}
_INSTRUCTION_SETS = ("x86-64", "rv64", "rv32", "mips")  # the other built-in machines extend one of these


@cache
def builtin_machines() -> tuple[str, ...]:
    """The names of the built-in machines."""
    names = (item.name for item in files("dataflow.specs").joinpath("machines").iterdir())
    return tuple(sorted(name.removesuffix(".toml") for name in names if name.endswith(".toml")))


def load_machine(machine: PathLike, *, passing: str | None = None, signatures: PathLike | None = None) -> Machine:
    """A built-in machine by its name, or a user's by its path.

    For assembly, `passing` may be "explicit", and `signatures` a file of C prototypes; see docs/assembly.md.

    >>> load_machine("rv64").register("fp")
    's0'
    """
    return with_passing(_loaded(machine), passing, signatures)


def _loaded(machine: PathLike) -> Machine:
    if isinstance(machine, str):
        if (name := _OTHER_NAMES.get(machine.lower(), machine.lower())) in builtin_machines():
            return _builtin(name)
        if machine != "-" and not os.path.exists(machine) and "." not in machine and os.sep not in machine:
            nearby = [f"{machine}.toml"] if os.path.exists(f"{machine}.toml") else []
            raise SpecError(unknown("machine", machine, [*nearby, *builtin_machines()]))
    text = read_text(machine, limits.SPEC_BYTES)
    return _checked(Source.parse(Path(machine).stem, file_name(machine), text))


def as_machine(given: Machine | PathLike | None) -> Machine | None:
    """What the `machine` of a public function may be."""
    return given if isinstance(given, Machine | None) else load_machine(given)


def parse_machine(text: str, name: str = "machine") -> Machine:
    """A machine from the text of its spec."""
    limits.enforce(len(text.encode()), limits.SPEC_BYTES, "bytes", name)
    return _checked(Source.parse(name, name, text))


@cache
def _builtin(name: str) -> Machine:
    return _checked(_builtin_source(name), is_builtin=True)


def _instruction_set(name: str) -> AssemblyMachine:
    machine = _builtin(name)
    assert isinstance(machine, AssemblyMachine)
    return machine


@cache
def _builtin_source(name: str) -> Source:
    text = files("dataflow.specs").joinpath("machines").joinpath(f"{name}.toml").read_text(encoding="utf-8")
    return Source.parse(name, f"{name}.toml", text)


def _checked(source: Source, is_builtin: bool = False) -> Machine:
    if "classes" not in source.data and {"facts", "direction", "values"} & source.data.keys():
        source.fail("classes", "this looks like the spec of an analysis, and not of a machine")
    source.table("", source.data, _KEYS)
    ancestors = list(_ancestors(source))
    inherited: dict[str, Any] = {}
    for ancestor in reversed(ancestors):
        reserved = [*inherited.get("reserved", ()), *ancestor.data.get("reserved", ())]
        inherited = _merged(inherited, ancestor.data) | {"reserved": reserved}
    if isinstance(own := source.data.get("assembly"), dict) and "simulator" in inherited.get("assembly", ()):
        # What a spec states holds for the simulators' programs too.
        simulator = {key: value for key, value in inherited["assembly"]["simulator"].items() if key not in own}
        inherited["assembly"] = inherited["assembly"] | {"simulator": simulator}
    checker = _Checker(source, inherited)
    machine = checker.machine()
    names = [each.name for each in ([source, *ancestors] if is_builtin else ancestors)]
    family = next((name for name in names if name in _INSTRUCTION_SETS), "") or _family_of_copy(checker.data, machine)
    restates = family and not is_builtin and "instructions" in source.data
    relative = _instruction_set(family) if restates else None
    return with_assembly(checker.source, machine, family, relative)


def _ancestors(source: Source) -> Iterator[Source]:
    """The machine that it extends comes first."""
    while "extends" in source.data:
        source = _builtin_source(source.choice("extends", builtin_machines()))
        yield source


def _family_of_copy(data: Mapping[str, Any], machine: Machine) -> str:
    """The built-in instruction set that has this word size, these signs and all these registers, if one does."""
    if not isinstance(assembly := data.get("assembly"), dict):
        return ""
    for name in _INSTRUCTION_SETS:
        known = _instruction_set(name)
        signs = assembly.get("word", 64), assembly.get("register_prefix", ""), assembly.get("stack_pointer")
        has_registers = all(known.register_prefix + register in known.by_spelling for register in machine.registers)
        if has_registers and signs == (known.word, known.register_prefix, known.stack_pointer):
            return name
    return ""


def _merged(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """Tables are merged key by key; any other value is replaced."""
    merged = dict(old)
    for key, value in new.items():
        are_tables = isinstance(value, dict) and isinstance(old.get(key), dict)
        merged[key] = _merged(old[key], value) if are_tables else value
    return merged


class _Checker:
    def __init__(self, source: Source, inherited: Mapping[str, Any]) -> None:
        self.own, self.inherited = source.data, inherited
        self.source = evolve(source, data=_merged(inherited, source.data))
        self.data = self.source.data
        self.aliases = dict(self.checked_aliases())
        self.reserved = frozenset([*inherited.get("reserved", ()), *self.registers("reserved", self.data)])
        self.listed: dict[str, str] = {}  # from a register to the key that lists it

    def machine(self) -> Machine:
        source = self.source
        tables = source.table("classes", self.data.get("classes", {}))
        if not tables:
            source.fail("classes", 'a machine needs a class, such as [classes.int] with caller_saved = ["r0", "r1"]')
        classes = tuple(self.register_class(name, table) for name, table in tables.items())
        limits.enforce(len(self.listed), limits.REGISTERS, "registers", source.file)
        # A register that the built-in machine has and no class now lists is still a register, and no variable's name.
        self.reserved |= set(self.inherited_registers()) - self.listed.keys()
        self.check_types(classes)
        for name in self.own.get("aliases", ()):
            if name not in self.listed and name not in self.reserved:
                source.fail(f"aliases.{name}", unknown("register", name, [*self.listed, *sorted(self.reserved)]))
        if self.inherited:
            self.check_reserved_are_known()
        description = source.string("description", self.data.get("description", ""))
        machine = Machine(source.name, classes, {}, self.aliases, self.reserved, description)
        return evolve(machine, subclasses=dict(self.subclasses(machine)))

    def words(self, key: str, table: Mapping[str, Any], name: str = "") -> list[str]:
        value = table.get(name or key.rpartition(".")[2], [])
        if not isinstance(value, list) or not all(isinstance(word, str) for word in value):
            self.source.fail(key, 'must be a list of names in quotes, as in ["a", "b"]')
        return value

    def names(self, key: str, table: Mapping[str, Any], name: str = "", may_be_numbers: bool = False) -> list[str]:
        """They become variables of the allocated program, so every format must be able to spell them."""
        names = self.words(key, table, name)
        for word in names:
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", word) and not (may_be_numbers and word.isdecimal()):
                mend = "; leave out the sign" if word[:1] in ("%", "$") else "; list each register by itself"
                self.source.fail(key, f"{word!r} cannot name a register: use letters, digits and _{mend}")
        return names

    def registers(self, key: str, table: Mapping[str, Any], name: str = "") -> list[str]:
        registers = [self.aliases.get(word, word) for word in self.names(key, table, name)]
        if twice := first_repeat(registers):
            self.source.fail(key, f"{twice} is listed twice")
        return registers

    def checked_aliases(self) -> Iterator[tuple[str, str]]:
        table = self.source.table("aliases", self.data.get("aliases", {}))
        owners = {register: register for register in table}
        for register in table:
            for alias in self.names(f"aliases.{register}", table, register, may_be_numbers=True):
                if alias in owners:
                    self.source.fail(f"aliases.{register}", f"{alias} is already a name of {owners[alias]}")
                owners[alias] = register
                yield alias, register

    def register_class(self, name: str, table: Any) -> RegisterClass:
        key = f"classes.{name}"
        self.source.table(key, table, _CLASS_KEYS)
        own = self.own.get("classes", {}).get(name, {})
        members: dict[str, list[str]] = {}
        for role in _ROLES:
            here, members[role] = f"{key}.{role}", []
            # Listing an inherited register in one role takes it out of the other.
            moved = () if role in own else [r for other in _ROLES for r in self.registers(f"{key}.{other}", own)]
            for register in (each for each in self.registers(here, table) if each not in moved):
                if register in self.listed:
                    self.source.fail(here, f"{register} is also in {self.listed[register]}")
                if register not in self.reserved:
                    members[role].append(register)
                    self.listed[register] = here
                elif role in own:  # reserving an inherited register takes it out of its class
                    self.source.fail(here, f"{register} is reserved, so it cannot be in a class")
        registers = [*members["caller_saved"], *members["callee_saved"]]
        if not registers:
            self.source.fail(key, "it has no registers; list them in caller_saved or callee_saved")
        for role in "arguments", "results":
            members[role] = self.registers(f"{key}.{role}", table)
            for register in members[role]:
                if register in self.reserved:
                    self.source.fail("reserved", f"{register} cannot be reserved, as it is in {key}.{role}")
                if register not in registers:
                    self.source.fail(f"{key}.{role}", unknown(f"register of the class {name}:", register, registers))
                if register in members["callee_saved"]:
                    self.source.fail(f"{key}.{role}", f"{register} is callee-saved, and {role} must be caller-saved")
        return RegisterClass(
            name,
            members["caller_saved"],
            members["callee_saved"],
            tuple(self.words(f"{key}.types", table)),
            members["arguments"],
            members["results"],
        )

    def check_types(self, classes: tuple[RegisterClass, ...]) -> None:
        holders: dict[str | None, str] = {}
        for each in classes:
            for type in each.types or (None,):
                if holders.setdefault(type, each.name) == each.name:
                    continue
                if type is None:
                    message = f'{holders[type]} already takes all other values; give one a list like types = ["float"]'
                    self.source.fail(f"classes.{each.name}", message)
                self.source.fail(f"classes.{each.name}.types", f"the class {holders[type]} already holds {type}")

    def inherited_registers(self) -> list[str]:
        tables = self.inherited.get("classes", {}).values()
        return [register for table in tables for role in _ROLES for register in table.get(role, ())]

    def check_reserved_are_known(self) -> None:
        known = [*self.inherited.get("reserved", ()), *self.inherited_registers()]
        for register in sorted(self.reserved.difference(known)):
            self.source.fail("reserved", unknown("register", register, known))

    def subclasses(self, machine: Machine) -> Iterator[tuple[str, tuple[Register, ...]]]:
        table = self.source.table("subclasses", self.data.get("subclasses", {}))
        for name in table:
            key = f"subclasses.{name}"
            if machine.registers_in(name):
                self.source.fail(key, "a class has that name")
            registers = self.registers(key, table, name)
            strangers = [register for register in registers if register not in machine.class_of]
            if name in self.own.get("subclasses", ()):
                if strangers or not registers:
                    cause = unknown("register", strangers[0], machine.registers) if strangers else "it is empty"
                    self.source.fail(key, cause)
                if len({machine.class_of[register] for register in registers}) > 1:
                    self.source.fail(key, "its registers must all be of one class")
            if members := tuple(register for register in machine.registers if register in registers):
                yield name, members
