"""Shapes and text as a picture. Pillow paints a PNG, as Matplotlib takes 0.5 s to load."""

import functools
import io
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from rspn.pictures import figure_bytes

INK = "#39424e"
LINE_HEIGHT = 1.25
"""As a multiple of the text's size."""
POINT = 1 / 72
_DOTS, _MAX_PIXELS = 110, 4000
_OTHER_SCRIPTS = re.compile("[^\x00-\u058f\u1e00-\u2bff]")
"""Past Latin, Greek, Cyrillic and symbols. Pillow cannot take letters from a second font."""


class Shape(NamedTuple):
    """A line through `points`, which is closed if it has a `fill`. `width` is in points."""

    points: Sequence[complex]
    colour: str = INK
    width: float = 1.0
    fill: str | None = None


class Label(NamedTuple):
    """Lines of text around `middle`. `size` is in points."""

    text: str
    middle: complex
    size: float = 9
    colour: str = INK


@dataclass
class Drawing:
    """A position is `x + yj`, in inches from the top left corner. Labels lie over shapes."""

    size: complex
    shapes: list[Shape] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)

    def encoded(self, file_format: str) -> bytes:
        if file_format != "png" or any(_OTHER_SCRIPTS.search(label.text) for label in self.labels):
            return encoded(self._figure(), file_format)
        return self._png()

    def _png(self) -> bytes:
        from PIL import Image, ImageDraw

        def pixel(point: complex) -> tuple[int, int]:
            return round(point.real * dots), round(point.imag * dots)

        dots = 2 * _dots_for(self.size.real, self.size.imag)  # halved afterwards, to smooth lines
        image = Image.new("RGB", pixel(self.size), "white")
        pen = ImageDraw.Draw(image)
        for points, colour, width, fill in self.shapes:
            pixels = list(map(pixel, points))
            if fill:
                pen.polygon(pixels, fill)
            pen.line(pixels + pixels[: bool(fill)], colour, round(width * POINT * dots))
        for text, middle, size, colour in self.labels:
            letters = font(max(round(size * POINT * dots), 1))
            pen.multiline_text(pixel(middle), text, colour, letters, "mm", dots / 30, "center")
        return as_png(image.reduce(2))

    def _figure(self) -> Any:
        from matplotlib.figure import Figure
        from matplotlib.patches import Polygon

        right, bottom = self.size.real, self.size.imag
        figure = Figure(figsize=(right, bottom))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, right), ylim=(bottom, 0))
        axes.set_axis_off()
        for points, colour, width, fill in self.shapes:
            corners = [(point.real, point.imag) for point in points]
            axes.add_patch(
                Polygon(corners, closed=bool(fill), fc=fill or "none", ec=colour, lw=width)
            )
        for text, middle, size, colour in self.labels:
            axes.text(middle.real, middle.imag, text, size=size, c=colour, ha="center", va="center")
        return figure


def extent(text: str, size: float) -> complex:
    """The width and height of a label, in inches."""
    # A wide letter, as in Chinese, takes the room of a dash.
    lines = "".join("—" if unicodedata.east_asian_width(c) in "WF" else c for c in text).split("\n")
    width = max(map(font(100).getlength, lines)) / 100
    return complex(width, LINE_HEIGHT * len(lines)) * size * POINT


@functools.cache
def font(pixels: int) -> Any:
    """Matplotlib's own, so that every picture has the same letters."""
    from PIL import ImageFont

    spec: Any = find_spec("matplotlib")
    file = Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf"
    return ImageFont.truetype(str(file), pixels)


def as_png(image: Any) -> bytes:
    picture = io.BytesIO()
    image.save(picture, "png", compress_level=3)
    return picture.getvalue()


def encoded(figure: Any, file_format: str) -> bytes:
    """A Matplotlib figure as a file's bytes."""
    return figure_bytes(figure, file_format, _dots_for(*figure.get_size_inches()))


def _dots_for(width: float, height: float) -> float:
    return min(_DOTS, _MAX_PIXELS / max(width, height))
