"""A table's cells as plain values, whatever way they were written."""

import datetime
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.tables.columns.cells import BLANKS, UNCOMPUTED, Array
from rspn.tables.columns.column import Column
from rspn.tables.columns.dates import to_stamps
from rspn.tables.columns.profile import why_codes
from rspn.tables.columns.table import Table

_EXACT = 2**53


def settle(table: Table) -> list[str]:
    """Choose a reading for each column that has two, and say which, so that none stops the work."""
    choices: dict[str, list[InputError]] = {}
    for column in table.columns.values():
        try:
            column.amounts  # noqa: B018, as reading them is the test
        except InputError as ambiguity:
            given = column.spelling
            mark = given.decimal or given.usual_decimal or ","
            column.spelling = replace(given, decimal=mark, dates=given.dates or "dmy")
            chosen = "the day comes first" if column.kind == "date" else f"{mark!r} is decimal"
            choices.setdefault(chosen, []).append(ambiguity)
    return [
        f"{first} For now {chosen}{f', here and in {len(more)} more of the columns' * bool(more)}."
        for chosen, (first, *more) in choices.items()
    ]


def remarks(table: Table, names: Iterable[str]) -> Iterator[str]:
    """A note on each of these columns that was not read at its face value."""
    for column in map(table.__getitem__, names):
        name = column.name
        if column.kind == "text" and not column.known and (why := _why_a_category(column)):
            yield f"Read {name!r} as a category, not a quantity, since {why}. --number overrules."
        if column.kind == "date" and column.dates.has_short_years:
            years = to_stamps([np.nanmin(column.days), np.nanmax(column.days)]).astype("M8[Y]")
            yield f"Read the years of {name!r} as {years[0]} to {years[1]}."
        if column.kind == "date" and (zone := column.dates.zone) and len(zone[0]) == 1:
            hours, minutes = divmod(abs(round(zone[0][0])), 60)
            offset = f"UTC{'-' if zone[0][0] < 0 else '+'}{hours:02}:{minutes:02}"
            yield f"{name!r} has times from several zones, which were all moved to {offset}."


def frame_of(table: Table, rows: Any) -> pd.DataFrame:
    """Floats, dates, booleans and text under the index `rows`. A blank is NaN or None."""
    cells = {name: _values(column, table.rows) for name, column in table.columns.items()}
    # A Series keeps pandas from guessing at objects, but costs more than the rest of the column.
    series = {n: pd.Series(x, rows, object) if x.dtype == object else x for n, x in cells.items()}
    return pd.DataFrame(series, rows)


def plain(value: Any) -> Any:
    """A value as JSON has it."""
    if isinstance(value, float):
        if not math.isfinite(value):
            return None
        return int(value) if value.is_integer() and abs(value) < _EXACT else value
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else value


def _why_a_category(column: Column) -> str | None:
    return why_codes(column) if column.is_plain or column.holds == "number" else None


def _values(column: Column, rows: NDArray[np.intp]) -> NDArray[Any]:
    amounts = column.amounts
    if column.kind == "text" and column.holds == "number":
        amounts = column.numbers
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
