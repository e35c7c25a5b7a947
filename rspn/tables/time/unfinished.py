"""The first and last periods of a list of transactions, whose sums fall short if it cuts them."""

import numpy as np
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.tables.columns.cells import Array
from rspn.tables.columns.table import Table
from rspn.tables.time.clock import Clock, Ticks

_SELDOM = 0.05
"""The share of the other periods in which the same stretch may be empty."""
_LEAST_SHARE = 0.02
"""Of a period's rows. A smaller shortfall does no harm."""
_LEAST_ROWS = 4
"""Random arrivals leave a stretch empty once in 50 times if so many are due in it."""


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
    in_stretch = distances[others] < distances[periods == own].min() - 1e-8
    if in_stretch.sum() <= _LEAST_SHARE * others.sum():
        return False
    counts = np.bincount(np.unique(periods[others], return_inverse=True)[1], in_stretch)
    # Rows that keep to a timetable, such as one a day, vary less than random arrivals do.
    is_timetabled = 3 * len(np.unique(distances.round(6))) < len(distances)
    is_steady = is_timetabled and counts.mean() ** 2 >= _LEAST_ROWS * counts.var()
    return bool((counts.mean() >= _LEAST_ROWS or is_steady) and np.mean(counts == 0) <= _SELDOM)
