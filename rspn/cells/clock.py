"""A forecast's clock as formulas."""

import datetime
import itertools
import string

import numpy as np

from rspn.cells.expressions import Expr, apply, literal, total, where
from rspn.cells.fields import Fields
from rspn.cells.operations import HUGE, LAST_DAY
from rspn.tables.columns.dates import YEAR, index_in, to_days
from rspn.tables.time import Clock
from rspn.tables.time.days import DAY, MONDAY, WEEK

_MONTH_FORMATS = {"year": "yyyy", "yy": "yy", "number": "mm", "mon": "mmm", "month": "mmmm"}
_ROUNDING = 1e-8
_NEW_YEAR_1901 = 367
_HOLIDAY_YEARS = 10


def count(clock: Clock, time: Expr) -> Expr:
    """Steps since a fixed time, so that `Clock.ticks` is a difference of these, rounded.

    A time in a closure counts as the last open one before it.
    """
    if clock.unit not in ("number", "day"):
        month, _, year = _calendar(_floor(time))
        return (year * 12 + month) / clock.step
    if not clock.open:
        return time / clock.step
    since = time - (MONDAY + clock.open[0] / DAY - clock.step / 2)
    within, begun = apply("mod", since, 7), []
    for first, end in itertools.pairwise(_stretches(clock)):
        start = (clock.open[first] - clock.open[0]) / DAY
        steps = _floor((within - start) / clock.step) + 1
        begun.append(apply("max", 0, apply("min", end - first, steps)))
    return _floor(since / 7) * len(clock.open) + total(begun) - 1


def times(clock: Clock, origin: Expr, ticks: Expr) -> Expr:
    """As `Clock.times`: the time so many steps after `origin`, or before it."""
    if clock.unit not in ("number", "day"):
        return apply(clock.unit, origin, ticks * clock.step)
    if not clock.open:
        return origin + ticks * clock.step
    # Each closure that is passed adds its length.
    steps, start, skipped = len(clock.open), count(clock, origin), []
    for end in _stretches(clock)[1:]:
        length = (clock.open[end % steps] - clock.open[end - 1]) % WEEK / DAY - clock.step
        if abs(length) > _ROUNDING:
            passed = _floor((start + ticks - end) / steps) - _floor((start - end) / steps)
            skipped.append(passed * length)
    return origin + ticks * clock.step + total(skipped)


def typed_time(clock: Clock, number: Expr) -> Expr:
    """A serial day as it is, and a number such as 202201 as its period's first day."""
    spelling = clock.spelling
    if not spelling or list(spelling.templates.values()) != ["{year}{number:02}"]:
        return number
    year, within = _floor(number / 100), apply("mod", number, 100) - 1
    months = (year - 1901) * 12  # from 1901, since programs differ on February 1900
    if spelling.period == "week":
        latest = apply("month", _NEW_YEAR_1901, months) + (3 + spelling.shift)
        first = latest - apply("mod", latest - MONDAY, 7) + 7 * within
    else:
        first = apply("month", _NEW_YEAR_1901, months + within * clock.step)
    return where(number < LAST_DAY, number, first)


def time_kind(clock: Clock) -> str:
    """The kind of field that holds a time: "number", "date" or "moment"."""
    if clock.unit == "number":
        return "number"
    return "moment" if clock.step % 1 or any(time % DAY for time in clock.open) else "date"


def time_format(clock: Clock) -> str:
    """A number format that shows a time as its owner thinks of it."""
    spelling = clock.spelling
    if spelling and spelling.period == "month" and len(spelling.templates) == 1:
        parts = string.Formatter().parse(spelling.templates[spelling.name])
        return "".join(
            "".join(f"\\{mark}" for mark in text) + _MONTH_FORMATS.get((field or "").lower(), "")
            for text, field, _, _ in parts
        )
    if clock.unit not in ("number", "day"):
        return "yyyy" if clock.step % 12 == 0 else "mmm yyyy"
    formats = {"number": "General", "date": "yyyy-mm-dd", "moment": "yyyy-mm-dd hh:mm"}
    return formats[time_kind(clock)]


def period_label(clock: Clock, time: Expr) -> Expr | None:
    """The user's own text for a week or a quarter, which no number format can show."""
    spelling = clock.spelling
    if not spelling or spelling.period not in ("week", "quarter", "year"):
        return None
    day = _floor(time)
    if spelling.period == "week":
        day = day - apply("mod", day - MONDAY, 7) + (3 - spelling.shift)
    month, new_year, year = _calendar(day)
    number = _floor((day - new_year) / 7 if spelling.period == "week" else month / 3) + 1
    label = literal("")
    for text, field, padding, _ in string.Formatter().parse(" ".join(spelling.templates.values())):
        label = apply("join", label, text) if text else label
        if field:
            value = {"year": year, "yy": apply("mod", year, 100), "number": number}[field]
            if padding or field == "yy":
                label = apply("join", label, where(value < 10, "0", ""))
            label = apply("join", label, value)  # whole, so alike in every locale
    return label


def holiday_count(clock: Clock, time: Expr, fields: Fields) -> Expr:
    """As `Clock.holidays_in`. The listed holidays reach some years past today."""
    if clock.unit == "day":
        first = _floor(time + (clock.lead + _ROUNDING))
        end = first + 1 if clock.step <= 1 else _floor(time + (clock.lead + clock.step + _ROUNDING))
    else:
        before = -clock.step if clock.unit == "month_end" else -1
        first, end = (apply("month_end", time, before + n) + 1 for n in (0, clock.step))
    name = f"holidays of {clock.country}"
    listed = next((each for each in fields.lists if each.name == name), None)
    if listed is None:
        today = float(to_days(datetime.date.today()))
        typed = [day for day in fields.typed.get(clock.name, ()) if day is not None]
        days = [today - YEAR * _HOLIDAY_YEARS, today, *typed]
        dates = clock.holiday_dates(min(days) - YEAR, max(days) + YEAR * _HOLIDAY_YEARS)
        listed = fields.listed(name, [-HUGE, *map(float, dates)])
    return apply("rank", end - 1, listed) - apply("rank", first - 1, listed)


def _stretches(clock: Clock) -> list[int]:
    """Where among the week's open times each unbroken stretch starts, and where the last ends."""
    breaks = np.flatnonzero(np.diff(clock.open) != round(clock.step * DAY)) + 1
    return [0, *breaks.tolist(), len(clock.open)]


def _calendar(day: Expr) -> tuple[Expr, Expr, Expr]:
    """The months before it in its year, that year's first day, and the year."""
    month = index_in("month", day, _floor)
    new_year = apply("month_end", day, -1 - month) + 1
    return month, new_year, _floor(new_year / YEAR + 0.5) + 1900


def _floor(value: Expr) -> Expr:
    return apply("floor", value)
