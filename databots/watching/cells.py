"""A stream's cells as numbers and times, read the same way however the rows come in chunks."""

import math
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from rspn.errors import InputError
from rspn.tables import Table
from rspn.tables.columns.column import NO_NUMBER, TEXT, Array, Column, Spelling
from rspn.tables.columns.numerals import Ambiguous, parse_numbers

DAY = 86_400_000
"""In milliseconds."""
_EPOCH = datetime(2000, 1, 1)
_LARGEST = 1e50


def numbers_in(table: Table, name: str, decimal: str | None) -> Array:
    """NaN where a cell has no number. Unlike `Column.numbers`, no cell depends on the others."""
    column = table[name]
    values = np.full(len(table), np.nan) if column.stored is None else column.stored[table.rows]
    if len(unread := np.flatnonzero(np.isnan(values))):
        values[unread] = _numbers(column.text[table.rows[unread]].tolist(), decimal)
    return _bounded(values)


def is_blank(text: str) -> bool:
    """An error such as #DIV/0! is not."""
    return text.strip().lower() in NO_NUMBER and not text.startswith("#")


def _bounded(values: Array) -> Array:
    return np.where(np.abs(values) < _LARGEST, values, np.nan)


def _numbers(texts: list[str], decimal: str | None) -> Array:
    if decimal == "." and "_" not in "".join(texts):  # Python reads 1_2 as 12
        with suppress(ValueError):  # the quick way, for numbers that a program wrote
            return np.fromiter(map(float, texts), float, len(texts))
    return np.array([_number(text, decimal) for text in texts])


def _number(text: str, decimal: str | None) -> float:
    try:
        if "_" not in text and (decimal == "." or "." not in text):
            return float(text.replace(",", ".") if decimal == "," else text)
    except ValueError:
        pass
    with suppress(Ambiguous):
        return parse_numbers([text], decimal, decimal)[0]
    return math.nan


@dataclass
class Clock:
    """Turns a time column into the gap since the row before: milliseconds, if it holds dates."""

    name: str
    dated: bool
    spelling: Spelling
    latest: str = ""
    """The latest cell that held a time."""

    def gaps(self, table: Table) -> Array:
        """NaN where a cell has no time, and 0 for the first that has one."""
        texts = np.concatenate([np.array([self.latest], TEXT), table[self.name].text[table.rows]])
        readings = np.stack(self._readings(texts))
        known = np.flatnonzero(~np.isnan(readings).all(0))
        if not len(known):
            return np.full(len(table), np.nan)
        self.latest = str(texts[known[-1]])
        # Of 01/02 read as dmy and as mdy, the one nearer to the row before is right.
        options = np.diff(readings[:, known], prepend=readings[:, known[:1]])
        nearer = np.nan_to_num(np.abs(options), nan=np.inf).argmin(0)
        gaps = np.full(len(texts), np.nan)
        gaps[known] = np.nan_to_num(options[nearer, np.arange(len(known))])
        return gaps[1:]

    def _readings(self, texts: np.ndarray) -> list[Array]:
        def milliseconds(order: str | None) -> Array:
            return np.round(Column(self.name, str, Spelling(dates=order), texts).days * DAY)

        if not self.dated:
            return [_bounded(_numbers(texts.tolist(), self.spelling.decimal))]
        with suppress(ValueError):  # the quick way, for times that a program wrote
            stamps = map(datetime.fromisoformat, texts.tolist())
            local = (stamp.replace(tzinfo=None) if stamp.tzinfo else stamp for stamp in stamps)
            return [np.round(1000 * np.array([(s - _EPOCH).total_seconds() for s in local]))]
        try:
            return [milliseconds(self.spelling.dates)]
        except InputError:
            return [milliseconds("dmy"), milliseconds("mdy")]
