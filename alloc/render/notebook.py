"""How results display themselves in Jupyter."""

from alloc.audit.compare import Comparison
from alloc.audit.records import comparison_record
from alloc.model.allocation import Allocation
from alloc.render.comparison import comparison_parts
from alloc.render.reports import allocation_parts
from dataflow.render.document import to_html


def allocation_html(allocation: Allocation) -> str:
    return to_html(allocation_parts(allocation))


def comparison_html(comparison: Comparison) -> str:
    return to_html(comparison_parts([comparison_record(comparison)]))
