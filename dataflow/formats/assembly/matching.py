"""Match an instruction's text with a row of the machine. Nothing is guessed: what fits no row is refused."""

import re
from collections.abc import Iterator, Sequence
from itertools import permutations

from attrs import evolve

from dataflow.errors import InputError, UnsupportedError
from dataflow.formats.assembly.expressions import SYMBOL, Sum, evaluate, signed
from dataflow.formats.assembly.intel import IntelReader, NotIntel
from dataflow.formats.assembly.listing import Listing
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.assembly.rows import Role, Row
from dataflow.formats.assembly.statements import Statement, split_instruction
from dataflow.formats.assembly.steps import Memory, Mention, Step
from dataflow.text import hint

_VIRTUAL = re.compile(rf"%[\w.$]+|{SYMBOL}(@[0-9a-f]+)?")  # the last is how Java prints an object
_TARGET = re.compile(rf"{SYMBOL}(@\w+)?")
_THROUGH_GOT = re.compile(rf"({SYMBOL})@GOTPCREL\(%rip\)")  # with -fno-plt, this is how a function is called by name
_NAME = re.compile(r"[%$]?\w+")
_MEMORY = re.compile(r"(?P<displacement>.*?)\((?P<registers>[^()]*)\)")
_SEGMENT = re.compile(r"(%[fg]s:)?\s*(.*)")
_OTHER_X86_REGISTER = re.compile(r"%([yz]?mm[0-9]+|st|[cdefgs]s)")
_NEEDS_REX = re.compile(r"%(r[0-9]|[sd]il|[sb]pl|xmm)")  # no instruction can name one of these beside `%ah`
_ARITHMETIC = ("adds", "subtracts", "masks", "commutes", "compares")
SWAP = Row("swap", (Role("use+def", True, True, True),) * 2, "swap")


class Misfit(InputError):
    """The instruction is known, but the machine cannot do it with these operands."""


class Unread(UnsupportedError):
    """The machine may well do it, but what it does is not described."""


def is_too_large(mention: Mention, step: Step, machine: AssemblyMachine) -> bool:
    """Whether it is a number for which the instruction has no room."""
    room = _room_for(mention, step, machine)
    if room is None or mention.number is None or mention.text in machine.by_spelling:
        return False
    is_unsigned_word = 0 <= mention.number < 1 << machine.word
    return mention.number not in room and not (is_unsigned_word and signed(mention.number, machine.word) in room)


def _room_for(mention: Mention, step: Step, machine: AssemblyMachine) -> range | None:
    """Where a row gives no range, arithmetic has as much room as an offset, and a move to a register takes any."""
    role = mention.role
    if machine.assembler_temporary and role.number_count >= 1 << 16 and step.kind != "constant":
        return range(-1 << machine.word - 1, 1 << machine.word)  # the assembler makes the number first
    if role.numbers or not role.immediate:
        return role.numbers
    if machine.narrow_names and role.bits < machine.word:
        return range(-(1 << role.bits) + 1, 1 << role.bits)
    if step.row.kind == "move":
        is_limited = len(step.mentions) > 2 or any(other.memory for other in step.mentions)
    else:
        is_limited = machine.narrow_names or not step.row.properties.isdisjoint(_ARITHMETIC)
    if not is_limited or machine.assembler_temporary:
        return None
    return range(-machine.largest_offset - 1, machine.largest_offset + 1)


class Matcher:
    """Before allocation, code may put a number where only a register will do, or name two cells of memory."""

    def __init__(self, machine: AssemblyMachine, listing: Listing, allocated: bool) -> None:
        self.machine, self.listing, self.allocated = machine, listing, allocated
        self._intel = IntelReader(machine, listing)
        # Most instructions stand many times.
        self._texts: dict[tuple[str, bool], list[str]] = {}
        self._values: dict[str, Sum | None] = {}
        self._forms: dict[tuple[str, bool], list[Step]] = {}

    def split(self, text: str) -> tuple[str, list[str]]:
        mnemonic, operands = split_instruction(text)
        return mnemonic, _parted_at_spaces(operands) if self.machine.optional_commas else operands

    def texts(self, statement: Statement) -> list[str]:
        """The instructions that it stands for, in the syntax of the rows."""
        key = statement.text, "intel" in statement.modes
        if key not in self._texts:
            self._texts[key] = self._expanded(statement)
        return self._texts[key]

    def _expanded(self, statement: Statement) -> list[str]:
        text, file = statement.text, self.listing.file
        if "intel" in statement.modes:
            if not self.machine.intel_rows:
                raise Unread(f"this is Intel's syntax, which {self.machine.name} lacks", file, statement.line)
            try:
                text = self._intel.translated(text)
            except NotIntel as error:
                raise Unread(f"`{text}` is not understood: {error}", file, statement.line) from None
        mnemonic, operands = self.split(text)
        try:
            return [line.format(*operands) for line in self.machine.macros.get(mnemonic, ())] or [text]
        except IndexError:
            raise Misfit(f"`{statement.text}` lacks an operand", file, statement.line) from None

    def forms(self, text: str, statement: Statement) -> list[Step]:
        """The readings of an instruction. They differ in the classes of virtual registers."""
        return [step.copy_for(statement.text, statement.line) for step in self.shared_forms(text, statement)]

    def shared_forms(self, text: str, statement: Statement) -> list[Step]:
        """The same, to look at and not to change. Their text and line are those of the first such instruction."""
        key = text, statement.text.split(None, 1)[0].lower() in self.machine.macros
        if key not in self._forms:
            self._forms[key] = self._fitting(text, statement, key[1])
        return self._forms[key]

    def _fitting(self, text: str, statement: Statement, expanded: bool) -> list[Step]:
        machine, file, line = self.machine, self.listing.file, statement.line
        mnemonic, operands = self.split(text)
        if mnemonic not in machine.rows:
            raise Unread(self._unknown(mnemonic), file, line)
        if refused := next(filter(self._is_refused, operands), None):
            raise Unread(f"{refused} is not among the registers that {machine.name} describes", file, line)
        if (temporary := machine.assembler_temporary) and temporary in map(
            machine.by_spelling.get, _NAME.findall(text)
        ):
            message = (
                f"`{statement.text}` names {machine.spelled(temporary)}, which the assembler may change at any line"
            )
            raise Unread(f"{message}; use another register, or put all the code under `.set noat`", file, line)
        rows = [row for row in machine.rows[mnemonic] if len(row.roles) == len(operands)]
        if not rows or "" in operands:
            counts = " or ".join(map(str, sorted({len(row.roles) for row in machine.rows[mnemonic]})))
            given = len(list(filter(None, operands)))
            raise Unread(f"{mnemonic} takes {counts} operands, parted by commas, and not {given}", file, line)

        def steps_of(some: Sequence[Row], lenient: bool) -> list[Step]:
            return [step for row in some if (step := self._step(row, operands, statement, lenient, expanded))]

        as_written = steps_of(rows, False)
        fitting = [step for step in as_written if not self._lacks_room(step)]
        if not fitting and not self.allocated:
            with_registers = machine.rows.get(machine.register_forms.get(mnemonic, ""), ())
            loose = steps_of([*rows, *(row for row in with_registers if len(row.roles) == len(operands))], True)
            fitting = [step for step in loose if not self._lacks_room(step, may_use_registers=True)]
        if len(fitting) > 1:  # a bare name is memory only where it cannot be a virtual register
            virtual = {mention.place for step in fitting for mention in step.mentions}
            fitting = [
                step for step in fitting if not any(m.memory and m.text in virtual for m in step.mentions)
            ] or fitting
        if fitting:
            self._check_form(fitting)
            # With no virtual register to give a class to, the first reading is the one.
            has_virtual = len(fitting) > 1 and any(virtual_classes(fitting[0], machine))
            return [step for step in fitting if step.kind != "unread"] if has_virtual else fitting[:1]
        if as_written:
            raise Misfit(f"`{statement.text}` does not assemble: {self._lacks_room(as_written[-1])}", file, line)
        if any(self._is_narrow_address(operand) for operand in operands):
            raise Unread(f"`{statement.text}` has an address of 32 bits, which is not read", file, line)
        if strange := next((operand for operand in operands if not self._is_understood(operand)), None):
            raise Unread(f"the operand {strange} of `{statement.text}` is not understood", file, line)
        name, order = (statement.text.split()[0], -1) if "intel" in statement.modes else (mnemonic, 1)
        wanted = (f"`{', '.join(_described(role) for role in row.roles[::order])}`" for row in rows[:4])
        message = f"the operands of `{statement.text}` do not fit {name}"
        message += f", which takes {' or '.join(dict.fromkeys(wanted))}"
        if any(sum(role.memory for role in row.roles) > 1 for row in rows):
            message += ", with at most one in memory"
        raise Misfit(message, file, line)

    def _lacks_room(self, step: Step, may_use_registers: bool = False) -> str:
        """What is wrong with its numbers. Before allocation an offset may be large, as the frame is laid out anew."""
        machine = self.machine
        for mention in step.mentions:
            offset = mention.memory.displacement if mention.memory else 0
            if is_too_large(mention, step, machine) and not (may_use_registers and mention.role.register):
                room = _room_for(mention, step, machine)
                assert room
                return f"it has room only for a number from {room[0]} to {room[-1]}"
            if isinstance(offset, int) and not (machine.reaches(offset) or machine.assembler_temporary):
                assert mention.memory
                if self.allocated or mention.memory.base not in (machine.stack_pointer, machine.frame_pointer):
                    return (
                        f"it has room only for a number from {-machine.largest_offset - 1} to {machine.largest_offset}"
                    )
        return ""

    def _check_form(self, fitting: list[Step]) -> None:
        step, file = fitting[0], self.listing.file
        if step.kind == "unread":
            raise Unread(f"`{step.text}` is a form of {step.row.name} that is not read", file, step.line)
        is_open = self.allocated and self.machine.narrow_names and len({each.row.name for each in fitting}) > 1
        if is_open and not any(virtual_classes(step, self.machine)):
            raise Misfit(f"`{step.text}` needs a suffix, as no register shows its width", file, step.line)

    def _is_refused(self, text: str) -> bool:
        machine = self.machine
        is_other = machine.family == "x86-64" and _OTHER_X86_REGISTER.fullmatch(text)
        return bool(is_other) or any(text == machine.register_prefix + name for name in machine.refused)

    def _is_narrow_address(self, text: str) -> bool:
        machine, found = self.machine, _MEMORY.fullmatch(text)
        names = [name.strip() for name in found["registers"].split(",")] if found and machine.narrow_names else []
        return any(
            name == machine.spelled(machine.by_spelling[name], 32) for name in names if name in machine.by_spelling
        )

    def _is_understood(self, text: str) -> bool:
        """An operand that is not may still be right, so its instruction is not called wrong."""
        text = text.removeprefix("*").removeprefix(self.machine.immediate_prefix)
        found = _MEMORY.fullmatch(text)
        is_memory = found and self._value(found["displacement"] or "0")
        return bool(_VIRTUAL.fullmatch(text) or is_memory or self._value(text))

    def _unknown(self, mnemonic: str) -> str:
        """It offers no row, since one that left out a flag or a register would make wrong code valid."""
        machine = self.machine
        return (
            f"{machine.name} has no instruction {mnemonic!r}{hint(mnemonic, [*machine.rows, *machine.macros])} "
            "(to add it, give --machine a spec that `extends` a built-in machine, with a row under [instructions] "
            "that names every register and flag that it reads or changes)"
        )

    def _step(self, row: Row, texts: list[str], statement: Statement, lenient: bool, expanded: bool) -> Step | None:
        machine = self.machine
        if machine.high_bytes and any(text[1:] in machine.high_bytes and text[0] == "%" for text in texts):
            if not (with_high_byte := self._with_high_bytes(row, texts)):
                return None
            row = with_high_byte
        mentions = []
        for role, text in zip(row.roles, texts):
            if not (mention := self._mention(role, text, lenient)):
                return None
            mentions.append(mention)
        if sum(bool(m.memory) for m in mentions) > 1 and not (lenient or expanded):
            return None
        if expanded and any(m.role.register_class == its_class.name for m in mentions for its_class in machine.floats):
            return None  # a push takes no float, though the move that stands for it would
        target = next((mention.text for mention in mentions if mention.role.word == "label"), "")
        target = target[:-4] if target.lower().endswith("@plt") else target
        if row.kind in ("call", "tail") and mentions and (found := _THROUGH_GOT.fullmatch(mentions[0].text)):
            target = found[1]
        addresses = (m.memory for m in mentions if m.memory and m.role.word == "address" and not row.kind)
        is_constant = any(each.base in ("", machine.program_counter) and not each.index for each in addresses)
        kind = "constant" if is_constant else row.kind  # so `leaq table(%rip), x` may come and go, as `la` does
        return Step(row, mentions, statement.text, statement.line, kind, target, expanded)

    def _with_high_bytes(self, row: Row, texts: list[str]) -> Row | None:
        """`%ah` is only text to an allocator. The instruction reads `%ax`, may write it, and has fewer registers."""
        roles, reads, writes = [], dict(row.reads), dict(row.writes)
        for role, text in zip(row.roles, texts):
            register = self.machine.high_bytes.get(text.removeprefix("%")) if text[0] == "%" else None
            if register and role.register and role.bits == 8 and not role.fixed:
                roles.append(Role("high byte", bits=8))
                reads[register] = max(16, reads.get(register, 0))
                writes |= {register: 16} if role.writes else {}
            elif register or role.bits == self.machine.word or _NEEDS_REX.search(text):
                return None
            else:
                subclass = "legacy_bytes" if role.bits == 8 else "legacy"
                roles.append(evolve(role, register_class=subclass, address_class="legacy"))
        row = evolve(row, roles=tuple(roles), reads=tuple(reads.items()), writes=tuple(writes.items()))
        return evolve(row, kind="", properties=frozenset())

    def _mention(self, role: Role, text: str, lenient: bool) -> Mention | None:
        machine = self.machine
        if text.startswith("*") != bool(role.prefix):
            return None
        text = text.removeprefix(role.prefix).strip()
        register = machine.by_spelling.get(text) or (machine.register_prefix and machine.by_spelling.get(text.lower()))
        has_sign = bool(machine.immediate_prefix) and text.startswith(machine.immediate_prefix)
        if role.exactly:
            canonical = _NAME.sub(lambda name: machine.by_spelling.get(name[0], name[0]), text)
            return Mention(role, text) if role.exactly in (text.replace(" ", ""), canonical.replace(" ", "")) else None
        if role.word == "high byte":
            return Mention(role, text)
        if role.word == "label":
            is_label = _TARGET.fullmatch(text) and not (register and machine.register_prefix) and not has_sign
            return Mention(role, text) if is_label else None
        if register and (role.register or not self._is_defined(text)):  # RISC-V's `la a0, f1` names a symbol
            return self._register(role, text, register, lenient)
        if has_sign:
            return self._immediate(role, text, lenient)
        if role.register and _VIRTUAL.fullmatch(text) and text not in self.listing.symbols:
            return Mention(role, text, self._virtual(text))
        if role.register and text in self.listing.labels and not (role.memory or role.immediate):
            return Mention(role, text, self._virtual(text))  # a variable may share its name with some data
        if role.memory and (memory := self._memory(text)):
            return Mention(role, text, memory=memory)
        return None if machine.immediate_prefix else self._immediate(role, text, lenient)

    def _is_defined(self, name: str) -> bool:
        return name in self.listing.labels or name in self.listing.symbols or name in self.listing.exported

    def _register(self, role: Role, text: str, register: str, lenient: bool) -> Mention | None:
        machine = self.machine
        its_class = machine.class_or_integers(register)
        if not role.register or role.fixed not in ("", register):
            return None
        if role.register_class != its_class.name and any(
            role.register_class == other.name for other in machine.classes
        ):
            return None
        if machine.narrow_names and text.lower() != machine.spelled(register, role.bits) and not lenient:
            return None
        if register == machine.zero and not role.writes:
            return Mention(role, text, number=0)
        return Mention(role, text, register)

    def _immediate(self, role: Role, text: str, lenient: bool) -> Mention | None:
        machine = self.machine
        value = self._value(text.removeprefix(machine.immediate_prefix))
        if value is None:
            return None
        if value.symbols:
            has_register = any(name in machine.by_spelling and not self._is_defined(name) for name, _ in value.symbols)
            return Mention(role, f"{machine.immediate_prefix}{value}") if role.immediate and not has_register else None
        is_integer = not machine.takes_floats(role)
        in_place_of_register = lenient and role.register and is_integer and not role.writes
        return Mention(role, text, number=value.number) if role.immediate or in_place_of_register else None

    def _value(self, text: str) -> Sum | None:
        if text not in self._values:
            self._values[text] = evaluate(text, self.listing.definitions)
        return self._values[text]

    def _memory(self, text: str) -> Memory | None:
        machine = self.machine
        parts = _SEGMENT.fullmatch(text)
        assert parts
        segment, text = parts[1] or "", parts[2]
        found = _MEMORY.fullmatch(text)
        inside = found["registers"] if found else ""
        base, index, scale, *extra = (part.strip() for part in f"{inside},,".split(","))
        names = [name for name in (base, index) if name]
        has_registers = names and all(_VIRTUAL.fullmatch(n) and n not in self.listing.definitions for n in names)
        if not found or not has_registers or re.fullmatch(r"%\w+", found["displacement"].strip()):
            # An address with no register is only read where numbers have a sign of their own.
            value = self._value(text) if machine.immediate_prefix else None
            return Memory(f"{segment}{value}", bits=machine.word) if value else None
        value = self._value(found["displacement"].strip() or "0")
        if value is None or any(extra) or scale not in ("", "1", "2", "4", "8"):
            return None
        for name in names:
            if register := machine.by_spelling.get(name):
                if machine.class_or_integers(register) is not machine.integers:
                    return None
                if machine.narrow_names and name != machine.spelled(register):
                    return None
        base, index = (machine.by_spelling.get(name) or (name and self._virtual(name)) for name in (base, index))
        displacement = f"{segment}{value}" if segment or value.symbols else signed(value.number, 64)
        return Memory(displacement, base, index, (scale or "1") if index else "", machine.word)

    def _virtual(self, name: str) -> str:
        """In AT&T syntax a plain `rax` is no register, so it must not get that register's name."""
        return f"{name}'" if self.machine.register_prefix + name in self.machine.by_spelling else name

    def swap(self, statements: Sequence[Statement]) -> tuple[Step, int] | None:
        """An exchange that takes several instructions, if these start with one; and how many it takes."""
        for its_class in self.machine.classes:
            lines = its_class.moves.swap
            if len(lines) < 2 or statements[0].text.split(None, 1)[0].lower() != lines[0].split()[0]:
                continue
            try:
                given = [self.split(self.texts(statement)[0]) for statement in statements[: len(lines)]]
            except (Misfit, Unread):
                return None
            role = evolve(
                SWAP.roles[0], register_class=its_class.name, bits=128 if its_class.moves.wide_load else its_class.bits
            )
            for a, b in permutations(dict.fromkeys(given[0][1]), 2):
                mentions = [m for text in (a, b) if (m := self._mention(role, text, False)) and m.place]
                if len(mentions) == 2 and given == [split_instruction(line.format(a=a, b=b)) for line in lines]:
                    return Step(SWAP, mentions, statements[0].text, statements[0].line, "swap"), len(given)
        return None


def _parted_at_spaces(operands: list[str]) -> list[str]:
    """SPIM and MARS take `lw $t0 4($sp)`. A space within `table + 4` or `4 ($sp)` parts nothing."""
    parted: list[str] = []
    for operand in operands:
        start = len(parted)
        for word in re.findall(r"(?:'(?:\\.|.)'|\((?:[^()]|\([^()]*\))*\)|\S)+", operand):
            is_offset = word[0] == "(" and len(parted) > 1 and not parted[-1].startswith("$")
            goes_on = len(parted) > start and (is_offset or word[0] in "+*" or word == "-" or parted[-1][-1] in "+-*")
            parted.append(parted.pop() + word if goes_on else word)
    return parted


def _described(role: Role) -> str:
    if role.exactly or role.word == "label":
        return role.exactly or "label"
    register = role.fixed or f"{'' if role.is_whole else f'{role.bits}-bit '}{role.register_class} register"
    choices = (register, role.register), ("memory", role.memory), ("number", role.immediate)
    return role.prefix + "|".join(word for word, allowed in choices if allowed)


def virtual_classes(step: Step, machine: AssemblyMachine) -> Iterator[tuple[str, str]]:
    """The class that this reading gives to each virtual register."""
    for mention in step.mentions:
        if memory := mention.memory:
            names = (name for name in (memory.base, memory.index) if name and name not in machine.names)
            yield from ((name, machine.integers.name) for name in names)
        elif mention.place and mention.place not in machine.names:
            yield mention.place, machine.class_named(mention.role.register_class).name
