"""Check the part of a machine's spec that describes its assembly: [assembly] and [instructions]."""

from collections.abc import Iterator, Mapping
from string import Formatter
from typing import Any

from attrs import asdict, evolve

from alloc.model.compiler_spec import compiler_of
from dataflow.formats.assembly.machine import AssemblyMachine, integer_class, register_names
from dataflow.formats.assembly.rows import FLAGS, NARROW_NAMES, WIDTHS, Row, RowError, Vocabulary, parse_row
from dataflow.ir.machine import Lines, Machine, Moves, RegisterClass
from dataflow.spec.language.source import Source
from dataflow.text import unknown

_WORDS = ("comment", "register_prefix", "immediate_prefix", "tail_class")
_SWITCHES = ("narrow_names", "sign_extends", "optional_commas", "delay_slots")
_NUMBERS = {
    "word": 32,
    "alignment": 4,
    "red_zone": 0,
    "home_area": 0,
    "largest_offset": 255,
}  # with the least that will do
_RESERVED = ("stack_pointer", "zero", "program_counter")
_SPECIAL = (*_RESERVED, "frame_pointer", "return_address", "callee_address", "assembler_temporary")
_LISTS = ("extra_arguments", "refused", "landing_pads", "noat_frees", "repeats_first_operand")
_OF_SIMULATORS = ("alignment", "red_zone", "home_area", "repeats_first_operand")
_TABLES = (
    *("suffixes", "opposites", "mirrors", "write", "moves", "macros"),
    *("synonyms", "immediate_forms", "intel", "high_bytes", "simulator"),
)
# What the writer needs spelled, and the holes of each.
_WRITE = {
    "number": ("to", "number"),
    "address": ("to", "number"),
    "add": ("to", "left", "right"),
    "grow": ("number",),
    "shrink": ("number",),
    "jump": ("label",),
    "tail": ("label",),
    "return": (),
    "stop": (),
    "extend": ("to", "source"),
}
_FLOAT_BITS = 64
_MOVES = dict.fromkeys(("copy", "load", "store", "wide_load", "wide_store"), ("to", "source")) | {"swap": ("a", "b")}
_OPTIONAL = ("extend", "swap", "wide_load", "wide_store")


def with_assembly(source: Source, machine: Machine, family: str, relative: AssemblyMachine | None) -> Machine:
    """`relative` is the built-in instruction set that a user's spec extends, or is a copy of."""
    if "assembly" not in source.data and "instructions" not in source.data:
        return machine
    if "assembly" not in source.data:
        source.fail("instructions", 'these need an [assembly] table, or a line such as extends = "rv64"')
    return _Checker(source, machine, relative).assembly_machine(family)


class _Checker:
    def __init__(self, source: Source, machine: Machine, relative: AssemblyMachine | None) -> None:
        self.source, self.machine, self.relative = source, machine, relative
        keys = (*_WORDS, *_SWITCHES, *_NUMBERS, *_SPECIAL, *_LISTS, *_TABLES)
        self.table = source.table("assembly", source.data["assembly"], keys)
        self.names, self.integers = register_names(machine), integer_class(machine)
        self.word = self.table.get("word", 64)
        if type(self.word) is not int or self.word not in (32, 64):
            source.fail("assembly.word", "must be 32 or 64")
        self.bits = {each.name: self.word if each is self.integers else _FLOAT_BITS for each in self.machine.classes}
        self.bits |= {name: self.bits[machine.class_of[some[0]].name] for name, some in machine.subclasses.items()}
        self.suffixes = self.part("suffixes")
        for suffix, bits in self.suffixes.items():
            if bits not in WIDTHS:
                source.fail(f"assembly.suffixes.{suffix}", f"must be one of {', '.join(map(str, WIDTHS))}")
        self.stems: list[str] = []  # the mnemonics that take a suffix
        self.rows = self.checked_rows()
        self.add_synonyms()

    def assembly_machine(self, family: str) -> AssemblyMachine:
        macros = {
            name: self.lines(f"assembly.macros.{names}", lines, tuple("0123"), all_needed=False)
            for names, lines in self.part("macros").items()
            for name in names.lower().split()
        }
        write = self.spellings("assembly.write", self.part("write"), _WRITE)
        return AssemblyMachine(
            **asdict(evolve(self.machine, classes=tuple(self.classes())), recurse=False),
            rows=self.rows,
            write=write,
            macros=macros,
            opposites=self.pairs("opposites"),
            mirrors=self.pairs("mirrors"),
            register_forms={
                **(self.relative.register_forms if self.relative else {}),
                **{b: a for a, b in self.words("immediate_forms").items()},
            },
            intel_rows=self.intel_rows(),
            high_bytes={a: self.register(f"assembly.high_bytes.{a}", b) for a, b in self.words("high_bytes").items()},
            compiler=compiler_of(self.source, self.machine),
            family=family,
            simulator=dict(self.settings("assembly.simulator", self.simulator())),
            **dict(self.settings("assembly", self.table)),
        )

    def part(self, name: str) -> dict[str, Any]:
        return self.source.table(f"assembly.{name}", self.table.get(name, {}))

    def words(self, name: str) -> dict[str, str]:
        return {a: self.source.string(f"assembly.{name}.{a}", b) for a, b in self.part(name).items()}

    def pairs(self, name: str) -> dict[str, str]:
        """Each way around."""
        pairs = self.words(name)
        return pairs | {b: a for a, b in pairs.items()}

    def simulator(self) -> dict[str, Any]:
        return self.source.table("assembly.simulator", self.table.get("simulator", {}), _OF_SIMULATORS)

    def settings(self, prefix: str, table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
        source, machine = self.source, self.machine
        if "stack_pointer" not in self.table:
            source.fail("assembly", 'stack_pointer is required, as in stack_pointer = "sp"')
        for name, value in table.items():
            key = f"{prefix}.{name}"
            if name in _SWITCHES and not isinstance(value, bool):
                source.fail(key, "must be true or false")
            elif name in _NUMBERS and (type(value) is not int or value < _NUMBERS[name]):
                source.fail(key, f"must be a whole number from {_NUMBERS[name]}")
            elif name in _WORDS and not source.string(key, value) and name == "comment":
                source.fail(key, "it is empty")
            elif name == "tail_class" and not machine.registers_in(value):
                source.fail(key, unknown("subclass", value, machine.subclasses))
            elif name in _SPECIAL:
                value = self.register(key, value)
                if name in _RESERVED and value not in machine.reserved:
                    source.fail(key, f"{value} must be among the reserved registers")
            elif name in _LISTS:
                if not isinstance(value, list):
                    source.fail(key, 'must be a list of names in quotes, as in ["a", "b"]')
                value = tuple(
                    source.string(key, each)
                    if name not in ("extra_arguments", "noat_frees")
                    else self.register(key, each)
                    for each in value
                )
            if name not in _TABLES:
                yield name, value

    def register(self, key: str, value: Any) -> str:
        name = self.machine.aliases.get(self.source.string(key, value), value)
        if name not in self.names:
            self.source.fail(key, unknown("register", value, self.names))
        return str(name)

    def classes(self) -> Iterator[RegisterClass]:
        moves = self.source.table(
            "assembly.moves", self.table.get("moves", {}), [each.name for each in self.machine.classes]
        )
        for each in self.machine.classes:
            spellings = self.spellings(f"assembly.moves.{each.name}", moves.get(each.name, {}), _MOVES)
            yield evolve(each, bits=self.bits[each.name], moves=Moves(**spellings))

    def spellings(self, key: str, table: Any, holes: Mapping[str, tuple[str, ...]]) -> dict[str, Lines]:
        self.source.table(key, table, holes)
        if missing := [name for name in holes if name not in table and name not in _OPTIONAL]:
            self.source.fail(key, f"it must say how to write {', '.join(missing)}")
        return {name: self.lines(f"{key}.{name}", value, holes[name]) for name, value in table.items()}

    def lines(self, key: str, value: Any, holes: tuple[str, ...], all_needed: bool = True) -> Lines:
        lines = tuple(self.source.string(key, line) for line in (value if isinstance(value, list) else [value]))
        try:
            found = {
                (n, bool(spec or how)) for line in lines for _, n, spec, how in Formatter().parse(line) if n is not None
            }
        except ValueError:
            self.source.fail(key, "its braces do not match")
        for name, is_formatted in sorted(found):
            if name not in holes or is_formatted:
                self.source.fail(key, unknown("hole", name, holes))
        if lacking := next((name for name in holes if all_needed and (name, False) not in found), None):
            self.source.fail(key, f"it lacks the hole {{{lacking}}}")
        for line in lines or ("",):
            if (mnemonic := "".join(line.lower().split()[:1])) not in self.rows:
                self.source.fail(key, unknown("instruction", mnemonic, self.rows))
        return lines

    def vocabulary(self) -> Vocabulary:
        machine, is_narrow = self.machine, self.table.get("narrow_names") is True
        registers = {
            name: (register, bits if is_narrow and bits else self.bits[machine.class_of[register].name])
            for register, names in self.names.items()
            if register in machine.class_of
            for name, bits in zip(names, (*NARROW_NAMES, *[0] * len(names)))
        }
        classes = [*(each.name for each in self.machine.classes), *machine.subclasses]
        return Vocabulary(classes, self.integers.name, registers, machine.reserved, self.bits)

    def checked_rows(self) -> dict[str, tuple[Row, ...]]:
        known = self.vocabulary()
        rows: dict[str, tuple[Row, ...]] = {}
        for names, value in self.source.table("instructions", self.source.data.get("instructions", {})).items():
            key = f"instructions.{names.replace(' ', '')}"
            forms = [self.source.string(key, form) for form in (value if isinstance(value, list) else [value])]
            for name in names.lower().split():
                stem, star, only = name.replace("+", " ").partition("*")
                self.stems += [stem] if star else []
                sized = {stem + suffix: bits for suffix, bits in self.suffixes.items() if suffix in (only or suffix)}
                if not forms and not star:
                    rows.pop(stem, None)
                try:
                    for mnemonic, bits in (sized if star else {stem: 0}).items() if forms else ():
                        rows[mnemonic] = tuple(self.refined(parse_row(mnemonic, f, known, bits)) for f in forms)
                except RowError as error:
                    self.source.fail(key, str(error))
        for stem in self.stems:  # with no suffix, the registers show the width
            rows.setdefault(stem, tuple(row for suffix in self.suffixes for row in rows.get(stem + suffix, ())))
        return rows

    def refined(self, row: Row) -> Row:
        """A spec may restate an instruction of a built-in machine, and say less of it. The rest is still true."""

        def shape(each: Row) -> list[tuple[bool, bool, bool, str]]:
            return [(role.register, role.immediate, role.writes, role.fixed) for role in each.roles]

        known = self.relative.rows.get(row.name, ()) if self.relative else ()
        alike = [each for each in known if shape(each) == shape(row) and each.kind == row.kind]
        if not alike:
            return row
        same = alike[-1]  # of several forms, the last is the most general
        roles = tuple(evolve(a, numbers=a.numbers or b.numbers) for a, b in zip(row.roles, same.roles))
        row = evolve(row, roles=roles)
        if row.kind == "tail" and not row.clobbers:
            row = evolve(row, clobbers=tuple(each for each in same.clobbers if each in self.machine.class_of))
        if row.flags_changed and not row.flags_written:
            row = evolve(row, flags_written=same.flags_written, flags_changed=same.flags_changed or row.flags_changed)
        if row.flags_read == FLAGS and same.flags_read:
            row = evolve(row, flags_read=same.flags_read)
        return row

    def add_synonyms(self) -> None:
        """A synonym has the rows of another mnemonic, name and all, so two spellings are one instruction."""
        for name, rows in self.rows_by_other_names("synonyms"):
            self.rows.setdefault(name, rows)
        for name, immediate_form in self.words("immediate_forms").items():
            if name in self.rows:
                self.rows[name] += self.rows.get(immediate_form, ())

    def rows_by_other_names(self, table: str) -> Iterator[tuple[str, tuple[Row, ...]]]:
        for names, meant in self.words(table).items():
            for name in names.lower().split():
                stem, star, _ = name.replace("+", " ").partition("*")
                for suffix in ("", *self.suffixes) if star else ("",):
                    mnemonics = [each.replace("+", " ") + suffix for each in meant.split()]
                    if rows := tuple(row for mnemonic in mnemonics for row in self.rows.get(mnemonic, ())):
                        yield stem + suffix, rows

    def intel_rows(self) -> dict[str, tuple[Row, ...]]:
        """The first name that has a row is the one by which it is written."""
        if "intel" not in self.table:
            return {}
        rows = dict(self.rows_by_other_names("intel"))
        for name in (*self.stems, *self.rows):
            rows.setdefault(name, self.rows[name])
        return rows
