"""Any result in any format, for the commands and for callers in Python."""

import re
from collections.abc import Sequence

from attrs import frozen

from alloc.audit.allocate import checked, run_method
from alloc.audit.compare import COMPARE_TIMEOUT, Comparison
from alloc.audit.records import comparison_record
from alloc.audit.verify import Verdict
from alloc.formats import as_subject
from alloc.model.allocation import Allocation
from alloc.model.graph import Graph
from alloc.model.problem import GraphProblem, Problem, problem_of
from alloc.oracle.clock import Deadline
from alloc.oracle.minimum import Minimum
from alloc.render import lessons, pictures, reports
from alloc.render.chart import Chart
from alloc.render.comparison import comparison_parts
from alloc.render.intervals import intervals_parts
from alloc.render.steps import steps_parts
from alloc.teach.exercise import Exercise
from alloc.teach.grade import Grade
from alloc.teach.listing import Listing
from alloc.teach.steps import Steps
from dataflow.errors import InputError, UnsupportedError
from dataflow.render.document import WRITERS, Heading, Part
from dataflow.text import unknown

PICTURES = ("graph", "intervals")


@frozen
class Drawing:
    """One of the `PICTURES` of a problem before any spill, in the colors of an allocation if it has one."""

    picture: str
    problem: Problem
    allocation: Allocation | None = None

    @property
    def graph(self) -> Graph:
        return self.problem.source if isinstance(self.problem, GraphProblem) else self.problem.graph()

    def parts(self) -> list[Part]:
        if self.picture == "graph":
            table = pictures.graph_table(self.graph, self.problem)
            return [Heading(f"{self.problem.name}: the interference graph"), table]
        found = self.allocation
        return intervals_parts(Listing(self.problem), *((found.locations, found.registers) if found else ()))

    def dot(self) -> str:
        if self.picture != "graph":
            raise UnsupportedError("intervals are no graph, so they have no DOT; use svg, or a table")
        if not (found := self.allocation):
            return pictures.graph_dot(self.graph, title=self.problem.name)
        return pictures.allocation_dot(found, f"{found.name}: {found.method}, K = {found.registers}, cost {found.cost}")

    def svg(self) -> str:
        if self.picture == "graph":
            pictures.check_layout(self.graph)
            return pictures.graph_svg(self.dot())
        if not (found := self.allocation):
            return Chart(Listing(self.problem)).svg()
        colors = pictures.fills(self.problem, found.registers)
        return Chart(Listing(self.problem), found.locations, colors, found.registers).svg()


def drawn(drawings: Sequence[Drawing], format: str) -> str:
    """DOT has a graph for each; SVG has one under another."""
    if format == "dot":
        return "".join(drawing.dot() for drawing in drawings)
    svgs = [drawing.svg() for drawing in drawings]
    if len(svgs) == 1:
        return svgs[0]
    widest, top, placed = 0.0, 0.0, []
    for svg in svgs:
        size = re.search(r'width="([\d.]+)(?:pt)?" height="([\d.]+)(?:pt)?"', svg)
        assert size
        placed.append(svg.replace(size[0], f'y="{top:g}" width="{size[1]}" height="{size[2]}"', 1))
        widest, top = max(widest, float(size[1])), top + float(size[2]) + 20
    size_text = f'width="{widest:g}" height="{top:g}" viewBox="0 0 {widest:g} {top:g}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size_text}>\n{"".join(placed)}</svg>\n'


def page_of(allocations: Sequence[Allocation], timeout: float = COMPARE_TIMEOUT) -> str:
    """The page of `alloc run`. It asks the oracle, to set each allocation beside the optimum."""
    from alloc.render.allocation_page import allocation_page

    def best(found: Allocation) -> Allocation:
        if found.method == "exact":
            return found
        return checked(run_method(found.problem, found.registers, "exact", Deadline(timeout)))

    return allocation_page([(allocation, best(allocation)) for allocation in allocations])


def parts_of(value: object) -> list[Part] | None:
    match value:
        case Allocation():
            return reports.allocation_parts(value, code=True)
        case Steps():
            return [*steps_parts(value), *reports.allocation_parts(value.allocation, code=True)]
        case Comparison():
            return comparison_parts([comparison_record(value)])
        case Minimum():
            return reports.minimum_parts(value, None, None)
        case Verdict():
            return reports.verdict_parts(value, None)
        case Exercise():
            return lessons.exercise_parts(value)
        case Grade():
            return lessons.grades_parts([value])
        case list() if all(isinstance(item, Grade) for item in value):
            return lessons.grades_parts(value)
    return None


def report(value: object, format: str = "table", *, picture: str | None = None, solution: bool = False) -> str:
    """What any function of `alloc` gave, as the commands print it; or a function or a graph, drawn.

    The formats are table, markdown and latex; for what has a picture also dot and svg; and for `allocate`,
    `steps` and `compare` also html, which steps through whatever was traced.

    >>> import networkx
    >>> print(report(networkx.path_graph("ab"), "markdown"))
    ## graph: the interference graph
    ...
    | a | 1 | 1 | b |
    ...
    """
    allocation = value.allocation if isinstance(value, Steps | Minimum) else value
    parts = lessons.solution_parts(value) if solution and isinstance(value, Exercise) else parts_of(value)
    drawing = None
    if isinstance(allocation, Allocation):
        drawing = Drawing(picture or "graph", allocation.problem, allocation)
    elif parts is None:
        drawing = Drawing(picture or "graph", problem_of(as_subject(value)))
    formats = [
        *WRITERS,
        *("dot", "svg") * bool(drawing),
        *["html"] * isinstance(value, Allocation | Steps | Comparison),
    ]
    if format not in formats:
        raise InputError(unknown("format", format, formats))
    if picture and not (drawing and picture in PICTURES):
        raise InputError(unknown("picture", picture, PICTURES) if drawing else "this has no picture")
    if format in WRITERS:
        return WRITERS[format]([*(parts or []), *(drawing.parts() if drawing and (picture or not parts) else [])])
    if isinstance(value, Comparison):
        from alloc.render.allocation_page import comparison_page

        return comparison_page([value])
    assert drawing
    return (
        page_of([allocation]) if format == "html" and isinstance(allocation, Allocation) else drawn([drawing], format)
    )
