"""Columns that give the target away, alone or together."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from rspn.tables import Table
from rspn.tables.columns.cells import Array

_SAMPLE = 5000
_LEFT_OVER = 0.02
"""A formula gives an amount away if it leaves less than this share of its deviation."""
_MOST_TOGETHER = 8
_MOST_COLUMNS = 200


class Leak(NamedTuple):
    target: str
    columns: list[str]
    how: str


def find_leaks(table: Table, names: list[str], target: str, has_classes: bool) -> list[Leak]:
    table = table.take(~table.blanks(target))
    table = table.take(np.arange(0, len(table), 1 + len(table) // _SAMPLE))
    if len(pd.unique(table.values(target))) < 2:
        return []
    leaks = [
        Leak(target, [name], "can be read from")
        for name in names
        if _tells(table, name, target, has_classes)
    ]
    told = {leak.columns[0] for leak in leaks}
    numbers = [name for name in names if table[name].kind == "number" and name not in told]
    if has_classes or len(numbers) > _MOST_COLUMNS:
        return leaks
    y = table.numbers(target)
    for how, change in (("is a weighted sum of", np.asarray), ("is a product or ratio of", _log)):
        while found := _formula({name: change(table.numbers(name)) for name in numbers}, change(y)):
            leaks.append(Leak(target, found, how))
            numbers = [name for name in numbers if name not in found]
    return leaks


def _tells(table: Table, name: str, target: str, has_classes: bool) -> bool:
    """Whether a row's neighbour in this column, or another with its label, has its target."""
    read = {"number": table.numbers, "date": table.days}.get(table[name].kind)
    keys = read(name) if read else pd.factorize(table.labels(name))[0]
    # Ties in random order, or a file sorted by its target would seem to leak through any column.
    order = np.lexsort((np.random.default_rng(0).random(len(keys)), keys))
    if has_classes:
        classes = pd.factorize(table.labels(target))[0]
        shares = np.bincount(classes) / len(classes)
        changes = (np.diff(classes[order]) != 0).sum() - (len(shares) - 1)
        by_chance = len(classes) * (1 - np.square(shares).sum())
        if read is None:
            commonest = pd.crosstab(keys, classes).max(axis=1)
            changes = len(classes) - commonest.sum() if len(commonest) * 5 < len(keys) else changes
        return bool(by_chance >= 8 and changes <= 0.01 * by_chance)
    y = table.numbers(target)
    if read is not None:
        ranks = pd.DataFrame({"x": keys, "y": y}).corr("spearman").iloc[0, 1]
        return bool(abs(ranks) > 0.999 and np.isnan(keys).mean() < 0.5)
    left = y - pd.Series(y).groupby(keys).transform("mean")
    return bool(keys.max() * 5 < len(keys) and left.std() < _LEFT_OVER * y.std())


def _log(values: Array) -> Array:
    return np.log(np.where(values > 0, values, np.nan))


def _formula(columns: dict[str, Array], y: Array) -> list[str]:
    """The few columns of which y is a linear function, if there are such."""
    names = [name for name, x in columns.items() if np.isnan(x).mean() < 0.2]
    data = np.column_stack([*(columns[name] for name in names), y])
    data = data[~np.isnan(data).any(1)]
    if not names or len(data) < 2 * len(names) + 15 or data[:, -1].std() == 0:
        return []
    data = (data - data.mean(0)) / (data.std(0) + 1e-300)
    moments, kept = data.T @ data / len(data), list(range(len(names)))
    found: list[int] = []
    while kept:
        inverse = np.linalg.inv(moments[np.ix_(kept, kept)] + 1e-9 * np.eye(len(kept)))
        slopes = inverse @ moments[kept, -1]
        if 1 - slopes @ moments[kept, -1] > _LEFT_OVER**2:
            break
        found = list(kept)
        del kept[int(np.argmin(slopes**2 / np.diag(inverse)))]
    return [names[index] for index in found] if len(found) <= _MOST_TOGETHER else []
