"""What each column did at this point of earlier days, weeks, and cycles of its own."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from databots.watching.nodes import SEASONS
from rspn.tables import find_season
from rspn.tables.columns import Array

_CYCLES = 5
_MOST_SLOTS = 2016
"""A week of five-minute steps. Quicker rows share slots."""
_RECENT = 2048
_LEAST_CORRELATION = 0.3


class Seasons:
    """Remembers departures from the level. Times are in steps, and `day` is a day's steps or 0."""

    def __init__(self, columns: int, day: float) -> None:
        lengths = np.array([0, day, 7 * day])
        lengths[lengths < 3] = 0
        self.arrays: dict[str, NDArray] = {
            "lengths": np.tile(lengths[:, None], columns),
            "recent": np.full((_RECENT, 1 + columns), np.nan),  # the time, then each column
        }
        for season, length in enumerate([_RECENT // 2, *lengths[1:]]):
            self.arrays[str(season)] = np.full((columns, _slots(length), _CYCLES), np.nan)

    def usual(self, times: Array) -> Array:
        """[rows, columns, SEASONS]: medians over past cycles, so one odd day has no echo."""
        lengths = self.arrays["lengths"]
        found = np.zeros((len(times), lengths.shape[1], SEASONS))
        for season in np.flatnonzero(lengths.any(1)).tolist():
            columns, slots, _ = self._places(times, season)
            cycles = self.arrays[str(season)][columns, slots]
            shorter = found[..., season - 1] if season else 0
            found[..., season] = _median(cycles, shorter) * (lengths[season] > 0)
        return found

    def learn(self, times: Array, departures: Array, rows_seen: int) -> None:
        recent, periods = self.arrays["recent"], self.arrays["lengths"][0]
        recent[:] = np.concatenate([recent[len(times) :], np.c_[times, departures]])
        for season in np.flatnonzero(self.arrays["lengths"].any(1)).tolist():
            self.arrays[str(season)][self._places(times, season)] = departures
        if rows_seen < _RECENT or rows_seen % _RECENT == 0:
            times, departures = recent[-rows_seen:, 0], recent[-rows_seen:, 1:]
            periods[:] = [
                find_season([own], len(own) // 2 - 1, _LEAST_CORRELATION, int(present))
                for own, present in zip(departures.T, periods, strict=True)
            ]
            self.arrays["0"][:] = np.nan
            self.arrays["0"][self._places(times, 0)] = departures

    def _places(self, times: Array, season: int) -> tuple[NDArray, NDArray, NDArray]:
        """Each cell's column, slot and cycle in a season's table."""
        lengths = self.arrays["lengths"][season].clip(1)
        slots = _slots(lengths)
        ticks = np.round(times[:, None] * (slots / lengths)) % (slots * _CYCLES)
        cycles, places = np.divmod(ticks.astype(np.int64), slots)
        return np.arange(len(lengths)), places, cycles


def _slots(length: Any) -> Any:
    return np.clip(np.round(length), 1, _MOST_SLOTS).astype(np.int64)


def _median(cycles: Array, otherwise: Array | float) -> Array:
    """On the last axis, without NaN. `otherwise` decides between two middle values, or for none."""
    ordered, counts = np.sort(cycles), (~np.isnan(cycles)).sum(-1, keepdims=True)
    low, high = (np.take_along_axis(ordered, at // 2, -1)[..., 0] for at in (counts - 1, counts))
    return np.fmin(np.fmax(otherwise, low), high)
