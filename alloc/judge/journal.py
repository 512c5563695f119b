"""The file of `--resume`: a JSON line for each finished function, so that results survive a kill."""

import codecs
import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import contextmanager, suppress

import attrs

from alloc.coloring.formats.node_link import to_data
from alloc.coloring.graph import Graph
from alloc.judge.jobs import Job, Settings
from alloc.judge.plugins import Plugin
from alloc.judge.records import Record, gaps_of, whole_optimum
from alloc.model.cost import Profile
from dataflow.errors import InputError
from dataflow.ir import Function
from dataflow.ir.machine import Machine

# Raise it when records change, or when a function may get another verdict. A row of another version is computed again.
VERSION = 3
LISTINGS = "listings"  # the key of the code that a page shows
_LINE_START = b'{"key":'


def key_of(job: Job, settings: Settings) -> str:
    """Changes with the function and with every option but the timeout, so that a stale result is never reused."""
    question = job, attrs.evolve(settings, timeout=0, listings=None)
    return hashlib.sha256(json.dumps(question, default=_as_data).encode()).hexdigest()[:32]


def _as_data(value: object) -> object:
    """For what JSON cannot write by itself. It must be the same in every process, so sets are sorted."""
    match value:
        case Graph():
            return value.file, to_data(value)
        case Function():
            # The text of machine code does not show what each instruction demands.
            lines = [(i.line, i.signature and (i.uses, i.signature)) for i in value.instructions()]
            return value.file, str(value), value.params, value.types, [b.live_out for b in value.blocks], lines
        case Machine():  # what its instructions demand is in the function already
            return value.name, value.classes, value.subclasses
        case Plugin():
            return repr(value), [(stat.st_mtime_ns, stat.st_size) for stat in map(os.stat, value.files())]
        case Set():
            return sorted(map(str, value))
        case Mapping():
            return list(value.items())
        case Profile():
            return sorted(value.blocks.items()), sorted(value.edges.items())
    return attrs.astuple(value, recurse=False) if attrs.has(type(value)) else repr(value)  # type: ignore[arg-type]


def _is_settled(record: Record) -> bool:
    """Whether more time could not improve it. An allocator that failed may only have been too slow."""
    results = record["methods"].values()
    optima = [record["split_optimum"], whole_optimum(record)]
    gave_no_answer = any(result["errors"] and not result["faults"] for result in results)
    checker_gave_up = any(fault["kind"] == "timeout" for result in results for fault in result["faults"])
    return not (gave_no_answer or checker_gave_up) and not any(best["timed_out"] for best in optima if best)


def _has_code_to_show(record: Record) -> bool:
    """Whether it has a fault, a loss or a needless move."""
    results = {name: record["methods"][name] for name in record["entrants"]}
    return any(
        not result["valid"] or gaps_of(record, name) != [0, 0] or result.get("needless_moves")
        for name, result in results.items()
    )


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
            raise InputError("this is not a results file of `alloc compare` or `alloc verify`", self.path, number)
        self.cut_short = not line.endswith(b"\n")
        with suppress(ValueError, RecursionError, KeyError, TypeError):
            record = json.loads(line)
            if record.pop("version", None) == VERSION and "error" not in record:
                self.finished[record["key"]] = record, float("inf" if _is_settled(record) else record["timeout"])

    def find(self, key: str, settings: Settings) -> Record | None:
        """An earlier record, unless more time might improve it, or it lacks the code that a page would show."""
        record, enough = self.finished.get(key, (None, 0))
        if record is None or settings.timeout > enough:
            return None
        if not settings.listings:
            return {key: value for key, value in record.items() if key != LISTINGS}
        return record if LISTINGS in record or not _has_code_to_show(record) else None

    @contextmanager
    def appending(self) -> Iterator[Callable[[Record], None]]:
        with open(self.path, "a", encoding="utf-8") as stream:
            if self.cut_short:
                print(file=stream)
            yield lambda record: print(json.dumps(record | {"version": VERSION}), file=stream, flush=True)
