"""Compare whole code bases: find the functions, and hand out those that no earlier run has finished."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from alloc.audit.journal import Journal, key_of
from alloc.audit.records import Record, failure_record
from alloc.audit.workers import Settings, compare_one
from alloc.formats import GRAPH_EXTENSIONS, OtherJsonError, Subject, read_input
from alloc.machine.machine import AllocatorError
from dataflow.batch.child import CrashError
from dataflow.batch.files import files_under
from dataflow.batch.workers import run_all
from dataflow.errors import InputError, MeetpointError
from dataflow.formats import FORMATS

_EXTENSIONS = sorted({*GRAPH_EXTENSIONS, *(known.extension for known in FORMATS.values())})


def gather(
    paths: Iterable[str], format: str | None, function: str | None, warn: Callable[[str], None]
) -> list[Subject | Record]:
    """The functions of the files, and of the files under the folders; a record for each file that cannot be read.

    A code base holds other JSON too, such as compile_commands.json or a saved report. Under a folder, that only
    gets a warning.
    """
    found: list[Subject | Record] = []
    for path in paths:
        for file in files_under(path, _EXTENSIONS) if os.path.isdir(path) else [path]:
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
    warn: Callable[[str], None] = lambda message: print(message, file=sys.stderr),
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
        results = run_all(partial(compare_one, settings=settings), todo, jobs, scheduler, warn)
        with journal.appending() as append:
            for number, result in results:
                if isinstance(result, MeetpointError):
                    bad_input = not isinstance(result, AllocatorError | CrashError)
                    result = failure_record(todo[number].file, todo[number].name, result, bad_input)
                append(record := {"key": keys[number], "timeout": settings.timeout} | result)
                yield number, record
