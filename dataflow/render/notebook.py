"""How results display themselves in Jupyter."""

from typing import Any

from dataflow.engine.result import Result
from dataflow.render.document import Heading, to_html
from dataflow.render.facts_page import is_small, summary_parts
from dataflow.render.report import parts_of, report
from dataflow.teach.system import System


def result_html(result: Result[Any]) -> str:
    """The table and the picture; of a large function, a summary."""
    if not is_small(result):
        return to_html([Heading(System(result.analysis).title), *summary_parts(result)])
    return notebook_html(result) + "\n" + report(result, "svg")


def notebook_html(value: object) -> str:
    return to_html(parts_of(value))
