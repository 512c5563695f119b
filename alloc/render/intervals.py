"""Live intervals beside the code, with the register pressure: as a table, as JSON and as SVG."""

import html
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from alloc.model.machine import is_slot
from alloc.render.pictures import COLORS, INK, SPILL
from alloc.teach.listing import Listing, Row
from dataflow.errors import LimitError
from dataflow.render.document import Heading, Part, Table
from dataflow.text import printable

CELLS = 500_000
_ROW, _LETTER, _HEAD, _BAR, _UNIT = 22, 8.5, 44, 16, 11  # pixels
_LONGEST = 44  # characters of an instruction


def columns_of(listing: Listing) -> list[int]:
    """The variables, by the start of their intervals. A temporary is drawn under the variable that it carries."""
    rows = len(listing.rows)
    starts = sorted(listing.spans, key=lambda node: (listing.spans[node].start, node))
    columns = list(dict.fromkeys(_column(listing, node) for node in starts))
    if rows * len(columns) > CELLS:
        size = f"{listing.problem.name} has {rows:,} rows and {len(columns):,} variables"
        raise LimitError(f"{size}, too many to draw (the limit is {CELLS:,} cells)", listing.problem.file)
    return columns


def _column(listing: Listing, node: int) -> int:
    return node if (carried := listing.problem.owner(node)) is None else carried


def intervals_parts(
    listing: Listing, places: Mapping[int, str] = {}, registers: int | None = None
) -> list[Part]:
    columns, names = columns_of(listing), listing.problem.names
    cells: dict[tuple[int, int], str] = {}
    for node, (start, end) in listing.spans.items():
        for n in range(start // 2, (end + 1) // 2):
            row = listing.rows[n]
            sign = "R" * (node in row.reads) + "W" * (node in row.writes) or (
                "|" if node in row.after else ":"
            )
            key = n, _column(listing, node)
            cells[key] = "RW" if key in cells else sign  # one temporary is read, and another written
    rows = [
        [
            row.block,
            str(row.line or ""),
            row.text,
            *(cells.get((n, variable), "") for variable in columns),
            str(row.pressure) + " > K" * (registers is not None and row.pressure > registers),
        ]
        for n, row in enumerate(listing.rows)
    ]
    if places:
        rows.append(["", "", "place", *(places[variable] for variable in columns), ""])
    return [
        Heading(f"{listing.problem.name}: live intervals"),
        Table(["block", "line", "code", *(names[variable] for variable in columns), "pressure"], rows),
        "W is a write and R a read; | is live; : is inside the interval, but not live.",
        f"The pressure is how many values are live after the row. Its peak is {listing.peak}.",
    ]


def intervals_data(listing: Listing) -> dict[str, Any]:
    columns_of(listing)
    names = listing.graph.distinct_names
    return {
        "rows": [
            {
                "line": row.line,
                "text": row.text,
                "live": [names[v] for v in sorted(row.after)],
                "pressure": row.pressure,
            }
            for row in listing.rows
        ],
        "intervals": {
            names[node]: [start // 2, (end - 1) // 2] for node, (start, end) in listing.spans.items()
        },
        "peak": listing.peak,
    }


def _text(x: float, y: float, text: str, looks: str = "") -> str:
    escaped = html.escape(printable(text).replace("\n", "\\n"))
    return f'<text x="{x:g}" y="{y:g}" {looks}>{escaped}</text>'


def _rect(x: float, y: float, width: float, height: float, looks: str) -> str:
    return f'<rect x="{x:g}" y="{y:g}" width="{width:g}" height="{height:g}" {looks}/>'


def _code(row: Row) -> str:
    return row.text if len(row.text) <= _LONGEST else row.text[: _LONGEST - 1] + "…"


def intervals_svg(
    listing: Listing,
    places: Mapping[int, str] = {},
    colors: Mapping[str, str] = {},
    registers: int | None = None,
    key: str = "",
) -> str:
    """A bar is wide where its variable is live. A page finds a bar by its class, `key` and a number."""
    rows, names = listing.rows, listing.problem.names
    number = 6 + _LETTER * (max((len(row.block) for row in rows), default=0) + 1)
    number += _LETTER * max((len(str(row.line)) for row in rows), default=0)
    x, middle = number + 22 + _LETTER * max((len(_code(row)) for row in rows), default=0), {}
    for variable in columns_of(listing):
        width = max(_LETTER * len(names[variable]) + 10, 40 if places else 28)
        middle[variable], x = x + width / 2, x + width
    gauge, unit = x + 32, min(_UNIT, 160 / max(listing.peak, 1))
    width = gauge + max(unit * max(listing.peak, min(registers or 0, listing.peak + 2)) + 16, 60)
    height = _HEAD + _ROW * len(rows) + 4
    shapes = [_rect(0, 0, width, height, 'class="paper" fill="white"'), _text(x + 8, 16, "pressure")]
    for n, row in enumerate(rows):
        top, over = _HEAD + _ROW * n, registers is not None and row.pressure > registers
        spill_code = f'class="spill-code" fill="{SPILL}"' * (row.kind in ("load", "store"))
        shapes += [_rect(0, top, width, _ROW, 'fill="gray" opacity=".1"')] * (n % 2 == 0)
        shapes += [
            _text(6, top + 16, row.block, 'font-weight="bold"'),
            _text(number, top + 16, str(row.line or ""), 'text-anchor="end" opacity=".6"'),
            _text(number + 12, top + 16, _code(row), spill_code),
            _text(gauge - 6, top + 16, str(row.pressure), 'text-anchor="end"'),
            _rect(
                gauge, top + 5, unit * row.pressure, _ROW - 10, f'fill="{"#e0555c" if over else "#8792a5"}"'
            ),
        ]
    if registers is not None and registers <= listing.peak + 2:
        limit = gauge + unit * registers
        shapes += [
            _rect(limit - 0.5, _HEAD - 4, 1, height - _HEAD, f'class="ink" fill="{INK}"'),
            _text(limit, _HEAD - 9, f"K={registers}", 'text-anchor="middle"'),
        ]
    for variable, center in middle.items():
        shapes.append(_text(center, 16, names[variable], 'text-anchor="middle" font-weight="bold"'))
    for node in listing.spans:
        place = places.get(node, "")
        place = "spill" if is_slot(place) else place
        fill = colors.get(place, "white" if place == "spill" else COLORS[0])
        bar = "".join(_bar(listing, node, middle[_column(listing, node)], place, fill))
        shapes.append(f'<g class="node {key}n{node}">{bar}</g>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}" height="{height}" viewBox="0 0 {width:g} {height}" '
        f'font-family="Liberation Mono, Menlo, Courier, monospace" font-size="14" fill="{INK}">\n'
        + "\n".join(shapes)
        + "\n</svg>\n"
    )


def _bar(listing: Listing, node: int, center: float, place: str, fill: str) -> Iterator[str]:
    start, end = listing.spans[node]
    temporary, spilled = listing.problem.owner(node) is not None, place == "spill"
    line = f'stroke="{SPILL}" stroke-dasharray="4 2"' if spilled else 'stroke="#5c6677"'
    for live, group in groupby(range(start, end), lambda half: listing.is_live(node, half)):
        halves, width = list(group), (_BAR + 10 * temporary) if live else 3
        top, length = _HEAD + _ROW * halves[0] / 2, _ROW * len(halves) / 2
        yield _rect(center - width / 2, top + 1, width, length - 2, f'rx="3" fill="{fill}" {line}')
    if temporary:
        top = _HEAD + _ROW * (start + end) / 4 + 4
        yield _text(
            center, top, "×" if spilled else place, 'class="place inside" text-anchor="middle" font-size="12"'
        )
    else:
        looks = 'class="place" text-anchor="middle" font-size="12"' + f' fill="{SPILL}"' * spilled
        yield _text(center, _HEAD - 9, place, looks)
