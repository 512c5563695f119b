"""dataflow exec"""

import sys

import click

from dataflow import formats
from dataflow.cli import common, running
from dataflow.passes.execute import execute as run_program
from dataflow.render.profile import profile_data, profile_parts


def _print(line: str) -> None:
    """A pipe or a file gets the program's own characters; a terminal gets none that could steer it."""
    (common.write if sys.stdout.isatty() else sys.stdout.write)(line + "\n")


@click.command(
    "exec",
    epilog=common.example("dataflow exec gcd.bril 12 18", "dataflow exec prog.tac n=5 --profile"),
    context_settings=running.TAKES_NEGATIVES,
)
@click.argument("file")
@click.argument("arguments", nargs=-1)
@click.option("--profile", is_flag=True, help="Then show how often each block and edge ran, and the loads and stores.")
@running.max_steps_option
@click.option("--function", "function_name", metavar="NAME", help="Start here, not at main.")
@common.from_option()
@common.format_option()
def execute(
    file: str,
    arguments: tuple[str, ...],
    profile: bool,
    max_steps: int,
    function_name: str | None,
    input_format: str | None,
    format: str,
) -> None:
    """Run a program. `read` takes integers from standard input.

    ARGUMENTS go to the parameters, then to the inputs in alphabetical order; NAME=VALUE names one.
    """
    running.check_arguments(arguments)
    program = formats.read(file, input_format)
    execution = run_program(
        program,
        arguments,
        input=running.input_words(),
        function=function_name,
        max_steps=max_steps,
        write=None if format == "json" else _print,
    )
    if profile or format == "json":
        common.report(
            format,
            lambda: {"output": execution.output, "functions": profile_data(program, execution)},
            lambda: profile_parts(program, execution),
        )
