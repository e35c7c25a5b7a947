"""How a learned column's cells become numbers and come back."""

import datetime
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.tables import Table
from rspn.tables.columns.column import UNCOMPUTED, Array, Column, fold, loose_places
from rspn.tables.columns.dates import EPOCH
from rspn.tables.columns.numerals import number_text

FARTHEST = 1e9
"""In spreads from the centre. A number further out is read as being this far."""
_LAST_DAY = 2_958_465


@dataclass
class Quantity:
    """A number or a date, read as (x − center) / scale. `step` is its precision as written.

    `cycles` are the parts of a date, such as its weekday, that some category follows.
    """

    name: str
    holds: str
    center: float
    scale: float
    step: float
    has_blanks: bool
    cycles: list[str] = field(default_factory=list)

    def values(self, table: Table) -> Array:
        """NaN for a blank or a stray cell."""
        return values_of(table[self.name], self.holds)[table.rows]

    def read(self, table: Table) -> Array:
        with np.errstate(over="ignore"):
            return ((self.values(table) - self.center) / self.scale).clip(-FARTHEST, FARTHEST)

    @property
    def origin(self) -> float:
        """What 0 is read as."""
        return -self.center / self.scale

    @property
    def decimals(self) -> int:
        return int(np.ceil(-np.log10(self.step) - 1e-6))

    def decode(self, output: float) -> Any:
        value = self.center + self.scale * output
        if self.holds == "number":
            return round(value, self.decimals) + 0.0
        seconds = 86_400 * round(value) if self.step >= 1 else round(86_400 * value)
        moment = EPOCH + datetime.timedelta(seconds=min(max(seconds, 0), 86_400 * _LAST_DAY))
        return moment.date() if self.step >= 1 else moment


@dataclass
class Label:
    """A category, read as its place among `labels`. Any other label takes the place after them.

    "" is among the labels if blanks are usual. `holds` is "text", "number" or "boolean".
    """

    name: str
    holds: str
    labels: list[str]

    def texts(self, table: Table) -> tuple[NDArray[np.intp], list[str]]:
        """Each cell's place in a list of the distinct texts, where a stray cell is blank."""
        column = table[self.name]
        if self.holds == "number":
            cells, numbers = pd.factorize(column.numbers[table.rows], use_na_sentinel=False)
            return cells, [number_text(number) for number in numbers]
        cells, texts = pd.factorize(column.labels[table.rows])
        return cells, ["" if text == UNCOMPUTED else text for text in texts]

    def read(self, table: Table) -> NDArray[np.intp]:
        cells, texts = self.texts(table)
        places = loose_places(self.labels)
        return np.array([places.get(fold(x), len(self.labels)) for x in texts], np.intp)[cells]

    def decode(self, output: float) -> Any:
        label = self.labels[int(output)]
        if not label or self.holds == "text":
            return label or None
        return float(label) if self.holds == "number" else label == "TRUE"


def as_table(rows: Any, names: list[str] | None = None) -> Table:
    """An array's columns take `names`, or are called x0, x1 and so on."""
    if isinstance(rows, Table):
        return rows
    if not isinstance(rows, pd.DataFrame):
        try:
            rows = pd.DataFrame(rows if np.ndim(rows) == 2 else None).infer_objects()
        except ValueError:
            rows = pd.DataFrame()
        if not rows.shape[1]:
            raise InputError("Expected a DataFrame, or an array of [rows, columns].")
        if names and rows.shape[1] != len(names):
            raise InputError(f"Expected {len(names)} columns, got {rows.shape[1]}.")
        rows.columns = names or [f"x{place}" for place in range(rows.shape[1])]
    return Table.from_frame(rows)


def values_of(column: Column, holds: str) -> Array:
    return column.days if holds == "date" else column.numbers
