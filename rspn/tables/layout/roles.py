"""What a table finder says of a table, be it the plain finder or the DataBots' nets."""

import enum
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from rspn.tables.cell_names import Area
from rspn.tables.formats.grid import Places


class Role(enum.IntEnum):
    EMPTY = 0
    TITLE = 1
    HEADER = 2
    DATA = 3
    TOTAL = 4
    NOTE = 5


@dataclass
class Layout:
    """A table's filled rows and columns in its sheet, counted from 0, and the Role of each row."""

    rows: Places
    columns: Places
    roles: NDArray[np.intp]
    reasons: dict[int, str] = field(default_factory=dict)
    """What a row below the header is instead of data, such as "a subtotal", by the sheet's row."""

    @property
    def area(self) -> Area:
        rows, columns = self.rows[[0, -1]].tolist(), self.columns[[0, -1]].tolist()
        return Area(rows[0], columns[0], rows[1] + 1, columns[1] + 1)

    def rows_of(self, *roles: Role) -> Places:
        return self.rows[np.isin(self.roles, roles)]
