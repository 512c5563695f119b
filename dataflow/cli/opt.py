"""dataflow opt"""

import click

from dataflow import formats
from dataflow.cli import common
from dataflow.passes.optimize import optimize, pass_names
from dataflow.render.document import Code
from dataflow.render.optimized import optimized_data, optimized_parts


@click.command(epilog=common.example("dataflow opt cse,copies,dce prog.tac", "dataflow opt all a.bril -o b.bril"))
@click.argument("passes")
@click.argument("file")
@common.output_option
@common.function_option
@common.from_option()
@common.format_option()
def opt(
    passes: str,
    file: str,
    output: str | None,
    function_name: str | None,
    input_format: str | None,
    format: str,
) -> None:
    """Optimize a program.

    PASSES, with commas between, are from constants, cse, lcm, copies and dce; `all` is those five in order.
    """
    chosen = pass_names(passes)
    before, functions = common.read_functions(file, input_format, function_name)
    after, names = optimize(before, chosen, function=function_name), [f.name for f in functions]
    if output:
        formats.write(after, output)
    listing = None if output else formats.unparse(after)
    common.report(
        format,
        lambda: {"functions": optimized_data(names, before, after), "passes": chosen, "program": listing},
        lambda: [*optimized_parts(names, before, after), *([Code(listing)] if listing else [])],
    )
