"""A stream's cells as numbers and times, read the same way however the rows come in chunks."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from rspn.errors import InputError
from rspn.tables import Column, Profile, Table
from rspn.tables.columns import (
    EPOCH,
    NO_NUMBER,
    TEXT,
    Array,
    Spelling,
    is_one_zone,
    parse_each,
    utc_offsets,
)

DAY = 86_400_000
"""In milliseconds."""
_AS_WRITTEN = Profile("date", first_year=1970, zone=())
_MINUTE = 60_000
_LARGEST = 1e50


def numbers_in(table: Table, name: str, decimal: str | None, profile: Profile) -> Array:
    """NaN where a cell has no number. Unlike `Column.numbers`, no cell depends on the others."""
    column = table[name]
    values = np.full(len(table), np.nan) if column.stored is None else column.stored[table.rows]
    if len(unread := np.flatnonzero(np.isnan(values))):
        texts = column.text[table.rows[unread]].tolist()
        values[unread] = parse_each(texts, decimal, profile.unit, profile.fractions)
    return _bounded(values)


def is_blank(text: str) -> bool:
    """An error such as #DIV/0! is not."""
    return text.strip().lower() in NO_NUMBER and not text.startswith("#")


def _bounded(values: Array) -> Array:
    return np.where(np.abs(values) < _LARGEST, values, np.nan)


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
        if self.dated:
            gaps[known[1:]] -= _zone_shifts(texts[known], readings[nearer, known])
        return gaps[1:]

    def _readings(self, texts: np.ndarray) -> list[Array]:
        def milliseconds(order: str | None) -> Array:
            return np.round(
                Column(self.name, str, Spelling(dates=order), texts).read_as(_AS_WRITTEN).days * DAY
            )

        if not self.dated:
            return [_bounded(parse_each(texts.tolist(), self.spelling.decimal, None, False))]
        with suppress(ValueError):  # the quick way, for times that a program wrote
            stamps = map(datetime.fromisoformat, texts.tolist())
            local = (stamp.replace(tzinfo=None) if stamp.tzinfo else stamp for stamp in stamps)
            return [np.round(1000 * np.array([(s - EPOCH).total_seconds() for s in local]))]
        try:
            return [milliseconds(self.spelling.dates)]
        except InputError:
            return [milliseconds("dmy"), milliseconds("mdy")]


def _zone_shifts(texts: np.ndarray, local: Array) -> Array:
    """For each time after the first, how much of its gap is only a change to another zone."""
    shifts, offsets = np.zeros(len(texts) - 1), utc_offsets(texts.tolist())
    instants = (local - offsets * _MINUTE) / DAY
    for at in np.flatnonzero(np.abs(np.diff(offsets)) > 0):
        if not is_one_zone(list(zip(offsets[at : at + 2], instants[at : at + 2], strict=True))):
            shifts[at] = (offsets[at + 1] - offsets[at]) * _MINUTE
    return shifts
