"""One cell that names a period or a part of one, such as Q3 2021, 202105, March or W05."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from rspn.tables.columns.dates import MONTH_NAMES, MONTHS

_YEAR = r"(?:[fc]y ?)?(?P<year>(?:1[6-9]|2[01])\d\d)"
_SHORT = r"(?:[fc]y ?|['’])?(?P<yy>\d\d)"
_NUMBER, _GAP = r"(?P<number>\d\d?)", r"[-/_ ,.]*"
_MARKS = {
    "quarter": "q qtr quarter",
    "week": "w wk week cw kw",
    "month": "m month p period",
}
_PERIOD_OF = {mark: period for period, marks in _MARKS.items() for mark in marks.split()}
_NAME = rf"(?P<name>{'|'.join(MONTHS)})\.?"
_MARKED = rf"(?P<mark>{'|'.join(_PERIOD_OF)})\.? ?{_NUMBER}"
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        _YEAR,
        _NUMBER,
        _NAME,
        _MARKED,
        rf"[fc]y ?{_SHORT}",
        rf"{_YEAR}[-/_ ]?{_NUMBER}",
        rf"{_NUMBER}[-/_ .]{_YEAR}",
        *(f"{_YEAR}{_GAP}{part}" for part in (_NAME, _MARKED)),
        *(f"{part}{_GAP}{_YEAR}" for part in (_NAME, _MARKED)),
        rf"{_NAME}{_GAP}{_SHORT}",
        rf"{_MARKED}(?!\d){_GAP}{_SHORT}",
        rf"{_SHORT}{_GAP}{_MARKED}",
        *(rf"{_NUMBER}(?P<mark>q){_GAP}{year}" for year in (_YEAR, _SHORT)),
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


@lru_cache(4096)
def period_in(cell: str) -> Period | None:
    """None if the cell is anything else, such as a whole date."""
    cell = unicodedata.normalize("NFKC", cell)
    match = next(filter(None, (form.fullmatch(cell) for form in _FORMS)), None)
    if match is None:
        return None
    parts, template = match.groupdict(), cell
    name, digits, year = parts.get("name"), parts.get("number"), parts.get("year", parts.get("yy"))
    for part in sorted(parts.keys() - {"mark"}, key=match.start, reverse=True):
        field = _name_field(parts[part]) if part == "name" else part
        template = f"{template[: match.start(part)]}{{{field}}}{template[match.end(part) :]}"
    number = MONTHS[name.lower()] if name else int(digits) if digits else None
    kind = "month" if name else _PERIOD_OF.get(parts.get("mark", "").lower())
    return Period(int(year) if year else None, number, kind, template, digits or "")


def fields(year: int, number: int) -> dict[str, int | str]:
    """What a template's fields stand for."""
    name = MONTH_NAMES[(number - 1) % 12].title()
    names = {"Month": name, "Mon": name[:3]}
    cased = {case(field): case(x) for field, x in names.items() for case in (str.upper, str.lower)}
    short = {"yy": f"{year % 100:02}", "next": f"{(year + 1) % 100:02}"}
    return {"year": year, **short, "number": number, **names, **cased}


def _name_field(name: str) -> str:
    field = "Month" if name.lower() in MONTH_NAMES and len(name) > 3 else "Mon"
    return field.upper() if name.isupper() else field.lower() if name.islower() else field
