"""The regular steps that a series of times keeps to."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.tables.columns.cells import Array
from rspn.tables.columns.dates import YEAR, to_days, to_stamps
from rspn.tables.columns.table import Table


@dataclass
class Clock:
    """The time column of a forecast. The time after t is, by `unit`:

    - "number": t + step, and the column holds plain numbers. In the other units it holds dates.
    - "day": t + step, where an hour is 1/24.
    - "month": EDATE(t, step).
    - "month_end": EOMONTH(t, step).
    - "workday": WORKDAY(t, step).
    """

    name: str
    unit: str
    step: float

    def read(self, table: Table) -> Array:
        return table.numbers(self.name) if self.unit == "number" else table.days(self.name)

    def ticks(self, times: Array, origin: Array) -> NDArray[np.int64]:
        """How many steps each time lies after its origin, to the nearest one."""
        return np.round((self._count(times) - self._count(origin)) / self.step).astype(np.int64)

    def times(self, origin: Array, ticks: NDArray[np.int64]) -> Array:
        """The inverse of `ticks`."""
        if self.unit in ("number", "day"):
            return origin + ticks * self.step
        days, steps = to_stamps(origin).astype("M8[D]"), ticks * round(self.step)
        if self.unit == "workday":
            return to_days(np.busday_offset(days, steps, "backward"))
        month = days.astype("M8[M]")
        end = to_days(month + steps + 1) - 1
        if self.unit == "month_end":
            return end
        return np.minimum(to_days(month + steps) + origin - to_days(month), end)

    @property
    def days(self) -> float | None:
        """The mean length of a step, if the times are dates."""
        lengths = {"day": 1.0, "workday": 7 / 5, "month": YEAR / 12, "month_end": YEAR / 12}
        return None if self.unit == "number" else self.step * lengths[self.unit]

    def _count(self, times: Array) -> Array:
        if self.unit in ("number", "day"):
            return times
        days = to_stamps(times).astype("M8[D]")
        if self.unit == "workday":
            return np.busday_count(np.datetime64("1900-01-01"), days).astype(np.float64)
        return days.astype("M8[M]").astype(np.float64)


def learn_clock(table: Table, name: str, series: NDArray[np.intp]) -> Clock:
    """The usual step between the times within each series."""
    column = table[name]
    # Among numbers, only those such as 202401 are months.
    numeric = column.kind == "number" or (column.kind == "text" and column.holds == "number")
    months = numeric and np.nanmin(column.numbers) >= 1800_01
    dated = not numeric or (months and not np.isnan(column.days[table.rows]).any())
    times = table.days(name) if dated else table.numbers(name)
    order = np.lexsort((times, series))
    order = order[~np.isnan(times[order])]
    times, same = times[order], np.diff(series[order]) == 0
    apart = same & (np.diff(times) > 0)
    if not apart.any():
        raise InputError(f"{column.name!r} has no two different times in one series.")
    unit = _date_unit(times, np.diff(times)[apart]) if dated else "number"
    gaps = np.diff(Clock(name, unit, 1)._count(times))[apart]
    usual = np.quantile(gaps[gaps > 0], 0.25, method="lower")
    step = float(gaps[np.abs(gaps - usual) <= usual / 10].mean())
    if unit == "day" and step >= 1 / 86400:
        step = round(step * 86400) / 86400
    elif unit not in ("day", "number"):
        step = float(usual)
    return Clock(column.name, unit, float(f"{step:.12g}") if unit == "number" else step)


def _date_unit(times: Array, gaps: Array) -> str:
    days = to_stamps(times).astype("M8[D]")
    usual = np.quantile(gaps, 0.25, method="lower")
    in_months = usual / (YEAR / 12)
    if usual >= 28 and abs(in_months - round(in_months)) < 0.12 and (gaps % 28).any():
        ends = (days + 1).astype("M8[M]") != days.astype("M8[M]")
        return "month_end" if ends.all() else "month"
    if usual == 1 and np.ptp(times) > 14 and np.is_busday(days).all() and not (times % 1).any():
        return "workday"
    return "day"
