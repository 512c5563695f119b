"""The one rewrite: a solution as a function whose variables are registers and slots.

Loads, stores and moves are plain copies. A swap is a pair of phis, or in machine code a `swap` with two results.
"""

from collections.abc import Iterable, Iterator

from attrs import evolve

from alloc.model.code import ENTRY, Site
from alloc.model.solution import Edit, Move, Recompute, Solution
from dataflow.ir import Address, Block, Expr, Function, Instruction, Operand, assign
from dataflow.passes.edges import labels_in, split_edges
from dataflow.text import fresh


def rewrite(solution: Solution) -> Function:
    code, writer = solution.code, _Writer(solution)
    blocks = [
        evolve(
            block,
            instructions=tuple([i for site in sites for i in writer.site(site)]),
            live_out=tuple(map(str, solution.leaving.get(node, ()))),
        )
        for node, (block, sites) in enumerate(zip(code.cfg.blocks, code.blocks))
    ]
    # Where nothing calls the function, its inputs are declared, so that they keep their order as arguments.
    arriving = tuple(map(str, solution.arrivals.values()))
    declares_inputs = code.is_machine_code or (code.function.language, code.function.name) == ("tac", "main")
    params = arriving if declares_inputs else arriving[: len(code.function.params)]
    function = _with_edges(evolve(code.function, blocks=tuple(blocks), params=params), solution, writer)
    return function if code.is_machine_code or not writer.swapped else _swaps_as_phis(function)


class _Writer:
    def __init__(self, solution: Solution) -> None:
        self.solution, self.code = solution, solution.code
        self.swapped = False

    def site(self, site: Site) -> list[Instruction]:
        old, solution = site.instruction, self.solution
        new = self.edits(solution.before.get(site.number, ()), old.line)
        if placement := solution.placements.get(site.number):
            new.append(self.placed(old, iter(placement.uses), placement.results))
        new += self.edits(solution.after.get(site.number, ()), old.line)
        if old.label:
            new = [evolve(i, label=None if n else old.label) for n, i in enumerate(new)]
        return new

    def placed(self, old: Instruction, uses: Iterator[str], results: tuple[str, ...]) -> Instruction:
        def operand(a: Operand) -> Operand:
            if isinstance(a, str):
                return str(next(uses))
            if isinstance(a, Expr):
                return evolve(a, args=tuple(map(operand, a.args)))
            return Address(str(self.solution.homes[self.code.number[a.variable]])) if isinstance(a, Address) else a

        dest, *more = map(str, results) if results else (None,)
        new = old.with_operands(dest, tuple(map(operand, old.args)))
        return evolve(new, more_results=tuple(map(str, more))) if more else new

    def edits(self, edits: Iterable[Edit], line: int) -> list[Instruction]:
        return [self.edit(edit, line) for edit in edits]

    def edit(self, edit: Edit, line: int) -> Instruction:
        if isinstance(edit, Move):
            return assign(str(edit.target), str(edit.source), self.type_of(edit.variable), line)
        if isinstance(edit, Recompute):
            return evolve(self.placed(edit.constant, iter(()), (edit.target,)), label=None, line=line)
        self.swapped = True
        first, second = str(edit.first), str(edit.second)
        types = tuple(self.type_of(variable) or "" for variable in reversed(edit.variables))
        return Instruction("swap", first, (second, first), type=" | ".join(types), line=line, more_results=(second,))

    def type_of(self, variable: int) -> str | None:
        return self.code.function.types.get(self.code.variables[variable])


def _with_edges(function: Function, solution: Solution, writer: _Writer) -> Function:
    """An edge's edits go in one of its two blocks if no other edge shares that end, and else in a new block."""
    code, cfg, blocks = solution.code, solution.code.cfg, list(function.blocks)
    between: dict[tuple[str, str], list[Instruction]] = {}
    opening: list[Block] = []
    for (source, target), edits in sorted(solution.on_edge.items(), key=lambda item: item[0]):
        if not (added := writer.edits(edits, blocks[target].line)):
            continue
        jump = None if source == ENTRY else blocks[source].terminator
        if source != ENTRY and len(cfg.successors[source]) == 1 and not (jump and (jump.uses or jump.results)):
            blocks[source] = blocks[source].appending(added)
        elif len(cfg.predecessors[target]) == (0 if source == ENTRY else 1) and (target != 0 or source == ENTRY):
            blocks[target] = blocks[target].holding([*added, *blocks[target].instructions])
        elif source == ENTRY:
            opening.append(Block(fresh("entry", labels_in(code.function)), tuple(added), (), blocks[0].line))
        else:
            between[cfg.names[source], cfg.names[target]] = added
    function = function.holding([*opening, *blocks])
    return split_edges(function, between) if between else function


def _swaps_as_phis(function: Function) -> Function:
    """Phis open a block, so each swap starts a new one."""
    taken, blocks = labels_in(function), []
    for block in function.blocks:
        pieces: list[tuple[str, list[Instruction]]] = [(block.name, [])]
        for i in block.instructions:
            if i.op != "swap":
                pieces[-1][1].append(i)
                continue
            types = [name or None for name in str(i.type).split(" | ")]
            phis = [
                Instruction("phi", dest, (source,), (pieces[-1][0],), type=type, line=i.line)
                for dest, source, type in zip(i.results, i.args, types)
            ]
            pieces.append((fresh(f"swap{len(taken)}", taken), phis))
            taken.add(pieces[-1][0])
        blocks += [Block(name, tuple(instructions), (), block.line) for name, instructions in pieces]
        blocks[-1] = evolve(blocks[-1], live_out=block.live_out)
    return function.holding(blocks)
