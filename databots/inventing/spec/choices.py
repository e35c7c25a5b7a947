"""The values that each choice may take, and a design as numbers."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from databots.inventing.spec.request import Request, number_in
from rspn.errors import InputError
from rspn.tables import Table
from rspn.tables.columns import (
    FEW_VALUES,
    Array,
    label_array,
    label_indices,
    learn_input,
    precision_of,
)

LARGEST = 1e30
MAX_SIZES = 40
_ONE_OFFS = 0.02
"""Where no more of the rows than this have a value of their own, the values are standard sizes."""
_DENSE = 0.6
"""Sizes that fill this share of the steps between them are just a range."""
_DECADE, _DECADES = 10, 100
_FEWEST_DIGITS, _MOST_DIGITS, _WRITTEN_DIGITS = 3, 6, 12
_FEWEST_STEPS = 50
"""Across a range that has no rows to show its precision."""


@dataclass
class Choice:
    """A number from `low` to `high` in steps or among `sizes`, or else one of `labels`.

    A design holds it at `place`: the number, or a 0 or 1 for each label. `only` is a fixed label.
    A number is `strict` if its steps mean more than the rounding of decimals. One on a `log` scale
    may have significant `digits` instead of steps. `known` is the range of the table's own values.
    """

    name: str
    place: int
    low: float = 0.0
    high: float = 1.0
    step: float = 1.0
    strict: bool = True
    sizes: list[float] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    only: str | None = None
    holds: str = "number"
    log: bool = False
    digits: int = 0
    known: list[float] = field(default_factory=list)

    @property
    def places(self) -> range:
        return range(self.place, self.place + (len(self.labels) or 1))

    @property
    def is_fixed(self) -> bool:
        return self.low == self.high or self.only is not None or len(self.labels) == 1

    def __str__(self) -> str:
        if self.labels:
            return f"fixed at {self.only}" if self.only else ", ".join(self.labels)
        if self.is_fixed:
            return f"fixed at {self.low:.10g}"
        if self.sizes:
            return "one of " + ", ".join(f"{size:.10g}" for size in self.sizes)
        steps = ", whole" if self.step == 1 else f" in steps of {self.step:g}"
        return f"{self.low:g} to {self.high:g}{steps * self.strict}{', on a log scale' * self.log}"


def read_choice(table: Table, name: str, place: int, request: Request) -> tuple[Choice, Array]:
    """The choice, and its part of each row's design, with NaN for a blank."""
    if table[name].kind in ("number", "empty"):
        values = table.numbers(name)
        if (np.abs(values) > LARGEST).any():
            raise InputError(f"{name!r} holds numbers past {LARGEST:g}, too large to learn from.")
        return _number(table, Choice(name, place), values[~np.isnan(values)], request), values[
            :, None
        ]
    category: Any = learn_input(table, name)
    category = replace(category, labels=sorted(category.labels))
    choice = Choice(name, place, labels=category.labels, holds=category.holds)
    if name in request.fixed:
        choice.only = label_among(choice.labels, request.fixed[name], f"--fix {name}")
    one_hot = category.encode(table)
    return choice, np.where(one_hot.any(1, keepdims=True), one_hot, np.nan)


def as_frame(choices: list[Choice], designs: Array) -> pd.DataFrame:
    """[rows, size] as a table's columns."""
    return pd.DataFrame({own.name: _column(own, designs[:, own.places]) for own in choices})


def label_among(labels: list[str], text: str, option: str) -> str:
    (index,) = label_indices([text], labels)
    if index < 0:
        raise InputError(f"{option}: the table has no {text!r} there, only {', '.join(labels)}.")
    return labels[index]


def significant_digits(values: Array) -> int:
    """To which nearly all the values are written."""
    sizes = np.abs(values[values != 0])
    return 1 - round(math.log10(precision_of(sizes / 10.0 ** np.floor(np.log10(sizes)))))


def _column(choice: Choice, part: Array) -> Any:
    """Without the last bits that arithmetic leaves, so that 0.3 is written as 0.3."""
    if choice.labels:
        return label_array(choice.labels, choice.holds)[part.argmax(1)]
    values = _tidied(part[:, 0], choice)
    is_whole = choice.step >= 1 and not (values % 1).any() and (np.abs(values) < 2**53).all()
    return values.astype(np.int64) if is_whole else values


def _tidied(values: Array, choice: Choice) -> Array:
    if choice.is_fixed:
        return values
    size = min(choice.low, values.min(initial=math.inf)) if choice.log else 0
    decimals = _WRITTEN_DIGITS - math.floor(math.log10(size or max(-choice.low, choice.high)))
    return np.array(
        [float(f"{round(x, decimals):.{_WRITTEN_DIGITS + 2}g}") + 0.0 for x in values.tolist()]
    )


def _number(table: Table, choice: Choice, values: Array, request: Request) -> Choice:
    name, (distinct, counts) = choice.name, np.unique(values, return_counts=True)
    known = distinct[[0, -1]].tolist() if len(values) else [None, None]
    given = request.bounds.get(name, [None, None])
    if name in request.fixed:
        given = [number_in(table, name, request.fixed[name], f"--fix {name}")] * 2
    low, high = (own if end is None else end for end, own in zip(given, known, strict=True))
    if low is None or high is None:
        raise InputError(f"{name!r} has no values yet, so give it a range: --bound {name}=LO:HI.")
    repeats = len(values) > 0 and (counts == 1).sum() <= _ONE_OFFS * len(values)
    origin, step, strict = _grid(table, name, distinct, repeats, high - low)
    choice = replace(choice, low=low, high=high, step=step, strict=strict)
    choice.known, choice.log = known * bool(len(values)), _spans_decades(values, low, high)
    if low == high:
        return choice
    sizes = distinct[(distinct >= low) & (distinct <= high)].tolist()
    is_sparse = repeats and len(distinct) <= min(MAX_SIZES, _DENSE * np.ptp(distinct) / step)
    if is_sparse and sizes and distinct[0] <= low < high <= distinct[-1]:
        return replace(choice, low=sizes[0], high=sizes[-1], sizes=sizes, strict=True)
    is_count = strict and step >= 1 and len(values) and low < 10**_FEWEST_DIGITS
    if choice.log and not is_count and low < high:
        digits = min(max(significant_digits(values), _FEWEST_DIGITS), _MOST_DIGITS)
        step = 10.0 ** (math.floor(math.log10(low)) + 1 - digits)
        return replace(choice, digits=digits, step=step, strict=False)
    first, last = (
        math.ceil(round((low - origin) / step, 6)),
        math.floor(round((high - origin) / step, 6)),
    )
    if first > last:
        raise InputError(f"{name!r} has no value from {low:g} to {high:g} in steps of {step:g}.")
    ends = _tidied(origin + step * np.array([first, last], float), choice).clip(low, high)
    choice.low, choice.high = ends.tolist()
    return choice


def _grid(
    table: Table, name: str, distinct: Array, repeats: bool, span: float
) -> tuple[float, float, bool]:
    """A value and a step that give the column's other values, and whether that is `strict`."""
    unit = table.profile(name).precision or 1.0
    if len(distinct) < 2 and span > 0:
        return 0.0, min(unit, 10.0 ** math.floor(math.log10(span / _FEWEST_STEPS))), False
    units = distinct / unit
    on_grid = units[
        np.isclose(units, units.round(), rtol=0, atol=1e-4) & (np.abs(units) < 2**53)
    ].round()
    # A few values can share a factor by chance, unless they repeat.
    is_shown = repeats or len(on_grid) >= FEW_VALUES
    factor = int(np.gcd.reduce(np.diff(on_grid).astype(np.int64))) if is_shown else 1
    origin = unit * float(on_grid[0]) if len(on_grid) else 0.0
    return origin, float(f"{unit * (factor or 1):.{_WRITTEN_DIGITS}g}"), factor > 1 or unit == 1


def _spans_decades(values: Array, low: float, high: float) -> bool:
    """Whether the rows are likelier if spread evenly in their logarithm than in themselves."""
    if min(low, values.min(initial=low)) <= 0:
        return False
    if len(np.unique(values)) <= 2:
        return high > _DECADES * low
    least, most = values.min(), values.max()
    is_likelier = np.log(values).mean() + math.log(math.log(most / least)) < math.log(most - least)
    return bool(is_likelier and max(most, high) > _DECADE * _DECADE**0.5 * min(least, low))
