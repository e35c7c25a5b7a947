"""Cells that name a period or a part of one, such as Q3 2021, 202105, March or W05."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rspn.tables.columns.cells import Array
from rspn.tables.columns.column import Column
from rspn.tables.columns.months import all_names, month_named

_FISCAL, _FULL = r"(?:[fc]y ?)", r"(?P<year>(?:1[6-9]|2[01])\d\d)"
_YEAR, _SHORT = rf"{_FISCAL}?{_FULL}", rf"(?:{_FISCAL}|['’])?(?P<yy>\d\d)"
_NEXT = r"[-/–](?:(?P<next>\d\d)|(?P<next_year>\d{4}))"
_SPANS = _YEAR + _NEXT, rf"{_FISCAL}(?P<yy>\d\d){_NEXT}"
_NUMBER, _GAP = r"(?P<number>\d\d?)", r"[-/_ ,.]*"
_MARKS = {
    "half": "h s half",
    "quarter": "q t qtr quarter quartal trim",
    "month": "m month monat",
    "period": "p period periode",
    "week": "w wk week cw kw woche",
}
_PERIOD_OF = {mark: period for period, marks in _MARKS.items() for mark in marks.split()}
_MARK = rf"(?P<mark>{'|'.join(_PERIOD_OF)})"
_NAME = r"(?P<name>[^\W\d_]{3,}\.?)"
_PARTS = rf"{_MARK}[._]? ?{_NUMBER}(?!\d)", rf"{_NUMBER}(?:\.|st|nd|rd|th)? ?{_MARK}", _NAME
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"{_YEAR}a?",  # for "actual"
        _NUMBER,
        *_PARTS,
        rf"{_MARK}[._]? ?(?P<number>\d{{3}})",
        rf"{_NUMBER}{_GAP}{_NAME}",  # as in 01-Jan, 02-Feb
        rf"{_FISCAL}(?P<yy>\d\d)",
        rf"{_YEAR}[-/_ .]?{_NUMBER}",
        rf"{_NUMBER}[-/_ .]{_YEAR}",
        rf"{_FULL}年 ?{_NUMBER}月",
        *_SPANS,
        r"(?P<number>0[1-9]|1[0-2])/(?P<yy>\d\d)",
        *(f"{part}{_GAP}{year}" for year in (_YEAR, _SHORT, *_SPANS) for part in _PARTS),
        *(f"{year}{_GAP}{part}" for year in (_YEAR, _SHORT, *_SPANS) for part in _PARTS),
    )
]


class Period(NamedTuple):
    """What a cell shows. `template` is the cell with the `fields` in place of what varies."""

    year: int | None
    """Under 100 if it has two digits."""
    number: int | None
    """Of the month, the quarter or the week."""
    kind: str | None
    """Which of those, if the cell says so."""
    template: str
    digits: str
    """The number as it is written."""
    name: str
    """The month's name as it is written."""


@lru_cache(4096)
def period_in(cell: str) -> Period | None:
    """None if the cell is anything else, such as a whole date."""
    cell = unicodedata.normalize("NFKC", cell)
    matches = filter(None, (form.fullmatch(cell) for form in _FORMS))
    return next(filter(None, map(_period, matches)), None)


def fields(year: int, number: int, months: list[str]) -> dict[str, int | str]:
    """What a template's fields stand for."""
    short = {"yy": f"{year % 100:02}", "next": f"{(year + 1) % 100:02}"}
    name = months[number - 1] if months else ""
    ending = {1: "st", 2: "nd", 3: "rd"}.get(number, "th")
    return {
        **short,
        "year": year,
        "next_year": year + 1,
        "number": number,
        "name": name,
        "th": ending,
    }


def _period(match: re.Match[str]) -> Period | None:
    parts = {part: text for part, text in match.groupdict().items() if text}
    name, digits, year = parts.get("name", ""), parts.get("number", ""), None
    if text := parts.get("year", parts.get("yy")):
        year = int(text)
        if int(parts.get("next", parts.get("next_year", year + 1))) % 100 != (year + 1) % 100:
            return None
    number = int(digits) if digits else None
    if name and (month_named(name) is None or number not in (None, month_named(name))):
        return None
    template = match.string
    for part in sorted(parts.keys() - {"mark"}, key=match.start, reverse=True):
        template = f"{template[: match.start(part)]}{{{part}}}{template[match.end(part) :]}"
    template = re.sub(r"(?<=\{number\})(st|nd|rd|th)", "{th}", template)
    kind = "month" if name else _PERIOD_OF.get(parts.get("mark", "").lower())
    return Period(year, month_named(name) or number, kind, template, digits, name)


class Cells(NamedTuple):
    """What a column's distinct cells show, and each row's index among them."""

    periods: list[Period | None]
    indices: NDArray[np.intp]
    filled: int

    @classmethod
    def of(cls, column: Column) -> "Cells":
        indices, labels = column.distinct_labels
        filled = [label for label in labels if label]
        some = any(map(period_in, filled[:: 1 + len(filled) // 20]))  # spares a column of dates
        periods = [period_in(label) if some else None for label in labels]
        return cls(_read_together(periods, labels), indices, len(filled))

    def shows(self, part: str) -> bool:
        """Whether most of the distinct cells do."""
        return 2 * sum(getattr(p, part) is not None for p in self.periods if p) > self.filled

    def each(self, part: str) -> Array:
        return np.array([p and getattr(p, part) for p in self.periods], np.float64)[self.indices]

    def template(self) -> str:
        periods = [period for period in self.periods if period]
        usual = Counter(period.template for period in periods).most_common(1)[0][0]
        digits = [period.digits for period in periods]
        is_padded = any(x.startswith("0") and len(x) == 2 for x in digits) or (
            usual != "{number}" and all(len(x) == 2 for x in digits)
        )
        return usual.replace("{number}", "{number:02}") if is_padded else usual

    def months(self) -> list[str]:
        """The twelve names in the column's own spelling, if it has names."""
        counts = Counter((p.number or 0, p.name) for p in self.periods if p and p.name)
        return all_names(dict(pair for pair, _ in counts.most_common()[::-1])) if counts else []


def _read_together(periods: list[Period | None], labels: list[str]) -> list[Period | None]:
    """Settle the cells that mean one thing or another by their neighbours."""
    found = [period for period in periods if period]

    def is_span(period: Period) -> bool:
        is_bare = period.kind is None and period.year is not None and len(period.digits) == 2
        return is_bare and period.number == ((period.year or 0) + 1) % 100

    if len(found) > 1 and sum(map(is_span, found)) > 0.9 * len(found):  # 2011/12 is no December
        return [
            p._replace(number=None, digits="", template=p.template.replace("{number}", "{next}"))
            if p and is_span(p)
            else p
            for p in periods
        ]
    short = [int(label) for label in labels if re.fullmatch(r"[1-9]\d{3}", label)]
    if len(short) > 0.9 * len(labels) and _skip_to_new_years(np.array(short)):
        return [
            Period(int(x[:2]), int(x[2:]), None, "{yy}{number}", x[2:], "") if x.isdigit() else None
            for x in labels
        ]
    if any(p.template == "{year}.{number}" and p.digits[0] == "0" for p in found):
        return [period_in(label.ljust(7, "0")) for label in labels]  # 2021.10 saved as a number
    # Beside 10-Nov, the 10 of 10-Oct is a year, and not the month's own number.
    if any(p.name and p.year is not None for p in found):
        return [
            p._replace(year=p.number, digits="", template=p.template.replace("{number}", "{yy}"))
            if p and p.name and p.digits
            else p
            for p in periods
        ]
    return periods


def _skip_to_new_years(numbers: NDArray[np.int64]) -> bool:
    """As 2352 does to 2401, or 2312. Years, or numbers that only count, pass through 2399."""
    gaps = np.diff(np.sort(numbers))
    are_within = (numbers % 100 >= 1) & (numbers % 100 <= 53)
    return bool(are_within.all() and np.isin(gaps, (48, 49, 89)).any() and np.median(gaps) == 1)
