"""Judge whole code bases: find the functions, and hand out those that no earlier run has finished."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TypeAlias

from attrs import field, frozen

from alloc.judge.answers import read_answers
from alloc.judge.inputs import GRAPH_EXTENSIONS, Input, OtherJsonError, read_input
from alloc.judge.jobs import Job, Settings, job_record
from alloc.judge.journal import Journal, key_of
from alloc.judge.records import Record, failure_record
from alloc.judge.verdict import Answer
from alloc.model.cost import CostModel
from alloc.model.errors import AllocatorError
from alloc.task import Subject, Task
from dataflow.batch.child import CrashError
from dataflow.batch.files import files_under
from dataflow.batch.workers import run_all
from dataflow.errors import InputError, MeetpointError
from dataflow.formats import format_of
from dataflow.formats.assembly.machine import AssemblyMachine
from dataflow.formats.table import FORMATS
from dataflow.ir.machine import Machine

_EXTENSIONS = sorted({*GRAPH_EXTENSIONS, *(known.extension for known in FORMATS.values())})
Found: TypeAlias = tuple[Subject, CostModel, Answer | None]


@frozen
class Reader:
    """The options that say how files become jobs."""

    format: str | None = None
    function: str | None = None
    machine: Machine | None = None
    cost: Callable[[Input], CostModel] = lambda _: "loops"  # a profile is of one file
    answer_format: str | None = None
    registers: int | None = None
    incomplete: list[str] = field(factory=list, init=False)  # files with a function that the reader refused

    def jobs(self, found: Iterable[Found]) -> list[Job]:
        return [Job(Task.of(subject, self.registers, self.machine, cost), answer) for subject, cost, answer in found]

    def read(self, file: str, answer_file: str | None = None, required: bool = False) -> list[Found]:
        """With `required`, a file that lacks the function is an error."""
        given = read_input(file, self.format, self.machine)
        subjects = [s for s in given.subjects if self.function in (None, s.name)]
        subjects = list(given.select(self.function)) if required else subjects
        if given.leaves_out(self.function):
            self.incomplete.append(file)
        if not subjects:
            return []
        answers = read_answers(answer_file, given, subjects, self.answer_format, self.machine) if answer_file else {}
        cost = self.cost(given)
        return [(subject, cost, answers.get(subject.name)) for subject in subjects]

    def other_target(self, file: str) -> str:
        """Why the file is not for the registers that were asked for; empty if it may be."""
        format, machine = self.format or format_of(file), self.machine
        if format == "assembly" and not isinstance(machine, AssemblyMachine):
            return "assembly needs --machine x86-64, rv64, rv32, mips or a spec with instructions"
        if format == "mir" and self.registers:
            return "MIR names its own machine, and takes no -k"
        return ""


def gather(
    paths: Iterable[str], reader: Reader, warn: Callable[[str], None], answers: str | None = None
) -> list[Job | Record]:
    """The functions of the files, and of the files under the folders; a record for each file that cannot be read.

    A code base holds other JSON too, such as compile_commands.json or a saved report, and code for other machines.
    Under a folder, that only gets a warning. `answers` is a folder with a file for each of those under the one path;
    then no code is passed over, or a wrong option could let a wrong allocation by.
    """
    found: list[Job | Record] = []
    for path in paths:
        for file in files_under(path, _EXTENSIONS) if os.path.isdir(path) else [path]:
            if file != path and (why := reader.other_target(file)):
                if answers:
                    found.append(failure_record(file, None, InputError(why, file), bad_input=True))
                else:
                    warn(f"{file}: skipped, as {why}")
                continue
            try:
                in_file = reader.read(file, answers and _counterpart(file, path, answers, reader))
            except MeetpointError as error:
                if isinstance(error, OtherJsonError) and file != path:
                    warn(f"{file}: skipped, as {error.message}")
                else:
                    found.append(failure_record(file, None, error, bad_input=True))
            else:  # a missing -k is no fault of the file, so it ends the run
                found += reader.jobs(in_file)
    if not found:
        raise InputError(
            f"there is no function {repr(reader.function) if reader.function else 'or graph'} in these files"
        )
    return found


def _counterpart(file: str, folder: str, answers: str, reader: Reader) -> str:
    """The file at the same place under the other folder, whatever its extension."""
    same = Path(answers, Path(file).relative_to(folder))
    beside = sorted(same.parent.iterdir()) if same.parent.is_dir() and not same.is_file() else [same]
    found = [path for path in beside if path.stem == same.stem and path.is_file()]
    if len(found) == 1:
        return str(found[0])
    reader.read(file)  # it may be no input at all
    if found:
        raise InputError(f"its allocation could be {' or '.join(map(str, found))}; keep one", file)
    raise InputError(f"it has no allocation: there is no {same.with_suffix('.*')}", file)


def judge_all(
    items: Sequence[Job | Record],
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
            continue
        key = key_of(item, settings)
        if earlier := journal.find(key, settings):
            yield number, earlier
        else:
            keys[number], todo[number] = key, item
    if todo:
        results = run_all(partial(job_record, settings=settings), todo, jobs, scheduler, warn)
        with journal.appending() as append:
            for number, result in results:
                if isinstance(result, MeetpointError):
                    bad_input, task = not isinstance(result, AllocatorError | CrashError), todo[number].task
                    result = failure_record(task.file, task.name, result, bad_input)
                append(record := {"key": keys[number], "timeout": settings.timeout} | result)
                yield number, record
