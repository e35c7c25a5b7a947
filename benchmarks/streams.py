"""A family of generated streams with planted events, on which `watch`'s defaults were chosen."""

from typing import NamedTuple

import numpy as np
import pandas as pd

KINDS = ("daily", "weekly", "wandering", "noisy", "bursty", "sparse", "stepped", "square", "cycle")
EVENTS = ("spike", "dip", "missing peak", "excursion", "shift", "louder", "stuck")


class Stream(NamedTuple):
    frame: pd.DataFrame
    windows: list[tuple[int, int, str]]
    """The first and last place at which an alert finds each event, and its kind."""


def stream(kind: str, seed: int) -> Stream:
    random = np.random.default_rng([seed, KINDS.index(kind)])
    day = int(random.choice([24, 48] if kind == "weekly" else [24, 48, 288, 288]))
    count = int(random.choice([2000, 4000, 4000, 8000])) * (2 if kind == "weekly" else 1)
    values = _ordinary(kind, count, day, random)
    usual, windows = values.copy(), []
    for start in (np.array([0.3, 0.55, 0.8]) + random.uniform(0, 0.12, 3)) * count:
        one_sided = kind in ("bursty", "sparse")
        event = str(random.choice(["spike", "excursion"] if one_sided else EVENTS))
        length = _plant(event, values, usual, int(start), day, random)
        windows.append((int(start), int(start) + length + 40, event))
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(count) * (86400 // day), "s")
    return Stream(pd.DataFrame({"timestamp": times, "value": values.round(4)}), windows)


def _wander(count: int, span: float, random: np.random.Generator) -> np.ndarray:
    """Noise of unit spread that takes about `span` steps to forget."""
    walk = pd.Series(np.r_[0, random.normal(size=count)]).ewm(alpha=1 / span, adjust=False).mean()
    return walk.to_numpy()[1:] * np.sqrt(2 * span - 1)


def _ordinary(kind: str, count: int, day: int, random: np.random.Generator) -> np.ndarray:
    days = np.arange(count) / day
    turn = 2 * np.pi * days
    wave = np.sin(turn) + random.uniform(0, 0.6) * np.sin(2 * turn + random.uniform(0, 6))
    noise = random.standard_t(random.choice([4, 8, 100]), count)
    slow = _wander(count, 400, random)
    if kind == "daily":
        trend = random.uniform(-10, 10) * days / days[-1]
        return 50 + 10 * wave + random.uniform(0.3, 2) * noise + slow + trend
    if kind == "weekly":
        shape = np.where(days % 7 >= 5, 2.2 + 0.8 * np.sin(turn - 1), 2.8 + 1.3 * wave)
        return 100 * shape * (1 + 0.04 * _wander(count, 12, random) + 0.015 * noise + 0.03 * slow)
    if kind == "wandering":
        return 70 + 2 * slow + _wander(count, 30, random) + random.uniform() * wave + 0.4 * noise
    if kind == "noisy":
        return 40 + noise + random.uniform(0, 0.5) * slow
    if kind == "bursty":
        mood = 0.5 * _wander(count, 6, random) + 0.4 * wave + 0.3 * noise.clip(-6, 6)
        return random.poisson(random.uniform(2, 40) * np.exp(mood)).astype(float)
    if kind == "sparse":
        busy = random.random(count) < random.uniform(0.01, 0.08)
        return 1 + 100 * busy * random.lognormal(0, random.uniform(0.1, 0.6), count)
    if kind == "stepped":
        regime = np.cumsum(random.random(count) < 0.02) % 3
        return np.round(20 + 6 * regime + 0.4 * noise)
    if kind == "square":
        return 20 + 60 * (days % 1 > 0.6) * (1 + 0.04 * noise) + random.normal(size=count)
    turn = 2 * np.pi * np.arange(count) / random.uniform(15, 200)
    return 10 * np.sin(turn) + random.uniform(0.2, 1.5) * random.normal(size=count)


def _plant(
    event: str,
    values: np.ndarray,
    usual: np.ndarray,
    start: int,
    day: int,
    random: np.random.Generator,
) -> int:
    """Change `values` from `start` on, by a size that shows on a chart. Returns the length."""
    before = usual[max(0, start - 1500) : start]
    jump, spread = np.abs(np.diff(before)).max(), before.std()
    size, length = random.uniform(1, 2), int(random.integers(30, 100))
    if event in ("spike", "dip"):
        length = int(random.integers(1, 4))
        values[start : start + length] += 1.3 * size * jump * (1 if event == "spike" else -1)
    elif event == "missing peak":
        length = day
        part = values[start : start + length]
        part -= (usual[start : start + length] - np.quantile(before, 0.2)).clip(0) * 0.45 * size
    elif event == "excursion":
        values[start : start + length] += 2.5 * size * spread * np.hanning(length)
    elif event == "shift":
        values[start:] += 1.5 * size * spread * random.choice([-1, 1])
    elif event == "louder":
        values[start : start + length] += (
            size * np.diff(before).std() * 1.5 * random.normal(size=length)
        )
    else:
        values[start : start + length] = values[start]
    return length
