"""What the members read: soft steps of the encoded columns, padded to one of a few widths."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rspn.tables.columns.cells import Array
from rspn.tables.columns.encodings import Category, Input

ABSENT = 1e30
"""In a training row, a feature whose column is unknown."""
MOST_STEPS = 8
_SAMPLE = 20_000
_GENTLE = 3.0
"""A number's first feature is this times the tanh of its standard score over this."""

Indices = NDArray[np.intp]


@dataclass
class Features:
    """`slots` are the indices in an encoded row that have a feature, and `columns` their columns.

    Each of `gaps` lists indices whose sum is 1 where some features are unknown. A column's first
    gap is its mark for absence. If it also marks blanks or rare labels, its second has all these.
    The other arrays have an entry for each feature, and the first features are the slots'.
    """

    slots: Indices
    gaps: list[list[int]]
    sources: Indices
    """Among `slots`."""
    owners: Indices
    """Among `gaps`."""
    columns: Indices
    knot: Array
    steepness: Array
    gain: Array
    width: int
    """With the padding."""
    blanks: dict[int, int]
    """For each column that marks blanks, the feature that reads the mark."""

    def __len__(self) -> int:
        return len(self.sources)

    @property
    def leads(self) -> Indices:
        """The first feature of each gap."""
        return np.unique(self.owners, return_index=True)[1]

    def rows(self, x: NDArray[np.float32]) -> NDArray[np.float32]:
        """[rows, width]: what each feature reads."""
        rows = x.take(self.padded(self.slots[self.sources]), 1)
        rows[:, len(self) :] = 0
        for index, gap in enumerate(self.gaps):
            unknown = np.flatnonzero(x[:, gap].any(1))
            rows[np.ix_(unknown, np.flatnonzero(self.owners == index))] = ABSENT
        return rows

    def padded(self, values: NDArray[Any]) -> NDArray[Any]:
        """With zeros after its last axis, which is for the first features."""
        whole = np.zeros((*values.shape[:-1], self.width), values.dtype)
        whole[..., : values.shape[-1]] = values
        return whole


def features_of(columns: list[Input], x: NDArray[np.float32], most_steps: int) -> Features:
    """A feature for each of the columns' numbers, and up to `most_steps` at their quantiles."""
    slots, gaps, owners, of_column = _slots(columns)
    sample = x[:: 1 + len(x) // _SAMPLE]
    known = [~sample[:, gap].any(1) for gap in gaps]
    values = [np.sort(sample[known[o], s]) for s, o in zip(slots, owners, strict=True)]
    numbers = [index for index, own in enumerate(values) if np.count_nonzero(np.diff(own)) > 2]
    width = padded_width(len(slots) + min(most_steps // 2, MOST_STEPS // 2 * len(numbers)))
    each = min(MOST_STEPS, min(most_steps, width - len(slots)) // max(1, len(numbers)))

    shapes = [(index, 0.0, 1 / _GENTLE, _GENTLE) for index in range(len(slots))]
    for index in numbers:
        # One wild value would squeeze a standard score's other values together.
        low, middle, high = _quantiles(values[index], np.array([0.02, 0.5, 0.98]))
        shapes[index] = index, middle, 1 / (_GENTLE * ((high - low) / 4 or 1)), _GENTLE
        edges = np.unique(_quantiles(values[index], np.linspace(0.01, 0.99, each + 1)))
        for low, high in zip(edges, edges[1:] if each > 1 else (), strict=False):
            shapes.append((index, (low + high) / 2, 2 / (high - low), 1.0))
    sources, knot, steepness, gain = map(np.array, zip(*shapes, strict=True))
    owned = np.array(owners)[sources], np.array(of_column)[sources]
    marks = [slots.index(gap[0]) for gap in gaps if len(gap) > 1]
    blanks = {of_column[mark]: mark for mark in marks if columns[of_column[mark]].marks_blank}
    curves = knot, steepness.clip(0, 1e9), gain
    return Features(np.array(slots), gaps, sources, *owned, *curves, width, blanks)


def padded_width(count: int) -> int:
    """Tables of one padded width share their compiled kernels."""
    return next((width for width in (16, 32, 64, 128) if count <= width), -(-count // 128) * 128)


def _slots(columns: list[Input]) -> tuple[list[int], list[list[int]], list[int], list[int]]:
    slots: list[int] = []
    gaps: list[list[int]] = []
    owners, of_column, start = [], [], 0
    for index, column in enumerate(columns):
        marks = column.marks_blank + (isinstance(column, Category) and column.pools)
        absent = start + column.width - 1
        first = len(gaps)
        gaps += [[absent]] + [list(range(absent - marks, absent + 1))] * bool(marks)
        slots += range(start, absent)
        owners += [len(gaps) - 1] * (column.width - 1 - marks) + [first] * marks
        of_column += [index] * (column.width - 1)
        start += column.width
    return slots, gaps, owners, of_column


def _quantiles(ordered: NDArray[np.float32], shares: Array) -> Array:
    return np.interp(shares * (len(ordered) - 1), np.arange(len(ordered)), ordered)
