"""alloc graph"""

import click

from alloc.cli import options
from alloc.formats import GRAPH_WRITERS, read_input
from alloc.model.problem import GraphProblem, problem_of
from dataflow.cli import common
from dataflow.errors import InputError


@click.command(epilog=common.example("alloc graph prog.tac --format json > graph.json"))
@click.argument("file")
@options.cost_option
@common.function_option
@options.from_option
@common.format_option(*GRAPH_WRITERS)
def graph(file: str, cost: str, function_name: str | None, input_format: str | None, format: str) -> None:
    """Print the interference graph of one function, with spill costs as weights."""
    given = read_input(file, input_format)
    subject, *others = given.select(function_name)
    if others:
        names = ", ".join(s.name for s in given.subjects[:20])
        raise InputError(f"a graph file holds one function; pick it with --function: {names}", given.file)
    options.warn_about([subject], format)
    problem = problem_of(subject, cost)
    common.write(
        GRAPH_WRITERS[format](
            problem.graph_with_costs if isinstance(problem, GraphProblem) else problem.graph()
        )
    )
