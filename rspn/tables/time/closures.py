"""Closures that differ from the clock's own: on some holidays, or of some series only."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.tables.columns.cells import Array, Mask
from rspn.tables.columns.dates import YEAR
from rspn.tables.time.clock import Clock
from rspn.tables.time.days import whole_days

_BY_CHANCE = 0.02
"""How likely it may be that ordinary gaps leave the same steps empty."""
_CYCLES = 13
"""Only the latest weeks or years count, since opening times change."""
_YEARS_AHEAD = 30


def closed_holidays(clock: Clock, times: Array) -> list[str]:
    """The names of the holidays on which the history, with values at `times`, never has any."""
    if clock.unit != "day" or clock.step > 1 or not len(times):
        return []
    filled = np.unique(whole_days(times + clock.lead))
    days = np.arange(filled[0], filled[-1] + 1)
    days = days[np.isin(days % 7, filled % 7)]
    names = pd.Series(days).map(clock.holiday_dates(days[0], days[-1]))
    is_empty = pd.Series(~np.isin(days, filled))
    usually_empty = (is_empty[names.isna()].sum() + 1) / (names.isna().sum() + 2)
    seen = is_empty.groupby(names).agg(["all", "size"])
    if seen["all"].all() and usually_empty ** seen["size"].sum() < _BY_CHANCE**2:
        # This includes those that have so far fallen on a weekend.
        return sorted({*clock.holiday_dates(days[0], days[-1] + _YEARS_AHEAD * YEAR).values()})
    return seen.index[seen["all"] & (usually_empty ** seen["size"] < _BY_CHANCE)].tolist()


def closed_steps(
    clock: Clock, series: NDArray[np.intp], ahead: NDArray[np.intp], empty: Mask
) -> Mask:
    """[series, cycle]: the steps of the week, or else of the year, at which a series has no values.

    Each row is a step of a history, and lies `ahead` of its series' last one by 0 or less.
    """
    seasons, count = clock.seasons, series.max() + 1
    cycle = seasons.get("week", seasons.get("year", 1.0))
    if cycle % 1 or not empty.any():
        return np.zeros((count, 1), bool)
    cycle = int(cycle)
    recent = ahead > -_CYCLES * cycle
    slots = (series * cycle + ahead % cycle)[recent]
    trials, gaps = (
        np.bincount(slots, weights, count * cycle).reshape(count, cycle)
        for weights in (None, empty[recent])
    )
    never = (gaps == trials) & (trials >= 2)
    others = [np.sum(x * ~never, 1, keepdims=True) for x in (gaps, trials)]
    usually_empty = (others[0] + 1) / (others[1] + 2)
    return never & (cycle * usually_empty**trials < _BY_CHANCE)
