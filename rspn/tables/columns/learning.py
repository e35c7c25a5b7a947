"""Learning each column's encoding from the training rows."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from rspn.errors import InputError
from rspn.tables.columns.cells import Array, fold
from rspn.tables.columns.dates import YEAR
from rspn.tables.columns.encodings import Amount, Category, Choice, Date, Input, Number
from rspn.tables.columns.profile import precision_of
from rspn.tables.columns.table import Table

MAX_ONE_HOT = 32
"""A category with more labels is given as what they say about the target."""
EMPTY = "it is empty"
CONSTANT = "it never changes"
AN_ID = "it is an ID"
MAX_CLASSES = 100
_DIGITS = 5
"""Digits this far below a column's scale are noise."""


def why_unusable(table: Table, name: str) -> str | None:
    """Why a column says nothing of a new row, if so. A stray cell counts as a blank."""
    column, profile = table[name], table.profile(name)
    if column.amounts is not None:
        values = column.amounts[table.rows]
        if np.isnan(values).all():
            return EMPTY
        return CONSTANT if values.min() == values.max() else AN_ID if profile.identifier else None
    counts = _label_counts(Category(name, []), table)
    blanks = counts.pop("", 0)
    labels = list(counts) if profile.identifier else _spellings(counts)
    if not labels:
        return EMPTY
    if len(labels) == 1 and not blanks:
        return CONSTANT
    spaces = np.mean([label.count(" ") for label in labels[:: 1 + len(labels) // 1000]])
    if spaces >= 2.5 and len(labels) > max(8, counts.total() / 8) and not profile.overruled:
        return "it is free text"
    return "it is an ID or a name" if profile.identifier else None


def learn_input(table: Table, name: str) -> Input:
    column = table[name]
    if column.kind == "number":
        return learn_number(table, name)
    if column.kind == "date":
        return _learn_date(table, name)
    return Category(column.name, list(counted_labels(table, name)), holds=column.holds)


def counted_labels(table: Table, name: str) -> dict[str, int]:
    """The rows of each label, commonest first."""
    counts = Counter(table.labels(name))
    return {label: counts[label] for label in _spellings(counts)}


def learn_number(table: Table, name: str) -> Number:
    values = table.numbers(name)
    blanks, step = bool(np.isnan(values).any()), precision_of(values)
    return Number(table[name].name, *_extent(name, values), marks_blank=blanks, step=step)


def learn_robust(table: Table, name: str) -> Number | Date:
    """A centre and a scale that wrong cells do not move. It keeps no row's own value as a limit."""
    encoding = (Date if table[name].kind == "date" else Number)(table[name].name, 0.0, 1.0)
    values = encoding.values(table)
    filled = values[~np.isnan(values)].clip(-1e300, 1e300)
    center = float(np.median(filled))
    away = np.abs(filled - center)
    # Unlike the median distance, this is not 0 where most cells hold one value.
    scale = float(np.minimum(away, np.quantile(away, 0.9, method="lower")).mean() * 1.3)
    scale = scale or float(away.mean()) or abs(center) or 1.0
    finest = 10.0 ** max(math.floor(math.log10(scale)) - _DIGITS, -300)
    step = max(table.profile(name).precision or 1.0, finest)
    blanks = len(filled) < len(values)
    return replace(encoding, center=center, scale=scale, step=step, marks_blank=blanks)


def learn_common_labels(table: Table, name: str, most: int) -> Category:
    """Up to `most` labels that repeat, each in its commonest spelling. A blank may be one."""
    column = table[name]
    category = Category(
        column.name, [], holds="number" if column.kind == "number" else column.holds
    )
    spellings: dict[str, Counter[str]] = {}
    for label, count in sorted(_label_counts(category, table).items()):
        spellings.setdefault(fold(label), Counter())[label] = count
    ranked = sorted(sorted(spellings), key=lambda key: -spellings[key].total())
    kept = [key for key in ranked[:most] if spellings[key].total() > 1] or ranked[:1]
    return replace(category, labels=[spellings[key].most_common(1)[0][0] for key in kept])


def learn_amount(table: Table, name: str) -> Amount:
    center, scale, *_ = _extent(name, table.numbers(name))
    return Amount(table[name].name, center, scale)


def learn_choice(table: Table, name: str) -> Choice:
    labels, holds = _spellings(Counter(table.labels(name))), table[name].holds
    if len(labels) > MAX_CLASSES:
        raise InputError(
            f"{name!r} has {len(labels):,} different values, and a class target may have "
            f"{MAX_CLASSES}. Group the rare ones, or choose another target."
        )
    labels.sort(key=float if holds == "number" else str)
    return Choice(table[name].name, labels, holds)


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
    blanks, step = len(filled) < len(days), precision_of(days)
    return Date(table[name].name, center, scale, low, high, periods, marks_blank=blanks, step=step)


def _spellings(counts: Counter[str]) -> list[str]:
    """The labels, commonest first. A rare spelling of a common one is a slip, and is left out."""
    commonest: dict[str, int] = {}
    labels = []
    for label, count in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0])):
        if label and count * 5 > commonest.setdefault(fold(label), count):
            labels.append(label)
    return labels


def _label_counts(category: Category, table: Table) -> Counter[str]:
    indices, texts = category.texts(table)
    counts: dict[str, int] = {}
    for text, count in zip(texts, np.bincount(indices).tolist(), strict=False):
        if count:
            counts[text] = counts.get(text, 0) + count
    return Counter(counts)
