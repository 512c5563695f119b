"""alloc exercise, alloc grade"""

import click

from alloc.cli import options
from alloc.cli.graph import one_subject
from alloc.render import lessons
from alloc.teach.exercise import MAX_REGISTERS, MAX_VARIABLES, PROPERTIES
from alloc.teach.exercise import exercise as make
from alloc.teach.grade import grade_files
from dataflow.cli import common, homework
from dataflow.render.lessons import exercise_parts


@click.command(epilog=common.example("alloc exercise optimism --seed 7 -k 3 -o homework"))
@click.argument("property", type=click.Choice(list(PROPERTIES)), default="no-spill", metavar="[PROPERTY]")
@homework.seed_option
@click.option(
    "-k",
    "--registers",
    type=click.IntRange(2, MAX_REGISTERS),
    default=3,
    show_default=True,
    metavar="K",
    help="How many registers there are.",
)
@click.option("--variables", type=click.IntRange(3, MAX_VARIABLES), help="Its size.  [default: K + 3]")
@options.cost_option
@homework.solution_option
@homework.folder_option
@common.format_option()
def exercise(
    property: str,
    seed: int,
    registers: int,
    variables: int | None,
    cost: str,
    solution: bool,
    output: str | None,
    format: str,
) -> None:
    """Make a program, a blank answer sheet and a worked solution.

    \b
    PROPERTY is one of:
      no-spill     K registers are just enough (the default)
      spill        something must spill
      optimism     Chaitin's allocator spills, and Briggs's does not
      coalescing   coalescing removes the moves that coloring leaves
      linear-scan  linear scan spills, and coloring does not
      not-optimal  Briggs's allocator costs more than the optimum
    """
    made = make(property, seed, registers=registers, variables=variables, cost=cost)
    if output:
        homework.write_folder(output, made, lessons.solution_parts(made))
    common.report(
        format,
        lambda: [lessons.exercise_data(made) | (lessons.solution_data(made) if solution else {})],
        lambda: lessons.solution_parts(made) if solution else exercise_parts(made, sheet=not output),
    )


@click.command(epilog=common.example("alloc grade homework/program.tac handed-in/ -k 3"))
@click.argument("file")
@homework.sheets_argument
@options.registers_option
@options.cost_option
@options.timeout_option
@common.function_option
@options.from_option
@common.format_option()
def grade(
    file: str,
    sheets: tuple[str, ...],
    registers: int | None,
    cost: str,
    timeout: float,
    function_name: str | None,
    input_format: str | None,
    format: str,
) -> None:
    """Mark answer sheets against the program or graph in FILE. Any valid coloring is accepted.

    Exits 1 if a sheet is not correct, and 2 if one cannot be read; the rest are marked all the same.
    """
    subject = one_subject(file, input_format, function_name)
    grades = grade_files(subject, sheets, registers, cost=cost, timeout=timeout)
    common.report(
        format,
        lambda: [{"name": subject.name, "sheets": list(map(lessons.grade_data, grades))}],
        lambda: lessons.grades_parts(grades),
    )
    homework.exit_by(grades)
