"""Compare whole code bases: on several processes or a Dask cluster, with results that survive a kill."""

import hashlib
import json
import os
import queue
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from attrs import frozen

from alloc.audit.child import Child
from alloc.audit.compare import compare
from alloc.audit.plugins import Plugin
from alloc.audit.records import Record, comparison_record
from alloc.formats import GRAPH_EXTENSIONS, Subject, read_input
from alloc.formats.node_link import to_data
from alloc.model.graph import Graph
from alloc.model.machine import AllocatorError
from dataflow.errors import InputError, MeetpointError, UnsupportedError
from dataflow.formats import FORMATS

_CONNECT_SECONDS = 10


@frozen
class Settings:
    registers: int | None
    methods: tuple[str, ...]
    allocators: tuple[Plugin, ...]
    cost: str
    spill_choice: str
    timeout: float


def _failure(file: str, name: str | None, error: object, bad_input: bool) -> Record:
    return {"file": file, "name": name, "methods": {}, "error": str(error), "bad_input": bad_input}


def gather(paths: Iterable[str], format: str | None, function: str | None) -> list[Subject | Record]:
    """The functions of the files, and of the files under the folders; a record for each file that cannot be read."""
    extensions = {*GRAPH_EXTENSIONS, *(known.extension for known in FORMATS.values())}
    found: list[Subject | Record] = []
    for path in paths:
        files = [path]
        if os.path.isdir(path):
            visible = (
                p for p in Path(path).rglob("*") if not any(part[0] == "." for part in p.relative_to(path).parts)
            )
            files = [str(p) for p in sorted(visible) if p.suffix.lower() in extensions and p.is_file()]
            if not files:
                raise InputError(f"this folder holds no file that ends in {', '.join(sorted(extensions))}", path)
        for file in files:
            try:
                found += [s for s in read_input(file, format).subjects if function in (None, s.name)]
            except MeetpointError as error:
                found.append(_failure(file, None, error, bad_input=True))
    if not found:
        raise InputError(f"there is no function {function!r} in these files")
    return found


def key_of(subject: Subject, settings: Settings) -> str:
    """Changes with the function and with the options, so that a stale result is never reused."""
    content = (
        to_data(subject)
        if isinstance(subject, Graph)
        else (str(subject), subject.params, [b.live_out for b in subject.blocks])
    )
    return hashlib.sha256(repr((subject.file, subject.name, content, settings)).encode()).hexdigest()[:32]


@cache
def _same(settings: Settings) -> Settings:
    """Equal settings as one object, so that a plug-in keeps its process from one function to the next."""
    return settings


def _compare(subject: Subject, settings: Settings) -> Record:
    s = _same(settings)
    return comparison_record(
        compare(
            subject,
            s.registers,
            methods=s.methods,
            allocators=s.allocators,
            cost=s.cost,
            spill_choice=s.spill_choice,
            timeout=s.timeout,
        )
    )


def _guarded(child: Child, subject: Subject, settings: Settings) -> Record:
    try:
        return child.call(_compare, subject, settings)
    except MeetpointError as error:
        return _failure(subject.file, subject.name, error, bad_input=not isinstance(error, AllocatorError))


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
                    finished.put((number, _failure(subject.file, subject.name, error, bad_input=False)))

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
                record = _failure(
                    subjects[number].file,
                    subjects[number].name,
                    f"the cluster lost it: {error!r}",
                    bad_input=False,
                )
            yield number, record


def finished_in(path: str) -> dict[str, Record]:
    """The records of an earlier run, by key. A line cut short by a kill, or a crash, is work still to do."""
    found = {}
    if os.path.exists(path):
        with open(path, "rb") as stream:
            for number, line in enumerate(stream, 1):
                start = line.removeprefix(b"\xef\xbb\xbf").strip()[:7]
                if not b'{"key":'.startswith(start):
                    raise InputError("this is not a results file of `alloc compare`", path, number)
                with suppress(ValueError, RecursionError, KeyError, TypeError):
                    record = json.loads(line)
                    if record["methods"]["exact"]["valid"]:
                        found[record["key"]] = record
    return found


def compare_all(
    items: Sequence[Subject | Record],
    settings: Settings,
    jobs: int = 1,
    scheduler: str | None = None,
    resume: str | None = None,
) -> Iterator[tuple[int, Record]]:
    """Each item's position and record, as it finishes. New records are appended to `resume` at once."""
    done = finished_in(resume) if resume else {}
    keys, todo = {}, {}
    for number, item in enumerate(items):
        if isinstance(item, dict):
            yield number, {"key": None} | item
        elif (key := key_of(item, settings)) in done:
            yield number, done[key]
        else:
            keys[number], todo[number] = key, item
    if not todo:
        return
    with open(resume or os.devnull, "a", encoding="utf-8") as log:
        if resume and log.tell() and not Path(resume).read_bytes().endswith(b"\n"):
            log.write("\n")
        for number, record in (
            run_on_cluster(todo, settings, scheduler) if scheduler else run_locally(todo, settings, jobs)
        ):
            record = {"key": keys[number]} | record
            print(json.dumps(record), file=log, flush=True)
            yield number, record
