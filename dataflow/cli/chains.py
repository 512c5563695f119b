"""dataflow chains"""

from collections.abc import Iterator
from typing import Any

import click

from dataflow.cli import common
from dataflow.passes.chains import chains as chains_of
from dataflow.render.document import Heading, Part, Table
from dataflow.text import braces


@click.command(epilog=common.example("dataflow chains prog.tac"))
@click.argument("file")
@common.function_option
@common.from_option()
@common.format_option()
def chains(file: str, function_name: str | None, input_format: str | None, format: str) -> None:
    """Show def-use and use-def chains."""
    _, functions = common.read_functions(file, input_format, function_name)
    found = {function.name: chains_of(function) for function in functions}

    def data() -> Iterator[dict[str, Any]]:
        for name, links in found.items():
            uses = [{"statement": s, "variable": v, "definitions": d} for (s, v), d in links.use_def.items()]
            yield {"name": name, "def_use": links.def_use, "use_def": uses}

    def parts() -> Iterator[Part]:
        for name, links in found.items():
            yield Heading(f"chains of {name}")
            yield Table(("definition", "used by"), [(d, braces(uses)) for d, uses in links.def_use.items()])
            yield Table(("statement", "reads", "defined by"), [(*use, braces(d)) for use, d in links.use_def.items()])

    common.report(format, lambda: list(data()), parts)
