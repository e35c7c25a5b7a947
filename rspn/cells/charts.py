"""Charts of one number against another."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from rspn.cells.sheets import Sheet

_BLUE, _ORANGE = "#1F6FB5", "#D9661F"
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
