"""The shell of a one-file page that steps through an algorithm.

Python works out every frame; the script only applies them. A frame addresses elements by a key,
which is one of their CSS classes (Graphviz passes on a node's or an edge's `class`). A page is a
template that extends `page.html` and fills its blocks `deck` and, if it likes, `style`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from attrs import field, frozen

from dataflow.render.document import to_html
from dataflow.text import printable


@frozen
class Frame:
    """One step. `content` and `states` last until a later frame sets them again; `marks` do not last."""

    caption: Sequence[str]  # a headline, then lines of detail
    content: Mapping[str, str] = field(factory=dict)  # text, or HTML if it is `markupsafe.Markup`
    states: Mapping[str, str] = field(factory=dict)  # the attribute `data-state`
    marks: Mapping[str, str] = field(factory=dict)  # the attribute `data-mark`; page.css styles a few


@frozen
class Deck:
    """One function's part of a page. Clicking an element with `data-aside="NAME"` shows that aside."""

    name: str
    view: Any  # for the template
    frames: Sequence[Frame]
    asides: Mapping[str, Frame] = field(factory=dict)


def page(template: str, title: str, decks: Sequence[Deck], package: str = "dataflow.render") -> str:
    """The page of a template that lies in `package`. Its filter `parts` writes a report's parts."""
    import jinja2
    from markupsafe import Markup, escape

    def data(frame: Frame) -> dict[str, Any]:
        return {
            "caption": [printable(line) for line in frame.caption],
            "content": {key: printable(str(escape(value))) for key, value in frame.content.items()},
            "states": dict(frame.states),
            "marks": dict(frame.marks),
        }

    loaders = [jinja2.PackageLoader(name, "") for name in (package, "dataflow.render")]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["parts"] = lambda parts: Markup(to_html(parts))
    script = [
        {"frames": list(map(data, deck.frames)), "asides": {k: data(f) for k, f in deck.asides.items()}}
        for deck in decks
    ]
    return printable(environment.get_template(template).render(title=title, decks=decks, script=script))
