"""Arithmetic on dates, which are days since 1899-12-30. A blank is NaN, and stays so."""

import numpy as np

from rspn.tables.columns.cells import TEXT, Array
from rspn.tables.columns.column import Column
from rspn.tables.columns.dates import to_days, to_stamps

DAY, WEEK = 86_400, 604_800
"""In seconds."""
MONDAY = 2
"""1900-01-01."""
_MONTHS_BEFORE_1970 = 12 * 1970


def whole_days(times: Array) -> Array:
    """Rounded down, except from a rounding error's distance below."""
    return np.floor(times + 1e-8)


def months_of(times: Array) -> Array:
    """12 × the year, plus the months before the date's own."""
    months = to_stamps(np.nan_to_num(times)).astype("M8[M]").astype(np.int64)
    return np.where(np.isnan(times), np.nan, months + _MONTHS_BEFORE_1970)


def first_of_month(months: Array) -> Array:
    """The inverse of `months_of`."""
    stamps = (np.nan_to_num(months).astype(np.int64) - _MONTHS_BEFORE_1970).astype("M8[M]")
    return np.where(np.isnan(months), np.nan, to_days(stamps))


def as_dates(column: Column, times: Array) -> Column:
    """The same cells, holding these times."""
    distinct, indices = np.unique(times, return_inverse=True)
    texts = np.datetime_as_string(to_stamps(np.nan_to_num(distinct)), "s")
    texts[np.isnan(distinct)] = ""
    return Column(column.name, column.where, column.spelling, texts.astype(TEXT)[indices])
