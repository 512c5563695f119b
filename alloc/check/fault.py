"""What a checker found wrong."""

from attrs import frozen


@frozen
class Fault:
    """`kind` is one of: conflict, missing, unknown, precolored, registers, reload, machine, mismatch, read."""

    kind: str
    message: str
    names: tuple[str, ...] = ()
    line: int = 0
    path: tuple[str, ...] = ()  # for a wrong read: blocks of the rewritten function, from its entry

    def __str__(self) -> str:
        return f"line {self.line}: {self.message}" if self.line else self.message
