"""alloc graph"""

import click

from alloc.cli import options
from alloc.judge.inputs import GRAPH_WRITERS, read_input
from alloc.render.drawing import PICTURES, Drawing, drawn
from alloc.render.intervals import intervals_data
from alloc.task import Subject, Task, target_of
from alloc.teach.listing import Listing
from dataflow.cli import common
from dataflow.errors import InputError
from dataflow.ir import Function
from dataflow.ir.machine import Machine


def one_subject(file: str, input_format: str | None, name: str | None, machine: Machine | None = None) -> Subject:
    given = read_input(file, input_format, machine)
    subject, *others = given.select(name)
    if others:
        names = ", ".join(s.name for s in given.subjects[:20])
        raise InputError(f"there are several functions; choose one with --function: {names}", given.file)
    return subject


@click.command(
    epilog=common.example(
        "alloc graph prog.tac --format json > graph.json",
        "alloc graph prog.tac --format svg > graph.svg",
        "alloc graph prog.tac --picture intervals",
    )
)
@click.argument("file")
@common.choice("--picture", PICTURES, "The interference graph, or the live intervals beside the code.")
@options.machine_option
@options.cost_option
@common.function_option
@options.from_option
@click.option(
    "--format",
    type=click.Choice(list(dict.fromkeys([*GRAPH_WRITERS, *common.TABLES, *common.PICTURES])), case_sensitive=False),
    help="The form of the report.  [default: dimacs; on a machine, json; for intervals, table]",
)
def graph(
    file: str,
    picture: str,
    machine: Machine | None,
    cost: str,
    function_name: str | None,
    input_format: str | None,
    format: str | None,
) -> None:
    """Print the interference graph of one function, with spill costs as weights, or its live intervals."""
    if (picture, format) == ("intervals", "dimacs"):
        raise click.UsageError("intervals are no graph, so not --format dimacs")
    subject = one_subject(file, input_format, function_name, machine)
    options.warn_about([subject], "dimacs")  # no report here holds the reader's warnings
    if isinstance(subject, Function) and subject.traits.target:
        _, machine = target_of(subject, None, machine)
    format = format or ("table" if picture == "intervals" else "json" if machine else "dimacs")
    task = Task.unlimited(subject, cost, machine)
    drawing = Drawing(picture, task)
    if format in common.PICTURES:
        common.write(drawn([drawing], format))
    elif picture == "graph" and format in GRAPH_WRITERS:
        common.write(GRAPH_WRITERS[format](task.graph()))
    else:
        common.report(format, lambda: [{"name": task.name} | intervals_data(Listing(task))], drawing.parts)
