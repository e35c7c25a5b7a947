"""A forecast's clock as formulas. Each method is the twin of one of `rspn.tables.Clock`."""

import math
from typing import Any

import numpy as np

from rspn.cells.expressions import Expr, apply, literal, total, where
from rspn.cells.fields import Field, Fields, Typed, named
from rspn.cells.signal_columns import contents
from rspn.cells.table_columns import place_among
from rspn.tables.columns.cells import Array
from rspn.tables.columns.dates import YEAR
from rspn.tables.time import Clock
from rspn.tables.time.days import DAY, MONDAY, WEEK
from rspn.tables.time.notation import IN_A_YEAR
from rspn.tables.time.summer import summer_changes

_ROUNDING = 1e-8
_MOST_LABELS = 7


class ClockCells:
    """`lists` takes the calendar's lists, which cover the times from `first` to `last`."""

    def __init__(self, clock: Clock, lists: Fields, first: float, last: float) -> None:
        self.clock, self._lists = clock, lists
        self._span = first - YEAR, last
        self._summers = summer_changes(clock.summer_time, first, last) if clock.summer_time else []
        spelling = clock.spelling
        self._periods = None
        """The times that have names, such as 2022-W01, if the user writes them so."""
        if spelling and not spelling.is_dated:
            self._periods = np.arange(first, last + 1)
        elif spelling and spelling.period != "moment":
            years = np.arange(1899 + first // YEAR, 1901 + last // YEAR)
            numbers = np.arange(1, IN_A_YEAR[spelling.period] + 1)
            self._periods = np.unique(spelling.start_of(*np.meshgrid(years, numbers)))

    @property
    def has_names(self) -> bool:
        return self._periods is not None

    @property
    def kind(self) -> str:
        """Of a field that holds a time: "number", "date" or "moment"."""
        clock = self.clock
        if clock.unit == "number":
            return "number"
        return "moment" if clock.step % 1 or any(time % DAY for time in clock.open) else "date"

    @property
    def format(self) -> str:
        """The number format of a time."""
        clock = self.clock
        if clock.unit in ("month", "month_end"):
            return "yyyy" if clock.step % 12 == 0 else "mmm yyyy"
        return {"number": "General", "date": "ddd d mmm yyyy", "moment": "ddd d mmm hh:mm"}[
            self.kind
        ]

    @property
    def has_date_axis(self) -> bool:
        """A chart's axis of dates has no hours, and knows no financial years."""
        return not self._lacks_dates and self.clock.step >= 1

    @property
    def _lacks_dates(self) -> bool:
        spelling = self.clock.spelling
        return self.clock.unit == "number" or bool(spelling and spelling.is_financial)

    def axis(self, points: int) -> dict[str, Any]:
        """XlsxWriter's options for a chart's times."""
        clock, every = self.clock, math.ceil(points / _MOST_LABELS)
        if not self.has_date_axis:
            day = round(clock.seasons.get("day", 1))
            every = math.ceil(every / day) * day if 2 * every > day else every
            shown = "General" if self._lacks_dates else "d mmm hh:mm"
            return {
                "text_axis": True,
                "interval_unit": every,
                "interval_tick": every,
                "num_format": shown,
            }
        if clock.unit == "day":
            weeks = math.ceil(every * (clock.days or 1) / 7)
            unit, length, shown = "days", 7 * weeks, "d mmm" if weeks < 5 else "d mmm yy"
        else:
            months = every * round(clock.step)
            length = next((n for n in (1, 2, 3, 6) if n >= months), 12 * math.ceil(months / 12))
            unit, shown = "months", self.format
        return {
            "date_axis": True,
            "major_unit": length,
            "major_unit_type": unit,
            "num_format": shown,
        }

    def add_fields(self, fields: Fields) -> list[Field]:
        """The columns that a time is typed in."""
        if self._periods is None:
            return [fields.add(self.clock.name, self.kind)]
        written = self.clock.written(self._periods[:1])
        return [fields.add(n, "text" if x.dtype == object else "label") for n, x in written.items()]

    def typed(self, times: Array) -> Typed:
        """What those columns hold at these times."""
        if self._periods is None:
            return {self.clock.name: contents(times)}
        return {name: cells.tolist() for name, cells in self.clock.written(times).items()}

    def read(self, fields: Fields) -> tuple[Expr, Expr]:
        """Whether a row has a time, and that time. Beside a period's name, a date will do."""
        first, *others = columns = self.add_fields(fields)
        if self._periods is None:
            return first.given, first.number
        name, labels = self.clock.name, self.clock.labels(self._periods)
        text = first.label
        for other in others:
            text = apply("join", apply("join", text, " "), other.label)
        index = place_among(
            self._lists, Field(named(text, f"{name} in full"), "text"), labels, "text"
        )
        is_date = literal(0) if others else apply("is_date", first.cell)
        given = named(index + is_date > 0, f"{name} is given")
        is_typed = total(column.blank for column in columns) < len(columns)
        example = labels[len(labels) // 2]
        fields.problems.append(
            (is_typed * (1 - given), f"{name}: not a {self.clock.period} such as {example}")
        )
        return given, where(
            index, apply("item", self._period_list(), index), apply("days", first.cell)
        )

    def shown(self, time: Expr) -> Expr:
        """The user's name for a period that no format shows, such as a week, or else the time."""
        has_format = self.clock.period in ("month", "year") and not self._lacks_dates
        if self._periods is None or has_format:
            return time
        labels = self._lists.listed(self.clock.name, self.clock.labels(self._periods))
        return apply("item", labels, apply("max", 1, apply("count_to", time, self._period_list())))

    def on_axis(self, time: Expr) -> Expr:
        return time if self.has_date_axis else self.shown(time)

    def of_period(self, time: Expr) -> Expr:
        """The period's own time, if a time stands for the period that it lies in."""
        clock = self.clock
        if clock.every is None:
            return time
        if clock.unit == "day":
            return MONDAY + _floor((time - MONDAY) / clock.step + _ROUNDING) * clock.step
        within = apply("mod", apply("months", time), clock.step)
        if clock.unit == "month_end":
            return apply("month_end", time, clock.step - 1 - within)
        return apply("month_end", time, -1 - within) + 1

    def end_of(self, time: Expr) -> Expr:
        """The start of the period after the one whose own time this is."""
        if self.clock.unit == "month":
            return apply("month", time, self.clock.step)
        return time + (1 if self.clock.unit == "month_end" else self.clock.step)

    def tick(self, time: Expr, origin: Expr) -> Expr:
        """A little over a half is added, so that rounding errors break no tie."""
        return _floor(self._count(time) - self._count(origin) + 0.5001)

    def time(self, origin: Expr, ticks: Expr) -> Expr:
        clock = self.clock
        if clock.unit in ("number", "day"):
            onward = ticks * clock.step
            if clock.open:
                count = self._count(origin)
                onward = self._open_time(count + ticks) - self._open_time(count)
            later = origin + self._summer_shift(origin) + onward
            return later - self._summer_shift(later)
        later = apply(clock.unit, origin, ticks * clock.step)
        return later if clock.unit == "month_end" else later + apply("mod", origin, 1)

    def is_closed(self, time: Expr) -> Expr:
        if not self.clock.open:
            return literal(0)
        off = time + self._summer_shift(time) - self._open_time(self._count(time))
        return apply("abs", off) > self.clock.step / 2

    def is_closed_holiday(self, time: Expr) -> Expr:
        return self.holidays_in(time, True) > 0 if self.clock.closed_on else literal(0)

    def holidays_in(self, time: Expr, only_closed: bool = False) -> Expr:
        clock = self.clock
        dates = [*map(float, clock.holiday_dates(*self._span, only_closed))]
        days = self._lists.listed("closed holidays" if only_closed else "holidays", dates or [0.0])
        if clock.unit == "day":
            start = end = _floor(time + (clock.lead + _ROUNDING))
            if clock.step > 1:
                end = _floor(time + (clock.lead + clock.step + _ROUNDING)) - 1
            before = start - 1
        else:
            months = -clock.step if clock.unit == "month_end" else -1
            before, end = (
                apply("month_end", time + clock.slack, n) for n in (months, months + clock.step)
            )
        return apply("count_to", end, days) - apply("count_to", before, days)

    def _period_list(self) -> Expr:
        assert self._periods is not None
        return self._lists.listed(f"start of each {self.clock.period}", self._periods.tolist())

    def _summer_shift(self, time: Expr) -> Expr:
        if not self._summers:
            return literal(0)
        changes = self._lists.listed("summer time starts or ends", self._summers)
        return apply("mod", apply("count_to", time, changes), 2) / 24

    def _count(self, time: Expr) -> Expr:
        clock, time = self.clock, time + self._summer_shift(time)
        if not clock.open:
            is_linear = clock.unit in ("number", "day")
            return (time if is_linear else apply("months", time + clock.slack)) / clock.step
        around = np.array([clock.open[-1] - WEEK, *clock.open, clock.open[0] + WEEK]) / DAY
        edges = self._lists.listed("between open times", ((around[1:] + around[:-1]) / 2).tolist())
        weeks = _floor((time - MONDAY) / 7)
        return weeks * len(clock.open) + apply("count_to", time - MONDAY - 7 * weeks, edges) - 1

    def _open_time(self, count: Expr) -> Expr:
        times = self._lists.listed(
            "open times, in days from Monday", [t / DAY for t in self.clock.open]
        )
        weeks = _floor(count / len(times.data))
        return MONDAY + 7 * weeks + apply("item", times, count - weeks * len(times.data) + 1)


def _floor(value: Expr) -> Expr:
    return apply("floor", value)
