"""dataflow why"""

import click

from dataflow.cli import common
from dataflow.engine.flow import PER
from dataflow.errors import InputError
from dataflow.ir import Function
from dataflow.render.lessons import why_data, why_parts
from dataflow.teach.why import why as explain


def one_function(file: str, input_format: str | None, name: str | None) -> Function:
    program, functions = common.read_functions(file, input_format, name)
    if len(functions) > 1:
        names = ", ".join(function.name for function in functions[:12]) + ", ..." * (len(functions) > 12)
        raise InputError(f"there are several functions; choose one with --function: {names}", program.file)
    return functions[0]


@click.command(
    epilog=common.example(
        "dataflow why liveness prog.tac b --at 'after line 4'",
        "dataflow why available_expressions prog.tac a+b --at 'IN[B3]'",
    )
)
@click.argument("spec")
@click.argument("file")
@click.argument("fact")
@click.option(
    "--at",
    required=True,
    metavar="POINT",
    help="IN[B2], OUT[B2], 'before d4', 'after line 7'... A bare block, label or line means before it.",
)
@click.option("--per", type=click.Choice(PER), help="What a label means that names a block and a statement.")
@common.function_option
@common.from_option()
@common.format_option()
def why(
    spec: str,
    file: str,
    fact: str,
    at: str,
    per: str | None,
    function_name: str | None,
    input_format: str | None,
    format: str,
) -> None:
    """Say why a fact holds at a point, or why it does not."""
    answer = explain(spec, one_function(file, input_format, function_name), fact, at, per=per)
    common.report(format, lambda: [why_data(answer)], lambda: why_parts(answer))
