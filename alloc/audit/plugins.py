"""A user's own allocator: a Python function, or a program that reads a JSON graph and prints an assignment."""

import importlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

from attrs import frozen

from alloc.formats.assignments import Places, from_mapping, parse_assignment
from alloc.formats.node_link import to_networkx
from alloc.machine.machine import AllocatorError
from dataflow import limits
from dataflow.batch.child import Child, CrashError, ending, raised, start, stop
from dataflow.errors import InputError, MeetpointError
from dataflow.text import hint
from dataflow.waiting import seconds_of

_IMPORT_SECONDS = 60.0
_PRINTED_BYTES = 2**20  # shown of what a Python plug-in prints in one call
_WINDOWS = os.name == "nt"


class Plugin:
    name: str

    def prepare(self) -> None:
        """Raise if it cannot even be found."""

    def assign(self, graph: dict[str, Any], timeout: float | None) -> Places:
        """Its answer for a graph in node-link form."""
        raise NotImplementedError


@frozen
class InProcess(Plugin):
    """`function(networkx_graph, k)`, called here: no time limit, and a debugger can step into it."""

    function: Callable[[Any, int], Any]

    @property
    def name(self) -> str:  # type: ignore[override]
        return str(getattr(self.function, "__name__", "allocator"))

    def assign(self, graph: dict[str, Any], timeout: float | None) -> Places:
        try:
            answer = self.function(to_networkx(graph), graph["graph"]["registers"])
        except MemoryError:
            raise
        except Exception as error:
            raise AllocatorError(raised(error, __file__)) from error
        return from_mapping(answer)


def _find(name: str, folder: str) -> Callable[[Any, int], Any]:
    module_name, _, function_name = name.rpartition(":")
    if module_name.endswith(".py"):
        folder, module_name = os.path.split(os.path.join(folder, module_name.removesuffix(".py")))
    if folder not in sys.path:
        sys.path.insert(0, folder)
    names = vars(importlib.import_module(module_name))
    if not callable(names.get(function_name)):
        raise InputError(f"{module_name} has no function {function_name!r}{hint(function_name, names)}")
    function: Callable[[Any, int], Any] = names[function_name]
    return function


def _load(name: str, folder: str) -> None:
    importlib.import_module("networkx")
    try:
        _find(name, folder)
    except MeetpointError:
        raise
    except Exception as error:
        raise CrashError(raised(error, __file__)) from None


def _assign(name: str, folder: str, graph: dict[str, Any]) -> Places:
    return InProcess(_find(name, folder)).assign(graph, 0)


@frozen
class Module(Plugin):
    """`module:function` or `path/file.py:function`, imported from `folder` in a process of its own."""

    name: str
    folder: str

    @cached_property
    def _child(self) -> Child:
        return Child(printing=_PRINTED_BYTES)

    def prepare(self) -> None:
        if ":" not in self.name:
            raise InputError(f"an allocator is named as module:function, not {self.name!r}")
        if not self._child.process:  # importing does not count against its time
            try:
                self._child.call(_load, self.name, self.folder, timeout=_IMPORT_SECONDS)
            except CrashError as error:
                raise InputError(f"cannot import {self.name}: {error}") from None

    def assign(self, graph: dict[str, Any], timeout: float | None) -> Places:
        self.prepare()
        try:
            return self._child.call(_assign, self.name, self.folder, graph, timeout=seconds_of(timeout))
        except CrashError as error:
            raise AllocatorError(error.message) from None


def _split(command: str) -> list[str]:
    """On Windows, a backslash belongs to a path, and only double quotes quote."""
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if _WINDOWS:
        words.escape, words.quotes = "", '"'
    return list(words)


@frozen
class Command(Plugin):
    """A command line, split into words as a shell would but run without one."""

    name: str

    def _words(self) -> list[str]:
        try:
            words = [self.name] if os.path.isfile(self.name) else _split(self.name)
        except ValueError as error:
            raise InputError(f"cannot split the command into words: {error}") from None
        if words and shutil.which(words[0]):
            return words
        if not words or not os.path.isfile(words[0]):
            cause = "no such program"
        elif os.access(words[0], os.X_OK):
            cause = "a program in this folder starts with ./"
        else:
            cause = "the file is not executable; put its interpreter before it"
        raise InputError(f"cannot run {self.name!r}: {cause}")

    def prepare(self) -> None:
        self._words()

    def assign(self, graph: dict[str, Any], timeout: float | None) -> Places:
        # Files, not pipes: a program that never reads, or never stops printing, cannot block us.
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            given.write(json.dumps(graph).encode())
            given.seek(0)
            try:
                process = start(self._words(), stdin=given, stdout=out, stderr=err)
            except OSError as error:
                raise AllocatorError(f"it cannot be started: {error.strerror}") from None
            end = time.monotonic() + seconds_of(timeout)
            try:
                while process.poll() is None:
                    if time.monotonic() > end:
                        raise AllocatorError(f"it gave no answer within {timeout:g} s")
                    limits.enforce(out.tell() + err.tell(), limits.FILE_BYTES, "bytes printed")
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(0.02)
            finally:
                stop(process)
            out.seek(0)
            err.seek(max(0, err.tell() - 300))
            printed, complaint = (
                stream.read(limits.FILE_BYTES).decode("utf-8-sig", "replace") for stream in (out, err)
            )
        if process.returncode:
            last_line = complaint.strip().rpartition("\n")[2]
            raise AllocatorError(f"it {ending(process.returncode)}" + (f": {last_line}" if last_line else ""))
        return parse_assignment(printed, "its output", "print anything else to standard error")


def as_plugin(allocator: Plugin | str | Callable[[Any, int], Any]) -> Plugin:
    if isinstance(allocator, Plugin):
        return allocator
    return Module(allocator, os.getcwd()) if isinstance(allocator, str) else InProcess(allocator)
