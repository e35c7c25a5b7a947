"""What a forecaster should look back at: its seasons, lags and calendar."""

import numpy as np

from rspn.tables.columns.cells import Array
from rspn.tables.columns.dates import YEAR
from rspn.tables.seasons import find_season
from rspn.tables.time import Clock

LONGEST_LAG = 400
_MOST_LAGS = 100
_MOST_SERIES, _LATEST = 200, 20_000
_LEAST_CORRELATION = 0.1
_HARMONICS = {1.0: 3, 7.0: 3, YEAR: 4}
"""For each calendar cycle in days, how many harmonics describe it."""


def seasons_of(clock: Clock, series: list[Array]) -> list[int]:
    """Season lengths in steps, shortest first: the calendar's, or else the data's own."""
    longest = min(LONGEST_LAG - 2, max(map(len, series)) / 2.2)
    if clock.days is not None:
        lengths = [round(cycle / clock.days) for cycle in _HARMONICS]
        if fitting := [length for length in lengths if 2 <= length <= longest]:
            return fitting
    changes = (np.diff(values[-_LATEST:]) for values in series[:_MOST_SERIES])
    season = find_season(changes, int(longest), _LEAST_CORRELATION) if longest >= 3 else 0
    return [season] if season else []


def lags_for(seasons: list[int], horizon: int, steps: int) -> list[int]:
    """The latest steps, and those one and two seasons before the steps to forecast."""
    recent = int(np.clip(steps // 20, 3, 12))
    short = [season + 1 for season in seasons if season <= 24 or season * 40 <= steps]
    lags = list(range(1, max([recent, *(lag for lag in short if lag <= 60)]) + 1))
    for multiple in (1, 2):
        for season in reversed(seasons):
            if multiple == 1 or season * 8 <= steps:
                back = multiple * season
                lags += range(back + 1, max(0, back - min(horizon, season) - 2), -1)
    wanted = dict.fromkeys(lag for lag in lags if lag <= LONGEST_LAG)
    return sorted(list(wanted)[:_MOST_LAGS])


def calendar_periods(clock: Clock, steps: int) -> list[float]:
    """The harmonics, in days, of each cycle that the history holds twice and the steps can show."""
    step = clock.days or np.inf
    return [
        cycle / harmonic
        for cycle, harmonics in _HARMONICS.items()
        for harmonic in range(1, harmonics + 1)
        if cycle * 1.9 <= step * steps and cycle / harmonic >= 2 * step * 0.99
    ]
