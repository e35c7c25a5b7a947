"""Charts of one number against another."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rspn.cells.expressions import Expr
from rspn.cells.sheets import Sheet

_BLUE, _ORANGE = "#1F6FB5", "#D9661F"
_PALE, _INK, _GRID = "#CFE1F2", "#39424E", "#D0D7DE"
_MOST_DOTS = 25
_SHARES: dict[str, Any] = {"0%": {"min": 0, "max": 1}}
_LOOKS: dict[str, Any] = {
    "line": {"line": {"color": _BLUE, "width": 1.75}, "marker": {"type": "none"}},
    "faint": {"line": {"color": "#B6C2CE", "width": 0.75}, "marker": {"type": "none"}},
    "dashes": {
        "line": {"color": _ORANGE, "width": 1, "dash_type": "dash"},
        "marker": {"type": "long_dash", "fill": {"color": _ORANGE}},
    },
    "any line": {"line": {"width": 1.75}, "marker": {"type": "none"}},
    "bars": {"gap": 80},
    "ticks": {
        "line": {"none": True},
        "marker": {"type": "long_dash", "fill": {"color": "#8794A1"}, "border": {"none": True}},
    },
    "dots": {
        "line": {"none": True},
        "marker": {"type": "circle", "size": 6, "fill": {"color": _ORANGE}},
    },
}


class Series(NamedTuple):
    """`xs` and `ys` are ranges: [sheet, first row, first column, last row, last column]."""

    name: str
    xs: list[Any]
    ys: list[Any]
    look: str


def add_chart(
    sheet: Sheet,
    corner: tuple[int, int],
    title: str,
    axes: tuple[str, str],
    series: Sequence[Series],
    size: tuple[int, int] = (640, 340),
    x_format: str = "General",
    y_format: str = "General",
    has_labels: bool = False,
) -> None:
    """A negative column in `corner` counts on from the sheet's last, once that is known.

    With `has_labels`, the xs are categories and not numbers.
    """

    def touch(book: Any, page: Any) -> None:
        kind = {"type": "scatter", "subtype": "straight_with_markers"}
        if has_labels:
            kind = {"type": "column" if series[0].look == "bars" else "line"}
        chart = book.add_chart(kind)
        for name, xs, ys, look in series:
            chart.add_series({"name": name, "categories": xs, "values": ys, **_LOOKS[look]})
        chart.set_title({"name": _as_text(title), "name_font": {"size": 11}})
        plain: dict[str, Any] = {"label_position": "low", "major_gridlines": {"visible": False}}
        x_axis, y_axis = (
            {"name": _as_text(name), "num_format": form, **plain, **_SHARES.get(form, {})}
            for name, form in zip(axes, (x_format, y_format), strict=True)
        )
        chart.set_x_axis(x_axis)
        chart.set_y_axis(y_axis)
        chart.set_legend({"position": "bottom"})
        chart.set_size({"width": size[0], "height": size[1]})
        chart.show_hidden_data()
        row, column = corner
        page.insert_chart(row, column if column >= 0 else sheet.width - 1 - column, chart)

    sheet.touches.append(touch)


def _as_text(name: str) -> str:
    """XlsxWriter takes a name such as Sheet!A1 for a reference."""
    return name.replace("!", "ǃ")


class ForecastLines(NamedTuple):
    """Each is a stretch of cells down a column. `forecast` starts at the last of `actual`."""

    actual: list[Expr]
    forecast: list[Expr]
    lower: list[Expr]
    band: list[Expr]
    """The interval's width, which is stacked on its lower end."""


def add_forecast_chart(
    sheet: Sheet,
    corner: tuple[int, int],
    size: tuple[int, int],
    times: list[Expr],
    lines: ForecastLines,
    x_axis: dict[str, Any],
    y_format: str,
) -> None:
    """Two lines and a shaded interval. `x_axis` has XlsxWriter's options for the times."""
    top = times[0].home.row

    def series(name: str, cells: list[Expr], **look: Any) -> dict[str, Any]:
        """With the values too, since a preview draws those and reads no cell."""
        parts = {"name": name, **look}
        for part, own in (("categories", times), ("values", cells)):
            source, first, column = own[0].home
            parts[part] = [source.name, top, column, own[-1].home.row, column]
            parts[f"{part}_data"] = [None] * (first - top) + [
                np.asarray(cell.values).item() for cell in own
            ]
        return parts

    def touch(book: Any, page: Any) -> None:
        chart = book.add_chart({"type": "area", "subtype": "stacked"})
        none = {"none": True}
        chart.add_series(series("lower end", lines.lower, fill=none, border=none))
        chart.add_series(series("90% interval", lines.band, fill={"color": _PALE}, border=none))
        above = book.add_chart({"type": "line"})
        above.add_series(series("actual", lines.actual, line={"color": _INK, "width": 1.5}))
        dot = {"type": "circle", "size": 5, "fill": {"color": _BLUE}, "border": {"color": _BLUE}}
        marker = dot if len(lines.forecast) <= _MOST_DOTS else {"type": "none"}
        line = {"color": _BLUE, "width": 2}
        above.add_series(series("forecast", lines.forecast, line=line, marker=marker))
        chart.combine(above)
        letters, rule = {"num_font": {"size": 9, "color": _INK, "rotation": 0}}, {"color": _GRID}
        chart.set_x_axis({"label_position": "low", "line": rule, **letters, **x_axis})
        grid = {"visible": True, "line": rule}
        chart.set_y_axis({"num_format": y_format, "major_gridlines": grid, "line": none, **letters})
        chart.set_legend({"position": "bottom", "delete_series": [0], "font": {"size": 9}})
        chart.set_title(none)
        chart.set_chartarea({"border": rule})
        chart.set_size({"width": size[0], "height": size[1]})
        page.insert_chart(*corner, chart)

    sheet.touches.append(touch)
