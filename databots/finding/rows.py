"""Rows that resemble the examples, in any table with columns of the same names."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from databots.finding.memory import distances, recaller
from databots.scanning.values import quantities
from rspn.tables import Table
from rspn.tables.column import Array, Column, fold

_GRAM_PLACES = 64
_FEW_LABELS = 12
_MOST_LABELS = 30
_SAMPLE = 5000
_LEAST_SPREAD = 0.15
"""Attention goes as 1 / (this + the examples' spread in a column, as a share of the table's)."""
_DATE_ATTENTION = 0.25
_LEAST_SHARED = 0.5

Rows = NDArray[np.intp]
Encoder = Callable[[Column, Rows], Array]


@dataclass
class Trait:
    """How one column becomes features, and the attention that each of them gets."""

    name: str
    encode: Encoder
    width: int
    share: float
    spread: float


def row_distances(
    examples: Sequence[Table], home: Table, tables: Sequence[Table]
) -> list[Array | None]:
    """For each table, its rows' distances from the examples, or None if it lacks their columns.

    The columns are those of the first example, and the table `home` sets their scales.
    """
    names = [name for name in examples[0].names if all(e.find(name) for e in examples)]
    telling = [name for name in names if not _identifies(home, name)]
    traits = [_trait(name, examples, home) for name in telling or names]
    if not traits:
        return [None] * len(tables)
    net = recaller(np.vstack([_features(traits, example) for example in examples]), "eager")
    found: list[Array | None] = []
    for table in tables:
        shares = np.array([trait.share * (table.find(trait.name) is not None) for trait in traits])
        if (shares > 0).mean() < _LEAST_SHARED or not len(table):
            found.append(None)
            continue
        spreads = np.array([trait.spread for trait in traits])
        attention = np.repeat(shares / shares.sum() / spreads, [trait.width for trait in traits])
        found.append(distances(net, _features(traits, table), attention))
    return found


def _features(traits: list[Trait], table: Table) -> NDArray[np.float32]:
    parts = [
        trait.encode(column, table.rows) if column else np.zeros((len(table), trait.width))
        for trait in traits
        for column in [table.find(trait.name)]
    ]
    return np.hstack(parts, dtype=np.float32)


def _trait(name: str, examples: Sequence[Table], home: Table) -> Trait:
    column, rows = home[name], home.rows[:: 1 + len(home) // _SAMPLE]
    amounts = quantities(column)
    if amounts is not None and np.isfinite(amounts[rows]).any():
        encode = _amount_encoder(amounts[rows], column.kind)
    elif _identifies(home, name):
        encode = _spelling
    else:
        labels = (fold(label) for e in examples for label in e[name].labels[e.rows])
        encode = _label_encoder(pd.Series(labels).value_counts().index[:_MOST_LABELS].tolist())
    shown = np.vstack([encode(example[name], example.rows) for example in examples])
    # The mean square distance between two rows is twice the variance.
    spread = max(2 * encode(column, rows).var(0).sum(), 0.5)
    agreement = 2 * shown.var(0, ddof=1).sum() / spread if len(shown) > 1 else 0
    # A few examples may agree by chance, so they count for less.
    share = 1 / (_LEAST_SPREAD + 0.5 / len(shown) + agreement)
    share *= _DATE_ATTENTION if column.kind == "date" else 1
    return Trait(name, encode, shown.shape[1], share, spread)


def _amount_encoder(sample: Array, kind: str) -> Encoder:
    center = np.nanmedian(sample)
    away = np.abs(sample - center)
    scale = 1.3 * np.nanmean(np.minimum(away, np.nanquantile(away, 0.95)))
    scale = scale or np.nanmean(away) or abs(center) or 1.0

    def encode(column: Column, rows: Rows) -> Array:
        """Far from the centre it goes by ratios. A blank is as unlike a value as two strangers."""
        amounts = (column.days if kind == "date" else column.numbers)[rows]
        place = 2 * np.arcsinh((amounts - center) / scale / 2)
        return np.stack([np.nan_to_num(place), 1.5 * np.isnan(amounts)], 1)

    return encode


def _label_encoder(labels: list[str]) -> Encoder:
    def encode(column: Column, rows: Rows) -> Array:
        """A place for each label that the examples have, and one for all the rest."""
        cells, texts = pd.factorize(column.labels[rows])
        places = pd.Index(labels).get_indexer([fold(text) for text in texts])
        return np.eye(len(labels) + 1)[places[cells]]

    return encode


def _spelling(column: Column, rows: Rows) -> Array:
    """Hashed triples of letters, so that names that are spelled alike lie close."""
    cells, texts = pd.factorize(column.labels[rows])
    grams = np.zeros((len(texts), _GRAM_PLACES))
    for counts, text in zip(grams, texts, strict=True):
        padded = f" {fold(text)[:200]} "
        for start in range(len(padded) - 2):
            code = zlib.crc32(padded[start : start + 3].encode())
            counts[code % _GRAM_PLACES] += 1 if code & _GRAM_PLACES else -1
    return (grams / np.linalg.norm(grams, axis=1, keepdims=True).clip(1e-9))[cells]


def _identifies(table: Table, name: str) -> bool:
    """Whether a column is an ID, a name or a note, in which rows say nothing of their likeness."""
    column = table[name]
    if column.kind == "number":
        numbers = np.unique(column.numbers[table.rows])
        return len(numbers) > max(4, 0.9 * len(table)) and np.mean(np.diff(numbers) == 1) > 0.9
    distinct = len(set(column.labels[table.rows])) if column.kind == "text" else 0
    return distinct == len(table) or distinct > max(_FEW_LABELS, len(table) / 2)
