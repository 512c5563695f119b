"""dataflow exercise, dataflow grade"""

import click
from click.core import ParameterSource

from dataflow.cli import common, homework
from dataflow.engine.flow import PER
from dataflow.render.lessons import exercise_data, exercise_parts, grade_data, grades_parts, solution_parts
from dataflow.teach.exercise import MAX_BLOCKS, exercise_on
from dataflow.teach.exercise import exercise as make
from dataflow.teach.exercise_programs import LANGUAGES
from dataflow.teach.grade import grade_files


def _per_option(help: str) -> common.Decorator:
    return click.option("--per", type=click.Choice(PER, case_sensitive=False), help=help)


def _refuse(options: tuple[str, ...], why: str) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        if option.name in options and context.get_parameter_source(option.name) is not ParameterSource.DEFAULT:
            raise click.UsageError(f"{option.opts[0]} {why}")


@click.command(
    epilog=common.example(
        "dataflow exercise liveness --seed 7 --passes 3 -o homework",
        "dataflow exercise liveness mine.while -o homework",
    )
)
@click.argument("spec")
@click.argument("file", required=False)
@homework.seed_option
@click.option(
    "--passes",
    type=click.IntRange(min=2),
    help="How many passes it needs, counting the last, which changes nothing. By default 3, if any program does.",
)
@common.choice("--order", ("text", "rpo", "reverse-text"), "The order in which it needs that many.")
@click.option("--blocks", type=click.IntRange(2, MAX_BLOCKS), default=5, show_default=True, help="Its size.")
@_per_option("Where to ask for the facts: per block, or in a structured program per instruction.")
@common.choice("--language", LANGUAGES, "Three-address code, labeled WHILE, or braces and numbered lines.")
@homework.solution_option
@homework.folder_option
@common.function_option
@common.from_option()
@common.format_option()
def exercise(
    spec: str,
    file: str | None,
    seed: int,
    passes: int | None,
    order: str,
    blocks: int,
    per: str | None,
    language: str,
    solution: bool,
    output: str | None,
    function_name: str | None,
    input_format: str | None,
    format: str,
) -> None:
    """Make a program, a blank answer sheet and a worked solution. With FILE, the program is yours."""
    if file is None:
        _refuse(("function_name", "input_format"), "needs a FILE")
        made = make(spec, seed, passes=passes, order=order, blocks=blocks, per=per, language=language)
    else:
        _refuse(("seed", "passes", "blocks", "language"), "is for a program that is made up; leave it out, or FILE")
        made = exercise_on(spec, common.one_function(file, input_format, function_name), order, per)
    if output:
        homework.write_folder(output, made, solution_parts(made), made.language)
    common.report(
        format,
        lambda: [exercise_data(made, solution)],
        lambda: solution_parts(made) if solution else exercise_parts(made, sheet=not output),
    )


@click.command(epilog=common.example("dataflow grade liveness homework/program.tac handed-in/"))
@click.argument("spec")
@click.argument("file")
@homework.sheets_argument
@_per_option("Where the facts were asked for: per block, or in a structured program as each sheet has them.")
@common.function_option
@common.from_option()
@common.format_option()
def grade(
    spec: str,
    file: str,
    sheets: tuple[str, ...],
    per: str | None,
    function_name: str | None,
    input_format: str | None,
    format: str,
) -> None:
    """Mark answer sheets against the program in FILE.

    Exits 1 if a sheet is not correct, and 2 if one cannot be read; the rest are marked all the same.
    """
    function = common.one_function(file, input_format, function_name)
    grades = grade_files(spec, function, sheets, per=per)
    common.report(
        format,
        lambda: [{"name": function.name, "sheets": list(map(grade_data, grades))}],
        lambda: grades_parts(grades),
    )
    homework.exit_by(grades)
