"""One function's allocation, minimum or verdict, for people."""

from collections.abc import Mapping

from alloc.coloring.heuristics.dominance import DominanceColoring
from alloc.coloring.heuristics.sethi_ullman import Evaluation
from alloc.judge.allocation import Allocation
from alloc.judge.minimum import Minimum
from alloc.judge.records import Record, cost_record
from alloc.model.cost import INSTRUCTIONS
from alloc.model.units import plain
from alloc.oracle.whole.reasons import Reason
from dataflow.ir.machine import Machine
from dataflow.render.document import Code, Heading, Part, Table
from dataflow.text import count, natural

_LISTED_EDGES = 30
_LISTED_LINES = 5
_ADDED = {"saved": "saved registers"}


def number(value: float) -> str:
    """Less the noise that a sum of floats has."""
    return str(value) if isinstance(value, int) else f"{round(value, 9):.15g}"


def between(least: float, most: float) -> str:
    return number(least) if least == most else f"{number(least)} to {number(most)}"


def assignment_table(assignment: Mapping[str, str]) -> Table:
    holders: dict[str, list[str]] = {}
    for name, place in assignment.items():
        holders.setdefault(place, []).append(name)
    return Table(("place", "holds"), [(place, ", ".join(holders[place])) for place in sorted(holders, key=natural)])


def target_text(allocation: Allocation) -> str:
    machine = allocation.task.machine
    is_named = machine is not None and not machine.name.startswith("K = ")
    return f"on {machine.name}" if machine and is_named else f"with {count(allocation.registers, 'register')}"


def target_title(machine: Machine | None, registers: int | None) -> str:
    """What follows the title of a page."""
    return f" on {machine.name}" if machine else "" if registers is None else f", K = {registers}"


def standing(allocation: Allocation | Record) -> str:
    """The cost, with exactly as much as is proved about it."""
    record = cost_record(allocation) if isinstance(allocation, Allocation) else allocation
    counted = ", counting instructions" if record["count"] == INSTRUCTIONS else ""
    text = f"cost {record['cost']} ({record['cost_model']}{counted})"
    if "optimal" not in record:
        return text
    if record["optimal"]:
        return f"{text}, proved optimal"
    return f"{text}, the best found; the lower bound is {record['lower_bound']}"


def spills_text(allocation: Allocation) -> str:
    """As in `a, b: cost 12 (loops), proved optimal`."""
    return f"{', '.join(allocation.spilled) or 'nothing'}: {standing(allocation)}"


def title_of(record: Record) -> str:
    """The file, and the function unless the whole file failed."""
    return ": ".join(filter(None, (record["file"], record["name"])))


def added_text(added_by_kind: Mapping[str, int]) -> str:
    """As in `43 (42 for moves, 1 for constants)`."""
    parts = [f"{runs} for {_ADDED.get(kind, kind)}" for kind, runs in added_by_kind.items() if runs]
    return f"{sum(added_by_kind.values())} ({', '.join(parts)})" if parts else "none"


def added_sentence(results: Mapping[str, Record]) -> list[str]:
    """The instructions that each of the named allocations adds; nothing if there is no code, or none adds any."""
    kinds = {name: result["added_by_kind"] for name, result in results.items() if result.get("added_by_kind")}
    if not any(result.get("added") for result in results.values()):
        return []
    return [f"Instructions added, weighted: {'; '.join(f'{name} {added_text(k)}' for name, k in kinds.items())}."]


def needless_sentence(result: Record) -> list[str]:
    """Where the moves are that another choice of registers removes, the heaviest first."""
    moves = result.get("needless_moves")
    if not moves:
        return []
    places = [f"{move['source']} to {move['target']} at line {move['line']}" for move in moves[:_LISTED_LINES]]
    more = f", and {len(moves) - _LISTED_LINES} more" if len(moves) > _LISTED_LINES else ""
    weight = sum(move["weight"] for move in moves)
    start = f"{count(len(moves), 'needless move')}, of weight {weight}, would go with another choice of registers"
    return [f"{start}: {', '.join(places)}{more}."]


def reason_text(reason: Reason) -> str:
    names, start = ", ".join(reason.nodes), f"K = {reason.registers} is too few to avoid a spill"
    if reason.line is not None:
        return f"{start}: {names} are live together at line {reason.line}."
    if reason.kind == "clique":
        text = f"{start}: {names} all interfere with one another"
    else:
        text = f"{start}: the subgraph on {names} cannot be colored"
        if reason.minimal:
            text += ", though it can without any one of them"
    if reason.edge_lines and len(reason.edges) <= _LISTED_EDGES:
        places = (
            f"{a}-{b} {f'at line {line}' if line else 'at the entry'}"
            for (a, b), line in zip(reason.edges, reason.edge_lines)
        )
        text += f" ({'; '.join(places)})"
    return text + "."


def allocation_parts(allocation: Allocation, reason: Reason | None = None, code: bool = False) -> list[Part]:
    parts: list[Part] = [Heading(f"{allocation.name}: {allocation.method} {target_text(allocation)}")]
    parts += _split_parts(allocation) if allocation.splits else _whole_parts(allocation)
    minds_moves = allocation.task.machine or allocation.task.counts_instructions
    if minds_moves and (kinds := allocation.added_by_kind) and any(kinds.values()):
        parts.append(f"Instructions added, weighted: {added_text(kinds)}.")
    parts += [*([reason_text(reason)] if reason else []), *allocation.notes]
    return [*parts, Code(str(allocation.function))] if code and allocation.function else parts


def _split_parts(allocation: Allocation) -> list[Part]:
    """A variable has no one place here, so the code says where things are."""
    counts = allocation.counts or {}
    parts: list[Part] = [
        Table(tuple(counts), [tuple(map(str, counts.values()))]),
        f"Spilled {spills_text(allocation)}.",
    ]
    if allocation.bound and allocation.proof:
        parts.append(f"The bound covers every allocation, and rests on {allocation.proof}.")
    if worth := list(allocation.evidence.worth.items())[:_LISTED_LINES]:
        prices = ", ".join(f"{round(plain(price), 2):.12g} at line {line}" for line, price in worth)
        parts.append(f"Where one more register is worth most, by the bound's prices: {prices}.")
    return parts


def _whole_parts(allocation: Allocation) -> list[Part]:
    # In machine code, each register that the text names is a variable. One that stays where it is needs no mention.
    is_machine_code = allocation.task.has_code and allocation.task.code.is_machine_code
    assignment = {name: at for name, at in allocation.assignment.items() if name != at or not is_machine_code}
    parts: list[Part] = [assignment_table(assignment), f"Spilled {spills_text(allocation)}."]
    if allocation.moves or allocation.graph.moves:
        proof = {None: "", True: ", proved fewest at this cost", False: ", not proved fewest"}[allocation.moves_optimal]
        parts.append(f"Moves that remain: {', '.join(f'{a} = {b}' for a, b in allocation.moves) or 'none'}{proof}.")
    return parts


def minimum_parts(
    found: Minimum, reason: Reason | None, ssa: DominanceColoring | None, order: Evaluation | None = None
) -> list[Part]:
    proof = "proved to be the fewest" if found.optimal else f"the fewest found; the lower bound is {found.lower_bound}"
    parts: list[Part] = [
        Heading(f"{found.allocation.name}: {count(found.registers, 'register')}, {proof}"),
        assignment_table(found.assignment),
    ]
    parts += [*([reason_text(reason)] if reason else []), *found.allocation.task.notes]
    if ssa:
        parts.append(
            f"On the SSA form, coloring in dominance order takes {count(ssa.registers, 'register')}; "
            f"the peak number of live values is {ssa.peak}."
        )
        parts.append(assignment_table(ssa.assignment))
    if order:
        parts += [
            "This is one expression. With its leaves in memory, each loaded where it is needed, and the neediest "
            f"operand first, it takes {count(order.registers, 'register')}:",
            Table(("expression", "Sethi-Ullman number"), [(text, str(number)) for text, number in order.numbers]),
            Code("\n".join(order.code)),
        ]
    return parts
