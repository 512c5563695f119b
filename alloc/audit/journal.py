"""The file of `--resume`: a JSON line for each finished function, so that results survive a kill."""

import codecs
import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from attrs import evolve

from alloc.audit.records import Record
from alloc.audit.workers import Settings
from alloc.formats import Subject
from alloc.formats.node_link import to_data
from alloc.graph.graph import Graph
from dataflow.errors import InputError

_LINE_START = b'{"key":'


def key_of(subject: Subject, settings: Settings) -> str:
    """Changes with the function and with every option but the timeout, so that a stale result is never reused."""
    if isinstance(subject, Graph):
        content: object = to_data(subject)
    else:
        content = str(subject), subject.params, [block.live_out for block in subject.blocks]
    question = subject.file, subject.name, content, evolve(settings, timeout=0)
    return hashlib.sha256(repr(question).encode()).hexdigest()[:32]


class Journal:
    """A line cut short by a kill, or the record of a crash, is work still to do."""

    def __init__(self, path: str) -> None:
        self.path, self.cut_short = path, False
        self.finished: dict[str, tuple[Record, float]] = {}  # with the longest timeout that it answers for
        if os.path.exists(path):
            with open(path, "rb") as stream:
                for number, line in enumerate(stream, 1):
                    self._read(line, number)

    def _read(self, line: bytes, number: int) -> None:
        if not _LINE_START.startswith(line.removeprefix(codecs.BOM_UTF8).strip()[: len(_LINE_START)]):
            raise InputError("this is not a results file of `alloc compare`", self.path, number)
        self.cut_short = not line.endswith(b"\n")
        with suppress(ValueError, RecursionError, KeyError, TypeError):
            record = json.loads(line)
            methods = record["methods"]
            if methods["exact"]["valid"]:
                settled = methods["exact"]["optimal"] and all(result["valid"] for result in methods.values())
                self.finished[record["key"]] = record, float("inf" if settled else record["timeout"])

    def find(self, key: str, timeout: float) -> Record | None:
        """An earlier record, unless more time might improve it."""
        record, enough = self.finished.get(key, (None, 0))
        return record if timeout <= enough else None

    @contextmanager
    def appending(self) -> Iterator[Callable[[Record], None]]:
        with open(self.path, "a", encoding="utf-8") as stream:
            if self.cut_short:
                print(file=stream)
            yield lambda record: print(json.dumps(record), file=stream, flush=True)
