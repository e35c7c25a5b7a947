"""A table's rows as the network's inputs."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rspn.tables import Table
from rspn.tables.columns import CYCLES, Array, Category, Quantity, fold, index_in


class Rows(NamedTuple):
    """A blank is 0 in both `x` and `given`. `labels` and `cycles` are one-hot in each group."""

    x: Tensor
    given: Tensor
    labels: Tensor
    cycles: Tensor

    def take(self, rows: Tensor | slice) -> "Rows":
        return Rows(*(part[rows] for part in self))

    def sample(self, count: int) -> "Rows":
        return self.take(torch.randperm(len(self.x))[:count])


class Inputs:
    """The network reads `quantities` and then `categories`, by name whatever the table's order."""

    def __init__(self, columns: list[Quantity | Category]) -> None:
        by_name = sorted(columns, key=lambda column: fold(column.name))
        self.quantities = [column for column in by_name if isinstance(column, Quantity)]
        self.categories = [column for column in by_name if isinstance(column, Category)]
        self.columns: list[Quantity | Category] = [*self.quantities, *self.categories]
        places = {column.name: place for place, column in enumerate(self.columns)}
        self.table_order = [places[column.name] for column in columns]
        self.marked = [place for place, column in enumerate(self.quantities) if column.marks_blank]
        self.sizes = [len(column.labels) + 1 for column in self.categories]
        self.sizes += [2] * len(self.marked)  # filled or blank
        self.cycles = [(at, part) for at, c in enumerate(self.quantities) for part in c.cycles]
        self.cycle_sizes = [CYCLES[part] for _, part in self.cycles]

    def read(self, table: Table) -> Array:
        """[rows, columns]: each quantity, or NaN, and each label's place."""
        cells = np.empty((len(table), len(self.columns)))
        for place, column in enumerate(self.columns):
            cells[:, place] = column.read(table)
        return cells

    def rows(self, cells: Array) -> Rows:
        x, places = np.hsplit(cells, [len(self.quantities)])
        blank = np.isnan(x)
        places = np.hstack([places, blank[:, self.marked]]) + np.cumsum([0, *self.sizes])[:-1]
        labels = np.zeros((len(cells), sum(self.sizes)))
        np.put_along_axis(labels, places.astype(np.intp), 1, 1)
        cycles = [np.zeros((len(cells), 0))]
        for at, part in self.cycles:
            days = self.quantities[at].center + self.quantities[at].scale * x[:, [at]]
            cycles.append(index_in(part, days, np.floor) == np.arange(CYCLES[part]))
        signals = np.where(blank, 0, x), 1.0 - blank, labels, np.hstack(cycles)
        return Rows(*map(torch.from_numpy, signals))
