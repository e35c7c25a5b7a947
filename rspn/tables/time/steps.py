"""Finding the clock that a history keeps to."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.tables.columns.cells import UNCOMPUTED, Array, Mask
from rspn.tables.columns.column import Column
from rspn.tables.columns.dates import YEAR
from rspn.tables.columns.names import is_called
from rspn.tables.columns.table import Table
from rspn.tables.time.clock import PERIODS, Clock
from rspn.tables.time.days import DAY, MONDAY, first_of_month, months_of, whole_days
from rspn.tables.time.opening import open_times
from rspn.tables.time.summer import summer_zone

_YEARS = 1600, 2200
_HALF_A_MONTH = 14
_NEARLY_WEEKLY = 5.5
"""In days. Rows that are mostly so far apart have no opening days."""


def learn_clock(
    table: Table,
    name: str,
    series: NDArray[np.intp],
    filled: Mask,
    every: str | None = None,
    combine: str | None = None,
) -> Clock:
    """The steps of the times in the rows that are `filled`: as `every` says, or the usual ones."""
    column = table[name]
    if column.kind == "empty":
        raise InputError(f"{column.name!r} has no times.")
    numeric = column.kind == "number" or (column.kind == "text" and column.holds == "number")
    if not numeric and (unread := np.isnan(column.days) & ~column.lacking)[table.rows].any():
        row = int(table.rows[unread[table.rows].argmax()])
        _refuse_time(column, row)
    clock = Clock(column.name, "number" if numeric else "day", 1.0, combine=combine)
    times = clock.moments(table)
    filled = filled & ~np.isnan(times)
    if numeric:
        clock.of_years = _are_years(column.name, times[filled])
        if every and not (every == "year" and clock.of_years):
            raise InputError(f"--every needs dates, and {column.name!r} holds plain numbers.")
    if every:
        return clock if numeric else _of_periods(clock, table, filled, every)
    # The rows to forecast show the step too, but would pass for opening times.
    order = np.lexsort((times, series))
    order = order[~np.isnan(times[order])]
    apart = (np.diff(series[order]) == 0) & (np.diff(times[order]) > 0)
    if not apart.any():
        raise InputError(f"{column.name!r} has no two different times in one series.")
    before, after = times[order][:-1][apart], times[order][1:][apart]
    distinct = np.unique(times[filled])
    clock = _of_gaps(clock, before, after, distinct)
    if clock.unit == "day" and (zone := summer_zone(distinct)):
        clock = replace(clock, summer_time=zone, open=[])
        clock = _of_gaps(clock, *map(clock.in_winter, (before, after, distinct)))
    if combine and not numeric and np.mean(clock.ticks(after, before) == 1) < 0.5:
        raise InputError(
            f"The times in {column.name!r} keep to no step. Say which periods --combine is for, "
            f"with --every {'|'.join(PERIODS)}."
        )
    return clock


def _refuse_time(column: Column, row: int) -> None:
    if column.text[row] == UNCOMPUTED:
        raise InputError(column.complaint(row, "a date"))
    raise InputError(
        f"{column.where(row)} is {column.text[row][:60]!r}, which is not a date. Write times as in "
        "2024-03-31, Mar 2024, 2024 Q1 or 2024-W13, or number the steps."
    )


def _of_periods(clock: Clock, table: Table, filled: Mask, every: str) -> Clock:
    """Rows that already are one a period keep their own day of the week, or their month's end."""
    times = clock.moments(table)[filled]
    clock = replace(clock, unit=PERIODS[every][0], step=PERIODS[every][1], every=every)
    gaps, length = np.diff(np.unique(times)), clock.days or 1
    if len(gaps) > 3 and 2 * length < gaps.min() > 0.8 * np.median(gaps):
        raise InputError(
            f"The times in {clock.name!r} are {gaps.min():.3g} or more days apart, so they say "
            f"nothing of each {every}. Choose a longer --every."
        )
    if every == "week" and len(np.unique(weekdays := (times - MONDAY) % 7)) == 1 and weekdays[0]:
        return replace(clock, every=None)
    if clock.unit == "month" and _are_month_ends(times):
        return replace(clock, unit="month_end")
    if every in ("hour", "day") and len(times):
        steps = np.unique(clock.read(table)[filled])
        clock.summer_time = summer_zone(steps) if every == "hour" else None
        return replace(clock, open=open_times(np.unique(clock.in_winter(steps)), clock.step))
    return clock


def _of_gaps(clock: Clock, before: Array, after: Array, times: Array) -> Clock:
    gaps = after - before
    usual = float(np.median(gaps))
    near = gaps[np.abs(gaps - usual) <= 0.3 * usual]
    is_uneven = len(near) < 0.5 * len(gaps)
    if len(near) < 0.85 * len(gaps):  # steps are missing, so the short gaps show their length
        usual = _lower_quartile(gaps)
        near = gaps[np.abs(gaps - usual) <= 0.1 * usual]
    if clock.unit == "number":
        return replace(clock, step=float(f"{near.mean():.12g}"))
    months = usual / (YEAR / 12)
    if usual >= 27.9 and abs(months - round(months)) < 0.12 and (gaps.round() % 28).any():
        unit = "month_end" if _are_month_ends(np.append(before, after)) else "month"
        counts = {x: months_of(after + x) - months_of(before + x) for x in (0, _HALF_A_MONTH)}
        slack = min(counts, key=lambda x: np.mean(counts[x] != round(months)))
        step = _lower_quartile(counts[slack][counts[slack] > 0])
        return replace(clock, unit=unit, step=step, slack=slack * (unit == "month"))
    step = _snapped(near)
    if is_uneven and step > 1 and np.mean(np.abs(gaps / step % 1 - 0.5) < 0.35) > 0.2:
        step = 1.0  # the gaps are no multiples of it, so these are days at random
    if len(times) and np.median(gaps) < _NEARLY_WEEKLY:
        within_a_week = 1.0 if step > 0.75 else step
        if open_ := open_times(times, within_a_week):
            return replace(clock, step=within_a_week, open=open_)
    if step > 1 and not (times % 1).any():
        if _keep_to_days_of_the_month(times):
            raise InputError(
                f"The times in {clock.name!r} come on set days of each month, which are no equal "
                "steps. Number the steps, or fit with --every month and --combine."
            )
        step = round(step, 0)
    return replace(clock, step=step)


def _snapped(gaps: Array) -> float:
    """Their mean as a round length, so that late readings and summer time do not make it drift."""
    mean = float(gaps.mean()) * DAY
    tolerance = min(max(0.005, 0.5 / len(gaps)) * mean, np.ptp(gaps) * DAY + 1e-4)
    lengths = (round(mean / unit) * unit for unit in (DAY, 3600, 60, 1))
    return next((x for x in lengths if x and abs(x - mean) <= tolerance), mean) / DAY


def _lower_quartile(gaps: Array) -> float:
    return float(np.quantile(gaps, 0.25, method="lower"))


def _are_month_ends(times: Array) -> bool:
    """The last working day will do, but not the 28th of every month."""
    days, months = whole_days(times), months_of(times)
    left = first_of_month(months + 1) - 1 - days
    return bool(not left.any() or (left.max() <= 3 and np.ptp(days - first_of_month(months)) > 0))


def _keep_to_days_of_the_month(times: Array) -> bool:
    """As the 1st and the 15th do, or the 15th and the last."""
    months = months_of(times)
    days = np.where(months_of(times + 1) > months, -1, times - first_of_month(months))
    return bool(len(times) > 3 * len(np.unique(days)) and 1 < len(np.unique(days)) <= 4)


def _are_years(name: str, numbers: Array) -> bool:
    within = (numbers >= _YEARS[0]) & (numbers < _YEARS[1]) & (numbers % 1 == 0)
    return bool(within.all()) or is_called(name, "year")
