"""Rows that repeat an earlier one, and whether that is worth a flag."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.tables import Column, Table

Hashes = NDArray[np.uint64]
_FEW = 10
_RARE, _COMMON = (3, 0.005), (10, 0.05)
"""So many repeats, or such a share of the rows, whichever is more."""


class Repeats(NamedTuple):
    """Row numbers of the copies and of their originals, and a note if none is to be flagged."""

    rows: NDArray[np.intp]
    originals: NDArray[np.intp]
    note: str | None = None


def cell_hashes(table: Table) -> Hashes:
    """[rows, columns]. Equal values hash alike, so 1.50 repeats 1.5. Rows sum to their own hash."""
    columns = [_hashes(column, table.rows) for column in table.columns.values()]
    return np.stack(
        [pd.util.hash_array(x + np.uint64(place)) for place, x in enumerate(columns)], 1
    )


def is_telling(table: Table) -> NDArray[np.bool_]:
    """The rows that say enough for a copy to be a slip. Spacers and zeros are alike anyway."""
    amounts = [x.amounts[table.rows] for x in table.columns.values() if x.amounts is not None]
    filled = sum((~x.lacking[table.rows]).astype(int) for x in table.columns.values())
    words = filled - sum(np.isfinite(x) for x in amounts)
    has_figure = sum(np.abs(x) > 0 for x in amounts) > 0
    if len(table.names) == 1:
        return np.full(len(table), len(table) >= _FEW)
    return np.asarray((filled > 1) & (has_figure | (not amounts) | (words > 2)))


def find_repeats(hashes: Hashes, rows: NDArray[np.intp], sample: Table) -> Repeats:
    """`hashes` and `rows` cover every data row. `sample` has all of them, or an even draw."""
    _, first, group = np.unique(hashes, return_index=True, return_inverse=True)
    copies = np.flatnonzero(first[group] != np.arange(len(hashes)))
    repeats = Repeats(rows[copies], rows[first[group[copies]]])
    if _at_most(_RARE, len(copies), len(rows)):
        return repeats
    cells = cell_hashes(sample)
    distinct = np.unique(cells.sum(1), return_index=True)[1]
    if _has_identifier(sample.take(distinct), cells[distinct]):
        return repeats
    count = f"{len(copies):,} of the rows repeat an earlier one"
    if 2 * len(copies) > len(rows):
        return Repeats(rows[:0], rows[:0], f"{count}. That is most, so they are not listed.")
    by_chance = _chance_pairs(cells, distinct) * (len(hashes) / len(sample)) ** 2
    is_tally = len(sample.names) == 1 and sample[sample.names[0]].kind != "text"
    if by_chance >= len(copies) / 4 or is_tally:
        why = "Chance would do that among so few values"
    elif _at_most(_COMMON, len(copies), len(rows)):
        return repeats
    else:
        why = "That is usual here"
    return repeats._replace(note=f"{count}. {why}, so they are listed unflagged.")


def _at_most(limit: tuple[int, float], count: int, rows: int) -> bool:
    return count <= max(limit[0], limit[1] * rows)


def _hashes(column: Column, rows: NDArray[np.intp]) -> Hashes:
    amounts = column.amounts
    if amounts is None:
        return pd.util.hash_array(column.labels[rows])
    hashes = pd.util.hash_array(amounts[rows] + 0.0)
    blank = column.lacking[rows]
    inexact = ~(np.abs(amounts[rows]) < 2**53) & ~blank
    if inexact.any():
        hashes[inexact] = pd.util.hash_array(column.text[rows[inexact]].astype(object))
    return np.where(blank, np.uint64(0), hashes)


def _has_identifier(distinct: Table, cells: Hashes) -> bool:
    """Whether a name, date or whole number tells the rows apart, so that a repeat is a copy."""
    for column, hashes in zip(distinct.columns.values(), cells.T, strict=True):
        is_measured = column.kind == "number" and bool((column.numbers % 1 > 0).any())
        is_unique = len(pd.unique(hashes)) >= 0.99 * len(hashes) >= _FEW
        if is_unique and not is_measured and len(distinct.names) > 1:
            return True
    return False


def _chance_pairs(cells: Hashes, distinct: NDArray[np.intp]) -> float:
    """How many equal pairs chance would give, going by the pairs that differ in one column.

    This needs only one column that is free of the others, where a product of frequencies would
    need them all to be.
    """
    sums, most = cells[distinct].sum(1), 0.0
    for column in cells[distinct].T:
        agreeing = _pairs(column) / max(1, len(column) * (len(column) - 1) / 2)
        if agreeing < 1:
            most = max(most, _pairs(sums - column) * agreeing / (1 - agreeing))
    return most


def _pairs(hashes: Hashes) -> float:
    counts = np.bincount(pd.factorize(hashes)[0])
    return float(counts @ (counts - 1) / 2)
