"""What a checked rewrite costs: the charges of its solution, weighted as its own blocks are."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from attrs import evolve

from alloc.check.alignment import Alignment, UnrolledBlock
from alloc.check.reading import Reading
from alloc.check.state import NarrowMove, Scratch
from alloc.judge.coalescable import coalescable_moves
from alloc.judge.loop_costs import WeightedCharges
from alloc.model.code import ENTRY, Code, constant_value, is_constant
from alloc.model.cost import SAVED, Charge, CostModel, Weights, charges, count_of, model_name, saved_registers
from alloc.model.solution import Edit, Move, Placement, Recompute, Solution
from dataflow.cfg import Cfg, LoopForest
from dataflow.errors import UnsupportedError
from dataflow.ir.machine import Register, Slot

_WAY_IN = (ENTRY, 0)


def bill(reading: Reading, model: CostModel, inputs: Collection[str]) -> WeightedCharges:
    """A variable in memory has its home from the start, but only the `inputs` are charged for arriving there."""
    alignment, solution = reading.alignment, reading.solution
    assert alignment and solution
    code, places = solution.code, alignment.places
    # Unrolling may repeat a rewritten block. It is charged once, at the weight of all its runs.
    first = {piece.source: block for block, piece in reversed(list(enumerate(alignment.pieces))) if piece.source}
    counted = {block for name, block in first.items() if name != places.given.unwritten}
    priced = evolve(
        solution,
        arrivals={},
        placements={site: at for site, at in solution.placements.items() if code.sites[site].block in counted}
        | dict.fromkeys(_repeated_constants(alignment, solution), Placement((), ())),
        before=dict(_added_edits(alignment, solution, counted)),
    )
    passed = set(inputs).difference(alignment.original.globals)
    arriving = {*map(places, places.text.params), *(at for name, at in reading.inputs.items() if name in passed)}
    saved = {*saved_registers(solution), *places.given.saved}
    found = [charge for charge in charges(priced) if charge.kind != "saved"]
    found += [Charge("stores", _WAY_IN) for place in arriving if isinstance(place, Slot)]
    found += [*_unlisted_moves(solution, counted), *_added_jumps(alignment, solution, counted)]
    found += [Charge("constants", first[name], n) for name, n in places.given.addressing.items() if name in first]
    original = alignment.original
    if model_name(model) in ("profile", "frequency"):
        cfg = Cfg.of(original)
        weights = Weights.of(original.name, cfg, model)
        entry, by_block = weights.entry, _runs(alignment, cfg, weights, is_measured=model_name(model) == "profile")
    else:
        cfg = Cfg.of(places.function)
        entry, by_block = 1, Counter(dict(zip(cfg.names, Weights.of(original.name, cfg, model).blocks)))
    by_piece = [by_block[piece.source or ""] for piece in alignment.pieces]
    for register in sorted(saved):
        block = first.get(places.given.saved_late.get(register, ""))
        found.append(SAVED._replace(where=block) if block is not None and by_piece[block] < entry else SAVED)
    return WeightedCharges(found, Weights(by_piece, {_WAY_IN: entry}, count_of(model)), _blocks_behind(reading))


def _is_unlisted(edit: Edit) -> bool:
    """A move of a register to itself, or one that breaks a cycle of phis. It runs, but is not among the `copies`."""
    if not (isinstance(edit, Move) and isinstance(edit.source, Register) and isinstance(edit.target, Register)):
        return False
    return edit.source == edit.target or Scratch in (type(edit.source), type(edit.target))


def _is_own(edit: Edit) -> bool:
    """An extension between registers, which the original has too."""
    return isinstance(edit, NarrowMove) and edit.is_own and isinstance(edit.source, Register)


def _unlisted_moves(solution: Solution, counted: set[int]) -> Iterator[Charge]:
    for where, edits in solution.edits():
        if where in counted:
            yield from (Charge("moves", where) for edit in edits if _is_unlisted(edit) and not _is_own(edit))


def _added_jumps(alignment: Alignment, solution: Solution, counted: set[int]) -> Iterator[Charge]:
    """One for each block of edits on a critical edge of the original, unless it falls into the next block."""
    original, rewritten = Code(alignment.original, solution.code.machine), alignment.places.function
    number, cfg = original.cfg.number, solution.code.cfg
    following = {block.name: after.name for block, after in pairwise(rewritten.blocks)}
    for (source, target), way in (branch for piece in alignment.pieces for branch in piece.branches):
        edge, block = (number[source], number[target]), cfg.number[way]
        if alignment.pieces[block].source is None:  # it has only the original's own copies
            block = cfg.successors[block][0]
        pad = alignment.pieces[block]
        if pad.source is None or pad.covers or len(rewritten.predecessors[pad.source]) > 1 or block not in counted:
            continue
        jumps = rewritten.successors[pad.source] != (following.get(pad.source),)
        if jumps and original.needs_jump(edge) and any(row.edits for row in pad.rows):
            yield Charge("jumps", block)


def _repeated_constants(alignment: Alignment, solution: Solution) -> Iterator[int]:
    """The sites of constants that unrolling added. They must not excuse a recomputation."""
    unseen = {id(instruction) for instruction in alignment.original.instructions()}
    for site in solution.code.sites:
        if site.is_constant and site.number not in solution.placements and id(site.instruction) not in unseen:
            yield site.number
        unseen.discard(id(site.instruction))


def _added_edits(alignment: Alignment, solution: Solution, counted: set[int]) -> Iterator[tuple[int, list[Edit]]]:
    """Less what stands in no text, as the moves through a scratch register; and constants such as a slot's address."""
    own = {constant_value(i) for i in alignment.original.instructions() if is_constant(i)}

    def is_added(edit: Edit) -> bool:
        if isinstance(edit, Recompute):
            is_immediate = isinstance(edit.target, Scratch) and edit.target in alignment.twins.literals
            return constant_value(edit.constant) in own and not is_immediate
        return not (_is_unlisted(edit) or _is_own(edit))

    for site, edits in solution.before.items():
        if solution.code.sites[site].block in counted:
            yield site, list(filter(is_added, edits))


def _runs(alignment: Alignment, cfg: Cfg, weights: Weights, is_measured: bool) -> Counter[str]:
    """How often each rewritten block runs. Each branch goes as its twin in the original does.

    Where the rewrite repeats a branch, an estimate is shared out evenly, but a measurement cannot be.
    """
    original, pieces = alignment.original, {piece.name: piece for piece in alignment.pieces}
    branches = [branch for piece in alignment.pieces for branch in piece.branches]
    repeats = Counter(edge for edge, _ in branches)
    if is_measured and len(repeats) < len(branches):
        message = f"{original.name} repeats a branch of the original, so the profile does not tell how often each ran"
        raise UnsupportedError(f"{message}; use --cost loops", alignment.places.text.file)
    runs = Counter({alignment.pieces[0].name: weights.entry})
    for (source, target), way in branches:
        runs[way] += weights.edges[cfg.number[source], cfg.number[target]] // repeats[source, target]
    jumps = {name: p.rows[-1].instruction.targets[0] for name, p in pieces.items() if p.rows[-1].twin is None}
    waiting = Counter(jumps.values())
    ready = [name for name in jumps if not waiting[name]]
    while ready:
        name = ready.pop()
        runs[jumps[name]] += runs[name]
        waiting[jumps[name]] -= 1
        if not waiting[jumps[name]] and jumps[name] in jumps:
            ready.append(jumps[name])
    for name in jumps:  # what is still waiting is a loop with no branch, which runs as often as in the original
        if waiting[name]:
            runs[name] = max((weights.blocks[cfg.number[c.block]] for c in pieces[name].covers), default=runs[name])
    by_block: Counter[str] = Counter()
    for name, piece in pieces.items():
        by_block[piece.source or ""] += runs[name]
    return by_block


class NeedlessMove(NamedTuple):
    line: int
    source: str
    target: str
    weight: int


def needless_moves(source: Solution | Reading, weights: Weights) -> list[NeedlessMove]:
    """The moves that a renaming of registers removes, the heaviest first. The lines of a reading are the rewrite's."""
    if isinstance(source, Solution):
        solution, code = source, source.code
        at_sites = (*solution.before.items(), *solution.after.items())
        lines = {id(edit): code.sites[site].instruction.line for site, edits in at_sites for edit in edits}
        lines |= {id(edit): code.cfg.blocks[edge[1]].line for edge, edits in solution.on_edge.items() for edit in edits}
    else:
        assert source.alignment and source.solution
        solution = source.solution
        lines = {id(e): text.line for piece in source.alignment.pieces for row in piece.rows for e, text in row.edits}
    weight_of = {id(edit): weights.at(where) for where, edits in solution.edits() for edit in edits}
    moves = coalescable_moves(solution, lambda move: weight_of[id(move)])
    found = (NeedlessMove(lines[id(m)], str(m.source), str(m.target), weight_of[id(m)]) for m in moves)
    return sorted(dict.fromkeys(found), key=lambda move: (-move.weight, move.line))


def _blocks_behind(reading: Reading) -> list[set[str]]:
    """For each block of the solution: the original's blocks that its innermost loop runs, if it is in a loop."""
    alignment = reading.alignment
    assert alignment
    cfg = Cfg.of(alignment.places.function)
    forest = LoopForest(cfg)
    loops = [forest.innermost[cfg.number[piece.source]] if piece.source else None for piece in alignment.pieces]
    covered: dict[object, set[str]] = {loop: set() for loop in (None, *forest.loops)}
    for piece, loop in zip(alignment.pieces, loops):
        if loop:
            covered[loop].update(cursor.block for cursor in piece.covers)
    for loop in reversed(forest.loops):
        if loop.parent:
            covered[loop.parent] |= covered[loop]
    return [covered[loop] for loop in loops]


def _only_returns(piece: UnrolledBlock) -> bool:
    """An epilogue that several returns share adds nothing that they would not."""
    return len(piece.covers) == 1 and piece.rows[-1].instruction.op == "ret" and not piece.rows[-1].edits


def departures(reading: Reading, inputs: Collection[str]) -> Iterable[str]:
    """What the rewrite does that no solution for the original could, and so the bound of exact-split does not cover."""
    alignment, solution = reading.alignment, reading.solution
    assert alignment and solution
    yield from reading.departures
    if alignment.places.given.saved_late:
        yield "saves callee-saved registers only on the paths that need them"
    if alignment.has_immediates:
        yield "writes a constant in place of a variable, so that it needs no register"
    if alignment.edits.bypasses_registers:
        yield "writes to a slot with no register on the way"
    sources = [piece.source for piece in alignment.pieces if piece.covers and not _only_returns(piece)]
    twins = [cursor for piece in alignment.pieces for cursor in piece.covers]
    if len(set(sources)) < len(sources):
        yield "merges code that the original has twice"
    if len(set(twins)) < len(twins):
        yield "repeats code that the original has once"
    if solution.code.in_memory - solution.homes.keys():
        yield "gives no home to a variable whose address is taken but never used"
    original = alignment.original
    placed = len(alignment.places.text.params) >= len(original.params) + len(inputs)
    if original.traits.implicit_inputs and not placed and set(inputs).difference(reading.inputs, original.globals):
        yield "gives no place to an input whose value is never used"
    commuting = (r.instruction for p in alignment.pieces for r in p.rows if r.twin and len(r.twin.orders) > 1)
    results = (result for i in commuting if i.signature for result in i.signature.results)
    if reading.commutes and any(result.tied is not None or result.fixed for result in results):
        yield "commutes the operands of an instruction that overwrites one of them"
