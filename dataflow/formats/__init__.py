"""Program files: a reader and a writer for each format, in one table."""

import re
from collections.abc import Callable
from pathlib import Path

from attrs import frozen

from dataflow.errors import InputError, UnsupportedError
from dataflow.formats.bril import reader as bril_reader
from dataflow.formats.bril import text as bril_text
from dataflow.formats.bril import writer as bril_writer
from dataflow.formats.llvm import reader as llvm_reader
from dataflow.formats.llvm import writer as llvm_writer
from dataflow.formats.tac import reader as tac_reader
from dataflow.formats.tac import writer as tac_writer
from dataflow.ir import Program
from dataflow.text import PathLike, file_name, read_text, unknown, write_text


@frozen
class Format:
    extension: str
    read: Callable[[str, str], Program]  # from the text and the file's name
    write: Callable[[Program], str]
    opening: str = ""  # a pattern for how its first function starts, only to explain an error


FORMATS = {
    "tac": Format(".tac", tac_reader.read, tac_writer.write),
    "bril": Format(".bril", bril_text.read, bril_writer.write_text, r"(?m)^@[\w.]+ *(\([^(\n]*\))? *(: *[\w<>]+ *)?\{"),
    "json": Format(".json", bril_reader.read, bril_writer.write_json, r'\A\s*\{\s*"functions"'),
    "llvm": Format(".ll", llvm_reader.read, llvm_writer.write, r"(?m)^define .*@"),
}


def format_of(path: PathLike) -> str:
    """The format that the extension names; three-address code if it names none."""
    extension = Path(path).suffix.lower()
    if extension == ".bc":
        raise InputError("this is LLVM bitcode; run llvm-dis to get its text", file_name(path))
    return next((name for name, format in FORMATS.items() if format.extension == extension), "tac")


def _named(format: str) -> Format:
    if format not in FORMATS:
        raise InputError(unknown("program format", format, FORMATS))
    return FORMATS[format]


def parse(text: str, format: str = "tac", file: str = "", *, allow_empty: bool = False) -> Program:
    """Read a program from a string. With `allow_empty`, an LLVM module need define no function.

    >>> parse("x = a + b")["main"].variables
    ('a', 'b', 'x')
    """
    try:
        program = _named(format).read(text, file)
    except InputError as error:
        if other := next(
            (n for n, f in FORMATS.items() if n != format and f.opening and re.search(f.opening, text)), None
        ):
            error.message += f"; this looks like another format, so try --from {other}"
        raise
    if not program.functions and not allow_empty:
        raise InputError("it defines no function", file, 1)
    return program


def read(path: PathLike, format: str | None = None, *, allow_empty: bool = False) -> Program:
    """Read a program from a file, or from standard input for `-`."""
    format = format or format_of(path)
    try:
        text = read_text(path)
    except InputError as error:
        if format == "llvm" and error.line:
            error.message += "; if it is LLVM bitcode, run llvm-dis to get its text"
        raise
    return parse(text, format, file_name(path), allow_empty=allow_empty)


def unparse(program: Program, format: str | None = None) -> str:
    """The text of a program, by default in the language that it came in."""
    format = format or program.language
    if (format == "llvm") != (program.language == "llvm"):
        raise UnsupportedError("LLVM IR cannot be converted to or from another format", program.file)
    return _named(format).write(program)


def write(program: Program, path: PathLike, format: str | None = None) -> None:
    """Write a program in the format of the path's extension, whole or not at all."""
    write_text(path, unparse(program, format or format_of(path)))
