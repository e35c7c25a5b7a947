"""Refusing a history whose rows do not keep to its clock, with the options that would help."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.tables.columns.cells import Array
from rspn.tables.columns.names import is_called
from rspn.tables.columns.table import Table
from rspn.tables.time.clock import PERIODS, Clock, Ticks
from rspn.tables.time.days import months_of
from rspn.tables.time.notation import Notation, learn_notation

MAX_STEPS_A_ROW = 50
"""A history that is nearly all gaps has a mistyped time in it."""
_MANY = 0.1
"""A share of the rows, or of the series."""
_FEW_ROWS = 3
"""So many repeats are slips even in a short history, and are averaged."""
_SCATTERED = 0.35
"""The share of the values that a gap follows, if steps are absent throughout and not in outages."""
_FEWEST_GAPS = 5
_YEAR_ENDS = 12, 52, 53


def check_steps(
    table: Table, clock: Clock, key: str | None, series: NDArray[np.intp], ticks: Ticks
) -> None:
    """`table` has the rows with a value, and `ticks` count their steps from their series' end."""
    times = clock.moments(table)
    if clock.unit == "number":
        _check_counts_go_on(table, clock, series)
    if clock.combine is None:
        _check_one_row_a_step(table, clock, key, series, ticks)
    elif clock.every is None:
        _check_spacing(clock, times, series, ticks)
    gaps = np.diff(np.unique(times))
    has_lone_end = len(gaps) > 20 and max(*gaps[:2], *gaps[-2:]) > gaps.sum() / 2
    steps = -pd.Series(ticks).groupby(series).min().sum()
    if has_lone_end or (clock.combine != "sum" and steps > MAX_STEPS_A_ROW * len(table) + 1000):
        loneliest = np.argmax(np.abs(times - np.median(times)))
        raise InputError(
            f"Most steps of {clock.name!r} are missing. "
            f"Check {table[clock.name].where(table.rows[loneliest])}, which lies furthest out."
        )


def _check_counts_go_on(table: Table, clock: Clock, series: NDArray[np.intp]) -> None:
    """Weeks 30 to 52 and then 1 to 29 are in order as they stand, and would be sorted out of it."""
    counts = pd.Series(clock.moments(table))
    own = counts.groupby(series)
    before, is_in_order = own.shift(), own.diff().dropna().isin((0, 1)).mean() > 1 - _MANY
    restarts = (counts == 1) & before.isin(_YEAR_ENDS) & (own.transform("max") <= max(_YEAR_ENDS))
    # Several whole runs, one below another, may be shops that are to be added up.
    restarts &= (own.transform("first") > 1) & (own.transform("last") < before)
    if is_in_order and restarts.any():
        cell = table[clock.name].where(table.rows[restarts.argmax()])
        raise InputError(
            f"{cell} starts a new year. Add a column of years, and give --time for both."
        )


def _check_one_row_a_step(
    table: Table, clock: Clock, key: str | None, series: NDArray[np.intp], ticks: Ticks
) -> None:
    """Many repeated or skipped steps mean one thing in transactions, and another in readings."""
    order = np.lexsort((ticks, series))
    same = np.diff(series[order]) == 0
    gaps, owners = np.diff(ticks[order])[same], series[order][1:][same]
    repeats = (gaps == 0).sum()
    is_repeated = repeats > max(_FEW_ROWS, _MANY * len(ticks))
    spans, steps, skips = (np.bincount(owners, x, 1) for x in (gaps, gaps > 0, gaps > 1))
    scattered = (spans > 2 * steps) & (skips > np.maximum(_FEWEST_GAPS, _SCATTERED * steps))
    is_scattered = bool(scattered.mean() > _MANY)
    if repeats and clock.notation and (cell := _split_week(table, clock.notation)):
        raise InputError(
            f"{cell} is a week that New Year cuts short, as WEEKNUM counts. Fit with --combine sum "
            "to add it to its other part, or with --combine mean."
        )
    if not (is_repeated or is_scattered):
        return
    if is_repeated and key is None and repeats > steps.sum() / 2:
        _check_other_columns(table, clock, ticks)
    every = _likely_period(clock, clock.moments(table), is_scattered)
    option = f"--every {every} --combine" if every else "--combine"
    period = every or "step"
    if is_repeated and not is_scattered:
        first = table[clock.name].where(int(table.rows[order[1:][same][gaps == 0][0]]))
        cause = f"{repeats:,} rows fall in the same {clock.period} as another, first {first}"
    elif clock.period == period:
        which = f" for {table.labels(key)[series == scattered.argmax()][0]!r}" if key else ""
        cause = f"Most {period}s of {clock.name!r} have no row{which}"
    else:
        cause = f"The times in {clock.name!r} come at uneven gaps"
    raise InputError(
        f"{cause}. If these are transactions, fit with {option} sum, which adds up each {period} "
        f"and takes an empty one for 0. For readings, fit with {option} mean, or last."
    )


def _check_spacing(clock: Clock, times: Array, series: NDArray[np.intp], ticks: Ticks) -> None:
    rows = pd.DataFrame({"series": series, "tick": ticks, "time": times}).drop_duplicates()
    if len(rows) > 1.9 * len(rows.drop_duplicates(["series", "tick"])):
        raise InputError(
            f"The times in {clock.name!r} are closer together than the model's step. "
            "Give it one row a step, as in the table that it learned from."
        )


def _split_week(table: Table, notation: Notation) -> str | None:
    if notation.period != "week" or not notation.shift:
        return None
    mondays = table.days(notation.name)
    is_split = months_of(mondays) // 12 != months_of(mondays + 6) // 12
    is_split &= pd.Series(mondays).duplicated(keep=False).to_numpy()
    return (
        table[notation.name].where(int(table.rows[is_split.argmax()])) if is_split.any() else None
    )


def _check_other_columns(table: Table, clock: Clock, ticks: Ticks) -> None:
    for name in table.names:
        if name == clock.name or not 1 < len(set(labels := table.labels(name))) <= len(table) / 2:
            continue
        if pd.DataFrame({"tick": ticks, "label": labels}).duplicated().any():
            continue
        if _completes_the_time(table, clock, name):
            raise InputError(
                f"Each time comes once for each {name!r}. If both make up the time, fit with "
                f"--time {clock.name!r} --time {name!r}. Otherwise fit with --series {name!r}."
            )
        if is_called(name, "day") and table[name].kind == "number":
            raise InputError(
                f"Each time comes once for each {name!r}. Join the year, the month and the day "
                "into one column of dates."
            )
        if table[name].kind != "date" and 4 * len(set(labels)) <= len(table):
            raise InputError(
                f"Each time comes once for each {name!r}, so these are several series. "
                f"Fit with --series {name!r}, or keep the rows of one."
            )


def _completes_the_time(table: Table, clock: Clock, name: str) -> bool:
    try:
        return learn_notation(table, [clock.name, name]) is not None
    except InputError:
        return False


def _likely_period(clock: Clock, times: Array, is_scattered: bool) -> str | None:
    if clock.unit == "number":
        return None
    if clock.notation and clock.notation.period in PERIODS:
        return clock.every or clock.notation.period
    if clock.every or not is_scattered:
        return clock.every or (clock.period if clock.period in PERIODS else _by_span(clock, times))
    if clock.unit != "day":
        return "month"
    if clock.period == "hour" and np.ptp((times * 1440).round() % 60) == 0:
        return "hour"
    return "week" if len(np.unique(times % 7)) == 1 else _by_span(clock, times)


def _by_span(clock: Clock, times: Array) -> str:
    return "hour" if np.ptp(times) < 14 and clock.step < 1 else "day"
