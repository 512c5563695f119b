"""Live intervals as SVG: bars beside the code, wide where a variable is live, and the pressure."""

import html
from collections.abc import Iterator, Mapping
from itertools import groupby

from alloc.machine.machine import is_slot
from alloc.render.intervals import column_of, columns_of
from alloc.render.pictures import COLORS, INK, SPILL
from alloc.teach.listing import Listing, Row
from dataflow.text import printable

_ROW, _LETTER, _HEAD, _BAR, _UNIT = 22, 8.5, 44, 16, 11  # pixels
_LONGEST = 44  # characters of an instruction
_COLUMNS = 12  # with more variables than this, intervals share lanes and carry their own names


def _text(x: float, y: float, text: str, looks: str = "") -> str:
    escaped = html.escape(printable(text).replace("\n", "\\n"))
    return f'<text x="{x:g}" y="{y:g}" {looks}>{escaped}</text>'


def _rect(x: float, y: float, width: float, height: float, looks: str) -> str:
    return f'<rect x="{x:g}" y="{y:g}" width="{width:g}" height="{height:g}" {looks}/>'


def _code(row: Row) -> str:
    """A long instruction is cut between two words."""
    end = row.text.find(" ", _LONGEST)
    return row.text if end < 0 else row.text[:end] + " …"


class Chart:
    """A page finds a node's bar by the class `key`, n, its number; and its register's name by p."""

    def __init__(
        self,
        listing: Listing,
        places: Mapping[int, str] = {},
        colors: Mapping[str, str] = {},
        registers: int | None = None,
        key: str = "",
    ) -> None:
        self.listing, self.colors, self.registers, self.key = listing, colors, registers, key
        self.places = {node: "spill" if is_slot(place) else place for node, place in places.items()}
        self.columns = columns_of(listing)
        self.packed = len(self.columns) > _COLUMNS
        self.height = _HEAD + _ROW * len(listing.rows) + 4

    def svg(self) -> str:
        rows, peak = self.listing.rows, self.listing.peak
        numbers = 6 + _LETTER * (max((len(row.block) for row in rows), default=0) + 1)
        numbers += _LETTER * max((len(str(row.line)) for row in rows), default=0)
        x, bars = numbers + 22 + _LETTER * max((len(_code(row)) for row in rows), default=0), []
        for title, width, nodes in self._lanes() if self.packed else self._columns():
            bars.append(_text(x + width / 2, 16, title, 'text-anchor="middle" font-weight="bold"'))
            for node in nodes:
                bar = "".join(self._bar(node, x + width / 2, width))
                bars.append(f'<g class="node {self.key}n{node}">{bar}</g>')
            x += width
        unit = min(_UNIT, 160 / max(peak, 1))
        width = x + 32 + max(unit * (peak + 2) + 16, 60)
        shapes = [_rect(0, 0, width, self.height, 'class="paper" fill="white"')]
        for n, row in enumerate(rows):
            top = _HEAD + _ROW * n
            spill_code = f'class="spill-code" fill="{SPILL}"' * (row.kind in ("load", "store"))
            shapes += [_rect(0, top, width, _ROW, 'fill="gray" opacity=".1"')] * (n % 2 == 0)
            shapes += [
                _text(6, top + 16, row.block, 'font-weight="bold"'),
                _text(numbers, top + 16, str(row.line or ""), 'text-anchor="end" opacity=".6"'),
                _text(numbers + 12, top + 16, _code(row), spill_code),
            ]
        size = f'width="{width:g}" height="{self.height}" viewBox="0 0 {width:g} {self.height}"'
        font = f'font-family="Liberation Mono, Menlo, Courier, monospace" font-size="14" fill="{INK}"'
        start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} preserveAspectRatio="xMidYMin" {font}>'
        return "\n".join([start, *shapes, *bars, *self._pressure(x + 32, unit), "</svg>\n"])

    def _columns(self) -> Iterator[tuple[str, float, list[int]]]:
        listing = self.listing
        for variable in self.columns:
            name = listing.problem.names[variable]
            nodes = [node for node in listing.spans if column_of(listing, node) == variable]
            yield name, max(_LETTER * len(name) + 10, 40 if self.places else 28), nodes

    def _lanes(self) -> Iterator[tuple[str, float, list[int]]]:
        spans, names = self.listing.spans, self.listing.graph.distinct_names
        lanes: list[list[int]] = []
        for node in sorted(spans, key=lambda node: (spans[node].start, node)):
            lane = next((lane for lane in lanes if spans[lane[-1]].end <= spans[node].start), None)
            if lane is None:
                lanes.append(lane := [])
            lane.append(node)
        for lane in lanes:
            yield "", 7.2 * (max(len(names[node]) for node in lane) + 6 * bool(self.places)) + 14, lane

    def _bar(self, node: int, center: float, room: float) -> Iterator[str]:
        listing, place = self.listing, self.places.get(node, "")
        start, end = listing.spans[node]
        temporary, spilled = listing.problem.owner(node) is not None, place == "spill"
        fill = "white" if spilled else self.colors.get(place, COLORS[0])
        line = f'stroke="{SPILL}" stroke-dasharray="4 2"' if spilled else 'stroke="#5c6677"'
        wide = room - 6 if self.packed else _BAR + 10 * temporary
        for live, group in groupby(range(start, end), lambda half: listing.is_live(node, half)):
            halves, width = list(group), wide if live else 3
            top, length = _HEAD + _ROW * halves[0] / 2, _ROW * len(halves) / 2
            yield _rect(center - width / 2, top + 1, width, length - 2, f'rx="3" fill="{fill}" {line}')
        small = 'font-size="12"' + f' fill="{SPILL}"' * spilled
        inside = _HEAD + _ROW * (start + min(end, start + 2)) / 4 + 4
        named = f'{small} class="place {self.key}p{node}{" inside" * (self.packed or temporary)}"'
        if self.packed:
            name = listing.graph.distinct_names[node]
            yield _text(center - wide / 2 + 4, inside, name, f'{small} class="inside"')
            yield _text(center + wide / 2 - 4, inside, place, f'{named} text-anchor="end"')
        else:
            yield _text(center, inside if temporary else _HEAD - 9, place, f'{named} text-anchor="middle"')

    def _pressure(self, left: float, unit: float) -> Iterator[str]:
        k = self.registers
        yield _text(left - 24, 16, "pressure")
        for n, row in enumerate(self.listing.rows):
            top, fill = _HEAD + _ROW * n, "#e0555c" if k is not None and row.pressure > k else "#8792a5"
            yield _text(left - 6, top + 16, str(row.pressure), 'text-anchor="end"')
            yield _rect(left, top + 5, unit * row.pressure, _ROW - 10, f'fill="{fill}"')
        if k is not None and k <= self.listing.peak + 2:
            yield _rect(left + unit * k - 0.5, _HEAD - 4, 1, self.height - _HEAD, 'class="ink"')
            yield _text(left + unit * k, _HEAD - 9, f"K={k}", 'text-anchor="middle"')
