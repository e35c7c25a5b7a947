"""The columns of a table model: the formula form of each encoding of `rspn.tables`."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rspn.cells.expressions import Expr, apply, keep, literal, total, where
from rspn.cells.fields import Answer, Field, Fields, Goal, Typed, named, place_of_highest
from rspn.cells.model import Signals, kept
from rspn.cells.scalars import numbered
from rspn.cells.signal_columns import contents
from rspn.errors import InputError
from rspn.tables.answers import NOTHING_TO_SAY, sequence_rows
from rspn.tables.columns.cells import fold, loose_indices
from rspn.tables.columns.encodings import (
    Amount,
    Category,
    Choice,
    Date,
    Input,
    Number,
    Quantity,
    Target,
    typed_labels,
)
from rspn.tables.columns.numerals import number_text
from rspn.tables.columns.table import Table
from rspn.tables.schema import INPUT, OUTPUT, Schema

_OPEN, _CLOSE = "[  ", "  ]"
"""Round a label in an index. Trimmed text never has two spaces together."""
_MAX_INDEX = 16_000
_LARGEST_PLAIN = 1e10
"""Programs agree on the text of whole numbers up to this. Other numbers are found by value."""

Reading = tuple[Expr, Expr]
"""Whether a number is given, and that number."""


class TableColumns:
    usage: Sequence[str] = ()
    """What About says in place of how to predict, for a subclass that does another job."""

    def __init__(self, schema: Schema) -> None:
        self.schema, self.headings = schema, schema.columns

    def read(self, fields: Fields) -> Signals:
        """The network's inputs, where each row is read on its own."""
        return joined([encoded(fields, column) for column in self.schema.inputs])

    def answers(self, outputs: Signals, fields: Fields) -> list[Answer]:
        """All the predictions, then the rest."""
        numbers, firsts, rest = iter(outputs[OUTPUT].flat), [], []
        for target in self.schema.targets:
            first, *others = _decoded(fields, target, [next(numbers) for _ in range(target.width)])
            firsts.append(first)
            rest += [answer for answer in others if self.schema.gives(answer.name)]
        return firsts + rest

    def targets(self, fields: Fields) -> list[Goal]:
        """The goal of each prediction and probability. An interval's ends have none."""
        goals, start = [], 0
        for target in self.schema.targets:
            typed, name = add_field(fields, target), target.name
            fields.problems.append((typed.blank, f"{name}: blank"))
            if isinstance(target, Amount):
                scaled = where(typed.given, (typed.number - target.center) / target.scale, 0)
                goals.append(Goal(OUTPUT, start, keep(scaled, f"{name} wanted")))
            else:
                place = place_among(fields, typed, target.labels, target.holds)
                fields.problems.append((place.equals(0), f"{name}: not one of the classes"))
                for k, label in enumerate(target.labels):
                    wanted = keep(place.equals(k + 1), f"{label} wanted")
                    goals.append(Goal(OUTPUT, start + k, wanted, is_chance=True))
            start += target.width
        return goals

    def from_table(self, table: Table, with_targets: bool) -> Typed:
        """A sequence's rows are put together in order."""
        schema, typed = self.schema, {}
        if schema.job == "sequences":
            table = table.take(sequence_rows(table, schema.key, schema.order)[0])
        if schema.order:
            order = table.days if table[schema.order].kind == "date" else table.numbers
            typed[schema.order] = contents(order(schema.order))
        read = [*schema.inputs, *schema.known, *(schema.targets if with_targets else [])]
        typed = {column.name: typed_column(column, table) for column in read} | typed
        if schema.job == "rows" and not with_targets:
            for target in (target for target in schema.targets if table.find(target.name)):
                typed[actual_of(target)] = _actual(target, table)
        if schema.key and schema.key not in typed:
            typed[schema.key] = [label or None for label in table.labels(schema.key)]
        return typed


def joined(encodings: Sequence[tuple[str, list[Expr]]]) -> Signals:
    """Named encodings side by side, as the network's input."""
    exprs = [expr for _, parts in encodings for expr in parts]
    names = [f"{n} in" for name, parts in encodings for n in numbered(name, (len(parts),))]
    return {INPUT: kept(exprs, names, (len(exprs),))}


def add_field(
    fields: Fields, column: Quantity | Category | Target, name: str | None = None
) -> Field:
    if isinstance(column, Category | Choice):
        kind = "text" if column.holds == "text" else "label"
    elif isinstance(column, Date):
        kind = "moment" if column.step < 1 or column.low % 1 or column.high % 1 else "date"
    else:
        kind = "number"
    return fields.add(name or column.name, kind)


def encoded(
    fields: Fields, column: Input, name: str | None = None, reading: Reading | None = None
) -> tuple[str, list[Expr]]:
    """The column's name and encoding. `reading` takes the place of what is typed in it."""
    typed = add_field(fields, column, name)
    name = typed.cell.name
    if column.marks_absent and not column.marks_blank:
        fields.remarks.append((typed.blank, f"{name}: blank"))
    if isinstance(column, Category):
        place = place_among(fields, typed, column.labels, column.holds)
        other, rare = (place + typed.blank) < 1, " or rare" * column.marks_absent
        fields.remarks.append((other, f"{name}: a new{rare} category"))
        marks = column.marks(typed.blank, other)
        if not column.codes:
            return name, [place.equals(k + 1) for k in range(len(column.labels))] + marks
        codes = zip(numbered(f"{name} code", (len(column.codes[0]),)), *column.codes, strict=True)
        lists = [fields.listed(label, [*map(float, code)]) for label, *code in codes]
        return name, [where(place, apply("item", code, place), 0) for code in lists] + marks
    given, x = reading or (typed.given, typed.number)
    if reading is None:
        outside = where(given, (x < column.low) + (x > column.high), 0)
        fields.remarks.append((outside, f"{name}: outside the training range"))
    if column.marks_absent and isinstance(column, Number):
        too_far = where(given, (x < column.limits[0]) + (x > column.limits[1]), 0)
        fields.remarks.insert(0, (too_far, f"{name}: {NOTHING_TO_SAY}"))
    parts = [where(given, part(x), 0) for part in _parts(column)]
    absent = literal(0) if column.marks_blank else 1 - given
    return name, parts + [1 - given] * column.marks_blank + [absent] * column.marks_absent


def place_among(fields: Fields, typed: Field, labels: list[str], holds: str) -> Expr:
    """The place of the typed label, from 1, or 0. An exact match comes before a folded one."""
    name = typed.cell.name
    typed.choices = fields.listed(name, typed_labels(labels, holds))
    exact = {label: place for place, label in enumerate(labels, 1)}
    loosely = loose_indices(labels)
    # A cell can lower a text, but not fold it.
    folded = {label.lower(): loosely[fold(label)] + 1 for label in labels}
    folded |= {form + stop: place + 1 for form, place in loosely.items() for stop in ("", ".")}
    key = named(apply("join", apply("join", _OPEN, typed.label), _CLOSE), f"{name} as a key")
    found = named(_looked_up(fields, key, exact, f"{name}, index"), f"{name} exact place")
    numbers = [_as_number(label) for label in labels]
    if any(x != "" and (x % 1 or abs(x) > _LARGEST_PLAIN) for x in numbers):
        listed = (
            typed.choices if holds == "number" else fields.listed(f"{name} as numbers", numbers)
        )
        found = where(found, found, apply("place_of_number", typed.cell, listed))
        found.name = f"{name} exact place, or its number's"
    lowered = named(apply("lower", key), f"{name} in lower case")
    loose = _looked_up(fields, lowered, folded, f"{name}, index in lower case")
    return named(where(found, found, loose), f"{name} place")


def _as_number(label: str) -> Any:
    """The number that a table would give this label, or empty text."""
    try:
        number = float(label)
    except ValueError:
        return ""
    return number if math.isfinite(number) and number_text(number) == label else ""


def _looked_up(fields: Fields, key: Expr, places: dict[str, int], name: str) -> Expr:
    """Through an index that is one text, or several if that would overflow a cell."""
    indices = [""]
    for label, place in places.items():
        entry = f"{_OPEN}{label}{_CLOSE}{place:05}"
        if len(indices[-1]) + len(entry) > _MAX_INDEX:
            indices.append("")
        indices[-1] += entry
    fields.lists += (cells := [Expr("text", data=index, name=name) for index in indices if index])
    return total(apply("coded", key, cell) for cell in cells)


def typed_column(column: Input | Target, table: Table) -> list[Any]:
    if isinstance(column, Date):
        return contents(table.days(column.name))
    if not isinstance(column, Category | Choice):
        return contents(table.numbers(column.name))
    known = typed_labels(column.labels, column.holds)
    found = zip(table.indices(column.name, column.labels), table.labels(column.name), strict=True)
    return [known[place] if place >= 0 else label or None for place, label in found]


def actual_of(target: Target) -> str:
    """The heading of the true values, where the data has them."""
    return f"actual_{target.name}"


def _actual(target: Target, table: Table) -> list[Any]:
    if isinstance(target, Choice):
        return typed_column(target, table)
    return contents(table[target.name].numbers[table.rows])  # text is a blank, not an error


def _parts(column: Input) -> list[Callable[[Expr], Expr]]:
    if isinstance(column, Number):
        return [lambda x: (x - column.center) / column.scale]
    if not isinstance(column, Date):
        raise InputError(f"The column {column.name!r} has an encoding with no formula.")

    def trend(x: Expr) -> Expr:
        held = x if column.marks_absent else apply("max", column.low, apply("min", x, column.high))
        return (held - column.center) / column.scale

    def wave(op: str, period: float) -> Callable[[Expr], Expr]:
        return lambda x: apply(op, 2 * math.pi * x / period)

    return [trend] * column.trend + [wave(op, p) for p in column.periods for op in ("sin", "cos")]


def amount_format(target: Amount) -> str:
    return f"#,##0.{'0' * _decimals(target)}".removesuffix(".")


def _decimals(target: Amount) -> int:
    return int(np.clip(3 - math.log10(target.scale), 0, 12))


def _decoded(fields: Fields, target: Target, outputs: list[Expr]) -> list[Answer]:
    if isinstance(target, Amount):
        style, decimals = f"answer:{amount_format(target)}", _decimals(target)
        widest = [f"{-abs(target.center) - 10 * target.scale:,.{decimals}f}"]
        return [
            Answer(name, target.center + target.scale * output, style, widest)
            for name, output in zip(target.columns, outputs, strict=True)
        ]
    place = place_of_highest(outputs, f"highest probability of {target.name}")
    labels = fields.listed(target.name, typed_labels(target.labels, target.holds))
    winner = apply("item", labels, place)
    return [Answer(target.columns[0], winner, "answer", target.labels)] + [
        Answer(name, output, "answer:0.0%")
        for name, output in zip(target.columns[1:], outputs, strict=True)
    ]
