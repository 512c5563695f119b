"""Find the moves that an allocation could do without, by coalescing its own registers (Chaitin 1981).

    rsi = rdx                       The web of rsi runs from the first move to the second. Nothing else needs rdx
    rsi = rsi + rcx                 meanwhile, so rsi can be renamed to rdx there, and both moves go.
    rdx = rsi

A web is a register from the instructions that write it to those that read what they wrote.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from alloc.check.state import Exit, Scratch, SolutionStep, Stretches
from alloc.model.code import Operand, Site
from alloc.model.solution import Move, Recompute, Solution, Swap
from dataflow.engine.equations import GraphEquations
from dataflow.engine.lattices import Lattice
from dataflow.engine.solver import fixpoint
from dataflow.ir.machine import Location, Register
from dataflow.union_find import UnionFind

Allowed = tuple[Register, ...] | None  # the registers that a mention may be renamed to; None for any of its class


class _Effect(NamedTuple):
    reads: list[tuple[Location, Allowed]]
    writes: list[tuple[Location, Allowed]]
    clobbers: frozenset[Register] = frozenset()
    tied: tuple[Location, ...] = ()  # read and written under one name
    overlaps: bool = False  # whether it may write before it has read
    move: Move | None = None  # if it is one between registers


def coalescable_moves(solution: Solution, weight: Callable[[Move], int]) -> Iterator[Move]:
    """All of them can go together. The heaviest get the first chance."""
    webs = _Webs(solution)
    for move, source, target in sorted(webs.moves, key=lambda each: -weight(each[0])):
        if webs.coalesce(source, target):
            yield move


def _is_register(place: Location) -> bool:
    return isinstance(place, Register) and not isinstance(place, Scratch)


def _effect(step: SolutionStep, solution: Solution) -> _Effect:
    def mentions(operands: tuple[Operand, ...], places: tuple[Location, ...]) -> list[tuple[Location, Allowed]]:
        return [(place, operand.registers) for operand, place in zip(operands, places) if _is_register(place)]

    match step:
        case Move(source, target):
            reads, writes = ([(place, None)] if _is_register(place) else [] for place in (source, target))
            return _Effect([*reads], [*writes], move=step if reads and writes else None)
        case Recompute(_, target) if _is_register(target):
            return _Effect([], [(target, None)])
        case Swap(first, second):
            return _Effect([(first, ()), (second, ())], [(first, ()), (second, ())])
        case Exit(block):
            return _Effect(mentions(solution.code.leaving[block], solution.leaving.get(block, ())), [])
        case Site() if placement := solution.placements.get(step.number):
            tied = tuple(at for result, at in zip(step.results, placement.results) if result.tied is not None)
            overlaps = any(result.early for result in step.results) or any(use.late for use in step.uses)
            reading, writing = mentions(step.uses, placement.uses), mentions(step.results, placement.results)
            return _Effect(reading, writing, step.clobbers, tied, overlaps)
    return _Effect([], [])


class _Webs:
    """Each mention of a register starts as a web of its own, with a number. Those that must have one name merge."""

    def __init__(self, solution: Solution) -> None:
        self.machine, stretches = solution.code.machine, Stretches(solution)
        self.effects = [[_effect(step, solution) for step in steps] for steps in stretches.steps]
        arriving = [(at, solution.code.arrival(v).registers) for v, at in solution.arrivals.items() if _is_register(at)]
        self.effects[0].insert(0, _Effect([], [*arriving]))
        self.register: list[Location] = []  # by web
        self.allowed: list[set[Register]] = []
        self.moves: list[tuple[Move, int, int]] = []
        self._joined: list[tuple[int, int]] = []
        self._interfering: list[tuple[int, list[int]]] = []
        nothing: frozenset[Location] = frozenset()
        liveness = GraphEquations("backward", Lattice(nothing, frozenset.union), self._live_before, lambda _: nothing)
        live_out = fixpoint(stretches.graph, liveness).incoming
        ends = [{register: self._new(register) for register in sorted(live)} for live in live_out]
        starts = [self._walk(effects, dict(end)) for effects, end in zip(self.effects, ends)]
        for end, successors in zip(ends, stretches.graph.successors):
            self._joined += [(end[r], web) for successor in successors for r, web in starts[successor].items()]
        self.same = UnionFind(len(self.register))
        self.neighbors: list[set[int]] = [set() for _ in self.register]
        for first, second in self._joined:
            self._merge(self.same.find(first), self.same.find(second))
        root = self.same.resolved()
        for web, others in self._interfering:
            for other in others:
                if root[other] != root[web]:
                    self.neighbors[root[web]].add(root[other])
                    self.neighbors[root[other]].add(root[web])

    def coalesce(self, source: int, target: int) -> bool:
        """Give one of the two the register of the other, if that can be done."""
        source, target = self.same.find(source), self.same.find(target)
        if source == target or self.register[source] == self.register[target]:
            self._merge(target, source)
            return True
        for renamed, kept in (target, source), (source, target):
            taken = {self.register[self.same.find(neighbor)] for neighbor in self.neighbors[renamed]}
            if self.register[kept] in self.allowed[renamed] and self.register[kept] not in taken:
                self._merge(renamed, kept)
                return True
        return False

    def _merge(self, web: int, into: int) -> None:
        self.same.merge(web, into)
        self.allowed[into] &= self.allowed[web]
        self.neighbors[into] |= self.neighbors[web]

    def _new(self, register: Location) -> int:
        self.register.append(register)
        self.allowed.append(set(self.machine.class_of[register].registers))
        return len(self.register) - 1

    def _live_before(self, stretch: int, after: frozenset[Location]) -> frozenset[Location]:
        live = set(after)
        for effect in reversed(self.effects[stretch]):
            live.difference_update(effect.clobbers, (register for register, _ in effect.writes))
            live.update(register for register, _ in effect.reads)
        return frozenset(live)

    def _walk(self, effects: list[_Effect], live: dict[Location, int]) -> dict[Location, int]:
        """From the end of a stretch to its start, with the web of each live register."""
        for effect in reversed(effects):
            written = {r: self._mention(r, allowed, live) for r, allowed in effect.writes}
            after = dict(live)
            for register in (*written, *effect.clobbers):
                live.pop(register, None)
            passing = list(live.values())
            read = {r: self._mention(r, allowed, live) for r, allowed in effect.reads}
            self._joined += [(read[r], written[r]) for r in effect.tied if r in read and r in written]
            if effect.move:
                self.moves.append((effect.move, read[effect.move.source], written[effect.move.target]))
                after.pop(effect.move.source, None)  # a copy does not interfere with its source
            overlapping = list(read.values()) if effect.overlaps else []
            self._interfering += [(web, [*after.values(), *overlapping]) for web in written.values()]
            for web in (*passing, *overlapping) if effect.clobbers else ():
                self.allowed[web] -= effect.clobbers
        return live

    def _mention(self, register: Location, allowed: Allowed, live: dict[Location, int]) -> int:
        if register not in live:
            live[register] = self._new(register)
        if allowed is not None:
            self.allowed[live[register]].intersection_update(allowed)
        return live[register]
