"""One column's cells, and what they hold: numbers, dates, booleans or text."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.tables.columns.dates import date_order, parse_days
from rspn.tables.columns.numerals import Ambiguous, number_text, parse_numbers

TEXT = np.dtypes.StringDType()
"""A short cell takes 16 bytes this way, a quarter of what a Python string does."""
UNCOMPUTED = "#UNCOMPUTED!"
"""Stands for a formula that was saved without its value."""
ERRORS = frozenset(
    ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"]
)
_MISSING = frozenset(["", "na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "\\n"]) | {
    error.lower() for error in ERRORS
}
NO_NUMBER = _MISSING | {"none", "missing", "unknown", "-", "--", "–", "—", "?", ".", "..", "..."}
"""In lower case, what people write where a number or a date is lacking."""
_DATE_NAME = re.compile(r"date|datum|fecha|timestamp|dteday", re.IGNORECASE)
_SAMPLE = 2000

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Spelling:
    """What settles cells such as 1,234 and 01/02/2024 when their own column does not."""

    decimal: str | None = None
    dates: str | None = None
    usual_decimal: str | None = "."


def tidy(text: str) -> str:
    """Text without stray spaces, and with each accent in its one-character form."""
    return " ".join(unicodedata.normalize("NFC", text.replace("\0", "")).split())


def fold(text: str) -> str:
    """What is left of a label when letter case, letter width and a full stop do not count."""
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".")


def loose_places(labels: list[str]) -> dict[str, int]:
    """Each label's place by its folded text, and a code's also as a spreadsheet saves it again."""
    places = [(fold(label), place) for place, label in enumerate(labels)]
    places += [(text.lstrip("0") or "0", place) for text, place in places if text.isdigit()]
    return dict(reversed(places))


class Column:
    """`text` has every cell as written. `stored` has those saved as numbers, and NaN elsewhere.

    Either may be left out. Parsing gives NaN for a cell that does not fit, and raises only for one
    that can be read in two ways. `where(row)` names a cell in messages.
    """

    def __init__(
        self,
        name: str,
        where: Callable[[int], str],
        spelling: Spelling,
        text: NDArray[Any] | None = None,
        stored: Array | None = None,
    ) -> None:
        self.name, self.where, self.spelling, self.stored = name, where, spelling, stored
        self._written = text

    def overruled(self, kind: str) -> "Column":
        column = Column(self.name, self.where, self.spelling, self._written, self.stored)
        column.kind = kind
        return column

    @property
    def has_text(self) -> bool:
        """False if every cell is a stored number or a blank."""
        return self._written is not None

    @cached_property
    def text(self) -> NDArray[Any]:
        if self._written is None:
            return np.array([number_text(number) for number in self.numbers], TEXT)
        return self._written

    @cached_property
    def kind(self) -> str:
        """One of number, date, boolean, text and empty. A few stray cells do not change it."""
        if self.lacking.all():
            return "empty"
        if self._written is None:
            return "date" if self._counts_days() else "number"
        if self._plain_numbers is None or np.isinf(self._plain_numbers).any():
            sample = {tidy(cell).lower() for cell in self._sample} - NO_NUMBER
            if sample <= {"true", "false"} and self._only(NO_NUMBER | {"true", "false"}).all():
                return "boolean"
            if not any(re.search(r"\d", cell) for cell in sample) and sample:
                return "text"
            if not self._mostly(self.numbers):
                return "date" if self._mostly(self.days) else "text"
        if self._has_leading_zeros():
            return "text"
        return "date" if self._counts_days() else "number"

    @cached_property
    def numbers(self) -> Array:
        values = self._plain_numbers
        if values is None:
            decimal, usual = self.spelling.decimal, self.spelling.usual_decimal
            values = self._parsed(lambda cells: parse_numbers(cells, decimal, usual), self.stored)
        return np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values

    @cached_property
    def days(self) -> Array:
        """Dates as serial numbers. A cell that already is such a number is taken as it is."""
        written = self._parsed(lambda cells: parse_days(cells, self.spelling.dates), None)
        if not (np.isnan(written) & ~self.lacking).any():
            return written
        serial = (self.numbers > 10_000) & (self.numbers < 100_000)
        return np.where(np.isnan(written) & serial, self.numbers, written)

    @property
    def date_order(self) -> str | None:
        return date_order(self._distinct[1])

    @cached_property
    def lacking(self) -> Mask:
        """The cells that say there is no number or date."""
        if self._written is None:
            return np.isnan(np.asarray(self.stored))
        plain = self._plain_numbers
        return self._only(NO_NUMBER) if plain is None else np.isnan(plain)

    @cached_property
    def written_labels(self) -> tuple[NDArray[np.intp], list[str]]:
        """Each cell's place in a list of the tidied texts."""
        places, cells = self._distinct
        return places, [tidy(cell) for cell in cells]

    @cached_property
    def labels(self) -> NDArray[np.object_]:
        """Each cell as a category: "" for a blank, "3" for 3.0, and "TRUE" for true."""
        if self.kind == "number" and not (np.isnan(self.numbers) & ~self.lacking).any():
            places, numbers = pd.factorize(self.numbers, use_na_sentinel=False)
            return np.array([number_text(number) for number in numbers], object)[places]
        places, cells = self.written_labels
        missing = _MISSING if self.kind == "text" else NO_NUMBER
        kept = "NA" if _are_short_codes({c for c in cells if c.lower() not in missing}) else None
        labels = ["" if c.lower() in missing and c != kept else c for c in cells]
        if self.kind == "boolean":
            labels = [label.upper() for label in labels]
        return np.array(labels, object)[places]

    @cached_property
    def _distinct(self) -> tuple[NDArray[np.intp], list[str]]:
        places, cells = pd.factorize(self.text.astype(object))
        return places, list(cells)

    @property
    def _sample(self) -> list[str]:
        return list(self.text[:: 1 + len(self.text) // _SAMPLE].tolist())

    def _only(self, words: frozenset[str]) -> Mask:
        places, cells = self._distinct
        return np.array([cell.strip().lower() in words for cell in cells], bool)[places]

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
        if "_" in "".join(self._sample):  # Python reads 1_2 as 12
            return None
        values = np.full(len(text), np.nan)
        filled = (text != "") & (text != "NA")
        try:
            values[filled] = text[filled].astype(np.float64)
        except ValueError:
            return None
        return values

    def _parsed(self, parse: Callable[[list[str]], list[float]], stored: Array | None) -> Array:
        """Parse each distinct text once, except where `stored` has the value already."""
        places, cells = self._distinct
        if stored is not None:
            as_text = np.bincount(places[np.isnan(stored)], minlength=len(cells))
            cells = [cell if count else "" for cell, count in zip(cells, as_text, strict=True)]
        try:
            values = np.array(parse(cells), np.float64)[places]
        except Ambiguous as doubt:
            place, advice = doubt.args
            raise InputError(
                f"{self.where(int(np.argmax(places == place)))} is {cells[place]!r}: {advice}."
            ) from None
        return values if stored is None else np.where(np.isnan(stored), values, stored)

    def _mostly(self, values: Array) -> bool:
        filled = (~self.lacking).sum()
        strays = filled - np.isfinite(values).sum()
        if strays <= max(1, filled / 100):
            return bool(strays <= filled / 5)
        return bool(strays <= filled / 10) and len(np.unique(values)) > 12

    def _has_leading_zeros(self) -> bool:
        zeros = self.text[(self.text >= "00") & (self.text < "0:")]  # ":" follows "9"
        return bool(np.strings.isdigit(zeros).any())

    def _counts_days(self) -> bool:
        """Whether the numbers are dates such as 19580329, or serial numbers under a date's name."""
        low, high = np.nanmin(self.numbers), np.nanmax(self.numbers)
        if low >= 1800_01_01 and high <= 2199_12_31:
            return bool((np.isnan(self.days) == np.isnan(self.numbers)).all())
        return bool(low > 15_000 and high < 75_000 and _DATE_NAME.search(self.name))


def _are_short_codes(labels: set[str]) -> bool:
    """Among EU and SA, NA is a region. Among M and F, or YES and NO, it is a blank."""
    capitals = all(re.fullmatch(r"[A-Z]{2,5}", label) for label in labels)
    return capitals and any(len(label) == 2 for label in labels - {"NO"})
