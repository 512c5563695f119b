"""Make calls in another process, so that a crash or a hang costs one call and no more.

It is a plain subprocess because multiprocessing cannot be used inside a Dask worker.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import sysconfig
import threading
import traceback
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Any, TypeVar

from alloc.machine.machine import AllocatorError
from dataflow.errors import MeetpointError

T = TypeVar("T")
_LIBRARIES = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), os.path.dirname(__file__), "<")
_started: "weakref.WeakSet[subprocess.Popen[bytes]]" = weakref.WeakSet()


def start(words: Sequence[str], **streams: Any) -> "subprocess.Popen[bytes]":
    """In a session of its own, so that `stop` reaches whatever it starts."""
    process = subprocess.Popen(words, start_new_session=True, **streams)
    _started.add(process)
    return process


def stop(process: "subprocess.Popen[bytes]") -> None:
    """A child of ours ends when its input closes, and first stops the sessions that it started."""
    _started.discard(process)
    if process.stdin:
        with suppress(OSError, subprocess.TimeoutExpired):
            process.stdin.close()
            process.wait(1)
    with suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()
    process.wait()


def _leave() -> None:
    try:
        for process in list(_started):
            stop(process)
    finally:
        os._exit(0)


def raised(error: BaseException) -> AllocatorError:
    """With the innermost line of the user's own code, if there is one."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(_LIBRARIES)]
    place = f" ({os.path.basename(frames[-1].filename)}:{frames[-1].lineno})" if frames else ""
    return AllocatorError(f"it raised {type(error).__name__}: {error}{place}")


def ending(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"


def _receive(stream: IO[bytes], messages: "queue.SimpleQueue[Any]", at_end: Callable[[], object]) -> None:
    with stream, suppress(Exception):
        while True:
            messages.put(pickle.load(stream))
    at_end()


class Child:
    """Starts on the first call, and again after a failure."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None

    def _start(self) -> "subprocess.Popen[bytes]":
        command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
        process = start(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(
            target=_receive, args=(process.stdout, answers, lambda: answers.put(None)), daemon=True
        ).start()
        self.answers, self._stop = answers, weakref.finalize(self, stop, process)
        return process

    def close(self) -> None:
        if self.process:
            self.process = None
            self._stop()

    def call(self, function: Callable[..., T], *arguments: object, timeout: float | None = None) -> T:
        process = self.process = self.process or self._start()
        assert process.stdin
        with suppress(OSError):  # if it has died, the answer says so
            process.stdin.write(pickle.dumps(pickle.dumps((function, arguments))))
            process.stdin.flush()
        try:
            answer: tuple[T, MeetpointError | None] | None = self.answers.get(timeout=timeout)
        except queue.Empty:
            self.close()
            raise AllocatorError(f"it gave no answer within {timeout:g} s") from None
        if answer is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
            self.close()
            raise AllocatorError(f"its process {ending(process.returncode)}")
        if answer[1]:
            raise answer[1]
        return answer[0]


def serve() -> None:
    """The child's side. It ends when the parent does, even in the middle of a call."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a plug-in prints must not get among the answers
    calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(requests, calls, _leave), daemon=True).start()
    answer: tuple[object, MeetpointError | None]
    while True:
        try:
            function, arguments = pickle.loads(calls.get())
            answer = function(*arguments), None
        except MeetpointError as error:
            answer = None, error
        except MemoryError:
            answer = None, AllocatorError("it ran out of memory")
        except (Exception, SystemExit) as error:
            answer = None, raised(error)
        sys.stdout.flush()
        pickle.dump(answer, answers)
        answers.flush()
