"""Predict's typed columns, and what each of their rows means.

Entries reads them by row number, so a user may sort, insert and delete rows on Predict.
"""

from collections.abc import Sequence
from typing import Any

from rspn.cells.expressions import (
    Expr,
    apply,
    at,
    carried,
    keep,
    literal,
    over,
    previous,
    total,
    where,
)
from rspn.cells.fields import Field, Fields, named
from rspn.cells.forecast.clock import ClockCells
from rspn.cells.forecast.room import Room
from rspn.cells.predict import show_fields
from rspn.cells.sheets import Rows
from rspn.cells.table_columns import add_field, place_among
from rspn.tables import Schema
from rspn.tables.columns.encodings import Category, typed_labels


class Computed(Fields):
    """Columns whose cells are formulas. All that share `lists` hold each list once."""

    def __init__(self, lists: list[Expr], cells: dict[str, Expr]) -> None:
        super().__init__(0, {}, [])
        self.lists, self.cells = lists, cells

    def cell(self, name: str) -> Expr:
        return self.cells[name]

    def listed(self, name: str, items: Sequence[Any]) -> Expr:
        same = (e for e in self.lists if e.op == "list" and e.data.tolist() == list(items))
        return next(same, None) or super().listed(name, items)


def column(sheet: Rows, value: Any, name: str, style: str = "plain") -> Expr:
    """A column of `sheet` that other sheets can read."""
    is_own = isinstance(value, Expr) and value.op == "carried"
    return sheet.show(value if is_own else keep(value, name), style)


class Entries:
    """`series` and `tick` place a row, and `series` is 0 for a row that has no place."""

    def __init__(self, schema: Schema, room: Room) -> None:
        assert schema.clock is not None
        self.schema, self.room = schema, room
        self.lists: list[Expr] = []
        self.clock = ClockCells(schema.clock, Computed(self.lists, {}), *room.span)
        self.predict, self.sheet = Rows("Predict", room.entries), Rows("Entries", room.entries)
        sheet, clock = self.sheet, schema.clock
        times = (
            [*clock.spelling.templates] if self.clock.has_names and clock.spelling else [clock.name]
        )
        headings = [n for name in schema.columns for n in (times if name == clock.name else [name])]
        self.typed = Fields(room.entries, room.typed, headings)
        self._add_fields(self.typed)
        self.row = column(sheet, sheet.position, "row")
        copies = {name: self._copy(typed.cell) for name, typed in self.typed.by_name.items()}
        self.fields = fields = Computed(self.lists, copies)
        self._add_fields(fields)
        self._is_filled: dict[str, Expr] = {}

        given, moment = self.clock.read(fields)
        self.is_dated = given = column(sheet, given, "has its own time")
        self.moment = column(sheet, where(given, moment, room.span[0]), "that time")
        self.time = column(sheet, self.clock.of_period(self.moment), "time")
        earliest = where(over("SUM", given), over("MIN", self.time, (given, 1)), room.span[0])
        self.anchor = (
            named(earliest, "time of tick 0") if room.anchor is None else literal(room.anchor)
        )
        is_closed = keep(given * self.clock.is_closed(self.time), "is closed")
        series = self._series(fields.by_name[schema.key]) if schema.key else literal(1)
        goes_on = keep(where(self.row.equals(1), 0, series.equals(previous(series))), "goes on")
        timed = carried("has a time", lambda has: where(given, 1, where(goes_on, previous(has), 0)))
        typed_tick = self.clock.tick(self.time, self.anchor)
        tick = carried(
            "tick", lambda t: where(given, typed_tick, where(goes_on, previous(t) + 1, 0))
        )
        self.tick = column(sheet, tick, "tick")
        self.series = column(
            sheet, series * timed * (series <= room.series) * (1 - is_closed), "series"
        )
        self.has_target = column(
            sheet, total(fields.by_name[t.name].given for t in schema.targets) > 0, "has a target"
        )
        rest = [f for name, f in fields.by_name.items() if name not in (schema.key, *times)]
        filled = keep(total(f.blank for f in rest) < len(rest), "is filled")
        if schema.key:
            fields.problems.append((filled * series.equals(0), f"{schema.key}: blank"))
            full = f"{schema.key}: no room for another series. Export again to make room"
            fields.problems.append((series > room.series, full))
        fields.problems.append((filled * (1 - timed), f"{clock.name}: blank"))
        if clock.open:
            fields.remarks.append(
                (filled * is_closed, f"{clock.name}: usually closed, so it is left out")
            )
        self._offer_choices()
        show_fields(self.predict, self.typed)

    def value(self, name: str, series: Expr, tick: Expr, is_shut: Expr) -> Expr:
        """The column at one step, or empty text. Rows that share the step are combined."""
        typed, here = self.fields.by_name[name], ((self.series, series), (self.tick, tick))
        is_target = any(name == target.name for target in self.schema.targets)
        how = is_target and self.clock.clock.combine
        if how == "sum":
            summed = over("SUM", typed.cell, *here)
            return where(is_shut * summed.equals(0), "", summed)
        if typed.kind == "number" and how != "last":
            return over("AVERAGE", typed.cell, *here)
        if name not in self._is_filled:
            self._is_filled[name] = column(self.sheet, 1 - typed.blank, f"has {name}")
        latest = over("MAX", self.moment, *here, (self._is_filled[name], 1))
        last = over("MAX", self.row, *here, (self._is_filled[name], 1), (self.moment, latest))
        last.name = f"row of {name}"
        return where(last, at(typed.cell, last), "")

    def number_of(self, key: Field) -> tuple[Expr, Expr]:
        """The number of a series that the data had, or 0, and the text by which to find another."""
        names = self.room.names
        listed = place_among(Computed(self.lists, {}), key, names, "text") if names else literal(0)
        return listed, apply("searchable", key.label)

    def _copy(self, typed: Expr) -> Expr:
        """It is looked up twice, since a cell that held an empty one would show 0."""
        tested, copy = (at(typed, self.sheet.position) for _ in range(2))
        return column(self.sheet, where(apply("is_blank", tested), "", copy), typed.name)

    def _series(self, key: Field) -> Expr:
        """New names are numbered on in order. A row with no name belongs to the series above it."""
        listed, text = self.number_of(key)
        self.new_names = column(self.sheet, where(listed + key.blank, "", text), "new name")
        first = keep(
            where(listed + key.blank, 0, Expr("find", (self.new_names, self.new_names))),
            "its first row",
        )
        is_first = keep(first.equals(self.row), "starts a new series")
        so_far = carried(
            "series so far",
            lambda n: where(self.row.equals(1), len(self.room.names), previous(n)) + is_first,
        )
        own = where(first, at(so_far, first), listed)
        if self.room.names:
            self.fields.remarks.append((is_first, f"{self.schema.key}: a new series"))
        return carried(
            "series, with or without a time",
            lambda series: where(key.blank, where(self.row.equals(1), 0, previous(series)), own),
        )

    def _add_fields(self, fields: Fields) -> None:
        schema = self.schema
        if schema.key:
            fields.add(schema.key, "text")
        self.clock.add_fields(fields)
        for read in (*schema.inputs, *schema.known):
            if read.name in schema.columns and read.name != self.clock.clock.name:
                add_field(fields, read)

    def _offer_choices(self) -> None:
        for read in (*self.schema.inputs, *self.schema.known):
            if isinstance(read, Category) and read.name != self.schema.key:
                labels = typed_labels(read.labels, read.holds)
                self.typed.by_name[read.name].choices = self.fields.listed(read.name, labels)
