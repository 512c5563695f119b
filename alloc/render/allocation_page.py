"""The pages of `alloc run` and `alloc compare`: each method step by step, and then beside the optimum."""

from collections.abc import Sequence
from typing import Any

from alloc.judge.allocation import Allocation
from alloc.judge.records import allocation_record, record_of
from alloc.judge.verdict import Comparison
from alloc.model.units import plain
from alloc.oracle.whole.reasons import find_reason
from alloc.render import pictures
from alloc.render.comparison import comparison_parts
from alloc.render.frames import RoundAnimation
from alloc.render.locations import MAX_LINES, PlaceChart
from alloc.render.reports import added_sentence, reason_text, standing, target_text, target_title
from alloc.render.views import is_charted, result_view, round_view
from alloc.teach.steps import Steps
from dataflow.render.document import Heading, Part, Table
from dataflow.render.page import FULL, Deck, Frame, page, past_limits
from dataflow.text import count, listed

MAX_NODES, MAX_EDGES, MAX_INSTRUCTIONS, MAX_STEPS = 64, 1200, 200, 1500
BUDGET = 40_000  # nodes, edges and steps on one page; the functions after that get a summary
_LISTED = 12


def is_small(allocation: Allocation) -> bool:
    nodes, edges = pictures.size_of(allocation.graph)
    return nodes <= MAX_NODES and edges <= MAX_EDGES and allocation.task.length <= MAX_INSTRUCTIONS


def _fits(allocation: Allocation) -> bool:
    return allocation.task.length <= MAX_LINES if allocation.splits else is_small(allocation)


def _too_large(allocation: Allocation) -> str:
    nodes, edges = pictures.size_of(allocation.graph)
    sizes = [(allocation.task.length, MAX_LINES if allocation.splits else MAX_INSTRUCTIONS, "instructions")]
    sizes += [] if allocation.splits else [(nodes, MAX_NODES, "nodes"), (edges, MAX_EDGES, "edges and moves")]
    return past_limits("This one is too large to draw", *sizes) or FULL


def _spills(allocation: Allocation) -> str:
    return listed(allocation.spilled, _LISTED) or "nothing"


def summary_parts(allocations: Sequence[Allocation]) -> list[Part]:
    """An oracle's allocation that stands beside itself gets one row."""
    nodes, edges = pictures.size_of(allocations[0].graph)
    rows = [(a.method, standing(a), str(len(a.moves)), _spills(a)) for a in dict.fromkeys(allocations)]
    return [
        Heading(f"{allocations[0].name}: {count(nodes, 'node')}, {count(edges, 'edge')} and moves"),
        Table(("method", "result", "moves left", "spills"), rows),
    ]


def _spills_sentence(allocation: Allocation) -> str:
    return f"{allocation.method} spills {_spills(allocation)}: {standing(allocation)}."


def _oracle_title(best: Allocation) -> str:
    """Code may be allocated more cheaply by splitting, which a bare graph cannot."""
    of_whole_variables = best.function is not None and not best.splits and best.cost > 0
    title = "the optimum" if best.optimal else "the best found"
    return f"{title} without splitting" if of_whole_variables else title


def _headline(allocation: Allocation, best: Allocation) -> str:
    method = allocation.method
    if allocation.splits and not best.splits:
        return f"{method} splits live ranges, so this oracle, which does not, is no bound on it"
    if best is allocation:
        return "The oracle searches with a solver, so it has a result but no steps"
    if (gap := plain(allocation.exact_cost - best.exact_cost)) > 0:
        return f"{method} costs {gap} more than {_oracle_title(best)}"
    if allocation.exact_cost == best.bound:
        return f"{method} meets {_oracle_title(best)}"
    return "The oracle found nothing cheaper in its time"


def _conclusion(allocation: Allocation, best: Allocation) -> list[str]:
    lines = list(map(_spills_sentence, dict.fromkeys([allocation, best])))
    if not allocation.splits and allocation.graph.moves:
        left = listed([f"{a}–{b}" for a, b in allocation.moves], _LISTED)
        lines.append(f"Moves that remain after {allocation.method}: {left or 'none'}.")
    lines += added_sentence({each.method: allocation_record(each) for each in (allocation, best)})
    if best.function and best.cost and not best.splits:
        lines.append("This oracle gives each variable one place; exact-split may find a lower cost.")
    return [_headline(allocation, best), *lines]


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
        self.decks.append(Deck.in_summary(name, parts, ["A summary", why, "For every step, see alloc run --steps."]))

    def result(self, allocation: Allocation, title: str) -> dict[str, Any]:
        self.spent += sum(pictures.size_of(allocation.graph)) + 50
        return result_view(allocation, title)

    def method(self, name: str, allocation: Allocation, best: Allocation) -> None:
        """The steps of one method, and a last frame with the optimum beside it."""
        if is_charted(allocation):
            self.splitting(name, allocation, best)
            return
        run, colors = Steps(allocation), pictures.fills(allocation)
        fits = len(allocation.trace) <= MAX_STEPS and all(
            len(round.graph.neighbors) <= 3 * MAX_NODES for round in run.rounds
        )
        rounds = run.rounds if fits else []
        animations = [RoundAnimation(run, round, colors) for round in rounds]
        frames = [frame for animation in animations for frame in animation.frames()]
        self.spent += len(frames) + sum(sum(pictures.size_of(round.graph)) for round in rounds)
        caption = _conclusion(allocation, best)
        if not allocation.trace and (reason := find_reason(allocation.task, allocation.registers, None)):
            caption.append(reason_text(reason))
        if not fits:
            caption.append("It takes too many steps to draw; alloc run --steps lists them.")
        frames.append(Frame(caption, states={"steps": "hidden", "results": "shown"}))
        view = {
            "rounds": list(map(round_view, animations)),
            "scans": run.scans,
            "letters": max(map(len, allocation.graph.distinct_names.values()), default=0),
            "results": self.results(allocation, best),
        }
        self.decks.append(Deck(name, view, frames, summary=summary_parts([allocation, best])))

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
        self.decks.append(Deck(name, view, [*chart.frames(), last], chart.asides(), summary_parts([allocation, best])))

    def overview(self, name: str, comparison: Comparison, best: Allocation) -> None:
        """The table, and frame by frame each method's graph beside the oracle's."""
        rows, results = [], []
        frames: list[Frame] = []
        oracles = [best, *([comparison.split_optimum] if comparison.split_optimum else [])]
        for n, (method, outcome) in enumerate(comparison.outcomes.items()):
            found = outcome.allocation
            cells = [str(found.cost), str(len(found.moves)), _spills(found)] if found else ["", "", "no valid answer"]
            rows.append([method, *cells])
            results.append(self.result(found, method) if found and found not in oracles else None)
            if found not in oracles or not (frames or comparison.split_optimum):
                invalid = [f"{method} is not valid", *outcome.errors[:3]]
                rival = _rival(found, comparison, best) if found else best
                caption = _conclusion(found, rival) if found else invalid
                states = {f"o{other}": "hidden" for other in range(n)} | {f"o{n}": "shown"}
                states |= {f"b{b}": "shown" if each is rival else "hidden" for b, each in enumerate(oracles)}
                frames.append(Frame(caption, {}, states, {f"t{n}": "current"}))
        if split := comparison.split_optimum:
            if split.method not in comparison.outcomes:
                rows.append([split.method, str(split.cost), str(len(split.moves)), _spills(split)])
            row = [name for name, *_ in rows].index(split.method)
            states = {f"o{n}": "hidden" for n in range(len(results))} | {"b0": "shown", "b1": "shown"}
            caption = ["The two oracles", *map(_spills_sentence, oracles)]
            frames.append(Frame(caption, {}, states, {f"t{row}": "current"}))
        beside = [self.result(each, _oracle_title(each)) for each in oracles]
        view = {"overview": rows, "results": results, "oracles": beside}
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
            decks.summarize(allocation.name, summary_parts([allocation, best]), _too_large(allocation))
    named = f"{first.name}: " if len(results) == 1 else ""
    return decks.page(f"{named}{first.method} {target_text(first)}")


def comparison_page(comparisons: Sequence[Comparison]) -> str:
    decks = _Decks()
    for comparison in comparisons:
        name, best = comparison.task.name, comparison.optimum
        if not best or not decks.has_room(best):
            why = _too_large(best) if best else "The oracle has no allocation to draw."
            decks.summarize(name, comparison_parts([record_of(comparison)]), why)
            continue
        prefix = f"{name}: " if len(comparisons) > 1 else ""
        decks.overview(f"{prefix}all methods", comparison, best)
        for method, outcome in comparison.outcomes.items():
            if (found := outcome.allocation) and (found.trace or is_charted(found)):
                decks.method(f"{prefix}{method}, step by step", found, _rival(found, comparison, best))
    targets = {target_title(each.task.machine, each.registers) for each in comparisons}
    return decks.page("Beside the optimum" + (targets.pop() if len(targets) == 1 else ""))
