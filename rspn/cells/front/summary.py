"""The Summary sheet: what is predicted, how well, and from what."""

import textwrap
from typing import Any

from rspn.cells.charts import Series, add_chart
from rspn.cells.sheets import Sheet
from rspn.cells.table_columns import amount_format
from rspn.tables.columns.encodings import Amount, Target
from rspn.tables.schema import Schema

_LINE, _CHART_ROWS = 110, 17
_NEXT = "What if tries one case. Predict answers for many rows. About says what this file reveals."
_FLATTER = "Unless you know those columns in time, the scores flatter. The drivers leave them out."


def summary_sheet(schema: Schema, summary: dict[str, Any]) -> Sheet:
    """`summary` is the run's. One that was imported, or is of format 1, has none."""
    sheet = Sheet("Summary")
    sheet.widths = {0: 30, 1: 18} | dict.fromkeys(range(2, 14), 11)
    sheet.line(f"Predicting {listed([target.name for target in schema.targets])}", style="title")
    say(sheet, f"A neural network answers from {listed(schema.columns)}.", _NEXT)
    if leaks := summary.get("leaks"):
        sheet.line("Some columns give the answer away", style="subtitle", gap=1)
        say(sheet, *leaks, _FLATTER, style="note")
    for target in schema.targets:
        sheet.line(f"How well it predicts {target.name}", style="subtitle", gap=1)
        if found := summary.get("targets", {}).get(target.name):
            say(sheet, *found["scores"])
            _drivers(sheet, target, found["drivers"])
            _confusion(sheet, target, found)
            _chart(sheet, target, found)
        else:
            say(sheet, "This run recorded no summary. About has its held-out scores, if any.")
    sheet.touches.append(lambda _, page: page.fit_to_pages(1, 0))
    return sheet


def _drivers(sheet: Sheet, target: Target, drivers: list[dict[str, Any]]) -> None:
    sheet.line(f"What drives {target.name}", style="subtitle", gap=1)
    if not drivers:
        say(sheet, "No column helped on the rows that were held out.")
        return
    sheet.line("Column", "Share", "Effect", *[""] * 6, style="text heading")
    for driver in drivers:
        row = sheet.line(" and ".join(driver["columns"]))
        sheet.put(row, 1, driver["share"], "score:0%")
        sheet.put(row, 2, driver["effect"])
    note = "A share is a column's part of all that is lost when each in turn is unknown."
    say(sheet, note, style="faint")


def _confusion(sheet: Sheet, target: Target, found: dict[str, Any]) -> None:
    if "confusion" not in found:
        return
    sheet.line("Held-out rows, by actual class (down) and predicted", style="subtitle", gap=1)
    if (count := len(found["labels"])) < target.width:
        say(sheet, f"Only the {count} commonest classes are shown.", style="faint")
    sheet.line("", *found["labels"], style="heading")
    for index, (label, counts) in enumerate(zip(found["labels"], found["confusion"], strict=True)):
        row = sheet.line(label, *counts, style="label")
        sheet.put(row, 1 + index, counts[index], "answer")


def _chart(sheet: Sheet, target: Target, found: dict[str, Any]) -> None:
    """Each point is a group of rows, since a single one could be read back."""
    if not found["predicted"]:
        return
    is_amount = isinstance(target, Amount)
    names = ("predicted", "actual") if is_amount else ("probability given", "share right")
    number_format = amount_format(target) if isinstance(target, Amount) else "0%"
    sheet.line("Predicted against actual", style="subtitle", gap=1)
    say(sheet, "Each point is the mean of five or more held-out rows.", style="faint")
    top = sheet.line(*names, style="text heading")
    for pair in zip(found["predicted"], found["actual"], strict=True):
        last = sheet.line(*pair, style=f"score:{number_format}")
    predicted, actual = ([sheet.name, top + 1, column, last, column] for column in range(2))
    series = [
        Series("perfect", predicted, predicted, "faint"),
        Series("held-out rows", predicted, actual, "dots"),
    ]
    add_chart(sheet, (top, 2), target.name, names, series, (560, 330), number_format, number_format)
    sheet.next_row = max(sheet.next_row, top + _CHART_ROWS)


def say(sheet: Sheet, *sentences: str, style: str = "plain") -> None:
    for sentence in sentences:
        for line in textwrap.wrap(sentence, _LINE):
            sheet.line(line, style=style)


def listed(names: list[str], most: int = 12) -> str:
    *rest, last = names if len(names) <= most else [*names[:most], f"{len(names) - most} more"]
    return f"{', '.join(rest)} and {last}" if rest else last
