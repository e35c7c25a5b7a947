"""What was measured: amounts with their natural limits, labels, and the runs that failed."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rspn.errors import InputError
from rspn.tables import Column, Table
from rspn.tables.columns import UNCOMPUTED, Array, Mask, fold, learn_choice

MAX_CLASSES = 8
YES = frozenset(["true", "yes", "y", "pass", "passed", "ok", "good", "success", "1"])
LARGEST = 1e60
"""Its square, summed over rows, must still be a float."""
_OVERSHOOT = 1.02
"""A yield can measure 101%, and still be a percentage."""
_WORD = re.compile(r"\W*[^\W\d_]{2}.*|[fx✗✘❌]|.*(fail|-inf).*", re.IGNORECASE | re.DOTALL)
_NOT_YET = re.compile(
    r"\b(tb[acdm]|to ?do|to be|to run|pend\w*|a?wait\w*|queued?|planned|scheduled|running|ongoing|"
    r"in (progress|test\w*)|wip|later|yet|open|skip\w*|unknown|un(measured|tested)|no data|nd|nm|"
    r"not? (measur|test|run|done|start|avail|record|determ)\w*)\b",
    re.IGNORECASE,
)
_PERCENT = re.compile(r"%|(?<![a-z])(pct|percent(age)?)(?![a-z])", re.IGNORECASE)
_SHARE = re.compile(
    r"(yield|purity|conversion|efficiency|recovery|selectivity|accuracy|fraction|probability)$",
    re.IGNORECASE,
)
_SIGNED = re.compile(
    r"°|(?<![a-z])(temp(erature)?|db|log\w*|profit|margin|change|delta|offset|bias)(?![a-z])",
    re.IGNORECASE,
)


class Output(NamedTuple):
    """One number for a critic to learn. It lies from `low` to `high`, or is 0 or 1 if `binary`."""

    name: str
    binary: bool
    low: float = 0.0
    high: float = 1.0


@dataclass
class Result:
    """An amount has one output, at `first`. Labels have one for each of those `guessed`."""

    name: str
    first: int
    labels: list[str]
    holds: str = "number"

    @property
    def guessed(self) -> list[str]:
        return self.labels[1:] if len(self.labels) == 2 else self.labels

    @property
    def outputs(self) -> range:
        return range(self.first, self.first + (len(self.guessed) or 1))


def holds_amounts(column: Column) -> bool:
    """Whether it has numbers, even if most of its cells are words such as `failed`."""
    if column.kind != "text" or column.known or column.holds == "number":
        return column.kind == "number"
    rest = set(column.text[np.isnan(column.numbers) & ~column.lacking].tolist())
    is_started = np.isfinite(column.numbers).any() or all("fail" in x.lower() for x in rest)
    return bool(rest and is_started and all(_WORD.fullmatch(cell.strip()) for cell in rest))


def holds_verdicts(table: Table, name: str) -> bool:
    """Whether a label of it says that a run went well or failed."""
    return any(fold(label) in YES or "fail" in fold(label) for label in set(table.labels(name)))


def read_amounts(table: Table, name: str) -> tuple[Array, Mask]:
    """The numbers, and the rows that failed: those with a word that does not mean `not yet`."""
    column = table[name]
    values, failed = column.numbers[table.rows], np.zeros(len(table), bool)
    for row in np.flatnonzero(np.isnan(values) & ~column.lacking[table.rows]):
        cell = column.text[table.rows[row]].strip() or "infinite"
        if cell == UNCOMPUTED or not _WORD.fullmatch(cell):
            raise InputError(column.complaint(int(table.rows[row]), "a number"))
        failed[row] = "fail" in cell.lower() or not _NOT_YET.search(cell.replace("_", " "))
    if (np.abs(values) > LARGEST).any():
        raise InputError(f"{name!r} holds numbers past {LARGEST:g}, too large to learn from.")
    return values, failed


def read_result(table: Table, name: str, first: int) -> tuple[Result, Array, Mask]:
    """The result, its outputs in each row with NaN for a blank, and the rows that failed."""
    column = table[name]
    if column.kind == "date":
        raise InputError(f"{name!r} cannot be a result: it is a date.")
    if holds_amounts(column) or column.kind == "empty":
        values, failed = read_amounts(table, name)
        is_binary = set(values[~np.isnan(values)]) == {0, 1}
        return Result(name, first, ["0", "1"] * is_binary), values[:, None], failed
    classes = learn_choice(table, name)
    if len(classes.labels) > MAX_CLASSES:
        if np.isfinite(column.numbers).any():
            read_amounts(table, name)  # raises, naming a cell that is no number
        raise InputError(f"{name!r} has over {MAX_CLASSES} labels, too many for a result.")
    result = Result(name, first, classes.labels, classes.holds)
    found = table.indices(name, classes.labels)[:, None]
    values = np.where(found < 0, np.nan, found == [*map(classes.labels.index, result.guessed)])
    return result, values, np.zeros(len(table), bool)


def natural_limits(column: Column, values: Array) -> tuple[float, float]:
    """What has never been negative stays so, and a percentage or a share stays within its whole.

    `values` are the column's own, and any that the request compares it with.
    """
    name, top = column.name, float(values.max(initial=0))
    if (
        column.kind == "empty"
        or not len(values)
        or values.min(initial=0) < 0
        or _SIGNED.search(f"{name} {column.unit[0]}")
    ):
        return -math.inf, math.inf
    if column.unit[0]:
        wholes = [1.0] * (column.unit[0] == "%")
    elif _PERCENT.search(name):
        wholes = [100.0]
    elif _SHARE.search(name):
        wholes = [1.0, 100.0]
    else:  # several rows that stop at exactly 100 show it without a name
        wholes = [whole for whole in (1.0, 100.0) if (values == whole).sum() > 2]
    return 0.0, next((max(own, top) for own in wholes if top <= own * _OVERSHOOT), math.inf)
