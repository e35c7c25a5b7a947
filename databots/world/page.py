"""One sheet, as a bot can look at it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from databots.world.kinds import Kind, kinds_of
from rspn.tables.grid import Cells, Patch, Places, Sheet, patches_of
from rspn.tables.table import typed_cells


class Window(Cells):
    """[rows, columns] of `text`, `stored` numbers, Format `flags`, `filled` and `kind`."""

    @cached_property
    def kind(self) -> NDArray[np.uint8]:
        kind = np.full(self.stored.shape, Kind.NUMBER, np.uint8)
        written = np.isnan(self.stored)
        kind[written] = kinds_of(self.written[written])
        return kind


class Page(Sheet):
    """A sparse sheet: only its filled cells take room. Rows and columns count from 0."""

    @classmethod
    def from_cells(cls, cells: Mapping[tuple[int, int], Any], name: str = "Sheet1") -> Self:
        """From Python values by (row, column)."""
        rows, columns = np.array(list(cells), np.intp).reshape(-1, 2).T
        return cls(name, patches_of(rows, columns, _listed(cells.values())))

    @classmethod
    def from_rows(cls, rows: Iterable[Sequence[Any]], name: str = "Sheet1") -> Self:
        """From lists of Python values that start at A1. None is an empty cell."""
        cells = {(r, c): value for r, row in enumerate(rows) for c, value in enumerate(row)}
        return cls.from_cells(cells, name)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, name: str = "Sheet1") -> Self:
        """The names in row 1, and the rows below them."""
        cells = Cells.empty(len(frame) + 1, frame.shape[1])
        cells[0] = _listed(map(str, frame.columns))
        for place, (_, column) in enumerate(frame.items()):
            if column.dtype.kind in "iuf":
                cells.stored[1:, place] = column.to_numpy(np.float64, na_value=np.nan)
            else:
                cells[1:, place] = _listed(column.astype(object))
        return cls(name, [Patch(np.arange(len(frame) + 1), np.arange(frame.shape[1]), cells)])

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


def _listed(values: Iterable[Any]) -> Cells:
    text, stored = typed_cells(values)
    text[~np.isnan(stored)] = ""
    return Cells(text, stored, np.zeros(len(text), np.uint8))
