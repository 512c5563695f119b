"""What the commands of `alloc` share."""

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from alloc.coloring.graph import Graph
from alloc.coloring.heuristics.rounds import SPILL_CHOICES
from alloc.judge.allocate import TIMEOUT
from alloc.judge.inputs import FORMATS, Input
from alloc.model.cost import COUNTS, INSTRUCTIONS, CostModel, Profile, counting, default_model
from alloc.model.machine_spec import load_machine
from alloc.model.units import COST_MODELS
from alloc.oracle.clock import Deadline, Interrupted
from alloc.oracle.whole.reasons import REASON_SECONDS, Reason
from alloc.task import Subject
from dataflow import limits
from dataflow.cli import common
from dataflow.errors import UnsupportedError
from dataflow.formats.assembly.compiler import PASSING
from dataflow.ir.machine import Machine

if TYPE_CHECKING:
    from alloc.judge.plugins import Plugin

S = TypeVar("S")
T = TypeVar("T")

registers_option = click.option(
    "-k",
    "--registers",
    type=click.IntRange(1, limits.REGISTERS),
    metavar="K",
    help="How many registers there are. A graph file may say.",
)
cost_option = common.choice("--cost", COST_MODELS, "What a spill costs.")
count_option = common.choice(
    "--count", COUNTS, "Whether the cost is of loads and stores, or of every added instruction."
)
spill_choice_option = common.choice("--spill-choice", SPILL_CHOICES, "Which node the coloring methods give up first.")
from_option = common.from_option(FORMATS)
timeout_option = common.timeout_option(TIMEOUT, "The oracle's time for each function.")
allocator_option = click.option(
    "--allocator",
    "allocators",
    multiple=True,
    metavar="MODULE:FUNCTION",
    help="Your allocator, as function(networkx_graph, k).",
)
command_option = click.option(
    "--command",
    "commands",
    multiple=True,
    metavar="PROGRAM",
    help="Your allocator, as a program: a JSON graph in, an assignment out.",
)


def machine_option(command: Callable[..., T]) -> Callable[..., T]:
    """`--machine`, with the two options that become part of it. They are eager, and so are read before it."""

    def remember(context: click.Context, parameter: click.Parameter, value: str | None) -> None:
        context.meta.setdefault(__name__, {})[parameter.name] = value

    def loaded(context: click.Context, _parameter: click.Parameter, name: str | None) -> Machine | None:
        stated = context.meta.get(__name__, {})
        if name is None and any(stated.values()):
            raise click.UsageError("--passing and --signatures are for assembly, and go with --machine")
        return None if name is None else load_machine(name, **stated)

    part_of_machine: dict[str, Any] = {"is_eager": True, "expose_value": False, "callback": remember}
    for option in (
        click.option(
            "--signatures", metavar="FILE", help="C prototypes of the functions in assembly.", **part_of_machine
        ),
        click.option(
            "--passing",
            type=click.Choice(PASSING),
            help="explicit: the assembly copies every argument and result into its register for that purpose.",
            **part_of_machine,
        ),
        click.option(
            "--machine",
            metavar="NAME_OR_FILE",
            callback=loaded,
            help="In place of -k: x86-64, rv64, rv32, mips, eoc, tiger, or the TOML file of your own machine.",
        ),
    ):
        command = option(command)
    return command


def profiled_cost_options(command: Callable[..., T]) -> Callable[..., T]:
    """`--cost` with `profile`, what its run needs, and `--count`. `cost_model` makes one value of the four."""
    for option in (
        click.option("--input", "words", default="", metavar="WORDS", help="What the run of --cost profile reads."),
        click.option("--args", "arguments", default="", metavar="WORDS", help="The arguments for --cost profile."),
        count_option,
        click.option(
            "--cost",
            type=click.Choice((*COST_MODELS, "profile"), case_sensitive=False),
            help="What a spill costs; profile runs the program to find out.  [default: loops; for MIR, frequency]",
        ),
    ):
        command = option(command)
    return command


def cost_model(cost: str | None, count: str, arguments: str, words: str) -> Callable[[Input], CostModel]:
    """What gives the model for each file, since a profile and the default depend on the file."""
    if cost != "profile" and (arguments or words):
        raise click.UsageError("--args and --input go with --cost profile")
    if cost == "variables":
        counting(cost, count)  # it refuses to count instructions, and that is no fault of any file

    def model_for(given: Input) -> CostModel:
        if given.program is None and cost == "profile":
            raise UnsupportedError("a graph cannot be run, so it has no profile", given.file)
        if given.program is None and count == INSTRUCTIONS:
            raise UnsupportedError("a bare graph has no code, and so no instructions to count", given.file)
        if given.program and cost == "profile":
            return counting(Profile.of(given.program, arguments.split(), words.split()), count)
        return counting(cost or default_model(next(iter(given.subjects), None)), count)

    return model_for


def plugins(allocators: Iterable[str], commands: Iterable[str]) -> tuple["Plugin", ...]:
    from alloc.judge.plugins import Command, Module

    found = (*(Module(name, os.getcwd()) for name in allocators), *map(Command, commands))
    for plugin in found:
        plugin.prepare()
    return found


def until_interrupted(
    subjects: Iterable[S],
    timeout: float,
    solve: Callable[[S], T],
    explain: Callable[[T, Deadline], Reason | None],
) -> tuple[list[tuple[T, Reason | None]], bool]:
    """Each result with its reason, which gets the time left over; and whether Ctrl-C cut the work short."""
    results: list[tuple[T, Reason | None]] = []
    try:
        for subject in subjects:
            deadline = Deadline(timeout)
            results.append((result := solve(subject), None))
            results[-1] = result, explain(result, deadline.within(REASON_SECONDS))
    except KeyboardInterrupt as interrupt:
        common.warn("Interrupted; this is the best so far.")
        return [*results, *([(interrupt.best, None)] if isinstance(interrupt, Interrupted) else [])], True
    return results, False


def warn_about(subjects: Iterable[Subject], format: str) -> None:
    """Tables show a reader's warnings; any other format would hide them."""
    for subject in subjects if format != "table" else ():
        for note in subject.notes if isinstance(subject, Graph) else ():
            common.warn(f"{subject.file}: {note}")
