"""What the `dataflow` and `alloc` commands share: options, output and exit codes."""

import atexit
import gc
import importlib
import io
import json
import os
import shutil
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import click

from dataflow import formats
from dataflow.errors import InputError, InputWarning, MeetpointError
from dataflow.ir import Function, Program
from dataflow.render.document import WRITERS, Part, to_terminal
from dataflow.text import hint, printable

Decorator: TypeAlias = Callable[[Callable[..., Any]], Callable[..., Any]]
WRONG, BAD_INPUT, INTERRUPTED, CLOSED_PIPE = 1, 2, 130, 141
TABLES = ("table", "json", "markdown", "latex")
PICTURES = ("dot", "svg")


class Commands(click.Group):
    """Imports a command, given as `module:name`, only when it is asked for; turns errors into exit codes."""

    def __init__(self, name: str, help: str, modules: Mapping[str, str]) -> None:
        super().__init__(name, help=help, context_settings={"help_option_names": ["-h", "--help"]})
        self.modules = modules
        click.version_option(package_name="meetpoint")(self)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.modules)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.modules:
            ctx.fail(f"no such command {cmd_name!r}{hint(cmd_name, self.modules)}")
        module, _, name = self.modules[cmd_name].partition(":")
        command: click.Command = vars(importlib.import_module(module))[name]
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """After a C file, the words past `--` are the compiler's."""
        name, command, rest = super().resolve_command(ctx, args)
        if "--" in rest and _names_c(ours := rest[: rest.index("--")]):
            from dataflow.formats.c.clang import using_flags

            ctx.with_resource(using_flags(rest[len(ours) + 1 :]))
            rest = ours
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        gc.set_threshold(100_000)  # a program is a great many small objects and hardly any cycles
        atexit.register(gc.freeze)  # nor need Python search them for cycles on its way out
        if sys.stdout is None:
            ctx.fail("standard output is closed")
        _prepare_stdout()
        try:
            try:
                with _plain_warnings():
                    return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except MeetpointError as error:
            warn(str(error))
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except MemoryError:
            warn("out of memory")
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python flushes it again at exit
            if isinstance(error, BrokenPipeError):
                ctx.exit(CLOSED_PIPE)
            warn(str(error))
        ctx.exit(BAD_INPUT)


def _names_c(words: Sequence[str]) -> bool:
    """Whether these arguments name a C file, or a folder that may hold one."""
    for before, word in zip(["", *words], words):
        if word.lower() == "--from=c" or (before, word.lower()) == ("--from", "c"):
            return True
        is_c_file = formats.EXTENSIONS.get(os.path.splitext(word)[1].lower()) == "c"
        if before not in ("-o", "--output") and (is_c_file or os.path.isdir(word)):
            return True
    return False


def _prepare_stdout() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper) and isinstance(sys.stdout.buffer, io.RawIOBase):
        # PYTHONUNBUFFERED: with no buffer, Python drops in silence whatever a write could not take.
        sys.stdout = open(sys.stdout.fileno(), "w", buffering=1, closefd=False)  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """Show each warning about the input once, without Python's source line."""
    show_other = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if issubclass(category, InputWarning):
            warn(str(message))
        else:
            show_other(message, category, *place, **more)

    with warnings.catch_warnings():
        warnings.simplefilter("default", InputWarning)
        warnings.showwarning = show
        yield


def warn(message: str) -> None:
    click.echo(printable(message), err=True)


def example(*lines: str) -> str:
    """An epilog for `--help`."""
    return "\b\nExample:\n" + "\n".join(f"  {line}" for line in lines)


def choice(name: str, choices: Iterable[str], help: str, dest: str | None = None) -> Decorator:
    """An option whose default is its first choice."""
    words = list(choices)
    names = [name, dest] if dest else [name]
    return click.option(
        *names, type=click.Choice(words, case_sensitive=False), default=words[0], show_default=True, help=help
    )


def format_option(*choices: str) -> Decorator:
    return choice("--format", choices or TABLES, "The form of the report.")


def from_option(choices: Iterable[str] = formats.FORMATS) -> Decorator:
    kind = click.Choice(list(choices), case_sensitive=False)
    return click.option("--from", "input_format", type=kind, help="The format of FILE, if not its extension's.")


def timeout_option(default: float, help: str) -> Decorator:
    def finite(_context: click.Context, _parameter: click.Parameter, seconds: float) -> float:
        if not 0 <= seconds <= 1e6:
            raise click.BadParameter("give from 0 to 1000000 seconds")
        return seconds

    return click.option(
        "--timeout",
        type=float,
        default=default,
        show_default=True,
        metavar="SECONDS",
        callback=finite,
        help=help,
    )


function_option = click.option("--function", "function_name", metavar="NAME", help="Only this function.")
output_option = click.option(
    "-o", "--output", metavar="PATH", help="Write the program, in the format of the extension."
)
steps_option = click.option("--steps", is_flag=True, help="Show the algorithm step by step.")


@contextmanager
def _uncollected() -> Iterator[None]:
    """What is made here lasts as long as the command, so the cycle collector need never look at it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        click.get_current_context().call_on_close(gc.unfreeze)


def read_functions(file: str, input_format: str | None, name: str | None) -> tuple[Program, Sequence[Function]]:
    """The program, and those of its functions that the user asked for."""
    with _uncollected():
        program = formats.read(file, input_format)
    return program, [program[name]] if name else program.functions


def only_function(program: Program, functions: Sequence[Function]) -> Function:
    if len(functions) > 1:
        names = ", ".join(function.name for function in functions[:12]) + (", ..." if functions[12:] else "")
        raise InputError(f"there are several functions; choose one with --function: {names}", program.file)
    return functions[0]


def one_function(file: str, input_format: str | None, name: str | None) -> Function:
    return only_function(*read_functions(file, input_format, name))


def write(text: str) -> None:
    sys.stdout.write(printable(text))


def report(format: str, data: Callable[[], Any], parts: Callable[[], Iterable[Part]]) -> None:
    """Print one of `TABLES`. A list of data is the list of functions."""
    if format == "json":
        found = data()
        sys.stdout.write(json.dumps({"functions": found} if isinstance(found, list) else found, indent=1) + "\n")
    elif format == "table" and sys.stdout.isatty():
        write(to_terminal(parts(), shutil.get_terminal_size().columns))
    else:
        write(WRITERS[format](parts()))
