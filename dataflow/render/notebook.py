"""How a result displays itself in Jupyter."""

from typing import Any

from dataflow.engine.result import Result
from dataflow.render.document import to_html
from dataflow.render.facts import result_parts


def result_html(result: Result[Any]) -> str:
    return to_html(result_parts(result))
