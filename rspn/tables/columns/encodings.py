"""How a column becomes numbers for a network, and how its outputs become answers.

Each rule is short enough to be a cell formula. Any other arithmetic belongs in the graph.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.tables.table import Table

Array = NDArray[np.float64]


@dataclass
class Number:
    """Gives (x − center) / scale, then, if `marks_blank`, 1 for a blank and 0 otherwise.

    A blank counts as `center`. The training rows lay between `low` and `high`.
    """

    name: str
    center: float
    scale: float
    low: float
    high: float
    marks_blank: bool = False

    @property
    def width(self) -> int:
        return 1 + self.marks_blank

    def encode(self, table: Table) -> Array:
        x = table.numbers(self.name)
        parts = [(x - self.center) / self.scale]
        return _with_blanks(parts, np.isnan(x), self.marks_blank)

    def outside(self, table: Table) -> NDArray[np.bool_]:
        x = table.numbers(self.name)
        return (x < self.low) | (x > self.high)


@dataclass
class Date:
    """Reads x as a spreadsheet's serial number: days since 1899-12-30, with the time as a fraction.

    Gives, in order: if `trend`, (median(low, x, high) − center) / scale; then sin(2πx / p) and
    cos(2πx / p) for each p in `periods`; then, if `marks_blank`, 1 for a blank and 0 otherwise.
    For a blank, everything before that mark is 0.
    """

    name: str
    center: float
    scale: float
    low: float
    high: float
    periods: list[float] = field(default_factory=list)
    trend: bool = True
    marks_blank: bool = False

    @property
    def width(self) -> int:
        return self.trend + 2 * len(self.periods) + self.marks_blank

    def encode(self, table: Table) -> Array:
        x = table.days(self.name)
        parts = [(x.clip(self.low, self.high) - self.center) / self.scale] if self.trend else []
        parts += [wave(2 * np.pi * x / p) for p in self.periods for wave in (np.sin, np.cos)]
        return _with_blanks(parts, np.isnan(x), self.marks_blank)

    def outside(self, table: Table) -> NDArray[np.bool_]:
        x = table.days(self.name)
        return (x < self.low) | (x > self.high)


@dataclass
class Category:
    """Gives 1 at the place of the cell's label and 0 elsewhere, or its row of `codes` if given.

    The cell is read as trimmed text, so 3 is "3" and a true value is "TRUE". It matches the label
    that is exactly equal, or else the first that differs only in letter case or lost leading zeros.
    A blank or an unknown label gives zeros. `holds` is "text", "number" or "boolean": what a user
    would type there.
    """

    name: str
    labels: list[str]
    codes: list[list[float]] | None = None
    holds: str = "text"

    @property
    def width(self) -> int:
        return len(self.codes[0]) if self.codes else len(self.labels)

    def encode(self, table: Table) -> Array:
        rows = np.array(self.codes) if self.codes else np.eye(self.width)
        return np.vstack([rows, np.zeros(self.width)])[table.places(self.name, self.labels)]

    def outside(self, table: Table) -> NDArray[np.bool_]:
        return (table.places(self.name, self.labels) < 0) & ~table.blanks(self.name)


@dataclass
class Amount:
    """A numeric target. Three outputs, each taken as center + scale × output, are its columns:
    the prediction, and the lower and upper ends of the 90% interval.
    """

    name: str
    center: float
    scale: float

    @property
    def width(self) -> int:
        return 3

    @property
    def columns(self) -> list[str]:
        return [f"{part}_{self.name}" for part in ("predicted", "lower", "upper")]

    def decode(self, outputs: Array) -> dict[str, Any]:
        return dict(zip(self.columns, (self.center + self.scale * outputs).T, strict=True))


@dataclass
class Choice:
    """A target with classes. One output a label is its probability; the first largest wins.

    `holds` is as in Category: it says how the predicted label is written.
    """

    name: str
    labels: list[str]
    holds: str = "text"

    @property
    def width(self) -> int:
        return len(self.labels)

    @property
    def columns(self) -> list[str]:
        return [f"predicted_{self.name}", *(f"probability_{self.name}_{x}" for x in self.labels)]

    def decode(self, outputs: Array) -> dict[str, Any]:
        labels = pd.Series(self.labels)
        if self.holds != "text":
            labels = pd.to_numeric(labels) if self.holds == "number" else labels == "TRUE"
        predicted = labels.to_numpy()[outputs.argmax(1)]
        return dict(zip(self.columns, [predicted, *outputs.T], strict=True))


Input = Number | Date | Category
Target = Amount | Choice


def _with_blanks(parts: list[Array], blank: NDArray[np.bool_], marked: bool) -> Array:
    columns = [np.where(blank, 0.0, part) for part in parts] + ([blank * 1.0] if marked else [])
    return np.stack(columns, 1) if columns else np.zeros((len(blank), 0))
