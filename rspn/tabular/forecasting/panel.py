"""The steps of a timeline that one model may learn from."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rspn.tables.columns.cells import Array

Rows = NDArray[np.intp]


@dataclass
class Panel:
    """Series `numbers[i]` of the timeline has `lengths[i]` steps to learn from, at `starts[i]`."""

    numbers: Rows
    starts: Rows
    lengths: Rows

    def __len__(self) -> int:
        return len(self.starts)

    @functools.cached_property
    def series(self) -> Rows:
        """For each step, the index of its series here."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @functools.cached_property
    def age(self) -> Rows:
        """For each step, how many of its series lie before it."""
        return np.arange(len(self.series)) - self.firsts[self.series]

    @functools.cached_property
    def firsts(self) -> Rows:
        return np.cumsum(self.lengths) - self.lengths

    @functools.cached_property
    def rows(self) -> Rows:
        """For each step, its row of the timeline."""
        return self.starts[self.series] + self.age

    def split(self, steps: Array) -> list[Array]:
        return np.split(steps, self.firsts[1:])

    def sums(self, steps: Array) -> Array:
        return np.add.reduceat(steps, self.firsts)

    def ahead(self, values: Array, origins: Rows, horizon: int) -> Array:
        """[origins, horizon] of the steps' `values`, with NaN past the end of a series."""
        steps = np.arange(1, horizon + 1)
        inside = steps < (self.lengths[self.series] - self.age)[origins, None]
        return np.where(inside, values[origins[:, None] + steps * inside], np.nan)
