"""Arithmetic evidence of totals: cells that add up the cells above them."""

import numpy as np
from numpy.typing import NDArray

from rspn.tables.columns import Array, Mask

_STARTS = 6
"""How many of the latest breaks, and of the latest sums, a sum may start from."""
_TELLING = 20
"""Smaller whole numbers are sums by chance too often."""


def sums_above(values: Array, breaks: Mask, marked: Mask) -> NDArray[np.bool_]:
    """[2, rows, columns]: the cells that are the sum, and the mean, of a run of those above.

    A run starts at or below a row in `breaks`, or below another sum. A row that is `marked`, as by
    the word "total", may be rounded. Any other must add up exactly in a third of its numbers.
    """
    found = np.zeros((2, *values.shape), bool)
    numeric, values = ~np.isnan(values), np.nan_to_num(values)
    running = np.zeros((len(values) + 1, 3, values.shape[1]))
    for place, terms in enumerate((values, values != 0, numeric)):
        np.cumsum(terms, 0, out=running[1:, place])
    starts = np.unique(np.r_[0, 1, np.flatnonzero(breaks), np.flatnonzero(breaks) + 1])
    after_sums: list[int] = []
    for row in np.flatnonzero(marked & numeric.any(1) | _could_be_sums(values, breaks)):
        own, earlier = values[row], starts[: np.searchsorted(starts, row)]
        tried = np.array([*earlier[:4], *earlier[-_STARTS:], *after_sums[-_STARTS:]], np.intp)
        total, terms, count = (running[row] - running[tried]).swapaxes(0, 1)
        slack = np.abs(own) * (1e-3 if marked[row] else 1e-7)
        # A grand total is half of the sum of the rows and their subtotals.
        fits = (np.abs(total - own) < slack) | ((np.abs(total / 2 - own) < slack) & (terms > 3))
        sums = (fits & (terms > (0 if marked[row] else 1))).any(0)
        if marked[row]:
            found[1, row] = ((np.abs(total - own * count) < 5 * slack * count) & (terms > 1)).any(0)
        elif 3 * (sums & _telling(own)).sum() < np.count_nonzero(own):
            continue
        found[0, row] = sums
        if sums.any():
            after_sums.append(int(row) + 1)
    return found


def _telling(values: Array) -> Mask:
    return (np.abs(values) >= _TELLING) | (values != np.floor(values))


def _could_be_sums(values: Array, breaks: Mask) -> Mask:
    """The rows that outweigh the two above in most columns, and those that end a block."""
    sizes, counts = np.abs(values), np.count_nonzero(values, 1)
    large = np.zeros(values.shape, bool)
    large[2:] = sizes[2:] * 1.001 > sizes[1:-1] + sizes[:-2]
    telling = _telling(values)
    return (2 * (large & telling).sum(1) > counts) | (np.r_[breaks[1:], True] & telling.any(1))
