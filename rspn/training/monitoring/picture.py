"""A picture of a network's graph."""

import cmath
import math
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from rspn.graph.wiring import origin_of, same_step_order
from rspn.network import Network
from rspn.training.monitoring.drawing import INK, Drawing, Label, Shape, extent

INPUT, INNER, OUTPUT = "#e4e7eb", "#d7e7f7", "#d9f0da"
_DELAYED = "#c2571a"
_ROW, _GAP, _MARGIN, _PADDING, _HEAD, _DASH = 1.2, 0.8, 0.9, 0.07, 0.09, 0.05  # inches
_LETTERS = 9  # points


class Box(NamedTuple):
    label: str
    colour: str


class Arrow(NamedTuple):
    source: str
    target: str
    delay: int = 0
    colour: str = INK
    width: float = 1.0


def draw(net: Network, file_format: str) -> bytes:
    """Signals flow from left to right. Delayed edges are dashed."""
    wiring = net.wiring
    names = [*wiring.inputs, *same_step_order(wiring.feeds)]
    boxes = {name: Box(_label(net, name), colour_of(net, name)) for name in names}
    arrows = dict.fromkeys(
        Arrow(edge.origin, name, edge.delay, _DELAYED if edge.delay else INK)
        for name in wiring.feeds
        for edge in wiring.edges_into(name)
    )
    return diagram(boxes, list(arrows)).encoded(file_format)


def diagram(boxes: dict[str, Box], arrows: list[Arrow], caption: str = "") -> Drawing:
    """Each of `boxes` comes after those that it reads in the same step."""
    sizes = {name: extent(box.label, _LETTERS) for name, box in boxes.items()}
    column = _GAP + max(size.real for size in sizes.values())
    grid = _places(boxes, arrows)
    right, top = (max(place[axis] for place in grid.values()) for axis in (0, 1))
    top = top * _ROW + _MARGIN + 0.06 * right * column  # room for the arcs
    width = max((right + 1) * column, extent(caption, _LETTERS).real)
    left = (width - right * column) / 2
    frames = {
        name: _Frame(complex(left + x * column, top - y * _ROW), sizes[name] / 2)
        for name, (x, y) in grid.items()
    }
    drawing = Drawing(complex(width, 2 * top))
    for name, (label, colour) in boxes.items():
        drawing.shapes.append(Shape(frames[name].outline(), fill=colour))
        drawing.labels.append(Label(label, frames[name].middle, _LETTERS, "black"))
    for arrow in arrows:
        _add_arrow(drawing, frames[arrow.source], frames[arrow.target], arrow, column)
    drawing.labels.append(Label(caption, complex(width / 2, 2 * top - 0.15), _LETTERS - 1))
    return drawing


def signals_of(net: Network, name: str) -> str:
    """The types of what an input or a node gives."""
    return ", ".join(str(kind) for s, kind in net.wiring.signals.items() if origin_of(s) == name)


def colour_of(net: Network, name: str) -> str:
    if name in net.wiring.inputs:
        return INPUT
    return OUTPUT if name in map(origin_of, net.wiring.outputs) else INNER


class _Frame(NamedTuple):
    """A box with round corners, around text that reaches `corner` from its `middle`."""

    middle: complex
    corner: complex

    def outline(self) -> list[complex]:
        x, y = self.corner.real, self.corner.imag
        corners = [complex(x, y), complex(-x, y), complex(-x, -y), complex(x, -y)]
        return [
            self.middle + corner + cmath.rect(_PADDING, (quarter + part / 4) * math.pi / 2)
            for quarter, corner in enumerate(corners)
            for part in range(5)
        ]

    def is_near(self, point: complex) -> bool:
        away = point - self.middle
        return max(abs(away.real) - self.corner.real, abs(away.imag) - self.corner.imag) < 0.1


def _places(names: Collection[str], arrows: list[Arrow]) -> dict[str, tuple[float, float]]:
    """Each box stands one column after the last that it reads in the same step. One that reads
    nothing stands just before its first reader."""
    reads: dict[str, list[str]] = defaultdict(list)
    columns = defaultdict(list)
    for arrow in arrows:
        reads[arrow.target] += [] if arrow.delay else [arrow.source]
    depth: dict[str, int] = {}
    for name in names:
        depth[name] = 1 + max((depth[s] for s in reads[name]), default=0) if name in reads else 0
    for name in names:
        if name not in reads:
            depth[name] = min((depth[r] for r in reads if name in reads[r]), default=1) - 1
        columns[depth[name]].append(name)
    return {
        name: (x, (len(names) - 1) / 2 - row)
        for x, names in columns.items()
        for row, name in enumerate(names)
    }


def _label(net: Network, name: str) -> str:
    kind = "input" if name in net.wiring.inputs else type(net[name]).__name__
    return f"{name}\n{kind}\n{signals_of(net, name)}"


def _add_arrow(
    drawing: Drawing, source: _Frame, target: _Frame, arrow: Arrow, column: float
) -> None:
    start, end = source.middle, target.middle
    if source is target:
        above = start - 1j * (source.corner.imag + _PADDING)
        start, end, bend = above - 0.15, above + 0.15, -1.7
    else:
        # An arc goes round the nodes between its ends, and keeps clear of the edge that returns.
        is_far = abs((end - start).real) > 1.5 * column
        bend = 0.12 + 0.9 / abs(end - start) if arrow.delay or is_far else 0.0
        is_high = (start + end).imag < drawing.size.imag - 1e-9
        bend *= -1 if end.real > start.real and is_high else 1  # away from the middle row
    control = (start + end) / 2 + 1j * bend * (end - start)
    count = min(math.ceil((abs(control - start) + abs(end - control)) / _DASH * 2), 400)
    curve = [
        (1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end
        for t in (index / count for index in range(count + 1))
    ]
    middle, colour = curve[count // 2] - 0.13j * (source is target), arrow.colour
    points = [p for p in curve if not (source.is_near(p) or target.is_near(p))]
    if arrow.delay:
        drawing.labels.append(Label(f"t−{arrow.delay}", middle, _LETTERS - 1, colour))
        dashes = (points[first : first + 4] for first in range(0, len(points) - 1, 5))
        shaft = [dash for dash in dashes if min(abs(p - middle) for p in dash) > 0.12]
    else:
        shaft = [points[:-1] if bend else [points[0], points[-2]]]
    drawing.shapes += [Shape(part, colour, arrow.width) for part in shaft]
    tip, back = points[-1], cmath.rect(_HEAD, cmath.phase(points[-3] - points[-1]))
    head = [tip, tip + back * (1 + 0.4j), tip + back * (1 - 0.4j)]
    drawing.shapes.append(Shape(head, colour, arrow.width, colour))
