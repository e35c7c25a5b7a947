"""A list of transactions: telling one from a series, and finding its unfinished periods."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.tables.columns.cells import Array
from rspn.tables.columns.table import Table
from rspn.tables.time.clock import PERIODS, Clock, Ticks
from rspn.tables.time.days import months_of
from rspn.tables.time.notation import Notation, learn_notation

_MANY_REPEATS, _FEW_ROWS = 0.1, 3
"""A share of the rows. Fewer repeats than either are slips, and are averaged."""
_SCATTERED = 0.35
"""The share of the values that a gap follows, if steps are absent throughout and not in outages."""
_FEWEST_GAPS = 5
_SELDOM, _LEAST_SHARE, _LEAST_ROWS = 0.05, 0.02, 5


def check_one_row_a_step(
    table: Table, clock: Clock, key: str | None, series: NDArray[np.intp], ticks: Ticks
) -> None:
    """Refuse filled rows that repeat many steps, or skip most, if nothing says what that means."""
    order = np.lexsort((ticks, series))
    same = np.diff(series[order]) == 0
    gaps = np.diff(ticks[order])[same]
    repeats, steps, skips = (gaps == 0).sum(), (gaps > 0).sum(), (gaps > 1).sum()
    is_repeated = repeats > max(_FEW_ROWS, _MANY_REPEATS * len(ticks))
    is_scattered = gaps.sum() > 2 * steps and skips > max(_FEWEST_GAPS, _SCATTERED * steps)
    if repeats and clock.notation and (cell := _split_week(table, clock.notation)):
        raise InputError(
            f"{cell} is a week that New Year cuts short, as WEEKNUM counts. Fit with --combine sum "
            "to add it to its other part, or with --combine mean."
        )
    if not (is_repeated or is_scattered):
        return
    if is_repeated and key is None and repeats > steps / 2:
        _check_other_columns(table, clock, ticks)
    every = _likely_period(clock, clock.moments(table), is_scattered)
    option = f"--every {every} --combine" if every else "--combine"
    period = every or "step"
    if is_repeated and not is_scattered:
        first = table[clock.name].where(int(table.rows[order[1:][same][gaps == 0][0]]))
        cause = f"{repeats:,} rows fall in the same {clock.period} as another, first {first}"
    elif clock.period == period:
        cause = f"Most {period}s of {clock.name!r} have no row"
    else:
        cause = f"The times in {clock.name!r} come at uneven gaps"
    raise InputError(
        f"{cause}. If these are transactions, fit with {option} sum, which adds up each {period} "
        f"and takes an empty one for 0. For readings, fit with {option} mean, or last."
    )


def is_unfinished(distances: Array, periods: Ticks, own: int, cycle: int) -> bool:
    """Whether the period `own` has no rows in a stretch where the other periods always have some.

    `distances` are each row's from the edge of its period that the history may have cut off.
    Only periods a multiple of `cycle` away are compared, since a Saturday may close early.
    """
    others = (periods != own) & ((periods - own) % cycle == 0)
    if not others.any():
        return False
    index = np.unique(periods[others], return_inverse=True)[1]
    counts = np.bincount(index, distances[others] < distances[periods == own].min() - 1e-8)
    # Random arrivals leave a stretch empty by chance, unless many are due in it.
    is_timetabled = 3 * len(np.unique(distances.round(6))) < len(distances)
    is_steady = is_timetabled and counts.mean() ** 2 >= _LEAST_ROWS * counts.var()
    is_sure = counts.mean() >= _LEAST_ROWS or is_steady
    matters = counts.sum() > _LEAST_SHARE * others.sum()
    return bool(is_sure and matters and np.mean(counts == 0) <= _SELDOM)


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
    return "week" if len(np.unique(times % 7)) == 1 else _by_span(clock, times)


def _by_span(clock: Clock, times: Array) -> str:
    return "hour" if np.ptp(times) < 14 and clock.step < 1 else "day"
