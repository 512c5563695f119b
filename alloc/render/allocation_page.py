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
from alloc.model.allocation import Allocation, solution_of
from alloc.render import pictures
from alloc.render.chart import Chart
from alloc.render.comparison import comparison_parts
from alloc.render.frames import Film
from alloc.render.reports import reason_text, standing
from alloc.render.whereabouts import MAX_LINES, PlaceChart
from alloc.teach.listing import Listing
from alloc.teach.steps import Steps
from dataflow.ir import Function
from dataflow.render.document import Heading, Part, Table
from dataflow.render.page import FULL, Deck, Frame, inline_svg, page
from dataflow.teach.wording import listed
from dataflow.text import count

MAX_NODES, MAX_EDGES, MAX_INSTRUCTIONS, MAX_STEPS = 64, 1200, 200, 1500
BUDGET = 40_000  # nodes, edges and steps on one page; the functions after that get a summary
_LISTED = 12


def is_small(allocation: Allocation) -> bool:
    nodes, edges = pictures.size_of(allocation.graph)
    return nodes <= MAX_NODES and edges <= MAX_EDGES and allocation.problem.length <= MAX_INSTRUCTIONS


def _is_charted(allocation: Allocation) -> bool:
    """A value that is split has no one color in a graph."""
    return allocation.splits and solution_of(allocation) is not None


def _fits(allocation: Allocation) -> bool:
    return allocation.problem.length <= MAX_LINES if allocation.splits else is_small(allocation)


def _too_large(allocation: Allocation) -> str:
    nodes, edges = pictures.size_of(allocation.graph)
    sizes = [(allocation.problem.length, MAX_LINES if allocation.splits else MAX_INSTRUCTIONS, "instructions")]
    sizes += [] if allocation.splits else [(nodes, MAX_NODES, "nodes"), (edges, MAX_EDGES, "edges and moves")]
    past = [f"{size:,} {what} (the limit is {limit:,})" for size, limit, what in sizes if size > limit]
    return f"This one is too large to draw: {', '.join(past)}." if past else FULL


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
    if not allocation.splits and allocation.graph.moves:
        left = listed([f"{a}–{b}" for a, b in allocation.moves], _LISTED)
        lines.append(f"Moves that remain after {allocation.method}: {left or 'none'}.")
    if allocation.splits and not best.splits:
        return [f"{allocation.method} splits live ranges, so this oracle, which does not, is no bound on it", *lines]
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
    """Graphviz's SVG, with each node's color as `--fill`, and keys on its name and its register."""
    svg = re.sub(r'<ellipse fill="(#\w+)"', r'<ellipse style="--fill: \1"', pictures.graph_svg(dot))
    texts = r'(?s)(class="node (g\d+)n(\d+)">.*?<text)(.*?</text>\s*<text)'
    return inline_svg(re.sub(texts, r'\1 class="\2t\3"\4 class="\2p\3"', svg))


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
    view = {"title": f"{title}: cost {allocation.cost}"}
    if _is_charted(allocation):
        return view | {"places": PlaceChart(allocation, "x").view()}
    rows = _allocated_rows(allocation.function) if allocation.function else []
    return view | {"rows": rows, "graph": "" if allocation.splits else _graph(pictures.allocation_dot(allocation))}


def _round_view(film: Film) -> dict[str, Any]:
    run, round = film.run, film.round
    allocation, key = run.allocation, f"g{round.number}"
    problem, colors = allocation.problem, pictures.fills(allocation.problem, allocation.registers)
    listing = Listing(problem, round.spilled) if problem.restarts else None
    places = {step.nodes[0]: "spill" for step in round.steps if step.kind == "spill"} | round.registers
    if listing and run.scans:
        chart = Chart(listing, places, colors, allocation.registers, key).svg()
        return {"key": key, "rows": (), "chart": Markup(chart)}
    graph = _graph(pictures.graph_dot(round.graph, places, colors, key=key, merges=film.merges))
    return {"key": key, "rows": listing.rows if listing else (), "graph": graph}


def _rival(found: Allocation, comparison: Comparison, best: Allocation) -> Allocation:
    """The oracle that plays by the same rules, if it was asked."""
    return (comparison.split_optimum or best) if found.splits else best


class _Decks:
    def __init__(self) -> None:
        self.decks: list[Deck] = []
        self.spent = 0

    def has_room(self, allocation: Allocation) -> bool:
        return self.spent < BUDGET and _fits(allocation)

    def summarize(self, name: str, parts: Sequence[Part], why: str) -> None:
        frame = Frame(["A summary", why, "For every step, see alloc run --steps."])
        self.decks.append(Deck(name, {"summary": parts}, [frame]))

    def result(self, allocation: Allocation, title: str) -> dict[str, Any]:
        self.spent += sum(pictures.size_of(allocation.graph)) + 50
        return _result_view(allocation, title)

    def method(self, name: str, allocation: Allocation, best: Allocation) -> None:
        """The steps of one method, and a last frame with the optimum beside it."""
        if _is_charted(allocation):
            self.splitting(name, allocation, best)
            return
        run, colors = Steps(allocation), pictures.fills(allocation.problem, allocation.registers)
        fits = len(allocation.trace) <= MAX_STEPS and all(
            len(round.graph.neighbors) <= 3 * MAX_NODES for round in run.rounds
        )
        rounds = run.rounds if fits else []
        films = [Film(run, round, colors) for round in rounds]
        frames = [frame for film in films for frame in film.frames()]
        self.spent += len(frames) + sum(sum(pictures.size_of(round.graph)) for round in rounds)
        caption = _conclusion(allocation, best)
        if not allocation.trace and (reason := find_reason(allocation.problem, allocation.registers, None)):
            caption.append(reason_text(reason))
        if not fits:
            caption.append("It takes too many steps to draw; alloc run --steps lists them.")
        frames.append(Frame(caption, states={"steps": "hidden", "results": "shown"}))
        view = {
            "rounds": list(map(_round_view, films)),
            "scans": run.scans,
            "letters": max(map(len, allocation.graph.distinct_names.values()), default=0),
            "results": self.results(allocation, best),
        }
        self.decks.append(Deck(name, view, frames, summary=summary_parts(list(dict.fromkeys([allocation, best])))))

    def results(self, allocation: Allocation, best: Allocation) -> list[dict[str, Any]]:
        beside = [] if best is allocation else [self.result(best, _oracle_title(best))]
        return [self.result(allocation, allocation.method), *beside]

    def splitting(self, name: str, allocation: Allocation, best: Allocation) -> None:
        """Where each value lives, line by line, and a last frame with the optimum beside it."""
        chart, caption = PlaceChart(allocation, "w"), _conclusion(allocation, best)
        if best is allocation:
            last, results = Frame([f"{allocation.method}: {standing(allocation)}", *caption[1:]]), []
        else:
            last = Frame(caption, states={"steps": "hidden", "results": "shown"})
            results = self.results(allocation, best)
        self.spent += 2 * len(chart.lines)
        view = {"places": chart.view(), "results": results}
        summary = summary_parts(list(dict.fromkeys([allocation, best])))
        self.decks.append(Deck(name, view, [*chart.frames(), last], chart.asides(), summary))

    def overview(self, name: str, comparison: Comparison, best: Allocation) -> None:
        """The table, and frame by frame each method's graph beside the oracle's."""
        rows, results = [], []
        frames: list[Frame] = []
        for n, (method, outcome) in enumerate(comparison.outcomes.items()):
            found = outcome.allocation
            cells = [str(found.cost), str(len(found.moves)), _spills(found)] if found else ["", "", "no valid answer"]
            rows.append([method, *cells])
            results.append(self.result(found, method) if found and found is not best else None)
            if found is not best or not frames:
                invalid = [f"{method} is not valid", *outcome.errors[:3]]
                caption = _conclusion(found, _rival(found, comparison, best)) if found else invalid
                states = {f"o{other}": "hidden" for other in range(n)} | {f"o{n}": "shown"}
                frames.append(Frame(caption, {}, states, {f"t{n}": "current"}))
        view = {"overview": rows, "results": results, "best": self.result(best, _oracle_title(best))}
        self.decks.append(Deck(name, view, frames))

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
            decks.summarize(allocation.name, summary_parts(shown), _too_large(allocation))
    named = f"{first.name}: " * (len(results) == 1)
    machine = first.problem.machine
    target = f"on {machine.name}" if machine else f"with {count(first.registers, 'register')}"
    return decks.page(f"{named}{first.method} {target}")


def comparison_page(comparisons: Sequence[Comparison], failures: Sequence[Part] = ()) -> str:
    decks = _Decks()
    several_files = len({comparison.problem.file for comparison in comparisons}) > 1
    for comparison in comparisons:
        problem, best = comparison.problem, comparison.optimum
        name = f"{Path(problem.file).name}: " * several_files + problem.name
        if not best or not decks.has_room(best):
            why = _too_large(best) if best else "The oracle has no allocation to draw."
            decks.summarize(name, comparison_parts([comparison_record(comparison)]), why)
            continue
        prefix = f"{name}: " * (len(comparisons) > 1)
        decks.overview(f"{prefix}all methods", comparison, best)
        for method, outcome in comparison.outcomes.items():
            if (found := outcome.allocation) and (found.trace or _is_charted(found)):
                decks.method(f"{prefix}{method}, step by step", found, _rival(found, comparison, best))
    if failures:
        decks.decks.append(Deck("failures", {"summary": failures}, [Frame(["What could not be compared"])]))
    sizes = {comparison.registers for comparison in comparisons}
    return decks.page("Beside the optimum" + (f", K = {min(sizes)}" if len(sizes) == 1 else ""))
