"""What the commands that run a program share."""

import sys
from collections.abc import Iterable, Sequence

import click

from dataflow import limits
from dataflow.ir.interpreter import words_of

TAKES_NEGATIVES = {"ignore_unknown_options": True}  # so that -5 is an argument
max_steps_option = click.option(
    "--max-steps", type=click.IntRange(1), default=limits.STEPS, show_default=True, help="Give up after this many."
)


def check_arguments(arguments: Sequence[str]) -> None:
    if stray := next((word for word in arguments if word.startswith("--")), None):
        raise click.NoSuchOption(stray)


def input_words() -> Iterable[str]:
    """Those of standard input, which is not read until the program asks."""
    if sys.stdin:
        yield from words_of(line.decode("utf-8-sig", "replace") for line in sys.stdin.buffer)
