"""What a forecaster should look back at: its season, lags and calendar."""

import numpy as np
import pandas as pd

from rspn.nodes.forecasting.seasons import LONGEST_SEASON
from rspn.tables.columns.cells import Array
from rspn.tables.columns.dates import YEAR
from rspn.tables.seasons import find_season
from rspn.tables.time import Clock

_MOST_LAGS = 100
_MOST_SERIES, _LATEST = 100, 5000
_LEAST_CORRELATION = 0.1
_COMMON = (4, 5, 7, 12, 24, 48, 52, 96, 144, 168, 288, 336, 365)
_SHORT = 31
"""Every length up to this is tried. A season of the calendar this short is kept without proof."""
_COMMON_PENALTY, _RARE_PENALTY = 3.0, 12.0
"""What a season that the calendar does not suggest must gain, in units of the AIC."""
_HARMONICS = {1.0: 3, 7.0: 3, YEAR: 4}
"""For each calendar cycle in days, how many harmonics describe it."""


def seasons_of(clock: Clock, series: list[Array]) -> tuple[int, list[int]]:
    """The season to smooth, or 1 for none; and all those to look back by, shortest first."""
    longest = int(min(LONGEST_SEASON - 2, max(map(len, series)) / 2))
    some = [values[-_LATEST:] for values in series[:: 1 + len(series) // _MOST_SERIES]]
    calendar = [round(steps) for steps in clock.seasons.values()]
    repeat = find_season(map(np.diff, some), longest, _LEAST_CORRELATION) if longest >= 3 else 0
    penalties = dict.fromkeys([*range(2, _SHORT), repeat - 1, repeat, repeat + 1], _RARE_PENALTY)
    penalties |= dict.fromkeys(_COMMON, _RARE_PENALTY if clock.days else _COMMON_PENALTY)
    penalties |= dict.fromkeys(calendar, 0.0)
    gains = _Gains(some)
    scores = {m: gains.of(m) - penalty for m, penalty in penalties.items() if 2 <= m <= longest}
    unproven = [] if 2 * sum(map(_mimics_a_season, some)) > len(some) else calendar[:1]
    usual = next((m for m in unproven if m < _SHORT or m <= longest), 1)
    scores[usual] = max(scores.get(usual, 0.0), 0.0)
    season = max(scores, key=scores.__getitem__)
    others = [m for m in calendar if m <= longest] or [repeat] * (season == 1)
    return season, sorted({m for m in [season, *others] if 2 <= m <= longest})


def _mimics_a_season(values: Array) -> bool:
    """Whether it is mostly trend, or lone sales among zeros, which one cycle takes for a season."""
    values = values[np.isfinite(values)]
    steps, is_sale = np.diff(values), values != 0
    if len(steps) < 4:
        return False
    return bool(abs(steps.mean()) > steps.std() or np.diff(is_sale).sum() > is_sale.sum())


class _Gains:
    """How much better the series are explained with a mean for each place in a cycle."""

    def __init__(self, series: list[Array]) -> None:
        shocks = [_whitened(values) for values in series if np.isfinite(values).sum() >= 8]
        shocks = [values for values in shocks if np.nanstd(values) > 0] or [np.zeros(0)]
        self.count = len(shocks)
        self.series = np.repeat(np.arange(self.count), list(map(len, shocks)))
        self.time = np.concatenate([np.arange(len(values)) for values in shocks])
        self.shocks = np.concatenate(shocks)
        kept = ~np.isnan(self.shocks)
        self.series, self.time, self.shocks = self.series[kept], self.time[kept], self.shocks[kept]

    def of(self, length: int) -> float:
        """The fall in the corrected AIC, over the series that hold two cycles."""
        cells = self.series * length + self.time % length
        counts, sums, squares = (
            np.bincount(cells, weights, self.count * length).reshape(self.count, length)
            for weights in (None, self.shocks, self.shocks**2)
        )
        steps = counts.sum(1)
        kept = steps >= 2 * length - 1
        explained = (sums**2 / counts.clip(1)).sum(1)[kept] / squares.sum(1)[kept]
        steps = steps[kept]
        cost = 2 * (length - 1) * steps / (steps - length).clip(1)
        gains = -steps * np.log((1 - explained).clip(1e-3)) - cost
        # Series without a season say little against those with one.
        return float(np.maximum(gains, -0.5 * length**0.5).sum())


def _whitened(values: Array) -> Array:
    """What neither a line nor the value before explains, with the wildest of it cut off."""
    time, known = np.arange(len(values)), np.isfinite(values)
    rest = values - np.polyval(np.polyfit(time[known], values[known], 1), time)
    rest = rest * (np.nanstd(rest) > 1e-9 * np.nanstd(values))
    ranks = pd.Series(rest).rank().to_numpy() - (known.sum() + 1) / 2
    persistence = max(0.0, np.nansum(ranks[1:] * ranks[:-1]) / (np.nansum(ranks**2) or 1))
    shocks = rest[1:] - persistence * rest[:-1]
    if not np.isfinite(shocks).any():
        return np.zeros(1)
    shocks -= np.nanmedian(shocks)
    limit = 3 * np.nanquantile(np.abs(shocks), 0.9) or np.inf
    shocks = shocks.clip(-limit, limit)
    return shocks - np.nanmean(shocks)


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
    wanted = dict.fromkeys(lag for lag in lags if lag <= LONGEST_SEASON)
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
