"""What a detector makes of some rows."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rspn.tables.columns import Category, Quantity

Causes = dict[int, list[tuple[int, float, float]]]
"""By row, some cells: each one's column, oddness and output."""


class OddCell(NamedTuple):
    """`expected` is a float, text, a bool, a date or a datetime, or None for a blank."""

    column: str
    oddness: float
    expected: Any


@dataclass
class Examination:
    """A detector's verdict on some rows, which are counted from 0 in the order given.

    Attributes:
        columns: How each column was encoded.
        score: [rows]. Above 1 is odd.
        flagged: [rows], true for the odd ones.
        oddness: [rows, columns], each cell's own score.
        outputs: [rows, columns] expected values, still encoded. `expected` decodes one.
        several: The rows with more than one odd cell. `odd_cells` reads it.
    """

    columns: list[Quantity | Category]
    score: NDArray[np.float64]
    flagged: NDArray[np.bool_]
    oddness: NDArray[np.float64]
    outputs: NDArray[np.float64]
    several: Causes = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.score)

    @property
    def names(self) -> list[str]:
        """The learned columns, in the table's order."""
        return [column.name for column in self.columns]

    def first(self, count: int) -> "Examination":
        """Cut it short.

        Args:
            count: How many rows to keep.

        Returns:
            The verdict on those first rows.
        """
        arrays = {name: getattr(self, name) for name in ("score", "flagged", "oddness", "outputs")}
        return replace(self, **{name: array[:count] for name, array in arrays.items()})

    def expected(self, row: int, name: str) -> Any:
        """What the rest of the row suggests for one cell.

        Args:
            row: The row's index.
            name: The column's name.

        Returns:
            A number, a date or a label, as the column holds.
        """
        place = self.names.index(name)
        return self.columns[place].decode(float(self.outputs[row, place]))

    def odd_cells(self, row: int) -> list[OddCell]:
        """The row's oddest cell, then any that are still odd once those before are put right.

        Args:
            row: The row's index.

        Returns:
            For each cell, its column's name, its oddness and the value expected.
        """
        if not self.columns:
            return []
        first = int(self.oddness[row].argmax())
        causes = self.several.get(row) or [
            (first, self.oddness[row, first], self.outputs[row, first])
        ]
        return [
            OddCell(self.columns[at].name, float(oddness), self.columns[at].decode(float(output)))
            for at, oddness, output in causes
        ]
