"""The pages of `alloc run` and `alloc compare`: each method step by step, and then beside the optimum."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from markupsafe import Markup

from alloc.audit.compare import Comparison
from alloc.audit.reasons import find_reason
from alloc.audit.records import comparison_record
from alloc.machine.machine import is_slot, plain
from alloc.model.allocation import Allocation
from alloc.render import pictures
from alloc.render.chart import Chart
from alloc.render.comparison import comparison_parts
from alloc.render.frames import Film
from alloc.render.reports import reason_text, standing
from alloc.teach.listing import Listing
from alloc.teach.steps import Round, Steps
from dataflow.ir import Function
from dataflow.render.document import Heading, Part, Table
from dataflow.render.page import Deck, Frame, page
from dataflow.teach.wording import listed
from dataflow.text import count

MAX_NODES, MAX_EDGES, MAX_INSTRUCTIONS, MAX_STEPS = 48, 500, 150, 1200
BUDGET = 12_000  # nodes, edges and steps on one page; the functions after that get a summary
_LISTED = 12


def is_small(allocation: Allocation) -> bool:
    nodes, edges = pictures.size_of(allocation.graph)
    return nodes <= MAX_NODES and edges <= MAX_EDGES and allocation.problem.length <= MAX_INSTRUCTIONS


def _spills(allocation: Allocation) -> str:
    return listed(allocation.spilled, _LISTED) or "nothing"


def summary_parts(allocations: Sequence[Allocation]) -> list[Part]:
    nodes, edges = pictures.size_of(allocations[0].graph)
    rows = [(a.method, standing(a), str(len(a.moves)), _spills(a)) for a in allocations]
    return [
        Heading(f"{allocations[0].name}: {count(nodes, 'node')}, {count(edges, 'edge')} and moves"),
        Table(("method", "result", "moves left", "spills"), rows),
    ]


def _oracle_title(best: Allocation) -> str:
    return "the optimum" if best.optimal else "the best found"


def _conclusion(allocation: Allocation, best: Allocation) -> list[str]:
    lines = [f"{a.method} spills {_spills(a)}: {standing(a)}." for a in dict.fromkeys([allocation, best])]
    if best is allocation:
        return ["The oracle searches with a solver, so it has a result but no steps", *lines]
    if (gap := plain(allocation.exact_cost - best.exact_cost)) > 0:
        return [f"{allocation.method} costs {gap} more than {_oracle_title(best)}", *lines]
    proved = allocation.exact_cost == best.bound
    return [
        f"{allocation.method} is optimal here" if proved else "The oracle found nothing cheaper in its time",
        *lines,
    ]


def _graph(dot: str) -> Markup:
    """Graphviz's SVG, with each node's color as `--fill`, and a key on the text that names its register."""
    svg = re.sub(r'<ellipse fill="(#\w+)"', r'<ellipse style="--fill: \1"', pictures.graph_svg(dot))
    return Markup(re.sub(r'(?s)class="node (g\d+)n(\d+)">.*?</text>\s*<text', r'\g<0> class="\1p\2"', svg))


def _allocated_rows(function: Function) -> list[tuple[str, str, bool]]:
    """Each line of code with the block that it starts, if any, and whether it touches a slot."""
    rows = []
    if function.params:
        rows.append(("", f"live-in: {' '.join(function.params)}", any(map(is_slot, function.params))))
    for block in function.blocks:
        if not block.instructions:
            rows.append((block.name, "", False))
        for n, instruction in enumerate(block.instructions):
            spills = any(map(is_slot, (*instruction.uses, instruction.dest or "")))
            rows.append(("" if n else block.name, str(instruction), spills))
    return rows


def _result_view(allocation: Allocation, title: str) -> dict[str, Any]:
    rows = _allocated_rows(allocation.function) if allocation.function else []
    graph = _graph(pictures.allocation_dot(allocation))
    return {"title": f"{title}: cost {allocation.cost}", "rows": rows, "graph": graph}


def _round_view(run: Steps, round: Round) -> dict[str, Any]:
    allocation, key = run.allocation, f"g{round.number}"
    problem, colors = allocation.problem, pictures.fills(allocation.problem, allocation.registers)
    listing = Listing(problem, round.spilled) if problem.restarts else None
    places = {step.nodes[0]: "spill" for step in round.steps if step.kind == "spill"} | round.registers
    if listing and run.scans:
        chart = Chart(listing, places, colors, allocation.registers, key).svg()
        return {"key": key, "rows": (), "chart": Markup(chart), "length": len(listing.rows)}
    graph = _graph(pictures.graph_dot(round.graph, places, colors, key=key))
    return {"key": key, "rows": listing.rows if listing else (), "graph": graph}


class _Decks:
    def __init__(self) -> None:
        self.decks: list[Deck] = []
        self.spent = 0

    def has_room(self, allocation: Allocation) -> bool:
        return self.spent < BUDGET and is_small(allocation)

    def summarize(self, name: str, parts: Sequence[Part], small: bool) -> None:
        why = "The page is full; choose this function with --function." if small else "This one is too large to draw."
        frame = Frame(["A summary", why, "For every step, see alloc run --steps."])
        self.decks.append(Deck(name, {"summary": parts}, [frame]))

    def result(self, allocation: Allocation, title: str) -> dict[str, Any]:
        self.spent += sum(pictures.size_of(allocation.graph)) + 50
        return _result_view(allocation, title)

    def method(self, name: str, allocation: Allocation, best: Allocation) -> None:
        """The steps of one method, and a last frame with the optimum beside it."""
        run, colors = Steps(allocation), pictures.fills(allocation.problem, allocation.registers)
        fits = len(allocation.trace) <= MAX_STEPS and all(
            len(round.graph.neighbors) <= 3 * MAX_NODES for round in run.rounds
        )
        rounds = run.rounds if fits else []
        frames = [frame for round in rounds for frame in Film(run, round, colors).frames()]
        self.spent += len(frames) + sum(sum(pictures.size_of(round.graph)) for round in rounds)
        caption = _conclusion(allocation, best)
        if not allocation.trace and (reason := find_reason(allocation.problem, allocation.registers, None)):
            caption.append(reason_text(reason))
        if not fits:
            caption.append("It takes too many steps to draw; alloc run --steps lists them.")
        frames.append(Frame(caption, states={"steps": "hidden", "results": "shown"}))
        results = [self.result(allocation, allocation.method)]
        results += [self.result(best, _oracle_title(best))] if best is not allocation else []
        view = {
            "rounds": [_round_view(run, round) for round in rounds],
            "scans": run.scans,
            "results": results,
        }
        self.decks.append(Deck(name, view, frames))

    def overview(self, name: str, comparison: Comparison, best: Allocation) -> None:
        """The table, and frame by frame each method's graph beside the oracle's."""
        rows, results = [], []
        frames: list[Frame] = []
        for n, (method, outcome) in enumerate(comparison.outcomes.items()):
            found = outcome.allocation
            cells = [str(found.cost), str(len(found.moves)), _spills(found)] if found else ["", "", "no valid answer"]
            rows.append([method, *cells])
            results.append(self.result(found, _oracle_title(best) if found is best else method) if found else None)
            if found is not best or not frames:
                caption = _conclusion(found, best) if found else [f"{method} is not valid", *outcome.errors[:3]]
                frames.append(Frame(caption, {}, {f"o{n - 1}": "hidden", f"o{n}": "shown"}, {f"t{n}": "current"}))
        self.decks.append(Deck(name, {"overview": rows, "results": results}, frames))

    def page(self, title: str) -> str:
        return page("allocation.html", title, self.decks, "alloc.render")


def allocation_page(results: Sequence[tuple[Allocation, Allocation]]) -> str:
    """Each allocation comes with the oracle's."""
    decks, first = _Decks(), results[0][0]
    for allocation, best in results:
        if decks.has_room(allocation):
            decks.method(allocation.name, allocation, best)
        else:
            shown = list(dict.fromkeys([allocation, best]))
            decks.summarize(allocation.name, summary_parts(shown), is_small(allocation))
    named = f"{first.name}: " * (len(results) == 1)
    return decks.page(f"{named}{first.method} with {count(first.registers, 'register')}")


def comparison_page(comparisons: Sequence[Comparison], failures: Sequence[Part] = ()) -> str:
    decks = _Decks()
    several_files = len({comparison.problem.file for comparison in comparisons}) > 1
    for comparison in comparisons:
        problem, best = comparison.problem, comparison.optimum
        name = f"{Path(problem.file).name}: " * several_files + problem.name
        if not best or not decks.has_room(best):
            decks.summarize(name, comparison_parts([comparison_record(comparison)]), bool(best and is_small(best)))
            continue
        prefix = f"{name}: " * (len(comparisons) > 1)
        decks.overview(f"{prefix}all methods", comparison, best)
        for method, outcome in comparison.outcomes.items():
            if outcome.allocation and outcome.allocation.trace:
                decks.method(f"{prefix}{method}, step by step", outcome.allocation, best)
    if failures:
        decks.decks.append(Deck("failures", {"summary": failures}, [Frame(["What could not be compared"])]))
    sizes = {comparison.registers for comparison in comparisons}
    return decks.page("Beside the optimum" + (f", K = {min(sizes)}" if len(sizes) == 1 else ""))
