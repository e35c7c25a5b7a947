"""The Chart sheet: the history and the forecast of the chosen series, and of the total."""

from collections.abc import Callable
from typing import Any, NamedTuple

from rspn.cells.charts import ForecastLines
from rspn.cells.expressions import Expr, apply, at, copied, first_of, keep, literal, over, where
from rspn.cells.fields import Field, is_empty, named
from rspn.cells.forecast.results import Results
from rspn.cells.sheets import Sheet
from rspn.tables.columns.encodings import Target

_EMPTY = "There is no history yet. Type or paste one on Predict."


class View(NamedTuple):
    """What a chart shows: the series with this number, or with none, the total."""

    series: Expr | None
    title: Expr
    remark: Expr
    is_shown: Expr
    origin: Expr
    """The last tick of its history."""
    time: Callable[[Expr], Expr]


class Drawn(NamedTuple):
    """Cells of the Chart sheet. `table` has the period, forecast, lower and upper of each step."""

    times: list[Expr]
    lines: ForecastLines
    table: list[list[Expr]]


class Points:
    """`status` is what Summary has to say first, or empty text."""

    def __init__(self, results: Results) -> None:
        self.results, self._table = results, results.table
        self._entries = entries = results.table.entries
        self.clock, self.sheet = entries.clock, Sheet("Chart")
        self.sheet.line("The points of the charts on Summary", style="title")
        self.sheet.line("A step with no value repeats the point after it.")
        self.sheet.widths = {0: 30} | dict.fromkeys(range(1, 8), 18)
        for expr in (results.problem, results.remark):
            self.sheet.hold(expr)
        cases = [
            (1 - is_empty(results.problem), results.problem),
            (over("SUM", self._table.has_values).equals(0), _EMPTY),
        ]
        self.status = self._held("status", first_of(cases, results.remark))

    def of_series(self, picker: Expr | None) -> View:
        """The series that `picker` names, or the first while it is empty."""
        table, found = self._table, literal(1)
        if picker is not None:
            key = Field(picker, "text")
            found = self._held("chosen series, or 0", where(key.blank, 1, table.number_of(key)))
        series = self._held("series shown", apply("max", 1, found))
        lacking = at(self.results.network.problem, series)
        has_values = self._held("it has values", at(table.has_values, series))
        remark = where(found, where(has_values, lacking, ""), "No series has that name.")
        is_shown = found * has_values * is_empty(self.results.problem_of(series))
        return View(
            series,
            self._held("its name", where(found, at(table.name, series), "")),
            self._held("its remark", remark),
            self._held("it is shown", is_shown > 0),
            self._held("its last tick", at(table.last, series)),
            lambda tick: table.time(series, tick),
        )

    def of_total(self) -> View:
        """It is forecast from the last step that all its series have reached."""
        table, network, counted = self._table, self.results.network, (self._table.in_total, 1)
        count = self._held("series in the total", over("SUM", table.in_total))
        ended = self._held("series that have ended", over("SUM", table.has_values) - count)
        origin = self._held("the total's last tick", over("MIN", table.last, counted))
        stops = keep(
            at(table.in_total, network.ahead.position) * (1 - is_empty(network.problem)),
            "stops the total",
        )
        network.ahead.wanted.append(stops)
        first = self._held("first series that stops it", over("MAX", network.number, (stops, 1)))
        period = self.clock.clock.period
        remarks = [
            (first, _text(at(table.name, first), ", ", at(network.problem, first))),
            (
                ended,
                _text(
                    "Series that ended earlier add nothing to this forecast: ",
                    apply("as_text", ended),
                    ".",
                ),
            ),
            (
                over("MAX", table.last, counted) > origin,
                f"Only some series have the latest {period}. The others add their forecasts.",
            ),
        ]
        title = _text("Total of all ", apply("as_text", count), " series")
        is_shown = (count > 0) * first.equals(0) * is_empty(self.results.problem)
        leader = self._held(
            "a series that ends there",
            apply("max", 1, over("MIN", table.number, counted, (table.last, origin))),
        )
        return View(
            None,
            self._held("the total's name", title),
            self._held("its remark", first_of(remarks, "")),
            self._held("it is shown", is_shown),
            origin,
            lambda tick: table.time(leader, tick),
        )

    def draw(self, view: View, target: Target, correlation: float) -> Drawn:
        """`correlation` is that between the errors of two series, for the total's interval."""
        sheet, past, horizon = self.sheet, self._entries.room.drawn, self._entries.schema.horizon
        headings = (
            "tick",
            "time",
            "actual",
            "forecast",
            "lower",
            "upper",
            "upper less lower",
            "period",
            "is closed",
        )
        sheet.line(
            f"{target.name}, {'the total' if view.series is None else 'one series'}",
            style="subtitle",
            gap=1,
        )
        closes = bool(self._table.is_shut(view.series, view.origin, view.origin).args)
        top = sheet.line(*headings[: 8 + closes], style="heading") + 1

        def put(row: int, heading: str, value: Any, style: str = "number") -> Expr:
            shown = copied(value if heading in ("tick", "time") else where(view.is_shown, value, 0))
            return sheet.put(top + row, headings.index(heading), shown, style)

        ticks = [put(past - 1 + k, "tick", view.origin + k, "plain") for k in range(horizon + 1)]
        for row in reversed(range(past - 1)):
            is_filled = self._is_filled(view, target, view.origin - (past - 1 - row))
            ticks.insert(
                0,
                put(
                    row, "tick", where(is_filled, view.origin - (past - 1 - row), ticks[0]), "plain"
                ),
            )
        times = [
            put(row, "time", self.clock.on_axis(view.time(tick)), f"plain:{self.clock.format}")
            for row, tick in enumerate(ticks)
        ]
        actual = [put(row, "actual", self._actual(view, target, ticks[row])) for row in range(past)]
        lower = [put(row, "lower", value) for row, value in enumerate(actual)]
        band = [put(row, "upper less lower", 0) for row in range(past)]
        forecast, table = [put(past - 1, "forecast", actual[-1])], []
        upper = actual[-1]
        for ahead, row in enumerate(range(past, past + horizon), 1):
            middle, below, above = self._forecast(view, target, ahead, ticks[row], correlation)
            is_shut = self._table.is_shut(view.series, ticks[row], view.time(ticks[row]))
            if closes:
                is_shut = put(row, "is closed", is_shut, "plain")
            forecast.append(put(row, "forecast", where(is_shut, forecast[-1], middle)))
            lower.append(put(row, "lower", where(is_shut, lower[-1], below(forecast[-1]))))
            upper = put(row, "upper", where(is_shut, upper, above(forecast[-1])))
            band.append(put(row, "upper less lower", upper - lower[-1]))
            period = put(
                row, "period", self.clock.shown(view.time(ticks[row])), f"plain:{self.clock.format}"
            )
            ends = where(is_shut, "", lower[-1]), where(is_shut, "", upper)
            table.append([period, where(is_shut, "closed", forecast[-1]), *ends])
        return Drawn(times, ForecastLines(actual, forecast, lower, band), table)

    def _histories(self, view: View, target: Target, tick: Expr) -> list[tuple[Any, ...]]:
        """The live steps and the earlier ones, each as a column and the conditions on its rows."""
        network, sources = self.results.network, []
        live = network.series, network.tick, network.values
        for series, ticks, values in filter(None, (live, self.results.earlier)):
            own = [] if view.series is None else [(series, view.series)]
            sources.append((values[target.name], (ticks, tick), *own))
        return sources

    def _is_filled(self, view: View, target: Target, tick: Expr) -> Expr:
        means = (over("AVERAGE", *source) for source in self._histories(view, target, tick))
        return sum((apply("is_number", mean) for mean in means), literal(0))

    def _actual(self, view: View, target: Target, tick: Expr) -> Expr:
        return sum(
            (over("SUM", *source) for source in self._histories(view, target, tick)), literal(0)
        )

    def _forecast(
        self, view: View, target: Target, ahead: int, tick: Expr, correlation: float
    ) -> tuple[Expr, Callable[[Expr], Expr], Callable[[Expr], Expr]]:
        """The forecast, and the ends of its interval as functions of the cell that holds it."""
        results = self.results
        if view.series is not None:
            horizon = self._entries.schema.horizon
            cells = (
                at(results.answers[name], (view.series - 1) * horizon + ahead)
                for name in target.columns
            )
            middle, low, high = (apply("number", cell) for cell in cells)
            return middle, lambda _: low, lambda _: high

        def summed(column: Expr) -> Expr:
            return over("SUM", column, (results.tick, tick), (results.in_total, 1))

        def reach(side: int) -> Expr:
            """As deviations add: sqrt(ρ (Σ w)² + (1 − ρ) Σ w²)."""
            widths, squares = results.widths[target.name][side]
            return apply(
                "sqrt",
                correlation * apply("pow", summed(widths), 2) + (1 - correlation) * summed(squares),
            )

        middle = summed(results.answers[target.columns[0]]) + self._actual(view, target, tick)
        return middle, lambda cell: cell - reach(0), lambda cell: cell + reach(1)

    def _held(self, name: str, value: Expr) -> Expr:
        self.sheet.hold(cell := named(copied(value), name))
        return cell


def _text(*parts: Any) -> Expr:
    first, *rest = parts
    return apply("join", first, _text(*rest)) if rest else literal(first)
