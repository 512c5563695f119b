"""Compare many functions, each in a child process: on this machine, or on a Dask cluster."""

import queue
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache

from attrs import asdict, frozen

from alloc.audit.child import Child
from alloc.audit.compare import compare
from alloc.audit.plugins import Plugin
from alloc.audit.records import Record, comparison_record, failure_record
from alloc.formats import Subject
from alloc.machine.machine import AllocatorError
from dataflow.errors import InputError, MeetpointError, UnsupportedError

_CONNECT_SECONDS = 10


@frozen
class Settings:
    """The options of `compare`, under its names."""

    registers: int | None
    methods: tuple[str, ...]
    allocators: tuple[Plugin, ...]
    cost: str
    spill_choice: str
    timeout: float


@cache
def _same(settings: Settings) -> Settings:
    """Equal settings as one object, so that a plug-in keeps its process from one function to the next."""
    return settings


def _compare(subject: Subject, settings: Settings) -> Record:
    return comparison_record(compare(subject, **asdict(_same(settings), recurse=False)))


def _guarded(child: Child, subject: Subject, settings: Settings) -> Record:
    try:
        return child.call(_compare, subject, settings)
    except MeetpointError as error:
        return failure_record(subject.file, subject.name, error, bad_input=not isinstance(error, AllocatorError))


def run_locally(subjects: Mapping[int, Subject], settings: Settings, jobs: int) -> Iterator[tuple[int, Record]]:
    """Each record as it finishes."""
    waiting = list(subjects.items())[::-1]
    finished: queue.SimpleQueue[tuple[int, Record]] = queue.SimpleQueue()
    children = [Child() for _ in range(min(jobs, len(subjects)))]

    def work(child: Child) -> None:
        with suppress(IndexError):
            while True:
                number, subject = waiting.pop()
                try:
                    finished.put((number, _guarded(child, subject, settings)))
                except Exception as error:  # no process could be started, say; the others may still go on
                    finished.put((number, failure_record(subject.file, subject.name, error, bad_input=False)))

    try:
        for child in children:
            threading.Thread(target=work, args=(child,), daemon=True).start()
        for _ in subjects:
            yield finished.get()
    finally:
        waiting.clear()
        for child in children:
            child.close()


_worker_thread = threading.local()


def _on_worker(subject: Subject, settings: Settings) -> Record:
    return _guarded(vars(_worker_thread).setdefault("child", Child()), subject, settings)


def run_on_cluster(subjects: Mapping[int, Subject], settings: Settings, scheduler: str) -> Iterator[tuple[int, Record]]:
    """The functions travel to the workers, which need Meetpoint and any plug-in, but not the files."""
    try:
        import distributed
    except ImportError:
        raise UnsupportedError('--scheduler needs Dask; in the checkout, run: pip install ".[cluster]"') from None
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        numbers = {client.submit(_on_worker, subject, settings, pure=False): n for n, subject in subjects.items()}
        for future in distributed.as_completed(numbers):
            number = numbers.pop(future)
            try:
                record = future.result()
            except Exception as error:
                lost = subjects[number]
                record = failure_record(lost.file, lost.name, f"the cluster lost it: {error!r}", bad_input=False)
            yield number, record
