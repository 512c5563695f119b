"""Decide what each web of stores and loads in a frame is.

    a variable      nothing but these instructions can reach it, so it could as well be in a register
    an argument     it is stored for a callee, or was stored by the caller
    own memory      anything else, above all what a pointer may reach

Once an address escapes, nothing in the text says how far it leads: an array may be walked from either end. So the
whole frame is then the function's own memory, but for the saved registers and for what the compiler's notes vouch for.
Own memory keeps its distance from the stack pointer on entry, so every address is what it was before.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from alloc.targets.assembly.recovery.addresses import escaping_addresses, idle_pops
from alloc.targets.assembly.recovery.call_graph import calls_in
from alloc.targets.assembly.recovery.compiler_notes import CompilerNotes, Variable, is_plain_variable
from alloc.targets.assembly.recovery.passing import Passing
from alloc.targets.assembly.recovery.stack_webs import Access, StackWebs, Web
from dataflow.formats.assembly.stack import Needs
from dataflow.formats.assembly.steps import Cell, Routine, Run, StackUse, Step

_USUAL_RED_ZONE = 128  # the bytes below the stack pointer that a function with no call may use, on x86-64
_LARGE_ARRAY = 16384  # the room that is left below an address, where all of the stack below the pointer may be used


class Claim(NamedTuple):
    """That a store may be an argument of a call."""

    store: Access
    depth: int  # of the stack at the call
    is_fresh: bool
    is_certain: bool


class Frame:
    """One function's."""

    def __init__(self, routine: Routine, passing: Passing, notes: CompilerNotes, declared: Sequence[Variable]) -> None:
        self.routine, self.passing, self.machine = routine, passing, passing.machine
        self._idle_pops = idle_pops(routine)
        self.stack = StackWebs(routine, self._idle_pops)
        self.escaping = list(escaping_addresses(routine))
        addresses = [address for _, address in self.escaping]
        self.deepest = min(step.depth_after or 0 for step in routine.steps())
        self.floor = min(self._floors(), default=0)
        # An address at the very top is a frame pointer, a static link, or that of an argument.
        self.hands_out_top = any(address >= -2 * self.machine.word_bytes for address in addresses)
        self.saves = {web for web in self.stack.webs if self._only_saves(web)}
        # The compiler's notes may show that no pointer leads to a web.
        self.private = set(filter(notes.is_spill, self.stack.webs))
        if self.escaping and not self.hands_out_top and self.machine.reaches(self.deepest):
            self.private.update(web for web in self.stack.webs if is_plain_variable(web, declared, addresses))
        self.needs = Needs()
        self.variables: list[Web] = []
        self.can_be_remade = True  # not if calls at several depths may find their arguments in its own memory
        self.left_out = 0  # the accesses that may be spill code, and are not counted as such
        self.may_answer_on_stack = (
            routine in passing.graph.with_hidden_callers
        )  # a caller may read what it leaves there
        self._arguments: dict[Web, int] = {}  # with the depth of their calls
        self._in_place: set[Web] = set()  # arguments that cannot be told from own memory

    @cached_property
    def use_of_callers_stack(self) -> StackUse:
        """Some compilers pass arguments below the stack pointer, where the callee's frame will be."""
        reads, writes = set[int](), set[int]()
        for access in self.stack.accesses:
            is_loaded = access.mention.role.reads and access.web.reads_entry and access.step not in self._idle_pops
            if is_loaded and (access.offset >= 0 or (access.finds_no_store and not self.escaping)):
                reads.update(access.bytes)
            if access.mention.role.writes and access.offset >= 0:
                writes.update(access.bytes)
        has_tail_call = any(call.kind == "tail" for call in calls_in(self.routine))
        reaches_up = self.hands_out_top or (bool(self.escaping) and not self.machine.pushed_by_call)
        pushed = self.machine.pushed_by_call
        reads, writes = ({byte - pushed for byte in each} for each in (reads, writes))
        return StackUse(frozenset(reads), frozenset(writes), not (has_tail_call or reaches_up))

    def reads_answer(self, call: Step, use: StackUse) -> bool:
        """Whether it loads anything that this callee may have stored."""
        return any(web.loads for web in self._touched_by(call, use))

    def settle(self, uses: Mapping[Step, StackUse]) -> None:
        """`uses` has the calls of functions that are known."""
        self._find_arguments(uses)
        for web, depth in self._arguments.items():
            for access in web.accesses:
                access.mention.cell = Cell.at("outgoing", access.offset - depth)
        others = (web for web in self.stack.webs if web not in self._arguments and web not in self._in_place)
        for web in others:
            if not self._is_unreachable(web):
                continue
            if web not in self.saves and all(self._only_aligns(access) for access in web.accesses):
                web.accesses[0].step.kind = "frame"
                self.stack.accesses.remove(web.accesses[0])
            else:
                self.variables.append(web)

    @staticmethod
    def _only_aligns(access: Access) -> bool:
        """A push that nothing reads."""
        return access.step.expanded and len(access.web.accesses) == 1

    @property
    def saved_registers(self) -> frozenset[str]:
        """The callee-saved registers that the frame stores, but for a frame pointer."""
        machine = self.machine
        saved = {store.step.saves for web in self.saves for store in web.stores}
        if any(
            step.address is not None and step.destination.place == machine.frame_pointer
            for step in self.routine.steps()
        ):
            saved.discard(machine.frame_pointer)
        return frozenset(saved.intersection(machine.callee_saved))

    def late_saves(self) -> Iterator[tuple[str, Run]]:
        """A compiler may save a register only on the path that needs it, which is called shrink-wrapping."""
        stores = [store.step for web in self.saves for store in web.stores]
        times = Counter(step.saves for step in stores)
        for run in self.routine.runs[1:]:
            yield from ((step.saves, run) for step in run.steps if step in stores and times[step.saves] == 1)

    def describe_memory(self, variables: set[Web]) -> None:
        """Fill in `needs`, once it is known which webs became variables."""
        needs = self.needs
        memory = [a for a in self.stack.accesses if a.web not in variables and a.web not in self._arguments]
        own = [access.bytes for access in memory if access.offset < 0]
        written = {byte for each in memory if each.mention.role.writes for byte in each.bytes}
        changed = {each.offset for each in memory if self.escaping or not written.isdisjoint(each.bytes)}
        needs.incoming = {a.offset: a.mention.role.bits for a in memory if a.offset >= 0 and a.offset not in changed}
        lowest = min([0, *(span.start for span in own), *(address for _, address in self.escaping)])
        needs.is_pinned = bool(self.escaping or needs.depth) or min(self.use_of_callers_stack.reads, default=0) < 0
        if needs.depth:
            if max(min(lowest, self.floor), self.deepest) < -needs.depth:
                self.can_be_remade = False
            needs.extent, needs.holes = range(-needs.depth, 0), self._holes(variables, own)
        elif self.escaping:
            needs.extent = range(min(lowest, self.floor, self.deepest), 0)
        elif own:
            needs.extent = range(lowest, max(span.stop for span in own))
        bases = [mention.memory.base for step in self.routine.steps() for mention in step.mentions if mention.memory]
        roots = bases.count(self.machine.compiler.root_stack) if self.machine.compiler.root_stack else 0
        self.left_out = roots + sum(access.offset not in needs.incoming for access in memory)

    def _floors(self) -> Iterator[int]:
        """A pointer leads only to memory that is allocated when the pointer is made or used."""
        makes_calls = any(call.kind == "call" for call in calls_in(self.routine))
        for step, address in self.escaping:
            assert step.depth is not None
            if makes_calls:
                yield min(address, self.deepest) if address < step.depth else step.depth
            elif self.machine.red_zone > _USUAL_RED_ZONE and address < step.depth:
                yield min(self.deepest, address - _LARGE_ARRAY)
            else:
                yield min(address, self.deepest - min(self.machine.red_zone, _USUAL_RED_ZONE))
        pointer = self.machine.frame_pointer
        for step in self.routine.steps() if self.escaping else ():
            if step.kind != "frame" and pointer in step.pointers and any(r == pointer for r, _ in step.reads()):
                yield step.depth or 0

    def _only_saves(self, web: Web) -> bool:
        saved = {access.step.saves for access in web.accesses}
        return "" not in saved and not any(self.passing.reads_entry_value(self.routine, each) for each in saved)

    def _is_out_of_reach(self, web: Web) -> bool:
        """Of every pointer. A pushed word is a thing of its own, so a pointer to what lies above it does not count."""
        if not self.escaping or web in self.saves or web in self.private or web.bytes.stop <= self.floor:
            return True
        is_pushed = all(access.step.expanded for access in web.accesses)
        return is_pushed and not self.hands_out_top and all(at >= web.bytes.stop for _, at in self.escaping)

    def _is_unreachable(self, web: Web) -> bool:
        """By pointers, and by callers."""
        if web.bytes.stop <= 0:
            return self._is_out_of_reach(web) and not any(access.finds_no_store for access in web.accesses)
        is_home = not self.may_answer_on_stack and web.bytes.start >= 0 and web.bytes.stop <= self.machine.home_area
        return is_home and not web.reads_entry and (not self.escaping or web in self.private)

    def _find_arguments(self, uses: Mapping[Step, StackUse]) -> None:
        """Arguments move to the bottom of the new frame if they all can. If not, the frame keeps its size."""
        claims = {call: list(self._claims(call, uses.get(call))) for call in self.stack.at_call}
        bound = [call for call, found in claims.items() if self._is_bound_to_its_depth(call, uses.get(call), found)]
        depths = {call.depth or 0 for call, found in claims.items() if found or call in bound}
        if bound or (len(depths) > 1 and self._would_collide(claims)):
            self._in_place = {claim.store.web for found in claims.values() for claim in found}
            self._in_place.update(web for call in bound if call in uses for web in self._touched_by(call, uses[call]))
            self.needs.depth, self.can_be_remade = -min(depths), len(depths) == 1 and min(depths) < 0
            return
        for call, found in claims.items():
            self._arguments.update((claim.store.web, claim.depth) for claim in found)
            accessed = (access for claim in found for access in claim.store.web.accesses)
            cells = {each.offset - (call.depth or 0): len(each.bytes) for each in accessed}
            if use := uses.get(call):
                cells.setdefault(max(use.reads | use.writes, default=-1), 1)
            self.needs.outgoing[call] = {position: size for position, size in cells.items() if position >= 0}

    def _is_bound_to_its_depth(self, call: Step, use: StackUse | None, claims: list[Claim]) -> bool:
        """Whether the callee may find something on the stack that is also the function's own memory."""
        stays = not all(map(self._may_move, claims))
        return stays or self._shares_memory(call, use, claims) or self._may_fill_by_pointer(call, use)

    def _would_collide(self, claims: Mapping[Step, list[Claim]]) -> bool:
        """In the new frame all calls are made at one depth, so no argument may wait there during another's call."""
        depth_of: dict[Web, int] = {}
        for store, depth, is_fresh, _ in (claim for found in claims.values() for claim in found):
            if depth_of.setdefault(store.web, depth) != depth or not is_fresh:
                return True
        waiting = (
            each.store.web for call in claims if claims[call] for each in self.stack.at_call[call] if not each.is_fresh
        )
        return any(web in depth_of and web.loads for web in waiting)

    def _claims(self, call: Step, use: StackUse | None) -> Iterator[Claim]:
        machine, depth = self.machine, call.depth or 0
        stacked = [each for each in self.stack.at_call[call] if each.store.web not in self.saves]
        taken = {depth + byte for byte in use.reads} if use else set()
        answered = {depth + byte for byte in use.writes} if use else set()
        for store, is_fresh in stacked:
            if not taken.isdisjoint(store.bytes) or (store.web.loads and not answered.isdisjoint(store.bytes)):
                yield Claim(store, depth, is_fresh, True)
        if use and use.is_complete:
            return
        if call.target in self.passing.graph.opaque:
            # It may have a convention of its own, so any store that serves no other purpose may be for it.
            unread = (store for store, is_fresh in stacked if is_fresh and store.offset < 0 and not store.is_read_back)
            yield from (Claim(store, depth, True, False) for store in unread if not self._is_from_top(store.step))
        # The callee may overwrite its arguments, so they end below the first thing that is needed after a call.
        bottom = depth + (0 if use else machine.home_area)
        lasting = (s for s, _ in self.stack.at_call[call] if s.outlasts_a_call or (s.web in self.saves and s.web.loads))
        top = min((store.offset for store in lasting if store.offset >= bottom), default=0)
        is_full = self.passing.fills_its_registers(self.routine, call)
        found = []
        for store, is_fresh in stacked:
            if not bottom <= store.offset < top or store.step in self.passing.contents[self.routine].moves_nothing:
                continue
            from_bottom = not self._is_from_top(store.step)
            if not is_fresh and store.web.loads and not store.is_read_back:
                continue
            is_only_stored = not store.is_read_back and store.web not in self.private
            if (is_only_stored and from_bottom) or (is_full and is_fresh and (is_only_stored or from_bottom)):
                found.append(Claim(store, depth, is_fresh, False))
        # With registers to spare, only a structure goes on the stack, and then from the very bottom.
        if is_full or any(claim.store.offset < bottom + 2 * machine.word_bytes for claim in found):
            yield from (claim for claim in found if claim.store.web not in self.private)
        elif self._repeats_arguments(call):
            yield from found

    def _is_from_top(self, step: Step) -> bool:
        """Whether it counts from a frame pointer. Compilers count arguments from the stack pointer."""
        machine = self.machine
        is_at_top = step.pointers.get(machine.frame_pointer, self.deepest - 1) >= -2 * machine.word_bytes
        return is_at_top and machine.stack_pointer not in step.pointers

    def _repeats_arguments(self, call: Step) -> bool:
        """Whether its last argument register may hold what arrived there, so that the next goes on the stack."""
        return any(its_class.arguments[-1] in call.passed for its_class in self.machine.classes if its_class.arguments)

    def _may_move(self, claim: Claim) -> bool:
        """Whether the store is nothing but an argument, and so can go wherever the new frame has its arguments."""
        web = claim.store.web
        return self._is_out_of_reach(web) and (claim.is_certain or not any(s.is_read_back for s in web.stores))

    def _may_fill_by_pointer(self, call: Step, use: StackUse | None) -> bool:
        """As when `memcpy` copies a structure to the bottom of the frame."""
        if use and use.is_complete and not use.reads:
            return False
        bottom = (call.depth or 0) + self.machine.home_area
        reach = bottom + max(use.reads) + 1 if use and use.is_complete else bottom + 1
        is_full = self._repeats_arguments(call)
        for step, address in self.escaping:
            is_low = address < reach or (is_full and self._is_stored_up_to(call, bottom, address))
            if is_low and step.depth == call.depth and not self._is_from_top(step):
                return True
        return False

    def _is_stored_up_to(self, call: Step, bottom: int, address: int) -> bool:
        """Whether there may be arguments in every word from the bottom to the address."""
        word = self.machine.word_bytes
        stored = {
            byte // word for each, _ in self.stack.at_call[call] if not each.outlasts_a_call for byte in each.bytes
        }
        return all(byte // word in stored for byte in range(bottom, address - word, word))

    def _shares_memory(self, call: Step, use: StackUse | None, claims: list[Claim]) -> bool:
        """Whether the callee surely reads what no store of ours gave it, or leaves a result on our stack."""
        if not use:
            return False
        stored = {byte - claim.depth for claim in claims for byte in claim.store.bytes}
        is_answered = any(
            access.mention.role.reads and access.finds_no_store
            for web in self._touched_by(call, use)
            for access in web.accesses
        )
        return is_answered or (bool(self.escaping) and not stored.issuperset(b for b in use.reads if b >= 0))

    def _touched_by(self, call: Step, use: StackUse) -> Iterator[Web]:
        written = {(call.depth or 0) + byte for byte in use.writes}
        return (web for web in self.stack.webs if written and not written.isdisjoint(web.bytes))

    def _holes(self, variables: set[Web], own: list[range]) -> tuple[int, ...]:
        """The words of the old frame that are free for saved registers and slots."""
        word = self.machine.word_bytes
        vacated = (web for web in variables if not self.escaping or web in self.saves or web in self.private)
        free = {byte for web in vacated for byte in web.bytes}.difference(*own)
        words = range(self.machine.home_area - self.needs.depth, 0, word)
        return tuple(start for start in words if free.issuperset(range(start, start + word)))
