"""Dates as people write them, and as a spreadsheet counts them: days since 1899-12-30."""

import math
import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rspn.tables.columns.numerals import Ambiguous

YEAR = 365.25
EPOCH = datetime(1899, 12, 30)
_DAY = timedelta(days=1)
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, None)
}
_TIME = re.compile(
    r"(?:^|,? +|t)(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)?"
    r" ?(?:z|utc|gmt|[-+]\d\d:?(?:\d\d)?)?$"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_YEAR, _SHORT = r"(?P<year>[12]\d{3})", r"(?P<year>[12]\d{3}|\d\d)"
_DAY_PART, _NAME = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<name>[a-z]{3,9})\.?"
_FORMS = [
    re.compile(form)
    for form in (
        rf"{_YEAR}(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)?",
        rf"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark){_SHORT}",
        rf"{_DAY_PART}[- /]?{_NAME},?[- /]?{_SHORT}",
        rf"{_NAME}[- /]{_DAY_PART},?[- /]{_SHORT}",
        rf"{_YEAR}[- /]{_NAME}(?:[- /]{_DAY_PART})?",
        rf"{_NAME},?[- /]{_SHORT}",
        rf"{_YEAR}[-/m](?P<month>\d\d?)",
        rf"(?P<month>\d\d?)[-/]{_YEAR}",
        rf"{_YEAR}[- ]?q(?P<quarter>[1-4])",
        rf"q(?P<quarter>[1-4])[- /]?{_YEAR}",
        rf"{_YEAR}-?w(?P<week>\d\d)",
    )
]
Parts = dict[str, Any]


def parse_days(texts: Sequence[str], order: str | None) -> list[float]:
    """A column's distinct cells as days, with NaN for any that is not a date.

    A time zone is dropped, since daily rhythms follow the local clock. `order` is "dmy" or "mdy",
    for cells that do not show which comes first.
    """
    parts = [_parts(text) for text in texts]
    order = _shown_order(parts) or order
    if order is None:
        for place, part in enumerate(parts):
            if part and "first" in part and _days(part, "dmy") > 0 and _is_two_way(part):
                raise Ambiguous(place, "the day or the month may come first. Pass --dates")
    return [_days(part, order or "dmy") if part else math.nan for part in parts]


def date_order(texts: Sequence[str]) -> str | None:
    return _shown_order([_parts(text) for text in texts])


def to_stamps(days: ArrayLike) -> NDArray[np.datetime64]:
    return np.datetime64(EPOCH, "ms") + np.round(np.multiply(days, 864e5)).astype("m8[ms]")


def to_days(stamps: Any) -> NDArray[np.float64]:
    return (np.asarray(stamps, "M8[ms]") - np.datetime64(EPOCH, "ms")) / np.timedelta64(1, "D")


def duration_text(days: float) -> str:
    """1.5 as 36:00:00."""
    if days < 0:
        return f"-{duration_text(-days)}"
    minutes, seconds = divmod(round(days * 86400, 3), 60)
    fraction = f"{seconds % 1:.3f}"[1:].removesuffix(".000")
    return f"{int(minutes // 60):02}:{int(minutes % 60):02}:{int(seconds):02}{fraction}"


def _parts(text: str) -> Parts | None:
    text = unicodedata.normalize("NFKC", text[:64]).strip().lower()
    parts: Parts = {"time": 0.0}
    if time := _TIME.search(text):
        hour, minute, second, half = time.groups()
        hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
        parts["time"] = (hours * 3600 + int(minute) * 60 + float(second or 0)) / 86400
        text = text[: time.start()]
        if not text:
            return parts
    text = _WEEKDAY.sub("", text)
    for form in _FORMS:
        if match := form.fullmatch(text):
            return parts | match.groupdict()
    return None


def _is_two_way(parts: Parts) -> bool:
    return int(parts["first"]) != int(parts["second"])


def _shown_order(column: list[Parts | None]) -> str | None:
    open_parts = [parts for parts in column if parts and "first" in parts]
    firsts, seconds = ({int(parts[key]) for parts in open_parts} for key in ("first", "second"))
    past_twelve = [sum(number > 12 for number in numbers) for numbers in (firsts, seconds)]
    if past_twelve[0] != past_twelve[1]:
        return "dmy" if past_twelve[0] > past_twelve[1] else "mdy"
    if any(parts["mark"] == "." for parts in open_parts):
        return "dmy"
    # Over several years, a part that is always 1 is the first of the month, and not January.
    if len({parts["year"] for parts in open_parts}) > 1 and len(firsts | seconds) > 3:
        return "dmy" if firsts == {1} else "mdy" if seconds == {1} else None
    return None


def _days(parts: Parts, order: str) -> float:
    if "year" not in parts:
        return float(parts["time"])
    year = int(parts["year"])
    if year < 100:
        year += 2000 if year < 40 else 1900
    day, month = parts.get("day") or 1, parts.get("month", 1)
    if "first" in parts:
        day, month = (parts["first"], parts["second"])[:: 1 if order == "dmy" else -1]
    elif "name" in parts:
        month = _MONTHS.get(parts["name"], 0)
    elif "quarter" in parts:
        month = 3 * int(parts["quarter"]) - 2
    try:
        if "week" in parts:
            return (datetime.fromisocalendar(year, int(parts["week"]), 1) - EPOCH) / _DAY
        return (datetime(year, int(month), int(day)) - EPOCH) / _DAY + float(parts["time"])
    except ValueError:
        return math.nan
