"""dataflow exercise, dataflow grade"""

import click

from dataflow.cli import common
from dataflow.cli.why import one_function
from dataflow.render.document import Part, to_markdown
from dataflow.render.facts import result_parts
from dataflow.render.lessons import exercise_data, exercise_parts, grade_data, grades_parts
from dataflow.render.steps import steps_data, steps_parts
from dataflow.teach import exercise as homework
from dataflow.teach.grade import grade_files
from dataflow.teach.sheets import hand_out
from dataflow.teach.system import PER


@click.command(epilog=common.example("dataflow exercise liveness --seed 7 --passes 3 -o homework"))
@click.argument("spec")
@click.option("--seed", default=1, show_default=True, help="The same seed gives the same exercise.")
@click.option(
    "--passes",
    type=click.IntRange(min=2),
    default=3,
    show_default=True,
    help="How many passes it needs, counting the last, which changes nothing.",
)
@common.choice("--order", ("text", "rpo", "reverse-text"), "The order in which it needs that many.")
@click.option("--blocks", type=click.IntRange(2, homework.MAX_BLOCKS), default=5, show_default=True, help="Its size.")
@common.choice("--per", PER, "Where to ask for the facts.")
@click.option("--solution", is_flag=True, help="Print the worked solution in place of the blank sheet.")
@click.option(
    "-o",
    "--output",
    metavar="FOLDER",
    help="Write program.tac, sheet.txt, answers.txt and solution.md there.",
)
@common.format_option()
def exercise(
    spec: str,
    seed: int,
    passes: int,
    order: str,
    blocks: int,
    per: str,
    solution: bool,
    output: str | None,
    format: str,
) -> None:
    """Make a program, a blank answer sheet and a worked solution."""
    made = homework.exercise(spec, seed, passes=passes, order=order, blocks=blocks, per=per)

    def worked() -> list[Part]:
        run = made.solution
        return [*exercise_parts(made, sheet=False), *steps_parts(run), *result_parts(run.result, per)]

    if output:
        files = {"program.tac": made.program, "sheet.txt": made.sheet, "answers.txt": made.answers}
        hand_out(output, files | {"solution.md": to_markdown(worked())})
    common.report(
        format,
        lambda: [exercise_data(made) | ({"answers": made.answers, **steps_data(made.solution)} if solution else {})],
        lambda: worked() if solution else exercise_parts(made, sheet=not output),
    )


@click.command(epilog=common.example("dataflow grade liveness homework/program.tac handed-in/"))
@click.argument("spec")
@click.argument("file")
@click.argument("sheets", nargs=-1, required=True, metavar="SHEET_OR_FOLDER...")
@common.choice("--per", PER, "Where the facts were asked for.")
@common.function_option
@common.from_option()
@common.format_option()
def grade(
    spec: str,
    file: str,
    sheets: tuple[str, ...],
    per: str,
    function_name: str | None,
    input_format: str | None,
    format: str,
) -> None:
    """Mark answer sheets against the program in FILE.

    Exits 1 if a sheet is not correct, and 2 if one cannot be read; the rest are marked all the same.
    """
    function = one_function(file, input_format, function_name)
    grades = grade_files(spec, function, sheets, per=per)
    common.report(
        format,
        lambda: [{"name": function.name, "sheets": list(map(grade_data, grades))}],
        lambda: grades_parts(grades),
    )
    unreadable = [each for each in grades if each.verdict == "unreadable"]
    for each in unreadable:
        common.warn(each.feedback[0])
    if not all(each.correct for each in grades):
        raise click.exceptions.Exit(common.BAD_INPUT if unreadable else common.WRONG)
