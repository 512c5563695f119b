"""dataflow list, dataflow show"""

import click

from dataflow.cli import common
from dataflow.render.document import Table
from dataflow.spec.load import builtin_specs, load_spec


@click.command("list", epilog=common.example("dataflow list"))
@common.format_option()
def list_specs(format: str) -> None:
    """List the built-in analyses."""
    specs = [load_spec(name) for name in builtin_specs()]
    columns = ("name", "direction", "description")
    rows = [(spec.name, spec.direction, spec.description) for spec in specs]
    common.report(
        format, lambda: {"specs": [dict(zip(columns, row)) for row in rows]}, lambda: [Table(columns, rows)]
    )


@click.command(epilog=common.example("dataflow show liveness > mine.toml"))
@click.argument("spec")
def show(spec: str) -> None:
    """Print a spec, ready to save and edit."""
    common.write(load_spec(spec).source.text)
