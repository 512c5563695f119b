"""Say why reads go wrong: one fault for each cause, with a path on which it happens."""

from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property

from attrs import evolve

from alloc.check.claims import Claim, Point, Read, Trace
from alloc.check.fault import Fault, some_of
from alloc.check.state import HALF, Constant, Exit, Part, SolutionStep, State, Value, Written, whole_of
from alloc.check.wording import Wording
from alloc.model.code import Site, constant_value
from alloc.model.solution import Move, Recompute, Swap
from alloc.targets.rewritten import SAY_IT_IS_FINAL, Unknowns
from dataflow.ir import Expr
from dataflow.ir.machine import Location
from dataflow.ir.spelling import operand_text
from dataflow.reachability import reachable_from, way_back

_WITH_PATHS = 200  # each replays the function, so further faults go without
_MOST_DOUBTS = 3  # one remedy settles them all
_SAY_THE_WIDTHS = "To say how wide arguments and results are, give their C prototypes with --signatures FILE."
_SAY_THE_SYSTEM = (
    "Give --machine a spec that says what your system does: a row in [system_calls], "
    "or `repeats_first_operand = []` under [assembly] for the `div` of SPIM and MARS."
)


def at_entry(trace: Trace) -> dict[int, Location]:
    """Where variables are on entry. One in memory is at home, and a register of machine code is in itself."""
    solution, code = trace.solution, trace.solution.code
    is_physical = code.is_machine_code and not code.machine.is_uniform
    registers = {v: code.machine.register(name) for v, name in enumerate(code.variables) if is_physical}
    taken = set(solution.arrivals.values())
    usual = {v: place for v, place in (*registers.items(), *solution.homes.items()) if place and place not in taken}
    return usual | solution.arrivals


def wrong_reads(trace: Trace, wording: Wording, unknowns: Unknowns) -> list[Fault]:
    return _Witness(trace, wording, unknowns).faults()


def paths_to_wrong_reads(trace: Trace, wording: Wording) -> Iterator[list[int]]:
    """For each cause, the stretches from the entry to a read that it spoils."""
    witness = _Witness(trace, wording, Unknowns())
    causes = witness.by_cause([read for read in witness.wrong_reads() if not read.constraint.optional])
    return (witness.path(reads[0]) for reads in causes)


def reads_are_right(trace: Trace) -> bool:
    """Of a trace that takes operands in one order. It is quicker than to say what is wrong."""
    is_refuted = any(read.claim is False for ways in trace.reads for read in ways[0])
    return not (is_refuted or trace.false or _false_on_entry(trace))


def _false_on_entry(trace: Trace) -> list[Point]:
    code, entry = trace.solution.code, at_entry(trace)
    given = {code.number[name] for name in code.function.params} | code.in_memory

    def is_undefined(variable: int) -> bool:
        """To read it is then the original's mistake, and any value will do."""
        is_register = not code.machine.is_uniform and code.machine.register(code.variables[variable])
        is_given = variable in given or (code.is_machine_code and is_register)
        return not (is_given or code.function.traits.implicit_inputs)

    def holds(claim: Claim) -> bool:
        place, variable, width = claim
        if isinstance(variable, Constant):
            return False
        is_exact = not (width.extends_found or width.extends_wanted)
        return is_undefined(variable) or (place is not None and entry.get(variable) == place and is_exact)

    return [(0, claim) for claim in trace.on_entry if not holds(claim)]


class _Witness:
    def __init__(self, trace: Trace, wording: Wording, unknowns: Unknowns) -> None:
        self.trace, self.wording, self.code, self.unknowns = trace, wording, trace.solution.code, unknowns
        self.entry = at_entry(trace)
        self.failing = trace.false | trace.resting_on(_false_on_entry(trace))
        self._causes: dict[Point, Hashable] = {}

    def _is_wrong(self, read: Read) -> bool:
        return not read.claim if isinstance(read.claim, bool) else (read.stretch, read.claim) in self.failing

    def wrong_reads(self) -> Iterator[Read]:
        """Where operands commute, those of the order that has the fewest."""
        for ways in self.trace.reads:
            yield from min(([read for read in way if self._is_wrong(read)] for way in ways), key=len)

    def faults(self) -> list[Fault]:
        """Doubts are left out where something is wrong for certain."""
        wrong = list(self.wrong_reads())
        faults = self._faults_of([read for read in wrong if not read.constraint.optional])
        if certain := [fault for fault in faults if fault.kind == "read"]:
            return certain
        return faults + self._faults_of([read for read in wrong if read.constraint.optional])

    def by_cause(self, reads: list[Read]) -> list[list[Read]]:
        rank = {stretch: n for n, stretch in enumerate(reversed(self.trace.stretches.graph.postorder))}
        by_cause: dict[Hashable, list[Read]] = {}
        for read in sorted(reads, key=lambda read: rank[read.stretch]):
            by_cause.setdefault(self._cause(read), []).append(read)
        return list(by_cause.values())

    def _faults_of(self, reads: list[Read]) -> list[Fault]:
        faults: dict[tuple[int, tuple[str, ...]], Fault] = {}
        for number, (first, *others) in enumerate(self.by_cause(reads)):
            if number >= (_MOST_DOUBTS if first.constraint.optional else _WITH_PATHS) and self.code.is_machine_code:
                break  # without its path, a fault cannot be told from a doubt
            fault = self._explained(first) if number < _WITH_PATHS else self._fault(first, "something else")
            if fault.kind == "guess" and others and not first.constraint.optional:
                fault = min(fault, self._explained(others[-1]), key=lambda each: each.kind == "guess")
            if lines := sorted({self.wording.line(self._site(read)) for read in others} - {fault.line}):
                noun = "lines" if len(lines) > 1 else "line"
                fault = evolve(fault, message=f"{fault.message}; the same spoils {noun} {some_of(lines, 8)}")
            faults.setdefault((fault.line, fault.names[:2]), fault)
        return sorted(faults.values(), key=lambda fault: fault.line)

    def _cause(self, read: Read) -> Hashable:
        """The write that parted the place from the variable. Reads that go wrong for one cause are one fault."""
        if isinstance(read.claim, bool) or read.claim[0] is None:
            return read.stretch, read.values
        point, passed = (read.stretch, read.claim), []
        while point not in self._causes:
            passed.append(point)
            earlier = self.failing[point]
            if earlier and earlier[1][0] is not None:
                point = earlier
            elif (source := earlier[0] if earlier else self.trace.refuter.get(point)) is None:
                self._causes[point] = point
            else:
                self._causes[point] = source, self.trace.values_before(source, point[1])
        self._causes |= dict.fromkeys(passed, self._causes[point])
        return self._causes[point]

    def path(self, read: Read) -> list[int]:
        """Stretches from the entry: a shortest way to where the claim is refuted, and on to the read."""
        backward = [read.stretch]
        if not isinstance(read.claim, bool):
            point = (read.stretch, read.claim)
            while earlier := self.failing[point]:
                point = earlier
                backward.append(point[0])
            if point in self.trace.refuter:
                backward.append(self.trace.refuter[point])
        backward[-1:] = way_back(self._toward_entry, backward[-1])
        return backward[::-1]

    @cached_property
    def _toward_entry(self) -> dict[int, int]:
        return reachable_from([0], self.trace.stretches.graph.successors.__getitem__)

    def _site(self, read: Read) -> Site:
        """What is read on leaving goes with the last instruction."""
        step = self.trace.stretches.steps[read.stretch][read.position]
        if isinstance(step, Exit):
            return (self.code.blocks[step.block] or self.code.sites)[-1]
        assert isinstance(step, Site)
        return step

    def _fault(self, read: Read, held: str, what: str = "", path: tuple[str, ...] = (), name: str = "") -> Fault:
        site, wanted = self._site(read), name or self.wording.variable(read.variable)
        reads = "may read" if read.constraint.optional else "should read"
        message = f"{self.wording.quoted(site)} {reads} {wanted} from {read.place}, but it holds {held}"
        return Fault("read", message, (wanted, str(read.place), what or held), self.wording.line(site), path)

    def _explained(self, read: Read) -> Fault:
        path, stretches = self.path(read), self.trace.stretches
        replay = _Replay(self.trace, self.wording, self.entry)
        steps = [step for stretch in path[:-1] for step in stretches.steps[stretch]]
        steps += stretches.steps[path[-1]][: read.position]
        for step in steps:
            replay.run(step)
        what, how = replay.content(read.place)
        found, wanted = replay.in_place(read.place), replay.in_variable(read.variable)
        name = replay.name_of(read.variable)
        held = f"an earlier value of {what}" if what == name else what
        if whole_of(found) == whole_of(wanted) and (cut := self._what_was_cut(name, found, wanted)):
            held = cut
        names = (self.wording.blocks[block] for stretch in path if (block := stretches.block[stretch]) is not None)
        blocks = tuple(filter(None, names))
        route = " -> ".join(blocks if len(blocks) <= 24 else (*blocks[:4], "...", *blocks[-19:]))
        fault = self._fault(read, f"{held} ({how}), on the path {route}", what, blocks, name)
        if read.constraint.optional:
            return evolve(fault, kind="guess", advice=self.unknowns.advice)
        if final := sorted(self.unknowns.may_not_return & replay.callees):
            message = f"{fault.message}; that is right if {final[0]} never returns"
            return evolve(fault, kind="guess", message=message, advice=SAY_IT_IS_FINAL)
        if self.unknowns.may_be_kept and self._is_right_if_kept(read, steps):
            message = f"{fault.message}; that may be right on a system where that instruction writes less"
            return evolve(fault, kind="guess", message=message, advice=_SAY_THE_SYSTEM)
        if whole_of(found) == whole_of(wanted) and self._may_be_narrow(read, found, wanted):
            message = f"{fault.message}; that is right only for a 32-bit value"
            return evolve(fault, kind="guess", message=message, advice=_SAY_THE_WIDTHS)
        if self._may_be_equal(whole_of(found), whole_of(wanted)):
            message = f"{fault.message}; if the two are equal, spell it as the original does"
            return evolve(fault, kind="mismatch", message=message)
        return fault

    def _what_was_cut(self, name: str, found: Value, wanted: Value) -> str:
        """Where the place has the right value, but not at the right width."""
        if isinstance(found, Part) and found.by:
            cause = f"{self.wording.quoted(found.by)} at line {self.wording.line(found.by)}"
            return f"only the low {found.bits} bits of {name}, since {cause} drops the rest"
        if isinstance(wanted, Part) and isinstance(wanted.by, Site):
            original = wanted.by.instruction
            return f"{name} without the extension that `{original}` makes at line {original.line} of the original"
        return ""

    def _may_be_narrow(self, read: Read, found: Value, wanted: Value) -> bool:
        """Whether the upper half may not matter: the value may fit in 32 bits, or be passed to what takes no more."""
        if not self.unknowns.advice or (isinstance(found, Part) and found.bits < HALF):  # only assembly hides widths
            return False
        whole, opcode = whole_of(wanted), self._site(read).instruction.opcode
        is_32_bits = isinstance(wanted, Part) or (isinstance(whole, Written | Constant) and whole.is_extended)
        if is_32_bits and (opcode.calls or opcode.exits or opcode.name == "pass"):
            return True
        is_extended = not isinstance(found, Part) or found.is_extended
        if isinstance(whole, Constant) and not (isinstance(whole.value, Expr) and whole.value.op == "argument"):
            return is_extended and whole.number is None
        line = whole.site.instruction.line if isinstance(whole, Written) else 0
        return is_extended and line in self.unknowns.may_be_narrow

    def _is_right_if_kept(self, read: Read, steps: list[SolutionStep]) -> bool:
        """Run the path again, as on a system that does not write the results on which systems differ."""
        state, has_kept = _Replay(self.trace, self.wording, self.entry), False
        for step in steps:
            kept = []
            if isinstance(step, Site) and (placement := self.trace.solution.placements.get(step.number)):
                for result, place in zip(step.results, placement.results):
                    if (step.instruction.line, self.code.variables[result.variable]) in self.unknowns.may_be_kept:
                        kept.append((result.variable, state.in_variable(result.variable), place, state.in_place(place)))
            state.run(step)
            for variable, value, place, content in kept:
                state.variables[variable], state.places[place], has_kept = value, content, True
        return has_kept and whole_of(state.in_place(read.place)) == whole_of(state.in_variable(read.variable))

    def _may_be_equal(self, found: Value, wanted: Value) -> bool:
        """Machine code has several ways to make one constant, such as `lui 1` and `li 4096`."""
        if not (self.code.is_machine_code and isinstance(found, Constant) and isinstance(wanted, Constant)):
            return False
        if found is wanted or (found.number is not None and wanted.number is not None):
            return False
        return all(found.value != constant_value(site.instruction) for site in self.code.sites if site.is_constant)


class _Replay(State):
    """One path, with how each place came by its value."""

    def __init__(self, trace: Trace, wording: Wording, entry: Mapping[int, Location]) -> None:
        super().__init__(trace.solution, trace.constants)
        self.wording = wording
        self.places = {place: variable for variable, place in entry.items()}
        self._first_write: dict[Location, str] = dict.fromkeys(self.places, "it arrived there")
        self._last_copy: dict[Location, tuple[Value, str]] = {}
        self.callees: set[str] = set()  # those that the path has returned from

    def run(self, step: SolutionStep) -> None:
        if isinstance(step, Move | Swap):
            pairs = [(step.source, step.target)] if isinstance(step, Move) else _both_ways(step)
            for source, target, value, how in [(s, t, self.in_place(s), self._first_write.get(s)) for s, t in pairs]:
                self._first_write[target] = how or "never written"
                self._last_copy[target] = whole_of(value), f"; copied from {source}{self._at(step)}"
        elif isinstance(step, Recompute):
            self._wrote(step.target, step)
        elif isinstance(step, Site) and (placement := self.solution.placements.get(step.number)):
            self.callees.add(step.instruction.callee or step.instruction.op)
            for place in placement.results:
                self._wrote(place, step)
        super().run(step)

    def _wrote(self, place: Location, step: Site | Recompute) -> None:
        self._first_write[place] = f"written{self._at(step)}"
        self._last_copy.pop(place, None)

    def _at(self, step: Site | Move | Swap | Recompute) -> str:
        return f" at line {line}" if (line := self.wording.line(step)) else ""

    def name_of(self, variable: int) -> str:
        """A real register of machine code says little, so it goes by a virtual one that it was copied from."""
        code, value = self.solution.code, whole_of(self.in_variable(variable))
        if code.is_machine_code and not code.machine.is_uniform and code.machine.register(code.variables[variable]):
            for other in reversed(self.variables):
                if whole_of(self.variables[other]) == value and not code.machine.register(code.variables[other]):
                    return self.wording.variable(other)
        return self.wording.variable(variable)

    def content(self, place: Location) -> tuple[str, str]:
        """What the place holds, and how that got there."""
        value, how = whole_of(self.in_place(place)), self._first_write.get(place, "never written")
        if isinstance(value, Written):
            how = f"written{self._at(value.site)}"
            what = "nothing" if value.variable is None else self.wording.variable(value.variable)
            if self.solution.code.is_machine_code and what == place:  # a register of the original says little
                return f"a result of {self.wording.quoted(value.site)}", how
            if value.variable is None:
                how = f"{self.wording.quoted(value.site)}{self._at(value.site)} overwrote it"
        elif isinstance(value, Constant):
            what = operand_text(value.value)
        else:
            what = self.wording.variable(value) if isinstance(value, int) else "nothing"
        holders = (v for v in range(len(self.solution.code.variables)) if whole_of(self.in_variable(v)) == value)
        names = sorted(map(self.wording.variable, holders))
        copied, route = self._last_copy.get(place, (None, ""))
        return " = ".join(names[:3]) if names and what not in names else what, how + route if copied == value else how


def _both_ways(swap: Swap) -> list[tuple[Location, Location]]:
    return [(swap.first, swap.second), (swap.second, swap.first)]
