"""Declarative dataflow analysis.

>>> import dataflow
>>> function = dataflow.parse("L: x = a + 1; return x")["main"]
>>> dataflow.solve("liveness", function).before("L")
frozenset({'a'})
"""

import lazy_loader

from dataflow import display

# Each name is imported on first use, so that a command loads only what it runs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def _notebook_html(value: object) -> str:
    from dataflow.render.notebook import notebook_html

    return notebook_html(value)


display.RENDERERS[__name__] = _notebook_html
