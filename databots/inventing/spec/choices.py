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
_OFF_GRID = 1e-4
"""The share of a step by which a value may miss it, having been through float32."""
_LOG_RATIO, _LOG_RATIO_UNSEEN = 30, 100
"""The least ratio of its ends for a log scale: if the rows suggest one, and if they are too few."""
_FEWEST_SEEN = 8
_EVIDENCE = math.log(20)
"""The log likelihood ratio that the rows must give it."""
_FEWEST_DIGITS, _MOST_DIGITS, _WRITTEN_DIGITS = 3, 6, 13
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
        return _number(table, name, place, values[~np.isnan(values)], request), values[:, None]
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
    sizes = np.abs(values) if choice.log else np.full(len(values), max(-choice.low, choice.high))
    decimals = (_WRITTEN_DIGITS - 1 - np.floor(np.log10(sizes))).astype(int)
    return np.array([*map(round, values.tolist(), decimals.tolist())]) + 0.0


def _number(table: Table, name: str, place: int, values: Array, request: Request) -> Choice:
    known = [float(values.min()), float(values.max())] if len(values) else []
    *ends, step = request.bounds.get(name, [None] * 3)
    if name in request.fixed:
        ends = [number_in(table, name, request.fixed[name], f"--fix {name}")] * 2
    if None in ends and not known:
        raise InputError(f"{name!r} has no values yet, so give it a range: --bound {name}=LO:HI.")
    low, high = (known[side] if end is None else end for side, end in enumerate(ends))
    if low > high:
        raise InputError(f"{name!r} has no value from {low:g} to {high:g}.")
    log = _spans_decades(np.unique(values), low, high, name in request.bounds)
    choice = Choice(name, place, low, high, log=log, known=known)
    if step:
        return _on_grid(choice, low, step, strict=True)
    return _as_written(choice, values, table.profile(name).precision or 1.0)


def _as_written(choice: Choice, values: Array, unit: float) -> Choice:
    """With the sizes, digits or steps that the table has. `unit` is its last decimal."""
    (distinct, counts), low, high = np.unique(values, return_counts=True), choice.low, choice.high
    if low == high:
        return replace(choice, step=unit)
    units = distinct / unit
    whole = units[(np.abs(units - units.round()) < _OFF_GRID) & (np.abs(units) < 2**53)].round()
    repeats = len(distinct) > 1 and (counts == 1).sum() <= _ONE_OFFS * len(values)
    # A few values can share a factor by chance, unless they repeat.
    gaps = np.diff(whole).astype(np.int64) * (repeats or len(whole) >= FEW_VALUES)
    step = float(f"{unit * (int(np.gcd.reduce(gaps)) or 1):.{_WRITTEN_DIGITS}g}")
    strict = len(distinct) > 1 and (step > unit or unit == 1)
    sizes = distinct[(distinct >= low) & (distinct <= high)].tolist()
    is_sparse = repeats and len(distinct) <= min(MAX_SIZES, _DENSE * np.ptp(distinct) / step)
    if is_sparse and sizes and distinct[0] <= low and high <= distinct[-1]:
        return replace(choice, low=sizes[0], high=sizes[-1], step=step, sizes=sizes)
    if choice.log and not (strict and step >= 1 and low < 10**_FEWEST_DIGITS):  # as a count is
        digits = min(max(significant_digits(values), _FEWEST_DIGITS), _MOST_DIGITS)
        step = 10.0 ** (math.floor(math.log10(low)) + 1 - digits)
        return replace(choice, digits=digits, step=step, strict=False)
    if len(distinct) < 2:
        step = min(unit, 10.0 ** math.floor(math.log10((high - low) / _FEWEST_STEPS)))
    return _on_grid(choice, unit * whole[0] if len(whole) else 0.0, step, strict)


def _on_grid(choice: Choice, origin: float, step: float, strict: bool) -> Choice:
    low, high = choice.low, choice.high
    first = math.ceil((low - origin) / step - _OFF_GRID)
    last = math.floor((high - origin) / step + _OFF_GRID)
    if first > last:
        raise InputError(
            f"{choice.name!r} has no value from {low:g} to {high:g} in steps of {step:g}, as the "
            "table has them. Give a finer step with LO:HI:STEP."
        )
    low, high = (
        _tidied(origin + step * np.array([first, last], float), choice).clip(low, high).tolist()
    )
    return replace(choice, low=low, high=high, step=step, strict=strict)


def _spans_decades(values: Array, low: float, high: float, is_bound: bool) -> bool:
    """Whether the rows are likelier if spread evenly in their logarithm than in themselves."""
    if min(low, values.min(initial=low)) <= 0:
        return False
    if len(values) < (_FEWEST_SEEN if is_bound else 2):
        return high > _LOG_RATIO_UNSEEN * low
    least, most = values.min(), values.max()
    gain = math.log(most - least) - math.log(math.log(most / least)) - np.log(values).mean()
    is_likelier = len(values) * gain > _EVIDENCE
    return bool(is_likelier and max(most, high) > _LOG_RATIO * min(least, low))
