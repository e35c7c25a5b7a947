"""The What if sheet: one case as a form, and live charts of how its answer moves.

The network runs on the Sweeps sheet. Its first row is the case, and in each further row one input
takes a value from a short list on the form's sheet.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rspn.cells.charts import Series, add_chart
from rspn.cells.expressions import Expr, apply, at, copied, keep, literal, total, where
from rspn.cells.fields import Answer, Field, Fields
from rspn.cells.model import Model
from rspn.cells.predict import Form, drop_down, row_form, shown_answers, style_of
from rspn.cells.sheets import Rows, Sheet
from rspn.cells.table_columns import TableColumns, amount_format
from rspn.tables.columns.encodings import Amount, Category, Input, Target, typed_labels

_CHARTS, _POINTS, _MOST_LINES = 4, 9, 5
_CHART_SIZE, _CHART_ROWS, _CHART_COLUMNS = (440, 290), 15, 7
_FIRST_CHART = 3, 5


class _Sweep(NamedTuple):
    """`values` is a list on the form's sheet, and `start` the position of the first on Sweeps."""

    values: Expr
    start: int

    @property
    def positions(self) -> range:
        return range(self.start, self.start + len(self.values.data))


class _SweptFields(Fields):
    """Columns that nobody types in: each reads the form, or in some rows a sweep."""

    def __init__(
        self, rows: Rows, case: dict[str, Expr], sweeps: dict[str, _Sweep], shared: Fields
    ) -> None:
        super().__init__(rows.count, {}, shared.headings)
        self._position, self._case, self._sweeps = rows.position, case, sweeps
        self._shared = {(e.name, *e.data): e for e in shared.lists if e.op == "list"}

    def cell(self, name: str) -> Expr:
        value, position = self._case[name], self._position
        value = where(apply("is_blank", value), "", value)  # or an empty cell would read as 0
        if sweep := self._sweeps.get(name):
            is_swept = (position >= sweep.start) * (position < sweep.positions.stop)
            swept = apply("item", sweep.values, position - (sweep.start - 1))
            value = where(is_swept, swept, value)
        return keep(value, name)

    def listed(self, name: str, items: Sequence[Any]) -> Expr:
        return self._shared[name, *items]


def what_if_sheets(
    columns: TableColumns, model: Model, fields: Fields, summary: dict[str, Any]
) -> tuple[Sheet, Rows, list[Expr]]:
    """The form, its working, and the further lists that they read. `fields` are Predict's."""
    schema, sheet = columns.schema, Sheet("What if")
    inputs = {column.name: column for column in schema.inputs}
    case = {
        name: Expr("given", data=_first_case(inputs[name], fields), name=name)
        for name in schema.columns
    }
    sweeps, count = {}, 1
    for name in _leading(schema.targets[0], list(case), summary):
        sweeps[name] = _Sweep(Expr("list", data=_swept_values(inputs[name]), name=name), count + 1)
        count += len(sweeps[name].positions)
    rows = Rows("Sweeps", count)
    form = row_form(columns, model, _SweptFields(rows, case, sweeps, fields), rows.position)
    for column in form.fields.in_order():
        rows.show(column.cell, style_of("plain", column))
    form.answers, note = shown_answers(form)
    for answer in form.answers:
        rows.show(answer.value, answer.style, answer.texts)
    rows.show(note, "note")

    sheet.line("What if", style="title")
    sheet.line("Change the yellow cells, or empty one if you do not know it.")
    many = [t for t in schema.targets if t.width > _MOST_LINES]
    below = {name for target in many for name in target.columns[1:]}  # or they bury the form
    _answers(sheet, "The answer", [a for a in form.answers if a.name not in below])
    sheet.put(sheet.next_row, 0, _read(note, 1), "note")
    sheet.line("The case", style="subtitle", gap=1)
    for name, cell in case.items():
        typed, row = fields.by_name[name], sheet.line(name, style="label")
        sheet.put(row, 1, cell, style_of("typed", typed))
        if typed.choices is not None:
            sheet.touches.append(drop_down(typed, row, row, 1))
    if below:
        _answers(sheet, "Each class", [a for a in form.answers if a.name in below])
    sheet.line("The points of the charts", style="subtitle", gap=1)
    for number, (name, sweep) in enumerate(sweeps.items()):
        _chart(sheet, rows, form, schema.targets[0], fields.by_name[name], sweep, number)
    sheet.fit(0, [*case, *(answer.name for answer in form.answers), " " * 20])
    sheet.widths |= {1: 18, 2: 14, 3: 14}
    sheet.touches.append(lambda _, page: (page.set_landscape(), page.fit_to_pages(1, 0)))
    return sheet, rows, form.fields.lists


def _answers(sheet: Sheet, heading: str, answers: list[Answer]) -> None:
    sheet.line(heading, style="subtitle", gap=1)
    for answer in answers:
        name = answer.name.replace("_", " ", 1)
        sheet.put(sheet.line(name, style="label"), 1, _read(answer.value, 1), answer.style)


def _chart(
    sheet: Sheet, rows: Rows, form: Form, target: Target, typed: Field, sweep: _Sweep, number: int
) -> None:
    lines, name = _lines(rows, form, target), sweep.values.name
    y_format = amount_format(target) if isinstance(target, Amount) else "0%"
    top = sheet.line(name, *lines, style="heading", gap=int(number > 0)) + 1
    sweep.values.home = sheet.home(top, 0)
    for value, position in zip(sweep.values.data.tolist(), sweep.positions, strict=True):
        last = sheet.line(value, style=style_of("typed", typed))
        for column, line in enumerate(lines.values(), 1):
            sheet.put(last, column, _read(line, position), f"answer:{y_format}")
    xs, *spans = ([sheet.name, top, column, last, column] for column in range(1 + len(lines)))
    has_labels = typed.choices is not None
    looks = ["dots", "ticks", "ticks"] if has_labels else ["line", "faint", "faint"]
    if not isinstance(target, Amount):
        looks = ["bars" if has_labels else "any line"] * len(lines)
    series = [
        Series(label, xs, ys, look) for label, ys, look in zip(lines, spans, looks, strict=False)
    ]
    corner = np.add(_FIRST_CHART, [number // 2 * _CHART_ROWS, number % 2 * _CHART_COLUMNS])
    corner[1] += max(0, len(lines) - 3)
    x_format = style_of("", typed)[1:]
    title, axes = f"{target.name} by {name}", (name, "")
    add_chart(
        sheet,
        tuple(corner.tolist()),
        title,
        axes,
        series,
        _CHART_SIZE,
        x_format,
        y_format,
        has_labels,
    )


def _lines(rows: Rows, form: Form, target: Target) -> dict[str, Expr]:
    """The answer and its interval, each class's probability, or of many, the case's own class's."""
    answers = {answer.name: answer.value for answer in form.answers}
    if isinstance(target, Amount):
        named = zip(("predicted", "lower", "upper"), target.columns, strict=True)
        return {name: answers[column] for name, column in named if column in answers}
    predicted, *shares = (answers[column] for column in target.columns)
    if len(shares) <= _MOST_LINES:
        return dict(zip(target.labels, shares, strict=True))
    own, labels = at(predicted, literal(1)), typed_labels(target.labels, target.holds)
    chosen = (
        where(apply("same", own, _as_shown(label)), share, 0)
        for label, share in zip(labels, shares, strict=True)
    )
    rows.wanted.append(keep(where(form.answered, total(chosen), ""), "the case's class"))
    return {"the predicted class": rows.wanted[-1]}


def _read(column: Expr, position: int) -> Expr:
    return copied(at(column, literal(position)))


def _leading(target: Target, names: list[str], summary: dict[str, Any]) -> list[str]:
    """Not near-duplicates, since moving one without the other makes an impossible case."""
    drivers = summary.get("targets", {}).get(target.name, {}).get("drivers", [])
    alone = [driver["columns"][0] for driver in drivers if len(driver["columns"]) == 1]
    return ([name for name in alone if name in names] or names)[:_CHARTS]


def _first_case(column: Input, fields: Fields) -> Any:
    """The first row of the data, or else a usual value, which is no row's."""
    if typed := list(fields.typed.get(column.name, ()))[:1]:
        return "" if typed[0] is None else _as_shown(typed[0])
    if isinstance(column, Category):
        return _as_shown(typed_labels(column.labels, column.holds)[0]) if column.labels else ""
    return round(column.center, min(column.decimals, 3 - int(np.log10(column.scale))))


def _swept_values(column: Input) -> Any:
    if isinstance(column, Category):
        labels = typed_labels(column.labels[:_POINTS], column.holds)
        return np.array([*map(_as_shown, labels)] or [""], object)
    low = max(column.low, column.center - 3 * column.scale)
    high = min(column.high, column.center + 3 * column.scale)
    unit = 10.0 ** min(column.decimals, 1 - int(np.floor(np.log10(high - low or 1))))
    first = np.ceil(low * unit)
    return np.unique(np.linspace(first, max(first, np.floor(high * unit)), _POINTS).round()) / unit


def _as_shown(label: Any) -> Any:
    """A formula's operand cannot be a boolean, and its text is read as one."""
    return str(label).upper() if isinstance(label, bool) else label
