"""Where lowered code came from."""

from attrs import frozen


@frozen(cache_hash=True)
class Span:
    """A statement or test that the user wrote. The instructions that it was lowered to have equal spans."""

    text: str
    line: int = 0
    column: int = 0
    label: str | None = None
    file: str = ""  # if it is not the function's own
    serial: int = 0  # tells apart two statements that agree in all else, as a macro's may


GLUE = Span("")  # of the jumps and copies that stand for no statement, and so get no row in a table
