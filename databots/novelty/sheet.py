"""The bot in a sheet: the formula form of `columns` and `inputs`, for `rspn export`."""

from typing import Any

import numpy as np

from databots.novelty.detector import Detector
from databots.novelty.inputs import Inputs
from databots.novelty.verdict import THRESHOLD
from rspn.cells import (
    Answer,
    Expr,
    Field,
    Fields,
    Signals,
    TableColumns,
    Typed,
    add_field,
    apply,
    contents,
    kept,
    literal,
    named,
    place_among,
    place_of_highest,
    where,
)
from rspn.tables import Schema, Table
from rspn.tables.columns import CYCLES, FARTHEST, Category, Quantity, index_in, typed_labels

Named = list[tuple[str, Expr]]


class BotColumns(TableColumns):
    """Unlearned columns are there too, empty, so that the rest lie as in the user's table."""

    default_rows = 20  # each has thousands of formulas, and one is enough to copy from
    usage = (
        "On Predict, type or paste rows in the yellow cells. The blue cells give each row's score, "
        f"which is above {THRESHOLD:g} for an odd row, its oddest column, and the value that the "
        "rest of the row suggests for each cell.",
        "To put the bot beside other data with the same columns, bring that sheet into this "
        "workbook. Copy a row of Predict from score to note, paste it just right of the data, and "
        "fill it down. It reads the cells to its left, wherever it is.",
    )

    def __init__(self, detector: Detector) -> None:
        super().__init__(
            Schema("rows", [], [], file_order=detector.names_, profiles=detector.profiles_)
        )
        self.columns, self.inputs = detector.columns_, Inputs(detector.columns_)

    def read(self, fields: Fields) -> Signals:
        x, given, labels, marks, cycles = [], [], [], [], []
        for column in self.inputs.quantities:
            typed, name = add_field(fields, column), column.name
            scaled = (typed.number - column.center) / column.scale
            near = apply("max", -FARTHEST, apply("min", scaled, FARTHEST))
            x.append((f"{name} in", where(typed.given, near, 0)))
            given.append((f"{name} given", typed.given))
            if column.marks_blank:
                marks += [(f"{name}: filled", typed.given), (f"{name}: blank", 1 - typed.given)]
            for part in column.cycles:
                place = named(index_in(part, typed.number, _floor), f"{name}: {part}")
                hot = (where(typed.given, place.equals(at), 0) for at in range(CYCLES[part]))
                cycles += [(f"{name}: {part} {at}", is_so) for at, is_so in enumerate(hot)]
        for category in self.inputs.categories:
            labels += _one_hot(fields, add_field(fields, category), category)
        for name in self.headings:
            fields.add(name, "label")
        signals = {"x": x, "given": given, "labels": labels + marks, "cycles": cycles}
        return {
            signal: kept([e for _, e in parts], [name for name, _ in parts], (len(parts),))
            for signal, parts in signals.items()
            if parts
        }

    def answers(self, outputs: Signals, fields: Fields) -> list[Answer]:
        names = [column.name for column in self.inputs.columns]
        oddness = dict(zip(names, outputs["cells.oddness"], strict=True))
        expected = dict(zip(names, outputs["cells.expected"], strict=True))
        names = [column.name for column in self.columns]
        place = place_of_highest([oddness[name] for name in names], "greatest oddness")
        oddest = apply("item", fields.listed("columns", names), place)
        score = outputs["score"].item()
        return [
            Answer("score", score, "answer:0.00"),
            Answer("verdict", where(score > THRESHOLD, "odd", "ordinary"), "answer"),
            Answer("oddest_column", oddest, "answer", names),
            *(_expected(fields, column, expected[column.name]) for column in self.columns),
        ]

    def from_table(self, table: Table, with_targets: bool) -> Typed:
        table.check_units()
        return {column.name: _typed(column, table) for column in self.columns}


def _floor(x: Expr) -> Expr:
    return apply("floor", x)


def _one_hot(fields: Fields, typed: Field, column: Category) -> Named:
    filled = [label for label in column.labels if label]
    place = place_among(fields, typed, filled, column.holds) if filled else literal(0)
    hot = [place.equals(filled.index(x) + 1) if x else typed.blank for x in column.labels]
    is_other = (place + typed.blank * ("" in column.labels)) < 1
    names = [f"{column.name}: {label or 'blank'}" for label in [*column.labels, "other"]]
    return list(zip(names, [*hot, is_other], strict=True))


def _expected(fields: Fields, column: Quantity | Category, output: Expr) -> Answer:
    name = f"expected_{column.name}"
    if isinstance(column, Category):
        shown = [typed_labels([x], column.holds)[0] if x else "(blank)" for x in column.labels]
        return Answer(
            name, apply("item", fields.listed(name, shown), output + 1), "answer", column.labels
        )
    kind = add_field(fields, column).kind
    units = 86_400 if kind == "moment" else 10.0**column.decimals
    style = {"date": "yyyy-mm-dd", "moment": "yyyy-mm-dd hh:mm", "number": "General"}[kind]
    rounded = _floor((column.center + column.scale * output) * units + 0.5) / units
    return Answer(name, rounded, f"answer:{style}", [style])


def _typed(column: Quantity | Category, table: Table) -> list[Any]:
    """The cells as the detector reads them, so a stray one is blank."""
    if isinstance(column, Quantity):
        return contents(column.values(table))
    cells, texts = column.texts(table)
    places = np.zeros(len(texts), np.intp)
    places[cells] = column.read(table)
    typed = [
        column.decode(place) if place < len(column.labels) else text or None
        for place, text in zip(places.tolist(), texts, strict=True)
    ]
    return [typed[cell] for cell in cells]
