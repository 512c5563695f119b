"""What lets a result display itself in Jupyter, though it may not import the code that draws it.

Each package's `__init__` sits above all of its layers, and registers its renderer here.
"""

from collections.abc import Callable

RENDERERS: dict[str, Callable[[object], str]] = {}  # by package


class Displayed:
    __slots__ = ()

    def _repr_html_(self) -> str:
        packages = (kind.__module__.partition(".")[0] for kind in type(self).__mro__)
        return RENDERERS[next(package for package in packages if package in RENDERERS)](self)
