"""What a survey of a workbook finds."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from databots.world import Area, Book
from rspn.tables import Table


@dataclass
class FoundTable:
    """`area` takes in the header, and leaves out titles and notes."""

    sheet: str
    area: Area
    table: Table
    """The body: totals are among its rows, and blank rows and repeated headers are not."""
    rows: NDArray[np.intp]
    """The number that a spreadsheet shows for each row of `table`."""
    columns: NDArray[np.intp]
    """The sheet's column, from 0, for each name of `table`."""
    totals: NDArray[np.bool_]
    """The rows of `table` that are totals or subtotals."""
    numbers_as_text: NDArray[np.bool_]
    """[rows, columns]: the cells that read as numbers, but that a spreadsheet holds as text."""

    @property
    def range(self) -> str:
        return str(self.area)


@dataclass
class Loose:
    """Filled cells outside any table. `role` is title, header, data, total or note."""

    sheet: str
    area: Area
    role: str

    @property
    def range(self) -> str:
        return str(self.area)


@dataclass
class Survey:
    """Where a workbook's tables are.

    Attributes:
        book: The sheets that were looked at.
        tables: The tables, in reading order.
        loose: The filled ranges outside them.
    """

    book: Book
    tables: list[FoundTable]
    loose: list[Loose]

    @property
    def hidden_sheets(self) -> int:
        """How many hidden sheets were left out."""
        return self.book.hidden_sheets

    @property
    def hidden_columns(self) -> int:
        """How many hidden columns were left out."""
        return self.book.hidden_columns
