"""The exception family. Each carries the file and line that it is about, where there is one."""


class MeetpointError(Exception):
    """Base of every error that Meetpoint raises on purpose."""

    def __init__(self, message: str, file: str = "", line: int = 0) -> None:
        super().__init__(message)
        self.message = message
        self.file = file
        self.line = line

    def __str__(self) -> str:
        if self.file:
            return f"{self.file}:{self.line}: {self.message}" if self.line else f"{self.file}: {self.message}"
        return f"line {self.line}: {self.message}" if self.line else self.message


class InputError(MeetpointError):
    """A file or an argument cannot be read with certainty."""


class SpecError(InputError):
    """A spec is malformed."""


class LimitError(InputError):
    """The input is past a limit in `dataflow.limits`."""


class UnsupportedError(MeetpointError):
    """The input is fine, but this cannot be done with it."""


class RunError(MeetpointError):
    """The interpreted program trapped or ran out of steps."""


class ConvergenceError(MeetpointError):
    """An analysis did not reach a fixpoint."""
