"""What `exercise` and `grade` share in both commands."""

from collections.abc import Iterable, Sequence
from typing import Any

import click

from dataflow.cli import common
from dataflow.render.document import Part, to_markdown
from dataflow.teach.homework import Handout, Marked, hand_out

seed_option = click.option("--seed", default=1, show_default=True, help="The same seed gives the same exercise.")
solution_option = click.option(
    "--solution", is_flag=True, help="Print the worked solution in place of the blank sheet."
)
folder_option = click.option(
    "-o", "--output", metavar="FOLDER", help="Write the program, sheet.txt, answers.txt and solution.md there."
)
sheets_argument = click.argument("sheets", nargs=-1, required=True, metavar="SHEET_OR_FOLDER...")


def write_folder(folder: str, made: Handout, solution: Iterable[Part], extension: str = "tac") -> None:
    files = {f"program.{extension}": made.program, "sheet.txt": made.sheet, "answers.txt": made.answers}
    hand_out(folder, files | {"solution.md": to_markdown(solution)})


def exit_by(grades: Sequence[Marked[Any]]) -> None:
    unreadable = [grade for grade in grades if grade.verdict == "unreadable"]
    for grade in unreadable:
        common.warn(grade.feedback[0])
    if not all(grade.correct for grade in grades):
        raise click.exceptions.Exit(common.BAD_INPUT if unreadable else common.WRONG)
