"""How a column becomes numbers for a network, and how its outputs become answers.

Each rule is short enough to be a cell formula. Any other arithmetic belongs in the graph.
"""

import datetime
from collections.abc import Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from rspn.tables.columns.cells import UNCOMPUTED, Array, label_indices
from rspn.tables.columns.column import Indices, Labelled
from rspn.tables.columns.dates import EPOCH
from rspn.tables.columns.table import Table

FARTHEST = 1e9
"""In scales from the centre. `Quantity.read` takes a number further out to be this far."""
TOO_FAR = 2.0
"""In training ranges past that range. Of a number further out, a model can say nothing."""
_LAST_DAY = 2_958_465


@dataclass
class Quantity:
    """A number or a date on a scale of its own. The training rows lay between `low` and `high`.

    `step` is its precision, and `cycles` are the parts of a date that some category follows.
    `encode` refuses a cell that does not fit, and `read` takes it for a blank. With `marks_absent`,
    an encoding ends in one more number: 1 for a blank, unless `marks_blank` has already marked it.
    """

    holds: ClassVar[str]

    name: str
    center: float
    scale: float
    low: float = -1e300
    high: float = 1e300
    _: KW_ONLY
    marks_blank: bool = False
    marks_absent: bool = False
    step: float = 1.0
    cycles: list[str] = field(default_factory=list)

    def values(self, table: Table) -> Array:
        """NaN for a blank or a stray cell."""
        column = table[self.name]
        return (column.days if self.holds == "date" else column.numbers)[table.rows]

    def read(self, table: Table) -> Array:
        """(x − center) / scale, or NaN."""
        with np.errstate(over="ignore"):
            return ((self.values(table) - self.center) / self.scale).clip(-FARTHEST, FARTHEST)

    def outside(self, table: Table) -> NDArray[np.bool_]:
        x = self.values(table)
        return (x < self.low) | (x > self.high)

    def _marked(self, parts: list[Array], blank: NDArray[np.bool_]) -> Array:
        columns = [np.where(blank, 0.0, part) for part in parts] + [blank * 1.0] * self.marks_blank
        columns += [blank * float(not self.marks_blank)] * self.marks_absent
        return np.stack(columns, 1) if columns else np.zeros((len(blank), 0))

    @property
    def origin(self) -> float:
        """What 0 is read as."""
        return -self.center / self.scale

    @property
    def decimals(self) -> int:
        return int(np.ceil(-np.log10(self.step) - 1e-6))

    def decode(self, output: float) -> Any:
        """The inverse of `read`, to the column's precision: a float, a date or a datetime."""
        value = self.center + self.scale * output
        if self.holds == "number":
            return round(value, self.decimals) + 0.0
        seconds = 86_400 * round(value) if self.step >= 1 else round(86_400 * value)
        moment = EPOCH + datetime.timedelta(seconds=min(max(seconds, 0), 86_400 * _LAST_DAY))
        return moment.date() if self.step >= 1 else moment


@dataclass
class Number(Quantity):
    """Gives (x − center) / scale, then, if `marks_blank`, 1 for a blank and 0 otherwise.

    A blank counts as `center`.
    """

    holds = "number"

    @property
    def width(self) -> int:
        return 1 + self.marks_blank + self.marks_absent

    @property
    def limits(self) -> tuple[float, float]:
        """Past these, nothing can be said."""
        return self.low - TOO_FAR * (self.high - self.low), self.high + TOO_FAR * (
            self.high - self.low
        )

    def encode(self, table: Table) -> Array:
        x = table.numbers(self.name)
        parts = [(x - self.center) / self.scale]
        return self._marked(parts, np.isnan(x))


@dataclass
class Date(Quantity):
    """Reads x as a spreadsheet's serial number: days since 1899-12-30, with the time as a fraction.

    Gives, in order: if `trend`, (median(low, x, high) − center) / scale; then sin(2πx / p) and
    cos(2πx / p) for each p in `periods`; then, if `marks_blank`, 1 for a blank and 0 otherwise.
    For a blank, everything before that mark is 0. With `marks_absent`, the trend is of x itself.
    """

    holds = "date"

    periods: list[float] = field(default_factory=list)
    trend: bool = True

    @property
    def width(self) -> int:
        return self.trend + 2 * len(self.periods) + self.marks_blank + self.marks_absent

    def encode(self, table: Table) -> Array:
        x = table.days(self.name)
        held = x if self.marks_absent else x.clip(self.low, self.high)
        parts = [(held - self.center) / self.scale] if self.trend else []
        parts += [wave(2 * np.pi * x / p) for p in self.periods for wave in (np.sin, np.cos)]
        return self._marked(parts, np.isnan(x))


@dataclass
class Category:
    """Gives 1 at the index of the cell's label and 0 elsewhere, or its row of `codes` if given.

    The cell is read as trimmed text, so 3 is "3" and a true value is "TRUE". It matches the label
    that is exactly equal, or else the first that differs only in letter case or in lost zeros.
    A blank or an unknown label gives zeros. `holds` is "text", "number" or "boolean": what a user
    would type there.

    Up to three marks follow: with `marks_blank`, 1 for a blank; with `pools`, 1 for any other
    label; with `marks_absent`, 1 for whichever of those has no mark of its own. `fewest` is the
    count of training rows behind the rarest label.
    """

    name: str
    labels: list[str]
    codes: list[list[float]] | None = None
    holds: str = "text"
    _: KW_ONLY
    marks_blank: bool = False
    pools: bool = False
    marks_absent: bool = False
    fewest: int = 1

    @property
    def width(self) -> int:
        own = len(self.codes[0]) if self.codes else len(self.labels)
        return own + self.marks_blank + self.pools + self.marks_absent

    def encode(self, table: Table) -> Array:
        rows = np.array(self.codes) if self.codes else np.eye(len(self.labels))
        indices = table.indices(self.name, self.labels)
        own = np.vstack([rows, np.zeros(rows.shape[1])])[indices]
        if own.shape[1] == self.width:
            return own
        blank = table.blanks(self.name)
        return np.column_stack([own, *self.marks(blank * 1, (indices < 0) * 1 - blank)])

    def marks(self, blank: Any, other: Any) -> list[Any]:
        """From numbers or formulas that are 1 for a blank, and for a label that is not listed."""
        absent = blank * int(not self.marks_blank) + other * int(not self.pools)
        return [blank] * self.marks_blank + [other] * self.pools + [absent] * self.marks_absent

    def outside(self, table: Table) -> NDArray[np.bool_]:
        return (table.indices(self.name, self.labels) < 0) & ~table.blanks(self.name)

    def texts(self, table: Table) -> Labelled:
        """The cells as `read` sees them. Among amounts, a label is a value, and text is blank."""
        column = table[self.name]
        by_value = self.holds == column.kind == "number"
        indices, texts = column.number_labels if by_value else column.distinct_labels
        return indices[table.rows], ["" if text == UNCOMPUTED else text for text in texts]

    def read(self, table: Table) -> Indices:
        """Each label's index, and the one after them for any other. "" may be a label too."""
        indices, texts = self.texts(table)
        return label_indices(texts, self.labels, len(self.labels))[indices]

    def decode(self, output: float) -> Any:
        """The inverse of `read`, with None for a blank."""
        label = self.labels[int(output)]
        return typed_labels([label], self.holds)[0] if label else None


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
        predicted = label_array(self.labels, self.holds)[outputs.argmax(1)]
        return dict(zip(self.columns, [predicted, *outputs.T], strict=True))


Input = Number | Date | Category
Target = Amount | Choice


_BY_NAME = {kind.__name__.lower(): kind for kind in (Number, Date, Category, Amount, Choice)}


def encoding_to_json(encoding: Quantity | Category | Target) -> dict[str, Any]:
    return {"type": type(encoding).__name__.lower(), **asdict(encoding)}


def encoding_from_json(saved: dict[str, Any]) -> Any:
    own = dict(saved)
    return _BY_NAME[own.pop("type")](**own)


def typed_labels(labels: Sequence[str], holds: str) -> list[Any]:
    """Labels as a user would type them: text, floats or booleans."""
    convert: dict[str, Any] = {"text": str, "number": float, "boolean": lambda x: x == "TRUE"}
    return [convert[holds](label) for label in labels]


def label_array(labels: Sequence[str], holds: str) -> NDArray[Any]:
    """The same as a column of a DataFrame, with integers if they are all whole."""
    typed = np.array(typed_labels(labels, holds), object if holds == "text" else None)
    return whole_if_possible(typed) if holds == "number" else typed


def whole_if_possible(numbers: Array) -> NDArray[Any]:
    is_whole = not (numbers % 1).any() and np.abs(numbers).max(initial=0) < 2**63
    return numbers.astype(np.int64) if is_whole else numbers
