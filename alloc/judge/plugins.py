"""A user's own allocator, as a Python function or a program. It colors a graph, or rewrites a function."""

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
from typing import Any, TypeVar

from attrs import frozen

from alloc.coloring.formats.assignments import Places, from_mapping, parse_assignment
from alloc.coloring.formats.node_link import for_export, to_networkx
from alloc.judge.allocation import Allocation
from alloc.judge.answers import as_answer, parse_rewritten, text_to_rewrite
from alloc.model.errors import AllocatorError
from alloc.targets.rewritten import Rewritten
from dataflow import limits
from dataflow.batch.child import Child, CrashError, ending, raised, start, stop
from dataflow.errors import InputError, MeetpointError
from dataflow.ir import Function, Program
from dataflow.ir.machine import Machine
from dataflow.text import hint, write_text
from dataflow.waiting import seconds_of

T = TypeVar("T")
_IMPORT_SECONDS = 60.0
_PRINTED_BYTES = 2**20  # shown of what a Python plug-in prints in one call
_WINDOWS = os.name == "nt"


class Plugin:
    name: str

    def prepare(self) -> None:
        """Raise if it cannot even be found."""

    def files(self) -> list[str]:
        """Those that it names, so that a journal can tell when it has changed."""
        return []

    def assign(self, graph: dict[str, Any], timeout: float | None) -> Places:
        """Its answer for a graph in node-link form."""
        raise NotImplementedError

    def rewrite(self, function: Function, target: Machine | int, timeout: float | None) -> Rewritten:
        """Its answer for a function."""
        raise NotImplementedError


@frozen
class InProcess(Plugin):
    """`function(networkx_graph, k)`, called here: no time limit, and a debugger can step into it."""

    function: Callable[[Any, int], Any]

    @property
    def name(self) -> str:  # type: ignore[override]
        return str(getattr(self.function, "__name__", "allocator"))

    def assign(self, graph: dict[str, Any], timeout: float | None) -> Places:
        return from_mapping(self._call(to_networkx(graph), graph["graph"]["registers"]))

    def rewrite(self, function: Function, target: Machine | int, timeout: float | None) -> Rewritten:
        answer = self._call(function, target)
        answer = answer.function if isinstance(answer, Allocation) else answer
        if isinstance(answer, str):
            return parse_rewritten(answer, "its answer", function, target)
        if isinstance(answer, Function | Program) and isinstance(found := as_answer(answer, function.name), Rewritten):
            return found
        raise AllocatorError(f"it must return a function or the text of one; this is a {type(answer).__name__}")

    def _call(self, *arguments: Any) -> Any:
        try:
            return self.function(*arguments)
        except MemoryError:
            raise
        except Exception as error:
            raise AllocatorError(raised(error, __file__)) from error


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


def _rewrite(name: str, folder: str, function: Function, target: Machine | int) -> Rewritten:
    return InProcess(_find(name, folder)).rewrite(function, target, 0)


@frozen
class Module(Plugin):
    """`module:function` or `path/file.py:function`, imported from `folder` in a process of its own."""

    name: str
    folder: str

    @cached_property
    def _child(self) -> Child:
        return Child(printing=_PRINTED_BYTES)

    def files(self) -> list[str]:
        module = self.name.rpartition(":")[0]
        path = os.path.join(self.folder, module if module.endswith(".py") else module.replace(".", os.sep) + ".py")
        return [path] if os.path.isfile(path) else []

    def prepare(self) -> None:
        if ":" not in self.name:
            raise InputError(f"an allocator is named as module:function, not {self.name!r}")
        if not self._child.process:  # importing does not count against its time
            try:
                self._child.call(_load, self.name, self.folder, timeout=_IMPORT_SECONDS)
            except CrashError as error:
                raise InputError(f"cannot import {self.name}: {error}") from None

    def assign(self, graph: dict[str, Any], timeout: float | None) -> Places:
        return self._call(_assign, timeout, graph)

    def rewrite(self, function: Function, target: Machine | int, timeout: float | None) -> Rewritten:
        return self._call(_rewrite, timeout, function, target)

    def _call(self, work: Callable[..., T], timeout: float | None, *arguments: object) -> T:
        self.prepare()
        try:
            return self._child.call(work, self.name, self.folder, *arguments, timeout=seconds_of(timeout))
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

    def files(self) -> list[str]:
        program, *arguments = self._words()
        return [shutil.which(program) or program, *filter(os.path.isfile, arguments)]

    def assign(self, graph: dict[str, Any], timeout: float | None) -> Places:
        printed = self._run(self._words(), json.dumps(for_export(graph)), timeout)
        return parse_assignment(printed, "its output", "print anything else to standard error")

    def rewrite(self, function: Function, target: Machine | int, timeout: float | None) -> Rewritten:
        """The function is on standard input, and in a `{file}` if the command asks for one. `{k}` is K."""
        text, extension = text_to_rewrite(function)
        registers = target if isinstance(target, int) else len(target.registers)
        with tempfile.TemporaryDirectory() as folder:
            write_text(path := os.path.join(folder, "before" + extension), text)
            words = [word.replace("{k}", str(registers)).replace("{file}", path) for word in self._words()]
            return parse_rewritten(self._run(words, text, timeout), "its output", function, target)

    def _run(self, words: list[str], text: str, timeout: float | None) -> str:
        # Files, not pipes: a program that never reads, or never stops printing, cannot block us.
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            given.write(text.encode())
            given.seek(0)
            try:
                process = start(words, stdin=given, stdout=out, stderr=err)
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
        return printed


def as_plugin(allocator: Plugin | str | Callable[[Any, int], Any]) -> Plugin:
    if isinstance(allocator, Plugin):
        return allocator
    return Module(allocator, os.getcwd()) if isinstance(allocator, str) else InProcess(allocator)
