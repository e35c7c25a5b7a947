"""Learning each column's encoding from the training rows."""

import re
from collections import Counter

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.tables.columns.column import fold
from rspn.tables.columns.dates import YEAR
from rspn.tables.columns.encodings import Amount, Array, Category, Choice, Date, Input, Number
from rspn.tables.table import Table

MAX_ONE_HOT = 32
"""A category with more labels is given as what they say about the target."""
AN_ID = "it is an ID"
MAX_LABELS = 2000
MAX_CLASSES = 100
_PRIOR_ROWS = 5
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|index|uuid|row|no|nr|#)$|^unnamed|^column A$)|[a-z]I[Dd]$"
)


def why_unusable(table: Table, name: str) -> str | None:
    """Why a column cannot help to predict a new row, if it cannot."""
    kind, filled = table[name].kind, ~table.blanks(name)
    if not filled.any():
        return "it is empty"
    if kind in ("number", "date"):
        values = (table.numbers if kind == "number" else table.days)(name)[filled]
        if values.min() == values.max() and filled.all():
            return "it never changes"
        return AN_ID if kind == "number" and _is_id(name, values, table) else None
    counts = Counter(table.labels(name)[filled])
    labels = _spellings(counts)
    if len(labels) == 1 and filled.all():
        return "it never changes"
    wordy = np.mean([label.count(" ") for label in labels]) >= 2.5
    if len(labels) > 8 and wordy and len(labels) > filled.sum() / 8:
        return "it is free text"
    if len(labels) > 8 and len(labels) > filled.sum() * 0.5:
        return "it is an ID or a name"
    return None


def learn_input(table: Table, name: str) -> Input:
    column = table[name]
    if column.kind == "number":
        return learn_number(table, name)
    if column.kind == "date":
        return _learn_date(table, name)
    labels = _spellings(Counter(table.labels(name)))[:MAX_LABELS]
    return Category(column.name, labels, holds="boolean" if column.kind == "boolean" else "text")


def learn_number(table: Table, name: str) -> Number:
    values = table.numbers(name)
    return Number(table[name].name, *_extent(name, values), bool(np.isnan(values).any()))


def learn_amount(table: Table, name: str) -> Amount:
    center, scale, *_ = _extent(name, table.numbers(name))
    return Amount(table[name].name, center, scale)


def learn_choice(table: Table, name: str) -> Choice:
    labels, kind = _spellings(Counter(table.labels(name))), table[name].kind
    if len(labels) > MAX_CLASSES:
        raise InputError(
            f"{name!r} has {len(labels):,} different values, and a class target may have "
            f"{MAX_CLASSES}. Group the rare ones, or choose another target."
        )
    labels.sort(key=float if kind == "number" else str)
    return Choice(table[name].name, labels, kind if kind in ("number", "boolean") else "text")


def label_effects(places: NDArray[np.intp], count: int, answers: Array) -> Array:
    """For each of `count` labels, the mean of its rows' centred `answers`, shrunk if it is rare."""
    known = places >= 0
    sums = [np.bincount(places[known], answer, count) for answer in answers[known].T]
    return np.stack(sums, 1) / (np.bincount(places[known], minlength=count)[:, None] + _PRIOR_ROWS)


def _extent(name: str, values: Array) -> tuple[float, float, float, float]:
    """Center, scale, low and high."""
    values = values[~np.isnan(values)]
    if not len(values):
        return 0.0, 1.0, 0.0, 0.0
    if np.abs(values).max() > 1e150:
        raise InputError(f"{name!r} holds numbers past 1e150, which are too large to learn from.")
    low, high, center = float(values.min()), float(values.max()), float(values.mean())
    scale = float(values.std()) if low < high else 1.0
    if 1e-30 < scale < 1e30 and abs(center) < 1000 * scale:
        # Rounded so that 0 has an exact place on the network's float32 scale, and comes back as 0.
        scale = float(np.float32(scale))
        center = float(np.float32(center / scale)) * scale
    return center, scale or 1.0, low, high


def _learn_date(table: Table, name: str) -> Date:
    days = table.days(name)
    center, scale, low, high = _extent(name, days)
    filled = days[~np.isnan(days)]
    periods = [1.0, 0.5] if (filled % 1).any() else []
    if high - low >= 21 and len(np.unique(np.floor(filled) % 7)) > 1:
        periods += [7.0, 3.5]
    if high - low >= 1.5 * YEAR:
        periods += [YEAR, YEAR / 2]
    blanks = len(filled) < len(days)
    return Date(table[name].name, center, scale, low, high, periods, marks_blank=blanks)


def _spellings(counts: Counter[str]) -> list[str]:
    """The labels, commonest first. A rare spelling of a common one is a slip, and is left out."""
    commonest: dict[str, int] = {}
    labels = []
    for label, count in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0])):
        if label and count * 5 > commonest.setdefault(fold(label), count):
            labels.append(label)
    return labels


def _is_id(name: str, values: Array, table: Table) -> bool:
    """Whole numbers that never repeat, and count the rows or are named as an ID."""
    if len(values) < 20 or (values % 1).any() or not pd.Series(values).is_unique:
        return False
    counts_rows = values[-1] <= len(table[name].numbers) + 1 and (np.diff(values) > 0).all()
    counts_rows &= values[0] >= 0
    return bool(counts_rows or _ID_NAME.search(name))
