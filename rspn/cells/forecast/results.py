"""The Forecasts sheet, the answers and notes on Predict, and what stops a forecast."""

from rspn.cells.expressions import (
    Expr,
    among,
    apply,
    at,
    first_of,
    keep,
    over,
    total,
    where,
)
from rspn.cells.fields import Cases, is_empty, named
from rspn.cells.forecast.entries import column
from rspn.cells.forecast.network import Network
from rspn.cells.forecast.series import SeriesSheet, constants
from rspn.cells.sheets import Rows

_MORE_ROOM = "Export again, or fill the last row of {} down."


class Results:
    """`sheet` has a row for each series and step ahead, and `answers` its columns by heading.

    `problem` stops every forecast, and `remark` is a cause for doubt. Each may be empty text.
    """

    def __init__(self, table: SeriesSheet, network: Network) -> None:
        self.table, self.network = table, network
        entries, schema = table.entries, table.entries.schema
        self._add_remarks()
        row_problem, row_remark = (
            column(entries.sheet, first_of(cases, ""), name)
            for cases, name in (
                (entries.fields.problems, "problem"),
                (entries.fields.remarks, "remark"),
            )
        )
        self.remark = named(first_of([self._first(row_remark)], ""), "first remark")
        stops = [self._first(row_problem), *self._lack_of_room()]
        self.problem = named(first_of(stops, ""), "first problem")

        self.sheet = sheet = Rows("Forecasts", entries.room.series * schema.horizon)
        series = keep(apply("floor", (sheet.position - 1) / schema.horizon) + 1, "series")
        ahead = keep(sheet.position - (series - 1) * schema.horizon, "steps ahead")
        has_values = keep(at(table.has_values, series), "has values")
        problem = keep(self.problem_of(series), "problem")
        self.tick = keep(at(table.last, series) + ahead, "tick")
        time = keep(table.time(series, self.tick), "time")
        is_open = keep(has_values * (1 - table.is_shut(series, self.tick, time)), "is forecast")
        answered = keep(is_open * is_empty(problem), "has an answer")
        self.in_total = keep(answered * at(table.in_total, series), "is in the total")
        sheet.wanted += [self.tick, self.in_total]

        self.answers: dict[str, Expr] = {}
        labels = {schema.key: (at(table.name, series), "General")} if schema.key else {}
        labels[table.clock.name] = entries.clock.shown(time), entries.clock.format
        for name, (value, shown_as) in labels.items():
            cell = keep(where(is_open, value, ""), name)
            self.answers[name] = sheet.show(
                cell, f"listed:{shown_as}", ["0" * 16, *entries.room.names]
            )
        for number, (answer, cells) in enumerate(network.answers):
            instead = "" if number else where(is_open, problem, "")
            cell = keep(where(answered, among(cells, series, ahead), instead), answer.name)
            self.answers[answer.name] = sheet.show(cell, answer.style, answer.texts)
        self._answer_on_predict(list(labels), row_problem, row_remark)
        self.widths = {
            target.name: self._widths(target.columns, answered)
            for target in schema.targets
            if schema.key
        }
        """By target, for each side of the interval: how far it reaches, and the square of that."""

        self.earlier_sheet, self.earlier = None, None
        if entries.room.earlier and entries.room.earlier[0]:
            self.earlier_sheet = older = Rows("Earlier", len(entries.room.earlier[0]))
            names = ["series", "tick", *network.values]
            columns = [
                older.show(constants(older, *pair), "plain")
                for pair in zip(names, entries.room.earlier, strict=True)
            ]
            self.earlier = (
                columns[0],
                columns[1],
                dict(zip(network.values, columns[2:], strict=True)),
            )

    def _widths(self, names: list[str], answered: Expr) -> list[tuple[Expr, Expr]]:
        middle, lower, upper = (apply("number", self.answers[name]) for name in names)
        sides = []
        for side, reach in (("below", middle - lower), ("above", upper - middle)):
            width = keep(where(answered, reach, 0), f"{names[0]}, interval {side}")
            sides.append((width, keep(width * width, f"{width.name}, squared")))
            self.sheet.wanted += sides[-1]
        return sides

    def problem_of(self, series: Expr) -> Expr:
        return where(is_empty(self.problem), at(self.network.problem, series), self.problem)

    def _answer_on_predict(self, labels: list[str], problem: Expr, remark: Expr) -> None:
        """No formula there reads its own sheet, so none breaks when rows are moved."""
        entries, horizon = self.table.entries, self.table.entries.schema.horizon
        predict, series = entries.predict, keep(apply("max", 1, entries.series), "series or 1")
        ahead = keep(entries.tick - at(self.table.last, series), "steps ahead")
        is_forecast = (ahead > 0) * (ahead <= horizon) * (entries.series > 0)
        row = column(
            entries.sheet, is_forecast * ((series - 1) * horizon + ahead), "row of Forecasts"
        )

        def here(column: Expr) -> Expr:
            return at(column, Expr("position", data=predict.count))

        styles = dict(self.sheet.first)
        for name in [*(n for n in self.answers if n not in labels), *labels]:
            source = self.answers[name]
            value = where(here(row), at(source, here(row)), "")
            heading = f"forecast_{name}" if name in labels else name
            style = styles[source].replace("listed", "answer")
            predict.show(
                keep(value, heading), style, ["0" * int(self.sheet.widths[source.home.column] - 4)]
            )
        note = column(entries.sheet, where(is_empty(problem), remark, problem), "note")
        texts = [text for _, text in entries.fields.problems + entries.fields.remarks]
        predict.show_last(named(apply("join", here(note), ""), "note"), "note", texts)

    def _add_remarks(self) -> None:
        entries, counted, clock = self.table.entries, self.table.counted, self.table.clock
        if clock.combine == "sum":
            return
        before = over(
            "MAX", entries.row, (entries.series, counted), (entries.tick, entries.tick - 1)
        )
        is_later = entries.tick > at(self.table.first, counted)
        skips = where(counted, where(is_later, before.equals(0), 0), 0)
        if not clock.every:
            how = "the last value counts" if clock.combine == "last" else "the values are averaged"
            entries.fields.remarks.append(
                (
                    self.table.repeats,
                    f"{clock.name}: the same {clock.period} as a row above, so {how}",
                )
            )
        entries.fields.remarks.append(
            (skips, f"{clock.name}: the {clock.period} before it is missing")
        )

    def _first(self, messages: Expr) -> tuple[Expr, Expr]:
        """The first row of Predict with a message, and that message with the row's number."""
        entries = self.table.entries
        has_one = column(entries.sheet, 1 - is_empty(messages), f"has a {messages.name}")
        row = named(over("MIN", entries.row, (has_one, 1)), f"first row with a {messages.name}")
        number = apply("as_text", named(row + 1, "its number"))
        place = apply("join", apply("join", "Row ", number), " of Predict, ")
        return row, apply("join", place, at(messages, row))

    def _lack_of_room(self) -> Cases:
        entries, network = self.table.entries, self.network
        names = [target.name for target in entries.schema.targets]
        given = keep(total(entries.fields.by_name[name].given for name in names), "targets given")
        is_used = keep(network.series > 0, "is used")
        entries.sheet.wanted.append(given)
        network.steps.wanted.append(is_used)
        typed = sum(over("COUNT", entries.typed.by_name[name].cell) for name in names)
        unread = typed - over("SUM", given)
        too_long = over("SUM", self.table.length) > over("SUM", is_used)
        return [
            (unread > 0, f"Predict has more rows than are read. {_MORE_ROOM.format('Entries')}"),
            (
                too_long,
                f"The times span too many steps, so check them. {_MORE_ROOM.format('Steps')}",
            ),
        ]
