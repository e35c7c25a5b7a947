"""A picture of a network's graph."""

import io
from collections import defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

from rspn.graph.wiring import origin_of, same_step_order
from rspn.network import Network

INPUT, INNER, OUTPUT, INK = "#e4e7eb", "#d7e7f7", "#d9f0da", "#39424e"
_DELAYED = "#c2571a"
_ROW, _MARGIN, _LETTER = 1.2, 0.9, 0.075  # inches
_MAX_PIXELS = 4000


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
    return encoded(diagram(boxes, list(arrows)), file_format)


def diagram(boxes: dict[str, Box], arrows: list[Arrow]) -> Any:
    """A figure of `boxes`, each of which comes after those that it reads in the same step."""
    from matplotlib.figure import Figure

    lines = [line for box in boxes.values() for line in box.label.split("\n")]
    column = 0.8 + _LETTER * max(map(len, lines))
    places = {name: (x * column, y * _ROW) for name, (x, y) in _places(boxes, arrows).items()}
    right, top = (max(place[axis] for place in places.values()) for axis in (0, 1))
    top += _MARGIN + 0.06 * right  # room for the arcs
    figure = Figure(figsize=(right + column, 2 * top))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-column / 2, right + column / 2), ylim=(-top, top))
    axes.set_axis_off()
    drawn = {name: draw_box(axes, boxes[name], place) for name, place in places.items()}
    for arrow in arrows:
        _arrow(axes, drawn[arrow.source], drawn[arrow.target], arrow, column)
    return figure


def encoded(figure: Any, file_format: str) -> bytes:
    picture = io.BytesIO()
    dots = min(110, _MAX_PIXELS / max(figure.get_size_inches()))
    figure.savefig(picture, format=file_format, dpi=max(dots, 10))
    return picture.getvalue()


def signals_of(net: Network, name: str) -> str:
    """The types of what an input or a node gives."""
    return ", ".join(str(kind) for s, kind in net.wiring.signals.items() if origin_of(s) == name)


def colour_of(net: Network, name: str) -> str:
    if name in net.wiring.inputs:
        return INPUT
    return OUTPUT if name in map(origin_of, net.wiring.outputs) else INNER


def draw_box(axes: Any, box: Box, place: tuple[float, float], pad: float = 0.5) -> Any:
    style = {"boxstyle": f"round,pad={pad}", "facecolor": box.colour, "edgecolor": INK}
    return axes.text(*place, box.label, ha="center", va="center", size=9, bbox=style)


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


def _arrow(axes: Any, source: Any, target: Any, arrow: Arrow, column: float) -> None:
    (x0, y0), (x1, y1) = source.get_position(), target.get_position()
    delay, colour = arrow.delay, arrow.colour
    style: dict[str, Any] = {
        "arrowstyle": "-|>",
        "color": colour,
        "linestyle": "--" if delay else "-",
        "linewidth": arrow.width,
        "mutation_scale": 14,
    }
    if source is target:
        x0, x1, y0, y1, bend = x0 - 0.15, x1 + 0.15, y0 + 0.28, y1 + 0.28, -1.5
    else:
        style |= {"patchA": source.get_bbox_patch(), "patchB": target.get_bbox_patch()}
        # An arc goes round the nodes between its ends, and keeps clear of the edge that returns.
        span = abs(complex(x1 - x0, y1 - y0))
        bend = 0.12 + 0.9 / span if delay or abs(x1 - x0) > 1.5 * column else 0.0
        bend *= -1 if x1 > x0 and y0 + y1 > 0 else 1  # away from the middle row
    style["connectionstyle"] = f"arc3,rad={bend}"
    # Above the boxes, as their outlines are not known until they are drawn.
    axes.annotate("", (x1, y1), (x0, y0), arrowprops=style, zorder=4)
    if delay:
        middle = (x0 + x1 + bend * (y1 - y0)) / 2, (y0 + y1 - bend * (x1 - x0)) / 2
        backing = {"facecolor": "white", "linewidth": 0, "pad": 1}
        text = f"t−{delay}"
        axes.text(*middle, text, ha="center", va="center", size=8, c=colour, bbox=backing, zorder=5)
