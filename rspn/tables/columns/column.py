"""One column's cells, read as numbers, dates or labels."""

import copy
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.tables.columns.cells import (
    MISSING,
    NO_NUMBER,
    NO_STORED_VALUE,
    TEXT,
    UNCOMPUTED,
    Array,
    Mask,
    label_indices,
    tidy,
)
from rspn.tables.columns.dates import Dates, read_dates
from rspn.tables.columns.names import mentions
from rspn.tables.columns.numerals import Ambiguous, Numerals, number_text, read_numerals
from rspn.tables.columns.profile import Profile, kind_of

Indices = NDArray[np.intp]
Labelled = tuple[Indices, list[str]]
"""Each cell's index in a list of texts, and that list."""

_SAMPLE = 2000
_PLAIN_NUMERAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_READINGS = "kind unit numbers dates days holds number_labels distinct_labels labels"
"""What a Column keeps that depends on its profile."""


@dataclass(frozen=True)
class Spelling:
    """What settles cells such as 1,234 and 01/02/2024 when their own column does not."""

    decimal: str | None = None
    dates: str | None = None
    usual_decimal: str | None = "."


class Column:
    """`text` has every cell as written. `stored` has those saved as numbers, and NaN elsewhere.

    Either may be left out. Parsing gives NaN for a cell that does not fit, and raises only for one
    that can be read in two ways. `where(row)` names a cell in messages. `formatted` says that a
    workbook shows the stored numbers in a format for numbers.
    """

    known: Profile | None = None
    """What a user or an earlier table says that the column holds."""

    def __init__(
        self,
        name: str,
        where: Callable[[int], str],
        spelling: Spelling,
        text: NDArray[Any] | None = None,
        stored: Array | None = None,
        formatted: bool = False,
    ) -> None:
        self.name, self.where, self.spelling, self.stored = name, where, spelling, stored
        self._written, self._formatted = text, formatted

    def read_as(self, profile: Profile) -> "Column":
        """The same cells, read by this profile whatever they would suggest."""
        column = copy.copy(self)
        for reading in _READINGS.split():
            vars(column).pop(reading, None)
        column.known = None if profile.kind == "empty" else profile
        return column

    @property
    def has_text(self) -> bool:
        """False if every cell is a stored number or a blank."""
        return self._written is not None

    @cached_property
    def text(self) -> NDArray[Any]:
        if self._written is None:
            return np.array([number_text(number) for number in self.numerals.values], TEXT)
        return self._written

    @property
    def sample(self) -> NDArray[Any]:
        return self.text[:: 1 + len(self.text) // _SAMPLE]

    @cached_property
    def kind(self) -> str:
        """One of number, date, boolean, text and empty."""
        return self.known.kind if self.known else kind_of(self)

    @property
    def amounts(self) -> Array | None:
        """The numbers or days of a column that holds them. NaN marks any other cell."""
        if self.kind == "date":
            return self.days
        return self.numbers if self.kind == "number" else None

    @cached_property
    def lacking(self) -> Mask:
        """The cells that say there is no number or date."""
        plain = self._plain_numbers
        return self.is_among(NO_NUMBER) if plain is None else np.isnan(plain)

    def is_among(self, words: frozenset[str]) -> Mask:
        indices, cells = self._distinct
        return np.array([cell.strip().lower() in words for cell in cells], bool)[indices]

    @property
    def is_plain(self) -> bool:
        """Whether every cell is blank, or a number as a program writes it."""
        plain = self._plain_numbers
        return plain is not None and not (self.has_text and np.isinf(plain).any())

    @property
    def is_formatted(self) -> bool:
        """Whether the cells themselves show that they are numbers, as $45,000 does."""
        if self._formatted or self.is_plain:
            return self._formatted
        shown = self.text[~np.isnan(self.numbers)].tolist()
        return not all(_PLAIN_NUMERAL.fullmatch(cell.strip()) for cell in shown)

    @cached_property
    def unit(self) -> tuple[str, bool]:
        """The unit or "", and whether the numbers are fractions, which a percentage may be too."""
        if self.known and self.known.unit is not None:
            return self.known.unit, self.known.fractions
        return self.numerals.usual_unit()

    @cached_property
    def numbers(self) -> Array:
        """NaN also for a cell in another unit than the column's."""
        return self.numerals.in_unit(*self.unit)

    @cached_property
    def numerals(self) -> Numerals:
        """Each cell's number, whatever its unit. Each distinct text is parsed once."""
        if self._plain_numbers is not None:
            return Numerals.of(self._plain_numbers)
        (indices, cells), stored = self._distinct, self.stored
        if stored is not None:
            as_text = np.bincount(indices[np.isnan(stored)], minlength=len(cells))
            cells = [cell if count else "" for cell, count in zip(cells, as_text, strict=True)]
        with self._naming_ambiguous_cells():
            values, units = read_numerals(cells, self.spelling.decimal, self.spelling.usual_decimal)
        values = values[indices]
        values = values if stored is None else np.where(np.isnan(stored), values, stored)
        return Numerals.of(values, None if units is None else units[indices])

    @cached_property
    def _plain_numbers(self) -> Array | None:
        """The quick way, for cells that a program wrote."""
        if self._written is None:
            return self.stored
        text = self._written
        if (self.spelling.decimal or self.spelling.usual_decimal) != "." and (
            np.strings.find(text, ".") >= 0
        ).any():
            return None
        if "_" in "".join(self.sample.tolist()):  # Python reads 1_2 as 12
            return None
        values = np.full(len(text), np.nan)
        filled = (text != "") & (text != "NA")
        try:
            values[filled] = text[filled].astype(np.float64)
        except ValueError:
            return None
        return values

    @cached_property
    def dates(self) -> Dates:
        """The cells that are written as dates, and how they were read."""
        (indices, cells), known = self._distinct, self.known or Profile("date")
        tense = next((when for when in ("past", "future") if mentions(self.name, when)), None)
        order = self.spelling.dates or known.date_order
        with self._naming_ambiguous_cells():
            dates = read_dates(cells, order, known.first_year, known.zone, tense)
        return dates._replace(days=dates.days[indices])

    @cached_property
    def days(self) -> Array:
        """Dates as serial numbers. A cell that already is such a number is taken as it is."""
        written = self.dates.days
        if not (np.isnan(written) & ~self.lacking).any():
            return written
        serial = (self.numbers > 10_000) & (self.numbers < 100_000)
        return np.where(np.isnan(written) & serial, self.numbers, written)

    @cached_property
    def holds(self) -> str:
        """What a label is to a user: a "boolean", a "number" if that loses nothing, or "text"."""
        if self.kind not in ("number", "text"):
            return "boolean" if self.kind == "boolean" else "text"
        if not self.has_text:
            return "number"
        indices, cells = self.written_labels
        if self.kind == "text" and not all(
            _PLAIN_NUMERAL.fullmatch(cell) or cell.lower() in MISSING for cell in cells
        ):
            return "text"
        if self.kind == "text" and self.spelling.usual_decimal is None and not self.is_plain:
            return "text"  # labels need no decimal mark, so none is asked for
        if (np.isnan(self.numbers) & ~self.lacking).any() or self.lacking.all():
            return "text"
        values = np.empty(len(cells))
        values[indices] = self.numbers
        return "text" if any(map(_loses_text, cells, values.tolist())) else "number"

    @cached_property
    def written_labels(self) -> Labelled:
        indices, cells = self._distinct
        return indices, [tidy(cell) for cell in cells]

    @cached_property
    def number_labels(self) -> Labelled:
        """By value, so 1.50 is "1.5", and a stray cell is blank."""
        indices, numbers = pd.factorize(self.numbers, use_na_sentinel=False)
        return indices, [number_text(number) for number in numbers]

    @cached_property
    def distinct_labels(self) -> Labelled:
        """Each cell as a category: "" for a blank, "3" for 3.0, and "TRUE" for true."""
        if self.holds == "number":
            return self.number_labels
        indices, cells = self.written_labels
        missing = MISSING if self.kind == "text" else NO_NUMBER
        kept = "NA" if _are_short_codes({c for c in cells if c.lower() not in missing}) else None
        labels = ["" if c.lower() in missing and c != kept else c for c in cells]
        return indices, [label.upper() for label in labels] if self.kind == "boolean" else labels

    @cached_property
    def labels(self) -> NDArray[np.object_]:
        indices, labels = self.distinct_labels
        return np.array(labels, object)[indices]

    def indices_among(self, labels: list[str]) -> Indices:
        """Each cell's index among `labels`, or -1: as it is written, or else as it is read."""
        indices, texts = self.distinct_labels
        found = label_indices(texts, labels)[indices]
        if self.has_text:
            exact = {label: at for at, label in enumerate(labels)}
            indices, texts = self.written_labels
            as_written = np.array([exact.get(text, -1) for text in texts], np.intp)[indices]
            found = np.where(as_written < 0, found, as_written)
        if self.holds == "text" and self.is_plain and (found < 0).any():
            indices, texts = self.number_labels
            # 1.50 is the label 1.5, unless the column tells the two apart.
            if len(texts) == len(self.written_labels[1]):
                found = np.where(found < 0, label_indices(texts, labels)[indices], found)
        return found

    def complaint(self, row: int, wanted: str) -> str:
        """Why a cell is not `wanted`, such as "a number", and what to do about it."""
        text = self.text[row] or "infinite"
        if text == UNCOMPUTED:
            return f"{self.where(row)} {NO_STORED_VALUE}"
        start = f"{self.where(row)} is {text[:60]!r}"
        if wanted == "a number" and np.isfinite(self.numerals.values[row]):
            usual = f"are in {self.unit[0]!r}" if self.unit[0] else "have no unit"
            return f"{start}, but that column's numbers {usual}. Write it as they are written."
        instead = "" if self.known else ", or pass --category if the column holds labels"
        return f"{start}, which is not {wanted}. Correct or clear it{instead}."

    @cached_property
    def _distinct(self) -> Labelled:
        indices, cells = pd.factorize(self.text.astype(object))
        return indices, list(cells)

    @contextmanager
    def _naming_ambiguous_cells(self) -> Iterator[None]:
        try:
            yield
        except Ambiguous as ambiguity:
            (indices, cells), (index, advice) = self._distinct, ambiguity.args
            where = self.where(int(np.argmax(indices == index)))
            raise InputError(f"{where} is {cells[index]!r}: {advice}.") from None


def _loses_text(cell: str, value: float) -> bool:
    """Whether a code such as 1.10, 007 or one of 16 digits would come back as another."""
    if not _PLAIN_NUMERAL.fullmatch(cell) or float(cell) != value:
        return False
    is_long = len(cell) > 15 and cell.isdigit()
    return is_long or number_text(value) != re.sub(r"\.0+$", "", cell)


def _are_short_codes(labels: set[str]) -> bool:
    """Among EU and SA, NA is a region. Among M and F, or YES and NO, it is a blank."""
    capitals = all(re.fullmatch(r"[A-Z]{2,5}", label) for label in labels)
    return capitals and any(len(label) == 2 for label in labels - {"NO"})
