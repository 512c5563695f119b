"""Intel's syntax for x86, to and from AT&T's, in which the machine's rows are written.

    mov DWORD PTR [rbp+rax*4-8], 1      is      movl $1, -8(%rbp,%rax,4)

The operands stand in the other order, and they show the width that AT&T's syntax puts in the mnemonic. A virtual
register that ends in a digit has narrow names as `r8` does: `v1d`, `v1w` and `v1b` are parts of `v1`.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from dataflow.formats.assembly.expressions import SYMBOL, Sum, evaluate
from dataflow.formats.assembly.listing import Listing
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.rows import NARROW_NAMES, Role, Row
from dataflow.formats.assembly.statements import split_instruction
from dataflow.formats.assembly.steps import Mention, Step

_SIZES = {"byte": 8, "word": 16, "dword": 32, "qword": 64, "xmmword": 128, "oword": 128}
_SIZED = re.compile(rf"(?i)(\[\s*)?({'|'.join(_SIZES)})\s+ptr\b\s*(.*)(?(1)\])")
_OFFSET = re.compile(r"(?i)offset\s+(?:flat\s*:)?(.*)")
_SEGMENT = re.compile(r"(?i)%?([fg]s)\s*:")
_NARROW_VIRTUAL = re.compile(r"(.*[0-9])([dwb])")
_NARROW_BITS = {"d": 32, "w": 16, "b": 8}


class NotIntel(Exception):
    """It says what is wrong with an instruction."""


class _Operand(NamedTuple):
    kind: str  # register, virtual, immediate or memory
    text: str  # in AT&T's syntax
    bits: int = 0  # if it shows them
    label: str = ""  # if it is a bare name, which a jump or a call may take for its target


class IntelReader:
    def __init__(self, machine: AssemblyMachine, listing: Listing) -> None:
        self.machine, self.listing = machine, listing

    def translated(self, text: str) -> str:
        machine = self.machine
        mnemonic, texts = split_instruction(text)
        if mnemonic not in machine.intel_rows and mnemonic not in machine.macros:
            return text
        operands = [self._operand(each) for each in reversed(texts)]
        if mnemonic in machine.macros:
            if any(each.bits not in (0, machine.word) for each in operands):
                raise NotIntel(f"{mnemonic} is only read with operands of {machine.word} bits")
            in_order = operands[::-1] if mnemonic == "enter" else operands
            return f"{mnemonic} {', '.join(each.text for each in in_order)}".strip()
        rows = [row for row in machine.intel_rows[mnemonic] if len(row.roles) == len(operands)]
        fitting = [row for row in rows if all(map(self._fits, operands, row.roles))]
        if not fitting:
            raise NotIntel(f"{mnemonic} does not take these operands")
        row = fitting[0]
        has_whole_register = any(each.kind == "virtual" and not each.bits for each in operands)
        for position, (operand, role) in enumerate(zip(operands, row.roles)):
            is_open = operand.kind in ("memory", "virtual") and len({r.roles[position].bits for r in fitting}) > 1
            if is_open and role.word != "address" and not (has_whole_register and role.is_whole):
                raise NotIntel("no operand shows the width; write one such as QWORD PTR")
        spelled = (o.label if r.word == "label" else r.prefix + o.text for o, r in zip(operands, row.roles))
        return f"{row.name} {', '.join(spelled)}".strip()

    def _fits(self, operand: _Operand, role: Role) -> bool:
        machine = self.machine
        if role.exactly:
            return operand.text == role.exactly
        if role.word == "label":
            return bool(operand.label) and not (operand.kind == "virtual" and operand.label in self._written)
        if operand.kind == "immediate":  # before allocation, one may stand for a register
            return role.immediate or (role.register and not role.writes)
        if operand.bits not in (0, role.bits) and role.word != "address":
            return False
        if operand.kind == "register":
            its_class = machine.class_or_integers(machine.by_spelling.get(operand.text, ""))
            return role.register and machine.class_named(role.register_class) is its_class
        return role.memory or (operand.kind == "virtual" and role.register)

    @cached_property
    def _written(self) -> set[str]:
        """The bare names that instructions may write. `call v1` is indirect if `v1` is among them."""
        first_operand = re.compile(r"(?i)(?:pop\s+(\S+)$|\w+\s+%?([\w.$]+)\s*,)")
        found = (first_operand.match(each.text) for each in self.listing.statements if each.kind == "instruction")
        names = {each[1] or each[2] for each in found if each}
        return names | {narrow[1] for name in names if (narrow := _NARROW_VIRTUAL.fullmatch(name))}

    def _operand(self, text: str) -> _Operand:
        machine, bits = self.machine, 0
        if offset := _OFFSET.fullmatch(text):
            return _Operand("immediate", f"${offset[1].strip()}")
        if sized := _SIZED.fullmatch(text):
            bits, text = _SIZES[sized[2].lower()], sized[3].strip()
        if bits or "[" in text or _SEGMENT.match(text):
            return _Operand("memory", self._memory(text), bits)
        if register := self._register(text):
            return register
        value = evaluate(text, self.listing.definitions)
        if value and not value.symbols:
            return _Operand("immediate", f"${value}")
        if value and self._is_distance(value):
            raise NotIntel(f"some assemblers take {text} for a number and some for memory; write OFFSET {text}")
        label = text if re.fullmatch(rf"{SYMBOL}(@\w+)?", text) else ""
        if re.fullmatch(rf"%?{SYMBOL}", text) and not self._is_symbol(text):
            narrow = _NARROW_VIRTUAL.fullmatch(text)
            if text.lower() in machine.refused or re.fullmatch(r"(?i)[yz]?mm[0-9]+|st", text):
                return _Operand("virtual", machine.register_prefix + text.lower())
            return _Operand("virtual", narrow[1] if narrow else text, _NARROW_BITS[narrow[2]] if narrow else 0, label)
        return _Operand("memory", self._memory(text), 0, label)

    def _is_distance(self, value: Sum) -> bool:
        """As `end - start` is, or a name that is set to `. - start`."""
        definitions = self.listing.definitions
        set_to = (definitions[name] for name, _ in value.symbols if name in definitions)
        return sum(times for _, times in value.symbols) == 0 or any(re.search(r"-[\s(]*[A-Za-z_.]", t) for t in set_to)

    def _is_symbol(self, name: str) -> bool:
        listing = self.listing
        return name in listing.symbols or name in listing.labels or name in listing.exported or name[0] == "."

    def _register(self, text: str) -> _Operand | None:
        machine, name = self.machine, text.lower().removeprefix("%")
        if name in machine.high_bytes:
            return _Operand("register", f"%{name}", 8)
        if not (register := machine.by_spelling.get(f"%{name}")):
            return None
        is_integer = machine.class_or_integers(register) is machine.integers
        position = machine.names[register].index(name)
        return _Operand("register", f"%{name}", NARROW_NAMES[position] if is_integer and position < 4 else 0)

    def _memory(self, text: str) -> str:
        """Brackets add up: `table[rax*4]` is `[table+rax*4]`."""
        segment = f"%{found[1].lower()}:" if (found := _SEGMENT.search(text)) else ""
        plain = re.sub(r"%(?=\w)", "", _SEGMENT.sub("", text))
        value = evaluate(plain.replace("[", "+(").replace("]", ")"), self.listing.definitions)
        if value is None:
            raise NotIntel(f"{text} is no address")
        registers = list(self._address_registers(text, value))
        if "[" not in text and (registers or not (segment or value.symbols)):  # assemblers differ on `QWORD PTR 5`
            raise NotIntel(f"{text} is no address without its brackets")
        displacement = Sum(value.number, tuple(each for each in value.symbols if each[0] not in dict(registers)))
        spelled = [(self._spelled(name, text), scale) for name, scale in registers]
        # The base has no scale, and the stack pointer cannot be an index.
        spelled.sort(key=lambda each: (each[1] != 1, each[0] != self.machine.spelled(self.machine.stack_pointer)))
        match spelled:
            case []:
                return f"{segment}{displacement}{'' if segment or displacement.number else '+0'}"
            case [(base, 1)]:
                inside = base
            case [(index, 2 | 3 | 5 | 9 as scale)] if re.findall(SYMBOL, text).count(registers[0][0]) == 2:
                inside = f"{index},{index},{scale - 1}"  # as in `[rax+rax*2]`
            case [(index, 2 | 4 | 8 as scale)]:
                inside = f",{index},{scale}"
            case [(base, 1), (index, 1 | 2 | 4 | 8 as scale)]:
                inside = f"{base},{index},{scale}"
            case _:
                raise NotIntel(f"{text} is no address; if a name in it is a symbol, declare it with .extern")
        return f"{segment}{displacement if displacement != Sum() else ''}({inside})"

    def _address_registers(self, text: str, value: Sum) -> Iterator[tuple[str, int]]:
        """In the order of the text. A name that the file writes, and does not define, is a virtual register."""
        order = re.findall(SYMBOL, text)
        for name, scale in sorted(
            (each for each in value.symbols if each[0] in order), key=lambda e: order.index(e[0])
        ):
            is_virtual = not self._is_symbol(name) and (name in self._written or f"%{name}" in text)
            if self._register(name) or is_virtual:
                yield name, scale

    def _spelled(self, name: str, text: str) -> str:
        register = self._register(name)
        return register.text if register else f"%{name}" if f"%{name}" in text else name


def in_intel_syntax(step: Step, machine: AssemblyMachine, register_prefix: str) -> str:
    """Of an allocated instruction."""
    operands = [_intel_operand(mention, machine, register_prefix) for mention in reversed(step.mentions)]
    return f"{intel_name(step.row, machine)} {', '.join(operands)}".strip()


def intel_name(row: Row, machine: AssemblyMachine) -> str:
    if row.name == "movq" and any(machine.takes_floats(r) for r in row.roles):
        return row.name  # it is `mov` only between integers
    return next(name for name, rows in machine.intel_rows.items() if any(each.name == row.name for each in rows))


def _intel_operand(mention: Mention, machine: AssemblyMachine, prefix: str) -> str:
    role, memory = mention.role, mention.memory
    if memory:
        segment, _, displacement = str(memory.displacement).rpartition(":")
        base, index = (name and prefix + name for name in (memory.base, memory.index))
        terms = [base, index and f"{index}*{memory.scale}", displacement if displacement != "0" else ""]
        address = "+".join(filter(None, terms)).replace("+-", "-") or "0"
        size = next(name for name, bits in _SIZES.items() if bits == role.bits).upper()
        segment = segment and f"{prefix}{segment.removeprefix('%')}:"
        return f"{'' if role.word == 'address' else f'{size} PTR '}{segment}[{address}]"
    if mention.text.startswith(machine.immediate_prefix):
        value = mention.text.removeprefix(machine.immediate_prefix)
        return value if mention.number is not None else f"OFFSET {value}"
    return mention.text.replace(machine.register_prefix, prefix)
