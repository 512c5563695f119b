"""dataflow regions"""

import click

from dataflow.cli import common, running
from dataflow.passes.regions.profile import Profile, profiled_run
from dataflow.passes.regions.traces import LIKELY, check_threshold, pick_traces
from dataflow.render.dot import to_svg
from dataflow.render.regions import traces_data, traces_dot, traces_parts


@click.command(
    epilog=common.example("dataflow regions gcd.bril 12 18", "dataflow regions prog.tac n=100 --format svg > hot.svg"),
    context_settings=running.TAKES_NEGATIVES,
)
@click.argument("file")
@click.argument("arguments", nargs=-1)
@click.option(
    "--threshold",
    type=float,
    default=LIKELY,
    show_default=True,
    help="A trace follows an edge that carries this share of the runs at both its ends.",
)
@running.max_steps_option
@common.function_option
@common.from_option()
@common.format_option(*common.TABLES, *common.PICTURES)
def regions(
    file: str,
    arguments: tuple[str, ...],
    threshold: float,
    max_steps: int,
    function_name: str | None,
    input_format: str | None,
    format: str,
) -> None:
    """Run a program, and show its hot traces.

    ARGUMENTS and standard input go to the run, as in `dataflow exec`.
    """
    running.check_arguments(arguments)
    check_threshold(threshold)
    program, functions = common.read_functions(file, input_format, function_name)
    execution = profiled_run(program, arguments, running.input_words(), function_name, max_steps)
    profiles = [Profile(function, execution) for function in functions]
    found = [(profile, pick_traces(profile, threshold)) for profile in profiles]
    if format in common.PICTURES:
        picture = traces_dot(found)
        common.write(to_svg(picture) if format == "svg" else picture)
        return
    common.report(
        format,
        lambda: [traces_data(profile, traces) for profile, traces in found],
        lambda: [part for profile, traces in found for part in traces_parts(profile, traces)],
    )
