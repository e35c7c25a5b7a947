"""Axes on a Drawing. Matplotlib would take longer than fitting a small table does."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rspn.tabular.reporting.wording import rounded
from rspn.training.monitoring.drawing import INK, Drawing, Label, Shape, extent

BLUE, PALE, ORANGE, GRID = "#1f6fb5", "#cfe1f2", "#d9661f", "#e4e7eb"
LETTERS = 8
_MARGINS = 0.85 + 0.6j, 0.3 + 0.65j  # inches: left and top, right and bottom


class Panel:
    """A titled box of `size` inches at `corner`. `set_limits` comes before anything is plotted."""

    def __init__(self, drawing: Drawing, corner: complex, size: complex, title: str) -> None:
        self.drawing, self.corner, self.size = drawing, corner + _MARGINS[0], size - sum(_MARGINS)
        self.text(title, corner + complex(size.real / 2, 0.2), size.real, LETTERS + 2)

    def text(
        self, text: str, middle: complex, room: float, size: float = LETTERS, colour: str = INK
    ) -> None:
        """Cut to `room` inches."""
        text = " ".join(text[:200].split())
        if (width := extent(text, size).real) > room:
            text = text[: max(1, int(len(text) * room / width) - 1)] + "…"
        self.drawing.labels.append(Label(text, middle, size, colour))

    def set_limits(self, xs: Any, ys: Any, margin: float = 0.05) -> None:
        self.limits = [_padded(np.asarray(values, float), margin) for values in (xs, ys)]

    def at(self, xs: Any, ys: Any) -> Any:
        across, up = (
            (np.asarray(values) - low) / (high - low)
            for values, (low, high) in zip((xs, ys), self.limits, strict=True)
        )
        return self.corner + across * self.size.real + 1j * (1 - up) * self.size.imag

    def name_axes(self, x: str, y: str) -> None:
        width, height = self.size.real, self.size.imag
        self.text(x, self.corner + complex(width / 2, height + 0.42), width)
        beside = min(extent(y, LETTERS).real, width) / 2 - 0.6
        self.text(y, self.corner + complex(beside, -0.16), width)

    def x_ticks(self, ticks: Sequence[float], names: Sequence[str], room: float = 0) -> None:
        """Each name gets `room` inches, or else an even share."""
        for tick, name in zip(ticks, names, strict=True):
            middle = self.at(tick, self.limits[1][0]) + 0.15j
            self.text(name, middle, room or self.size.real / len(ticks) - 0.03)

    def y_ticks(self, ticks: Sequence[float], names: Sequence[str]) -> None:
        for tick, name in zip(ticks, names, strict=True):
            self.text(name, self.at(self.limits[0][0], tick) - 0.4, 0.76)

    def x_scale(self, name: Callable[[float], str] = rounded, count: int = 5) -> None:
        ticks = _round_numbers(*self.limits[0], count)
        self.x_ticks(ticks, list(map(name, ticks)))

    def y_scale(self, name: Callable[[float], str] = rounded) -> None:
        ticks = _round_numbers(*self.limits[1], 6)
        self.y_ticks(ticks, list(map(name, ticks)))
        for tick in ticks:
            self.line(self.limits[0], [tick, tick], GRID, 0.7)

    def line(self, xs: Any, ys: Any, colour: str = BLUE, width: float = 1.6) -> None:
        self.drawing.shapes.append(Shape(self.at(xs, ys).tolist(), colour, width))

    def area(self, xs: Any, ys: Any, colour: str) -> None:
        self.drawing.shapes.append(Shape(self.at(xs, ys).tolist(), colour, 0.4, colour))

    def dots(self, xs: Any, ys: Any, colour: str = BLUE, radius: float = 0.022) -> None:
        ring = radius * np.exp(1j * np.linspace(0, 2 * math.pi, 8, endpoint=False))
        outlines = (self.at(xs, ys)[:, None] + ring).tolist()
        self.drawing.shapes += [Shape(points, colour, 0.4, colour) for points in outlines]


def _padded(values: Any, margin: float) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    pad = margin * (high - low) if high - low > 1e-9 * abs(high) else abs(high) / 10 or 1
    return low - pad, high + pad


def _round_numbers(low: float, high: float, most: int) -> list[float]:
    power = 10 ** math.floor(math.log10((high - low) / most))
    step = next(power * k for k in (1, 2, 5, 10) if power * k * most >= high - low)
    return [k * step for k in range(math.ceil(low / step), math.floor(high / step) + 1)]
