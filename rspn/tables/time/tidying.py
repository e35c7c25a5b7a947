"""The habits of a kept sheet that would mislead a forecast, undone for fitting and predicting."""

from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.tables.columns.cells import Array, Mask, fold
from rspn.tables.columns.column import Column
from rspn.tables.columns.dates import to_days
from rspn.tables.columns.table import Table
from rspn.tables.layout.totals import has_total_word
from rspn.tables.time.days import months_of

_SERIAL_DATES = 25_000, 60_000
"""1968 to 2064."""
_UNIX_EPOCH, _UNIX_TIMES = 25_569, (3e8, 4e9)
"""As a serial date, and from 1979 to 2096 in seconds."""
_COMPACT = {10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_TOLERANCE = 1e-3
"""A total may be rounded."""
_FEWEST_BEFORE_ZEROS = 6


def tidied(
    table: Table, time: str, key: str | None, targets: list[str], combine: str | None
) -> Table:
    """`table` is in long form, with one column of times."""
    for name in filter(None, (time, key)):
        table = replaced(table, _filled_down(table[name]))
    times = table[time].amounts
    if times is None or any(table[name].kind != "number" for name in targets):
        return table  # for the checks that follow to name
    if key:
        table = replaced(table, _in_one_case(table[key], None if combine else times))
    added_up = table.names if combine else [key] if key else []
    table = _without_totals(table, times, added_up, targets[0])
    return _without_placeholders(table, time, key, targets)


def dates_among(column: Column, are_expected: bool) -> Array | None:
    """The dates that a column of numbers stands for, if they are expected or the numbers show it.

    They may be written as 2024033114, or be a spreadsheet's serial numbers, or Unix times.
    """
    if column.kind != "number" or column.known:
        return None
    numbers = column.numbers
    distinct = np.unique(numbers[~np.isnan(numbers)])
    low, high = distinct[[0, -1]]
    if form := _COMPACT.get(len(f"{low:.0f}")):
        texts = [f"{x:.0f}" for x in distinct]
        days = to_days(pd.to_datetime(texts, format=form, errors="coerce"))
        if ((days > _SERIAL_DATES[0]) & (days < _SERIAL_DATES[1])).all():
            return np.append(days, np.nan)[np.searchsorted(distinct, numbers)]
    if _SERIAL_DATES[0] < low and high < _SERIAL_DATES[1]:
        minutes = distinct * 1440
        has_minutes = (distinct % 1).any() and np.allclose(minutes, minutes.round(), 0, 0.02)
        are_monthly = len(distinct) > 3 and any(
            (months_of(distinct + x) != months_of(distinct + x - 1)).all() for x in (0, 1)
        )
        return numbers if are_expected or has_minutes or are_monthly else None
    for in_a_second in (1, 1000):
        if (
            are_expected
            and _UNIX_TIMES[0] < low / in_a_second <= high / in_a_second < _UNIX_TIMES[1]
        ):
            return _UNIX_EPOCH + numbers / in_a_second / 86_400
    return None


def taken(column: Column, rows: NDArray[np.intp], blanks: Mask | None = None) -> Column:
    """The cells of these rows, which messages still name by their own places."""

    def where(row: int) -> str:
        return column.where(int(rows[row]))

    text = column.text[rows] if column.has_text else None
    stored = None if column.stored is None else column.stored[rows]
    for cells, blank in ((text, ""), (stored, np.nan)):
        if cells is not None and blanks is not None:
            cells[blanks] = blank
    copy = Column(column.name, where, column.spelling, text, stored)
    return copy.read_as(column.known) if column.known else copy


def replaced(table: Table, column: Column) -> Table:
    return Table(list((table.columns | {column.name: column}).values()), table.rows, table.notes)


def _filled_down(column: Column) -> Column:
    """A pivot table or a cash book writes a name or a date on the first of its rows only."""
    blank = column.lacking if column.kind in ("number", "date") else column.labels == ""
    if blank[0] or blank.mean() < 1 / 3:
        return column
    written = column.labels[~blank]
    if (written[1:] == written[:-1]).any() or blank[: np.flatnonzero(~blank)[-1]].sum() == 0:
        return column
    return taken(column, np.maximum.accumulate(np.where(blank, 0, np.arange(len(blank)))))


def _in_one_case(column: Column, times: Array | None) -> Column:
    """`north` is spelled as `North`, if that is commoner and their `times` do not clash."""
    indices, labels = column.distinct_labels
    groups, names = pd.factorize(np.array([fold(label) for label in labels], object))
    if len(names) == len(set(labels)):
        return column
    rows = pd.DataFrame({"group": groups[indices], "label": column.labels})
    counts = rows.groupby("label")["group"].transform("size")
    usual = counts.groupby(rows["group"]).transform("idxmax").to_numpy()
    if times is not None:
        distinct = rows.assign(time=times).drop_duplicates()
        clashing = distinct["group"][distinct.duplicated(["group", "time"])]
        usual = np.where(rows["group"].isin(clashing), rows.index, usual)
    return taken(column, usual)


def _without_totals(table: Table, times: Array, names: list[str], target: str) -> Table:
    """The rows will be added up over these columns, so they must not include their own total."""
    for name in names:
        if table[name].kind != "text":
            continue
        labels = table.labels(name)
        for label in _totals_among(labels, times[table.rows], table.numbers(target))[:1]:
            table = table.take(labels != label)
            table.notes.append(f"Left out the rows where {name!r} is {label!r}: they are totals.")
    return table


def _totals_among(labels: NDArray[np.object_], times: Array, values: Array) -> list[str]:
    """The labels, such as `All shops`, whose rows add up the other rows at each time."""
    candidates = [label for label in pd.unique(labels) if has_total_word(label)]
    if not candidates:
        return []
    steps, values = pd.factorize(times, use_na_sentinel=False)[0], np.nan_to_num(values)
    whole = np.bincount(steps, values)
    return [
        label
        for label in candidates
        if np.allclose(2 * np.bincount(steps, values * (labels == label)), whole, _TOLERANCE)
    ]


def _without_placeholders(table: Table, time: str, key: str | None, targets: list[str]) -> Table:
    """Formulas give 0 for the periods to come. No other cause stops all series at once."""
    column = table[time]
    times, sizes = column.amounts, np.abs([table[name].numbers for name in targets])
    assert times is not None
    filled = ~np.isnan(times) & ~np.isnan(sizes).all(0)
    largest = pd.Series(np.nan_to_num(sizes).max(0)[filled]).groupby(times[filled]).max()
    count = np.count_nonzero(largest)
    if not _FEWEST_BEFORE_ZEROS <= count < len(largest) or largest.iloc[count:].any():
        return table
    blanks = filled & (times >= largest.index[count])
    are_several = len(targets) > 1 or (key and len(set(table[key].labels[blanks])) > 1)
    are_to_come = column.kind == "date" and largest.index[-1] > to_days(date.today())
    if not (are_several or are_to_come):
        return table
    first = table[targets[0]].where(int(blanks.argmax()))
    for name in targets:
        table = replaced(table, taken(table[name], np.arange(len(times)), blanks))
    table.notes.append(f"Took the zeros at the end, from {first}, for periods that are to come.")
    return table
