"""The one judgement of what a column holds, which every command goes by."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.tables.columns.cells import NO_NUMBER, UNCOMPUTED, Array, Kind, kinds_of
from rspn.tables.columns.names import is_called, is_quantity, is_unnamed, mentions, names_people
from rspn.tables.columns.sweeps import is_sweep
from rspn.tables.columns.zones import Zone

if TYPE_CHECKING:
    from rspn.tables.columns.column import Column

FEW_VALUES = 12
"""With no more distinct numbers than this, a column may well be a category."""
LONGEST_NUMBER = 1e15
"""A spreadsheet keeps 15 digits, so a longer whole number is a code and not a count."""
_FEWEST_IDS = 8
_NEARLY_ALL = 0.9
_LEAST_CODE = {"code": 0, "postal": 1000, "phone": 1_000_000}
"""By the meaning of a name. Smaller numbers under `phone` are bills."""
_TRUTHS = NO_NUMBER | {"true", "false"}
_SECTION = re.compile(r"\d+(\.[1-9]\d*|\.0)?")


@dataclass(frozen=True)
class Profile:
    """What a column holds. A run saves it, and reads later tables by it.

    `kind` is number, date, boolean, text or empty, and `overruled` says that a user chose it.
    An `identifier` tells rows apart and nothing more. Numbers have a `unit` ("" for none), are
    `fractions` if they lie within ±1, and are written to a `precision` such as 0.01. Dates have a
    `date_order` ("dmy" or "mdy"), two-digit years that count from `first_year`, and a `zone`.
    Where a field is None, the cells decide.
    """

    kind: str
    overruled: bool = False
    identifier: bool = False
    unit: str | None = None
    fractions: bool = False
    precision: float | None = None
    date_order: str | None = None
    first_year: int | None = None
    zone: Zone | None = None


FORMAT_1_DATES = Profile("date", first_year=1940, zone=())
"""How every column of dates was read by the runs that were saved in format 1."""


def profile_of(column: "Column", rows: NDArray[np.intp], table: Iterable["Column"]) -> Profile:
    """The kind is that of the whole column, and the rest is judged from `rows` of its `table`."""
    kind, overruled = column.kind, bool(column.known and column.known.overruled)
    identifier = not overruled and _is_identifier(column, rows, table)
    if kind == "number":
        unit, fractions = column.unit
        precision = precision_of(column.numbers[rows])
        return Profile(kind, overruled, identifier, unit, fractions, precision)
    if kind == "date":
        _, order, first_year, zone, _ = column.dates
        precision = precision_of(column.days[rows])
        return Profile(
            kind, precision=precision, date_order=order, first_year=first_year, zone=zone
        )
    return Profile(kind, overruled, identifier)


def kind_of(column: "Column") -> str:
    """A few stray cells do not change a column's kind."""
    if column.lacking.all():
        return "empty"
    if not column.is_plain:
        seen = np.bincount(kinds_of(column.sample), minlength=len(Kind))
        number, date, text = seen[[Kind.NUMBER, Kind.DATE, Kind.TEXT]]
        if not (number or date or text) and column.is_among(_TRUTHS).all():
            return "boolean"
        if text + seen[Kind.BOOLEAN] > 2 * (number + date):  # spares parsing every cell
            return "text"
        if date > 2 * number or not _fills(column, column.numbers):
            return "date" if _fills(column, column.days) else "text"
    if _counts_days(column):
        return "date"
    return "text" if why_codes(column) else "number"


def why_codes(column: "Column") -> str | None:
    """Why a column of numerals holds labels and not amounts, if it does."""
    if column.has_text:
        zeros = column.text[(column.text >= "00") & (column.text < "0:")]  # ":" follows "9"
        if np.strings.isdigit(zeros).any():
            return "some begin with 0"
    values = column.numbers[~np.isnan(column.numbers)]
    if not len(values) or values.min() < 0 or column.unit[0]:
        return None
    if (values % 1).any():
        return "it has both .1 and .10" if column.has_text and _are_sections(column) else None
    name = column.name
    if is_quantity(name) and values.max() < LONGEST_NUMBER:
        return None
    is_named = any(is_called(name, x) and np.median(values) >= n for x, n in _LEAST_CODE.items())
    if is_named and not mentions(name, "time"):
        return "its name says that they are codes"
    is_long = values.max() >= LONGEST_NUMBER and _are_all_digits(column)
    if not (is_long or is_called(name, "id")) or mentions(name, "time"):
        return None
    distinct = _count_distinct(column, np.flatnonzero(~np.isnan(column.numbers)))
    why = "they are too long for amounts" if is_long else "they are IDs that repeat"
    return why if distinct < _NEARLY_ALL * len(values) else None


def precision_of(values: Array) -> float:
    """The largest power of ten, up to 1, of which nearly all the values are multiples."""
    values = values[np.isfinite(values) & (values != 0)]
    values = np.sort(values[:: 1 + len(values) // 500]).clip(-1e290, 1e290)
    if not len(values):
        return 1.0
    spread = values[-1 - len(values) // 20] - values[len(values) // 20] or abs(values).max()
    finest = min(0, max(math.floor(math.log10(spread)) - 7, -290))
    values = values.clip(-1e10 * spread, 1e10 * spread)
    for power in range(0, finest, -1):
        units = values / 10.0**power
        # The margin is for values that passed through float32.
        is_off = np.abs(units - units.round()) > 1e-4 * np.minimum(np.abs(units), 1)
        if is_off.sum() <= len(values) / 20:
            return 10.0**power
    return 10.0**finest


def _fills(column: "Column", values: Array) -> bool:
    """Whether the text among these numbers or dates is slips, and not labels such as `5+`."""
    read = values[~np.isnan(values)]
    if not len(read):
        return False
    strays = pd.Series(column.text[np.isnan(values) & ~column.lacking].astype(object), dtype=object)
    counts = strays[strays != UNCOMPUTED].value_counts().to_numpy()
    count, filled = counts.sum(), len(read) + counts.sum()
    if count >= len(read) or count > max(3, filled / 4 if filled < 50 else filled / 5):
        return False
    distinct = len(np.unique(read))
    if count <= filled / 100 or (distinct > FEW_VALUES and count <= filled / 10):
        return True
    if distinct > min(FEW_VALUES, len(read) / 2) and distinct > 2:
        return bool(counts.max() <= max(5, filled / 20))
    return bool(counts.max() <= max(1 + (filled >= 40), filled / 100))


def _counts_days(column: "Column") -> bool:
    """Whether the numbers are dates such as 19580329, or serial numbers under a date's name."""
    low, high = np.nanmin(column.numbers), np.nanmax(column.numbers)
    if low >= 1800_01_01 and high <= 2199_12_31:
        return bool((np.isnan(column.days) == np.isnan(column.numbers)).all())
    is_serial = low > 15_000 and high < 75_000
    is_named = is_called(column.name, "date") and not is_quantity(column.name)
    return bool(is_serial and is_named and not column.is_formatted)


def _are_sections(column: "Column") -> bool:
    """Versions and sections run 1.9, 1.10. Among amounts, 1.05 would be there too."""
    tenths = column.text[np.abs(column.numbers % 1 - 0.1) < 1e-9]
    ending_in_10 = np.strings.endswith(tenths, ".10")
    if ending_in_10.all() or not ending_in_10.any():
        return False
    cells = set(column.written_labels[1]) - {""}
    has_both = any(f"{cell}0" in cells for cell in tenths[~ending_in_10].tolist())
    return has_both and 2 * len(cells) <= len(column.text) and all(map(_SECTION.fullmatch, cells))


def _are_all_digits(column: "Column") -> bool:
    return column.has_text and bool(np.strings.isdigit(column.text[~column.lacking]).all())


def _count_distinct(column: "Column", rows: NDArray[np.intp]) -> int:
    """Of numbers. Long ones are told apart by their text, since floats merge them."""
    values = column.numbers[rows]
    is_long = column.has_text and np.abs(values).max(initial=0) >= LONGEST_NUMBER
    return len(pd.unique(column.written_labels[0][rows] if is_long else values))


def _is_identifier(column: "Column", rows: NDArray[np.intp], table: Iterable["Column"]) -> bool:
    """Labels that mostly differ. Or whole numbers that hardly repeat, and count or are named so."""
    if column.kind == "text":
        indices, labels = column.distinct_labels
        counts = np.bincount(indices[rows], minlength=len(labels))
        counts = counts[[label not in ("", UNCOMPUTED) for label in labels]]
        return bool(np.count_nonzero(counts) > max(_FEWEST_IDS, counts.sum() / 2))
    if column.kind != "number":
        return False
    rows = rows[~np.isnan(column.numbers[rows])]
    values, name = column.numbers[rows], column.name
    if len(values) < 2 or (values % 1).any() or column.unit[0]:
        return False
    distinct = _count_distinct(column, rows)
    if distinct < _NEARLY_ALL * len(values):
        return False
    if is_called(name, "id"):
        return True
    if is_called(name, "counter") and np.array_equal(values, 1 + np.arange(len(values))):
        return True
    if distinct < _FEWEST_IDS or is_called(name, "year"):
        return False
    if values.max() >= LONGEST_NUMBER:
        return _are_all_digits(column) and not mentions(name, "time")
    rises = np.mean(np.diff(values) > 0) >= _NEARLY_ALL
    # Chance seldom packs so many values so closely without repeating them.
    adjacent = np.mean(np.diff(np.unique(values)) == 1)
    runs_on = bool(adjacent >= (_NEARLY_ALL if distinct < 50 else 0.6))
    if is_called(name, "serial") and not is_quantity(name):
        return bool(runs_on or rises or values.max() < 10 * values.min())  # or `NO` is a gas
    if is_called(name, "counter") or is_unnamed(name):
        return bool(runs_on or rises)
    return runs_on and (names_people(name) or not is_sweep(column, rows, table))
