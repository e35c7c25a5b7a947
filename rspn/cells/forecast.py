"""Predict for a forecaster: the history a step a row, and the forecast in the rows after it."""

from rspn.cells.charts import Series, add_chart
from rspn.cells.clock import time_kind, times
from rspn.cells.expressions import (
    Expr,
    apply,
    at,
    carried,
    copied,
    following,
    keep,
    literal,
    previous,
    total,
    where,
)
from rspn.cells.fields import Answer, Field, Fields, named
from rspn.cells.model import Model, Signals
from rspn.cells.predict import Form, lasting, style_of
from rspn.cells.scalars import array_of
from rspn.cells.sequences import repeats
from rspn.cells.sheets import Rows, Sheet
from rspn.cells.table_columns import TableColumns, encoded, joined
from rspn.tables.columns.encodings import Amount, Input
from rspn.tables.schema import OUTPUT, Schema
from rspn.tables.time import Clock

_LEAST_HISTORY = 40
"""The steps that a chart shows before the forecast, unless three horizons are more."""


class OneRowForecast(TableColumns):
    """For a page with one row: what is known ahead is typed, and every step ahead is shown."""

    def read(self, fields: Fields) -> Signals:
        schema = self.schema
        parts = [encoded(fields, column) for column in schema.inputs]
        for ahead in range(1, schema.horizon + 1):
            parts += [encoded(fields, c, f"{c.name}, {ahead} ahead") for c in schema.known]
        return joined(parts)

    def answers(self, outputs: Signals, fields: Fields) -> list[Answer]:
        return [
            answer._replace(name=f"{answer.name}, {ahead} ahead")
            for ahead, block in enumerate(outputs[OUTPUT].reshape(self.schema.horizon, -1), 1)
            for answer in TableColumns.answers(self, {OUTPUT: block}, fields)
        ]


def forecast_form(columns: TableColumns, model: Model, fields: Fields, position: Expr) -> Form:
    schema, clock = columns.schema, columns.schema.clock
    assert clock is not None
    starts = _series_starts(schema, fields, position)
    typed_time = fields.add(clock.name, time_kind(clock))
    time = _times(clock, fields, typed_time, starts)

    def read(column: Input) -> tuple[str, list[Expr]]:
        return encoded(
            fields, column, reading=(literal(1), time) if column.name == clock.name else None
        )

    now, known = [read(c) for c in schema.inputs], [read(c) for c in schema.known]
    known = [(name, [keep(part, f"{name} known") for part in parts]) for name, parts in known]
    later = [
        (f"{name} {ahead} ahead", [at(part, position + ahead) for part in parts])
        for ahead in range(1, schema.horizon + 1)
        for name, parts in known
    ]
    inputs = joined(now + later)

    targets = [fields.add(target.name, "number") for target in schema.targets]
    observed = keep(total(1 - target.blank for target in targets) > 0, "target is filled")
    origin = carried(
        "latest filled row", lambda row: where(observed, position, where(starts, 0, previous(row)))
    )
    first_row = carried("first row of the series", lambda r: where(starts, position, previous(r)))
    goes_on = keep(1 - starts, "series goes on")
    unfinished = carried(
        "history goes on",
        lambda rest: where(observed, 1, where(following(goes_on), following(rest), 0)),
    )
    ahead = keep(where(unfinished, 0, where(origin, position - origin, 0)), "steps ahead")
    shown = named((ahead > 0) * (ahead <= schema.horizon), "is forecast")
    restart = named(where(starts, 1, previous(origin).equals(0)), "history starts")
    outputs, state = model.run(inputs, restart)
    blocks = outputs[OUTPUT].reshape(schema.horizon, -1)
    chosen = [
        named(
            total(where(ahead.equals(k), at(e, origin), 0) for k, e in enumerate(part, 1)),
            "forecast",
        )
        for part in blocks.T
    ]
    answers = columns.answers({OUTPUT: array_of(chosen, (len(chosen),))}, fields)
    answers.append(
        Answer(f"forecast_{clock.name}", time, style_of("answer", typed_time), ["0" * 16])
    )

    for column in schema.known:
        if column.name != clock.name and not getattr(column, "marks_blank", False):
            lacking = where(unfinished, 0, fields.by_name[column.name].blank)
            fields.problems.append((lacking, f"{column.name}: needed ahead"))
    problem = lasting(fields.problem(), starts, model)
    if schema.known:
        problem = _problem_in_horizon(problem, first_row, origin, schema.horizon)
    fields.remarks.clear()  # a series that leaves its past range is no cause for doubt
    form = Form(fields, inputs, state, answers, shown, problem)
    form.more = lambda sheet: [_chart(sheet, schema, form, typed_time, time, origin, first_row)]
    return form


def _series_starts(schema: Schema, fields: Fields, position: Expr) -> Expr:
    """A row with no key belongs to the series above it."""
    first = position.equals(1)
    if schema.key is None:
        return keep(first, "series starts")
    key = fields.add(schema.key, "text")
    series = carried(
        "series", lambda name: where(key.blank, where(first, "", previous(name)), key.label)
    )
    starts = keep(where(first, 1, 1 - apply("same", series, previous(series))), "series starts")
    fields.problems.append((repeats(series, starts), f"{schema.key}: rows are apart"))
    return starts


def _times(clock: Clock, fields: Fields, typed: Field, starts: Expr) -> Expr:
    """The time of each row: as typed, or else one step after the row above."""
    time = Expr("carried", name=f"{clock.name} of the row")
    after = times(clock, previous(time), literal(1))
    expected = keep(where(starts, 0, after), f"{clock.name} expected")
    time.args = (where(typed.given, typed.number, expected),)
    slack = {"number": 0.25 * clock.step, "day": 0.25 * clock.step}
    off_beat = apply("abs", time - expected) > slack.get(clock.unit, 3.9)
    fields.problems.append((where(starts, typed.blank, 0), f"{clock.name}: blank"))
    fields.problems.append((where(starts, 0, off_beat), f"{clock.name}: not the next step"))
    return time


def _problem_in_horizon(problem: Expr, first_row: Expr, origin: Expr, horizon: int) -> Expr:
    """Every forecast reads what is known in all the horizon's rows, so they must all be sound."""
    end = named(origin + horizon, "last row of the horizon")
    roomy = at(first_row, end).equals(first_row)
    room = f"Needs {horizon} live rows after the history"
    return named(where(roomy, at(problem, end), room), "problem in the horizon")


def _chart(
    predict: Rows,
    schema: Schema,
    form: Form,
    typed: Field,
    time: Expr,
    origin: Expr,
    first_row: Expr,
) -> Sheet:
    """The last series' recent history and its forecast, copied to where no cell is empty."""
    sheet, time_style = Sheet("Chart"), style_of("plain", typed)
    sheet.line("The points of the charts on Predict", style="title")
    sheet.line("A short history repeats its first point.")
    last = copied(apply("max", 1, Expr("largest", (origin,))))
    sheet.put(sheet.line("last filled row"), 1, last)
    first = sheet.put(sheet.line("first row of its series"), 1, copied(at(first_row, last)))
    predict.wanted += [time, origin, first_row]
    answers = {answer.name: answer.value for answer in form.answers}

    def points(rows: list[Expr], columns: dict[str, Expr]) -> list[Series]:
        top = sheet.line("row", typed.cell.name, *columns, style="heading", gap=1) + 1
        for row in rows:
            line = sheet.line(row := copied(row))
            sheet.put(line, 1, copied(at(time, row)), time_style)
            for place, column in enumerate(columns.values(), 2):
                sheet.put(line, place, copied(at(column, row)), "number")
        xs, *spans = ([sheet.name, top, c, line, c] for c in range(1, 2 + len(columns)))
        return [Series(name, xs, ys, "dashes") for name, ys in zip(columns, spans, strict=True)]

    for number, target in enumerate(t for t in schema.targets if isinstance(t, Amount)):
        latest = _latest(form.fields.by_name[target.name], first_row.equals(predict.position))
        predict.wanted.append(latest)
        past = range(max(_LEAST_HISTORY, 3 * schema.horizon), -1, -1)
        (history,) = points([apply("max", first, last - k) for k in past], {"history": latest})
        ahead = [last + k for k in range(1, schema.horizon + 1)]
        forecast, *ends = points(ahead, {name: answers[name] for name in target.columns})
        series = [history._replace(look="line"), forecast._replace(look="dots"), *ends]
        title, axes = f"Forecast of {target.name}", (typed.cell.name, target.name)
        time_format = time_style.partition(":")[2]
        add_chart(predict, (1 + 18 * number, -1), title, axes, series, x_format=time_format)
    sheet.widths = dict.fromkeys(range(5), 24)
    return sheet


def _latest(column: Field, starts: Expr) -> Expr:
    """The column with each gap bridged by the value before it."""
    return carried(
        f"latest {column.cell.name}",
        lambda value: where(column.given, column.number, where(starts, 0, previous(value))),
    )
