"""The Predict sheet: what the user types, the answers, and the working between them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from rspn.cells.expressions import Expr, apply, carried, first_of, keep, literal, previous, where
from rspn.cells.fields import Answer, Field, Fields, is_empty, named
from rspn.cells.model import Model, Signals
from rspn.cells.sheets import Rows, Sheet, address
from rspn.cells.signal_columns import SignalColumns
from rspn.cells.table_columns import TableColumns

Columns = SignalColumns | TableColumns
NOT_FILLED = "Fill down whole rows"
_FORMATS = {"date": "yyyy-mm-dd", "moment": "yyyy-mm-dd hh:mm", "text": "@"}


@dataclass
class Form:
    """One row's way from fields to answers. `shown` is whether it should have an answer."""

    fields: Fields
    inputs: Signals
    state: Signals
    answers: list[Answer]
    shown: Expr
    problem: Expr

    def __post_init__(self) -> None:
        self.answered = keep(where(self.shown, is_empty(self.problem), 0), "has an answer")


@dataclass
class Body:
    """The sheets that compute: Predict, those before it and after it, and those that come last."""

    before: list[Sheet]
    predict: Rows
    after: list[Sheet] = field(default_factory=list)
    working: list[Sheet] = field(default_factory=list)
    lists: list[Expr] = field(default_factory=list)
    usage: list[str] = field(default_factory=list)
    """For About: how to use them."""
    holds: list[str] = field(default_factory=list)
    """For About: which rows of data they hold."""


def row_form(
    columns: Columns, model: Model, fields: Fields, position: Expr, parted: bool = True
) -> Form:
    """Each row is a case, or with state, a step. If `parted`, an empty row ends a sequence."""
    inputs = columns.read(fields)
    filled, problem, restart = fields.filled(), fields.problem(), literal(1)
    if model.start:
        after_gap = 1 - previous(filled) if parted else 0
        restart = named(where(position.equals(1), 1, after_gap), "sequence starts")
        problem = lasting(problem, restart, model)
    outputs, state = model.run(inputs, restart)
    return Form(fields, inputs, state, columns.answers(outputs, fields), filled, problem)


def lasting(problem: Expr, restart: Expr, model: Model) -> Expr:
    """A problem spoils the state, so it stands for the rest of its sequence."""
    if model.grows:
        step = carried("step", lambda step: where(restart, 1, previous(step) + 1))
        full = f"The memory holds {model.steps} steps"
        problem = named(where(step > model.steps, full, problem), "problem or full memory")

    def rule(column: Expr) -> Expr:
        earlier = previous(column)
        return where(restart, problem, where(is_empty(earlier), problem, earlier))

    return carried("first problem", rule)


def shown_answers(form: Form) -> tuple[list[Answer], Expr]:
    """Each answer as its cell shows it, and the note on them. The first also shows any problem."""
    answered = form.answered
    message = keep(where(form.shown, form.problem, ""), "message")
    instead = where(apply("is_number", answered), message, NOT_FILLED)
    messages = [NOT_FILLED, *(text for _, text in form.fields.problems)]
    shown = [a._replace(value=keep(where(answered, a.value, ""), a.name)) for a in form.answers[1:]]
    first = form.answers[0]
    first = first._replace(
        value=keep(where(answered, first.value, instead), first.name),
        texts=[*first.texts, *messages],
    )
    return [first, *shown], keep(where(answered, first_of(form.fields.remarks, ""), ""), "note")


def fill_predict(sheet: Rows, form: Form) -> None:
    show_fields(sheet, form.fields)
    form.answers, note = shown_answers(form)
    for answer in form.answers:
        sheet.show(answer.value, answer.style, answer.texts)
    sheet.show_last(note, "note", [text for _, text in form.fields.remarks])


def show_fields(sheet: Rows, fields: Fields) -> None:
    for column in fields.in_order():
        texts = [x for x in fields.typed.get(column.cell.name, ()) if isinstance(x, str)]
        if column.choices is not None:
            texts += [f"{choice}  " for choice in column.choices.data]
            sheet.touches.append(drop_down(column, 1, sheet.count, len(sheet.first)))
        sheet.show(column.cell, style_of("typed", column), [_FORMATS.get(column.kind, ""), *texts])


def style_of(base: str, column: Field) -> str:
    return f"{base}:{_FORMATS.get(column.kind, 'General')}"


def lists_sheet(lists: list[Expr]) -> Sheet:
    """A column for each list, and below them a row for each index."""
    sheet = Sheet("Lists")
    sheet.line("Categories and their codes", style="title")
    for column, items in enumerate(e for e in lists if e.op == "list"):
        sheet.put(1, column, items.name, "heading")
        for row, item in enumerate(items.data.tolist(), 2):
            sheet.put(row, column, item, "plain:@" if isinstance(item, str) else "plain")
        items.home = sheet.home(2, column)
        sheet.fit(column, [items.name, *map(str, items.data)])
    for index in (e for e in lists if e.op == "text"):
        sheet.line(f"{index.name}: each category, then its place", style="subtitle", gap=1)
        sheet.line(index)
    return sheet


def drop_down(typed: Field, top: int, bottom: int, column: int) -> Callable[[Any, Any], None]:
    """A touch for some cells. It warns and does not refuse, since a new category still predicts."""

    def touch(book: Any, page: Any) -> None:
        assert typed.choices is not None
        first = typed.choices.home
        last = first._replace(row=first.row + len(typed.choices.data) - 1)
        rule = {
            "validate": "list",
            "source": f"={first.sheet.name}!{address(first)}:{address(last)}",
            "error_type": "warning",
            "error_message": "The network has not seen this category, and reads it as a blank.",
        }
        page.data_validation(top, column, bottom, column, rule)

    return touch
