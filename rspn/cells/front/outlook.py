"""A forecaster's Summary: one series and the total of all, each as a chart and a table."""

import textwrap
from typing import Any

import numpy as np

from rspn.cells.charts import add_forecast_chart
from rspn.cells.expressions import Expr, apply, at, copied, literal, where
from rspn.cells.forecast.results import Results
from rspn.cells.front.points import Drawn, Points, View
from rspn.cells.front.summary import listed, say
from rspn.cells.sheets import Sheet, address
from rspn.tables.columns.cells import Array
from rspn.tables.columns.encodings import Amount, Target

_COLUMNS, _WIDTH, _PIXELS = 5, 16, 117
"""Of a view: its columns, and the width of each in characters and on the screen."""
_CHART_HEIGHT, _CHART_ROWS = 340, 18
_HEADINGS = ("Forecast", "Lower", "Upper")
_SCORES_LINE = 75
_UNSCORED = "This run recorded no summary. About has its held-out scores, if any."
_INTERVAL = "The true value should lie between Lower and Upper nine times in ten."


def outlook_sheets(results: Results, summary: dict[str, Any]) -> tuple[Sheet, Sheet]:
    """Summary, and the sheet of its charts' points. `summary` is the run's, which may be empty."""
    entries = results.table.entries
    schema, clock = entries.schema, entries.clock.clock
    sheet, points = Sheet("Summary"), Points(results)
    sheet.widths = dict.fromkeys(range(2 * _COLUMNS), _WIDTH)
    sheet.line(f"Forecast of {listed([target.name for target in schema.targets])}", style="title")
    each = f", for each {schema.key}" if schema.key else ""
    ahead = clock.periods(schema.horizon).removeprefix("1 ")
    sheet.line(f"The next {ahead}{each}. Add a {clock.period} on Predict, and this moves on.")
    sheet.line(copied(points.status), style="note")
    picker = _picker(sheet, results) if schema.key else None
    views = [points.of_series(picker), *([points.of_total()] if picker else [])]
    for target in schema.targets:
        found = summary.get("targets", {}).get(target.name, {})
        number_format = _number_format(target, entries.room.sizes.get(target.name))
        top = sheet.next_row + bool(picker or target is not schema.targets[0])
        for left, view in zip((0, _COLUMNS), views, strict=False):
            title = view.title if picker else literal(target.name)
            if picker and len(schema.targets) > 1:
                title = apply("join", title, f": {target.name}")
            sheet.put(top, left, copied(title), "subtitle")
            sheet.put(top + 1, left, copied(view.remark), "note")
            drawn = points.draw(view, target, found.get("correlation", 1.0))
            size = 2 * _COLUMNS * _PIXELS // len(views) - 20, _CHART_HEIGHT
            axis = points.clock.axis(len(drawn.times))
            add_forecast_chart(
                sheet, (top + 2, left), size, drawn.times, drawn.lines, axis, number_format
            )
            _table(sheet, (top + 2 + _CHART_ROWS, left), points, view, drawn, number_format)
        corner = (sheet.next_row + 1, 0) if picker else (top + 2 + _CHART_ROWS, _COLUMNS)
        _scores(sheet, corner, found.get("scores", [_UNSCORED]))
        if picker:
            _each_series(sheet, points, target, found, number_format)
    sheet.touches.append(lambda _, page: (page.set_portrait(), page.fit_to_pages(1, 0)))
    return sheet, points.sheet


def _picker(sheet: Sheet, results: Results) -> Expr:
    table, key = results.table, str(results.table.entries.schema.key)
    names, row = table.entries.room.names, sheet.line(f"Choose the {key}", style="subtitle")
    picker = Expr("given", data=names[0] if names else "", name="chosen series")
    sheet.put(row, 2, picker, "typed:@")

    def touch(book: Any, page: Any) -> None:
        first, last = (address(table.name.home._replace(row=r)) for r in (1, table.sheet.count))
        rule = {"validate": "list", "source": f"={table.sheet.name}!{first}:{last}"}
        page.data_validation(row, 2, row, 2, rule)
        page.set_selection(row, 2, row, 2)
        book.define_name("chosen_series", f"={sheet.name}!{address(picker.home)}")

    sheet.touches.append(touch)
    return picker


def _table(
    sheet: Sheet,
    corner: tuple[int, int],
    points: Points,
    view: View,
    drawn: Drawn,
    number_format: str,
) -> None:
    (top, left), clock = corner, points.clock
    sheet.put(top, left, clock.clock.period.capitalize(), "text heading")
    for column, heading in enumerate(_HEADINGS, left + 1):
        sheet.put(top, column, heading, "number heading")
    styles = f"listed:{clock.format}", *[f"figure:{number_format}"] * len(_HEADINGS)
    for row, cells in enumerate(drawn.table, top + 1):
        for column, (cell, style) in enumerate(zip(cells, styles, strict=True), left):
            sheet.put(row, column, copied(where(view.is_shown, cell, "")), style)


def _scores(sheet: Sheet, corner: tuple[int, int], sentences: list[str]) -> None:
    top, left = corner
    sheet.put(top, left, "How good it is", "subtitle")
    lines = [line for text in [*sentences, _INTERVAL] for line in textwrap.wrap(text, _SCORES_LINE)]
    for row, line in enumerate(lines, top + 1):
        sheet.put(row, left, line)


def _each_series(
    sheet: Sheet, points: Points, target: Target, found: dict[str, Any], number_format: str
) -> None:
    results, clock = points.results, points.clock.clock
    room, schema = results.table.entries.room, results.table.entries.schema
    errors = [found.get("series", {}).get(name, []) for name in room.names]
    sheet.line(f"The next {clock.period} for each {schema.key}", style="subtitle", gap=1)
    headings = ["Latest actual", *_HEADINGS]
    if any(errors):
        headings += ["Off by", "Plain one off by"]
        note = f"Off by is the mean error on held-out {clock.period}s."
        say(sheet, f"{note} The plain forecast is the {found['baseline']}.", style="faint")
    row = sheet.line(schema.key, "", clock.period.capitalize(), style="text heading")
    for column, heading in enumerate(headings, 3):
        sheet.put(row, column, heading, "number heading")
    for index, own_errors in enumerate(errors + [[]] * (room.series - len(errors))):
        name, period, *answers = (
            copied(at(results.answers[heading], literal(1 + index * schema.horizon)))
            for heading in (str(schema.key), clock.name, *target.columns)
        )
        latest = copied(at(results.network.latest[target.name], literal(1 + index)))
        row = sheet.line(name)
        sheet.put(row, 2, period, f"score:{points.clock.format}")
        for column, value in enumerate([latest, *answers, *own_errors], 3):
            sheet.put(row, column, value, f"bare figure:{number_format}")


def _number_format(target: Target, sizes: Array | None) -> str:
    """Three digits of the smallest series, within reason."""
    assert isinstance(target, Amount)
    size = abs(target.center) + target.scale
    if sizes is not None and sizes.any():
        size = max(sizes[sizes > 0].min(), np.median(sizes) / 100)
    decimals = int(np.clip(2 - np.floor(np.log10(size)), 0, 12))
    return f"#,##0.{'0' * decimals}".removesuffix(".")
