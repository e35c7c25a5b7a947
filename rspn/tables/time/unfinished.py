"""The first and last periods of a list of transactions, whose sums fall short if it cuts them."""

import numpy as np
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.tables.columns.cells import Array, Mask
from rspn.tables.columns.table import Table
from rspn.tables.time.clock import Clock, Ticks

_SELDOM = 0.05
"""The share of the other periods in which the same stretch may be empty."""
_LEAST_SHARE = 0.02
"""Of a period's rows. A smaller shortfall does no harm."""
_LEAST_ROWS = 4
"""Random arrivals leave a stretch empty once in 50 times if so many are due in it."""
_SILENCE, _FEWEST_GAPS = 5, 20
"""Of so many random gaps, one is so many times the longest of the others once in 50,000 times."""
_NEIGHBOURS, _DEVIATIONS = 8, 3


def without_strays(table: Table, clock: Clock, filled: Mask, notes: list[str]) -> Table:
    """A few rows beyond a long silence, as from a mistyped year, would add a run of false zeros.

    Those at the start are left out. Those at the end may be the latest news, so they are refused.
    """
    moments = clock.moments(table)
    times = np.sort(moments[filled])
    gaps, edge = np.diff(times), len(times) // 10
    middle = gaps[edge : len(gaps) - edge]
    if np.count_nonzero(middle) < _FEWEST_GAPS:
        return table
    is_silence = gaps > max(_SILENCE * middle.max(), (clock.days or clock.step) / 4)
    before = np.arange(1, len(times))
    is_stray = np.minimum(before, before[::-1]) < _SELDOM * gaps / middle.mean()
    breaks = np.flatnonzero(is_silence & is_stray)
    if len(late := breaks[breaks > edge]):
        cell = table[clock.name].where(table.rows[(moments == times[late[0] + 1]).argmax()])
        until = clock.labels(times[late[:1]])[0]
        raise InputError(
            f"The rows stop at {until}, but a few come long after, first {cell}. Correct or "
            "delete those, or the time between will count as zeros."
        )
    if not len(breaks):
        return table
    is_early = moments <= times[breaks[-1]]
    cell = table[clock.name].where(table.rows[is_early.argmax()])
    notes.append(f"Left out rows from long before all others: {is_early.sum():,}, first {cell}.")
    return table.take(~is_early)


def whole_periods(
    table: Table, clock: Clock, series: NDArray[np.intp], ticks: Ticks, firsts: Ticks
) -> tuple[Ticks, int, list[str]]:
    """The first whole period of each series, the last one of all, and notes on the others.

    `ticks` count each row's period from the latest one, and `firsts` has each series' least.
    """
    moments, times = clock.moments(table), clock.read(table)
    start, end = clock.span(times)
    cycle = round(clock.seasons["week"]) if clock.every == "day" else 1
    since, earliest, notes = moments - start, ticks.min(), []
    is_cut = (firsts == earliest) & _is_unfinished(since, ticks, earliest, cycle)
    for number, own in enumerate(np.split(np.argsort(series), np.bincount(series).cumsum()[:-1])):
        if firsts[number] > earliest:
            is_cut[number] = _is_unfinished(since[own], ticks[own], firsts[number], cycle)
    if is_cut.any():
        (first,) = clock.labels(times[ticks == firsts[is_cut].min()][:1])
        which = first if len(firsts) == 1 else f"of {is_cut.sum():,} series, from {first} on"
        notes.append(f"Left out the unfinished first {clock.period}, {which}.")
    firsts, last = firsts + is_cut, -int(_is_unfinished(end - moments, ticks, 0, cycle))
    if last:
        (which,) = clock.labels(times[ticks == 0][:1])
        notes.append(f"The last {clock.period}, {which}, is unfinished, so it is forecast.")
    if (firsts > last).all():
        raise InputError(f"{clock.name!r} covers no whole {clock.period}.")
    if too_new := (firsts > last).sum():
        notes.append(f"Left out series that have no whole {clock.period} yet: {too_new:,}.")
    return firsts, last, notes


def _is_unfinished(distances: Array, periods: Ticks, own: int, cycle: int) -> bool:
    """Whether the period `own` has no rows in a stretch where the others nearly always have some.

    `distances` are each row's from the edge of its period that the history may have cut off.
    Only periods a multiple of `cycle` away are compared, since a Saturday may close early.
    """
    others = (periods != own) & ((periods - own) % cycle == 0)
    if np.ptp(distances) < 1e-8:
        return _has_too_few_rows(periods[others], own, int(np.sum(periods == own)))
    in_stretch = distances[others] < distances[periods == own].min() - 1e-8
    if in_stretch.sum() <= _LEAST_SHARE * others.sum():
        return False
    counts = np.bincount(np.unique(periods[others], return_inverse=True)[1], in_stretch)
    # Rows that keep to a timetable, such as one a day, vary less than random arrivals do.
    is_timetabled = 3 * len(np.unique(distances.round(6))) < len(distances)
    is_steady = is_timetabled and counts.mean() ** 2 >= _LEAST_ROWS * counts.var()
    return bool((counts.mean() >= _LEAST_ROWS or is_steady) and np.mean(counts == 0) <= _SELDOM)


def _has_too_few_rows(others: Ticks, own: int, rows: int) -> bool:
    """The only sign of a cut day, if the rows have dates and no times."""
    periods, counts = np.unique_counts(others)
    counts = counts[np.argsort(abs(periods - own))[:_NEIGHBOURS]]
    if len(counts) < _NEIGHBOURS / 2:
        return False
    deviation = max(counts.std(ddof=1), counts.mean() ** 0.5)
    return bool(rows < min(counts.min(), counts.mean() - _DEVIATIONS * deviation))
