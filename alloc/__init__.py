"""Register allocation, checked and set beside the optimum.

>>> import alloc, dataflow
>>> function = dataflow.parse("read a, b, c; print a * (b + c)")["main"]
>>> alloc.minimum(function).registers
3
"""

from alloc import testing
from alloc.audit.allocate import METHODS, allocate, minimum
from alloc.audit.compare import Comparison, Outcome, compare
from alloc.audit.hunt import Counterexample, hunt
from alloc.audit.reasons import Reason, explain
from alloc.audit.verify import Verdict, verify
from alloc.check.fault import Fault
from alloc.formats import read
from alloc.model.allocation import Allocation
from alloc.model.graph import Graph
from alloc.model.machine import AllocatorError, TooFewRegistersError
from alloc.oracle.clock import Interrupted
from alloc.oracle.minimum import Minimum
from alloc.render.report import report
from alloc.teach.exercise import Exercise, exercise
from alloc.teach.grade import Grade, grade, grade_files
from alloc.teach.steps import Step, Steps, steps

__all__ = [
    "METHODS",
    "Allocation",
    "AllocatorError",
    "Comparison",
    "Counterexample",
    "Exercise",
    "Fault",
    "Grade",
    "Graph",
    "Interrupted",
    "Minimum",
    "Outcome",
    "Reason",
    "Step",
    "Steps",
    "TooFewRegistersError",
    "Verdict",
    "allocate",
    "compare",
    "exercise",
    "explain",
    "grade",
    "grade_files",
    "hunt",
    "minimum",
    "read",
    "report",
    "steps",
    "testing",
    "verify",
]
