"""The page of `dataflow run --format html`: the code, the graph and the table, visit by visit."""

import textwrap
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from markupsafe import Markup

from dataflow.engine.result import Result
from dataflow.render import dot, equations
from dataflow.render.document import Part, Table
from dataflow.render.facts import bits_legend
from dataflow.render.page import Deck, Frame, page
from dataflow.render.pictures import outline_dot
from dataflow.render.steps import ending, in_and_out, pass_name, starting_point
from dataflow.teach.explanation import Explanation
from dataflow.teach.steps import Change, Steps
from dataflow.teach.system import System
from dataflow.teach.why import Explainer
from dataflow.text import count

# A function past any of these gets a summary. The cells are rows of the table times facts.
MAX_BLOCKS, MAX_STATEMENTS, MAX_CELLS = 40, 300, 2500
MAX_VISITS = 1500
PAGE_CELLS = 12_000  # of all the functions that are stepped through
SUMMARY_ROWS, PAGE_ROWS = 100, 3000


def is_small(result: Result[Any]) -> bool:
    return len(result.cfg) <= MAX_BLOCKS and len(result.flow.statements) <= MAX_STATEMENTS


def facts_page(results: Iterable[Result[Any]], per: str = "block", bits: bool = False) -> str:
    results, decks, room = list(results), [], PAGE_CELLS
    for result in results:
        system = System(result.analysis, per)
        width = system.sets.universe.size if system.sets else len(system.function.variables)
        cells = len(system.nodes) * (width + 1)
        fits = is_small(result) and cells <= min(room, MAX_CELLS)
        if fits and (run := Steps(system, result.order)).visits <= MAX_VISITS:
            room -= cells
            decks.append(_Slides(run, bits).deck())
        else:
            decks.append(_summary(result, min(SUMMARY_ROWS, PAGE_ROWS // len(results))))
    title = System(results[0].analysis).title if len(results) == 1 else results[0].analysis.name
    return page("facts.html", title, decks)


def summary_parts(result: Result[Any], limit: int = SUMMARY_ROWS) -> list[Part]:
    """The first blocks, with their facts cut short."""
    system = System(result.analysis)
    rows = [
        [name, *(textwrap.shorten(system.text(fact)[:200], 120, placeholder=" ...") for fact in facts)]
        for name, *facts in zip(system.names[:limit], result.ins, result.outs)
    ]
    more = len(system.names) - len(rows)
    return [Table(["block", "IN", "OUT"], rows), *[f"... and {count(more, 'more block')}."] * bool(more)]


def _summary(result: Result[Any], limit: int) -> Deck:
    size = f"{count(len(result.cfg), 'block')} and {count(len(result.flow.statements), 'statement')}"
    caption = [
        f"The fixpoint of {result.function.name}, in summary: {size}.",
        "Too much to step through. `dataflow run` prints every fact; `--function` picks one function.",
    ]
    return Deck(result.function.name, {"summary": summary_parts(result, limit)}, [Frame(caption)])


class _Slides:
    """Keys: `n3` is block 3, `n3-n4` an edge, `s3-1` a statement, `r5` a row, and `IN5` a cell of it."""

    def __init__(self, run: Steps, bits: bool) -> None:
        self.run, self.system, self.bits = run, run.system, bits
        self.keys = {
            id(node.statement): f"s{block}-{n}"
            for block, nodes in enumerate(self.system.inside)
            for n, node in enumerate(nodes)
            if node.statement
        }

    def deck(self) -> Deck:
        system, run = self.system, self.run
        top, nodes = system.analysis.lattice.top, range(len(system.nodes))
        start = Frame(
            [starting_point(run, self.bits), *equations.general_equations(system)],
            {f"{side}{n}": self._cell(n, side, top, top) for n in nodes for side in system.sides},
        )
        frames = [start]
        settled: dict[str, Markup] = {}  # the last visit's cells, without their highlights
        for change in run.changes():
            n = change.visit.node
            sides = list(zip(("IN", "OUT"), in_and_out(run, change)))
            content = {f"{side}{n}": self._cell(n, side, old, new) for side, (old, new) in sides}
            frames.append(Frame(self._caption(change), settled | content, marks=self._marks(n)))
            settled = {f"{side}{n}": self._cell(n, side, new, new) for side, (_, new) in sides}
        hint = ["Click any fact, present or absent, to see why."] * bool(system.separable)
        frames.append(Frame([f"Done: {ending(run)[0].lower()}{ending(run)[1:]}", *hint], settled))
        view = {
            "system": system,
            "bits": self.bits,
            "dense": not system.sets or system.sets.universe.size > 12,
            "graph": Markup(dot.to_svg(outline_dot(system.flow.cfg))),
            "notes": [
                *(bits_legend(system) if self.bits else []),
                *run.result.notes(),
            ],
        }
        return Deck(system.function.name, view, frames, self._asides())

    def _cell(self, node: int, side: str, old: Any, new: Any) -> Markup:
        """Each fact as a chip, with what this visit added or removed set off."""
        system, chips = self.system, []
        if system.sets:
            for name, bit in system.sets.universe.bit_of.items():
                kind = ("absent", "added", "removed", "kept")[(old >> bit & 1) * 2 + (new >> bit & 1)]
                text, key = str(new >> bit & 1) if self.bits else name, f"{side}{node}-{bit}"
                if system.separable:
                    chip = Markup('<button class="{} {}" data-aside="{}">{}</button>')
                    chips.append(chip.format(kind, key, key, text))
                elif kind != "absent" or self.bits:
                    chips.append(Markup('<span class="{}">{}</span>').format(kind, text))
        else:
            before, after = (_items(system, fact) for fact in (old, new))
            chips = [Markup('<span class="{}">{}</span>').format("kept" if i in before else "added", i) for i in after]
        return Markup('<div class="{}">{}</div>').format("bits" if self.bits else "chips", Markup().join(chips))

    def _caption(self, change: Change) -> list[str]:
        system, visit = self.system, change.visit
        outcome = f"{system.sides[1]} {'changes' if visit.changed else 'stays as it was'}"
        if self.run.order == "worklist":
            outcome += f". Worklist: {', '.join(self.run.waiting(change)) or 'empty'}"
        met, out = (system.text(fact, self.bits) for fact in (visit.incoming, visit.outgoing))
        return [
            f"{pass_name(self.run, change)}, {system.place(system.nodes[visit.node])}: {outcome}.",
            f"{equations.meet_equation(system, visit.node, visit.narrowing)} = {met}",
            f"{equations.transfer_equation(system, visit.node, self.bits)} = {out}",
        ]

    def _marks(self, n: int) -> dict[str, str]:
        """The node, its code, and where its incoming fact comes from."""
        system, node = self.system, self.system.nodes[n]
        inside = system.inside[node.block] if system.per == "block" else [node]
        current = [f"n{node.block}", f"r{n}", *(self.keys[id(i.statement)] for i in inside if i.statement)]
        sources = [self._boundary(node.block)] if n in system.starts else []
        for source in system.sources[n]:
            edge = system.block_edge(*system.ends(source, n))
            sources += [f"{system.sides[1]}{source}", *([f"n{edge[0]}-n{edge[1]}"] if edge else [])]
        return dict.fromkeys(sources, "path") | dict.fromkeys(current, "current")

    def _boundary(self, block: int) -> str:
        return "entry-n0" if self.system.analysis.forward else f"n{block}-exit"

    def _asides(self) -> dict[str, Frame]:
        system = self.system
        if not system.separable:
            return {}
        explainer = Explainer(system)
        return {
            (key := f"{side}{n}-{bit}"): self._aside(key, explainer.explain(bit, node, side))
            for n, node in enumerate(system.nodes)
            for side in system.sides
            for bit in system.separable.universe.order
        }

    def _aside(self, key: str, answer: Explanation) -> Frame:
        path = [self.keys[id(statement)] for statement in answer.path]
        path += [
            *(f"n{block}" for block in answer.blocks),
            *(f"n{a}-n{b}" for a, b in pairwise(answer.blocks)),
        ]
        marks = dict.fromkeys(path, "path")
        for cause in answer.causes:
            statement, block = cause.node.statement, cause.node.block
            if cause.kind in ("boundary", "live-out"):
                keys = [self._boundary(block)]
            else:
                keys = [f"n{block}", self.keys[id(statement)]] if statement else [f"n{block}"]
            marks |= dict.fromkeys(keys, "good" if cause.generates else "bad")
        reason = answer.reason[0].upper() + answer.reason[1:]
        return Frame(
            [f"At the fixpoint, {answer.claim}.", f"{reason}.", *answer.details],
            marks=marks | {key: "current"},
        )


def _items(system: System, fact: Any) -> list[str]:
    shown = system.show(fact)
    if isinstance(shown, dict):
        return [f"{name}: {value}" for name, value in shown.items()]
    return [shown] if isinstance(shown, str) else shown
