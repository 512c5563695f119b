"""Global common subexpressions (Cocke 1970): reuse a value that is available on every path."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile

from dataflow.ir import Expr, Function, Instruction
from dataflow.ir.operations import HARMLESS, may_trap
from dataflow.passes.temporaries import Temporaries, inside_out, is_flat, positions
from dataflow.spec.solve import solve_sets


def eliminate_common_subexpressions(function: Function) -> Function:
    return inside_out(_round, function)


def _round(function: Function) -> Function:
    reused, sets = solve_sets("reused_expressions", function)
    available, flow = sets.compiler.solve(sets.spec.needs["available_expressions"]), sets.flow
    expressions = sets.compiler.universes.expressions
    pinned = {e for instruction in function.instructions() for e in _late_traps(instruction)}
    # For each instruction, the expressions that it takes from a temporary, and those that it must put there.
    plan: list[list[tuple[Instruction, list[int], list[int]]]] = []
    for node in range(len(flow.cfg)):
        before, wanted = available.facts(node), reused.facts(node)
        plan.append([])
        for n, instruction in positions(flow, node):
            computed = [b for b in expressions.bits[node][n] if is_flat(e := expressions.items[b]) and e not in pinned]
            repeated = [b for b in dict.fromkeys(computed) if computed.count(b) > 1]
            saves = [
                b
                for b in dict.fromkeys(computed)
                if not before[n] >> b & 1 and (wanted[n + 1] >> b & 1 or b in repeated)
            ]
            plan[-1].append((instruction, [b for b in computed if before[n] >> b & 1], saves))

    temporaries = Temporaries(function, expressions)
    savers: dict[int, set[str | None]] = defaultdict(set)
    values: dict[str | None, set[Expr]] = defaultdict(set)
    for instruction, _, saves in (entry for block in plan for entry in block):
        values[instruction.dest].add(instruction.tree)
        for bit in saves:
            savers[bit].add(instruction.dest)
    for bit, (dest, *others) in savers.items():  # a variable that is never set to anything else will do
        if dest and not others and values[dest] == {expressions.items[bit]} and dest not in function.addressed:
            temporaries.names[bit] = dest

    def rewritten(instruction: Instruction, takes: list[int], saves: list[int]) -> list[Instruction]:
        if saves and temporaries.name(saves[0]) == instruction.dest:
            return [instruction]
        code = [temporaries.compute(bit, instruction.line) for bit in saves]
        new = temporaries.reuse(instruction, takes + saves)
        return code if takes and new.dest and new.copied == new.dest else [*code, new]

    return function.holding(
        block.holding(new for entry in entries for new in rewritten(*entry))
        for block, entries in zip(flow.cfg.blocks, plan)
    )


def _late_traps(instruction: Instruction) -> Iterator[Expr]:
    """What may trap after the statement has done something else, and so cannot be computed ahead of it."""
    operations = instruction.operations()
    quiet = len(list(takewhile(lambda e: e.op in HARMLESS and not may_trap(e), operations)))
    return filter(may_trap, operations[quiet + 1 :])
