"""Times that are written with an offset from UTC, on one clock.

Daily rhythms follow the local clock, so one zone's times stay as written, across summer time too.
Times from several zones are all moved to the commonest offset.
"""

import functools
import zoneinfo
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Zone = Sequence[Sequence[float]]
"""A column's clock, as pairs of an offset in minutes and an instant at which it held, in days.

An offset with no instant is a fixed one. With no entry, every time stays as it is written.
"""
_UTC_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_MINUTES = 1440
_MOST_SUMMER_SHIFT = 60


def on_one_clock(local: Array, offsets: Array, known: Zone | None) -> tuple[Array, Zone | None]:
    """The days `local` on the `known` clock or else on their own, and that clock.

    `offsets` has NaN for a cell with none, which stays as it is.
    """
    zoned = np.flatnonzero(~np.isnan(local + offsets))
    if not len(zoned) or (known is not None and not known):
        return local, known
    offsets, instants = offsets[zoned], local[zoned] - offsets[zoned] / _MINUTES
    is_fixed = known is not None and len(known[0]) == 1
    if not is_fixed and is_one_zone([*(known or ()), *_changes(offsets, instants)]):
        own = [[x, float(np.sort(instants[offsets == x])[0])] for x in np.unique(offsets).tolist()]
        return local, known or own
    if known is None:
        distinct, counts = np.unique_counts(offsets)
        known = [[float(distinct[counts.argmax()])]]
    zone = _zone_that_fits(known) if len(known) > 1 else None
    wanted = [_offset_at(zone, instant) for instant in instants] if zone else known[0][0]
    moved = local.copy()
    # Whole milliseconds, so that the same instant is the same number whatever its offset was.
    moved[zoned] += (wanted - offsets) / _MINUTES
    return np.round(moved * 864e5) / 864e5, known


def is_one_zone(seen: Zone) -> bool:
    """Whether some time zone had each of these offsets at its instant."""
    return len({offset for offset, _ in seen}) == 1 or _zone_that_fits(seen) is not None


def _changes(offsets: Array, instants: Array) -> Zone:
    """The first and the last of each stretch of time with one offset."""
    order = np.argsort(instants, kind="stable")
    ends = np.flatnonzero(np.diff(offsets[order]))
    rows = order[np.unique([0, *ends, *ends + 1, len(order) - 1])]
    return list(zip(offsets[rows].tolist(), instants[rows].tolist(), strict=True))


def _zone_that_fits(seen: Zone) -> zoneinfo.ZoneInfo | None:
    offsets = [offset for offset, _ in seen]
    if max(offsets) - min(offsets) > _MOST_SUMMER_SHIFT:
        return None
    zones = _zones_with(offsets[0], round(seen[0][1] / 365))
    return next((z for z in zones if all(_offset_at(z, at) == x for x, at in seen)), None)


@functools.lru_cache(64)
def _zones_with(offset: float, year: int) -> list[zoneinfo.ZoneInfo]:
    """Those that had this offset in the winter or the summer near `year`, counted from 1900."""
    seasons = 365 * year, 365 * year + 182
    return [zone for zone in _all_zones() if any(_offset_at(zone, at) == offset for at in seasons)]


@functools.cache
def _all_zones() -> list[zoneinfo.ZoneInfo]:
    return [zoneinfo.ZoneInfo(name) for name in sorted(zoneinfo.available_timezones())]


def _offset_at(zone: zoneinfo.ZoneInfo, instant: float) -> float:
    offset = (_UTC_EPOCH + timedelta(days=instant)).astimezone(zone).utcoffset()
    return (offset or timedelta()) / timedelta(minutes=1)
