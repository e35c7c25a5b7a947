"""Dates as people write them, and as a spreadsheet counts them: days since 1899-12-30."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rspn.tables.columns.months import ENGLISH, month_named
from rspn.tables.columns.numerals import Ambiguous
from rspn.tables.columns.zones import Zone, on_one_clock

YEAR = 365.25
EPOCH = datetime(1899, 12, 30)
_DAY = timedelta(days=1)
_TIME = re.compile(
    r"(?:^|,? +(?:at )?|t)(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)?"
    r"(?: (?:a?[ecmp][sd]t|[cew]es?t|[bijh]st|uhr))?"  # local times stay as they are written
    r" ?(?P<zone>z|utc|gmt|(?:utc|gmt)?(?P<hours>[-+]\d\d):?(?P<minutes>\d\d)?)?$"
)
_ISO = re.compile(r"(?:[12]\d{3}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d)?)?)?", re.ASCII)
_PREFIX = re.compile(
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?|w/?[bce]|week (?:of|[a-z]+ing)) "
)
_RANGE = re.compile(r"(.{8,}?)(?: [-–] | to |/(?=\d{4}-))(.{8,})")
_YEAR, _SHORT = r"(?P<year>[12]\d{3})", r"(?P<year>[12]\d{3}|\d\d)"
_DAY_PART, _NAME = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<name>[^\W\d_]{3,10})\.?"
_FORMS = [
    re.compile(form)
    for form in (
        rf"{_YEAR}(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)?(?:\.0)?",  # pandas adds .0 once a cell is blank
        rf"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark){_SHORT}",
        rf"{_DAY_PART}(?: de |[- /])?{_NAME}(?: de |,?[- /]?){_SHORT}",
        rf"{_YEAR}年 ?(?P<month>\d\d?)月 ?(?P<day>\d\d?)日",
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
CYCLES = {"hour": 24, "weekday": 7, "month": 12, "year": 8}
"""The parts of a date that a category may follow, and how many values each one has."""
_COST_OF_A_YEAR_AHEAD = {"past": 100.0, None: 2.0, "future": 0.2}
_COST_OF_A_YEAR_AGO = 0.25
"""Beside a cost of 1 for each year that a column spans. So a lone 35 is 2035, and 45 is 1945."""


class Dates(NamedTuple):
    """Days, with NaN for a cell that is no date, and how they were read, as a Profile has it."""

    days: NDArray[np.float64]
    order: str | None
    first_year: int | None
    zone: Zone | None
    has_short_years: bool


def read_dates(
    texts: Sequence[str],
    order: str | None,
    first_year: int | None = None,
    zone: Zone | None = None,
    tense: str | None = None,
) -> Dates:
    """A column's distinct cells. `order` is "dmy" or "mdy", for cells that do not show it.

    `first_year` and `zone` are found from the cells unless they are given. `tense` says that the
    dates lie in the "past" or the "future".
    """
    if (days := _iso_days(texts)) is not None:
        iso_years = np.unique(to_stamps(days[~np.isnan(days)]).astype("M8[Y]")).astype(int) + 1970
        first_year = first_year or first_year_of(set(iso_years.tolist()), tense)
        return Dates(days, order, first_year, zone, False)
    parts = [_parts(text) for text in texts]
    order = _shown_order(parts) or order
    if order is None:
        for index, part in enumerate(parts):
            if part and "first" in part and _days(part, "dmy", 1940) > 0 and _is_two_way(part):
                raise Ambiguous(index, "the day or the month may come first. Pass --dates")
    years = set(map(int, {part["year"] for part in parts if part and "year" in part}))
    first_year = first_year or first_year_of(years, tense)
    local = [_days(p, order or "dmy", first_year or 0) if p else math.nan for p in parts]
    offsets = [p.get("offset", math.nan) if p else math.nan for p in parts]
    days, zone = on_one_clock(np.array(local, float), np.array(offsets, float), zone)
    return Dates(days, order, first_year, zone, min(years, default=100) < 100)


def parse_days(texts: Sequence[str], order: str) -> list[float]:
    """Each cell on its own, as it is written, with NaN for any that is not a date."""
    cells = ([_parts(text)] for text in texts)
    return [_days(c[0], _shown_order(c) or order, 1940) if c[0] else math.nan for c in cells]


def utc_offsets(texts: Sequence[str]) -> NDArray[np.float64]:
    """Of cells that are dates, in minutes, or NaN where one shows none."""
    with suppress(ValueError):  # the quick way, for times that a program wrote
        offsets = [datetime.fromisoformat(text).utcoffset() for text in texts]
        return np.array([math.nan if x is None else x.total_seconds() / 60 for x in offsets])
    return np.array([(_parts(text) or {}).get("offset", math.nan) for text in texts], float)


def index_in(cycle: str, day: Any, floor: Callable[[Any], Any]) -> Any:
    """Where a day lies in one of CYCLES, for arrays or for formulas. Exact from 1900 to 2099."""
    hours = floor(day * 24 + 1e-4)
    days = floor(hours / 24)
    years = floor(((days - 61) * 4 + 3) / 1461)  # they start in March, so leap days come last
    months = years * 12 + floor(((days - 61 - floor(years * 365.25)) * 5 + 2) / 153) + 2
    count = {"hour": hours, "weekday": days, "month": months, "year": floor(months / 12)}[cycle]
    return count - floor(count / CYCLES[cycle]) * CYCLES[cycle]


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


def _iso_days(texts: Sequence[str]) -> NDArray[np.float64] | None:
    """The quick way, for times that a program wrote. It gives the same bits as the other."""
    if all(map(_ISO.fullmatch, texts)):
        with suppress(ValueError):
            stamps = np.array(texts, "M8[s]")
            days = stamps.astype("M8[D]")
            return to_days(days) + (stamps - days) / np.timedelta64(1, "s") / 86400
    return None


def _parts(text: str) -> Parts | None:
    text = unicodedata.normalize("NFKC", text[:64]).strip().lower()
    parts: Parts = {"time": 0.0}
    if time := _TIME.search(text):
        hour, minute, second, half = time.groups()[:4]
        hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
        parts["time"] = (hours * 3600 + int(minute) * 60 + float(second or 0)) / 86400
        text = text[: time.start()]
        if not text:
            return parts
        if time["zone"]:
            east = time["hours"] or "+00"
            parts["offset"] = int(east) * 60 + int(east[0] + (time["minutes"] or "0"))
    text = _PREFIX.sub("", text)
    for form in _FORMS:
        if match := form.fullmatch(text):
            return parts | match.groupdict()
    if (ends := _RANGE.fullmatch(text)) and _parts(ends[2]):  # a range stands for its first day
        return _parts(ends[1])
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


def first_year_of(years: set[int], tense: str | None) -> int | None:
    """The start of the hundred years in which the column's years lie closest, and near today."""
    if not years:
        return None
    today, short = date.today().year, [year for year in years if year < 100]
    full = years.difference(short)

    def ends(first: int) -> tuple[int, int]:
        placed = [*full, *(first + (year - first) % 100 for year in short)]
        return min(placed), max(placed)

    def cost(span: tuple[int, int]) -> float:
        ahead = span[1] - today
        distance = max(ahead * _COST_OF_A_YEAR_AHEAD[tense], -ahead * _COST_OF_A_YEAR_AGO)
        return span[1] - span[0] + distance

    firsts = [century + year for year in sorted(short) for century in (1900, 2000)]
    low, high = min(map(ends, firsts or [0]), key=cost)
    # Later tables may reach out on both sides.
    first = max((low + high + 1) // 2 - 50, high - 99)
    return min(first, max(today, high) - 99) if tense == "past" else first


def _days(parts: Parts, order: str, first_year: int) -> float:
    if "year" not in parts:
        return float(parts["time"])
    year = int(parts["year"])
    if year < 100:
        year = first_year + (year - first_year) % 100
    day, month = parts.get("day") or 1, parts.get("month", 1)
    if "first" in parts:
        day, month = (parts["first"], parts["second"])[:: 1 if order == "dmy" else -1]
    elif "name" in parts:
        # With no day, a name in any language would make dates of labels such as `Set 12`.
        month = (month_named if parts.get("day") else ENGLISH.get)(parts["name"]) or 0
    elif "quarter" in parts:
        month = 3 * int(parts["quarter"]) - 2
    try:
        if "week" in parts:
            return (datetime.fromisocalendar(year, int(parts["week"]), 1) - EPOCH) / _DAY
        return (datetime(year, int(month), int(day)) - EPOCH) / _DAY + float(parts["time"])
    except ValueError:
        return math.nan
