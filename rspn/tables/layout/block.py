"""The filled rows below a header, and what their first rows lead one to expect of the others."""

import numpy as np

from rspn.tables.columns.cells import NO_NUMBER, Array, Mask, tidy
from rspn.tables.columns.column import Column, Spelling
from rspn.tables.formats.grid import Cells, Places
from rspn.tables.layout.header import is_value, is_word

SAMPLE_ROWS = 20


class Block:
    """`touching` says which rows lie right below the one before. Rows count from the first."""

    def __init__(self, cells: Cells, touching: Mask) -> None:
        self.cells, self._touching = cells, touching
        sample = cells[:SAMPLE_ROWS].text.T.tolist()
        values = np.array([sum(map(is_value, column)) for column in sample])
        filled = np.array([sum(x.strip().lower() not in NO_NUMBER for x in c) for c in sample])
        self.typed: Mask = 2 * values > filled
        """The columns of numbers or dates."""
        self.usual: Mask = 2 * filled > len(sample[0])
        """The columns that most rows fill."""

    def __len__(self) -> int:
        return len(self._touching)

    def row(self, row: int) -> dict[int, str]:
        """The filled cells, by column."""
        cells = enumerate(map(tidy, self.cells[row].text.tolist()))
        return {column: cell for column, cell in cells if cell}

    def words(self, row: int) -> dict[int, str]:
        """The cells that are neither numbers, dates nor blanks, by column."""
        cells = enumerate(self.cells.written[row].tolist())
        return {column: tidy(cell) for column, cell in cells if is_word(cell)}

    def lacks_labels(self, row: int) -> bool:
        """Whether a row is blank where most have a label or a date, which no sum can have."""
        first_rows = np.arange(min(len(self), SAMPLE_ROWS))
        blank = np.flatnonzero(self.usual & ~self.cells[row].filled).tolist()
        return any(not self.typed[c] or np.isnan(self.numbers(first_rows, c)).all() for c in blank)

    def is_set_apart(self, row: int) -> bool:
        """Whether an empty row lies above it, in a table that is not spaced so throughout."""
        return row > 1 and not self._touching[row] and bool(self._touching[1:row].any())

    def repeats(self, row: int, column: int, above: Places) -> bool:
        written = self.cells.written[:, column]
        return bool((written[:row] == written[row])[above].any())

    def numbers(self, rows: Places, column: int) -> Array:
        """NaN for any other cell."""
        cells = self.cells[:, column][rows]
        if (cells.written == "").all():
            return cells.stored
        written = Column("", str, Spelling(), cells.written).numbers
        return np.where(np.isnan(cells.stored), written, cells.stored)
