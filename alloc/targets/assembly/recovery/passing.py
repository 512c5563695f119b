"""Which registers each call and return of finished code reads and writes.

The given allocation has all of them in place, so it is safe to count too many: that only leaves the best allocation
less freedom. A call to another file may read every argument register that holds a value. Within the file, liveness
says what each function takes, and what its callers take from it:

    movl $7, %esi
    call f               f never writes %esi, so the call hands it through, and the returns of f read it
    addl %esi, %eax
"""

from collections.abc import Iterator, Mapping

from attrs import evolve

from alloc.targets.assembly.recovery.call_graph import CallGraph
from alloc.targets.assembly.recovery.contents import WRITTEN, Contents, Origin, RegisterContents, origins, width
from dataflow.formats.assembly.steps import ALL_BITS, Routine, Step, backward
from dataflow.formats.states import largest_of_each

Live = dict[str, int]  # by register, how many of its bits are read later


class Passing:
    """It fills in `passed` and `optional` on the steps of a whole file, and gives calls the results that are read."""

    def __init__(self, graph: CallGraph) -> None:
        self.graph, self.machine = graph, graph.machine
        roles = [role for rows in self.machine.rows.values() for row in rows for role in row.roles]
        self._widest_in = {
            its_class.name: max(
                [its_class.bits, *(role.bits for role in roles if role.register_class == its_class.name)]
            )
            for its_class in self.machine.classes
        }
        self.contents = {routine: RegisterContents(routine, graph) for routine in graph.routines}
        self.parameters: dict[Routine, Live] = {routine: {} for routine in graph.routines}
        self.returned: dict[Routine, Live] = {routine: self._for_unseen_callers(routine) for routine in graph.routines}
        self.live_after: dict[Step, frozenset[str]] = {}
        self.doubts: dict[Routine, list[str]] = {routine: [] for routine in graph.routines}
        self._results: dict[Step, Live] = {}
        self._possible = {
            step: dict(self._possibly_read(step, state, routine))
            for routine, contents in self.contents.items()
            for step, state in contents.before.items()
        }
        self._waiting = dict.fromkeys(reversed(graph.routines))
        while self._waiting:
            self._solve(self._waiting.popitem()[0])
        for routine, contents in self.contents.items():
            for step, state in contents.before.items():
                step.optional = frozenset(r for r in step.passed if not self._is_surely_read(r, step, state, routine))
                if step.kind == "call":
                    unusual = sorted(
                        each for each in self._results[step].items() if each[0] not in self.machine.results
                    )
                    step.row = evolve(step.row, writes=(*step.row.writes, *unusual))
            self._note_lost_values(routine)

    def reads_entry_value(self, routine: Routine, register: str) -> bool:
        """Whether it does more with what a callee-saved register held than to put it back."""
        return register in self.parameters[routine]

    def fills_its_registers(self, routine: Routine, call: Step) -> bool:
        """Whether the last argument register of a class may have been set for the call."""
        state = self.contents[routine].before[call]
        lasts = (its_class.arguments[-1] for its_class in self.machine.classes if its_class.arguments)
        return any(last in call.passed and not WRITTEN.isdisjoint(origins(state[last])) for last in lasts)

    def _for_unseen_callers(self, routine: Routine) -> Live:
        """Within the file they may count on a register that it puts back, or for gcc on one that it leaves alone."""
        graph, machine, wanted = self.graph, self.machine, set[str]()
        if routine in graph.with_hidden_callers or routine in graph.addressed:
            exits = (state for step, state in self.contents[routine].before.items() if step.kind == "return")
            wanted.update(r for state in exits for r in state if Origin.FRESH in origins(state[r]))
        if routine in graph.with_hidden_callers:
            wanted.update(set(machine.lost_in_calls) - graph.changes[routine])
        return {r: self._bits(r) for r in machine.lost_in_calls if r in wanted and r != machine.return_address}

    def _bits(self, register: str, state: Contents | None = None) -> int:
        """All of an integer register counts. Of any other, only as much as was written: it may hold a vector."""
        machine = self.machine
        if machine.class_of[register] is machine.integers:
            return machine.word
        written = width(state[register]) if state and register in state else ALL_BITS
        return min(written or machine.bits_of(register), self._widest_in[machine.class_of[register].name])

    def _possibly_read(self, step: Step, state: Contents, routine: Routine) -> Iterator[tuple[str, int]]:
        """By code that we cannot see: a callee or the system, or for a return the caller."""
        machine = self.machine
        if (stated := self._stated(step, routine)) is not None:
            yield from stated.items()
            return
        sequences: list[tuple[str, ...]]
        if step.kind == "return":
            sequences = [its_class.results for its_class in machine.classes] if routine in self.graph.visible else []
        else:
            sequences = [step.row.passes] if step.row.passes else [its_class.arguments for its_class in machine.classes]
        for sequence in sequences:
            has_gap = False  # registers are filled in order, so an old value after an empty register is no argument
            for register in sequence:
                found = origins(state[register]) if register in state else {Origin.USED}
                if any(self._puts_back(each.lost_at, register) for each in state.get(register, ()) if each.lost_at):
                    found = {Origin.USED}
                has_gap |= found == {Origin.LOST} and not step.row.passes
                if found & WRITTEN or not (has_gap or found == {Origin.LOST}):
                    yield register, self._bits(register, state)
        if step.kind in ("call", "tail"):
            yield from ((register, self._bits(register, state)) for register in self._extra_arguments(step, state))

    def _stated(self, step: Step, routine: Routine) -> Mapping[str, int] | None:
        """All that it reads, if a prototype or the table of system calls says."""
        if step.row.passes:
            known = self.machine.compiler.system_calls.get(-1 if step.call_number is None else step.call_number)
            return {r: self.machine.bits_of(r) for r in known.reads} if known and not known.is_ambiguous else None
        if step.kind == "return":
            prototype = self.graph.own_prototype(routine) if routine in self.graph.visible else None
            return prototype and prototype.results
        prototype = self.graph.prototype(step)
        return prototype.arguments if prototype and not prototype.is_variadic else None

    def _extra_arguments(self, call: Step, state: Contents) -> Iterator[str]:
        """Such as a static link, the count of floats in %al, or the callee's own address in $t9."""
        machine, named = self.machine, {mention.place for mention in call.mentions}
        for register, contents in state.items():
            if register in machine.arguments or register in machine.kept:
                continue
            found = origins(contents)
            if register in machine.extra_arguments:
                if register in named or found & {Origin.FRESH, Origin.ARRIVED} or any(c.is_number for c in contents):
                    yield register
            elif (register == machine.callee_address) if register in named else Origin.FRESH in found:
                yield register

    def _is_surely_read(self, register: str, step: Step, state: Contents, routine: Routine) -> bool:
        callee, prototype = self.graph.callee(step), self.graph.prototype(step)
        if register in (prototype.arguments if prototype else self._stated(step, routine) or ()):
            return True
        if register not in self._possible[step] or (callee and register in self.contents[callee].parameters):
            return True
        return register in state and Origin.FRESH in origins(state[register])

    def _solve(self, routine: Routine) -> None:
        live: Live = backward(routine, lambda step, live: self._step_back(routine, step, live), largest_of_each)
        for name in [name for name in live if name.startswith(_SAVED)]:
            live[name.removeprefix(_SAVED)] = live.pop(name)
        touched = self.graph.touches[routine]
        parameters = {r: bits for r, bits in live.items() if r in touched and r in self.machine.class_of}
        if parameters != self.parameters[routine]:
            self.parameters[routine] = parameters
            self._waiting.update(dict.fromkeys(self.graph.callers[routine]))

    def _step_back(self, routine: Routine, step: Step, live: Live) -> None:
        """From what is live after the step to what is live before it."""
        self.live_after[step] = frozenset(live)
        if step.kind in ("frame", "nothing"):
            return
        if step.kind in ("return", "tail"):
            live.update(self.returned[routine])
        if step.kind == "return":
            state = self.contents[routine].before[step]
            live.update({register: min(bits, self._bits(register, state)) for register, bits in live.items()})
            step.passed = largest_of_each(live, self._possible[step])
        elif step.kind in ("call", "tail"):
            step.passed = self._across_call(routine, step, live)
        elif step.row.passes:
            step.passed = self._possible[step]
        if step.kind == "move" and step.destination.place in self.machine.class_of:
            if step.destination.place not in live and (step.saves or step.source.place):
                return
            if step.saves and not step.source.place:
                live[_SAVED + step.saves] = self._bits(step.saves)
        elif step.kind == "move" and step.saves and step.destination.offset is not None:
            return
        for place, bits in step.writes():
            if live.get(place, 0) <= bits or not step.keeps_rest_of(place):
                live.pop(place, None)
        for register in step.row.clobbers:
            live.pop(register, None)
        for place, bits in () if step.repeats_operand else step.reads():
            live[place] = max(bits, live.get(place, 0))

    def _across_call(self, routine: Routine, call: Step, live: Live) -> Live:
        """Takes the caller-saved registers out of `live`, and returns those that the call reads."""
        graph, machine, callee = self.graph, self.machine, self.graph.callee(call)
        state, possible = self.contents[routine].before[call], self._possible[call]
        if call.kind == "tail" and routine in graph.visible:
            changed = graph.touches[callee] if callee else machine.results
            handed_on = (r for r in machine.results if r in changed or origins(state[r]) != {Origin.LOST})
            live.update({register: self._bits(register) for register in handed_on if not graph.prototype(call)})
        after = {r: live.pop(r) for r in machine.lost_in_calls if r in live and r != machine.return_address}
        self._results[call] = {register: self._bits(register) for register in after}
        if not callee:
            # The convention keeps none of them. Code that counts on one all the same gets what it got before.
            may_keep_results, prototype = call.target in graph.opaque, graph.prototype(call)
            results = () if may_keep_results else prototype.results if prototype else machine.results
            kept = {r: bits for r, bits in after.items() if r not in results}
            passed = largest_of_each(possible, {r: bits for r, bits in kept.items() if _holds_a_value(state, r)})
            for candidate in () if call.target else graph.addressed:
                private = self.contents[candidate].parameters - set(machine.arguments)
                passed |= {r: self._bits(r) for r in sorted(private) if _holds_a_value(state, r)}
            return passed
        if (returned := largest_of_each(self.returned[callee], after)) != self.returned[callee]:
            self.returned[callee] = returned
            self._waiting[callee] = None
        named, passed = self.contents[callee].parameters, {}
        for register, bits in self.parameters[callee].items():
            is_conventional = register in machine.arguments or register in machine.extra_arguments
            if register in possible or register in named or not is_conventional or register in after:
                passed[register] = min(bits, self._bits(register, state))
        kept = {r: bits for r, bits in after.items() if r not in graph.changes[callee]}
        return largest_of_each(passed, {r: min(bits, self._bits(r, state)) for r, bits in kept.items()})

    def _note_lost_values(self, routine: Routine) -> None:
        """It is a fault to compute with a register after a call has destroyed the value that was put there."""
        machine = self.machine
        for (step, register), contents in self.contents[routine].reads_lost.items():
            calls = [each.lost_at for each in contents if each.lost_at and self._destroys(each.lost_at, register)]
            if not calls or not _computes_with(step, register):
                continue
            call = min(calls, key=lambda each: each.line)
            message = f"`{step.text}` reads {machine.spelled(register)}, which is caller-saved"
            if origins(contents) == {Origin.LOST}:
                routine.wrong(step, f"{message} and does not outlast `{call.text}` on line {call.line}")
            elif not self.doubts[routine]:
                message += f"; that is wrong if a run comes there from `{call.text}` on line {call.line}"
                self.doubts[routine].append(f"line {step.line}: {message}")

    def _puts_back(self, call: Step, register: str) -> bool:
        """Whether the callee seems to restore a register that the convention lets it change."""
        before = self.contents[callee].before if (callee := self.graph.callee(call)) else {}
        at_returns = [origins(state[register]) for step, state in before.items() if step.kind == "return"]
        return bool(at_returns) and all(found == {Origin.FRESH} for found in at_returns)

    def _destroys(self, call: Step, register: str) -> bool:
        """A function of the file may have its own convention, and put the register back or return a result there."""
        if not (callee := self.graph.callee(call)):
            return True
        at_exits = [state[register] for step, state in self.contents[callee].before.items() if step.exits]
        is_delivered = any(origins(contents) & {Origin.FRESH, Origin.LEFT} for contents in at_exits)
        return not is_delivered and register not in self.parameters[callee]


_SAVED = "the saved "  # before a register's name: its value on entry, wherever the frame keeps it


def _holds_a_value(state: Contents, register: str) -> bool:
    return any(each.origin is not Origin.LOST or each.lost_at for each in state[register])


def _computes_with(step: Step, register: str) -> bool:
    """Compilers do copy registers that hold nothing, and write them by ways such as `or $-1, r` and `sbb r, r`."""
    if step.kind == "move":
        return any(m.memory and register in (m.memory.base, m.memory.index) for m in step.mentions)
    is_overwritten = any(place == register for place, _ in step.writes())
    return not is_overwritten or not step.row.properties.isdisjoint(("adds", "subtracts"))
