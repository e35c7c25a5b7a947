"""One sheet, as a bot can look at it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.tables import Table
from rspn.tables.columns import Array, Kind, kinds_of, values_of
from rspn.tables.formats import Cells, Patch, Places, Sheet, patches_of


class Window(Cells):
    """[rows, columns] of `text`, `stored` numbers, Format `flags`, `filled`, `kind`, `value`."""

    @cached_property
    def kind(self) -> NDArray[np.uint8]:
        kind = np.full(self.stored.shape, Kind.NUMBER, np.uint8)
        written = np.isnan(self.stored)
        kind[written] = kinds_of(self.written[written])
        return kind

    @cached_property
    def value(self) -> Array:
        """Each number, whether stored or written, and NaN for any other cell."""
        value = self.stored.copy()
        written = (self.kind == Kind.NUMBER) & np.isnan(value)
        value[written] = values_of(self.written[written])
        return value.clip(-1e30, 1e30)


class Page(Sheet):
    """A sparse sheet: only its filled cells take room. Rows and columns count from 0."""

    @classmethod
    def from_cells(cls, cells: Mapping[tuple[int, int], Any], name: str = "Sheet1") -> Self:
        """From Python values by (row, column)."""
        rows, columns = np.array(list(cells), np.intp).reshape(-1, 2).T
        return cls(name, patches_of(rows, columns, Cells.of_values(cells.values())))

    @classmethod
    def from_rows(cls, rows: Iterable[Sequence[Any]], name: str = "Sheet1") -> Self:
        """From lists of Python values that start at A1. None is an empty cell."""
        cells = {(r, c): value for r, row in enumerate(rows) for c, value in enumerate(row)}
        return cls.from_cells(cells, name)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, name: str = "Sheet1") -> Self:
        """The names in row 1, and the rows below them."""
        return cls.from_table(Table.from_frame(frame), name)

    @classmethod
    def from_table(cls, table: Table, name: str = "Sheet1") -> Self:
        cells = Cells.empty(len(table) + 1, len(table.names))
        cells.written[0] = table.names
        for place, column in enumerate(table.columns.values()):
            stored = cells.stored[1:, place]
            stored[:] = np.nan if column.stored is None else column.stored[table.rows]
            if column.has_text:
                cells.written[1:, place] = np.where(np.isnan(stored), column.text[table.rows], "")
        return cls(name, [Patch(np.arange(len(table) + 1), np.arange(len(table.names)), cells)])

    @cached_property
    def shape(self) -> tuple[int, int]:
        """The rows and columns from A1 to the last filled ones."""
        rows, columns = self.filled()
        return int(rows.max(initial=-1)) + 1, int(columns.max(initial=-1)) + 1

    def cells(self, rows: Places, columns: Places) -> Window:
        cells = super().cells(rows, columns)
        return Window(cells.written, cells.stored, cells.flags)

    def window(self, top: int, left: int, height: int, width: int) -> Window:
        """Any block of cells. Those off the sheet are empty."""
        return self.cells(np.arange(top, top + height), np.arange(left, left + width))
