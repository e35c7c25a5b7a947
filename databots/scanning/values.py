"""A table's cells as plain values, whatever way they were written."""

import datetime
import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.tables import Table
from rspn.tables.columns.column import UNCOMPUTED, Array, Column
from rspn.tables.columns.dates import to_stamps

BLANKS = {"", "NA", "NaN", "nan", "NaT", "NULL", "null", "None", "<NA>", "\\N", UNCOMPUTED}
"""How programs write a blank. What people write, such as n/a, is text among numbers."""
_EXACT = 2**53


def settle(table: Table) -> list[str]:
    """Choose a reading for each column that has two, and say which, so that none stops a scan."""
    doubts: dict[str, list[InputError]] = {}
    for column in table.columns.values():
        try:
            quantities(column)
        except InputError as doubt:
            given = column.spelling
            mark = given.decimal or given.usual_decimal or ","
            column.spelling = replace(given, decimal=mark, dates=given.dates or "dmy")
            chosen = "the day comes first" if column.kind == "date" else f"{mark!r} is decimal"
            doubts.setdefault(chosen, []).append(doubt)
    return [
        f"{first} For now {chosen}{f', here and in {len(more)} more of the columns' * bool(more)}."
        for chosen, (first, *more) in doubts.items()
    ]


def quantities(column: Column) -> Array | None:
    """The numbers or days of a column that holds them. NaN marks any other cell."""
    if column.kind == "date":
        return column.days
    return column.numbers if column.kind == "number" else None


def frame_of(table: Table, rows: Any) -> pd.DataFrame:
    """Floats, dates, booleans and text under the index `rows`. A blank is NaN or None."""
    cells = {name: _values(column, table.rows) for name, column in table.columns.items()}
    series = {name: pd.Series(x, rows, dtype=x.dtype) for name, x in cells.items()}
    return pd.DataFrame(series, rows)


def plain(value: Any) -> Any:
    """A value as JSON has it."""
    if isinstance(value, float):
        if not math.isfinite(value):
            return None
        return int(value) if value.is_integer() and abs(value) < _EXACT else value
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else value


def _values(column: Column, rows: NDArray[np.intp]) -> NDArray[Any]:
    amounts = quantities(column)
    if amounts is None:
        labels = column.labels[rows]
        cells = labels.copy() if column.kind != "boolean" else (labels == "TRUE").astype(object)
        if column.stored is not None:
            stored = column.stored[rows]
            cells[np.abs(stored) < _EXACT] = stored[np.abs(stored) < _EXACT]
        unread = labels == "" if column.kind != "boolean" else ~np.isin(labels, ["TRUE", "FALSE"])
        unread |= labels == UNCOMPUTED
    else:
        cells = amounts[rows]
        unread = ~(np.abs(cells) < _EXACT)
        if column.kind == "date":
            cells = _dates(np.where(unread, 0, cells))
    if not unread.any():
        return cells
    texts = np.strings.strip(column.text[rows[unread]]).astype(object)
    blank = pd.Index(texts, dtype=object).isin(BLANKS)
    if cells.dtype != object and blank.all():
        return cells
    if column.kind == "number":
        # Only a long whole number, such as an ID, loses digits as a float.
        large = np.isfinite(cells[unread]) & ~np.strings.isdigit(column.text[rows[unread]])
        texts[large] = cells[unread][large]
    cells = cells.astype(object)
    texts[blank] = None
    cells[unread] = texts
    return cells


def _dates(days: Array) -> NDArray[np.object_]:
    stamps = to_stamps(days)
    if not (days % 1).any():
        return stamps.astype("M8[D]").astype(object)
    moments = stamps.astype(object)
    return np.array([moment.time() for moment in moments]) if days.max() < 1 else moments
