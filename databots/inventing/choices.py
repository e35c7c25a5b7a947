"""The values that each choice may take, and a design as numbers."""

import math
from typing import Any

import numpy as np
import pandas as pd

from databots.inventing.request import Request, number_in
from databots.inventing.spec import Choice
from rspn.errors import InputError
from rspn.tables import Table
from rspn.tables.columns import (
    Array,
    label_array,
    label_indices,
    learn_input,
    number_text,
    precision_of,
)

MAX_SIZES = 40


def read_choices(table: Table, names: list[str], request: Request) -> tuple[list[Choice], Array]:
    """The choices, and each row's design, with NaN for a blank."""
    choices: list[Choice] = []
    columns = []
    for name in names:
        place = choices[-1].places.stop if choices else 0
        if table[name].kind == "number":
            values = table.numbers(name)
            choices.append(_number(name, place, values[~np.isnan(values)], request))
            columns.append(values[:, None])
        else:
            choices.append(_category(table, name, place, request))
            found = table.indices(name, choices[-1].labels)[:, None]
            columns.append(np.where(found < 0, np.nan, found == range(len(choices[-1].labels))))
    return choices, np.hstack(columns)


def as_frame(choices: list[Choice], designs: Array) -> pd.DataFrame:
    columns: dict[str, Any] = {}
    for choice in choices:
        part = designs[:, choice.places]
        if choice.labels:
            columns[choice.name] = label_array(choice.labels, choice.holds)[part.argmax(1)]
        else:
            columns[choice.name] = _cleaned(part[:, 0], choice)
    return pd.DataFrame(columns)


def label_among(labels: list[str], text: str, place: str) -> str:
    (index,) = label_indices([text], labels)
    if index < 0:
        raise InputError(f"{place}: the table has no {text!r} there, only {', '.join(labels)}.")
    return labels[index]


def _off_grid(values: Array, unit: float) -> np.ndarray:
    steps = values / unit
    return np.abs(steps - steps.round()) > 1e-9 * np.abs(steps).clip(None, 1e6)


def _cleaned(values: Array, choice: Choice) -> Array:
    """Without the last bits that arithmetic leaves, so that 0.3 is written as 0.3."""
    if not choice.is_fixed:
        decimals = 12 - math.floor(math.log10(max(abs(choice.low), abs(choice.high))))
        values = np.array([round(value, decimals) for value in values.tolist()])
    values = values.clip(choice.low, choice.high) + 0.0
    whole = choice.step >= 1 and not (values % 1).any() and np.abs(values).max(initial=0) < 2**53
    return values.astype(np.int64) if whole else values


def _category(table: Table, name: str, place: int, request: Request) -> Choice:
    if name in request.bounds:
        raise InputError(f"--bound needs a column of numbers, and {name!r} is not. Use --fix.")
    learned: Any = learn_input(table, name)
    choice = Choice(name, place, labels=sorted(learned.labels), holds=learned.holds)
    if name in request.fixed:
        choice.only = label_among(choice.labels, request.fixed[name], f"--fix {name}")
    return choice


def _number(name: str, place: int, values: Array, request: Request) -> Choice:
    if np.abs(values).max() > 1e30:
        raise InputError(f"{name!r} holds numbers past 1e30, which are too large to learn from.")
    distinct, counts = np.unique(values, return_counts=True)
    unit = precision_of(values)
    on_grid = distinct[~_off_grid(distinct, unit)]
    units = np.diff(on_grid / unit).round().astype(np.int64)
    # A few values can share a factor by chance, unless they repeat.
    repeats = (counts == 1).sum() <= len(values) / 50
    step = unit * (int(np.gcd.reduce(units)) or 1) if repeats or len(on_grid) >= 12 else unit
    choice = Choice(name, place, step=float(f"{step:.12g}"), strict=step > unit or step == 1)
    if name in request.fixed:
        choice.low = choice.high = number_in(request.fixed[name], f"--fix {name}")
        return choice
    ends = zip(request.bounds.get(name, (None, None)), distinct[[0, -1]].tolist(), strict=True)
    low, high = (own if given is None else given for given, own in ends)
    sparse = len(distinct) == 1 or len(distinct) < 0.6 * np.ptp(distinct) / step
    if repeats and sparse and len(distinct) <= MAX_SIZES and distinct[0] <= low <= high:
        choice.sizes = distinct[(distinct >= low) & (distinct <= high)].tolist()
    if choice.sizes and high <= distinct[-1]:
        choice.low, choice.high, choice.strict = choice.sizes[0], choice.sizes[-1], True
        return choice
    origin, choice.sizes = float(on_grid[0]) if len(on_grid) else 0.0, []
    first = math.ceil((low - origin) / choice.step - 1e-6)
    last = math.floor((high - origin) / choice.step + 1e-6)
    if first > last:
        raise InputError(
            f"{name!r} has no value from {number_text(low)} to {number_text(high)}. In the table "
            f"it goes from {distinct[0]:g} to {distinct[-1]:g} in steps of {choice.step:g}."
        )
    choice.low, choice.high = (
        min(high, max(low, round(origin + count * choice.step, 2 - math.floor(math.log10(unit)))))
        for count in (first, last)
    )
    return choice
