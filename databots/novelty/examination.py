"""What a detector makes of some rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from databots.novelty.columns import Label, Quantity

MOST_CELLS = 3


class OddCell(NamedTuple):
    """`expected` is a float, text, a bool, a date or a datetime, or None for a blank."""

    column: str
    oddness: float
    expected: Any


@dataclass
class Examination:
    """Rows are counted from 0, in the order given. Values are decoded only when asked for.

    `score` and `flagged` are [rows]. `oddness` and `outputs` are [rows, columns].
    """

    columns: list[Quantity | Label]
    score: NDArray[np.float64]
    flagged: NDArray[np.bool_]
    oddness: NDArray[np.float64]
    outputs: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.score)

    @property
    def names(self) -> list[str]:
        """The learned columns, in the table's order."""
        return [column.name for column in self.columns]

    def first(self, count: int) -> "Examination":
        parts = self.score, self.flagged, self.oddness, self.outputs
        return Examination(self.columns, *(part[:count] for part in parts))  # type: ignore[arg-type]

    def expected(self, row: int, name: str) -> Any:
        """What the rest of the row suggests for one cell."""
        place = self.names.index(name)
        return self.columns[place].decode(float(self.outputs[row, place]))

    def odd_cells(self, row: int) -> list[OddCell]:
        """The row's oddest cell, then any that are nearly as likely to be the cause."""
        oddness = self.oddness[row].tolist()
        places = sorted(range(len(oddness)), key=oddness.__getitem__, reverse=True)[:MOST_CELLS]
        return [
            OddCell(column.name, oddness[at], column.decode(float(self.outputs[row, at])))
            for at, column in ((at, self.columns[at]) for at in places)
            if at == places[0] or oddness[at] > max(3, 0.7 * oddness[places[0]])
        ]
