"""What a worker process does in a batch: compare one function."""

from functools import cache

from attrs import asdict, frozen

from alloc.audit.compare import compare
from alloc.audit.plugins import Plugin
from alloc.audit.records import Record, comparison_record
from alloc.formats import Subject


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


def compare_one(subject: Subject, settings: Settings) -> Record:
    return comparison_record(compare(subject, **asdict(_same(settings), recurse=False)))
