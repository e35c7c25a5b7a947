"""Deciding from a stream's first rows what each column is, and whether it is a time series."""

import re
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from databots.watching.cells import DAY, Clock, numbers_in
from rspn.errors import InputError
from rspn.tables import Profile, Table
from rspn.tables.columns import FEW_VALUES, Array, Spelling, is_called, mentions

MOST_SERIES = 64
_UNNAMED = re.compile(r"column [A-Z]+")


@dataclass
class Layout:
    time: str | None
    dated: bool
    step: float
    """The usual gap between rows, in the clock's unit."""
    day: float
    """The steps in a day, or 0 if that is not known."""
    is_series: bool
    numbers: list[str]
    unsure: list[str]
    """Those of `numbers` that have been blank so far, and may turn out to hold text."""
    labels: list[str]
    """Watched only in a stream of rows."""
    profiles: dict[str, Profile]

    def profile(self, name: str) -> Profile:
        """A column that has been blank so far has none, and takes numbers in any unit."""
        return self.profiles.get(name, Profile("empty"))

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> Self:
        profiles = {name: Profile(**own) for name, own in saved.get("profiles", {}).items()}
        fields: dict[str, Any] = saved | {"profiles": profiles}
        return cls(**fields)


def choose_layout(table: Table, time: str | None, spelling: Spelling) -> Layout:
    profiles = {name: table.profile(name) for name in table.names}
    kinds = {name: profile.kind for name, profile in profiles.items()}
    clock = _clock(table, kinds, time, spelling)
    gaps = clock.gaps(table)[1:] if clock else np.ones(1)
    gaps = gaps[~np.isnan(gaps)]
    step = float(np.median(np.abs(gaps[gaps != 0]))) if gaps.any() else 1.0

    values = {
        name: numbers_in(table, name, spelling.decimal, profiles[name])
        for name, kind in kinds.items()
        if kind == "number" and not (clock and name == clock.name)
    }
    # A running count would be past all that was learned, in every row.
    values = {
        n: v for n, v in values.items() if not (profiles[n].identifier or _counts_rows(v))
    } or values
    unsure = [n for n, kind in kinds.items() if kind == "empty" and not _UNNAMED.fullmatch(n)]
    labels = [name for name, kind in kinds.items() if kind in ("text", "boolean")]
    # An ID says nothing of how the rows belong together.
    groups = {name: table.labels(name) for name in labels if not profiles[name].identifier}
    varied = {name: own for name, own in groups.items() if 1 < len(set(own) - {""}) < len(own)}
    codes = [name for name in groups if _is_status(table, name)]
    is_even = clock is not None and (np.abs(np.abs(gaps) - step) < step / 4).mean() > 0.7
    is_ordered = _keeps_order(gaps) and (is_even or varied.keys() <= set(codes))
    is_series = (time is not None or is_ordered) and not any(
        _tells_series_apart(label, own) for label in varied.values() for own in values.values()
    )
    numbers = [name for name in kinds if name in values or name in unsure]
    if is_series and len(numbers) + len(codes) <= MOST_SERIES:
        # A time series has no other way to see that 200 has turned into 500.
        numbers = [name for name in kinds if name in numbers or name in codes]
        labels = [name for name in labels if name not in codes]
    if not numbers and not labels:
        raise InputError(f"No column is left to watch among {table.names}.")
    return Layout(
        time=clock.name if clock else None,
        dated=bool(clock and clock.dated),
        step=step,
        day=_day(table, clock) / step if clock else 0,
        is_series=bool(is_series and 0 < len(numbers) <= MOST_SERIES),
        numbers=numbers,
        unsure=unsure,
        labels=labels,
        profiles={name: profiles[name] for name in [*values, *labels]},
    )


def _clock(
    table: Table, kinds: dict[str, str], time: str | None, spelling: Spelling
) -> Clock | None:
    """The column named, or else the one in order whose times differ most often."""
    if time is not None:
        name = table[time].name
        if kinds[name] not in ("date", "number"):
            raise InputError(f"The time column {name!r} should hold dates, times or numbers.")
        return Clock(name, kinds[name] == "date", spelling)
    found = []
    for name, kind in kinds.items():
        if kind == "date" or (kind == "number" and mentions(name, "time")):
            clock = Clock(name, kind == "date", spelling)
            gaps = replace(clock).gaps(table)
            rises = np.nansum(gaps > 0) > 2 and np.nansum(gaps < 0) < 2
            if kind == "date" or rises:
                found.append(((_keeps_order(gaps), kind == "date", np.count_nonzero(gaps)), clock))
    return max(found, key=lambda pair: pair[0])[1] if found else None


def _counts_rows(values: Array) -> bool:
    steps = np.diff(values)
    return bool(max((steps == 1).sum(), (steps == -1).sum()) > 0.9 * len(steps))


def _is_status(table: Table, name: str) -> bool:
    """A few codes in digits, as under `status_code`."""
    if table.profile(name).overruled or table[name].holds != "number" or is_called(name, "id"):
        return False
    return len(set(table.labels(name))) <= FEW_VALUES


def _keeps_order(gaps: Array) -> bool:
    """Newest first is an order too."""
    return bool(min((gaps < 0).sum(), (gaps > 0).sum()) <= len(gaps) / 8)


def _day(table: Table, clock: Clock) -> float:
    """A day in the clock's unit. Plain numbers tell it as Unix times or serial dates."""
    if clock.dated:
        return DAY
    now = np.nanmedian(table[clock.name].numbers)
    if 30_000 < now < 60_000:
        return 1
    return next((86_400 * unit for unit in (1, 1e3, 1e6, 1e9) if 6e8 < now / unit < 4e9), 0)


def _tells_series_apart(labels: np.ndarray, values: Array) -> bool:
    """Whether a value follows the last one with its label far better than the row before it."""
    cells = pd.Series(values)
    within = cells.groupby(labels).diff().abs()
    return within.count() > len(cells) / 2 and 3 * within.median() < cells.diff().abs().median()
