"""Whole numbers that run on are an ID, or a quantity that someone stepped through. Which?"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.tables.columns.cells import Array
from rspn.tables.columns.names import is_quantity

if TYPE_CHECKING:
    from rspn.tables.columns.column import Column

_SERIAL = 1000
"""Serial numbers start anywhere from here on. Below it they start at 0, 1, 100, 101 and so on."""
_MOST_ROWS, _MOST_COLUMNS = 2000, 100
_DEGREE = 3
_CHI_SQUARED = 16.3
"""With 3 degrees of freedom, chance passes this once in a thousand."""
_LEAST_SHARE = 0.1


def is_sweep(column: "Column", rows: NDArray[np.intp], table: Iterable["Column"]) -> bool:
    """By its name, by a start that no numbering has, or by another column that varies with it."""
    start = column.numbers[rows].min()
    if is_quantity(column.name):
        return True
    if start >= _SERIAL:
        return False
    if start < 0 or start % 100 > 1:
        return True
    rows = rows[np.argsort(column.numbers[rows])][:: 1 + len(rows) // _MOST_ROWS]
    others = list(_varied(islice((c for c in table if c is not column), _MOST_COLUMNS), rows))
    # The rows of a sorted table were numbered afterwards, so that the number would leak the order.
    if any(_is_sorted(values, kind) for values, kind in others):
        return False
    return any(_follows_order(values) for values, kind in others if kind == "number")


def _varied(columns: Iterable["Column"], rows: NDArray[np.intp]) -> Iterator[tuple[Array, str]]:
    """Each column's filled amounts or label indices, and its kind."""
    for column in columns:
        with suppress(InputError):  # which is for whatever reads that column to report
            if (amounts := column.amounts) is None:
                values = column.written_labels[0][rows].astype(np.float64)
            else:
                values = amounts[rows][~np.isnan(amounts[rows])]
            if np.diff(values).any():
                yield values, column.kind


def _is_sorted(values: Array, kind: str) -> bool:
    steps = np.diff(values)
    if kind in ("number", "date"):
        return bool((steps >= 0).all() or (steps <= 0).all())
    return bool(np.count_nonzero(steps) < len(np.unique(values)) <= len(values) / 2)


def _follows_order(values: Array) -> bool:
    """A likelihood-ratio test of a cubic against a constant."""
    if len(values) <= 2 * _DEGREE:
        return False
    x, y = np.linspace(-1, 1, len(values)), values / np.abs(values).max()
    left = np.var(y - np.polyval(np.polyfit(x, y, _DEGREE), x))
    share = min(1 - _LEAST_SHARE, np.exp(-_CHI_SQUARED / (len(values) - _DEGREE)))
    return bool(left < share * np.var(y))
