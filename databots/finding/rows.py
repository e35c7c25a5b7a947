"""Rows that resemble the examples, in any table with columns of the same names."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from databots.finding.memory import distances, recaller
from rspn.tables import Table
from rspn.tables.columns import (
    CONSTANT,
    EMPTY,
    Array,
    Category,
    Quantity,
    fold,
    learn_robust,
    why_unusable,
)

_BUCKETS = 64
_MOST_LABELS = 30
_SAMPLE = 5000
_LEAST_SPREAD = 0.1
"""Attention goes as 1 / (this + the examples' spread in a column, as a share of the table's)."""
_NEIGHBOURS, _MOST_CUES, _MOST_UNUSUAL = 8, 10, 6
_DATE_ATTENTION = 0.25
_LEAST_SHARED = 0.5

Encoder = Callable[[Table], Array]


@dataclass
class Trait:
    """How one column becomes features, and those of the examples and of a sample of rows.

    `spread` is the mean square distance between two rows.
    """

    name: str
    encode: Encoder
    shown: Array
    sample: Array
    spread: float
    weight: float

    @property
    def width(self) -> int:
        return self.shown.shape[1]


def row_distances(
    examples: Sequence[Table], home: Table, tables: Sequence[Table]
) -> list[Array | None]:
    """For each table, its rows' distances from the examples, or None if it lacks their columns.

    The columns are those of the first example, and the table `home` sets their scales.
    """
    names = [name for name in examples[0].names if all(e.find(name) for e in examples)]
    telling = [name for name in names if not _identifies(home, name)]
    examples = [_read_like(home, example) for example in examples]
    traits = [_trait(name, examples, home) for name in telling or names]
    if not traits:
        return [None] * len(tables)
    net = recaller(np.hstack([trait.shown for trait in traits], dtype=np.float32), "eager")
    heed, spreads = _shares(traits), np.array([trait.spread for trait in traits])
    found: list[Array | None] = []
    for table in tables:
        shares = heed * [table.find(trait.name) is not None for trait in traits]
        if (shares > 0).mean() < _LEAST_SHARED or not len(table):
            found.append(None)
            continue
        attention = np.repeat(shares / shares.sum() / spreads, [trait.width for trait in traits])
        found.append(distances(net, _features(traits, _read_like(home, table)), attention))
    return found


def _read_like(home: Table, table: Table) -> Table:
    """In the home table's units, century and time zone."""
    others = (name for name, column in home.columns.items() if table.find(name) is not column)
    return table.read_as({name: home.profile(name) for name in others})


def _features(traits: list[Trait], table: Table) -> NDArray[np.float32]:
    parts = [
        trait.encode(table) if table.find(trait.name) else np.zeros((len(table), trait.width))
        for trait in traits
    ]
    return np.hstack(parts, dtype=np.float32)


def _trait(name: str, examples: Sequence[Table], home: Table) -> Trait:
    column, some = home[name], home.take(slice(None, None, 1 + len(home) // _SAMPLE))
    spread = 0.0
    encode: Encoder
    if column.amounts is not None and np.isfinite(column.amounts[some.rows]).any():
        encode = partial(_amount_features, learn_robust(some, name))
    elif _identifies(home, name):
        encode = partial(_trigrams, name)
    else:
        labels = (fold(label) for e in examples for label in e[name].labels[e.rows])
        shown_labels = pd.Series(labels).value_counts().index[:_MOST_LABELS].tolist()
        encode = partial(_one_hot, Category(name, shown_labels))
        shares = pd.Series(column.labels[some.rows]).value_counts(normalize=True)
        spread = 2 * (1 - (shares**2).sum())
    sample = encode(some)
    spread = max(spread, 2 * sample.var(0).sum(), 0.5)
    shown = np.vstack([encode(example) for example in examples])
    weight = _DATE_ATTENTION if column.kind == "date" else 1
    return Trait(name, encode, shown, sample, spread, weight)


def _shares(traits: list[Trait]) -> Array:
    """A column counts for more if the examples agree in it, and if it sets them apart.

    A few examples may agree by chance, so their neighbours have a say too, as one more example.
    """
    count = len(traits[0].shown)
    apart = [
        np.stack([((t.sample - t.shown[cue]) ** 2).sum(1) / t.spread for t in traits], 1)
        for cue in range(0, count, 1 + count // _MOST_CUES)
    ]
    own = np.array([2 * t.shown.var(0).sum() * count / t.spread for t in traits])
    disagreement = (own + np.mean([_among_neighbours(each) for each in apart], 0)) / count
    unusual = np.mean(apart, (0, 1)).clip(1, _MOST_UNUSUAL) ** 2
    return unusual * [trait.weight for trait in traits] / (_LEAST_SPREAD + disagreement)


def _among_neighbours(apart: Array) -> Array:
    """`apart` is [rows, columns]: square distances from an example.

    For each column, how far off the rows lie that are nearest in the other columns, as a share of
    how far all rows do. So a column that is unrelated to the rest gives about 1.
    """
    apart = apart[apart.any(1)]  # without the example itself
    if len(apart) <= 2 * _NEIGHBOURS:
        return np.ones(apart.shape[1])
    nearest = (apart.sum(1, keepdims=True) - apart).argsort(0, kind="stable")[:_NEIGHBOURS]
    near = np.take_along_axis(apart, nearest, 0).mean(0)
    return ((near + 1e-9) / (apart.mean(0) + 1e-9)).clip(max=1)


def _amount_features(quantity: Quantity, table: Table) -> Array:
    """Far from the centre it goes by ratios. A blank is as unlike a value as two strangers."""
    x = quantity.read(table)
    return np.stack([np.nan_to_num(2 * np.arcsinh(x / 2)), 1.5 * np.isnan(x)], 1)


def _one_hot(category: Category, table: Table) -> Array:
    """A feature for each label that the examples have, and one for all the rest."""
    return np.eye(category.width + 1)[category.read(table)]


def _trigrams(name: str, table: Table) -> Array:
    """Hashed triples of letters, so that names that are spelled alike lie close."""
    cells, texts = pd.factorize(table[name].labels[table.rows])
    grams = np.zeros((len(texts), _BUCKETS))
    for counts, text in zip(grams, texts, strict=True):
        padded = f" {fold(text)[:200]} "
        for start in range(len(padded) - 2):
            code = zlib.crc32(padded[start : start + 3].encode())
            counts[code % _BUCKETS] += 1 if code & _BUCKETS else -1
    return (grams / np.linalg.norm(grams, axis=1, keepdims=True).clip(1e-9))[cells]


def _identifies(table: Table, name: str) -> bool:
    """Whether a column is an ID, a name or a note, in which rows say nothing of their likeness."""
    return why_unusable(table, name) not in (None, CONSTANT, EMPTY)
