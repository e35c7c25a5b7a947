"""What a scan learns about one cell, and about one table."""

import enum
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from databots.novelty import Detector
from databots.world import Area
from rspn.tables import cell_name
from rspn.tables.formats import Formula


class Fault(enum.StrEnum):
    """Of two findings that weigh the same, the earlier kind ranks first."""

    ERROR = "error"
    WRONG_FORMULA = "wrong formula"
    MISSING_FORMULA = "missing formula"
    STRAY_TEXT = "stray text"
    WRONG_TOTAL = "wrong total"
    SPELLING = "spelling"
    BROKEN_RULE = "broken rule"
    ODD_VALUE = "odd value"
    NUMBER_AS_TEXT = "number as text"
    REPEAT = "repeated row"
    COPIED_TABLE = "copied table"
    OTHER_UNITS = "other units"
    MISSING_COLUMN = "missing column"
    RENAMED_COLUMN = "renamed column"


class Finding(NamedTuple):
    """`row` is numbered as a spreadsheet shows it.

    `column` is a table's name for it. It is None for a whole row, and outside any table.
    """

    row: int
    column: str | None
    kind: Fault
    why: str
    value: Any = None
    expected: Any = None
    score: float = 0.0
    """The detector's score for the row."""
    probability: float = 0.5
    """That it is a real fault."""
    impact: float = 0.5
    """How much it matters if it is: near 0 if no value changes, and near 1 if a result does."""
    repair: str | None = None
    """The formula to put in the cell. `expected` is the value that it gives."""
    cause: Hashable = None
    """Findings of one sheet and kind that share a cause other than None are one fault."""
    formula: Formula | None = None
    """The cell's own, if it is the wrong one."""

    @property
    def correction(self) -> Any:
        """The value expected, unless the cell already has it."""
        return None if self.expected == self.value else self.expected


class Verdicts(NamedTuple):
    """Some data rows, and each one's oddest cell: its place among the names, and two JSON texts.

    As text a value takes 16 bytes, so that millions of rows fit in memory.
    """

    rows: NDArray[np.intp]
    scores: NDArray[np.float64]
    flagged: NDArray[np.bool_]
    places: NDArray[np.int16]
    values: NDArray[Any]
    expected: NDArray[Any]


@dataclass
class TableScan:
    """`columns` has the sheet's column, from 0, for each name. `totals` are row numbers.

    `values` is indexed by row number. It has every row if `is_whole`, and else the flagged ones.
    `keys` are the columns of a database's primary key.
    """

    file: str
    sheet: str
    area: Area
    columns: dict[str, int]
    detector: Detector
    values: pd.DataFrame
    is_whole: bool
    verdicts: list[Verdicts]
    findings: list[Finding]
    totals: list[int]
    notes: list[str]
    keys: list[str] = field(default_factory=list)

    @property
    def range(self) -> str:
        return str(self.area)

    @property
    def row_count(self) -> int:
        return sum(len(part.rows) for part in self.verdicts)

    @property
    def flag_count(self) -> int:
        return sum(int(part.flagged.sum()) for part in self.verdicts)

    @property
    def rows(self) -> pd.DataFrame:
        """`score` and `flagged` for every data row, by row number."""
        parts = zip(*(part[:3] for part in self.verdicts), strict=True)
        rows, scores, flagged = map(np.concatenate, parts)
        return pd.DataFrame({"score": scores, "flagged": flagged}, pd.Index(rows, name="row"))

    def cell(self, row: int, column: str | None) -> str:
        """The A1 name of a cell, or of the whole row."""
        if column is None:
            return f"{cell_name(row - 1, self.area.left)}:{cell_name(row - 1, self.area.right - 1)}"
        return cell_name(row - 1, self.columns[column])

    def name_at(self, row: int, column: int) -> str | None:
        """The name of a sheet's column, from 0, if the table has that cell below its top row."""
        if not self.area.top + 1 < row <= self.area.bottom:
            return None
        return next((name for name, index in self.columns.items() if index == column), None)


class Placed(NamedTuple):
    """A finding with its A1 name, and the table that it lies in, if any."""

    file: str
    sheet: str
    cell: str
    finding: Finding
    table: TableScan | None = None
