"""Mark a pile of answer sheets, whatever they ask: one that cannot be read does not stop the rest."""

import os
from collections.abc import Callable, Iterable
from typing import TypeVar

from dataflow.errors import InputError
from dataflow.text import PathLike, file_name, natural, read_text

SHEET_BYTES = 2**20
Mark = TypeVar("Mark")


def sheet_files(paths: Iterable[PathLike], skip: Iterable[PathLike] = ()) -> list[str]:
    """The files, and those anywhere inside the folders, less hidden ones and those in `skip`."""
    skipped = set(map(os.path.realpath, skip))
    found = []
    for path in map(os.fspath, paths):
        if not os.path.isdir(path):
            found.append(path)
            continue
        inside: list[str] = []
        # A folder that cannot be listed is kept, to be reported as a sheet that cannot be read.
        for folder, folders, files in os.walk(path, onerror=lambda error: found.append(error.filename)):
            folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
            inside += [os.path.join(folder, name) for name in files if not name.startswith((".", "~$"))]
        inside = [file for file in inside if os.path.realpath(file) not in skipped]
        if not inside:
            raise InputError("this folder holds no sheets", path)
        found += sorted(inside, key=natural)
    return list(dict.fromkeys(found))


def mark_sheets(
    paths: Iterable[PathLike],
    mark: Callable[[str, str], Mark],
    unreadable: Callable[[InputError], Mark],
    skip: Iterable[PathLike] = (),
) -> list[Mark]:
    """`mark(text, file)` of each sheet, or `unreadable(error)` where reading or marking it raises one."""
    marks = []
    for path in sheet_files(paths, skip):
        try:
            marks.append(mark(read_text(path, SHEET_BYTES), file_name(path)))
        except InputError as error:
            error.file = error.file or file_name(path)
            marks.append(unreadable(error))
    return marks
