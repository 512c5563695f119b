"""An allocator's steps, as tables and as JSON."""

from typing import Any

from alloc.render.pictures import graph_table
from alloc.teach.listing import Listing
from alloc.teach.steps import Round, Step, Steps
from dataflow.render.document import Code, Heading, Part, Table
from dataflow.text import count

SHOWN = 12  # of the stack, in a table's cell
SMALL = 40  # nodes, up to which each round shows its graph and its spill code
NO_STEPS = (
    "The oracle has no steps to show: it searches with a solver. What it can show is its allocation, "
    "the bound that it proved, and why something must spill. For steps, choose a heuristic with --method."
)


def action(step: Step) -> str:
    """What a step does, as in `select a → r1`."""
    if step.kind == "build":
        return "build"
    if step.kind == "coalesce":
        return f"coalesce {step.names[1]} into {step.names[0]}"
    register = {"select": f" → {step.register}", "expire": f", freeing {step.register}"}.get(step.kind, "")
    return f"{step.kind} {', '.join(step.names)}{register}".rstrip()


def held_names(run: Steps, round: Round, step: Step, most: int) -> list[str]:
    """The end of the stack, or of the active list with its registers."""
    names = [round.name(node) + (f":{round.registers[node]}" if run.scans else "") for node in step.held[-most:]]
    return [f"({step.depth - len(names)} more)"] * (step.depth > len(names)) + names


def round_title(round: Round) -> str:
    graph = round.graph
    sizes = [count(len(graph.neighbors), "node"), count(sum(map(len, graph.neighbors.values())) // 2, "edge")]
    return f"Round {round.number}: " + ", ".join(sizes + [count(len(graph.moves), "move")] * bool(graph.moves))


def listing_text(listing: Listing) -> str:
    lines = []
    for row in listing.rows:
        if row.block:
            lines.append(f"{row.block}:")
        if row.text:
            lines.append(f"  {row.text}")
    return "\n".join(lines)


def steps_parts(run: Steps) -> list[Part]:
    allocation = run.allocation
    problem = allocation.problem
    if not run.rounds:
        return [NO_STEPS]
    title = f"{allocation.name}: {allocation.method} with {count(allocation.registers, 'register')}, step by step"
    parts: list[Part] = [Heading(title)]
    if allocation.splits:
        (only,) = run.rounds
        rows = [
            (str(n), action(step), step.reason, " ".join(held_names(run, only, step, SHOWN)))
            for n, step in enumerate(only.steps, 1)
        ]
        return [*parts, Table(("", "step", "why", "in registers"), rows)]
    for round in run.rounds:
        parts.append(Heading(round_title(round)))
        small = len(round.graph.neighbors) <= SMALL
        if round.spilled and problem.restarts:
            spilled = ", ".join(round.steps[0].names)
            parts.append(f"In memory: {spilled}. The temporary x@7 is loaded for line 7, and x@7' is stored after it.")
            parts += [Code(listing_text(Listing(problem, round.spilled)))] if small else []
        if small and not run.scans:
            parts.append(graph_table(round.graph, problem))
        rows = [
            (str(n), action(step), step.reason, " ".join(held_names(run, round, step, SHOWN)))
            for n, step in enumerate(round.steps[1:], 1)
        ]
        parts.append(Table(("", "step", "why", "active, by end" if run.scans else "stack, top last"), rows))
    return parts


def steps_data(run: Steps) -> dict[str, Any]:
    def held(round: Round, step: Step) -> dict[str, Any]:
        if run.scans:
            return {"active": {round.name(node): round.registers[node] for node in step.held}}
        return {"in_registers" if run.allocation.splits else "stack": list(map(round.name, step.held))}

    return {
        "rounds": len(run.rounds),
        "steps": [
            {
                "round": step.round,
                "kind": step.kind,
                "nodes": list(step.names),
                "register": step.register,
                "reason": step.reason,
                **held(round, step),
                "depth": step.depth,
            }
            for round in run.rounds
            for step in round.steps
        ],
    }
