"""What the workbooks that learn share: their examples, their panel and their chart."""

from dataclasses import dataclass

from rspn.cells.charts import Series, add_chart
from rspn.cells.expressions import (
    Expr,
    apply,
    at,
    copied,
    keep,
    over,
    where,
)
from rspn.cells.fields import Fields, is_empty
from rspn.cells.model import Model, Signals
from rspn.cells.predict import Columns, show_fields
from rspn.cells.scalars import array_of
from rspn.cells.sheets import Rows, Sheet


@dataclass
class Learning:
    """The sheets of one way to learn, each learned weight's first cells, and how to use it."""

    sheets: list[Sheet]
    start: Signals
    usage: list[str]


def learned_names(model: Model) -> list[str]:
    return [name for name, tensor in model.tensors.items() if tensor.requires_grad]


class Examples:
    """The sheet of examples. Any row of another sheet can read one of them."""

    def __init__(self, columns: Columns, fields: Fields) -> None:
        self.sheet = sheet = Rows("Examples", fields.count)
        self.inputs, self.targets = columns.read(fields), columns.targets(fields)
        filled, problem = fields.filled(), fields.problem()
        self.usable = keep(where(filled, is_empty(problem), 0), "is usable")
        self.last = keep(filled * sheet.position, "row if filled")
        show_fields(sheet, fields)
        note = where(filled - self.usable, apply("join", "Skipped. ", problem), "")
        sheet.show_last(keep(note, "note"), "note", [f"Skipped. {m}" for _, m in fields.problems])
        sheet.wanted += [self.usable, self.last, *(goal.value for goal in self.targets)]
        sheet.wanted += [cell for cells in self.inputs.values() for cell in cells.flat]

    def inputs_at(self, row: Expr) -> Signals:
        return {
            name: array_of((at(cell, row) for cell in cells.flat), cells.shape)
            for name, cells in self.inputs.items()
        }


def setting(panel: Sheet, name: str, value: float, gap: int = 0) -> Expr:
    cell = Expr("given", data=value)
    panel.put(panel.line(name, style="subtitle", gap=gap), 1, cell, "typed")
    return cell


def finish(
    model: Model,
    panel: Sheet,
    sheet: Rows,
    done: Expr,
    curves: list[tuple[Expr, str]],
    by_row: Signals,
) -> Signals:
    """Show `curves` and the weights. Give `model` those of the last row, and return its first."""
    for curve, _ in curves:
        sheet.show(curve, "answer:0.0000")
    for cells in by_row.values():
        for cell in cells.flat:
            sheet.show(cell, "number")
    sheet.show_last(keep(done, done.name), "plain")
    series = [Series(c.name, sheet.span(done), sheet.span(c), look) for c, look in curves]
    last_row = copied(over("MAX", done) + 1)
    panel.put(panel.line("Last row", style="subtitle"), 1, last_row)
    add_chart(panel, (panel.next_row + 1, 0), "Loss", (done.name, "loss"), series)
    panel.line("Starting weights", style="title", gap=19)
    start = {name: model.weights[name] for name in by_row}
    for name, cells in by_row.items():
        final = (copied(at(cell, last_row)) for cell in cells.flat)
        model.weights[name] = array_of(final, cells.shape)
    return start
