"""Live intervals as SVG: bars beside the code, wide where a variable is live, and the pressure."""

import html
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import TypeAlias

from alloc.render.intervals import column_of, columns_of
from alloc.render.pictures import COLORS, INK, SPILL
from alloc.teach.listing import Listing
from dataflow.ir.machine import is_slot
from dataflow.text import printable

# Sizes are in pixels.
_ROW_HEIGHT = 22
_HEAD_HEIGHT = 44  # above the first row, for the names of the variables and of their registers
_STAIR_HEIGHT = 18  # of each name, where they form a staircase
_BASELINE = 16  # of a row's text, below the top of the row
_LETTER_WIDTH, _SMALL_LETTER_WIDTH = 8.5, 7.2
_BAR_WIDTH = 16
_PRESSURE_UNIT, _PRESSURE_WIDTH = 11, 160  # for each live value, and the most for them all

_LONGEST_INSTRUCTION = 44  # in letters
_LONGEST_NAME = 12  # the most letters of a name that may set the width of its column
_MOST_COLUMNS = 12  # with more variables than this, intervals share lanes and carry their own names

_Drawn: TypeAlias = tuple[list[str], float]  # shapes, and where they end on the right
_Lane: TypeAlias = tuple[str, float, list[int]]  # a column of bars: its title, its width and its nodes


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    escaped = html.escape(printable(text).replace("\n", "\\n"))
    return f'<text x="{x:g}" y="{y:g}" {attributes}>{escaped}</text>'


def _rect(x: float, y: float, width: float, height: float, attributes: str) -> str:
    return f'<rect x="{x:g}" y="{y:g}" width="{width:g}" height="{height:g}" {attributes}/>'


def _shortened(text: str) -> str:
    """A long instruction is cut between two words."""
    end = text.find(" ", _LONGEST_INSTRUCTION)
    return text if end < 0 else text[:end] + " …"


class Chart:
    """With the `key` g1, a page finds the bar of node 5 by the class `g1n5`, and the name of its register by `g1p5`.

    The code stands on the left of the bars, unless long names would push the bars out of sight. Then it stands on
    their right, and the names form a staircase so that the columns can be narrow:

        total_so_far
        |   number_of_students
        |   |    pressure
        #        1 =     3  total_so_far = 0
        #   #    2 ==    4  read number_of_students
    """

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
        self.shares_lanes = len(self.columns) > _MOST_COLUMNS
        names = [listing.problem.names[variable] for variable in self.columns]
        self.staircase = not self.shares_lanes and max(map(len, names), default=0) > _LONGEST_NAME
        self.head = _HEAD_HEIGHT + (_STAIR_HEIGHT * len(names) if self.staircase else 0)
        self.height = self.head + _ROW_HEIGHT * len(listing.rows) + 4

    def svg(self) -> str:
        if self.staircase:
            bars, left = self._bars(0)
            pressure, left = self._pressure(left)
            code, width = self._code(left)
            names = (self.listing.problem.names[variable] for variable in self.columns)
            width = max(width, *(40 * (n + 1) + _LETTER_WIDTH * len(name) for n, name in enumerate(names)))
        else:
            code, left = self._code(0)
            code = ['<g class="pinned">', *self._paper(left), *code, "</g>"]  # a page pans the bars under it
            bars, left = self._bars(left)
            pressure, width = self._pressure(left)
        size = f'width="{width:g}" height="{self.height}" viewBox="0 0 {width:g} {self.height}"'
        font = f'font-family="Liberation Mono, Menlo, Courier, monospace" font-size="14" fill="{INK}"'
        start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} preserveAspectRatio="xMidYMin" {font}>'
        return "\n".join([start, *self._paper(width), *bars, *pressure, *code, "</svg>\n"])

    def _paper(self, width: float) -> list[str]:
        """The background, with a stripe on every other row."""
        every_other = range(0, len(self.listing.rows), 2)
        stripes = [_rect(0, self._top(n), width, _ROW_HEIGHT, 'fill="gray" opacity=".1"') for n in every_other]
        return [_rect(0, 0, width, self.height, 'class="paper" fill="white"'), *stripes]

    def _top(self, row: float) -> float:
        return self.head + _ROW_HEIGHT * row

    def _code(self, left: float) -> _Drawn:
        """A block's name has a column, unless it is long: then it opens its own row's text."""
        rows, shapes = self.listing.rows, []
        in_margin = [row.block if len(row.block) <= _LONGEST_NAME else "" for row in rows]
        digits = max((len(str(row.line)) for row in rows), default=0)
        numbers = left + 6 + _LETTER_WIDTH * (max(map(len, in_margin), default=0) + 1 + digits)
        right = numbers + 22
        for n, (row, block) in enumerate(zip(rows, in_margin)):
            y = self._top(n) + _BASELINE
            text = _shortened(row.text if block == row.block else f"{row.block}: {row.text}")
            attributes = f'class="spill-code" fill="{SPILL}"' if row.kind in ("load", "store") else ""
            shapes += [
                _text(left + 6, y, block, 'font-weight="bold"'),
                _text(numbers, y, str(row.line or ""), 'text-anchor="end" opacity=".6"'),
                _text(numbers + 12, y, text, attributes),
            ]
            right = max(right, numbers + 22 + _LETTER_WIDTH * len(text))
        return shapes, right

    def _bars(self, left: float) -> _Drawn:
        shapes = []
        for n, (title, width, nodes) in enumerate(self._shared_lanes() if self.shares_lanes else self._columns()):
            center = left + width / 2
            if self.staircase:
                y = _BASELINE + _STAIR_HEIGHT * n
                shapes.append(_text(center - 4, y, title, 'font-weight="bold"'))
                shapes.append(_rect(center - 0.5, y + 5, 1, self.head - y - 28, 'fill="gray"'))
            else:
                shapes.append(_text(center, _BASELINE, title, 'text-anchor="middle" font-weight="bold"'))
            for node in nodes:
                shapes.append(f'<g class="node {self.key}n{node}">{"".join(self._bar(node, center, width))}</g>')
            left += width
        return shapes, left

    def _columns(self) -> Iterator[_Lane]:
        """Each variable has a lane of its own, which its temporaries share."""
        listing, narrowest = self.listing, 40 if self.places else 28
        for variable in self.columns:
            name = listing.problem.names[variable]
            nodes = [node for node in listing.spans if column_of(listing, node) == variable]
            yield name, narrowest if self.staircase else max(_LETTER_WIDTH * len(name) + 10, narrowest), nodes

    def _shared_lanes(self) -> Iterator[_Lane]:
        """Each interval takes the first lane that is free when it starts, as in linear scan."""
        spans, names = self.listing.spans, self.listing.graph.distinct_names
        lanes: list[list[int]] = []
        for node in sorted(spans, key=lambda node: (spans[node].start, node)):
            lane = next((lane for lane in lanes if spans[lane[-1]].end <= spans[node].start), None)
            if lane is None:
                lanes.append(lane := [])
            lane.append(node)
        for_register = 6 if self.places else 0  # letters
        for lane in lanes:
            yield "", _SMALL_LETTER_WIDTH * (max(len(names[node]) for node in lane) + for_register) + 14, lane

    def _bar(self, node: int, center: float, room: float) -> Iterator[str]:
        """The interval of one node. It is wide where the node is live, and a thin line across any hole."""
        listing, place = self.listing, self.places.get(node, "")
        is_temporary, is_spilled = listing.problem.owner(node) is not None, place == "spill"
        fill = "white" if is_spilled else self.colors.get(place, COLORS[0])
        outline = f'stroke="{SPILL}" stroke-dasharray="4 2"' if is_spilled else 'stroke="#5c6677"'
        full_width = room - 6 if self.shares_lanes else _BAR_WIDTH + (10 if is_temporary else 0)
        start, end = listing.spans[node]  # in half rows
        for is_live, stretch in groupby(range(start, end), lambda half: listing.is_live(node, half)):
            halves, width = list(stretch), full_width if is_live else 3
            top, length = self._top(halves[0] / 2), _ROW_HEIGHT * len(halves) / 2
            yield _rect(center - width / 2, top + 1, width, length - 2, f'rx="3" fill="{fill}" {outline}')

        # The register is named above the bar, unless others share the lane. Then it is named in the bar's first row.
        font = f'font-size="12" fill="{SPILL}"' if is_spilled else 'font-size="12"'
        middle_of_first_row = (start + min(end, start + 2)) / 2
        inside = self._top(middle_of_first_row / 2) + 4
        of_place = f'{font} class="place {self.key}p{node}{" inside" if self.shares_lanes or is_temporary else ""}"'
        if self.shares_lanes:
            name = listing.graph.distinct_names[node]
            yield _text(center - full_width / 2 + 4, inside, name, f'{font} class="inside"')
            yield _text(center + full_width / 2 - 4, inside, place, f'{of_place} text-anchor="end"')
        else:
            yield _text(center, inside if is_temporary else self.head - 9, place, f'{of_place} text-anchor="middle"')

    def _pressure(self, left: float) -> _Drawn:
        """A bar for each row, which is red if it is longer than K; and a line at K, if the bars come near it."""
        k, peak, zero = self.registers, self.listing.peak, left + 32
        unit = min(_PRESSURE_UNIT, _PRESSURE_WIDTH / max(peak, 1))
        shapes = [_text(left + 8, self.head - _HEAD_HEIGHT + _BASELINE, "pressure")]
        for n, row in enumerate(self.listing.rows):
            fill = "#e0555c" if k is not None and row.pressure > k else "#8792a5"
            shapes.append(_text(zero - 6, self._top(n) + _BASELINE, str(row.pressure), 'text-anchor="end"'))
            shapes.append(_rect(zero, self._top(n) + 5, unit * row.pressure, _ROW_HEIGHT - 10, f'fill="{fill}"'))
        if k is not None and k <= peak + 2:
            shapes.append(_rect(zero + unit * k - 0.5, self.head - 4, 1, self.height - self.head, 'class="ink"'))
            shapes.append(_text(zero + unit * k, self.head - 9, f"K={k}", 'text-anchor="middle"'))
        return shapes, zero + max(unit * (peak + 2) + 16, 60)
