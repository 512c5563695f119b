"""dataflow opt"""

import click

from dataflow import formats
from dataflow.cli import common, running
from dataflow.passes.optimize import GROWTH, REGION_PASSES, optimize, pass_names
from dataflow.passes.regions.hyperblocks import WARM
from dataflow.passes.regions.traces import LIKELY
from dataflow.render.document import Code
from dataflow.render.optimized import optimized_data, optimized_parts


@click.command(
    epilog=common.example(
        "dataflow opt cse,copies,dce prog.tac",
        "dataflow opt all a.bril -o b.bril",
        "dataflow opt superblocks,constants prog.tac n=100",
    ),
    context_settings=running.TAKES_NEGATIVES,
)
@click.argument("passes")
@click.argument("file")
@click.argument("arguments", nargs=-1)
@common.output_option
@common.function_option
@common.from_option()
@common.format_option()
@click.option(
    "--growth",
    type=float,
    default=GROWTH,
    show_default=True,
    metavar="PERCENT",
    help="How much of a function's code superblocks or hyperblocks may copy.",
)
@click.option(
    "--threshold",
    type=float,
    help=f"How hot code must be to join a superblock (default {LIKELY}) or a hyperblock (default {WARM}).",
)
@running.max_steps_option
def opt(
    passes: str,
    file: str,
    arguments: tuple[str, ...],
    output: str | None,
    function_name: str | None,
    input_format: str | None,
    format: str,
    growth: float,
    threshold: float | None,
    max_steps: int,
) -> None:
    """Optimize a program.

    PASSES, with commas between, are from constants, cse, lcm, copies and dce; `all` is those five in order.
    Two more, superblocks and hyperblocks, go by a run of the program with ARGUMENTS and standard input.
    """
    chosen = pass_names(passes)
    running.check_arguments(arguments)
    if arguments and REGION_PASSES.keys().isdisjoint(chosen):
        raise click.UsageError(f"unexpected {arguments[0]!r}; only superblocks and hyperblocks run the program")
    before, functions = common.read_functions(file, input_format, function_name)
    names = [function.name for function in functions]
    after = optimize(
        before,
        chosen,
        function=function_name,
        arguments=arguments,
        input=running.input_words(),
        growth=growth,
        threshold=threshold,
        max_steps=max_steps,
    )
    if output:
        formats.write(after, output)
    has_guards = any(i.guard is not None for function in after for i in function.instructions())
    listing = None if output else formats.unparse(after, "tac" if has_guards else None)  # Bril would hide them
    common.report(
        format,
        lambda: {"functions": optimized_data(names, before, after), "passes": chosen, "program": listing},
        lambda: [*optimized_parts(names, before, after), *([Code(listing)] if listing else [])],
    )
