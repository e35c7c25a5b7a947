"""Times that are kept in UTC, with no offset, and so move by an hour with summer time."""

import functools

import numpy as np
import pandas as pd

from rspn.tables.columns.cells import Array
from rspn.tables.columns.dates import YEAR, to_days
from rspn.tables.time.days import DAY

ZONES = {
    "Europe/Berlin": 3,
    "America/Los_Angeles": 0,  # where the clocks change last, after midnight has passed elsewhere
    "Australia/Sydney": 11,
    "Pacific/Auckland": 13,
}
"""One for each common schedule, with the hours to add to UTC for a local midnight's own date."""
_YEARS = 1970, 2100


def summer_zone(times: Array) -> str | None:
    """The zone on whose clock these distinct times fall on fewer times of day, if there is one."""

    def times_of_day(zone: str | None) -> int:
        return len(np.unique(np.round((times + summer_shift(zone, times)) * DAY) % DAY))

    if not 1 < times_of_day(None) <= len(times) / 5:
        return None
    return min([None, *ZONES], key=times_of_day)


def summer_shift(zone: str | None, times: Array) -> Array | float:
    """An hour for each time in the zone's summer, and otherwise 0."""
    if zone is None or np.isnan(times).all():
        return 0.0
    changes = summer_changes(zone, np.nanmin(times), np.nanmax(times))
    return np.searchsorted(changes, times, "right") % 2 / 24


def summer_changes(zone: str, first: float, last: float) -> list[float]:
    """When summer time starts and ends in turn, in the years around these days."""
    start, end = np.clip([1898 + first // YEAR, 1902 + last // YEAR], *_YEARS).astype(int)
    return _changes(zone, start, end)


@functools.lru_cache(16)
def _changes(zone: str, start: int, end: int) -> list[float]:
    hours = pd.date_range(str(start), str(end), freq="h")
    offsets = hours.tz_localize("UTC").tz_convert(zone).tz_localize(None) - hours
    return to_days(hours[np.diff(offsets > offsets.min(), prepend=False)]).tolist()
