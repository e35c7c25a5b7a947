"""The Series sheet: each series' name, its first and last tick, and its rows on Steps."""

import numpy as np

from rspn.cells.expressions import Expr, apply, at, carried, literal, over, previous, where
from rspn.cells.fields import Field, Fields, named
from rspn.cells.forecast.entries import Computed, Entries, column
from rspn.cells.model import Model, Signals
from rspn.cells.operations import HUGE
from rspn.cells.scalars import array_of, numbered
from rspn.cells.sheets import Rows

_QUIET_SHARE = 0.1
"""With no data to go by, a period's last day and this share of it may have no transaction."""
_SECOND = 1 / 86_400


class SeriesSheet:
    """A row for each series, and some for new ones. One with no values takes no steps."""

    def __init__(self, entries: Entries) -> None:
        schema, room = entries.schema, entries.room
        assert schema.clock is not None
        self.entries, self.clock = entries, schema.clock
        self.sheet = sheet = Rows("Series", room.series)
        self.number = number = column(sheet, sheet.position, "series")
        self.name = column(sheet, self._name(schema.key) if schema.key else "", "name")
        cut = sheet.show(constants(sheet, "first live tick, if cut", room.cuts), "plain")

        is_cut = apply("is_number", cut)
        earliest = column(sheet, where(is_cut, apply("number", cut), -HUGE), "earliest tick")
        is_early = entries.tick < at(earliest, apply("max", 1, entries.series))
        early = f"{self.clock.name}: older than the live rows. Export again to change those"
        entries.fields.problems.append((entries.has_target * is_early, early))
        self.counted = column(
            entries.sheet,
            entries.series * entries.has_target * (1 - is_early),
            "series, if it has a value",
        )
        dated = column(
            entries.sheet, self.counted * entries.is_dated, "series, if it has a time too"
        )

        here = (self.counted, self.counted), (entries.tick, entries.tick)
        repeats = where(self.counted, over("MIN", entries.row, *here) < entries.row, 0)
        self.repeats = column(entries.sheet, repeats, "repeats a step")

        own = self.counted, number
        first = where(is_cut, earliest, over("MIN", entries.tick, own))
        self.first = column(sheet, first, "first tick")
        last = self._common_end() if self.clock.combine == "sum" else over("MAX", entries.tick, own)
        self.last = column(sheet, last, "last tick")
        has_values = (over("MAX", self.counted, own) > 0) * (self.first <= self.last)
        self.has_values = column(sheet, has_values, "has values")
        self.length = column(sheet, self.has_values * (self.last - self.first + 1), "steps")
        start = carried(
            "first row of Steps",
            lambda row: where(number.equals(1), 1, previous(row) + previous(self.length)),
        )
        self.start = column(sheet, start, start.name)
        end = apply("max", 1, self.start + self.length - 1)
        self.end = column(sheet, end, "last row of Steps")
        latest = over("MAX", entries.time, (dated, number))
        origin = where(over("MAX", dated, (dated, number)), latest, entries.anchor)
        self._origin = column(sheet, origin, "latest time")
        self._origin_tick = column(
            sheet, entries.clock.tick(self._origin, entries.anchor), "its tick"
        )
        goes_on = 1 if room.ended_before is None else self.last >= room.ended_before
        self.in_total = column(sheet, self.has_values * goes_on, "is in the total")

    def time(self, series: Expr, tick: Expr) -> Expr:
        """Counted from the series' own latest time, since weekly ones may keep different days."""
        origin = at(self._origin, series)
        return self.entries.clock.time(origin, tick - at(self._origin_tick, series))

    def is_shut(self, series: Expr | None, tick: Expr, time: Expr) -> Expr:
        """Whether a step gets no forecast, as this series is closed then. None stands for all."""
        entries, closed = self.entries, self.entries.room.closed
        is_shut = entries.clock.is_closed_holiday(time)
        if series is None or not closed.any():
            return is_shut
        slots = np.flatnonzero(closed).astype(float).tolist()
        listed = Computed(entries.lists, {}).listed("closed steps, series after series", slots)
        slot = (series - 1) * closed.shape[1] + apply("mod", tick, closed.shape[1])
        return is_shut + apply("count_to", slot, listed) > apply("count_to", slot - 1, listed)

    def number_of(self, key: Field) -> Expr:
        """The series with this name, or 0."""
        listed, text = self.entries.number_of(key)
        row = where(listed + key.blank, 0, Expr("find", (self.entries.new_names, text)))
        row.name = "first row of a new series"
        return where(listed, listed, where(row, at(self.entries.series, row), 0))

    def saved_state(self, model: Model, series: Expr) -> Signals | None:
        """The state that a series starts from, if any was cut."""
        state = {}
        for name, saved in self.entries.room.saved.items():
            spare = model.start[name].flatten().expand(self.sheet.count - len(saved), -1)
            labels = numbered(f"saved {name}", model.shapes[name])
            pairs = zip(labels, np.vstack([saved, spare]).T, strict=True)
            cells = [Expr("field", data=values, name=label) for label, values in pairs]
            self.sheet.wanted += cells
            state[name] = array_of((at(cell, series) for cell in cells), model.shapes[name])
        return state or None

    def _common_end(self) -> Expr:
        """Sums all end together, and before a period whose transactions stop too early."""
        entries, clock = self.entries, self.clock
        counts = column(entries.sheet, self.counted > 0, "counts"), 1
        latest = named(over("MAX", entries.tick, counts), "latest tick")
        if not clock.every or entries.clock.has_names:
            return latest
        own = counts, (entries.tick, latest)
        end = entries.clock.end_of(entries.clock.time(entries.anchor, latest))
        usual = entries.room.quiet or _QUIET_SHARE * (clock.days or 1) + (clock.step >= 1)
        is_early = end - over("MAX", entries.moment, *own) > usual + _SECOND
        is_unfinished = named(over("MAX", self.repeats, *own) * is_early, "it is unfinished")
        remark = f"{clock.name}: the latest {clock.period} is unfinished, so it is forecast"
        entries.fields.remarks.append(
            (is_unfinished * counts[0] * entries.tick.equals(latest), remark)
        )
        return latest - is_unfinished

    def _name(self, key: str) -> Expr:
        entries, names = self.entries, self.entries.room.names
        row = over("MIN", entries.row, (entries.series, self.number))
        row.name = "first row of Predict"
        label = column(entries.sheet, entries.fields.by_name[key].label, f"{key} as a name")
        new = where(row, at(label, row), "")
        if not names:
            return new
        listed = apply("item", Computed(entries.lists, {}).listed(key, names), self.number)
        return where(self.number > literal(len(names)), new, listed)


def constants(sheet: Rows, name: str, values: list[float | None]) -> Expr:
    """A column that holds these numbers, and no formula."""
    return Fields(sheet.count, {name: values}, []).cell(name)
