"""Putting a workbook's sheets together."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import zip_longest

from rspn.cells import about, neurons
from rspn.cells.expressions import Expr
from rspn.cells.fields import Fields, Typed
from rspn.cells.formulas import formulas
from rspn.cells.front.summary import summary_sheet
from rspn.cells.front.what_if import what_if_sheets
from rspn.cells.learning import Examples, Learning
from rspn.cells.limits import check_sheets
from rspn.cells.model import Model
from rspn.cells.placing import place
from rspn.cells.predict import Body, Columns, Form, fill_predict, lists_sheet, row_form
from rspn.cells.record import record_sheet
from rspn.cells.sequences import sequence_form
from rspn.cells.sheets import Rows, Sheet
from rspn.cells.table_columns import TableColumns, actual_of, amount_format
from rspn.cells.weights import add_weights, uses_of_weights
from rspn.errors import InputError
from rspn.runs import Run
from rspn.tables.columns.encodings import Amount


@dataclass
class Plan:
    """What a workbook is to hold. `learn` makes the sheets of one that trains itself.

    `body` makes those of a forecaster, which has no use for `rows` and `typed`.
    """

    run: Run
    columns: Columns
    rows: int
    typed: Typed = field(default_factory=dict)
    neurons: bool = False
    learn: Callable[[Model, Examples], Learning] | None = None
    body: Callable[[Model], Body] | None = None
    title: str = "A neural network in cells"
    story: list[str] = field(default_factory=list)
    """What About says first."""


def assemble(plan: Plan, model: Model) -> tuple[list[Sheet], dict[Expr, str]]:
    """The sheets in order, and every formula. Refuses a workbook past a limit."""
    body, form, learning = (plan.body(model), None, None) if plan.body else _body(plan, model)
    predict = body.predict
    uses = uses_of_weights(predict.expressions())
    weights, derived = Sheet("Weights"), Sheet("Derived")
    weights.line("Weights", style="title")
    blocks = add_weights(weights, model.weights, uses)
    derived.line("Values that no row changes", style="title")
    derived.widths = {0: 36}
    if learning:
        add_weights(learning.sheets[0], learning.start, {}, "start.")
    if plan.neurons and form:
        drawing, *curves = neurons.neuron_sheets(plan.title, plan.columns, model, form, predict)
        body.before, body.after = [drawing], curves
    constants = [weights] * bool(blocks) + [lists_sheet(body.lists)] * bool(body.lists)

    sheets = [*body.before, predict, *body.after, *constants, *body.working]
    # Examples is read by Updates, and the rows by the other sheets, so they get their cells first.
    for rows in [s for s in reversed(sheets) if isinstance(s, Rows)]:
        place(rows, derived)
    for sheet in [*(s for s in sheets if not isinstance(s, Rows)), derived]:
        place(sheet)
    sheets += [derived] if derived.expressions() else []
    check_sheets(sheets)
    printed = {expr: text for sheet in sheets for expr, text in formulas(sheet).items()}
    check_sheets(sheets)  # long formulas have been split into further cells

    usage = [*plan.story, *body.usage, *_usage(plan, model, learning)]
    try:
        sheets.append(record_sheet(plan.run, model, blocks))
        usage.append("rspn import BOOK.xlsx --out RUN reads the weights back into a run.")
    except InputError as error:
        usage.append(f"rspn import cannot read this workbook back. {error}")
    holds = [*_holds(plan, model), *body.holds]
    page = about.about_sheet(plan.run, plan.title, usage, holds, not learning)
    sheets.insert(sheets.index(predict) + 1, page)
    return sheets, printed


def _body(plan: Plan, model: Model) -> tuple[Body, Form, Learning | None]:
    """For a network that answers in the rows of Predict."""
    predict, columns = Rows("Predict", plan.rows), plan.columns
    fields, example_fields = (Fields(plan.rows, plan.typed, columns.headings) for _ in range(2))
    learning = plan.learn(model, Examples(columns, example_fields)) if plan.learn else None
    job = "steps" if model.start else "cases"
    job = columns.schema.job if isinstance(columns, TableColumns) else job
    if isinstance(columns, TableColumns) and job == "sequences":
        form = sequence_form(columns, model, fields, predict.position)
    else:
        form = row_form(columns, model, fields, predict.position)
    fill_predict(predict, form)
    front = _front(plan, model, fields, predict)
    body = Body([*front[:2], *(learning.sheets if learning else [])], predict, working=front[2:])
    body.lists = example_fields.lists + fields.lists
    body.usage = [*(learning.usage if learning else []), *[neurons.USE] * plan.neurons]
    body.usage += [*(columns.usage or [about.USE[job]]), about.WORKING]
    rows = sum(any(c is not None for c in row) for row in zip_longest(*plan.typed.values()))
    body.holds = [about.rows_held(rows)]
    return body, form, learning


def _front(plan: Plan, model: Model, fields: Fields, predict: Rows) -> list[Sheet]:
    """For a fitted model of rows: Summary, What if and its working, and Predict's true values."""
    columns = plan.columns
    if type(columns) is not TableColumns or columns.schema.job != "rows":
        return []
    for target in columns.schema.targets:
        if (name := actual_of(target)) in plan.typed and name not in fields.by_name:
            style = amount_format(target) if isinstance(target, Amount) else "General"
            predict.show(fields.cell(name), f"label:{style}", getattr(target, "labels", ()))
    if plan.learn or plan.neurons:
        return []
    form, working, lists = what_if_sheets(columns, model, fields, plan.run.summary)
    fields.lists += lists
    return [summary_sheet(columns.schema, plan.run.summary), form, working]


def _usage(plan: Plan, model: Model, learning: Learning | None) -> list[str]:
    usage = []
    if isinstance(plan.columns, TableColumns) and plan.columns.schema.intervals:
        usage += [about.INTERVAL] * any(isinstance(t, Amount) for t in plan.columns.schema.targets)
    if model.grows:
        usage.append(f"Its memory has room for sequences of up to {model.steps:,} steps.")
    return usage if learning or plan.neurons or not model.weights else [*usage, about.WEIGHTS]


def _holds(plan: Plan, model: Model) -> list[str]:
    holds = ["The weights. A trained network's weights can give away what it learned from."]
    stored = [n for n, t in model.tensors.items() if not t.requires_grad and t.numel() > 1]
    if stored:
        holds.append(f"Fixed tables on Weights, such as stored patterns: {', '.join(stored)}.")
    if isinstance(plan.columns, TableColumns):
        holds += about.revealed(plan.columns.schema, bool(plan.run.summary))
    return holds
