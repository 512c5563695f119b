"""How results display themselves in Jupyter."""

from typing import Any

from dataflow.engine.result import Result
from dataflow.render.document import Heading, to_html
from dataflow.render.facts_page import is_small, summary_parts
from dataflow.render.report import parts_of, report
from dataflow.teach.system import System


def notebook_html(value: object) -> str:
    return _result_html(value) if isinstance(value, Result) else to_html(parts_of(value))


def _result_html(result: Result[Any]) -> str:
    """The table and the picture; of a large function, a summary."""
    if not is_small(result):
        return to_html([Heading(System(result.analysis).title), *summary_parts(result)])
    return to_html(parts_of(result)) + "\n" + report(result, "svg")
