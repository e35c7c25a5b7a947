"""What each column did at this point of earlier days, weeks, and cycles of its own."""

import numpy as np
from numpy.typing import NDArray

from databots.watching.nodes import SEASONS
from rspn.tables.column import Array

_CYCLES = 5
_MOST_SLOTS = 2016
"""A week of five-minute steps. Quicker rows share slots."""
_RECENT = 2048
_LEAST_CORRELATION = 0.3


class Seasons:
    """Remembers departures from the level. Times are in steps, and `day` is a day's steps or 0."""

    def __init__(self, columns: int, day: float) -> None:
        self._lengths = [length if length >= 3 else 0 for length in (day, 7 * day)]
        self.arrays: dict[str, NDArray] = {
            "recent": np.full((_RECENT, columns), np.nan),
            "periods": np.zeros(columns, np.int64),
        }
        for number, length in enumerate(self._lengths):
            slots = min(round(length), _MOST_SLOTS)
            self.arrays[f"table{number}"] = np.full((slots, _CYCLES, columns), np.nan)

    def usual(self, times: Array, since_learning: int) -> Array:
        """[rows, columns, SEASONS]: medians over past cycles, so one odd day has no echo."""
        recent, periods = self.arrays["recent"], self.arrays["periods"]
        found = np.zeros((len(times), len(periods), SEASONS))
        ahead = since_learning + np.arange(len(times))[:, None, None]
        back = ahead % periods.clip(1) - periods * np.arange(1, _CYCLES + 1)[:, None]
        own = recent[back.clip(-_RECENT, -1), np.arange(len(periods))]
        found[..., 0] = _median(np.where((back >= -_RECENT) & (periods > 0), own, np.nan), 0)
        for number, length in enumerate(self._lengths):
            table = self.arrays[f"table{number}"]
            if length:
                slots, _ = _places(times, length, len(table))
                found[..., number + 1] = _median(table[slots], found[..., number])
        return found

    def learn(self, times: Array, departures: Array, rows_seen: int) -> None:
        recent = self.arrays["recent"]
        recent[:] = np.concatenate([recent[len(times) :], departures])
        for number, length in enumerate(self._lengths):
            table = self.arrays[f"table{number}"]
            if length:
                table[_places(times, length, len(table))] = departures
        if rows_seen < _RECENT or rows_seen % _RECENT == 0:
            periods = self.arrays["periods"]
            for column, values in enumerate(recent[-rows_seen:].T):
                periods[column] = _period(np.nan_to_num(values), periods[column])


def _places(times: Array, length: float, slots: int) -> tuple[NDArray, NDArray]:
    cycles, places = np.divmod(np.round(times * (slots / length)).astype(np.int64), slots)
    return places, cycles % _CYCLES


def _median(cycles: Array, otherwise: Array | float) -> Array:
    """Along axis 1, without NaN. `otherwise` decides between two middle values, or for none."""
    ordered, counts = np.sort(cycles, 1), (~np.isnan(cycles)).sum(1, keepdims=True)
    low, high = (np.take_along_axis(ordered, at // 2, 1)[:, 0] for at in (counts - 1, counts))
    return np.fmin(np.fmax(otherwise, low), high)


def _period(values: Array, present: int) -> int:
    """The lag at which the values repeat best, or 0. The present one stays unless it is beaten."""
    power = np.abs(np.fft.rfft(values - values.mean(), 2 * len(values))) ** 2
    likeness = np.fft.irfft(power)[: len(values) // 2]
    if likeness[0] <= 0 or likeness.min() >= 0:
        return present
    likeness /= likeness[0]
    first_dip = int(np.argmax(likeness < 0))
    best = first_dip + int(likeness[first_dip:].argmax())
    held = likeness[present] + 0.05 if present else _LEAST_CORRELATION
    return best if likeness[best] > held else present
