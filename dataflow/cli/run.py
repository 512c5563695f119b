"""dataflow run"""

import click

from dataflow.cli import common
from dataflow.render.facts import result_data, result_parts
from dataflow.spec.load import load_spec
from dataflow.spec.solve import solve


@click.command(epilog=common.example("dataflow run liveness prog.tac --per instruction"))
@click.argument("spec")
@click.argument("file")
@common.choice("--per", ("block", "instruction"), "Where to show the facts.")
@common.function_option
@common.from_option()
@common.format_option()
def run(
    spec: str, file: str, per: str, function_name: str | None, input_format: str | None, format: str
) -> None:
    """Solve an analysis. SPEC is a built-in name or a path."""
    loaded = load_spec(spec)
    _, functions = common.read_functions(file, input_format, function_name)
    results = [solve(loaded, function) for function in functions]
    common.report(
        format,
        lambda: [result_data(result, per) for result in results],
        lambda: [part for result in results for part in result_parts(result, per)],
    )
