"""Numbers as people write them: 1.202,50, $1,202.50, 2%, (12), 39 mm."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪฿]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|kr\.?|zł)"
_WRITTEN = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])? ?(?P<currency>{_CURRENCY})? ?(?P<inner>[-+(])?"
    r"(?P<digits>\d{1,3}(?:[ ']\d{3})+(?:[.,]\d+)?|\d[\d.,]*|[.,]\d+)(?P<power>[eE][-+]?\d+)?"
    rf"(?P<unit> ?(?:%|{_CURRENCY}|°[CF]?|[kcm]?m|[km]?g|ml|lbs?)| [^\W\d][\w/]{{0,7}})?"
    r"(?P<close>[-)])?",
    re.ASCII,
)
_SHAPES = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}})"
        rf"(?:[{mark}]\d*)?"
    )
    for mark, other in (".,", ",.")
}
_MINUS_SIGNS = str.maketrans({"−": "-", "–": "-", "’": "'"})
_SAME_UNIT = {"US$": "$", "USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹"}
_SAME_UNIT |= {"kr.": "kr", "lbs": "lb"}
_NEARLY_ALL = 0.9

Array = NDArray[np.float64]


class Ambiguous(ValueError):
    """A cell that can be read in two ways. Its arguments are the cell's index and the advice."""


class Numerals(NamedTuple):
    """Each cell's number or NaN, with 2% as 0.02, and its unit or "". None if no cell has one."""

    values: Array
    units: NDArray[np.object_] | None

    @classmethod
    def of(cls, values: Array, units: NDArray[np.object_] | None = None) -> "Numerals":
        infinite = np.isinf(values)
        return cls(np.where(infinite, np.nan, values) if infinite.any() else values, units)

    def usual_unit(self) -> tuple[str, bool]:
        """The column's unit or "", and whether its numbers in that unit are fractions.

        A currency may be left off most cells. A word may not, since it might be "million".
        """
        values, unit = self.values[~np.isnan(self.values)], ""
        if self.units is not None:
            units = self.units[~np.isnan(self.values)]
            counts = Counter(units.tolist())
            bare = counts.pop("", 0)
            commonest, count = counts.most_common(1)[0] if counts else ("", 0)
            least = 0 if _is_currency(commonest) else 0.5 if commonest == "%" else _NEARLY_ALL
            unit = commonest if count >= least * (count + bare) else ""
            values = values[units == unit]
        return unit, bool(np.sum(np.abs(values) <= 1) >= _NEARLY_ALL * len(values))

    def in_unit(self, unit: str, fractions: bool) -> Array:
        """The values, with NaN for a cell in another unit. A bare number is in the column's.

        A workbook stores $5 as 5 and 30% as 0.3, and saves them in a CSV with their signs. So
        numbers with no unit may come with a currency, and fractions as percentages.
        """
        values, units = self
        wrong = np.zeros(len(values), bool)
        if unit == "%" and fractions:  # a bare 30 among these is not 3000%
            wrong = (np.abs(values) >= 2) & (True if units is None else units == "")
        if units is not None:
            allowed = ["", unit]
            if not unit:
                allowed += filter(_is_currency, self.usual_unit()[:1])
                allowed += ["%"] * bool(fractions and (np.abs(values[units == "%"]) > 0.01).any())
            wrong |= ~np.any([units == own for own in allowed], 0)
        return np.where(wrong, np.nan, values) if wrong.any() else values


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The mark that the cells themselves show to be decimal. 1,234 shows nothing."""
    return _shown_mark([m["digits"] for m in map(_match, texts) if m])


def read_numerals(texts: Sequence[str], decimal: str | None, usual: str | None) -> Numerals:
    """A column's distinct cells. The decimal mark is what they show, or `decimal`, or `usual`."""
    matches = [_match(text) for text in texts]
    digits = [m["digits"] for m in matches if m]
    mark = _shown_mark(digits) or decimal or _mark_left_over(digits) or usual
    if mark is None:
        for index, m in enumerate(matches):
            if m and _value(m, ".") != _value(m, ",") and not math.isnan(_value(m, ".")):
                raise Ambiguous(index, "its mark may be decimal or for thousands. Pass --decimal")
    values = np.array([_value(m, mark or ".") if m else math.nan for m in matches], np.float64)
    units = [_unit(m) if m else "" for m in matches]
    return Numerals(values, np.array(units, object) if any(units) else None)


def parse_numbers(texts: Sequence[str], decimal: str | None, usual: str | None) -> list[float]:
    """As `read_numerals`, whatever each cell's unit, with NaN for any that is no number."""
    return list(read_numerals(texts, decimal, usual).values.tolist())


def parse_each(texts: list[str], decimal: str | None, unit: str | None, fractions: bool) -> Array:
    """For a stream, where no cell's number may depend on the others. A `unit` of None is any."""
    if decimal == "." and unit != "%" and "_" not in "".join(texts):  # Python reads 1_2 as 12
        with suppress(ValueError):  # the quick way, for numbers that a program wrote
            return np.fromiter(map(float, texts), float, len(texts))
    return np.array([_parse_one(text, decimal, unit, fractions) for text in texts])


def number_text(number: float) -> str:
    """3.0 as "3", the way a spreadsheet shows it."""
    return "" if math.isnan(number) else repr(float(number) + 0.0).removesuffix(".0")


def _parse_one(text: str, decimal: str | None, unit: str | None, fractions: bool) -> float:
    if unit != "%" and "_" not in text and (decimal == "." or "." not in text):
        with suppress(ValueError):
            return float(text.replace(",", ".") if decimal == "," else text)
    try:
        numerals = read_numerals([text], decimal, decimal)
    except Ambiguous:
        return math.nan
    is_usual = unit is None or (numerals.units is not None and numerals.units[0] == unit)
    return float((numerals.values if is_usual else numerals.in_unit(unit or "", fractions))[0])


def _match(text: str) -> re.Match[str] | None:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_MINUS_SIGNS)
    return _WRITTEN.fullmatch(text.strip().removeprefix("'")) if len(text) < 64 else None


def _shown_mark(digits: list[str]) -> str | None:
    fits = [(bool(_SHAPES["."].fullmatch(d)), bool(_SHAPES[","].fullmatch(d))) for d in digits]
    points, commas = fits.count((True, False)), fits.count((False, True))
    return None if points == commas else "." if points > commas else ","


def _mark_left_over(digits: list[str]) -> str | None:
    """Among 985 and 4.500, the point parts thousands: a decimal's last zero would be cut too."""
    if any(d.isdigit() and 1 < len(d) < 4 for d in digits):
        for grouping, mark in (".,", ",."):
            if any(grouping in d and d.endswith("0") for d in digits):
                return mark
    return None


def _unit(match: re.Match[str]) -> str:
    unit = (match["currency"] or match["unit"] or "").strip()
    return _SAME_UNIT.get(unit, unit)


def _is_currency(unit: str) -> bool:
    return bool(re.fullmatch(_CURRENCY, unit))


def _value(match: re.Match[str], mark: str) -> float:
    signs = "".join(match[part] or "" for part in ("open", "sign", "inner", "close"))
    if signs not in ("", "+", "-", "()") or not _SHAPES[mark].fullmatch(match["digits"]):
        return math.nan
    whole, _, fraction = match["digits"].partition(mark)
    power = int((match["power"] or "e0")[1:]) - 2 * (_unit(match) == "%")
    value = float(f"{''.join(filter(str.isdigit, whole))}.{fraction}0e{power}")
    return -value if signs in ("-", "()") else value
