"""What a forecaster should look back at: its seasons, lags and calendar."""

import numpy as np

from rspn.tables.clock import Clock
from rspn.tables.columns.cells import Array
from rspn.tables.columns.dates import YEAR

LONGEST_LAG = 400
_MOST_LAGS = 100
_HARMONICS = {1.0: 3, 7.0: 3, YEAR: 4}
"""For each calendar cycle in days, how many waves describe it."""


def seasons_of(clock: Clock, series: list[Array]) -> list[int]:
    """Season lengths in steps, shortest first: the calendar's, or else the data's own."""
    longest = min(LONGEST_LAG - 2, max(map(len, series)) / 2.2)
    if clock.days is not None:
        lengths = [round(cycle / clock.days) for cycle in _HARMONICS]
        if fitting := [length for length in lengths if 2 <= length <= longest]:
            return fitting
    return _strongest_cycle(series, int(longest))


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
    """The waves, in days, of each cycle that the history holds twice and the steps can show."""
    step = clock.days or np.inf
    return [
        cycle / wave
        for cycle, waves in _HARMONICS.items()
        for wave in range(1, waves + 1)
        if cycle * 1.9 <= step * steps and cycle / wave >= 2 * step * 0.99
    ]


def _strongest_cycle(series: list[Array], longest: int) -> list[int]:
    """The lag at which changes repeat best, if they clearly do."""
    if longest < 3:
        return []
    sums, count = np.zeros(longest + 2), 0
    for values in series[:200]:
        changes = np.nan_to_num(np.diff(values[-20_000:]))
        if len(changes) and changes.std() > 0:
            changes = (changes - changes.mean()) / changes.std()
            power = np.abs(np.fft.rfft(changes, 2 * (len(changes) + longest + 2))) ** 2
            sums, count = sums + np.fft.irfft(power)[: longest + 2], count + len(changes)
    echo = sums / max(count, 1)
    peaks = [lag for lag in range(2, longest + 1) if echo[lag - 1] < echo[lag] >= echo[lag + 1]]
    best = max((echo[lag] for lag in peaks), default=0)
    if best < max(0.1, 3.5 / max(count, 1) ** 0.5):
        return []
    return [next(lag for lag in peaks if echo[lag] >= 0.85 * best)]
