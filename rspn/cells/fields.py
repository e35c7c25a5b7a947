"""The columns that a user types in, and what can be wrong with them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from rspn.cells.expressions import (
    Expr,
    apply,
    carried,
    first_of,
    greatest,
    literal,
    previous,
    total,
    where,
)
from rspn.errors import InputError

Cases = list[tuple[Expr, str]]
"""Conditions, each with the message to show if it holds."""
Typed = Mapping[str, Sequence[Any]]
"""Cell contents by column: None, a number, a boolean or text. A date is its serial number."""


class Answer(NamedTuple):
    name: str
    value: Expr
    style: str = "answer:0.0000"
    texts: Sequence[str] = ()
    """What it may show, to size its column."""


class Goal(NamedTuple):
    """What number `place` of an output should be. `share` is its part in a mean squared error."""

    output: str
    place: int
    value: Expr
    is_chance: bool = False
    share: float = 1


@dataclass
class Field:
    """`kind` is number, date, moment (a date with its time), label or text."""

    cell: Expr
    kind: str
    choices: Expr | None = None
    blank: Expr = field(init=False)
    """Whether the cell is empty or holds only spaces."""

    def __post_init__(self) -> None:
        name, dated = self.cell.name, self.kind in ("date", "moment")
        self.blank = named(apply("is_blank", self.cell), f"{name} is blank")
        self.given = apply("is_date" if dated else "is_number", self.cell)
        """Whether it holds a number or a date."""
        self.given.name = f"{name} is given"
        self.number = apply("days" if dated else "number", self.cell)
        self.label = named(apply("label", self.cell), f"{name} as text")


class Fields:
    """`count` rows of typed columns, of which the first hold `typed`."""

    def __init__(self, count: int, typed: Typed, headings: Sequence[str]) -> None:
        self.count, self.typed, self.headings = count, typed, headings
        self.by_name: dict[str, Field] = {}
        self.problems: Cases = []
        """Reasons to give no answer."""
        self.remarks: Cases = []
        """Reasons to doubt the answer."""
        self.lists: list[Expr] = []
        self._has_setting = False
        longest = max(map(len, self.typed.values()), default=0)
        if longest > count:
            raise InputError(f"The data needs {longest:,} rows, and only {count:,} are live.")

    def add(self, name: str, kind: str) -> Field:
        """The column `name`, which is made at the first call."""
        if name not in self.by_name:
            made = self.by_name[name] = Field(self.cell(name), kind)
            if kind in ("number", "date", "moment"):
                wanted = "a number" if kind == "number" else "a date"
                self.problems.append(((made.given + made.blank) < 1, f"{name}: not {wanted}"))
        return self.by_name[name]

    def cell(self, name: str) -> Expr:
        contents = np.broadcast_to(np.array(None), self.count)  # takes no memory
        if typed := list(self.typed.get(name, ())):
            contents = contents.copy()
            contents[: len(typed)] = typed
        return Expr("field", data=contents, name=name)

    def setting(self, name: str, first: float) -> Expr:
        """A number typed in the first row, which holds until a later row has another.

        With a setting, every row counts as filled.
        """
        self.typed, self._has_setting = {name: [first], **self.typed}, True
        column, row = self.add(name, "number"), Expr("position", data=self.count, name="row")

        def rule(held: Expr) -> Expr:
            return where(column.given, column.number, where(row.equals(1), first, previous(held)))

        return carried(f"{name} in force", rule)

    def in_order(self) -> list[Field]:
        """As in `headings`, so that a user's rows can be pasted in. Any others follow."""
        names = dict.fromkeys([*self.headings, *self.by_name])
        return [self.by_name[name] for name in names if name in self.by_name]

    def listed(self, name: str, items: Sequence[Any]) -> Expr:
        """A range of constants."""
        kind = float if all(type(item) is float for item in items) else object
        self.lists.append(Expr("list", data=np.array(items, kind), name=name))
        return self.lists[-1]

    def filled(self) -> Expr:
        """Whether the row holds anything."""
        if self._has_setting:
            return literal(1)
        blanks = total(column.blank for column in self.by_name.values())
        return named(blanks < len(self.by_name), "row is filled")

    def problem(self) -> Expr:
        """The row's first problem, or empty text."""
        return named(first_of(self.problems, ""), "problem")


def named(expr: Expr, name: str) -> Expr:
    expr.name = name
    return expr


def place_of_highest(scores: Sequence[Expr], name: str) -> Expr:
    """From 1, and the first in a tie. `name` is for the cell that holds the highest score."""
    best = named(greatest(scores), name)
    cases = [(score.equals(best), place) for place, score in enumerate(scores[:-1], 1)]
    return first_of(cases, len(scores))


def is_empty(text: Expr) -> Expr:
    return apply("same", text, "")
