"""The regular steps that a series of times keeps to."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rspn.tables.columns.cells import Array, Mask
from rspn.tables.columns.dates import YEAR, to_stamps
from rspn.tables.columns.encodings import whole_if_possible
from rspn.tables.columns.names import mentions
from rspn.tables.columns.numerals import number_text
from rspn.tables.columns.table import Table
from rspn.tables.time.days import DAY, MONDAY, WEEK, first_of_month, months_of, whole_days
from rspn.tables.time.notation import IN_A_YEAR, Notation
from rspn.tables.time.public_holidays import holidays_between
from rspn.tables.time.summer import ZONES, summer_shift

PERIODS = {
    "hour": ("day", 1 / 24),
    "day": ("day", 1.0),
    "week": ("day", 7.0),
    "month": ("month", 1.0),
    "quarter": ("month", 3.0),
    "year": ("month", 12.0),
}
"""The choices of --every, each with its unit and step."""
COMBINATIONS = ("sum", "mean", "last")
_SECONDS = {"week": WEEK, "day": DAY, "hour": 3600, "minute": 60, "second": 1}
_MONTHS = {"year": 12, "quarter": 3, "month": 1}

Ticks = NDArray[np.int64]


@dataclass
class Clock:
    """The time column of a forecast. The time after t is, by `unit`:

    - "number": t + step, and the column holds plain numbers. In the other units it holds dates.
    - "day": t + step, where an hour is 1/24. With closures, it is the next of the `open` times.
    - "month": EDATE(t, step).
    - "month_end": EOMONTH(t, step).

    Attributes:
        name: the column, once the table has one row a value and one column of times.
        unit: as above.
        step: as above.
        open: if there are regular closures, the steps of a week, in seconds from Monday 00:00.
        every: one of PERIODS, if each time stands for the period that it lies in.
        combine: one of COMBINATIONS, if many rows may share a step.
        notation: how the user writes the times, unless as plain dates or numbers in one column.
        country: whose public holidays are a driver.
        holiday: the name of that driver's column, which counts the holidays in each step.
        closed_on: the names of the holidays on which the history never had a value.
        of_years: whether plain numbers are years.
        summer_time: a zone, if the steps come an hour earlier during its summer. `open` has the
            times of its winter.
        slack: how many days before its month a time may fall, as on a 4-4-5 calendar.
    """

    name: str
    unit: str
    step: float
    open: list[int] = field(default_factory=list)
    every: str | None = None
    combine: str | None = None
    notation: Notation | None = None
    country: str | None = None
    holiday: str | None = None
    closed_on: list[str] = field(default_factory=list)
    of_years: bool = False
    summer_time: str | None = None
    slack: int = 0

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        own = dict(saved)
        if "open" not in own:  # such runs averaged repeats, and had a unit for working days
            own["combine"] = "mean"
            if own["unit"] == "workday":
                own |= {"unit": "day", "open": [DAY * day for day in range(5)]}
        own["notation"] = own.get("notation") and Notation(**own["notation"])
        return cls(**own)

    def moments(self, table: Table) -> Array:
        """Each row's time as it is written, and NaN for a blank."""
        return table.numbers(self.name) if self.unit == "number" else table.days(self.name)

    def read(self, table: Table) -> Array:
        """The same, moved to the period's own time if there is an `every`."""
        times = self.moments(table)
        if self.every is None:
            return times
        if self.unit != "day":
            first = months_of(times) // self.step * self.step
            if self.unit == "month_end":
                return first_of_month(first + self.step) - 1
            return first_of_month(first)
        length = PERIODS[self.every][1]
        return MONDAY + whole_days((times - MONDAY) / length) * length

    def ticks(self, times: Array, origin: Array) -> Ticks:
        """How many steps each time lies after its origin, to the nearest one."""
        return np.round(self._count(times) - self._count(origin)).astype(np.int64)

    def times(self, origin: Array, ticks: Ticks) -> Array:
        """The inverse of `ticks`."""
        if self.unit in ("number", "day"):
            onward = ticks * self.step
            if self.open:
                count = self._count(origin)
                onward = self._open_time(count + ticks) - self._open_time(count)
            later = self.in_winter(origin) + onward
            return later - summer_shift(self.summer_time, later)
        month = months_of(origin)
        later = month + ticks * round(self.step)
        end = first_of_month(later + 1) - 1
        if self.unit == "month_end":
            return end
        return np.minimum(first_of_month(later) + origin - first_of_month(month), end + origin % 1)

    def is_closed(self, times: Array) -> Mask:
        """Whether each time lies in a regular closure. A blank does not."""
        if not self.open:
            return np.zeros(len(times), bool)
        nearest = self._open_time(self._count(np.nan_to_num(times)))
        return np.abs(self.in_winter(times) - nearest) > self.step / 2

    def in_winter(self, times: Array) -> Array:
        """The times as they would be without summer time."""
        return times + summer_shift(self.summer_time, times)

    def span(self, times: Array) -> tuple[Array, Array]:
        """The start and the end of the step at each time, as dates."""
        if self.unit == "day":
            start = times + self.lead
            return start, start + self.step
        month = months_of(times + self.slack) + (1 - self.step if self.unit == "month_end" else 0)
        return first_of_month(month), first_of_month(month + self.step)

    @property
    def lead(self) -> float:
        """Days from a time to the start of its step, for a `week ending` or a time in UTC."""
        ends = self.step > 1 and self.every != "week" and mentions(self.name, "end")
        return (1 - self.step) * ends + ZONES.get(self.summer_time or "", 0) / 24

    @property
    def days(self) -> float | None:
        """The mean length of a step, closures included, if the times are dates."""
        if self.open:
            return 7 / len(self.open)
        return {"number": None, "day": self.step}.get(self.unit, self.step * YEAR / 12)

    @property
    def seasons(self) -> dict[str, float]:
        """The steps in a day, a week and a year, where they are two or more.

        If the days differ in length, as with a shorter Saturday, there is only the week's.
        """
        if self.days is None:
            own = self.notation
            return {"year": IN_A_YEAR[own.period]} if own and own.has_years else {}
        lengths = {"day": 1 / self.days, "week": 7 / self.days, "year": YEAR / self.days}
        if self.open:
            counts = set(np.unique_counts(np.array(self.open) // DAY).counts.tolist())
            lengths["day"] = counts.pop() if len(counts) == 1 else 0
        return {name: round(float(n), 6) for name, n in lengths.items() if round(n, 6) >= 2}

    @property
    def length(self) -> str:
        """A step in words, such as "1 month" or "15 minutes"."""
        if self.unit == "number":
            count, unit = (
                self.step,
                self.notation.period if self.notation else "year" * self.of_years,
            )
        else:
            total, sizes = (
                (self.step * DAY, _SECONDS) if self.unit == "day" else (self.step, _MONTHS)
            )
            whole = (name for name, size in sizes.items() if round(total, 6) % size == 0)
            unit = next(whole, "second")
            count = round(total / sizes[unit], 6)
        unit = "working day" if unit == "day" and self.open else unit
        return f"{count:g} {unit}{'s' * (count != 1)}" if unit else f"{count:g}"

    @property
    def period(self) -> str:
        """What a user calls a step, such as "month", "working day" or, failing that, "step"."""
        count, _, unit = self.length.partition(" ")
        named = {"30 minutes": "half-hour", "2 weeks": "fortnight", "2 quarters": "half-year"}
        return unit if count == "1" and unit else named.get(self.length, "step")

    def periods(self, count: int) -> str:
        """Such as "6 months"."""
        return f"{count:,} {self.period}{'s' * (count != 1)}"

    @property
    def spelling(self) -> Notation | None:
        """The notation, if it can name each step. Week numbers cannot name months."""
        notation = self.notation
        return notation if notation and self.every in (None, *notation.names_each) else None

    def written(self, times: Array) -> dict[str, NDArray[Any]]:
        """The times in the user's own columns."""
        if self.spelling:
            return self.spelling.written(times)
        is_number = self.unit == "number"
        return {self.name: whole_if_possible(times.round(9)) if is_number else to_stamps(times)}

    def labels(self, times: Array) -> list[str]:
        """Each time as one text, in the user's spelling."""
        if self.spelling and self.spelling.period != "moment":
            return [" ".join(map(str, x)) for x in zip(*self.written(times).values(), strict=True)]
        if self.unit == "number":
            return [number_text(time) for time in times.round(9).tolist()]
        if self.every == "quarter":
            return [f"{x // 12:.0f} Q{x % 12 // 3 + 1:.0f}" for x in months_of(times)]
        full = np.datetime_as_string(to_stamps(times), "s" if self.step * DAY >= 1 else "ms")
        has_hours = self.step < 1 or (times % 1).any()
        length = {"month": 7, "year": 4}.get(self.every or "", None if has_hours else 10)
        texts = [text[:length].replace("T", " ") for text in full.tolist()]
        return [text.removesuffix(":00") for text in texts] if self.step * DAY >= 60 else texts

    def holiday_dates(self, first: float, last: float, only_closed: bool = False) -> dict[int, str]:
        """The public holidays from one day to another, with their names."""
        found = holidays_between(self.country, first, last) if self.country else {}
        return {day: x for day, x in found.items() if not only_closed or x in self.closed_on}

    def holidays_in(self, times: Array, only_closed: bool = False) -> Array:
        """How many holidays each step holds. A step within one counts it."""
        start, end = self.span(times)
        start = whole_days(start)
        end = np.maximum(whole_days(end), start + 1)
        dates = list(self.holiday_dates(start.min(), end.max(), only_closed))
        return (np.searchsorted(dates, end) - np.searchsorted(dates, start)).astype(np.float64)

    def _count(self, times: Array) -> Array:
        """Steps since a fixed time."""
        times = self.in_winter(times)
        if not self.open:
            is_linear = self.unit in ("number", "day")
            return (times if is_linear else months_of(times + self.slack)) / self.step
        weeks, seconds = np.divmod((times - MONDAY) * DAY, WEEK)
        around = np.array([self.open[-1] - WEEK, *self.open, self.open[0] + WEEK])
        return weeks * len(self.open) + np.searchsorted((around[1:] + around[:-1]) / 2, seconds) - 1

    def _open_time(self, count: Array) -> Array:
        weeks, index = np.divmod(count.astype(np.int64), len(self.open))
        return MONDAY + 7 * weeks + np.array(self.open)[index] / DAY
