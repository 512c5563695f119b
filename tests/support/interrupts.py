"""Ctrl-C at a chosen point of the work, not at a chosen time."""

import os
import signal
import threading
from contextlib import contextmanager

import z3


@contextmanager
def pressing_ctrl_c(monkeypatch, places=((z3.Solver, "check"), (z3.Optimize, "check"))):
    """Send this process a real SIGINT when one of these methods is first called."""
    pressed = threading.Event()

    def handler(*_):
        pressed.set()
        raise KeyboardInterrupt

    def pressing(method):
        def call(*arguments):
            if not pressed.is_set():
                os.kill(os.getpid(), signal.SIGINT)
                pressed.wait()
            return method(*arguments)

        return call

    before = signal.signal(signal.SIGINT, handler)
    try:
        with monkeypatch.context() as patch:
            for owner, name in places:
                patch.setattr(owner, name, pressing(getattr(owner, name)))
            yield
    finally:
        signal.signal(signal.SIGINT, before)
