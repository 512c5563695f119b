"""Compare whole code bases: find the functions, and hand out those that no earlier run has finished."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from alloc.audit.journal import Journal, key_of
from alloc.audit.records import Record, failure_record
from alloc.audit.workers import Settings, run_locally, run_on_cluster
from alloc.formats import GRAPH_EXTENSIONS, OtherJsonError, Subject, read_input
from dataflow.errors import InputError, MeetpointError
from dataflow.formats import FORMATS

_EXTENSIONS = sorted({*GRAPH_EXTENSIONS, *(known.extension for known in FORMATS.values())})


def _files_under(folder: str) -> list[str]:
    visible = (p for p in Path(folder).rglob("*") if not any(part[0] == "." for part in p.relative_to(folder).parts))
    files = [str(path) for path in sorted(visible) if path.suffix.lower() in _EXTENSIONS and path.is_file()]
    if not files:
        raise InputError(f"this folder holds no file that ends in {', '.join(_EXTENSIONS)}", folder)
    return files


def gather(
    paths: Iterable[str], format: str | None, function: str | None, warn: Callable[[str], None]
) -> list[Subject | Record]:
    """The functions of the files, and of the files under the folders; a record for each file that cannot be read.

    A code base holds other JSON too, such as compile_commands.json. Under a folder, that only gets a warning.
    """
    found: list[Subject | Record] = []
    for path in paths:
        for file in _files_under(path) if os.path.isdir(path) else [path]:
            try:
                found += [s for s in read_input(file, format).subjects if function in (None, s.name)]
            except MeetpointError as error:
                if isinstance(error, OtherJsonError) and file != path:
                    warn(f"{file}: skipped, as {error.message}")
                else:
                    found.append(failure_record(file, None, error, bad_input=True))
    if not found:
        raise InputError(f"there is no function {repr(function) if function else 'or graph'} in these files")
    return found


def compare_all(
    items: Sequence[Subject | Record],
    settings: Settings,
    jobs: int = 1,
    scheduler: str | None = None,
    resume: str | None = None,
) -> Iterator[tuple[int, Record]]:
    """Each item's position and record, as it finishes. New records are appended to `resume` at once."""
    journal = Journal(resume or os.devnull)
    keys, todo = {}, {}
    for number, item in enumerate(items):
        if isinstance(item, dict):
            yield number, {"key": None} | item
        elif earlier := journal.find(key := key_of(item, settings), settings.timeout):
            yield number, earlier
        else:
            keys[number], todo[number] = key, item
    if todo:
        results = run_on_cluster(todo, settings, scheduler) if scheduler else run_locally(todo, settings, jobs)
        with journal.appending() as append:
            for number, result in results:
                append(record := {"key": keys[number], "timeout": settings.timeout} | result)
                yield number, record
