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
_FEWEST_FOR_A_SUM = 40


class Leak(NamedTuple):
    target: str
    columns: list[str]
    how: str
    remark: str = ""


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
    return leaks + _near_sums({name: table.numbers(name) for name in numbers}, target, y)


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
        return bool(by_chance >= 8 and changes <= (0.01 if read else 0.04) * by_chance)
    y = table.numbers(target)
    if read is not None:
        ranks = pd.DataFrame({"x": keys, "y": y}).corr("spearman").iloc[0, 1]
        return bool(abs(ranks) > 0.997 and np.isnan(keys).mean() < 0.5) or _are_bands(keys, y)
    left = y - pd.Series(y).groupby(keys).transform("mean")
    return bool(keys.max() * 5 < len(keys) and left.std() < _LEFT_OVER * y.std()) or _are_bands(
        keys, y
    )


def _are_bands(keys: Array, y: Array) -> bool:
    """Whether the column cuts the target into ranges that touch, as a grade cuts a score."""
    bands = pd.Series(y).groupby(keys).agg(["min", "max", "size"]).sort_values("min")
    if not 1 < len(bands) <= len(y) / 10 or bands["size"].sum() < len(y) / 2:
        return False
    gaps = bands["min"].to_numpy()[1:] - bands["max"].to_numpy()[:-1]
    is_common = np.sort(bands["size"])[-2] >= 10
    return bool(is_common and gaps.min() > 0 and np.median(gaps) < 0.1 * y.std())


def _near_sums(columns: dict[str, Array], target: str, y: Array) -> list[Leak]:
    """Totals with a small remainder of one sign, such as a charge or rebate that no column has."""
    frame = pd.DataFrame({name: x for name, x in columns.items() if np.isnan(x).mean() < 0.2})
    frame = frame.assign(**{target: y}).dropna()
    if len(frame) < _FEWEST_FOR_A_SUM:
        return []
    data, own = frame.to_numpy(), frame.shape[1] - 1
    covariance, leaks = np.atleast_2d(np.cov(data.T)), []
    for total, name in enumerate(frame.columns):
        parts = _parts_of(covariance, total, [] if total == own else [own])
        remainder = data[:, total] - data[:, parts].sum(1)
        least, most = np.quantile(remainder, [0.01, 0.99]) / y.std()
        if not parts or (least < -0.01 and (most > 0.01 or len(parts) == 1 or total == own)):
            continue
        names = list(frame.columns[parts])
        if total == own:
            if remainder.std() < 0.1 * y.std() and remainder.mean() < 2 * remainder.std():
                leaks.append(Leak(target, names, "is, but for a small remainder, the sum of"))
        elif _holds_target(data[:, total], data[:, parts], remainder):
            remark = f" That is {', '.join(map(repr, names))} and a small remainder."
            leaks.append(Leak(target, [name], "is part of", remark))
    return leaks


def _parts_of(covariance: Array, total: int, parts: list[int]) -> list[int]:
    """Subtract columns from the total for as long as one takes a tenth off what still varies."""
    while len(parts) < _MOST_TOGETHER:
        signs = np.zeros(len(covariance))
        signs[total], signs[parts] = 1, -1
        gains = np.where(signs == 0, 2 * covariance @ signs - covariance.diagonal(), 0)
        if gains.max() <= 0.1 * signs @ covariance @ signs:
            break
        parts = [*parts, int(gains.argmax())]
    return parts


def _holds_target(total: Array, parts: Array, remainder: Array) -> bool:
    """The target is the first part. A charge adds to the total and leaves the target alone. Had the
    total been a cause of the target instead, the remainder would be the target's own noise."""
    others = np.column_stack([np.ones(len(total)), parts[:, 1:]])
    given = np.column_stack([total, parts[:, 0], remainder])
    total, y, left = (given - others @ np.linalg.lstsq(others, given)[0]).T
    # With no other part, the total may be a mere ceiling, as seats are for tickets sold.
    most = 0.8 if parts.shape[1] > 1 else 0.3
    if not 0 < left.std() < most * y.std() or abs(remainder.mean()) > 4 * parts[:, 0].std():
        return False
    slope, error = total @ left / (left @ left), y.std() / left.std() / len(y) ** 0.5
    # Charges come from a short list. Any other remainder must show clearly that it is no noise.
    is_listed = pd.Series(remainder.round(6)).value_counts(normalize=True).head(8).sum() > 0.8
    return bool((0.5 - 2 * error if is_listed else 0.5 + error) < slope < 1.5 + 2 * error)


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
