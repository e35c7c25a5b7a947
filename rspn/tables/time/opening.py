"""Regular closures, such as nights and Sundays: the times of the week that have no rows."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rspn.tables.columns.cells import Array, Mask
from rspn.tables.time.days import DAY, MONDAY, WEEK

_RARE = 0.1
"""A time is closed if it has rows this much less often than its like, and not by chance."""
_FALSE_ALARMS = 0.01
_LONG, _RECENT, _LATEST = 104, 13, 4
"""In weeks. Opening hours change, and the latest ones are those to forecast."""
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def open_times(times: Array, step: float) -> list[int]:
    """The week's steps in seconds from Monday 00:00, or none if there is no regular closure.

    `step` is the usual gap between these distinct times, and at most a day.
    """
    seconds, grid = np.round((times - MONDAY) * DAY), round(step * DAY)
    if grid < DAY and (not grid or DAY % grid or _off_grid(seconds, grid) > 0.1):
        # Such as whole hours before lunch, and half past after it.
        grid = int(np.gcd.reduce(np.append(seconds - seconds[0], DAY).astype(np.int64)))
    if grid < 60:
        return []
    phase = _phase(seconds, grid)
    slots = np.round((seconds - phase) / grid).astype(np.int64)
    weeks = slots // (WEEK // grid)
    latest = np.unique(weeks)[-_LONG:]
    each = latest[:, None] * (WEEK // grid) + np.arange(WEEK // grid)
    filled = np.isin(each, slots).reshape(len(latest), 7, -1)
    possible = ((each >= slots.min()) & (each <= slots.max())).reshape(filled.shape)
    reopened = filled[-_LATEST - 1 :].sum(0) >= _LATEST - 1
    closed = _closed(filled, possible) & ~reopened | _closed(filled[-_RECENT:], possible[-_RECENT:])
    open_ = np.flatnonzero(~closed) * grid + phase
    if len(open_) < 2 or np.diff(open_, append=open_[0] + WEEK).max() < 1.5 * step * DAY:
        return []
    return open_.tolist()


def in_words(times: list[int], step: float) -> str:
    """Such as "Monday to Friday 08:00 to 17:00; Saturday 08:00 to 12:00"."""

    def hours(day: int) -> str | None:
        own = np.array([time % DAY for time in times if time // DAY == day])
        if not len(own) or step >= 1:
            return "" if len(own) else None
        runs = np.split(own // 60, np.flatnonzero(np.diff(own) > 1.01 * step * DAY) + 1)
        texts = [_from_to([f"{x // 60:02}:{x % 60:02}" for x in run]) for run in runs]
        return f" {', '.join(texts)}"

    alike = itertools.groupby(range(7), hours)
    days = ((own, [_WEEKDAYS[day] for day in group]) for own, group in alike if own is not None)
    return ("; " if step < 1 else ", ").join(_from_to(names) + own for own, names in days)


def _from_to(texts: list[str]) -> str:
    return f"{texts[0]} to {texts[-1]}" if len(texts) > 1 else texts[0]


def _phase(seconds: Array, grid: int) -> int:
    """Where the times lie within the grid's steps: their circular mean."""
    turns = np.angle(np.exp(2j * np.pi * (seconds % grid) / grid).mean()) / (2 * np.pi)
    return int(round(turns * grid) % grid)


def _off_grid(seconds: Array, grid: int) -> float:
    """The share of the times that are more than a quarter of a step from any step."""
    return float(np.mean(np.abs((seconds - _phase(seconds, grid)) / grid % 1 - 0.5) < 0.25))


def _closed(filled: Mask, possible: Mask) -> Mask:
    """From [weeks, 7, times of day] to [7, times of day].

    Whole days and whole times of day are judged first, as they have the most evidence.
    """
    days = _too_rare(filled.any(2).sum(0), possible.any(2).sum(0))
    hours = _too_rare(filled[:, ~days].sum((0, 1)), possible[:, ~days].sum((0, 1)))
    return days[:, None] | hours | _too_rare(filled.sum(0), possible.sum(0))


def _too_rare(seen: NDArray[Any], trials: NDArray[Any]) -> Mask:
    """Whether each count is far below the usual rate along the first axis."""
    rate = seen / np.maximum(trials, 1)
    is_rare = rate <= _RARE * rate.max(0)
    usual = np.ma.filled(np.ma.median(np.ma.masked_where(is_rare, rate), 0), 0)
    overall = seen[~is_rare].sum() / max(trials[~is_rare].sum(), 1)  # surer, in a short history
    usual = np.minimum(usual, overall).clip(1e-9, 0.999)
    # Chernoff's bound on a binomial's lower tail is exp(-trials × this divergence).
    own = rate.clip(1e-12, 1 - 1e-12)
    divergence = own * np.log(own / usual) + (1 - own) * np.log((1 - own) / (1 - usual))
    is_unlikely = trials * divergence > np.log(seen.size / _FALSE_ALARMS)
    return (rate <= _RARE * usual) & is_unlikely & (trials >= 2)
