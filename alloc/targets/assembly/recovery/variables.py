"""Turn the webs of a frame into variables, where the instructions can do without memory.

movl %edi, -4(%rbp)        x = rdi
addl -4(%rbp), %eax        addl x, %eax
movl -4(%rbp), %edi        rdi = x, if that gives the same; or else movl x, %edi, which clears the upper half
"""

from collections.abc import Iterable

from attrs import evolve

from alloc.targets.assembly.recovery.addresses import spare_register
from alloc.targets.assembly.recovery.passing import Passing
from alloc.targets.assembly.recovery.stack_webs import Access, Web
from dataflow.formats.assembly.matching import Matcher
from dataflow.formats.assembly.rows import Role
from dataflow.formats.assembly.statements import Statement
from dataflow.formats.assembly.steps import ALL_BITS, Mention, Routine, Step
from dataflow.formats.assembly.widths import Widths, find_widths
from dataflow.ir.machine import RegisterClass


class Promotion:
    def __init__(self, routine: Routine, passing: Passing, matcher: Matcher) -> None:
        self.routine, self.passing, self.matcher, self.machine = routine, passing, matcher, matcher.machine
        self.variables: dict[Web, RegisterClass] = {}
        self._as_written: dict[Mention, Mention] = {}
        self._run_of = {step: run for run in routine.runs for step in run.steps}

    def promote(self, webs: Iterable[Web]) -> Widths:
        """Only the widths show whether a narrow load is a mere copy, so a variable may have to go back to memory."""
        for web in webs:
            if its_class := self._class_of(web):
                self.variables[web] = its_class
                self._make_variable(web, its_class)
        for step in self._run_of:
            self._split_if_within_memory(step)
        while True:
            widths = find_widths(self.routine, self.machine, allocated=False)
            mended = [web for web in list(self.variables) if self._mend(web)]
            if not mended:
                return widths

    def _class_of(self, web: Web) -> RegisterClass | None:
        """None unless one register could hold it: it has one place and one class, and is never read in parts."""
        machine, accesses = self.machine, web.accesses
        read = {each.mention.role.bits for each in accesses if each.mention.role.reads}
        written = {each.mention.role.bits for each in web.stores}
        if len({each.offset for each in accesses}) > 1 or max(read, default=0) > min(written):
            return None
        if any(each.step.kind != "move" and not each.mention.role.register for each in accesses):
            return None
        roles = [self._role_of_value(access) for access in accesses]
        classes = {machine.class_named(role.register_class) for role in roles}
        moved = (m.place for each in accesses if each.step.kind == "move" for m in each.step.mentions if m.place)
        is_reserved = any(place in machine.names and place not in machine.class_of for place in moved)
        if len(classes) > 1 or is_reserved or any(role.fixed for role in roles):
            return None
        (its_class,) = classes
        # On a machine of 32 bits, which half of a double lies first depends on the order of its bytes.
        return its_class if machine.word == 64 or len(read | written) == 1 else None

    @staticmethod
    def _role_of_value(access: Access) -> Role:
        step = access.step
        if step.kind != "move":
            return access.mention.role
        return (step.source if access.mention.role.writes else step.destination).role

    def _make_variable(self, web: Web, its_class: RegisterClass) -> None:
        """A store copies all of its register. No load asks for more than was stored, so the rest does no harm."""
        first = web.accesses[0]
        name = f"slot{first.offset:+}" + ("" if its_class is self.machine.integers else f".{its_class.name}")
        self.routine.classes[name] = its_class.name
        for access in web.accesses:
            mention = access.mention
            self._as_written[mention] = evolve(mention)
            mention.place, mention.memory, mention.cell = name, None, None
            mention.role = evolve(mention.role, register_class=its_class.name)
        for store in web.stores:
            if store.step.kind == "move" and store.step.source.place in self.machine.class_of:
                for mention in store.step.source, store.mention:
                    self._as_written.setdefault(mention, evolve(mention))
                    bits = ALL_BITS if its_class.moves.wide_load else its_class.bits
                    mention.role = evolve(mention.role, bits=bits, is_whole=True, keeps_rest=False)

    def _split_if_within_memory(self, step: Step) -> None:
        """A push may take its operand from memory. The two halves then meet in a register."""
        if (
            step.kind != "move"
            or step.source.place in self.machine.names
            or step.destination.place in self.machine.names
        ):
            return
        source, destination = step.source, step.destination
        is_passed = destination.cell is not None and destination.cell.area == "outgoing"
        if not (source.memory or source.place) or (source.place and (destination.place or is_passed)):
            return
        spare = spare_register(self.routine, step, self.passing)
        load = evolve(step, mentions=[m if m is source else Mention(m.role, m.text, spare) for m in step.mentions])
        step.mentions = [Mention(m.role, m.text, spare) if m is source else m for m in step.mentions]
        steps = self._run_of[step].steps
        steps.insert(steps.index(step), load)

    def _mend(self, web: Web) -> bool:
        """Deal with the loads that do more than copy. Returns whether the code changed."""
        is_integer = self.variables[web] is self.machine.integers
        loads = [each for each in web.accesses if each.step.row.kind == "move" and each.mention.role.reads]
        extending = [each for each in loads if each.step.kind != "move"]
        if not is_integer or any(not each.mention.role.register for each in extending):
            if extending and is_integer and "extend" in self.machine.write:
                for load in extending:
                    self._load_and_extend(load)
                return True
            if extending:
                self._make_memory(web)
            return bool(extending)
        # `addl $1, x` clears the upper half of a register, but not of a slot. So the loads must go on clearing it.
        computed = (each for each in web.stores if each.step.kind != "move")
        if not any(each.step.needed.get(each.mention.place, 0) > each.mention.role.bits for each in computed):
            return False
        copies = (load.step for load in loads if load.step.kind == "move")
        clearing = [step for step in copies if step.needed.get(step.destination.place, 0) > step.source.role.bits]
        for step in clearing:
            step.kind = ""
        return bool(clearing)

    def _load_and_extend(self, load: Access) -> None:
        """RV64's `lw` has no form for a register. It becomes a copy and then `sext.w`."""
        step, machine = load.step, self.machine
        register = machine.spelled(step.destination.place)
        text = machine.write["extend"][0].format(to=register, source=register)
        extension = self.matcher.forms(text, Statement("instruction", text, step.line))[0]
        step.kind = "move"
        steps = self._run_of[step].steps
        steps.insert(steps.index(step) + 1, extension)

    def _make_memory(self, web: Web) -> None:
        del self.variables[web]
        for access in web.accesses:
            if access.step.row.kind == "move":
                access.step.kind = "move"
            for mention in access.step.mentions:
                if before := self._as_written.get(mention):
                    mention.role, mention.place = before.role, before.place
                    mention.memory, mention.cell = before.memory, before.cell
